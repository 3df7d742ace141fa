//! Opening the store, bringing its schema up to date, and transactions.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use keepwell_model::{HostId, RevisionId};
use rusqlite::config::DbConfig;
use rusqlite::types::FromSql;
use rusqlite::{
    Connection, OptionalExtension, Params, Row, ToSql, Transaction, TransactionBehavior,
};
use url::Url;

use crate::private::Lock;
use crate::{Error, Result, checksums, private};

/// Format `n` is the result of the first `n` of these. They are only ever added to.
const MIGRATIONS: &[&str] =
    &[include_str!("../migrations/1.sql"), include_str!("../migrations/2.sql")];

/// `KEEP` in ASCII: how a Keepwell store is told from any other SQLite file.
const APPLICATION_ID: u32 = 0x4B45_4550;

/// A connection to the store. Any number of processes may hold one.
pub struct Store {
    pub(crate) connection: Connection,
    /// This installation's number in `hosts`.
    pub(crate) host_num: i64,
    host: HostId,
    path: PathBuf,
    queue: OnceLock<WriteQueue>,
}

/// Where the connections of one process wait for their turn to write.
///
/// SQLite has a writer sleep for longer each time that it finds the file busy, so under load one
/// can be passed over for seconds.
#[derive(Debug, Clone, Default)]
pub struct WriteQueue(Arc<Mutex<()>>);

impl Store {
    /// The format that this release writes.
    pub const FORMAT: u32 = MIGRATIONS.len() as u32;

    /// Opens the store at `path`, creating or migrating it as needed.
    ///
    /// `timeout` is how long any one statement waits for another process's write.
    pub fn open(path: &Path, timeout: Duration) -> Result<Self> {
        Self::open_after(path, timeout, |_| Ok(()))
    }

    /// The same, calling `before_migration` with the file's format if that is an earlier one or 0.
    pub fn open_after<E: From<Error>>(
        path: &Path,
        timeout: Duration,
        before_migration: impl FnOnce(u32) -> Result<(), E>,
    ) -> Result<Self, E> {
        let connection = Self::connect_to(path, timeout)?;
        let format = format_of(&connection, path)?;
        if format < Self::FORMAT {
            before_migration(format)?;
            migrate(&connection, path)?;
        }
        Ok(Self::ready(connection, path)?)
    }

    fn connect_to(path: &Path, timeout: Duration) -> Result<Connection> {
        if !path.exists() {
            // SQLite gives its log the permissions of the main file, but would make that public.
            let _creating = Lock::wait(&path.with_extension("lock"))?;
            if !path.exists() {
                private::open(path)?;
            }
        }
        let connection = connect(path)?;
        connection.busy_timeout(timeout)?;
        connection.set_prepared_statement_cache_capacity(64);
        // Otherwise a statement is compiled anew for each value of its limit, or of an indexed column.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        // On macOS a plain `fsync` leaves the data in the drive's cache.
        connection.pragma_update(None, "fullfsync", true)?;
        checksums::register(&connection)?;
        Ok(connection)
    }

    fn ready(connection: Connection, path: &Path) -> Result<Self> {
        // With `secure_delete`, a row that is moved leaves no stale copy in the page that it was in.
        connection.execute_batch(
            "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608;
             PRAGMA secure_delete = FAST",
        )?;
        let (host_num, host) = connection
            .query_row(
                "SELECT num, id FROM hosts WHERE id = (SELECT value FROM meta WHERE key = 'host')",
                [],
                |row| row.try_into(),
            )
            .map_err(|error| match Error::from(error) {
                error @ Error::Sqlite(_) if error.is_damage() => Error::damaged("it names no host"),
                other => other,
            })?;
        let store =
            Self { connection, host_num, host, path: path.to_owned(), queue: OnceLock::new() };
        store.aliases().tag_old_sessions()?;
        Ok(store)
    }

