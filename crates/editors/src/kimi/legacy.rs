//! Kimi CLI's log, in `sessions/MD5_OF_FOLDER/SESSION/` and its `subagents/AGENT/`.
//!
//! It holds the events that were shown. `context.jsonl` beside it is rewritten by a compaction,
//! and has neither times nor usage.

use std::path::{Path, PathBuf};

use keepwell_model::{Header, Message, Request, SkipKind, Time, Tokens, Transcript};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::parts;
use crate::parser::Parser;
use crate::support::{anthropic, facts, file, json};
use crate::{Part, Source};

/// How the names of the events begin that hold nothing anyone said.
const BOOKKEEPING: &[&str] = &[
    "Approval",
    "Btw",
    "Compaction",
    "Hook",
    "MCP",
    "Notification",
    "PlanDisplay",
    "Question",
    "Step",
    "ToolCallRequest",
    "TurnEnd",
];

pub(super) fn source(root: &Path, path: PathBuf) -> Source {
    let (folders, beside) = (root.join("kimi.json"), [path.with_file_name("state.json")]);
    let source = Source::new(path, move |path, _, sink| {
        let own = file::ancestor_name(path, 1);
        let is_subagent = file::ancestor_name(path, 2) == "subagents";
        let parent = is_subagent.then(|| file::ancestor_name(path, 3));
        let native = parent.map_or_else(|| own.to_owned(), |parent| format!("{parent}.{own}"));
        let beside = |name| file::optional_json(&path.with_file_name(name));
        let header = Header {
            cwd: folder_with(file::ancestor_name(path, if is_subagent { 4 } else { 2 }), &folders),
            parent: parent.map(Into::into),
            agent: json::filled(&beside("meta.json")["subagent_type"]),
            ..Header::default()
        };
        sink.log(path, Part::main(&native, Wire { header, unfinished: None }))?;

        // Until it has a title, a session goes by the clipped start of a prompt.
        let title = json::filled(&beside("state.json")["custom_title"]);
        let named = Header { title: title.filter(|it| !it.ends_with('…')), ..Header::default() };
        facts::send(sink, &native, "state", named, Vec::new())
    });
    source.watching(beside)
}

/// The folder with this hash, among those that the file `list` names.
fn folder_with(hash: &str, list: &Path) -> Option<String> {
    let list = file::optional_json(list);
    let mut paths = json::items(&list["work_dirs"]).iter().filter_map(|it| it["path"].as_str());
    paths.find(|path| format!("{:x}", md5::compute(path)) == hash).map(Into::into)
}

#[derive(Serialize, Deserialize)]
pub(super) struct Wire {
    header: Header,
    /// A call whose arguments are still arriving, since another event came between their pieces.
    unfinished: Option<Message>,
}

impl Parser for Wire {
    const FORMAT: &'static str = "kimi/legacy-wire";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        out.header = self.header.clone();
        json::lines(text, out, |record: Value, out| {
            if record["type"] != "metadata" {
                self.read(&record["message"], json::time(&record["timestamp"]), out);
            }
        });
    }
}

impl Wire {
    fn read(&mut self, event: &Value, at: Option<Time>, out: &mut Transcript) {
        let payload = &event["payload"];
        let turns = match json::string(&event["type"]) {
            "TurnBegin" | "SteerInput" => parts::prompt(&payload["user_input"], &self.header),
            "ContentPart" => Vec::from_iter(parts::answered(payload)),
            "ToolCall" => {
                let function = &payload["function"];
                let (name, id) = (json::string(&function["name"]), payload["id"].as_str());
                let call = Message::tool_call(name, id, json::plain(&function["arguments"]));
                self.unfinished.replace(call).into_iter().chain(self.finished_call()).collect()
            }
            "ToolCallPart" => {
                if let Some(call) = &mut self.unfinished {
                    call.text.push_str(json::string(&payload["arguments_part"]));
                }
                Vec::from_iter(self.finished_call())
            }
            "ToolResult" => {
                let id = payload["tool_call_id"].as_str();
                let is_its = |call: &mut Message| {
                    call.tool.as_ref().and_then(|tool| tool.call_id.as_deref()) == id
                };
                let result = result(id, &payload["return_value"]);
                self.unfinished.take_if(is_its).into_iter().chain([result]).collect()
            }
            "StatusUpdate" => return out.charge(request(payload, at)),
            // A subagent's own log, where it has one, has the same request and the better claim.
            "SubagentEvent" => {
                let copy = request(&payload["event"]["payload"], at);
                return out.charge(copy.map(|it| Request { claim: i64::MAX, ..it }));
            }
            "" => return out.skip(SkipKind::SchemaChanged, "a record has no type"),
            kind if BOOKKEEPING.iter().any(|start| kind.starts_with(start)) => return,
            kind => return out.skip(SkipKind::Unknown, kind),
        };
        turns.into_iter().for_each(|turn| out.push(turn.at(at)));
    }

    fn finished_call(&mut self) -> Option<Message> {
        self.unfinished.take_if(|call| json::parse::<IgnoredAny>(&call.text).is_ok())
    }
}

fn result(call: Option<&str>, returned: &Value) -> Message {
    let (output, failed) = (anthropic::text(&returned["output"]), returned["is_error"] == true);
    let remark = if failed || output.is_empty() { json::string(&returned["message"]) } else { "" };
    Message::tool_result(
        call,
        format!("{}\n{remark}", output.trim_end()).trim_matches('\n'),
        failed,
    )
}

/// The request in a status. No record names its model.
fn request(status: &Value, at: Option<Time>) -> Option<Request> {
    let count = |name: &str| json::count(&status["token_usage"][name]);
    let tokens = Tokens {
        input: count("input_other"),
        output: count("output"),
        cache_read: count("input_cache_read"),
        cache_write: count("input_cache_creation"),
        ..Tokens::default()
    };
    let key = json::filled(&status["message_id"])
        .unwrap_or_else(|| format!("{}/{}", at.map_or(0, Time::millis), tokens.total()));
    (tokens.total() > 0).then(|| Request::new(key, at, None, tokens))
}
