//! Why an operation failed, and what to try next.

use std::io;
use std::path::PathBuf;

use keepwell_model::text::one_line;
use keepwell_model::{ParseError, PatternError};

/// The result of an operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// What was asked cannot be done as asked. The message says why.
    #[error("{0}")]
    Invalid(String),
    /// Text does not spell the value that it should.
    #[error(transparent)]
    Parse(#[from] ParseError),
    /// A memory is empty, or past a limit.
    #[error(transparent)]
    Record(#[from] keepwell_model::Invalid),
    /// Nothing has the name or id that was given.
    #[error("there is no {what} {given:?}{}", suggestion(near))]
    NotFound {
        /// What sort of thing was meant.
        what: &'static str,
        /// What was given.
        given: String,
        /// Names that come close.
        near: Vec<String>,
    },
    /// A prefix or name fits several things.
    #[error("{given:?} could mean any of {}", candidates.join(", "))]
    Ambiguous {
        /// What was given.
        given: String,
        /// Some of those that it fits.
        candidates: Vec<String>,
    },
    /// The project is switched off.
    #[error("the project {0} is excluded")]
    Excluded(String),
    /// A member of a server asked for something that concerns the server's own machine.
    #[error("only the server's owner may {0}")]
    OwnerOnly(&'static str),
    /// A setting is wrong.
    #[error("bad setting in {origin}: {problem}")]
    Config {
        /// The file or variable.
        origin: String,
        /// What is wrong.
        problem: String,
    },
    /// One of the user's redaction patterns is wrong.
    #[error(transparent)]
    Pattern(#[from] PatternError),
    /// The file system refused.
    #[error("cannot use {}: {cause}", path.display())]
    Io {
        /// On what.
        path: PathBuf,
        /// Why.
        cause: io::Error,
    },
    /// A model could not be used.
    #[error(transparent)]
    Model(#[from] keepwell_inference::Error),
    /// A deep search has no model.
    #[error("the reranker has not been fetched")]
    NoReranker,
    /// A model service could not be used.
    #[error(transparent)]
    Provider(#[from] keepwell_providers::Error),
    /// Decision assistance was asked for, but is not allowed.
    #[error("decision assistance is off")]
    AssistOff,
    /// Capture was asked for, but is not allowed.
    #[error("capture is off")]
    CaptureOff,
    /// A session could not be learned from.
    #[error("{0}; the session is kept for another try")]
    Capture(String),
    /// The language model may not be asked any more today.
    #[error("that would pass the daily cap of {0} tokens")]
    DailyCap(u64),
    /// A remote is needed, and none is in use.
    #[error("no remote is in use")]
    NoRemote,
    /// The remote could not be used.
    #[error(transparent)]
    Remote(#[from] keepwell_remotes::Error),
    /// The store could not be used.
    #[error(transparent)]
    Store(#[from] keepwell_store::Error),
    /// The search index could not be used.
    #[error(transparent)]
    Index(keepwell_search::Error),
}

impl From<keepwell_search::Error> for Error {
    fn from(error: keepwell_search::Error) -> Self {
        match error {
            keepwell_search::Error::Store(error) => Self::Store(error),
            keepwell_search::Error::Model(error) => Self::Model(error),
            error => Self::Index(error),
        }
    }
}

impl Error {
    /// Turns an I/O error into one that names `path`.
    pub fn on(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }

    /// Says that there is no `what` called `given`, and which of the `known` names come close.
    pub(crate) fn not_found<'a>(
        what: &'static str,
        given: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let given = one_line(given, 200);
        let wanted = given.to_lowercase();
        let mut near: Vec<_> = known
            .into_iter()
            .map(|name| (strsim::jaro_winkler(&wanted, &name.to_lowercase()), name))
            .filter(|(likeness, _)| *likeness > 0.8)
            .collect();
        near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        near.dedup();
        let near = near.into_iter().take(3).map(|(_, name)| name.to_owned()).collect();
        Self::NotFound { what, given, near }
    }

    /// What to try next, where that is known.
    pub fn hint(&self) -> Option<&'static str> {
        use keepwell_store::Error as Store;
        Some(match self {
            Self::NotFound { what: "project", .. } => "`keepwell projects` lists them",
            Self::NotFound { what: "agent", .. } => "`keepwell agents` lists them",
            Self::NotFound { what: "entity", .. } => "`keepwell graph` lists them",
            Self::NotFound { what: "concern", .. } => "`keepwell memory review` lists them",
            Self::NotFound { what: "editor", .. } => "`keepwell discover` lists them",
            Self::NotFound { what: "member", .. } => "`keepwell team members` lists them",
            Self::NotFound { what: "setting", .. } => "`keepwell config get` lists them",
            Self::NotFound { what: "webhook", .. } => "`keepwell webhooks list` lists them",
            Self::NotFound { what: "key", .. } => "`keepwell keys list` lists them",
            Self::Excluded(_) => "`keepwell exclude --remove` switches it back on",
            Self::Model(keepwell_inference::Error::Provider(_)) => "`keepwell doctor` says more",
            Self::Model(_) | Self::NoReranker => "`keepwell models fetch` mends that",
            Self::NotFound { what: "host", .. } => "`keepwell hosts` lists them",
            Self::NoRemote => "`keepwell use URL` chooses one",
            Self::AssistOff => "`keepwell assist enable` turns it on",
            Self::CaptureOff => "`keepwell capture enable` turns it on",
            Self::DailyCap(_) => "the setting llm.daily_tokens raises it",
            Self::Store(Store::Busy) => "try again when the other process has finished",
            Self::Store(Store::Disk(_)) => "make room, and run it again; nothing is lost",
            Self::Store(Store::TooNew { .. }) => "install a newer Keepwell",
            Self::Store(Store::Damaged(_)) => "`keepwell restore` puts a backup in its place",
            Self::Index(keepwell_search::Error::Damaged(_)) => {
                "`keepwell ingest --full` rebuilds it"
            }
            Self::Store(Store::Query(_)) => "`keepwell sql --schema` describes the views",
            Self::Store(Store::TimedOut(_)) => "narrow it down, or allow more with --timeout",
            _ => return None,
        })
    }
}

fn suggestion(near: &[String]) -> String {
    if near.is_empty() { String::new() } else { format!("; did you mean {}?", near.join(" or ")) }
}
