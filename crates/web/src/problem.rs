//! The one shape in which every failure is answered.

use axum::Json;
use axum::extract::rejection::{FormRejection, PathRejection, QueryRejection};
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use keepwell_core::errors::{
    ArchiveError, MemoryError, RecallError, SearchError, SyncError, TransferError, WorkspaceError,
};
use keepwell_core::model::ParseError;
use keepwell_core::model::text::clip;
use keepwell_core::remotes::Error as RemoteError;
use keepwell_core::{Class, Coded, Error};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

/// Why a request failed.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "Error")]
pub(crate) struct Problem {
    pub(crate) code: Code,
    /// What failed, and on what.
    pub(crate) message: String,
    /// What to try next.
    pub(crate) hint: Option<&'static str>,
}

/// The kind of a failure, for programs to act on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Code {
    Invalid,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    Conflict,
    TooLarge,
    TooManyRequests,
    Internal,
    Unavailable,
}

/// The body of every response that is not a success.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ErrorBody")]
pub(crate) struct Failure<'a> {
    error: &'a Problem,
}

impl Problem {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        // A message may quote a request, which can be far longer than anyone would read.
        Self { code, message: clip(&message.into(), 2000).into_owned(), hint: None }
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(Code::Invalid, message.to_string())
    }

    /// A failure of the server's own, for someone who has shown no key. Only the log gets its code.
    pub(crate) fn unavailable(error: impl Coded) -> Self {
        tracing::warn!(code = error.code(), "the store or the database does not answer");
        Self::new(Code::Unavailable, "the server is not ready")
            .hint("on its machine, `keepwell doctor` and `keepwell keys list` say why")
    }

    pub(crate) fn hint(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }

    pub(crate) fn status(&self) -> StatusCode {
        match self.code {
            Code::Invalid => StatusCode::BAD_REQUEST,
            Code::Unauthorized => StatusCode::UNAUTHORIZED,
            Code::Forbidden => StatusCode::FORBIDDEN,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Code::Conflict => StatusCode::CONFLICT,
            Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Code::TooManyRequests => StatusCode::TOO_MANY_REQUESTS,
            Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

/// The problem also travels in the response's extensions, so that a layer can make a page of it.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.status(), Json(Failure { error: &self })).into_response();
        let advice = match self.code {
            Code::Unauthorized => Some((WWW_AUTHENTICATE, "Bearer")),
            Code::TooManyRequests => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        let advice = advice.map(|(name, value)| (name, HeaderValue::from_static(value)));
        response.headers_mut().extend(advice);
        response.extensions_mut().insert(self);
        response
    }
}

impl From<&dyn Coded> for Problem {
    fn from(error: &dyn Coded) -> Self {
        tracing::debug!(code = error.code(), "a request failed");
        let code = match error.class() {
            Class::Invalid => Code::Invalid,
            Class::NotFound => Code::NotFound,
            Class::Forbidden => Code::Forbidden,
            Class::Conflict => Code::Conflict,
            Class::Busy | Class::Unreachable | Class::Failed => Code::Unavailable,
        };
        Self { hint: error.hint(), ..Self::new(code, error.to_string()) }
    }
}

macro_rules! from_errors {
    ($($error:ty),+) => {$(
        impl From<$error> for Problem {
            fn from(error: $error) -> Self {
                Self::from(&error as &dyn Coded)
            }
        }
    )+};
}
from_errors!(Error, ParseError, RemoteError, WorkspaceError);
from_errors!(ArchiveError, MemoryError, RecallError, SearchError, SyncError, TransferError);

impl From<tokio::task::JoinError> for Problem {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::new(Code::Internal, error.to_string())
    }
}

macro_rules! from_rejections {
    ($($rejection:ty),+) => {$(
        impl From<$rejection> for Problem {
            fn from(rejection: $rejection) -> Self {
                Self::invalid(rejection.body_text())
            }
        }
    )+};
}
from_rejections!(FormRejection, PathRejection, QueryRejection);
