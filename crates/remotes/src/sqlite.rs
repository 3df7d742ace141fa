//! A SQLite file as a remote. It has no logins, so whoever can open it is its owner.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, params_from_iter};

use crate::rows::ShareRow;
use crate::{
    Column, Digest, Entry, Error, Filter, Greeting, Member, MemberName, Remote, RemoteUrl, Result,
    Row, SCHEMA_VERSION, Schema, Search, Share, Table, Team, Test, Total, Type, Typed, Value,
    Visibility,
};

/// `KEER` in ASCII: how a remote is told from any other SQLite file, a Keepwell store included.
const APPLICATION_ID: u32 = 0x4B45_4552;

/// The author of rows that were written for no member. No member can have this name.
const OWNER: &str = "_owner";

const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

struct Sqlite {
    path: PathBuf,
    /// None until the file exists.
    connection: Option<Connection>,
    member: String,
    /// Whether the file has been given a write-ahead log.
    is_served: bool,
}

pub(crate) fn open(url: &RemoteUrl) -> Result<Box<dyn Remote>> {
    let path = url.file().unwrap_or_default().into();
    Ok(Box::new(Sqlite { path, connection: None, member: OWNER.into(), is_served: false }))
}

impl Sqlite {
    fn connection(&mut self) -> Result<&mut Connection> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => {
                let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
                let connection = Connection::open_with_flags(&self.path, flags)?;
                connection.busy_timeout(BUSY_TIMEOUT)?;
                connection.execute_batch("PRAGMA secure_delete = ON")?;
                connection
            }
        };
        Ok(self.connection.insert(connection))
    }

    fn schema(&mut self) -> Result<Schema> {
        if !self.path.exists() {
            return Ok(Schema::Empty);
        }
        self.connection()
            .and_then(|connection| schema_of(connection))
            .or_else(|error| if error == Error::Foreign { Ok(Schema::Foreign) } else { Err(error) })
    }

    /// Makes the file, for its owner alone.
    fn create(&self) -> std::io::Result<()> {
        self.path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        keepwell_system::private_file().append(true).create(true).open(&self.path).map(drop)
    }

    fn statement(&self) -> Statement {
        Statement { values: vec![self.member.as_str().into()] }
    }

    fn query<T>(
        &mut self,
        sql: &str,
        statement: &Statement,
        read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut prepared = self.connection()?.prepare(sql)?;
        let rows = prepared.query_map(params_from_iter(&statement.values), read)?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }
}

impl Remote for Sqlite {
    fn greet(&mut self) -> Result<Greeting> {
        let schema = self.schema()?;
        let others =
            schema.check().is_ok() && self.members()?.iter().any(|it| it.name != self.member);
        Ok(Greeting { schema, member: self.member.clone(), others, vectors: false })
    }

    fn migrate(&mut self, dry_run: bool) -> Result<Vec<String>> {
        if !self.schema()?.needs_migration()? {
            return Ok(Vec::new());
        }
        let mut steps: Vec<_> = Table::ALL.iter().copied().flat_map(definition).collect();
        steps.push(format!("PRAGMA application_id = {APPLICATION_ID}"));
        steps.push(format!("PRAGMA user_version = {SCHEMA_VERSION}"));
        if !dry_run {
            let path = self.path.display();
            self.create().map_err(|cause| Error::Unreachable(format!("{path}: {cause}")))?;
            // No WAL: a file with a rollback journal is whole by itself, and can be carried about.
            let transaction = begin(self.connection()?)?;
            if schema_of(&transaction)?.needs_migration()? {
                steps.iter().try_for_each(|step| transaction.execute_batch(step))?;
            }
            transaction.commit()?;
        }
        Ok(steps)
    }

    fn digests(&mut self, tables: &[Table], filter: &Filter) -> Result<Vec<Digest>> {
        let mut digests = Vec::new();
        for &table in tables {
            let mut statement = self.statement();
            let from = statement.readable(table, filter)?;
            let sql = format!("SELECT bucket, count(*), sum(hash) {from} GROUP BY bucket");
            digests.extend(self.query(&sql, &statement, |row| {
                Ok(Digest { table, bucket: row.get(0)?, rows: row.get(1)?, sum: row.get(2)? })
            })?);
        }
        Ok(digests)
    }

    fn list(&mut self, table: Table, filter: &Filter) -> Result<Vec<Entry>> {
        let mut statement = self.statement();
        let sql = format!("SELECT author, id, bucket, hash {}", statement.readable(table, filter)?);
        self.query(&sql, &statement, |row| {
            let (author, id, bucket, hash) = row.try_into()?;
            Ok(Entry { author, id, bucket, hash })
        })
    }

