//! Read-only SQL over the archive and the memories.

use keepwell_model::limits;

use crate::{Error, Keepwell, QueryLimits, Result, Rows};

impl Keepwell {
    /// Runs one `SELECT` over the [`VIEWS`](crate::VIEWS). Excluded projects are not in them.
    pub fn sql(&self, query: &str, limits: QueryLimits) -> Result<Rows> {
        if query.len() > limits::SQL_BYTES {
            return Err(Error::Invalid(format!(
                "the query is longer than the limit of {} bytes",
                limits::SQL_BYTES
            )));
        }
        // SQLite would read no further, and so run less than was written.
        if query.contains('\0') {
            return Err(Error::Invalid("the query holds a NUL; is it UTF-16?".into()));
        }
        Ok(self.store.query(
            query.trim_start_matches('\u{feff}'),
            self.hidden_projects()?,
            limits,
        )?)
    }
}
