//! Taking excluded tool calls out of an editor's own JSON, whatever its shape.
//!
//! Editors repeat a file in fields that no parser reads, so it is not enough to cut the turns' text.
//! The largest part of a record that is about an excluded call, and about no turn that stays, loses
//! every string but the few that a parser steers by.

use std::collections::HashSet;

use keepwell_model::{Message, Role};
use serde_json::Value;

use crate::EXCLUDED;

/// How the names of the fields that parsers steer by end, in lower case.
const STRUCTURAL: &[&str] = &[
    "id",
    "type",
    "role",
    "name",
    "tool",
    "kind",
    "status",
    "state",
    "reason",
    "model",
    "tier",
    "timestamp",
    "time",
    "_at",
    "edat",
    "ts",
    "version",
    "branch",
    "cwd",
    "source",
];

/// No id, time or name of a type is longer.
const MAX_STRUCTURAL_BYTES: usize = 200;

/// What tells the excluded turns of a stretch from those that stay.
pub(super) struct Scrubber<'a> {
    /// The call ids and texts of the excluded turns.
    excluded: HashSet<&'a str>,
    /// The same of the tool turns that stay.
    staying: HashSet<&'a str>,
    /// What people and models said.
    prose: Vec<&'a str>,
    paths: &'a [String],
}

impl<'a> Scrubber<'a> {
    pub(super) fn new(turns: &'a [Message], excluded: &[bool], paths: &'a [String]) -> Self {
        let mut this =
            Self { excluded: HashSet::new(), staying: HashSet::new(), prose: Vec::new(), paths };
        for (turn, is_excluded) in turns.iter().zip(excluded) {
            let id = turn.tool.as_ref().and_then(|tool| tool.call_id.as_deref());
            let marks = id.or(Some(turn.text.trim())).filter(|mark| !mark.is_empty());
            match turn.role {
                _ if *is_excluded => this.excluded.extend(marks),
                Role::ToolCall | Role::ToolResult => this.staying.extend(marks),
                Role::Injected => {}
                _ => this.prose.push(&turn.text),
            }
        }
        this
    }

    /// JSON Lines or one document without the excluded calls. Other records stay byte for byte.
    pub(super) fn scrub(&self, text: &str) -> String {
        let record = |text: &str| {
            let mut value = serde_json::from_str(text).ok()?;
            let end = &text[text.trim_end().len()..];
            Some(if self.visit("", &mut value) { format!("{value}{end}") } else { text.into() })
        };
        let line = |line| record(line).unwrap_or_else(|| line.into());
        record(text).unwrap_or_else(|| text.split_inclusive('\n').map(line).collect())
    }

    /// Blanks what is excluded within a value, and says whether anything is.
    fn visit(&self, key: &str, value: &mut Value) -> bool {
        if !any_string(key, value, &|_, text| self.is_excluded(text)) {
            return false;
        }
        if !any_string(key, value, &|key, text| self.stays(key, text)) {
            self.blank(key, value);
            return true;
        }
        match value {
            Value::Array(items) => {
                items.iter_mut().filter_map(|it| self.visit(key, it).then_some(())).count() > 0
            }
            Value::Object(fields) => {
                fields.iter_mut().filter_map(|(key, it)| self.visit(key, it).then_some(())).count()
                    > 0
            }
            _ => false,
        }
    }

    fn is_excluded(&self, text: &str) -> bool {
        self.excluded.contains(text.trim()) || self.paths.iter().any(|path| text == path)
    }

    fn stays(&self, key: &str, text: &str) -> bool {
        let text = text.trim();
        let is_prose =
            |prose: &&str| prose.trim() == text || prose.split("\n\n").any(|it| it == text);
        self.staying.contains(text)
            || !text.is_empty() && !is_structural(key, text) && self.prose.iter().any(is_prose)
    }

    fn blank(&self, key: &str, value: &mut Value) {
        match value {
            Value::String(text) if text.is_empty() => {}
            Value::String(text) if is_structural(key, text) && !self.paths.contains(text) => {}
            Value::String(text) => *text = EXCLUDED.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.blank(key, item)),
            Value::Object(fields) => {
                // A patch is often a map from each path to its changes.
                fields.retain(|key, _| !key.contains(['/', '\\']));
                fields.iter_mut().for_each(|(key, field)| self.blank(key, field));
            }
            _ => {}
        }
    }
}

fn any_string(key: &str, value: &Value, test: &dyn Fn(&str, &str) -> bool) -> bool {
    match value {
        Value::String(text) => test(key, text),
        Value::Array(items) => items.iter().any(|item| any_string(key, item, test)),
        Value::Object(fields) => fields.iter().any(|(key, field)| any_string(key, field, test)),
        _ => false,
    }
}

fn is_structural(key: &str, text: &str) -> bool {
    let key = key.to_lowercase();
    let is_word = !text.contains(char::is_whitespace) || key.ends_with("cwd");
    is_word
        && text.len() <= MAX_STRUCTURAL_BYTES
        && !["file", "content", "result", "argument"].iter().any(|it| key.contains(it))
        && STRUCTURAL.iter().any(|end| key.ends_with(end))
}
