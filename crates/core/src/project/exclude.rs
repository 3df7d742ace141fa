//! Switching a project off: nothing more of it is stored, and nothing stored is served.

use std::path::{Path, PathBuf};

use keepwell_model::ProjectId;
use serde_json::json;

use super::Locator;
use crate::{Error, Keepwell, Result};

/// What the `exclude` setting comes to.
#[derive(Debug, Default)]
pub(crate) struct Exclusions {
    /// Folders, with all that is below them.
    folders: Vec<PathBuf>,
    /// The projects that it names, and those known to be in its folders.
    pub(crate) projects: Vec<ProjectId>,
}

impl Exclusions {
    pub(crate) fn of(locator: &Locator<'_>) -> Result<Self> {
        let mut this = Self::default();
        for entry in &locator.config.exclude {
            let path = locator.machine.expand(Path::new(entry.trim()));
            let Ok(id) = entry.trim().parse();
            this.projects.push(locator.today(&ProjectId::from_remote(entry).unwrap_or(id))?);
            if path.has_root() {
                this.folders.extend(dunce::canonicalize(&path));
                this.folders.push(path);
            }
        }
        if !this.folders.is_empty() {
            for known in locator.store.projects().folders()? {
                if this.cover(&known.path) {
                    this.projects.push(locator.today(&known.project)?);
                }
            }
        }
        Ok(this)
    }

    pub(crate) fn cover(&self, folder: &Path) -> bool {
        self.folders.iter().any(|excluded| folder.starts_with(excluded))
    }
}

impl Keepwell {
    /// Switches off a project, given as for [`find_project`](Self::find_project) or by any folder.
    ///
    /// A folder outside a repository stands for everything below it.
    pub fn exclude(&mut self, given: &str) -> Result<ProjectId> {
        let project = self.project_to_switch(given)?;
        let mut entries = self.config.exclude.clone();
        if !entries.iter().any(|entry| entry == project.as_str()) {
            entries.push(project.to_string());
        }
        self.set_exclusions(entries)?;
        Ok(project)
    }

    /// Switches a project back on. The next ingest archives what was passed over.
    pub fn include(&mut self, given: &str) -> Result<ProjectId> {
        let mut entries = self.config.exclude.clone();
        let Ok(listed) = given.parse();
        let project = if entries.iter().any(|it| it == given) {
            listed
        } else {
            self.project_to_switch(given)?
        };
        let names = |entry: &str| self.project_to_switch(entry).is_ok_and(|it| it == project);
        entries.retain(|entry| entry != project.as_str() && !names(entry));
        if entries.len() == self.config.exclude.len() {
            return Err(Error::Invalid(format!("{project} is not on the list of exclusions")));
        }
        self.set_exclusions(entries)?;
        Ok(project)
    }

    /// The projects that are switched off.
    pub(crate) fn hidden_projects(&self) -> Result<Vec<ProjectId>> {
        Ok(Exclusions::of(&self.locator())?.projects)
    }

    /// Fails if a project is switched off.
    pub(crate) fn refuse_excluded(&self, project: Option<&ProjectId>) -> Result<()> {
        match project {
            Some(id) if self.hidden_projects()?.contains(id) => {
                Err(Error::Excluded(id.to_string()))
            }
            _ => Ok(()),
        }
    }

    fn project_to_switch(&self, given: &str) -> Result<ProjectId> {
        let folder = self.machine().expand(Path::new(given));
        if folder.has_root() || folder.is_dir() {
            // Registered, so that it stays excluded if its remote changes or its folder goes.
            return self.locator().register(&self.place(&folder)?);
        }
        match (self.find_project(given), ProjectId::from_remote(given)) {
            (Err(Error::NotFound { .. }), Some(unseen)) => Ok(unseen),
            (found, _) => Ok(found?.id),
        }
    }

    fn set_exclusions(&mut self, entries: Vec<String>) -> Result<()> {
        self.home.set("exclude", json!(entries))?;
        self.config.exclude = entries;
        Ok(())
    }
}
