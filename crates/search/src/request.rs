//! A query as one search carries it out.

use keepwell_inference::{Embedder, Reranker};
use keepwell_store::{Access, MemoryFilter, SessionFilter};

use crate::Query;
use crate::unstored::Unstored;
use crate::when::Mention;

/// A query, with what the workspace adds to it.
pub(crate) struct Request<'a> {
    pub(crate) query: &'a Query,
    /// As much of its text as counts.
    pub(crate) text: &'a str,
    pub(crate) access: &'a Access,
    /// The sessions to search, if any. Its times also apply to each turn that has one.
    pub(crate) sessions: Option<&'a SessionFilter>,
    /// The memories to search, if any.
    pub(crate) memories: Option<&'a MemoryFilter>,
    pub(crate) unstored: Unstored<'a>,
    /// Whether to read only the newest of what is not yet indexed, however much that leaves out.
    pub(crate) partial: bool,
    /// The days that it speaks of. Without them, "last week" and the like are mere words.
    pub(crate) mention: Option<&'a Mention>,
    pub(crate) embedder: Option<&'a dyn Embedder>,
    pub(crate) reranker: Option<&'a Reranker>,
}
