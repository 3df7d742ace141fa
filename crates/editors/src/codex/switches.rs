//! Following the branch, which Codex records only as a thread begins.
//!
//! Git says when it has switched. That counts only as the output of a command that asked it to, in
//! the folder where the command began: any file that is read might say the same.

use keepwell_model::{Message, Role};
use serde::{Deserialize, Serialize};

use crate::recent::Recent;

const COMMANDS: [&str; 2] = ["git checkout ", "git switch "];
const REPORTS: [&str; 2] = ["Switched to a new branch '", "Switched to branch '"];

/// The calls that may switch branches, and have not been answered.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Switches(Recent<8>);

impl Switches {
    /// The branch that the work is on after this turn, if the turn changes it.
    pub(super) fn follow<'a>(&mut self, turn: &'a Message) -> Option<&'a str> {
        let (call, text) = (turn.tool.as_ref()?.call_id.as_deref()?, turn.text.as_str());
        if turn.role == Role::ToolCall {
            if COMMANDS.iter().any(|it| text.contains(it)) && !text.contains("cd ") {
                self.0.insert(&[call]);
            }
            return None;
        }
        self.0.remove(&[call]).then_some(())?;
        let start = REPORTS.iter().filter_map(|it| Some(text.rfind(it)? + it.len())).max()?;
        let (branch, _) = text[start..].split_once('\'')?;
        Some(branch).filter(|branch| !branch.contains(char::is_whitespace))
    }
}
