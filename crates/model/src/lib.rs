//! The nouns of Keepwell: ids, sessions, memories, projects and redaction.
//!
//! Nothing here reads a file or opens a connection. Text is parsed into these types once, at the
//! edge, so that the layers above never handle a bare string where an id or a kind is meant.

mod id;
pub mod limits;
mod memory;
mod named;
mod project;
mod redact;
mod revision;
mod session;
pub mod text;
mod time;
mod tool;
mod usage;

pub use id::{Citation, HostId, MemoryId, RevisionId, SessionId};
pub use memory::{Audience, Key, Kind, Memory, Note, Origin, Scope};
pub use named::ParseError;
pub use project::ProjectId;
pub use redact::{PatternError, Redactor};
pub use revision::{Revision, State};
pub use session::{Fidelity, Header, Message, Role, Skip, SkipKind, ToolUse, Transcript};
pub use time::Time;
pub use tool::Touch;
pub use usage::{Billing, Request, Tokens};

/// What the macros of this crate expand to.
#[doc(hidden)]
pub mod __macro {
    pub use {rusqlite, schemars, serde, uuid};
}
