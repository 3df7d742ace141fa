//! Making sense of a tool's input, which every editor shapes in its own way.

use std::borrow::Cow;

use serde_json::Value;

use crate::{CommandField, Message, Role};

/// The fields under which editors pass a file to a tool, in lower case and without underscores.
const PATH_FIELDS: &[&str] = &[
    "filepath",
    "path",
    "notebookpath",
    "targetfile",
    "absolutepath",
    "relativeworkspacepath",
    "file",
];

/// The fields under which they pass a folder, or several files, spelled likewise.
const OTHER_PATH_FIELDS: &[&str] = &[
    "paths",
    "files",
    "filepaths",
    "dir",
    "dirpath",
    "directory",
    "directorypath",
    "targetdirectory",
    "searchpath",
    "workdir",
    "cwd",
    "uri",
];

/// Parts of the names of tools that change the file they are given.
const CHANGING: &[&str] =
    &["edit", "write", "replace", "patch", "create", "insert", "delete", "diff", "save", "append"];

/// Parts of the names of tools that take a folder to look through, rather than a file.
const LOOKING: &[&str] = &["grep", "glob", "find", "list", "dir", "search"];

/// The first and the last line of a patch in Codex's format.
const PATCH_BEGIN: &str = "*** Begin Patch";
const PATCH_END: &str = "*** End Patch";

/// The lines of a patch that name a file.
const PATCH_HEADERS: &[&str] =
    &["*** Update File: ", "*** Add File: ", "*** Delete File: ", "*** Move to: "];

/// A file that a tool read or changed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Touch {
    /// The path as the tool was given it, which may be relative to the session's folder.
    pub path: String,
    /// Whether the tool set out to change it.
    pub changed: bool,
}

impl Message {
    /// The text as it is searched: a tool's JSON input is reduced to its values, one to a line.
    pub fn readable(&self) -> Cow<'_, str> {
        match self.arguments() {
            Some(arguments) => {
                let mut values = Vec::new();
                leaves(&arguments, &mut values);
                values.join("\n").into()
            }
            None => Cow::Borrowed(&self.text),
        }
    }

    /// A tool's input, if it is a JSON object.
    pub fn arguments(&self) -> Option<Value> {
        let object = self.role == Role::ToolCall && self.text.starts_with('{');
        object.then(|| serde_json::from_str(&self.text).ok()).flatten()
    }

    /// The name of the tool, for its input or output.
    pub fn tool_name(&self) -> Option<&str> {
        self.tool.as_ref()?.name.as_deref()
    }

    /// Every file and folder that this tool call names, also as a word of a shell command.
    pub fn paths(&self) -> Vec<String> {
        let mut paths: Vec<_> = self.touches().into_iter().map(|touch| touch.path).collect();
        let Some(Value::Object(arguments)) = self.arguments() else { return paths };
        for (field, value) in &arguments {
            let (field, mut values) = (field.to_lowercase().replace('_', ""), Vec::new());
            leaves(value, &mut values);
            if PATH_FIELDS.contains(&&*field) || OTHER_PATH_FIELDS.contains(&&*field) {
                paths.extend(values.iter().map(|path| path.trim_start_matches("file://").into()));
            } else if CommandField::named(&field).is_some() {
                paths.extend(paths_in_command(&values.join(" ")).map(Into::into));
            }
        }
        paths
    }

    /// The patches in Codex's format that this tool call holds, even in a script's string literals.
    pub fn patches(&self) -> Vec<String> {
        if self.role != Role::ToolCall || !self.text.contains(PATCH_BEGIN) {
            return Vec::new();
        }
        let patch = |rest: &str| {
            let body = rest.split_once(PATCH_END).map_or(rest, |(body, _)| body);
            let body = if body.starts_with('\\') { unescaped(body) } else { body.to_owned() };
            body.starts_with(['\r', '\n']).then(|| body.trim_matches(['\r', '\n']).to_owned())
        };
        self.readable().split(PATCH_BEGIN).skip(1).filter_map(patch).collect()
    }

    /// The files that this tool call names. What a shell command touches is not known.
    pub fn touches(&self) -> Vec<Touch> {
        let Some(tool) = self.tool_name().filter(|_| self.role == Role::ToolCall) else {
            return Vec::new();
        };
        if self.text.contains(PATCH_BEGIN) {
            return patched(&self.readable());
        }
        let Some(Value::Object(arguments)) = self.arguments() else { return Vec::new() };
        // Some editors have one tool for files, whose `command` says what it does.
        let tool = match arguments.get("command").and_then(Value::as_str) {
            Some(command) if !command.contains(' ') => command.to_lowercase(),
            _ => tool.to_lowercase(),
        };
        let changed = CHANGING.iter().any(|verb| tool.contains(verb));
        if !changed && LOOKING.iter().any(|verb| tool.contains(verb)) {
            return Vec::new();
        }
        let names_file =
            |field: &str| PATH_FIELDS.contains(&&*field.to_lowercase().replace('_', ""));
        let paths = arguments.iter().filter(|(field, _)| names_file(field));
        paths.filter_map(|(_, path)| Some(Touch { path: path.as_str()?.into(), changed })).collect()
    }
}

