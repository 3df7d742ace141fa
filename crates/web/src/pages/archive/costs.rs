//! What sessions cost, over time and by whatever they have in common.

use keepwell_core::errors::SyncError;
use keepwell_core::model::figures::{compact, count, dollars, grouped};
use keepwell_core::{By, Error, Group, Spend, Stats, StatsQuery, editor_name};
use maud::{Markup, html};

use super::sessions::{self, title};
use crate::pages::kit::charts::{Days, bar};
use crate::pages::kit::filters::filtered;
use crate::pages::kit::{card, inline, percent, table, tile};
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::visit::Visit;
use crate::problem::Result;

/// How many groups a ranking has.
const RANKED: usize = 6;

const TABS: [(&str, &str); 9] = [
    ("day", "Day"),
    ("week", "Week"),
    ("month", "Month"),
    ("project", "Project"),
    ("model", "Model"),
    ("editor", "Editor"),
    ("host", "Machine"),
    ("session", "Session"),
    ("member", "Member"),
];

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let by = visit.get("by")?.filter(|by| *by != By::Tool).unwrap_or(By::Day);
    let query = StatsQuery { filter: visit.sessions()?, by: Some(by), ..StatsQuery::default() };
    let ways = [By::Day.then(By::Model), By::Project.into(), By::Model.into(), By::Editor.into()];
    let (stats, [days, projects, models, editors]) =
        visit.keepwell.costs().breakdowns(&query, ways)?;
    let days = Days::of(&days);
    let results = html! {
        @if stats.sessions == 0 && by != By::Member { (sessions::nothing()) } @else {
            (tiles(&stats))
            (unpriced(&stats))
            @if let Some(span) = days.span() { (card("Spend over time", None, days.columns(span))) }
            div.side-by-side.narrow {
                (card("Projects", None, ranking(visit, By::Project, &projects)))
                (card("Models", None, ranking(visit, By::Model, &models)))
                (card("Editors", None, ranking(visit, By::Editor, &editors)))
            }
            section.card #breakdown {
                (visit.tabs("by", &TABS))
                @let groups = stats.groups.as_deref().unwrap_or_default();
                @if by == By::Member { (team(visit, &query, groups)?) } @else { (breakdown(visit, by, groups)?) }
            }
        }
    };
    let controls = html! { (visit.session_filters()?) (visit.hidden_field("by")) };
    Ok(visit.page("Costs", html! {}, filtered(controls, results)))
}

/// A total in four figures.
pub(in crate::pages) fn tiles(stats: &Stats) -> Markup {
    let (spend, tokens) = (&stats.spend, &stats.spend.tokens);
    let cached = format!("{} of input was cached", percent(tokens.cache_read, tokens.prompt()));
    html! {
        div.tiles {
            (tile("Sessions", grouped(stats.sessions), count(spend.requests, "request")))
            (tile("Cost", spend.price_tag(), "at list prices"))
            (tile("Saved by caching", saved(spend), cached))
            (tile("Tokens", compact(tokens.total()), compact(tokens.output) + " of output"))
        }
        (shortfall(spend))
    }
}

/// Says how many tokens a cost leaves out, if any.
pub(in crate::pages) fn shortfall(spend: &Spend) -> Markup {
    html! { @if let Some(shortfall) = spend.shortfall() { p.notice.warn { (inline(&shortfall)) } } }
}

fn saved(spend: &Spend) -> String {
    spend.cost().map_or("–".into(), |_| dollars(spend.cache_saved_usd))
}

/// The dearest few groups, as bars.
pub(in crate::pages) fn ranking(visit: &Visit<'_>, by: By, groups: &[Group]) -> Markup {
    let most = groups.first().map_or(0.0, |group| group.spend.cost_usd);
    html! {
        ol.ranking { @for group in groups.iter().take(RANKED) {
            li { span { (name(visit, by, group)) } span { (group.spend.price_tag()) } (bar(group.spend.cost_usd, most)) }
        } }
    }
}

/// What a group is called, leading to what it is made of.
pub(super) fn name(visit: &Visit<'_>, by: By, group: &Group) -> Markup {
    let Some(key) = group.key.as_deref() else { return html! { span.muted { "unknown" } } };
    let (name, sessions) = (group.name.as_deref().unwrap_or(key), visit.across("/sessions"));
    match by {
        By::Day | By::Month => {
            html! { a href=(sessions.with("since", key).with("until", key)) { (name) } }
        }
        By::Editor => html! { a href=(sessions.with("editor", key)) { (editor_name(key)) } },
        By::Project => html! { a href=(Link::to("/projects").join(key)) title=(key) { (name) } },
        By::Session => html! { a href=(Link::to("/sessions").join(key)) { (title(name)) } },
        By::Week | By::Model | By::Host | By::Member | By::Tool => html! { (name) },
    }
}

fn breakdown(visit: &Visit<'_>, by: By, groups: &[Group]) -> Result<Markup> {
    let (paging, mut groups) = (visit.paging()?, Vec::from_iter(groups));
    if by.is_period() {
        groups.reverse();
    }
    let most = groups.iter().map(|group| group.spend.cost_usd).fold(0.0, f64::max);
    let headings =
        ["", "Sessions", "Input", "Output", "Cache read", "Cache write", "Saved", "Cost", ""];
    let rows = html! {
        @for group in groups.iter().skip(paging.offset).take(paging.limit) {
            @let (spend, tokens) = (&group.spend, &group.spend.tokens);
            tr {
                th scope="row" { (name(visit, by, group)) }
                td { (grouped(group.sessions)) }
                @for number in [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write] { td { (compact(number)) } }
                td { (saved(spend)) }
                td { strong { (spend.price_tag()) } }
                td { (bar(spend.cost_usd, most)) }
            }
        }
    };
    Ok(html! { (table(&headings, rows)) (visit.pager(paging, groups.len())) })
}

/// What each member spent, which only the remote knows. Without one, there is only the user's `own`.
fn team(visit: &Visit<'_>, query: &StatsQuery, own: &[Group]) -> Result<Markup> {
    let (groups, remark) = match visit.keepwell.remote_stats(query) {
        Ok(stats) => (stats.groups, "All that you may read on the remote.".into()),
        Err(Error::Sync(SyncError::NoRemote)) => {
            (None, "Only you. `keepwell use URL` joins a team.".into())
        }
        Err(error) => (None, format!("Only you, since the remote did not answer: {error}")),
    };
    Ok(html! {
        p.muted { (inline(&remark)) }
        (breakdown(visit, By::Member, groups.as_deref().unwrap_or(own))?)
    })
}

/// Says what the figures leave out.
fn unpriced(stats: &Stats) -> Markup {
    let models: Vec<_> =
        stats.unpriced.iter().map(|it| it.model.as_deref().unwrap_or("an unnamed model")).collect();
    html! {
        @if !models.is_empty() {
            p.notice { "No price is known for " (models.join(", ")) (inline(". `keepwell prices set` gives one.")) }
        }
        @if stats.sessions_without_usage > 0 {
            p.notice { "No usage was recorded for " (count(stats.sessions_without_usage, "session")) ", so the cost leaves that out." }
        }
    }
}
