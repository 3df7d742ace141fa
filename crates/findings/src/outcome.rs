//! How a piece of work ended.

use keepwell_model::text::{clip, one_line};
use serde::{Deserialize, Serialize};

use crate::change::Change;
use crate::cues::Plain;
use crate::exchange::{Exchange, Step, Verdict};
use crate::highlight::Remark;
use crate::piece::Piece;
use crate::prose::{self, Quote};
use crate::shell;
use crate::words::file_name;

const MAX_ASKED_BYTES: usize = 240;
const MAX_ENDING_BYTES: usize = 700;

/// What was agreed after an argument is a specification, and half of one is wrong.
const MAX_AGREED_BYTES: usize = 1_250;

const MAX_OBJECTION_BYTES: usize = 320;
const MAX_TURNED_DOWN_BYTES: usize = 160;
const MAX_PUSHBACKS: usize = 6;
const MAX_REMARKS: usize = 4;
const MAX_CHANGES: usize = 40;

/// How many changed files are named.
const MAX_NAMED: usize = 4;

/// What was asked, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// The start of the prompt.
    pub asked: Quote,
    /// The agent's last answer on it. There is none if the user had the last word.
    pub ending: Option<Quote>,
    /// Where the user pushed back, in order.
    pub pushbacks: Vec<Pushback>,
    /// What else the user stipulated and, if capture is on, what a model found worth keeping.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<Remark>,
    /// The files that were changed.
    pub changes: Vec<Change>,
    /// What became of it.
    pub status: Status,
}

/// The user's objection to something that the agent said or did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pushback {
    /// What the agent had said.
    pub turned_down: Option<Quote>,
    /// What the user said to it.
    pub objection: Quote,
}

/// What was seen to become of a piece of work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// Whether a commit followed its last change.
    pub committed: bool,
    /// Whether the tests passed, if they ran after its last change.
    pub tests_passed: Option<bool>,
    /// Whether it was undone, or the user stopped it, with nothing done after that.
    pub abandoned: bool,
}

impl Outcome {
    pub(crate) fn of(piece: &Piece<'_>) -> Option<Self> {
        let exchanges = &piece.exchanges;
        let opener = exchanges.iter().find(|it| !it.is_chore()).unwrap_or(&exchanges[0]);
        let prompt = opener.prompt?;
        let asked = prose::opening(&prompt.message.text, MAX_ASKED_BYTES);
        let argued = (1..exchanges.len()).filter(|&at| piece.objects(at));
        let mut pushbacks: Vec<_> =
            argued.map(|at| Pushback::of(&exchanges[at - 1], &exchanges[at])).collect();
        // The first says why the obvious way is wrong, and the last what holds.
        if pushbacks.len() > MAX_PUSHBACKS {
            pushbacks.drain(1..=pushbacks.len() - MAX_PUSHBACKS);
        }
        let max_bytes = if pushbacks.is_empty() { MAX_ENDING_BYTES } else { MAX_AGREED_BYTES };
        let ending = ending(piece).and_then(|exchange| exchange.answer).map(|answer| Quote {
            turn: answer.number,
            text: prose::condense(&answer.message.text, &prompt.message.text, max_bytes),
        });
        let mut changes = Change::of(exchanges.iter().flat_map(Exchange::edits));
        changes.truncate(MAX_CHANGES);
        let asked = Quote { turn: prompt.number, text: asked };
        let remarks = remarks(piece);
        Some(Self { asked, ending, pushbacks, remarks, changes, status: Status::of(piece) })
    }

    /// The outcome as lines for an agent, in about `max_bytes`. The ending is the last to be cut.
    pub fn describe(&self, max_bytes: usize) -> String {
        let asked = format!("Asked: {}", clip(&self.asked.text, (max_bytes / 6).max(100)));
        let facts = self.facts();
        let mut left = max_bytes.saturating_sub(asked.len() + facts.len());
        let ending = self.ending.as_ref().map(|ending| {
            let label = if self.pushbacks.is_empty() { "Ended" } else { "Agreed in the end" };
            format!("\n{label}: {}", clip(&ending.text, left.saturating_sub(20).max(100)))
        });
        let ending = ending.unwrap_or_else(|| "\nIt got no final answer.".into());
        left = left.saturating_sub(ending.len());
        let mut fits = |line: String| match left.checked_sub(line.len()) {
            Some(rest) => {
                left = rest;
                line
            }
            None => String::new(),
        };
        let mut objections = vec![String::new(); self.pushbacks.len()];
        for at in (0..objections.len()).take(1).chain((1..objections.len()).rev()) {
            objections[at] =
                fits(format!("\nThe user objected: {}", self.pushbacks[at].objection.text));
        }
        let first = self.pushbacks.first().filter(|_| !objections[0].is_empty());
        let turned_down = first.and_then(|first| first.turned_down.as_ref());
        let turned_down =
            turned_down.map(|it| fits(format!("\nTurned down, wholly or in part: {}", it.text)));
        let told = [&*asked, &objections.concat(), &ending].concat();
        let turns = self.pushbacks.iter().map(|it| it.objection.turn);
        let mut between: Vec<_> = turns.zip(objections).collect();
        for remark in self.remarks.iter().rev().filter(|it| !told.contains(&it.said.text)) {
            between.push((remark.said.turn, fits(format!("\n{}", remark.describe()))));
        }
        between.sort_by_key(|(turn, _)| *turn);
        let between = between.into_iter().map(|(_, line)| line).collect();
        [asked, turned_down.unwrap_or_default(), between, ending, facts].concat()
    }

