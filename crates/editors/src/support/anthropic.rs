//! Content in the shape of Anthropic's Messages API, which many editors store as it is.

use keepwell_model::{Message, Role};
use serde_json::Value;

use super::{json, tags};

/// The turns in a message's `content`, which is a string or a list of blocks.
///
/// Its text is written by `role`. In a user's text, whatever stands in one of `wrappers` is injected.
pub(crate) fn turns(content: &Value, role: Role, wrappers: &[&str]) -> Vec<Message> {
    let prose = |text: &str| match role {
        Role::User => tags::split_prompt(text, wrappers).to_vec(),
        _ => vec![Message::new(role, text)],
    };
    let block = |block: &Value| {
        let field = |name: &str| block[name].as_str();
        match json::keyword(&block["type"]).as_str() {
            "text" => prose(field("text").unwrap_or_default()),
            "thinking" => {
                vec![Message::new(Role::Thinking, field("thinking").unwrap_or_default())]
            }
            "tool_use" | "server_tool_use" | "mcp_tool_use" => {
                let name = field("name").unwrap_or_default();
                vec![Message::tool_call(name, field("id"), json::plain(&block["input"]))]
            }
            kind if kind.ends_with("tool_result") => {
                let failed = block["is_error"] == true;
                vec![Message::tool_result(field("tool_use_id"), text(&block["content"]), failed)]
            }
            // Images, documents and encrypted thinking have no text. They stay in the kept source.
            _ => Vec::new(),
        }
    };
    match content {
        Value::String(text) => prose(text),
        Value::Array(blocks) => blocks.iter().flat_map(block).collect(),
        _ => Vec::new(),
    }
}

/// The text of a string, or of a list of blocks that have a `text`.
pub(crate) fn text(content: &Value) -> String {
    match content {
        Value::Array(blocks) => {
            let texts = blocks.iter().filter_map(|block| block["text"].as_str().or(block.as_str()));
            texts.collect::<Vec<_>>().join("\n")
        }
        other => json::plain(other),
    }
}
