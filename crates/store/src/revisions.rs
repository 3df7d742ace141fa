//! The revisions of every record: writing the next one, and exchanging them with other stores.

use std::collections::HashSet;

use keepwell_model::{Body, Invalid, RecordId, Revision, RevisionId, State, Version};
use rusqlite::{Row, params};
use serde::Serialize;

use crate::{Error, Result, view};

view! {
    /// The revisions of memories, entities and relations.
    Revisions, revisions
}

/// What became of revisions from elsewhere.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Absorbed {
    /// How many were new.
    pub added: usize,
    /// How many were here already.
    pub known: usize,
    /// How many a tombstone kept out.
    pub purged: usize,
    /// Those that cannot be stored, and why.
    pub refused: Vec<(RevisionId, String)>,
}

/// The columns that [`read_revision`] takes, of the table called `r`.
pub(crate) const REVISION: &str = "r.id, r.counter, r.parents, r.state, r.author, (SELECT id FROM hosts WHERE num = r.host), r.at, r.body";

fn select(rest: &str) -> String {
    format!("SELECT {REVISION}, r.record, r.type, r.teammate FROM revisions r {rest}")
}

impl Revisions<'_> {
    /// The revision with this id.
    pub fn get(&self, id: RevisionId) -> Result<Option<Version>> {
        self.0.row(&select("WHERE r.id = ?"), [id], read)
    }

    /// Every revision of a record, oldest first.
    pub fn history(&self, record: RecordId) -> Result<Vec<Version>> {
        self.history_before(record, i64::MAX)
    }

    /// The id of every revision, in order: one side of a set difference.
    pub fn ids(&self) -> Result<Vec<RevisionId>> {
        self.0.column("SELECT id FROM revisions ORDER BY id", [])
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
        self.0.each(&select("ORDER BY r.num"), [], |row| visit(read(row)?))
    }

    /// Some records whose ids begin with `prefix`.
    pub fn starting_with(&self, prefix: &str, limit: usize) -> Result<Vec<RecordId>> {
        let sql = "SELECT DISTINCT record FROM revisions
                   WHERE record >= lower(?1) AND record < lower(?1) || 'g' AND instr(record, lower(?1)) = 1 LIMIT ?2";
        self.0.column(sql, (prefix, limit))
    }

    /// Writes the next revision of a record, or its first. The body must be redacted already.
    pub fn append(
        &self,
        record: RecordId,
        body: Body,
        state: State,
        author: &str,
    ) -> Result<Version> {
        self.0.write(|| {
            // What a concurrent save had hidden must not come back when this one lets go of its key.
            for hidden in self.0.memories().shadowed_by(record)? {
                self.follow(hidden.id, Body::Memory(hidden.note), State::Replaced, author)?;
            }
            self.follow(record, body, state, author)
        })
    }

    /// Takes in revisions from elsewhere, in any order and any number of times, as one transaction.
    ///
    /// Their bodies must be redacted already.
    pub fn absorb(&self, versions: impl IntoIterator<Item = Version>) -> Result<Absorbed> {
        self.0.write(|| {
            let mut absorbed = Absorbed::default();
            let (mut touched, mut seen) = (Vec::new(), HashSet::new());
            for version in versions {
                let ids = (version.record, version.revision.id);
                if self
                    .0
                    .value::<bool>("SELECT 1 FROM tombstones WHERE id IN (?, ?)", ids)?
                    .is_some()
                {
                    absorbed.purged += 1;
                    continue;
                }
                match self.insert(&version) {
                    Ok(true) => {
                        absorbed.added += 1;
                        touched.extend(seen.insert(version.record).then_some(version.record));
                    }
                    Ok(false) => absorbed.known += 1,
                    Err(Error::Invalid(why)) => {
                        absorbed.refused.push((version.revision.id, why.to_string()))
                    }
                    Err(error) => return Err(error),
                }
            }
            touched.into_iter().try_for_each(|record| self.0.current().refresh(record))?;
            Ok(absorbed)
        })
    }

    /// The ids of everything that was purged: records, single revisions and sessions.
    pub fn tombstones(&self) -> Result<Vec<String>> {
        self.0.column("SELECT id FROM tombstones ORDER BY id", [])
    }

    /// Leaves a tombstone for each id, and deletes the record or the single revision that has it.
    ///
    /// Says how many revisions went. Their bytes stay in free pages until the file is compacted.
    pub fn erase(&self, ids: impl IntoIterator<Item = impl ToString>) -> Result<usize> {
        self.0.write(|| {
            let mut erased = 0;
            for id in ids {
                let id = id.to_string();
                self.0.execute("INSERT OR IGNORE INTO tombstones (id) VALUES (?)", [&id])?;
                let sql = "DELETE FROM revisions WHERE record = ?1 OR id = ?1 RETURNING record";
                let records: Vec<RecordId> = self.0.column(sql, [&id])?;
                erased += records.len();
                records.first().map_or(Ok(()), |record| self.0.current().refresh(*record))?;
            }
            if erased > 0 {
                self.0.renew_generation()?;
            }
            Ok(erased)
        })
    }

    /// Deletes a teammate's own revisions of the record, or the single one, that they have purged.
    ///
    /// Says how many went. No tombstone is left: the user has purged nothing.
    pub fn withdraw(&self, id: &str, teammate: &str) -> Result<usize> {
        self.0.write(|| {
            let sql = "DELETE FROM revisions WHERE (record = ?1 OR id = ?1) AND teammate AND author = ?2 RETURNING record";
            let records: Vec<RecordId> = self.0.column(sql, (id, teammate))?;
            if let Some(record) = records.first() {
                self.0.current().refresh(*record)?;
                self.0.renew_generation()?;
            }
            Ok(records.len())
        })
    }

    /// The revisions of a record that were stored before row `num`, oldest first.
    pub(crate) fn history_before(&self, record: RecordId, num: i64) -> Result<Vec<Version>> {
        self.0.rows(
            &select("WHERE r.record = ? AND r.num < ? ORDER BY r.counter, r.id"),
            (record, num),
            read,
        )
    }

    fn follow(&self, record: RecordId, body: Body, state: State, author: &str) -> Result<Version> {
        let sql = select("WHERE r.record = ? ORDER BY r.counter, r.id");
        let history = self.0.rows(&sql, [record], read_revision)?;
        let version = Version {
            record,
            revision: Revision::after(&history, state, author, self.0.host()),
            body,
        };
        self.insert(&version)?;
        self.0.current().refresh(record)?;
        Ok(version)
    }

    /// Stores a revision, and says whether it is new.
    fn insert(&self, Version { record, revision, body }: &Version) -> Result<bool> {
        if self.0.value::<bool>("SELECT 1 FROM revisions WHERE id = ?", [revision.id])?.is_some() {
            return Ok(false);
        }
        let json = body.checked_json()?;
        let stored: Option<String> =
            self.0.value("SELECT type FROM revisions WHERE record = ?", [record])?;
        if stored.is_some_and(|stored| stored != body.type_name()) {
            return Err(Invalid::OtherType(*record).into());
        }
        self.0.execute("INSERT OR IGNORE INTO hosts (id) VALUES (?)", [revision.host])?;
        self.0.execute(
            "INSERT INTO revisions (id, record, type, counter, parents, state, author, teammate, host, at, audience, project, body)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, (SELECT num FROM hosts WHERE id = ?), ?, ?, ?, ?)",
            params![
                revision.id,
                record,
                body.type_name(),
                revision.counter,
                serde_json::json!(revision.parents).to_string(),
                revision.state,
                revision.author,
                revision.teammate,
                revision.host,
                revision.at,
                body.audience(),
                body.project(),
                json,
            ],
        )?;
        Ok(true)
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
