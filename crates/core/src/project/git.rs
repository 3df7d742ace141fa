//! What git says about a repository.
//!
//! Git is asked rather than its files read, since only it knows all of `include`, `insteadOf` and
//! the formats of refs. None of these questions runs a hook or touches the network.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use keepwell_model::ProjectId;

use crate::Machine;

/// How many clones of clones are followed to reach a remote.
const HOPS: usize = 4;

/// The top folder of a working tree.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Repository<'a> {
    pub(crate) top: &'a Path,
    pub(crate) machine: &'a Machine,
}

impl<'a> Repository<'a> {
    /// The repository that `folder` is in.
    pub(crate) fn around(folder: &'a Path, machine: &'a Machine) -> Option<Self> {
        let top = folder.ancestors().find(|top| top.has_root() && top.join(".git").exists())?;
        Some(Self { top, machine })
    }

    /// What a git command prints, if it succeeds.
    pub(crate) fn ask(&self, arguments: &[&str]) -> Option<String> {
        let output = Command::new("git")
            .args(arguments)
            .current_dir(self.top)
            .env("HOME", &self.machine.home)
            .env("GIT_NO_LAZY_FETCH", "1")
            .env_remove("GIT_DIR")
            .env_remove("GIT_WORK_TREE")
            .stdin(Stdio::null())
            .output()
            .ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        output.status.success().then(|| text.trim_end().to_owned())
    }

    /// The project that its remote names: `preferred`, else `origin`, else its first.
    pub(crate) fn remote(&self, preferred: Option<&str>) -> Option<ProjectId> {
        let mut top = self.top.to_owned();
        for _ in 0..HOPS {
            let url = Repository { top: &top, ..*self }.remote_url(preferred)?;
            match ProjectId::from_remote(&url) {
                Some(project) => return Some(project),
                None => top = top.join(url.trim_start_matches("file://")),
            }
        }
        None
    }

    fn remote_url(&self, preferred: Option<&str>) -> Option<String> {
        let listing = self.ask(&["remote", "-v"])?;
        let remotes = listing.lines().filter_map(|line| {
            let (name, rest) = line.split_once('\t')?;
            Some((name, rest.rsplit_once(" (fetch)")?.0))
        });
        let rank = |(name, _): &(&str, &str)| (Some(*name) != preferred, *name != "origin");
        remotes.min_by_key(rank).map(|(_, url)| url.to_owned())
    }

    /// The first commit of the present branch. This walks its whole history.
    pub(crate) fn root_commit(&self) -> Option<String> {
        self.ask(&["rev-list", "--first-parent", "--max-parents=0", "HEAD", "--"])
    }

    /// The commit that is checked out.
    pub(crate) fn head(&self) -> Option<String> {
        self.ask(&["rev-parse", "--verify", "HEAD"])
    }

    /// The branch that is checked out.
    pub(crate) fn branch(&self) -> Option<String> {
        self.ask(&["symbolic-ref", "--short", "HEAD"])
    }

    pub(crate) fn has(&self, commit: &str) -> bool {
        self.ask(&["cat-file", "-e", commit]).is_some()
    }

    /// The folder that a repository shares with its worktrees.
    pub(crate) fn common_dir(&self) -> Option<PathBuf> {
        self.top.join(self.ask(&["rev-parse", "--git-common-dir"])?).canonicalize().ok()
    }
}

/// The user's own email address, whatever repository they are in.
pub(crate) fn email(machine: &Machine) -> Option<String> {
    let home = Repository { top: &machine.home, machine };
    home.ask(&["config", "user.email"]).filter(|email| !email.is_empty())
}
