//! The stretch of a session that a model is shown at once.

use std::borrow::Cow;
use std::ops::ControlFlow;

use keepwell_model::{Role, Time};
use keepwell_store::Session;
use serde_json::{Value, json};

use crate::{Capture, Result};

/// The most text in a window.
const WINDOW_BYTES: usize = 24_000;

/// The most of one turn. Longer ones are mostly pasted logs or code, so their middle is left out.
const TURN_BYTES: usize = 6_000;

/// What a turn's number and role add to its text.
const FRAME_BYTES: usize = 48;

/// Fewer words than this are found anywhere, and bear nothing out.
const QUOTE_BYTES: std::ops::RangeInclusive<usize> = 12..=1_000;

/// Consecutive prompts and answers, redacted.
///
/// No tool's input or output is among them, nor what a program injected, nor a compaction's
/// summary, which may repeat that. So what Keepwell recalled is not learned again.
#[derive(Default)]
pub(super) struct Window {
    turns: Vec<Said>,
}

/// A prompt or an answer.
pub(super) struct Said {
    pub(super) turn: u32,
    pub(super) at: Option<Time>,
    role: Role,
    text: String,
}

impl Capture<'_> {
    /// The window that follows the turn `after`, if any prose does.
    pub(super) fn window(&self, session: &Session, after: u32) -> Result<Option<Window>> {
        let (mut window, mut bytes) = (Window::default(), 0);
        self.store.messages(self.access).each_in_epoch(
            session.num,
            session.epoch,
            after + 1,
            |turn| {
                let message = turn.message;
                if matches!(message.role, Role::User | Role::Assistant) {
                    // Again, because the user may have added a pattern since this was archived.
                    let text = self.redactor.turn(message.role, &message.text).into_owned();
                    bytes += text.len().min(TURN_BYTES) + FRAME_BYTES;
                    if bytes > WINDOW_BYTES {
                        return ControlFlow::Break(());
                    }
                    window.turns.push(Said {
                        turn: turn.turn,
                        at: message.at,
                        role: message.role,
                        text,
                    });
                }
                ControlFlow::Continue(())
            },
        )?;
        Ok(Some(window).filter(|window| !window.turns.is_empty()))
    }
}

impl Window {
    pub(super) fn last_turn(&self) -> u32 {
        self.turns.last().map_or(0, |said| said.turn)
    }

    /// Leaves the later half of its turns for the next window, unless it has only one.
    pub(super) fn halve(&mut self) -> bool {
        let had = self.turns.len();
        self.turns.truncate(had.div_ceil(2));
        self.turns.len() < had
    }

    /// The turns as JSON, in which no text can pose as another turn.
    pub(super) fn shown(&self) -> Value {
        self.turns
            .iter()
            .map(|said| json!({"turn": said.turn, "role": said.role, "text": ends(&said.text)}))
            .collect()
    }

    /// The turn that holds `quote`, but for white space: the `claimed` one, or else the first.
    pub(super) fn source_of(&self, quote: &str, claimed: u32) -> Option<&Said> {
        let quote = Some(squeezed(quote)).filter(|quote| QUOTE_BYTES.contains(&quote.len()))?;
        let holding = self.turns.iter().filter(|said| squeezed(&said.text).contains(&quote));
        holding.min_by_key(|said| said.turn != claimed)
    }
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The start and the end of a text that is too long.
fn ends(text: &str) -> Cow<'_, str> {
    if text.len() <= TURN_BYTES {
        return text.into();
    }
    let head = text.floor_char_boundary(TURN_BYTES / 2);
    let tail = text.ceil_char_boundary(text.len() - TURN_BYTES / 2);
    format!("{} […] {}", &text[..head], &text[tail..]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(texts: &[&str]) -> Window {
        let said = |(turn, text): (u32, &&str)| Said {
            turn,
            at: None,
            role: Role::User,
            text: (*text).into(),
        };
        Window { turns: (1..).zip(texts).map(said).collect() }
    }

    #[test]
    fn a_quote_is_traced_to_the_turn_that_really_holds_it() {
        let window =
            window(&["hello there", "Money is\r\n  stored in cents.", "Yes, stored in cents."]);
        let source = |quote, claimed| window.source_of(quote, claimed).map(|said| said.turn);
        assert_eq!(source("Money is stored in cents", 1), Some(2));
        assert_eq!(source("stored in cents", 3), Some(3));
        assert_eq!(source("stored in dollars", 2), None);
        assert_eq!(source("hello there Money is", 1), None, "across two turns");
        assert_eq!(source("cents", 2), None, "too short to bear anything out");
    }

    #[test]
    fn the_gap_in_a_long_turn_cannot_be_quoted() {
        let window = window(&[&"é".repeat(TURN_BYTES)]);
        assert!(window.shown().to_string().len() <= TURN_BYTES + FRAME_BYTES);
        assert!(window.shown().to_string().contains("éééé […] éééé"));
        assert!(window.source_of("éééé […] éééé", 1).is_none());
    }
}
