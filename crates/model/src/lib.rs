//! The nouns of Keepwell: ids, sessions, memories, projects and redaction.
//!
//! Nothing here reads a file or opens a connection. Text is parsed into these types once, at the
//! edge, so that the layers above never handle a bare string where an id or a kind is meant.

mod attributes;
mod cautions;
mod command;
mod decay;
mod error;
pub mod figures;
mod graph;
pub mod handoff;
mod id;
mod json;
mod key;
pub mod limits;
mod memory;
mod named;
mod note;
pub mod path;
mod project;
mod record;
mod redact;
mod revision;
mod session;
mod sketch;
pub mod text;
mod time;
mod tool;
mod usage;

pub use attributes::{Audience, Importance, Kind, Origin, Scope};
pub use cautions::{Brief, Cautions, FileChange, StaleFile};
pub use command::CommandField;
pub use decay::Standing;
pub use error::{Class, Coded};
pub use graph::{Entity, Node, Relation};
pub use id::{Citation, HostId, MemoryId, RecordId, RevisionId, SessionId};
pub use key::{Key, Name};
pub use memory::Memory;
pub use named::ParseError;
pub use note::{Decision, DecisionStatus, Note, Priority, Task, TaskStatus};
pub use project::ProjectId;
pub use record::{Body, Invalid, Version};
pub use redact::{ErasedValue, Fingerprint, PatternError, Redactor, SeenSecrets, UnfitValue};
pub use revision::{Revision, State};
pub use session::{
    Fidelity, Header, Message, Rewind, Rewound, Role, Skip, SkipKind, ToolUse, Transcript,
};
pub use sketch::Sketch;
pub use time::Time;
pub use tool::Touch;
pub use usage::{Billing, PlanLimit, Request, Tokens};

/// What the macros of this crate expand to.
#[doc(hidden)]
pub mod __macro {
    pub use rusqlite;
    pub use schemars;
    pub use serde;
    pub use uuid;
    pub use xxhash_rust::xxh3::xxh3_128;
}
