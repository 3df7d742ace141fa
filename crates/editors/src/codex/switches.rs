//! Following the branch, which Codex records only as a thread begins.
//!
//! Git says when it has switched. That counts only as the output of a command that asked it to, in
//! the thread's own repository: any file that is read might say the same.

use keepwell_model::path::resolve;
use keepwell_model::{CommandField, Message, Role};
use serde::{Deserialize, Serialize};

use crate::recent::Recent;

const COMMANDS: [&str; 2] = ["git checkout ", "git switch "];
const REPORTS: [&str; 2] = ["Switched to a new branch '", "Switched to branch '"];

/// What is needed to tell a switch of branches.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Switches {
    /// The calls that may switch, and have not been answered.
    asked: Recent<8>,
    /// The folder that the thread works in.
    cwd: String,
}

impl Switches {
    /// Notes the thread's folder, unless it is empty.
    pub(super) fn saw_cwd(&mut self, cwd: &str) {
        if !cwd.is_empty() {
            cwd.clone_into(&mut self.cwd);
        }
    }

    /// The branch that the work is on after this turn, if the turn changes it.
    pub(super) fn follow<'a>(&mut self, turn: &'a Message) -> Option<&'a str> {
        let (call, text) = (turn.tool.as_ref()?.call_id.as_deref()?, turn.text.as_str());
        if turn.role == Role::ToolCall {
            if COMMANDS.iter().any(|it| text.contains(it)) && self.stays_here(turn) {
                self.asked.insert(&[call]);
            }
            return None;
        }
        self.asked.remove(&[call]).then_some(())?;
        let start = REPORTS.iter().filter_map(|it| Some(text.rfind(it)? + it.len())).max()?;
        let (branch, _) = text[start..].split_once('\'')?;
        Some(branch).filter(|branch| !branch.contains(char::is_whitespace))
    }

    /// Whether a call switches in the thread's folder, or above or below it.
    fn stays_here(&self, call: &Message) -> bool {
        let arguments = call.arguments().unwrap_or_default();
        let script = CommandField::find(&arguments).unwrap_or_else(|| call.text.clone());
        let switch = COMMANDS.iter().filter_map(|it| script.rfind(it)).max().unwrap_or(0);
        let moves = script[..switch].split(['&', ';', '|', '\n']).filter_map(|command| {
            let (before, to) = command.split_once("cd ")?;
            (!before.ends_with(char::is_alphanumeric)).then(|| to.trim().trim_matches(['"', '\'']))
        });
        let own = resolve("", &self.cwd);
        let mut folder = resolve(&self.cwd, arguments["workdir"].as_str().unwrap_or("."));
        for to in moves {
            folder = match to.strip_prefix("~/") {
                Some(rest) if own.ends_with(rest) => own.clone(),
                _ if self.cwd.is_empty() || to.starts_with(['~', '$', '-', '`']) => return false,
                _ => resolve(&folder.to_string_lossy(), to),
            };
        }
        folder.starts_with(&own) || own.starts_with(&folder)
    }
}
