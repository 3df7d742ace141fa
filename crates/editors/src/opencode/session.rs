//! An opencode session of any generation, read from the document that it is kept as.

use keepwell_model::{Header, Message, Request, Role, SkipKind, Time, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::dialogue::Dialogue;
use crate::parser::Parser;
use crate::support::{anthropic, json, sqlite, tags};

/// The text that a session is kept as.
pub(super) fn document(session: &Value, mut messages: Vec<Value>) -> String {
    // Beside each prompt opencode caches a diff of the whole worktree, which can be many megabytes.
    for summary in messages.iter_mut().filter_map(|message| message.get_mut("summary")) {
        if let Some(summary) = summary.as_object_mut() {
            summary.shift_remove("diffs");
        }
    }
    let mut document = json!({ "session": session });
    if let Some(revert) = document["session"].get_mut("revert") {
        // The rest of it is a diff too.
        sqlite::unpack(revert);
        *revert = json::pick(revert, &["messageID"]);
    }
    document["messages"] = messages.into();
    document.to_string()
}

#[derive(Serialize, Deserialize)]
pub(super) struct Session;

impl Parser for Session {
    const FORMAT: &'static str = "opencode/session";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let Some(document) = json::document::<Value>(text, out) else { return };
        out.header = header(&document["session"]);
        // What is undone stays until the next prompt, since it can still be redone.
        let undone = json::said(&document["session"]["revert"]["messageID"]);
        let (mut dialogue, mut first_undone) = (Dialogue::default(), None);
        for message in json::items(&document["messages"]) {
            if undone.is_some_and(|id| message["id"] == id) {
                first_undone = Some(dialogue.next());
            }
            let known = out.messages.len();
            read_message(message, out);
            dialogue.add_again(known, out);
        }
        if let Some(first) = first_undone {
            dialogue.rewind(first, out);
        }
    }
}

fn header(session: &Value) -> Header {
    let field = |name: &str| json::filled(&session[name]);
    let parent = field("parent_id").or_else(|| field("parentID"));
    // opencode shows these until a model has thought of a title.
    let is_placeholder =
        |title: &str| title.starts_with("New session - ") || title.starts_with("Child session - ");
    Header {
        cwd: field("directory"),
        title: field("title").filter(|title| !is_placeholder(title)),
        agent: field("agent").filter(|_| parent.is_some()),
        parent,
        forked_from: field("fork_session_id"),
        started: time(session, "created"),
        updated: time(session, "updated"),
        ..Header::default()
    }
}

/// One of a record's times, which is a field in JSON and a column in SQLite.
fn time(record: &Value, which: &str) -> Option<Time> {
    json::time(&record["time"][which]).or_else(|| json::time(&record[format!("time_{which}")]))
}

