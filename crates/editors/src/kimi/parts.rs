//! The parts of a message, which both generations write alike.

use keepwell_model::{Header, Message, Role};
use serde_json::Value;

use crate::support::{anthropic, json, tags};

/// What Kimi puts beside the words of a prompt.
const WRAPPERS: &[&str] = &["system", "system-reminder", "git-context"];

/// A part of an answer. Pictures and the like have no text.
pub(super) fn answered(part: &Value) -> Option<Message> {
    match json::keyword(&part["type"]).as_str() {
        "text" => Some(Message::new(Role::Assistant, json::string(&part["text"]))),
        "think" => Some(Message::new(Role::Thinking, json::string(&part["think"]))),
        _ => None,
    }
}

/// The turns of a prompt. A subagent's prompts come from its parent.
pub(super) fn prompt(content: &Value, header: &Header) -> Vec<Message> {
    let [mut typed, injected] = tags::split_prompt(&anthropic::text(content), WRAPPERS);
    if header.parent.is_some() {
        typed.role = Role::Injected;
    }
    vec![typed, injected]
}
