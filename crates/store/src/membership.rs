//! Which project each row belongs to, and changing that.
//!
//! A row keeps its checkout, or failing that the project that it was filed under. Two mappings lead
//! from there to its project of today: a checkout's project, and a project's merge into another.
//! Only the mappings are ever revised, and the rows then follow them, so any change can be undone.

use std::collections::BTreeMap;

use keepwell_model::{ProjectId, RecordId, SessionId};
use rusqlite::types::FromSql;
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use crate::macros::view;
use crate::{Access, Admitted, CheckoutNum, Error, Filing, Reason, Result, SessionNum, Store};

view! {
    /// The mapping from rows to projects.
    Membership, membership
}

/// The mappings, while they are being changed.
pub struct Remapping<'a>(&'a Store);

/// Some of a project's rows.
#[derive(Debug, Clone, Default)]
pub struct Members {
    /// Its sessions.
    pub sessions: Vec<SessionId>,
    /// Its memories, entities and relations.
    pub records: Vec<RecordId>,
}

/// Rows of both mappings.
#[derive(Serialize, Deserialize)]
struct Mappings {
    merges: BTreeMap<ProjectId, (Option<ProjectId>, bool)>,
    checkouts: BTreeMap<u64, (ProjectId, Reason)>,
}

/// The project of today of the session or filing called `x`.
const TODAY: &str = "(SELECT coalesce(merged_into, id) FROM projects
    WHERE id = coalesce((SELECT project FROM checkouts WHERE num = x.checkout), x.filed))";

/// Every record, with its current revision and the project that it is in.
const RECORDS: &str = "(SELECT id, revision, project FROM memories
    UNION ALL SELECT id, revision, project FROM entities
    UNION ALL SELECT id, revision, project FROM relations)";

impl Membership<'_> {
    /// Changes the mappings, and has every row follow. With a `label`, it can be undone.
    pub fn change<T, E: From<Error>>(
        &self,
        label: Option<&str>,
        work: impl FnOnce(&Remapping<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.0.write(|| {
            let mut before = self.mappings()?;
            let result = work(&Remapping(self.0))?;
            let after = self.mappings()?;
            // A project that is new here was merged into none before.
            for project in after.merges.keys() {
                before.merges.entry(project.clone()).or_default();
            }
            before.merges.retain(|project, was| after.merges.get(project) != Some(was));
            before.checkouts.retain(|checkout, was| after.checkouts.get(checkout) != Some(was));
            if before.merges.is_empty() && before.checkouts.is_empty() {
                return Ok(result);
            }
            self.refile()?;
            if let Some(label) = label {
                let sql = "INSERT INTO project_changes (label, before) VALUES (?, ?)";
                self.0.execute(sql, (label, serde_json::json!(before).to_string()))?;
            }
            Ok(result)
        })
    }

    /// Undoes the newest change with this label, and says whether there was one.
    pub fn undo(&self, label: &str) -> Result<bool> {
        self.change(None, |mappings| {
            let sql = "DELETE FROM project_changes
                       WHERE num = (SELECT max(num) FROM project_changes WHERE label = ?) RETURNING before";
            let Some(before) = self.0.column::<String>(sql, [label])?.pop() else { return Ok(false) };
            let before: Mappings = serde_json::from_str(&before).map_err(Error::damaged)?;
            for (project, (via, guessed)) in &before.merges {
                match via {
                    Some(into) => mappings.merge(project, into, *guessed)?,
                    None => mappings.unmerge(project)?,
                }
            }
            for (checkout, (project, reason)) in &before.checkouts {
                mappings.assign(CheckoutNum(*checkout), project, *reason)?;
            }
            Ok(true)
        })
    }

    /// Whether a project was merged into another without being asked.
    pub fn is_guessed(&self, project: &ProjectId) -> Result<bool> {
        let sql = "SELECT guessed FROM projects WHERE id = ? AND via IS NOT NULL";
        Ok(self.0.value(sql, [project])?.unwrap_or(false))
    }

    /// Notes where a record was saved, unless that is known.
    pub fn file(&self, record: RecordId, filing: &Admitted<Filing>) -> Result<()> {
        let folder = filing.folder.as_ref().map(|folder| folder.to_string_lossy());
        let sql =
            "UPDATE filings SET checkout = ?, folder = ? WHERE record = ? AND checkout IS NULL";
        self.0.execute(sql, (filing.checkout, folder, record)).map(drop)
    }

    /// Notes that a session changed files of a checkout that lies below its own folder.
    pub fn link(&self, session: SessionNum, checkout: CheckoutNum) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO changed_checkouts VALUES (?, ?)";
        self.0.execute(sql, (session, checkout)).map(drop)
    }

    /// Gives subagents that name no folder the filing of their parent.
    pub fn file_subagents(&self) -> Result<()> {
        let sql = "UPDATE sessions AS child SET (project, filed, checkout, cwd, folder)
                       = (parent.project, parent.filed, parent.checkout, parent.cwd, parent.folder)
                   FROM sessions parent
                   WHERE parent.id = child.parent AND child.project IS NULL AND parent.project IS NOT NULL";
        self.0.execute(sql, []).map(drop)
    }

    /// The rows that are in a project for certain, and those that only a guess has put there.
    pub fn of_project(&self, project: &ProjectId) -> Result<(Members, Members)> {
        let guesses: Vec<_> = Reason::ALL.iter().filter(|reason| reason.is_guess()).collect();
        let guesses = serde_json::json!(guesses).to_string();
        let select = |rows: &str| {
            format!(
                "WITH RECURSIVE certain (id) AS (
                     VALUES (?1) UNION SELECT p.id FROM projects p JOIN certain c ON p.via = c.id WHERE NOT p.guessed)
                 SELECT x.id FROM ({rows}) x LEFT JOIN checkouts c ON c.num = x.checkout
                 WHERE x.project = ?1 AND ?2 = (coalesce(c.project, x.filed) IN certain
                     AND coalesce(c.reason, '') NOT IN (SELECT value FROM json_each(?3)))
                 ORDER BY x.id"
            )
        };
        let sessions = select("SELECT id, project, filed, checkout FROM sessions");
        let records = select(&format!(
            "SELECT id, project, filed, checkout FROM {RECORDS} JOIN filings ON record = id"
        ));
        let members = |certain: bool| -> Result<_> {
            Ok(Members {
                sessions: self.0.column(&sessions, params![project, certain, guesses])?,
                records: self.0.column(&records, params![project, certain, guesses])?,
            })
        };
        Ok((members(true)?, members(false)?))
    }

    /// The rows that an access does not show.
    pub fn hidden_from(&self, access: &Access) -> Result<Members> {
        let sessions =
            format!("SELECT id FROM sessions EXCEPT SELECT id FROM {}", access.sessions(""));
        let records = ["memories", "entities", "relations"]
            .map(|table| format!(" EXCEPT SELECT id FROM {}", access.records("", table)));
        let records = format!("SELECT id FROM {RECORDS}{}", records.concat());
        Ok(Members {
            sessions: self.0.column(&sessions, [])?,
            records: self.0.column(&records, [])?,
        })
    }

    /// The user's records whose current revision names a project that they have since left, each
    /// with the one that it is in. Other machines know only what revisions say.
    pub fn misstated(&self) -> Result<Vec<(RecordId, ProjectId)>> {
        let sql = format!(
            "SELECT g.id, g.project FROM {RECORDS} g JOIN revisions r ON r.num = g.revision
             JOIN projects p ON p.id = r.project
             WHERE NOT r.teammate AND coalesce(p.merged_into, p.id) != g.project"
        );
        self.0.rows(&sql, [], |row| Ok(row.try_into()?))
    }

    fn mappings(&self) -> Result<Mappings> {
        let merges = "SELECT id, via, guessed FROM projects";
        let checkouts = "SELECT num, project, reason FROM checkouts";
        let merges = self.0.rows(merges, [], keyed)?.into_iter().collect();
        Ok(Mappings { merges, checkouts: self.0.rows(checkouts, [], keyed)?.into_iter().collect() })
    }

    fn refile(&self) -> Result<()> {
        let sessions =
            format!("UPDATE sessions AS x SET project = {TODAY} WHERE project != {TODAY}");
        self.0.execute(&sessions, [])?;
        let moved = format!(
            "SELECT g.id FROM {RECORDS} g JOIN filings x ON x.record = g.id WHERE g.project != {TODAY}"
        );
        self.0
            .column(&moved, [])?
            .into_iter()
            .try_for_each(|record| self.0.current().refresh(record))
    }
}

