//! Revisions that were written together, and can be undone together.

use keepwell_model::{ProjectId, RecordId, State, Time, Version};
use rusqlite::Row;
use schemars::JsonSchema;
use serde::Serialize;

use crate::macros::{row_number, view};
use crate::{Access, Admission, Error, Result};

view! {
    /// The batches of revisions, such as an import or a reflection.
    Batches, batches
}

row_number! {
    /// A batch's number in this store.
    BatchNum
}

/// The revisions that one command wrote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RevisionBatch {
    /// When.
    pub at: Time,
    /// Its number.
    pub num: BatchNum,
    /// What it was filed under.
    pub label: String,
    /// Whether it has been undone.
    pub is_undone: bool,
    first: i64,
    last: i64,
}

/// What a batch made of one record.
#[derive(Debug, Clone)]
pub struct Revised {
    /// The version that counted before, unless the batch made the record.
    pub before: Option<Version>,
    /// The one that counted afterwards.
    pub after: Version,
}

/// What undoing a batch did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Reverted {
    /// The records that are as they were before it. Those that it made are forgotten.
    pub reverted: Vec<RecordId>,
    /// The records that were left alone, because they have changed since.
    pub changed_since: Vec<RecordId>,
}

impl Batches<'_> {
    /// Runs `work` as one transaction, and files the revisions that it adds, if any, under `label`.
    pub fn record<T, E: From<Error>>(
        &self,
        label: &str,
        project: Option<&ProjectId>,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        Ok(self.record_numbered(label, project, work)?.0)
    }

    /// The same, and gives the batch if there is one.
    pub fn record_numbered<T, E: From<Error>>(
        &self,
        label: &str,
        project: Option<&ProjectId>,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<(T, Option<BatchNum>), E> {
        let newest = || {
            self.0.value::<i64>("SELECT max(num) FROM revisions", []).map(|num| num.unwrap_or(0))
        };
        self.0.write(|| {
            // Writers take turns, so what one transaction adds is an unbroken run of rows.
            let before = newest()?;
            let result = work()?;
            let last = newest()?;
            if last <= before {
                return Ok((result, None));
            }
            let sql = "INSERT INTO batches (label, project, at, first, last) VALUES (?, ?, ?, ?, ?) RETURNING num";
            Ok((result, self.0.value(sql, (label, project, Time::now(), before + 1, last))?))
        })
    }

    /// The newest batch with this label, in this project if one is given, that was not undone.
    pub fn newest(
        &self,
        label: &str,
        project: Option<&ProjectId>,
    ) -> Result<Option<RevisionBatch>> {
        self.0.row(
            "SELECT at, num, label, reverted, first, last FROM batches
             WHERE label = ?1 AND NOT reverted
               AND (?2 IS NULL OR project IN (SELECT id FROM projects WHERE ?2 IN (id, merged_into)))
             ORDER BY num DESC",
            (label, project),
            read,
        )
    }

    /// The batch with this number.
    pub fn get(&self, num: BatchNum) -> Result<Option<RevisionBatch>> {
        let sql = "SELECT at, num, label, reverted, first, last FROM batches WHERE num = ?";
        self.0.row(sql, [num], read)
    }

    /// The records that a batch revised, perhaps of one type only; the last that it wrote first.
    pub fn records(
        &self,
        batch: &RevisionBatch,
        access: &Access,
        of_type: Option<&str>,
    ) -> Result<Vec<RecordId>> {
        let sql = format!(
            "SELECT record FROM {} WHERE num BETWEEN ?1 AND ?2 AND type = coalesce(?3, type)
             GROUP BY +record ORDER BY max(num) DESC",
            access.revisions()
        );
        self.0.column(&sql, (batch.first, batch.last, of_type))
    }

    /// What it made of one of those.
    pub fn revised(
        &self,
        batch: &RevisionBatch,
        record: RecordId,
        access: &Access,
    ) -> Result<Option<Revised>> {
        let current_before = |num| -> Result<_> {
            Ok(Version::current(&self.0.revisions(access).history_before(record, num)?).cloned())
        };
        let before = current_before(batch.first)?;
        Ok(current_before(batch.last + 1)?.map(|after| Revised { before, after }))
    }

    /// Undoes a batch, by new revisions that say what the earlier ones did.
    ///
    /// Records that `access` does not show are left for someone who sees them to undo.
    pub fn revert(
        &self,
        batch: &RevisionBatch,
        access: &Access,
        admission: Admission<'_>,
        author: &str,
    ) -> Result<Reverted> {
        let revisions = self.0.revisions(Access::ALL);
        let said_before = |record, num| -> Result<_> {
            let history = revisions.history_before(record, num)?;
            Ok(Version::current(&history)
                .map(|version| (version.body.clone(), version.revision.state)))
        };
        self.0.write(|| {
            let (mut outcome, mut is_whole) = (Reverted::default(), true);
            for record in self.records(batch, Access::ALL, None)? {
                if self.0.revisions(access).history(record)?.is_empty() {
                    is_whole = false;
                    continue;
                }
                let after = said_before(record, batch.last + 1)?;
                let now = said_before(record, i64::MAX)?;
                let Some((body, _)) = now.filter(|now| Some(now) == after.as_ref()) else {
                    outcome.changed_since.push(record);
                    continue;
                };
                let (body, state) =
                    said_before(record, batch.first)?.unwrap_or((body, State::Forgotten));
                self.0.records().append(
                    admission.revision(self.0, record, body)??,
                    state,
                    author,
                )?;
                outcome.reverted.push(record);
            }
            self.0
                .execute("UPDATE batches SET reverted = ? WHERE num = ?", (is_whole, batch.num))?;
            Ok(outcome)
        })
    }
}

fn read(row: &Row<'_>) -> Result<RevisionBatch> {
    let (at, num, label, is_undone, first, last) = row.try_into()?;
    Ok(RevisionBatch { at, num, label, is_undone, first, last })
}
