//! Where a whole session's work stands, for another agent to go on from.

use keepwell_model::handoff;
use keepwell_model::text::{clip, one_line};

use crate::change::Change;
use crate::cues::Plain;
use crate::exchange::{Exchange, Turn, Verdict};
use crate::fix::is_rerun;
use crate::piece::Piece;
use crate::prose::{self, Quote};
use crate::{Correction, Failure, Outcome, Plan, shell, words};

const MAX_GOAL_BYTES: usize = 2_000;
const MAX_QUOTE_BYTES: usize = 700;
const MAX_ENDING_BYTES: usize = 400;
const MAX_OUTPUT_BYTES: usize = 400;

/// Where a session's work stands. Each list is in the order of its turns.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkState {
    /// The first prompt that asks for something.
    pub goal: Option<Quote>,
    /// The prompts that overruled the agent or laid down a rule, and the goal's own rules.
    pub corrections: Vec<Quote>,
    /// The other prompts that say anything.
    pub requests: Vec<Quote>,
    /// How each piece of work ended, and what was turned down on the way.
    pub decisions: Vec<Quote>,
    /// The files that were changed.
    pub changed: Vec<String>,
    /// The agent's list of things to do.
    pub plan: Option<Plan>,
    /// The last command that failed, and what it printed.
    pub failure: Option<Quote>,
    /// What the agent said last.
    pub last_words: Option<Quote>,
}

impl WorkState {
    /// The state after a session's current turns, which are in order. It worked in `folder`.
    pub fn of(turns: &[Turn], folder: &str) -> Self {
        let pieces = Piece::all(Exchange::all(turns, folder));
        let exchanges = || pieces.iter().flat_map(|piece| &piece.exchanges);
        let changes = Change::of(exchanges().flat_map(Exchange::edits));
        let last_words = exchanges().flat_map(Exchange::said).next_back();
        let mut state = Self {
            decisions: pieces.iter().filter_map(Outcome::of).filter_map(decision).collect(),
            changed: changes.into_iter().map(|change| change.path).collect(),
            plan: Plan::of(turns),
            failure: last_failure(&pieces),
            last_words: last_words.map(|turn| quote(turn, MAX_QUOTE_BYTES)),
            ..Self::default()
        };
        pieces.iter().for_each(|piece| state.add_prompts(piece));
        state
    }

    fn add_prompts(&mut self, piece: &Piece<'_>) {
        let rules = Correction::all(piece);
        for (at, exchange) in piece.exchanges.iter().enumerate() {
            let is_own = |prompt: &&Turn| handoff::continued(&prompt.message.text).is_none();
            let Some(prompt) = exchange.prompt.filter(is_own) else { continue };
            let said = quote(prompt, MAX_QUOTE_BYTES);
            let rules = rules.iter().map(|it| &it.said).filter(|it| it.turn == prompt.number);
            let kept = one_line(&said.text, MAX_QUOTE_BYTES);
            if self.goal.is_none() && !exchange.is_chore() && !piece.overrules(at) {
                self.goal = Some(quote(prompt, MAX_GOAL_BYTES));
                self.corrections.extend(rules.cloned());
            } else if piece.overrules(at) || rules.clone().next().is_some() {
                // A rule may stand beyond where a long prompt was cut.
                let beyond = rules.filter(|rule| !kept.contains(&rule.text)).cloned();
                self.corrections.extend([said].into_iter().chain(beyond));
            } else if !only_assents(&said.text) {
                self.requests.push(said);
            }
        }
    }
}

/// Whether a prompt is no more than "yes" or "go on", which means nothing out of its place.
fn only_assents(prompt: &str) -> bool {
    const MAX_BYTES: usize = 20;
    let plain = Plain::of(prompt);
    prompt.len() <= MAX_BYTES
        && !plain.negates()
        && words::words(&plain.without_chores(), usize::MAX).is_empty()
}

fn quote(turn: &Turn, max_bytes: usize) -> Quote {
    Quote { turn: turn.number, text: clip(turn.message.text.trim(), max_bytes).into() }
}

fn decision(Outcome { asked, ending, pushbacks, status, .. }: Outcome) -> Option<Quote> {
    let turned_down = pushbacks.iter().filter_map(|pushback| pushback.turned_down.as_ref());
    let mut text: String =
        turned_down.map(|it| format!("\nTurned down, wholly or in part: {}", it.text)).collect();
    text.extend(ending.map(|ending| {
        let label = if pushbacks.is_empty() { "Ended" } else { "Agreed in the end" };
        format!("\n{label}: {}", prose::condense(&ending.text, &asked.text, MAX_ENDING_BYTES))
    }));
    text.extend(status.committed.then_some("\nCommitted."));
    text.extend(status.abandoned.then_some("\nAbandoned."));
    let lead = format!("Asked: {}", clip(&asked.text, 100));
    (!text.is_empty()).then(|| Quote { turn: asked.turn, text: lead + &text })
}

/// A search that finds nothing fails too, so only commands that do something count.
fn last_failure(pieces: &[Piece<'_>]) -> Option<Quote> {
    let exchanges = pieces.iter().flat_map(|piece| &piece.exchanges);
    let runs: Vec<_> = exchanges.flat_map(Exchange::runs).collect();
    let at = runs
        .iter()
        .rposition(|run| run.verdict == Verdict::Failed && !shell::actions(&run.line).is_empty())?;
    let (run, command) = (runs[at], shell::actions(&runs[at].line));

    let output = run.output.trim();
    let end = &output[output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_BYTES))..];
    let mut text = format!("`{}` failed:\n", one_line(&run.line, 200));
    if end.len() < output.len() {
        text.extend(Failure::of(&run.line, output).map(|failure| failure.line + "\n"));
        text.push('…');
    }
    text += end;
    if runs[at..].iter().any(|it| it.verdict == Verdict::Passed && is_rerun(&command, &it.line)) {
        text += "\nIt passed later.";
    }
    Some(Quote { turn: run.turn, text })
}
