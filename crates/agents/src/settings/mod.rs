//! Clients' files of settings: what Keepwell needs in one, and how each format is edited.
//!
//! Nothing here knows of any particular client.

mod error;
pub(crate) mod file;
mod json;
mod setup;
mod shell;
mod skill;
mod toml;
mod wiring;

pub use error::Error;
pub(crate) use error::Fault;
pub(crate) use json::{Entry, Switched, read_settings};
pub use setup::Setup;
pub(crate) use shell::Shell;
pub use skill::Skill;
pub(crate) use wiring::Original;
pub use wiring::Wiring;

/// The name under which the MCP server is registered.
pub(crate) const SERVER: &str = "keepwell";

/// What a file says if it is all Keepwell's.
pub(crate) const SIGNATURE: &str = "Written by Keepwell.";
