//! Readers for the session stores of coding editors: their files in, sessions out.
//!
//! Reading has three steps, so that everything after the first can be repeated from the archive:
//!
//! 1. [`Editor::scan`] lists an editor's files as [`Source`]s, opening none of them.
//! 2. A source whose files have changed is read. It hands each session's raw text to a [`Sink`],
//!    which redacts and keeps it.
//! 3. A [`Reader`] turns the redacted text into a [`Transcript`](keepwell_model::Transcript).
//!    It does no I/O.
//!
//! To add an editor, write its module and list it in [`EDITORS`].

mod aider;
mod amp;
mod antigravity;
mod attachment;
mod claude_code;
mod cline;
mod codebuff;
mod codex;
mod commandcode;
mod copilot;
mod cursor;
mod devin;
mod dialogue;
mod droid;
mod earlier;
mod editor;
mod error;
mod gemini_cli;
mod goose;
mod grok;
mod ids;
mod imported;
mod kilo;
mod kimi;
mod kiro;
mod machine;
#[cfg(test)]
mod mangling;
mod opencode;
mod parser;
mod pi;

mod qwen;
mod recent;
#[cfg(test)]
mod recordings;
#[cfg(test)]
mod resaving;
mod restore;
mod scan;
mod source;
mod support;
#[cfg(test)]
mod testing;
mod vscode;
mod zed;

pub use attachment::Attachment;
pub use dialogue::typed_text;
pub use earlier::EarlierSave;
pub use editor::{Checked, Editor, Resume};
pub use error::{Error, Result};
pub use ids::{Beginning, IdScope};
pub use machine::{Machine, Os};
pub use parser::{Format, Reader, Syntax};
pub use restore::{Original, Restore, Rewritten};
pub use scan::Scan;
pub use source::{Part, Sink, Source, Stamp, open_log};
pub use support::{file, json, sqlite};

/// Every editor that Keepwell reads.
pub static EDITORS: &[&dyn Editor] = &[
    &claude_code::ClaudeCode,
    &codex::Codex,
    &gemini_cli::GeminiCli,
    &opencode::Opencode,
    &cursor::Cursor,
    &cursor::CursorAgent,
    &vscode::VsCode::Stable,
    &vscode::VsCode::Insiders,
    &copilot::CopilotCli,
    &copilot::CopilotJetBrains,
    &zed::Zed,
    &goose::Goose,
    &kiro::Kiro,
    &antigravity::Antigravity,
    &devin::Devin::Stable,
    &devin::Devin::Next,
    &commandcode::CommandCode,
    &codebuff::Codebuff,
    &cline::Cline,
    &cline::Roo,
    &aider::Aider,
    &amp::Amp,
    &pi::Pi,
    &qwen::Qwen,
    &droid::Droid,
    &kimi::Kimi,
    &kilo::Kilo,
    &grok::Grok,
];

/// The editor with this id.
pub fn editor(id: &str) -> Option<&'static dyn Editor> {
    EDITORS.iter().copied().find(|editor| editor.id() == id)
}

/// The format with this name, to reread what was kept in it.
pub fn format(name: &str) -> Option<Format> {
    let formats = EDITORS.iter().flat_map(|editor| editor.formats());
    let shared = [
        Format::of::<imported::Imported>(),
        Format::of::<attachment::File>(),
        Format::of::<earlier::Earlier>(),
    ];
    formats.chain(shared).find(|format| format.name == name)
}
