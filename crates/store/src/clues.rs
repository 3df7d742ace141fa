//! Writing the clues by which blame finds tool calls. They are hashes, and can all be derived again.

use rusqlite::params;

use crate::macros::view;
use crate::{Error, Result, SessionNum};

view! {
    /// The clues, and how far sessions have been scanned for them.
    Clues, clues
}

/// A session whose clues are behind its turns.
#[derive(Debug, Clone, Copy)]
pub struct Unscanned {
    /// Its number.
    pub session: SessionNum,
    /// The turn from which it is to be scanned.
    pub from: u32,
    /// Its last turn.
    pub last_turn: u32,
    version: i64,
}

/// What a scan found.
#[derive(Debug, Clone)]
pub struct Scanned {
    /// What was scanned.
    pub of: Unscanned,
    /// Each clue, after the turn of its call.
    pub clues: Vec<(u32, i64)>,
    /// The turn at which the next scan is to begin.
    pub resume_at: u32,
}

impl Clues<'_> {
    /// The sessions that have changed since they were scanned.
    pub fn unscanned(&self) -> Result<Vec<Unscanned>> {
        // Only these are sure to grow at their end.
        let sql = "
            SELECT s.num, iif(s.copy IN ('original', 'conversation'), coalesce(c.resume_at, 0), 0), s.last_turn, s.version
            FROM sessions s LEFT JOIN scans c ON c.session = s.num
            WHERE s.last_turn > 0 AND s.copy != 'header' AND c.version IS NOT s.version";
        self.0.rows(sql, [], |row| {
            let (session, from, last_turn, version) = row.try_into()?;
            Ok(Unscanned { session, from, last_turn, version })
        })
    }

    /// Stores what scans found, unless anything was purged since the store had this `generation`.
    pub fn save(&self, scans: &[Scanned], generation: &str) -> Result<()> {
        if scans.is_empty() {
            return Ok(());
        }
        self.0.write(|| {
            if self.0.generation()? != generation {
                return Ok::<_, Error>(());
            }
            for Scanned { of, clues, resume_at } in scans {
                // If the earlier clues have gone meanwhile, the next scan begins at the start.
                let note = "
                    INSERT INTO scans (session, version, resume_at) SELECT num, ?2, ?3 FROM sessions
                    WHERE num = ?1 AND (?4 = 0 OR EXISTS (SELECT 1 FROM scans WHERE session = ?1))
                    ON CONFLICT DO UPDATE SET version = ?2, resume_at = ?3";
                if self.0.execute(note, params![of.session, of.version, resume_at, of.from])? == 0 {
                    continue;
                }
                let add = "INSERT OR IGNORE INTO clues (session, turn, clue) VALUES (?, ?, ?)";
                for (turn, clue) in clues {
                    self.0.execute(add, params![of.session, turn, clue])?;
                }
            }
            Ok(())
        })
    }

    /// Deletes every clue, so that all are derived again.
    pub fn clear(&self) -> Result<()> {
        self.0.execute("DELETE FROM scans", []).map(drop)
    }
}
