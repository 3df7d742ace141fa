//! The revisions of every record: reading them.

use keepwell_model::{Body, RecordId, Revision, RevisionId, Version};
use rusqlite::Row;

use crate::checksums::intact;
use crate::macros::read_view;
use crate::{Error, Result};

read_view! {
    /// The revisions of memories, entities and relations.
    Revisions, revisions
}

/// The columns that [`read_revision`] takes, of the table called `r`.
pub(crate) const REVISION: &str = "r.id, r.counter, r.parents, r.state, r.author, (SELECT id FROM hosts WHERE num = r.host), r.at, r.body";

impl Revisions<'_> {
    /// The revision with this id.
    pub fn get(&self, id: RevisionId) -> Result<Option<Version>> {
        self.0.row(&self.select("WHERE r.id = ?"), [id], read)
    }

    /// Every revision of a record, oldest first.
    pub fn history(&self, record: RecordId) -> Result<Vec<Version>> {
        self.history_before(record, i64::MAX)
    }

    /// The id of every revision, in order: one side of a set difference.
    pub fn ids(&self) -> Result<Vec<RevisionId>> {
        self.0.column(&format!("SELECT id FROM {} ORDER BY id", self.1.revisions()), [])
    }

    /// How many revisions there are, and the id of the one that was stored last.
    pub fn extent(&self) -> Result<Option<(usize, RevisionId)>> {
        let sql = "SELECT (SELECT count(*) FROM revisions), id FROM revisions ORDER BY num DESC";
        self.0.row(sql, [], |row| Ok(row.try_into()?))
    }

    /// Calls `visit` for every revision, in the order in which they were stored.
    pub fn each<E: From<Error>>(
        &self,
        mut visit: impl FnMut(Version) -> Result<(), E>,
    ) -> Result<(), E> {
        self.0.each(&self.select("ORDER BY r.num"), [], |row| visit(read(row)?))
    }

    /// Some records whose ids begin with `prefix`.
    pub fn starting_with(&self, prefix: &str, limit: usize) -> Result<Vec<RecordId>> {
        let sql = format!("SELECT DISTINCT record FROM {}
                   WHERE record >= lower(?1) AND record < lower(?1) || 'g' AND instr(record, lower(?1)) = 1 LIMIT ?2", self.1.revisions());
        self.0.column(&sql, (prefix, limit))
    }

    /// The revisions of a record that were stored before row `num`, oldest first.
    pub(crate) fn history_before(&self, record: RecordId, num: i64) -> Result<Vec<Version>> {
        self.0.rows(
            &self.select("WHERE r.record = ? AND r.num < ? ORDER BY r.counter, r.id"),
            (record, num),
            read,
        )
    }

    /// The revisions of a record without what they say, oldest first.
    pub(crate) fn headers(&self, record: RecordId) -> Result<Vec<Revision>> {
        let sql = self.select("WHERE r.record = ? ORDER BY r.counter, r.id");
        self.0.rows(&sql, [record], read_revision)
    }

    /// How many records have a revision.
    pub fn count_records(&self) -> Result<usize> {
        let sql = format!("SELECT count(DISTINCT record) FROM {}", self.1.revisions());
        Ok(self.0.value(&sql, [])?.unwrap_or(0))
    }

    fn select(&self, rest: &str) -> String {
        format!(
            "SELECT {REVISION}, r.record, r.type, r.teammate FROM {} r {rest}",
            intact(&self.1.revisions(), "revisions")
        )
    }
}

/// Reads the columns of [`REVISION`] but the last, which is the body, and one called `teammate`.
pub(crate) fn read_revision(row: &Row<'_>) -> Result<Revision> {
    Ok(Revision {
        id: row.get(0)?,
        counter: row.get(1)?,
        parents: read_json(row, 2)?,
        state: row.get(3)?,
        author: row.get(4)?,
        teammate: row.get("teammate")?,
        host: row.get(5)?,
        at: row.get(6)?,
    })
}

/// Reads a column that holds JSON.
pub(crate) fn read_json<T: serde::de::DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T> {
    serde_json::from_str(&row.get::<_, String>(column)?).map_err(Error::damaged)
}

fn read(row: &Row<'_>) -> Result<Version> {
    let body = Body::from_json(&row.get::<_, String>(9)?, &row.get::<_, String>(7)?);
    Ok(Version {
        record: row.get(8)?,
        revision: read_revision(row)?,
        body: body.map_err(Error::damaged)?,
    })
}
