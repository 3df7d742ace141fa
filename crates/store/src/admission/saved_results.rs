//! The files in which an editor has saved results that were kept out of the archive.
//!
//! An agent is shown the start of a large result and then reads the rest from such a file. That
//! reading must be kept out for the same reason as the result.

use std::collections::BTreeSet;

use keepwell_editors::Attachment;

use crate::{Result, SourceNum, Store};

/// Their names.
#[derive(Debug, Clone, Default)]
pub(crate) struct SavedResults(pub(crate) BTreeSet<String>);

impl SavedResults {
    /// Those of a source's `excluded` calls, or else of its calls of Keepwell.
    pub(super) fn of(store: &Store, source: SourceNum, excluded: bool) -> Result<Self> {
        let sql = "SELECT name FROM saved_results WHERE source = ? AND excluded = ?";
        Ok(Self(store.column(sql, (source, excluded))?.into_iter().collect()))
    }

    /// Keeps them for the source's next stretch.
    pub(super) fn keep(&self, store: &Store, source: SourceNum, excluded: bool) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO saved_results (source, name, excluded) VALUES (?, ?, ?)";
        self.0.iter().try_for_each(|name| store.execute(sql, (source, name, excluded)).map(drop))
    }

    /// Takes note of those that a result points to.
    pub(crate) fn learn(&mut self, result: &str) {
        self.0.extend(Attachment::saved_results_in(result).map(Into::into));
    }

    /// Whether a text names one.
    pub(crate) fn are_named_in(&self, text: &str) -> bool {
        self.0.iter().any(|name| text.contains(name))
    }
}
