//! One memory: what it says, where that came from, and how it has changed.

use std::fmt::Display;

use keepwell_core::model::figures::count;
use keepwell_core::model::{Kind, Memory, Origin, State, named_enum};
use keepwell_core::{Brief, Caller, Cautions, Draft, FieldChange, MemoryDetails, Outcome, Step};
use maud::{Markup, html};
use serde_json::Value;

use super::{decisions, list};
use crate::pages::kit::{card, facts, plain};
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::text::{changed_words, markdown};
use crate::pages::visit::Visit;
use crate::problem::Result;

/// The most revisions that are shown.
const REVISIONS: usize = 50;

named_enum! {
    /// What one button does to a memory.
    pub(super) enum Change as "change" {
        Pin = "pin",
        Unpin = "unpin",
        Confirm = "confirm",
        Forget = "forget",
        /// Goes back to the revision `to`, or else by one.
        Undo = "undo",
        /// Gives a task the status `to`.
        Move = "move",
    }
}

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let account =
        visit.keepwell.memories().details(visit.keepwell.memories().find(&visit.id)?, None)?;
    let (memory, steps) = (&account.memory, visit.keepwell.memories().history(&visit.id)?);
    let content = html! {
        @if let Some(outcome) = visit.get::<Outcome>("saved")? {
            p.notice.good role="status" {
                @if outcome == Outcome::Strengthened { "This was known already, and now counts for more." } @else { "Saved." }
            }
        }
        (cautions(memory, &account.cautions))
        div.with-aside {
            div {
                section.card.statement { (markdown(&memory.note.text)) (decisions::reasons(&memory.note)) (list::meta(visit, memory)?) }
                @if let Some(cited) = &account.cited {
                    (card("Evidence", None, html! {
                        blockquote.words { (cited.words) }
                        a href=(Link::cite(&cited.cite)) { "Read turn " (cited.cite.turn) " (" (cited.role) ") in its session" }
                    }))
                }
                (card("History", None, history(visit, memory, &steps)))
            }
            aside { (card("About", None, about(visit, &account))) }
        }
    };
    let title = match memory.note.kind {
        Kind::Task => "Task",
        Kind::Decision => "Decision",
        _ => "Memory",
    };
    Ok(visit.page(title, tools(visit, memory), content))
}

pub(in crate::pages) fn change(visit: &Visit<'_>) -> Result<Link> {
    let (keepwell, id, user) = (visit.keepwell, &visit.id, Caller::default());
    let memory = keepwell.memories().find(id)?;
    let place = keepwell.projects().place_of(memory.note.project.as_ref())?;
    let edit =
        |draft| keepwell.memories().edit(&place, &user, id, None, draft).map(|saved| saved.memory);
    match visit.require("change")? {
        Change::Pin => edit(Draft { pinned: Some(true), ..Draft::default() }),
        Change::Unpin => edit(Draft { pinned: Some(false), ..Draft::default() }),
        Change::Move => edit(Draft { status: Some(visit.require("to")?), ..Draft::default() }),
        Change::Confirm => keepwell.memories().confirm(&place, &user, id),
        Change::Forget => keepwell.memories().forget(&user, id),
        Change::Undo => keepwell.memories().undo(&user, id, visit.text("to")),
    }?;
    Ok(Link::memory(memory.id))
}

/// A button that makes a change and comes back to this page, for those who may write.
pub(super) fn button(
    visit: &Visit<'_>,
    memory: &Memory,
    label: &str,
    change: Change,
    to: Option<&dyn Display>,
) -> Markup {
    html! {
        @if visit.caller.credential.may_write() {
            form method="post" action=(Link::memory(memory.id)) {
                input type="hidden" name="back" value=(visit.here().without("saved"));
                @if let Some(to) = to { input type="hidden" name="to" value=(to); }
                button name="change" value=(change) { (label) }
            }
        }
    }
}

fn tools(visit: &Visit<'_>, memory: &Memory) -> Markup {
    let button = |label, change| button(visit, memory, label, change, None);
    html! {
        @if memory.revision.state != State::Current {
            (button("Bring back", Change::Undo))
        } @else if visit.caller.credential.may_write() {
            @if memory.note.origin != Origin::User { (button("Confirm", Change::Confirm)) }
            @if memory.note.pinned { (button("Unpin", Change::Unpin)) } @else { (button("Pin", Change::Pin)) }
            (button("Forget", Change::Forget))
            a.button.primary href=(Link::memory(memory.id).join("edit")) { "Edit" }
        }
    }
}

