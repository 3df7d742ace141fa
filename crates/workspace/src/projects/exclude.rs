//! Switching a project or a folder off: nothing more of it is stored, and nothing stored is served.

use std::fmt;
use std::path::{Path, PathBuf};

use keepwell_model::ProjectId;
use serde_json::json;

use crate::exclusions::PART;
use crate::{Config, Error, Excluded, Place, Projects, Result, Workspace};

/// The exclusions that the store was last brought into line with, one to a line.
const APPLIED: &str = "exclusions";

/// An entry of the `exclude` setting.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Exclusion {
    /// A project. One that is a plain folder stands for everything below it.
    Project(ProjectId),
    /// A folder within a repository.
    Folder(PathBuf),
}

impl fmt::Display for Exclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Project(project) => project.fmt(f),
            Self::Folder(folder) => folder.display().fmt(f),
        }
    }
}

impl Projects<'_> {
    /// Switches off a project, given as for [`find`](Self::find), or a folder.
    pub fn exclude(workspace: &mut Workspace, given: &str) -> Result<Exclusion> {
        let projects = Projects::new(workspace);
        let (exclusion, place) = projects.exclusion(given)?;
        if let Some(place) = place {
            // Known, so that it stays excluded if its remote changes or its folder goes.
            projects.filer().checkout(projects.store, &place)?;
        }
        let (mut entries, entry) = (workspace.config().exclude.clone(), exclusion.to_string());
        entries.extend((!entries.contains(&entry)).then_some(entry));
        set_exclusions(workspace, entries).map(|()| exclusion)
    }

    /// Switches it back on. The next ingest archives what was passed over.
    pub fn include(workspace: &mut Workspace, given: &str) -> Result<String> {
        let (projects, mut entries) =
            (Projects::new(workspace), workspace.config().exclude.clone());
        let entry = |given: &str| projects.exclusion(given).map(|(it, _)| it.to_string());
        let wanted =
            if entries.iter().any(|it| it == given) { given.into() } else { entry(given)? };
        let portable = projects.portable_exclusion(&wanted)?;
        entries.retain(|it| {
            *it != wanted && *it != portable && !entry(it).is_ok_and(|it| it == wanted)
        });
        if entries.len() == workspace.config().exclude.len() {
            return Err(Error::NotExcluded(wanted));
        }
        set_exclusions(workspace, entries).map(|()| wanted)
    }

    /// An entry of the setting as it holds on another machine, whose checkouts and home are elsewhere.
    pub fn portable_exclusion(&self, entry: &str) -> Result<String> {
        let path = self.home.machine().expand(Path::new(entry.trim()));
        let below = |top: &Path| {
            let names = path.strip_prefix(top).ok().filter(|_| path.has_root())?.iter();
            Some(names.map(|name| name.to_string_lossy()).collect::<Vec<_>>().join("/"))
        };
        let checkouts = self.store.checkouts().current()?;
        let around =
            checkouts.iter().filter(|it| !it.project.is_path() && path.starts_with(&it.path));
        let checkout = around.max_by_key(|it| it.path.as_os_str().len());
        // The top of a checkout stands for the repositories below it too, so it stays a folder.
        let part = checkout.and_then(|it| Some((it, below(&it.path).filter(|it| !it.is_empty())?)));
        Ok(match (part, below(&self.home.machine().home)) {
            (Some((checkout, part)), _) => format!("{}{PART}{part}", checkout.project),
            (None, Some(below)) => format!("~/{below}"),
            (None, None) => entry.into(),
        })
    }

    /// What one exclusion covers by itself.
    pub fn covered_by(&self, exclusion: &Exclusion) -> Result<Excluded> {
        Ok(Excluded::new(&[exclusion.to_string()], self.workspace.locator())?)
    }

    /// What the exclusions cover that the store has not been brought into line with yet.
    pub fn newly_excluded(&self) -> Result<Excluded> {
        let applied = self.store.meta::<String>(APPLIED)?.unwrap_or_default();
        let mut entries = self.workspace.config().exclude.clone();
        entries.retain(|entry| applied.lines().all(|old| old != entry));
        Ok(Excluded::new(&entries, self.workspace.locator())?)
    }

    /// Brings the store into line with the exclusions, if they have changed since it last was.
    pub fn apply_exclusions(&self) -> Result<()> {
        let entries = &self.workspace.config().exclude;
        let (applied, wanted) =
            (self.store.meta::<String>(APPLIED)?.unwrap_or_default(), entries.join("\n"));
        if applied != wanted {
            let lifted = applied.lines().any(|old| !entries.iter().any(|it| it == old));
            tracing::info!(entries = entries.len(), lifted, "the exclusions have changed");
            self.store.withholding().reconsider(self.workspace.admission(), lifted)?;
            self.store.set_meta(APPLIED, &wanted)?;
            self.home.copy_exclusions()?;
        }
        Ok(())
    }

    /// What the user means by a name or a folder, with its place if it is a folder.
    fn exclusion(&self, given: &str) -> Result<(Exclusion, Option<Place>)> {
        let folder = self.home.machine().expand(Path::new(given));
        if folder.is_dir()
            || keepwell_model::path::resolve("", &folder.to_string_lossy()).has_root()
        {
            let place = self.follow(&self.place(&folder)?)?;
            let exclusion = match place.folder == place.top {
                true => Exclusion::Project(place.project.clone()),
                false => Exclusion::Folder(place.folder.clone()),
            };
            return Ok((exclusion, Some(place)));
        }
        let project = match (self.find(given), self.workspace.locator().named(given)) {
            (Err(Error::Missing(_)), Some(unseen)) => unseen,
            (found, _) => found?.id,
        };
        Ok((Exclusion::Project(project), None))
    }
}

fn set_exclusions(workspace: &mut Workspace, exclude: Vec<String>) -> Result<()> {
    workspace.home().set("exclude", json!(exclude))?;
    workspace.reload(Config { exclude, ..workspace.config().clone() })?;
    Projects::new(workspace).apply_exclusions()
}
