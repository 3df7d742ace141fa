//! What the `exclude` setting comes to: projects, folders, and folders within a repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use keepwell_editors::Machine;
use keepwell_model::ProjectId;
use keepwell_model::path::resolve;
use keepwell_store::{Access, Checkout, Exclusions, Reason, Result, Store};

use crate::git::Repository;
use crate::locate::{Locator, real};
use crate::worktrees::{Candidates, Origin};
use crate::{Place, Traces};

/// Stands between a project and a folder from its top, in an entry that holds for any checkout.
pub(crate) const PART: char = '#';

/// What is switched off.
pub struct Excluded {
    /// The projects, by every id that they have had.
    projects: Vec<ProjectId>,
    /// Folders, with all that is below them.
    folders: Vec<PathBuf>,
    /// Folders from the top of a project, in whichever checkout.
    parts: Vec<(ProjectId, PathBuf)>,
    machine: Machine,
    remote: Option<String>,
    /// A connection of its own, since the threads of an ingest ask, and the places found so far.
    lookups: Option<Mutex<(Store, HashMap<PathBuf, Place>)>>,
}

impl Excluded {
    pub(crate) fn new(entries: &[String], locator: Locator<'_>) -> Result<Self> {
        let Locator { store, machine, remote } = locator;
        let mut this = Self {
            projects: Vec::new(),
            folders: Vec::new(),
            parts: Vec::new(),
            machine: machine.clone(),
            remote: remote.map(Into::into),
            lookups: None,
        };
        if entries.is_empty() {
            return Ok(this);
        }
        this.lookups = Some(Mutex::new((store.reopen()?, HashMap::new())));
        for entry in entries.iter().map(|entry| entry.trim()) {
            if let Some((project, part)) = entry.split_once(PART)
                && !machine.expand(entry.as_ref()).has_root()
            {
                let Ok(project) = project.parse();
                this.parts.push((store.projects().today(&project)?, part.into()));
                continue;
            }
            let Ok(id) = entry.parse();
            this.projects.push(locator.named(entry).unwrap_or(id));
            let path = resolve("", &machine.expand(entry.as_ref()).to_string_lossy());
            if path.has_root() {
                this.folders.extend([real(&path), path]);
            }
        }
        this.folders.dedup();

        let checkouts = store.checkouts().all()?;
        for folder in &this.folders {
            let within = checkouts.iter().filter(|it| it.current && it.path.starts_with(folder));
            this.projects.extend(within.map(|it| it.project.clone()));
            let around = checkouts.iter().filter(|it| it.current && it.reason != Reason::Folder);
            let part = |it: &Checkout| {
                Some((it.project.clone(), folder.strip_prefix(&it.path).ok()?.into()))
            };
            this.parts.extend(around.filter_map(part).next_back());
        }
        for (project, part) in &this.parts {
            let own = checkouts.iter().filter(|it| it.project == *project);
            this.folders.extend(own.map(|it| it.path.join(part)));
        }
        let projects = store.projects();
        let paths =
            projects.all(Access::ALL)?.into_iter().map(|it| it.id).filter(|id| id.is_path());
        let below: Vec<_> = paths.filter(|id| this.has_folder(&resolve("", id.as_str()))).collect();
        let today: Vec<_> =
            this.projects.iter().map(|id| projects.today(id)).collect::<Result<_, _>>()?;
        let former =
            projects.merged(Access::ALL)?.into_iter().filter(|(_, into)| today.contains(into));
        this.projects.extend(former.map(|(id, _)| id).chain(below).collect::<Vec<_>>());
        this.projects.extend(today);
        this.projects.sort();
        this.projects.dedup();
        Ok(this)
    }

    /// What is left for the user to see.
    pub fn access(&self) -> Access {
        Access::user(self.projects.clone(), self.folders.clone())
    }

    /// Whether one of the projects goes by this name.
    pub fn has_name(&self, name: &str) -> bool {
        self.projects.iter().any(|id| id.last_part().eq_ignore_ascii_case(name))
    }

    /// Whether a place is switched off. A folder that is gone is, if it was likely a worktree of
    /// something that is.
    pub(crate) fn covers(
        &self,
        locator: Locator<'_>,
        place: &Place,
        traces: &Traces,
    ) -> Result<bool> {
        Ok(!self.is_empty()
            && self.has(&self.traced(locator, place.clone(), traces)?, &place.folder))
    }

    fn traced(&self, locator: Locator<'_>, mut place: Place, traces: &Traces) -> Result<Place> {
        if place.identity.is_path() && !place.top.exists() {
            let known = locator.store.checkouts().current()?.into_iter();
            let mut candidates =
                Candidates::new(&self.machine, known.map(|it| (it.project, it.path)));
            self.projects
                .iter()
                .filter(|id| !id.is_path())
                .for_each(|id| candidates.add(id.clone()));
            if let Origin::Known(project, _) = candidates.origin(&place.top, traces) {
                place.outer.push(project);
            }
        }
        Ok(place)
    }

    /// Whether `path`, in the checkout of `place`, is switched off.
    fn has(&self, place: &Place, path: &Path) -> bool {
        let before = place.before.iter().map(|it| &it.project);
        let mut projects = [&place.project].into_iter().chain(&place.outer).chain(before);
        let within = path.strip_prefix(&place.top).unwrap_or(path);
        let has_part =
            |id| self.parts.iter().any(|(of, part)| of == id && within.starts_with(part));
        self.has_folder(path) || projects.any(|id| self.projects.contains(id) || has_part(id))
    }

    fn has_folder(&self, path: &Path) -> bool {
        self.folders.iter().any(|folder| path.starts_with(folder))
    }
}

impl Exclusions for Excluded {
    fn is_empty(&self) -> bool {
        self.lookups.is_none()
    }

    fn covers_project(&self, project: &ProjectId) -> bool {
        self.projects.contains(project)
            || project.is_path() && self.has_folder(&resolve("", project.as_str()))
    }

    fn covers_path(&self, cwd: &str, path: &str) -> Result<bool> {
        let path = real(&resolve(cwd, &self.machine.expand(path.as_ref()).to_string_lossy()));
        let Some(lookups) = self.lookups.as_ref().filter(|_| path.has_root()) else {
            return Ok(false);
        };
        let (store, places) = &mut *lookups.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = match Repository::around(&path, &self.machine) {
            Some(repository) if path.exists() => repository.top,
            None if path.is_file() => path.parent().unwrap_or(&path),
            _ => &path,
        };
        if !places.contains_key(folder) {
            let locator = Locator { store, machine: &self.machine, remote: self.remote.as_deref() };
            let place = self.traced(locator, locator.place(folder, None)?, &Traces::default())?;
            places.insert(folder.to_owned(), place);
        }
        Ok(self.has(&places[folder], &path))
    }
}
