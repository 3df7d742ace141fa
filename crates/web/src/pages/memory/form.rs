//! Writing a memory, a task or a decision.

use std::fmt::Display;

use keepwell_core::model::{
    Audience, DecisionStatus, Kind, Memory, Note, Priority, Scope, TaskStatus,
};
use keepwell_core::{Caller, Draft, Field, Saved};
use maud::{Markup, html};

use crate::pages::kit::filters::{named, options};
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::visit::Visit;
use crate::problem::Result;

pub(in crate::pages) fn blank(visit: &Visit<'_>) -> Result<Page> {
    let kind = visit.get("kind")?.unwrap_or_default();
    let note = Note { kind, project: visit.project()?, ..Note::default() };
    Ok(visit.page("Add to memory", html! {}, form(visit, &note, None)?))
}

pub(in crate::pages) fn filled(visit: &Visit<'_>) -> Result<Page> {
    let memory = visit.keepwell.memories().find(&visit.id)?;
    Ok(visit.page("Edit", html! {}, form(visit, &memory.note, Some(&memory))?))
}

pub(in crate::pages) fn add(visit: &Visit<'_>) -> Result<Link> {
    let draft = draft(visit)?;
    let place = visit.keepwell.projects().place_of(draft.project.as_ref())?;
    Ok(shown(&visit.keepwell.remember(&place, &Caller::default(), draft)?))
}

pub(in crate::pages) fn edit(visit: &Visit<'_>) -> Result<Link> {
    let (keepwell, mut draft) = (visit.keepwell, draft(visit)?);
    let note = keepwell.memories().find(&visit.id)?.note;
    let place = keepwell.projects().place_of(draft.project.as_ref())?;
    // The form has no word for the narrower scopes, which stay unless the memory moves.
    draft.scope.take_if(|_| draft.project == note.project);
    draft.status.take_if(|status| note.status() == Some(status.as_str()));
    draft.clear = vec![Field::Key, Field::Tags, Field::Entity, Field::Blocker];
    draft.clear.extend([Field::Rationale, Field::Alternatives]);
    let revision = visit.text("revision");
    Ok(shown(&keepwell.memories().edit(&place, &Caller::default(), &visit.id, revision, draft)?))
}

fn shown(saved: &Saved) -> Link {
    Link::memory(saved.id).with("saved", saved.outcome)
}

/// What the form says. The fields of other kinds are sent too, and passed over.
fn draft(visit: &Visit<'_>) -> Result<Draft> {
    let project = visit.project()?;
    let list = |name, separator: char| -> Vec<String> {
        let items = visit.text(name).unwrap_or_default().split(separator).map(str::trim);
        items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
    };
    let draft = Draft {
        kind: visit.get("kind")?,
        scope: Some(if project.is_some() { Scope::Project } else { Scope::Global }),
        project,
        audience: visit.get("audience")?,
        importance: visit.get("importance")?,
        pinned: Some(visit.text("pinned").is_some()),
        key: visit.get("key")?,
        entity: visit.get("entity")?,
        tags: list("tags", ','),
        ..Draft::saying(visit.require::<String>("text")?)
    };
    Ok(match draft.kind {
        Some(Kind::Task) => Draft {
            status: visit.get("progress")?,
            priority: visit.get("priority")?,
            blocker: visit.get("blocker")?,
            ..draft
        },
        Some(Kind::Decision) => Draft {
            status: visit.get("standing")?,
            rationale: visit.get("rationale")?,
            alternatives: list("alternatives", '\n'),
            ..draft
        },
        _ => draft,
    })
}

fn form(visit: &Visit<'_>, note: &Note, saved: Option<&Memory>) -> Result<Markup> {
    visit.caller.credential.check_write()?;
    let task = note.task.clone().unwrap_or_default();
    let decision = note.decision.clone().unwrap_or_default();
    let standings = [DecisionStatus::Active, DecisionStatus::Revisit];
    let project = note.project.as_ref().map(|id| id.as_str());
    Ok(html! {
        form.card.stack.editor method="post" {
            @if let Some(memory) = saved { input type="hidden" name="revision" value=(memory.revision.id); }
            label { "Text"
                textarea name="text" rows="6" required autofocus
                    placeholder="One thing that an agent should know next time" { (note.text) }
            }
            div.fields {
                (menu("Kind", "kind", Kind::ALL, note.kind))
                label { "Applies to"
                    select name="project" { option value="" { "Every project" } (options(visit.project_options()?, project)) }
                }
                label { "Audience"
                    select name="audience" {
                        @if saved.is_none() { option value="" { "as usual for its kind" } }
                        (options(named(Audience::ALL), saved.map(|_| note.audience.as_str())))
                    }
                }
                label { "Importance, 1 to 10" input type="number" name="importance" min="1" max="10" value=(note.importance); }
                (line("Tags, with commas between", "tags", Some(note.tags.join(", "))))
                (line("Key, to update it by", "key", note.key.as_ref()))
                (line("Entity that it is about", "entity", note.entity.as_ref()))
                label.check { input type="checkbox" name="pinned" checked[note.pinned]; "Pinned: it never fades" }
            }
            div.fields.of-task {
                (menu("Status of the task", "progress", TaskStatus::ALL, task.status))
                (menu("Priority", "priority", Priority::ALL, task.priority))
                (line("Waits for", "blocker", task.blocker))
            }
            div.stack.of-decision {
                label { "Why it was decided" textarea name="rationale" rows="3" { (decision.rationale.unwrap_or_default()) } }
                label { "What was turned down, one to a line" textarea name="alternatives" rows="3" { (decision.alternatives.join("\n")) } }
                div.fields { (menu("Status of the decision", "standing", &standings, decision.status)) }
            }
            div.tools {
                button.primary { "Save" }
                a.button href=(saved.map_or(Link::to("/memories"), |memory| Link::memory(memory.id))) { "Cancel" }
            }
        }
    })
}

fn menu<T: Display>(label: &str, name: &str, all: &[T], chosen: T) -> Markup {
    html! { label { (label) select name=(name) { (options(named(all), Some(&chosen.to_string()))) } } }
}

fn line(label: &str, name: &str, value: Option<impl Display>) -> Markup {
    html! { label { (label) input name=(name) value=[value] autocomplete="off"; } }
}
