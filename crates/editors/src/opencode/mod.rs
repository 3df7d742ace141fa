//! opencode: a tree of JSON files until early 2026, and SQLite in two layouts since.
//!
//! Each generation is gathered into one document, `{session, messages}`, for one parser to read.

mod database;
mod session;
#[cfg(test)]
mod tests;
mod tree;

use std::path::{Path, PathBuf};

use keepwell_model::Message;

use crate::support::{file, sqlite};
use crate::{Attachment, Checked, Editor, Format, Machine, Resume, Scan, attachment};

pub(crate) struct Opencode;

impl Editor for Opencode {
    fn id(&self) -> &'static str {
        "opencode"
    }

    fn name(&self) -> &'static str {
        "opencode"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["XDG_DATA_HOME", "OPENCODE_DB"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        vec![machine.data_dir().join("opencode")]
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        scan_store(root, &["opencode"], "OPENCODE_DB", scan);
    }

    fn attachments(&self, turn: &Message, transcript: &Path) -> Vec<Attachment> {
        saved_output(turn, transcript, "opencode")
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<session::Session>()]
    }

    fn resume(&self, native: &str, _: &str) -> Resume {
        Resume::verified(&["opencode", "--session", native])
    }
}

/// Lists the store of opencode or a fork, whose databases' names begin with one of `names`, unless
/// `variable` gives another.
pub(crate) fn scan_store(root: &Path, names: &[&str], variable: &str, scan: &mut Scan<'_>) {
    // Each release channel has a database of its own.
    let mut databases = scan.files(root, 1);
    databases.retain(|path| {
        let name = file::name(path);
        name.ends_with(".db") && names.iter().any(|start| name.starts_with(start))
    });
    if let Some(chosen) = scan.machine.path_var(variable).map(|path| root.join(path))
        && !databases.contains(&chosen)
        && scan.sources.iter().all(|source| source.path() != chosen)
        && let Some(folder) = chosen.parent()
    {
        databases.extend(scan.file(folder, file::name(&chosen)));
    }
    for path in databases {
        scan.add(sqlite::source(path, database::read));
    }
    tree::scan(root, scan);
}

/// The large result that a turn points to, in a store whose folder is named `store`.
pub(crate) fn saved_output(turn: &Message, transcript: &Path, store: &str) -> Vec<Attachment> {
    let saved = attachment::saved_output(turn, "Full output saved to:");
    let names = saved.and_then(attachment::last_names).zip(transcript.parent());
    let Some(([folder @ "tool-output", name], root)) = names else { return Vec::new() };
    // The files of the first generation lie further down.
    let root = root.ancestors().find(|it| it.ends_with(store)).unwrap_or(root);
    vec![Attachment { kind: attachment::Kind::Output, path: root.join(folder).join(name) }]
}
