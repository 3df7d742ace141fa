//! The projects, and a page for each.

use std::collections::HashMap;

use axum::response::{IntoResponse, Response};
use keepwell_core::model::figures::grouped;
use keepwell_core::{By, ProjectSummary, SessionFilter, StatsQuery};
use maud::html;

use super::archive::costs;
use super::kit::card;
use super::kit::sortable::Table;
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

pub(super) fn list(visit: &Visit<'_>) -> Result<Response> {
    let projects = visit.keepwell.projects().list()?;
    let (stats, [groups]) =
        visit.keepwell.costs().breakdowns(&StatsQuery::default(), [By::Project.into()])?;
    let spent: HashMap<_, _> = groups.iter().map(|it| (it.key.as_deref(), it.spend)).collect();
    let spend = |it: &ProjectSummary| spent.get(&Some(it.project.id.as_str())).copied();
    let name = |ProjectSummary { project, .. }: &ProjectSummary| {
        html! { a.lead href=(Link::project(&project.id)) { (project.name) } small.muted { (project.id) } }
    };
    let table = Table::new("projects", projects.iter().filter(|it| !it.excluded))
        .column("Project", |it| it.project.name.as_str(), name)
        .in_file("Id", |it| it.project.id.as_str())
        .column(
            "Last active",
            |it| it.active.map(|at| at.to_string()),
            |it| html! { @if it.active.is_some() { (visit.when(it.active)) } },
        )
        .minor()
        .column("Sessions", |it| it.sessions, |it| grouped(it.sessions))
        .column("Memories", |it| it.memories, |it| grouped(it.memories))
        .minor()
        .column(
            "Cost",
            |it| costs::exact(spend(it)?.cost()),
            |it| html! { @if let Some(spend) = spend(it).filter(|it| it.requests > 0) { strong { (spend.price_tag()) } } },
        )
        .bars(|it| spend(it).unwrap_or_default().cost_usd)
        .paged();
    if let Some(file) = table.download(visit) {
        return Ok(file);
    }
    let content = html! {
        @if projects.iter().all(|it| it.excluded) { (visit.no_sessions("No projects yet")) } @else {
            (costs::shortfall(&stats.spend))
            div.card { (table.render(visit)?) }
        }
    };
    Ok(visit.page("Projects", html! {}, content).into_response())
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
    let tools = html! {
        @if visit.caller.credential.is_owner() { a.button href=(Link::project(&project.id).join("file")) { "Files" } }
        @for (name, path) in NARROWED { a.button href=(link(path)) { (name) } }
    };
    Ok(visit.page(&project.name, tools, content))
}