fn leaves<'a>(value: &'a Value, out: &mut Vec<Cow<'a, str>>) {
    match value {
        Value::Object(fields) => fields.values().for_each(|field| leaves(field, out)),
        Value::Array(items) => items.iter().for_each(|item| leaves(item, out)),
        Value::String(text) => out.push(text.into()),
        Value::Number(number) => out.push(number.to_string().into()),
        Value::Bool(_) | Value::Null => {}
    }
}

/// The files of a patch, which may stand in a string literal of a script.
fn patched(patch: &str) -> Vec<Touch> {
    let lines = patch.lines().flat_map(|line| line.split(r"\n"));
    let paths =
        lines.filter_map(|line| PATCH_HEADERS.iter().find_map(|header| line.strip_prefix(header)));
    paths.map(|path| Touch { path: path.trim().into(), changed: true }).collect()
}

/// What the inside of a string literal stands for. Rarer escapes stay as they are.
fn unescaped(literal: &str) -> String {
    let (mut text, mut chars) = (String::new(), literal.chars());
    while let Some(c) = chars.next() {
        match (c == '\\').then(|| chars.next()).flatten() {
            None => text.push(c),
            Some('n') => text.push('\n'),
            Some('r') => text.push('\r'),
            Some('t') => text.push('\t'),
            Some(quoted) if quoted.is_ascii_punctuation() => text.push(quoted),
            Some(other) => text.extend([c, other]),
        }
    }
    text
}

/// The words of a command line that are paths, and whatever it quotes that may be one.
fn paths_in_command(line: &str) -> impl Iterator<Item = &str> {
    let line = line.split_once("<<").map_or(line, |(before_document, _)| before_document);
    let words = || line.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=".contains(c));
    let entered = words().zip(words().skip(1)).filter(|(word, _)| matches!(*word, "cd" | "-C"));
    let quoted = ['"', '\''].into_iter().flat_map(|quote| line.split(quote).skip(1).step_by(2));
    let is_path = |word: &&str| word.contains(['/', '\\']) && !word.contains("://");
    words().chain(quoted).filter(is_path).chain(entered.map(|(_, folder)| folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn touches(tool: &str, input: &str) -> Vec<(String, bool)> {
        let touches = Message::tool_call(tool, None, input).touches();
        touches.into_iter().map(|touch| (touch.path, touch.changed)).collect()
    }

    #[test]
    fn input_is_searched_without_its_escapes_and_field_names() {
        let call = Message::tool_call("Bash", None, r#"{"command":"cd shop\nmake","timeout":5}"#);
        assert_eq!(call.readable(), "cd shop\nmake\n5");
    }

    #[test]
    fn reading_is_told_from_changing_and_from_looking() {
        assert_eq!(touches("Read", r#"{"file_path":"/a.rs"}"#), [("/a.rs".into(), false)]);
        assert_eq!(touches("search_replace", r#"{"filePath":"a.rs"}"#), [("a.rs".into(), true)]);
        assert_eq!(
            touches("text_editor", r#"{"command":"view","path":"a.rs"}"#),
            [("a.rs".into(), false)]
        );
        assert_eq!(touches("Grep", r#"{"path":"src"}"#), []);
    }

    #[test]
    fn a_patch_names_its_files_even_inside_a_script() {
        let script =
            r#"tools.apply_patch("*** Begin Patch\n*** Add File: a.rs\n+x\n*** End Patch")"#;
        assert_eq!(touches("exec", script), [("a.rs".into(), true)]);
    }
}
