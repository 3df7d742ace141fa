//! What git knows of lines and commits. Only commands that write nothing are used.

use std::fmt;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use keepwell_model::Time;
use keepwell_workspace::Repository;
use schemars::JsonSchema;
use serde::Serialize;

/// The shortest that git abbreviates a hash.
pub(super) const SHORT_HASH: usize = 7;

/// How commits are listed.
const FORMAT: &str = "--format=%H%x00%an%x00%at%x00%ct%x00%s";

/// How changes are asked for: with renames followed, and without spacing or the user's diff programs.
const DIFF: &[&str] =
    &["-r", "-p", "-U0", "-w", "-M", "--no-prefix", "--no-ext-diff", "--no-textconv"];

/// A commit of the repository.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct GitCommit {
    /// Its whole hash.
    pub hash: String,
    /// Its author's name.
    pub author: String,
    /// When it was first made. A rebase keeps that.
    pub authored: Option<Time>,
    /// When it was made as it is now.
    pub committed: Option<Time>,
    /// The first line of its message.
    pub subject: String,
}

impl GitCommit {
    /// The start of its hash.
    pub fn short_hash(&self) -> &str {
        self.hash.get(..SHORT_HASH).unwrap_or(&self.hash)
    }
}

impl fmt::Display for GitCommit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", self.short_hash(), self.subject, self.author)
    }
}

/// A file as a commit left it, or as it is on disk.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Version {
    /// The commit, unless it is the file on disk.
    pub(super) commit: Option<GitCommit>,
    pub(super) path: String,
    /// The revision and the path of the version before, if there is one.
    pub(super) previous: Option<(String, String)>,
}

impl Version {
    /// The hash of its commit, which is empty for the file on disk.
    pub(super) fn revision(&self) -> &str {
        self.commit.as_ref().map_or("", |commit| &commit.hash)
    }
}

/// What a commit, or the work since the last, did to one file. Lines are counted from 0.
#[derive(Debug, Default)]
pub(super) struct FileDiff {
    pub(super) old_path: Option<String>,
    pub(super) new_path: Option<String>,
    pub(super) added: Vec<usize>,
    pub(super) removed: Vec<(usize, String)>,
}

/// The history of a repository.
#[derive(Clone, Copy)]
pub(super) struct History<'a>(pub(super) Repository<'a>);

impl History<'_> {
    /// For each of some lines of a file, at a revision or on disk: the version that brought it, and
    /// its place there. There is nothing for a file that git does not track.
    pub(super) fn blame(
        &self,
        revision: Option<&str>,
        path: &str,
        lines: RangeInclusive<usize>,
    ) -> Option<Vec<(Version, usize)>> {
        let range = format!("-L{},{}", lines.start() + 1, lines.end() + 1);
        let options = ["--line-porcelain", "-w", "--no-textconv", "--no-ignore-revs-file", &range];
        let listing =
            self.0.ask(&[&["blame"], &options[..], revision.as_slice(), &["--", path]].concat())?;
        let (mut blamed, mut listing) = (Vec::new(), listing.split('\n'));
        while let Some(header) = listing.next() {
            let mut header = header.split(' ');
            let (hash, line) = (header.next()?, header.next()?.parse::<usize>().ok()?);
            let mut commit = GitCommit { hash: hash.into(), ..GitCommit::default() };
            let mut version = Version::default();
            for field in listing.by_ref().take_while(|line| !line.starts_with('\t')) {
                match field.split_once(' ').unwrap_or_default() {
                    ("author", name) => commit.author = name.into(),
                    ("author-time", seconds) => commit.authored = time(seconds),
                    ("committer-time", seconds) => commit.committed = time(seconds),
                    ("summary", subject) => commit.subject = subject.into(),
                    ("filename", path) => version.path = unquoted(path),
                    ("previous", rest) => {
                        version.previous =
                            rest.split_once(' ').map(|(hash, path)| (hash.into(), unquoted(path)));
                    }
                    _ => {}
                }
            }
            version.commit = hash.contains(|digit| digit != '0').then_some(commit);
            blamed.push((version, line.checked_sub(1)?));
        }
        Some(blamed)
    }

    /// The commit that a revision names.
    pub(super) fn commit(&self, revision: &str) -> Option<GitCommit> {
        let revision = format!("{revision}^{{commit}}");
        let hash =
            self.0.ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", &revision])?;
        self.log(&["-1", &hash]).pop()
    }

    /// The first commit that merged or squashed a pull request, by the message that forges give it.
    pub(super) fn merge_of(&self, number: u32) -> Option<GitCommit> {
        let (merged, squashed) = (format!("Merge pull request #{number} "), format!("(#{number})"));
        let forge = format!(r"^{merged}|\(#{number}\)$");
        let mut commits = self.log(&["--all", "-E", &format!("--grep={forge}")]);
        commits.retain(|it| it.subject.starts_with(&merged) || it.subject.ends_with(&squashed));
        let gitlab = format!("--grep=^See merge request .*!{number}$");
        commits.pop().or_else(|| self.log(&["--all", &gitlab]).pop())
    }

    /// The commits that a merge brought in.
    pub(super) fn merged_by(&self, merge: &GitCommit) -> Vec<GitCommit> {
        self.log(&["--no-merges", &format!("{0}^1..{0}^2", merge.hash)])
    }

    fn log(&self, arguments: &[&str]) -> Vec<GitCommit> {
        let command = [&["log", "--no-show-signature", FORMAT], arguments, &["--"]].concat();
        let commit = |line: &str| {
            let mut fields = line.split('\0');
            Some(GitCommit {
                hash: fields.next()?.into(),
                author: fields.next()?.into(),
                authored: time(fields.next()?),
                committed: time(fields.next()?),
                subject: fields.next()?.into(),
            })
        };
        self.0.ask(&command).unwrap_or_default().lines().filter_map(commit).collect()
    }

    /// What each commit changed from its first parent. Files that it added count if `with_new`.
    pub(super) fn changes(
        &self,
        commits: &[&str],
        with_new: bool,
    ) -> HashMap<String, Vec<FileDiff>> {
        let filter = if with_new { "--diff-filter=AMR" } else { "--diff-filter=DMR" };
        let options = ["diff-tree", "--stdin", "--root", "--diff-merges=first-parent", filter];
        let input: String = commits.iter().flat_map(|hash| [hash, "\n"]).collect();
        let ask = || self.0.ask_about(&[&options, DIFF].concat(), &input);
        diffs(&(!commits.is_empty()).then(ask).flatten().unwrap_or_default(), commits)
    }

    /// What was changed in tracked files since the last commit.
    pub(super) fn uncommitted_changes(&self) -> Vec<FileDiff> {
        let patch = self.0.ask(&[&["diff-index"], DIFF, &["HEAD", "--"]].concat());
        diffs(&patch.unwrap_or_default(), &[]).remove("").unwrap_or_default()
    }

    /// Whether git can read the repository at all.
    pub(super) fn is_readable(&self) -> bool {
        self.0.ask(&["rev-parse", "--git-dir"]).is_some()
    }

    pub(super) fn is_shallow(&self) -> bool {
        self.0.ask(&["rev-parse", "--is-shallow-repository"]).is_some_and(|it| it == "true")
    }

    /// Whether a shallow clone lacks what came before a commit, so that all in it seems new.
    pub(super) fn is_cut_off_at(&self, commit: &GitCommit) -> bool {
        self.is_shallow() && self.commit(&format!("{}^", commit.hash)).is_none()
    }
}

