//! What is known about editors' files: how each looked when last read, and what was wrong with it.

use std::collections::HashMap;

use rusqlite::params;

use crate::macros::view;
use crate::{Admitted, MessageNum, Problem, Result};

const ATTACHED: &str = "attached";

view! {
    /// The stamps and problems of editors' files.
    Files, files
}

impl Files<'_> {
    /// The stamp of every file, by path.
    pub fn stamps(&self) -> Result<HashMap<String, u64>> {
        let read =
            |row: &rusqlite::Row<'_>| Ok((row.get(0)?, row.get::<_, i64>(1)?.cast_unsigned()));
        Ok(self
            .0
            .rows("SELECT path, stamp FROM stamps WHERE part = ''", [], read)?
            .into_iter()
            .collect())
    }

    /// The stamp of one part of a file.
    pub fn stamp(&self, path: &str, part: &str) -> Result<Option<u64>> {
        let stamp =
            self.0.value("SELECT stamp FROM stamps WHERE part = ? AND path = ?", [part, path])?;
        Ok(stamp.map(i64::cast_unsigned))
    }

    /// Notes that a file, or with a `part` one session in it, has been read as far as this stamp.
    pub fn set_stamp(&self, path: &str, part: &str, stamp: u64) -> Result<()> {
        self.0
            .execute(
                "INSERT OR REPLACE INTO stamps VALUES (?, ?, ?)",
                (part, path, stamp.cast_signed()),
            )
            .map(drop)
    }

    /// The last turn that was looked at for the files that it points to.
    pub fn attached(&self) -> Result<MessageNum> {
        Ok(MessageNum(self.0.meta::<String>(ATTACHED)?.and_then(|it| it.parse().ok()).unwrap_or(0)))
    }

    /// Notes that the turns up to this one have been.
    pub fn set_attached(&self, turn: MessageNum) -> Result<()> {
        self.0.set_meta(ATTACHED, &turn.0.to_string())
    }

    /// Every problem, by editor and path.
    pub fn problems(&self) -> Result<Vec<Problem>> {
        self.0.rows(
            "SELECT editor, path, kind, detail, sum(count), min(line) FROM problems GROUP BY 1, 2, 3, 4",
            [],
            |row| {
                let (editor, path, kind, detail, count, line) = row.try_into()?;
                Ok(Problem { editor, path, kind, detail, count, line })
            },
        )
    }

    /// Adds to the problems of one part of a file.
    pub fn report(&self, part: &str, problem: &Admitted<Problem>) -> Result<()> {
        let Problem { editor, path, kind, detail, count, line } = &**problem;
        self.0.execute(
            "INSERT INTO problems VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count",
            params![path, part, kind, detail, editor, count, line],
        )?;
        Ok(())
    }

    /// Forgets the problems of one part of a file, which is being read from its start.
    pub fn clear_problems(&self, path: &str, part: &str) -> Result<()> {
        self.0.execute("DELETE FROM problems WHERE path = ? AND part = ?", [path, part]).map(drop)
    }
}
