//! Where a tool's input holds a command for a shell.

use serde_json::Value;

/// What a field of a tool's input holds, if it is for a shell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommandField {
    /// One command: a line, or a program and its arguments.
    One,
    /// A list of lines.
    List,
}

const NAMES: [(&str, CommandField); 5] = [
    ("command", CommandField::One),
    ("cmd", CommandField::One),
    ("commandline", CommandField::One),
    ("command_line", CommandField::One),
    ("commands", CommandField::List),
];

impl CommandField {
    /// What the field of this name holds, in whichever case it is written.
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, field)| *field)
    }

    /// The command among a tool's arguments.
    pub fn find(arguments: &Value) -> Option<String> {
        arguments.as_object()?.iter().find_map(|(name, value)| Self::named(name)?.script(value))
    }

    /// The field's value as a person would have typed it.
    pub fn script(self, value: &Value) -> Option<String> {
        let Value::Array(items) = value else { return value.as_str().map(Into::into) };
        let words: Vec<_> = items.iter().map(Value::as_str).collect::<Option<_>>()?;
        Some(match (self, &words[..]) {
            (Self::List, _) => words.join("\n"),
            (Self::One, [_, "-c" | "-lc" | "-Command", script]) => (*script).to_owned(),
            (Self::One, _) => words.join(" "),
        })
    }
}
