//! Memories: short claims, kept as immutable revisions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{MemoryId, Note, Revision, Standing, State, Time};

/// A memory as its current revision has it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Memory {
    /// The memory.
    pub id: MemoryId,
    /// What it says.
    #[serde(flatten)]
    pub note: Note,
    /// Who wrote its words. Pinning, confirming or repeating them changes only the revision's author.
    pub author: String,
    /// Whether that is another member of the team.
    #[serde(default, skip_serializing_if = "crate::json::is_default")]
    pub teammate: bool,
    /// When it was first saved.
    pub created: Time,
    /// The revision. Its state is `Replaced` too where a concurrent save took this memory's key.
    pub revision: Revision,
    /// Whether another revision was made without knowledge of this one.
    pub concurrent: bool,
}

impl Memory {
    /// Whether it is neither replaced, forgotten nor expired.
    pub fn holds(&self, now: Time) -> bool {
        self.revision.state == State::Current && self.note.expires.is_none_or(|end| end > now)
    }

    /// How strongly it asks for a place in a briefing: 1 for a new note of ordinary importance.
    pub fn weight(&self, now: Time) -> f64 {
        let Note { kind, pinned, importance, repeats, .. } = self.note;
        Standing { kind, pinned, importance, repeats, updated: self.revision.at }.weight(now)
    }
}
