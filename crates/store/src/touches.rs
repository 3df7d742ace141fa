//! The files that tool calls read or changed.

use keepwell_model::{Time, Touch};

use crate::macros::read_view;
use crate::tool_calls::PROMPT;
use crate::{Result, SessionNum};

read_view! {
    /// The files that tool calls name.
    Touches, touches
}

/// One tool call's use of a file.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Touched {
    /// The session.
    pub session: SessionNum,
    /// The turn of the call.
    pub turn: u32,
    /// When it was made.
    pub at: Option<Time>,
    /// The file, and what was done to it.
    pub touch: Touch,
    /// The turn of the prompt that it followed; in a subagent, of the task.
    pub prompt: Option<u32>,
}

impl Touches<'_> {
    /// The paths that a session's tools set out to change, as they were given.
    pub fn changed_by(&self, session: SessionNum) -> Result<Vec<String>> {
        let table = self.1.of_sessions("touches");
        self.0.column(
            &format!("SELECT DISTINCT path FROM {table} WHERE session = ? AND changed"),
            [session],
        )
    }

    /// Each path that a session's current calls changed, with the first one's turn and their number.
    pub fn edits_by(&self, session: SessionNum) -> Result<Vec<(String, u32, usize)>> {
        let sql = format!(
            "SELECT t.path, min(t.turn), count(*) FROM {} t
             CROSS JOIN tool_calls c USING (session, turn) CROSS JOIN messages m USING (session, turn)
             WHERE t.session = ? AND t.changed AND NOT (c.failed OR c.replaced OR m.withheld)
             GROUP BY t.path",
            self.1.of_sessions("touches")
        );
        self.0.rows(&sql, [session], |row| Ok(row.try_into()?))
    }

    /// The calls that name a path ending in `name` and did not fail, in the order of their turns.
    ///
    /// A call that its editor has since dropped was made all the same. One that a later epoch or a
    /// fork merely repeats is given once.
    pub fn ending_in(&self, name: &str) -> Result<Vec<Touched>> {
        let sql = format!(
            "
            SELECT t.session, t.turn, m.at, t.path, t.changed, {PROMPT}
            FROM touches t CROSS JOIN {} s ON s.num = t.session
            CROSS JOIN messages m ON m.session = t.session AND m.turn = t.turn
            LEFT JOIN tool_calls c ON c.session = t.session AND c.turn = t.turn
            LEFT JOIN messages r ON r.session = t.session AND r.turn = c.result_turn
            WHERE substr(t.path, -length(?1)) = ?1 AND r.failed IS NOT 1 AND NOT m.withheld
              AND (m.replaced_in IS NULL OR NOT EXISTS (
                  SELECT 1 FROM touches u CROSS JOIN messages later USING (session, turn)
                  WHERE u.session = t.session AND u.path = t.path AND u.turn > t.turn
                    AND later.epoch > m.epoch AND later.digest = m.digest))
              AND (s.forked_from IS NULL OR NOT EXISTS (
                  SELECT 1 FROM touches u CROSS JOIN messages original USING (session, turn)
                  WHERE u.session = (SELECT num FROM sessions WHERE id = s.forked_from)
                    AND u.path = t.path AND original.digest = m.digest))
            ORDER BY t.session, t.turn",
            self.1.sessions("")
        );
        self.0.rows(&sql, [name], |row| {
            let (session, turn, at, path, changed, prompt) = row.try_into()?;
            Ok(Touched { session, turn, at, touch: Touch { path, changed }, prompt })
        })
    }
}
