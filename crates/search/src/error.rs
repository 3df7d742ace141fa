//! Why a search, the index or a model failed.

use std::io;

use tantivy::TantivyError;
use tantivy::directory::error::OpenReadError;

keepwell_workspace::room_errors! {
    /// Why a search, the index or a model failed.
    from {
        Model(keepwell_inference::Error),
        Provider(keepwell_providers::Error),
    }
    Damaged(String) = "index_damaged", Failed, "the search index is damaged: {0}", "`keepwell ingest --full` rebuilds it";
    Behind = "index_behind", Failed, "the search index is far behind the store";
    Failed(String) = "index_failed", Failed, "the search index failed: {0}";
    NoReranker = "no_reranker", Conflict, "the reranker has not been fetched", "`keepwell models fetch` fixes that";
    AssistOff = "assist_off", Conflict, "decision assistance is off", "`keepwell assist enable` turns it on";
    EmptyQuery = "empty_query", Invalid, "the query is empty";
    QueryTooLong { length: String, limit: String } = "query_too_long", Invalid,
        "the query has {length} bytes; the limit is {limit}";
    FiltersConflict = "filters_conflict", Invalid,
        "nothing can pass these filters: only sessions have an editor, a branch, a role or a tool, and only memories have a kind";
    BadModel(String) = "bad_model", Invalid, "{0}";
    NoEmbeddingProvider = "no_embedding_provider", Invalid, "no embedding provider is set";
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
