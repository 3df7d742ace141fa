//! Finding the turn in which a memory was saved.

use keepwell_model::{Citation, MemoryId, Role, SessionId, Time};

use crate::{Messages, Result, SessionNum};

/// How far a session's times may be from that of a save in it, in milliseconds.
const SLACK: i64 = 600_000;

impl Messages<'_> {
    /// The last prompt of a session that was typed by some time.
    pub fn prompt_at(&self, session: &SessionId, time: Time) -> Result<Option<Citation>> {
        let sql = format!(
            "SELECT max(turn) FROM messages
             WHERE session = (SELECT num FROM {} WHERE id = ?) AND role = 'user' AND at <= ?",
            self.1.sessions("")
        );
        Ok(self.0.value(&sql, (session, time))?.map(|turn| session.cite(turn)))
    }

    /// The prompt that led an agent to save a memory at about some time, for the clients that do not
    /// say which session calls. The result of the call refers to the memory.
    pub fn prompt_that_saved(&self, memory: MemoryId, time: Time) -> Result<Option<Citation>> {
        let results: Vec<(SessionId, SessionNum, u32)> = self.0.rows(
            "SELECT s.id, s.num, c.result_turn FROM sessions s CROSS JOIN tool_calls c ON c.session = s.num
             WHERE s.started <= ?1 + ?2 AND s.updated >= ?1 - ?2 AND c.name LIKE '%remember%'
               AND c.result_turn IS NOT NULL
             ORDER BY abs(c.at - ?1)",
            (time, SLACK),
            |row| Ok(row.try_into()?),
        )?;
        for (id, session, turn) in results {
            if self.get(session, turn)?.is_some_and(|it| it.message.text.contains(&memory.short()))
            {
                let prompt = self.last_by(session, Role::User, turn)?;
                return Ok(prompt.map(|prompt| id.cite(prompt.turn)));
            }
        }
        Ok(None)
    }
}
