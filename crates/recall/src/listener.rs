//! The agent that things are told to.

use keepwell_model::SessionId;
use keepwell_store::{FindingFilter, MemoryFilter};
use keepwell_workspace::Place;

use crate::Recall;

/// An agent at work, to whom things are told.
#[derive(Debug, Clone)]
pub struct Listener {
    /// Where it works.
    pub place: Place,
    /// Its name. Without one it gets no memory of the agent scope.
    pub agent: Option<String>,
    /// Its session, if that is known.
    pub session: Option<SessionId>,
    /// The client's id for it, if it is a subagent of that session.
    pub subagent: Option<String>,
}

impl Recall<'_> {
    /// The branch that an agent is on.
    pub(crate) fn branch(&self, listener: &Listener) -> Option<String> {
        listener.place.repository(self.workspace.machine())?.branch()
    }
}

impl Listener {
    /// The findings that it may be told: its project's, less those of the session that it has seen.
    pub(crate) fn findings(&self) -> FindingFilter<'_> {
        let except = self.session.as_ref().filter(|_| self.subagent.is_none());
        FindingFilter { project: Some(&self.place.project), except, ..FindingFilter::default() }
    }

    /// A subagent that it is about to start.
    pub(crate) fn for_subagent(&self) -> Self {
        Self { subagent: Some(String::new()), ..self.clone() }
    }
    /// The memories that apply to it: its project's and the global ones, and never another's.
    pub(crate) fn memories(&self) -> MemoryFilter {
        MemoryFilter {
            project: Some(self.place.project.clone()),
            outer: self.place.outer.clone(),
            agent: Some(self.agent.clone().unwrap_or_default()),
            tasks: true,
            ..MemoryFilter::default()
        }
    }
}
