//! Why the store could not be used.

use std::io;
use std::path::PathBuf;

use rusqlite::ErrorCode;

/// The result of using the store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the store could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Another process held the store for longer than this one would wait.
    #[error("the store is locked by another process")]
    Busy,
    /// The file is not what SQLite wrote.
    #[error("the store is damaged: {0}")]
    Damaged(String),
    /// The file was written by a later release.
    #[error("the store has format {found}, and this Keepwell reads formats up to {known}")]
    TooNew {
        /// The file's format.
        found: u32,
        /// The newest that this release reads.
        known: u32,
    },
    /// The file is a database of some other program.
    #[error("{} is not a Keepwell store", .0.display())]
    Foreign(PathBuf),
    /// A record breaks a limit.
    #[error(transparent)]
    Invalid(#[from] keepwell_model::Invalid),
    /// Someone's own SQL is at fault.
    #[error("the query cannot run: {0}")]
    Query(String),
    /// Someone's own SQL ran out of time.
    #[error("the query took longer than {0:?}")]
    TimedOut(std::time::Duration),
    /// The file system refused.
    #[error("cannot use {}: {cause}", path.display())]
    Io {
        /// On what.
        path: PathBuf,
        /// Why.
        cause: io::Error,
    },
    /// The file, or the disk that it is on, may not be written.
    #[error("the store is read-only")]
    ReadOnly,
    /// A read or write failed. SQLite does not always learn that this was for lack of room.
    #[error("the store's disk is full or failing: {0}")]
    Disk(rusqlite::Error),
    /// Anything else that SQLite reports.
    #[error("the store failed: {0}")]
    Sqlite(rusqlite::Error),
}

impl Error {
    /// Turns an I/O error into one that names `path`.
    pub fn on(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }

    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Busy,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::damaged(error),
            Some(ErrorCode::ReadOnly) => Self::ReadOnly,
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => Self::Disk(error),
            _ => Self::Sqlite(error),
        }
    }
}