    /// A file that is only to be read, and so need not know its host.
    pub(crate) fn unopened(connection: Connection, path: &Path) -> Self {
        Self {
            connection,
            host_num: 0,
            host: HostId::random(),
            path: path.to_owned(),
            queue: OnceLock::new(),
        }
    }

    /// Another connection to the same file, as patient as this one.
    pub fn reopen(&self) -> Result<Self> {
        let timeout = self.value("PRAGMA busy_timeout", [])?.unwrap_or(0);
        Self::open(&self.path, Duration::from_millis(timeout))
    }

    /// Tunes this connection for writing what can be read again from the editors' files.
    ///
    /// Its commits no longer wait for the disk. A power cut may undo the last few, whole.
    pub fn for_bulk(self) -> Result<Self> {
        self.connection.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 4000;
             PRAGMA temp_store = MEMORY",
        )?;
        Ok(self)
    }

    /// Has its transactions that write wait in `queue`, unless they already wait in one.
    pub fn join(&self, queue: &WriteQueue) {
        self.queue.get_or_init(|| queue.clone());
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// This installation.
    pub fn host(&self) -> HostId {
        self.host
    }

    /// A token that changes when rows are taken away, so that derived data knows to start again.
    pub fn generation(&self) -> Result<String> {
        Ok(self.meta("generation")?.unwrap_or_default())
    }

    /// Makes all derived data start again.
    pub fn renew_generation(&self) -> Result<()> {
        self.set_meta("generation", &RevisionId::random())
    }

    /// A value that belongs to the store as a whole.
    pub fn meta<T: FromSql>(&self, key: &str) -> Result<Option<T>> {
        self.value("SELECT value FROM meta WHERE key = ?", [key])
    }

    /// Sets a value that belongs to the store as a whole.
    pub fn set_meta(&self, key: &str, value: &dyn ToSql) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value)).map(drop)
    }

    /// Fails as a write would, if the file is locked or read-only, but writes nothing.
    pub fn try_writing(&self) -> Result<()> {
        if self.connection.is_readonly(rusqlite::MAIN_DB)? {
            return Err(Error::ReadOnly);
        }
        self.write(|| Ok(()))
    }

    /// Runs `work` as one transaction that writes: all of it is stored, or none.
    ///
    /// Inside another transaction it simply runs, as a part of that one.
    pub fn write<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        self.transaction(TransactionBehavior::Immediate, work)
    }

    /// Runs `work` on the store as it is at one moment, whatever others write meanwhile.
    pub fn read<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        self.transaction(TransactionBehavior::Deferred, work)
    }

    fn transaction<T, E: From<Error>>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        if !self.connection.is_autocommit() {
            return work();
        }
        let queue = self.queue.get().filter(|_| matches!(behavior, TransactionBehavior::Immediate));
        let _turn = queue.map(|queue| queue.0.lock().unwrap_or_else(PoisonError::into_inner));
        let transaction =
            Transaction::new_unchecked(&self.connection, behavior).map_err(Error::from)?;
        let result = work()?;
        transaction.commit().map_err(Error::from)?;
        Ok(result)
    }

    /// Runs a statement, and says how many rows it changed.
    pub(crate) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    /// Calls `visit` for each row of a query.
    pub(crate) fn each<E: From<Error>>(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut statement = self.connection.prepare_cached(sql).map_err(Error::from)?;
        let mut rows = statement.query(params).map_err(Error::from)?;
        while let Some(row) = rows.next().map_err(Error::from)? {
            visit(row)?;
        }
        Ok(())
    }

    /// All the rows of a query.
    pub(crate) fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.connection.prepare_cached(sql)?.query_and_then(params, read)?.collect()
    }

    /// The first row of a query.
    pub(crate) fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.connection.prepare_cached(sql)?.query_and_then(params, read)?.next().transpose()
    }

    /// The first column of a query.
    pub(crate) fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| Ok(row.get(0)?))
    }

    /// The first value of a query, unless there is none or it is NULL.
    pub(crate) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        Ok(statement.query_row(params, |row| row.get(0)).optional()?.flatten())
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    // Even a reader makes a log. Where none can be made and none is there, the file is all there is.
    let is_frozen = connection.is_readonly(rusqlite::MAIN_DB)?
        && !path.with_extension("db-wal").exists()
        && private::open(&path.with_extension("lock")).is_err();
    match Url::from_file_path(path) {
        Ok(url) if is_frozen => Ok(Connection::open(format!("{url}?immutable=1"))?),
        _ => Ok(connection),
    }
}

