//! Backups.
//!
//! They are kept beside the home, not in it, so that they outlive its deletion and a purge can
//! promise that nothing under the home holds the text.

use std::fs;
use std::path::{Path, PathBuf};

use keepwell_model::Time;
use keepwell_store::{Snapshot, Store, private};
use keepwell_workspace::CopyKind;
use serde::Serialize;

use crate::{BackupFolder, Backups, Error, Result};

/// How the names of backups begin.
const PREFIX: &str = "keepwell-";

/// How the names of stores that a restore replaced begin.
const SET_ASIDE: &str = "replaced-";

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
}

impl Backups<'_> {
    /// Copies the store into a folder, by default [`BackupFolder::path`], while others go on
    /// writing. With `keep`, only that many of the folder's newest backups stay.
    pub fn create(&self, folder: Option<&Path>, keep: Option<usize>) -> Result<Backup> {
        let folder = folder.map_or_else(
            || BackupFolder::new(self.home).path(),
            |it| self.workspace.machine().expand(it),
        );
        let path = copy_into(self.store, &folder, PREFIX)?;
        CopyKind::Backups.note(self.store, &folder)?;
        let mut removed = copies_in(&folder, PREFIX);
        removed.retain(|older| *older != path);
        removed
            .truncate(keep.map_or(0, |keep| removed.len().saturating_sub(keep.saturating_sub(1))));
        for older in &removed {
            fs::remove_file(older).map_err(Error::on(older))?;
        }
        Ok(Backup { bytes: path.metadata().map_err(Error::on(&path))?.len(), path, removed })
    }

    /// The backups, and stores set aside, that have any of these ids.
    pub fn holding(&self, ids: &[String]) -> Result<Vec<PathBuf>> {
        let mut folders = CopyKind::Backups.places(self.store)?;
        folders.retain(|folder| *folder != BackupFolder::new(self.home).path());
        folders.push(BackupFolder::new(self.home).path());
        let mut copies: Vec<_> = folders
            .iter()
            .flat_map(|folder| [PREFIX, SET_ASIDE].map(|kind| copies_in(folder, kind)))
            .flatten()
            .collect();
        // One that cannot be read may hold anything.
        copies.retain(|copy| Snapshot::open(copy).and_then(|it| it.holds_any(ids)).unwrap_or(true));
        Ok(copies)
    }
}

impl BackupFolder<'_> {
    /// Where backups go unless another folder is named: `~/.keepwell-backups` for `~/.keepwell`.
    pub fn path(&self) -> PathBuf {
        let mut name = self.home.path().file_name().unwrap_or_default().to_owned();
        name.push("-backups");
        self.home.path().with_file_name(name)
    }

    /// The backups in the usual folder, oldest first.
    pub fn list(&self) -> Vec<PathBuf> {
        copies_in(&self.path(), PREFIX)
    }

    /// The backups in the usual folder, and the stores that were set aside there.
    pub fn copies(&self) -> Vec<PathBuf> {
        [self.list(), copies_in(&self.path(), SET_ASIDE)].concat()
    }

    /// Copies a store that is about to be replaced into the folder.
    pub fn set_aside(&self, store: &Store) -> Result<PathBuf> {
        copy_into(store, &self.path(), SET_ASIDE)
    }

    /// Moves a store that cannot be opened into the folder, if there is one.
    pub fn move_damaged_store(&self) -> Result<Option<PathBuf>> {
        let (store, aside) = (self.home.store(), fresh_name(&self.path(), SET_ASIDE)?);
        for extension in ["db-wal", "db-shm", "db"] {
            let (from, to) = (store.with_extension(extension), aside.with_extension(extension));
            if from.exists() {
                fs::copy(&from, &to)
                    .and_then(|_| fs::remove_file(&from))
                    .map_err(Error::on(from))?;
            }
        }
        Ok(aside.exists().then_some(aside))
    }
}

fn fresh_name(folder: &Path, kind: &str) -> Result<PathBuf> {
    private::create_dir(folder)?;
    let now = Time::now().local(&jiff::tz::TimeZone::UTC);
    Ok(folder.join(format!("{kind}{}Z.db", now.strftime("%Y%m%dT%H%M%S%3f"))))
}

/// Writes a copy that has its name only once it is whole.
fn copy_into(store: &Store, folder: &Path, kind: &str) -> Result<PathBuf> {
    let path = fresh_name(folder, kind)?;
    let partial = tempfile::NamedTempFile::new_in(folder).map_err(Error::on(folder))?;
    store.copy_to(partial.path())?;
    partial.persist_noclobber(&path).map_err(|failed| Error::on(&path)(failed.error))?;
    Ok(path)
}

/// The files that [`copy_into`] wrote in a folder, oldest first.
fn copies_in(folder: &Path, kind: &str) -> Vec<PathBuf> {
    let is_copy = |name: &str| {
        let time = name.strip_prefix(kind).and_then(|rest| rest.strip_suffix("Z.db"));
        time.is_some_and(|time| time.bytes().all(|byte| byte.is_ascii_digit() || byte == b'T'))
    };
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut copies: Vec<_> = files
        .filter(|it| it.file_name().to_str().is_some_and(is_copy))
        .map(|it| it.path())
        .collect();
    copies.sort_unstable();
    copies
}
