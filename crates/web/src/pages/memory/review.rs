//! The concerns that only a person can settle.

use keepwell_core::model::{Memory, ProjectId};
use keepwell_core::{Caller, Choice, Concern, ConcernKind, FileChange};
use maud::{Markup, html};

use super::list;
use crate::pages::kit::filters::filtered;
use crate::pages::kit::{card, empty};
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::visit::Visit;
use crate::problem::Result;

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let page =
        visit.keepwell.review().concerns(visit.project()?.as_ref(), None, visit.paging()?)?;
    let nothing = empty(
        "Nothing to review",
        "Memories that conflict, repeat each other or have gone stale will wait here for you.",
    );
    let list = html! { @for it in &page.results { (concern(visit, it)?) } };
    let results = visit.paged(page.meta, nothing, list)?;
    Ok(visit.page("Review", html! {}, filtered(visit.project_filter()?, results)))
}

pub(in crate::pages) fn resolve(visit: &Visit<'_>) -> Result<Link> {
    let (keepwell, id) = (visit.keepwell, visit.require::<String>("concern")?);
    let concern = keepwell.review().find(visit.project()?.as_ref(), None, &id)?;
    let place = keepwell.projects().place_of(project(&concern.kind))?;
    keepwell.review().resolve(&place, &Caller::default(), &concern, visit.require("choice")?)?;
    Ok(visit.across("/review"))
}

fn project(kind: &ConcernKind) -> Option<&ProjectId> {
    match kind {
        ConcernKind::Proposal(it) => it.memory.note.project.as_ref(),
        ConcernKind::Conflict(rivals) | ConcernKind::Duplicate(rivals) => {
            rivals.newer.note.project.as_ref()
        }
        ConcernKind::Stale { memory, .. }
        | ConcernKind::Concurrent { memory }
        | ConcernKind::Revisit { memory } => memory.note.project.as_ref(),
        ConcernKind::Suggestion { suggestion } => Some(&suggestion.project),
    }
}

fn concern(visit: &Visit<'_>, Concern { id, kind, choices, .. }: &Concern) -> Result<Markup> {
    let side = |name: &str, memory: &Memory| -> Result<Markup> {
        Ok(html! { div.side { small { (name) } (list::row(visit, memory)?) } })
    };
    let (title, matter) = match kind {
        ConcernKind::Proposal(it) => (
            "An agent would make or change a standing rule",
            html! { (list::row(visit, &it.memory)?) p.caution { "The change: " (it.summary()) } },
        ),
        ConcernKind::Conflict(rivals) | ConcernKind::Duplicate(rivals) => (
            match kind {
                ConcernKind::Conflict(_) => "These seem to contradict each other",
                _ => "These seem to say the same",
            },
            html! { div.rivals { (side("Newer", &rivals.newer)?) (side("Older", &rivals.older)?) } },
        ),
        ConcernKind::Stale { memory, files } => (
            "Its files have changed",
            html! {
                (list::row(visit, memory)?)
                @for stale in files {
                    p.caution { (stale.file) @if stale.change == FileChange::Deleted { " is gone" } @else { " has changed much" } }
                }
            },
        ),
        ConcernKind::Concurrent { memory } => {
            ("Changed in two places at once", list::row(visit, memory)?)
        }
        ConcernKind::Revisit { memory } => {
            ("A decision to look at again", list::row(visit, memory)?)
        }
        ConcernKind::Suggestion { suggestion } => (
            "You told an agent this. Is it a standing rule?",
            html! {
                a.lead.claim href=(Link::cite(&suggestion.cite)) { (suggestion.text) }
                div.meta { (visit.project_link(&suggestion.project)?) }
            },
        ),
    };
    let label = |choice| match (choice, matches!(kind, ConcernKind::Suggestion { .. })) {
        (Choice::Newer, _) => "Keep the newer",
        (Choice::Older, _) => "Keep the older",
        (Choice::Accept, _) => "Accept",
        (Choice::Reject, _) => "Reject",
        (Choice::Both, _) => "Keep both",
        (Choice::Keep, true) => "Make it a rule",
        (Choice::Keep, false) => "Still true",
        (Choice::Forget, true) => "Dismiss",
        (Choice::Forget, false) => "Forget",
    };
    let content = html! {
        (matter)
        @if visit.caller.credential.may_write() {
            form.tools.verdict method="post" action="/review" {
                input type="hidden" name="concern" value=(id);
                (visit.hidden_field("project"))
                @for &choice in *choices { button name="choice" value=(choice) { (label(choice)) } }
            }
        }
    };
    Ok(card(title, None, content))
}