/// The format of the file, which is 0 while it is empty. Nothing is written to find out.
pub(crate) fn format_of(connection: &Connection, path: &Path) -> Result<u32> {
    let (application, format, tables): (i64, u32, u32) = connection.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    if application != i64::from(APPLICATION_ID) && tables > 0 {
        Err(Error::Foreign(path.to_owned()))
    } else if format == 0 && tables > 0 {
        Err(Error::damaged("it names no format"))
    } else if format > Store::FORMAT {
        Err(Error::TooNew { found: format, known: Store::FORMAT })
    } else {
        Ok(format)
    }
}

fn migrate(connection: &Connection, path: &Path) -> Result<()> {
    // Turning the log on does not wait its turn as other statements do, hence a lock of our own.
    let _migrating = Lock::wait(&path.with_extension("lock"))?;
    // Most rows are a few kilobytes of text, which would leave much of a smaller page empty.
    connection.execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")?;
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    let format = format_of(connection, path)?;
    tracing::info!(from = format, to = Store::FORMAT, "migrating the store");
    if format < Store::FORMAT {
        upgrade(connection, format)?;
    }
    Ok(transaction.commit()?)
}

/// Brings a file from `format` to the one that this release writes.
pub(crate) fn upgrade(connection: &Connection, format: u32) -> Result<()> {
    for migration in &MIGRATIONS[format as usize..] {
        connection.execute_batch(migration)?;
    }
    checksums::add(connection)?;
    if format == 0 {
        let host = HostId::random();
        connection.execute("INSERT INTO hosts (id) VALUES (?)", [host])?;
        connection.execute(
            "INSERT INTO meta VALUES ('host', ?1), ('generation', ?2), ('compacted', ?2)",
            (host, RevisionId::random()),
        )?;
        connection.pragma_update(None, "application_id", APPLICATION_ID)?;
    }
    connection.execute("INSERT OR IGNORE INTO meta VALUES ('store', ?)", [RevisionId::random()])?;
    Ok(connection.pragma_update(None, "user_version", Store::FORMAT)?)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn open(folder: &tempfile::TempDir) -> Result<Store> {
        Store::open(&folder.path().join("store.db"), Duration::from_secs(20))
    }

    #[test]
    fn processes_that_create_the_store_at_once_agree_on_the_host() {
        let folder = tempfile::tempdir().unwrap();
        let hosts = std::thread::scope(|scope| {
            [(); 8]
                .map(|()| scope.spawn(|| open(&folder).unwrap().host()))
                .map(|host| host.join().unwrap())
        });
        assert_eq!(hosts, [hosts[0]; 8]);
    }

    #[test]
    fn a_newer_store_is_refused_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let store = open(&folder).unwrap();
        store.connection.pragma_update(None, "user_version", Store::FORMAT + 1).unwrap();
        let path = store.path().to_owned();
        drop(store);
        let before = fs::read(&path).unwrap();
        assert!(matches!(open(&folder), Err(Error::TooNew { .. })));
        assert_eq!(fs::read(&path).unwrap(), before);
    }

    #[test]
    fn a_commit_is_flushed_past_the_drives_cache_on_macos() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(open(&folder).unwrap().value("PRAGMA fullfsync", []).unwrap(), Some(true));
    }

    #[test]
    fn another_programs_database_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        Connection::open(folder.path().join("store.db"))
            .unwrap()
            .execute_batch("CREATE TABLE t (a)")
            .unwrap();
        assert!(matches!(open(&folder), Err(Error::Foreign(_))));
    }
}
