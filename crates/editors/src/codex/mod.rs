//! Codex: a rollout file for each thread, under `sessions/` and `archived_sessions/`.

mod counter;
mod indexes;
mod items;
mod limits;
mod restore;
mod revert;
mod rollout;
mod switches;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use keepwell_model::Fidelity;

use self::indexes::{History, Titles};
use self::rollout::{Document, Rollout};
use crate::support::{file, shared_log};
use crate::{Checked, Editor, Format, Machine, Part, Restore, Resume, Scan, Source};

pub(crate) struct Codex;

impl Editor for Codex {
    fn id(&self) -> &'static str {
        "codex"
    }

    fn name(&self) -> &'static str {
        "Codex"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["CODEX_HOME"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        vec![machine.dir("CODEX_HOME", ".codex")]
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        // A revert is read beside the thread's earlier files, which lie under other days.
        scan.focus
            .take_if(|path| ids(file::name(path)).is_some_and(|(_, strand)| !strand.is_empty()));
        let mut threads: BTreeMap<String, BTreeMap<String, PathBuf>> = BTreeMap::new();
        for folder in ["sessions", "archived_sessions"] {
            for path in scan.files(&root.join(folder), 4) {
                if let Some((thread, strand)) = ids(file::name(&path)) {
                    // While a file is being compressed there are two, and the plain one sorts first.
                    threads.entry(thread.into()).or_default().entry(strand.into()).or_insert(path);
                }
            }
        }
        scan.sources.extend(threads.into_iter().filter_map(|(id, strands)| thread(id, strands)));
        if let Some(path) = scan.file(root, "history.jsonl") {
            scan.add(
                shared_log::source::<History>(path, "session_id", "").holding(Fidelity::Partial),
            );
        }
        if let Some(path) = scan.file(root, "session_index.jsonl") {
            scan.add(
                shared_log::source::<Titles>(path, "id", "title").holding(Fidelity::Annotation),
            );
        }
    }

    fn formats(&self) -> Vec<Format> {
        vec![
            Format::of::<Rollout>(),
            Format::of::<Document>(),
            Format::of::<History>(),
            Format::of::<Titles>(),
        ]
    }

    fn resume(&self, native: &str, _format: &str) -> Resume {
        Resume::verified(&["codex", "resume", native])
    }

    fn folder_flag(&self) -> Option<&'static str> {
        Some("--cd")
    }

    fn restore(&self) -> Option<&dyn Restore> {
        Some(self)
    }
}

/// The thread and the rollout in `rollout-<date>[T<time>]-<thread>[_<rollout>].<extension>`.
fn ids(name: &str) -> Option<(&str, &str)> {
    let stem = [".jsonl", ".jsonl.zst", ".json"].iter().find_map(|end| name.strip_suffix(end))?;
    let stem = stem.strip_prefix("rollout-")?;
    let ids = match stem.as_bytes().get("2026-01-01".len()) {
        Some(b'T') => stem.get("2026-01-01T00-00-00-".len()..),
        Some(b'-') => stem.get("2026-01-01-".len()..),
        _ => None,
    };
    let ids = ids.filter(|ids| !ids.is_empty()).unwrap_or(stem);
    Some(ids.split_once('_').unwrap_or((ids, "")))
}

/// A thread's files. Reverting it starts another, and their ids sort by time.
fn thread(id: String, strands: BTreeMap<String, PathBuf>) -> Option<Source> {
    let mut paths = strands.values().cloned().collect::<Vec<_>>().into_iter();
    let source = Source::new(paths.next()?, move |_, _, sink| {
        strands.iter().try_for_each(|(strand, path)| {
            if file::name(path).ends_with(".json") {
                sink.snapshot(Part::strand(&id, strand, Document), None, &mut || file::text(path))
            } else {
                let is_revert = !strand.is_empty();
                let kept_until = is_revert.then(|| revert::kept_until(path, &id, &strands));
                sink.log(path, Part::strand(&id, strand, Rollout::keeping(kept_until.flatten())))
            }
        })
    });
    Some(source.watching(paths))
}
