//! Saving a memory: as a new one, as an update under its key, or as a repeat.

use keepwell_model::{
    Audience, Brief, Kind, Memory, MemoryId, Note, Origin, ProjectId, Scope, State, Time,
    named_enum,
};
use keepwell_store::{Admitted, Filing};
use keepwell_workspace::{Place, Projects};
use schemars::JsonSchema;
use serde::Serialize;

use crate::compare::Likeness;
use crate::files::Seen;
use crate::links::{Similar, only_overrides};
use crate::{
    ActionId, Caller, Draft, Error, Memories, Operation, Result, compare, files, rules, subsystem,
};

named_enum! {
    /// What a save came to.
    pub enum Outcome as "outcome" {
        /// There is a new memory.
        Created = "created",
        /// A memory says something new, and has its old text in its history.
        Updated = "updated",
        /// A memory said this already, and now counts for more.
        Strengthened = "strengthened",
        /// The memory took the place of another, which is now history.
        Replaced = "replaced",
        /// The memory takes the place of another here, and that one still stands elsewhere.
        Overrides = "overrides",
        /// Only the user makes or changes a standing rule, so the change waits in review.
        Proposed = "proposed",
    }
}

/// The result of a save or an edit.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Saved {
    /// The memory.
    pub id: MemoryId,
    /// What became of it.
    pub outcome: Outcome,
    /// The memories that it is likely to contradict. They stay until someone replaces them.
    pub conflicts: Vec<Brief>,
    /// The memory whose place it took.
    pub replaced: Option<Brief>,
    /// The action to undo it by, unless nothing changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<ActionId>,
    /// The memory, as it is stored.
    pub memory: Memory,
}

impl Saved {
    /// The result of a change that waits in review, while `memory` stays as it is.
    pub(crate) fn proposed(memory: Memory) -> Self {
        let (outcome, conflicts) = (Outcome::Proposed, Vec::new());
        Self { id: memory.id, outcome, conflicts, replaced: None, action: None, memory }
    }
}

/// A draft with all that takes time worked out, so that the store is locked only briefly.
pub(crate) struct Change<'a> {
    pub(crate) draft: &'a Draft,
    pub(crate) caller: &'a Caller,
    /// The draft's text, redacted.
    pub(crate) text: String,
    /// The project that the caller is in.
    here: &'a ProjectId,
    branch: Option<String>,
    seen: Seen,
}

impl<'a> Change<'a> {
    /// A change that leaves the text of `note` as it is, and so has nothing to look at.
    pub(crate) fn of_fields(
        draft: &'a Draft,
        caller: &'a Caller,
        note: &Note,
        here: &'a ProjectId,
    ) -> Self {
        Self { draft, caller, text: note.text.clone(), here, branch: None, seen: Seen::default() }
    }
}

