//! What a search answers, in the shape that scripts and agents read.

use keepwell_model::text::one_line;
use keepwell_model::{Cautions, Citation, Coded, Memory, ProjectId, Role, SessionId, Time};
use keepwell_store::Session;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Result, Score, Snippet};

/// The answer to a query.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct SearchResults {
    /// What was found, best first.
    pub results: Vec<Hit>,
    /// What was left out.
    pub meta: SearchMeta,
}

/// What a search left out.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct SearchMeta {
    /// Whether a higher limit would give more.
    pub more: bool,
    /// How many sessions and memories of other projects match well.
    pub elsewhere: usize,
    /// How many turns and memories were passed over because they are not yet indexed.
    pub unread: u64,
    /// How many could be found by their words alone, because they are not yet embedded.
    pub unembedded: u64,
    /// The query with its misspelt words put right, if it seems to have any.
    pub suggestion: Option<String>,
    /// What the search had to do without, why, and the fix.
    pub warnings: Vec<String>,
}

/// One result.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Hit {
    /// What was found.
    #[serde(flatten)]
    pub item: Item,
    /// The part of it that matches best.
    #[serde(flatten)]
    pub snippet: Snippet,
    /// Whether it matches little of the query, or lacks something that the query names.
    pub weak: bool,
    /// For a memory, why it may no longer be true.
    #[serde(skip_serializing_if = "Cautions::is_empty")]
    pub cautions: Cautions,
    /// Why it ranks where it does.
    pub score: Score,
}

/// What a result is.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Item {
    /// A session, at its best turn.
    Session(Box<SessionHit>),
    /// A current memory.
    Memory(Box<Memory>),
    /// A task.
    Task(Box<Memory>),
}

/// A session that was found.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct SessionHit {
    /// The session.
    pub id: SessionId,
    /// For a subagent, the session that started it.
    pub parent: Option<SessionId>,
    /// The turn that matches.
    pub cite: Citation,
    /// The turn that the snippet quotes as its answer, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<Citation>,
    /// The session's title.
    pub title: String,
    /// Its project.
    pub project: Option<ProjectId>,
    /// The branch that it was last on.
    pub branch: Option<String>,
    /// Whose session it is, unless it is the user's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub teammate: Option<String>,
    /// Who wrote the turn.
    pub role: Role,
    /// Whether the user took the turn back, by going back to an earlier point.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rewound: bool,
    /// The tool, for its input or output.
    pub tool: Option<String>,
    /// When the turn was written, or else when the session last changed.
    pub at: Option<Time>,
}

impl SessionHit {
    /// Who wrote the turn, and whether it was taken back.
    pub fn speaker(&self) -> String {
        format!("{}{}", self.role, if self.rewound { " (rewound)" } else { "" })
    }
}

impl Hit {
    /// A tool call that is known to be what was asked for, with the reason as its snippet.
    pub fn of_call(session: Session, cite: Citation, at: Option<Time>, reason: &str) -> Self {
        let Session { id, parent, title, project, branch, teammate, updated, .. } = session;
        let (role, at) = (Role::ToolCall, at.or(updated));
        let (answer, rewound, tool) = (None, false, None);
        Self {
            item: Item::Session(Box::new(SessionHit {
                id,
                parent,
                cite,
                answer,
                title,
                project,
                branch,
                teammate,
                role,
                rewound,
                tool,
                at,
            })),
            snippet: Snippet { text: one_line(reason, 300), highlights: Vec::new() },
            weak: false,
            cautions: Cautions::default(),
            score: Score { exact: 1, ..Score::default() },
        }
    }

    /// The memory or task, if this is one.
    pub fn memory(&self) -> Option<&Memory> {
        match &self.item {
            Item::Memory(memory) | Item::Task(memory) => Some(memory),
            Item::Session(_) => None,
        }
    }
}

/// What a warning says is done in place of what could not be.
pub(crate) const KEYWORDS_ONLY: &str = "searching by keywords only";
pub(crate) const SHALLOW: &str = "searching without --deep";

/// The value, or else a warning that says what is done `instead`, why, and how to fix it.
pub(crate) fn or_warn<T, E: Coded>(
    result: Result<T, E>,
    instead: &str,
    warnings: &mut Vec<String>,
) -> Option<T> {
    let error = match result {
        Ok(value) => return Some(value),
        Err(error) => error,
    };
    let fix = error.hint().map(|hint| format!("; {hint}")).unwrap_or_default();
    warnings.push(format!("{instead}: {error}{fix}"));
    None
}
