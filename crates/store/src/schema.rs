//! The shape of the tables as SQLite reports it, for work that treats them all alike.

use rusqlite::Connection;

use crate::Result;

/// A table, less its checksum.
#[derive(Debug)]
pub(crate) struct Table {
    pub(crate) name: String,
    /// In the order of their declaration.
    pub(crate) columns: Vec<String>,
    /// The places in `columns` of the primary key, in its order.
    pub(crate) key: Vec<usize>,
    /// Whether it is kept by row number, rather than by that key.
    pub(crate) has_rowid: bool,
    /// The place of the column that is the row number.
    pub(crate) rowid: Option<usize>,
    /// Each column that refers to a table, with that table.
    pub(crate) references: Vec<(String, String)>,
}

impl Table {
    /// Every table, in the order in which they were made.
    pub(crate) fn all(connection: &Connection) -> Result<Vec<Self>> {
        let sql = "SELECT name, NOT wr FROM main.sqlite_schema s JOIN pragma_table_list USING (name, type)
                   WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY s.rowid";
        let listed: Vec<(String, bool)> = rows(connection, sql, [])?;
        listed
            .into_iter()
            .map(|(name, has_rowid)| Self::read(connection, name, has_rowid))
            .collect()
    }

    fn read(connection: &Connection, name: String, has_rowid: bool) -> Result<Self> {
        let sql = "SELECT name, type, pk FROM pragma_table_info(?, 'main')";
        let columns: Vec<(String, String, u32)> = rows(connection, sql, [&name])?;
        let mut key: Vec<_> = (0..columns.len()).filter(|&at| columns[at].2 > 0).collect();
        key.sort_by_key(|&at| columns[at].2);
        let rowid = match key[..] {
            [at] if has_rowid && columns[at].1 == "INTEGER" => Some(at),
            _ => None,
        };
        let sql = r#"SELECT "from", "table" FROM pragma_foreign_key_list(?, 'main')"#;
        let references = rows(connection, sql, [&name])?;
        let columns = columns.into_iter().map(|(name, ..)| name).collect();
        Ok(Self { name, columns, key, has_rowid, rowid, references })
    }

    /// The table that a column refers to.
    pub(crate) fn target(&self, column: &str) -> Option<&str> {
        self.references.iter().find(|(from, _)| from == column).map(|(_, to)| &**to)
    }

    /// Its columns, each after `prefix`, as a list in SQL.
    pub(crate) fn list(&self, prefix: &str) -> String {
        let quoted = self.columns.iter().map(|column| format!("{prefix}\"{column}\""));
        quoted.collect::<Vec<_>>().join(", ")
    }
}

/// Runs `work` while no trigger fires. The caller's transaction brings them back if it fails.
pub(crate) fn without_triggers<T>(
    connection: &Connection,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let sql = "SELECT name, sql FROM main.sqlite_schema WHERE type = 'trigger' ORDER BY rowid";
    let triggers: Vec<(String, String)> = rows(connection, sql, [])?;
    for (name, _) in &triggers {
        connection.execute_batch(&format!("DROP TRIGGER main.{name}"))?;
    }
    let done = work()?;
    triggers.iter().try_for_each(|(_, sql)| connection.execute_batch(sql))?;
    Ok(done)
}

/// All the rows of a query, as tuples.
pub(crate) fn rows<T>(
    connection: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
) -> Result<Vec<T>>
where
    T: for<'r> TryFrom<&'r rusqlite::Row<'r>, Error = rusqlite::Error>,
{
    let mut statement = connection.prepare_cached(sql)?;
    let found = statement.query_map(params, |row| row.try_into())?;
    Ok(found.collect::<rusqlite::Result<_>>()?)
}
