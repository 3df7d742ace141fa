//! The answer to one request, which VS Code records twice.
//!
//! `response` is what was shown: it has the text and the order, but only a caption for each tool.
//! The result's `toolCallRounds` have the real calls, under other ids, once the answer is complete.

use std::collections::VecDeque;

use keepwell_model::{Message, Role};
use serde_json::{Value, json};

use crate::support::{anthropic, file, json};

pub(super) fn turns(request: &Value) -> Vec<Message> {
    let metadata = &request["result"]["metadata"];
    let rounds = json::items(&metadata["toolCallRounds"]).iter();
    let mut calls: VecDeque<_> =
        rounds.flat_map(|round| json::items(&round["toolCalls"])).collect();
    let has_calls = !calls.is_empty();
    let real = |call| real_call(call, &metadata["toolCallResults"]);
    let parts = json::items(&request["response"]);
    let has_edits = parts.iter().any(|part| part["kind"] == "textEditGroup");

    let mut answer = Answer::default();
    for part in parts {
        match json::string(&part["kind"]) {
            "" | "markdownContent" | "markdownVuln" => {
                let text = markdown(part.get("content").unwrap_or(part));
                // An edit is shown inside a code fence of its own, which is otherwise empty.
                let is_fence = text.contains("```") && text.trim().bytes().all(|byte| byte == b'`');
                if !(has_edits && is_fence) {
                    answer.text.push_str(text);
                }
            }
            "inlineReference" => answer.text.push_str(reference(part)),
            "thinking" => {
                answer.add([Message::new(Role::Thinking, anthropic::text(&part["value"]))])
            }
            "toolInvocationSerialized" if part["toolId"] == "vscode_editFile_internal" => {}
            // The calls of a subagent are shown, but are not among the rounds.
            "toolInvocationSerialized" if !has_calls || is_delegated(part) => {
                answer.add(shown_call(part));
            }
            "toolInvocationSerialized" => answer.add(calls.pop_front().into_iter().flat_map(real)),
            "textEditGroup" if !has_calls => answer.add([edit(part)]),
            _ => {}
        }
    }
    // Calls that were never shown came before the closing words.
    answer.turns.extend(calls.into_iter().flat_map(real));
    let error = json::string(&request["result"]["errorDetails"]["message"]);
    answer.add([Message::new(Role::Injected, error)]);
    answer.turns
}

#[derive(Default)]
struct Answer {
    turns: Vec<Message>,
    /// The text since the last turn, which arrives in pieces.
    text: String,
}

impl Answer {
    fn add(&mut self, turns: impl IntoIterator<Item = Message>) {
        self.turns.push(Message::new(Role::Assistant, self.text.trim()));
        self.text.clear();
        self.turns.extend(turns);
    }
}

/// Text that is a string, or has one as its `value`.
fn markdown(text: &Value) -> &str {
    json::string(text.get("value").unwrap_or(text))
}

/// The symbol or file that stands within a sentence.
fn reference(part: &Value) -> &str {
    let target = &part["inlineReference"];
    let names = [&part["name"], &target["name"], &target["path"], &target["uri"]["path"]];
    names.into_iter().find_map(json::said).unwrap_or_default()
}

fn is_delegated(invocation: &Value) -> bool {
    invocation["subAgentInvocationId"].is_string() || invocation["fromSubAgent"] == true
}

fn real_call(call: &Value, results: &Value) -> Vec<Message> {
    let id = call["id"].as_str();
    let input = json::plain(&call["arguments"]);
    let mut turns = vec![Message::tool_call(json::string(&call["name"]), id, input)];
    if let Some(result) = id.and_then(|id| results.get(id)) {
        let mut output = String::new();
        for piece in json::items(&result["content"]) {
            flatten(&piece["value"], &mut output);
        }
        turns.push(Message::tool_result(id, output, false));
    }
    turns
}

/// Adds a result, which is a string or a tree with text in its leaves, to `out`.
fn flatten(node: &Value, out: &mut String) {
    let breaks_line = node.is_string() || node["lineBreakBefore"] == true;
    if breaks_line && !out.is_empty() && !out.ends_with('\n') {
        out.push('\n');
    }
    out.push_str(json::string(node.get("text").unwrap_or(node)));
    for child in node.get("node").into_iter().chain(json::items(&node["children"])) {
        flatten(child, out);
    }
}

/// As much of a call as was shown.
fn shown_call(invocation: &Value) -> Vec<Message> {
    let (data, caption) = (&invocation["toolSpecificData"], &invocation["invocationMessage"]);
    let command = json::said(&data["commandLine"]["original"]).or(json::said(&data["command"]));
    let uri = caption["uris"].as_object().and_then(|uris| uris.values().next());
    let input = match (command, uri) {
        (Some(command), _) => json!({ "command": command }).to_string(),
        (None, Some(uri)) => json!({ "filePath": path(uri) }).to_string(),
        (None, None) => markdown(caption).to_owned(),
    };
    let id = invocation["toolCallId"].as_str();
    let mut turns = vec![Message::tool_call(json::string(&invocation["toolId"]), id, input)];
    let output = json::said(&data["terminalCommandOutput"]["text"]);
    let output = output.or(Some(markdown(&invocation["pastTenseMessage"])));
    turns.extend(
        output.filter(|text| !text.is_empty()).map(|text| Message::tool_result(id, text, false)),
    );
    turns
}

/// An edit that no tool call accounts for, as in edit mode.
fn edit(group: &Value) -> Message {
    let edits = json::items(&group["edits"]).iter().flat_map(json::items);
    let text: Vec<_> = edits.map(|edit| json::string(&edit["text"])).collect();
    let input = json!({ "filePath": path(&group["uri"]), "text": text.join("\n") });
    Message::tool_call("edit", None, input.to_string())
}

fn path(uri: &Value) -> String {
    let parsed = json::said(&uri["fsPath"]).or(json::said(&uri["path"]));
    parsed.map_or_else(|| file::from_uri(json::string(uri)), Into::into)
}
