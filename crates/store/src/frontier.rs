//! The end of a copy of a session, from which both sending and fetching go on.

use keepwell_model::Time;

/// Where a copy of a session ends. The default is before its beginning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Frontier {
    /// Its last turn.
    pub turn: u32,
    /// The time of its last requests. Their figures may still rise, so they lie beyond it too.
    pub request: Option<Time>,
    /// The last stretch of any of its kept sources.
    pub(crate) chunk: u64,
}
