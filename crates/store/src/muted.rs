//! The memories and findings that agents are not told unasked, each in one project.

use keepwell_model::ProjectId;

use crate::Result;
use crate::macros::view;

view! {
    /// What the user has found of no use to agents, by its id.
    Muted, muted
}

/// That the row is of the item `?1` and the project `?2`, or of one that was merged into it.
const THIS: &str =
    "item = ?1 AND (project = ?2 OR (SELECT merged_into FROM projects WHERE id = project) = ?2)";

impl Muted<'_> {
    /// Whether an item is muted in a project.
    pub fn has(&self, item: &str, project: &ProjectId) -> Result<bool> {
        let sql = format!("SELECT 1 FROM muted WHERE {THIS}");
        Ok(self.0.value::<bool>(&sql, (item, project))?.is_some())
    }

    /// The projects that it is muted in.
    pub fn projects(&self, item: &str) -> Result<Vec<ProjectId>> {
        let sql = "SELECT DISTINCT coalesce(p.merged_into, m.project)
                   FROM muted m LEFT JOIN projects p ON p.id = m.project WHERE m.item = ?";
        self.0.column(sql, [item])
    }

    /// Mutes an item or ends that, and says whether anything changed.
    pub fn set(&self, item: &str, project: &ProjectId, is_muted: bool) -> Result<bool> {
        let sql = match is_muted {
            true => "INSERT OR IGNORE INTO muted (item, project) VALUES (?1, ?2)".to_owned(),
            false => format!("DELETE FROM muted WHERE {THIS}"),
        };
        Ok(self.0.execute(&sql, (item, project))? > 0)
    }
}
