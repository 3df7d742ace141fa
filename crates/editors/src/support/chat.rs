//! Messages in the shape of OpenAI's Chat Completions, or of the AI SDK that builds on it.

use keepwell_model::{Message, Role};
use serde_json::Value;

use super::{anthropic, json};

/// The turns in one `{role, content}` message. A user's text is parted by `prompt`.
///
/// The system prompt gives none: it is long, and the same in every session.
pub(crate) fn turns(message: &Value, prompt: fn(&str) -> Vec<Message>) -> Vec<Message> {
    let role = json::keyword(&message["role"]);
    let prose = |text: &str| match role.as_str() {
        "user" => prompt(text),
        "assistant" => vec![Message::new(Role::Assistant, text)],
        "tool" => vec![Message::tool_result(message["tool_call_id"].as_str(), text, false)],
        _ => Vec::new(),
    };
    let mut turns = message["content"].as_str().map(prose).unwrap_or_default();
    for block in json::items(&message["content"]) {
        let call_id = block["toolCallId"].as_str();
        let either = |old: &str, new: &str| block.get(old).unwrap_or(&block[new]);
        match json::keyword(&block["type"]).as_str() {
            "text" => turns.extend(prose(json::string(&block["text"]))),
            "reasoning" => turns.push(Message::new(Role::Thinking, json::string(&block["text"]))),
            "tool-call" => {
                let input = json::plain(either("args", "input"));
                turns.push(Message::tool_call(json::string(&block["toolName"]), call_id, input));
            }
            "tool-result" => {
                let output = either("result", "output");
                let output = anthropic::text(output.get("value").unwrap_or(output));
                turns.push(Message::tool_result(call_id, output, block["isError"] == true));
            }
            _ => {}
        }
    }
    turns.extend(json::items(&message["tool_calls"]).iter().map(|call| {
        let (name, input) = (&call["function"]["name"], &call["function"]["arguments"]);
        Message::tool_call(json::string(name), call["id"].as_str(), json::plain(input))
    }));
    turns
}
