//! The user's own Codex login, through a headless call with as few tools as Codex allows.

use std::path::PathBuf;
use std::{fs, io};

use serde_json::{Value, json};

use super::program::{self, Ended};
use super::{Answer, Llm, Question, TIMEOUT, total};
use crate::{Error, Result};

/// No transcript, no MCP server or other setting of the user's, and no way to write.
const LOCKED_DOWN: [&str; 11] = [
    "exec",
    "--json",
    "--ephemeral",
    "--ignore-user-config",
    "--ignore-rules",
    "--skip-git-repo-check",
    "--sandbox=read-only",
    "--config=web_search=\"disabled\"",
    "--config=project_doc_max_bytes=0",
    "--config=agents.enabled=false",
    "--config=skills.include_instructions=false",
];

/// The features that bring hooks, tools or context of their own.
const FEATURES: [&str; 12] = [
    "apps",
    "goals",
    "hooks",
    "image_generation",
    "memories",
    "multi_agent",
    "plugins",
    "shell_tool",
    "sleep_tool",
    "tool_suggest",
    "unified_exec",
    "view_image",
];

/// The `codex` program.
pub struct Codex {
    /// Its path, or a name to find on `PATH`.
    pub program: PathBuf,
    /// A model, if not its default.
    pub model: Option<String>,
}

impl Codex {
    /// Whether it is installed and says that it has a login or a key.
    pub fn is_logged_in(&self) -> bool {
        program::query(&self.program, &["login", "status"]).is_some()
    }

    fn run(&self, question: &Question<'_>) -> io::Result<Ended> {
        let files = tempfile::tempdir()?;
        let (instructions, schema) =
            (files.path().join("task.md"), files.path().join("schema.json"));
        fs::write(&instructions, question.instructions)?;
        fs::write(&schema, question.schema.to_string())?;
        // Codex refuses to disable a feature that it does not have, and each version has others.
        let listed = program::query(&self.program, &["features", "list"]);
        let has = |feature: &&&str| {
            let names_it = |line: &str| line.split_whitespace().next() == Some(**feature);
            listed.as_ref().is_none_or(|listed| listed.lines().any(names_it))
        };
        let mut command = keepwell_system::command(&self.program);
        command
            .args(LOCKED_DOWN)
            .args(FEATURES.iter().filter(has).map(|feature| format!("--disable={feature}")))
            .args(self.model.iter().map(|model| format!("--model={model}")))
            // A string of JSON is one of TOML as well.
            .arg(format!(
                "--config=model_instructions_file={}",
                json!(instructions.to_string_lossy())
            ))
            .arg("--output-schema")
            .arg(schema)
            .arg("-");
        program::run(&mut command, question.input, TIMEOUT)
    }
}

impl Llm for Codex {
    fn ask(&self, question: &Question<'_>, _: u64) -> Result<Answer> {
        let ended = self
            .run(question)
            .map_err(|error| Error::unreachable(self.program.display(), error))?;
        parse(&ended.output, &ended.errors)
    }
}

/// The output is an event on each line.
fn parse(output: &str, errors: &str) -> Result<Answer> {
    let events: Vec<Value> =
        output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let last = |kind: &str| events.iter().rfind(|event| event["type"] == kind);
    let Some(completed) = last("turn.completed") else {
        let failure = last("turn.failed").and_then(|event| event["error"]["message"].as_str());
        return Err(Error::refused("codex", failure.unwrap_or(errors)));
    };
    let message = events.iter().rfind(|event| event["item"]["type"] == "agent_message");
    let text = message.and_then(|event| event["item"]["text"].as_str()).unwrap_or_default();
    Answer::from_text("codex", text, total(&completed["usage"], &["input_tokens", "output_tokens"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_message_is_the_answer_and_a_failure_is_quoted() {
        let says = |text| json!({"type": "item.completed", "item": {"type": "agent_message", "text": text}});
        let usage = json!({"input_tokens": 5, "cached_input_tokens": 4, "output_tokens": 2});
        let done = json!({"type": "turn.completed", "usage": usage});
        let output = format!("{}\n{}\n{done}\n", says("Let me see."), says(r#"{"ok": 1}"#));
        assert_eq!(
            parse(&output, "").unwrap(),
            Answer { value: json!({"ok": 1}), tokens: Some(7) }
        );

        let error = |output: &str, errors| parse(output, errors).unwrap_err().to_string();
        let failed = json!({"type": "turn.failed", "error": {"message": "Log in"}});
        assert_eq!(error(&failed.to_string(), "noise"), "codex refused: Log in");
        assert_eq!(error("", "unknown flag\n"), "codex refused: unknown flag");
    }
}
