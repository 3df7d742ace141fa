//! What git says about a repository.
//!
//! Git is asked rather than its files read, since only it knows all of `include`, `insteadOf` and
//! the formats of refs. None of these questions runs a hook or touches the network.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{io, thread};

use keepwell_editors::Machine;
use keepwell_model::path::resolve;
use keepwell_model::{ProjectId, Time};

use crate::ssh;

/// How many clones of clones are followed to reach a remote.
const HOPS: usize = 4;

/// The top folder of a working tree.
#[derive(Debug, Clone, Copy)]
pub struct Repository<'a> {
    /// The folder.
    pub top: &'a Path,
    /// The machine that it is on.
    pub machine: &'a Machine,
}

impl<'a> Repository<'a> {
    /// The repository that `folder` is in.
    pub(crate) fn around(folder: &'a Path, machine: &'a Machine) -> Option<Self> {
        let top = folder.ancestors().find(|top| top.has_root() && top.join(".git").exists())?;
        Some(Self { top, machine })
    }

    /// What a git command prints, if it succeeds.
    pub fn ask(&self, arguments: &[&str]) -> Option<String> {
        tracing::trace!(command = arguments.first(), "asking git");
        let output = self.git(arguments).stdin(Stdio::null()).output().ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        output.status.success().then(|| text.trim_end().to_owned())
    }

    /// What a git command prints when it is given `input`.
    pub fn ask_about(&self, arguments: &[&str], input: &str) -> Option<String> {
        converse(&mut self.git(arguments), input, |output| {
            let mut bytes = Vec::new();
            output.read_to_end(&mut bytes).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        })
    }

    fn git(&self, arguments: &[&str]) -> Command {
        let mut git = keepwell_system::command("git");
        git.args(arguments)
            .current_dir(self.top)
            .env("HOME", &self.machine.home)
            .env("GIT_NO_LAZY_FETCH", "1")
            .env_remove("GIT_DIR")
            .env_remove("GIT_WORK_TREE");
        git
    }

    /// The commits of the present branch with their times, newest first, down to the last before `time`.
    pub fn commits_since(&self, time: Time) -> Vec<(Time, String)> {
        let mut git = self.git(&["rev-list", "--first-parent", "--timestamp", "HEAD", "--"]);
        let walk = |listing: &mut dyn BufRead| {
            let mut commits = Vec::new();
            for line in listing.lines() {
                let line = line.ok()?;
                let (seconds, commit) = line.split_once(' ')?;
                let at = Time::from_seconds(seconds.parse().ok()?)?;
                commits.push((at, commit.to_owned()));
                if at <= time {
                    break;
                }
            }
            Some(commits)
        };
        converse(&mut git, "", walk).unwrap_or_default()
    }

    /// What `digest` makes of each file, named as `COMMIT:PATH`, that exists and is small enough.
    pub fn blobs<'n, T>(
        &self,
        names: impl Iterator<Item = &'n String>,
        most_bytes: u64,
        digest: impl Fn(&[u8]) -> T,
    ) -> Vec<Option<T>> {
        let names: Vec<_> = names.map(|name| name.replace('\n', " ") + "\n").collect();
        let next = |answers: &mut dyn BufRead| {
            let mut header = String::new();
            answers.read_line(&mut header).ok()?;
            // The answer for what is missing ends in a word.
            let size: u64 = header.trim_end().rsplit(' ').next()?.parse().ok()?;
            let (mut object, mut content) = (answers.take(size + 1), Vec::new());
            object.by_ref().take(size.min(most_bytes)).read_to_end(&mut content).ok()?;
            io::copy(&mut object, &mut io::sink()).ok()?;
            (size <= most_bytes && header.contains(" blob ")).then(|| digest(&content))
        };
        let all = |answers: &mut dyn BufRead| Some(names.iter().map(|_| next(answers)).collect());
        let ask = || converse(&mut self.git(&["cat-file", "--batch"]), &names.concat(), all);
        (!names.is_empty()).then(ask).flatten().unwrap_or_default()
    }

    /// The project that its remote names: `preferred`, else `origin`, else its first.
    pub(crate) fn remote(&self, preferred: Option<&str>) -> Option<ProjectId> {
        let mut top = self.top.to_owned();
        for _ in 0..HOPS {
            let url = Repository { top: &top, ..*self }.remote_url(preferred)?;
            match ProjectId::from_remote(&url) {
                Some(project) => return Some(ssh::unaliased(project, &url, self.machine)),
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
    pub fn branch(&self) -> Option<String> {
        self.ask(&["symbolic-ref", "--short", "HEAD"])
    }

    pub(crate) fn has(&self, commit: &str) -> bool {
        self.ask(&["cat-file", "-e", commit]).is_some()
    }

    /// The worktrees that it lists, those that were deleted without `git worktree remove` included.
    pub(crate) fn worktrees(&self) -> Vec<PathBuf> {
        let listing = self.ask(&["worktree", "list", "--porcelain"]).unwrap_or_default();
        listing
            .lines()
            .filter_map(|line| Some(resolve("", line.strip_prefix("worktree ")?)))
            .collect()
    }

    /// The names of its branches, and of those of its remotes.
    pub(crate) fn branches(&self) -> Vec<String> {
        let listing =
            self.ask(&["for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"]);
        let name = |name: &str| {
            let remote = || Some(name.strip_prefix("refs/remotes/")?.split_once('/')?.1);
            name.strip_prefix("refs/heads/").or_else(remote).map(str::to_owned)
        };
        listing.unwrap_or_default().lines().filter_map(name).collect()
    }

    /// Whether it has any of these commits, whose hashes may be short.
    pub(crate) fn has_any(&self, commits: &[String]) -> bool {
        let names: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
        let read = |answers: &mut dyn BufRead| io::read_to_string(answers).ok();
        let ask = || converse(&mut self.git(&["cat-file", "--batch-check"]), &names, read);
        !commits.is_empty() && ask().is_some_and(|answers| answers.contains(" commit "))
    }

    /// The repository that this one is a submodule of.
    pub(crate) fn superproject(&self) -> Option<Self> {
        let outer = Self::around(self.top.parent()?, self.machine)?;
        let within = self.top.strip_prefix(outer.top).ok()?.to_string_lossy().replace('\\', "/");
        let listed = outer.top.join(".gitmodules").exists().then(|| {
            outer.ask(&["config", "--file", ".gitmodules", "--get-regexp", r"\.path$"])
        })??;
        listed.lines().any(|line| line.ends_with(&format!(".path {within}"))).then_some(outer)
    }

    /// The folder that a repository shares with its worktrees.
    pub(crate) fn common_dir(&self) -> Option<PathBuf> {
        dunce::canonicalize(self.top.join(self.ask(&["rev-parse", "--git-common-dir"])?)).ok()
    }
}

/// Gives a command `input`, and lets `read` take as much of its output as it wants.
fn converse<T>(
    command: &mut Command,
    input: &str,
    read: impl FnOnce(&mut dyn BufRead) -> Option<T>,
) -> Option<T> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take())?;
    let answer = thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        read(&mut BufReader::new(stdout))
    });
    child.wait().ok()?;
    answer
}

/// The user's own email address, whatever repository they are in.
pub(crate) fn email(machine: &Machine) -> Option<String> {
    let home = Repository { top: &machine.home, machine };
    home.ask(&["config", "user.email"]).filter(|email| !email.is_empty())
}
