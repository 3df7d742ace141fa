//! Which repository a deleted folder was a worktree of.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use keepwell_editors::Machine;
use keepwell_model::ProjectId;
use keepwell_store::Reason;

use crate::git::Repository;
use crate::layouts::Layout;

/// What the sessions of a folder show of it.
#[derive(Debug, Clone, Default)]
pub struct Traces {
    branches: Vec<String>,
    commits: Vec<String>,
}

impl Traces {
    /// The branches that they were on, and the commits that these outputs of their tools announce.
    pub fn new<'a>(branches: Vec<String>, outputs: impl IntoIterator<Item = &'a str>) -> Self {
        // `git commit` prints `[BRANCH HASH] SUBJECT`.
        let hash = |rest: &str| {
            let (_, hash) = rest.split_once("] ")?.0.rsplit_once(' ')?;
            let is_hash =
                (7..=64).contains(&hash.len()) && hash.bytes().all(|it| it.is_ascii_hexdigit());
            is_hash.then(|| hash.to_owned())
        };
        let bracketed = outputs.into_iter().flat_map(|output| output.split('[').skip(1));
        Self { branches, commits: bracketed.filter_map(hash).collect() }
    }
}

/// What the evidence comes to.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It was a worktree of this project.
    Known(ProjectId, Reason),
    /// It may have been.
    Possible(ProjectId),
    Unknown,
}

/// The projects that a deleted folder could belong to. Git is asked about each at most once.
pub(crate) struct Candidates<'a> {
    machine: &'a Machine,
    projects: BTreeMap<ProjectId, Candidate>,
}

#[derive(Default)]
struct Candidate {
    folders: Vec<PathBuf>,
    worktrees: OnceCell<Vec<PathBuf>>,
    branches: OnceCell<BTreeSet<String>>,
}

impl<'a> Candidates<'a> {
    /// The projects of these folders.
    pub(crate) fn new(
        machine: &'a Machine,
        folders: impl IntoIterator<Item = (ProjectId, PathBuf)>,
    ) -> Self {
        let mut projects = BTreeMap::<_, Candidate>::new();
        for (project, folder) in folders {
            if !project.is_path() || Layout::of(&folder).is_none() {
                projects.entry(project).or_default().folders.push(folder);
            }
        }
        Self { machine, projects }
    }

    /// Makes a project a candidate of which no folder is known.
    pub(crate) fn add(&mut self, project: ProjectId) {
        self.projects.entry(project).or_default();
    }

    /// Weighs the evidence for the folder `top`, the surest kind first.
    pub(crate) fn origin(&self, top: &Path, traces: &Traces) -> Origin {
        let own = ProjectId::from_path(top);
        let having = |test: &dyn Fn(&ProjectId, &Candidate) -> bool| -> Vec<_> {
            let others = self.projects.iter().filter(|(id, _)| **id != own);
            others.filter(|(id, it)| test(id, it)).map(|(id, _)| id).collect()
        };
        let listed = having(&|_, it| {
            self.worktrees(it).iter().any(|it| top.starts_with(it) && !it.exists())
        });
        let committed =
            having(&|_, it| self.repositories(it).any(|it| it.has_any(&traces.commits)));
        // Nearly every repository has a `main` or a `test`.
        let telling: Vec<_> =
            traces.branches.iter().filter(|it| it.contains(['-', '_', '/'])).collect();
        let branched =
            having(&|_, it| telling.iter().any(|name| self.branches(it).contains(*name)));
        let group = match Layout::of(top) {
            Some(Layout::Apart { group, .. }) => Some(group),
            _ => None,
        };
        let name = group.as_deref().map(file_name);
        let named = having(&|id, it| names(id, it).any(|it| Some(&it) == name.as_ref()));
        let both = |others: &[&ProjectId]| {
            named.iter().copied().filter(|it| others.contains(it)).collect()
        };

        for (projects, reason) in [
            (listed, Reason::GitRecord),
            (committed.clone(), Reason::Commit),
            (both(&committed), Reason::Commit),
            (both(&branched), Reason::LayoutAndBranch),
            (named.clone(), Reason::Layout),
            (if group.is_none() { branched.clone() } else { Vec::new() }, Reason::Branch),
        ] {
            if let [only] = projects[..] {
                return Origin::Known(only.clone(), reason);
            }
        }
        if let Some(group) = group.filter(|_| named.is_empty() && branched.is_empty()) {
            // The repository is not known here, but its worktrees still belong together.
            return Origin::Known(ProjectId::from_path(&group), Reason::Folder);
        }
        let akin = having(&|id, it| {
            let is_sibling = |name: String| {
                file_name(top).strip_prefix(&name).is_some_and(|it| it.starts_with(['-', '_', '.']))
            };
            names(id, it).any(is_sibling)
                || it.folders.iter().any(|it| top.starts_with(it) && !it.exists())
        });
        let likely = [committed, named, branched, akin].concat();
        likely.first().map_or(Origin::Unknown, |&project| Origin::Possible(project.clone()))
    }

    fn repositories<'s>(
        &'s self,
        candidate: &'s Candidate,
    ) -> impl Iterator<Item = Repository<'s>> {
        let tops = || candidate.folders.iter().filter(|top| top.join(".git").exists());
        // A worktree knows nothing that its repository does not.
        let has_clone = tops().any(|top| top.join(".git").is_dir());
        let tops = tops().filter(move |top| !has_clone || top.join(".git").is_dir());
        tops.map(|top| Repository { top, machine: self.machine })
    }

    fn worktrees<'s>(&self, of: &'s Candidate) -> &'s [PathBuf] {
        of.worktrees.get_or_init(|| self.repositories(of).flat_map(|it| it.worktrees()).collect())
    }

    fn branches<'s>(&self, of: &'s Candidate) -> &'s BTreeSet<String> {
        of.branches.get_or_init(|| self.repositories(of).flat_map(|it| it.branches()).collect())
    }
}

/// What a repository goes by: its own name, and those of its folders that are no worktrees.
fn names(project: &ProjectId, candidate: &Candidate) -> impl Iterator<Item = String> {
    let folders = candidate.folders.iter().filter(|folder| Layout::of(folder).is_none());
    folders.map(|folder| file_name(folder)).chain([project.last_part().to_lowercase()])
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}
