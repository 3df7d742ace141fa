//! Why the index could not be used.

use std::io;

use tantivy::TantivyError;
use tantivy::directory::error::OpenReadError;

/// The result of using the index.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the index could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store failed.
    #[error(transparent)]
    Store(#[from] keepwell_store::Error),
    /// A model or its provider failed.
    #[error(transparent)]
    Model(#[from] keepwell_inference::Error),
    /// The index is not what was written. Rebuilding it loses nothing.
    #[error("the search index is damaged: {0}")]
    Damaged(String),
    /// Too much is not yet indexed to be read during a search: update the index, or be hurried.
    #[error("the search index is far behind the store")]
    Behind,
    /// Anything else, such as a full disk.
    #[error("the search index failed: {0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}

impl From<TantivyError> for Error {
    fn from(error: TantivyError) -> Self {
        match error {
            TantivyError::DataCorruption(_)
            | TantivyError::IncompatibleIndex(_)
            | TantivyError::ErrorInThread(_)
            | TantivyError::OpenReadError(OpenReadError::FileDoesNotExist(_)) => {
                Self::damaged(error)
            }
            _ => Self::Failed(error.to_string()),
        }
    }
}

/// The index is read from memory, so an error in reading it is an error in its bytes.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::damaged(error)
    }
}
