//! One memory: what it says, where that came from, and how it has changed.

use std::fmt::Display;

use keepwell_core::model::figures::count;
use keepwell_core::model::{Kind, Memory, Origin, State, Time};
use keepwell_core::{Brief, Cautions, Feedback, MemoryDetails, Step};
use maud::{Markup, html};

use super::actions::{Change, button, deeds, posting, rewordings};
use super::{decisions, list};
use crate::pages::kit::{card, facts, plain};
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::text::markdown;
use crate::pages::visit::Visit;
use crate::problem::Result;

/// The most revisions that are shown.
const REVISIONS: usize = 50;

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let memories = visit.keepwell.memories();
    let details = memories.details(memories.find(&visit.id)?, None)?;
    let (memory, steps) = (&details.memory, memories.history(&visit.id)?);
    let links = memories.chain(memory)?;
    let content = html! {
        (cautions(memory, &details.cautions))
        (muted(visit, memory)?)
        div.with-aside {
            div {
                section.card.statement { (markdown(&memory.note.text)) (decisions::reasons(&memory.note)) (list::meta(visit, memory)?) }
                @if let Some(cited) = &details.cited {
                    (card("Evidence", None, html! {
                        blockquote.words { (cited.words) }
                        a href=(Link::cite(&cited.cite)) { "Read turn " (cited.cite.turn) " (" (cited.role) ") in its session" }
                    }))
                }
                @if links.len() > 1 { (card("What replaced what", None, chain(visit, memory, &links))) }
                (card("History", None, history(visit, memory, &steps)))
            }
            div { (card("About", None, about(visit, &details))) }
        }
    };
    let title = match memory.note.kind {
        Kind::Task => "Task",
        Kind::Decision => "Decision",
        _ => "Memory",
    };
    Ok(visit.page(title, tools(visit, memory), content))
}

fn tools(visit: &Visit<'_>, memory: &Memory) -> Markup {
    let button = |label, change| button(visit, memory, label, change, None);
    html! {
        @if !memory.holds(Time::now()) {
            (button("Bring back", Change::BringBack))
        } @else if visit.caller.credential.may_write() {
            @if memory.note.origin != Origin::User { (button("Confirm", Change::Confirm)) }
            @if memory.note.pinned { (button("Unpin", Change::Unpin)) } @else { (button("Pin", Change::Pin)) }
            @if memory.note.is_rule() && !memory.note.proposed && visit.keepwell.team().exists().unwrap_or(false) {
                (button("Propose to the team", Change::Propose))
            }
            (button("Forget", Change::Forget))
            @if memory.note.kind == Kind::Decision { a.button href=(Link::memory(memory.id).join("supersede")) { "Supersede" } }
            a.button.primary href=(Link::memory(memory.id).join("edit")) { "Edit" }
        }
    }
}

/// The projects in which it was found not useful.
fn muted(visit: &Visit<'_>, memory: &Memory) -> Result<Markup> {
    Ok(html! {
        @for project in visit.keepwell.recall().muted_in(memory.id)? {
            div.notice.tools {
                span { "Agents in " (visit.keepwell.projects().name(&project)?) " are not told this unasked." }
                (posting(visit, "/told", html! {
                    input type="hidden" name="item" value=(memory.id);
                    input type="hidden" name="project" value=(project);
                    button name="feedback" value=(Feedback::Useful) { "Tell it again" }
                }))
            }
        }
    })
}

/// The memories that took each other's place, oldest first.
fn chain(visit: &Visit<'_>, this: &Memory, chain: &[Memory]) -> Markup {
    html! {
        ol.chain { @for memory in chain {
            li aria-current=[(memory.id == this.id).then_some("true")] {
                (list::lead(memory))
                (decisions::reasons(&memory.note))
                div.meta { span { (list::author(memory)) } (visit.when(Some(memory.created))) }
            }
        } }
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

fn about(visit: &Visit<'_>, MemoryDetails { memory, .. }: &MemoryDetails) -> Markup {
    let (note, task) = (&memory.note, memory.note.task.as_ref());
    let graph = |node: &dyn Display| Link::to("/graph").with("node", node);
    let files = html! { @for file in &note.files { div { (file) } } };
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
        ("Id", Some(html! { (memory.id.short()) " · " a href=(graph(&memory.id)) { "graph" } })),
    ])
}

fn history(visit: &Visit<'_>, memory: &Memory, steps: &[Step]) -> Markup {
    html! {
        ol.rows.history {
            @for Step { revision, note, who, phrases, .. } in steps.iter().rev().take(REVISIONS) {
                @let is_other = revision.state == State::Current && (*note != memory.note || memory.revision.state != State::Current);
                li {
                    div.meta {
                        span { strong { (who) } " " (deeds(phrases)) }
                        (visit.when(Some(revision.at)))
                        @if is_other { (button(visit, memory, "Go back to this", Change::GoBack, Some(&revision.id))) }
                    }
                    @if revision.parents.is_empty() { p.words { (note.text) } }
                    (rewordings(phrases))
                }
            }
        }
        @if steps.len() > REVISIONS { p.muted { code { "keepwell memory history" } " lists all " (steps.len()) "." } }
    }
}
