//! Measuring search on labelled questions, through nothing but the library's public operations.
//!
//! Each [`Haystack`] becomes a store of its own (`trial`). Only texts and times go into it:
//! labels and ids stay on this side, to be compared with the results (`metrics`).

mod metrics;
mod sets;
mod trial;

use std::collections::BTreeMap;

use keepwell_core::model::{Role, Time};
use serde::Serialize;

pub(crate) use self::metrics::Metrics;
pub(crate) use self::sets::Set;
pub(crate) use self::trial::{Answer, Trial};

/// How a search is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    /// As without models.
    Keywords,
    Default,
    Deep,
}

/// What one store holds, and what it is asked.
#[derive(Default)]
pub(crate) struct Haystack {
    sessions: Vec<Conversation>,
    /// Memories, oldest first.
    notes: Vec<Note>,
    questions: Vec<Question>,
}

struct Conversation {
    label: String,
    at: Time,
    turns: Vec<Utterance>,
}

struct Utterance {
    /// In a set that asks for turns rather than sessions.
    label: Option<String>,
    role: Role,
    text: String,
}

struct Note {
    label: String,
    text: String,
}

#[derive(Default)]
struct Question {
    id: String,
    text: String,
    /// When it is asked, if not now.
    at: Option<Time>,
    /// The labels of what answers it, each with its gain.
    evidence: BTreeMap<String, f64>,
    /// The labels of what is wrong, and must rank below the evidence.
    rivals: Vec<String>,
}
