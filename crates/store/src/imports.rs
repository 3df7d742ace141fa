//! What each import brought in, so that it can be undone.

use keepwell_model::{RevisionId, SessionId, Version};
use serde::Serialize;

use crate::macros::{row_number, view};
use crate::{Absorbed, Access, Admission, Admitted, Result, Reverted};

/// The label of the revisions that undo imports.
const UNDOING: &str = "import undone";

row_number! {
    /// An import's number in this store.
    ImportNum
}

view! {
    /// The imports.
    Imports, imports
}

/// What undoing an import did.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Undone {
    /// How many records are as they were before it. Those that it made are forgotten.
    pub records: usize,
    /// How many sessions were taken out of the archive.
    pub sessions: usize,
    /// How many records and sessions stay, because they have changed since.
    pub changed_since: usize,
}

impl Imports<'_> {
    /// Opens the record of a new import.
    pub fn begin(&self) -> Result<ImportNum> {
        Ok(self
            .0
            .value("INSERT INTO imports DEFAULT VALUES RETURNING num", [])?
            .unwrap_or_default())
    }

    /// Takes in revisions as part of an import.
    pub fn absorb(&self, import: ImportNum, versions: Vec<Admitted<Version>>) -> Result<Absorbed> {
        self.0.batches().record(&label(import), None, || self.0.records().absorb(versions))
    }

    /// Notes how an import has left a session that it made.
    pub fn made(&self, import: ImportNum, session: &SessionId) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO imported_sessions SELECT num, ?, last_turn FROM sessions WHERE id = ?";
        self.0.execute(sql, (import, session)).map(drop)
    }

    /// Undoes the newest import that has not been undone, if there is one.
    pub fn undo(&self, admission: Admission<'_>, author: &str) -> Result<Option<Undone>> {
        self.0.write(|| {
            let Some(import) = self.0.value("SELECT max(num) FROM imports", [])? else {
                return Ok(None);
            };
            let batches = self.0.batches();
            let Reverted { reverted, changed_since } = match batches.newest(&label(import), None)? {
                Some(batch) => batches.record(UNDOING, None, || batches.revert(&batch, Access::ALL, admission.ignoring_exclusions(), author))?,
                None => Reverted::default(),
            };
            // A session whose file has since been read here is no longer the import's to take.
            let sessions = self.0.execute(
                "DELETE FROM sessions WHERE (num, last_turn) IN
                     (SELECT session, last_turn FROM imported_sessions WHERE import = ?)
                 AND NOT EXISTS (SELECT 1 FROM sources k JOIN stamps f ON f.part = '' AND f.path = k.path
                                 WHERE k.session = sessions.num)",
                [import],
            )?;
            if sessions > 0 {
                self.0.renew_generation()?;
            }
            let stayed = self.0.execute("DELETE FROM imported_sessions WHERE import = ?", [import])?;
            self.0.execute("DELETE FROM imports WHERE num = ?", [import])?;
            let changed_since = changed_since.len() + stayed;
            Ok(Some(Undone { records: reverted.len(), sessions, changed_since }))
        })
    }

    /// Whether a revision was written by undoing an import, and so says nothing of the user's mind.
    pub fn undid(&self, revision: RevisionId) -> Result<bool> {
        let sql = "SELECT 1 FROM revisions r JOIN batches b ON r.num BETWEEN b.first AND b.last
                   WHERE r.id = ? AND b.label = ?";
        Ok(self.0.value::<bool>(sql, (revision, UNDOING))?.is_some())
    }
}

fn label(import: ImportNum) -> String {
    format!("import {}", import.0)
}
