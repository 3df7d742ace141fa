//! The interface between an index and whatever turns text into vectors.

use rayon::prelude::*;

use crate::{Result, Table, Vector};

/// Turns text into vectors of one space.
pub trait Embedder: Send + Sync {
    /// Names the space. Vectors can be compared only if they were made under the same name.
    fn name(&self) -> &str;

    /// How many values each vector has.
    fn dimensions(&self) -> usize;

    /// The vector of something asked. Some models treat questions and passages differently.
    fn embed_query(&self, query: &str) -> Result<Vector>;

    /// A vector for each passage, in order.
    fn embed_passages(&self, passages: &[&str]) -> Result<Vec<Vector>>;

    /// The table, if this is one: it is then quick enough to use freely, and knows single words.
    fn table(&self) -> Option<&Table> {
        None
    }
}

impl Embedder for Table {
    fn table(&self) -> Option<&Table> {
        Some(self)
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn dimensions(&self) -> usize {
        self.dimensions
    }

    fn embed_query(&self, query: &str) -> Result<Vector> {
        Ok(self.embed(query))
    }

    fn embed_passages(&self, passages: &[&str]) -> Result<Vec<Vector>> {
        // A search embeds a few unindexed passages, and starting threads would take longer.
        const WORTH_THREADS: usize = 256;
        Ok(if passages.len() < WORTH_THREADS {
            passages.iter().map(|passage| self.embed(passage)).collect()
        } else {
            passages.par_iter().map(|passage| self.embed(passage)).collect()
        })
    }
}