impl Memories<'_> {
    /// Saves a memory or a task, in the project of `place` unless the draft says otherwise.
    ///
    /// At a place with no project it is global. It searches for what the draft repeats or
    /// contradicts, so it must not run inside a write.
    pub fn remember(&self, place: &Place, caller: &Caller, draft: Draft) -> Result<Saved> {
        self.save_draft(place, caller, draft, None)
    }

    /// Saves `draft` in place of the memory `id`, unless that has changed since the revision with
    /// the number or id `expected`.
    pub fn supersede(
        &self,
        place: &Place,
        caller: &Caller,
        id: &str,
        expected: &str,
        draft: Draft,
    ) -> Result<Saved> {
        self.save_draft(place, caller, Draft { replaces: Some(id.into()), ..draft }, Some(expected))
    }

    fn save_draft(
        &self,
        place: &Place,
        caller: &Caller,
        mut draft: Draft,
        expected: Option<&str>,
    ) -> Result<Saved> {
        let place = &Projects::new(self.workspace).follow(place)?;
        if Projects::new(self.workspace).is_nowhere(place)
            && draft.project.is_none()
            && draft.replaces.is_none()
        {
            draft.scope.get_or_insert(Scope::Global);
        }
        let change = self.prepare(place, caller, &draft, draft.project.as_ref())?;
        let fresh = self.changed(&change, Note::default())?;
        let similar = self.resembling(&fresh)?;
        self.saving(Operation::Save, || {
            let replaced = draft.replaces.as_deref().map(|id| self.find(id)).transpose()?;
            if let (Some(old), Some(expected)) = (&replaced, expected) {
                refuse_changed(&self.find_current(&old.id.to_string())?, expected)?;
            }
            let existing = self.existing(&draft, &fresh, &similar)?;
            // What was kept for fewer people reaches more only if the draft says it again.
            let widens = |old: &Memory| draft.audience.is_some_and(|it| it < old.note.audience);
            let (outcome, mut note) = match (&existing, &replaced) {
                (Some((_, memory)), _) if widens(memory) => (Outcome::Updated, fresh.clone()),
                (Some((outcome, memory)), _) => {
                    (*outcome, self.again(&change, *outcome, memory.clone())?)
                }
                (None, Some(old)) => {
                    let heir = if widens(old) { in_place_of(old) } else { heir(old) };
                    (Outcome::Created, self.changed(&change, heir)?)
                }
                (None, None) => (Outcome::Created, fresh.clone()),
            };
            let existing = existing.map(|(_, memory)| memory);
            let id = existing.as_ref().map_or_else(MemoryId::random, |memory| memory.id);
            let is_same = |old: &&Memory| match existing {
                Some(_) => old.id == id,
                None => {
                    (&old.note.text, &old.note.project, old.note.audience)
                        == (&note.text, &note.project, note.audience)
                }
            };
            if let Some(old) = replaced.as_ref().filter(is_same) {
                return Err(Error::SaysTheSame { id: old.id.short().to_string() });
            }
            if note.subsystem.is_none() && outcome == Outcome::Created {
                note.subsystem = subsystem::infer(&note, &similar);
            }
            let filing = self.register(place, &note)?;
            let overrides = replaced.as_ref().is_some_and(|old| only_overrides(&note, &old.note));
            // A successor with the place and the key of a rule is the next wording of that rule.
            let revised = existing.as_ref().or(replaced.as_ref().filter(|_| !overrides));
            if let Some(old) = revised
                && self.propose(caller, old, &note, State::Current)?
            {
                return Ok(Saved::proposed(old.clone()));
            }
            let waits = replaced.as_ref().map(|old| self.propose_successor(caller, old, id));
            let (waits, replaced) = match waits.transpose()? {
                Some(true) => (replaced, None),
                _ => (None, replaced),
            };
            // The old memory goes first, so that its key is free.
            if let Some(old) = replaced.as_ref().filter(|_| !overrides) {
                self.retire(old, id)?;
            }
            self.refuse_taken_key(id, &note)?;
            let memory = match existing {
                Some(old) => self.revise_as(caller, &old, &note, State::Current)?.unwrap_or(old),
                None => self.revise(id, &note, State::Current)?,
            };
            if let Some(filing) = filing.filter(|_| outcome == Outcome::Created) {
                self.store.membership().file(id, &filing)?;
            }
            tracing::debug!(id = %id.short(), %outcome, "saved a memory");
            let mut conflicts = self.link(&memory, &similar, outcome == Outcome::Updated)?;
            if let Some(old) = replaced.as_ref().filter(|_| overrides) {
                self.override_with(old, &memory)?;
                conflicts.retain(|other| other.id != old.id);
            }
            let outcome = match (waits, &replaced) {
                (Some(rule), _) => return Ok(Saved::proposed(rule)),
                (None, Some(_)) if overrides => Outcome::Overrides,
                (None, Some(_)) => Outcome::Replaced,
                (None, None) => outcome,
            };
            Ok(Saved {
                id,
                outcome,
                conflicts,
                replaced: replaced.as_ref().map(Brief::from),
                action: None,
                memory,
            })
        })
    }

    /// The audiences that a memory can be given here.
    pub fn audiences(&self) -> Vec<Audience> {
        let is_kept = |it: &Audience| *it != Audience::Local || self.home.member().is_none();
        Audience::ALL.iter().copied().filter(is_kept).collect()
    }

    /// Runs the write of a save or an edit as an action.
    pub(crate) fn saving(
        &self,
        operation: Operation,
        write: impl FnOnce() -> Result<Saved>,
    ) -> Result<Saved> {
        let (saved, action) = self.as_action(operation, |_| write())?;
        Ok(Saved { action, ..saved })
    }

    /// Checks and redacts a draft's text, and looks at the files and the branch of `project`.
    pub(crate) fn prepare<'a>(
        &self,
        place: &'a Place,
        caller: &'a Caller,
        draft: &'a Draft,
        project: Option<&ProjectId>,
    ) -> Result<Change<'a>> {
        if place.excluded {
            return Err(keepwell_workspace::Error::excluded(&place.project).into());
        }

        let mut said = Note { text: draft.tidy_text(), ..Note::default() };
        said.check()?;
        said.redact(self.redactor)?;
        let text = said.text.trim().to_owned();
        let at_home = project.is_none_or(|project| *project == place.project);
        let seen =
            if at_home { self.look(place, &text, &draft.files) } else { Seen::named(&draft.files) };
        let branch = at_home.then(|| Projects::new(self.workspace).branch(place)).flatten();
        Ok(Change { draft, caller, text, here: &place.project, branch, seen })
    }

    /// `note` as a change leaves it, ready to be stored. One with no text is a new memory.
    pub(crate) fn changed(&self, change: &Change<'_>, mut note: Note) -> Result<Note> {
        let Change { draft, caller, .. } = change;
        let (is_new, was) = (note.text.is_empty(), Audience::default_for(&note));
        let reworded = note.text != change.text;
        if reworded {
            files::drop_named(&mut note);
            // Whoever writes the words answers for them: an agent cannot speak as the user.
            note = Note {
                text: change.text.clone(),
                origin: caller.origin,
                agent: note.agent.filter(|_| note.scope == Scope::Agent).or(caller.agent.clone()),
                session: caller.session.clone(),
                branch: note.branch.or(change.branch.clone()),
                evidence: None,
                quote: None,
                repeats: 0,
                ..note
            };
        } else if draft.gives_reasons() {
            note.origin = caller.origin;
        }
        if draft.audience == Some(Audience::Local) {
            // A member's store is only a copy of the database, and may be deleted.
            self.home.owner_only("keep a local memory")?;
        }
        draft.apply(&mut note, caller, change.here)?;
        if draft.audience.is_none() && (is_new || was != Audience::default_for(&note)) {
            note.audience = note.audience.max(Audience::default_for(&note));
        }
        if note.scope == Scope::Global {
            (note.branch, note.files) = (None, Vec::new());
        } else if reworded || !draft.files.is_empty() {
            change.seen.add_to(&mut note);
        }
        note.redact(self.redactor)?;
        note.check()?;
        Ok(note)
    }

    /// Makes the project of `place` known if `note` is of it, and gives what to file the note by.
    pub(crate) fn register(&self, place: &Place, note: &Note) -> Result<Option<Admitted<Filing>>> {
        let is_here = note.project.as_ref() == Some(&place.project);
        Ok(is_here.then(|| Projects::new(self.workspace).register(place)).transpose()?)
    }

    /// The memory that `fresh` updates or repeats.
    fn existing(
        &self,
        draft: &Draft,
        fresh: &Note,
        similar: &[Similar],
    ) -> Result<Option<(Outcome, Memory)>> {
        // With no audience named, a save is for the memory that is served here: the narrowest.
        let audience = draft.audience.unwrap_or(Audience::Local);
        if let Some(holder) = self.key_holder(&Note { audience, ..fresh.clone() })? {
            // A save for fewer people shadows the holder, and takes it from nobody.
            if draft.audience.is_some_and(|named| named > holder.note.audience) {
                return Ok(None);
            }
            if holder.revision.state == State::Current && holder.note.text == fresh.text {
                return Ok(Some((Outcome::Strengthened, holder)));
            }
            // A successor is saved over nothing: its key is that of what it replaces, or is refused.
            if draft.replaces.is_none() {
                return Ok(Some((Outcome::Updated, holder)));
            }
        }
        let mut repeats = self.store.memories(self.access).repeated_by(fresh)?;
        repeats.retain(|old| compare::is_spelled_alike(&fresh.text, &old.note.text));
        for Similar { memory, .. } in similar.iter().filter(|it| it.likeness == Likeness::Same) {
            let unchanged = |now: &Memory| now.note.text == memory.note.text;
            repeats.extend(self.holding(memory.id)?.filter(unchanged));
        }
        Ok(repeats
            .into_iter()
            .find(|old| can_repeat(fresh, &old.note))
            .map(|old| (Outcome::Strengthened, old)))
    }

    /// What a memory says once it has been updated or repeated.
    fn again(&self, change: &Change<'_>, outcome: Outcome, memory: Memory) -> Result<Note> {
        let Memory { mut note, revision, teammate, .. } = memory;
        if revision.state == State::Forgotten {
            return self.changed(change, Note { audience: note.audience, ..Note::default() });
        }
        note.expires = note.expires.filter(|end| *end > Time::now());
        if outcome == Outcome::Updated {
            return self.changed(change, note);
        }
        note.repeats = note.repeats.saturating_add(1);
        let mut draft = change.draft.clone();
        if note.is_rule() {
            if !change.caller.is_user() {
                return Ok(note);
            }
            draft.pinned.take_if(|pinned| !*pinned);
            let kind = draft.kind.or(draft.gives_reasons().then_some(Kind::Decision));
            if kind.is_some_and(|kind| rules::is_lowered_by(&note, kind)) {
                draft.kind = Some(note.kind);
            }
        }
        if change.caller.origin == Origin::User {
            note.origin = Origin::User;
            // Another spelling would make a teammate's words the user's.
            if !teammate {
                note.text.clone_from(&change.text);
            }
        }
        let mut note = self.changed(
            &Change {
                draft: &draft,
                text: note.text.clone(),
                seen: change.seen.clone(),
                branch: None,
                ..*change
            },
            note,
        )?;
        if note.scope != Scope::Global {
            change.seen.add_to(&mut note);
        }
        note.redact(self.redactor)?;
        Ok(note)
    }
}