    fn get(&mut self, table: Table, filter: &Filter) -> Result<Vec<Row>> {
        let mut statement = self.statement();
        let sql = format!("SELECT {} {}", names(table, "t."), statement.readable(table, filter)?);
        self.query(&sql, &statement, |row| read(table.columns(), row).map(Row))
    }

    fn put(&mut self, table: Table, rows: &[Row]) -> Result<()> {
        let author = Value::from(self.member.as_str());
        let marks = vec!["?"; table.columns().len()].join(", ");
        let (names, new) = (names(table, ""), names(table, "excluded."));
        let transaction = begin(self.connection()?)?;
        let mut insert = transaction.prepare(&format!(
            "INSERT INTO {table} ({names}) VALUES ({marks})
             ON CONFLICT DO UPDATE SET ({names}) = ({new})"
        ))?;
        for row in rows {
            insert.execute(params_from_iter([&author].into_iter().chain(row.unsigned())))?;
        }
        drop(insert);
        Ok(transaction.commit()?)
    }

    fn erase(&mut self, table: Table, filter: &Filter) -> Result<()> {
        let mut statement = self.statement();
        let conditions = statement.conditions(table, filter)?;
        let sql = format!("DELETE FROM {table} AS t WHERE +t.author = ?1 {conditions}");
        let connection = self.connection()?;
        if connection.execute(&sql, params_from_iter(&statement.values))? > 0 {
            // A server's log may hold the rows too.
            connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        }
        Ok(())
    }

    fn search(&mut self, table: Table, filter: &Filter, search: &Search) -> Result<Vec<Row>> {
        if search.words.is_empty() || table.searched().is_none() {
            return Ok(Vec::new());
        }
        let mut statement = self.statement();
        let quoted = search.words.iter().map(|word| format!("\"{}\"", word.replace('"', "\"\"")));
        let words = statement.bind(quoted.collect::<Vec<_>>().join(" OR ").into());
        let sql = format!(
            "SELECT {} FROM {table}_words({words}) w CROSS JOIN {table} t ON t.num = w.rowid
             WHERE {} {} ORDER BY w.rank LIMIT {}",
            names(table, "t."),
            visible(table),
            statement.conditions(table, filter)?,
            u32::try_from(search.limit).unwrap_or(u32::MAX),
        );
        self.query(&sql, &statement, |row| read(table.columns(), row).map(Row))
    }

    fn totals(&mut self, table: Table, filter: &Filter, by: &[String]) -> Result<Vec<Total>> {
        let by = by.iter().map(|name| table.column(name).copied()).collect::<Result<Vec<_>>>()?;
        let keys: Vec<_> = by.iter().map(|column| format!("t.\"{}\"", column.name)).collect();
        let counts = ["count(*)".into(), "count(DISTINCT root)".into()];
        let sums: Vec<_> = table.summed().iter().map(|name| format!("total({name})")).collect();
        let mut statement = self.statement();
        let sql = format!(
            "SELECT {} {} GROUP BY {}",
            [&keys[..], &counts, &sums].concat().join(", "),
            statement.readable(table, filter)?,
            if keys.is_empty() { "NULL".into() } else { keys.join(", ") },
        );
        self.query(&sql, &statement, |row| {
            let sums = (0..sums.len()).map(|sum| row.get(by.len() + 2 + sum));
            Ok(Total {
                keys: read(&by, row)?,
                rows: row.get(by.len())?,
                sessions: row.get(by.len() + 1)?,
                sums: sums.collect::<rusqlite::Result<_>>()?,
            })
        })
    }

    fn act_as(&mut self, member: Option<&MemberName>) -> Result<()> {
        self.member = member.map_or(OWNER, MemberName::as_str).into();
        // Behind a server, a rollback journal would have everyone wait for one member's long query.
        // The change fails while another connection is busy, and is then tried the next time.
        if !self.is_served && self.path.exists() {
            let change = self.connection()?.query_row("PRAGMA journal_mode = WAL", [], |_| Ok(()));
            self.is_served = change.is_ok();
        }
        Ok(())
    }

    fn team(&mut self) -> Option<&mut dyn Team> {
        Some(self)
    }
}

/// Members exist only for a server that fronts the file.
impl Team for Sqlite {
    fn members(&mut self) -> Result<Vec<Member>> {
        let sql = "SELECT author, author = ?1 FROM hosts
                   UNION SELECT member, 0 FROM access_keys WHERE member IS NOT NULL ORDER BY 1";
        self.query(sql, &Statement { values: vec![OWNER.into()] }, |row| {
            Ok(Member { name: row.get(0)?, admin: row.get(1)? })
        })
    }

