//! The projects, and a page for each.

use std::collections::HashMap;

use keepwell_core::model::figures::grouped;
use keepwell_core::{By, SessionFilter, StatsQuery};
use maud::html;

use super::archive::costs;
use super::kit::charts::bar;
use super::kit::{card, table};
use super::layout::Page;
use super::link::Link;
use super::overview;
use super::visit::Visit;
use crate::problem::Result;

/// The pages that can be narrowed to a project.
const NARROWED: [(&str, &str); 5] = [
    ("Search", "/search"),
    ("Tasks", "/tasks"),
    ("Decisions", "/decisions"),
    ("Timeline", "/timeline"),
    ("Briefing", "/briefing"),
];

pub(super) fn list(visit: &Visit<'_>) -> Result<Page> {
    let (paging, mut projects) = (visit.paging()?, visit.keepwell.projects().list()?);
    projects.retain(|it| !it.excluded);
    let (stats, [groups]) =
        visit.keepwell.costs().breakdowns(&StatsQuery::default(), [By::Project.into()])?;
    let most = groups.first().map_or(0.0, |group| group.spend.cost_usd);
    let spent: HashMap<_, _> = groups.iter().map(|it| (it.key.as_deref(), it.spend)).collect();
    let rows = html! {
        @for summary in projects.iter().skip(paging.offset).take(paging.limit) {
            @let id = &summary.project.id;
            @let spend = spent.get(&Some(id.as_str())).copied().unwrap_or_default();
            tr {
                th scope="row" { a.lead href=(Link::project(id)) { (summary.project.name) } small.muted { (id) } }
                td { @if summary.active.is_some() { (visit.when(summary.active)) } }
                td { (grouped(summary.sessions)) }
                td { (grouped(summary.memories)) }
                td { @if spend.requests > 0 { strong { (spend.price_tag()) } } }
                td { (bar(spend.cost_usd, most)) }
            }
        }
    };
    let content = html! {
        @if projects.is_empty() {
            (visit.no_sessions("No projects yet"))
        } @else {
            (costs::shortfall(&stats.spend))
            div.card { (table(&["Project", "Last active", "Sessions", "Memories", "Cost", ""], rows)) }
            (visit.pager(paging, projects.len()))
        }
    };
    Ok(visit.page("Projects", html! {}, content))
}

pub(super) fn show(visit: &Visit<'_>) -> Result<Page> {
    let project = visit.keepwell.projects().find(&visit.id)?;
    let filter = SessionFilter { project: Some(project.id.clone()), ..SessionFilter::default() };
    let query = StatsQuery { filter, ..StatsQuery::default() };
    let ways = [By::Day.then(By::Model), By::Session.into(), By::Branch.into(), By::Model.into()];
    let (stats, [days, sessions, branches, models]) =
        visit.keepwell.costs().breakdowns(&query, ways)?;
    let link = |path| Link::to(path).with("project", &project.id);
    let by = |by: By| Some(link("/costs").with("by", by));
    let content = html! {
        div.meta { span { (project.id) } }
        @if stats.sessions > 0 {
            (costs::tiles(&stats))
            (overview::activity(visit, &days, link("/sessions"), link("/costs")))
            div.side-by-side.narrow {
                (card("Dearest sessions", by(By::Session), costs::ranking(visit, By::Session, &sessions)))
                (card("Branches", by(By::Branch), costs::ranking(visit, By::Branch, &branches)))
                (card("Models", by(By::Model), costs::ranking(visit, By::Model, &models)))
            }
        }
        (overview::recent(visit, &query.filter)?)
    };
    let tools = html! { @for (name, path) in NARROWED { a.button href=(link(path)) { (name) } } };
    Ok(visit.page(&project.name, tools, content))
}
