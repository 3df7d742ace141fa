//! The concerns about memories that only a person can settle, and what each choice does.

use std::collections::BTreeMap;

use keepwell_model::{Memory, MemoryId, ProjectId, StaleFile, State, named_enum};
use keepwell_store::Proposed;
use schemars::JsonSchema;
use serde::Serialize;

use crate::links::only_overrides;
use crate::{Suggestion, TeamProposal};

named_enum! {
    /// A way to settle a concern.
    pub enum Choice as "choice" {
        /// The newer memory takes the place of the older.
        Newer = "newer",
        /// The older memory takes the place of the newer.
        Older = "older",
        /// Both stand, and are not flagged against each other again.
        Both = "both",
        /// It is right as it stands.
        Keep = "keep",
        /// It is not wanted.
        Forget = "forget",
        /// The proposed change is made.
        Accept = "accept",
        /// The proposed change is dropped.
        Reject = "reject",
    }
}

/// Something to look at.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Concern {
    /// Names it for as long as it lasts.
    pub id: String,
    /// What it is.
    #[serde(flatten)]
    pub kind: ConcernKind,
    /// The ways to settle it.
    pub choices: &'static [Choice],
    /// What each of those does.
    pub effects: BTreeMap<Choice, String>,
}

/// What a concern is.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum ConcernKind {
    /// A change by which an agent would make or alter a standing rule.
    Proposal(Box<Proposed>),
    /// A rule that a teammate proposes, or their change to one of the user's.
    Team(Box<TeamProposal>),
    /// Two memories that seem to contradict each other.
    Conflict(Box<Rivals>),
    /// Two memories that seem to say the same.
    Duplicate(Box<Rivals>),
    /// A memory whose files are no longer what it saw.
    Stale {
        /// The memory.
        memory: Box<Memory>,
        /// The files.
        files: Vec<StaleFile>,
    },
    /// A memory that was changed in two places at once.
    Concurrent {
        /// The memory, as the change that counts has it.
        memory: Box<Memory>,
    },
    /// A decision that was marked to be looked at again.
    Revisit {
        /// The decision.
        memory: Box<Memory>,
    },
    /// Something the user typed that reads like a rule, and is no memory yet.
    Suggestion {
        /// The words, and where they were typed.
        suggestion: Suggestion,
    },
}

/// Two memories, of which one may be enough.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Rivals {
    /// The one that was said last.
    pub newer: Memory,
    /// The other.
    pub older: Memory,
}

impl Rivals {
    /// The id of the concern about two memories.
    pub(crate) fn id(newer: MemoryId, older: MemoryId) -> String {
        format!("{}-{}", older.short(), newer.short())
    }
}

impl From<ConcernKind> for Concern {
    fn from(kind: ConcernKind) -> Self {
        use Choice::{Accept, Both, Forget, Keep, Newer, Older, Reject};
        let (id, choices): (_, &[_]) = match &kind {
            ConcernKind::Proposal(it) => {
                (format!("{}-{}", it.memory.id.short(), it.num), &[Accept, Reject])
            }
            ConcernKind::Team(it) => {
                (format!("{}-{}", it.memory.id.short(), it.revision.short()), &[Accept, Reject])
            }
            ConcernKind::Conflict(it) | ConcernKind::Duplicate(it) => {
                (Rivals::id(it.newer.id, it.older.id), &[Newer, Older, Both])
            }
            ConcernKind::Stale { memory, .. }
            | ConcernKind::Concurrent { memory }
            | ConcernKind::Revisit { memory } => (memory.id.short(), &[Keep, Forget]),
            ConcernKind::Suggestion { suggestion } => (suggestion.id.clone(), &[Keep, Forget]),
        };
        let effects = choices.iter().map(|&choice| (choice, kind.effect(choice))).collect();
        Self { id, kind, choices, effects }
    }
}

impl ConcernKind {
    /// The project that it is in, unless it is about global memories alone.
    pub fn project(&self) -> Option<&ProjectId> {
        match self {
            Self::Proposal(it) => it.memory.note.project.as_ref(),
            Self::Team(it) => it.memory.note.project.as_ref(),
            Self::Conflict(it) | Self::Duplicate(it) => {
                it.newer.note.project.as_ref().or(it.older.note.project.as_ref())
            }
            Self::Stale { memory, .. } | Self::Concurrent { memory } | Self::Revisit { memory } => {
                memory.note.project.as_ref()
            }
            Self::Suggestion { suggestion } => Some(&suggestion.project),
        }
    }

    /// What one of its choices does.
    fn effect(&self, choice: Choice) -> String {
        match (self, choice) {
            (Self::Conflict(it) | Self::Duplicate(it), Choice::Newer | Choice::Older) => {
                let (stays, goes, kept, other) = match choice {
                    Choice::Newer => (&it.newer, &it.older, "newer", "older"),
                    _ => (&it.older, &it.newer, "older", "newer"),
                };
                return if only_overrides(&stays.note, &goes.note) {
                    format!("The {other} is hidden where the {kept} applies, and stands elsewhere.")
                } else if matches!(self, Self::Duplicate(_)) {
                    format!("The {other} becomes history, and the {kept} gets its tags and weight.")
                } else {
                    format!("The {other} becomes history, and agents no longer get it.")
                };
            }
            (Self::Conflict(_) | Self::Duplicate(_), _) => {
                "Agents get both, and they are not flagged against each other again."
            }
            (Self::Proposal(it), Choice::Accept) => match it.state {
                State::Current => "The change is made, as your own.",
                State::Forgotten => "The rule is forgotten, and agents no longer get it.",
                State::Replaced => "The rule becomes history, with the other in its place.",
            },
            (Self::Proposal(_), _) => "The memory stays as it is.",
            (Self::Team(it), _) => match (it.change.is_some(), choice) {
                (true, Choice::Accept) => "Their change holds for your agents too.",
                (true, _) => "Your rule stays, and is put back for the team.",
                (false, Choice::Accept) => "It is briefed to your agents as a standing rule.",
                (false, _) => "It stays their note, and binds none of your agents.",
            },
            (Self::Suggestion { .. }, Choice::Keep) => {
                "It is saved as a convention for the project's team, and briefed as a standing rule."
            }
            (Self::Suggestion { .. }, _) => "It is not suggested again, and no agent is told of it.",
            (Self::Stale { .. }, Choice::Keep) => {
                "It stands as your own, and its files are watched from how they are now."
            }
            (Self::Concurrent { .. }, Choice::Keep) => {
                "This version stands as your own, and the other stays in its history."
            }
            (Self::Revisit { .. }, Choice::Keep) => "The decision is active again.",
            (Self::Stale { .. } | Self::Concurrent { .. } | Self::Revisit { .. }, _) => {
                "Agents no longer get it. It can be brought back."
            }
        }
        .to_owned()
    }
}
