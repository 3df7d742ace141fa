//! The log that Pi, Command Code and Droid share: a header line, then a typed entry on each line.
//!
//! Entries form a tree that keeps abandoned branches. They are read in the order they were written,
//! since what was said on a branch, and what it cost, is history too, and a branch that the user
//! left is reported as rewound.

use std::path::Path;

use keepwell_model::{Message, Request, Role, SkipKind, Time, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{anthropic, file, json};
use crate::dialogue::{Dialogue, Link, Tree};

/// What these editors put into a prompt.
const WRAPPERS: &[&str] = &["system-reminder", "system-notification", "skill"];

/// Entries that hold nothing anyone said.
const BOOKKEEPING: &[&str] = &[
    "custom",
    "effort_change",
    "label",
    "mode_change",
    "model_change",
    "session_end",
    "thinking_level_change",
    "todo_state",
];

/// How far a log has been read.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Entries {
    started: Option<Time>,
    dialogue: Dialogue,
    tree: Tree,
}

impl Entries {
    /// Reads one entry. Its turns are attributed to `model` if they are the model's.
    pub(crate) fn read(&mut self, entry: &Value, model: Option<&str>, out: &mut Transcript) {
        let known = out.messages.len();
        self.entry(entry, model, out);
        let turns = out.messages.split_off(known);
        let link = entry["id"].as_str().map(|id| Link { id, parent: entry["parentId"].as_str() });
        self.tree.follow(link, &turns, &self.dialogue, out);
        self.dialogue.extend(turns, out);
    }

    fn entry(&mut self, entry: &Value, model: Option<&str>, out: &mut Transcript) {
        let at = json::time(&entry["timestamp"]);
        match json::string(&entry["type"]) {
            // Command Code's older logs have bare messages.
            _ if entry["role"].is_string() => message(entry, at, model, out),
            "session" | "session_start" => {
                self.started = at;
                out.header.started = at;
                out.header.saw_cwd(json::string(&entry["cwd"]));
                out.header.forked_from = entry["parentSession"].as_str().map(session_in);
                out.header.title = json::filled(&entry["title"]);
            }
            "message" => message(&entry["message"], at, model, out),
            "compaction" | "branch_summary" | "compaction_state" => {
                let summary = entry["summary"].as_str().or(entry["summaryText"].as_str());
                out.push(Message::new(Role::Summary, summary.unwrap_or_default()).at(at));
            }
            "custom_message" => {
                out.push(Message::new(Role::Injected, anthropic::text(&entry["content"])).at(at));
            }
            "session_info" => {
                out.header.title = json::filled(&entry["name"]).or(out.header.title.take());
            }
            "" => out.skip(SkipKind::SchemaChanged, "an entry has no type"),
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => out.skip(SkipKind::Unknown, kind),
        }
    }

    /// The request that an entry records.
    ///
    /// An entry's id is unique only in its file. A fork copies the id and the time, but its own
    /// header is younger than both, which leaves the request with the original.
    pub(crate) fn request(&self, entry: &Value, model: Option<&str>, tokens: Tokens) -> Request {
        let key = format!("{}@{}", json::string(&entry["id"]), json::plain(&entry["timestamp"]));
        let at = json::time(&entry["timestamp"]);
        let claim = at.max(self.started).map_or(0, Time::millis);
        Request { claim, ..Request::new(key, at, model, tokens) }
    }
}

/// The id of the session that is named by its id, or by the path of a file like `TIME_ID.jsonl`.
pub(crate) fn session_in(reference: &str) -> String {
    let name = reference.rsplit(['/', '\\']).next().unwrap_or_default();
    let stem = if name.ends_with(".jsonl") { file::stem(Path::new(name)) } else { name };
    stem.split_once("Z_").map_or(stem, |(_, id)| id).to_owned()
}

/// Adds the turns of something that has a `role` and a `content`.
fn message(message: &Value, at: Option<Time>, model: Option<&str>, out: &mut Transcript) {
    let content = &message["content"];
    let turns = match json::keyword(&message["role"]).as_str() {
        "user" => blocks(content, Role::User),
        "assistant" => {
            blocks(content, Role::Assistant).into_iter().map(|turn| turn.by(model)).collect()
        }
        "tool" | "system" | "developer" | "custom" | "hookmessage" => {
            blocks(content, Role::Injected)
        }
        "toolresult" => {
            let (call, failed) = (message["toolCallId"].as_str(), message["isError"] == true);
            vec![Message::tool_result(call, anthropic::text(content), failed)]
        }
        "bashexecution" => {
            let failed = message["exitCode"].as_i64().is_some_and(|code| code != 0);
            vec![
                Message::tool_call(
                    "bash",
                    None,
                    json!({"command": message["command"]}).to_string(),
                ),
                Message::tool_result(None, json::string(&message["output"]), failed),
            ]
        }
        "" => return out.skip(SkipKind::SchemaChanged, "a message has no role"),
        role => return out.skip(SkipKind::Unknown, format!("message of {role}")),
    };
    turns.into_iter().for_each(|turn| out.push(turn.at(at)));
}

/// The turns in content whose blocks are Pi's, the AI SDK's or Anthropic's.
fn blocks(content: &Value, role: Role) -> Vec<Message> {
    let Value::Array(blocks) = content else { return anthropic::turns(content, role, WRAPPERS) };
    let block = |block: &Value| {
        let call = |name: &str, id: &str, input: &str| {
            let input = json::plain(&block[input]);
            Message::tool_call(json::string(&block[name]), block[id].as_str(), input)
        };
        vec![match json::string(&block["type"]) {
            "toolCall" => call("name", "id", "arguments"),
            "tool-call" => call("toolName", "toolCallId", "input"),
            "reasoning" => Message::new(Role::Thinking, json::string(&block["text"])),
            "tool-result" => {
                let output = &block["output"];
                let failed = json::string(&output["type"]).starts_with("error");
                let text = output_text(output.get("value").unwrap_or(output));
                Message::tool_result(block["toolCallId"].as_str(), text, failed)
            }
            _ => return anthropic::turns(&json!([block]), role, WRAPPERS),
        }]
    };
    blocks.iter().flat_map(block).collect()
}

/// A tool's output, which is text, blocks of text, or any other JSON.
pub(crate) fn output_text(output: &Value) -> String {
    let is_block = |item: &Value| matches!(json::string(&item["type"]), "text" | "image" | "media");
    match output {
        Value::Array(items) if items.iter().all(is_block) => anthropic::text(output),
        _ => json::plain(output),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parent_is_named_by_its_id_or_its_file_on_any_system() {
        for reference in ["a1", "/s/a1.jsonl", r"C:\s\2026-05-25T00-51-22-346Z_a1.jsonl"] {
            assert_eq!(session_in(reference), "a1");
        }
    }
}
