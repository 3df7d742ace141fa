//! A finding of any kind, and deriving all those of a session.

use keepwell_model::{Time, named_enum};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::cues::Plain;
use crate::exchange::{Exchange, Turn};
use crate::keys::{Field, Keys, Occurrences, Traits};
use crate::piece::Piece;
use crate::words::{Word, words};
use crate::{Correction, Fix, Outcome};

/// The version of the method. Findings of another are derived again.
pub const VERSION: u32 = 1;

/// How much of a prompt says what a piece of work is about.
const SUBJECT_BYTES: usize = 500;

/// How much of each other prompt and answer gives keys, and how many exchanges do.
const ASIDE_BYTES: usize = 900;
const MAX_ASIDES: usize = 12;

named_enum! {
    /// The kinds of findings.
    pub enum FindingKind as "kind of finding" {
        /// How a piece of work ended.
        Outcome = "outcome",
        /// What the user said to do differently.
        Correction = "correction",
        /// What made a failing command pass.
        Fix = "fix",
    }
}

/// What a finding says.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Body {
    /// How a piece of work ended.
    Outcome(Outcome),
    /// What the user said to do differently.
    Correction(Correction),
    /// What made a failing command pass.
    Fix(Fix),
}

/// Something that a session shows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// When it came about.
    pub at: Option<Time>,
    /// What it says.
    pub body: Body,
    /// What it is about. They are empty if no prompt should bring it up.
    pub keys: Keys,
}

/// The findings of some turns.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Derived {
    /// The findings, piece by piece.
    pub findings: Vec<Finding>,
    /// When the session grows, findings from this turn on are to be replaced with those of the
    /// turns from it on. The earlier ones stay as they are.
    pub resume_at: u32,
}

/// The findings of a session's current turns, which are in order. It worked in `folder`.
pub fn derive(turns: &[Turn], folder: &str) -> Derived {
    let pieces = Piece::all(Exchange::all(turns, folder));
    let mut findings = Vec::new();
    for piece in &pieces {
        let at = |turn| turns.get(turns.partition_point(|it| it.number < turn))?.message.at;
        findings.extend(Outcome::of(piece).map(|outcome| Finding {
            at: at(outcome.ending.as_ref().unwrap_or(&outcome.asked).turn),
            keys: outcome_keys(&outcome, piece),
            body: Body::Outcome(outcome),
        }));
        findings.extend(Correction::all(piece).into_iter().map(|correction| Finding {
            at: at(correction.said.turn),
            keys: correction_keys(&correction),
            body: Body::Correction(correction),
        }));
        let fix = |(fix, at)| Finding { at, body: Body::Fix(fix), keys: Keys::default() };
        findings.extend(Fix::all(piece).into_iter().map(fix));
    }
    // Whether the last exchange opens a piece is known only once it is over.
    let is_open = pieces.last().is_some_and(|last| last.exchanges.len() == 1);
    let resumed = pieces.iter().rev().take(1 + usize::from(is_open)).next_back();
    Derived { findings, resume_at: resumed.map_or(0, Piece::first_turn) }
}

impl Body {
    /// Its kind.
    pub fn kind(&self) -> FindingKind {
        match self {
            Self::Outcome(_) => FindingKind::Outcome,
            Self::Correction(_) => FindingKind::Correction,
            Self::Fix(_) => FindingKind::Fix,
        }
    }

    /// The turn to cite.
    pub fn turn(&self) -> u32 {
        match self {
            Self::Outcome(outcome) => outcome.asked.turn,
            Self::Correction(correction) => correction.said.turn,
            Self::Fix(fix) => fix.turn,
        }
    }

    /// The finding as lines for an agent. An outcome is cut to about `max_bytes`.
    pub fn describe(&self, max_bytes: usize) -> String {
        match self {
            Self::Outcome(outcome) => outcome.describe(max_bytes),
            Self::Correction(correction) => correction.describe(),
            Self::Fix(fix) => fix.describe(),
        }
    }

