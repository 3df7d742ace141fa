//! Which project a folder belongs to.
//!
//! A project is its git remote, else its root commit, else its path. Folders in which something
//! was stored are remembered. That keeps a project whole when its repository gains or changes a
//! remote, and places the sessions of a folder that has since been deleted.

mod exclude;
pub(crate) mod git;
mod registry;

use std::path::{self, Path, PathBuf};

use keepwell_model::ProjectId;
use keepwell_store::{Folder, Store};

pub(crate) use self::exclude::Exclusions;
use self::git::Repository;
pub use self::registry::ProjectSummary;
use crate::{Config, Error, Keepwell, Machine, Project, Result};

/// A folder in the home that is never made, so that no file is found in it.
const NOWHERE: &str = "nowhere";

/// A folder that someone works in, and the project that it belongs to.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The folder.
    pub folder: PathBuf,
    /// The top of its repository, or outside one the folder itself.
    pub top: PathBuf,
    /// Its project, which the store may not know yet.
    pub project: ProjectId,
    /// Whether it is in a git repository.
    pub in_repository: bool,
    /// Whether nothing may be stored of it or served to it.
    pub excluded: bool,
    /// What the folder itself says, before any merging of projects.
    identity: ProjectId,
}

impl Keepwell {
    /// The project of a folder.
    pub fn place(&self, folder: &Path) -> Result<Place> {
        self.home.owner_only("look at its folders")?;
        let folder = self.machine().expand(folder);
        self.locator().place(&path::absolute(&folder).map_err(Error::on(&folder))?, None)
    }

    /// Where a caller stands who names a project, or none, instead of working in a folder.
    ///
    /// That is a folder of the project, if this machine has one, and else a place without files.
    pub fn place_of(&self, project: Option<&ProjectId>) -> Result<Place> {
        let (locator, nowhere) = (self.locator(), self.home.path().join(NOWHERE));
        let project =
            project.map_or_else(|| Ok(ProjectId::from_path(&nowhere)), |id| locator.today(id))?;
        for folder in self.store.projects().folders()? {
            if locator.today(&folder.project)? == project && folder.path.is_dir() {
                let place = self.place(&folder.path)?;
                if place.project == project {
                    return Ok(place);
                }
            }
        }
        Ok(Place {
            folder: nowhere.clone(),
            top: nowhere,
            in_repository: false,
            excluded: self.hidden_projects()?.contains(&project),
            identity: project.clone(),
            project,
        })
    }

    /// Like [`place_of`](Self::place_of), for a project as [`find_project`](Self::find_project)
    /// takes it. One that the store does not know yet can be named by its remote.
    pub fn place_named(&self, project: Option<&str>) -> Result<Place> {
        let Some(given) = project else { return self.place_of(None) };
        let is_bare =
            given.split_once('/').is_some_and(|(host, _)| host.trim_matches('.').contains('.'));
        let new = ProjectId::from_remote(given)
            .or_else(|| ProjectId::from_remote(&format!("https://{given}")).filter(|_| is_bare));
        match (self.find_project(given), new) {
            (Err(Error::NotFound { .. }), Some(new)) => self.place_of(Some(&new)),
            (known, _) => self.place_of(Some(&known?.id)),
        }
    }

    /// Whether a place is that of a caller who named no project.
    pub(crate) fn is_nowhere(&self, place: &Place) -> bool {
        place.project == ProjectId::from_path(&self.home.path().join(NOWHERE))
    }

    /// The branch that is checked out at a place.
    pub fn branch(&self, place: &Place) -> Option<String> {
        self.repository(place)?.branch()
    }

    /// The project with this name, id, remote or folder.
    pub fn find_project(&self, given: &str) -> Result<Project> {
        let (projects, name) = (self.store.projects(), given.trim());
        let Ok(id) = name.parse();
        if let Some(project) = projects.get(&ProjectId::from_remote(name).unwrap_or(id))? {
            return Ok(project);
        }
        let all = projects.all()?;
        let named: Vec<_> = all.iter().filter(|it| it.name.eq_ignore_ascii_case(name)).collect();
        let folder = self.machine().expand(Path::new(name));
        match named[..] {
            [only] => Ok(only.clone()),
            [] => {
                let is_folder = self.home.member().is_none() && folder.is_dir();
                let place = is_folder.then(|| self.place(&folder)).transpose()?;
                let known = place.map(|place| projects.get(&place.project)).transpose()?;
                let names = all.iter().map(|project| project.name.as_str());
                known.flatten().ok_or_else(|| Error::not_found("project", name, names))
            }
            _ => Err(Error::Ambiguous {
                given: name.to_owned(),
                candidates: named.iter().map(|project| project.id.to_string()).collect(),
            }),
        }
    }

    /// The projects that are not excluded, by name.
    pub fn project_names(&self) -> Result<Vec<Project>> {
        let (mut projects, hidden) = (self.store.projects().all()?, self.hidden_projects()?);
        projects.retain(|project| !hidden.contains(&project.id));
        Ok(projects)
    }

    /// What people call a project.
    pub fn project_name(&self, id: &ProjectId) -> Result<String> {
        Ok(self.store.projects().get(id)?.map_or_else(|| id.last_part().into(), |it| it.name))
    }

    /// Makes a place's project known, before anything of it is stored. An excluded one is refused.
    pub(crate) fn settle(&self, place: &Place) -> Result<ProjectId> {
        if place.excluded {
            return Err(Error::Excluded(place.project.to_string()));
        }
        if self.is_nowhere(place) {
            return Err(Error::Invalid("this belongs to a project, and none is named".into()));
        }
        if place.top == self.home.path().join(NOWHERE) {
            return Ok(self
                .store
                .projects()
                .register(&place.project, place.project.last_part())?);
        }
        self.locator().register(place)
    }

