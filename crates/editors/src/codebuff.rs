//! Codebuff and Freebuff: a folder for each chat, whose files are rewritten whole.

use std::path::{Path, PathBuf};

use keepwell_model::{Message, Role, SkipKind, Time, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::parser::Parser;
use crate::support::{file, json};
use crate::{Checked, Editor, Format, Machine, Part, Result, Resume, Scan, Sink, Source};

const MESSAGES: &str = "chat-messages.json";
const STATE: &str = "run-state.json";

/// Where releases have kept the working directory in a run's state.
const CWD: &[&str] = &[
    "/sessionState/fileContext/cwd",
    "/sessionState/projectContext/cwd",
    "/sessionState/cwd",
    "/cwd",
];

pub(crate) struct Codebuff;

impl Editor for Codebuff {
    fn id(&self) -> &'static str {
        "codebuff"
    }

    fn name(&self) -> &'static str {
        "Codebuff"
    }

    fn checked(&self) -> Checked {
        Checked::Description
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        let projects = |build| machine.home.join(".config").join(build).join("projects");
        ["manicode", "manicode-dev", "manicode-staging"].map(projects).into()
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        // Every start makes a folder with a debugging log, whether or not a chat follows.
        for path in scan.expect(root, 4, |name| name == MESSAGES || name == "log.jsonl") {
            let state = path.with_file_name(STATE);
            if file::name(&path) == MESSAGES {
                scan.add(Source::new(path, read).watching([state]));
            } else if state.exists() && !path.with_file_name(MESSAGES).exists() {
                scan.skip(&state, SkipKind::SchemaChanged, format!("a chat has no {MESSAGES}"));
            }
        }
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Chat>()]
    }

    fn resume(&self, native: &str, _: &str) -> Resume {
        let chat = native.rsplit("::").next().unwrap_or(native);
        Resume::unverified(&["codebuff", "--continue", chat])
    }
}

fn read(path: &Path, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    let (project, id) = (file::ancestor_name(path, 3), file::ancestor_name(path, 1));
    let state = file::optional_json(&path.with_file_name(STATE));
    let started = id.split_once('T').map(|(day, time)| format!("{day}T{}", time.replace('-', ":")));
    let chat = Chat {
        cwd: CWD.iter().find_map(|place| json::filled(state.pointer(place)?)),
        started: started.and_then(|time| time.parse().ok()),
        updated: file::modified(path),
    };
    sink.snapshot(Part::main(format!("{project}::{id}"), chat), None, &mut || {
        // Each answer may repeat the whole history, which would grow with the square of the chat.
        let mut messages: Value = json::parse(&file::text(path)?)?;
        for message in messages.as_array_mut().into_iter().flatten() {
            if let Some(Value::Object(metadata)) = message.get_mut("metadata") {
                metadata.remove("runState");
            }
        }
        Ok(messages.to_string())
    })
}

#[derive(Serialize, Deserialize)]
struct Chat {
    cwd: Option<String>,
    started: Option<Time>,
    updated: Option<Time>,
}

impl Parser for Chat {
    const FORMAT: &'static str = "codebuff/chat";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let Some(messages) = json::document::<Value>(text, out) else { return };
        let Some(messages) = messages.as_array() else {
            return out.skip(SkipKind::SchemaChanged, "the messages are not a list");
        };
        out.header.cwd.clone_from(&self.cwd);
        (out.header.started, out.header.updated) = (self.started, self.updated);
        for message in messages {
            let role = match json::keyword(&message["variant"]).as_str() {
                "user" => Role::User,
                "ai" | "agent" => Role::Assistant,
                "error" => Role::Injected,
                other => {
                    out.skip(SkipKind::Unknown, format!("message of variant {other}"));
                    continue;
                }
            };
            let known = out.messages.len();
            body(message, role, out);
            // This is often a clock time for display, which is no time at all.
            let at = json::time(&message["timestamp"]);
            out.messages[known..].iter_mut().for_each(|turn| turn.at = at);
        }
    }
}

