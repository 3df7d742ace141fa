//! The first page: how much was done, what it cost, and whether all is well.

use jiff::ToSpan;
use keepwell_core::model::Time;
use keepwell_core::model::figures::{count, grouped};
use keepwell_core::{
    By, Group, MemoryFilter, ModelState, Paging, SessionFilter, StatsQuery, Watching,
};
use maud::{Markup, html};

use super::archive::{costs, sessions};
use super::kit::charts::Days;
use super::kit::{card, inline};
use super::layout::Page;
use super::link::Link;
use super::memory::list;
use super::visit::Visit;
use crate::problem::Result;

/// How many sessions and memories count as recent.
const RECENT: Paging = Paging::first(5);

pub(super) fn show(visit: &Visit<'_>) -> Result<Page> {
    let (stats, [days]) =
        visit.keepwell.costs().breakdowns(&StatsQuery::default(), [By::Day.then(By::Model)])?;
    let search = html! {
        form action="/search" role="search" {
            input type="search" name="q" placeholder="Search everything  ( / )" aria-label="Search";
        }
    };
    let content = html! {
        @if stats.sessions == 0 {
            (visit.no_sessions("No sessions yet"))
        } @else {
            (costs::tiles(&stats))
            (costs::plans(visit, &visit.keepwell.costs().current(&[], Time::now())?))
            (activity(visit, &days, Link::to("/sessions"), Link::to("/costs")))
        }
        (recent(visit, &SessionFilter::default())?)
        @if visit.caller.credential.is_owner() { (card("Health", None, health(visit)?)) }
    };
    Ok(visit.page("Overview", search, content))
}

/// A year of sessions and a month of spending. After a long pause, those are the last with any.
pub(super) fn activity(visit: &Visit<'_>, days: &[Group], sessions: Link, costs: Link) -> Markup {
    let (days, today) = (Days::of(days), visit.day(Time::now()));
    let Some(span) = days.span() else { return html! {} };
    let last = today.min(*span.end());
    let ending = |length| if last < today.saturating_sub(length) { last } else { today };
    let end = ending(7.days());
    let title = format!("Spend in the 30 days to {}", end.strftime("%-d %B"));
    let columns = days.columns(end.saturating_sub(29.days())..=end, |first, last| {
        visit.during(costs.clone().with("by", By::Session), first, last)
    });
    html! {
        (card("Activity", None, days.heatmap(ending(11.months()), &sessions)))
        (card(&title, Some(costs), columns))
    }
}

/// The latest sessions and memories, side by side.
pub(super) fn recent(visit: &Visit<'_>, filter: &SessionFilter) -> Result<Markup> {
    let (keepwell, project) = (visit.keepwell, filter.project.clone());
    let more = |path| Some(Link::to(path).with_any("project", filter.project.as_ref()));
    let latest = keepwell
        .archive()
        .sessions(&SessionFilter { top_level: true, elsewhere: true, ..filter.clone() }, RECENT)?;
    let known =
        keepwell.memories().list(&MemoryFilter { project, ..MemoryFilter::default() }, RECENT)?;
    Ok(html! {
        div.side-by-side {
            @if !latest.results.is_empty() {
                (card("Recent sessions", more("/sessions"), sessions::rows(visit, &latest.results)?))
            }
            (card("Recent memories", more("/memories"), html! {
                @if known.results.is_empty() { (list::nothing_yet()) }
                @else { (list::rows(visit, &known.results)?) }
            }))
        }
    })
}

/// What can be told at once. `keepwell doctor` also reads the whole store through.
fn health(visit: &Visit<'_>) -> Result<Markup> {
    let status = visit.keepwell.status()?;
    let line = |verdict: &str, name: &str, detail: Markup| {
        html! { li class=(verdict) { strong { (name) } span { (detail) } } }
    };
    let said = |verdict, name, detail: &str| line(verdict, name, inline(detail));
    let skipped: u64 = status.problems.iter().map(|problem| problem.count).sum();
    let capture = &status.capture;
    Ok(html! {
        ul.health {
            (said("good", "Store", &format!("{} MB in `{}`", grouped(status.bytes.div_ceil(1_000_000)), status.home.display())))
            @match status.last_ingest {
                Some(at) => { (line("good", "Archive", html! { "Last updated " (visit.when(Some(at))) })) }
                None => { (said("warn", "Archive", "Never filled; run `keepwell ingest`")) }
            }
            @match Watching::new(visit.keepwell.home()).watcher()? {
                Some(_) => { (said("good", "Watcher", "Running")) }
                None => { (said("off", "Watcher", "Off; `keepwell start` archives as you work")) }
            }
            @match &status.models.embeddings {
                ModelState::Ready { name } => { (said("good", "Search", &format!("By words and by meaning, with {name}"))) }
                ModelState::Missing => { (said("off", "Search", "By words; `keepwell models fetch` adds meaning")) }
                ModelState::Off => { (said("off", "Search", "By words")) }
                ModelState::Broken { reason } => { (said("bad", "Search", reason)) }
            }
            @match (capture.enabled, &capture.error) {
                (false, _) => { (said("off", "Capture", "Off; see `keepwell capture --help`")) }
                (true, Some(error)) => { (said("warn", "Capture", error)) }
                (true, None) => { (said("good", "Capture", &format!("On, with {} waiting", count(capture.waiting, "session")))) }
            }
            @if let Some(sync) = &status.sync {
                @if let Some(error) = &sync.error { (said("warn", "Sync", error)) }
                @else if sync.last_sync.is_none() { (said("warn", "Sync", "Not yet; run `keepwell sync`")) }
                @else { (line("good", "Sync", html! { "With " (sync.remote) ", " (visit.when(sync.last_sync)) })) }
            }
            @if skipped > 0 {
                (said("warn", "Editors' files", &format!("{} skipped; `keepwell doctor` says why", count(skipped, "record"))))
            }
            @for failure in &status.failures {
                (line("bad", &failure.task, html! { (inline(&failure.message)) " (" (visit.when(Some(failure.at))) ")" }))
            }
        }
    })
}