    /// What it comes to, without what led there.
    pub fn conclusion(&self) -> String {
        match self {
            Self::Outcome(Outcome { asked, ending, .. }) => {
                ending.as_ref().unwrap_or(asked).text.clone()
            }
            Self::Correction(correction) => correction.said.text.clone(),
            Self::Fix(fix) => fix.describe(),
        }
    }

    /// The text whose meaning is compared with a prompt's.
    pub fn gist(&self) -> String {
        match self {
            Self::Outcome(Outcome { asked, ending, .. }) => {
                format!("{} {}", asked.text, ending.as_ref().map_or("", |ending| &ending.text))
            }
            Self::Correction(correction) => correction.said.text.clone(),
            Self::Fix(fix) => fix.failure.line.clone(),
        }
    }

    /// Names the finding by its words, so that it keeps its name when it is derived again, when
    /// its turns get other numbers, and in a fork. `asked_at` is the time of its [turn](Self::turn).
    pub fn digest(&self, asked_at: Option<Time>) -> u64 {
        let words = match self {
            Self::Outcome(outcome) => {
                let start = Vec::from_iter(outcome.asked.text.split_whitespace().take(8)).join(" ");
                format!("{start} {}", asked_at.map(|at| at.to_string()).unwrap_or_default())
            }
            Self::Correction(correction) => correction.said.text.clone(),
            Self::Fix(fix) => format!("{} {}", fix.failure.line, fix.ran.join(" ")),
        };
        xxh3_64(format!("{}{}", self.kind(), Plain::of(&words).as_str()).as_bytes())
    }
}

fn outcome_keys(outcome: &Outcome, piece: &Piece<'_>) -> Keys {
    let ending = outcome.ending.as_ref().map_or("", |ending| &ending.text);
    let is_decision = !outcome.pushbacks.is_empty()
        || (piece.exchanges.len() > 1 && Plain::of(ending).concludes())
        || piece.amends.contains(&true)
        || piece.highlights().any(|(highlight, _)| highlight.is_decision());
    // "Done." teaches nothing.
    let says_something = words(ending, usize::MAX).len() > 1;
    let opener = piece.exchanges.iter().find(|exchange| !exchange.is_chore());
    let Some(opener) = opener.filter(|_| says_something || is_decision) else {
        return Keys::default();
    };
    let revises = [&*outcome.asked.text, ending].iter().any(|text| Plain::of(text).revises());
    let names_code = [&*outcome.asked.text, ending]
        .iter()
        .any(|text| words(text, usize::MAX).iter().any(Word::is_name));
    let changed_files = !outcome.changes.is_empty();
    let mut keys = Occurrences::default();
    keys.add_text(Field::Subject, opener.prompt_text(), SUBJECT_BYTES);
    keys.add_text(Field::Ending, ending, usize::MAX);
    for (_, remark) in piece.highlights() {
        keys.add_text(Field::Subject, &remark.said.text, usize::MAX);
    }
    for exchange in piece.exchanges.iter().filter(|it| !it.is_chore()).take(MAX_ASIDES) {
        keys.add_text(Field::Aside, exchange.prompt_text(), ASIDE_BYTES);
        keys.add_text(Field::Aside, exchange.answer_text(), ASIDE_BYTES);
    }
    let argued =
        piece.exchanges.iter().zip(&piece.pushes_back).filter(|(_, pushes_back)| **pushes_back);
    let contested: Vec<_> =
        argued.flat_map(|(exchange, _)| exchange.edits()).map(|edit| &edit.path).collect();
    for change in &outcome.changes {
        keys.add_changed_file(&change.path, contested.contains(&&change.path));
    }
    keys.into_keys(Traits { is_decision, changed_files, revises, is_rule: false, names_code })
}

fn correction_keys(correction: &Correction) -> Keys {
    if !correction.lasting {
        return Keys::default();
    }
    let mut keys = Occurrences::default();
    keys.add_text(Field::Subject, &correction.said.text, usize::MAX);
    keys.add_text(Field::Aside, &correction.said.text, usize::MAX);
    keys.add_text(Field::Ending, correction.during.as_deref().unwrap_or_default(), usize::MAX);
    keys.into_keys(Traits { is_decision: true, is_rule: true, ..Traits::default() })
}
