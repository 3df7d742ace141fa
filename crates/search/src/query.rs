//! What to search for, and where.

use keepwell_model::{Kind, Role, Time, limits, named_enum};
use keepwell_store::SessionFilter;

use crate::{Error, Result};

named_enum! {
    /// One of the two things that a search covers.
    pub enum Layer as "layer" {
        /// The archive.
        Sessions = "sessions",
        /// Memories and tasks.
        Memories = "memories",
    }
}

/// What to search for, and where. Start from [`Query::new`].
#[derive(Debug, Clone)]
pub struct Query {
    /// Any text. What stands in double quotes must occur as it is.
    pub text: String,
    /// Which sessions. Its project and times apply to memories too; global ones pass any project.
    pub filter: SessionFilter,
    /// Only sessions, or only memories. A filter that only one of them can pass does the same.
    pub only: Option<Layer>,
    /// Only turns of these roles, unless it is empty.
    pub roles: Vec<Role>,
    /// Only the input and output of this tool.
    pub tool: Option<String>,
    /// Only memories of this kind.
    pub kind: Option<Kind>,
    /// Of the memories in the agent scope, only this agent's are found.
    pub agent: Option<String>,
    /// Whether memories that were replaced or have expired are found too.
    pub history: bool,
    /// Where the caller is, and so which working tree has published memories, and says whether
    /// a memory is stale.
    pub place: Option<keepwell_workspace::Place>,
    /// Whether the sessions that teammates share are left out.
    pub own_sessions: bool,
    /// The most results to give.
    pub limit: usize,
    /// Whether each turn is a result, rather than only the best of each session.
    pub each_turn: bool,
    /// Whether `text` was not written as a query, like a prompt. Nothing in it is then required,
    /// and what lies past the limit on a query's length is ignored, not refused.
    pub loose: bool,
    /// Whether the caller cannot wait for the index or the network, like a hook.
    pub no_wait: bool,
    /// Whether only words count, and no model is asked what they mean.
    pub literal: bool,
    /// Whether the reranker reads the best results again, which takes about a second.
    pub deep: bool,
    /// The moment that "last week" and the like are counted from.
    pub now: Time,
}

impl Query {
    /// Asks for the ten best results of all projects.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            filter: SessionFilter::default(),
            only: None,
            roles: Vec::new(),
            tool: None,
            kind: None,
            agent: None,
            history: false,
            place: None,
            own_sessions: false,
            limit: 10,
            each_turn: false,
            loose: false,
            no_wait: false,
            literal: false,
            deep: false,
            now: Time::now(),
        }
    }

    /// The text, unless it is empty or too long.
    pub fn checked_text(&self) -> Result<&str> {
        let (text, limit) = (self.text.trim(), limits::QUERY_BYTES);
        match text.len() {
            _ if self.loose => Ok(opening(text)),
            0 => Err(Error::EmptyQuery),
            length if length > limit => {
                Err(Error::QueryTooLong { length: length.to_string(), limit: limit.to_string() })
            }
            _ => Ok(text),
        }
    }

    /// The one layer that can pass the filters, unless both can.
    pub fn layer(&self) -> Result<Option<Layer>> {
        let sessions = self.only == Some(Layer::Sessions)
            || !(self.roles.is_empty() && self.filter.editors.is_empty())
            || self.tool.is_some()
            || self.filter.branch.is_some();
        let memories = self.only == Some(Layer::Memories) || self.kind.is_some();
        match (sessions, memories) {
            (true, true) => Err(Error::FiltersConflict),
            (true, false) => Ok(Some(Layer::Sessions)),
            (false, memories) => Ok(memories.then_some(Layer::Memories)),
        }
    }
}

/// As much of a text as a query may have.
pub(crate) fn opening(text: &str) -> &str {
    &text[..text.floor_char_boundary(limits::QUERY_BYTES)]
}
