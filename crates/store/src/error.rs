//! Why the store could not be used.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use rusqlite::{ErrorCode, ffi};

keepwell_model::errors! {
    /// Why the store could not be used.
    from {
        Invalid(keepwell_model::Invalid),
    }
    Busy = "store_busy", Busy, "the store is locked by another process",
        "try again when the other process has finished";
    Damaged(String) = "store_damaged", Failed, "the store is damaged: {0}",
        "`keepwell doctor --fix` repairs it, and `keepwell restore` takes a backup that you name";
    TooNew { found: u32, known: u32 } = "store_too_new", Failed,
        "the store has format {found}, and this Keepwell reads formats up to {known}",
        "install a newer Keepwell";
    Foreign(PathBuf) = "not_a_store", Failed, "{0} is not a Keepwell store";
    Excluded(String) = "excluded", Forbidden, "{0} is excluded",
        "`keepwell exclude --remove` switches it back on";
    Purged(String) = "purged", Forbidden, "{0} was purged, and cannot come back";
    Reader(keepwell_editors::Error) = "reader_failed", Failed, "a source cannot be parsed: {0}";
    Query(String) = "bad_query", Invalid, "the query cannot run: {0}",
        "`keepwell sql --schema` describes the views";
    TimedOut(Duration) = "query_timed_out", Invalid, "the query took longer than {0:?}",
        "narrow it down, or allow more with --timeout";
    Io { path: PathBuf, cause: io::Error } = "io", Failed, "cannot use {path}: {cause}";
    ReadOnly = "store_read_only", Failed, "the store is read-only";
    // SQLite does not always learn that a write failed for lack of room.
    Disk(Box<rusqlite::Error>) = "disk_failed", Failed, "the store's disk is full or failing: {0}",
        "make room, and run it again; nothing is lost";
    Sqlite(Box<rusqlite::Error>) = "store_failed", Failed, "the store failed: {0}";
}

impl Error {
    /// Turns an I/O error into one that names `path`.
    pub fn on(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }

    /// Whether damage to the file explains it. Damage can also make a statement or a value invalid.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Damaged(_) | Self::Foreign(_) => true,
            Self::Sqlite(error) => !matches!(
                error.sqlite_error_code(),
                Some(
                    ErrorCode::CannotOpen
                        | ErrorCode::PermissionDenied
                        | ErrorCode::OutOfMemory
                        | ErrorCode::OperationInterrupted
                        | ErrorCode::FileLockingProtocolFailed
                )
            ),
            _ => false,
        }
    }

    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        // A file that was cut short, or has a bad sector.
        const UNREADABLE: [i32; 3] =
            [ffi::SQLITE_IOERR_SHORT_READ, ffi::SQLITE_IOERR_READ, ffi::SQLITE_IOERR_CORRUPTFS];
        if let rusqlite::Error::SqliteFailure(failure, _) = &error
            && UNREADABLE.contains(&failure.extended_code.get())
        {
            return Self::damaged("a part of the file cannot be read");
        }
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Busy,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::damaged(error),
            Some(ErrorCode::ReadOnly) => Self::ReadOnly,
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => Self::Disk(error.into()),
            _ => Self::Sqlite(error.into()),
        }
    }
}
