//! Events: what has happened to memories, tasks and sessions, to be read or sent to webhooks.
//!
//! The store logs them without their text, which is looked up each time one is read. So what has
//! been purged or excluded since is in no event.

mod delivery;
mod webhooks;

use keepwell_model::{Body, MemoryId, Note, ProjectId, Revision, Time};
use keepwell_store::{Access, EventType, Logged};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::delivery::has_webhooks;
pub(crate) use self::webhooks::TASK;
pub use self::webhooks::{Webhook, WebhookTarget};
use crate::{Error, EventLog, Result, Session};

/// Something that happened.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Event {
    /// Its name, the same in every delivery of it.
    pub id: String,
    /// Its place in this store's log. Later events have higher ones.
    pub position: u64,
    /// What happened.
    #[serde(rename = "type")]
    pub kind: EventType,
    /// When this store learned of it.
    pub at: Time,
    /// The project that it happened in.
    pub project: Option<ProjectId>,
    /// What it happened to.
    pub data: EventData,
}

/// What an event happened to.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum EventData {
    /// A memory or a task, as the event left it.
    Memory {
        /// Its id.
        id: MemoryId,
        /// What it said.
        #[serde(flatten)]
        note: Box<Note>,
        /// Who made it so.
        revision: Revision,
    },
    /// A session, as it is now.
    Session(Box<Session>),
}

/// Which events are meant. The default is all of them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EventFilter {
    /// Only these, unless it is empty.
    pub types: Vec<EventType>,
    /// Only this project's.
    pub project: Option<ProjectId>,
}

impl EventFilter {
    /// The filter for some names, each of a type such as `task.completed` or a family such as `task`.
    pub fn named(names: &[impl AsRef<str>], project: Option<ProjectId>) -> Result<Self> {
        let mut types = Vec::new();
        for name in names {
            let name = name.as_ref().trim();
            let family = format!("{}.", name.trim_end_matches(".*").to_lowercase());
            let before = types.len();
            types.extend(EventType::ALL.iter().filter(|kind| kind.as_str().starts_with(&family)));
            if types.len() == before {
                types.push(name.parse::<EventType>().map_err(Error::from)?);
            }
        }
        types.sort_unstable();
        types.dedup();
        Ok(Self { types, project })
    }
}

/// A stretch of the log.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Events {
    /// The events, oldest first.
    pub results: Vec<Event>,
    /// The position to ask for the events after, to get those that follow.
    pub position: u64,
}

impl EventLog<'_> {
    /// Up to `limit` events: the first that come `after` a position, or without one the newest.
    pub fn list(&self, filter: &EventFilter, after: Option<u64>, limit: usize) -> Result<Events> {
        self.shown_by(self.access, filter, after, limit)
    }

    /// The same, of what `access` shows.
    fn shown_by(
        &self,
        access: &Access,
        filter: &EventFilter,
        after: Option<u64>,
        limit: usize,
    ) -> Result<Events> {
        let log = self.store.events();
        self.store.read(|| {
            let (mut results, mut position) = (Vec::new(), after.unwrap_or(u64::MAX));
            while results.len() < limit {
                let next = if after.is_some() { log.after(position) } else { log.before(position) };
                let Some(logged) = next? else { break };
                position = logged.num;
                results.extend(self.event(logged, filter, access)?);
            }
            if after.is_none() {
                results.reverse();
                position = log.last()?;
            }
            Ok(Events { results, position })
        })
    }

    /// A row of the log with its data, if it passes the filter.
    fn event(
        &self,
        logged: Logged,
        filter: &EventFilter,
        access: &Access,
    ) -> Result<Option<Event>> {
        let Logged { num, id, kind, at, revision, session } = logged;
        if !filter.types.is_empty() && !filter.types.contains(&kind) {
            return Ok(None);
        }
        let session =
            session.map(|num| self.store.sessions(access).by_num(num)).transpose()?.flatten();
        let version =
            revision.map(|id| self.store.revisions(access).get(id)).transpose()?.flatten();
        let (project, data) = match (session, version) {
            (Some(session), _) => (session.project.clone(), EventData::Session(session.into())),
            (_, Some(version)) => {
                let Body::Memory(note) = version.body else { return Ok(None) };
                // The revision names its project as that was called then.
                let now = self.store.memories(access).get(version.record)?;
                let (id, revision) = (version.record, version.revision);
                let data = EventData::Memory { id, note: note.into(), revision };
                (now.and_then(|memory| memory.note.project), data)
            }
            _ => return Ok(None),
        };
        let passes = filter.project.is_none() || filter.project == project;
        Ok(passes.then_some(Event { id, position: num, kind, at, project, data }))
    }
}
