//! Projects and their names.

use keepwell_model::ProjectId;
use schemars::JsonSchema;
use serde::Serialize;

use crate::macros::view;
use crate::{Access, Admitted, Result};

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

impl Projects<'_> {
    /// Every project that was not merged into another, by name.
    pub fn all(&self, access: &Access) -> Result<Vec<Project>> {
        self.0.rows(
            &format!(
                "SELECT id, name FROM {} WHERE merged_into IS NULL ORDER BY name, id",
                access.projects("")
            ),
            [],
            |row| Ok(Project { id: row.get(0)?, name: row.get(1)? }),
        )
    }

    /// Every project that was merged, with the one that it was merged into.
    pub fn merged(&self, access: &Access) -> Result<Vec<(ProjectId, ProjectId)>> {
        let sql = format!(
            "SELECT id, merged_into FROM {} WHERE merged_into IS NOT NULL ORDER BY id",
            access.projects("")
        );
        self.0.rows(&sql, [], |row| Ok(row.try_into()?))
    }

    /// The project that `id` stands for today, if it is known.
    pub fn get(&self, id: &ProjectId) -> Result<Option<Project>> {
        self.0.row(
            "SELECT id, name FROM projects WHERE id = (SELECT coalesce(merged_into, id) FROM projects WHERE id = ?)",
            [id],
            |row| Ok(Project { id: row.get(0)?, name: row.get(1)? }),
        )
    }

    /// The id that stands for a project today, whether or not it is known.
    pub fn today(&self, id: &ProjectId) -> Result<ProjectId> {
        Ok(self.get(id)?.map_or_else(|| id.clone(), |project| project.id))
    }

    /// What people call a project, whether or not it is known.
    pub fn name(&self, id: &ProjectId) -> Result<String> {
        Ok(self.get(id)?.map_or_else(|| id.last_part().into(), |project| project.name))
    }

    /// Makes a project known, unless it is, and gives the id that stands for it today.
    pub fn register(&self, id: &ProjectId) -> Result<ProjectId> {
        self.insert(id, id.last_part())
    }

    /// The same, with the name that it gets if it is new.
    pub fn register_named(&self, id: &ProjectId, name: &Admitted<String>) -> Result<ProjectId> {
        self.insert(id, name)
    }

    fn insert(&self, id: &ProjectId, name: &str) -> Result<ProjectId> {
        if let Some(known) = self.get(id)? {
            return Ok(known.id);
        }
        self.0.execute("INSERT OR IGNORE INTO projects (id, name) VALUES (?, ?)", (id, name))?;
        Ok(id.clone())
    }

    /// Changes what a project is called.
    pub fn rename(&self, id: &ProjectId, name: &Admitted<String>) -> Result<()> {
        self.0.execute("UPDATE projects SET name = ? WHERE id = ?", (name.as_str(), id)).map(drop)
    }
}
