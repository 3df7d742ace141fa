//! Whole Claude Code sessions with tool calls and times, for commands that read the archive.

use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// A session that is being made up. Its turns are a minute apart.
pub(crate) struct Transcript {
    id: String,
    cwd: String,
    day: u8,
    branch: Option<String>,
    lines: Vec<String>,
}

impl Transcript {
    /// The session `claude-code:ID`, held in `cwd` on a day of March 2026.
    pub(crate) fn new(id: &str, cwd: &Path, day: u8) -> Self {
        Self {
            id: id.into(),
            cwd: cwd.to_str().unwrap().into(),
            day,
            branch: None,
            lines: Vec::new(),
        }
    }

    pub(crate) fn on_branch(self, branch: &str) -> Self {
        Self { branch: Some(branch.into()), ..self }
    }

    pub(crate) fn prompt(self, text: &str) -> Self {
        self.line("user", json!(text))
    }

    pub(crate) fn answer(self, text: &str) -> Self {
        self.line("assistant", json!([{"type": "text", "text": text}]))
    }

    /// A tool's call and its result, which is a failure if it is `Err`.
    pub(crate) fn call(self, tool: &str, input: Value, result: Result<&str, &str>) -> Self {
        let (id, Ok(output) | Err(output)) = (format!("call-{}", self.lines.len()), result);
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": result.is_err()});
        self.line(
            "assistant",
            json!([{"type": "tool_use", "id": id, "name": tool, "input": input}]),
        )
        .line("user", json!([result]))
    }

    /// Writes it where Claude Code would.
    pub(crate) fn write(self, sandbox: &Sandbox) {
        sandbox.transcript(&self.id, self.lines.concat());
    }

    /// Writes it, and has Keepwell archive it.
    pub(crate) fn ingest(self, sandbox: &Sandbox) {
        self.write(sandbox);
        sandbox.run(&["ingest"]);
    }

    fn line(mut self, role: &str, content: Value) -> Self {
        let id = format!("{}-{}", self.id, self.lines.len());
        let mut message = json!({"role": role, "content": content});
        if role == "assistant" {
            message["id"] = json!(id);
            message["model"] = json!("claude-sonnet-4-5");
            message["usage"] = json!({"input_tokens": 1000, "output_tokens": 100});
        }
        let (hour, minute) = (9 + self.lines.len() / 60, self.lines.len() % 60);
        let at = format!("2026-03-{:02}T{hour:02}:{minute:02}:00Z", self.day);
        let line = json!({"type": role, "uuid": id, "sessionId": self.id, "cwd": self.cwd, "gitBranch": self.branch, "timestamp": at, "message": message});
        self.lines.push(format!("{line}\n"));
        self
    }
}
