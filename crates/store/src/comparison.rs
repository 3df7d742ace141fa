//! What a ledger knows of the sessions that were archived here and sent by another machine too.

use keepwell_model::{HostId, SessionId};
use rusqlite::params;

use crate::{Ledger, Result, SessionNum};

/// A session of which the remote has a copy that this store has neither sent nor compared.
#[derive(Debug, Clone)]
pub struct Uncompared {
    /// Its number.
    pub num: SessionNum,
    /// Its id here.
    pub id: SessionId,
    /// How many turns the remote's copy has.
    pub turns: u32,
    /// Whether this store sent it under format 1, which did not note whose row stayed.
    pub was_sent: bool,
    version: i64,
}

/// How this store's copy of a session stands to the remote's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// They say the same.
    Level,
    /// It has all of the other, and more.
    Ahead,
    /// The other has all of it, and more.
    Behind,
    /// Neither can take the other's place.
    Diverged,
}

/// The condition that `l` is a line about a session of the user's on the remote `?1`.
const ITS_LINE: &str = "l.remote = ?1 AND l.source = 'sessions' AND l.mine";

impl Ledger<'_> {
    /// The sessions that may not be sent until they are compared with the remote's copies.
    pub fn uncompared_sessions(&self) -> Result<Vec<Uncompared>> {
        let sql = format!(
            "SELECT s.num, s.id, l.turns, l.settled IS NOT NULL AND l.compared IS NULL, s.version
             FROM sessions s CROSS JOIN ledger l INDEXED BY ledger_by_subject ON l.subject = s.id AND {ITS_LINE}
             WHERE s.copy = 'original' AND (l.compared IS NOT l.hash OR l.behind != s.version)"
        );
        self.store.rows(&sql, [self.num], |row| {
            let (num, id, turns, was_sent, version) = row.try_into()?;
            Ok(Uncompared { num, id, turns, was_sent, version })
        })
    }

    /// Notes how a comparison came out. A session that has diverged no longer has that row.
    pub fn note_standing(&self, session: &Uncompared, standing: Standing) -> Result<()> {
        let line = format!("{ITS_LINE} AND l.subject = ?2");
        if standing == Standing::Diverged {
            self.store.aliases().branch_off(&session.id)?;
            let sql = format!("DELETE FROM ledger AS l WHERE {line}");
            return self.store.execute(&sql, (self.num, &session.id)).map(drop);
        }
        let sql = format!(
            "UPDATE ledger AS l SET compared = hash, behind = ?3, settled = iif(?4, min(settled, ?5 - 1), settled) WHERE {line}"
        );
        let behind = (standing == Standing::Behind).then_some(session.version);
        let values =
            params![self.num, session.id, behind, standing == Standing::Ahead, session.version];
        self.store.execute(&sql, values).map(drop)
    }

    /// The former ids that the remote still has a session under, each with the host that its own
    /// rows would name, where the session has since been sent anew, purged or censored.
    pub fn superseded_ids(&self) -> Result<Vec<(SessionId, HostId)>> {
        let sql = format!(
            "SELECT f.id, f.host FROM former_ids f CROSS JOIN ledger l INDEXED BY ledger_by_subject ON l.subject = f.id AND {ITS_LINE}
             WHERE l.compared IS NOT l.hash AND (
                 f.session IN (SELECT id FROM tombstones)
                 OR EXISTS (SELECT 1 FROM sessions WHERE id = f.session AND censored > coalesce(l.settled, 0))
                 OR EXISTS (SELECT 1 FROM ledger l WHERE l.subject = f.session AND {ITS_LINE}))"
        );
        self.store.rows(&sql, [self.num], |row| Ok(row.try_into()?))
    }

    /// Notes that what the remote has under a former id is another machine's session.
    pub fn note_namesake(&self, id: &SessionId) -> Result<()> {
        let sql =
            format!("UPDATE ledger AS l SET compared = hash WHERE {ITS_LINE} AND l.subject = ?2");
        self.store.execute(&sql, (self.num, id)).map(drop)
    }
}
