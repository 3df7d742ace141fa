//! The working tree that is asked about: reading its files, and knowing them in sessions' paths.
//!
//! A file is its path within its project, so the same file in a worktree or in another clone
//! counts, and one of the same name in another project does not.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::{fs, path};

use foldhash::HashMap;
use keepwell_model::path::resolve;
use keepwell_store::{Checkout, Session};
use keepwell_workspace::{Place, Projects, Workspace, real};

use super::history::History;
use crate::{Archive, Error, Result};

/// The largest file whose lines are traced.
pub(super) const MAX_FILE_BYTES: u64 = 2_000_000;

/// A text file of the owner's, as it is on disk.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SourceFile {
    /// Its project and checkout.
    pub place: Place,
    /// Its path from the top of that, with `/` between the parts.
    pub path: String,
    /// What it holds.
    pub text: String,
}

impl Archive<'_> {
    /// Reads a file anywhere on the machine, for the user at its command line.
    pub fn source_file(&self, given: &Path) -> Result<SourceFile> {
        self.home.owner_only("look at its files")?;
        let path = real(&absolute(self.workspace, given)?);
        let (place, within) = locate(self.workspace, &path, given)?;
        let text = read(&path, &given.display().to_string())?;
        Ok(SourceFile { place, path: with_slashes(&within), text })
    }

    /// Reads a file for a caller who is kept to one checkout, and there to what git does not ignore.
    pub fn source_file_in(&self, place: &Place, given: &Path) -> Result<SourceFile> {
        self.home.owner_only("look at its files")?;
        let (path, name) = (real(&place.folder.join(given)), given.display().to_string());
        let within = path.strip_prefix(&place.top).map(with_slashes).unwrap_or_default();
        let is_listed = match place.repository(self.home.machine()) {
            _ if within.is_empty() => false,
            Some(_) => !path.exists() || !self.listed(place, "-zco", &within).is_empty(),
            None => true,
        };
        if !is_listed {
            return Err(Error::OutsideCheckout { path: name });
        }
        let place = locate(self.workspace, &path, given)?.0;
        let within = path.strip_prefix(&place.top).map(with_slashes).unwrap_or(within);
        Ok(SourceFile { place, path: within, text: read(&path, &name)? })
    }

    /// The paths of the files that git tracks in a checkout, in order.
    pub fn tracked_files(&self, place: &Place) -> Result<Vec<String>> {
        self.home.owner_only("look at its files")?;
        Projects::new(self.workspace).require_included(Some(&place.project))?;
        let mut paths = self.listed(place, "-zc", ".");
        paths.sort_unstable();
        paths.dedup();
        Ok(paths)
    }

    fn listed(&self, place: &Place, which: &str, path: &str) -> Vec<String> {
        let arguments =
            ["--literal-pathspecs", "ls-files", which, "--exclude-standard", "--", path];
        let listing = place.repository(self.home.machine()).and_then(|it| it.ask(&arguments));
        listing.unwrap_or_default().split_terminator('\0').map(Into::into).collect()
    }
}

pub(super) fn absolute(workspace: &Workspace, given: &Path) -> Result<PathBuf> {
    path::absolute(workspace.machine().expand(given)).map_err(Error::on(given))
}

/// The project of a file, which may be gone, and its path within that.
pub(super) fn locate(workspace: &Workspace, path: &Path, given: &Path) -> Result<(Place, PathBuf)> {
    let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), path.is_dir()) else {
        return Err(Error::NotAFile { path: given.display().to_string() });
    };
    let place = Projects::new(workspace).place(folder)?;
    if place.excluded {
        return Err(keepwell_workspace::Error::excluded(&place.project).into());
    }
    let within = path.strip_prefix(&place.top).unwrap_or(Path::new(name)).to_owned();
    Ok((place, within))
}

/// The text of a file, unless git would call it binary.
pub(super) fn text_of(bytes: &[u8]) -> Option<String> {
    (!bytes.iter().take(8000).any(|&byte| byte == 0)).then(|| String::from_utf8_lossy(bytes).into())
}

fn read(path: &Path, name: &str) -> Result<String> {
    let refuse = |why| Error::NoLines { path: name.into(), why };
    match fs::metadata(path) {
        Err(_) => Err(Error::not_found("file", name, [])),
        Ok(it) if !it.is_file() => Err(refuse("no ordinary file")),
        Ok(it) if it.len() > MAX_FILE_BYTES => Err(refuse("larger than 2 MB")),
        Ok(_) => text_of(&fs::read(path).map_err(Error::on(path))?).ok_or_else(|| refuse("binary")),
    }
}

fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(path::MAIN_SEPARATOR, "/")
}

/// Which file a session meant by a path, compared with the one that is asked about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Meant {
    /// That one.
    Same,
    /// The same path in a folder that is gone, by a session of the project.
    Likely,
    /// This other file of the project.
    Other(String),
    /// One outside the project.
    Foreign,
}

/// A checkout of a project.
pub(super) struct Tree<'a> {
    workspace: &'a Workspace,
    pub(super) place: &'a Place,
    /// Every folder that any project is known to have had.
    folders: Vec<Checkout>,
    /// Whether each folder that was looked at on disk is a top of the project.
    tops: RefCell<HashMap<PathBuf, bool>>,
}

impl<'a> Tree<'a> {
    pub(super) fn at(workspace: &'a Workspace, place: &'a Place) -> Result<Self> {
        let folders = workspace.store().checkouts().current()?;
        Ok(Self { workspace, place, folders, tops: RefCell::default() })
    }

    pub(super) fn history(&self) -> Option<History<'a>> {
        self.place.repository(self.workspace.machine()).map(History)
    }

    /// The text of one of its files, if that can be read.
    pub(super) fn read(&self, within: &str) -> Option<String> {
        let path = real(&self.place.top.join(within));
        path.starts_with(&self.place.top).then(|| read(&path, within).ok()).flatten()
    }

    pub(super) fn has(&self, session: &Session) -> bool {
        session.project.as_ref() == Some(&self.place.project)
    }

    /// Which file `session` meant by a path that it gave to a tool, compared with the one `within`.
    pub(super) fn meant(&self, path: &str, session: &Session, within: &Path) -> Result<Meant> {
        let cwd = resolve("", session.cwd.as_deref().unwrap_or_default());
        let path = resolve(&cwd.to_string_lossy(), path);
        let top = path.ancestors().nth(within.components().count());
        if let Some(top) = top.filter(|top| path.ends_with(within) && *top != Path::new("")) {
            // What stands here under another machine's path says nothing of what stood there.
            let is_theirs = session.host != self.workspace.store().host() && self.has(session);
            let is_here = !is_theirs && top.has_root() && top.exists();
            if top == self.place.top
                || if is_here {
                    self.is_top(top)?
                } else {
                    self.was_top(top, &cwd, session, is_theirs)
                }
            {
                return Ok(Meant::Same);
            }
            let is_known = self.folders.iter().any(|known| top.starts_with(&known.path));
            if !is_here && !is_known && self.has(session) {
                return Ok(Meant::Likely);
            }
        }
        let own = self.folders.iter().filter(|known| known.project == self.place.project);
        let rests = own.filter_map(|known| path.strip_prefix(&known.path).ok());
        let rest = rests.min_by_key(|rest| rest.as_os_str().len());
        let rest = rest.or_else(|| path.strip_prefix(&cwd).ok().filter(|_| self.has(session)));
        Ok(rest.map_or(Meant::Foreign, |rest| Meant::Other(with_slashes(rest))))
    }

    /// Of a folder that is gone or on another machine, only what was archived can tell.
    fn was_top(&self, top: &Path, cwd: &Path, session: &Session, is_theirs: bool) -> bool {
        if let Some(known) = self.folders.iter().find(|known| known.path == top && !is_theirs) {
            return known.project == self.place.project;
        }
        // Within a clone, it is more likely a deleted subfolder than a checkout of its own.
        let clones = self.folders.iter().filter(|known| known.anchor.is_some());
        let mut rests = clones.filter_map(|clone| top.strip_prefix(&clone.path).ok());
        let is_subfolder =
            rests.any(|rest| rest != Path::new("") && !rest.to_string_lossy().contains("worktree"));
        self.has(session) && cwd.starts_with(top) && !is_subfolder
    }

    fn is_top(&self, folder: &Path) -> Result<bool> {
        if let Some(&known) = self.tops.borrow().get(folder) {
            return Ok(known);
        }
        let is_top = real(folder) == self.place.top
            || folder.join(".git").exists()
                && Projects::new(self.workspace).place(folder)?.project == self.place.project;
        self.tops.borrow_mut().insert(folder.to_owned(), is_top);
        Ok(is_top)
    }
}
