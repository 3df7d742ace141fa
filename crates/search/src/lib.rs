//! Keepwell's index and ranking.
//!
//! An [`Index`] is derived from the store and may be deleted at any time. Writers commit to the
//! store alone; [`Index::update`] catches up in batches, and [`Index::search`] also reads what it
//! has not reached yet, so that whatever is saved can be found at once.
//!
//! A search narrows in steps. Every turn and memory that has a word of the query gets a cheap
//! score (`keywords`). The turns of the best sessions are then scored in their context (`rank`).
//! Only the best of those are read from the store, to verify phrases and cut snippets (`search`).

mod entry;
mod error;
mod index;
mod keywords;
mod query;
mod rank;
mod request;
mod scope;
mod search;
mod snapshot;
mod snippet;
mod terms;
mod words;

pub use error::{Error, Result};
pub use index::{Backlog, Index};
pub use rank::Score;
pub use request::{Found, Hit, Request, SessionHit, Subject};
pub use snippet::Snippet;
pub use terms::terms;
