//! Making backups, when asked and when they are due.

use std::path::{Path, PathBuf};
use std::time::Duration;

use keepwell_model::Time;
use keepwell_store::Snapshot;
use keepwell_workspace::{BACKUP_TASK, BackupFolder, BackupKind, CopyKind, Rotation};
use serde::Serialize;

use crate::{Backups, Error, Result};

/// The least time between a backup and the next automatic one.
const INTERVAL: Duration = Duration::from_secs(24 * 3600);

/// The least time before an automatic backup that failed is tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(3600);

/// A backup that was made.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Backup {
    /// The file.
    pub path: PathBuf,
    /// Its size.
    pub bytes: u64,
    /// The older backups that were deleted to make room.
    pub removed: Vec<PathBuf>,
    /// Those that stay beyond the number to keep, because they have something that newer ones lack.
    pub spared: Vec<PathBuf>,
}

impl Backups<'_> {
    /// Copies the store into a folder, by default [`BackupFolder::path`], while others go on
    /// writing. With `keep`, only that many of the folder's newest backups stay.
    pub fn create(&self, folder: Option<&Path>, keep: Option<usize>) -> Result<Backup> {
        let usual = BackupFolder::new(self.home);
        let folder = folder.map_or_else(|| usual.path(), |it| self.workspace.machine().expand(it));
        let (alone, store) = (usual.lock()?, self.store.snapshot());
        let path = usual.write(&alone, &store, &folder, BackupKind::Manual)?;
        CopyKind::Backups.note(self.store, &folder)?;
        self.home.note_progress(self.store)?;
        self.home.clear_failure(BACKUP_TASK);

        let mut backups = BackupKind::Manual.copies_in(&folder);
        // It is the newest, whatever the clock said of the others.
        backups.sort_by_key(|backup| *backup == path);
        let (mut removed, mut spared) = (Vec::new(), Vec::new());
        if let Some(count) = keep {
            removed = Rotation { count, bytes: u64::MAX, purged: &store.tombstones()? }
                .apply(&backups)?;
            spared = backups[..backups.len().saturating_sub(count)].to_vec();
            spared.retain(|backup| !removed.contains(backup));
        }
        Ok(Backup {
            bytes: path.metadata().map_err(Error::on(&path))?.len(),
            path,
            removed,
            spared,
        })
    }

    /// Whether the last backup is a day old, and the store or the settings have changed since.
    pub fn is_due(&self) -> Result<bool> {
        let (now, newest) = (Time::now(), BackupFolder::new(self.home).newest());
        // A clock that was once far ahead must not put backups off until then.
        let is_within = |then: Time, span| now.since(then).max(then.since(now)) < span;
        let mut failures = self.home.failures().into_iter();
        if !self.workspace.config().backup.automatic
            || self.home.member().is_some()
            || newest.as_ref().is_some_and(|(made, _)| is_within(*made, INTERVAL))
            || failures.any(|it| it.task == BACKUP_TASK && is_within(it.at, RETRY_INTERVAL))
            // Until it is compacted, the file has the bytes of what was purged.
            || self.store.erasure().is_pending()?
        {
            return Ok(false);
        }
        let Some((_, newest)) = newest else {
            return Ok(!self.store.snapshot().holdings()?.is_empty());
        };
        let then = Snapshot::open(&newest).and_then(|it| Ok((it.change_mark()?, it.enclosure()?)));
        let settings = self.home.settings_to_back_up()?;
        Ok(then.ok() != Some((self.store.snapshot().change_mark()?, Some(settings))))
    }

    /// Makes an automatic backup if one is due, and records how that went.
    pub fn work(&self) -> Result<()> {
        let folder = BackupFolder::new(self.home);
        if self.is_due()? {
            let made = folder.write_automatic(
                &folder.lock()?,
                &self.store.snapshot(),
                self.workspace.config(),
            );
            if self.home.attempt(BACKUP_TASK, made)?.is_some() {
                self.home.note_progress(self.store)?;
            }
        }
        Ok(())
    }

    /// The backups, and damaged stores set aside, that have any of these ids and that no purge reaches.
    pub fn holding(&self, ids: &[String]) -> Result<Vec<PathBuf>> {
        let usual = BackupFolder::new(self.home).path();
        let mut folders = CopyKind::Backups.places(self.store)?;
        folders.retain(|folder| *folder != usual);
        folders.push(usual.clone());
        let kinds = [BackupKind::Manual, BackupKind::SetAside];
        let mut copies: Vec<_> = folders
            .iter()
            .flat_map(|folder| kinds.map(|kind| kind.copies_in(folder)))
            .flatten()
            .collect();
        let reached = BackupFolder::new(self.home).unasked();
        copies.retain(|copy| !reached.contains(copy));
        // One that cannot be read may hold anything.
        copies.retain(|copy| Snapshot::open(copy).and_then(|it| it.holds_any(ids)).unwrap_or(true));
        Ok(copies)
    }
}
