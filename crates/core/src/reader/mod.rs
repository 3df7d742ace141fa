//! Reading a session as a person does: a page at a time, in brief, or whole.

mod page;
mod steps;
mod summary;

use std::slice;

use keepwell_archive::{Archive, Excerpt, Window};
use keepwell_store::Session;
use keepwell_sync::Syncer;
use serde::Serialize;

pub use self::page::{Entry, Matches, Position, ShownTurn, Transcript, TranscriptQuery};
pub use self::summary::{ChangedFile, Summary};
use crate::{Reader, Result};

/// A session with every turn of it and of its subagents.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct WholeSession {
    /// The session's own turns.
    #[serde(flatten)]
    pub excerpt: Excerpt,
    /// Its subagents, each followed by its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subagent_transcripts: Vec<Excerpt>,
}

impl From<Excerpt> for WholeSession {
    fn from(excerpt: Excerpt) -> Self {
        Self { excerpt, subagent_transcripts: Vec::new() }
    }
}

impl Reader<'_> {
    /// An epoch of a session, by default the newest, with its subagents. What is elsewhere is fetched.
    pub fn whole(&self, session: &Session, epoch: Option<u32>) -> Result<WholeSession> {
        let excerpt = self.excerpt(session, Window { epoch, ..Window::default() })?;
        let subagents = self.subagents(&excerpt.session)?;
        Syncer::new(self.workspace).fetch_bodies(&subagents)?;
        let read = |subagent| Archive::new(self.workspace).excerpt(subagent, Window::default());
        let subagent_transcripts = subagents.iter().map(read).collect::<Result<_, _>>()?;
        Ok(WholeSession { excerpt, subagent_transcripts })
    }

    fn excerpt(&self, session: &Session, window: Window) -> Result<Excerpt> {
        Syncer::new(self.workspace).fetch_bodies(slice::from_ref(session))?;
        Ok(Archive::new(self.workspace).excerpt(session, window)?)
    }

    /// The subagents of a session, each followed by its own.
    fn subagents(&self, session: &Session) -> Result<Vec<Session>> {
        let (sessions, mut found) = (self.store.sessions(self.access), Vec::new());
        let mut waiting = vec![session.clone()];
        while let Some(next) = waiting.pop() {
            // A session has one parent, so only the first can be met twice.
            let started = sessions.subagents(&next.id)?.into_iter().rev();
            waiting.extend(started.filter(|it| it.id != session.id));
            found.extend((next.id != session.id).then_some(next));
        }
        Ok(found)
    }
}
