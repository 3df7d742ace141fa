//! The leaked values that are kept out of the store. Each is a tombstone, and so goes where those go.

use keepwell_model::ErasedValue;

use crate::{Ledger, Result, Tombstones};

/// The key in `meta` of the value that was last erased on this machine.
const LAST: &str = "erased-here";

impl Tombstones<'_> {
    /// Every value that was erased, here or on another machine of the user's.
    pub fn erased_values(&self) -> Result<Vec<ErasedValue>> {
        let sql = format!("SELECT id FROM tombstones WHERE id GLOB '{}*'", ErasedValue::PREFIX);
        Ok(self.0.column::<String>(&sql, [])?.iter().filter_map(|id| id.parse().ok()).collect())
    }

    /// Notes that the user has asked this machine to erase a value.
    pub fn note_erased_here(&self, value: &ErasedValue) -> Result<()> {
        self.0.set_meta(LAST, &value.to_string())
    }

    /// The value that was last erased here, unless a remote's sessions have been searched for it.
    ///
    /// The machine that sent one of those may never sync again, so this one has to look.
    pub fn unsought_value(&self, remote: Ledger<'_>) -> Result<Option<String>> {
        let sought = self.0.meta::<String>(&format!("{LAST} {}", remote.num))?;
        Ok(self.0.meta::<String>(LAST)?.filter(|last| Some(last) != sought.as_ref()))
    }

    /// Notes that they have.
    pub fn note_sought(&self, remote: Ledger<'_>, value: &str) -> Result<()> {
        self.0.set_meta(&format!("{LAST} {}", remote.num), &value)
    }
}
