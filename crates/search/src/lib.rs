//! Keepwell's index and ranking.
//!
//! An [`Index`] is derived from the store and may be deleted at any time. Writers commit to the
//! store alone; [`Index::update`] catches up in batches, and [`Index::search`] also reads what it
//! has not reached yet, so that whatever is saved can be found at once.
//!
//! A search narrows in steps. Every turn and memory gets a cheap score for its words (`keywords`)
//! and its vector (`meaning`). The turns of the best sessions are then scored in their context
//! (`rank`). Only the best of those are read from the store (`search`): to verify exact matches, to
//! find words side by side (`phrasing`), to be reranked (`deep`) and to have snippets cut.

mod bm25;
mod candidates;
mod deep;
mod draft;
mod entry;
mod error;
mod index;
mod keywords;
mod meaning;
mod phrasing;
mod query;
mod rank;
mod request;
mod scope;
mod search;
mod snapshot;
mod snippet;
mod spelling;
mod tally;
mod terms;
mod threads;
mod vectors;
mod when;
mod words;
mod writing;

pub use error::{Error, Result};
pub use index::{Backlog, Index};
pub use query::plain_words;
pub use rank::Score;
pub use request::{Found, Hit, Request, SessionHit, Subject};
pub use snippet::Snippet;
pub use terms::terms;
