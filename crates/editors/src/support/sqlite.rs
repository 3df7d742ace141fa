//! Other programs' SQLite databases, read while those programs run.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use keepwell_model::limits;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Params};
use serde_json::{Map, Value};
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use super::json;
use crate::{Error, Machine, Result, Sink, Source, Stamp};

/// A database, which `read` is given whenever it or its write-ahead log has changed.
pub(crate) fn source(
    path: PathBuf,
    read: impl Fn(&Database, &Machine, &mut dyn Sink) -> Result<()> + Send + Sync + 'static,
) -> Source {
    let mut wal = path.clone().into_os_string();
    wal.push("-wal");
    Source::new(path, move |path, machine, sink| read(&Database::open(path)?, machine, sink))
        .watching([wal.into()])
}

/// A read-only view of a database as it was at one moment.
pub struct Database {
    pub(crate) path: PathBuf,
    pub(crate) connection: Connection,
}

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Self::through(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?, path)
    }

    /// Opens a database without making files beside it, which its folder may not allow.
    ///
    /// SQLite would make a log for a database that is meant to have one. With neither log nor
    /// journal there, no program is writing, and the file alone is the whole.
    pub fn open_untouched(path: &Path) -> Result<Self> {
        let real = path.canonicalize()?;
        let has = |suffix| Path::new(&format!("{}{suffix}", real.display())).exists();
        match Url::from_file_path(&real) {
            Ok(url) if !has("-wal") && !has("-journal") => {
                let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
                Self::through(
                    Connection::open_with_flags(format!("{url}?immutable=1"), flags)?,
                    path,
                )
            }
            _ => Self::open(path),
        }
    }

    fn through(connection: Connection, path: &Path) -> Result<Self> {
        connection.busy_timeout(Duration::from_secs(2))?;
        connection.execute_batch("BEGIN")?;
        Ok(Self { path: path.to_owned(), connection })
    }

    /// The columns of a table; none if there is no such table.
    pub fn columns(&self, table: &str) -> Result<HashSet<String>> {
        let mut statement = self.connection.prepare("SELECT name FROM pragma_table_info(?)")?;
        Ok(statement.query_map([table], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// Fails, naming what is missing, unless `table` has all these columns.
    pub fn require(&self, table: &str, columns: &[&str]) -> Result<()> {
        let present = self.columns(table)?;
        let missing = match columns.iter().find(|column| !present.contains(**column)) {
            _ if present.is_empty() => format!("there is no table {table}"),
            Some(column) => format!("the table {table} has no column {column}"),
            None => return Ok(()),
        };
        Err(Error::SchemaChanged(missing))
    }

    /// The rows of a query, each as an object keyed by column. A blob is read as text.
    pub fn rows(&self, query: &str, params: impl Params) -> Result<Vec<Value>> {
        let mut statement = self.connection.prepare_cached(query)?;
        let names: Vec<String> = statement.column_names().map(Into::into).collect();
        let rows = statement.query_map(params, |row| {
            let cell = |(at, name): (usize, &String)| Ok((name.clone(), to_json(row.get_ref(at)?)));
            names.iter().enumerate().map(cell).collect::<Result<Map<_, _>, _>>().map(Value::Object)
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// The bytes of the first cell that a query gives, be it text or a blob.
    pub(crate) fn bytes(&self, query: &str, params: impl Params) -> Result<Option<Vec<u8>>> {
        let mut statement = self.connection.prepare_cached(query)?;
        let mut rows = statement.query(params)?;
        let Some(row) = rows.next()? else { return Ok(None) };
        match row.get_ref(0)?.as_bytes() {
            Ok(bytes) if bytes.len() > limits::RECORD_BYTES => {
                Err(Error::Oversized { bytes: bytes.len() as u64 })
            }
            cell => Ok(cell.ok().map(<[u8]>::to_vec)),
        }
    }

    /// The JSON under `key` in a key-value table; `null` if there is none.
    pub(crate) fn item(&self, table: &str, key: &str) -> Result<Value> {
        match self.bytes(&format!("SELECT value FROM {table} WHERE key = ?"), [key])? {
            Some(bytes) => Ok(json::parse(&String::from_utf8_lossy(&bytes))?),
            None => Ok(Value::Null),
        }
    }

    /// The rows of a query, by the text in their column `id`.
    pub(crate) fn by_id(&self, query: &str) -> Result<BTreeMap<String, Value>> {
        let rows = self.rows(query, [])?.into_iter();
        Ok(rows.filter_map(|row| Some((json::said(&row["id"])?.to_owned(), row))).collect())
    }

    /// Those of the `wanted` columns that `table` has, as a list for `SELECT`.
    pub fn selection(&self, table: &str, wanted: &[&str]) -> Result<String> {
        let present = self.columns(table)?;
        let found: Vec<_> = wanted.iter().copied().filter(|name| present.contains(*name)).collect();
        Ok(found.join(", "))
    }
}

/// Replaces a column of JSON text by its value, so that it is kept, and redacted, as JSON.
pub(crate) fn unpack(cell: &mut Value) {
    if let Some(value) = cell.as_str().and_then(|text| json::parse(text).ok()) {
        *cell = value;
    }
}

/// A stamp of a row that changes whenever its session does.
pub(crate) fn stamp(row: &Value) -> Stamp {
    xxh3_64(row.to_string().as_bytes())
}

fn to_json(cell: ValueRef<'_>) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
    }
}