    fn share(&mut self, share: &Share) -> Result<()> {
        if self.member == OWNER && self.members()?.iter().all(|it| it.name == OWNER) {
            let why = "a SQLite file has no logins: whoever can open it reads all of it";
            return Err(Error::Unsupported(why.into()));
        }
        self.put(Table::Shares, &[ShareRow::from(share.clone()).into_row()])
    }

    fn shares(&mut self) -> Result<Vec<Share>> {
        let rows = self.get(Table::Shares, &Filter::all())?;
        rows.into_iter().map(|row| ShareRow::from_row(row)?.try_into()).collect()
    }

    fn received(&mut self) -> Result<Vec<ShareRow>> {
        let sql = format!("SELECT {} FROM shares WHERE member = ?1", names(Table::Shares, ""));
        let rows = self.query(&sql, &self.statement(), |row| read(Table::Shares.columns(), row))?;
        Ok(rows.into_iter().flat_map(|row| ShareRow::from_row(Row(row))).collect())
    }

    fn revoke(&mut self, member: &MemberName) -> Result<()> {
        self.erase(Table::Shares, &Filter::all().is("member", member.as_str()))
    }
}

/// The values of a statement that is being put together. The first is the member.
struct Statement {
    values: Vec<Value>,
}

impl Statement {
    fn bind(&mut self, value: Value) -> String {
        self.values.push(value);
        format!("?{}", self.values.len())
    }

    /// The clauses that choose the rows which the member may read and which pass `filter`.
    fn readable(&mut self, table: Table, filter: &Filter) -> Result<String> {
        Ok(format!("FROM {table} t WHERE {} {}", visible(table), self.conditions(table, filter)?))
    }

    fn conditions(&mut self, table: Table, filter: &Filter) -> Result<String> {
        let (tests, mut sql) = (filter.on(table)?, String::new());
        let has_ids = tests.iter().any(|(it, test)| it.name == "id" && matches!(test, Test::In(_)));
        for (column, test) in tests {
            // The `+` keeps SQLite from reading a whole session for a few of its ids.
            let sign = if has_ids && column.name == "session" { "+" } else { "" };
            let test = match test {
                Test::In(values) => {
                    let list = Value::Text(serde_json::json!(values).to_string());
                    format!("IN (SELECT value FROM json_each({}))", self.bind(list))
                }
                Test::AtLeast(bound) => format!(">= {bound}"),
                Test::Below(bound) => format!("< {bound}"),
            };
            sql += &format!(" AND {sign}t.\"{}\" {test}", column.name);
        }
        Ok(sql)
    }
}

fn visible(table: Table) -> &'static str {
    match table.visibility() {
        Visibility::Private => "t.author = ?1",
        Visibility::Team => "(t.author = ?1 OR t.reader = '')",
        Visibility::Shared => {
            "(t.author = ?1 OR EXISTS (
                SELECT 1 FROM shares s WHERE s.author = t.author AND s.member = ?1
                AND (s.only_project IS NULL OR s.only_project = t.project)
                AND (s.only_session IS NULL OR s.only_session = t.root)
                AND (s.only_host IS NULL OR s.only_host = t.host)
                AND (s.only_editor IS NULL OR s.only_editor = t.editor)
                AND (s.since IS NULL OR t.at >= s.since) AND (s.until IS NULL OR t.at < s.until)))"
        }
    }
}