impl Remapping<'_> {
    /// Makes everything of the project `from` belong to `into`, now and when more of it arrives.
    pub fn merge(&self, from: &ProjectId, into: &ProjectId, guessed: bool) -> Result<()> {
        let projects = self.0.projects();
        projects.register(from)?;
        projects.register(into)?;
        // Where `into` leads to `from`, this would close a circle.
        self.0.execute(
            "WITH RECURSIVE onward (id) AS (VALUES (?2) UNION SELECT via FROM projects JOIN onward USING (id))
             UPDATE projects SET via = NULL WHERE via = ?1 AND id IN onward",
            (from, into),
        )?;
        let sql = "UPDATE projects SET via = nullif(?2, id), guessed = ?3 WHERE id = ?1";
        self.0.execute(sql, (from, into, guessed))?;
        self.follow_merges()
    }

    /// Makes a project that was merged stand alone again.
    pub fn unmerge(&self, project: &ProjectId) -> Result<()> {
        self.0.execute("UPDATE projects SET via = NULL, guessed = 0 WHERE id = ?", [project])?;
        self.follow_merges()
    }

    /// Makes all that was filed by a checkout belong to a project.
    pub fn assign(&self, checkout: CheckoutNum, project: &ProjectId, reason: Reason) -> Result<()> {
        self.0.projects().register(project)?;
        let sql = "UPDATE checkouts SET project = ?, reason = ?, suggested = NULL WHERE num = ?";
        self.0.execute(sql, (project, reason, checkout)).map(drop)
    }

    fn follow_merges(&self) -> Result<()> {
        let sql = "WITH RECURSIVE ends (id, last) AS (
                       SELECT id, id FROM projects WHERE via IS NULL
                       UNION ALL SELECT p.id, e.last FROM projects p JOIN ends e ON p.via = e.id)
                   UPDATE projects SET merged_into = nullif(e.last, e.id) FROM ends e
                   WHERE e.id = projects.id AND merged_into IS NOT nullif(e.last, e.id)";
        self.0.execute(sql, []).map(drop)
    }
}

fn keyed<K: FromSql, A: FromSql, B: FromSql>(row: &Row<'_>) -> Result<(K, (A, B))> {
    Ok((row.get(0)?, (row.get(1)?, row.get(2)?)))
}
