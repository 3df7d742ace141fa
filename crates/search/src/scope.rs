//! Which entries a request is about.

use std::ops::Range;

use keepwell_model::ProjectId;
use keepwell_store::{Outline, Store};

use crate::entry::{Entry, Owner, Source};
use crate::request::Request;
use crate::{Result, entry};

/// How much a byte from a tool adds to the length of its session, beside a byte of prose.
const TOOL_BYTE: f32 = 0.2;

/// Where an entry lies, if it passes a request's filters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// In the project that was asked about.
    Here,
    /// In another: it is counted, but not shown.
    Elsewhere,
}

/// What ranking needs to know of a session that passes the filters.
#[derive(Clone, Copy)]
struct Session {
    place: Place,
    length: f32,
    timely: bool,
    is_work: bool,
}

/// A request's filters, in the terms of the index. The store has the last word on memories.
pub(crate) struct Scope<'a> {
    request: &'a Request<'a>,
    /// By their numbers.
    sessions: Vec<Option<Session>>,
    /// Whether the query speaks of certain days.
    dated: bool,
    pub(crate) session_count: usize,
    mean_length: f32,
    minutes: Option<Range<u32>>,
    tool: Option<u32>,
    /// Those of the memories that are here: the project, and those around it. Empty for all.
    projects: Vec<u32>,
    hidden: Vec<u32>,
}

impl<'a> Scope<'a> {
    pub(crate) fn of(request: &'a Request<'a>, store: &Store) -> Result<Self> {
        let days = request.mention.map(|mention| &mention.days);
        let outlines = match &request.sessions {
            Some(filter) => store.sessions(request.access).outlines(filter)?,
            None => Vec::new(),
        };
        let length = |session: &Outline| {
            1.0 + session.prose_bytes as f32 + TOOL_BYTE * session.tool_bytes as f32
        };
        let slots = outlines.iter().map(|session| session.num.0 as usize + 1).max();
        let mut sessions = vec![None; slots.unwrap_or(0)];
        for session in &outlines {
            let place = if session.in_project { Place::Here } else { Place::Elsewhere };
            let timely = days.is_some_and(|days| {
                session.updated >= Some(days.start) && session.started < Some(days.end)
            });
            sessions[session.num.0 as usize] = Some(Session {
                place,
                length: length(session),
                timely,
                is_work: session.tool_bytes > 0,
            });
        }
        let bounded =
            request.sessions.iter().find(|filter| filter.since.or(filter.until).is_some());
        let tag = |project: &ProjectId| entry::tag(project.as_str());
        Ok(Self {
            request,
            sessions,
            dated: days.is_some(),
            session_count: outlines.len(),
            mean_length: outlines.iter().map(length).sum::<f32>() / outlines.len().max(1) as f32,
            minutes: bounded.map(|filter| {
                filter.since.map_or(0, entry::minute)..filter.until.map_or(u32::MAX, entry::minute)
            }),
            tool: request.query.tool.as_deref().map(entry::tag),
            projects: request
                .memories
                .iter()
                .flat_map(|it| it.project.iter().chain(&it.outer))
                .map(tag)
                .collect(),
            hidden: request.access.hidden_projects().iter().map(tag).collect(),
        })
    }

    /// Where an entry lies, unless it is filtered out. Most are decided by their `source` alone.
    #[inline]
    pub(crate) fn place(&self, source: Source, entry: impl FnOnce() -> Entry) -> Option<Place> {
        let Some(role) = source.role() else { return self.place_of_memory(entry) };
        let place = self.session(source.owner())?.place;
        if !self.request.query.roles.is_empty() && !self.request.query.roles.contains(&role) {
            return None;
        }
        if self.tool.is_none() && self.minutes.is_none() {
            return Some(place);
        }
        let Entry { minute, tag, .. } = entry();
        let in_time =
            minute == 0 || self.minutes.as_ref().is_none_or(|range| range.contains(&minute));
        (in_time && self.tool.is_none_or(|tool| tool == tag)).then_some(place)
    }

    /// The length of a session, where 1 is the mean.
    pub(crate) fn relative_length(&self, owner: Owner) -> f32 {
        self.session(owner).map_or(1.0, |session| session.length / self.mean_length)
    }

    /// Whether an owner is a session in which tools were used.
    pub(crate) fn is_work(&self, owner: Owner) -> bool {
        !owner.is_memory() && self.session(owner).is_some_and(|session| session.is_work)
    }

    /// Whether an owner belongs to the days that the query speaks of. A memory holds on any day.
    pub(crate) fn is_timely(&self, owner: Owner) -> bool {
        self.dated
            && (owner.is_memory() || self.session(owner).is_some_and(|session| session.timely))
    }

    fn session(&self, owner: Owner) -> Option<Session> {
        *self.sessions.get(owner.num() as usize)?
    }

    fn place_of_memory(&self, entry: impl FnOnce() -> Entry) -> Option<Place> {
        self.request.memories.as_ref()?;
        if self.projects.is_empty() && self.hidden.is_empty() {
            return Some(Place::Here);
        }
        match entry().tag {
            tag if self.hidden.contains(&tag) => None,
            tag if tag == 0 || self.projects.is_empty() || self.projects.contains(&tag) => {
                Some(Place::Here)
            }
            _ => Some(Place::Elsewhere),
        }
    }
}
