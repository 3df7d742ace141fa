//! Which project a folder belongs to. Finding out writes nothing.
//!
//! A folder's identity is its git remote, else its root commit, else its path. The checkouts that
//! the store knows then say which project that is, and place folders that have been deleted.

use std::path::{Path, PathBuf};

use keepwell_editors::Machine;
use keepwell_model::ProjectId;
use keepwell_model::path::resolve;
use keepwell_store::{Checkout, Reason, Result, Store};

use crate::git::Repository;
use crate::layouts::Layout;
use crate::{Config, Home, ssh};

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
    /// The projects that it is a submodule of, innermost first.
    pub outer: Vec<ProjectId>,
    /// Whether it is in a git repository.
    pub in_repository: bool,
    /// Whether nothing may be stored of it or served to it.
    pub excluded: bool,
    /// What the folder itself says it is.
    pub(crate) identity: ProjectId,
    /// What the same repository was when last seen, if that was something else.
    pub(crate) before: Option<Checkout>,
}

impl Place {
    pub(crate) fn new(
        folder: PathBuf,
        top: PathBuf,
        identity: ProjectId,
        project: ProjectId,
    ) -> Self {
        let (outer, before) = (Vec::new(), None);
        Self {
            folder,
            top,
            project,
            outer,
            in_repository: false,
            excluded: false,
            identity,
            before,
        }
    }

    /// Its working tree, if it has one.
    pub fn repository<'a>(&'a self, machine: &'a Machine) -> Option<Repository<'a>> {
        self.in_repository.then_some(Repository { top: &self.top, machine })
    }
}

/// Places folders, through any connection to the store.
#[derive(Clone, Copy)]
pub(crate) struct Locator<'a> {
    pub(crate) store: &'a Store,
    pub(crate) machine: &'a Machine,
    /// The git remote that names a project, rather than `origin`.
    pub(crate) remote: Option<&'a str>,
}

impl<'a> Locator<'a> {
    pub(crate) fn new(store: &'a Store, home: &'a Home, config: &'a Config) -> Self {
        Self { store, machine: home.machine(), remote: config.project.remote.as_deref() }
    }

    /// Places a folder, which may be gone or on another machine; `remote` is what it then had.
    pub(crate) fn place(&self, folder: &Path, remote: Option<&str>) -> Result<Place> {
        let folder = real(folder);
        let named = remote.and_then(|url| self.named(url));
        if !folder.exists()
            && let Some(place) = self.recall(&folder, named.as_ref())?
        {
            return Ok(place);
        }
        match Repository::around(&folder, self.machine) {
            Some(repository) => Ok(Place { folder: folder.clone(), ..self.checkout(repository)? }),
            None => self.unversioned(&folder, &folder, named),
        }
    }

    /// The project that a remote's URL names.
    pub(crate) fn named(&self, url: &str) -> Option<ProjectId> {
        Some(ssh::unaliased(ProjectId::from_remote(url)?, url, self.machine))
    }

    /// What a known checkout says it is now, unless it is no repository any more.
    pub(crate) fn identity_now(&self, checkout: &Checkout) -> Option<ProjectId> {
        let repository = Repository { top: &checkout.path, machine: self.machine };
        checkout.path.join(".git").exists().then(|| self.identify(repository, Some(checkout)))
    }

    /// Whether another clone keeps the identity that this one has left, which makes this one a fork.
    pub(crate) fn is_fork(&self, before: &Checkout) -> Result<bool> {
        Ok(self.store.checkouts().current()?.iter().any(|other| {
            other.num != before.num
                && (&other.identity, &other.project) == (&before.identity, &before.project)
                && self.identity_now(other).as_ref() == Some(&before.identity)
        }))
    }

    /// The checkout that a worktree belongs to, if the user has split that off.
    pub(crate) fn split_main(&self, repository: Repository<'_>) -> Result<Option<Checkout>> {
        let common =
            repository.top.join(".git").is_file().then(|| repository.common_dir()).flatten();
        let main = common.as_deref().and_then(Path::parent);
        let main = main.map(|main| self.store.checkouts().at(main)).transpose()?.flatten();
        Ok(main.filter(|main| main.reason == Reason::User))
    }

