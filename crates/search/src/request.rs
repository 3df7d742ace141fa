//! What is asked of a search, and what it answers.

use jiff::tz::TimeZone;
use keepwell_inference::{Embedder, Reranker};
use keepwell_model::{Memory, Role, Time};
use keepwell_store::{MemoryFilter, Session, SessionFilter};

use crate::{Error, Score, Snippet};

/// What to search for, and where.
#[derive(Clone)]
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
    /// The present, by which to read "last week" and the like. Without it they are mere words.
    pub now: Option<(Time, TimeZone)>,
    /// What gives the query a meaning beyond its words.
    pub embedder: Option<&'a dyn Embedder>,
    /// What reads the best passages again, slowly.
    pub reranker: Option<&'a Reranker>,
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
            now: None,
            embedder: None,
            reranker: None,
        }
    }
}

/// What a search found.
#[derive(Debug, Default)]
pub struct Found {
    /// The hits, best first.
    pub hits: Vec<Hit>,
    /// Whether a higher limit would give more.
    pub more: bool,
    /// How many sessions and memories of other projects match well.
    pub elsewhere: usize,
    /// How many turns and memories a hurried search passed over.
    pub unread: u64,
    /// How many could be found by their words alone, for want of a vector.
    pub unembedded: u64,
    /// The query with its misspelt words put right, if it seems to have any.
    pub suggestion: Option<String>,
    /// Why the search went without the embedder that it was given.
    pub embedder_failure: Option<Error>,
    /// Why it went without the reranker.
    pub reranker_failure: Option<Error>,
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
