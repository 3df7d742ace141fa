//! The memories that a search covers although neither the store nor the index has them.
//!
//! They are a repository's files. Each search indexes them anew and gives them numbers that no
//! stored memory has, so that they are ranked on the one scale with everything else.

use keepwell_model::Memory;
use keepwell_store::{Access, MemoryNum, Store};

use crate::Result;
use crate::entry::{Entry, Owner, memory_text};

/// How many numbers are left for the memories that are saved while a search runs.
const MARGIN: u64 = 1_000;

#[derive(Clone, Copy, Default)]
pub(crate) struct Unstored<'a> {
    first: u64,
    memories: &'a [Memory],
}

impl<'a> Unstored<'a> {
    pub(crate) fn new(memories: &'a [Memory], store: &Store) -> Result<Self> {
        if memories.is_empty() {
            return Ok(Self::default());
        }
        Ok(Self { first: store.memories(Access::ALL).last()?.0 + MARGIN, memories })
    }

    /// Each one's entry, and what it is found by.
    pub(crate) fn entries(self) -> impl Iterator<Item = (Entry, String)> {
        let entry =
            |(num, memory)| Some((Entry::of_memory(MemoryNum(num), memory)?, memory_text(memory)));
        (self.first..).zip(self.memories).filter_map(entry)
    }

    /// The one that a memory's number stands for.
    pub(crate) fn get(self, owner: Owner) -> Option<&'a Memory> {
        self.memories.get(usize::try_from(owner.num().checked_sub(self.first)?).ok()?)
    }
}
