//! What the team spent, as far as its members let the visitor see.

use axum::response::{IntoResponse, Response};
use keepwell_core::errors::SyncError;
use keepwell_core::model::figures::{compact, count, grouped};
use keepwell_core::{By, Error, Group, StatsQuery};
use maud::html;

use crate::pages::archive::costs::with_costs;
use crate::pages::kit::filters::filtered;
use crate::pages::kit::sortable::Table;
use crate::pages::kit::{empty, inline, tile};
use crate::pages::visit::Visit;
use crate::problem::{Problem, Result};

/// What a share of totals can be broken down by.
const TABS: [(&str, &str); 4] =
    [("member", "Member"), ("day", "Day"), ("project", "Project"), ("model", "Model")];

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Response> {
    let chosen = visit.text("by").unwrap_or(TABS[0].0);
    let tab = TABS.iter().find(|tab| tab.0 == chosen);
    let (by, heading) =
        tab.ok_or_else(|| Problem::invalid("by is member, day, project or model"))?;
    let by: By = by.parse()?;
    let query = StatsQuery { filter: visit.sessions()?, by: Some(by), ..StatsQuery::default() };
    let mut stats = match visit.keepwell.remote_stats(&query) {
        Err(Error::Sync(SyncError::NoRemote)) => {
            let nothing = empty("You are in no team", "`keepwell use URL` joins one.");
            return Ok(visit.page("Team spend", html! {}, nothing).into_response());
        }
        stats => stats?,
    };
    let mut groups = stats.groups.take().unwrap_or_default();
    if by.is_period() {
        groups.reverse();
    }
    let name = |it: &Group| it.name.clone().or(it.key.clone()).unwrap_or("unknown".into());
    let table = Table::new("spend", &groups)
        .column(heading, name, name)
        .column("Sessions", |it| it.sessions, |it| grouped(it.sessions))
        .column("Tokens", |it| it.spend.tokens.total(), |it| compact(it.spend.tokens.total()))
        .minor();
    let table = with_costs(table).paged();
    if let Some(file) = table.download(visit) {
        return Ok(file);
    }
    let uncounted = visit.keepwell.uncounted(&query)?;
    let results = html! {
        (visit.presets())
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
        section.card { (visit.tabs("by", &TABS)) (table.render(visit)?) }
    };
    let controls =
        html! { (visit.project_filter()?) (visit.period_range()) (visit.hidden_field("by")) };
    Ok(visit.page("Team spend", html! {}, filtered(controls, results)).into_response())
}
