//! The services that Keepwell can be told to call: a model hub, embeddings, decisions, language
//! models, prices, webhooks and its own releases.
//!
//! Nothing here runs until the user has chosen it, and callers pass only redacted text. Every
//! call blocks, has a time limit and reads a bounded answer.

pub mod decisions;
mod download;
pub mod embeddings;
mod error;
pub mod http;
pub mod hub;
pub mod llm;
#[cfg(any(test, feature = "mock"))]
pub mod mock;
pub mod prices;
pub mod releases;
mod retry;
mod service;
pub mod webhook;

pub use download::sha256;
pub use error::{Error, Result};
pub use service::{ApiKey, Service};
