//! The index by which a remote finds memories by meaning, where its administrator must make it.

use crate::{Error, Keepwell, Result};

impl Keepwell {
    /// The command that makes the index for this user's memories, or none if the remote needs none.
    pub fn remote_vector_index(&self) -> Result<Option<String>> {
        let why = "vectors for a remote come from the local model; run `keepwell models fetch`";
        let embedder = self.embedder(true)?.ok_or_else(|| Error::Invalid(why.into()))?;
        Ok(self.open_remote()?.vector_index(embedder.dimensions()))
    }
}
