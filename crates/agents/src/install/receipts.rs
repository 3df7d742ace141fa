//! Backups of clients' files, and the record of how each was before Keepwell first changed it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use keepwell_model::Time;
use keepwell_store::private::{self, Lock};
use serde::{Deserialize, Serialize};

use crate::settings::{Fault, Original, SERVER, Setup, Switched, file};

/// What Keepwell has done to clients' files.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Receipts {
    pub(super) files: BTreeMap<String, Receipt>,
    /// The folders that had to be made.
    pub(super) folders: BTreeSet<PathBuf>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Receipt {
    /// The backup of the original, unless there was no file.
    pub(super) original: Option<PathBuf>,
    pub(super) switched: Switched,
}

impl Receipts {
    /// Removal works without receipts, if less exactly, so damaged ones count as none.
    pub(super) fn load(setup: &Setup) -> Self {
        let bytes = fs::read(folder(setup).join("receipts.json")).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// Keeps other installers waiting.
    pub(super) fn lock(setup: &Setup) -> Result<Lock, Fault> {
        private::create_dir(&folder(setup))?;
        Ok(Lock::wait(&folder(setup).join("receipts.lock"))?)
    }

    pub(super) fn save(&self, setup: &Setup) -> Result<(), Fault> {
        let text = serde_json::to_string_pretty(self).map_err(io::Error::from)?;
        file::write(&folder(setup).join("receipts.json"), text.as_bytes())
    }

    pub(super) fn original(&self, path: &Path) -> Original {
        self.files.get(&*path.to_string_lossy()).map_or_else(Original::default, |receipt| {
            Original {
                content: receipt.original.as_ref().and_then(|backup| fs::read(backup).ok()),
                switched: receipt.switched.clone(),
            }
        })
    }

    /// Removes the folders that Keepwell made and that are empty again.
    pub(super) fn remove_empty_folders(&mut self) {
        let innermost_first = std::mem::take(&mut self.folders).into_iter().rev();
        self.folders = innermost_first.filter(|folder| fs::remove_dir(folder).is_err()).collect();
    }
}

impl Setup {
    /// The files that this installation has wired and that still name it, projects' included.
    pub fn wired_files(&self) -> Vec<PathBuf> {
        let names_it = |path: &PathBuf| file::text(path).is_some_and(|text| text.contains(SERVER));
        Receipts::load(self).files.into_keys().map(PathBuf::from).filter(names_it).collect()
    }
}

/// Keeps the `content` of `path` where only the user can read it: settings hold keys.
pub(super) fn back_up(setup: &Setup, path: &Path, content: &[u8]) -> Result<PathBuf, Fault> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut backup = tempfile::Builder::new()
        .prefix(&format!("{}-", Time::now().to_string().replace(':', "")))
        .suffix(&format!("-{name}.bak"))
        .tempfile_in(folder(setup))?;
    backup.write_all(content)?;
    let path = backup.path().to_owned();
    keepwell_core::put_in_place(backup, &path)?;
    Ok(path)
}

fn folder(setup: &Setup) -> PathBuf {
    Path::new(&setup.home).join("clients")
}
