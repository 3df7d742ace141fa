//! Who said what, and what was taken back, in the ways that editors have in common.

mod replies;
#[cfg(test)]
mod tests;
mod tree;
mod wrappers;

use std::ops::Range;

use keepwell_model::{Message, Rewind, Rewound, Role, Transcript};
use serde::{Deserialize, Serialize};

pub(crate) use self::tree::{Link, Tree};
pub use self::wrappers::typed_text;
use crate::recent::Recent;

/// How many prompts back a rewind can reach. A parser's state must not grow with its log.
const MAX_PROMPTS: usize = 256;

/// The way into a transcript for the turns of one strand.
///
/// It parts the user's words from a program's, and counts the turns for a [`Rewind`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Dialogue {
    turns: u32,
    /// The calls that put a question to the user.
    questions: Recent<16>,
}

impl Dialogue {
    /// Adds a turn, and as turns of their own any words in it that are someone else's.
    pub(crate) fn add(&mut self, turn: Message, out: &mut Transcript) {
        let (known, at) = (out.messages.len(), turn.at);
        let call_id = turn.tool.as_ref().and_then(|tool| tool.call_id.as_deref());
        match turn.role {
            Role::User => match wrappers::split(&turn.text) {
                Some((typed, added)) => {
                    out.push(Message { text: typed, ..turn });
                    out.push(Message::new(Role::Injected, added).at(at));
                }
                None => out.push(turn),
            },
            Role::ToolCall if replies::asks_user(&turn) => {
                if let Some(id) = call_id {
                    self.questions.insert(&[id]);
                }
                let asked = Message::new(Role::Assistant, replies::questions(&turn));
                out.push(asked.at(at).by(turn.model.as_deref()));
                out.push(turn);
            }
            Role::ToolResult => {
                let asked = call_id.is_some_and(|id| self.questions.contains(&[id]));
                let words = replies::reason(&turn)
                    .map(str::to_owned)
                    .or_else(|| asked.then(|| replies::answers(&turn.text)));
                out.push(turn);
                out.push(Message::new(Role::User, words.unwrap_or_default()).at(at));
            }
            _ => out.push(turn),
        }
        self.turns = self.turns.saturating_add((out.messages.len() - known) as u32);
    }

    /// Adds several turns.
    pub(crate) fn extend(
        &mut self,
        turns: impl IntoIterator<Item = Message>,
        out: &mut Transcript,
    ) {
        turns.into_iter().for_each(|turn| self.add(turn, out));
    }

    /// Adds the turns after the `known` ones, which were put into the transcript directly.
    pub(crate) fn add_again(&mut self, known: usize, out: &mut Transcript) {
        redo(known, out, |turn, out| self.add(turn, out));
    }

    /// The place of the next turn.
    pub(crate) fn next(&self) -> u32 {
        self.turns
    }

    /// Takes back every turn from the place `first` on.
    pub(crate) fn rewind(&self, first: u32, out: &mut Transcript) {
        self.take_back(first..self.turns, out);
    }

    fn take_back(&self, places: Range<u32>, out: &mut Transcript) {
        let back = self.turns.saturating_sub(places.end)..self.turns.saturating_sub(places.start);
        if !back.is_empty() {
            out.rewinds.push(Rewind { after: out.messages.len(), what: Rewound::Turns(back) });
        }
    }
}

/// Takes out the turns after the `known` ones and gives each to `add`, which may make several of
/// it. Requests stay with their turns.
pub(crate) fn redo(
    known: usize,
    out: &mut Transcript,
    mut add: impl FnMut(Message, &mut Transcript),
) {
    let mut ends = Vec::new();
    for turn in out.messages.split_off(known) {
        add(turn, out);
        ends.push(out.messages.len());
    }
    let places = out.requests.iter_mut().rev().filter_map(|request| request.after.as_mut());
    for after in places.take_while(|after| **after > known) {
        *after = ends.get(*after - known - 1).copied().unwrap_or(*after);
    }
}

/// Whether any of these turns, not yet added, has words that the user typed.
pub(crate) fn has_prompt(turns: &[Message]) -> bool {
    turns.iter().any(|turn| turn.role == Role::User && !typed_text(&turn.text).is_empty())
}

/// Notes a prompt that may be rewound later, forgetting the oldest if there are too many.
pub(crate) fn remember<T>(prompts: &mut Vec<T>, prompt: T) {
    if prompts.len() >= MAX_PROMPTS {
        prompts.remove(0);
    }
    prompts.push(prompt);
}
