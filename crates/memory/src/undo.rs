//! Actions that can be taken back one by one, whatever has happened since.
//!
//! An action is a batch of the store. Undoing it puts back only the fields that it changed, so a
//! later edit of another field stays. A memory in which one of those has changed again is left.

use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

use keepwell_model::{Body, MemoryId, Node, Note, State, Version, named_enum};
use keepwell_store::{BatchNum, Effect, EffectKind, Revised, RevisionBatch};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Caller, Error, Memories, Result, merge};

/// Names an action in this store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(inline)]
pub struct ActionId(u64);

impl From<BatchNum> for ActionId {
    fn from(num: BatchNum) -> Self {
        Self(num.0)
    }
}

impl From<ActionId> for BatchNum {
    fn from(id: ActionId) -> Self {
        Self(id.0)
    }
}

impl FromStr for ActionId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(text.parse::<u32>()?.into()))
    }
}

impl fmt::Display for ActionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

named_enum! {
    /// What an action set out to do. It is the first word of its batch's label.
    pub enum Operation as "operation" {
        /// To save a memory.
        Save = "save",
        /// To change some.
        Edit = "edit",
        /// To forget some.
        Forget = "forget",
        /// To settle a concern.
        Review = "review",
        /// To judge something that an agent was told.
        Feedback = "feedback",
        /// To merge repeats and retire noise.
        Reflect = "reflect",
        /// To forget what is old.
        Prune = "prune",
        /// To take back another action.
        Undo = "undo",
    }
}

impl Memories<'_> {
    /// Runs `work` as one transaction and one action, unless it changes nothing.
    ///
    /// `work` lists what it changes besides records.
    pub fn as_action<T>(
        &self,
        operation: Operation,
        work: impl FnOnce(&mut Vec<Effect>) -> Result<T>,
    ) -> Result<(T, Option<ActionId>)> {
        let (batches, label, mut effects) = (self.store.batches(), operation.as_str(), Vec::new());
        self.workspace.write(|| {
            let (done, batch) =
                batches.record_numbered(label, None, || match work(&mut effects) {
                    // The proposal that this error tells of must be kept.
                    Err(error @ Error::AwaitsReview { .. }) => Ok(Err(error)),
                    done => done.map(Ok),
                })?;
            let action = batches.note_effects(label, batch, &effects)?.map(ActionId::from);
            Ok::<_, Error>(done.map(|done| (done, action)))
        })?
    }

    /// Takes back an action, which only the user may. That is an action too.
    pub fn undo_action(&self, caller: &Caller, id: ActionId) -> Result<Option<ActionId>> {
        if !caller.is_user() {
            return Err(Error::UserOnly);
        }
        let undo = |skipped: &mut Vec<Effect>| {
            let ((operation, batch), batches) = (self.action(id)?, self.store.batches());
            if batch.is_undone || operation == Operation::Undo {
                return Err(Error::AlreadyUndone);
            }
            let (mut left, mut others) = (Vec::new(), Vec::new());
            let records = batches.records(&batch, self.access, None)?;
            for &record in &records {
                let Some(Revised { before, after }) =
                    batches.revised(&batch, record, self.access)?
                else {
                    continue;
                };
                match &after.body {
                    Body::Memory(note) => {
                        let after = (note, after.revision.state);
                        if !self.put_back(caller, record, before.as_ref().and_then(said), after)? {
                            left.push(record);
                        }
                    }
                    _ => others.push((before, after)),
                }
            }
            if let Some(id) = left.first().filter(|_| left.len() + others.len() == records.len()) {
                return Err(Error::ChangedSince { id: id.short() });
            }
            for (before, after) in others {
                self.put_back_relation(before, after, &left)?;
            }
            skipped.extend(left.iter().map(|id| Effect::new(EffectKind::Skipped, id, None)));
            Ok(batches.revert_effects(batch.num)?)
        };
        // One that had no revisions tells of itself that it was undone.
        Ok(self.as_action(Operation::Undo, undo)?.1.or(Some(id)))
    }

    /// The batch of an action. An import is undone with its sessions, and so is none.
    pub(crate) fn action(&self, id: ActionId) -> Result<(Operation, RevisionBatch)> {
        let operation =
            |batch: RevisionBatch| Some((batch.label.split(' ').next()?.parse().ok()?, batch));
        let found = self.store.batches().get(id.into())?.and_then(operation);
        found.ok_or_else(|| Error::not_found("action", &id.to_string(), []))
    }

    /// Takes back one change to a memory, and says whether that could be done.
    fn put_back(
        &self,
        caller: &Caller,
        id: MemoryId,
        before: Option<(&Note, State)>,
        (after, became): (&Note, State),
    ) -> Result<bool> {
        let now = self.find(&id.to_string())?;
        let (note, state) = match before {
            None if now.note.text != after.text => return Ok(false),
            None => (now.note.clone(), State::Forgotten),
            Some((before, was)) => {
                let (note, clashes) = merge::notes(after, before, &now.note);
                if clashes || (was != became && ![was, became].contains(&now.revision.state)) {
                    return Ok(false);
                }
                (note, if was == became { now.revision.state } else { was })
            }
        };
        if note != now.note || state != now.revision.state {
            self.restore(caller, &now, note, state)?;
        }
        Ok(true)
    }

    /// The same for a relation, unless it has changed since or is of a memory that was `left`.
    fn put_back_relation(
        &self,
        before: Option<Version>,
        after: Version,
        left: &[MemoryId],
    ) -> Result<()> {
        let is_left = |end: &Node| matches!(end, Node::Memory(id) if left.contains(id));
        let stays =
            matches!(&after.body, Body::Relation(it) if is_left(&it.from) || is_left(&it.to));
        let history = self.store.revisions(self.access).history(after.record)?;
        let is_same =
            |now: &Version| now.body == after.body && now.revision.state == after.revision.state;
        if stays || !Version::current(&history).is_some_and(is_same) {
            return Ok(());
        }
        match before {
            Some(before) => self.put(after.record, before.body, before.revision.state),
            None => self.put(after.record, after.body, State::Forgotten),
        }
    }
}

/// What a version of a memory says, and whether that holds.
pub(crate) fn said(version: &Version) -> Option<(&Note, State)> {
    match &version.body {
        Body::Memory(note) => Some((note, version.revision.state)),
        _ => None,
    }
}
