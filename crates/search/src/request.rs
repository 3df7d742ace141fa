//! What is asked of a search, and what it answers.

use keepwell_model::{Memory, Role, Time};
use keepwell_store::{MemoryFilter, Session, SessionFilter};

use crate::{Score, Snippet};

/// What to search for, and where.
#[derive(Debug, Clone)]
pub struct Request<'a> {
    /// The query.
    pub text: &'a str,
    /// The sessions to search, if any. Its times also apply to each turn that has one.
    pub sessions: Option<SessionFilter>,
    /// The memories to search, if any.
    pub memories: Option<MemoryFilter>,
    /// Only turns of these roles, unless it is empty.
    pub roles: &'a [Role],
    /// Only the input and output of this tool.
    pub tool: Option<&'a str>,
    /// The most hits to return.
    pub limit: usize,
    /// Whether each turn is a hit, rather than only the best of each session.
    pub each_turn: bool,
    /// Whether `text` is prose to find the like of. Its quotes and identifiers then demand nothing.
    pub loose: bool,
    /// Whether to read only the newest of what is not yet indexed, however much that leaves out.
    pub hurried: bool,
}

impl<'a> Request<'a> {
    /// Asks for the ten best of all sessions and memories.
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            sessions: Some(SessionFilter::default()),
            memories: Some(MemoryFilter::default()),
            roles: &[],
            tool: None,
            limit: 10,
            each_turn: false,
            loose: false,
            hurried: false,
        }
    }
}

/// What a search found.
#[derive(Debug, Clone, Default)]
pub struct Found {
    /// The hits, best first.
    pub hits: Vec<Hit>,
    /// Whether a higher limit would give more.
    pub more: bool,
    /// How many sessions and memories of other projects match well.
    pub elsewhere: usize,
    /// How many turns and memories a hurried search passed over.
    pub unread: u64,
}

/// One result.
#[derive(Debug, Clone)]
pub struct Hit {
    /// What was found.
    pub subject: Subject,
    /// The part of it that matches best.
    pub snippet: Snippet,
    /// Why it ranks where it does.
    pub score: Score,
}

/// What a hit is.
#[derive(Debug, Clone)]
pub enum Subject {
    /// A turn of a session.
    Session(Box<SessionHit>),
    /// A memory.
    Memory(Box<Memory>),
}

/// The turn of a session that matches.
#[derive(Debug, Clone)]
pub struct SessionHit {
    /// The session.
    pub session: Session,
    /// The number of the turn.
    pub turn: u32,
    /// Who wrote it.
    pub role: Role,
    /// The tool, for its input or output.
    pub tool: Option<String>,
    /// When it was written.
    pub at: Option<Time>,
}
