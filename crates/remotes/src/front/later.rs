//! Headers of the sessions that began before a share's `until`, and went on after it.
//!
//! The database hides their later turns and shows their headers, which may quote those.

use super::Front;
use super::earlier::{covers, shows};
use crate::rows::{SessionRow, ShareRow};
use crate::{Filter, Result, Row, Table, Typed, Value};

const TITLE: &str = "A session that went on later";

/// The columns that may tell of later turns, and what stands in each.
const MASKS: [(&str, Option<&str>); 4] =
    [("title", Some(TITLE)), ("opening", None), ("branch", None), ("branches", Some("[]"))];

impl Front<'_> {
    /// Masks such headers. Each keeps its hash, so that it agrees with listings and digests.
    pub(super) fn mask(&mut self, table: Table, rows: &mut [Row]) -> Result<()> {
        let me = Value::from(self.author());
        if table != Table::Sessions || rows.iter().all(|row| *row.get(table, "author") == me) {
            return Ok(());
        }
        let mut shares = self.shares_received()?;
        if shares.iter().all(|share| share.until.is_none()) {
            return Ok(());
        }
        shares.sort_by_key(|share| share.since);
        for row in rows {
            if SessionRow::from_row(row.clone()).is_ok_and(|it| !outlasts(&it, &shares)) {
                continue;
            }
            for (column, value) in table.columns().iter().zip(&mut row.0) {
                if let Some((_, mask)) = MASKS.iter().find(|(name, _)| *name == column.name) {
                    *value = mask.map_or(Value::Null, Value::from);
                }
            }
        }
        Ok(())
    }

    /// `filter`, less the authors with an `until`, if it or the groups `by` could probe a mask.
    pub(super) fn guarded(
        &mut self,
        table: Table,
        filter: &Filter,
        by: &[String],
    ) -> Result<Filter> {
        let is_masked = |column: &str| MASKS.iter().any(|(name, _)| *name == column);
        let probes = table == Table::Sessions
            && (by.iter().any(|column| is_masked(column))
                || filter.on(table)?.iter().any(|(column, _)| is_masked(column.name)));
        if !probes {
            return Ok(filter.clone());
        }
        let shares = self.shares_received()?;
        let is_open = |author: &&str| {
            shares.iter().all(|share| share.head.author != *author || share.until.is_none())
        };
        let authors = shares.iter().map(|share| share.head.author.as_str()).filter(is_open);
        Ok(filter.clone().any("author", authors.chain([self.author()])))
    }
}

/// Whether a session went on past the end of the `shares` that show it, which are in order of `since`.
fn outlasts(header: &SessionRow, shares: &[ShareRow]) -> bool {
    let mut reach = header.head.at;
    for share in shares.iter().filter(|share| covers(share, header)) {
        match share.until {
            _ if share.since > reach => break,
            None => return false,
            until => reach = reach.max(until),
        }
    }
    header.updated >= reach && shares.iter().any(|share| shows(share, header))
}
