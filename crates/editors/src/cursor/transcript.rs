//! The agent's transcripts, as JSON Lines or as prose. They have no times, models or tokens.

use keepwell_model::{Header, Message, Role, SkipKind, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::prompt;
use crate::Syntax;
use crate::parser::Parser;
use crate::support::{anthropic, json};

/// What stands in a transcript in place of hidden reasoning.
const HIDDEN: &str = "[REDACTED]";

#[derive(Serialize, Deserialize)]
pub(super) struct Lines {
    pub(super) header: Header,
}

impl Parser for Lines {
    const FORMAT: &'static str = "cursor-agent/transcript";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        out.header = self.header.clone();
        json::lines(text, out, |line: Value, out| {
            let content = &line["message"]["content"];
            match line["role"].as_str().map(str::to_ascii_lowercase).as_deref() {
                Some(_) if content.is_null() => {
                    out.skip(SkipKind::SchemaChanged, "a message has no content");
                }
                Some("user") => add_prompt(&anthropic::text(content), out),
                Some("assistant" | "tool") => {
                    for mut turn in anthropic::turns(content, Role::Assistant, &[]) {
                        if turn.role == Role::Assistant {
                            turn.text = turn.text.trim_end().trim_end_matches(HIDDEN).trim().into();
                        }
                        out.push(turn);
                    }
                }
                Some(other) => out.skip(SkipKind::Unknown, other),
                None if matches!(json::string(&line["type"]), "turn_ended" | "metadata") => {}
                None => out.skip(SkipKind::Unknown, json::said(&line["type"]).unwrap_or("no role")),
            }
        });
    }
}

fn add_prompt(text: &str, out: &mut Transcript) {
    for turn in prompt(text) {
        // A subagent's prompts come from its parent.
        let role = if out.header.parent.is_some() { Role::Injected } else { turn.role };
        out.push(Message { role, ..turn });
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Prose {
    pub(super) header: Header,
}

impl Parser for Prose {
    const FORMAT: &'static str = "cursor-agent/text";
    const SYNTAX: Syntax = Syntax::Text;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        out.header = self.header.clone();
        let sections = sections(text);
        if sections.is_empty() && !text.trim().is_empty() {
            out.skip(SkipKind::SchemaChanged, "a transcript names no speaker");
        }
        for (role, lines) in sections {
            let body = lines.get(1..).unwrap_or_default();
            match role {
                Role::User => add_prompt(&lines.join("\n"), out),
                Role::ToolCall => {
                    out.push(Message::tool_call(
                        lines[0].trim(),
                        None,
                        arguments(body).to_string(),
                    ));
                }
                Role::ToolResult => {
                    out.push(Message::tool_result(None, body.join("\n").trim(), false));
                }
                _ => out.push(Message::new(role, lines.join("\n").trim())),
            }
        }
    }
}

/// The stretches between markers, each with the rest of its marker's line first.
fn sections(text: &str) -> Vec<(Role, Vec<&str>)> {
    const MARKERS: [(&str, Role); 3] = [
        ("[Thinking]", Role::Thinking),
        ("[Tool call]", Role::ToolCall),
        ("[Tool result]", Role::ToolResult),
    ];
    let mut sections: Vec<(Role, Vec<&str>)> = Vec::new();
    // A prompt may quote a transcript.
    let mut in_prompt = false;
    for line in text.lines() {
        let current = sections.last().map(|(role, _)| *role);
        let marked =
            || MARKERS.iter().find_map(|&(mark, role)| Some((role, line.strip_prefix(mark)?)));
        let opened = match line.trim_end() {
            _ if in_prompt => None,
            "user:" => Some((Role::User, "")),
            "assistant:" => Some((Role::Assistant, "")),
            _ if current == Some(Role::User) => None,
            // What belongs to a tool is indented.
            _ if matches!(current, Some(Role::ToolCall | Role::ToolResult))
                && line.starts_with(|c: char| !c.is_whitespace()) =>
            {
                marked().or(Some((Role::Assistant, line)))
            }
            _ => marked(),
        };
        match (opened, sections.last_mut()) {
            (Some((role, first)), _) => sections.push((role, vec![first])),
            (None, Some((_, lines))) => lines.push(line),
            (None, None) => {}
        }
        in_prompt = (in_prompt || current == Some(Role::User) && line.starts_with("<user_query>"))
            && !line.contains("</user_query>");
    }
    sections
}

/// A call's lines of `name: value`, as an object. Other lines go on with the value before them.
fn arguments(lines: &[&str]) -> Value {
    let mut fields: Vec<(&str, String)> = Vec::new();
    for line in lines {
        let named = line.strip_prefix("  ").and_then(|line| line.split_once(": "));
        let named = named.filter(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || c == '_'));
        match (named, fields.last_mut()) {
            (Some((name, value)), _) => fields.push((name, value.into())),
            (None, Some((_, value))) => value.extend(["\n", line]),
            (None, None) => fields.push(("input", line.trim().into())),
        }
    }
    let fields = fields.into_iter().filter(|(_, value)| !value.trim().is_empty());
    fields.map(|(name, value)| (name.into(), value.trim().into())).collect::<Map<_, _>>().into()
}
