//! Writing findings: which sessions are behind, their turns, and replacing what they gave.

use std::collections::{HashMap, HashSet};

use keepwell_findings::{Highlight, Turn};
use keepwell_model::{Citation, Message, Role, SessionId, ToolUse};
use rusqlite::params;

use crate::macros::view;
use crate::packed::unpack;
use crate::{Admitted, EXCLUDED, Error, NewFinding, Result, SessionNum};

view! {
    /// How far findings have been derived. Nothing that is read here may be served.
    Derivations, derivations
}

/// A session whose findings are behind its turns, and that this process has claimed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Underived {
    /// Its number.
    pub session: SessionNum,
    /// Its id.
    pub id: SessionId,
    /// The folder that it began in.
    pub cwd: Option<String>,
    /// The turn from which findings are to be derived.
    pub from: u32,
    version: i64,
    epoch: u32,
    claim: String,
}

impl Derivations<'_> {
    /// Claims the user's sessions that have changed, or were derived by another `method`.
    pub fn claim(&self, method: &str) -> Result<Vec<Underived>> {
        // Only these are sure to grow at their end: a conversation comes with the outputs that count.
        let sql = "
            SELECT s.num, s.id, s.cwd, s.version, s.epoch,
                   iif(d.method = ?1 AND d.epoch = s.epoch AND s.copy IN ('original', 'conversation'), d.resume_at, 0)
            FROM sessions s LEFT JOIN derivations d ON d.session = s.num
            WHERE s.last_turn > 0 AND s.teammate IS NULL AND s.copy != 'header'
              AND (d.method IS NOT ?1 OR d.version IS NOT s.version)
            ORDER BY s.updated DESC";
        if self.0.value::<SessionNum>(sql, [method])?.is_none() {
            return Ok(Vec::new());
        }
        self.0.write(|| {
            let claim = self.0.value("SELECT hex(randomblob(8))", [])?.unwrap_or_default();
            let behind = self.0.rows(sql, [method], |row| {
                let (session, id, cwd, version, epoch, from) = row.try_into()?;
                Ok(Underived { session, id, cwd, from, version, epoch, claim: String::clone(&claim) })
            })?;
            let mark = "INSERT INTO derivations (session, claim) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET claim = ?2";
            for Underived { session, .. } in &behind {
                self.0.execute(mark, params![session, claim])?;
            }
            Ok(behind)
        })
    }

    /// The current turns to derive from. Of outputs, only those that findings read are unpacked.
    pub fn turns(&self, of: &Underived) -> Result<Vec<Turn>> {
        let sql = "
            SELECT m.turn, m.role, m.at, m.tool, m.failed, m.withheld, c.result_turn, m.text, m.packed
            FROM messages m LEFT JOIN tool_calls c USING (session, turn)
            WHERE m.session = ?1 AND m.turn >= ?3 AND m.role NOT IN ('thinking', 'summary')
              AND m.epoch BETWEEN 1 AND ?2 AND (m.replaced_in IS NULL OR m.replaced_in > ?2)
            ORDER BY m.turn";
        let mut wanted = HashSet::new();
        self.0.rows(sql, params![of.session, of.epoch, of.from], |row| {
            let (number, role, failed): (u32, Role, bool) = (row.get(0)?, row.get(1)?, row.get(4)?);
            let text = if row.get(5)? {
                EXCLUDED.into()
            } else if role == Role::ToolResult && !failed && !wanted.remove(&number) {
                String::new()
            } else {
                row.get_ref(8)?.as_blob().map_or_else(|_| Ok(row.get(7)?), unpack)?
            };
            let tool = ToolUse { name: row.get(3)?, call_id: None, failed };
            let tool = matches!(role, Role::ToolCall | Role::ToolResult).then_some(tool);
            let message = Message { role, text, at: row.get(2)?, model: None, tool };
            let turn = Turn::new(number, message, row.get(6)?);
            wanted.extend(turn.result.filter(|_| turn.needs_output()));
            Ok(turn)
        })
    }

    /// The words that the user's captured memories quote, by the turn that they cite.
    pub fn highlights(&self) -> Result<HashMap<Citation, Vec<Highlight>>> {
        let sql = "
            SELECT json_extract(r.body, '$.evidence') AS cite, json_extract(r.body, '$.quote') AS quote, m.kind
            FROM memories m CROSS JOIN checked_revisions r ON r.num = m.revision
            WHERE m.origin = 'captured' AND m.state = 'current' AND NOT r.teammate
              AND CASE WHEN r.intact THEN cite IS NOT NULL AND quote IS NOT NULL END
            ORDER BY m.num";
        let mut all = HashMap::<_, Vec<_>>::new();
        for (cite, quote, kind) in
            self.0.rows(sql, [], |row| Ok(<(Citation, String, _)>::try_from(row)?))?
        {
            all.entry(cite).or_default().push(Highlight::new(&quote, kind));
        }
        Ok(all)
    }

    /// Replaces a session's findings from where they were derived. If its turns have been changed
    /// meanwhile, or another process has claimed it, nothing is stored.
    pub fn replace(
        &self,
        of: &Underived,
        method: &str,
        findings: &[Admitted<NewFinding>],
        resume_at: u32,
    ) -> Result<()> {
        self.0.write(|| {
            let note = "UPDATE derivations SET method = ?, version = ?, epoch = ?, resume_at = ? WHERE session = ? AND claim = ?";
            let values = params![method, of.version, of.epoch, resume_at, of.session, of.claim];
            if self.0.execute(note, values)? == 0 {
                return Ok::<_, Error>(());
            }
            let clear = "DELETE FROM findings WHERE session = ? AND turn >= ?";
            self.0.execute(clear, params![of.session, of.from])?;
            for finding in findings {
                let NewFinding { id, at, body, keys, vector } = &**finding;
                self.0.execute(
                    "INSERT INTO findings (session, turn, kind, id, at, body) VALUES (?, ?, ?, ?, ?, ?)",
                    params![of.session, body.turn(), body.kind(), id, at, serde_json::json!(body).to_string()],
                )?;
                if !keys.is_empty() {
                    let sql = "INSERT INTO finding_keys VALUES (last_insert_rowid(), ?, ?)";
                    self.0.execute(sql, params![keys.to_bytes(), vector])?;
                }
            }
            Ok(())
        })
    }

    /// Whether a session's findings have been derived, if perhaps not to its end.
    pub fn has(&self, session: SessionNum) -> Result<bool> {
        let sql = "SELECT 1 FROM derivations WHERE session = ? AND method IS NOT NULL";
        Ok(self.0.value::<bool>(sql, [session])?.is_some())
    }

    /// Deletes every finding, so that all are derived again.
    pub fn clear(&self) -> Result<()> {
        self.0.execute("DELETE FROM derivations", []).map(drop)
    }
}
