//! What fixed an error the last time that it was seen.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use keepwell_memory::Memories;
use keepwell_model::text::one_line;
use keepwell_model::{Message, Role};
use keepwell_search::{Item, Query, SessionHit};

use super::overlap::Topic;
use super::{Relevant, Subject, action};
use crate::{Listener, Recall, Result};

/// What the line that names an error says, in lower case.
const SIGNS: &[&str] = &[
    "error",
    "err!",
    "exception",
    "fatal",
    "panicked",
    "cannot",
    "can't",
    "could not",
    "unable to",
    "not found",
    "no such",
    "denied",
    "refused",
    "failed",
];

/// A line with fewer words than this, such as `Build failed`, could be any error.
const MIN_WORDS: usize = 3;

/// How many turns after an error its fix is looked for.
const FIXED_WITHIN: usize = 40;

/// How many of the steps towards a fix are told: the last ones.
const MAX_STEPS: usize = 4;

impl Recall<'_> {
    pub(super) fn about_failure(&self, listener: &Listener, output: &str) -> Result<Vec<Relevant>> {
        let Some(line) = error_line(output) else { return Ok(Vec::new()) };
        // The archive has it redacted.
        let line = self.redactor.tool_text(line);
        let mut relevant = self.memories_on(listener, &Topic::of(&line))?;
        relevant.truncate(2);

        let error = likeness(&line);
        let query = Query {
            roles: vec![Role::ToolResult],
            each_turn: true,
            limit: 6,
            ..listener.query(&line)
        };
        let mut best: Option<(Box<SessionHit>, Sequel)> = None;
        for found in Memories::new(self.workspace).search(&query)?.results {
            let Item::Session(hit) = found.item else { continue };
            if listener.ignores(&hit) {
                continue;
            }
            if let Some(sequel) = self.sequel(&hit, &error)?
                && best
                    .as_ref()
                    .is_none_or(|(old, its)| (sequel.passed, hit.at) > (its.passed, old.at))
            {
                best = Some((hit, sequel));
            }
        }
        relevant.extend(best.map(|(hit, sequel)| Relevant {
            subject: Subject::Turn { cite: hit.cite, at: hit.at, text: sequel.account() },
            why: "the same error".into(),
        }));
        Ok(relevant)
    }

    /// What followed a turn, if a command failed there with this error and anything was done about it.
    fn sequel(&self, hit: &SessionHit, error: &str) -> Result<Option<Sequel>> {
        let (messages, turn) = (self.store.messages(self.access), hit.cite.turn);
        let Some(session) = self.store.sessions(self.access).get(&hit.id)? else { return Ok(None) };
        let is_same =
            messages.get(session.num, turn)?.is_some_and(|it| has_error(&it.message.text, error));
        let call = messages.last_by(session.num, Role::ToolCall, turn)?.filter(|_| is_same);
        let Some(command) = call.and_then(|call| action::command(&call.message)) else {
            return Ok(None);
        };
        let mut sequel = Sequel { command, ..Sequel::default() };
        self.turns_after(hit, FIXED_WITHIN, |turn| sequel.follow(turn.message, error))?;
        Ok((!sequel.steps.is_empty()).then_some(sequel))
    }
}

/// What an agent did after a command had failed.
#[derive(Default)]
struct Sequel {
    command: String,
    /// The calls whose results have not come yet.
    running: VecDeque<Message>,
    /// What was done, and worked, since the error was last seen.
    steps: Vec<String>,
    /// Whether the same command then succeeded.
    passed: bool,
    /// What the agent said last.
    remark: Option<String>,
}

impl Sequel {
    fn follow(&mut self, message: Message, error: &str) -> ControlFlow<()> {
        match message.role {
            Role::Assistant => self.remark = Some(one_line(&message.text, 240)),
            Role::User if !self.steps.is_empty() => return ControlFlow::Break(()),
            Role::ToolCall if self.passed => return ControlFlow::Break(()),
            Role::ToolCall => self.running.push_back(message),
            Role::ToolResult => {
                if let Some(call) = self.running.pop_front() {
                    self.outcome(&call, &message, error);
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn outcome(&mut self, call: &Message, result: &Message, error: &str) {
        let command = action::command(call);
        let is_rerun = command.as_ref() == Some(&self.command);
        if is_rerun && has_error(&result.text, error) {
            self.steps.clear();
        } else if result.tool.as_ref().is_some_and(|tool| tool.failed) {
            // A step that failed fixed nothing.
        } else if is_rerun {
            self.passed = true;
        } else {
            let changed = call.touches().into_iter().filter(|touch| touch.changed);
            self.steps
                .extend(changed.map(|touch| format!("changed {}", one_line(&touch.path, 100))));
            self.steps.extend(
                command
                    .filter(|line| action::acts(line))
                    .map(|line| format!("ran `{}`", one_line(&line, 120))),
            );
            self.steps.dedup();
        }
    }

    fn account(&self) -> String {
        let steps = self.steps[self.steps.len().saturating_sub(MAX_STEPS)..].join(", ");
        let outcome = if self.passed { "It then passed" } else { "It was not seen to pass" };
        let command = one_line(&self.command, 80);
        let remark = self.remark.as_ref().map(|remark| format!("\nThe agent said: {remark}"));
        format!(
            "`{command}` had the same error. The agent {steps}. {outcome}.{}",
            remark.unwrap_or_default()
        )
    }
}

/// The first line of a tool's output that names an error.
fn error_line(output: &str) -> Option<&str> {
    let lines = output.lines().map(|line| line.trim().trim_start_matches("Output: "));
    lines.filter(|line| line.len() <= 400).find(|line| {
        let plain = line.to_lowercase();
        // A traceback quotes the code that raised, before it says what was raised.
        let is_code = plain.starts_with("raise ")
            || plain.starts_with("throw ")
            || plain.starts_with("file \"");
        let is_summary = plain.contains("exit code")
            || plain.contains(" 0 failed")
            || plain.contains(" 0 errors");
        SIGNS.iter().any(|sign| plain.contains(sign))
            && !is_code
            && !is_summary
            && line.split_whitespace().count() >= MIN_WORDS
    })
}

/// A line without what differs from one run to the next: spacing, and line numbers, ports and times.
fn likeness(line: &str) -> String {
    let mut plain = String::new();
    for word in line.split(|c: char| !c.is_alphanumeric()) {
        if !word.starts_with(|c: char| c.is_ascii_digit()) {
            plain.push_str(word);
        }
    }
    plain
}

/// Some editors keep a tool's output as JSON, in which the lines run together.
fn has_error(output: &str, error: &str) -> bool {
    likeness(output).contains(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_that_names_the_error_is_found() {
        let python = "Exit code 1\nTraceback (most recent call last):\n  File \"a.py\", line 3, in errors\n    raise KeyError(name) from None\nKeyError: no 'DB_URL'";
        assert_eq!(error_line(python), Some("KeyError: no 'DB_URL'"));
        assert_eq!(error_line("test result: ok. 3 passed; 0 failed"), None);
        assert_eq!(error_line("Build failed"), None);
    }

    #[test]
    fn numbers_do_not_make_another_error_but_names_do() {
        let error = likeness("error[E0432]: no module `pay` at src/a.rs:12:5");
        assert!(has_error("x\nerror[E0432]: no module `pay` at src/a.rs:40:1\ny", &error));
        assert!(!has_error("error[E0432]: no module `cart` at src/a.rs:12:5", &error));
    }
}
