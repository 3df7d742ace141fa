//! Reading a session as a person does: a page at a time, in brief, or whole.

mod page;
mod steps;
mod summary;

use std::ops::Range;

use keepwell_archive::{Archive, Excerpt, Window};
use keepwell_store::{Holding, Session};
use keepwell_sync::Syncer;
use serde::Serialize;

pub use self::page::{Entry, Matches, Position, ShownTurn, Transcript, TranscriptQuery};
pub use self::summary::{ChangedFile, Summary};
use crate::{Reader, Result};

const ALL_TURNS: Range<u32> = 1..u32::MAX;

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
        let excerpt = self.excerpt(session, Window { epoch, ..Window::default() }, ALL_TURNS)?;
        let subagents = self.subagents(&excerpt.session)?;
        let read = |subagent| self.excerpt(subagent, Window::default(), ALL_TURNS);
        let subagent_transcripts = subagents.iter().map(read).collect::<Result<_, _>>()?;
        Ok(WholeSession { excerpt, subagent_transcripts })
    }

    /// Reads a window once the turns that are `needed` have been fetched, or could not be.
    pub(crate) fn excerpt(
        &self,
        session: &Session,
        window: Window,
        needed: Range<u32>,
    ) -> Result<Excerpt> {
        let fetched = Syncer::new(self.workspace).fetch_turns(session, needed);
        let excerpt = Archive::new(self.workspace).excerpt(session, window);
        if session.holding != Holding::Conversation || excerpt.is_err() {
            fetched?;
        }
        Ok(excerpt?)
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
