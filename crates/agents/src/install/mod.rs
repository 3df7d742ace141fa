//! Putting Keepwell into clients' settings, and taking it out again.
//!
//! Deciding and writing are apart. [`Plan::install`] and [`Plan::remove`] only read, and give the
//! changes for the user to see. [`Plan::apply`] then writes each file that has not changed since.

mod doctor;
mod file;
mod json;
mod plan;
mod receipts;
mod setup;
#[cfg(test)]
mod tests;
mod toml;
mod wiring;

use std::io;
use std::path::PathBuf;

pub use doctor::examine;
pub(crate) use json::{Entry, read_settings};
pub use plan::{Action, Change, Plan, State, Status};
pub use setup::Setup;
pub(crate) use setup::Shell;
pub use wiring::Wiring;

/// A file that was left as it is, and why.
#[derive(Debug, thiserror::Error)]
#[error("{} was left as it is: {fault}", path.display())]
pub struct Error {
    path: PathBuf,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("it does not parse: {0}")]
    Syntax(String),
    #[error("{place} is not {expected}")]
    Shape { place: String, expected: &'static str },
    #[error("Keepwell did not write it")]
    Foreign,
    #[error("it is not a file of settings, by its type or size")]
    Unfit,
    #[error("it is read-only")]
    ReadOnly,
    #[error("it changed after the preview; run the command again")]
    Changed,
    #[error("no backup could be made: {0}")]
    Backup(#[from] keepwell_store::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Fault {
    fn at(self, path: impl Into<PathBuf>) -> Error {
        Error { path: path.into(), fault: self }
    }
}
