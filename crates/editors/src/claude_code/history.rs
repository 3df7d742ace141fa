//! `history.jsonl`: every prompt that was typed, which outlives the transcripts.

use keepwell_model::{Message, Role, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::parser::Parser;
use crate::support::json;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct History;

impl Parser for History {
    const FORMAT: &'static str = "claude-code/history";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        json::lines(text, out, |entry: Value, out| {
            let typed = json::string(&entry["display"]).trim();
            // A start that ends in `/exit` or `/resume` leaves no transcript, and was no session.
            if typed.starts_with('/') && !typed.contains(char::is_whitespace) {
                return;
            }
            let pastes =
                entry["pastedContents"].as_object().into_iter().flat_map(|all| all.values());
            let parts: Vec<_> = [typed]
                .into_iter()
                .chain(pastes.filter_map(|paste| paste["content"].as_str()))
                .collect();
            out.header.saw_cwd(json::string(&entry["project"]));
            out.push(
                Message::new(Role::User, parts.join("\n\n")).at(json::time(&entry["timestamp"])),
            );
        });
    }
}
