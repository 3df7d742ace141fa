//! Listing, naming and merging projects.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use keepwell_model::{Name, ProjectId, Time};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Backup, Error, Keepwell, MemoryFilter, Project, Result, SessionFilter};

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
    /// Whether it is switched off.
    pub excluded: bool,
}

impl Keepwell {
    /// Every project, the most recently active first.
    pub fn projects(&self) -> Result<Vec<ProjectSummary>> {
        let (projects, sessions, hidden) =
            (self.store.projects(), self.store.sessions(), self.hidden_projects()?);
        let memories: HashMap<_, _> =
            self.store.memories().projects(&MemoryFilter::default())?.into_iter().collect();
        let mut summaries = HashMap::new();
        for project in projects.all()? {
            let summary = ProjectSummary {
                sessions: 0,
                memories: memories.get(&Some(project.id.clone())).copied().unwrap_or(0),
                active: None,
                folders: Vec::new(),
                excluded: hidden.contains(&project.id),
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
        for folder in projects.folders()? {
            if let Some(summary) = summaries.get_mut(&self.locator().today(&folder.project)?) {
                summary.folders.push(folder.path);
            }
        }
        let mut summaries: Vec<_> = summaries.into_values().collect();
        summaries
            .sort_by(|a, b| b.active.cmp(&a.active).then_with(|| a.project.id.cmp(&b.project.id)));
        Ok(summaries)
    }

    /// Makes the project of a folder known before anything is stored of it.
    pub fn register_project(&self, folder: &Path, name: Option<&Name>) -> Result<Project> {
        let place = self.place(folder)?;
        place.folder.read_dir().map_err(Error::on(folder))?;
        self.store.write(|| {
            let id = self.settle(&place)?;
            name.map_or_else(
                || self.find_project(id.as_str()),
                |name| self.rename_project(&id, name),
            )
        })
    }

    /// Changes what a project is called on this machine. Its id stays.
    pub fn rename_project(&self, id: &ProjectId, name: &Name) -> Result<Project> {
        let (projects, name) = (self.store.projects(), self.redactor.text(name.as_str()));
        if let Some(holder) =
            projects.all()?.iter().find(|it| it.id != *id && it.name.eq_ignore_ascii_case(&name))
        {
            return Err(Error::Invalid(format!("{name:?} is the name of {}", holder.id)));
        }
        projects.rename(id, &name)?;
        self.find_project(id.as_str())
    }

    /// Makes all of the project `from` belong to `into`, now and from now on.
    ///
    /// The way back is the backup that is taken first.
    pub fn merge_projects(&self, from: &ProjectId, into: &ProjectId) -> Result<Backup> {
        let (from, into) =
            (self.find_project(from.as_str())?.id, self.find_project(into.as_str())?.id);
        if from == into {
            return Err(Error::Invalid("that is one project, not two".into()));
        }
        [&from, &into].into_iter().try_for_each(|id| self.refuse_excluded(Some(id)))?;
        let backup = self.backup(None, None)?;
        self.store.projects().merge(&from, &into)?;
        Ok(backup)
    }
}
