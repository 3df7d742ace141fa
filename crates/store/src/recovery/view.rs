//! The view that the steps of a recovery share.

use crate::Result;
use crate::macros::view;

view! {
    /// A store that is being put together.
    Recovery, recovery
}

impl Recovery<'_> {
    /// Runs `work` as one transaction in which a row may refer to one that is missing.
    pub(super) fn loosely<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run("PRAGMA foreign_keys = OFF")?;
        let done = self.0.write(work);
        self.run("PRAGMA foreign_keys = ON")?;
        done
    }

    /// Has a table's next row numbered past what `query` gives, so that no stray row refers to it.
    pub(super) fn skip_numbers(&self, table: &str, query: &str) -> Result<()> {
        let used: i64 = self.0.value(query, [])?.unwrap_or(0);
        let sql = "UPDATE main.sqlite_sequence SET seq = max(seq, ?2) WHERE name = ?1";
        if self.0.execute(sql, (table, used))? == 0 {
            self.0.execute("INSERT INTO main.sqlite_sequence VALUES (?, ?)", (table, used))?;
        }
        Ok(())
    }

    pub(super) fn run(&self, sql: &str) -> Result<()> {
        Ok(self.0.connection.execute_batch(sql)?)
    }
}
