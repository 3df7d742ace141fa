//! Projects, and the folders they have been seen in.

use std::path::{Path, PathBuf};

use keepwell_model::ProjectId;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Result, view};

view! {
    /// The projects.
    Projects, projects
}

/// A project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Project {
    /// Its id.
    pub id: ProjectId,
    /// What people call it. Two projects may share a name.
    pub name: String,
}

/// The top folder of a project on this machine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Folder {
    /// Where it is.
    pub path: PathBuf,
    /// What it was when last seen.
    pub project: ProjectId,
    /// A commit that it had then, which tells a changed remote from another repository.
    pub anchor: Option<String>,
}

impl Projects<'_> {
    /// Every project that was not merged into another, by name.
    pub fn all(&self) -> Result<Vec<Project>> {
        self.0.rows(
            "SELECT id, name FROM projects WHERE merged_into IS NULL ORDER BY name, id",
            [],
            |row| Ok(Project { id: row.get(0)?, name: row.get(1)? }),
        )
    }

    /// Every project that was merged, with the one that it was merged into.
    pub fn merged(&self) -> Result<Vec<(ProjectId, ProjectId)>> {
        let sql = "SELECT id, merged_into FROM projects WHERE merged_into IS NOT NULL ORDER BY id";
        self.0.rows(sql, [], |row| Ok(row.try_into()?))
    }

    /// The project that `id` stands for today, if it is known.
    pub fn get(&self, id: &ProjectId) -> Result<Option<Project>> {
        self.0.row(
            "SELECT id, name FROM projects WHERE id = (SELECT coalesce(merged_into, id) FROM projects WHERE id = ?)",
            [id],
            |row| Ok(Project { id: row.get(0)?, name: row.get(1)? }),
        )
    }

    /// Makes a project known, unless it is, and gives the id that stands for it today.
    pub fn register(&self, id: &ProjectId, name: &str) -> Result<ProjectId> {
        if let Some(known) = self.get(id)? {
            return Ok(known.id);
        }
        self.0.execute("INSERT OR IGNORE INTO projects (id, name) VALUES (?, ?)", (id, name))?;
        Ok(id.clone())
    }

    /// Changes what a project is called.
    pub fn rename(&self, id: &ProjectId, name: &str) -> Result<()> {
        self.0.execute("UPDATE projects SET name = ? WHERE id = ?", (name, id)).map(drop)
    }

    /// Makes everything of the project `from` belong to `into`, now and when more of it arrives.
    pub fn merge(&self, from: &ProjectId, into: &ProjectId) -> Result<()> {
        self.0.write(|| {
            for sql in [
                "UPDATE projects SET merged_into = nullif(?2, id) WHERE ?1 IN (id, merged_into)",
                "UPDATE sessions SET project = ?2 WHERE project = ?1",
            ] {
                self.0.execute(sql, (from, into))?;
            }
            self.0.current().move_project(from, into)
        })
    }

    /// The folder at exactly this path.
    pub fn folder(&self, path: &Path) -> Result<Option<Folder>> {
        self.0.row("SELECT * FROM folders WHERE path = ?", [path.to_string_lossy()], read_folder)
    }

    /// Every folder.
    pub fn folders(&self) -> Result<Vec<Folder>> {
        self.0.rows("SELECT * FROM folders", [], read_folder)
    }

    /// Notes what a folder is now.
    pub fn set_folder(&self, folder: &Folder) -> Result<()> {
        let values = (folder.path.to_string_lossy(), &folder.project, &folder.anchor);
        self.0.execute("INSERT OR REPLACE INTO folders VALUES (?, ?, ?)", values).map(drop)
    }
}

fn read_folder(row: &rusqlite::Row<'_>) -> Result<Folder> {
    Ok(Folder { path: row.get::<_, String>(0)?.into(), project: row.get(1)?, anchor: row.get(2)? })
}
