//! Putting a backup in the place of the store.

use std::fs;
use std::path::{Path, PathBuf};

use keepwell_store as store;
use keepwell_store::{Snapshot, Store, Words, private};
use keepwell_transfer::is_export;
use keepwell_workspace::CopyKind;
use serde::Serialize;

use crate::purge::{STAGING, swept_tombstones};
use crate::{
    Asker, BUSY_TIMEOUT, BackupFolder, Error, Home, Installation, Keepwell, Progress, Result,
    Workspace,
};

/// A backup that was put back.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Restored {
    /// Where the store that it replaced now is.
    pub set_aside: Option<PathBuf>,
    /// How many tombstones were applied to it.
    pub tombstones: usize,
}

impl Installation<'_> {
    /// Puts a backup in the place of the store, which is set aside and may be damaged or missing.
    ///
    /// What was purged or redacted since the backup stays so. A store in use is refused.
    pub fn restore(&self, backup: &Path, progress: &dyn Fn(Progress)) -> Result<Restored> {
        let unusable = |error| match error {
            _ if is_export(backup) => Error::IsAnExport { path: backup.display().to_string() },
            store::Error::Damaged(fault) => Error::BackupDamaged {
                path: backup.display().to_string(),
                fault: fault.to_string(),
            },
            other => other.into(),
        };
        let snapshot =
            Snapshot::open(backup).and_then(|it| it.verify().map(|()| it)).map_err(unusable)?;
        self.home.create()?;
        let live = self.claim_store()?;

        // The backup is made ready beside the store, which stays as it is until the last step.
        let staging = self.home.join(STAGING);
        let _ = fs::remove_dir_all(&staging);
        let staged = Home::at(&staging, self.home.machine().clone());
        staged.create()?;
        private::open(&staged.store())?;
        snapshot.copy_to(&staged.store())?;
        let ready = Workspace::open_with(staged, self.home.config()?, Asker::User, BUSY_TIMEOUT)?;
        let erasure = ready.store().erasure();
        let mut tombstones = swept_tombstones(self.home)?;
        if let Some(live) = &live {
            tombstones.extend(live.tombstones().all()?);
            ready.store().set_host(live.host())?;
            for kind in CopyKind::ALL {
                kind.places(live)?.iter().try_for_each(|place| kind.note(ready.store(), place))?;
            }
            // The backup may hold a memory's words from before the memory itself was saved.
            let cuts =
                Vec::from_iter(&live.tombstones().cuts()? - &ready.store().tombstones().cuts()?);
            if !cuts.is_empty() {
                erasure.cut_from_archive(&cuts)?;
            }
        }
        tombstones.sort_unstable();
        tombstones.dedup();
        erasure.purge(&[], &Words::Secrets(ready.redactor().clone()))?;
        erasure.honour_tombstones(&tombstones)?;
        ready.store().renew_generation()?;

        let set_aside = match live {
            Some(mut live) => {
                let aside = BackupFolder::new(self.home).set_aside(&live)?;
                live.replace_by(ready.store())?;
                Some(aside)
            }
            None => {
                let aside = BackupFolder::new(self.home).move_damaged_store()?;
                Store::open(&self.home.store(), BUSY_TIMEOUT)?.replace_by(ready.store())?;
                aside
            }
        };
        drop(ready);
        fs::remove_dir_all(&staging).map_err(Error::on(staging))?;
        Keepwell::open(self.home.clone())?.purger().sweep(progress)?;
        Ok(Restored { set_aside, tombstones: tombstones.len() })
    }

    /// The store, with everyone else kept out; nothing if it is missing or damaged.
    pub(crate) fn claim_store(&self) -> Result<Option<Store>> {
        if !self.home.store().exists() {
            return Ok(None);
        }
        let claim = |store: Store| {
            store.monopolise()?;
            Ok(store.faults()?.is_empty().then_some(store))
        };
        match Store::open(&self.home.store(), std::time::Duration::ZERO).and_then(claim) {
            Err(store::Error::Damaged(_)) => Ok(None),
            Err(store::Error::Busy) => Err(Error::StoreInUse),
            claimed => Ok(claimed?),
        }
    }
}
