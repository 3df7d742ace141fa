//! Read-only SQL over the archive and the memories.

use std::cell::RefCell;
use std::collections::HashMap;

use keepwell_model::{Billing, Time, Tokens, limits};
use keepwell_store::{QueryLimits, Rows};

use crate::{Archive, Error, PriceList, Result};

/// What holds for all the views.
pub const SQL_NOTES: &[&str] = &[
    "The dialect is SQLite's, and a query is one SELECT.",
    "Times are UTC text, as datetime() gives: at >= datetime('now', '-7 days').",
    "Excluded projects, and turns that an editor has since rewritten, are left out.",
    "Example: SELECT tool, count(*), sum(failed) FROM tool_calls GROUP BY 1 ORDER BY 2 DESC",
];

impl Archive<'_> {
    /// Runs one `SELECT` over the [`VIEWS`](keepwell_store::VIEWS). Excluded projects are not in them.
    pub fn sql(&self, query: &str, limits: QueryLimits) -> Result<Rows> {
        if query.len() > limits::SQL_BYTES {
            return Err(Error::SqlTooLong { limit: limits::SQL_BYTES.to_string() });
        }
        // SQLite would read no further, and so run less than was written.
        if query.contains('\0') {
            return Err(Error::SqlHasNul);
        }
        let (prices, quotes) =
            (PriceList::new(self.workspace).in_force()?, RefCell::new(HashMap::new()));
        let cost = move |model: &str, at: Option<Time>, tokens: &Tokens, billing: &Billing| {
            let mut quotes = quotes.borrow_mut();
            let quote = quotes.entry(model.to_owned()).or_insert_with(|| prices.quote(model));
            let quote = quote.as_ref().filter(|_| tokens.total() > 0)?;
            Some(quote.at(at).cost(tokens, billing))
        };
        let query = query.trim_start_matches('\u{feff}');
        Ok(self.store.query(query, self.access, cost, limits)?)
    }
}
