//! What a sync did.

use keepwell_model::ProjectId;
use schemars::JsonSchema;
use serde::Serialize;

/// How much goes one way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Traffic {
    /// Revisions of memories, tasks, entities and relations.
    pub revisions: usize,
    /// Sessions; on the way in, their headers.
    pub sessions: usize,
    /// Purges.
    pub tombstones: usize,
}

/// What a sync did.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Synced {
    /// What went to the remote.
    pub sent: Traffic,
    /// What came from it.
    pub received: Traffic,
    /// How many sessions were fetched, whole or as conversations.
    pub fetched: usize,
    /// The projects that have something to send, but are not among those picked.
    pub held_back: Vec<ProjectId>,
    /// What the user's other machines have changed in the exclusions and redaction patterns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<String>,
    /// What could not be read, and why.
    pub skipped: Vec<String>,
    /// How far the store had come when it was last looked through for something to send.
    #[serde(skip)]
    pub(crate) watermark: String,
}
