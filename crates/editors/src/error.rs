//! Why a source could not be read.

use keepwell_model::{SkipKind, limits};

/// The result of reading a source.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a source could not be read. The caller knows which, and goes on to the next.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file system refused.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The editor's database is locked or damaged.
    #[error(transparent)]
    Sqlite(Box<rusqlite::Error>),
    /// A file that must be understood before it can be archived is not valid JSON.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    /// The store lacks a table, column or field that the reader depends on.
    #[error("the editor's schema has changed: {0}")]
    SchemaChanged(String),
    /// A file that must be read whole is past the limit.
    #[error("it is {bytes} bytes long, and the limit is {}", limits::RECORD_BYTES)]
    Oversized {
        /// Its size.
        bytes: u64,
    },
    /// The sink can take no more, and knows why. Stop reading.
    #[error("reading was stopped")]
    Stopped,
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error.into())
    }
}

impl Error {
    /// How this is counted among the problems.
    pub fn kind(&self) -> SkipKind {
        match self {
            Self::Io(_) | Self::Sqlite(_) | Self::Stopped => SkipKind::Unreadable,
            Self::Json(_) => SkipKind::Malformed,
            Self::SchemaChanged(_) => SkipKind::SchemaChanged,
            Self::Oversized { .. } => SkipKind::Oversized,
        }
    }
}
