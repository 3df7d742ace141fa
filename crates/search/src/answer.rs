//! The snippet of a session: the turn that matches, and beside it how that was answered.
//!
//! What matches a question best is mostly the same question, asked before. Its answer may be many
//! tool calls away, and share few words with it.

use std::ops::Range;

use keepwell_findings::{Body, Outcome};
use keepwell_model::text::clip;
use keepwell_model::{Role, SessionId};
use keepwell_store::{FindingFilter, Findings, Messages, SessionNum, Turn};

use crate::Result;
use crate::keywords::Keywords;
use crate::language::Language;
use crate::parse::ParsedQuery;
use crate::snippet::{Mark, Snippet, marks, plain};

/// How long a session's snippet is at most, in bytes.
const MAX_BYTES: usize = 600;

/// How much of that the matching turn gets, if there is an answer to show: as a question or a
/// tool's text, which only has to be recognised, and as a text that may itself be the answer.
const QUESTION_BYTES: usize = 150;
const STATEMENT_BYTES: usize = 340;

/// A prompt longer than this states more than it asks.
const MAX_QUESTION_BYTES: usize = 600;

/// How many of a session's findings are looked through.
const MAX_FINDINGS: usize = 100;

/// How much is shown of the call that followed a failure.
const CALL_BYTES: usize = 110;

/// How many turns before and after the match an answer may lie, and how many of them are weighed.
const TURNS_BEFORE: u32 = 4;
const TURNS_AFTER: u32 = 120;
const MAX_WEIGHED: usize = 30;

/// How much of each of those is searched for the query's words.
const WEIGHED_BYTES: usize = 3_000;

/// A shorter reply that more replies follow only says what the model is about to do.
const MIN_REPORT_BYTES: usize = 300;

/// What a reply is worth beside the share of the query that it has: for being there at all, and
/// for being the last before the user spoke again.
const ANY_REPLY: f32 = 0.1;
const LAST_REPLY: f32 = 0.2;

/// How much a reply to the prompt before or after counts.
const OTHER_EXCHANGE: f32 = 0.85;

/// A text states its point first. Its opening is shown unless another stretch has this much more
/// of the query: in an answer, and in the prompt or reply that matched.
const ANSWERS_OPENING: f32 = 0.6;
const MATCHES_OPENING: f32 = 0.3;

/// Makes the snippets of the sessions that one query found.
pub(crate) struct Answers<'a> {
    pub(crate) messages: Messages<'a>,
    pub(crate) findings: Findings<'a>,
    pub(crate) query: &'a ParsedQuery,
    pub(crate) keywords: &'a Keywords<'a>,
}

