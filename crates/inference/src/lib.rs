//! The models that Keepwell runs itself, on the processor and with no network.
//!
//! A [`Table`] gives every word piece a fixed vector, so embedding a text is a sum of rows. That
//! is cheap enough for hooks and for every turn of the archive. The [`Reranker`] is a transformer
//! that reads a query and a passage together: better, and thousands of times slower. [`Entailment`]
//! is another, which says whether two sentences contradict each other.
//!
//! This crate is optimised even in debug builds, so it depends on no other crate of the workspace
//! and is seldom rebuilt.

mod bert;
mod dense;
mod distil;
mod embedder;
mod entailment;
mod error;
mod glossary;
mod model2vec;
mod models;
mod pca;
mod reranker;
mod sentencepiece;
mod simd;
mod table;
mod tensors;
mod thesaurus;
mod unigram;
mod vector;
mod wordpiece;

pub use embedder::Embedder;
pub use entailment::Entailment;
pub use error::{Error, Result};
pub use models::Models;
pub use reranker::Reranker;
pub use table::Table;
pub use tensors::map;
pub use vector::Vector;
