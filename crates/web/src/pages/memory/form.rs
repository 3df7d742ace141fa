//! Writing a memory, a task or a decision. A form that is refused comes back as it was filled in.

use keepwell_core::model::{
    Audience, DecisionStatus, Kind, Memory, Note, Priority, Scope, State, TaskStatus,
};
use keepwell_core::{Aspect, Caller, Difference, Draft, Field, Place, Saved, StaleEdit};
use maud::{Markup, html};

use super::actions::done;
use super::editor::{Editor, PROGRESS, STANDING};
use super::list;
use crate::pages::kit::{card, inline};
use crate::pages::layout::Page;
use crate::pages::link::{Fields, Link};
use crate::pages::visit::Visit;
use crate::problem::{Problem, Result};

pub(in crate::pages) fn blank(visit: &Visit<'_>) -> Result<Page> {
    let (kind, project) = (visit.get("kind")?.unwrap_or_default(), visit.project()?);
    let scope = if project.is_some() { Scope::Project } else { Scope::Global };
    let mut note = Note { kind, scope, project, ..Note::default() };
    note.audience = Audience::default_for(&note);
    let mut values = values(&note);
    if let Some(id) = visit.text("finding") {
        let quoted = visit.keepwell.recall().quotation(note.project.as_ref(), id)?;
        let said = quoted.finding.correction().map(|it| it.said.text.clone());
        values.set("text", Some(said.unwrap_or(quoted.text)));
        values.set("evidence", Some(quoted.finding.cite));
    }
    Editor::new(&values, Link::to("/memories")).page(visit, "Add to memory", html! {})
}

pub(in crate::pages) fn add(visit: &Visit<'_>) -> Result<Link> {
    let draft = Draft {
        kind: visit.get("kind")?,
        evidence: visit.get("evidence")?,
        // What a save leaves at its default, it leaves as it is in a memory that has its key.
        clear: Vec::new(),
        ..draft(visit, &Note { scope: Scope::Global, ..Note::default() })?
    };
    Ok(shown(&visit.keepwell.remember(&place(visit)?, &Caller::default(), draft)?))
}

pub(in crate::pages) fn add_refused(visit: &Visit<'_>, problem: &Problem) -> Result<Page> {
    Editor::again(visit, Link::to("/memories")).page(visit, "Add to memory", refusal(problem))
}

pub(in crate::pages) fn filled(visit: &Visit<'_>) -> Result<Page> {
    let memory = visit.keepwell.memories().find(&visit.id)?;
    let mut values = values(&memory.note);
    values.set("revision", Some(memory.revision.id));
    Editor::new(&values, Link::memory(memory.id)).page(visit, "Edit", html! {})
}

pub(in crate::pages) fn edit(visit: &Visit<'_>) -> Result<Link> {
    let (memories, user) = (visit.keepwell.memories(), Caller::default());
    let revision = visit.require::<String>("revision")?;
    let draft = draft(visit, &memories.note_at(&visit.id, &revision)?)?;
    Ok(shown(&memories.edit(&place(visit)?, &user, &visit.id, Some(&revision), draft)?))
}

pub(in crate::pages) fn edit_refused(visit: &Visit<'_>, problem: &Problem) -> Result<Page> {
    let memories = visit.keepwell.memories();
    let memory = memories.find(&visit.id)?;
    let compare = || -> Result<_> {
        let (revision, user) = (visit.require::<String>("revision")?, Caller::default());
        let draft = draft(visit, &memories.note_at(&visit.id, &revision)?)?;
        Ok(memories.compare_edit(&place(visit)?, &user, &visit.id, &revision, draft)?)
    };
    let editor = Editor::again(visit, Link::memory(memory.id));
    // An edit that cannot even be compared has another fault, which `problem` names.
    if let Ok(Some(stale)) = compare() {
        let mut values = values(&stale.merged);
        values.set("revision", Some(stale.current.revision.id));
        return Editor { values: &values, ..editor }.page(visit, "Edit", versions(visit, &stale));
    }
    if memory.revision.state == State::Current {
        return editor.page(visit, "Edit", refusal(problem));
    }
    let values = orphaned(visit, &memory)?;
    Editor { values: &values, as_new: true, ..editor }.page(visit, "Edit", refusal(problem))
}

pub(in crate::pages) fn successor(visit: &Visit<'_>) -> Result<Page> {
    let old = visit.keepwell.memories().find(&visit.id)?;
    let mut values = values(&handed_down(old.note.clone()));
    values.set("revision", Some(old.revision.id));
    supersession(visit, &old, Editor::new(&values, Link::memory(old.id)), html! {})
}

