//! Files that a transcript only points to: large results of tools, plans and pasted text.
//!
//! Each is a further strand of its session, with one turn. A transcript holds whatever a tool
//! printed, so a pointer is followed only into the places where the editor keeps such files.

use std::fs;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use keepwell_model::{Message, Role, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::parser::Parser;
use crate::support::{file, json};
use crate::{Part, Result};

/// How the strands of attachments begin.
const STRAND: &str = "file:";

/// An editor's notice of a saved result is within this many bytes of the start or end of the preview.
const NOTICE_BYTES: usize = 1024;

/// What the paths have in them under which editors save large results.
const SAVED_RESULT_MARKS: [&str; 4] = ["tool-results", "tool-output", "tool_output", "pi-bash-"];

/// What an attachment holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Output,
    Plan,
    Paste,
}

/// A file that belongs to a session.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attachment {
    pub(crate) kind: Kind,
    /// Where it is on this machine.
    pub path: PathBuf,
}

impl Attachment {
    /// The name of the format that attachments are kept in.
    pub const FORMAT: &str = "attachment";

    /// The name of its file, if a strand is that of an attachment.
    pub fn name_in(strand: &str) -> Option<&str> {
        strand.strip_prefix(STRAND)
    }

    /// Whether a strand is that of an attachment to which `text` points.
    pub fn is_named_in(strand: &str, text: &str) -> bool {
        let ends_path =
            |name| text.match_indices(name).any(|(at, _)| text[..at].ends_with(['/', '\\']));
        Self::name_in(strand).is_some_and(ends_path)
    }

    /// The names of the files that a text points to, of those in which editors save large results.
    pub fn saved_results_in(text: &str) -> impl Iterator<Item = &str> {
        let marks = SAVED_RESULT_MARKS.iter().flat_map(|mark| text.match_indices(mark));
        let is_of_path = |c: char| c.is_alphanumeric() || "/\\-_.".contains(c);
        let path_at =
            move |at| Some(text[at..].split(|c| !is_of_path(c)).next()?.trim_end_matches('.'));
        // Kimi's are all called alike, so each goes by its folder.
        let tasks = text.match_indices("tasks").filter_map(move |(at, _)| {
            let [_, task, "output.log"] = last_names(path_at(at)?)? else { return None };
            Some(task)
        });
        tasks.chain(marks.filter_map(move |(at, _)| {
            let path = path_at(at)?;
            let name = path.rsplit(['/', '\\']).next()?;
            // The folder alone names no result.
            (name.contains('.') || name.starts_with("tool_") && name != path).then_some(name)
        }))
    }

    /// The text of its file, given what was kept of it.
    pub fn content(kept: &str) -> Option<String> {
        json::filled(&json::parse::<Value>(kept).ok()?["content"])
    }

    /// Whether the file is there. A link is none of the editor's, and could lead anywhere.
    pub fn exists(&self) -> bool {
        fs::symlink_metadata(&self.path).is_ok_and(|it| it.is_file())
    }

    /// Its strand of the session `native`.
    pub fn part(&self, native: &str) -> Part {
        let name = match file::name(&self.path) {
            // Kimi gives each command a folder, and every output this name.
            name @ "output.log" => {
                [file::ancestor_name(&self.path, 1), name].join(MAIN_SEPARATOR_STR)
            }
            name => name.to_owned(),
        };
        Part::strand(native, format!("{STRAND}{name}"), File { kind: self.kind, name })
    }

    /// The text to keep, shaped like a record of a transcript so that redaction knows who wrote it.
    /// A picture or another binary file has none.
    pub fn text(&self) -> Result<String> {
        let text = file::text(&self.path)?;
        let is_binary =
            text.chars().take(NOTICE_BYTES).any(|c| c == '\0') || text.starts_with("%PDF-");
        let kind = if self.kind == Kind::Paste { "text" } else { "tool_result" };
        Ok(if is_binary {
            String::new()
        } else {
            json!({"type": kind, "content": text}).to_string()
        })
    }
}

/// The reader of an attachment.
#[derive(Serialize, Deserialize)]
pub(crate) struct File {
    kind: Kind,
    name: String,
}

impl Parser for File {
    const FORMAT: &'static str = Attachment::FORMAT;
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let Some(content) = Attachment::content(text) else { return };
        out.push(match self.kind {
            // With an id of its own it answers no call: the preview has done that.
            Kind::Output => Message::tool_result(Some(&self.name), content, false),
            Kind::Plan | Kind::Paste => Message::new(Role::Injected, content),
        });
    }
}