/// Whether the same words are the same memory: not in another place, under another key, of
/// another entity, or for a task that is done.
pub(crate) fn can_repeat(new: &Note, old: &Note) -> bool {
    fn agree<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
        a.is_none() || b.is_none() || a == b
    }
    (&new.project, new.scope) == (&old.project, old.scope)
        && (new.scope != Scope::Agent || new.agent == old.agent)
        && (new.kind == Kind::Task) == (old.kind == Kind::Task)
        && agree(&new.key, &old.key)
        && agree(&new.entity, &old.entity)
        && old.task.as_ref().is_none_or(|task| task.status.is_open())
}

/// What a memory hands down to the one that replaces it.
fn heir(old: &Memory) -> Note {
    let Note { importance, pinned, key, tags, subsystem, entity, .. } = old.note.clone();
    Note { importance, pinned, key, tags, subsystem, entity, ..in_place_of(old) }
}

/// An empty note of the kind of `old`, which applies where that does.
fn in_place_of(old: &Memory) -> Note {
    let Note { kind, scope, audience, project, agent, expires, .. } = old.note.clone();
    let expires = expires.filter(|_| scope == Scope::Working);
    Note { kind, scope, audience, project, agent, expires, ..Note::default() }
}

/// Fails unless `memory` is at the revision with the number or id `expected`.
pub(crate) fn refuse_changed(memory: &Memory, expected: &str) -> Result<()> {
    if memory.revision.is(expected) {
        return Ok(());
    }
    let (id, now) = (memory.id.short(), memory.revision.counter);
    Err(Error::StaleRevision {
        id: id.to_string(),
        now: now.to_string(),
        expected: expected.to_string(),
    })
}
