//! Cursor: the IDE, which keeps its chats in a key-value database, and its command-line agent.

mod agent;
mod composer;
mod ide;
mod store;
#[cfg(test)]
mod tests;
mod transcript;

use keepwell_model::{Message, Role};

pub(crate) use self::agent::CursorAgent;
pub(crate) use self::ide::Cursor;
use crate::support::tags;

/// The blocks that Cursor sends in the user's name, even in a message with no prompt.
const WRAPPERS: &[&str] = &[
    "user_info",
    "rules",
    "git_status",
    "project_layout",
    "agent_skills",
    "agent_transcripts",
    "attached_files",
    "system_reminder",
    "timestamp",
];

/// Parts what the user typed from what Cursor sent along with it.
fn prompt(text: &str) -> Vec<Message> {
    match tags::inside(text, "user_query") {
        Some(typed) => {
            let [around, _] = tags::split_prompt(text, &["user_query"]);
            let around = if text.contains("</user_query>") { around.text } else { String::new() };
            vec![Message::new(Role::User, typed), Message::new(Role::Injected, around)]
        }
        None => tags::split_prompt(text, WRAPPERS).into(),
    }
}
