//! Where editors keep the worktrees that they make.

use std::path::{Path, PathBuf};

/// The folders within a repository whose subfolders are its worktrees.
const INSIDE: &[&str] = &[".claude/worktrees", ".conductor", ".worktrees"];

/// The folders that hold `REPOSITORY/WORKTREE`.
const BY_REPOSITORY: &[&str] = &["conductor/workspaces", ".cursor/worktrees", ".claude-worktrees"];

/// The folder in which Codex keeps `ID/REPOSITORY`.
const BY_ID: &str = ".codex/worktrees";

/// A worktree, as far as its path tells.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Layout<'a> {
    /// It lies within its repository.
    Inside { top: &'a Path, repository: &'a Path },
    /// It lies elsewhere. `group` is common to all those of a repository, and ends in its name.
    Apart { top: &'a Path, group: PathBuf },
}

impl<'a> Layout<'a> {
    /// The worktree that `folder` is in.
    pub(crate) fn of(folder: &'a Path) -> Option<Self> {
        folder.ancestors().find_map(|top| {
            let parent = top.parent()?;
            if let Some(inside) = INSIDE.iter().find(|it| parent.ends_with(it)) {
                let repository = parent.ancestors().nth(inside.split('/').count())?;
                return Some(Self::Inside { top, repository });
            }
            let above = parent.parent()?;
            if BY_REPOSITORY.iter().any(|it| above.ends_with(it)) {
                return Some(Self::Apart { top, group: parent.to_owned() });
            }
            let name = top.file_name().filter(|_| above.ends_with(BY_ID))?;
            Some(Self::Apart { top, group: above.join(name) })
        })
    }
}
