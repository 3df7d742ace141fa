//! Changing a memory that exists. Every change is a new revision, and can be undone.

use keepwell_model::{DecisionStatus, Memory, MemoryId, Note, Origin, Scope, State};
use keepwell_workspace::{Place, Projects};

use crate::links::only_overrides;
use crate::rules::stands;
use crate::save::refuse_changed;
use crate::team::waiting_change;
use crate::{Caller, Draft, Error, Memories, Operation, Outcome, Result, Saved};

impl Memories<'_> {
    /// Changes the fields that `draft` gives.
    ///
    /// With `expected`, a revision's number or id, it fails if the memory has changed since.
    pub fn edit(
        &self,
        place: &Place,
        caller: &Caller,
        id: &str,
        expected: Option<&str>,
        draft: Draft,
    ) -> Result<Saved> {
        let place = &Projects::new(self.workspace).follow(place)?;
        let before = self.find_current(id)?;
        let keeps_text = draft.text.is_empty();
        let draft =
            if keeps_text { Draft { text: before.note.text.clone(), ..draft } } else { draft };
        let mut change = self.prepare(place, caller, &draft, before.note.project.as_ref())?;
        let similar = if change.text == before.note.text {
            Vec::new()
        } else {
            self.resembling(&self.changed(&change, before.note.clone())?)?
        };
        self.saving(Operation::Edit, || {
            let old = self.find_current(id)?;
            expected.map_or(Ok(()), |expected| refuse_changed(&old, expected))?;
            if keeps_text {
                change.text.clone_from(&old.note.text);
            }
            let mut note = self.changed(&change, old.note.clone())?;
            if caller.is_user() && note.text != old.note.text {
                self.keep_evidence(&old, &mut note)?;
            }
            self.register(place, &note)?;
            self.refuse_taken_key(old.id, &note)?;
            let reworded = note.text != old.note.text;
            let memory = if note == old.note && !old.concurrent {
                old
            } else {
                match self.revise_as(caller, &old, &note, State::Current)? {
                    Some(memory) => memory,
                    None => return Ok(Saved::proposed(old)),
                }
            };
            Ok(Saved {
                id: memory.id,
                outcome: Outcome::Updated,
                conflicts: self.link(&memory, &similar, reworded)?,
                replaced: None,
                action: None,
                memory,
            })
        })
    }

    /// Stops serving a memory or a task. Nothing is destroyed, and doing it twice does no harm.
    pub fn forget(&self, caller: &Caller, id: &str) -> Result<Memory> {
        self.write_or_propose(id, || match self.find(id)? {
            memory if memory.revision.state == State::Forgotten => Ok(Some(memory)),
            memory => self.revise_as(caller, &memory, &memory.note, State::Forgotten),
        })
    }

    /// Makes the memory `old` history, with `new` in its place. Gives the old one.
    ///
    /// If `new` is for one project and `old` is global, or `new` is local and `old` is not, then
    /// `old` stays current, and is only overridden where `new` applies.
    pub fn replace(&self, caller: &Caller, old: &str, new: &str) -> Result<Memory> {
        self.write_or_propose(old, || {
            self.succeed(caller, self.find(old)?, &self.find_current(new)?)
        })
    }

    fn succeed(&self, caller: &Caller, old: Memory, new: &Memory) -> Result<Option<Memory>> {
        if old.id == new.id {
            return Err(Error::ReplacesItself);
        } else if self.propose_successor(caller, &old, new.id)? {
            return Ok(None);
        } else if only_overrides(&new.note, &old.note) {
            return self.override_with(&old, new).map(|()| Some(old));
        }
        let retired = self.retire(&old, new.id)?;
        let key = old.note.key.filter(|_| new.note.audience >= old.note.audience);
        let heir = Note { key: new.note.key.clone().or(key), ..new.note.clone() };
        let may_change = caller.is_user() || !stands(new);
        if may_change && heir != new.note && self.refuse_taken_key(new.id, &heir).is_ok() {
            self.revise(new.id, &heir, State::Current)?;
        }
        Ok(Some(retired))
    }

    /// Says that a memory is true as it stands, with its files as they are now.
    ///
    /// That settles concurrent edits. From the user, it also makes the words their own.
    pub fn confirm(&self, place: &Place, caller: &Caller, id: &str) -> Result<Memory> {
        self.workspace.write(|| {
            let Memory { id, mut note, .. } = self.find_current(id)?;
            self.refuse_rule(caller, id)?;
            if caller.origin == Origin::User {
                note.origin = Origin::User;
            }
            if note.scope != Scope::Global {
                self.look_again(&mut note, place)?;
            }
            self.revise(id, &note, State::Current)
        })
    }

    /// Accepts the change that a teammate has made to one of the user's standing rules.
    pub fn accept_theirs(&self, caller: &Caller, id: &str) -> Result<Memory> {
        if caller.origin != Origin::User {
            return Err(Error::UserOnly);
        }
        self.write_or_propose(id, || {
            let memory = self.find(id)?;
            let history = self.store.memories(self.access).history(memory.id)?;
            let Some((theirs, note)) = waiting_change(&memory, &history).cloned() else {
                return Err(Error::NothingWaiting { id: id.to_string() });
            };
            self.restore(caller, &memory, Note { origin: Origin::User, ..note }, theirs.state)
        })
    }

    /// Takes back the last change to a memory, or goes back to the revision with the number or id `to`.
    ///
    /// Taking back a first save forgets the memory, and brings back those that it replaced.
    pub fn undo(&self, caller: &Caller, id: &str, to: Option<&str>) -> Result<Memory> {
        self.write_or_propose(id, || {
            let memory = self.find(id)?;
            let history = self.store.memories(self.access).history(memory.id)?;
            let earlier = history.into_iter().rfind(|(revision, _)| match to {
                Some(to) => revision.is(to),
                None => memory.revision.parents.contains(&revision.id),
            });
            match (earlier, to) {
                (Some((revision, note)), _) => self.restore(caller, &memory, note, revision.state),
                (None, Some(to)) => Err(Error::not_found("revision", to, [])),
                (None, None) if memory.revision.state != State::Current => {
                    self.restore(caller, &memory, memory.note.clone(), State::Current)
                }
                (None, None) => {
                    let forgotten =
                        self.revise_as(caller, &memory, &memory.note, State::Forgotten)?;
                    let replaced = self.store.memories(self.access).replaced_by(memory.id)?;
                    for old in replaced.iter().filter(|_| forgotten.is_some()) {
                        self.restore(caller, old, old.note.clone(), State::Current)?;
                    }
                    Ok(forgotten)
                }
            }
        })
    }

    /// Makes `repeat` history, and adds its weight and its tags to `kept`, which says the same.
    pub(crate) fn merge(&self, caller: &Caller, repeat: MemoryId, kept: MemoryId) -> Result<()> {
        let find_kept = || self.find_current(&kept.to_string());
        self.write_or_propose(&repeat.short(), || {
            let repeat = self.succeed(caller, self.find(&repeat.to_string())?, &find_kept()?)?;
            let Some(Memory { note: repeat, .. }) = repeat else { return Ok(None) };
            let kept = find_kept()?;
            let mut note = kept.note.clone();
            note.repeats = note.repeats.saturating_add(repeat.repeats).saturating_add(1);
            if caller.is_user() || !stands(&kept) {
                note.importance = note.importance.max(repeat.importance);
                // A pin would make a rule of the user's note.
                note.pinned |= repeat.pinned && (caller.is_user() || note.origin != Origin::User);
                // What was written for fewer people is not handed on to more.
                let tags = repeat.tags.into_iter().filter(|_| note.audience >= repeat.audience);
                let tags: Vec<_> = tags.filter(|tag| !note.tags.contains(tag)).collect();
                note.tags.extend(tags);
            }
            self.revise_as(caller, &kept, &note, State::Current)
        })
        .map(drop)
    }

    /// Writes an earlier note again. A key that has since gone to another memory stays there.
    pub(crate) fn restore(
        &self,
        caller: &Caller,
        old: &Memory,
        mut note: Note,
        state: State,
    ) -> Result<Option<Memory>> {
        // The note may be older than a merge of its project, or than a pattern of redaction.
        let project = note.project.as_ref().map(|id| self.store.projects().get(id)).transpose()?;
        note.project = project.flatten().map(|project| project.id).or(note.project);
        note.redact(self.redactor)?;
        if state == State::Current {
            note.replaced_by = None;
            let superseded =
                note.decision.iter_mut().filter(|it| it.status == DecisionStatus::Superseded);
            superseded.for_each(|decision| decision.status = DecisionStatus::Active);
            if self.refuse_taken_key(old.id, &note).is_err() {
                note.key = None;
            }
        }
        self.revise_as(caller, old, &note, state)
    }
}
