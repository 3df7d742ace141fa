//! Searching the archive and the memories.

use keepwell_core::model::figures::count;
use keepwell_core::model::{Kind, Role};
use keepwell_core::{Hit, Item, Layer, Query, Snippet, editor_name};
use maud::{Markup, html};

use super::archive::sessions::title;
use super::kit::filters::{filtered, named};
use super::kit::{empty, inline};
use super::layout::Page;
use super::link::Link;
use super::memory::list;
use super::text::with_marks;
use super::visit::Visit;
use crate::problem::{Code, Result};

/// How many results come at first, and how many on asking for more.
const LIMITS: (usize, usize) = (20, 100);

pub(super) fn show(visit: &Visit<'_>) -> Result<Page> {
    let controls = html! {
        input.wide type="search" name="q" value=[visit.text("q")] autofocus autocomplete="off"
            placeholder="Search sessions and memories" aria-label="Search";
        (visit.select("only", "Everything", named(Layer::ALL)))
        (visit.session_filters()?)
        (visit.period_filter())
        (visit.select("role", "Any role", named(Role::ALL)))
        (visit.select("kind", "Any kind", named(Kind::ALL)))
        (visit.if_given("tool", "Any tool"))
    };
    let results = match visit.text("q").map(|text| results(visit, text)) {
        None => empty(
            "Search everything your agents did and learned",
            "Type words, an error message or a file's name. Double quotes ask for an exact phrase.",
        ),
        Some(Err(problem)) if problem.code == Code::Invalid => {
            empty("This search cannot be made", &problem.message)
        }
        Some(results) => results?,
    };
    Ok(visit.page("Search", html! {}, filtered(controls, results)))
}

fn results(visit: &Visit<'_>, text: &str) -> Result<Markup> {
    let is_long = visit.text("more").is_some();
    let query = Query {
        filter: visit.sessions()?,
        only: visit.get("only")?,
        roles: visit.get("role")?.into_iter().collect(),
        tool: visit.get("tool")?,
        kind: visit.get("kind")?,
        limit: if is_long { LIMITS.1 } else { LIMITS.0 },
        ..Query::new(text)
    };
    let mut found = visit.keepwell.catch_up_and_search(&query, &|_| {})?;
    let suggestion = found.meta.suggestion.take();
    let instead = suggestion.clone().filter(|_| found.results.is_empty());
    if let Some(text) = instead.clone() {
        found = visit.keepwell.catch_up_and_search(&Query { text, ..query }, &|_| {})?;
    }
    Ok(html! {
        @if let Some(better) = &suggestion {
            p.muted {
                @if instead.is_some() { "Showing results for " } @else { "Did you mean " }
                a href=(visit.here().with("q", better)) { (better) }
            }
        }
        @for warning in &found.meta.warnings { p.notice.warn { (inline(warning)) } }
        @if found.results.is_empty() {
            (visit.no_sessions("Nothing matches these words"))
        } @else {
            ol.rows.card { @for hit in &found.results { li .weak[hit.weak] { (row(visit, hit, instead.as_deref().unwrap_or(text))?) } } }
        }
        div.pager {
            @if found.meta.unread > 0 { span { (count(found.meta.unread, "turn")) " not yet indexed" } }
            @if found.meta.elsewhere > 0 {
                a href=(visit.here().without("project")) { (count(found.meta.elsewhere, "result")) " in other projects" }
            }
            @if found.meta.more && !is_long { a.button href=(visit.here().with("more", 1)) { "More results" } }
        }
    })
}

fn row(visit: &Visit<'_>, hit: &Hit, words: &str) -> Result<Markup> {
    Ok(html! {
        @match &hit.item {
            Item::Session(session) => {
                a.lead href=(Link::cite(&session.cite).with("q", words)) { (title(&session.title)) }
                p.snippet { (marked(&hit.snippet)) }
                div.meta {
                    span.badge { (editor_name(session.id.editor())) }
                    @if let Some(project) = &session.project { (visit.project_link(project)?) }
                    @if session.rewound { span.badge { "rewound" } }
                    @if let Some(teammate) = &session.teammate { span.badge.accent { (teammate) } }
                    @if session.parent.is_some() { span { "subagent" } }
                    span { (session.tool.as_deref().unwrap_or(session.role.as_str())) ", turn " (session.cite.turn) }
                    (visit.when(session.at))
                }
            }
            Item::Memory(memory) | Item::Task(memory) => {
                a.lead.claim href=(Link::memory(memory.id)) { (marked(&hit.snippet)) }
                @for caution in hit.cautions.lines() { p.caution { (caution) } }
                (list::meta(visit, memory)?)
            }
        }
    })
}

fn marked(Snippet { text, highlights }: &Snippet) -> Markup {
    with_marks(text, 0..text.len(), highlights)
}
