//! Putting a backup back, and repairing a store that is damaged, emptied or replaced.
//!
//! Both add to what is there. A sound store is added to in one transaction. A damaged one is moved
//! out of the way, which keeps every other process out, until its successor is whole.

use std::path::{Path, PathBuf};
use std::time::Duration;

use keepwell_model::SessionId;
use keepwell_store as store;
use keepwell_store::private::Lock;
use keepwell_store::{Damage, Merged, Salvaged, Snapshot, Store, private};
use keepwell_system::rename;
use keepwell_transfer::is_export;
use keepwell_workspace::{BackupKind, CopyKind, DAMAGED_STORE, remove, write_whole};
use serde::Serialize;

use crate::staging::Staging;
use crate::{BackupFolder, Error, Installation, Keepwell, Progress, Result, Workspace};

/// What a restore or a repair did.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Restored {
    /// Where the store now is as it was before.
    pub set_aside: Option<PathBuf>,
    /// How many tombstones were applied to what came back.
    pub tombstones: usize,
    /// The backups that were used.
    pub backups: Vec<PathBuf>,
    /// What they added to the store, unless one simply took its place.
    pub added: Option<Merged>,
    /// What was taken out of a store that was damaged.
    pub salvaged: Option<Salvaged>,
    /// The settings that came back.
    pub settings: Vec<String>,
    /// What no copy had.
    pub lost: Vec<Damage>,
}

/// Why backups are read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Recovery {
    /// To add what one has.
    Restore,
    /// To go back to one.
    Rewind,
    /// To fill the holes of the store, in what is excluded too.
    Repair,
}

impl Restored {
    fn add(&mut self, merged: Merged) {
        let added = self.added.get_or_insert_default();
        added.sessions += merged.sessions;
        added.records += merged.records;
        added.continuations.extend(merged.continuations);
        added.diverged.extend(merged.diverged);
    }
}