fn read_message(message: &Value, out: &mut Transcript) {
    let Some(kind) = message["role"].as_str().or(message["type"].as_str()) else {
        return out.skip(SkipKind::Malformed, "a message with no role");
    };
    let at = time(message, "created");
    let model = json::said(&message["modelID"]).or(json::said(&message["model"]["id"]));
    let role = match kind.to_ascii_lowercase().as_str() {
        // A subagent's prompts come from its parent.
        "user" if out.header.parent.is_none() => Role::User,
        "user" | "system" | "synthetic" | "skill" => Role::Injected,
        "assistant" if message["summary"] != true => Role::Assistant,
        "assistant" | "compaction" => Role::Summary,
        "shell" => {
            let (id, output) = (message["id"].as_str(), &message["output"]);
            let command = json::pick(message, &["command"]).to_string();
            let output = json::plain(output.get("output").unwrap_or(output));
            out.push(Message::tool_call("shell", id, command).at(at));
            return out.push(Message::tool_result(id, output, exited_badly(message)).at(at));
        }
        "model-switched" | "agent-switched" | "location-switched" | "idle" => return,
        other => return out.skip(SkipKind::Unknown, other),
    };
    out.header.saw_cwd(json::string(&message["path"]["cwd"]));

    let text = message["text"].as_str().or(message["summary"].as_str());
    out.push(Message::new(role, text.unwrap_or_default()).at(at));
    let parts = json::items(message.get("parts").unwrap_or(&message["content"]));
    for part in parts {
        let at = json::time(&part["time"]["start"]).or(at);
        let turn = |role| Message::new(role, json::string(&part["text"])).at(at).by(model);
        match part["type"].as_str() {
            Some("text") if part["synthetic"] == true => out.push(turn(Role::Injected)),
            Some("text") if role == Role::User => {
                for turn in tags::split_prompt(json::string(&part["text"]), &[]) {
                    out.push(turn.at(at));
                }
            }
            Some("text") => out.push(turn(role)),
            Some("reasoning") => out.push(turn(Role::Thinking)),
            Some("tool") => read_tool(part, at, model, out),
            Some("subtask") => {
                out.push(Message::new(Role::Injected, json::string(&part["prompt"])).at(at));
            }
            Some(
                "step-start" | "step-finish" | "patch" | "snapshot" | "file" | "agent" | "retry"
                | "compaction",
            ) => {}
            Some(other) => out.skip(SkipKind::Unknown, format!("part {other}")),
            None => out.skip(SkipKind::Malformed, "a part with no type"),
        }
    }

    // A message has the tokens of its last step alone, and in Kilo its subagents' cost as well.
    let is_step = |part: &&Value| part["type"] == "step-finish" && part["tokens"].is_object();
    let steps: Vec<_> = parts.iter().filter(is_step).collect();
    for spent in if steps.is_empty() { vec![message] } else { steps } {
        out.charge(request(spent, at, model, out.header.started));
    }
}

/// A call and its result, which share one part.
fn read_tool(part: &Value, at: Option<Time>, model: Option<&str>, out: &mut Transcript) {
    let state = &part["state"];
    let name = json::string(part.get("tool").unwrap_or(&part["name"]));
    let id = part.get("callID").unwrap_or(&part["id"]).as_str();
    let (output, failed) = match json::string(&state["status"]) {
        // The input is still arriving.
        "pending" | "streaming" => return,
        "completed" => {
            let output = state.get("output").unwrap_or(&state["content"]);
            (Some(output), exited_badly(&state["metadata"]))
        }
        "error" => (Some(state["error"].get("message").unwrap_or(&state["error"])), true),
        _ => (None, false),
    };
    let started = json::time(&state["time"]["start"]).or(at);
    out.push(Message::tool_call(name, id, json::plain(&state["input"])).at(started).by(model));
    if let Some(output) = output {
        let ended = json::time(&state["time"]["end"]).or(started);
        out.push(Message::tool_result(id, anthropic::text(output), failed).at(ended));
    }
}

fn exited_badly(command: &Value) -> bool {
    command["exit"].as_i64().is_some_and(|code| code != 0)
}

fn request(
    spent: &Value,
    at: Option<Time>,
    model: Option<&str>,
    session_started: Option<Time>,
) -> Option<Request> {
    let counts = &spent["tokens"];
    let mut tokens = Tokens {
        input: json::count(&counts["input"]),
        output: json::count(&counts["output"]),
        cache_read: json::count(&counts["cache"]["read"]),
        cache_write: json::count(&counts["cache"]["write"]),
        reasoning: json::count(&counts["reasoning"]),
        ..Tokens::default()
    };
    // Whether output includes reasoning differs by version, and only the total tells.
    if json::count(&counts["total"]) != tokens.total() {
        tokens.output = tokens.output.saturating_add(tokens.reasoning);
    }
    // A fork copies its parent's messages under new ids, but with their times and figures.
    let key =
        format!("{}/{}/{}/{}", at?, model.unwrap_or_default(), tokens.prompt(), tokens.output);
    (tokens.total() > 0).then(|| Request {
        claim: at.max(session_started).map_or(0, Time::millis),
        reported_usd: spent["cost"].as_f64().filter(|cost| *cost > 0.0),
        ..Request::new(key, at, model, tokens)
    })
}
