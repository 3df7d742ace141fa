//! The folders of this machine that things were filed by.

use std::path::{Path, PathBuf};

use keepwell_model::{ProjectId, named_enum};
use rusqlite::params;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Result;
use crate::macros::{row_number, view};
use crate::packed::unpack;

row_number! {
    /// A checkout's number in this store.
    CheckoutNum
}

view! {
    /// The checkouts.
    Checkouts, checkouts
}

named_enum! {
    /// Why a checkout belongs to its project.
    pub enum Reason as "reason" {
        /// It has the project's remote.
        Remote = "remote",
        /// It has no remote, and the project's root commit.
        RootCommit = "root-commit",
        /// It is no repository, and so a project of its own.
        Folder = "folder",
        /// It went on to have the project's remote.
        RemoteChanged = "remote-changed",
        /// It is gone, and the project's repository still lists it as a worktree.
        GitRecord = "git-record",
        /// It is gone, and the project's repository has a commit that was made in it.
        Commit = "commit",
        /// It is gone, and both its place and its branch are those of a worktree of the project.
        LayoutAndBranch = "layout-and-branch",
        /// It is gone, and lay where an editor keeps worktrees of a repository of that name.
        Layout = "layout",
        /// It is gone, and no other repository has its branch.
        Branch = "branch",
        /// The user put it there.
        User = "user",
    }
}

impl Reason {
    /// Why a checkout with this identity belongs to the project of that name.
    pub fn own(identity: &ProjectId) -> Self {
        match identity {
            _ if identity.is_path() => Self::Folder,
            _ if identity.root_commit().is_some() => Self::RootCommit,
            _ => Self::Remote,
        }
    }

    /// Whether it could be a coincidence. A purge does not follow such a reason.
    pub fn is_guess(self) -> bool {
        matches!(self, Self::Layout | Self::Branch)
    }
}

/// The top folder of a project on this machine, for as long as it had one identity.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Checkout {
    /// Its number in this store.
    #[serde(skip)]
    pub num: CheckoutNum,
    /// Where it is.
    pub path: PathBuf,
    /// What it said it was: its remote, else its root commit, else its path.
    pub identity: ProjectId,
    /// A commit that it had, which tells a changed remote from another repository.
    #[serde(skip)]
    pub anchor: Option<String>,
    /// Whether the folder still had this identity when it was last seen.
    pub current: bool,
    /// The project that it belongs to today.
    #[serde(skip)]
    pub project: ProjectId,
    /// Why.
    pub reason: Reason,
    /// A project that it may belong to, on evidence too thin to act on.
    pub suggested: Option<ProjectId>,
}

/// What a session or a record is filed by. The default is nothing, as for a subagent with no folder.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filing {
    /// Its project.
    pub project: Option<ProjectId>,
    /// Its checkout, if it comes from this machine.
    pub checkout: Option<CheckoutNum>,
    /// The folder within that.
    pub folder: Option<PathBuf>,
}

const SELECT: &str = "
    SELECT c.num, c.path, c.identity, c.anchor, c.current, coalesce(p.merged_into, p.id), c.reason,
           (SELECT coalesce(merged_into, id) FROM projects WHERE id = c.suggested)
    FROM checkouts c JOIN projects p ON p.id = c.project";

impl Checkouts<'_> {
    /// What the folder at exactly this path was when it was last seen.
    pub fn at(&self, path: &Path) -> Result<Option<Checkout>> {
        self.0.row(&format!("{SELECT} WHERE path = ? AND current"), [path.to_string_lossy()], read)
    }

    /// Every folder as it was when last seen, by path.
    pub fn current(&self) -> Result<Vec<Checkout>> {
        self.0.rows(&format!("{SELECT} WHERE current ORDER BY path"), [], read)
    }

    /// The same, each after what it was before.
    pub fn all(&self) -> Result<Vec<Checkout>> {
        self.0.rows(&format!("{SELECT} ORDER BY path, c.num"), [], read)
    }

    /// A number that rises whenever a checkout is added.
    pub fn last(&self) -> Result<CheckoutNum> {
        Ok(self.0.value("SELECT max(num) FROM checkouts", [])?.unwrap_or_default())
    }

    /// Notes what a folder is from now on. What was filed by it before stays where it is.
    pub fn add(
        &self,
        path: &Path,
        identity: &ProjectId,
        anchor: Option<&str>,
    ) -> Result<CheckoutNum> {
        let path = path.to_string_lossy();
        self.0.write(|| {
            self.0.projects().register(identity)?;
            self.0
                .execute("UPDATE checkouts SET current = 0 WHERE path = ? AND current", [&path])?;
            let sql = "INSERT INTO checkouts (path, identity, anchor, project, reason)
                       VALUES (?1, ?2, ?3, ?2, ?4) RETURNING num";
            let added =
                self.0.value(sql, params![path, identity, anchor, Reason::own(identity)])?;
            Ok(added.unwrap_or_default())
        })
    }

    /// Notes a commit of a checkout that had none.
    pub fn anchor(&self, checkout: CheckoutNum, commit: &str) -> Result<()> {
        self.0
            .execute("UPDATE checkouts SET anchor = ? WHERE num = ?", (commit, checkout))
            .map(drop)
    }

    /// Notes where a checkout may belong.
    pub fn suggest(&self, checkout: CheckoutNum, project: Option<&ProjectId>) -> Result<()> {
        let sql = "UPDATE checkouts SET suggested = ?1 WHERE num = ?2 AND suggested IS NOT ?1";
        self.0.execute(sql, (project, checkout)).map(drop)
    }

    /// The branches that a checkout's sessions were on.
    pub fn branches(&self, checkout: CheckoutNum) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT name FROM sessions s JOIN branches b ON b.session = s.num WHERE s.checkout = ?";
        self.0.column(sql, [checkout])
    }

    /// The outputs of the commands with which its sessions may have made a commit.
    pub fn commit_outputs(&self, checkout: CheckoutNum) -> Result<Vec<String>> {
        let sql =
            "SELECT r.text, r.packed FROM sessions s CROSS JOIN tool_calls c ON c.session = s.num
                   CROSS JOIN messages m ON m.session = s.num AND m.turn = c.turn
                   CROSS JOIN messages r ON r.session = s.num AND r.turn = c.result_turn
                   WHERE s.checkout = ? AND m.text LIKE '%git%commit%' LIMIT 50";
        self.0.rows(sql, [checkout], |row| {
            row.get_ref(1)?.as_blob().map_or_else(|_| Ok(row.get(0)?), unpack)
        })
    }
}

fn read(row: &rusqlite::Row<'_>) -> Result<Checkout> {
    let (num, path, identity, anchor, current, project, reason, suggested) = row.try_into()?;
    let path = String::into(path);
    Ok(Checkout { num, path, identity, anchor, current, project, reason, suggested })
}
