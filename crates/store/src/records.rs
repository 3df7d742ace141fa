//! Writing memories, entities and relations: the next revision of one, or revisions from elsewhere.

use std::collections::HashSet;

use keepwell_model::{Audience, Body, Invalid, RecordId, Revision, RevisionId, State, Version};
use rusqlite::params;
use serde::Serialize;

use crate::macros::view;
use crate::{Access, Admitted, Error, NewRevision, Result};

view! {
    /// The records, for writing.
    Records, records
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

impl Records<'_> {
    /// Writes the next revision of a record, or its first.
    pub fn append(
        &self,
        revision: Admitted<NewRevision>,
        state: State,
        author: &str,
    ) -> Result<Version> {
        let NewRevision { record, body } = revision.into_inner();
        self.0.write(|| {
            // What a concurrent save had hidden must not come back when this one lets go of its key.
            for hidden in self.0.memories(Access::ALL).shadowed_by(record)? {
                self.follow(hidden.id, Body::Memory(hidden.note), State::Replaced, author)?;
            }
            let was = self.0.value("SELECT audience FROM memories WHERE id = ?", [record])?;
            if was.is_some_and(|was: Audience| was < body.audience()) {
                self.0.execute("INSERT OR IGNORE INTO withdrawals VALUES (?)", [record])?;
            }
            self.follow(record, body, state, author)
        })
    }

    /// Takes in revisions from elsewhere, in any order and any number of times, as one transaction.
    pub fn absorb(&self, versions: Vec<Admitted<Version>>) -> Result<Absorbed> {
        self.take_in(versions.into_iter().map(Admitted::into_inner))
    }

    /// The same for revisions that were made from stored ones, by taking words out.
    pub(crate) fn take_in(&self, versions: impl IntoIterator<Item = Version>) -> Result<Absorbed> {
        self.0.write(|| {
            let mut absorbed = Absorbed::default();
            let (mut touched, mut seen) = (Vec::new(), HashSet::new());
            for version in versions {
                // A purge may have come between their admission and this transaction.
                if self.0.tombstones().covers(&version)? {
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

    /// Deletes a teammate's own revisions of the record, or the single one, that they have purged,
    /// and those in which others only pinned, confirmed or repeated their words.
    ///
    /// Says how many went. Only the user's among the latter get tombstones, and so leave the remote.
    pub fn withdraw(&self, id: &str, teammate: &str) -> Result<usize> {
        self.0.write(|| {
            let sql = "SELECT record FROM revisions WHERE (record = ?1 OR id = ?1) AND teammate AND author = ?2";
            let Some(record) = self.0.value::<RecordId>(sql, (id, teammate))? else { return Ok(0) };
            let history = self.0.revisions(Access::ALL).history(record)?;
            let is_purged = |Version { revision, .. }: &Version| {
                (revision.teammate && revision.author == teammate)
                    && (record.to_string() == id || revision.id.to_string() == id)
            };
            let sql = "DELETE FROM revisions WHERE (record = ?1 OR id = ?1) AND teammate AND author = ?2";
            let mut erased = self.0.execute(sql, (id, teammate))?;
            for Version { revision, .. } in Version::borrowed(&history, is_purged) {
                erased += match revision.teammate {
                    true => self.0.execute("DELETE FROM revisions WHERE id = ?", [revision.id])?,
                    false => self.erase([revision.id])?,
                };
            }
            self.0.current().refresh(record)?;
            self.0.erasure().note_withdrawal()?;
            Ok(erased)
        })
    }

    fn follow(&self, record: RecordId, body: Body, state: State, author: &str) -> Result<Version> {
        let history = self.0.revisions(Access::ALL).headers(record)?;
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
