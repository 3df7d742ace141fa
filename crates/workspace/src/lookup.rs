//! From what a person typed to the thing they meant.

use keepwell_model::{Citation, Memory};
use keepwell_store::{Access, Refusal, Session, SessionFilter};

use crate::editors::editor;
use crate::{Error, Place, Projects, Result, Workspace};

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

impl Workspace {
    /// The session, turn or memory that has this id, or the only id that begins so.
    pub fn find(&self, id: &str) -> Result<Target> {
        self.only(id, "session or memory", |access| self.targets(id, access))
    }

    /// The same, among the memories that are published in the working tree at `place` too.
    pub fn find_at(&self, place: &Place, id: &str) -> Result<Target> {
        let published = self.published_starting(place, id);
        self.only(id, "session or memory", |access| {
            Ok([self.targets(id, access)?, published.clone()].concat())
        })
    }

    /// Fails if a filter names an editor that there is not.
    pub fn check_editors(&self, filter: &SessionFilter) -> Result<()> {
        filter.editors.iter().try_for_each(|id| editor(id).map(drop))
    }

    /// The memory or task that has this id, or the only id that begins so, in whatever state.
    pub fn find_memory(&self, id: &str) -> Result<Memory> {
        self.only_memory(id, &[])
    }

    /// The same, among those that are published in the working tree at `place` too.
    pub fn find_memory_at(&self, place: &Place, id: &str) -> Result<Memory> {
        self.only_memory(id, &self.published_starting(place, id))
    }

    fn only_memory(&self, id: &str, published: &[Target]) -> Result<Memory> {
        let memories =
            |access: &Access| Ok([&self.memories_starting(id.trim(), access)?, published].concat());
        match self.only(id, "memory", memories)? {
            Target::Memory(memory) => Ok(*memory),
            Target::Session(..) => Err(Error::not_found("memory", id, [])),
        }
    }

    /// Like [`find`](Self::find), but also in excluded projects: for a purge, which serves nothing.
    pub fn find_to_purge(&self, id: &str) -> Result<Target> {
        self.only(id, "session or memory", |access| self.targets(id, &access.ignoring_exclusions()))
    }

    fn only(
        &self,
        id: &str,
        what: &'static str,
        find: impl Fn(&Access) -> Result<Vec<Target>>,
    ) -> Result<Target> {
        match <[Target; 1]>::try_from(find(self.access())?) {
            Ok([target]) => Ok(target),
            Err(many) if !many.is_empty() => {
                Err(Error::ambiguous(Citation::split(id.trim()).0, many.iter().map(Target::id)))
            }
            Err(_) if find(&self.access().ignoring_exclusions())?.is_empty() => Err(self
                .published_file(id)
                .map_or_else(|| Error::not_found(what, id, []), Error::IsPublished)),
            Err(_) => Err(Refusal::Excluded(format!("the project of {}", id.trim())).into()),
        }
    }

    fn published_starting(&self, place: &Place, id: &str) -> Vec<Target> {
        let prefix = id.trim().to_lowercase();
        let fits = |it: &Memory| !prefix.is_empty() && it.id.to_string().starts_with(&prefix);
        let found = self.published(place).memories.into_iter().filter(fits).take(CANDIDATES);
        found.map(|memory| Target::Memory(memory.into())).collect()
    }

    /// The file that an id means where the user is, for a command that cannot change one.
    fn published_file(&self, id: &str) -> Option<String> {
        let mut places =
            self.machine().workdirs.iter().flat_map(|it| Projects::new(self).place(it));
        places.find_map(|place| match self.published_starting(&place, id).pop()? {
            Target::Memory(memory) => memory.note.source,
            Target::Session(..) => None,
        })
    }

    fn targets(&self, id: &str, access: &Access) -> Result<Vec<Target>> {
        let ((prefix, turn), sessions) =
            (Citation::split(id.trim()), self.store().sessions(access));
        let mut found = Vec::new();
        if !prefix.is_empty() {
            for id in sessions.starting_with(prefix, CANDIDATES)? {
                found.extend(
                    sessions.get(&id)?.map(|session| Target::Session(session.into(), turn)),
                );
            }
        }
        if turn.is_none() {
            found.extend(self.memories_starting(prefix, access)?);
        }
        Ok(found)
    }

    fn memories_starting(&self, prefix: &str, access: &Access) -> Result<Vec<Target>> {
        let (memories, mut found) = (self.store().memories(access), Vec::new());
        if !prefix.is_empty() {
            for id in memories.starting_with(prefix, CANDIDATES)? {
                found.extend(memories.get(id)?.map(|memory| Target::Memory(memory.into())));
            }
        }
        Ok(found)
    }

    /// The session that [`find`](Self::find) gives for an id or a citation.
    pub fn find_session(&self, id: &str) -> Result<Session> {
        match self.find(id)? {
            Target::Session(session, _) => Ok(*session),
            other => Err(Error::NotASession { id: other.id().to_string() }),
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