/// Reads a message or a subagent, whose `content` may repeat the text of its blocks.
fn body(holder: &Value, role: Role, out: &mut Transcript) {
    let blocks = json::items(&holder["blocks"]);
    if role == Role::User || !blocks.iter().any(|block| block["type"] == "text") {
        out.push(Message::new(role, json::string(&holder["content"])));
    }
    for block in blocks {
        let content = json::string(&block["content"]);
        match json::string(&block["type"]) {
            "text" if block["textType"] == "reasoning" => {
                out.push(Message::new(Role::Thinking, content));
            }
            "text" | "plan" => out.push(Message::new(role, content)),
            "tool" => {
                let (name, id) = (json::string(&block["toolName"]), block["toolCallId"].as_str());
                out.push(Message::tool_call(name, id, json::plain(&block["input"])));
                if !block["output"].is_null() {
                    out.push(Message::tool_result(id, json::plain(&block["output"]), false));
                }
            }
            "agent" => {
                let task = json!({"agent": block["agentType"], "prompt": block["initialPrompt"]});
                out.push(Message::tool_call("agent", block["agentId"].as_str(), task.to_string()));
                body(block, Role::Assistant, out);
            }
            "ask-user" => {
                for asked in json::items(&block["questions"]) {
                    out.push(Message::new(Role::Assistant, json::string(&asked["question"])));
                }
            }
            "mode-divider" | "image" | "agent-list" | "html" => {}
            other => out.skip(SkipKind::Unknown, format!("block of type {other}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Home;

    const CHAT: &str = ".config/manicode/projects/shop/chats/2026-04-21T16-34-12.000Z";

    #[test]
    fn a_chat_is_read_with_its_subagents() {
        let home = Home::new();
        let messages = json!([
            {"variant": "user", "content": "find it", "timestamp": "04:34 PM"},
            {"variant": "ai", "content": "", "metadata": {"runState": {"history": "find it"}}, "blocks": [
                {"type": "text", "textType": "reasoning", "content": "hm"},
                {"type": "agent", "agentType": "picker", "initialPrompt": "look", "content": "in a.rs", "blocks": [
                    {"type": "tool", "toolCallId": "c", "toolName": "grep", "input": "it", "output": "a.rs"},
                    {"type": "text", "content": "in a.rs"}]},
                {"type": "mode-divider", "mode": "MAX"}]},
        ]);
        home.write(&format!("{CHAT}/{MESSAGES}"), messages.to_string());
        home.write(
            &format!("{CHAT}/{STATE}"),
            r#"{"sessionState": {"fileContext": {"cwd": "/shop"}}}"#,
        );
        let (found, id) = (home.read(&Codebuff), "shop::2026-04-21T16-34-12.000Z");
        assert_eq!(
            found.turns(id),
            [
                (Role::User, "find it"),
                (Role::Thinking, "hm"),
                (Role::ToolCall, r#"{"agent":"picker","prompt":"look"}"#),
                (Role::ToolCall, "it"),
                (Role::ToolResult, "a.rs"),
                (Role::Assistant, "in a.rs"),
            ]
        );
        let header = &found.session(id).header;
        assert_eq!(header.cwd.as_deref(), Some("/shop"));
        assert_eq!(header.started.unwrap().to_string(), "2026-04-21T16:34:12Z");
    }

    #[test]
    fn a_start_without_a_chat_is_no_problem_but_a_run_without_messages_is() {
        let home = Home::new();
        home.write(&format!("{CHAT}/log.jsonl"), "{}");
        assert_eq!(home.read(&Codebuff).problems, []);
        home.write(&format!("{CHAT}/{STATE}"), "{}");
        assert_eq!(home.read(&Codebuff).problems[0].0, SkipKind::SchemaChanged);
    }
}
