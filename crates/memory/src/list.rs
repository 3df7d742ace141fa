//! Finding and listing memories.

use keepwell_model::{
    Body, Brief, DecisionStatus, Kind, Memory, MemoryId, Note, RecordId, State, Time,
};
use keepwell_store::{Access, MemoryFilter};
use keepwell_workspace::{Page, Paging, Place};

use crate::{Error, Memories, Result};

impl Memories<'_> {
    /// The memories that pass a filter, most recently changed first.
    pub fn list(&self, filter: &MemoryFilter, paging: Paging) -> Result<Page<Memory>> {
        let (filter, memories) = (filter.clone(), self.store.memories(self.access));
        self.store.read(|| {
            let results = memories.list(&filter, paging.offset, paging.limit)?;
            Ok(paging.page(results, memories.count(&filter)?))
        })
    }

    /// The same, after those that are published in the working tree at `place`.
    pub fn list_at(
        &self,
        place: &Place,
        filter: &MemoryFilter,
        paging: Paging,
    ) -> Result<Page<Memory>> {
        let mut published = self.workspace.published(place).memories;
        published.retain(|memory| filter.passes(memory));
        let Page { mut results, meta, .. } = paging.of(published);
        let offset = paging.offset.saturating_sub(meta.total);
        let stored = self.list(filter, Paging { offset, limit: paging.limit - results.len() })?;
        results.extend(stored.results);
        Ok(paging.page(results, meta.total + stored.meta.total))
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

    /// Like [`find`](Self::find), but refuses one that is replaced or forgotten.
    pub(crate) fn find_current(&self, id: &str) -> Result<Memory> {
        let memory = self.find(id)?;
        let id = memory.id.short();
        match (memory.revision.state, memory.note.replaced_by) {
            (State::Current, _) => Ok(memory),
            (State::Replaced, Some(by)) => {
                Err(Error::Replaced { id: id.to_string(), by: by.short().to_string() })
            }
            (state, _) => Err(Error::NotCurrent { id: id.to_string(), state: state.to_string() }),
        }
    }

    pub(crate) fn all_memories(&self, filter: &MemoryFilter) -> Result<Vec<Memory>> {
        Ok(self.store.memories(self.access).list(filter, 0, usize::MAX)?)
    }

    /// Writes the next revision of a memory, or its first.
    pub(crate) fn revise(&self, id: MemoryId, note: &Note, state: State) -> Result<Memory> {
        self.workspace.revise(id, Body::Memory(note.clone()), state)?;
        let memory = self.store.memories(Access::ALL).get(id)?;
        memory.ok_or_else(|| Error::not_found("memory", &id.to_string(), []))
    }

    /// The memory or task that has this id, or the only id that begins so, in whatever state.
    pub fn find(&self, id: &str) -> Result<Memory> {
        Ok(self.workspace.find_memory(id)?)
    }

    /// A memory as it is now, unless it no longer holds.
    pub(crate) fn holding(&self, id: MemoryId) -> Result<Option<Memory>> {
        Ok(self.store.memories(self.access).get(id)?.filter(|memory| memory.holds(Time::now())))
    }

    /// Writes the next revision of an entity or a relation.
    pub(crate) fn put(&self, id: RecordId, body: Body, state: State) -> Result<()> {
        Ok(self.workspace.revise(id, body, state)?)
    }

    /// Fails if a memory other than `id` has the key of `note`, in the same place and audience.
    pub(crate) fn refuse_taken_key(&self, id: MemoryId, note: &Note) -> Result<()> {
        match (&note.key, self.key_holder(note)?) {
            (Some(key), Some(holder))
                if holder.id != id
                    && holder.revision.state == State::Current
                    && holder.note.audience == note.audience =>
            {
                Err(Error::KeyTaken {
                    key: key.to_string(),
                    holder: Brief::from(&holder).line().to_string(),
                })
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn key_holder(&self, note: &Note) -> Result<Option<Memory>> {
        Ok(note
            .key
            .as_ref()
            .map(|key| self.store.memories(self.access).by_key(key, note))
            .transpose()?
            .flatten())
    }

    /// Makes `old` history in favour of the memory `by`.
    pub(crate) fn retire(&self, old: &Memory, by: MemoryId) -> Result<Memory> {
        if old.revision.state == State::Replaced && old.note.replaced_by == Some(by) {
            return Ok(old.clone());
        }
        let mut note = self.find_current(&old.id.to_string())?.note;
        note.replaced_by = Some(by);
        note.decision.iter_mut().for_each(|decision| decision.status = DecisionStatus::Superseded);
        self.revise(old.id, &note, State::Replaced)
    }
}
