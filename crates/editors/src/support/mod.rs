//! What the editors' modules have in common.

pub(crate) mod anthropic;
pub(crate) mod chat;
pub(crate) mod entries;
pub(crate) mod facts;
pub mod file;
pub mod json;
pub(crate) mod protobuf;
pub(crate) mod shared_log;
pub mod sqlite;
pub(crate) mod tags;
pub(crate) mod workspace;
