//! The doubts about memories that only a person can settle, and the ways to settle each.

use std::collections::{HashMap, HashSet};

use keepwell_model::{
    DecisionStatus, Memory, MemoryId, Node, ProjectId, Relation, State, named_enum,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Caller, Draft, Error, Keepwell, MemoryFilter, Page, Paging, Place, Result, StaleFile,
    Suggestion,
};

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
    pub doubt: Doubt,
    /// The ways to settle it.
    pub choices: &'static [Choice],
}

/// What a concern is.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Doubt {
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

impl From<Doubt> for Concern {
    fn from(doubt: Doubt) -> Self {
        use Choice::{Both, Forget, Keep, Newer, Older};
        let (id, choices): (_, &[_]) = match &doubt {
            Doubt::Conflict(it) | Doubt::Duplicate(it) => {
                (format!("{}-{}", it.older.id.short(), it.newer.id.short()), &[Newer, Older, Both])
            }
            Doubt::Stale { memory, .. }
            | Doubt::Concurrent { memory }
            | Doubt::Revisit { memory } => (memory.id.short(), &[Keep, Forget]),
            Doubt::Suggestion { suggestion } => (suggestion.id.clone(), &[Keep, Forget]),
        };
        Self { id, doubt, choices }
    }
}

impl Keepwell {
    /// The concerns of a project and of the global memories, or of all projects; conflicts first.
    ///
    /// Files are looked at in `place`, if it is given and of their project.
    pub fn review(
        &self,
        project: Option<&ProjectId>,
        place: Option<&Place>,
        paging: Paging,
    ) -> Result<Page<Concern>> {
        let filter = MemoryFilter { project: project.cloned(), ..MemoryFilter::default() };
        let memories = self.all_memories(&filter)?;
        let mut doubts = self.rivalries(project, &memories)?;
        let stale = self.stale_files(&memories.iter().collect::<Vec<_>>(), place, false)?;
        for (memory, files) in memories.into_iter().map(Box::new).zip(stale) {
            if memory.concurrent {
                doubts.push(Doubt::Concurrent { memory });
            } else if !files.is_empty() {
                doubts.push(Doubt::Stale { memory, files });
            } else if is_to_revisit(&memory) {
                doubts.push(Doubt::Revisit { memory });
            }
        }
        let suggestions = self.suggestions(project)?.into_iter();
        doubts.extend(suggestions.map(|suggestion| Doubt::Suggestion { suggestion }));
        Ok(paging.of(doubts.into_iter().map(Concern::from).collect()))
    }

    /// The concern with this id, among those that [`review`](Self::review) gives.
    pub fn find_concern(
        &self,
        project: Option<&ProjectId>,
        place: Option<&Place>,
        id: &str,
    ) -> Result<Concern> {
        let mut concerns = self.review(project, place, Paging::ALL)?.results.into_iter();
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
        use Doubt::{Concurrent, Conflict, Duplicate, Revisit, Stale};
        let id = |memory: &Memory| memory.id.to_string();
        match (&concern.doubt, choice) {
            (Conflict(it), Choice::Newer) => drop(self.replace(&id(&it.older), &id(&it.newer))?),
            (Conflict(it), Choice::Older) => drop(self.replace(&id(&it.newer), &id(&it.older))?),
            (Duplicate(it), Choice::Newer) => self.merge(it.older.id, it.newer.id)?,
            (Duplicate(it), Choice::Older) => self.merge(it.newer.id, it.older.id)?,
            (Conflict(it) | Duplicate(it), Choice::Both) => {
                self.keep_both(&id(&it.newer), &id(&it.older))?
            }
            (Revisit { memory }, Choice::Keep) => {
                let active =
                    Draft { status: Some(DecisionStatus::Active.to_string()), ..Draft::default() };
                self.edit(place, caller, &id(memory), None, active)?;
            }
            (Stale { memory, .. } | Concurrent { memory }, Choice::Keep) => {
                drop(self.confirm(place, caller, &id(memory))?)
            }
            (Stale { memory, .. } | Concurrent { memory } | Revisit { memory }, Choice::Forget) => {
                drop(self.forget(&id(memory))?)
            }
            (Doubt::Suggestion { suggestion }, Choice::Keep) => {
                drop(self.accept_suggestion(place, caller, suggestion)?);
            }
            (Doubt::Suggestion { suggestion }, Choice::Forget) => {
                self.dismiss_suggestion(suggestion)?
            }
            _ => {
                let choices: Vec<_> = concern.choices.iter().map(|it| it.as_str()).collect();
                return Err(Error::Invalid(format!(
                    "the choices for {} are {}",
                    concern.id,
                    choices.join(", ")
                )));
            }
        }
        Ok(())
    }

    /// Makes `repeat` history, and adds its weight and its tags to `kept`, which says the same.
    pub(super) fn merge(&self, repeat: MemoryId, kept: MemoryId) -> Result<()> {
        self.revising(|| {
            let repeat = self.replace(&repeat.to_string(), &kept.to_string())?.note;
            let mut note = self.find_current(&kept.to_string())?.note;
            note.repeats = note.repeats.saturating_add(repeat.repeats).saturating_add(1);
            note.importance = note.importance.max(repeat.importance);
            note.pinned |= repeat.pinned;
            let tags: Vec<_> =
                repeat.tags.into_iter().filter(|tag| !note.tags.contains(tag)).collect();
            note.tags.extend(tags);
            self.revise(kept, &note, State::Current).map(drop)
        })
    }

    /// The conflicts and then the likely duplicates among `memories`, the latest first.
    fn rivalries(&self, project: Option<&ProjectId>, memories: &[Memory]) -> Result<Vec<Doubt>> {
        let by_id: HashMap<_, _> = memories.iter().map(|it| (it.id, it)).collect();
        let (mut doubts, mut seen) = (Vec::new(), HashSet::new());
        let sorts = [
            (Relation::contradicts(), Doubt::Conflict as fn(_) -> _),
            (Relation::duplicates(), Doubt::Duplicate),
        ];
        for (label, doubt) in sorts {
            for link in self.store.graph().relations(project, Some(&label))?.into_iter().rev() {
                if let (Node::Memory(from), Node::Memory(to)) = (link.body.from, link.body.to)
                    && let Some((&newer, &older)) = by_id.get(&from).zip(by_id.get(&to))
                    && seen.insert((from.min(to), from.max(to)))
                {
                    doubts.push(doubt(Box::new(Rivals {
                        newer: newer.clone(),
                        older: older.clone(),
                    })));
                }
            }
        }
        Ok(doubts)
    }
}

fn is_to_revisit(memory: &Memory) -> bool {
    memory.note.decision.as_ref().is_some_and(|it| it.status == DecisionStatus::Revisit)
}