pub(in crate::pages) fn supersede(visit: &Visit<'_>) -> Result<Link> {
    let reason = visit.text("rationale").ok_or_else(|| Problem::invalid("say why it changed"))?;
    let (memories, user) = (visit.keepwell.memories(), Caller::default());
    let revision = visit.require::<String>("revision")?;
    let draft = Draft {
        rationale: Some(reason.to_owned()),
        // The form showed these, and a successor for more people would not inherit them.
        key: visit.get("key")?,
        entity: visit.get("entity")?,
        tags: visit.items("tags", ','),
        importance: visit.get("importance")?,
        pinned: Some(visit.text("pinned").is_some()),
        ..draft(visit, &handed_down(memories.note_at(&visit.id, &revision)?))?
    };
    Ok(shown(&memories.supersede(&place(visit)?, &user, &visit.id, &revision, draft)?))
}

pub(in crate::pages) fn supersede_refused(visit: &Visit<'_>, problem: &Problem) -> Result<Page> {
    let memories = visit.keepwell.memories();
    let old = memories.find(&visit.id)?;
    let editor = Editor::again(visit, Link::memory(old.id));
    if old.revision.state != State::Current {
        let values = orphaned(visit, &old)?;
        let editor = Editor { values: &values, as_new: true, ..editor };
        return supersession(visit, &old, editor, refusal(problem));
    }
    if visit.text("revision").is_some_and(|it| old.revision.is(it)) {
        return supersession(visit, &old, editor, refusal(problem));
    }
    let base = opened_on(visit, &old);
    let changes = memories.describe(Some((&base, State::Current)), (&old.note, State::Current))?;
    let notice = html! {
        div.notice.warn #problem role="alert" {
            p { strong { "Not saved yet: " } "while you were writing, someone" }
            ul { @for change in &changes { li { (change.did) } } }
            p { "The form has that version with your changes. Check it, and save again." }
        }
    };
    let (was, now) = (values(&handed_down(base)), values(&handed_down(old.note.clone())));
    let mut values = visit.fields.clone();
    for name in Aspect::ALL.iter().map(|it| it.as_str()) {
        if visit.text(name) == was.get(name) {
            values.set(name, now.get(name));
        }
    }
    values.set("audience", Some(narrowest(visit, &old)?));
    values.set("revision", Some(old.revision.id));
    supersession(visit, &old, Editor { values: &values, ..editor }, notice)
}

fn supersession(
    visit: &Visit<'_>,
    old: &Memory,
    editor: Editor<'_>,
    notice: Markup,
) -> Result<Page> {
    let about = html! {
        (list::row(visit, old)?)
        @if old.revision.state == State::Current {
            p.muted.small { "If only its reason has changed, " a href=(Link::memory(old.id).join("edit")) { "edit it" } "." }
        }
    };
    let above = html! { (notice) (card("This becomes history", None, about)) };
    Editor { supersedes: true, ..editor }.page(visit, "Supersede a decision", above)
}

/// What a decision hands down to the one that supersedes it.
fn handed_down(old: Note) -> Note {
    Note { text: String::new(), kind: Kind::Decision, decision: None, ..old }
}

/// What `memory` said when the form was opened, as far as the form tells.
fn opened_on(visit: &Visit<'_>, memory: &Memory) -> Note {
    let at = |revision| visit.keepwell.memories().note_at(&visit.id, revision).ok();
    visit.text("revision").and_then(at).unwrap_or_else(|| memory.note.clone())
}

/// The form as it was sent, to make a new memory with now that `gone` is history. It loses the key
/// that it came with, or it would be saved over whichever memory has that now.
fn orphaned(visit: &Visit<'_>, gone: &Memory) -> Result<Fields> {
    let inherited = Aspect::Key.of(&opened_on(visit, gone));
    let mut values = visit.fields.clone();
    values.set("key", visit.text("key").filter(|key| *key != inherited));
    values.set("audience", Some(narrowest(visit, gone)?));
    Ok(values)
}

/// The audience that the form named, unless `memory` now has a narrower one.
fn narrowest(visit: &Visit<'_>, memory: &Memory) -> Result<Audience> {
    let now = memory.note.audience;
    Ok(visit.get::<Audience>("audience")?.map_or(now, |named| named.max(now)))
}

fn place(visit: &Visit<'_>) -> Result<Place> {
    Ok(visit.keepwell.projects().place_of(visit.project()?.as_ref())?)
}