/// The path that follows `notice` in the preview of a tool's result.
pub(crate) fn saved_output<'a>(turn: &'a Message, notice: &str) -> Option<&'a str> {
    let text = Some(&turn.text).filter(|_| turn.role == Role::ToolResult)?;
    let head = &text[..text.floor_char_boundary(NOTICE_BYTES)];
    let tail = text.floor_char_boundary(text.len().saturating_sub(NOTICE_BYTES));
    let at = head.find(notice).or_else(|| Some(tail + text[tail..].rfind(notice)?))?;
    let line = text[at + notice.len()..].lines().next()?.trim_start_matches([':', ' ']);
    // Some notices go on after the path, which may itself have spaces.
    let path = line.split_once(". ").map_or(line, |(path, _)| path);
    Some(path.trim_end_matches([' ', '.', ']']))
}

/// The files that a tool's input names, as plans are written and read with the ordinary tools.
pub(crate) fn named_files(turn: &Message) -> Vec<String> {
    if turn.role == Role::ToolCall && turn.text.contains("plans") {
        turn.paths()
    } else {
        Vec::new()
    }
}

/// The last `N` names of a path from any system, provided that none could lead out of a folder.
pub(crate) fn last_names<const N: usize>(path: &str) -> Option<[&str; N]> {
    let mut names: Vec<_> = path.rsplit(['/', '\\']).take(N).collect();
    names.reverse();
    let is_plain = |name: &&str| Path::new(name).file_name().is_some_and(|plain| plain == *name);
    names.iter().all(is_plain).then(|| names.try_into().ok())?
}

/// A result that an editor has saved among the system's temporary files, under a name with `mark`.
pub(crate) fn temporary(turn: &Message, notice: &str, mark: &str) -> Option<Attachment> {
    let path = PathBuf::from(saved_output(turn, notice)?);
    let is_its_own = path.is_absolute() && file::name(&path).contains(mark);
    is_its_own.then_some(Attachment { kind: Kind::Output, path })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where each editor finds the file that a result points to, given the transcript's own path.
    #[test]
    fn a_pointer_leads_only_to_the_editors_own_files() {
        let claude = ("claude-code", "/new/.claude/projects/p/s/subagents/agent-a.jsonl");
        let gemini = ("gemini-cli", "/new/.gemini/tmp/shop/chats/session-1.jsonl");
        let opencode = ("opencode", "/new/opencode/opencode.db");
        let (copilot, pi) = (("copilot-cli", "/new/events.jsonl"), ("pi", "/new/s.jsonl"));
        let cases = [
            (
                claude,
                "Full output saved to: /old/p/s/tool-results/b7.txt\n\nPreview",
                Some("/new/.claude/projects/p/s/tool-results/b7.txt"),
            ),
            (
                claude,
                r"Output has been saved to C:\my files\s\tool-results\m.txt.",
                Some("/new/.claude/projects/p/s/tool-results/m.txt"),
            ),
            (
                claude,
                "Your plan has been saved to: /old/.claude/plans/shiny.md\nYou can",
                Some("/new/.claude/plans/shiny.md"),
            ),
            (claude, "Full output saved to: /etc/passwd", None),
            (claude, "Full output saved to: /old/../tool-results/b7.txt", None),
            (claude, "/old/p/other/tool-results/b7.txt", None),
            (
                gemini,
                "For full output see: /old/shop/tool-outputs/session-8d/run_0.txt\nOutput",
                Some("/new/.gemini/tmp/shop/tool-outputs/session-8d/run_0.txt"),
            ),
            (
                gemini,
                "For full output see: /old/shop/tool_output/write_35.txt",
                Some("/new/.gemini/tmp/shop/tool_output/write_35.txt"),
            ),
            (gemini, "For full output see: /old/.gemini/oauth_creds.json", None),
            (
                opencode,
                "truncated. Full output saved to: /old/tool-output/tool_ca8\nUse",
                Some("/new/opencode/tool-output/tool_ca8"),
            ),
            (opencode, "truncated. Full output saved to: /old/opencode/auth.json", None),
            (
                copilot,
                "Output too large to read at once (34 KB). Saved to: /tmp/17-copilot-tool-output-r4.txt",
                Some("/tmp/17-copilot-tool-output-r4.txt"),
            ),
            (copilot, "Saved to: /tmp/notes.txt", None),
            (
                pi,
                "[Showing lines 1-9 of 80. Full output: /tmp/pi-bash-3f.log]",
                Some("/tmp/pi-bash-3f.log"),
            ),
        ];
        for ((editor, source), text, expected) in cases {
            let turn = Message::tool_result(None, text, false);
            let found = crate::editor(editor).unwrap().attachments(&turn, source.as_ref());
            let paths: Vec<_> = found.into_iter().map(|it| it.path).collect();
            assert_eq!(paths, Vec::from_iter(expected.map(PathBuf::from)), "{text}");
            if let Some(path) = expected.filter(|it| !it.contains("plans")) {
                assert!(Attachment::saved_results_in(text).any(|it| path.ends_with(it)), "{text}");
            }
        }
    }
}
