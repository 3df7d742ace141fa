//! The formulas of BM25, and how much each role's words count in them.

use keepwell_model::Role;

use crate::entry::Source;

/// How slowly repeating a word stops adding to the score: BM25's `k1`.
const SATURATION: f32 = 0.9;

/// How much the length of a turn or session counts against it: BM25's `b`.
const LENGTH: f32 = 0.6;

/// About how many terms of a prompt a user types. The rest is taken to be pasted.
const TYPED_TERMS: f32 = 60.0;

/// How much a role's words count.
#[derive(Clone, Copy)]
pub(crate) struct Voice {
    /// In their own turn.
    pub(crate) turn: f32,
    /// In their session.
    pub(crate) session: f32,
    /// The length, in terms, at which a text is neither favoured nor held back. It is fixed, not
    /// a mean, so that archiving a huge log does not reorder everything else.
    pub(crate) usual_length: f32,
}

impl Voice {
    pub(crate) fn of(source: Source) -> Self {
        let (turn, session, usual_length) = match source.role() {
            None => (1.0, 0.0, 60.0),
            Some(Role::User) => (1.0, 1.0, 120.0),
            Some(Role::Assistant | Role::Summary) => (0.6, 0.07, 120.0),
            Some(Role::Thinking | Role::ToolCall) => (0.4, 0.05, 120.0),
            Some(Role::ToolResult) => (0.3, 0.04, 240.0),
            Some(Role::Injected) => (0.2, 0.02, 240.0),
        };
        Self { turn, session, usual_length }
    }

    /// The voice of a text of `length` terms in a session of work, where the model used tools.
    ///
    /// In a chat the user has the facts, and the model gives advice that would fit anyone. At work
    /// the model reports what it found and did, and a long prompt is mostly a pasted plan or log.
    pub(crate) fn at_work(source: Source, length: f32) -> Self {
        let usual = Self::of(source);
        let (turn, session) = match source.role() {
            Some(Role::User) => {
                let typed = (TYPED_TERMS / length).min(1.0);
                let blend = |pasted: f32| pasted + (1.0 - pasted) * typed;
                (blend(0.6), blend(0.25))
            }
            Some(Role::Assistant | Role::Summary) => (0.9, 0.5),
            Some(Role::Thinking | Role::ToolCall) => (0.6, 0.15),
            Some(Role::ToolResult) => (0.4, 0.08),
            Some(Role::Injected) | None => return usual,
        };
        Self { turn, session, ..usual }
    }
}

pub(crate) fn idf(frequency: usize, among: usize) -> f32 {
    ((among.max(frequency) as f32 + 1.0) / (frequency as f32 + 0.5)).ln()
}

pub(crate) fn saturated(count: f32, relative_length: f32) -> f32 {
    let norm = 1.0 - LENGTH + LENGTH * relative_length;
    count * (SATURATION + 1.0) / (count + SATURATION * norm)
}

/// Favours a text that has much of the query over one that repeats a little of it.
pub(crate) fn covered(score: f32, coverage: f32) -> f32 {
    score * (0.5 + 0.5 * coverage)
}
