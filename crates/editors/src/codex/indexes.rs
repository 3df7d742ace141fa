//! The two files that Codex keeps over all its threads: their prompts and their names.

use keepwell_model::{Message, Role, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::parser::Parser;
use crate::support::json;

/// `history.jsonl`: the prompts typed in the terminal, which outlive the rollouts.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct History;

impl Parser for History {
    const FORMAT: &'static str = "codex/history";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        json::lines(text, out, |entry: Value, out| {
            let typed = json::string(&entry["text"]).trim();
            out.push(Message::new(Role::User, typed).at(json::time(&entry["ts"])));
        });
    }
}

/// `session_index.jsonl`: a line each time that a thread is named.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Titles;

impl Parser for Titles {
    const FORMAT: &'static str = "codex/titles";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        json::lines(text, out, |entry: Value, out| {
            if let Some(title) = entry["thread_name"].as_str() {
                out.header.title = Some(title.into());
            }
        });
    }
}
