//! Editors, models and tools, each beside the others of its kind.

use keepwell_core::model::figures::{compact, dollars, grouped};
use keepwell_core::{By, Group, StatsQuery, ToolUsage};
use maud::{Markup, html};

use super::{costs, sessions};
use crate::pages::kit::charts::bar;
use crate::pages::kit::filters::filtered;
use crate::pages::kit::{card, percent, table};
use crate::pages::layout::Page;
use crate::pages::visit::Visit;
use crate::problem::Result;

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let query =
        StatsQuery { filter: visit.sessions()?, by: Some(By::Tool), ..StatsQuery::default() };
    let (stats, [editors, models]) =
        visit.keepwell.costs().breakdowns(&query, [By::Editor.into(), By::Model.into()])?;
    let results = html! {
        @if stats.sessions == 0 { (sessions::nothing()) } @else {
            (costs::shortfall(&stats.spend))
            (card("Editors", None, rates(visit, By::Editor, &editors)))
            (card("Models", None, rates(visit, By::Model, &models)))
            (card("Tools", None, tools(visit, stats.tools.as_deref().unwrap_or_default())?))
        }
    };
    Ok(visit.page("Compare", html! {}, filtered(visit.session_filters()?, results)))
}

fn rates(visit: &Visit<'_>, by: By, groups: &[Group]) -> Markup {
    let most = groups.first().map_or(0.0, |group| group.spend.cost_usd);
    let headings = ["", "Sessions", "Requests", "Tokens", "Cached", "Per session", "Cost", ""];
    let rows = html! {
        @for group @ Group { spend, sessions, .. } in groups {
            tr {
                th scope="row" { (costs::name(visit, by, group)) }
                td { (grouped(*sessions)) }
                td { (grouped(spend.requests)) }
                td { (compact(spend.tokens.total())) }
                td { (percent(spend.tokens.cache_read, spend.tokens.prompt())) }
                td { (spend.cost().map_or("–".into(), |cost| dollars(cost / *sessions as f64))) }
                td { strong { (spend.price_tag()) } }
                td { (bar(spend.cost_usd, most)) }
            }
        }
    };
    table(&headings, rows)
}

fn tools(visit: &Visit<'_>, tools: &[ToolUsage]) -> Result<Markup> {
    let (paging, most) = (visit.paging()?, tools.first().map_or(0, |tool| tool.calls));
    let rows = html! {
        @for tool in tools.iter().skip(paging.offset).take(paging.limit) {
            tr {
                th scope="row" { a href=(visit.across("/search").with("tool", &tool.tool)) { (tool.tool) } }
                td { (grouped(tool.sessions)) }
                td { (grouped(tool.failed)) }
                td { (percent(tool.failed, tool.calls)) }
                td { strong { (grouped(tool.calls)) } }
                td { (bar(tool.calls as f64, most as f64)) }
            }
        }
    };
    Ok(html! {
        (table(&["", "Sessions", "Failed", "Failure rate", "Calls", ""], rows))
        (visit.pager(paging, tools.len()))
    })
}
