//! The services that Keepwell can be told to call: a model hub, embeddings, decisions, language
//! models and webhooks.
//!
//! Nothing here runs until the user has chosen it, and callers pass only redacted text. Every
//! call blocks, has a time limit and reads a bounded answer.

pub mod decisions;
pub mod embeddings;
mod error;
pub mod http;
pub mod hub;
pub mod llm;
#[cfg(any(test, feature = "mock"))]
pub mod mock;
mod service;
pub mod webhook;

pub use error::{Error, Result};
pub use service::{ApiKey, Service};
