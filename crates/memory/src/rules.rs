//! Standing rules are the user's: what anyone else would make of one waits in review.

use keepwell_model::{Body, Kind, Memory, MemoryId, Note, Origin, State};
use keepwell_store::Proposed;

use crate::{Caller, Error, Memories, Result};

impl Memories<'_> {
    /// Fails if the memory is a standing rule and the caller is not the user.
    pub fn refuse_rule(&self, caller: &Caller, id: MemoryId) -> Result<()> {
        match self.store.memories(self.access).get(id)? {
            Some(memory) if !caller.is_user() && stands(&memory) => Err(Error::UserOnly),
            _ => Ok(()),
        }
    }

    /// Whether this next revision of `old` is for the user to decide. If so, it is put in review.
    pub(crate) fn propose(
        &self,
        caller: &Caller,
        old: &Memory,
        note: &Note,
        state: State,
    ) -> Result<bool> {
        let is_same = state == old.revision.state
            && *note == Note { repeats: note.repeats, ..old.note.clone() };
        let makes_rule = state == State::Current && note.is_rule();
        if caller.is_user() || is_same || !(stands(old) || makes_rule) {
            return Ok(false);
        }
        let admission = self.workspace.admission();
        let revision = admission.revision(self.store, old.id, Body::Memory(note.clone()))??;
        let agent = caller.agent.as_deref().map(|name| admission.text(name));
        self.store.proposals(self.access).add(revision, state, agent.as_ref())?;
        tracing::debug!(id = %old.id.short(), "a change to a rule waits in review");
        Ok(true)
    }

    /// The same for putting the memory `by` in the place of `old`.
    pub(crate) fn propose_successor(
        &self,
        caller: &Caller,
        old: &Memory,
        by: MemoryId,
    ) -> Result<bool> {
        let note = Note { replaced_by: Some(by), ..old.note.clone() };
        self.propose(caller, old, &note, State::Replaced)
    }

    /// Writes the next revision of `old`, unless that has to wait in review.
    pub(crate) fn revise_as(
        &self,
        caller: &Caller,
        old: &Memory,
        note: &Note,
        state: State,
    ) -> Result<Option<Memory>> {
        if self.propose(caller, old, note, state)? {
            return Ok(None);
        }
        // Any revision would settle a dispute about the rule.
        if !caller.is_user() && stands(old) && old.concurrent {
            return Ok(Some(old.clone()));
        }
        let new = self.revise(old.id, note, state)?;
        self.drop_outdated_flags(&new, note.text != old.note.text)?;
        Ok(Some(new))
    }

    /// Runs a change to the memory `id` as one transaction, which is kept even if all that came of
    /// it is a proposal. That is then the error.
    pub(crate) fn write_or_propose(
        &self,
        id: &str,
        work: impl FnOnce() -> Result<Option<Memory>>,
    ) -> Result<Memory> {
        self.workspace.write(work)?.ok_or_else(|| Error::AwaitsReview { id: id.to_owned() })
    }

    /// Makes a proposed change as the user's own if `accepted`, and takes it out of review.
    pub(crate) fn decide(&self, caller: &Caller, it: &Proposed, accepted: bool) -> Result<()> {
        if !caller.is_user() {
            return Err(Error::UserOnly);
        }
        self.workspace.write(|| {
            let old = self.find(&it.memory.id.to_string())?;
            match (it.state, it.note.replaced_by) {
                _ if !accepted => {}
                (State::Replaced, Some(by)) => {
                    self.replace(caller, &old.id.to_string(), &by.to_string())?;
                }
                (state, _) => {
                    let note = Note { origin: Origin::User, ..it.note.clone() };
                    self.restore(caller, &old, note, state)?;
                }
            }
            Ok(self.store.proposals(self.access).remove(it.num)?)
        })
    }
}

/// Whether a memory is a standing rule now.
pub(crate) fn stands(memory: &Memory) -> bool {
    memory.revision.state == State::Current && memory.note.is_rule()
}

/// Whether a rule would bind less as a memory of this kind.
pub(crate) fn is_lowered_by(rule: &Note, kind: Kind) -> bool {
    let binds = |kind| matches!(kind, Kind::Convention | Kind::Preference);
    matches!(kind, Kind::Task | Kind::Handoff) || (binds(rule.kind) && !binds(kind))
}
