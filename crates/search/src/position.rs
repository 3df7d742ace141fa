//! How far an index has followed its store.

use std::ops::ControlFlow;

use keepwell_store::{Access, Store};
use serde::{Deserialize, Serialize};

use crate::Result;

/// Raised whenever the same store would be indexed and embedded differently.
const VERSION: u32 = 2;

/// What the store has that the index has not.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Backlog {
    /// Turns.
    pub(crate) turns: u64,
    /// Changes to memories.
    pub(crate) memories: u64,
}

impl Backlog {
    /// Both together.
    pub(crate) fn total(self) -> u64 {
        self.turns + self.memories
    }
}

/// A moment in the history of a store. Each commit holds the one that it has reached.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    version: u32,
    generation: String,
    pub(crate) message: u64,
    pub(crate) change: u64,
}

impl Position {
    /// Where the store is now.
    pub(crate) fn of(store: &Store) -> Result<Self> {
        Ok(Self {
            version: VERSION,
            generation: store.generation()?,
            message: store.messages(Access::ALL).last()?.0,
            change: store.memories(Access::ALL).last_change()?,
        })
    }

    /// Where the same store began.
    pub(crate) fn start(&self) -> Self {
        Self { message: 0, change: 0, ..self.clone() }
    }

    /// Whether the store got from here to `now` by growing alone.
    pub(crate) fn leads_to(&self, now: &Self) -> bool {
        self.start() == now.start() && self.message <= now.message && self.change <= now.change
    }

    /// This position, moved on until it is at most so many turns, and so many changes, before `now`.
    pub(crate) fn within(&self, distance: u64, now: &Self) -> Self {
        Self {
            message: self.message.max(now.message.saturating_sub(distance)),
            change: self.change.max(now.change.saturating_sub(distance)),
            ..self.clone()
        }
    }

    pub(crate) fn behind(&self, now: &Self) -> Backlog {
        Backlog {
            turns: now.message.saturating_sub(self.message),
            memories: now.change.saturating_sub(self.change),
        }
    }
}

/// Stops a visit once `done`.
pub(crate) fn until(done: bool) -> ControlFlow<()> {
    if done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}
