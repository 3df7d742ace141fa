//! Which parts of a transcript's record went to a tool or came from one, and so were not typed.
//!
//! Editors agree on little, but nearly all mark these parts by a key or a `type` that starts with
//! `tool` or `function`. Whatever is not marked may be the user's.

use super::bytes::{Span, is_listed, merged};
use super::json_strings::{string_after, string_at};

/// How the keys and types of tools' parts start, in small letters and without separators.
#[rustfmt::skip]
const TOOL_NAMES: &[&str] = &[
    "tool", "functioncall", "functionresponse", "customtool", "dynamictool", "mcptool",
    "servertool", "localshell", "execcommand", "commandexecution", "patchapply", "filechange",
    "websearch", "bashprogress", "editedtextfile", "structuredpatch",
];

/// How editors bring in the user's own words inside a tool's result.
const USER_WORDS: [&str; 6] = [
    "has answered your question",
    "questions have been answered",
    "the user said",
    "doesn't want to proceed",
    "ser feedback",
    "\"answers\"",
];

/// The parts of one record that belong to tools.
pub(super) struct ToolTraffic {
    tools: Vec<Span>,
    /// Parts within those that hold the user's answers.
    answers: Vec<Span>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Unknown,
    Tool,
    User,
}

impl ToolTraffic {
    /// An object or list that is never closed is not counted as a tool's.
    pub(super) fn of(source: &[u8]) -> Self {
        let (mut tools, mut answers) = (Vec::new(), Vec::new());
        let mut add = |owner, span| match owner {
            Owner::Tool => tools.push(span),
            Owner::User => answers.push(span),
            Owner::Unknown => {}
        };
        let (mut open, mut next_owner, mut at) = (Vec::new(), Owner::Unknown, 0);
        while let Some(&byte) = source.get(at) {
            match byte {
                b'{' | b'[' => open.push((at, std::mem::replace(&mut next_owner, Owner::Unknown))),
                b'}' | b']' => {
                    open.pop().into_iter().for_each(|(start, owner)| add(owner, start..at))
                }
                b',' => next_owner = Owner::Unknown,
                b'"' => {
                    let string = string_at(source, at);
                    let key = &source[string.clone()];
                    at = string.end;
                    if let Some(value) = string_after(source, &string, b':') {
                        let kind = &source[value.clone()];
                        if is_listed(key, &["type", "role", "kind"])
                            && (owner_of(kind) == Owner::Tool || kind == b"file")
                            && let Some((_, owner @ Owner::Unknown)) = open.last_mut()
                        {
                            *owner = Owner::Tool;
                        }
                        at = value.end;
                        add(owner_of(key), value);
                    } else if source[at..].starts_with(b"\":") {
                        next_owner = owner_of(key);
                    }
                }
                _ => {}
            }
            at += 1;
        }
        Self { tools: merged(tools), answers: merged(answers) }
    }

    /// Whether the user may have typed the string that starts at `at` and stands for `text`.
    pub(super) fn may_be_typed(&self, at: usize, text: &str) -> bool {
        let within = |spans: &[Span]| {
            spans
                .get(spans.partition_point(|span| span.end <= at))
                .is_some_and(|span| span.start <= at)
        };
        !within(&self.tools)
            || within(&self.answers)
            || USER_WORDS.iter().any(|words| text.contains(words))
    }
}

fn owner_of(name: &[u8]) -> Owner {
    let letters = name.iter().take(48).filter(|byte| byte.is_ascii_alphabetic());
    let letters: Vec<_> = letters.map(u8::to_ascii_lowercase).collect();
    if is_listed(&letters, &["answers", "annotations", "userfeedback"]) {
        Owner::User
    } else if TOOL_NAMES.iter().any(|start| letters.starts_with(start.as_bytes())) {
        Owner::Tool
    } else {
        Owner::Unknown
    }
}
