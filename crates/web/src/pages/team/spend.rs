//! What the team spent, as far as its members let the visitor see.

use keepwell_core::errors::SyncError;
use keepwell_core::model::figures::{compact, count, grouped};
use keepwell_core::{By, Error, Spend, StatsQuery};
use maud::{Markup, html};

use crate::pages::kit::charts::bar;
use crate::pages::kit::filters::filtered;
use crate::pages::kit::{empty, inline, table, tile};
use crate::pages::layout::Page;
use crate::pages::visit::Visit;
use crate::problem::{Problem, Result};

/// What a share of totals can be broken down by.
const TABS: [(&str, &str); 4] =
    [("member", "Member"), ("day", "Day"), ("project", "Project"), ("model", "Model")];

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let chosen = visit.text("by").unwrap_or(TABS[0].0);
    let tab = TABS.iter().find(|tab| tab.0 == chosen);
    let (by, heading) =
        tab.ok_or_else(|| Problem::invalid("by is member, day, project or model"))?;
    let by: By = by.parse()?;
    let query = StatsQuery { filter: visit.sessions()?, by: Some(by), ..StatsQuery::default() };
    let mut stats = match visit.keepwell.remote_stats(&query) {
        Err(Error::Sync(SyncError::NoRemote)) => {
            let nothing = empty("You are in no team", "`keepwell use URL` joins one.");
            return Ok(visit.page("Team spend", html! {}, nothing));
        }
        stats => stats?,
    };
    let mut groups = stats.groups.take().unwrap_or_default();
    if by.is_period() {
        groups.reverse();
    }
    let (paging, uncounted) = (visit.paging()?, visit.keepwell.uncounted(&query)?);
    let most = groups.iter().map(|group| group.spend.cost_usd).fold(0.0, f64::max);
    let rows = html! {
        @for group in groups.iter().skip(paging.offset).take(paging.limit) {
            @let name = group.name.as_deref().or(group.key.as_deref()).unwrap_or("unknown");
            tr { (cells(name, group.sessions, &group.spend)) td.minor { (bar(group.spend.cost_usd, most)) } }
        }
        tr.total { (cells("Total", stats.sessions, &stats.spend)) td.minor {} }
    };
    let results = html! {
        div.tiles {
            (tile("Cost", stats.spend.price_tag(), "at the team's prices"))
            (tile("Sessions", grouped(stats.sessions), count(stats.spend.requests, "request")))
            (tile("Tokens", compact(stats.spend.tokens.total()), compact(stats.spend.tokens.output) + " of output"))
        }
        @for line in uncounted.lines() { p.notice { (line) } }
        @if !uncounted.lines().is_empty() {
            p.muted { (inline("A member can share totals and no transcript: on the team page, or with `keepwell share NAME --totals`.")) }
        }
        @if let Some(shortfall) = &stats.shortfall { p.notice.warn { (inline(shortfall)) } }
        section.card #spend {
            (visit.tabs("by", &TABS))
            (table(&[heading, "Sessions", "Tokens", "Cost", "Share"], rows))
            (visit.pager(paging, groups.len()))
        }
    };
    let controls =
        html! { (visit.project_filter()?) (visit.period_filter()) (visit.hidden_field("by")) };
    Ok(visit.page("Team spend", html! {}, filtered(controls, results)))
}

fn cells(name: &str, sessions: usize, spend: &Spend) -> Markup {
    html! {
        th scope="row" { (name) }
        td { (grouped(sessions)) }
        td { (compact(spend.tokens.total())) }
        td { strong { (spend.price_tag()) } }
    }
}
