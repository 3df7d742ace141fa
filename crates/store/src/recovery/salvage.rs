//! Taking every row that passes its checksum out of a file, whether or not SQLite can open it.

use std::collections::HashMap;
use std::iter;
use std::path::Path;

use keepwell_model::SessionId;
use rusqlite::params_from_iter;
use rusqlite::types::ValueRef;
use serde::Serialize;

use super::pages::{Cell, Pages};
use super::view::Recovery;
use crate::checksums::{checksum, correct, decode, encode};
use crate::integrity::contained;
use crate::schema::{Table, without_triggers};
use crate::{Error, Result};

/// The tables whose rows say how far something has got, each with the column that tells the newer.
const VERSIONED: &[(&str, &str)] = &[("sessions", "version"), ("sources", "bytes")];

/// What was taken out of a damaged file.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Salvaged {
    /// How many rows.
    pub rows: usize,
    /// How many of them had one flipped bit, which was flipped back.
    pub corrected: usize,
    /// The ids that the file's indexes give for the sessions of each number.
    #[serde(skip)]
    pub(super) ids: HashMap<i64, Vec<SessionId>>,
}

impl Recovery<'_> {
    /// Replaces all that this store holds by the rows that can be read of the file at `path`.
    pub fn salvage(&self, path: &Path) -> Result<Salvaged> {
        let pages =
            path.exists().then(|| Pages::open(path)).transpose().map_err(Error::on(path))?;
        let (tables, mut salvaged) = (Table::all(&self.0.connection)?, Salvaged::default());
        self.loosely(|| {
            without_triggers(&self.0.connection, || {
                tables.iter().try_for_each(|it| self.run(&format!("DELETE FROM {}", it.name)))?;
                let Some(pages) = &pages else { return Ok(()) };
                pages
                    .in_use()
                    .try_for_each(|it| self.page(&pages.cells(it), &tables, &mut salvaged))
            })
        })?;
        tracing::info!(rows = salvaged.rows, corrected = salvaged.corrected, "salvaged");
        Ok(salvaged)
    }

    fn page(&self, cells: &[Cell], tables: &[Table], salvaged: &mut Salvaged) -> Result<()> {
        let (mut failed, before) = (Vec::new(), salvaged.rows);
        for cell in cells {
            let Some(values) = cell.values() else { continue };
            match candidates(cell, &values, tables).find(|(_, row, sum)| checksum(row) == *sum) {
                Some((table, row, _)) => salvaged.rows += self.insert(table, &row)?,
                None => failed.push((cell, values.clone())),
            }
        }
        // The entries of an index have no checksum, and are too many to try to correct.
        let has_rows = salvaged.rows > before || cells.len() == 1;
        for (cell, values) in failed {
            if let (None, [ValueRef::Text(id), ValueRef::Integer(num)]) = (cell.rowid, &values[..])
                && let Some(id) =
                    str::from_utf8(id).ok().and_then(|id| id.parse::<SessionId>().ok())
                && id.as_str().contains(':')
            {
                salvaged.ids.entry(*num).or_default().push(id);
            }
            let tried = if has_rows || cell.rowid.is_some() { tables } else { &[] };
            for (table, mut row, sum) in candidates(cell, &values, tried) {
                if correct(&mut row, sum) {
                    salvaged.corrected += 1;
                    salvaged.rows += self.insert(table, &row)?;
                    break;
                }
            }
        }
        Ok(())
    }

    /// Stores an encoded row, unless a newer version of it is here.
    fn insert(&self, table @ Table { name, .. }: &Table, row: &[u8]) -> Result<usize> {
        let Some(values) = decode(row) else { return Ok(0) };
        let values = &values[1..];
        if let Some((_, version)) = VERSIONED.iter().find(|(versioned, _)| versioned == name)
            && let Some(at) = table.columns.iter().position(|column| column == version)
        {
            let older = format!("DELETE FROM {name} WHERE num = ? AND {version} < ?");
            self.0.execute(&older, [values[0], values[at]])?;
        }
        let marks = vec!["?"; values.len()].join(", ");
        let sql = format!("INSERT OR IGNORE INTO {name} VALUES ({marks})");
        contained(self.0.execute(&sql, params_from_iter(values)), |_| 0)
    }
}

/// A record encoded as a row of each table that it could be one of, with the checksum that it ends in.
fn candidates<'a>(
    cell: &'a Cell,
    values: &'a [ValueRef<'a>],
    tables: &'a [Table],
) -> impl Iterator<Item = (&'a Table, Vec<u8>, i64)> {
    tables.iter().filter_map(move |table| {
        let (ValueRef::Integer(sum), stored) = values.split_last()? else { return None };
        if table.has_rowid != cell.rowid.is_some() || table.columns.len() != stored.len() {
            return None;
        }
        let mut row = stored.to_vec();
        if !table.has_rowid {
            // Such a table is stored with its key first.
            let rest = (0..row.len()).filter(|at| !table.key.contains(at));
            table.key.iter().copied().chain(rest).zip(stored).for_each(|(at, it)| row[at] = *it);
        }
        if let (Some(at), Some(rowid)) = (table.rowid, cell.rowid) {
            row[at] = ValueRef::Integer(rowid);
        }
        let mut encoded = Vec::new();
        encode(iter::once(ValueRef::Text(table.name.as_bytes())).chain(row), &mut encoded);
        Some((table, encoded, *sum))
    })
}