/// The statements that make a table, with its indexes.
fn definition(table: Table) -> Vec<String> {
    let column = |column: &Column| {
        let kind = match column.kind {
            Type::Bool | Type::Int | Type::Time => "INTEGER",
            Type::Real => "REAL",
            Type::Text => "TEXT",
            Type::Blob | Type::Vector => "BLOB",
        };
        format!("\"{}\" {kind}{}", column.name, if column.nullable { "" } else { " NOT NULL" })
    };
    let columns = table.columns().iter().map(column).collect::<Vec<_>>().join(", ");
    let mut steps = vec![format!(
        "CREATE TABLE {table} (num INTEGER PRIMARY KEY, {columns}, UNIQUE (id, author)) STRICT"
    )];
    for name in table.indexed() {
        let more = match (*name, table) {
            // With these, the digests never read a row.
            ("bucket", _) => ", reader, author, hash",
            // With these, the end of a long session is found without reading the rest.
            (_, Table::Messages) => ", turn",
            (_, Table::ToolCalls) => ", result_turn, turn",
            (_, Table::Usage) => ", at",
            (_, Table::Chunks) => ", source",
            _ => "",
        };
        steps.push(format!("CREATE INDEX {table}_by_{name} ON {table} ({name}{more})"));
    }
    if let Some(text) = table.searched() {
        let words = format!("{table}_words");
        let add = format!("INSERT INTO {words} (rowid, {text}) VALUES (new.num, new.{text});");
        let drop = format!(
            "INSERT INTO {words} ({words}, rowid, {text}) VALUES ('delete', old.num, old.{text});"
        );
        steps.extend([
            format!(
                "CREATE VIRTUAL TABLE {words} USING fts5({text}, content = {table}, \
                 content_rowid = num, tokenize = 'porter unicode61')"
            ),
            format!("INSERT INTO {words} ({words}, rank) VALUES ('secure-delete', 1)"),
            format!("CREATE TRIGGER {table}_added AFTER INSERT ON {table} BEGIN {add} END"),
            format!("CREATE TRIGGER {table}_erased AFTER DELETE ON {table} BEGIN {drop} END"),
            format!(
                "CREATE TRIGGER {table}_changed AFTER UPDATE ON {table} BEGIN {drop} {add} END"
            ),
        ]);
    }
    steps
}

fn begin(connection: &mut Connection) -> Result<rusqlite::Transaction<'_>> {
    Ok(connection.transaction_with_behavior(TransactionBehavior::Immediate)?)
}

fn schema_of(connection: &Connection) -> Result<Schema> {
    let found: (i64, u32, u32) = connection.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    Ok(match found {
        (application, version, _) if application == i64::from(APPLICATION_ID) => {
            Schema::Version(version)
        }
        (0, _, 0) => Schema::Empty,
        _ => Schema::Foreign,
    })
}

fn names(table: Table, prefix: &str) -> String {
    let names = table.columns().iter().map(|column| format!("{prefix}\"{}\"", column.name));
    names.collect::<Vec<_>>().join(", ")
}

fn read(columns: &[Column], row: &rusqlite::Row<'_>) -> rusqlite::Result<Vec<Value>> {
    let value = |(position, column): (usize, &Column)| {
        Ok(match (column.kind, row.get_ref(position)?) {
            (Type::Bool, ValueRef::Integer(number)) => Value::Bool(number != 0),
            (_, ValueRef::Integer(number)) => Value::Int(number),
            (_, ValueRef::Real(number)) => Value::Real(number),
            (_, ValueRef::Text(text)) => {
                String::from_utf8(text.into()).map_or(Value::Null, Value::Text)
            }
            (Type::Blob, ValueRef::Blob(bytes)) => Value::Blob(bytes.into()),
            _ => Value::Null,
        })
    };
    columns.iter().enumerate().map(value).collect()
}

impl ToSql for Value {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null | Self::Vector(_) => rusqlite::types::Null.to_sql(slot),
            Self::Bool(yes) => yes.to_sql(slot),
            Self::Int(number) => number.to_sql(slot),
            Self::Real(number) => number.to_sql(slot),
            Self::Text(text) => text.to_sql(slot),
            Self::Blob(bytes) => bytes.to_sql(slot),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        match cause.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Self::Foreign,
            Some(ErrorCode::CannotOpen | ErrorCode::DatabaseBusy) => {
                Self::Unreachable(cause.to_string())
            }
            Some(ErrorCode::ReadOnly) => Self::Denied(cause.to_string()),
            _ => Self::Failed(cause.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;
    use crate::conformance;

    fn at(path: &Path) -> Box<dyn Remote> {
        crate::open(&format!("sqlite:{}", path.display()).parse().unwrap()).unwrap()
    }

    #[test]
    fn it_conforms() {
        let folder = tempfile::tempdir().unwrap();
        let open = || at(&folder.path().join("new/remote.db"));
        conformance::run(&open);
        conformance::hosted(&open);
    }

    #[test]
    fn a_file_that_is_not_ours_is_left_as_it_is() {
        let folder = tempfile::tempdir().unwrap();
        let (database, text) = (folder.path().join("a.db"), folder.path().join("a.txt"));
        Connection::open(&database).unwrap().execute_batch("CREATE TABLE t (a)").unwrap();
        fs::write(&text, "a shopping list, long enough to be taken for a header").unwrap();
        for path in [database, text] {
            let before = fs::read(&path).unwrap();
            conformance::foreign(&mut *at(&path));
            assert_eq!(fs::read(&path).unwrap(), before);
        }
    }
}
