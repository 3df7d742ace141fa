//! Forgetting credentials, and deleting a home for good.

use std::fs;
use std::path::{Path, PathBuf};

use keepwell_model::Fidelity;
use keepwell_store::Access;
use keepwell_store::private::Lock;
use keepwell_workspace::{CONTENTS, WORKER_LOCK, remove};
use serde::Serialize;

use crate::{BackupFolder, Installation, Keepwell, Result, SavedRemotes};

/// What deleting a home would lose.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Loss {
    /// How many sessions are archived, subagents aside.
    pub sessions: usize,
    /// How many of them no editor's file holds any more. An editor that keeps all its sessions in
    /// one file may have dropped others too.
    pub only_here: usize,
    /// How many memories are current.
    pub memories: usize,
}

impl Keepwell {
    /// What [`Installation::delete`] would lose.
    pub fn loss(&self) -> Result<Loss> {
        let mut loss = Loss {
            memories: self.workspace.store().memories(Access::ALL).count(&Default::default())?,
            ..Loss::default()
        };
        for session in self
            .workspace
            .store()
            .sessions(Access::ALL)
            .all()?
            .iter()
            .filter(|it| it.parent.is_none())
        {
            let sources = self.workspace.store().sources(Access::ALL).of(&session.id)?;
            let mut files = sources
                .iter()
                .map(|it| &it.provenance)
                .filter(|it| it.fidelity >= Fidelity::Secondary);
            loss.sessions += 1;
            loss.only_here += usize::from(!files.any(|it| Path::new(&it.path).exists()));
        }
        Ok(loss)
    }
}

impl Installation<'_> {
    /// Forgets the remote, its password, the invitations made here, and the secret that signs
    /// browsers in.
    pub fn forget_credentials(&self) -> Result<()> {
        SavedRemotes::new(self.home).forget()?;
        ["invitations", "server.secret", "server.links"]
            .iter()
            .try_for_each(|name| Ok(remove(&self.home.join(name))?))
    }

    /// Deletes the store, the settings, the models and the backups in the usual folder.
    ///
    /// The home may be any folder, so only what Keepwell puts there goes. It gives what is left.
    pub fn delete(&self) -> Result<Vec<PathBuf>> {
        if self.home.path().exists() {
            // A worker that is under way would make the store anew.
            let _idle = Lock::wait(&self.home.join(WORKER_LOCK))?;
            self.claim_store()?;
        }
        let own = CONTENTS.iter().map(|name| self.home.join(name));
        let backups = BackupFolder::new(self.home);
        own.chain(backups.copies())
            .chain(backups.safeguards())
            .try_for_each(|path| remove(&path))?;
        let mut left = vec![self.home.path().to_owned(), backups.path()];
        left.retain(|folder| fs::remove_dir(folder).is_err() && folder.exists());
        Ok(left)
    }
}
