//! From a folder or a name to a project. Nothing here writes.

use std::path;
use std::path::{Path, PathBuf};

use keepwell_model::ProjectId;
use keepwell_store::{Access, Admitted, Exclusions, Filing, Project};

use crate::{Error, Filer, Place, Projects, Result, Traces};

/// A folder in the home that is never made, so that no file is found in it.
const NOWHERE: &str = "nowhere";

impl Projects<'_> {
    /// The project of a folder.
    pub fn place(&self, folder: &Path) -> Result<Place> {
        self.home.owner_only("look at its folders")?;
        let folder = self.home.machine().expand(folder);
        let is_whole = keepwell_model::path::resolve("", &folder.to_string_lossy()).has_root();
        let folder =
            if is_whole { folder } else { path::absolute(&folder).map_err(Error::on(&folder))? };
        self.filer().place(self.store, &folder, None, &Traces::default())
    }

    /// Where a caller stands who names a project, or none, instead of working in a folder.
    ///
    /// That is a folder of the project, if this machine has one, and else a place without files.
    pub fn place_of(&self, project: Option<&ProjectId>) -> Result<Place> {
        let project = match project {
            Some(id) => self.store.projects().today(id)?,
            None => ProjectId::from_path(&self.nowhere()),
        };
        for folder in self.folders(&project)? {
            let place = self.place(&folder)?;
            if place.project == project {
                return Ok(place);
            }
        }
        let excluded = self.workspace.exclusions().covers_project(&project);
        Ok(Place {
            excluded,
            ..Place::new(self.nowhere(), self.nowhere(), project.clone(), project)
        })
    }

    /// Like [`place_of`](Self::place_of), for a project as [`find`](Self::find) takes it. One that
    /// the store does not know yet can be named by its remote.
    pub fn place_named(&self, project: Option<&str>) -> Result<Place> {
        let Some(given) = project else { return self.place_of(None) };
        let is_bare =
            given.split_once('/').is_some_and(|(host, _)| host.trim_matches('.').contains('.'));
        let new = ProjectId::from_remote(given)
            .or_else(|| ProjectId::from_remote(&format!("https://{given}")).filter(|_| is_bare));
        match (self.find(given), new) {
            (Err(Error::Missing(_)), Some(new)) => self.place_of(Some(&new)),
            (known, _) => self.place_of(Some(&known?.id)),
        }
    }

    /// Whether a place is that of a caller who named no project.
    pub fn is_nowhere(&self, place: &Place) -> bool {
        place.project == ProjectId::from_path(&self.nowhere())
    }

    /// The branch that is checked out at a place.
    pub fn branch(&self, place: &Place) -> Option<String> {
        place.repository(self.home.machine())?.branch()
    }

    /// The checkouts of a project that are still there.
    pub fn folders(&self, project: &ProjectId) -> Result<Vec<PathBuf>> {
        let own = self.store.checkouts().current()?.into_iter().filter(|it| it.project == *project);
        Ok(own.map(|it| it.path).filter(|path| path.is_dir()).collect())
    }

    /// The project with this name, id, remote or folder, excluded or not.
    pub fn find(&self, given: &str) -> Result<Project> {
        let (projects, name) = (self.store.projects(), given.trim());
        let Ok(id) = name.parse();
        if let Some(project) = projects.get(&self.workspace.locator().named(name).unwrap_or(id))? {
            return Ok(project);
        }
        let all = projects.all(Access::ALL)?;
        let named: Vec<_> = all.iter().filter(|it| it.name.eq_ignore_ascii_case(name)).collect();
        let folder = self.home.machine().expand(Path::new(name));
        match named[..] {
            [only] => Ok(only.clone()),
            [] => {
                let is_folder = self.home.member().is_none() && folder.is_dir();
                let place = is_folder.then(|| self.place(&folder)).transpose()?;
                let known = place.map(|place| projects.get(&place.project)).transpose()?;
                let shown = self.names()?;
                let names = shown.iter().map(|project| project.name.as_str());
                known.flatten().ok_or_else(|| Error::not_found("project", name, names))
            }
            _ => Err(Error::ambiguous(name, named.iter().map(|project| &project.id))),
        }
    }

    /// The same, for a change: a folder whose remote has changed is followed first.
    pub fn find_now(&self, given: &str) -> Result<Project> {
        let folder = self.home.machine().expand(Path::new(given.trim()));
        if self.home.member().is_none() && folder.is_dir() {
            self.follow(&self.place(&folder)?)?;
        }
        self.find(given)
    }

    /// The projects that are not excluded, by name.
    pub fn names(&self) -> Result<Vec<Project>> {
        Ok(self.store.projects().all(self.access)?)
    }

    /// What people call a project.
    pub fn name(&self, id: &ProjectId) -> Result<String> {
        Ok(self.store.projects().name(id)?)
    }

    /// Fails if a project is switched off, to say so where its being empty would mislead.
    pub fn require_included(&self, project: Option<&ProjectId>) -> Result<()> {
        let excluded = project.filter(|id| self.workspace.exclusions().covers_project(id));
        excluded.map_or(Ok(()), |id| Err(Error::excluded(id)))
    }

    /// Makes a place's project known, before anything of it is stored. An excluded one is refused.
    pub fn register(&self, place: &Place) -> Result<Admitted<Filing>> {
        if self.is_nowhere(place) {
            return Err(Error::NoProject);
        }
        if place.top == self.nowhere() {
            let filing = Filing { project: Some(place.project.clone()), ..Filing::default() };
            let filing = self.workspace.admission().filing(self.store, filing)??;
            self.store.projects().register(&place.project)?;
            return Ok(filing);
        }
        Ok(self.filer().register(self.store, place)??)
    }

    /// Files what a checkout has stored under its new remote, if that has changed, and places it anew.
    pub fn follow(&self, place: &Place) -> Result<Place> {
        if place.before.is_none() || place.excluded {
            return Ok(place.clone());
        }
        self.register(place)?;
        self.place(&place.folder)
    }

    /// What files folders for threads that have their own connection.
    pub fn filer(&self) -> Filer<'_> {
        Filer::new(self.workspace)
    }

    fn nowhere(&self) -> PathBuf {
        self.home.path().join(NOWHERE)
    }
}