    pub(crate) fn repository<'a>(&'a self, place: &'a Place) -> Option<Repository<'a>> {
        place.in_repository.then(|| Repository { top: &place.top, machine: self.machine() })
    }

    pub(crate) fn locator(&self) -> Locator<'_> {
        Locator { store: &self.store, config: &self.config, machine: self.machine() }
    }
}

/// Places folders, through any connection to the store.
#[derive(Clone, Copy)]
pub(crate) struct Locator<'a> {
    pub(crate) store: &'a Store,
    pub(crate) config: &'a Config,
    pub(crate) machine: &'a Machine,
}

impl Locator<'_> {
    /// Places a folder, which may be gone or on another machine; `remote` is what it then had.
    pub(crate) fn place(&self, folder: &Path, remote: Option<&str>) -> Result<Place> {
        let real = folder.has_root().then(|| dunce::canonicalize(folder).ok()).flatten();
        let gone = if real.is_none() { self.recall(folder, remote)? } else { None };
        let folder = real.unwrap_or_else(|| folder.to_owned());
        let repository = Repository::around(&folder, self.machine).filter(|_| gone.is_none());
        let (top, identity) = match (gone, repository) {
            (Some(known), _) => known,
            (None, Some(repository)) => (repository.top.to_owned(), self.follow(repository)?),
            (None, None) => {
                let named = remote.and_then(ProjectId::from_remote);
                (folder.clone(), named.unwrap_or_else(|| ProjectId::from_path(&folder)))
            }
        };
        let project = self.today(&identity)?;
        let exclusions = Exclusions::of(self)?;
        Ok(Place {
            excluded: exclusions.projects.contains(&project) || exclusions.cover(&folder),
            in_repository: repository.is_some(),
            folder,
            top,
            project,
            identity,
        })
    }

    /// Remembers a place, and gives its project.
    pub(crate) fn register(&self, place: &Place) -> Result<ProjectId> {
        let Place { top, identity, .. } = place;
        let projects = self.store.projects();
        let name =
            if identity.root_commit().is_some() { &ProjectId::from_path(top) } else { identity };
        let project = projects.register(identity, name.last_part())?;
        let known = projects.folder(top)?.filter(|known| known.project == *identity);
        if known.is_none_or(|known| known.anchor.is_none() && place.in_repository) {
            let repository =
                place.in_repository.then_some(Repository { top, machine: self.machine });
            let anchor = repository.and_then(|repository| repository.head());
            projects.set_folder(&Folder {
                path: top.clone(),
                project: identity.clone(),
                anchor,
            })?;
        }
        Ok(project)
    }

    /// The id that stands for a project today.
    pub(crate) fn today(&self, id: &ProjectId) -> Result<ProjectId> {
        Ok(self.store.projects().get(id)?.map_or_else(|| id.clone(), |project| project.id))
    }

    /// The top folder and project that a missing folder had.
    fn recall(&self, folder: &Path, remote: Option<&str>) -> Result<Option<(PathBuf, ProjectId)>> {
        for top in folder.ancestors().take_while(|top| !top.exists()) {
            let known = self.store.projects().folder(top)?;
            if let Some(known) = known.filter(|known| !known.project.is_path()) {
                return Ok(Some((known.path, known.project)));
            }
        }
        Ok(remote.and_then(ProjectId::from_remote).map(|project| (folder.to_owned(), project)))
    }

    /// What a repository says it is. If that has changed, what it was is carried over.
    fn follow(&self, repository: Repository<'_>) -> Result<ProjectId> {
        let projects = self.store.projects();
        let before = projects.folder(repository.top)?;
        let identity = self.identify(repository, before.as_ref());
        let Some(before) = before.filter(|before| before.project != identity) else {
            return Ok(identity);
        };
        let same_history = before.anchor.as_ref().is_none_or(|commit| repository.has(commit));
        let carried = same_history && !self.still_in_use(&before, repository)?;
        self.store.write(|| {
            let old = projects.get(&before.project)?;
            let name = old.as_ref().filter(|_| identity.root_commit().is_some());
            let new =
                projects.register(&identity, name.map_or(identity.last_part(), |it| &it.name))?;
            if let Some(old) = old.filter(|old| carried && old.id != new) {
                projects.merge(&old.id, &new)?;
            }
            projects.set_folder(&Folder {
                project: identity.clone(),
                anchor: repository.head(),
                ..before
            })
        })?;
        Ok(identity)
    }

    fn identify(&self, repository: Repository<'_>, before: Option<&Folder>) -> ProjectId {
        let before = before.map(|before| &before.project);
        let rooted = || {
            let known = before.and_then(ProjectId::root_commit).filter(|root| repository.has(root));
            let root = known.map(str::to_owned).or_else(|| repository.root_commit())?;
            Some(ProjectId::from_root_commit(&root))
        };
        // Where git is missing or refuses, the repository is taken to be what it was.
        let unanswered = || before.filter(|_| repository.common_dir().is_none()).cloned();
        repository
            .remote(self.config.project.remote.as_deref())
            .or_else(rooted)
            .or_else(unanswered)
            .unwrap_or_else(|| ProjectId::from_path(repository.top))
    }

    /// Whether another clone keeps the remote that this one has left, which makes this one a fork.
    fn still_in_use(&self, before: &Folder, repository: Repository<'_>) -> Result<bool> {
        let preferred = self.config.project.remote.as_deref();
        Ok(self.store.projects().folders()?.iter().any(|other| {
            other.project == before.project
                && other.path.join(".git").exists()
                && Repository { top: &other.path, ..repository }.remote(preferred).as_ref()
                    == Some(&before.project)
        }))
    }
}