impl Answers<'_> {
    /// The snippet for a turn with an `exact` match, if any, and the turn that it quotes as the answer.
    pub(crate) fn snippet(
        &self,
        (session, id): (SessionNum, &SessionId),
        found: &Turn,
        exact: Option<Range<usize>>,
    ) -> Result<(Snippet, Option<u32>)> {
        let near = found.turn.saturating_sub(TURNS_BEFORE)..found.turn.saturating_add(TURNS_AFTER);
        let dialogue = self.messages.dialogue(session, found.replaced_in, near, MAX_WEIGHED)?;
        let answer = self.answer(found, &dialogue);

        let text = found.message.readable();
        let filter =
            FindingFilter { session: Some(id), turned_down: true, ..FindingFilter::default() };
        let findings = self.findings.list(filter, MAX_FINDINGS)?;
        let shown = [Some(found.turn), answer.map(|answer| answer.turn)];
        if let Some((agreed, turn)) = findings.iter().find_map(|it| match &it.body {
            Body::Outcome(outcome) => agreed(outcome, shown),
            _ => None,
        }) {
            let length = MAX_BYTES.saturating_sub(agreed.len()).max(QUESTION_BYTES);
            let line = self.stretch(&text, exact, length, 0.0) + &agreed;
            return Ok((
                Snippet::highlighted(clip(&line, MAX_BYTES).into(), self.query),
                Some(turn),
            ));
        }
        let (length, opening) = match found.message.role {
            Role::User if text.len() <= MAX_QUESTION_BYTES => (QUESTION_BYTES, 0.0),
            Role::User | Role::Assistant | Role::Summary => (STATEMENT_BYTES, MATCHES_OPENING),
            _ => (QUESTION_BYTES, 0.0),
        };
        let call = self.call_after_failure(session, found)?;
        let call = call.map(|call| format!(" → next call: {}", clip(&plain(&call), CALL_BYTES)));
        let call = call.unwrap_or_default();
        // A short answer leaves room for more of the match.
        let spare = answer.map_or(0, |it| it.message.text.len() + label(found, it).len());
        let length = length.max(MAX_BYTES.saturating_sub(spare + call.len()));
        let mut line = self.stretch(&text, exact, length, opening) + &call;
        if let Some(answer) = answer {
            line += label(found, answer);
            let length = MAX_BYTES.saturating_sub(line.len());
            line += &self.stretch(&answer.message.text, None, length, ANSWERS_OPENING);
        }
        Ok((Snippet::highlighted(line, self.query), answer.map(|answer| answer.turn)))
    }

    /// The reply that says most on the query, in the match's own exchange or one next to it.
    fn answer<'t>(&self, found: &Turn, dialogue: &'t [Turn]) -> Option<&'t Turn> {
        let is_prompt = |turn: &Turn| turn.message.role == Role::User;
        let (mut best, mut prompts) = (None, 0);
        for (position, turn) in dialogue.iter().enumerate() {
            prompts += usize::from(is_prompt(turn) && turn.turn > found.turn);
            let text = &turn.message.text;
            let is_last = dialogue.get(position + 1).is_none_or(is_prompt);
            if is_prompt(turn) || turn.turn == found.turn || prompts > 1 || text.trim().is_empty() {
                continue;
            }
            let weighed = &text[..text.floor_char_boundary(WEIGHED_BYTES)];
            let (terms, shares) = self.terms(weighed);
            let share = share(marks(weighed, &terms).iter(), &shares);
            let is_own = prompts == 0 && turn.turn > found.turn;
            // What the agent says on its way through other work, or to lead in a call, answers nothing.
            let is_step = text.trim_end_matches(['*', ' ', '\n']).ends_with(':')
                || (!is_own && !is_last && text.len() < MIN_REPORT_BYTES);
            if is_step || (!is_own && share == 0.0) {
                continue;
            }
            let worth = if is_last {
                share + ANY_REPLY + LAST_REPLY
            } else {
                (share + ANY_REPLY) * (text.len() as f32 / MIN_REPORT_BYTES as f32).min(1.0)
            };
            let worth = worth * if is_own { 1.0 } else { OTHER_EXCHANGE };
            if best.is_none_or(|(most, _)| worth > most) {
                best = Some((worth, turn));
            }
        }
        best.map(|(_, turn)| turn)
    }

    /// The input of the first tool that was called soon after a failed one.
    fn call_after_failure(&self, session: SessionNum, found: &Turn) -> Result<Option<String>> {
        const MAX_TURNS: u32 = 3;
        if found.message.role == Role::ToolResult
            && found.message.tool.as_ref().is_some_and(|tool| tool.failed)
        {
            for turn in (1..=MAX_TURNS).map(|step| found.turn.saturating_add(step)) {
                let next = self.messages.get(session, turn)?;
                match next.filter(|next| next.replaced_in == found.replaced_in) {
                    Some(next) if next.message.role == Role::ToolCall => {
                        return Ok(Some(next.message.readable().into_owned()));
                    }
                    Some(next) if next.message.role != Role::User => {}
                    _ => break,
                }
            }
        }
        Ok(None)
    }

    /// At most `length` bytes of `text` as one line: from the sentence with an `exact` match, or
    /// else from the one after which most of the query comes. The `opening` has that head start.
    fn stretch(
        &self,
        text: &str,
        exact: Option<Range<usize>>,
        length: usize,
        opening: f32,
    ) -> String {
        let start = match exact {
            _ if text.len() <= length => 0,
            Some(exact) if exact.end + "…".len() < length => 0,
            Some(exact) => {
                sentence_start(text, exact.start, length.saturating_sub(exact.len()) / 2)
            }
            None => self.best_start(text, length, opening),
        };
        // Indentation and colours take up bytes that the line will not have.
        let end = text.floor_char_boundary(start.saturating_add(4 * length));
        let (before, after) = (&text[..start], &text[end..]);
        let ellipsis = |rest: &str| if rest.trim().is_empty() { "" } else { "…" };
        let line = format!("{}{}{}", ellipsis(before), plain(&text[start..end]), ellipsis(after));
        clip(&line, length).into_owned()
    }

    fn best_start(&self, text: &str, length: usize, opening: f32) -> usize {
        let (terms, shares) = self.terms(text);
        let marks = marks(text, &terms);
        // The words have to come early, so that what is said of them fits too.
        let worth = |start: usize| {
            let rest = &marks[marks.partition_point(|mark| mark.range.end <= start)..];
            share(rest.iter().take_while(|it| it.range.start < start + length * 7 / 10), &shares)
        };
        let mut best = (worth(0) + opening, 0);
        for start in marks.iter().map(|mark| sentence_start(text, mark.range.start, length / 2)) {
            let worth = worth(start);
            if worth > best.0 {
                best = (worth, start);
            }
        }
        best.1
    }

    /// The terms of the query that `text` may have, and the share of the query that each is.
    fn terms(&self, text: &str) -> (Vec<&str>, Vec<f32>) {
        let language = Language::of(text);
        let each = self.keywords.clauses.iter().enumerate().flat_map(|(bit, clause)| {
            let share = self.keywords.coverage(1 << bit) / clause.terms().count().max(1) as f32;
            clause.terms_in(language).map(move |term| (term, share))
        });
        each.unzip()
    }
}

