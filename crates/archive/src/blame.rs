//! Which sessions read or changed a file, and at whose word.
//!
//! A file is its path within its project, so the same file in a worktree or in another clone
//! counts, and one of the same name in another project does not.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path;
use std::path::{Path, PathBuf};

use keepwell_model::path::resolve;
use keepwell_model::text::clip;
use keepwell_model::{Citation, Time};
use keepwell_store::{Checkout, Session, SessionFilter, Touched};
use keepwell_workspace::{Page, Paging, Place, Projects, Workspace, real};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Archive, Error, Result};

/// The most of a prompt that is given, in bytes.
const PROMPT_BYTES: usize = 1000;

/// What one session did with a file.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Blamed {
    /// The session.
    pub session: Session,
    /// What it did after each of its prompts, newest first.
    pub steps: Vec<BlameStep>,
}

/// What was done with a file in answer to one prompt.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct BlameStep {
    /// The last call that changed the file, else the last that read it.
    pub cite: Citation,
    /// When that call was made.
    pub at: Option<Time>,
    /// How many calls changed the file.
    pub changes: usize,
    /// How many read it.
    pub reads: usize,
    /// The start of the prompt; in a subagent, of its task.
    pub prompt: Option<String>,
    /// Where the whole prompt is.
    pub prompt_cite: Option<Citation>,
}

impl Archive<'_> {
    /// The sessions that read or changed a file, which may be gone, the latest to do so first.
    ///
    /// With `changes_only`, reading does not count.
    pub fn blame(
        &self,
        file: &Path,
        changes_only: bool,
        filter: &SessionFilter,
        paging: Paging,
    ) -> Result<Page<Blamed>> {
        self.home.owner_only("look at its files")?;
        let mut file = File::at(self.workspace, file)?;
        let sessions = self.store.sessions(self.access).list(filter, 0, usize::MAX)?;
        let sessions: HashMap<_, _> = sessions.iter().map(|it| (it.num, it)).collect();

        let mut calls = Vec::new();
        for call in self.store.touches(self.access).ending_in(&file.name)? {
            if let Some(session) = sessions.get(&call.session)
                && (call.touch.changed || !changes_only)
                && call.at.is_none_or(|at| filter.since.is_none_or(|since| at >= since))
                && call.at.is_none_or(|at| filter.until.is_none_or(|until| at < until))
                && file.is_meant_by(&call.touch.path, session)?
            {
                calls.push(call);
            }
        }

        let by_session = calls.chunk_by(|a, b| a.session == b.session);
        let mut found: Vec<_> =
            by_session.map(|calls| (sessions[&calls[0].session], calls)).collect();
        found.sort_by_cached_key(|(session, calls)| {
            (
                Reverse(calls.iter().filter_map(|call| call.at).max().or(session.updated)),
                &session.id,
            )
        });
        let page = found.iter().skip(paging.offset).take(paging.limit).map(|&(session, calls)| {
            let steps = calls.chunk_by(|a, b| a.prompt == b.prompt).rev();
            let steps = steps.map(|calls| self.step(session, calls)).collect::<Result<_>>()?;
            Ok(Blamed { session: session.clone(), steps })
        });
        Ok(paging.page(page.collect::<Result<_>>()?, found.len()))
    }

    fn step(&self, session: &Session, calls: &[Touched]) -> Result<BlameStep> {
        let changes = || calls.iter().filter(|call| call.touch.changed);
        let last = changes().next_back().unwrap_or(&calls[calls.len() - 1]);
        let prompt =
            last.prompt.map(|turn| self.store.messages(self.access).get(session.num, turn));
        let prompt = prompt.transpose()?.flatten();
        Ok(BlameStep {
            cite: session.id.cite(last.turn),
            at: last.at,
            changes: changes().count(),
            reads: calls.len() - changes().count(),
            prompt: prompt.map(|turn| clip(&turn.message.text, PROMPT_BYTES).into_owned()),
            prompt_cite: last.prompt.map(|turn| session.id.cite(turn)),
        })
    }
}

/// The file that is asked about.
struct File<'a> {
    projects: Projects<'a>,
    place: Place,
    name: String,
    /// Its path from the top of its project.
    within: PathBuf,
    /// Every folder that any project is known to have had.
    folders: Vec<Checkout>,
    /// Whether each folder that was looked at on disk is a top of the file's project.
    tops: HashMap<PathBuf, bool>,
}

impl<'a> File<'a> {
    fn at(workspace: &'a Workspace, given: &Path) -> Result<Self> {
        let path = path::absolute(workspace.machine().expand(given)).map_err(Error::on(given))?;
        // The file itself may be a link, and is still the one that is meant.
        let path = path
            .parent()
            .zip(path.file_name())
            .filter(|_| !path.is_dir())
            .map_or_else(|| real(&path), |(folder, name)| real(folder).join(name));
        let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), path.is_dir())
        else {
            return Err(Error::NotAFile { path: given.display().to_string() });
        };
        let projects = Projects::new(workspace);
        let place = projects.place(folder)?;
        if place.excluded {
            return Err(keepwell_workspace::Error::excluded(&place.project).into());
        }
        Ok(Self {
            name: name.to_string_lossy().into_owned(),
            within: path.strip_prefix(&place.top).unwrap_or(Path::new(name)).to_owned(),
            folders: workspace.store().checkouts().current()?,
            tops: HashMap::new(),
            projects,
            place,
        })
    }

    /// Whether a path that `session` gave to a tool is this file.
    fn is_meant_by(&mut self, path: &str, session: &Session) -> Result<bool> {
        let cwd = resolve("", session.cwd.as_deref().unwrap_or_default());
        let path = resolve(&cwd.to_string_lossy(), path);
        let top = path.ancestors().nth(self.within.components().count());
        let Some(top) = top.filter(|top| path.ends_with(&self.within) && *top != Path::new(""))
        else {
            return Ok(false);
        };
        if top == self.place.top {
            return Ok(true);
        }
        if top.has_root() && top.exists() {
            return self.is_top(top);
        }

        // The folder is gone or on another machine, so only what was archived can tell.
        if let Some(known) = self.folders.iter().find(|known| known.path == top) {
            return Ok(known.project == self.place.project);
        }
        // Within a clone, it is more likely a deleted subfolder than a checkout of its own.
        let is_subfolder =
            self.folders.iter().filter(|known| known.anchor.is_some()).any(|clone| {
                top.strip_prefix(&clone.path)
                    .is_ok_and(|rest| !rest.to_string_lossy().contains("worktree"))
            });
        let in_project = session.project.as_ref() == Some(&self.place.project);
        Ok(in_project && cwd.starts_with(top) && !is_subfolder)
    }

    fn is_top(&mut self, folder: &Path) -> Result<bool> {
        if let Some(&known) = self.tops.get(folder) {
            return Ok(known);
        }
        let is_top = real(folder) == self.place.top
            || folder.join(".git").exists()
                && self.projects.place(folder)?.project == self.place.project;
        self.tops.insert(folder.to_owned(), is_top);
        Ok(is_top)
    }
}
