//! What was decided, and why.

use keepwell_core::MemoryFilter;
use keepwell_core::model::text::one_line;
use keepwell_core::model::{DecisionStatus, Kind, Memory, Note};
use maud::{Markup, html};

use super::list;
use crate::pages::kit::filters::{filtered, named};
use crate::pages::kit::{empty, facts, plain};
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::visit::Visit;
use crate::problem::Result;

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let filter = MemoryFilter {
        project: visit.project()?,
        kind: Some(Kind::Decision),
        statuses: visit.get("status")?.map(DecisionStatus::as_str).into_iter().collect(),
        history: true,
        ..MemoryFilter::default()
    };
    let page = visit.keepwell.memories().list(&filter, visit.paging()?)?;
    let rows = html! {
        ol.rows.card { @for memory in &page.results {
            li { (list::lead(memory)) (reasons(&memory.note)) (succession(visit, memory)?) (list::meta(visit, memory)?) }
        } }
    };
    let nothing = empty(
        "No decisions here",
        "Add one with its reasons, and agents will not propose what you have turned down.",
    );
    let controls = html! {
        (visit.project_filter()?)
        (visit.select("status", "Any status", named(DecisionStatus::ALL)))
    };
    let tools = list::adder(visit, "decision", Some(Kind::Decision));
    Ok(visit.page("Decisions", tools, filtered(controls, visit.paged(page.meta, nothing, rows)?)))
}

/// The decisions next to one in its chain.
fn succession(visit: &Visit<'_>, memory: &Memory) -> Result<Markup> {
    let chain = visit.keepwell.memories().chain(memory)?;
    let links = |is_next: &dyn Fn(&Memory) -> bool| {
        let next: Vec<_> = chain.iter().filter(|it| is_next(it)).collect();
        (!next.is_empty()).then(|| html! {
            @for it in next { div { a href=(Link::memory(it.id)) { (one_line(&it.note.text, 120)) } } }
        })
    };
    Ok(facts([
        ("Supersedes", links(&|it| it.note.replaced_by == Some(memory.id))),
        ("Superseded by", links(&|it| memory.note.replaced_by == Some(it.id))),
    ]))
}

/// What a decision has besides its text.
pub(super) fn reasons(note: &Note) -> Markup {
    let Some(decision) = &note.decision else { return html! {} };
    let alternatives = Some(decision.alternatives.join("; ")).filter(|it| !it.is_empty());
    html! {
        (facts([("Because", plain(decision.rationale.as_ref())), ("Instead of", plain(alternatives))]))
        @if decision.status == DecisionStatus::Revisit { p.caution { "To be looked at again" } }
    }
}
