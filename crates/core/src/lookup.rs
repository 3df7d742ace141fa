//! From what a person typed to the thing they meant.

use keepwell_editors::{EDITORS, Editor};
use keepwell_model::{Citation, Memory};

use crate::{Error, Keepwell, Result, Session};

/// How many of the things that a prefix fits are named in the error.
const CANDIDATES: usize = 5;

/// What an id stands for.
#[derive(Debug, Clone)]
pub enum Target {
    /// A session, or with a number one of its turns.
    Session(Box<Session>, Option<u32>),
    /// A memory.
    Memory(Box<Memory>),
}

impl Keepwell {
    /// The session, turn or memory that has this id, or the only id that begins so.
    pub fn find(&self, id: &str) -> Result<Target> {
        let (prefix, turn) = Citation::split(id.trim());
        let mut found = Vec::new();
        if !prefix.is_empty() {
            for id in self.store.sessions().starting_with(prefix, CANDIDATES)? {
                let session = self.store.sessions().get(&id)?;
                found.extend(session.map(|session| Target::Session(session.into(), turn)));
            }
        }
        if !prefix.is_empty() && turn.is_none() {
            for id in self.store.memories().starting_with(prefix, CANDIDATES)? {
                found.extend(self.store.memories().get(id)?.map(|it| Target::Memory(it.into())));
            }
        }
        match <[Target; 1]>::try_from(found) {
            Ok([target]) => Ok(target),
            Err(none) if none.is_empty() => Err(Error::not_found("session or memory", id, [])),
            Err(many) => Err(Error::Ambiguous {
                given: prefix.to_owned(),
                candidates: many.iter().map(Target::id).collect(),
            }),
        }
    }

    /// The session that [`find`](Self::find) gives for an id or a citation.
    pub fn find_session(&self, id: &str) -> Result<Session> {
        match self.find(id)? {
            Target::Session(session, _) => Ok(*session),
            other => Err(Error::Invalid(format!("{} is not a session", other.id()))),
        }
    }
}

impl Target {
    /// Its whole id.
    pub fn id(&self) -> String {
        match self {
            Self::Session(session, _) => session.id.to_string(),
            Self::Memory(memory) => memory.id.to_string(),
        }
    }
}

/// The editor with this id.
pub(crate) fn editor(id: &str) -> Result<&'static dyn Editor> {
    keepwell_editors::editor(id)
        .ok_or_else(|| Error::not_found("editor", id, EDITORS.iter().map(|editor| editor.id())))
}

/// What people call the editor with this id. An unknown one goes by its id.
pub fn editor_name(id: &str) -> &str {
    keepwell_editors::editor(id).map_or(id, |editor| editor.name())
}
