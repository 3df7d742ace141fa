//! File events, narrowed to the places that a scan looked at.
//!
//! Folders are watched one by one and never recursively, since editors keep far larger trees beside
//! their sessions. For a path that does not exist yet, the nearest folder that does is watched.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, SyncSender};
use std::sync::{Arc, PoisonError, RwLock, mpsc};
use std::time::Duration;

use notify::{Config, ErrorKind, Event, EventKindMask, PathOp, RecommendedWatcher, Watcher as _};
use walkdir::WalkDir;

/// The places where a change matters.
#[derive(Default)]
pub(super) struct Interest {
    /// Folders in which any entry matters.
    folders: HashSet<PathBuf>,
    /// Single entries of other folders.
    entries: HashSet<PathBuf>,
}

impl Interest {
    /// Adds `path`, and what lies up to `depth` levels below it.
    pub(super) fn add(&mut self, path: &Path, depth: usize) {
        if depth > 0 && path.is_dir() {
            let below = WalkDir::new(path).max_depth(depth - 1).follow_links(true);
            let folders = below.into_iter().flatten().filter(|entry| entry.file_type().is_dir());
            self.folders.extend(folders.map(walkdir::DirEntry::into_path));
        }
        let is_listed = |path: &Path| path.parent().is_some_and(|it| self.folders.contains(it));
        if !is_listed(path) {
            let nearest = path.ancestors().find(|path| path.parent().is_some_and(Path::is_dir));
            self.entries.extend(nearest.map(Into::into));
        }
    }

    fn includes(&self, path: &Path) -> bool {
        self.entries.contains(path) || path.ancestors().take(2).any(|it| self.folders.contains(it))
    }

    fn watched(&self) -> HashSet<&Path> {
        let parents = self.entries.iter().filter_map(|entry| entry.parent());
        self.folders.iter().map(PathBuf::as_path).chain(parents).collect()
    }
}

/// A bell that rings when something of interest changes. Any number of changes ring it once.
pub(super) struct Events {
    watcher: notify::Result<RecommendedWatcher>,
    interest: Arc<RwLock<Interest>>,
    bell: SyncSender<()>,
    rung: Receiver<()>,
    refusal: Option<notify::Error>,
}

impl Events {
    pub(super) fn new() -> Self {
        let (bell, rung) = mpsc::sync_channel(1);
        let interest = Arc::<RwLock<Interest>>::default();
        let (wanted, ringer) = (Arc::clone(&interest), bell.clone());
        let on_event = move |event: notify::Result<Event>| {
            let wanted = wanted.read().unwrap_or_else(PoisonError::into_inner);
            let matters = |event: Event| {
                event.need_rescan() || event.paths.iter().any(|path| wanted.includes(path))
            };
            if event.map_or(true, matters) {
                let _already_ringing = ringer.try_send(());
            }
        };
        // Without this mask every read is an event, the ingest's own included.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        Self {
            watcher: RecommendedWatcher::new(on_event, config),
            interest,
            bell,
            rung,
            refusal: None,
        }
    }

    /// Follows `interest` in place of the last one.
    pub(super) fn follow(&mut self, interest: Interest) {
        let Ok(watcher) = &mut self.watcher else { return };
        // The system is asked, since it drops the watch of a folder that is deleted and made anew.
        let (wanted, had) = (interest.watched(), watches(watcher));
        let stale = had.iter().filter(|path| !wanted.contains(path.as_path())).map(PathOp::unwatch);
        let new =
            wanted.iter().filter(|path| !had.contains(**path)).map(PathOp::watch_non_recursive);
        let mut changes: Vec<_> = stale.chain(new).collect();
        *self.interest.write().unwrap_or_else(PoisonError::into_inner) = interest;

        self.refusal = None;
        while !changes.is_empty() {
            let Err(failed) = watcher.update_paths(changes) else { break };
            changes = failed.remaining;
            match &failed.source.kind {
                ErrorKind::PathNotFound | ErrorKind::WatchNotFound => {}
                // The ingest reports a folder that cannot be read.
                ErrorKind::Io(cause) if cause.kind() == std::io::ErrorKind::PermissionDenied => {}
                _ => {
                    self.refusal = Some(failed.source);
                    break;
                }
            }
        }
        // What came between the scan of a folder and its watch was no event.
        if !watches(watcher).is_subset(&had) {
            self.ring();
        }
    }

    /// Why some changes will go unreported, if any will.
    pub(super) fn refusal(&self) -> Option<String> {
        let refusal = self.watcher.as_ref().err().or(self.refusal.as_ref())?;
        Some(format!("changes are noticed late, since the system will not report them: {refusal}"))
    }

    pub(super) fn ring(&self) {
        let _already_ringing = self.bell.try_send(());
    }

    /// Waits until the bell rings, or for `timeout`.
    pub(super) fn wait(&self, timeout: Duration) {
        let _timed_out = self.rung.recv_timeout(timeout);
    }
}

fn watches(watcher: &RecommendedWatcher) -> HashSet<PathBuf> {
    watcher.watched_paths().into_iter().flatten().map(|watch| watch.path).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_scan_would_see_matters() {
        let home = tempfile::tempdir().unwrap();
        let at = |path: &str| home.path().join(path);
        std::fs::create_dir_all(at("editor/sessions/shop/blobs")).unwrap();
        let mut interest = Interest::default();
        interest.add(&at("editor/sessions"), 2);
        interest.add(&at("editor/history.jsonl"), 0);
        interest.add(&at("absent/sessions"), 2);
        for path in ["editor/sessions/shop/a.jsonl", "editor/history.jsonl", "absent"] {
            assert!(interest.includes(&at(path)), "{path}");
        }
        for path in ["editor/sessions/shop/blobs/1", "editor/debug.log", ".bash_history"] {
            assert!(!interest.includes(&at(path)), "{path}");
        }
        assert_eq!(interest.watched().len(), 4);
    }
}
