//! The texts that a search reads from the store.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;
use keepwell_model::Memory;
use keepwell_store::{MemoryNum, ResolvedFilter, SessionNum, Store, Turn};

use crate::Result;
use crate::entry::{Owner, Source, memory_text};
use crate::request::Request;

/// How many texts are kept once they have been read, since the best are looked at by several steps.
const MAX_KEPT: usize = 256;

/// A turn or memory as the store has it.
#[derive(Clone)]
pub(crate) enum Stored {
    Turn(Turn),
    Memory(Box<Memory>),
}

impl Stored {
    pub(crate) fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Turn(turn) => turn.message.readable(),
            Self::Memory(memory) => memory_text(memory).into(),
        }
    }
}

/// Reads them for one request.
pub(crate) struct StoredTexts<'a> {
    store: &'a Store,
    request: &'a Request<'a>,
    /// By owner and turn.
    kept: RefCell<HashMap<(Owner, u32), Rc<Stored>>>,
}

impl<'a> StoredTexts<'a> {
    pub(crate) fn new(store: &'a Store, request: &'a Request<'a>) -> Self {
        Self { store, request, kept: RefCell::default() }
    }

    /// What the store has of a turn or memory, unless it is gone or filtered out.
    pub(crate) fn read(
        &self,
        source: Source,
        turn: u32,
        filter: &ResolvedFilter,
    ) -> Result<Option<Rc<Stored>>> {
        let (mut kept, key) = (self.kept.borrow_mut(), (source.owner(), turn));
        if let Some(stored) = kept.get(&key) {
            return Ok(Some(stored.clone()));
        }
        let stored = self.load(source.owner(), turn, filter)?.map(Rc::new);
        if let Some(stored) = stored.as_ref().filter(|_| kept.len() < MAX_KEPT) {
            kept.insert(key, stored.clone());
        }
        Ok(stored)
    }

    fn load(&self, owner: Owner, turn: u32, filter: &ResolvedFilter) -> Result<Option<Stored>> {
        Ok(if let Some(memory) = self.request.unstored.get(owner).filter(|_| owner.is_memory()) {
            Some(Stored::Memory(memory.clone().into()))
        } else if owner.is_memory() {
            let memory =
                self.store.memories(self.request.access).by_num(MemoryNum(owner.num()), filter)?;
            memory.map(|memory| Stored::Memory(memory.into()))
        } else {
            let turn =
                self.store.messages(self.request.access).get(SessionNum(owner.num()), turn)?;
            turn.map(Stored::Turn)
        })
    }
}
