//! What has been learned from the archive, and what waits to be.

use std::time::Duration;

use keepwell_model::{ProjectId, SessionId, Time};

use crate::macros::view;
use crate::{Admitted, Result};

view! {
    /// The queue of capture, and the answers to suggestions.
    Captures, captures
}

/// A session that has turns for capture to read.
#[derive(Debug, Clone)]
pub struct Queued {
    /// The session.
    pub session: SessionId,
    /// When it may be read.
    pub due: Time,
    /// How often that has failed since it last worked.
    pub tries: u32,
    /// Why it last failed.
    pub error: Option<String>,
}

impl Captures<'_> {
    /// Has a session read at `due`. One that has failed keeps the time of its next try.
    pub fn queue(&self, session: &SessionId, due: Time, backfill: bool) -> Result<()> {
        let sql = "INSERT INTO captures (session, due, backfill) VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET due = ?2, backfill = ?3 WHERE tries = 0";
        self.0.execute(sql, (session, due, backfill)).map(drop)
    }

    /// Queues this installation's sessions that have an event after the one numbered `event` and
    /// were active `since`, each for when it will have been `idle`. One that waits keeps its time.
    pub fn queue_grown(&self, event: u64, since: Time, idle: Duration) -> Result<()> {
        let sql = "INSERT INTO captures (session, due, backfill)
                   SELECT s.id, min(s.updated, e.at) + ?, 0 FROM events e JOIN sessions s ON s.num = e.session
                   WHERE e.num > ? AND s.updated >= ? AND s.host = ? AND s.parent IS NULL
                   ON CONFLICT DO UPDATE SET due = excluded.due, backfill = 0 WHERE due IS NULL";
        self.0.execute(sql, (idle.as_millis() as u64, event, since, self.0.host_num)).map(drop)
    }

    /// The sessions that wait, in the order they fall due, with a backfill after all others.
    pub fn waiting(&self) -> Result<Vec<Queued>> {
        let sql = "SELECT session, due, tries, error FROM captures WHERE due IS NOT NULL ORDER BY backfill, due";
        self.0.rows(sql, [], |row| {
            let (session, due, tries, error) = row.try_into()?;
            Ok(Queued { session, due, tries, error })
        })
    }

    /// The last turn of a session that has been read; 0 if none has.
    pub fn position(&self, session: &SessionId) -> Result<u32> {
        Ok(self.0.value("SELECT turn FROM captures WHERE session = ?", [session])?.unwrap_or(0))
    }

    /// Notes that a session has been read up to `turn`.
    pub fn advance(&self, session: &SessionId, turn: u32) -> Result<()> {
        let sql = "UPDATE captures SET turn = ?, tries = 0, error = NULL WHERE session = ?";
        self.0.execute(sql, (turn, session)).map(drop)
    }

    /// Takes a session off the queue, unless it was queued again meanwhile.
    pub fn finish(&self, queued: &Queued) -> Result<()> {
        let sql =
            "UPDATE captures SET due = NULL, tries = 0, error = NULL WHERE session = ? AND due = ?";
        self.0.execute(sql, (&queued.session, queued.due))?;
        self.0.execute("DELETE FROM captures WHERE due IS NULL AND turn = 0", []).map(drop)
    }

    /// Notes a failure, and when to try again.
    pub fn fail(&self, session: &SessionId, error: &Admitted<String>, due: Time) -> Result<()> {
        let sql = "UPDATE captures SET tries = tries + 1, error = ?, due = ? WHERE session = ?";
        self.0.execute(sql, (error.as_str(), due, session)).map(drop)
    }

    /// Whether a memory with these words was forgotten or replaced after they were `said`.
    pub fn was_retired(&self, project: &ProjectId, text: &str, said: Option<Time>) -> Result<bool> {
        let sql = "SELECT 1 FROM memories WHERE project = ? AND state IN ('forgotten', 'replaced')
                   AND updated >= coalesce(?, 0) AND text = ? COLLATE NOCASE";
        Ok(self.0.value::<bool>(sql, (project, said, text))?.is_some())
    }

    /// Whether the user has accepted or dismissed a suggestion.
    pub fn is_answered(&self, suggestion: &str) -> Result<bool> {
        Ok(self
            .0
            .value::<bool>("SELECT 1 FROM answered_suggestions WHERE id = ?", [suggestion])?
            .is_some())
    }

    /// Notes that the user has.
    pub fn answer(&self, suggestion: &str) -> Result<()> {
        self.0
            .execute("INSERT OR IGNORE INTO answered_suggestions VALUES (?)", [suggestion])
            .map(drop)
    }
}
