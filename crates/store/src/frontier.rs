//! The end of a copy of a session, from which both sending and fetching go on.

use keepwell_model::Time;

/// Where a copy of a session ends. The default is before its beginning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Frontier {
    /// Its last turn.
    pub turn: u32,
    /// The time of its last requests. Their figures may still rise, so they lie beyond it too.
    pub request: Option<Time>,
    /// No call before this turn is still to be answered.
    pub(crate) call: u32,
    /// The last stretch of any of its kept sources.
    pub(crate) chunk: u64,
}

impl Frontier {
    /// The condition that a request lies beyond it, given its `request` as `?2`. It is written so
    /// that an index finds those.
    pub(crate) fn later_requests(self) -> &'static str {
        if self.request.is_some() { "at >= ?2" } else { "?2 IS NULL" }
    }
}
