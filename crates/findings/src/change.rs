//! A file that a piece of work changed, with enough of what it wrote to tell whether that is still there.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::words::{Space, hash};

/// How many of the lines written to a file are remembered.
const MAX_LINES: usize = 12;

/// A shorter line, such as `return None`, could be anywhere.
const MIN_LINE_BYTES: usize = 20;

/// A file that was changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// Its path, relative to the session's folder if it is inside that.
    pub path: String,
    /// Hashes of some of the lines that were written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lines: Vec<u32>,
}

/// What one call wrote to a file, and what it took out.
#[derive(Debug, Default)]
pub(crate) struct Edit {
    pub(crate) path: String,
    added: Vec<u32>,
    removed: HashSet<u32>,
}

impl Change {
    /// Whether most of what was written is missing from the file's present `content`.
    pub fn is_undone_in(&self, content: &str) -> bool {
        let present: HashSet<_> = content.lines().filter_map(line_key).collect();
        let kept = self.lines.iter().filter(|line| present.contains(line)).count();
        !self.lines.is_empty() && kept * 4 <= self.lines.len()
    }

    /// Whether anything was seen to be written, as opposed to a deletion or a move.
    pub fn wrote(&self) -> bool {
        !self.lines.is_empty()
    }

    /// The net effect of edits, in the order of each file's first.
    pub(crate) fn of<'a>(edits: impl Iterator<Item = &'a Edit>) -> Vec<Self> {
        let mut changes: Vec<Self> = Vec::new();
        for edit in edits {
            let at = changes.iter().position(|it| it.path == edit.path).unwrap_or_else(|| {
                changes.push(Self { path: edit.path.clone(), lines: Vec::new() });
                changes.len() - 1
            });
            let lines = &mut changes[at].lines;
            lines.retain(|line| !edit.removed.contains(line));
            lines.extend(&edit.added);
            lines.drain(..lines.len().saturating_sub(MAX_LINES));
        }
        changes
    }
}

impl Edit {
    /// The edit of `path` by a call that replaces text, or writes the whole file.
    pub(crate) fn of_arguments(path: String, arguments: &Value) -> Self {
        let mut edit = Self { path, ..Self::default() };
        let several = arguments["edits"].as_array().into_iter().flatten();
        for (name, value) in several.chain([arguments]).filter_map(Value::as_object).flatten() {
            let keys = value.as_str().unwrap_or_default().lines().filter_map(line_key);
            if name.starts_with("old") {
                edit.removed.extend(keys);
            } else if name.starts_with("new") || name == "content" || name == "file_text" {
                edit.added.extend(keys);
            }
        }
        edit.net()
    }

    /// The edit of `path` by a patch, which calls it `named`.
    pub(crate) fn of_patch(path: String, named: &str, patch: &str) -> Self {
        let mut edit = Self { path, ..Self::default() };
        let is_header = |line: &&str| line.starts_with("*** ");
        let section = patch.lines().skip_while(|line| !(is_header(line) && line.ends_with(named)));
        for line in section.skip(1).take_while(|line| !is_header(line)) {
            edit.added.extend(line.strip_prefix('+').and_then(line_key));
            edit.removed.extend(line.strip_prefix('-').and_then(line_key));
        }
        edit.net()
    }

    /// Without the lines that were only there to find the place.
    fn net(mut self) -> Self {
        let context: Vec<_> = self.added.extract_if(.., |it| self.removed.contains(it)).collect();
        for line in context {
            self.removed.remove(&line);
        }
        self.added.truncate(MAX_LINES);
        self
    }
}

fn line_key(line: &str) -> Option<u32> {
    Some(line.trim()).filter(|it| it.len() >= MIN_LINE_BYTES).map(|it| hash(Space::Line, it))
}
