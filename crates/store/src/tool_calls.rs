//! Reading tool calls without the turns between them.

use keepwell_model::Message;
use rusqlite::{Row, params};

use crate::checksums::checked;
use crate::macros::read_view;
use crate::messages::checked_message;
use crate::{Error, Result, Retired, SessionNum};

read_view! {
    /// The calls of tools, in every epoch. One that is damaged is passed over.
    ToolCalls, tool_calls
}

/// One call of a tool.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ToolCall {
    /// Its session.
    pub session: SessionNum,
    /// The turn with its input.
    pub turn: u32,
    /// That turn.
    pub message: Message,
    /// The turn with its output, if there is one yet.
    pub result: Option<u32>,
    /// Whether that reports a failure.
    pub failed: bool,
    /// Whether the newest epoch no longer has it.
    pub is_replaced: bool,
    /// Whether the user took it back.
    pub is_rewound: bool,
}

impl ToolCalls<'_> {
    /// The call at a turn.
    pub fn get(&self, session: SessionNum, turn: u32) -> Result<Option<ToolCall>> {
        Ok(self.0.row(&self.select("c.turn = ?2"), (session, turn), read)?.flatten())
    }

    /// Calls `visit` for a session's calls from a turn on, but for those of the tools in `except`,
    /// whose names are in lower case.
    pub fn each<E: From<Error>>(
        &self,
        session: SessionNum,
        from: u32,
        except: &[&str],
        mut visit: impl FnMut(ToolCall) -> Result<(), E>,
    ) -> Result<(), E> {
        let sql = self.select(
            "c.turn >= ?2 AND lower(c.name) NOT IN (SELECT value FROM json_each(?3)) ORDER BY c.turn",
        );
        let params = params![session, from, serde_json::json!(except).to_string()];
        self.0.each(&sql, params, |row| read(row)?.map_or(Ok(()), &mut visit))
    }

    /// The last `limit` calls before a turn that have `text` in their input, and did not fail.
    pub fn naming(
        &self,
        text: &str,
        session: SessionNum,
        before: u32,
        limit: usize,
    ) -> Result<Vec<ToolCall>> {
        let sql = self.select(
            "c.turn < ?2 AND NOT c.failed AND instr(m.text, ?3) ORDER BY c.turn DESC LIMIT ?4",
        );
        let calls = self.0.rows(&sql, params![session, before, text, limit], read)?;
        Ok(calls.into_iter().flatten().collect())
    }

    /// The sessions and turns of some calls that have a [clue](crate::Clues).
    pub fn with(&self, clue: i64, limit: usize) -> Result<Vec<(SessionNum, u32)>> {
        let table = self.1.of_sessions("clues");
        let sql = format!("SELECT session, turn FROM {table} WHERE clue = ? LIMIT ?");
        self.0.rows(&sql, (clue, i64::try_from(limit).unwrap_or(-1)), |row| Ok(row.try_into()?))
    }

    /// The turn of the prompt that a call followed; in a subagent, of its task.
    pub fn prompt_of(&self, session: SessionNum, turn: u32) -> Result<Option<u32>> {
        let sql = format!(
            "SELECT {PROMPT} FROM {} s CROSS JOIN messages m ON m.session = s.num WHERE s.num = ? AND m.turn = ?",
            self.1.sessions("")
        );
        self.0.value(&sql, (session, turn))
    }

    fn select(&self, rest: &str) -> String {
        format!(
            "SELECT c.session, c.turn, c.result_turn, c.failed, m.role, m.at, m.model, m.tool, m.failed,
                    m.text, m.packed, m.withheld, m.digest, m.intact, m.retired, m.replaced_in IS NOT NULL
             FROM tool_calls c CROSS JOIN {} m ON m.session = c.session AND m.turn = c.turn
             WHERE c.session = ?1 AND {rest}",
            checked(&self.1.of_sessions("messages"), "messages")
        )
    }
}

/// The turn of the prompt before the turn `m` of the session `s`.
pub(crate) const PROMPT: &str = "(
    SELECT p.turn FROM messages p
    WHERE p.session = m.session AND p.turn < m.turn
      AND (p.role = 'user' OR (p.turn = 1 AND s.parent IS NOT NULL))
      AND (p.replaced_in IS NULL OR p.replaced_in > m.epoch)
    ORDER BY p.turn DESC LIMIT 1)";

fn read(row: &Row<'_>) -> Result<Option<ToolCall>> {
    let Some(message) = checked_message(row)? else { return Ok(None) };
    Ok(Some(ToolCall {
        session: row.get(0)?,
        turn: row.get(1)?,
        message,
        result: row.get(2)?,
        failed: row.get(3)?,
        is_replaced: row.get(15)?,
        is_rewound: matches!(row.get(14)?, Some(Retired::Rewound | Retired::Abandoned)),
    }))
}
