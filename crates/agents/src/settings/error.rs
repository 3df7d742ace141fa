//! Why a file of settings was not changed.

use std::io;
use std::path::PathBuf;

/// A file that was left as it is, and why.
#[derive(Debug, thiserror::Error)]
#[error("{} was left as it is: {fault}", path.display())]
pub struct Error {
    path: PathBuf,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("it is not UTF-8; save it as that")]
    Encoding,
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
    pub(crate) fn at(self, path: impl Into<PathBuf>) -> Error {
        Error { path: path.into(), fault: self }
    }
}