impl Installation<'_> {
    /// Adds to the store all that a backup has and it lacks. The store may be damaged or missing.
    ///
    /// What was purged or redacted since the backup stays so. A store in use is refused.
    pub fn restore(&self, backup: &Path, progress: &(dyn Fn(Progress) + Sync)) -> Result<Restored> {
        self.put_back(backup, Recovery::Restore, progress)
    }

    /// The same, but what came after the backup is only in the store that is set aside.
    pub fn rewind(&self, backup: &Path, progress: &(dyn Fn(Progress) + Sync)) -> Result<Restored> {
        self.put_back(backup, Recovery::Rewind, progress)
    }

    /// Makes the store sound, and fills its holes from the backups, the editors' files, the kept
    /// sources and the remote.
    pub fn repair_store(&self, progress: &(dyn Fn(Progress) + Sync)) -> Result<Restored> {
        let mut backups = BackupFolder::new(self.home).list();
        backups.reverse();
        let settings = backups.iter().find_map(|it| Snapshot::open(it).ok()?.enclosure().ok()?);
        let settings = self.home.restore_settings(&settings.unwrap_or_default(), false)?;
        let restored = Restored { settings, ..self.recover(&backups, Recovery::Repair)? };
        self.follow_up(restored, Recovery::Repair, progress)
    }

    fn put_back(
        &self,
        backup: &Path,
        recovery: Recovery,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Restored> {
        let path = backup.display().to_string();
        let unusable = |error| match error {
            _ if is_export(backup) => Error::IsAnExport { path },
            store::Error::Damaged(fault) => Error::BackupDamaged { path, fault },
            other => other.into(),
        };
        let settings =
            Snapshot::open(backup).and_then(|it| it.verify().and_then(|()| it.enclosure()));
        let settings = settings.map_err(unusable)?.unwrap_or_default();
        self.claim_store()?;
        // Its patterns and exclusions must be in force before anything is read again.
        let settings = self.home.restore_settings(&settings, true)?;
        let restored = Restored { settings, ..self.recover(&[backup.to_owned()], recovery)? };
        self.follow_up(restored, recovery, progress)
    }

    /// Leaves a sound store in the home. Of `backups`, each is used only if those before it fell short.
    fn recover(&self, backups: &[PathBuf], recovery: Recovery) -> Result<Restored> {
        self.home.create()?;
        let _alone = Lock::wait(&self.home.join("restore.lock"))?;
        let staging = Staging::new(self.home);
        let sound = match self.claim_store()? {
            Some(live) if live.integrity().damage()?.is_empty() => Some(live),
            _ => None,
        };
        match sound {
            Some(live) => self.add_to(live, &staging, backups, recovery),
            None => self.rebuild(&staging, backups, recovery),
        }
    }

    fn add_to(
        &self,
        mut live: Store,
        staging: &Staging<'_>,
        backups: &[PathBuf],
        recovery: Recovery,
    ) -> Result<Restored> {
        let (folder, noted) = (BackupFolder::new(self.home), self.home.noted_identity());
        let mut restored = Restored::default();
        for backup in backups {
            let (ready, is_sound) = staging.backup("backup", backup, &live)?;
            if recovery != Recovery::Repair {
                staging.apply_exclusions(&ready, &live)?;
            }
            if restored.backups.is_empty() {
                let aside = folder.write(
                    &folder.lock()?,
                    &live.snapshot(),
                    &folder.path(),
                    BackupKind::SetAside,
                );
                restored.set_aside = Some(aside?);
            }
            restored.backups.push(backup.clone());
            if recovery == Recovery::Rewind {
                self.hand_over(&live, &ready)?;
                live.replace_by(ready.store())?;
                break;
            }
            // Were this cut short after the merge, the next ingest would still index what came.
            live.renew_generation()?;
            live.erasure().honour_tombstones(&ready.store().tombstones().all()?)?;
            restored.add(live.recovery().merge(ready.store().path(), false)?);
            if is_sound && live.integrity().losses()?.is_empty() {
                break;
            }
        }
        live.succeed(noted.as_ref())?;
        Ok(Restored { tombstones: live.tombstones().all()?.len(), ..restored })
    }

    fn rebuild(
        &self,
        staging: &Staging<'_>,
        backups: &[PathBuf],
        recovery: Recovery,
    ) -> Result<Restored> {
        let (store, damaged) = (self.home.store(), self.home.join(DAMAGED_STORE));
        // If there is no store, an earlier repair may have been cut short after it was moved.
        if store.metadata().is_ok_and(|file| file.len() > 0) {
            remove(&damaged.with_extension("db-wal"))?;
            rename(&store, &damaged).map_err(Error::on(&store))?;
        }
        let log = store.with_extension("db-wal");
        if log.metadata().is_ok_and(|file| file.len() > 0) {
            rename(&log, &damaged.with_extension("db-wal")).map_err(Error::on(&log))?;
            if !damaged.exists() {
                // SQLite would delete the log of an empty file.
                write_whole(&damaged, &[0; 512])?;
            }
        }

        let (base, salvaged) = staging.salvage("store", &damaged)?;
        let (mut restored, mut successor) = (Restored::default(), None);
        for backup in backups {
            let (ready, is_sound) = staging.backup("backup", backup, &base)?;
            if recovery != Recovery::Repair {
                staging.apply_exclusions(&ready, &base)?;
            }
            restored.backups.push(backup.clone());
            if is_sound
                && (recovery == Recovery::Rewind
                    || (salvaged.rows == 0 && restored.added.is_none()))
            {
                base.recovery().finish(&salvaged)?;
                if salvaged.rows > 0 {
                    self.hand_over(&base.reopen()?, &ready)?;
                }
                successor = Some(ready);
                break;
            }
            restored.add(base.recovery().merge(ready.store().path(), true)?);
            if is_sound && base.recovery().incomplete()?.is_empty() {
                break;
            }
        }
        let ready = match successor {
            Some(ready) => ready,
            None => {
                base.recovery().finish(&salvaged)?;
                let ready = staging.workspace(base)?;
                // A purge passes over the rows that it cannot read, and some of those are back.
                staging.reapply_purges(&ready, ready.store())?;
                ready
            }
        };
        ready.store().succeed(self.home.noted_identity().as_ref())?;
        ready.store().renew_generation()?;
        restored.tombstones = ready.store().tombstones().all()?.len();

        let folder = BackupFolder::new(self.home);
        restored.set_aside = folder.lock().and_then(|_alone| folder.set_aside_files(&damaged))?;
        let whole = staging.folder("whole")?.join("store.db");
        private::open(&whole)?;
        ready.store().snapshot().copy_to(&whole)?;
        let flushed = private::open_to_write(&whole)?.sync_all();
        ["db-wal", "db-shm"].iter().try_for_each(|ending| remove(&store.with_extension(ending)))?;
        flushed
            .and_then(|()| rename(&whole, &store))
            .and_then(|()| private::flush_folder(self.home.path()))
            .map_err(Error::on(&store))?;
        ["db", "db-wal", "db-shm"].iter().try_for_each(|it| remove(&damaged.with_extension(it)))?;
        Ok(Restored { salvaged: Some(salvaged), ..restored })
    }

    /// Readies a backup to take the place of `live`, as the same installation.
    fn hand_over(&self, live: &Store, ready: &Workspace) -> Result<()> {
        ready.store().set_host(live.host())?;
        for kind in CopyKind::ALL {
            kind.places(live)?.iter().try_for_each(|place| kind.note(ready.store(), place))?;
        }
        ready.store().succeed(self.home.noted_identity().as_ref())?;
        Ok(ready.store().renew_generation()?)
    }

    /// Rebuilds the index, and fills what holes there are from everything but the backups.
    fn follow_up(
        &self,
        mut restored: Restored,
        recovery: Recovery,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Restored> {
        let keepwell = Keepwell::open(self.home.clone())?;
        let store = keepwell.workspace.store();
        if recovery == Recovery::Repair || restored.salvaged.as_ref().is_some_and(|it| it.rows > 0)
        {
            keepwell.ingest(Default::default(), progress)?;
            store.recovery().drop_superseded()?;
            if keepwell.config().remote.is_some() {
                // The repair stands though the remote is away. Nothing with a hole is sent there.
                self.home
                    .attempt(keepwell_sync::SYNC_TASK, keepwell.repair_from_remote(progress))?;
            }
        }
        let _no_ingest = keepwell.workspace.lock_ingest(progress)?;
        keepwell.purger().sweep(progress)?;
        self.home.note_progress(store)?;
        restored.lost = store.integrity().losses()?;
        Ok(restored)
    }

    /// The store, with everyone else kept out; nothing if it is missing or will not open.
    pub(crate) fn claim_store(&self) -> Result<Option<Store>> {
        if !self.home.store().metadata().is_ok_and(|file| file.len() > 0) {
            return Ok(None);
        }
        let unless_empty = |format| match format {
            0 => Err(store::Error::Damaged("it is empty".into())),
            _ => {
                // Bad settings must not keep a store from being restored or deleted.
                let _ = self.home.back_up_before_migration(&self.home.config().unwrap_or_default());
                Ok(())
            }
        };
        let opened = Store::open_after(&self.home.store(), Duration::ZERO, unless_empty);
        match opened.and_then(|store| store.monopolise().map(|()| store)) {
            Err(error) if error.is_damage() => Ok(None),
            Err(store::Error::Busy) => Err(Error::StoreInUse),
            claimed => Ok(Some(claimed?)),
        }
    }
}

impl Keepwell {
    /// Fills holes from the remote's copies, and then takes in whatever else only it still has.
    fn repair_from_remote(&self, progress: &dyn Fn(Progress)) -> Result<()> {
        let store = self.workspace.store();
        let incomplete: Vec<SessionId> = store.recovery().incomplete()?;
        if !incomplete.is_empty() {
            let _no_ingest = self.workspace.lock_ingest(progress)?;
            let staging = Staging::new(self.home());
            let copies = self.remote().fetch_copies(&incomplete, &staging.folder("remote")?)?;
            staging.reapply_purges(&copies, store)?;
            store.renew_generation()?;
            store.recovery().merge(copies.store().path(), false)?;
        }
        if !self.config().sync.manual {
            self.sync(None, true, progress)?;
        }
        Ok(())
    }
}
