//! What a better parser leaves behind when it reads a session differently.
//!
//! Turns are cited by their numbers, so none is changed or renumbered. From the first difference on
//! the session gets new turns, and the old ones stay for their citations' sake. The conversation
//! itself has not changed, so nothing may count, find or capture it twice.

use rusqlite::params;

use crate::macros::view;
use crate::{Error, Result, SessionNum, SourceNum};

view! {
    /// The archive, for reading its sources again.
    Rereading, rereading
}

/// A session before it was read again.
struct Before {
    num: SessionNum,
    epoch: u32,
    last_turn: u32,
    prose_bytes: u64,
    tool_bytes: u64,
}

impl Rereading<'_> {
    /// Has `append` line a source up from its start, in one transaction, and tells whether that
    /// changed its session's turns.
    pub fn run<E: From<Error>>(
        &self,
        source: SourceNum,
        append: impl FnOnce() -> Result<(), E>,
    ) -> Result<bool, E> {
        self.0.write(|| {
            let sql = "SELECT num, epoch, last_turn, prose_bytes, tool_bytes FROM sessions
                       WHERE num = (SELECT session FROM sources WHERE num = ?)";
            let before = self.0.row(sql, [source], |row| {
                let (num, epoch, last_turn, prose_bytes, tool_bytes) = row.try_into()?;
                Ok(Before { num, epoch, last_turn, prose_bytes, tool_bytes })
            })?;
            append()?;
            Ok(before.map_or(Ok(false), |before| self.retire_old_turns(&before))?)
        })
    }

    fn retire_old_turns(&self, before: &Before) -> Result<bool> {
        let Before { num, epoch, last_turn, prose_bytes, tool_bytes } = *before;
        // A prompt may have been parted from its wrappers. Any other turn must be there again.
        let repeated = self.0.execute(
            "UPDATE messages SET retired = 'reread'
             WHERE session = ?1 AND turn <= ?2 AND retired IS NOT 'rewound'
               AND (replaced_in > ?3 OR retired = 'abandoned')
               AND (role = 'user' AND replaced_in > ?3
                    OR digest IN (SELECT digest FROM messages WHERE session = ?1 AND turn > ?2))",
            params![num, last_turn, epoch],
        )?;
        self.0.execute(
            "UPDATE messages SET withheld = 1 WHERE session = ?1 AND turn > ?2
               AND digest IN (SELECT digest FROM messages WHERE session = ?1 AND withheld)",
            params![num, last_turn],
        )?;
        if repeated > 0 {
            let sizes = "UPDATE sessions SET prose_bytes = ?, tool_bytes = ? WHERE num = ?";
            self.0.execute(sizes, (prose_bytes, tool_bytes, num))?;
            // Capture goes on after the repetition of the turn that it had reached.
            self.0.execute(
                "UPDATE captures SET turn = iif(turn >= ?2, s.last_turn, min(s.last_turn, ?2 + (
                     SELECT count(*) FROM messages m
                     WHERE m.session = ?1 AND m.turn <= captures.turn AND m.replaced_in > ?3)))
                 FROM sessions s
                 WHERE s.num = ?1 AND captures.session = s.id AND EXISTS (
                     SELECT 1 FROM messages m WHERE m.session = ?1 AND m.turn <= captures.turn
                       AND m.replaced_in > ?3 AND m.retired = 'reread')",
                params![num, last_turn, epoch],
            )?;
        }
        let changed = "SELECT epoch > ?2 OR last_turn > ?3 FROM sessions WHERE num = ?1";
        Ok(self.0.value(changed, params![num, epoch, last_turn])?.unwrap_or(false))
    }
}
