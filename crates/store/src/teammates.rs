//! What is here of teammates: the names that they go by, and the sessions that they share.

use keepwell_model::SessionId;

use crate::{Ledger, Result};

impl Ledger<'_> {
    /// Calls a teammate `new` wherever they were called `old`, with or without a git email after it.
    pub fn rename_teammate(&self, old: &str, new: &str) -> Result<()> {
        let columns = [
            ("revisions", "author", "teammate"),
            ("sessions", "teammate", "true"),
            ("hosts", "teammate", "true"),
        ];
        for (table, name, is_theirs) in columns {
            let sql = format!(
                "UPDATE {table} SET {name} = ?2 WHERE {is_theirs} AND ({name} = ?1 OR instr({name}, ?1 || ' <') = 1)"
            );
            self.store.execute(&sql, (old, new))?;
        }
        Ok(())
    }

    /// Teammates' sessions of which only the header is here, with their turns, among the newest
    /// that have `turns` turns in all.
    pub fn unfetched_shared(&self, turns: u32) -> Result<Vec<(SessionId, u32)>> {
        self.store.rows(
            "SELECT id, last_turn FROM (
                 SELECT s.id, s.last_turn, s.copy, sum(s.last_turn) OVER (ORDER BY s.updated DESC, s.num) AS reached
                 FROM ledger l CROSS JOIN sessions s ON s.id = l.subject
                 WHERE l.remote = ? AND l.source = 'sessions' AND NOT l.mine AND NOT l.passed AND s.teammate IS NOT NULL)
             WHERE copy = 'header' AND reached - last_turn < ? ORDER BY reached",
            (self.num, turns),
            |row| Ok(row.try_into()?),
        )
    }
}
