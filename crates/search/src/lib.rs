//! Keepwell's index and ranking.
//!
//! The index is derived from the store and may be deleted at any time. Writers commit to the
//! store alone; [`Search::update`] catches up in batches, and [`Search::find`] also reads what it
//! has not reached yet, so that whatever is saved can be found at once.
//!
//! A search narrows in steps. Every turn and memory gets a cheap score for its words (`keywords`)
//! and its vector (`meaning`). The turns of the best sessions are then scored in their context
//! (`rank`). Only the best of those are read from the store (`run`): to verify exact matches, to
//! find words side by side (`phrasing`), to be reranked (`deep`) and to have snippets cut.

mod answer;
mod assist;
mod bm25;
mod candidates;
mod deep;
mod entry;
mod error;
mod finder;
mod highlight;
mod index;
mod keywords;
mod language;
mod meaning;
mod models;
mod parse;
mod phrasing;
mod position;
mod query;
mod rank;
mod repeats;
mod request;
mod results;
mod rooms;
mod run;
mod scope;
mod segment;
mod snapshot;
mod snippet;
mod spelling;
mod stored;
mod tally;
mod terms;
#[cfg(test)]
mod tests;
mod threads;
mod unstored;
mod upkeep;
mod vectors;
mod when;
mod words;
mod writing;

pub use assist::AssistStatus;
pub use error::{Error, Result};
pub use highlight::Highlighter;
pub use language::Language;
pub use models::{Encoder, ModelState, ModelStatus};
pub use parse::plain_words;
pub use query::{Layer, Query};
pub use rank::Score;
pub use results::{Hit, Item, SearchMeta, SearchResults, SessionHit};
pub use rooms::{Assist, Models, Search};
pub use snippet::Snippet;
pub use terms::terms;
