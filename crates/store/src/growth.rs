//! How far a remote has a session, so that only what is new need be read and sent.
//!
//! A frontier is a shortcut and never the truth. Triggers delete it when anything behind it
//! changes, and it counts only while the remote has the very header that was sent with it.
//! Without one, the whole session is compared.

use rusqlite::params;

use crate::{Frontier, Ledger, Line, Result, SessionNum};

impl Ledger<'_> {
    /// Where the remote's copy of a session ends, with the hashes that were noted of it, if this
    /// store's has only grown since.
    pub fn frontier(&self, session: SessionNum) -> Result<Option<(Frontier, String)>> {
        let sql = "SELECT f.turn, f.request, f.call, f.chunk, f.hashes FROM frontiers f
                   CROSS JOIN sessions s ON s.num = f.session CROSS JOIN ledger l INDEXED BY ledger_by_subject
                       ON l.subject = s.id AND l.remote = f.remote AND l.source = 'sessions' AND l.mine
                   WHERE f.session = ? AND f.remote = ? AND f.header = l.hash";
        self.store.row(sql, (session, self.num), |row| {
            let (turn, request, call, chunk, hashes) = row.try_into()?;
            Ok((Frontier { turn, request, call, chunk }, hashes))
        })
    }

    /// Notes that this `version` of a session was sent under a `header`, if it is still the latest.
    ///
    /// Not if it has a withheld turn, since its sources must then be scrubbed from their start, nor
    /// a request without a time, which lies on no side of a frontier.
    pub fn note_frontier(
        &self,
        session: SessionNum,
        version: i64,
        header: &Line,
        hashes: &str,
    ) -> Result<()> {
        self.store.execute(
            "INSERT OR REPLACE INTO frontiers (session, remote, header, turn, request, call, chunk, hashes)
             SELECT num, ?3, ?4, last_turn, (SELECT max(at) FROM usage WHERE session = ?1), (
                        SELECT coalesce(min(turn), last_turn) FROM tool_calls INDEXED BY tool_calls_unanswered
                        WHERE session = ?1 AND result_turn IS NULL), (
                        SELECT coalesce(max((SELECT max(num) FROM source_chunks WHERE source = k.num)), 0)
                        FROM sources k WHERE session = ?1), ?5
             FROM sessions WHERE num = ?1 AND version = ?2 AND copy = 'original'
               AND NOT EXISTS (SELECT 1 FROM messages WHERE session = ?1 AND withheld)
               AND NOT EXISTS (SELECT 1 FROM usage WHERE session = ?1 AND at IS NULL)",
            params![session, version, self.num, header.hash, hashes],
        )?;
        Ok(())
    }
}
