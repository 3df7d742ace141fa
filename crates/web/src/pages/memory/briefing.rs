//! What an agent would be told if it started now. Looking records nothing.

use keepwell_core::model::figures::grouped;
use keepwell_core::model::{Citation, MemoryId};
use keepwell_core::{Briefed, Listener};
use maud::{Markup, html};

use crate::pages::kit::charts::bar;
use crate::pages::kit::filters::filtered;
use crate::pages::kit::{card, empty};
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::visit::Visit;
use crate::problem::Result;

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let place = visit.keepwell.projects().place_of(visit.project()?.as_ref())?;
    let listener = Listener { place, agent: visit.get("agent")?, session: None, subagent: None };
    let briefing = visit.keepwell.briefing(&listener, visit.get("tokens")?)?;
    let budgets = [300, 500, 1000, 2000].map(|it| (it, grouped(it) + " tokens"));
    let controls = html! {
        (visit.select("project", "In a new project", visit.project_options()?))
        (visit.select("tokens", "The usual budget", budgets))
        (visit.if_given("agent", "Any agent"))
    };
    let budget = html! {
        p { "About " strong { (grouped(briefing.tokens)) } " of " (grouped(briefing.budget)) " tokens" }
        (bar(briefing.tokens as f64, briefing.budget as f64))
    };
    let results = html! {
        @if briefing.text.is_empty() {
            (empty("An agent would be told nothing here", "Choose a project above, or add a memory."))
        } @else {
            div.with-aside {
                (card("What an agent is told as it starts", None, html! { pre.wrapped { (briefing.text) } }))
                aside { (card("Budget", None, budget)) @for briefed in &briefing.sections { (section(briefed)) } }
            }
        }
    };
    Ok(visit.page("Briefing", html! {}, filtered(controls, results)))
}

/// Why each item of a section was chosen, and what it costs.
fn section(briefed: &Briefed) -> Markup {
    let source = |id: &str| {
        let memory = id.parse::<MemoryId>().map(Link::memory);
        let turn = memory.or_else(|_| id.parse::<Citation>().map(|cite| Link::cite(&cite)));
        turn.unwrap_or_else(|_| Link::to("/sessions").join(id))
    };
    let content = html! {
        ol.index { @for item in &briefed.items {
            li { a href=(source(&item.id)) title=(item.why) { span { (item.why) } small { (item.tokens) } } }
        } }
        @if briefed.left_out > 0 { p.muted.small { (grouped(briefed.left_out)) " more did not fit." } }
        @if briefed.repeats > 0 { p.muted.small { (grouped(briefed.repeats)) " more said the same." } }
    };
    card(&briefed.section.count(briefed.items.len()), None, content)
}
