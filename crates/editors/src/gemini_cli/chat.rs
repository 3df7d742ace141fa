//! The records of a chat.
//!
//! Gemini CLI replays its log, so that later lines replace and remove earlier ones. The archive
//! instead keeps everything that was ever said, once, and is told what the user rewound.

use keepwell_model::{Message, Request, Role, SkipKind, Time, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::dialogue::{self, Dialogue};
use crate::parser::Parser;
use crate::recent::Recent;
use crate::support::{json, tags};

/// What Gemini CLI puts into a user's message.
const WRAPPERS: &[&str] = &["session_context", "loaded_context", "hook_context"];

/// What stands between a prompt and the files that it mentions with `@`.
const REFERENCED_FILES: &str = "--- Content from referenced files ---";

/// A compression repeats the turns that it keeps within this many milliseconds of its summary.
const COPY_MILLIS: u64 = 100;

/// A chat in JSON Lines.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Chat {
    native: String,
    parent: Option<String>,
    cwd: Option<String>,
    /// The time of the latest message.
    latest: Option<Time>,
    /// The time of the last compression.
    compressed: Option<Time>,
    /// The turns of the last few messages, each of which is written again as it grows.
    written: Recent<128>,
    /// What was said lately, which a compression repeats under new ids.
    said: Recent<256>,
    dialogue: Dialogue,
    /// The ids and places of the prompts that stand.
    prompts: Vec<(String, u32)>,
}

impl Parser for Chat {
    const FORMAT: &'static str = "gemini-cli/log";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        json::lines(text, out, |line: Value, out| {
            if let Some(id) = line["$rewindTo"].as_str() {
                if let Some(found) = self.prompts.iter().position(|(prompt, _)| prompt == id) {
                    self.dialogue.rewind(self.prompts[found].1, out);
                    self.prompts.truncate(found);
                }
            } else if line["$patch"].is_object() {
                // This only rewords what is archived.
            } else if line["id"].is_string() {
                // The header may be lost.
                self.metadata(&Value::Null, true, out);
                self.message(&line, false, out);
            } else if line["$set"].is_object() {
                self.metadata(&line["$set"], true, out);
            } else if line["sessionId"].is_string() {
                self.metadata(&line, true, out);
            } else {
                let field = line.as_object().and_then(|fields| fields.keys().next());
                out.skip(SkipKind::Unknown, field.map_or("an empty record", String::as_str));
            }
        });
    }
}

/// A chat of the first generation: one JSON document.
#[derive(Serialize, Deserialize)]
pub(super) struct Document(pub(super) Chat);

impl Parser for Document {
    const FORMAT: &'static str = "gemini-cli/document";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        if let Some(document) = json::document(text, out) {
            self.0.metadata(&document, false, out);
        }
    }
}

impl Chat {
    pub(super) fn new(native: &str, parent: Option<&str>, cwd: Option<String>) -> Self {
        Self { native: native.into(), parent: parent.map(Into::into), cwd, ..Self::default() }
    }

    /// Reads a header, or a change to one. In a log, its messages may be ones that came before.
    fn metadata(&mut self, fields: &Value, in_log: bool, out: &mut Transcript) {
        let header = &mut out.header;
        let cwd = self.cwd.as_deref().or(fields["directories"][0].as_str());
        header.saw_cwd(cwd.unwrap_or_default());
        header.parent.clone_from(&self.parent);
        header.started = header.started.or(json::time(&fields["startTime"]));
        // A subagent's summary is its result.
        if let Some(title) = fields["summary"].as_str().filter(|_| self.parent.is_none()) {
            header.title = Some(title.into());
        }
        let before = self.latest.filter(|_| in_log);
        for message in json::items(&fields["messages"]) {
            let at = json::time(&message["timestamp"]);
            if at.zip(before).is_some_and(|(at, before)| at < before) {
                out.requests.extend(self.request(message, at));
            } else {
                self.message(message, before.is_some(), out);
            }
        }
    }

    fn message(&mut self, message: &Value, restated: bool, out: &mut Transcript) {
        let at = json::time(&message["timestamp"]);
        let turns = match json::keyword(&message["type"]).as_str() {
            "user" => self.prompt(message),
            "gemini" | "qwen" => answer(message),
            "info" | "warning" | "error" => {
                vec![Message::new(Role::Injected, text(&message["content"]))]
            }
            kind => return out.skip(SkipKind::Unknown, kind),
        };
        let known = out.messages.len();
        self.latest = self.latest.max(at);
        let soon_after =
            |(at, then): (Time, Time)| at.millis().abs_diff(then.millis()) <= COPY_MILLIS;
        let maybe_copy = restated || at.zip(self.compressed).is_some_and(soon_after);
        let id = json::string(&message["id"]);
        if dialogue::has_prompt(&turns) && self.prompts.iter().all(|(prompt, _)| prompt != id) {
            dialogue::remember(&mut self.prompts, (id.into(), self.dialogue.next()));
        }
        for turn in turns.into_iter().filter(|turn| turn.tool.is_some() || !turn.text.is_empty()) {
            if turn.role == Role::Summary {
                self.compressed = at;
            }
            if turn.role == Role::Injected {
                out.header.saw_cwd(workspace(&turn.text).unwrap_or_default());
            }
            if self.is_new(id, &turn, maybe_copy) {
                self.dialogue.add(turn.at(at), out);
            }
        }
        out.charge_since(known, self.request(message, at));
    }

