//! What can go wrong with a model.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use keepwell_model::{Class, Coded};

/// The result of loading or running a model.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be loaded or run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file could not be read or written.
    #[error("cannot use {}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file is damaged, or holds a kind of model that is not supported.
    #[error("{} is not a usable model: {reason}", path.display())]
    Unusable {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// An [`Embedder`](crate::Embedder) from outside this crate failed.
    #[error(transparent)]
    Provider(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }

    pub(crate) fn unusable(path: &Path, reason: impl Display) -> Self {
        Self::Unusable { path: path.into(), reason: reason.to_string() }
    }
}

impl Coded for Error {
    fn code(&self) -> &'static str {
        match self {
            Self::Io { .. } => "model_unreadable",
            Self::Unusable { .. } => "model_unusable",
            Self::Provider(_) => "embedder_failed",
        }
    }

    fn class(&self) -> Class {
        Class::Failed
    }

    fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::Provider(_) => "`keepwell doctor` says more",
            _ => "`keepwell models fetch` fixes that",
        })
    }
}
