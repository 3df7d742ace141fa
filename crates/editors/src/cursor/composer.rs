//! A chat of the IDE. Each prompt, thought, tool call and piece of text in it is a "bubble".

use keepwell_model::{Header, Message, Request, Role, SkipKind, Time, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::dialogue::Dialogue;
use crate::parser::Parser;
use crate::support::{file, json, sqlite};

/// A chat's own record, with its `folder` and with its bubbles as `conversation`.
#[derive(Serialize, Deserialize)]
pub(super) struct Composer;

impl Parser for Composer {
    const FORMAT: &'static str = "cursor/composer";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let Some(chat) = json::document::<Value>(text, out) else { return };
        out.header = Header {
            cwd: json::filled(&chat["folder"]),
            title: json::filled(&chat["name"]),
            parent: json::filled(&chat["subagentInfo"]["parentComposerId"]),
            agent: json::filled(&chat["subagentInfo"]["subagentTypeName"]),
            started: json::time(&chat["createdAt"]),
            updated: json::time(&chat["lastUpdatedAt"]),
            ..Header::default()
        };
        let mut dialogue = Dialogue::default();
        let mut model = json::said(&chat["modelConfig"]["modelName"]);
        for bubble in json::items(&chat["conversation"]) {
            // Few bubbles name the model, and often it is the prompt that does.
            let named = [&bubble["modelInfo"]["modelName"], &bubble["modelType"]];
            model = named.into_iter().find_map(json::said).or(model);
            let known = out.messages.len();
            read_bubble(bubble, model, out);
            dialogue.add_again(known, out);
        }
    }
}

fn read_bubble(bubble: &Value, model: Option<&str>, out: &mut Transcript) {
    let at = json::time(&bubble["createdAt"]);
    let text = json::said(&bubble["text"]).unwrap_or(json::string(&bubble["rawText"]));
    out.header.saw_cwd(&file::from_uri(json::string(&bubble["workspaceUris"][0])));
    out.header.saw_cwd(project_dir(bubble));

    let kind = &bubble["type"];
    if kind == 1 || json::keyword(kind) == "user" {
        let asker = if out.header.parent.is_some() { Role::Injected } else { Role::User };
        out.push(Message::new(asker, text).at(at));
    } else if kind == 2 || json::keyword(kind) == "ai" {
        let thought = Message::new(Role::Thinking, json::string(&bubble["thinking"]["text"]));
        let said = [thought, Message::new(Role::Assistant, answer(bubble, text))];
        for turn in said.into_iter().chain(tool(&bubble["toolFormerData"])) {
            out.push(turn.at(at).by(model));
        }
    } else if kind.is_null() {
        out.skip(SkipKind::Malformed, "a bubble with no type");
    } else {
        out.skip(SkipKind::Unknown, format!("bubble of type {kind}"));
    }

    // The last bubble of a turn has the whole turn's figures. Zero means that they are not known.
    let count = |field: &str| json::count(&bubble["tokenCount"][field]);
    let tokens =
        Tokens { input: count("inputTokens"), output: count("outputTokens"), ..Tokens::default() };
    if tokens.total() > 0 {
        let started = out.header.started;
        let key = format!("{}/{}", bubble["bubbleId"], tokens.input);
        let mut request = Request::new(key, at.or(started), model, tokens);
        request.claim = at.max(started).map_or(0, Time::millis);
        request.billing.summed = true;
        out.charge([request]);
    }
}

/// The folder that a bubble names, unless it is Cursor's own folder for the project.
fn project_dir(bubble: &Value) -> &str {
    let folder = json::string(&bubble["workspaceProjectDir"]);
    if folder.replace('\\', "/").contains("/.cursor/projects/") { "" } else { folder }
}

/// An answer's text, and any code that it shows without having it in that text.
fn answer(bubble: &Value, text: &str) -> String {
    let mut answer = text.to_owned();
    // Beside a tool call, the blocks are whole files as the call left them.
    if bubble["toolFormerData"]["name"].is_null() {
        for block in json::items(&bubble["codeBlocks"]) {
            let code = json::string(&block["content"]).trim();
            if !text.contains(code) {
                answer.extend(["\n```\n", code, "\n```"]);
            }
        }
    }
    answer
}

fn tool(data: &Value) -> Vec<Message> {
    let Some(name) = json::said(&data["name"]) else { return Vec::new() };
    let id = data["toolCallId"].as_str();
    let raw = json::said(&data["rawArgs"]).filter(|raw| *raw != "{}");
    let input = raw.map_or_else(|| json::plain(&data["params"]), Into::into);
    let mut turns = vec![Message::tool_call(name, id, input)];

    let failed = data["status"] == "error";
    let mut result =
        data[if failed && !data["error"].is_null() { "error" } else { "result" }].clone();
    if failed || !result.is_null() {
        // Results are JSON, in which the text of a file or a command would keep its escapes.
        sqlite::unpack(&mut result);
        let text = ["contents", "output", "modelVisibleErrorMessage"].map(|field| &result[field]);
        let output = text.into_iter().find(|text| text.is_string()).unwrap_or(&result);
        turns.push(Message::tool_result(id, json::plain(output), failed));
    }
    turns
}
