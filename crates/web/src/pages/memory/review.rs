//! The doubts that only a person can settle.

use keepwell_core::model::{Memory, ProjectId};
use keepwell_core::{Caller, Choice, Concern, Doubt, FileChange};
use maud::{Markup, html};

use super::list;
use crate::pages::kit::filters::filtered;
use crate::pages::kit::{card, empty};
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::visit::Visit;
use crate::problem::Result;

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let page = visit.keepwell.review(visit.project()?.as_ref(), None, visit.paging()?)?;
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
    let concern = keepwell.find_concern(visit.project()?.as_ref(), None, &id)?;
    let place = keepwell.place_of(project(&concern.doubt))?;
    keepwell.resolve(&place, &Caller::default(), &concern, visit.require("choice")?)?;
    Ok(visit.across("/review"))
}

fn project(doubt: &Doubt) -> Option<&ProjectId> {
    match doubt {
        Doubt::Conflict(rivals) | Doubt::Duplicate(rivals) => rivals.newer.note.project.as_ref(),
        Doubt::Stale { memory, .. } | Doubt::Concurrent { memory } | Doubt::Revisit { memory } => {
            memory.note.project.as_ref()
        }
        Doubt::Suggestion { suggestion } => Some(&suggestion.project),
    }
}

fn concern(visit: &Visit<'_>, Concern { id, doubt, choices, .. }: &Concern) -> Result<Markup> {
    let side = |name: &str, memory: &Memory| -> Result<Markup> {
        Ok(html! { div.side { small { (name) } (list::row(visit, memory)?) } })
    };
    let (title, matter) = match doubt {
        Doubt::Conflict(rivals) | Doubt::Duplicate(rivals) => (
            match doubt {
                Doubt::Conflict(_) => "These seem to contradict each other",
                _ => "These seem to say the same",
            },
            html! { div.rivals { (side("Newer", &rivals.newer)?) (side("Older", &rivals.older)?) } },
        ),
        Doubt::Stale { memory, files } => (
            "Its files have changed",
            html! {
                (list::row(visit, memory)?)
                @for stale in files {
                    p.caution { (stale.file) @if stale.change == FileChange::Deleted { " is gone" } @else { " has changed much" } }
                }
            },
        ),
        Doubt::Concurrent { memory } => {
            ("Changed in two places at once", list::row(visit, memory)?)
        }
        Doubt::Revisit { memory } => ("A decision to look at again", list::row(visit, memory)?),
        Doubt::Suggestion { suggestion } => (
            "You told an agent this. Is it a standing rule?",
            html! {
                a.lead.claim href=(Link::cite(&suggestion.cite)) { (suggestion.text) }
                div.meta { (visit.project_link(&suggestion.project)?) }
            },
        ),
    };
    let label = |choice| match (choice, matches!(doubt, Doubt::Suggestion { .. })) {
        (Choice::Newer, _) => "Keep the newer",
        (Choice::Older, _) => "Keep the older",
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
