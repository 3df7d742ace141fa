//! What must stay out of the store: purged ids and words, and the sessions of excluded projects.

use std::collections::BTreeSet;

use keepwell_model::{Fingerprint, SessionId, Version};

use crate::macros::view;
use crate::{Error, Result};

view! {
    /// What was purged or excluded.
    Tombstones, tombstones
}

impl Tombstones<'_> {
    /// The ids of everything that was purged: records, single revisions and sessions.
    pub fn all(&self) -> Result<Vec<String>> {
        self.0.column("SELECT id FROM tombstones ORDER BY id", [])
    }

    /// Whether what had this id was purged.
    pub fn has(&self, id: &str) -> Result<bool> {
        Ok(self.0.value::<bool>("SELECT 1 FROM tombstones WHERE id = ?", [id])?.is_some())
    }

    /// Whether a revision was purged, alone or with its record.
    pub(crate) fn covers(&self, version: &Version) -> Result<bool> {
        Ok(self.has(&version.record.to_string())? || self.has(&version.revision.id.to_string())?)
    }

    /// Whether a session was found to be of an excluded project.
    pub(crate) fn excludes(&self, session: &SessionId) -> Result<bool> {
        let sql = "SELECT 1 FROM excluded_sessions WHERE id = ?";
        Ok(self.0.value::<bool>(sql, [session])?.is_some())
    }

    /// Notes that it is, so that its sources which name no folder are kept out as well.
    pub fn exclude(&self, session: &SessionId) -> Result<()> {
        self.0.execute("INSERT OR IGNORE INTO excluded_sessions VALUES (?)", [session]).map(drop)
    }

    /// The fingerprints of the texts that were cut from sessions.
    pub fn cuts(&self) -> Result<BTreeSet<Fingerprint>> {
        let listed = self.0.meta::<String>("cuts")?;
        serde_json::from_str(listed.as_deref().unwrap_or("[]")).map_err(Error::damaged)
    }

    /// Adds to those.
    pub(crate) fn note_cuts(&self, texts: &[Fingerprint]) -> Result<()> {
        self.0.write(|| {
            let mut cuts = self.cuts()?;
            cuts.extend(texts);
            self.0.set_meta("cuts", &serde_json::json!(cuts).to_string())
        })
    }
}
