//! Headers for the sessions that began before a share's `since`, and went on after it.
//!
//! The database shows their later turns and hides their headers, which quote the first prompt.

use std::collections::BTreeMap;

use super::Front;
use crate::rows::{Head, SessionRow, ShareRow};
use crate::{Filter, Result, Row, Table, Test, Typed};

const TITLE: &str = "An earlier session, continued";

/// The columns that a stand-in has as its header does. A test of any other could probe that.
const UNCHANGED: [&str; 6] = ["author", "id", "bucket", "person", "reader", "session"];

impl Front<'_> {
    /// The headers that stand in for hidden ones, and pass `filter`.
    pub(super) fn stand_ins(&mut self, table: Table, filter: &Filter) -> Result<Vec<Row>> {
        if table != Table::Sessions
            || filter.on(table)?.iter().any(|(column, _)| !UNCHANGED.contains(&column.name))
        {
            return Ok(Vec::new());
        }
        let mut shares = self.shares_received()?;
        shares.sort_by_key(|share| share.since);
        let mut stand_ins = BTreeMap::new();
        for share in &shares {
            let Some(since) = share.since else { continue };
            let author = &*share.head.author;
            let straddling = (filter.clone().is("author", author))
                .and("at", Test::Below(since.millis()))
                .and("updated", Test::AtLeast(since.millis()));
            let rows = self.as_author(author, |database| database.get(table, &straddling))?;
            for header in rows.into_iter().flatten().flat_map(SessionRow::from_row) {
                if covers(share, &header) && !shares.iter().any(|it| shows(it, &header)) {
                    let stand_in = SessionRow {
                        head: Head { at: Some(since), ..header.head.clone() },
                        title: Some(TITLE.into()),
                        opening: None,
                        branches: "[]".into(),
                        ..header.clone()
                    };
                    stand_ins.entry((author, header.head.id)).or_insert(stand_in.into_row());
                }
            }
        }
        Ok(stand_ins.into_values().collect())
    }
}

/// Whether a session is within all the limits of a share but its times.
pub(super) fn covers(share: &ShareRow, SessionRow { head, within, .. }: &SessionRow) -> bool {
    let limits = [
        (&share.only_project, head.project.as_ref()),
        (&share.only_session, Some(&within.root)),
        (&share.only_host, Some(&head.host)),
        (&share.only_editor, Some(&within.editor)),
    ];
    share.head.author == head.author
        && limits.iter().all(|(limit, value)| limit.is_none() || limit.as_ref() == *value)
}

/// Whether the database shows a header itself, for this share.
pub(super) fn shows(share: &ShareRow, header: &SessionRow) -> bool {
    let began = header.head.at;
    covers(share, header)
        && began >= share.since
        && share.until.is_none_or(|until| began < Some(until))
}
