//! What a caller says about a memory, and how that is laid over what is known of it.

use std::collections::HashSet;
use std::time::Duration;

use keepwell_model::{
    Audience, Citation, Importance, Key, Kind, Name, Note, Priority, ProjectId, Scope, TaskStatus,
    Time, named_enum,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Caller, Error, Result};

/// How long a memory in the working scope lasts.
const WORKING_LIFE: Duration = Duration::from_secs(3600);

named_enum! {
    /// A field that can be emptied.
    pub enum Field as "field" {
        /// The key.
        Key = "key",
        /// The tags.
        Tags = "tags",
        /// The expiry.
        Expires = "expires",
        /// The subsystem.
        Subsystem = "subsystem",
        /// The entity.
        Entity = "entity",
        /// The branch.
        Branch = "branch",
        /// The files.
        Files = "files",
        /// A task's blocker.
        Blocker = "blocker",
        /// A decision's rationale.
        Rationale = "rationale",
        /// A decision's alternatives.
        Alternatives = "alternatives",
    }
}

/// A memory to save, or changes to one. What is left out keeps its value, or gets its default.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Draft {
    /// The claim. An edit that leaves it empty keeps the old one.
    #[schemars(example = &"Refunds go through Stripe")]
    pub text: String,
    /// What sort of claim it is.
    pub kind: Option<Kind>,
    /// Where it applies.
    pub scope: Option<Scope>,
    /// Who gets it.
    pub audience: Option<Audience>,
    /// Its project, if that is not the one that the caller is in.
    pub project: Option<ProjectId>,
    /// The name it is updated under.
    pub key: Option<Key>,
    /// Labels to add.
    pub tags: Vec<String>,
    /// How much it matters.
    pub importance: Option<Importance>,
    /// Whether it is kept from fading.
    pub pinned: Option<bool>,
    /// When it stops being true.
    pub expires: Option<Time>,
    /// The part of the project that it concerns.
    pub subsystem: Option<String>,
    /// The entity that it is about.
    pub entity: Option<Name>,
    /// The branch that it belongs to.
    pub branch: Option<String>,
    /// Files that it is about, besides those that its text names.
    pub files: Vec<String>,
    /// The turn it came from.
    pub evidence: Option<Citation>,
    /// The words of that turn which bear it out.
    pub quote: Option<String>,
    /// The status of a task or a decision, by name.
    pub status: Option<String>,
    /// Why a decision was made.
    pub rationale: Option<String>,
    /// What a decision turned down.
    pub alternatives: Vec<String>,
    /// How soon a task should be done.
    pub priority: Option<Priority>,
    /// What a task waits for.
    pub blocker: Option<String>,
    /// The id of the memory whose place it takes.
    pub replaces: Option<String>,
    /// Fields to empty first.
    pub clear: Vec<Field>,
}

