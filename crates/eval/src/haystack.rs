//! What is searched, and what is asked of it.

use std::collections::BTreeMap;

use keepwell_core::model::{Role, Time};

/// What one store holds, and what it is asked.
#[derive(Default)]
pub(crate) struct Haystack {
    pub(crate) sessions: Vec<Conversation>,
    /// Memories, oldest first.
    pub(crate) notes: Vec<Note>,
    pub(crate) questions: Vec<Question>,
}

pub(crate) struct Conversation {
    pub(crate) label: String,
    pub(crate) at: Time,
    pub(crate) turns: Vec<Utterance>,
}

pub(crate) struct Utterance {
    /// In a set that asks for turns rather than sessions.
    pub(crate) label: Option<String>,
    pub(crate) role: Role,
    pub(crate) text: String,
}

pub(crate) struct Note {
    pub(crate) label: String,
    pub(crate) text: String,
}

#[derive(Default)]
pub(crate) struct Question {
    pub(crate) id: String,
    pub(crate) text: String,
    /// When it is asked, if not now.
    pub(crate) at: Option<Time>,
    /// The labels of what answers it, each with its gain.
    pub(crate) evidence: BTreeMap<String, f64>,
    /// The labels of what is wrong, and must rank below the evidence.
    pub(crate) rivals: Vec<String>,
}
