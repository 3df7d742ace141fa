//! Listing projects, with their checkouts.

use std::collections::HashMap;
use std::path::PathBuf;

use keepwell_model::{ProjectId, Time};
use keepwell_store::{Access, Checkout, MemoryFilter, Project, SessionFilter};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Asker, Projects, Result};

/// A project, with how much is stored of it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ProjectSummary {
    /// The project.
    #[serde(flatten)]
    pub project: Project,
    /// How many sessions it has, subagents aside.
    pub sessions: usize,
    /// How many current memories it has.
    pub memories: usize,
    /// When a session of it was last active.
    pub active: Option<Time>,
    /// Where it has been seen on this machine.
    pub folders: Vec<PathBuf>,
    /// The same folders, and what they were before, each with why it belongs.
    pub checkouts: Vec<Checkout>,
    /// The projects that were merged into it.
    pub merged: Vec<ProjectId>,
    /// Whether it is switched off. Nothing of it is counted then.
    pub excluded: bool,
}

impl Projects<'_> {
    /// Every project, the most recently active first.
    pub fn list(&self) -> Result<Vec<ProjectSummary>> {
        let (projects, sessions) = (self.store.projects(), self.store.sessions(self.access));
        // The user must be able to see what to switch back on. An agent is not told of it.
        let listed = if *self.workspace.asker() == Asker::User { Access::ALL } else { self.access };
        let memories: HashMap<_, _> = self
            .store
            .memories(self.access)
            .projects(&MemoryFilter::default())?
            .into_iter()
            .collect();
        let mut summaries = HashMap::new();
        for project in projects.all(listed)? {
            let summary = ProjectSummary {
                sessions: 0,
                memories: memories.get(&Some(project.id.clone())).copied().unwrap_or(0),
                active: None,
                folders: Vec::new(),
                checkouts: Vec::new(),
                merged: Vec::new(),
                excluded: self.access.hidden_projects().contains(&project.id),
                project,
            };
            summaries.insert(summary.project.id.clone(), summary);
        }
        for session in sessions.list(
            &SessionFilter { top_level: true, ..SessionFilter::default() },
            0,
            usize::MAX,
        )? {
            if let Some(summary) = session.project.and_then(|id| summaries.get_mut(&id)) {
                summary.sessions += 1;
                summary.active = summary.active.max(session.updated);
            }
        }
        for (id, into) in projects.merged(listed)? {
            summaries.entry(into).and_modify(|summary| summary.merged.push(id));
        }
        let mut left = Vec::new();
        for checkout in self.store.checkouts().all()? {
            // A project that was only ever a checkout's first guess has nothing left to show.
            let is_empty = |it: &ProjectSummary| it.sessions + it.memories == 0 && !it.excluded;
            if checkout.project != checkout.identity
                && summaries.get(&checkout.identity).is_some_and(is_empty)
            {
                left.push(checkout.identity.clone());
            }
            if let Some(summary) = summaries.get_mut(&checkout.project) {
                summary.folders.extend(checkout.current.then(|| checkout.path.clone()));
                summary.checkouts.push(checkout);
            }
        }
        summaries.retain(|id, summary| !summary.checkouts.is_empty() || !left.contains(id));
        let mut summaries: Vec<_> = summaries.into_values().collect();
        summaries
            .sort_by(|a, b| b.active.cmp(&a.active).then_with(|| a.project.id.cmp(&b.project.id)));
        Ok(summaries)
    }
}
