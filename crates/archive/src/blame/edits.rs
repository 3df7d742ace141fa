//! What a tool call wrote to files, which every editor spells in its own way.

use std::mem::take;

use keepwell_findings::shell::command_line;
use keepwell_model::Message;
use serde_json::{Map, Value};

use super::program::{is_file_name, sought, writes_a_file};
use super::shell::{Document, Script, could_not_write, within};
use super::text::Text;

/// The fields of a tool's input, in lower case and without underscores, that hold the text to replace,
const OLD_FIELDS: &[&str] = &["oldstring", "oldstr", "oldtext", "targetcontent"];

/// the text to put in its place or to insert,
const NEW_FIELDS: &[&str] = &[
    "newstring",
    "newstr",
    "newtext",
    "replacementcontent",
    "newsource",
    "inserttext",
    "codeedit",
    "code",
];

/// a whole file,
const FILE_FIELDS: &[&str] = &["content", "contents", "filetext", "codecontent", "text"];

/// or a diff.
const DIFF_FIELDS: &[&str] = &["diff", "patch"];

const INTERPRETERS: &[&str] = &["python", "python3", "node", "bun", "ruby", "perl"];

/// How many of the files that a script names it is taken to write.
const MAX_SCRIPT_FILES: usize = 8;

/// How a call wrote to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// It replaced or inserted text.
    Edit,
    /// It applied a patch.
    Patch,
    /// It wrote the whole file.
    Write,
    /// A shell command had the text in a here-document.
    HereDocument,
}

/// Text that a call put into a file.
#[derive(Debug)]
pub(super) struct Edit {
    /// The file, as the call names it.
    pub(super) path: String,
    pub(super) form: Form,
    /// The text, with whatever the call repeats to find the place.
    pub(super) new: Text,
    pub(super) old: Old,
}

/// What an edit's text took the place of.
#[derive(Debug)]
pub(super) enum Old {
    /// This, which may be nothing.
    Text(Text),
    /// All that the file had.
    File,
    /// A program does not say, but it looked for these lines in the file.
    Sought(Text),
    /// The call does not say.
    Unknown,
}

impl Edit {
    /// The edits that a call set out to make.
    pub(super) fn all(call: &Message) -> Vec<Self> {
        let (mut edits, arguments) = (Vec::new(), call.arguments().unwrap_or_default());
        let folder = ["workdir", "cwd", "dir_path"].iter().find_map(|it| arguments[it].as_str());
        if let Some(script) = command_line(&arguments) {
            let documents = script.contains("<<").then(|| Script::parse(&script).documents);
            edits.extend(documents.iter().flatten().flat_map(Self::of_document));
        } else if let patches @ [_, ..] = &call.patches()[..] {
            edits.extend(patches.iter().flat_map(|patch| Self::of_patch(patch, "")));
        } else if let Value::Object(fields) = &arguments {
            match call.touches().first() {
                Some(touch) if !touch.changed => {}
                touch => Self::of_fields(fields, touch.map(|it| &*it.path), &mut edits),
            }
        }
        for edit in &mut edits {
            edit.path = within(folder.unwrap_or_default(), &edit.path);
        }
        edits
    }

    /// Whether a script's output says that this here-document was not written.
    pub(super) fn is_refused_in(&self, output: &str) -> bool {
        match self.old {
            Old::Sought(_) => {
                output.contains("<stdin>") && output.contains("Error")
                    || output.contains("[stdin]:")
            }
            _ => could_not_write(output, &self.path),
        }
    }

    fn new(path: &str, form: Form, new: &str, old: Old) -> Self {
        Self { path: path.into(), form, new: Text::new(new), old }
    }

    fn of_fields(fields: &Map<String, Value>, path: Option<&str>, edits: &mut Vec<Self>) {
        let text = |names: &[&str]| {
            let mut named = fields.iter().filter(|(name, _)| is_one_of(name, names));
            named.find_map(|(_, value)| value.as_str())
        };
        let old = text(OLD_FIELDS).map(Text::new);
        // Each of several replacements may name a file of its own.
        let path = path.or_else(|| old.as_ref().and(text(&["filepath", "path"])));
        if let Some(path) = path {
            if let Some(new) = text(NEW_FIELDS) {
                edits.push(Self::new(path, Form::Edit, new, old.map_or(Old::Unknown, Old::Text)));
            } else if let Some(new) = text(FILE_FIELDS) {
                edits.push(Self::new(path, Form::Write, new, Old::File));
            } else if let Some(diff) = text(DIFF_FIELDS) {
                let blocks = Self::of_blocks(diff, path);
                edits.extend(if blocks.is_empty() { Self::of_patch(diff, path) } else { blocks });
            }
        }
        for item in fields.values().filter_map(Value::as_array).flatten() {
            item.as_object().into_iter().for_each(|fields| Self::of_fields(fields, path, edits));
        }
    }

