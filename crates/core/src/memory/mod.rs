//! Memories: saving, revising and listing them, and keeping them true.

mod account;
mod agents;
mod batch;
mod caller;
mod compare;
mod draft;
mod edit;
mod files;
mod graph;
mod history;
mod links;
mod pairs;
mod prune;
mod reflect;
mod review;
mod save;
mod subsystem;
mod timeline;

use keepwell_model::text::one_line;
use keepwell_model::{Kind, Memory, MemoryId, Note, State};
pub use keepwell_store::{Agent, MemoryFilter, Reverted};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::account::{Account, Cautions, Evidence};
pub use self::caller::Caller;
pub use self::draft::{Draft, Field};
pub use self::files::{FileChange, StaleFile};
pub use self::graph::{Edge, End, Neighbours, Subject};
pub use self::history::{FieldChange, Step};
pub use self::prune::Pruning;
pub(crate) use self::reflect::Move;
pub use self::reflect::{Action, Proposal, Reflection, Tier};
pub use self::review::{Choice, Concern, Doubt, Rivals};
pub use self::save::{Outcome, Saved};
pub use self::timeline::{Happening, Milestone};
use crate::{Error, Keepwell, Page, Paging, Result};

/// Enough of a memory to know it by.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Brief {
    /// Its id.
    pub id: MemoryId,
    /// What it says.
    pub text: String,
}

impl From<&Memory> for Brief {
    fn from(memory: &Memory) -> Self {
        Self { id: memory.id, text: memory.note.text.clone() }
    }
}

impl Brief {
    /// Its short id and the start of its text, on one line.
    pub fn line(&self) -> String {
        format!("{} \"{}\"", self.id.short(), one_line(&self.text, 120))
    }
}

impl Keepwell {
    /// The memories that pass a filter, most recently changed first.
    pub fn memories(&self, filter: &MemoryFilter, paging: Paging) -> Result<Page<Memory>> {
        let (filter, memories) = (self.unexcluded(filter)?, self.store.memories());
        self.store.read(|| {
            let results = memories.list(&filter, paging.offset, paging.limit)?;
            Ok(paging.page(results, memories.count(&filter)?))
        })
    }

    /// The tasks that pass a filter: open ones first, then the most urgent, then the oldest.
    pub fn tasks(&self, filter: &MemoryFilter, paging: Paging) -> Result<Page<Memory>> {
        let mut tasks =
            self.all_memories(&MemoryFilter { kind: Some(Kind::Task), ..filter.clone() })?;
        tasks.reverse();
        tasks.sort_by_cached_key(|memory| {
            let task = memory.note.task.clone().unwrap_or_default();
            (!task.status.is_open(), task.priority, memory.created)
        });
        Ok(paging.of(tasks))
    }

    /// The memory or task that has this id, or the only id that begins so, in whatever state.
    pub fn find_memory(&self, id: &str) -> Result<Memory> {
        let (memories, prefix) = (self.store.memories(), id.trim());
        let ids = if prefix.is_empty() { Vec::new() } else { memories.starting_with(prefix, 5)? };
        if ids.len() > 1 {
            let candidates = ids.iter().map(MemoryId::to_string).collect();
            return Err(Error::Ambiguous { given: prefix.to_owned(), candidates });
        }
        let memory = ids.first().map(|id| memories.get(*id)).transpose()?.flatten();
        let memory = memory.ok_or_else(|| Error::not_found("memory", id, []))?;
        self.refuse_excluded(memory.note.project.as_ref())?;
        Ok(memory)
    }

    /// Like [`find_memory`](Self::find_memory), but refuses one that is replaced or forgotten.
    fn find_current(&self, id: &str) -> Result<Memory> {
        let memory = self.find_memory(id)?;
        let id = memory.id.short();
        match (memory.revision.state, memory.note.replaced_by) {
            (State::Current, _) => Ok(memory),
            (State::Replaced, Some(by)) => {
                Err(Error::Invalid(format!("{id} was replaced by {}", by.short())))
            }
            (state, _) => Err(Error::Invalid(format!(
                "{id} is {state}; `keepwell memory undo {id}` brings it back"
            ))),
        }
    }

    fn all_memories(&self, filter: &MemoryFilter) -> Result<Vec<Memory>> {
        Ok(self.store.memories().list(&self.unexcluded(filter)?, 0, usize::MAX)?)
    }

    /// A caller's filter, narrowed to the projects that are not excluded.
    pub(crate) fn unexcluded(&self, filter: &MemoryFilter) -> Result<MemoryFilter> {
        Ok(MemoryFilter { hidden: self.hidden_projects()?, ..filter.clone() })
    }

    fn revise(&self, id: MemoryId, note: &Note, state: State) -> Result<Memory> {
        Ok(self.store.memories().revise(id, note, state, self.author())?)
    }

    /// Runs `work` as one transaction. Git is asked for the author first, while nobody waits.
    fn revising<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.author();
        self.store.write(work)
    }
}
