//! What can go wrong in calling a service.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use keepwell_model::{Class, Coded};

/// The result of calling a service.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. No variant holds a key or a password.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No whole answer came.
    #[error("no answer from {service}: {reason}")]
    Unreachable {
        /// A host, or a program.
        service: String,
        /// What happened instead.
        reason: String,
    },
    /// The service said no.
    #[error("{service} refused: {message}")]
    Refused {
        /// A host, or a program.
        service: String,
        /// Its status and its own words.
        message: String,
    },
    /// The service has too much to do, or has had too many requests.
    #[error("{service} is busy for {} s: {message}", wait.as_secs())]
    Busy {
        /// A host.
        service: String,
        /// Its status and its own words.
        message: String,
        /// How long it is to be left alone.
        wait: Duration,
    },
    /// The text does not fit into the model's context. A part of it may.
    #[error("the text is too long for the model at {service}: {reason}")]
    TooLong {
        /// A host, or a program.
        service: String,
        /// How that showed.
        reason: String,
        /// What finding out has cost.
        tokens: u64,
    },
    /// The model used up the room for its answer, as one that reasons may.
    #[error("the model at {service} had not finished after {room} tokens")]
    OutOfRoom {
        /// A host.
        service: String,
        /// How many tokens it was allowed to write.
        room: u64,
        /// The tokens read and written, if the service says.
        tokens: Option<u64>,
    },
    /// The answer is not what was asked for.
    #[error("{service} gave an unusable answer: {reason}")]
    Unusable {
        /// A host, or a program.
        service: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The request is over a limit, and was not sent.
    #[error("at most {limit} {what} can be sent at once")]
    TooLarge {
        /// What there is too much of.
        what: &'static str,
        /// How much is allowed.
        limit: usize,
    },
    /// A download could not be kept.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// Where it was to go.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A downloaded model could not be prepared.
    #[error(transparent)]
    Model(#[from] keepwell_inference::Error),
}

impl Error {
    pub(crate) fn unreachable(service: impl Display, reason: impl Display) -> Self {
        Self::Unreachable { service: service.to_string(), reason: reason.to_string() }
    }

    /// Few services have a code for a text that is too long, so that is told by their words.
    pub(crate) fn refused(service: impl Display, message: &str) -> Self {
        const TOO_LONG: [&str; 7] = [
            "context length",
            "context limit",
            "context size",
            "context window",
            "maximum input length",
            "prompt is too long",
            "too large to process",
        ];
        let lower = message.to_lowercase();
        if TOO_LONG.iter().any(|words| lower.contains(words)) {
            return Self::too_long(service, message, 0);
        }
        Self::Refused { service: service.to_string(), message: excerpt(message) }
    }

    pub(crate) fn busy(service: impl Display, message: &str, wait: Duration) -> Self {
        Self::Busy { service: service.to_string(), message: excerpt(message), wait }
    }

    pub(crate) fn too_long(service: impl Display, reason: &str, tokens: u64) -> Self {
        Self::TooLong { service: service.to_string(), reason: excerpt(reason), tokens }
    }

    pub(crate) fn unusable(service: impl Display, reason: impl Display) -> Self {
        Self::Unusable { service: service.to_string(), reason: excerpt(&reason.to_string()) }
    }

    pub(crate) fn write(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Write { path: path.into(), cause }
    }
}

/// The start of a stranger's words, as one line that is safe to print.
fn excerpt(text: &str) -> String {
    text.trim().chars().take(300).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

impl Coded for Error {
    fn code(&self) -> &'static str {
        match self {
            Self::Unreachable { .. } => "provider_unreachable",
            Self::Refused { .. } => "provider_refused",
            Self::Busy { .. } => "provider_busy",
            Self::TooLong { .. } => "provider_context",
            Self::OutOfRoom { .. } => "provider_out_of_room",
            Self::Unusable { .. } => "provider_unusable",
            Self::TooLarge { .. } => "provider_too_large",
            Self::Write { .. } => "provider_write",
            Self::Model(error) => error.code(),
        }
    }

    fn class(&self) -> Class {
        Class::Failed
    }
}
