//! What an API answered, and whether the model read all of the question and finished its answer.

use super::{Answer, Question};
use crate::{Error, Result, Service};

/// No server has a smaller context than this by default.
const SMALLEST_CONTEXT: u64 = 2_048;

/// Why a model stopped writing.
#[derive(PartialEq)]
pub(super) enum Stop<'a> {
    Finished,
    /// It reached the limit on its answer, or the end of its context.
    Length,
    /// It would not answer, for this reason.
    Declined(&'a str),
}

/// An API's reply, in the terms that all share.
pub(super) struct Completion<'a> {
    pub(super) text: &'a str,
    pub(super) stop: Stop<'a>,
    /// The tokens of the prompt, and those of the answer, if the service says.
    pub(super) read: Option<u64>,
    pub(super) written: Option<u64>,
}

impl Completion<'_> {
    pub(super) fn answer(
        self,
        service: &Service,
        question: &Question<'_>,
        room: u64,
    ) -> Result<Answer> {
        let tokens = self.read.into_iter().chain(self.written).reduce(u64::saturating_add);
        let too_long = |reason: String| Error::too_long(service, &reason, tokens.unwrap_or(0));
        if let Some(read) = self.read.filter(|&read| was_cut(question, read)) {
            return Err(too_long(format!("the server cut it to {read} tokens")));
        }
        match (self.stop, self.written) {
            (Stop::Finished, _) => Answer::from_text(service, self.text, tokens),
            (Stop::Declined(why), _) => {
                Err(Error::unusable(service, format!("it declined: {why}")))
            }
            // Servers differ by a few tokens in how they count up to the limit.
            (Stop::Length, Some(written)) if written < room - room / 20 => {
                Err(too_long(format!("it left room for an answer of only {written} tokens")))
            }
            (Stop::Length, _) => {
                Err(Error::OutOfRoom { service: service.to_string(), room, tokens })
            }
        }
    }
}

/// Whether a server that says it has `read` so many tokens has dropped some without a word.
///
/// Ollama's copy of OpenAI's API does that, and cannot be told not to. It shows in fewer tokens
/// than there were words, or in just as many as a context holds. A prompt that has such a length
/// by chance is only sent again in halves.
fn was_cut(question: &Question<'_>, read: u64) -> bool {
    let words = question.input.split_whitespace().count() as u64;
    (1..words).contains(&read) || (read >= SMALLEST_CONTEXT && read.is_power_of_two())
}
