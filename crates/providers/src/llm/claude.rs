//! The user's own Claude Code login, through a headless call that can do nothing but answer.

use std::path::PathBuf;

use serde_json::Value;

use super::anthropic::USAGE;
use super::{Answer, Llm, Question, TIMEOUT, program, total};
use crate::{Error, Result};

/// No hooks, tools, MCP servers, project instructions or transcript. So the call cannot act on
/// what it reads, and leaves nothing for Keepwell to archive and capture in turn.
const LOCKED_DOWN: [&str; 7] = [
    "-p",
    "--safe-mode",
    "--tools",
    "",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
];

/// The `claude` program.
pub struct ClaudeCode {
    /// Its path, or a name to find on `PATH`.
    pub program: PathBuf,
    /// A model or alias, such as `haiku`.
    pub model: String,
}

impl ClaudeCode {
    /// Whether it is installed and says that it has a login or a key.
    pub fn is_logged_in(&self) -> bool {
        // A version that lacks the command would take plain words for a prompt, but not the flag.
        let status = program::query(&self.program, &["auth", "status", "--json"]);
        let status = status.and_then(|status| serde_json::from_str::<Value>(&status).ok());
        status.is_some_and(|status| status["loggedIn"] == true)
    }
}

impl Llm for ClaudeCode {
    fn ask(&self, question: &Question<'_>, _: u64) -> Result<Answer> {
        let mut command = keepwell_system::command(&self.program);
        command
            .args(LOCKED_DOWN)
            .args(["--system-prompt", question.instructions, "--model", &self.model])
            .args(["--output-format", "json", "--json-schema", &question.schema.to_string()]);
        let ended = program::run(&mut command, question.input, TIMEOUT)
            .map_err(|error| Error::unreachable(self.program.display(), error))?;
        parse(&ended.output, &ended.errors)
    }
}

/// The exit status says little: it is 0 even when the model never gave a structured answer.
fn parse(output: &str, errors: &str) -> Result<Answer> {
    let mut result = match serde_json::from_str(output) {
        Ok(result @ Value::Object(_)) => result,
        // With `verbose` in the user's settings, every message is printed and the result is last.
        Ok(Value::Array(mut messages)) if messages.last().is_some_and(Value::is_object) => {
            messages.remove(messages.len() - 1)
        }
        _ => return Err(Error::refused("claude", &format!("{errors} {output}"))),
    };
    let tokens = total(&result["usage"], &USAGE);
    match result["structured_output"].take() {
        value @ Value::Object(_) => Ok(Answer { value, tokens }),
        _ => {
            let text = result["result"].as_str().or(result["subtype"].as_str()).unwrap_or(errors);
            if result["is_error"] == true {
                Err(Error::refused("claude", text))
            } else {
                Answer::from_text("claude", text, tokens)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_structured_output_is_the_answer() {
        let result = json!({"structured_output": {"ok": 1}, "usage": {"input_tokens": 5, "output_tokens": 2}});
        for output in [json!([{"type": "system"}, result]), result] {
            assert_eq!(
                parse(&output.to_string(), "").unwrap(),
                Answer { value: json!({"ok": 1}), tokens: Some(7) }
            );
        }
    }

    #[test]
    fn anything_else_is_quoted_as_the_reason() {
        let error = |output: &str, errors| parse(output, errors).unwrap_err().to_string();
        assert_eq!(
            error(r#"{"is_error": true, "result": "Not logged in"}"#, ""),
            "claude refused: Not logged in"
        );
        assert!(
            error(r#"{"subtype": "success", "result": "Run /login"}"#, "")
                .ends_with("it said: Run /login")
        );
        assert_eq!(error("", "unknown option\n"), "claude refused: unknown option");
    }
}
