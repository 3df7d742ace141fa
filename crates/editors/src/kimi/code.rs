//! Kimi Code's log, in `sessions/FOLDER/SESSION/agents/AGENT/`.
//!
//! It records every change to an agent's state. Those of type `context.…` are the conversation.

use std::path::{Path, PathBuf};

use keepwell_model::{Header, Message, Request, Role, SkipKind, Time, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::parts;
use crate::dialogue::{self, Dialogue};
use crate::parser::Parser;
use crate::support::{anthropic, facts, file, json, tags};
use crate::{Part, Source};

pub(super) fn source(root: &Path, path: PathBuf) -> Source {
    let state_file = path.ancestors().nth(3).unwrap_or(root).join("state.json");
    let (index, beside) = (root.join("session_index.jsonl"), [state_file.clone()]);
    let source = Source::new(path, move |path, _, sink| {
        let (session, agent) = (file::ancestor_name(path, 3), file::ancestor_name(path, 1));
        let state = file::optional_json(&state_file);
        let native = |agent: &str| match agent {
            "main" | "" => session.to_owned(),
            _ => format!("{session}.{agent}"),
        };
        let mut header = Header {
            cwd: json::filled(&state["cwd"]).or_else(|| indexed_folder(&index, session)),
            ..Header::default()
        };
        let mut named = Header::default();
        if agent == "main" {
            // A session that was brought over from Kimi CLI is a copy of it, without the usage.
            header.forked_from = json::filled(&state["forkedFrom"])
                .or_else(|| json::filled(&state["custom"]["kimi_cli_session_id"]));
            named.title = json::filled(&state["title"])
                .filter(|title| state["titleKind"] != "replaceable" && title != "New Session");
        } else {
            let about = &state["agents"][agent];
            header.parent = Some(native(json::string(&about["parentAgentId"])));
            header.agent = json::filled(&about["labels"]["profileName"]);
        }
        let wire = Wire { header, created: json::time(&state["createdAt"]), ..Wire::default() };
        sink.log(path, Part::main(native(agent), wire))?;
        facts::send(sink, &native(agent), "state", named, Vec::new())
    });
    source.watching(beside)
}

/// The folder of a session whose own state does not name it.
fn indexed_folder(index: &Path, session: &str) -> Option<String> {
    let text = file::text(index).ok()?;
    let mut entries = text.lines().filter_map(|line| json::parse::<Value>(line).ok());
    json::filled(&entries.find(|entry| entry["sessionId"] == session)?["workDir"])
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Wire {
    header: Header,
    /// When the session was made. A fork is younger than the records that it copied.
    created: Option<Time>,
    /// The model last asked. Usage names only the user's alias for it.
    model: Option<String>,
    dialogue: Dialogue,
    /// The places of the prompts that can be undone.
    prompts: Vec<u32>,
}

impl Parser for Wire {
    const FORMAT: &'static str = "kimi/wire";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        out.header = self.header.clone();
        json::lines(text, out, |record: Value, out| self.read(&record, out));
    }
}

impl Wire {
    fn read(&mut self, record: &Value, out: &mut Transcript) {
        let at = json::time(&record["time"]);
        let turns = match json::string(&record["type"]) {
            "context.append_message" => self.message(&record["message"], out),
            "context.append_loop_event" => Vec::from_iter(event(&record["event"])),
            "context.apply_compaction" => {
                self.prompts.clear();
                let summary = record.get("summary").unwrap_or(&record["contextSummary"]);
                let text = anthropic::text(summary.get("content").unwrap_or(summary));
                vec![Message::new(Role::Summary, text)]
            }
            "context.clear" => return self.prompts.clear(),
            "context.undo" => return self.undo(json::count(&record["count"]), out),
            "llm.request" => return self.model = json::filled(&record["model"]),
            "usage.record" => return out.charge(self.request(record, at)),
            "context.undone" | "context.update_token_count" => return,
            "" => return out.skip(SkipKind::SchemaChanged, "a record has no type"),
            kind if kind.starts_with("context.") => return out.skip(SkipKind::Unknown, kind),
            // Settings and progress, of some sixty types, or another copy of a message.
            _ => return,
        };
        for turn in turns {
            let is_models = matches!(turn.role, Role::Assistant | Role::Thinking | Role::ToolCall);
            self.dialogue.add(turn.at(at).by(self.model.as_deref().filter(|_| is_models)), out);
        }
    }

    fn message(&mut self, message: &Value, out: &mut Transcript) -> Vec<Message> {
        let content = &message["content"];
        match json::keyword(&message["role"]).as_str() {
            "user" => self.sent(content, &message["origin"]),
            "assistant" => {
                let calls = json::items(&message["toolCalls"]).iter().map(|call| {
                    let function = call.get("function").unwrap_or(call);
                    let (name, input) = (&function["name"], json::plain(&function["arguments"]));
                    Message::tool_call(json::string(name), call["id"].as_str(), input)
                });
                json::items(content).iter().filter_map(parts::answered).chain(calls).collect()
            }
            "tool" => {
                let (call, failed) = (message["toolCallId"].as_str(), message["isError"] == true);
                vec![Message::tool_result(call, anthropic::text(content), failed)]
            }
            "system" => vec![Message::new(Role::Injected, anthropic::text(content))],
            role => {
                out.skip(SkipKind::Unknown, format!("message of {role}"));
                Vec::new()
            }
        }
    }

    /// The turns of a message in the user's name, whose `origin` says who wrote it.
    fn sent(&mut self, content: &Value, origin: &Value) -> Vec<Message> {
        let field = |name: &str| json::string(&origin[name]);
        let whole = |role| Message::new(role, anthropic::text(content));
        let command = |name: String, arguments| {
            let typed = format!("/{name} {}", field(arguments));
            vec![Message::new(Role::User, typed.trim_end()), whole(Role::Injected)]
        };
        let turns = match (field("kind"), field("trigger")) {
            ("user" | "", _) => {
                // The skills that a prompt names are sent as its first parts.
                let count = json::items(&origin["skillActivations"]).len();
                match json::items(content).split_at_checked(count).filter(|_| count > 0) {
                    Some((skills, typed)) => {
                        let mut turns = parts::prompt(&typed.into(), &self.header);
                        turns.push(Message::new(Role::Injected, anthropic::text(&skills.into())));
                        turns
                    }
                    None => parts::prompt(content, &self.header),
                }
            }
            ("skill_activation", "user-slash") => command(field("skillName").into(), "skillArgs"),
            ("plugin_command", "user-slash") => {
                command(format!("{}:{}", field("pluginId"), field("commandName")), "commandArgs")
            }
            ("shell_command", _) if field("phase") == "input" => {
                let text = anthropic::text(content);
                let typed = tags::inside(&text, "bash-input").unwrap_or(&text);
                return vec![Message::new(Role::User, format!("!{typed}"))];
            }
            ("system_trigger", _) if self.header.parent.is_some() => {
                return parts::prompt(content, &self.header);
            }
            ("compaction_summary", _) => return vec![whole(Role::Summary)],
            _ => return vec![whole(Role::Injected)],
        };
        // What is typed in the middle of a turn is undone with that turn.
        if origin["inTurn"] != true {
            dialogue::remember(&mut self.prompts, self.dialogue.next());
        }
        turns
    }

    fn undo(&mut self, count: u64, out: &mut Transcript) {
        let standing = self.prompts.len().saturating_sub(count.try_into().unwrap_or(usize::MAX));
        if let Some(&first) = self.prompts.split_off(standing).first() {
            self.dialogue.rewind(first, out);
        }
    }

    fn request(&self, record: &Value, at: Option<Time>) -> Option<Request> {
        let count = |name: &str| json::count(&record["usage"][name]);
        let tokens = Tokens {
            input: count("inputOther"),
            output: count("output"),
            cache_read: count("inputCacheRead"),
            cache_write: count("inputCacheCreation"),
            ..Tokens::default()
        };
        // The record has no id, but a fork copies its time and figures.
        let key = format!("{}/{}/{}", record["time"], tokens.prompt(), tokens.output);
        let model = self.model.as_deref().or(record["model"].as_str());
        let claim = at.max(self.created).map_or(0, Time::millis);
        (tokens.total() > 0).then(|| Request { claim, ..Request::new(key, at, model, tokens) })
    }
}

/// The turn in one event of an answer. The others mark where its steps begin and end.
fn event(event: &Value) -> Option<Message> {
    let call = event["toolCallId"].as_str();
    match json::string(&event["type"]) {
        "content.part" => parts::answered(&event["part"]),
        "tool.call" => {
            let input = json::plain(&event["args"]);
            Some(Message::tool_call(json::string(&event["name"]), call, input))
        }
        "tool.result" => {
            let result = &event["result"];
            let output = anthropic::text(&result["output"]);
            Some(Message::tool_result(call, output, result["isError"] == true))
        }
        _ => None,
    }
}
