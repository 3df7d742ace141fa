//! What was done between a command's failure and its being seen to pass.

use keepwell_model::Time;
use keepwell_model::text::one_line;
use serde::{Deserialize, Serialize};

use crate::exchange::{Run, Step, Verdict};
use crate::failure::Failure;
use crate::piece::Piece;
use crate::prose::{self, Quote};
use crate::shell::{self, Invocation};

/// With more steps than this between failure and pass, which of them helped is anyone's guess.
const MAX_STEPS: usize = 4;

/// How many steps after a failure its pass is looked for.
const MAX_DISTANCE: usize = 60;

/// A failure, and what was done before the same command passed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fix {
    /// The turn in which the command was run and failed.
    pub turn: u32,
    /// The command.
    pub command: String,
    /// What went wrong.
    pub failure: Failure,
    /// The commands that were run next.
    pub ran: Vec<String>,
    /// The files that were changed.
    pub changed: Vec<String>,
    /// The line that passed, if it ran the command in another way: with a variable, or in a folder.
    pub passed_as: Option<String>,
    /// What the agent made of the failure.
    pub remark: Option<Quote>,
}

impl Fix {
    pub(crate) fn all(piece: &Piece<'_>) -> Vec<(Self, Option<Time>)> {
        let steps: Vec<_> = piece.exchanges.iter().flat_map(|exchange| &exchange.steps).collect();
        let of = |(at, step): (usize, &&Step<'_>)| match step {
            Step::Ran(run) if run.verdict == Verdict::Failed => {
                let end = steps.len().min(at + 1 + MAX_DISTANCE);
                Some((Self::of(run, &steps[at + 1..end])?, run.at))
            }
            _ => None,
        };
        steps.iter().enumerate().filter_map(of).collect()
    }

    fn of(failed: &Run<'_>, after: &[&Step<'_>]) -> Option<Self> {
        // A script that is written out each time is not the same command twice.
        if failed.line.contains("<<") && !failed.line.contains("git commit") {
            return None;
        }
        let command = shell::actions(&failed.line);
        let mut reruns = after.iter().enumerate().filter_map(|(at, step)| match step {
            Step::Ran(run) if run.verdict != Verdict::Unknown && is_rerun(&command, &run.line) => {
                Some((at, run))
            }
            _ => None,
        });
        let (end, next) = reruns.next()?;
        let pass = [next]
            .into_iter()
            .chain(reruns.map(|it| it.1))
            .find(|it| it.verdict == Verdict::Passed)?;
        let failure = Failure::of(&failed.line, failed.output)?;
        // What is printed when the command passes is only noise.
        if pass.output.contains(failure.line.trim_end_matches('…')) {
            return None;
        }
        if next.verdict == Verdict::Failed
            && Failure::of(&next.line, next.output).is_none_or(|it| it.overlaps(&failure))
        {
            return None;
        }
        let (mut ran, mut changed, mut remark) = (Vec::new(), Vec::new(), None);
        for step in &after[..end] {
            match step {
                Step::Said(turn) if remark.is_none() => {
                    let text = prose::condense(&turn.message.text, &failure.line, 240);
                    remark = Some(Quote { turn: turn.number, text });
                }
                Step::Changed(edit) if !changed.contains(&edit.path) => {
                    changed.push(edit.path.clone())
                }
                Step::Ran(run) if run.verdict == Verdict::Passed => {
                    let actions = shell::actions(&run.line);
                    // A pass on other code shows only that the failure came with the changes.
                    if actions.iter().any(|action| action.is("git", "stash switch")) {
                        return None;
                    }
                    if actions.iter().any(|action| !action.runs_tests()) {
                        ran.push(one_line(&run.line, 140));
                    }
                }
                _ => {}
            }
        }
        ran.dedup();
        let is_other_way = ran.is_empty()
            && changed.is_empty()
            && next.verdict == Verdict::Passed
            && launch(&next.line) != launch(&failed.line);
        let passed_as = is_other_way.then(|| one_line(&pass.line, 160));
        let steps = ran.len() + changed.len() + usize::from(is_other_way);
        let command = one_line(&failed.line, 120);
        (1..=MAX_STEPS).contains(&steps).then_some(Self {
            turn: failed.turn,
            command,
            failure,
            ran,
            changed,
            passed_as,
            remark,
        })
    }

    /// Whether this is the failure that it fixed. An edit fixes it only in the same files.
    pub fn cures(&self, failure: &Failure) -> bool {
        self.failure.is_like(failure, self.changed.is_empty())
    }

    /// Whether this command line takes one of its steps.
    pub fn is_followed_by(&self, line: &str) -> bool {
        let taken = shell::actions(line);
        let is_taken = |step: &String| shell::actions(step).iter().any(|it| taken.contains(it));
        self.ran.iter().any(is_taken)
            || self.passed_as.as_ref().is_some_and(|it| launch(it) == launch(line))
    }

    /// The fix as lines for an agent.
    pub fn describe(&self) -> String {
        let changed = self.changed.iter().map(|path| format!("changed {}", one_line(path, 100)));
        let steps: Vec<_> =
            changed.chain(self.ran.iter().map(|line| format!("ran `{line}`"))).collect();
        let mut text = format!("`{}` failed with: {}\nIt passed", self.command, self.failure.line);
        text.extend(self.passed_as.iter().map(|line| format!(" as `{line}`")));
        if !steps.is_empty() {
            text += &format!(" after the agent {}", steps.join(", "));
        }
        text.push('.');
        text.extend(self.remark.iter().map(|remark| format!("\nThe agent said: {}", remark.text)));
        text
    }
}

/// Whether a line runs `command` again, perhaps with another program in front or without one.
pub(crate) fn is_rerun(command: &[Invocation<'_>], line: &str) -> bool {
    let again = shell::actions(line);
    let is_same = |a: &Invocation<'_>, b: &Invocation<'_>| {
        let wraps = |a: &[&str], b: &[&str]| b.len() > 1 && a.ends_with(b);
        a == b || wraps(&a.words, &b.words) || wraps(&b.words, &a.words)
    };
    !command.is_empty() && command.iter().all(|it| again.iter().any(|other| is_same(it, other)))
}

/// A line up to where its output is sent.
fn launch(line: &str) -> &str {
    let end = [" 2>", " |", " >"].iter().filter_map(|mark| line.find(mark)).min();
    line[..end.unwrap_or(line.len())].trim()
}
