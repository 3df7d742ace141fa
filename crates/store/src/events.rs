//! The log of what has happened, and how far each of its followers has come.
//!
//! Triggers write the log, so an event commits with its change whoever made that. It holds no
//! text, only the number of a revision or a session, and goes when that is purged.

use keepwell_model::{RevisionId, Time, named_enum};

use crate::macros::view;
use crate::{Admitted, Result, SessionNum};

view! {
    /// The log of events.
    Events, events
}

named_enum! {
    /// What happened.
    pub enum EventType as "event type" {
        /// A memory was saved.
        MemoryCreated = "memory.created",
        /// A memory was edited, repeated or brought back.
        MemoryUpdated = "memory.updated",
        /// Another memory took its place.
        MemoryReplaced = "memory.replaced",
        /// A memory was forgotten.
        MemoryForgotten = "memory.forgotten",
        /// A task was added.
        TaskCreated = "task.created",
        /// A task was changed.
        TaskUpdated = "task.updated",
        /// A task was done.
        TaskCompleted = "task.completed",
        /// Another task took its place.
        TaskReplaced = "task.replaced",
        /// A task was forgotten.
        TaskForgotten = "task.forgotten",
        /// The first turns of a session were archived.
        SessionCreated = "session.created",
        /// More of them were. The log keeps only the latest of these for a session.
        SessionUpdated = "session.updated",
    }
}

/// A row of the log.
#[derive(Debug, Clone)]
pub struct Logged {
    /// Its place in the log.
    pub num: u64,
    /// A name that no other event has, even after the store is restored.
    pub id: String,
    /// What happened.
    pub kind: EventType,
    /// When this store learned of it.
    pub at: Time,
    /// The revision that was written.
    pub revision: Option<RevisionId>,
    /// The session that grew.
    pub session: Option<SessionNum>,
}

/// How far a follower of the log has come.
#[derive(Debug, Clone, Default)]
pub struct Follower {
    /// The last event that it has dealt with.
    pub position: u64,
    /// How often it has failed at the next.
    pub tries: u32,
    /// When it may try again.
    pub due: Option<Time>,
    /// Why it last failed.
    pub error: Option<String>,
}

impl Events<'_> {
    /// The nearest event after `num`.
    pub fn after(&self, num: u64) -> Result<Option<Logged>> {
        self.nearest("e.num > ? ORDER BY e.num", num)
    }

    /// The nearest event before `num`.
    pub fn before(&self, num: u64) -> Result<Option<Logged>> {
        self.nearest("e.num < ? ORDER BY e.num DESC", num)
    }

    /// The number of the newest event; 0 if there is none.
    pub fn last(&self) -> Result<u64> {
        Ok(self.0.value("SELECT max(num) FROM events", [])?.unwrap_or(0))
    }

    /// Where a follower stands. One that is new to this store is at the end of the log.
    pub fn follower(&self, name: &str) -> Result<Follower> {
        let sql = "SELECT position, tries, due, error FROM followers WHERE name = ?";
        let known = self.0.row(sql, [name], |row| {
            let (position, tries, due, error) = row.try_into()?;
            Ok(Follower { position, tries, due, error })
        })?;
        known.map_or_else(|| Ok(Follower { position: self.last()?, ..Follower::default() }), Ok)
    }

    /// Has a follower that is new to this store begin at the end of the log.
    pub fn follow(&self, name: &str) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO followers (name, position) VALUES (?, ?)";
        self.0.execute(sql, (name, self.last()?)).map(drop)
    }

    /// Notes that a follower has dealt with every event up to `position`.
    pub fn advance(&self, name: &str, position: u64) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO followers (name, position) VALUES (?, ?)";
        self.0.execute(sql, (name, position)).map(drop)
    }

    /// Notes a follower's failure, and when it may try again.
    pub fn fail(&self, name: &str, error: &Admitted<String>, due: Time) -> Result<()> {
        let sql = "UPDATE followers SET tries = tries + 1, error = ?, due = ? WHERE name = ?";
        self.0.execute(sql, (error.as_str(), due, name)).map(drop)
    }

    /// Forgets a follower.
    pub fn unfollow(&self, name: &str) -> Result<()> {
        self.0.execute("DELETE FROM followers WHERE name = ?", [name]).map(drop)
    }

    fn nearest(&self, condition: &str, num: u64) -> Result<Option<Logged>> {
        let sql = format!(
            "SELECT e.num, e.id, e.type, e.at, r.id, e.session
             FROM events e LEFT JOIN revisions r ON r.num = e.revision WHERE {condition} LIMIT 1"
        );
        self.0.row(&sql, [i64::try_from(num).unwrap_or(i64::MAX)], |row| {
            let (num, id, kind, at, revision, session) = row.try_into()?;
            Ok(Logged { num, id, kind, at, revision, session })
        })
    }
}
