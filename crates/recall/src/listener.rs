//! The agent that things are told to.

use keepwell_model::SessionId;
use keepwell_store::MemoryFilter;
use keepwell_workspace::Place;

/// An agent at work, to whom things are told.
#[derive(Debug, Clone)]
pub struct Listener {
    /// Where it works.
    pub place: Place,
    /// Its name. Without one it gets no memory of the agent scope.
    pub agent: Option<String>,
    /// Its session, if that is known.
    pub session: Option<SessionId>,
}

impl Listener {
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
