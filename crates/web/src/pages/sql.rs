//! A console for read-only SQL.

use axum::response::{IntoResponse, Response};
use keepwell_core::model::figures::count;
use keepwell_core::model::text::clip;
use keepwell_core::{QueryLimits, Rows, SQL_NOTES, VIEWS};
use maud::{Markup, html};
use serde_json::Value;

use super::kit::sortable::csv_file;
use super::kit::{card, inline};
use super::link::Link;
use super::visit::Visit;
use crate::problem::{Code, Problem, Result};

/// How much of a cell is shown until it is unfolded, in bytes.
const CELL_BYTES: usize = 300;

const EXAMPLES: [(&str, &str); 3] = [
    (
        "The dearest sessions",
        "SELECT title, round(sum(cost_usd), 2) AS dollars\nFROM usage JOIN sessions ON id = session\n\
         GROUP BY id ORDER BY dollars DESC LIMIT 20",
    ),
    (
        "The files changed most often",
        "SELECT path, count(*) AS edits\nFROM touches WHERE changed\n\
         GROUP BY path ORDER BY edits DESC LIMIT 20",
    ),
    (
        "Sessions by the hour at which they began",
        "SELECT strftime('%H', started) AS hour_utc, count(*) AS sessions\nFROM sessions GROUP BY 1",
    ),
];

pub(super) fn show(visit: &Visit<'_>) -> Result<Response> {
    let query = visit.text("q");
    let ran = query
        .map(|it| visit.keepwell.archive().sql(it, QueryLimits::default()).map_err(Problem::from));
    if let (Some(Ok(found)), Some(_)) = (&ran, visit.text("csv"))
        && let Some(file) = csv_file("query", found.columns.clone(), found.rows.clone())
    {
        return Ok(file);
    }
    let outcome = match ran {
        Some(Ok(rows)) => table(visit, &rows),
        Some(Err(problem)) if problem.code == Code::Invalid => {
            html! { p.notice.bad role="alert" { (problem.message) } }
        }
        Some(Err(problem)) => return Err(problem),
        None => card(
            "Try one of these",
            None,
            html! {
                ul.rows.examples { @for (name, query) in EXAMPLES {
                    li { a.lead href=(Link::to("/sql").with("q", query)) { (name) } }
                } }
            },
        ),
    };
    let content = html! {
        div.with-aside {
            div {
                form.stack.console {
                    textarea name="q" rows="7" required autofocus spellcheck="false" aria-label="Query"
                        placeholder="SELECT title FROM sessions LIMIT 10" { (query.unwrap_or_default()) }
                    div.tools { button.primary { "Run" } span.muted { kbd { "Ctrl" } " " kbd { "Enter" } } }
                }
                (outcome)
            }
            div { (card("Views", None, schema())) }
        }
    };
    Ok(visit.page("SQL", html! { span.badge { "read-only" } }, content).into_response())
}

fn table(visit: &Visit<'_>, found: &Rows) -> Markup {
    let rows = count(found.rows.len(), "row");
    let title = if found.cut.is_some() { format!("The first {rows}") } else { rows };
    let content = html! {
        @if let Some(cut) = found.cut {
            p.notice.warn role="status" {
                "This is not the whole result: it reached the limit on " (cut) ". "
                (inline("Narrow the query, or go on with `LIMIT` and `OFFSET`."))
            }
        }
        div.scroll.tall tabindex="0" { table.result {
            thead { tr { @for column in &found.columns { th scope="col" { (column) } } } }
            tbody { @for row in &found.rows { tr { @for value in row { (cell(value)) } } } }
        } }
        p.small { a href=(visit.here().with("csv", "query")) download {
            "Download CSV" @if found.cut.is_some() { " of these rows only" }
        } }
    };
    card(&title, None, content)
}

fn cell(value: &Value) -> Markup {
    html! {
        @match value {
            Value::Null => { td.muted { "NULL" } }
            Value::String(text) if text.len() > CELL_BYTES => {
                td { details {
                    summary { span { (clip(text, CELL_BYTES)) " " } span.badge { (count(text.len(), "byte")) } }
                    p.words { (text) }
                } }
            }
            Value::String(text) => { td { (text) } }
            other => { td.number { (other) } }
        }
    }
}

fn schema() -> Markup {
    html! {
        @for view in VIEWS {
            details.view {
                summary title=(view.about) { code { (view.name) } }
                p.muted { (view.about) }
                ul { @for column in view.columns { li { code { (column.name) } " " span.muted { (column.about) } } } }
            }
        }
        @for note in SQL_NOTES { p.muted.small { (note) } }
    }
}
