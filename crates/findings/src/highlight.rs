//! Words that a language model picked out of a turn, with which findings are sharpened.
//!
//! The model only points. What a finding quotes is still the turn's own sentences, so a highlight
//! that is not in its turn has no effect.

use keepwell_model::text::one_line;
use keepwell_model::{Kind, Message, Role};
use serde::{Deserialize, Serialize};

use crate::prose::{self, Quote};

const MAX_BYTES: usize = 300;

/// A shorter sentence is found inside a highlight by chance.
const MIN_SENTENCE_BYTES: usize = 12;

/// Words of a turn that a model found worth keeping.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Highlight {
    words: String,
    kind: Kind,
}

/// Sentences of a piece of work that are neither its question, an objection nor its ending.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    /// Whether they are the user's, and not the agent's.
    pub by_user: bool,
    /// The sentences.
    pub said: Quote,
}

impl Highlight {
    /// The `words` that bear out a fact of this `kind`.
    pub fn new(words: &str, kind: Kind) -> Self {
        Self { words: one_line(&prose::unmarked(words), usize::MAX), kind }
    }

    /// Whether it says how things are to be done.
    pub(crate) fn is_rule(&self) -> bool {
        matches!(self.kind, Kind::Convention | Kind::Preference)
    }

    /// Whether it tells of a choice, which the code does not explain.
    pub(crate) fn is_decision(&self) -> bool {
        self.is_rule() || matches!(self.kind, Kind::Decision | Kind::DeadEnd | Kind::Gotcha)
    }

    /// Whether it is part of a sentence, or has the whole of it.
    pub(crate) fn covers(&self, sentence: &str) -> bool {
        let sentence = one_line(&prose::unmarked(sentence), usize::MAX);
        let parts = || prose::sentences(&self.words).filter(|it| it.len() >= MIN_SENTENCE_BYTES);
        parts().any(|part| sentence.contains(part))
    }

    /// The sentences that it covers in a message, which is the turn `turn`.
    pub(crate) fn remark(&self, turn: u32, message: &Message) -> Option<Remark> {
        let lines: Vec<_> = message.text.lines().map(prose::unmarked).collect();
        let sentences = lines.iter().flat_map(|line| prose::sentences(line));
        let covered: Vec<_> = sentences.filter(|sentence| self.covers(sentence)).collect();
        let said = Quote { turn, text: one_line(&covered.join(" "), MAX_BYTES) };
        (!covered.is_empty()).then_some(Remark { by_user: message.role == Role::User, said })
    }
}

impl Remark {
    pub(crate) fn describe(&self) -> String {
        format!("The {} also said: {}", if self.by_user { "user" } else { "agent" }, self.said.text)
    }
}
