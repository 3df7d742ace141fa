//! Making a copy of the store ready, in a folder of the home, before it is used or put back.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use keepwell_store::{Admission, Salvaged, Snapshot, Store, Words, private};
use keepwell_workspace::{BackupFolder, Projects, TOMBSTONES, read_text, remove};

use crate::{Asker, BUSY_TIMEOUT, Home, Result, Workspace};

/// The folder in the home where a backup is made ready to be put back.
pub(crate) const STAGING: &str = "restoring";

/// That folder, which is deleted when this is dropped.
pub(crate) struct Staging<'a> {
    home: &'a Home,
}

impl<'a> Staging<'a> {
    pub(crate) fn new(home: &'a Home) -> Self {
        Self { home }
    }

    /// An empty folder in it.
    pub(crate) fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.home.join(STAGING).join(name);
        remove(&folder)?;
        private::create_dir(&folder)?;
        Ok(folder)
    }

    /// A new store with every row that can be read of a file. It is yet to be finished.
    pub(crate) fn salvage(&self, name: &str, file: &Path) -> Result<(Store, Salvaged)> {
        // An earlier format has no checksums to tell its rows by until it is migrated.
        let migrated = match Snapshot::open(file) {
            Ok(old) if old.format() < Store::FORMAT => self.copy("migrated", &old).ok(),
            _ => None,
        };
        let store = Store::open(&self.store_in(name)?, BUSY_TIMEOUT)?;
        let file = migrated.map_or_else(|| file.to_owned(), |it| it.path().to_owned());
        let salvaged = store.recovery().salvage(&file)?;
        store.recovery().drop_unreadable()?;
        Ok((store, salvaged))
    }

    /// A sound copy of a backup, and whether the backup itself is sound.
    ///
    /// What has been purged from `live`, or would be redacted today, is not in it.
    pub(crate) fn backup(
        &self,
        name: &str,
        file: &Path,
        live: &Store,
    ) -> Result<(Workspace, bool)> {
        let (store, is_sound) = match Snapshot::open(file).and_then(|it| it.verify().map(|()| it)) {
            Ok(sound) => (self.copy(name, &sound)?, true),
            Err(error) if error.is_damage() => {
                let (store, salvaged) = self.salvage(name, file)?;
                store.recovery().finish(&salvaged)?;
                (store, false)
            }
            Err(error) => return Err(error.into()),
        };
        let settings = store.enclosure()?;
        let ready = self.workspace(store)?;
        // Opening it as a workspace has made it a store in its own right.
        settings.map_or(Ok(()), |settings| ready.store().enclose(&settings))?;
        self.reapply_purges(&ready, live)?;
        Ok((ready, is_sound))
    }

    /// Opens a store that is in this folder with the home's settings.
    pub(crate) fn workspace(&self, store: Store) -> Result<Workspace> {
        let folder = store.path().parent().unwrap_or(store.path()).to_owned();
        drop(store);
        let staged = Home::at(&folder, self.home.machine().clone());
        Ok(Workspace::open_with(staged, self.home.config()?, Asker::User, BUSY_TIMEOUT)?)
    }

    /// Takes out of a copy what has been purged from `live`, or would be redacted today.
    pub(crate) fn reapply_purges(&self, ready: &Workspace, live: &Store) -> Result<()> {
        let erasure = ready.store().erasure();
        // The backup may hold a memory's words from before the memory itself was saved.
        let cuts = Vec::from_iter(&live.tombstones().cuts()? - &ready.store().tombstones().cuts()?);
        if !cuts.is_empty() {
            erasure.cut_from_archive(&cuts)?;
        }
        erasure.purge(&[], &Words::Secrets(ready.redactor().clone()))?;
        Ok(erasure.catch_up_with(live, &self.tombstones(live)?)?)
    }

    /// Takes out of a copy what has been excluded since it was made, unless `live` has that too.
    pub(crate) fn apply_exclusions(&self, ready: &Workspace, live: &Store) -> Result<()> {
        let excluded = Projects::new(ready).newly_excluded()?;
        let access = excluded.access();
        let (mut hidden, kept) = (
            ready.store().membership().hidden_from(&access)?,
            live.membership().hidden_from(&access)?,
        );
        let (sessions, records): (HashSet<_>, HashSet<_>) =
            (kept.sessions.into_iter().collect(), kept.records.into_iter().collect());
        hidden.sessions.retain(|session| !sessions.contains(session));
        hidden.records.retain(|record| !records.contains(record));
        ready.store().erasure().leave_out(&hidden)?;
        Ok(ready.store().withholding().erase(Admission::new(ready.redactor(), &excluded))?)
    }

    /// Those of a store, and those that the home had at the last sweep.
    pub(crate) fn tombstones(&self, live: &Store) -> Result<Vec<String>> {
        let mut tombstones = live.tombstones().all()?;
        for folder in [self.home.path(), &BackupFolder::new(self.home).path()] {
            let swept = read_text(&folder.join(TOMBSTONES))?.unwrap_or_default();
            tombstones.extend(serde_json::from_str::<Vec<String>>(&swept).unwrap_or_default());
        }
        tombstones.sort_unstable();
        tombstones.dedup();
        Ok(tombstones)
    }

    fn copy(&self, name: &str, snapshot: &Snapshot) -> Result<Store> {
        let path = self.store_in(name)?;
        private::open(&path)?;
        snapshot.copy_to(&path)?;
        Ok(Store::open(&path, BUSY_TIMEOUT)?)
    }

    fn store_in(&self, name: &str) -> Result<PathBuf> {
        Ok(Home::at(&self.folder(name)?, self.home.machine().clone()).store())
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        // What is left of it goes with the next sweep.
        let _ = remove(&self.home.join(STAGING));
    }
}
