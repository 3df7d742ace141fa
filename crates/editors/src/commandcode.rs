//! Command Code: a log for each session, of bare messages before 1.0 and of entries since.
//!
//! The editor converts an old log in place when it is opened, so one parser reads both.

use std::path::{Path, PathBuf};

use keepwell_model::{Header, Request, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::parser::Parser;
use crate::support::entries::Entries;
use crate::support::facts::{self, Facts};
use crate::support::{file, json};
use crate::{Checked, Editor, Format, Machine, Part, Resume, Scan, Source};

/// The endings of the logs beside a transcript.
const NOT_TRANSCRIPTS: &[&str] = &[".checkpoints.jsonl", ".prompts.jsonl"];

pub(crate) struct CommandCode;

impl Editor for CommandCode {
    fn id(&self) -> &'static str {
        "commandcode"
    }

    fn name(&self) -> &'static str {
        "Command Code"
    }

    fn checked(&self) -> Checked {
        Checked::Description
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        vec![machine.home.join(".commandcode/projects")]
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        let is_transcript = |name: &str| {
            name.ends_with(".jsonl") && !NOT_TRANSCRIPTS.iter().any(|end| name.ends_with(end))
        };
        for path in scan.expect(root, 2, is_transcript) {
            let beside = path.with_extension("meta.json");
            let source = Source::new(path, |path, _, sink| {
                let meta = file::optional_json(&path.with_extension("meta.json"));
                let log = Log { model: json::filled(&meta["model"]), entries: Entries::default() };
                sink.log(path, Part::main(file::stem(path), log))?;
                let header = Header { title: json::filled(&meta["title"]), ..Header::default() };
                facts::send(sink, file::stem(path), "meta", header, Vec::new())
            });
            scan.add(source.watching([beside]));
        }
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Log>(), Format::of::<Facts>()]
    }

    fn resume(&self, native: &str, _: &str) -> Resume {
        // Its usual name, `cmd`, is the shell on Windows.
        Resume::verified(&[if cfg!(windows) { "cmdc" } else { "cmd" }, "--resume", native])
    }
}

#[derive(Serialize, Deserialize)]
struct Log {
    /// The session's model, for messages that name none.
    model: Option<String>,
    entries: Entries,
}

impl Parser for Log {
    const FORMAT: &'static str = "commandcode/log";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        json::lines(text, out, |entry: Value, out| {
            let model = entry["model"].as_str().or(self.model.as_deref());
            out.header.saw_branch(json::string(&entry["gitBranch"]));
            self.entries.read(&entry, model, out);
            let usage = &entry["usage"];
            let tokens = Tokens {
                input: json::count(&usage["inputTokens"]),
                output: json::count(&usage["outputTokens"]),
                cache_read: json::count(&usage["cacheReadTokens"]),
                cache_write: json::count(&usage["cacheWriteTokens"]),
                cache_write_1h: json::count(&usage["cacheWriteTokens1h"]),
                reasoning: 0,
            };
            if tokens.total() > 0 {
                let request =
                    self.entries.request(&entry, model, tokens.with_cache_taken_from_input());
                out.charge([Request { reported_usd: usage["costUsd"].as_f64(), ..request }]);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use keepwell_model::Role;
    use serde_json::json;

    use super::*;
    use crate::testing::Home;

    #[test]
    fn bare_messages_are_read_and_the_logs_beside_them_are_not() {
        let home = Home::new();
        let prompt = json!({"id": "x", "role": "user", "content": "test it", "gitBranch": "fix"});
        home.write_lines(
            ".commandcode/projects/shop/a.prompts.jsonl",
            std::slice::from_ref(&prompt),
        );
        home.write(".commandcode/projects/shop/a.meta.json", r#"{"title": "Tests"}"#);
        home.write_lines(
            ".commandcode/projects/shop/a.jsonl",
            &[
                prompt,
                json!({"role": "assistant", "content": [{"type": "reasoning", "text": "hm"},
                    {"type": "tool-call", "toolCallId": "c", "toolName": "shell", "input": {"command": "make"}}]}),
                json!({"role": "tool", "content": [{"type": "tool-result", "toolCallId": "c",
                    "output": {"type": "error-text", "value": "no rule"}}]}),
            ],
        );
        let found = home.read(&CommandCode);
        assert_eq!(found.ids(), ["a"]);
        assert_eq!(
            found.turns("a"),
            [
                (Role::User, "test it"),
                (Role::Thinking, "hm"),
                (Role::ToolCall, r#"{"command":"make"}"#),
                (Role::ToolResult, "no rule"),
            ]
        );
        assert!(found.session("a").messages[3].tool.as_ref().unwrap().failed);
        assert_eq!(found.session("a").header.branches, ["fix"]);
        assert_eq!(
            found.strands[&("a".into(), "meta".into())].header.title.as_deref(),
            Some("Tests")
        );
    }

    #[test]
    fn an_entrys_input_includes_the_cache() {
        let home = Home::new();
        home.write_lines(
            ".commandcode/projects/shop/a.jsonl",
            &[
                json!({"type": "session", "version": 3, "id": "a", "cwd": "/shop"}),
                json!({"type": "message", "id": "1", "model": "anthropic/claude-opus-4-5",
                    "message": {"role": "assistant", "content": [{"type": "text", "text": "done"}]},
                    "usage": {"inputTokens": 100, "outputTokens": 5, "cacheReadTokens": 60,
                        "cacheWriteTokens": 30, "cacheWriteTokens1h": 20}}),
            ],
        );
        let found = home.read(&CommandCode);
        let Tokens { input, cache_read, cache_write, cache_write_1h, .. } = found.tokens("a");
        assert_eq!([input, cache_read, cache_write, cache_write_1h], [10, 60, 30, 20]);
        assert_eq!(found.turns("a"), [(Role::Assistant, "done")]);
    }
}
