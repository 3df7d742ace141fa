//! One memory as a Markdown file: optional front matter, then its text.
//!
//! The front matter is the flat part of YAML. People write it by hand and seldom quote what YAML
//! wants quoted, so a full parser would refuse more than this does.

use std::fmt::Write;

use keepwell_model::{Invalid, Kind, Note, ParseError};
use serde_json::json;

use crate::printable;

/// Why a file is no memory.
#[derive(Debug, thiserror::Error)]
pub(super) enum Broken {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Invalid(#[from] Invalid),
    #[error("{0}")]
    Value(#[from] ParseError),
    #[error("it is a link or a device, and only plain files are read")]
    NoFile,
    #[error("its name does not end in .md or .txt")]
    Extension,
    #[error("it is too large for one memory")]
    TooLarge,
    #[error("only {0} files are read, and the rest of this folder comes after those")]
    TooMany(usize),
    #[error("it is not text in UTF-8 or UTF-16; save it as UTF-8")]
    Encoding,
    #[error("it has the marks of a merge conflict")]
    Conflict,
    #[error("its front matter has no closing `---`")]
    Unclosed,
    #[error("line {0} of its front matter is not `name: value`")]
    Line(usize),
    #[error("a {0} is work in hand, and cannot be kept in a file")]
    Kind(Kind),
    #[error("its {0} would be read as something else")]
    Changed(&'static str),
}

/// The file for a memory. It says nothing of who saved that, or in which session.
pub fn markdown(note: &Note) -> String {
    let mut fields = vec![format!("kind: {}", note.kind)];
    fields.extend(note.pinned.then(|| "pinned: true".into()));
    if note.importance != Default::default() {
        fields.push(format!("importance: {}", note.importance));
    }
    fields.extend(note.subsystem.as_deref().map(|name| format!("subsystem: {}", scalar(name))));
    for (name, items) in [("tags", &note.tags), ("files", &note.files)] {
        fields.extend((!items.is_empty()).then(|| format!("{name}:")));
        fields.extend(items.iter().map(|item| format!("  - {}", scalar(item))));
    }
    let mut file = format!("---\n{}\n---\n\n{}\n", fields.join("\n"), note.text.trim());
    if let Some(decision) = &note.decision {
        if let Some(reason) = decision.rationale.as_ref().filter(|it| !note.text.contains(*it)) {
            let _ = write!(file, "\nBecause: {reason}\n");
        }
        if !decision.alternatives.is_empty() {
            let _ = write!(file, "\nRather than: {}\n", decision.alternatives.join("; "));
        }
    }
    file
}

/// Fails unless what was `read` of the `file` for a note says the same, however it is spaced.
pub(super) fn compare(note: &Note, file: &str, read: &Note) -> Result<(), Broken> {
    let text = file.split_once("\n---\n").map_or(file, |(_, text)| text);
    let parts = [
        ("text", text.split_whitespace().eq(read.text.split_whitespace())),
        ("subsystem", note.subsystem == read.subsystem),
        ("tags", note.tags == read.tags),
        ("files", note.files == read.files),
    ];
    parts
        .iter()
        .find(|(_, is_same)| !is_same)
        .map_or(Ok(()), |(part, _)| Err(Broken::Changed(part)))
}

fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c));
    if is_plain { text.into() } else { json!(text).to_string() }
}

/// What a file says. Without a `kind` it is a convention. Other tools' fields are passed over.
pub(super) fn parse(bytes: &[u8]) -> Result<Note, Broken> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err(Broken::Encoding);
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // Text that was pasted from a web page or a terminal.
    let text = printable(&text).replace('\u{a0}', " ");
    let text = text.trim_start_matches('\u{feff}').trim();
    let mut lines: Vec<_> = text.lines().map(str::trim_end).collect();
    if ["<<<<<<< ", ">>>>>>> "].iter().all(|mark| lines.iter().any(|it| it.starts_with(mark))) {
        return Err(Broken::Conflict);
    }
    let mut note = Note { kind: Kind::Convention, ..Note::default() };
    if lines.first() == Some(&"---") {
        let length = lines[1..].iter().position(|it| matches!(it.trim(), "---" | "..."));
        let body = lines.split_off(length.ok_or(Broken::Unclosed)? + 2);
        for (name, values) in fields(&lines[1..lines.len() - 1])? {
            set(&mut note, &name, values)?;
        }
        lines = body;
    }
    match note.kind {
        kind @ (Kind::Task | Kind::Handoff) => Err(Broken::Kind(kind)),
        _ => Ok(Note { text: lines.join("\n").trim().into(), ..note }),
    }
}

/// Each field's name in lower case, with its value or the items of its list.
fn fields(lines: &[&str]) -> Result<Vec<(String, Vec<String>)>, Broken> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let margin = lines.iter().find(|line| !line.is_empty()).map_or(0, |line| indent(line));
    let mut fields: Vec<(String, Vec<String>)> = Vec::new();
    for (number, line) in (1..).zip(lines) {
        let content = line.trim_start();
        match (content.strip_prefix("- "), content.split_once(':'), fields.last_mut()) {
            _ if content.is_empty() || content.starts_with('#') => {}
            (Some(item), _, Some((_, items))) => items.push(unquoted(item)),
            // A nested field, or more of a long value.
            (_, _, Some(_)) if indent(line) > margin => {}
            (None, Some((name, value)), _) => {
                let (name, value) = (unquoted(name).to_lowercase(), without_comment(value));
                let mut items: Vec<_> = match &*name {
                    "tags" | "files" => {
                        value.trim_matches(['[', ']']).split(',').map(unquoted).collect()
                    }
                    _ => vec![unquoted(value)],
                };
                items.retain(|item| !item.is_empty());
                fields.push((name, items));
            }
            _ => return Err(Broken::Line(number)),
        }
    }
    Ok(fields)
}

fn set(note: &mut Note, name: &str, values: Vec<String>) -> Result<(), ParseError> {
    let Some(value) = values.first() else { return Ok(()) };
    match name {
        "kind" => note.kind = value.replace([' ', '_'], "-").parse()?,
        "importance" => note.importance = value.parse()?,
        "subsystem" => note.subsystem = Some(value.clone()),
        "tags" => note.tags = values,
        "files" => {
            note.files =
                values.iter().map(|it| it.trim_start_matches("./").replace('\\', "/")).collect()
        }
        "pinned" => {
            note.pinned = match &*value.to_lowercase() {
                "true" | "yes" => true,
                "false" | "no" => false,
                _ => return Err(ParseError::new("value of pinned", value, "true or false")),
            }
        }
        _ => {}
    }
    Ok(())
}

fn without_comment(value: &str) -> &str {
    let quoted = value.rfind(['"', '\'']).unwrap_or(0);
    value[..value[quoted..].find(" #").map_or(value.len(), |at| quoted + at)].trim()
}

fn unquoted(value: &str) -> String {
    let value = without_comment(value);
    let plain = || value.trim_matches(['"', '\'', '“', '”', '‘', '’']).to_owned();
    serde_json::from_str(value).unwrap_or_else(|_| plain())
}
