//! opencode's tree of JSON files: one for each session, each message and each part.
//!
//! Moving to SQLite left the tree in place, so it gives way to the database.

use std::fs;
use std::path::{Path, PathBuf};

use keepwell_model::Fidelity;
use serde_json::Value;

use super::session::{self, Session};
use crate::support::{file, json};
use crate::{Part, Result, Scan, Source};

const SESSION_FIELDS: &[&str] =
    &["id", "parentID", "directory", "title", "version", "time", "revert"];

pub(super) fn scan(root: &Path, scan: &mut Scan<'_>) {
    let storage = root.join("storage");
    for path in scan.files(&storage.join("session"), 2) {
        add(scan, path, Tree { folder: storage.clone(), parts_by_session: false });
    }
    for project in scan.subfolders(&root.join("project")) {
        let folder = project.join("storage/session");
        for path in scan.files(&folder.join("info"), 1) {
            add(scan, path, Tree { folder: folder.clone(), parts_by_session: true });
        }
    }
}

fn add(scan: &mut Scan<'_>, path: PathBuf, tree: Tree) {
    let Some(name) = file::name(&path).strip_suffix(".json").map(String::from) else { return };
    // The folder changes when a message is added, and the newest message when it is finished.
    let messages = tree.folder.join("message").join(&name);
    let newest = json_files(&messages).pop();
    let source = Source::new(path, move |path, _, sink| {
        let session: Value = json::parse(&file::text(path)?)?;
        let id = id_of(&session).unwrap_or(&name);
        sink.snapshot(Part::main(id, Session), None, &mut || {
            Ok(session::document(&json::pick(&session, SESSION_FIELDS), tree.messages(id)?))
        })
    });
    scan.add(source.watching(newest).watching([messages]).holding(Fidelity::Secondary));
}

struct Tree {
    /// Where `message` and `part` are.
    folder: PathBuf,
    /// Whether `part` has a folder for each session, as in the oldest layout.
    parts_by_session: bool,
}

impl Tree {
    fn messages(&self, session: &str) -> Result<Vec<Value>> {
        let mut all_parts = self.folder.join("part");
        if self.parts_by_session {
            all_parts.push(session);
        }
        let mut messages = records(&self.folder.join("message").join(session))?;
        messages.sort_by_key(|message| json::count(&message["time"]["created"]));
        for message in &mut messages {
            let Some(id) = id_of(message) else { continue };
            let parts = records(&all_parts.join(id))?;
            if !parts.is_empty() {
                message["parts"] = parts.into();
            }
        }
        Ok(messages)
    }
}

/// The id inside a record, if it can name a folder.
fn id_of(record: &Value) -> Option<&str> {
    json::said(&record["id"]).filter(|id| file::name(Path::new(id)) == *id)
}

/// The records in a folder, in order of their ids. A damaged one is kept as text.
fn records(folder: &Path) -> Result<Vec<Value>> {
    let read = |path: PathBuf| {
        let text = file::text(&path)?;
        Ok(json::parse(&text).unwrap_or(Value::String(text)))
    };
    let mut records = json_files(folder).into_iter().map(read).collect::<Result<Vec<_>>>()?;
    records.sort_by(|a, b| id_of(a).cmp(&id_of(b)));
    Ok(records)
}

fn json_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.retain(|path| file::name(path).ends_with(".json"));
    files.sort_unstable();
    files
}
