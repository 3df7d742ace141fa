//! What was learned, decided and worked on, in the order in which it happened.

use std::cmp::Reverse;

use keepwell_archive::Archive;
use keepwell_model::{Kind, Memory, Time};
use keepwell_store::{MemoryFilter, Session, SessionFilter};
use keepwell_workspace::{Page, Paging};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Memories, Result};

/// One entry of a timeline.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Milestone {
    /// When a memory was first saved, or a session last active.
    pub at: Option<Time>,
    /// What happened.
    #[serde(flatten)]
    pub what: Happening,
}

/// What an entry of a timeline is. A memory may since have been replaced; its revision says so.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Happening {
    /// A memory was saved.
    Memory(Box<Memory>),
    /// A decision was made.
    Decision(Box<Memory>),
    /// A task was added.
    Task(Box<Memory>),
    /// A session took place.
    Session(Box<Session>),
}

impl Memories<'_> {
    /// The memories, decisions, tasks and sessions of a filter's project and times.
    ///
    /// Pages count back from the present, and each runs from its oldest entry to its newest.
    pub fn timeline(&self, filter: &SessionFilter, paging: Paging) -> Result<Page<Milestone>> {
        let sessions = SessionFilter { top_level: true, shared: true, ..filter.clone() };
        let memories = MemoryFilter {
            project: filter.project.clone(),
            history: true,
            tasks: true,
            ..MemoryFilter::default()
        };
        let reach = paging.offset.saturating_add(paging.limit);
        let sessions = Archive::new(self.workspace).sessions(&sessions, Paging::first(reach))?;
        let (memories, saved) = self.store.memories(self.access).saved_between(
            &memories,
            filter.since,
            filter.until,
            reach,
        )?;

        let of_memory = |memory: Memory| Milestone {
            at: Some(memory.created),
            what: match memory.note.kind {
                Kind::Decision => Happening::Decision(memory.into()),
                Kind::Task => Happening::Task(memory.into()),
                _ => Happening::Memory(memory.into()),
            },
        };
        let of_session = |session: Session| Milestone {
            at: session.updated,
            what: Happening::Session(session.into()),
        };
        let mut moments: Vec<_> = memories
            .into_iter()
            .map(of_memory)
            .chain(sessions.results.into_iter().map(of_session))
            .collect();
        moments.sort_by_key(|moment| Reverse(moment.at));
        let mut page = paging.of(moments).results;
        page.reverse();
        Ok(paging.page(page, saved + sessions.meta.total))
    }
}