    fn is_new(&mut self, id: &str, turn: &Message, maybe_copy: bool) -> bool {
        let role = turn.role.as_str();
        // A result is written with its call, and again in a message of its own.
        let (place, content) = match turn.tool.as_ref().and_then(|tool| tool.call_id.as_deref()) {
            Some(call) => ("", call),
            None => (id, turn.text.as_str()),
        };
        let unsaid = self.said.insert(&[role, content]);
        self.written.insert(&[role, place, content]) && (unsaid || !maybe_copy)
    }

    fn prompt(&self, message: &Value) -> Vec<Message> {
        let sent = text(&message["content"]);
        let mut turns: Vec<_> = parts(&message["content"]).filter_map(function_response).collect();
        if sent.contains("<state_snapshot>") && sent.trim_end().ends_with("</state_snapshot>") {
            turns.push(Message::new(Role::Summary, sent));
            return turns;
        }
        let (prompt, files) = sent.split_once(REFERENCED_FILES).unwrap_or((&sent, ""));
        let [mut typed, injected] = tags::split_prompt(prompt, WRAPPERS);
        let shown = text(&message["displayContent"]);
        let mut added = vec![injected, Message::new(Role::Injected, files.trim())];
        if !shown.is_empty() {
            let [shown, _] = tags::split_prompt(&shown, WRAPPERS);
            if shown.text != typed.text {
                added.push(Message { role: Role::Injected, ..typed });
            }
            typed = shown;
        }
        if self.parent.is_some() || typed.text == "System: Please continue." {
            typed.role = Role::Injected;
        }
        turns.push(typed);
        turns.extend(added);
        turns
    }

    fn request(&self, message: &Value, at: Option<Time>) -> Option<Request> {
        let count = |name: &str| json::count(&message["tokens"][name]);
        let tokens = Tokens {
            input: count("input").saturating_add(count("tool")),
            output: count("output").saturating_add(count("thoughts")),
            cache_read: count("cached"),
            reasoning: count("thoughts"),
            ..Tokens::default()
        };
        let key = format!("{}/{}", self.native, message["id"].as_str()?);
        let model = message["model"].as_str();
        (tokens.total() > 0)
            .then(|| Request::new(key, at, model, tokens.with_cache_taken_from_input()))
    }
}

fn answer(message: &Value) -> Vec<Message> {
    let model = message["model"].as_str();
    let call = |call: &Value| {
        let name = call["name"].as_str()?;
        Some(Message::tool_call(name, call["id"].as_str(), json::plain(&call["args"])).by(model))
    };
    let thought = |thought: &Value| {
        let texts = [&thought["subject"], &thought["description"]].map(json::plain);
        Message::new(Role::Thinking, texts.join("\n").trim()).by(model)
    };
    let calls = || json::items(&message["toolCalls"]).iter();
    let mut turns: Vec<_> = json::items(&message["thoughts"]).iter().map(thought).collect();
    turns.push(Message::new(Role::Assistant, text(&message["content"])).by(model));
    turns.extend(parts(&message["content"]).map(|part| &part["functionCall"]).filter_map(call));
    turns.extend(calls().filter_map(call));
    turns.extend(calls().flat_map(|call| parts(&call["result"])).filter_map(function_response));
    turns
}

/// The output of a tool, if that is what this part holds.
pub(crate) fn function_response(part: &Value) -> Option<Message> {
    let reply = part.get("functionResponse")?;
    let response = &reply["response"];
    let output = response.get("error").or(response.get("output")).unwrap_or(response);
    let failed = response.get("error").is_some();
    Some(Message::tool_result(reply["id"].as_str(), json::plain(output), failed))
}

/// The parts of a content, which is a string, one part or a list of them.
fn parts(content: &Value) -> impl Iterator<Item = &Value> {
    content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice).iter()
}

fn text(content: &Value) -> String {
    let spoken = parts(content).filter(|part| part["thought"] != true);
    let texts: Vec<_> = spoken.filter_map(|part| part["text"].as_str().or(part.as_str())).collect();
    texts.join("\n").trim().into()
}

/// The first workspace directory that the opening context lists.
fn workspace(context: &str) -> Option<&str> {
    let (_, listed) =
        tags::inside(context, "session_context")?.split_once("Workspace Directories:**")?;
    listed.trim_start().lines().next()?.strip_prefix("- ")
}
