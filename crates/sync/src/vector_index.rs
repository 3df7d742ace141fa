//! The index by which a remote finds memories by meaning, where its administrator must make it.

use keepwell_search::Models;

use crate::{Error, Result, Syncer};

impl Syncer<'_> {
    /// The command that makes the index for this user's memories, or none if the remote needs none.
    pub fn vector_index(&self) -> Result<Option<String>> {
        let why = "vectors for a remote come from the local model; run `keepwell models fetch`";
        let embedder = Models::new(self.workspace)
            .embedder(true)?
            .ok_or_else(|| Error::NoLocalModel(why.into()))?;
        Ok(self.open()?.vector_index(embedder.dimensions()))
    }
}
