//! What a memory says: its text, and everything that is known about it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json::is_default;
use crate::{
    Audience, Citation, Importance, Key, Kind, MemoryId, Name, Origin, ProjectId, Scope, SessionId,
    Sketch, Time, named_enum,
};

/// What a memory says, and where it applies.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Note {
    /// The claim, or what a task is to do.
    pub text: String,
    /// What sort of claim it is.
    pub kind: Kind,
    /// Where it applies.
    pub scope: Scope,
    /// Who gets it.
    pub audience: Audience,
    /// Its project, unless it is global.
    pub project: Option<ProjectId>,
    /// Whose words it is.
    pub origin: Origin,
    /// How much it matters.
    pub importance: Importance,
    /// Whether it is kept from fading.
    pub pinned: bool,
    /// Whether each member of the team is asked to take it as a rule of their own.
    #[serde(skip_serializing_if = "is_default")]
    pub proposed: bool,
    /// The name it is updated under.
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<Key>,
    /// Labels to list it by.
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    /// How often it was saved again.
    #[serde(skip_serializing_if = "is_default")]
    pub repeats: u32,
    /// When it stops being true.
    #[serde(skip_serializing_if = "is_default")]
    pub expires: Option<Time>,
    /// The part of the project that it concerns.
    #[serde(skip_serializing_if = "is_default")]
    pub subsystem: Option<String>,
    /// The entity that it is about.
    #[serde(skip_serializing_if = "is_default")]
    pub entity: Option<Name>,
    /// The agent that saved it, and in the agent scope the only one that gets it.
    #[serde(skip_serializing_if = "is_default")]
    pub agent: Option<String>,
    /// The branch that it was saved on.
    #[serde(skip_serializing_if = "is_default")]
    pub branch: Option<String>,
    /// The files that it is about, from the top of the project.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<String>,
    /// What those files were like when it was last said to be true.
    #[serde(skip_serializing_if = "is_default")]
    pub sketches: BTreeMap<String, Sketch>,
    /// The session that it was saved in, which may not be archived yet.
    #[serde(skip_serializing_if = "is_default")]
    pub session: Option<SessionId>,
    /// The turn it came from.
    #[serde(skip_serializing_if = "is_default")]
    pub evidence: Option<Citation>,
    /// The words of that turn which bear it out.
    #[serde(skip_serializing_if = "is_default")]
    pub quote: Option<String>,
    /// The tool that it was imported from, or the repository's file that it is.
    #[serde(skip_serializing_if = "is_default")]
    pub source: Option<String>,
    /// For a decision, why it was made and whether it stands.
    #[serde(skip_serializing_if = "is_default")]
    pub decision: Option<Decision>,
    /// For a task, how far it has come.
    #[serde(skip_serializing_if = "is_default")]
    pub task: Option<Task>,
    /// The memory that took its place.
    #[serde(skip_serializing_if = "is_default")]
    pub replaced_by: Option<MemoryId>,
}

impl Note {
    /// Whether it is a standing rule: one that the user typed or accepted.
    pub fn is_rule(&self) -> bool {
        self.binds() && self.origin == Origin::User
    }

    /// Whether it says what to do, and so is a rule if its author may lay one down.
    pub fn binds(&self) -> bool {
        let binds = self.pinned || matches!(self.kind, Kind::Convention | Kind::Preference);
        binds && !matches!(self.kind, Kind::Task | Kind::Handoff)
    }

    /// The status of a task or a decision, by name.
    pub fn status(&self) -> Option<&'static str> {
        match self.kind {
            Kind::Task => {
                Some(self.task.as_ref().map(|task| task.status).unwrap_or_default().as_str())
            }
            Kind::Decision => Some(
                self.decision.as_ref().map(|decision| decision.status).unwrap_or_default().as_str(),
            ),
            _ => None,
        }
    }

    /// Every stretch of words that a search should find it by, the text first.
    pub fn searchable(&self) -> impl Iterator<Item = &str> {
        let reasons = self
            .decision
            .iter()
            .flat_map(|decision| decision.rationale.iter().chain(&decision.alternatives));
        let blocker = self.task.iter().flat_map(|task| &task.blocker);
        std::iter::once(&self.text)
            .chain(reasons)
            .chain(blocker)
            .chain(&self.tags)
            .chain(&self.files)
            .map(String::as_str)
            .chain(self.key.as_ref().map(Key::as_str))
            .chain(self.entity.as_ref().map(Name::as_str))
    }
}

named_enum! {
    /// Whether a decision stands.
    #[derive(Default)]
    pub enum DecisionStatus as "status of a decision" {
        /// It stands.
        #[default]
        Active = "active",
        /// A later one took its place, which makes it history.
        Superseded = "superseded",
        /// It stands, but should be looked at again.
        Revisit = "revisit",
    }
}

/// What a decision has that other memories lack.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Decision {
    /// Whether it stands.
    pub status: DecisionStatus,
    /// Why it was made.
    pub rationale: Option<String>,
    /// What was turned down.
    pub alternatives: Vec<String>,
}

named_enum! {
    /// How far a task has come.
    #[derive(Default)]
    pub enum TaskStatus as "status of a task" {
        /// It has not been started.
        #[default]
        Pending = "pending",
        /// Someone is on it.
        Active = "active",
        /// It waits for something.
        Blocked = "blocked",
        /// It is finished.
        Done = "done",
    }
}

impl TaskStatus {
    /// Whether there is still something to do.
    pub fn is_open(self) -> bool {
        self != Self::Done
    }
}

named_enum! {
    /// How soon a task should be done. The most urgent sorts first.
    #[derive(Default)]
    pub enum Priority as "priority" {
        /// Before anything else.
        Critical = "critical",
        /// Soon.
        High = "high",
        /// In its turn.
        #[default]
        Medium = "medium",
        /// When there is time.
        Low = "low",
    }
}

/// What a task has that memories lack.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Task {
    /// How far it has come.
    pub status: TaskStatus,
    /// How soon it should be done.
    pub priority: Priority,
    /// What it waits for, in words or as the id of another task.
    pub blocker: Option<String>,
}

impl Audience {
    /// Who gets a note whose author did not say.
    pub fn default_for(note: &Note) -> Self {
        let personal = note.scope == Scope::Global
            || note.origin == Origin::Imported
            || note.kind == Kind::Preference;
        if personal { Self::Personal } else { Self::Team }
    }
}
