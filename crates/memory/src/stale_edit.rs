//! An edit that was made on an earlier revision, laid beside what has been saved since.

use keepwell_model::{Memory, Note};
use keepwell_workspace::Place;

use crate::{Aspect, Caller, Draft, Error, Memories, Result, merge};

/// An edit that came too late.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StaleEdit {
    /// The memory as it is now.
    pub current: Memory,
    /// That with the edit's changes made to it.
    pub merged: Note,
    /// Each aspect in which the edit's version and the current one differ.
    pub differences: Vec<Difference>,
}

/// One aspect of two versions of a memory.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// Which.
    pub aspect: Aspect,
    /// What the edit has.
    pub mine: String,
    /// What is saved.
    pub theirs: String,
    /// Whether the edit changed it.
    pub is_mine: bool,
    /// Whether it has been changed meanwhile.
    pub is_theirs: bool,
}

impl Memories<'_> {
    /// What a memory said at the revision with this number or id.
    pub fn note_at(&self, id: &str, revision: &str) -> Result<Note> {
        let memory = self.find(id)?;
        if memory.revision.is(revision) {
            return Ok(memory.note);
        }
        let mut history = self.store.memories(self.access).history(memory.id)?.into_iter();
        let found = history.rfind(|(it, _)| it.is(revision));
        found.map(|(_, note)| note).ok_or_else(|| Error::not_found("revision", revision, []))
    }

    /// Compares an [`edit`](Self::edit) of the revision `expected` with the current one, unless
    /// they are the same revision. Nothing is written.
    pub fn compare_edit(
        &self,
        place: &Place,
        caller: &Caller,
        id: &str,
        expected: &str,
        mut draft: Draft,
    ) -> Result<Option<StaleEdit>> {
        let current = self.find_current(id)?;
        if current.revision.is(expected) {
            return Ok(None);
        }
        let base = self.note_at(id, expected)?;
        if draft.text.is_empty() {
            draft.text.clone_from(&base.text);
        }
        let change = self.prepare(place, caller, &draft, base.project.as_ref())?;
        let (mine, theirs) = (self.changed(&change, base.clone())?, &current.note);
        let mut differences = Vec::new();
        for &aspect in Aspect::ALL.iter().filter(|it| it.differs(&mine, theirs)) {
            differences.push(Difference {
                aspect,
                mine: self.shown(aspect, &mine)?,
                theirs: self.shown(aspect, theirs)?,
                is_mine: aspect.of(&mine) != aspect.of(&base),
                is_theirs: aspect.of(theirs) != aspect.of(&base),
            });
        }
        let (merged, _) = merge::notes(&base, &mine, theirs);
        Ok(Some(StaleEdit { current, merged, differences }))
    }
}
