//! Backups, and putting one back.
//!
//! They are kept beside the home, not in it, so that they outlive its deletion and a purge can
//! promise that nothing under the home holds the text.

use std::fs;
use std::path::{Path, PathBuf};

use keepwell_model::Time;
use keepwell_store::{self as store, Snapshot, Store, private};
use serde::Serialize;

use crate::transfer::is_export;
use crate::{Error, Home, Keepwell, Progress, Result};

/// How the names of backups begin.
const PREFIX: &str = "keepwell-";

/// How the names of stores that a restore replaced begin.
const SET_ASIDE: &str = "replaced-";

/// The folder in the home where a backup is made ready to be put back.
pub(crate) const STAGING: &str = "restoring";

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

/// A backup that was put back.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Restored {
    /// Where the store that it replaced now is.
    pub set_aside: Option<PathBuf>,
    /// How many tombstones were applied to it.
    pub tombstones: usize,
}

impl Keepwell {
    /// Copies the store into a folder, by default [`Home::backup_folder`], while others go on
    /// writing. With `keep`, only that many of the folder's newest backups stay.
    pub fn backup(&self, folder: Option<&Path>, keep: Option<usize>) -> Result<Backup> {
        let folder =
            folder.map_or_else(|| self.home.backup_folder(), |it| self.machine().expand(it));
        let path = copy_into(&self.store, &folder, PREFIX)?;
        self.note_place("backups", &folder)?;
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
    pub(crate) fn backups_holding(&self, ids: &[String]) -> Result<Vec<PathBuf>> {
        let mut folders = self.places("backups")?;
        folders.retain(|folder| *folder != self.home.backup_folder());
        folders.push(self.home.backup_folder());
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

impl Home {
    /// Where backups go unless another folder is named: `~/.keepwell-backups` for `~/.keepwell`.
    pub fn backup_folder(&self) -> PathBuf {
        let mut name = self.path().file_name().unwrap_or_default().to_owned();
        name.push("-backups");
        self.path().with_file_name(name)
    }

    /// The backups in the usual folder, oldest first.
    pub fn backups(&self) -> Vec<PathBuf> {
        copies_in(&self.backup_folder(), PREFIX)
    }

    /// The backups in the usual folder, and the stores that were set aside there.
    pub(crate) fn copies(&self) -> Vec<PathBuf> {
        [self.backups(), copies_in(&self.backup_folder(), SET_ASIDE)].concat()
    }

    /// Puts a backup in the place of the store, which is set aside and may be damaged or missing.
    ///
    /// What was purged or redacted since the backup stays so. A store in use is refused.
    pub fn restore(&self, backup: &Path, progress: &dyn Fn(Progress)) -> Result<Restored> {
        let unusable = |error| match error {
            _ if is_export(backup) => Error::Invalid(format!(
                "{} is an export; `keepwell import` reads it",
                backup.display()
            )),
            store::Error::Damaged(fault) => {
                Error::Invalid(format!("{} is damaged: {fault}", backup.display()))
            }
            other => other.into(),
        };
        let snapshot =
            Snapshot::open(backup).and_then(|it| it.verify().map(|()| it)).map_err(unusable)?;
        self.create()?;
        let live = self.claim_store()?;

        // The backup is made ready beside the store, which stays as it is until the last step.
        let staging = self.join(STAGING);
        let _ = fs::remove_dir_all(&staging);
        let staged = Self::at(&staging, self.machine().clone());
        staged.create()?;
        private::open(&staged.store())?;
        snapshot.copy_to(&staged.store())?;
        let config = self.config()?;
        let ready = Keepwell {
            redactor: keepwell_model::Redactor::new(&config.redact.patterns)?,
            config,
            ..Keepwell::open(staged)?
        };
        let mut tombstones = self.swept_tombstones()?;
        if let Some(live) = &live {
            tombstones.extend(live.revisions().tombstones()?);
            ready.store.set_host(live.host())?;
            ready.inherit_places(live)?;
            // The backup may hold a memory's words from before the memory itself was saved.
            let cuts = Vec::from_iter(&live.erasure().cuts()? - &ready.store.erasure().cuts()?);
            if !cuts.is_empty() {
                ready.cut_from_archive(&cuts, true)?;
            }
        }
        tombstones.sort_unstable();
        tombstones.dedup();
        ready.redact_again()?;
        ready.honour_tombstones(&tombstones)?;
        ready.store.renew_generation()?;

        let set_aside = match live {
            Some(mut live) => {
                let aside = copy_into(&live, &self.backup_folder(), SET_ASIDE)?;
                live.replace_by(&ready.store)?;
                Some(aside)
            }
            None => {
                let aside = self.move_damaged_store()?;
                Store::open(&self.store(), Keepwell::PATIENCE)?.replace_by(&ready.store)?;
                aside
            }
        };
        drop(ready);
        fs::remove_dir_all(&staging).map_err(Error::on(staging))?;
        Keepwell::open(self.clone())?.sweep(progress)?;
        Ok(Restored { set_aside, tombstones: tombstones.len() })
    }

    /// The store, with everyone else kept out; nothing if it is missing or damaged.
    pub(crate) fn claim_store(&self) -> Result<Option<Store>> {
        if !self.store().exists() {
            return Ok(None);
        }
        let claim = |store: Store| {
            store.monopolise()?;
            Ok(store.faults()?.is_empty().then_some(store))
        };
        match Store::open(&self.store(), std::time::Duration::ZERO).and_then(claim) {
            Err(store::Error::Damaged(_)) => Ok(None),
            Err(store::Error::Busy) => Err(Error::Invalid(
                "the store is in use; close your agents and `keepwell serve`, and run `keepwell stop`".into(),
            )),
            claimed => Ok(claimed?),
        }
    }

    fn move_damaged_store(&self) -> Result<Option<PathBuf>> {
        let (store, aside) = (self.store(), fresh_name(&self.backup_folder(), SET_ASIDE)?);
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
