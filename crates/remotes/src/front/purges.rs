//! Erasing, with a member's purged words, the revisions in which others only pinned or confirmed them.
//!
//! Each store does the same when it hears of the purge. But whoever pinned may never sync again.

use std::collections::BTreeMap;

use keepwell_model::{Body, Note, Revision, Version};

use super::Front;
use crate::rows::{RevisionRow, TombstoneRow};
use crate::{Filter, Result, Row, Table, Typed};

impl Front<'_> {
    pub(super) fn erase_borrowed(&mut self, tombstones: &[Row]) -> Result<()> {
        let me = self.author();
        let tombstones: Vec<_> =
            tombstones.iter().cloned().flat_map(TombstoneRow::from_row).collect();
        let purged: Vec<_> = tombstones.iter().map(|it| it.purged.as_str()).collect();
        // The tombstone of a single revision has the id of that revision's row.
        let ids = tombstones.iter().map(|it| it.head.id.as_str());
        let singles = self.revisions(&Filter::all().is("author", me).any("id", ids))?;
        let records = singles.iter().map(|row| row.record.as_str()).chain(purged.iter().copied());
        let rows = self.revisions(&Filter::all().any("record", records))?;

        let mut histories = BTreeMap::<_, Vec<_>>::new();
        for version in rows.iter().filter_map(version) {
            histories.entry(version.record).or_default().push(version);
        }
        let is_purged = |it: &Version| {
            let ids = [it.record.to_string(), it.revision.id.to_string()];
            it.revision.author == me && ids.iter().any(|id| purged.contains(&id.as_str()))
        };
        for history in histories.values() {
            for Version { record, revision, .. } in Version::borrowed(history, is_purged) {
                let row = Filter::all().is("record", record.to_string());
                let row = row.is("revision", revision.id.to_string());
                self.as_author(&revision.author, |it| it.erase(Table::Revisions, &row))?;
            }
        }
        Ok(())
    }

    fn revisions(&mut self, filter: &Filter) -> Result<Vec<RevisionRow>> {
        let rows = self.database.get(Table::Revisions, filter)?;
        Ok(rows.into_iter().flat_map(RevisionRow::from_row).collect())
    }
}

/// As much of a memory's revision as says whose words it has.
fn version(row: &RevisionRow) -> Option<Version> {
    let revision = Revision {
        id: row.revision.parse().ok()?,
        counter: row.counter,
        parents: serde_json::from_str(&row.parents).ok()?,
        state: row.state.parse().ok()?,
        author: row.head.author.clone(),
        teammate: true,
        host: row.head.host.parse().ok()?,
        at: row.head.at?,
    };
    let body = Body::Memory(Note { text: row.text.clone(), ..Note::default() });
    (row.shape == body.type_name()).then_some(Version {
        record: row.record.parse().ok()?,
        revision,
        body,
    })
}