fn cautions(memory: &Memory, cautions: &Cautions) -> Markup {
    let review = Link::to("/review").with_any("project", memory.note.project.as_ref());
    let rivals = cautions.contradicted_by.iter().chain(&cautions.contradicts);
    html! {
        @if !cautions.is_empty() {
            div.notice.warn {
                p { strong { "Caution: " } (cautions.lines().join("; ")) "." }
                @for rival in rivals { p { (brief(rival)) } }
                @if !cautions.history { p { a href=(review) { "Settle it in the review queue" } } }
            }
        }
    }
}

fn brief(brief: &Brief) -> Markup {
    html! { a href=(Link::memory(brief.id)) { (brief.line()) } }
}

fn about(visit: &Visit<'_>, MemoryDetails { memory, replaces, .. }: &MemoryDetails) -> Markup {
    let (note, task) = (&memory.note, memory.note.task.as_ref());
    let graph = |node: &dyn Display| Link::to("/graph").with("node", node);
    let files = html! { @for file in &note.files { div { (file) } } };
    let replaced = html! { @for old in replaces { div { (brief(old)) } } };
    facts([
        ("Status", plain(note.status())),
        ("Priority", plain(task.map(|task| task.priority))),
        ("Waits for", plain(task.and_then(|task| task.blocker.as_ref()))),
        ("Scope", plain(Some(note.scope))),
        ("Audience", plain(Some(note.audience))),
        ("Origin", plain(Some(note.origin))),
        ("Agent", plain(note.agent.as_ref())),
        ("Imported from", plain(note.source.as_ref())),
        ("Importance", plain(Some(format!("{} of 10", note.importance)))),
        ("Repeated", plain((note.repeats > 0).then(|| count(note.repeats, "time")))),
        ("Key", plain(note.key.as_ref())),
        (
            "Entity",
            note.entity
                .as_ref()
                .map(|it| html! { a href=(graph(&format!("entity:{it}"))) { (it) } }),
        ),
        ("Subsystem", plain(note.subsystem.as_ref())),
        ("Branch", plain(note.branch.as_ref())),
        ("Files", (!note.files.is_empty()).then_some(files)),
        ("Created", Some(visit.when(Some(memory.created)))),
        ("Expires", note.expires.map(|at| html! { (at.local(&visit.zone).strftime("%F %R")) })),
        ("Replaces", (!replaces.is_empty()).then_some(replaced)),
        (
            "Replaced by",
            note.replaced_by.map(|id| html! { a href=(Link::memory(id)) { (id.short()) } }),
        ),
        ("Id", Some(html! { (memory.id.short()) " · " a href=(graph(&memory.id)) { "graph" } })),
    ])
}

fn history(visit: &Visit<'_>, memory: &Memory, steps: &[Step]) -> Markup {
    html! {
        ol.rows.history {
            @for Step { revision, note, changes, .. } in steps.iter().rev().take(REVISIONS) {
                li {
                    div.meta {
                        strong { "Revision " (revision.counter) }
                        @if revision.state != State::Current { span.badge.warn { (revision.state) } }
                        span { (revision.author) }
                        (visit.when(Some(revision.at)))
                        @if revision.id != memory.revision.id {
                            (button(visit, memory, "Go back to this", Change::Undo, Some(&revision.id)))
                        }
                    }
                    @if revision.parents.is_empty() { p.words { (note.text) } }
                    @for change in changes { (difference(change)) }
                }
            }
        }
        @if steps.len() > REVISIONS { p.muted { code { "keepwell memory history" } " lists all " (steps.len()) "." } }
    }
}

fn difference(FieldChange { field, from, to, .. }: &FieldChange) -> Markup {
    let words = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let (from, to) = (words(from), words(to));
    html! {
        @if field == "text" { (changed_words(&from, &to)) }
        @else { p.words { span.muted { (field) } " " del { (from) } " " ins { (to) } } }
    }
}