/// The files of a patch without context, under the commit that each follows, or else under "".
fn diffs(patch: &str, commits: &[&str]) -> HashMap<String, Vec<FileDiff>> {
    let (mut all, mut commit) = (HashMap::<String, Vec<FileDiff>>::default(), "");
    let (mut old, mut new, mut in_hunk) = (0, 0, false);
    for line in patch.split('\n') {
        if line.starts_with("diff --git ") {
            all.entry(commit.into()).or_default().push(FileDiff::default());
            in_hunk = false;
        } else if line.starts_with(|c: char| c.is_ascii_hexdigit()) && commits.contains(&line) {
            commit = line;
        }
        let Some(file) = all.get_mut(commit).and_then(|files| files.last_mut()) else { continue };
        let path =
            |name: &str| (name != "/dev/null").then(|| unquoted(name.trim_end_matches('\t')));
        match line.split_at_checked(1).unwrap_or_default() {
            ("@", rest) => {
                let start = |range: &str| range.get(1..)?.split(',').next()?.parse::<usize>().ok();
                let mut starts = rest.split(' ').skip(1).map(|it| start(it).unwrap_or(0));
                [old, new] = [(); 2].map(|()| starts.next().unwrap_or(0).saturating_sub(1));
                in_hunk = true;
            }
            ("-", text) if in_hunk => {
                file.removed.push((old, text.into()));
                old += 1;
            }
            ("+", _) if in_hunk => {
                file.added.push(new);
                new += 1;
            }
            ("-", rest) => file.old_path = rest.strip_prefix("-- ").and_then(path),
            ("+", rest) => file.new_path = rest.strip_prefix("++ ").and_then(path),
            _ => {}
        }
    }
    all
}

fn time(seconds: &str) -> Option<Time> {
    Time::from_seconds(seconds.parse().ok()?)
}

/// A path that git may have put in quotes, with escapes as in C.
fn unquoted(path: &str) -> String {
    let Some(inner) = path.strip_prefix('"').and_then(|it| it.strip_suffix('"')) else {
        return path.into();
    };
    let (mut bytes, mut rest) = (Vec::new(), inner.bytes());
    while let Some(byte) = rest.next() {
        bytes.push(match (byte == b'\\').then(|| rest.next()).flatten() {
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(first @ b'0'..=b'3') => {
                rest.by_ref().take(2).fold(first & 7, |value, digit| value << 3 | digit & 7)
            }
            escaped => escaped.unwrap_or(byte),
        });
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
