//! Opening a home's store: only if it is the one that was there before, and only after a backup
//! if it has to be migrated.

use std::time::Duration;

use keepwell_store::{Identity, Snapshot, Store};

use crate::{BackupFolder, Config, Error, Home, Result, read_text, write_whole};

/// The file that says which store a home has, and how far that had got.
const IDENTITY: &str = "store.json";

/// Where a damaged store is while its successor is being made.
pub const DAMAGED_STORE: &str = "damaged.db";

/// What the failures of backups go by.
pub const BACKUP_TASK: &str = "backup";

/// Someone who waits less than this for a lock does not wait for a long migration either.
const MIN_TIMEOUT_TO_MIGRATE: Duration = Duration::from_secs(5);

/// A store up to this size is backed up and migrated in a moment.
const MAX_QUICK_MIGRATION_BYTES: u64 = 8_000_000;

impl Home {
    pub(crate) fn open_store(&self, config: &Config, timeout: Duration) -> Result<Store> {
        if self.member().is_some() {
            // It is a copy of what the server's database has, and is filled again from there.
            return Ok(Store::open(&self.store(), timeout)?);
        }
        // What is known of the store is read first, as another process may be making both just now.
        let noted = self.noted_identity();
        let has_been = noted.is_some()
            || ["ingested", DAMAGED_STORE].iter().any(|name| self.join(name).exists());
        let bytes = self.store().metadata().map_or(0, |file| file.len());
        let emptied = || Error::StoreEmptied(self.store());
        if bytes == 0 && (has_been || BackupFolder::new(self).newest().is_some()) {
            return Err(emptied());
        }
        let store = Store::open_after(&self.store(), timeout, |format| match format {
            0 if has_been => Err(emptied()),
            0 => Ok(()),
            _ if noted.is_some() => Err(Error::StoreReplaced(self.store())),
            _ if timeout < MIN_TIMEOUT_TO_MIGRATE && bytes > MAX_QUICK_MIGRATION_BYTES => {
                Err(Error::MigrationDue)
            }
            _ => self.back_up_before_migration(config),
        })?;
        match noted {
            Some(noted) if store.identity()?.follows(&noted) => {}
            Some(_) => return Err(Error::StoreReplaced(self.store())),
            // A home that cannot be written can still be read.
            None => drop(self.adopt(&store)),
        }
        Ok(store)
    }

    /// Which store this home had when that was last noted.
    pub fn noted_identity(&self) -> Option<Identity> {
        serde_json::from_str(&read_text(&self.join(IDENTITY)).ok()??).ok()
    }

    /// Notes how far the store has got, so that an earlier copy in its place is noticed.
    pub fn note_progress(&self, store: &Store) -> Result<()> {
        self.note(&store.advance()?)
    }

    fn adopt(&self, store: &Store) -> Result<()> {
        if store.enclosure()?.is_some() {
            store.succeed(None)?;
        }
        self.note(&store.identity()?)
    }

    fn note(&self, identity: &Identity) -> Result<()> {
        write_whole(&self.join(IDENTITY), serde_json::json!(identity).to_string().as_bytes())
    }

    /// Backs up a store of an earlier format. A failure is only recorded: a migration is one
    /// transaction, and goes ahead without a backup rather than never.
    pub fn back_up_before_migration(&self, config: &Config) -> Result<()> {
        let folder = BackupFolder::new(self);
        let alone = folder.lock()?;
        let store = Snapshot::open(&self.store())?;
        let is_made = |(_, newest): (_, std::path::PathBuf)| {
            let newest = Snapshot::open(&newest).ok()?;
            Some(
                newest.format() == store.format()
                    && newest.change_mark().ok()? == store.change_mark().ok()?,
            )
        };
        if store.format() < Store::FORMAT && folder.newest().and_then(is_made) != Some(true) {
            self.attempt(BACKUP_TASK, folder.write_automatic(&alone, &store, config))?;
        }
        Ok(())
    }
}
