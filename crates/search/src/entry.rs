//! What the index holds of a turn or a memory: its terms, and enough to filter it and find it again.

use keepwell_model::{Memory, Role, State, Time};
use keepwell_store::{MemoryNum, Numbered, SessionNum};
use tantivy::TantivyDocument;
use tantivy::schema::{FAST, Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use xxhash_rust::xxh3::xxh3_64;

/// The columns, which are the fields of [`Entry`].
pub(crate) const COLUMNS: [&str; 4] = ["source", "turn", "minute", "tag"];

/// The field of terms. Fields are numbered in the order that [`schema`] adds them.
pub(crate) const TEXT: Field = Field::from_field_id(COLUMNS.len() as u32);

/// Its name, which changes whenever a text would get other terms. The words are then indexed anew,
/// and the vectors, which a provider may have been paid for, stay.
const TEXT_NAME: &str = "text2";

/// Positions would double the index, and the store has the text to verify a phrase on.
pub(crate) fn schema() -> Schema {
    let mut schema = Schema::builder();
    for column in COLUMNS {
        schema.add_u64_field(column, FAST);
    }
    let indexing = TextFieldIndexing::default().set_index_option(IndexRecordOption::WithFreqs);
    schema.add_text_field(TEXT_NAME, TextOptions::default().set_indexing_options(indexing));
    schema.build()
}

/// A session or a memory: what a result stands for. Owners are numbered densely, to index tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Owner(u32);

impl Owner {
    pub(crate) fn session(num: SessionNum) -> Self {
        Self((num.0 as u32) << 1)
    }

    pub(crate) fn memory(num: MemoryNum) -> Self {
        Self((num.0 as u32) << 1 | 1)
    }

    pub(crate) fn is_memory(self) -> bool {
        self.0 & 1 == 1
    }

    /// Its number in the store.
    pub(crate) fn num(self) -> u64 {
        u64::from(self.0 >> 1)
    }

    pub(crate) fn slot(self) -> usize {
        self.0 as usize
    }
}

/// An owner and a role, in the one number that is read for every match.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Source(pub(crate) u32);

impl Source {
    const ROLE_BITS: u32 = 3;
    const NO_ROLE: u32 = (1 << Self::ROLE_BITS) - 1;

    fn new(owner: Owner, role: Option<Role>) -> Self {
        const { assert!(Role::ALL.len() <= Self::NO_ROLE as usize) };
        Self(owner.0 << Self::ROLE_BITS | role.map_or(Self::NO_ROLE, |role| role as u32))
    }

    pub(crate) fn owner(self) -> Owner {
        Owner(self.0 >> Self::ROLE_BITS)
    }

    /// Whether it is a memory, a prompt, an answer or a summary.
    pub(crate) fn is_prose(self) -> bool {
        matches!(self.role(), None | Some(Role::User | Role::Assistant | Role::Summary))
    }

    /// Who wrote the turn. A memory has no role.
    pub(crate) fn role(self) -> Option<Role> {
        Role::ALL.get((self.0 & Self::NO_ROLE) as usize).copied()
    }
}

/// Where a text is, and what it can be filtered by.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) source: Source,
    /// 0 for a memory.
    pub(crate) turn: u32,
    /// When a turn was written, as [`minute`] has it; 0 if that is not known.
    pub(crate) minute: u32,
    /// The [`tag`] of a turn's tool or of a memory's project; 0 if it has none.
    pub(crate) tag: u32,
}

impl Entry {
    /// The entry of a turn, unless it is Keepwell's own echo of a query or of other turns.
    pub(crate) fn of_turn(found: &Numbered) -> Option<Self> {
        let message = &found.turn.message;
        let tool = message.tool_name();
        if found.reread
            || tool.is_some_and(|tool| tool.contains("keepwell") && !tool.ends_with("remember"))
        {
            return None;
        }
        Some(Self {
            source: Source::new(Owner::session(found.session), Some(message.role)),
            turn: found.turn.turn,
            minute: message.at.map_or(0, minute),
            tag: tool.map_or(0, tag),
        })
    }

    /// The entry of a memory, unless it is forgotten. History is there for those who ask.
    pub(crate) fn of_memory(num: MemoryNum, memory: &Memory) -> Option<Self> {
        (memory.revision.state != State::Forgotten).then(|| Self {
            source: Source::new(Owner::memory(num), None),
            turn: 0,
            minute: 0,
            tag: memory.note.project.as_ref().map_or(0, |project| tag(project.as_str())),
        })
    }

    pub(crate) fn from_columns([source, turn, minute, tag]: [u32; 4]) -> Self {
        Self { source: Source(source), turn, minute, tag }
    }

    pub(crate) fn columns(self) -> [u32; 4] {
        [self.source.0, self.turn, self.minute, self.tag]
    }

    /// Its columns, as tantivy takes them.
    pub(crate) fn document(self) -> TantivyDocument {
        let mut document = TantivyDocument::with_capacity(size_of::<[u64; 4]>());
        for (field, value) in (0..).zip(self.columns()) {
            document.add_u64(Field::from_field_id(field), value.into());
        }
        document
    }
}

/// What a memory is found by.
pub(crate) fn memory_text(memory: &Memory) -> String {
    memory.note.searchable().collect::<Vec<_>>().join("\n")
}

/// How every [`marker`] begins. No text has it.
pub(crate) const MARKER: &str = "\0";

/// The term by which a memory's entry is deleted.
pub(crate) fn marker(owner: Owner) -> String {
    format!("{MARKER}{}", owner.num())
}

/// A name as a number that is not 0. Case does not count.
pub(crate) fn tag(name: &str) -> u32 {
    (xxh3_64(name.to_lowercase().as_bytes()) as u32).max(1)
}

/// Minutes since 1970.
pub(crate) fn minute(time: Time) -> u32 {
    (time.millis() / 60_000).clamp(1, u32::MAX.into()) as u32
}
