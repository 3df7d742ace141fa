//! Revisions that were written together, and can be undone together.

use keepwell_model::{ProjectId, RecordId, State, Time, Version};
use schemars::JsonSchema;
use serde::Serialize;

use crate::macros::view;
use crate::{Access, Admission, Error, Result};

view! {
    /// The batches of revisions, such as an import or a reflection.
    Batches, batches
}

/// The revisions that one command wrote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RevisionBatch {
    /// When.
    pub at: Time,
    num: i64,
    first: i64,
    last: i64,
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
        let newest = || {
            self.0.value::<i64>("SELECT max(num) FROM revisions", []).map(|num| num.unwrap_or(0))
        };
        self.0.write(|| {
            // Writers take turns, so what one transaction adds is an unbroken run of rows.
            let before = newest()?;
            let result = work()?;
            let last = newest()?;
            if last > before {
                let sql =
                    "INSERT INTO batches (label, project, at, first, last) VALUES (?, ?, ?, ?, ?)";
                self.0.execute(sql, (label, project, Time::now(), before + 1, last))?;
            }
            Ok(result)
        })
    }

    /// The newest batch with this label, in this project if one is given, that was not undone.
    pub fn newest(
        &self,
        label: &str,
        project: Option<&ProjectId>,
    ) -> Result<Option<RevisionBatch>> {
        self.0.row(
            "SELECT at, num, first, last FROM batches
             WHERE label = ?1 AND NOT reverted
               AND (?2 IS NULL OR project IN (SELECT id FROM projects WHERE ?2 IN (id, merged_into)))
             ORDER BY num DESC",
            (label, project),
            |row| {
                let (at, num, first, last) = row.try_into()?;
                Ok(RevisionBatch { at, num, first, last })
            },
        )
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
            let sql = "SELECT record FROM revisions WHERE num BETWEEN ? AND ? GROUP BY record ORDER BY max(num) DESC";
            for record in self.0.column::<RecordId>(sql, (batch.first, batch.last))? {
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
                let (body, state) = said_before(record, batch.first)?.unwrap_or((body, State::Forgotten));
                self.0.records().append(admission.revision(self.0, record, body)??, state, author)?;
                outcome.reverted.push(record);
            }
            self.0.execute("UPDATE batches SET reverted = ? WHERE num = ?", (is_whole, batch.num))?;
            Ok(outcome)
        })
    }
}