    /// In a few lines, the decision in it: if the user overruled the agent, and said why.
    pub fn decision(&self) -> Option<String> {
        let is_reasoned = |it: &&Pushback| Plain::of(&it.objection.text).explains();
        let objection = &self.pushbacks.iter().rfind(is_reasoned)?.objection.text;
        let ending = self.ending.as_ref().filter(|_| !self.status.abandoned)?;
        let (asked, ending) = (clip(&self.asked.text, 100), clip(&ending.text, 200));
        Some(format!("Asked: {asked}\nThe user objected: {objection}\nAgreed in the end: {ending}"))
    }

    fn facts(&self) -> String {
        let mut facts = Vec::new();
        if !self.changes.is_empty() {
            let is_one = self.changes.len() <= 2;
            let named = self.changes.iter().take(MAX_NAMED);
            let named =
                named.map(|it| clip(if is_one { &it.path } else { file_name(&it.path) }, 80));
            let more = match self.changes.len().saturating_sub(MAX_NAMED) {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            facts.push(format!("Changed {}{more}.", Vec::from_iter(named).join(", ")));
        }
        let Status { committed, tests_passed, abandoned } = self.status;
        facts.extend(
            tests_passed.map(|it| if it { "Tests passed." } else { "Tests failed." }.into()),
        );
        facts.extend(committed.then(|| "Committed.".into()));
        facts.extend(abandoned.then(|| "Abandoned.".into()));
        if facts.is_empty() { String::new() } else { format!("\n{}", facts.join(" ")) }
    }
}

impl Pushback {
    fn of(before: &Exchange<'_>, next: &Exchange<'_>) -> Self {
        let objection = next.typed_text();
        let turned_down = before.answer.and_then(|answer| {
            let text = prose::closest(&answer.message.text, &objection, MAX_TURNED_DOWN_BYTES)?;
            Some(Quote { turn: answer.number, text })
        });
        let text = one_line(&objection, MAX_OBJECTION_BYTES);
        Self { turned_down, objection: Quote { turn: next.first_turn, text } }
    }
}

impl Status {
    fn of(piece: &Piece<'_>) -> Self {
        let (mut status, mut has_changes) = (Self::default(), false);
        for exchange in &piece.exchanges {
            let discards = exchange.typed.iter().any(|(_, plain)| plain.discards());
            for step in &exchange.steps {
                match step {
                    Step::Changed(_) => (status, has_changes) = (Self::default(), true),
                    Step::Ran(run) if has_changes && run.verdict != Verdict::Unknown => {
                        let passed = run.verdict == Verdict::Passed;
                        for action in shell::actions(&run.line) {
                            status.committed |= passed && action.is("git", "commit");
                            if action.runs_tests() {
                                status.tests_passed = Some(passed);
                            }
                        }
                    }
                    _ => {}
                }
            }
            // "Revert that and do this instead" leaves work that stands.
            let is_only_undoing =
                exchange.edits().next().is_none() || exchange.prompt_text().len() < 40;
            if has_changes && discards && is_only_undoing {
                status = Self { abandoned: true, ..Self::default() };
            }
        }
        let last = piece.exchanges.last();
        status.abandoned |= !status.committed
            && last
                .is_some_and(|last| last.was_stopped && last.answer.is_none() && !last.is_chore());
        status
    }
}

/// The last remarks of a piece, in order: the user's amendments, their answers to what the agent
/// asked once they had overruled it, and a model's highlights.
fn remarks(piece: &Piece<'_>) -> Vec<Remark> {
    let (mut remarks, mut is_contested) = (Vec::new(), false);
    for (at, exchange) in piece.exchanges.iter().enumerate().skip(1) {
        let answers = is_contested && piece.exchanges[at - 1].asks() && !piece.pushes_back[at];
        is_contested |= piece.overrules(at);
        let text = one_line(&exchange.typed_text(), MAX_OBJECTION_BYTES);
        if piece.amends[at] || (answers && !text.is_empty() && !exchange.is_chore()) {
            remarks.push(Remark { by_user: true, said: Quote { turn: exchange.first_turn, text } });
        }
    }
    for (_, remark) in piece.highlights() {
        if !remarks.iter().any(|it| it.said.text.contains(&remark.said.text)) {
            remarks.push(remark);
        }
    }
    remarks.sort_by_key(|remark| remark.said.turn);
    remarks.split_off(remarks.len().saturating_sub(MAX_REMARKS))
}

/// The exchange whose answer tells how the piece ended. "Committed." does not, and nothing that the
/// user went on to object to does.
fn ending<'p, 'a>(piece: &'p Piece<'a>) -> Option<&'p Exchange<'a>> {
    let mut ending: Option<&Exchange<'_>> = None;
    for (at, exchange) in piece.exchanges.iter().enumerate() {
        let says_as_much =
            |ending: &Exchange<'_>| exchange.answer_text().len() * 2 >= ending.answer_text().len();
        let is_work = match ending {
            None => true,
            Some(ending) if exchange.is_chore() && exchange.used_tools => {
                let had_changes = piece
                    .exchanges
                    .iter()
                    .any(|it| it.first_turn <= ending.first_turn && it.edits().next().is_some());
                exchange.edits().next().is_some() && (!had_changes || ending.asks())
            }
            Some(ending) => exchange.used_tools || ending.asks() || says_as_much(ending),
        };
        if piece.overrules(at) || (is_work && exchange.answer.is_some()) {
            ending = Some(exchange).filter(|it| it.answer.is_some());
        }
    }
    ending
}
