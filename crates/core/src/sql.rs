//! Read-only SQL over the archive and the memories.

use std::cell::RefCell;
use std::collections::HashMap;

use keepwell_model::{Billing, Tokens, limits};

use crate::{Error, Keepwell, QueryLimits, Result, Rows};

/// What holds for all the views.
pub const SQL_NOTES: &[&str] = &[
    "The dialect is SQLite's, and a query is one SELECT.",
    "Times are UTC text, as datetime() gives: at >= datetime('now', '-7 days').",
    "Excluded projects, and turns that an editor has since rewritten, are left out.",
    "Example: SELECT tool, count(*), sum(failed) FROM tool_calls GROUP BY 1 ORDER BY 2 DESC",
];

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
        let (prices, quotes) = (self.prices()?, RefCell::new(HashMap::new()));
        let cost = move |model: &str, tokens: &Tokens, billing: &Billing| {
            let mut quotes = quotes.borrow_mut();
            let quote = quotes.entry(model.to_owned()).or_insert_with(|| prices.quote(model));
            quote.as_ref().map(|quote| quote.price.cost(tokens, billing))
        };
        let query = query.trim_start_matches('\u{feff}');
        Ok(self.store.query(query, self.hidden_projects()?, cost, limits)?)
    }
}
