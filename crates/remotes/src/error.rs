//! What can go wrong with a remote. No message holds a password.

use keepwell_model::{Class, Coded};

use crate::SCHEMA_VERSION;

/// The result of talking to a remote.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of a remote, by what can be done about it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[serde(tag = "kind", content = "detail", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Error {
    /// The URL cannot be used.
    #[error("the remote's URL is not valid: {0}")]
    Url(String),
    /// There is no connection, or it was cut. Trying later may work.
    #[error("the remote cannot be reached: {0}")]
    Unreachable(String),
    /// The name or password is wrong.
    #[error("the remote refused the login: {0}")]
    Login(String),
    /// The login may not do this.
    #[error("the remote does not allow this login to do that: {0}")]
    Denied(String),
    /// The database is another program's.
    #[error("the remote holds tables that are not Keepwell's; name an empty database or file")]
    Foreign,
    /// The database has no tables yet.
    #[error("the remote has no Keepwell tables; run `keepwell remote migrate`")]
    Empty,
    /// The tables are of an earlier version.
    #[error(
        "the remote's schema is version {0}, and this release needs {SCHEMA_VERSION}; \
         run `keepwell remote migrate`"
    )]
    Older(u32),
    /// The tables are of a later version.
    #[error(
        "the remote's schema is version {0}, and this release knows only {SCHEMA_VERSION}; \
         upgrade with `cargo install keepwell`"
    )]
    Newer(u32),
    /// A row does not fit its table.
    #[error("{0}")]
    Malformed(String),
    /// The backend cannot do this, and why.
    #[error("{0}")]
    Unsupported(String),
    /// The backend is a cargo feature, of this name, that the build lacks.
    #[error(
        "this build of Keepwell leaves out {0}; `cargo install keepwell --features {0}` has it"
    )]
    LeftOut(String),
    /// Anything else, in the database's words.
    #[error("the remote failed: {0}")]
    Failed(String),
}

impl Coded for Error {
    fn code(&self) -> &'static str {
        match self {
            Self::Url(_) => "remote_url",
            Self::Unreachable(_) => "remote_unreachable",
            Self::Login(_) => "remote_login",
            Self::Denied(_) => "remote_denied",
            Self::Foreign => "remote_foreign",
            Self::Empty => "remote_empty",
            Self::Older(_) => "remote_older",
            Self::Newer(_) => "remote_newer",
            Self::Malformed(_) => "remote_malformed",
            Self::Unsupported(_) => "remote_unsupported",
            Self::LeftOut(_) => "remote_left_out",
            Self::Failed(_) => "remote_failed",
        }
    }

    fn class(&self) -> Class {
        match self {
            Self::Malformed(_) => Class::Invalid,
            Self::Unsupported(_) => Class::Conflict,
            Self::Denied(_) => Class::Forbidden,
            Self::Unreachable(_) => Class::Unreachable,
            _ => Class::Failed,
        }
    }
}
