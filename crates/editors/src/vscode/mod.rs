//! Copilot Chat in VS Code and VS Code Insiders.
//!
//! A session is one JSON object. It was an item in the workspace's database until 2025, then a file
//! of its own, and since 2026 is a log of patches that builds it.

mod answer;
mod patch;
mod session;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use keepwell_model::Fidelity;
use serde::Deserialize;

use self::session::{Document, PatchLog};
use crate::support::sqlite::{self, Database};
use crate::support::{file, json, workspace};
use crate::{Checked, Editor, Format, Machine, Part, Result, Scan, Sink, Source};

/// One edition of VS Code.
pub(crate) enum VsCode {
    Stable,
    Insiders,
}

impl Editor for VsCode {
    fn id(&self) -> &'static str {
        match self {
            Self::Stable => "vscode",
            Self::Insiders => "vscode-insiders",
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Stable => "VS Code",
            Self::Insiders => "VS Code Insiders",
        }
    }

    fn checked(&self) -> Checked {
        match self {
            Self::Stable => Checked::RealFiles,
            Self::Insiders => Checked::MadeUpFiles,
        }
    }

    fn moved_by(&self) -> &'static [&'static str] {
        match self {
            Self::Stable => &["XDG_CONFIG_HOME", "VSCODE_PORTABLE"],
            Self::Insiders => &["XDG_CONFIG_HOME"],
        }
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        let app = |name: &str| machine.app_dir().join(name).join("User");
        match self {
            Self::Stable => {
                // Nothing says which edition a portable folder belongs to, and only one may read it.
                let portable = machine.path_var("VSCODE_PORTABLE");
                let user = portable.map_or_else(|| app("Code"), |data| data.join("user-data/User"));
                vec![user, app("Code - OSS"), app("VSCodium")]
            }
            Self::Insiders => vec![app("Code - Insiders")],
        }
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        for storage in scan.subfolders(&root.join("workspaceStorage")) {
            scan_sessions(&storage.join("chatSessions"), scan);
            if let Some(path) = scan.file(&storage, workspace::STATE) {
                scan.add(sqlite::source(path, read_state).holding(Fidelity::Secondary));
            }
        }
        scan_sessions(&root.join("globalStorage/emptyWindowChatSessions"), scan);
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Document>(), Format::of::<PatchLog>()]
    }
}

fn scan_sessions(folder: &Path, scan: &mut Scan<'_>) {
    for path in scan.expect(folder, 1, |name| name.ends_with(".json") || name.ends_with(".jsonl")) {
        if file::name(&path).ends_with(".jsonl") {
            scan.add(Source::new(path, read_patch_log));
        } else if !path.with_extension("jsonl").exists() {
            scan.add(Source::new(path, read_document));
        }
    }
}

/// A log is compacted and its patches reach back, so it is read whole whenever it changes.
fn read_patch_log(path: &Path, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    let mut text = file::whole_lines(path)?;
    let id = session_id(text.lines().next().unwrap_or_default(), path);
    let part = Part::main(id, PatchLog { cwd: folder_of(path) });
    sink.snapshot(part, None, &mut || Ok(std::mem::take(&mut text)))
}

fn read_document(path: &Path, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    let mut text = file::text(path)?;
    let part = Part::main(session_id(&text, path), Document { cwd: folder_of(path) });
    sink.snapshot(part, None, &mut || Ok(std::mem::take(&mut text)))
}

fn read_state(db: &Database, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    // VS Code makes the file before it makes the table.
    if db.columns("ItemTable")?.is_empty() {
        return Ok(());
    }
    for session in json::items(&db.item("ItemTable", "interactive.sessions")?) {
        let Some(id) = json::said(&session["sessionId"]) else { continue };
        let part = Part::main(id, Document { cwd: db.path.parent().and_then(workspace::folder) });
        sink.snapshot(part, Some(sqlite::stamp(session)), &mut || Ok(session.to_string()))?;
    }
    Ok(())
}

/// The id in a session, or in the first patch of its log; else the name of its file.
fn session_id(opening: &str, path: &Path) -> String {
    #[derive(Deserialize)]
    struct Named {
        #[serde(rename = "sessionId")]
        id: Option<String>,
        v: Option<Box<Named>>,
    }
    let id = json::parse::<Named>(opening).ok().and_then(|named| named.id.or_else(|| named.v?.id));
    id.filter(|id| !id.is_empty()).unwrap_or_else(|| file::stem(path).into())
}

fn folder_of(session: &Path) -> Option<String> {
    session.ancestors().nth(2).and_then(workspace::folder)
}