    /// One edit for each hunk of a patch in Codex's format, or of a unified diff.
    fn of_patch(patch: &str, path: &str) -> Vec<Self> {
        let (mut edits, mut path, mut is_new_file) = (Vec::new(), path, false);
        let (mut old, mut new) = (String::new(), String::new());
        let mut lines = patch.lines().chain(["@@"]).peekable();
        while let Some(line) = lines.next() {
            let is_header = |_: &&str| line.starts_with("--- ");
            let header = lines.next_if(|next| is_header(next) && next.starts_with("+++ "));
            if header.is_none() && !line.starts_with("@@") && !line.starts_with("*** ") {
                let (sign, rest) = line.split_at_checked(1).unwrap_or((" ", ""));
                for (side, own) in [(&mut old, "-"), (&mut new, "+")] {
                    if sign == own || sign == " " {
                        side.extend([rest, "\n"]);
                    }
                }
                continue;
            }
            let (old, new) = (take(&mut old), take(&mut new));
            if old != new && !path.is_empty() {
                let old = if is_new_file { Old::File } else { Old::Text(Text::new(&old)) };
                edits.push(Self::new(path, Form::Patch, &new, old));
            }
            if let Some(name) = header.and_then(|it| it["+++ ".len()..].split('\t').next()) {
                (path, is_new_file) = (name.strip_prefix("b/").unwrap_or(name), false);
            } else if let Some((verb, name)) = line.split_once(": ")
                && verb.starts_with("*** ")
            {
                (path, is_new_file) = (name.trim(), verb == "*** Add File");
            }
        }
        edits
    }

    /// One edit for each block of the form `SEARCH`, `=======`, `REPLACE`.
    fn of_blocks(diff: &str, path: &str) -> Vec<Self> {
        let (mut edits, mut old, mut text) = (Vec::new(), String::new(), String::new());
        for line in diff.lines() {
            match line.trim_start_matches(['<', '-', '>', '+']).trim_end() {
                " SEARCH" => text.clear(),
                "=======" => old = take(&mut text),
                " REPLACE" => {
                    edits.push(Self::new(path, Form::Edit, &text, Old::Text(Text::new(&old))));
                }
                _ => text.extend([line, "\n"]),
            }
        }
        edits
    }

    fn of_document(document: &Document<'_>) -> Vec<Self> {
        let Document { folder, body, .. } = document;
        if let Some((path, appends)) = document.target() {
            let old = if appends { Old::Text(Text::new("")) } else { Old::File };
            return vec![Self::new(&path, Form::HereDocument, body, old)];
        }
        let mut edits = Vec::new();
        if document.goes_to(&["apply", "patch"]) {
            edits = Self::of_patch(body, "");
        } else if document.goes_to(INTERPRETERS) && writes_a_file(body) {
            // The lines of a long string are then lines of the script.
            let text = body.replace("'''", "\n").replace(r#"""""#, "\n");
            let mut paths: Vec<_> = body.split(['"', '\'']).filter(|it| is_file_name(it)).collect();
            paths.sort_unstable();
            paths.dedup();
            let old = Text::new(&sought(body));
            let edit = |path| Self::new(path, Form::HereDocument, &text, Old::Sought(old.clone()));
            edits.extend(paths.into_iter().take(MAX_SCRIPT_FILES).map(edit));
        }
        edits.iter_mut().for_each(|edit| edit.path = within(folder, &edit.path));
        edits
    }
}

fn is_one_of(field: &str, names: &[&str]) -> bool {
    let letters = || field.bytes().filter(|&it| it != b'_').map(|it| it.to_ascii_lowercase());
    names.iter().any(|name| letters().eq(name.bytes()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_of_an_edit_gives_its_file_and_both_texts() {
        let patch = "*** Begin Patch\n*** Update File: a.rs\n@@ fn: x\n-old\n+new\n*** End Patch";
        let diff = "--- a/a.rs\n+++ b/a.rs\n@@ -1 +1 @@\n-old\n+new";
        let pair = json!({"filePath": "a.rs", "oldString": "old", "newString": "new"});
        let blocks = "------- SEARCH\nold\n=======\nnew\n+++++++ REPLACE";
        for (tool, input) in [
            ("edit", pair.to_string()),
            ("multi_replace_string_in_file", json!({"replacements": [pair]}).to_string()),
            ("replace_in_file", json!({"path": "a.rs", "diff": blocks}).to_string()),
            ("apply_patch", patch.to_owned()),
            ("shell", json!({"command": ["apply_patch", patch]}).to_string()),
            ("exec", format!("await tools.apply_patch({});", json!(patch))),
            ("Bash", json!({"command": format!("git apply <<'E'\n{diff}\nE")}).to_string()),
        ] {
            let edits = Edit::all(&Message::tool_call(tool, None, input));
            let [Edit { path, new, old: Old::Text(old), .. }] = &edits[..] else {
                panic!("{tool}: {edits:?}")
            };
            assert_eq!((&**path, old.bytes(), new.bytes()), ("a.rs", &b"old"[..], &b"new"[..]));
        }
    }
}
