//! The files and folders outside the home that were written from it, for a purge to name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use keepwell_model::named_enum;
use keepwell_store::Store;

use crate::{Error, Result};

named_enum! {
    /// What sort of copy a file or folder holds.
    pub enum CopyKind as "kind of copy" {
        /// A folder of backups.
        Backups = "backups",
        /// An export.
        Exports = "exports",
        /// A vault.
        Vaults = "vaults",
    }
}

impl CopyKind {
    /// The copies of this kind that were made of a store, and are still there.
    pub fn places(self, store: &Store) -> Result<Vec<PathBuf>> {
        let listed = store.meta::<String>(self.as_str())?.unwrap_or_default();
        let mut places: Vec<PathBuf> = serde_json::from_str(&listed).unwrap_or_default();
        places.retain(|place| place.exists());
        Ok(places)
    }

    /// Notes one more.
    pub fn note(self, store: &Store, place: &Path) -> Result<()> {
        store.write(|| {
            let mut places = BTreeSet::from_iter(self.places(store)?);
            places.insert(std::path::absolute(place).map_err(Error::on(place))?);
            let places: Vec<_> = places.iter().map(|place| place.to_string_lossy()).collect();
            Ok(store.set_meta(self.as_str(), &serde_json::json!(places).to_string())?)
        })
    }
}