fn shown(saved: &Saved) -> Link {
    done(Link::memory(saved.id), saved.action)
}

/// A note as the fields of the form. Those of other kinds are at their defaults.
fn values(note: &Note) -> Fields {
    let (task, decision) = (note.task.as_ref(), note.decision.as_ref());
    let mut values: Fields = Aspect::ALL.iter().map(|it| (it.as_str(), it.of(note))).collect();
    values.set(PROGRESS, Some(task.map_or(TaskStatus::default(), |it| it.status)));
    values.set("priority", Some(task.map_or(Priority::default(), |it| it.priority)));
    values.set(STANDING, Some(decision.map_or(DecisionStatus::default(), |it| it.status)));
    values
}

/// What the form changes of `base`. The fields of other kinds are sent too, and passed over.
fn draft(visit: &Visit<'_>, base: &Note) -> Result<Draft> {
    let (was, mut draft) = (values(base), Draft::default());
    let kind = visit.get("kind")?.unwrap_or(base.kind);
    let (is_task, is_decision) = (kind == Kind::Task, kind == Kind::Decision);
    visit.require::<String>("text")?;
    // Who gets it is what the form showed, whatever else changes.
    draft.audience = visit.get("audience")?;
    for name in Aspect::ALL.iter().map(|it| it.as_str()).chain([PROGRESS, STANDING]) {
        if visit.text(name) == was.get(name) {
            continue;
        }
        draft.clear.extend(match name {
            "key" => Some(Field::Key),
            "entity" => Some(Field::Entity),
            "tags" => Some(Field::Tags),
            "blocker" => Some(Field::Blocker),
            "rationale" => Some(Field::Rationale),
            "alternatives" => Some(Field::Alternatives),
            _ => None,
        });
        match name {
            "text" => draft.text = visit.require(name)?,
            "kind" => draft.kind = Some(kind),
            "project" => {
                draft.project = visit.project()?;
                draft.scope = match draft.project {
                    Some(_) => (base.scope == Scope::Global).then_some(Scope::Project),
                    None => Some(Scope::Global),
                };
            }
            "importance" => draft.importance = visit.get(name)?,
            "pinned" => draft.pinned = Some(visit.text(name).is_some()),
            "key" => draft.key = visit.get(name)?,
            "entity" => draft.entity = visit.get(name)?,
            "tags" => draft.tags = visit.items(name, ','),
            PROGRESS if is_task => draft.status = visit.get(name)?,
            "priority" if is_task => draft.priority = visit.get(name)?,
            "blocker" if is_task => draft.blocker = visit.get(name)?,
            STANDING if is_decision => draft.status = visit.get(name)?,
            "rationale" if is_decision => draft.rationale = visit.get(name)?,
            "alternatives" if is_decision => draft.alternatives = visit.items(name, '\n'),
            _ => {}
        }
    }
    Ok(draft)
}

fn refusal(problem: &Problem) -> Markup {
    html! {
        div.notice.warn #problem role="alert" {
            p { strong { "Not saved: " } (inline(&problem.message)) "." }
            @if let Some(hint) = problem.hint { p { (inline(hint)) } }
        }
    }
}

/// Both versions, field by field.
fn versions(visit: &Visit<'_>, StaleEdit { current, differences, .. }: &StaleEdit) -> Markup {
    let version = |name: &str, value: &str, is_taken: bool| {
        html! {
            div.side.taken[is_taken] {
                small { (name) @if is_taken { " · in the form below" } }
                @if value.is_empty() { p.muted { "Nothing" } } @else { p.words { (value) } }
            }
        }
    };
    let rows = html! {
        @if differences.is_empty() { p { "It already says what you wrote." } }
        @for Difference { aspect, mine, theirs, is_mine, is_theirs, .. } in differences {
            @let is_joined = *aspect == Aspect::Tags && *is_mine && *is_theirs;
            div.versions data-aspect=(aspect) {
                h3 { span { (aspect) } @if *is_mine && *is_theirs { " " span.badge.warn { "changed in both" } } }
                div.rivals {
                    (version("Yours", mine, *is_mine))
                    (version("Saved meanwhile", theirs, !is_mine || is_joined))
                }
            }
        }
    };
    html! {
        p.notice.warn #problem role="alert" {
            strong { "Not saved yet: " } "this was changed " @if current.revision.teammate { "by " (current.revision.author) " " }
            (visit.when(Some(current.revision.at))) ", while you were editing. "
            "The form has that version with your changes. Check it, and save again."
        }
        (card("Both versions", None, rows))
    }
}