/// What to show in place of an answer, if one of the turns to be `shown` is a reply that the user
/// objected to: the objection, and how the work ended. With it comes the last turn that it quotes.
fn agreed(outcome: &Outcome, shown: [Option<u32>; 2]) -> Option<(String, u32)> {
    let pushback = outcome.pushbacks.iter().find(|pushback| {
        pushback.turned_down.as_ref().is_some_and(|reply| shown.contains(&Some(reply.turn)))
    })?;
    let objection = &pushback.objection;
    let objected = format!(" → user objected: {}", clip(&objection.text, QUESTION_BYTES));
    Some(match outcome.ending.as_ref().filter(|ending| ending.turn > objection.turn) {
        Some(ending) => {
            (format!("{objected} → assistant, in the end: {}", ending.text), ending.turn)
        }
        None => (objected, objection.turn),
    })
}

/// What stands between the match and its answer, so that no words seem to be another speaker's.
fn label(found: &Turn, answer: &Turn) -> &'static str {
    if answer.turn < found.turn { " ← assistant, before: " } else { " → assistant: " }
}

/// The share of the query that some marks make up. Each term counts once.
fn share<'a>(marks: impl Iterator<Item = &'a Mark>, shares: &[f32]) -> f32 {
    let mut left = shares.to_vec();
    marks.map(|mark| std::mem::take(&mut left[mark.term])).sum()
}

/// Where the sentence or line around `at` begins. If that is more than `reach` before it, where a
/// word begins.
fn sentence_start(text: &str, at: usize, reach: usize) -> usize {
    let from = text.ceil_char_boundary(at.saturating_sub(reach));
    let before = &text.as_bytes()[from..at];
    let ends_sentence = |pair: &[u8]| matches!(pair, [_, b'\n'] | [b'.' | b'!' | b'?', b' ']);
    match before.windows(2).rposition(ends_sentence) {
        Some(end) => from + end + 2,
        None if from == 0 => 0,
        None => before.iter().position(u8::is_ascii_whitespace).map_or(from, |it| from + it + 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stretch_starts_with_its_sentence_or_else_with_a_word() {
        let text = "Één. The proxy repeats it\nso the hook fires twice";
        let from = |word, reach| &text[sentence_start(text, text.find(word).unwrap(), reach)..];
        assert!(from("repeats", 40).starts_with("The proxy"));
        assert!(from("twice", 40).starts_with("so the hook"));
        assert!(from("twice", 9).starts_with("fires"));
        assert_eq!(from("n.", 40), text);
    }
}