impl Draft {
    /// A draft with nothing but its text.
    pub fn saying(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Lays everything but the text and the files over `note`. `here` is the caller's project.
    pub(crate) fn apply(&self, note: &mut Note, caller: &Caller, here: &ProjectId) -> Result<()> {
        for field in &self.clear {
            field.clear(note);
        }
        let reasoned = self.gives_reasons();
        note.kind = self.kind.or(reasoned.then_some(Kind::Decision)).unwrap_or(note.kind);
        note.audience = self.audience.unwrap_or(note.audience);
        note.importance = self.importance.unwrap_or(note.importance);
        note.pinned = self.pinned.unwrap_or(note.pinned);
        note.key = self.key.clone().or(note.key.take());
        note.entity = self.entity.clone().or(note.entity.take());
        note.subsystem = filled(&self.subsystem).or(note.subsystem.take());
        note.branch = filled(&self.branch).or(note.branch.take());
        note.evidence = self.evidence.clone().or(note.evidence.take());
        note.quote = filled(&self.quote).or(note.quote.take());
        let mut seen: HashSet<_> = note.tags.iter().map(|tag| tag.to_lowercase()).collect();
        let tags = self.tags.iter().map(|tag| tag.trim()).filter(|tag| !tag.is_empty());
        note.tags.extend(tags.filter(|tag| seen.insert(tag.to_lowercase())).map(str::to_owned));
        self.place(note, caller, here)?;
        self.detail(note)
    }

    fn place(&self, note: &mut Note, caller: &Caller, here: &ProjectId) -> Result<()> {
        let was = note.scope;
        note.scope = self.scope.unwrap_or(was);
        note.project = match (note.scope, &self.project) {
            (Scope::Global, Some(_)) => {
                return Err(Error::GlobalHasProject);
            }
            (Scope::Global, None) => None,
            (_, named) => named.clone().or(note.project.take()).or_else(|| Some(here.clone())),
        };
        if note.scope == Scope::Agent && was != Scope::Agent {
            let unnamed = || Error::AgentUnnamed;
            note.agent = Some(caller.agent.clone().or(note.agent.take()).ok_or_else(unnamed)?);
        }
        if self.expires.is_some_and(|end| end <= Time::now()) {
            return Err(Error::ExpiryPast);
        }
        note.expires = self.expires.or(match self.scope {
            Some(Scope::Working) => Some(Time::now().after(WORKING_LIFE)),
            Some(_) if was == Scope::Working => None,
            _ => note.expires,
        });
        Ok(())
    }

    /// Sets what only a task or a decision has, and refuses it for any other kind.
    fn detail(&self, note: &mut Note) -> Result<()> {
        let (is_task, is_decision) = (note.kind == Kind::Task, note.kind == Kind::Decision);
        for (given, allowed, what) in [
            (
                self.priority.is_some() || self.blocker.is_some(),
                is_task,
                "a task has a priority or a blocker",
            ),
            (self.gives_reasons(), is_decision, "a decision has a rationale or alternatives"),
            (self.status.is_some(), is_task || is_decision, "a task or a decision has a status"),
        ] {
            if given && !allowed {
                return Err(Error::WrongKind {
                    what: what.to_string(),
                    kind: note.kind.to_string(),
                });
            }
        }
        note.task = is_task.then(|| note.task.take().unwrap_or_default());
        note.decision = is_decision.then(|| note.decision.take().unwrap_or_default());
        if let Some(task) = &mut note.task {
            let blocker = filled(&self.blocker);
            let implied = if blocker.is_some() { TaskStatus::Blocked } else { task.status };
            task.status = self.status.as_deref().map_or(Ok(implied), str::parse)?;
            task.priority = self.priority.unwrap_or(task.priority);
            let lifted = self.status.is_some() && task.status != TaskStatus::Blocked;
            task.blocker = blocker.or(task.blocker.take().filter(|_| !lifted));
        }
        if let Some(decision) = &mut note.decision {
            decision.status = self.status.as_deref().map_or(Ok(decision.status), str::parse)?;
            decision.rationale = filled(&self.rationale).or(decision.rationale.take());
            if !self.alternatives.is_empty() {
                decision.alternatives.clone_from(&self.alternatives);
            }
        }
        Ok(())
    }

    /// The text as it is stored, the same however an editor or a shell passed it on.
    pub(crate) fn tidy_text(&self) -> String {
        self.text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n")
    }

    /// Whether it gives the reasons for a decision.
    pub(crate) fn gives_reasons(&self) -> bool {
        self.rationale.is_some() || !self.alternatives.is_empty()
    }
}

impl Field {
    fn clear(self, note: &mut Note) {
        match self {
            Self::Key => note.key = None,
            Self::Tags => note.tags.clear(),
            Self::Expires => note.expires = None,
            Self::Subsystem => note.subsystem = None,
            Self::Entity => note.entity = None,
            Self::Branch => note.branch = None,
            Self::Files => note.files.clear(),
            Self::Blocker => note.task.iter_mut().for_each(|task| task.blocker = None),
            Self::Rationale => note.decision.iter_mut().for_each(|it| it.rationale = None),
            Self::Alternatives => note.decision.iter_mut().for_each(|it| it.alternatives.clear()),
        }
    }
}

fn filled(text: &Option<String>) -> Option<String> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}