    /// Places a missing folder by what it was, by the remote that it had, or as a worktree.
    fn recall(&self, folder: &Path, named: Option<&ProjectId>) -> Result<Option<Place>> {
        for top in folder.ancestors().take_while(|top| !top.exists()) {
            let known = self.store.checkouts().at(top)?;
            let fits = |it: &Checkout| match named {
                Some(named) => it.identity == *named || it.reason == Reason::User,
                None => it.reason != Reason::Folder,
            };
            if let Some(known) = known.filter(fits) {
                return Ok(Some(Place::new(
                    folder.into(),
                    known.path,
                    known.identity,
                    known.project,
                )));
            }
        }
        Ok(match Layout::of(folder) {
            Some(Layout::Inside { top, repository }) => {
                let main =
                    self.place(repository, named.map(|it| format!("https://{it}")).as_deref())?;
                Some(Place::new(folder.into(), top.into(), main.identity, main.project))
            }
            Some(Layout::Apart { top, .. }) if !top.exists() => {
                Some(self.unversioned(folder, top, named.cloned())?)
            }
            _ if named.is_some() => Some(self.unversioned(folder, folder, named.cloned())?),
            _ => None,
        })
    }

    fn unversioned(&self, folder: &Path, top: &Path, named: Option<ProjectId>) -> Result<Place> {
        let identity = named.unwrap_or_else(|| ProjectId::from_path(top));
        let project = match self.store.checkouts().at(top)? {
            Some(known) if known.identity == identity => known.project,
            _ => self.store.projects().today(&identity)?,
        };
        Ok(Place::new(folder.into(), top.into(), identity, project))
    }

    fn checkout(&self, repository: Repository<'_>) -> Result<Place> {
        let (projects, top) = (self.store.projects(), repository.top);
        let known = self.store.checkouts().at(top)?;
        let identity = self.identify(repository, known.as_ref());
        let has_history = |it: &Checkout| it.anchor.as_ref().is_none_or(|it| repository.has(it));
        let (project, before) = match known {
            Some(known) if known.identity == identity => (known.project, None),
            // Until the change is followed, its memory is still under the old name.
            Some(known) if has_history(&known) => {
                let stays = projects.get(&identity)?.is_none() && !self.is_fork(&known)?;
                (
                    if stays { known.project.clone() } else { projects.today(&identity)? },
                    Some(known),
                )
            }
            _ => match self.split_main(repository)? {
                Some(main) => (main.project, None),
                // A clone with the old remote shows that the project was not simply renamed.
                None if self.store.membership().is_guessed(&identity)? => (identity.clone(), None),
                None => (projects.today(&identity)?, None),
            },
        };
        let outer = repository.superproject().map(|outer| self.checkout(outer)).transpose()?;
        Ok(Place {
            in_repository: true,
            outer: outer
                .into_iter()
                .flat_map(|it| [it.project].into_iter().chain(it.outer))
                .collect(),
            before,
            ..Place::new(top.into(), top.into(), identity, project)
        })
    }

    fn identify(&self, repository: Repository<'_>, before: Option<&Checkout>) -> ProjectId {
        let before = before.map(|before| &before.identity);
        let rooted = || {
            let known = before.and_then(ProjectId::root_commit).filter(|root| repository.has(root));
            let root = known.map(str::to_owned).or_else(|| repository.root_commit())?;
            Some(ProjectId::from_root_commit(&root))
        };
        // Where git is missing or refuses, the repository is taken to be what it was.
        let unanswered = || before.filter(|_| repository.common_dir().is_none()).cloned();
        repository
            .remote(self.remote)
            .or_else(rooted)
            .or_else(unanswered)
            .unwrap_or_else(|| ProjectId::from_path(repository.top))
    }
}

/// A path as this system spells it, with its links followed as far as it exists.
pub fn real(path: &Path) -> PathBuf {
    let canonical = |path: &Path| path.has_root().then(|| dunce::canonicalize(path).ok()).flatten();
    canonical(path).unwrap_or_else(|| {
        let path = resolve("", &path.to_string_lossy());
        let followed = path.ancestors().find_map(|folder| {
            let (start, rest) = (canonical(folder)?, path.strip_prefix(folder).ok()?);
            Some(start.components().chain(rest.components()).collect())
        });
        followed.unwrap_or(path)
    })
}
