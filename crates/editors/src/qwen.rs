//! Qwen Code: a log for each session. It began as a fork of Gemini CLI, and first kept that layout.

use std::path::{Path, PathBuf};

use keepwell_model::{Message, Request, Role, SkipKind, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::dialogue::{Dialogue, Link, Tree};
use crate::gemini_cli::{GeminiCli, function_response};
use crate::parser::Parser;
use crate::support::{file, json, tags};
use crate::{Checked, Editor, Format, Machine, Part, Resume, Scan, Source};

pub(crate) struct Qwen;

impl Editor for Qwen {
    fn id(&self) -> &'static str {
        "qwen"
    }

    fn name(&self) -> &'static str {
        "Qwen Code"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["QWEN_RUNTIME_DIR", "QWEN_HOME"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        vec![
            machine
                .path_var("QWEN_RUNTIME_DIR")
                .unwrap_or_else(|| machine.dir("QWEN_HOME", ".qwen")),
        ]
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        GeminiCli.scan(root, scan);
        for project in scan.subfolders(&root.join("projects")) {
            for path in scan.expect(&project.join("chats"), 2, |name| name.ends_with(".jsonl")) {
                scan.add(Source::new(path, |path, _, sink| {
                    sink.log(path, Part::main(file::stem(path), Log(None)))
                }));
            }
        }
    }

    fn formats(&self) -> Vec<Format> {
        [vec![Format::of::<Log>()], GeminiCli.formats()].concat()
    }

    fn resume(&self, native: &str, format: &str) -> Resume {
        match format {
            Log::FORMAT => Resume::unverified(&["qwen", "-r", native]),
            _ => Resume::Unknown,
        }
    }
}

/// A log, which knows nothing before its first line.
#[derive(Serialize, Deserialize)]
struct Log(Option<(Dialogue, Tree)>);

impl Parser for Log {
    const FORMAT: &'static str = "qwen/log";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let (dialogue, tree) = self.0.get_or_insert_default();
        json::lines(text, out, |record: Value, out| {
            let (at, model) = (json::time(&record["timestamp"]), record["model"].as_str());
            let origin = json::filled(&record["forkedFrom"]["sessionId"]);
            out.header.saw_cwd(json::string(&record["cwd"]));
            out.header.saw_branch(json::string(&record["gitBranch"]));
            let parent = record["parentUuid"].as_str();
            let link = record["uuid"].as_str().map(|id| Link { id, parent });
            let role = match json::keyword(&record["type"]).as_str() {
                "user" if matches!(json::string(&record["subtype"]), "notification" | "cron") => {
                    Role::Injected
                }
                "user" => Role::User,
                "assistant" => Role::Assistant,
                "tool_result" => Role::Injected,
                // Telemetry among these repeats the usage.
                "system" => {
                    let title = json::filled(&record["systemPayload"]["customTitle"]);
                    out.header.title = title.or(out.header.title.take());
                    return tree.follow(link, &[], dialogue, out);
                }
                "" => return out.skip(SkipKind::SchemaChanged, "a record has no type"),
                other => return out.skip(SkipKind::Unknown, other),
            };
            let parts = json::items(&record["message"]["parts"]).iter();
            let said: Vec<_> = parts.flat_map(|part| turns(part, role)).collect();
            tree.follow(link, &said, dialogue, out);
            dialogue.extend(said.into_iter().map(|turn| turn.at(at).by(model)), out);
            let tokens = tokens(&record["usageMetadata"]);
            if role == Role::Assistant && tokens.total() > 0 {
                let key = json::plain(record.get("uuid").unwrap_or(&record["timestamp"]));
                let mut request = Request::new(key, at, model, tokens);
                // A fork's copy has the time of its original, and must not take its place.
                request.claim += i64::from(origin.is_some());
                out.charge([request]);
            }
            out.header.forked_from = origin.or(out.header.forked_from.take());
        });
    }
}

fn turns(part: &Value, role: Role) -> Vec<Message> {
    let text = json::string(&part["text"]);
    if let Some(call) = part.get("functionCall") {
        let input = json::plain(&call["args"]);
        vec![Message::tool_call(json::string(&call["name"]), call["id"].as_str(), input)]
    } else if let Some(result) = function_response(part) {
        vec![result]
    } else if part["thought"] == true {
        vec![Message::new(Role::Thinking, text)]
    } else if role == Role::User {
        tags::split_prompt(text, &["system-reminder", "qwen:user-prompt-submit-context"]).into()
    } else {
        vec![Message::new(role, text)]
    }
}

fn tokens(usage: &Value) -> Tokens {
    let [input, answer, reasoning, total] =
        ["promptTokenCount", "candidatesTokenCount", "thoughtsTokenCount", "totalTokenCount"]
            .map(|name| json::count(&usage[name]));
    // Some providers count the thoughts within the answer, and only the total tells which.
    let apart = total > input.saturating_add(answer) || reasoning > answer;
    let output = answer.saturating_add(if apart { reasoning } else { 0 });
    let cache_read = json::count(&usage["cachedContentTokenCount"]);
    Tokens { input, output, cache_read, reasoning, ..Tokens::default() }
        .with_cache_taken_from_input()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Home;

    #[test]
    fn thoughts_are_added_to_the_output_only_where_the_total_says_so() {
        for (total, output) in [(120, 20), (125, 25)] {
            let usage = json!({"promptTokenCount": 100, "cachedContentTokenCount": 90,
                "candidatesTokenCount": 20, "thoughtsTokenCount": 5, "totalTokenCount": total});
            assert_eq!((tokens(&usage).input, tokens(&usage).output), (10, output));
        }
    }

    #[test]
    fn both_layouts_are_read() {
        let home = Home::new();
        let record =
            |kind, parts| json!({"type": kind, "cwd": "/shop", "message": {"parts": parts}});
        home.write_lines(
            ".qwen/projects/-shop/chats/new.jsonl",
            &[
                record("user", json!([{"text": "look"}])),
                record("assistant", json!([{"text": "hm", "thought": true}, {"functionCall": {"name": "ls", "args": "."}}])),
                record("tool_result", json!([{"functionResponse": {"response": {"output": "a.rs"}}}])),
                json!({"type": "system", "subtype": "ui_telemetry"}),
            ],
        );
        let old = json!({"sessionId": "old", "messages": [{"id": "1", "type": "qwen", "content": "Hello."}]});
        home.write(".qwen/tmp/0af3/chats/session-old.json", old.to_string());
        let found = home.read(&Qwen);
        assert_eq!(
            found.turns("new"),
            [
                (Role::User, "look"),
                (Role::Thinking, "hm"),
                (Role::ToolCall, "."),
                (Role::ToolResult, "a.rs")
            ]
        );
        assert_eq!(found.turns("old"), [(Role::Assistant, "Hello.")]);
    }
}
