//! Findings: what a session shows, as quotations, and which of them bear on what an agent does next.
//!
//! [`derive()`] groups a session's turns into exchanges, and those into pieces of work. A piece gives an
//! [`Outcome`], and any number of [`Correction`]s and [`Fix`]es. Nothing here reads a file or asks a
//! model, so the same turns always give the same findings. Where capture's model has read a turn, that
//! comes with its [`Highlight`]s.
//!
//! Choosing is as pure. [`for_prompt`] and [`for_file`] compare a [`Topic`] with the [`Keys`] of a
//! project's findings, [`correction_for_command`] takes a command, and [`Fix::cures`] a [`Failure`].

mod change;
mod correction;
mod cues;
mod exchange;
mod failure;
mod finding;
mod fix;
mod highlight;
mod keys;
mod outcome;
mod piece;
mod plan;
mod prose;
mod rank;
mod recurring;
pub mod shell;
mod state;
mod words;

pub use change::Change;
pub use correction::Correction;
pub use exchange::Turn;
pub use failure::Failure;
pub use finding::{Body, Derived, Finding, FindingKind, VERSION, derive};
pub use fix::Fix;
pub use highlight::{Highlight, Remark};
pub use keys::{Keys, Topic};
pub use outcome::{Outcome, Pushback, Status};
pub use plan::Plan;
pub use prose::Quote;
pub use rank::{Candidate, Choice, Meaning, for_file, for_prompt};
pub use recurring::{Repeated, Said, Statements, correction_for_command, standing};
pub use state::WorkState;
pub use words::{EMPTY_WORDS, EVERYDAY_WORDS, is_grammar};

#[cfg(test)]
mod tests;
