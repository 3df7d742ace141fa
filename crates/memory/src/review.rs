//! The concerns about memories that only a person can settle, and the ways to settle each.

use std::collections::{HashMap, HashSet};

use keepwell_model::{DecisionStatus, Memory, Node, ProjectId, Relation, StaleFile, named_enum};
use keepwell_store::{MemoryFilter, Proposed};
use keepwell_workspace::{Page, Paging, Place};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Caller, Draft, Error, Memories, Result, Review, Suggestion};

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
}

/// What a concern is.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum ConcernKind {
    /// A change by which an agent would make or alter a standing rule.
    Proposal(Box<Proposed>),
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

impl From<ConcernKind> for Concern {
    fn from(kind: ConcernKind) -> Self {
        use Choice::{Accept, Both, Forget, Keep, Newer, Older, Reject};
        let (id, choices): (_, &[_]) = match &kind {
            ConcernKind::Proposal(it) => {
                (format!("{}-{}", it.memory.id.short(), it.num), &[Accept, Reject])
            }
            ConcernKind::Conflict(it) | ConcernKind::Duplicate(it) => {
                (format!("{}-{}", it.older.id.short(), it.newer.id.short()), &[Newer, Older, Both])
            }
            ConcernKind::Stale { memory, .. }
            | ConcernKind::Concurrent { memory }
            | ConcernKind::Revisit { memory } => (memory.id.short(), &[Keep, Forget]),
            ConcernKind::Suggestion { suggestion } => (suggestion.id.clone(), &[Keep, Forget]),
        };
        Self { id, kind, choices }
    }
}

impl Review<'_> {
    /// The concerns of a project and of the global memories, or of all projects; proposals first.
    ///
    /// Files are looked at in `place`, if it is given and of their project.
    pub fn concerns(
        &self,
        project: Option<&ProjectId>,
        place: Option<&Place>,
        paging: Paging,
    ) -> Result<Page<Concern>> {
        let filter =
            MemoryFilter { project: project.cloned(), overridden: true, ..MemoryFilter::default() };
        let memories = Memories::new(self.workspace).all_memories(&filter)?;
        let mut proposals = self.store.proposals(self.access).waiting()?;
        proposals
            .retain(|it| it.memory.note.project.as_ref().zip(project).is_none_or(|(a, b)| a == b));
        let mut kinds: Vec<_> =
            proposals.into_iter().map(Box::new).map(ConcernKind::Proposal).collect();
        kinds.extend(self.rivalries(project, &memories)?);
        let stale = Memories::new(self.workspace).stale_files(
            &memories.iter().collect::<Vec<_>>(),
            place,
            false,
        )?;
        for (memory, files) in memories.into_iter().map(Box::new).zip(stale) {
            if memory.concurrent {
                kinds.push(ConcernKind::Concurrent { memory });
            } else if !files.is_empty() {
                kinds.push(ConcernKind::Stale { memory, files });
            } else if is_to_revisit(&memory) {
                kinds.push(ConcernKind::Revisit { memory });
            }
        }
        let suggestions = self.suggestions(project)?.into_iter();
        kinds.extend(suggestions.map(|suggestion| ConcernKind::Suggestion { suggestion }));
        Ok(paging.of(kinds.into_iter().map(Concern::from).collect()))
    }

    /// The concern with this id, among those that [`concerns`](Self::concerns) gives.
    pub fn find(
        &self,
        project: Option<&ProjectId>,
        place: Option<&Place>,
        id: &str,
    ) -> Result<Concern> {
        let mut concerns = self.concerns(project, place, Paging::ALL)?.results.into_iter();
        concerns.find(|it| it.id == id.trim()).ok_or_else(|| Error::not_found("concern", id, []))
    }

    /// Settles a concern. Each memory that this changes can be put back with [`undo`](Self::undo).
    pub fn resolve(
        &self,
        place: &Place,
        caller: &Caller,
        concern: &Concern,
        choice: Choice,
    ) -> Result<()> {
        use ConcernKind::{Concurrent, Conflict, Duplicate, Revisit, Stale};
        let id = |memory: &Memory| memory.id.to_string();
        match (&concern.kind, choice) {
            (ConcernKind::Proposal(it), Choice::Accept | Choice::Reject) => {
                Memories::new(self.workspace).decide(caller, it, choice == Choice::Accept)?
            }
            (Conflict(it), Choice::Newer) => drop(Memories::new(self.workspace).replace(
                caller,
                &id(&it.older),
                &id(&it.newer),
            )?),
            (Conflict(it), Choice::Older) => drop(Memories::new(self.workspace).replace(
                caller,
                &id(&it.newer),
                &id(&it.older),
            )?),
            (Duplicate(it), Choice::Newer) => {
                Memories::new(self.workspace).merge(caller, it.older.id, it.newer.id)?
            }
            (Duplicate(it), Choice::Older) => {
                Memories::new(self.workspace).merge(caller, it.newer.id, it.older.id)?
            }
            (Conflict(it) | Duplicate(it), Choice::Both) => {
                Memories::new(self.workspace).keep_both(&id(&it.newer), &id(&it.older))?
            }
            (Revisit { memory }, Choice::Keep) => {
                let active =
                    Draft { status: Some(DecisionStatus::Active.to_string()), ..Draft::default() };
                Memories::new(self.workspace).edit(place, caller, &id(memory), None, active)?;
            }
            (Stale { memory, .. } | Concurrent { memory }, Choice::Keep) => {
                drop(Memories::new(self.workspace).confirm(place, caller, &id(memory))?)
            }
            (Stale { memory, .. } | Concurrent { memory } | Revisit { memory }, Choice::Forget) => {
                drop(Memories::new(self.workspace).forget(caller, &id(memory))?)
            }
            (ConcernKind::Suggestion { suggestion }, Choice::Keep) => {
                drop(self.accept_suggestion(place, caller, suggestion)?);
            }
            (ConcernKind::Suggestion { suggestion }, Choice::Forget) => {
                self.dismiss_suggestion(suggestion)?
            }
            _ => {
                let choices: Vec<_> = concern.choices.iter().map(|it| it.as_str()).collect();
                return Err(Error::BadChoice {
                    id: concern.id.to_string(),
                    choices: choices.join(", ").to_string(),
                });
            }
        }
        Ok(())
    }

    /// The conflicts and then the likely duplicates among `memories`, the latest first.
    fn rivalries(
        &self,
        project: Option<&ProjectId>,
        memories: &[Memory],
    ) -> Result<Vec<ConcernKind>> {
        let by_id: HashMap<_, _> = memories.iter().map(|it| (it.id, it)).collect();
        let (mut kinds, mut seen) = (Vec::new(), HashSet::new());
        let sorts = [
            (Relation::contradicts(), ConcernKind::Conflict as fn(_) -> _),
            (Relation::duplicates(), ConcernKind::Duplicate),
        ];
        for (label, kind) in sorts {
            for link in
                self.store.graph(self.access).relations(project, Some(&label))?.into_iter().rev()
            {
                if let (Node::Memory(from), Node::Memory(to)) = (link.body.from, link.body.to)
                    && let Some((&newer, &older)) = by_id.get(&from).zip(by_id.get(&to))
                    && seen.insert((from.min(to), from.max(to)))
                {
                    kinds.push(kind(Box::new(Rivals {
                        newer: newer.clone(),
                        older: older.clone(),
                    })));
                }
            }
        }
        Ok(kinds)
    }
}

fn is_to_revisit(memory: &Memory) -> bool {
    memory.note.decision.as_ref().is_some_and(|it| it.status == DecisionStatus::Revisit)
}
