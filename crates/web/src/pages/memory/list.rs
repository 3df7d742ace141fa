//! Browsing memories.

use keepwell_core::MemoryFilter;
use keepwell_core::model::text::one_line;
use keepwell_core::model::{Audience, Kind, Memory, Origin, Scope, State, Time, named_enum};
use maud::{Markup, html};

use super::actions::{Change, way_back};
use crate::pages::kit::filters::{filtered, named, options};
use crate::pages::kit::{empty, inline};
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::visit::Visit;
use crate::problem::Result;

/// How much of a memory a list shows, in bytes.
const LISTED_BYTES: usize = 320;

named_enum! {
    /// Which memories are listed, if not the current ones.
    enum Shown as "selection" {
        Pinned = "pinned",
        History = "history",
        Forgotten = "forgotten",
    }
}

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let shown = visit.get("show")?;
    let filter = MemoryFilter {
        project: visit.project()?,
        kind: visit.get("kind")?,
        scope: visit.get("scope")?,
        origin: visit.get("origin")?,
        audience: visit.get("audience")?,
        containing: visit.get("containing")?,
        tag: visit.get("tag")?,
        pinned: shown == Some(Shown::Pinned),
        history: shown == Some(Shown::History),
        forgotten: shown == Some(Shown::Forgotten),
        tasks: shown == Some(Shown::Forgotten),
        ..MemoryFilter::default()
    };
    let page = visit.keepwell.memories().list(&filter, visit.paging()?)?;
    let selections = [
        (Shown::Pinned, "Pinned"),
        (Shown::History, "With history"),
        (Shown::Forgotten, "Forgotten"),
    ];
    let controls = html! {
        input type="search" name="containing" value=[visit.text("containing")] placeholder="Containing…" aria-label="Containing";
        (visit.project_filter()?)
        (visit.select("kind", "Any kind", named(Kind::ALL)))
        (visit.select("scope", "Any scope", named(Scope::ALL)))
        (visit.select("origin", "Any origin", named(Origin::ALL).filter(|it| *it.0 != Origin::Repository)))
        (visit.select("audience", "Any audience", named(Audience::ALL)))
        (visit.select("show", "Current", selections))
        (visit.if_given("tag", "Any tag"))
    };
    let list = match visit.caller.credential.may_write() {
        true => selectable(visit, &page.results, shown)?,
        false => html! { div.card { (rows(visit, &page.results)?) } },
    };
    let results = visit.paged(page.meta, nothing_yet(), list)?;
    Ok(visit.page("Memories", adder(visit, "memory", None), filtered(controls, results)))
}

/// A list from which memories can be selected, under what can be done with those.
fn selectable(visit: &Visit<'_>, memories: &[Memory], shown: Option<Shown>) -> Result<Markup> {
    let button = |label, change: Change| html! { button name="change" value=(change) { (label) } };
    Ok(html! {
        form.bulk #bulk method="post" action="/memories" aria-label="Change the selected memories" {
            // Enter on a checkbox would press the form's first button.
            button hidden disabled { "Nothing" }
            (way_back(visit))
            label.check { input #select-all type="checkbox"; span #selected aria-live="polite" { "Select all" } }
            div.tools {
                @if matches!(shown, Some(Shown::Forgotten | Shown::History)) { (button("Bring back", Change::BringBack)) }
                @if shown != Some(Shown::Forgotten) {
                    (button("Forget", Change::Forget)) (button("Pin", Change::Pin)) (button("Unpin", Change::Unpin))
                }
            }
            @if shown != Some(Shown::Forgotten) {
                div.tools {
                    input name="tags" placeholder="Tag" aria-label="Tags to add or remove" autocomplete="off";
                    (button("Tag", Change::Tag)) (button("Untag", Change::Untag))
                }
                div.tools {
                    select name="to" aria-label="Where to move them" {
                        option value="" { "Every project" } (options(visit.project_options()?, None))
                    }
                    (button("Move", Change::Move))
                }
            }
        }
        div.card { ol.rows.selectable { @for memory in memories { li {
            input type="checkbox" form="bulk" name="id" value=(memory.id) aria-label={ "Select: " (one_line(&memory.note.text, 80)) };
            (row(visit, memory)?)
        } } } }
    })
}

pub(in crate::pages) fn nothing_yet() -> Markup {
    empty(
        "No memories here",
        "Ask an agent to remember something, or run `keepwell remember \"We deploy on Tuesdays\"`.",
    )
}

/// The button that leads to a blank form, for those who may write.
pub(super) fn adder(visit: &Visit<'_>, noun: &str, kind: Option<Kind>) -> Markup {
    let link = Link::to("/memories/new").with_any("project", visit.text("project"));
    html! {
        @if visit.caller.credential.may_write() {
            a.button.primary #add href=(link.with_any("kind", kind)) { "Add a " (noun) }
        }
    }
}

pub(in crate::pages) fn rows(visit: &Visit<'_>, memories: &[Memory]) -> Result<Markup> {
    Ok(html! { ol.rows { @for memory in memories { li { (row(visit, memory)?) } } } })
}

pub(super) fn row(visit: &Visit<'_>, memory: &Memory) -> Result<Markup> {
    Ok(html! { (lead(memory)) (meta(visit, memory)?) })
}

/// The start of a memory, leading to all of it.
pub(super) fn lead(memory: &Memory) -> Markup {
    html! {
        a.lead.claim.past[!memory.holds(Time::now())] href=(Link::memory(memory.id)) {
            (inline(&one_line(&memory.note.text, LISTED_BYTES)))
        }
    }
}

pub(in crate::pages) fn meta(visit: &Visit<'_>, memory: &Memory) -> Result<Markup> {
    let (note, state) = (&memory.note, memory.revision.state);
    Ok(html! {
        div.meta {
            span.badge.accent { (note.kind) }
            @if state != State::Current { span.badge.warn { (state) } }
            @else if !memory.holds(Time::now()) { span.badge.warn { "expired" } }
            span.badge title="Who gets it" { (note.audience) }
            @if note.pinned { span.badge { "pinned" } }
            @match &note.project {
                Some(project) => { (visit.project_link(project)?) }
                None => { span { "everywhere" } }
            }
            span { (author(memory)) }
            @for tag in &note.tags { a href=(Link::to("/memories").with("tag", tag)) { "#" (tag) } }
            (visit.when(Some(memory.revision.at)))
        }
    })
}

/// Whose words a memory is.
pub(super) fn author(Memory { note, author, teammate, .. }: &Memory) -> String {
    let person = if *teammate { author.as_str() } else { "you" };
    let whose = if *teammate { format!("{person}'s") } else { "your".into() };
    match (note.origin, &note.agent, &note.source) {
        (Origin::Agent, Some(agent), _) => format!("by {whose} agent {agent}"),
        (Origin::Agent, None, _) => format!("by {whose} agent"),
        (Origin::Captured, ..) => format!("captured from {whose} session"),
        (Origin::Imported, _, Some(source)) => format!("imported from {source} by {person}"),
        (Origin::Imported, ..) => format!("imported by {person}"),
        _ => format!("by {person}"),
    }
}
