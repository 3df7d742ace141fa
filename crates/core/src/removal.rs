//! Forgetting credentials, and deleting a home for good.

use std::fs;
use std::path::{Path, PathBuf};

use keepwell_model::Fidelity;
use keepwell_store::private::Lock;
use serde::Serialize;

use crate::home::CONTENTS;
use crate::{Error, Home, Keepwell, Result, worker};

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
    /// What [`Home::delete`] would lose.
    pub fn loss(&self) -> Result<Loss> {
        let mut loss =
            Loss { memories: self.store.memories().count(&Default::default())?, ..Loss::default() };
        for session in self.store.sessions().all()?.iter().filter(|it| it.parent.is_none()) {
            let sources = self.store.sources().of(&session.id)?;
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

impl Home {
    /// Forgets the remote, its password, the invitations made here, and the secret that signs
    /// browsers in.
    pub fn forget_credentials(&self) -> Result<()> {
        self.forget_remotes()?;
        ["invitations", "server.secret"].iter().try_for_each(|name| remove(&self.join(name)))
    }

    /// Deletes the store, the settings, the models and the backups in the usual folder.
    ///
    /// The home may be any folder, so only what Keepwell puts there goes. It gives what is left.
    pub fn delete(&self) -> Result<Vec<PathBuf>> {
        if self.path().exists() {
            // A worker that is under way would make the store anew.
            let _idle = Lock::wait(&self.join(worker::LOCK))?;
            self.claim_store()?;
        }
        let own = CONTENTS.iter().map(|name| self.join(name));
        own.chain(self.copies()).try_for_each(|path| remove(&path))?;
        let mut left = vec![self.path().to_owned(), self.backup_folder()];
        left.retain(|folder| fs::remove_dir(folder).is_err() && folder.exists());
        Ok(left)
    }
}

/// Deletes a file or folder, if it is there. A link goes, and what it leads to stays.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
    .map_err(Error::on(path))
}
