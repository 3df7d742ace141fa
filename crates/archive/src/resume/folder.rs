//! Where on this machine a session goes on, when its own folder is gone or on another one.

use std::path::{Path, PathBuf};

use keepwell_model::ProjectId;
use keepwell_store::Session;
use keepwell_workspace::{Place, Projects};

use crate::{Archive, Result};

impl Archive<'_> {
    /// The folder to continue a session in: its own, else its like in a checkout of its project.
    ///
    /// Failing both it is still its own, which then does not exist.
    pub fn folder_for(&self, session: &Session) -> Result<Option<String>> {
        // A URI names a folder on another machine, and a terminal would act on a control character.
        let is_usable = |cwd: &String| Path::new(cwd).has_root() && !cwd.contains(char::is_control);
        let own = session.cwd.clone().filter(is_usable);
        let Some(project) = session.project.as_ref().filter(|_| self.home.member().is_none())
        else {
            return Ok(own);
        };
        // The same path on another machine may be another project's.
        let is_right = |cwd: &String| {
            Path::new(cwd).is_dir()
                && (session.host == self.store.host() || self.checkout_at(cwd, project).is_some())
        };
        if own.as_ref().is_some_and(is_right) {
            return Ok(own);
        }
        let names = session.cwd.iter().flat_map(|cwd| cwd.split(['/', '\\']));
        let names: Vec<_> = names.filter(|name| !matches!(*name, "" | "." | "..")).collect();
        let Some(top) = self.checkout(session, project, &names)? else { return Ok(own) };

        // The top of the other checkout is not recorded, but is mostly named after the project.
        let project_name = Projects::new(self.workspace).name(project)?;
        let is_top = |name: &&str| {
            project_name.eq_ignore_ascii_case(name) || top.file_name().is_some_and(|it| it == *name)
        };
        let below = names.iter().position(is_top).map_or(&[][..], |at| &names[at + 1..]);
        let inner = below.iter().fold(top.clone(), |folder, name| folder.join(name));
        let folder = if inner.starts_with(&top) && inner.is_dir() { inner } else { top };
        Ok(folder.into_os_string().into_string().ok().filter(is_usable).or(own))
    }

    /// The checkout that the user is in, else one on the session's branch, else any. Besides the
    /// known ones, those count that lie below this home as the session's folder did below its own.
    fn checkout(
        &self,
        session: &Session,
        project: &ProjectId,
        names: &[&str],
    ) -> Result<Option<PathBuf>> {
        let (projects, machine) = (Projects::new(self.workspace), self.workspace.machine());
        if let Some(here) = machine.workdirs.first().and_then(|it| self.checkout_at(it, project)) {
            return Ok(Some(here.top));
        }
        let alike = (0..names.len()).flat_map(|start| {
            (start + 1..=names.len()).map(move |end| machine.home.join(names[start..end].join("/")))
        });
        let folders = projects.folders(project)?.into_iter().chain(alike);
        let places = folders.filter_map(|folder| self.checkout_at(folder, project));
        Ok(places.min_by_key(|place| projects.branch(place) != session.branch).map(|it| it.top))
    }

    fn checkout_at(&self, folder: impl AsRef<Path>, project: &ProjectId) -> Option<Place> {
        let folder = Some(folder.as_ref()).filter(|folder| folder.is_dir())?;
        Projects::new(self.workspace).place(folder).ok().filter(|place| place.project == *project)
    }
}
