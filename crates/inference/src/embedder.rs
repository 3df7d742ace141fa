//! The interface between an index and whatever turns text into vectors.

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
