//! Carrying a purge into the copies that were made unasked.

use keepwell_store::Snapshot;
use keepwell_workspace::{BackupKind, Rotation};

use crate::staging::Staging;
use crate::{BackupFolder, Purger, Result};

impl Purger<'_> {
    /// Leaves no automatic backup, nor store set aside, that lacks any of the store's purges,
    /// or has what a teammate took back.
    ///
    /// A new one takes the place of those that it has everything of. The rest are rewritten.
    pub(super) fn purge_backups(&self) -> Result<()> {
        let (folder, store) = (BackupFolder::new(self.home), self.store.snapshot());
        let automatic = || BackupKind::Automatic.copies_in(&folder.path());
        let unasked = folder.unasked();
        if unasked.is_empty() {
            return Ok(());
        }
        let mark = store.purge_mark()?;
        let is_stale = |backup: &std::path::PathBuf| {
            Snapshot::open(backup).and_then(|it| it.purge_mark()).ok().as_ref() != Some(&mark)
        };
        if !unasked.iter().any(is_stale) {
            return Ok(());
        }
        let (alone, config) = (folder.lock()?, self.workspace.config());
        if config.backup.automatic
            && automatic().iter().any(is_stale)
            && let Ok(fresh) = folder.write_automatic(&alone, &store, config)
        {
            let mut stale = automatic();
            stale.retain(is_stale);
            stale.push(fresh);
            Rotation { count: 1, bytes: u64::MAX, purged: &store.tombstones()? }.apply(&stale)?;
        }
        let staging = Staging::new(self.home);
        for backup in folder.unasked().into_iter().filter(is_stale) {
            let (ready, _) = staging.backup("purged", &backup, self.store)?;
            ready.store().erasure().follow_withdrawals(self.store)?;
            ready.store().withholding().erase(ready.admission())?;
            ready.store().erasure().compact()?;
            ready.store().note_purged(&mark)?;
            folder.rewrite(&alone, &backup, ready.store())?;
        }
        Ok(())
    }
}
