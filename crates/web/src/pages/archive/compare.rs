//! Editors, models and tools, each beside the others of its kind.

use axum::response::{IntoResponse, Response};
use keepwell_core::model::figures::{compact, dollars, grouped};
use keepwell_core::{By, Group, ToolUsage};
use maud::html;

use super::costs;
use crate::pages::kit::filters::filtered;
use crate::pages::kit::sortable::Table;
use crate::pages::kit::{card, percent};
use crate::pages::visit::Visit;
use crate::problem::Result;

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Response> {
    let query = costs::query(visit, By::Tool)?;
    let (stats, [editors, models]) =
        visit.keepwell.costs().breakdowns(&query, [By::Editor.into(), By::Model.into()])?;
    let editors = rates(visit, "editors", By::Editor, &editors);
    let models = rates(visit, "models", By::Model, &models);
    let tools = tools(visit, stats.tools.as_deref().unwrap_or_default());
    if let Some(file) = editors.download(visit).or(models.download(visit)).or(tools.download(visit))
    {
        return Ok(file);
    }
    let results = html! {
        (visit.presets())
        @if stats.sessions == 0 { (visit.no_sessions("No sessions here")) } @else {
            (costs::shortfall(&stats.spend))
            (card("Editors", None, editors.render(visit)?))
            (card("Models", None, models.render(visit)?))
            (card("Tools", None, tools.render(visit)?))
        }
    };
    Ok(visit.page("Compare", html! {}, filtered(costs::filters(visit)?, results)).into_response())
}

fn rates<'a>(
    visit: &'a Visit<'a>,
    id: &'static str,
    by: By,
    groups: &'a [Group],
) -> Table<'a, Group> {
    let each = |it: &Group| it.spend.cost().map(|cost| cost / it.sessions as f64);
    let cached = |it: &Group| (it.spend.tokens.cache_read, it.spend.tokens.prompt());
    let table = costs::table_of(visit, id, by, groups)
        .column("Requests", |it| it.spend.requests, |it| grouped(it.spend.requests))
        .minor()
        .column("Tokens", |it| it.spend.tokens.total(), |it| compact(it.spend.tokens.total()))
        .minor()
        .column(
            "Cached",
            move |it| ratio(cached(it)),
            move |it| percent(cached(it).0, cached(it).1),
        )
        .minor()
        .column(
            "Per session",
            move |it| costs::exact(each(it)),
            move |it| each(it).map_or("–".into(), dollars),
        )
        .minor();
    costs::with_costs(table)
}

fn tools<'a>(visit: &'a Visit<'a>, tools: &'a [ToolUsage]) -> Table<'a, ToolUsage> {
    let name = move |it: &ToolUsage| {
        let tool = if it.tool.is_empty() { None } else { Some(&it.tool) };
        html! {
            @if let Some(tool) = tool { a href=(costs::by_session(visit).with("tool", tool)) { (tool) } }
            @else { "unnamed" }
        }
    };
    Table::new("tools", tools)
        .column("Tool", |it| it.tool.as_str(), name)
        .column("Sessions", |it| it.sessions, |it| grouped(it.sessions))
        .minor()
        .column("Failed", |it| it.failed, |it| grouped(it.failed))
        .minor()
        .column(
            "Failure rate",
            |it| ratio((it.failed, it.calls)),
            |it| percent(it.failed, it.calls),
        )
        .column("Calls", |it| it.calls, |it| html! { strong { (grouped(it.calls)) } })
        .bars(|it| it.calls as f64)
        .paged()
}

fn ratio((part, whole): (u64, u64)) -> Option<f64> {
    (whole > 0).then(|| (part as f64 / whole as f64 * 1e4).round() / 1e4)
}
