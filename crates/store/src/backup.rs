//! Whole copies of the store: making one while others write, and putting one in its place.

use std::path::Path;
use std::time::Duration;

use keepwell_model::HostId;
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use crate::connection::format_of;
use crate::{Error, Result, Store};

impl Store {
    /// Copies the store as it is at this moment into an empty file, which then stands alone.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let mut copy = Connection::open(path)?;
        overwrite(&self.connection, &mut copy)?;
        Ok(copy.execute_batch("PRAGMA journal_mode = DELETE")?)
    }

    /// Keeps every other connection out until this one closes. It fails if there is any.
    pub fn monopolise(&self) -> Result<()> {
        self.connection.busy_timeout(Duration::ZERO)?;
        Ok(self
            .connection
            .execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")?)
    }

    /// Replaces all that this store holds by what another does, in one transaction.
    pub fn replace_by(&mut self, other: &Self) -> Result<()> {
        overwrite(&other.connection, &mut self.connection)
    }

    /// Makes this the store of another installation, from its next opening on.
    pub fn set_host(&self, host: HostId) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO hosts (id) VALUES (?)", [host])?;
        self.set_meta("host", &host)
    }
}

/// A copy of a store, which is only read.
pub struct Snapshot(Connection);

impl Snapshot {
    /// Opens a file, if it is a store in a format that this release reads.
    pub fn open(path: &Path) -> Result<Self> {
        path.metadata().map_err(Error::on(path))?;
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        match format_of(&connection, path)? {
            0 => Err(Error::Foreign(path.to_owned())),
            _ => Ok(Self(connection)),
        }
    }

    /// Reads all of it, and fails at the first fault.
    pub fn verify(&self) -> Result<()> {
        match self.0.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0))? {
            verdict if verdict == "ok" => Ok(()),
            fault => Err(Error::Damaged(fault)),
        }
    }

    /// Whether it has any of these sessions, records or revisions.
    pub fn holds_any(&self, ids: &[String]) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM json_each(?) given WHERE
                       EXISTS (SELECT 1 FROM sessions WHERE id = given.value)
                       OR EXISTS (SELECT 1 FROM revisions WHERE record = given.value OR id = given.value))";
        Ok(self.0.query_row(sql, [serde_json::json!(ids).to_string()], |row| row.get(0))?)
    }

    /// Copies it into an empty file, to be opened as a store.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let mut copy = Connection::open(path)?;
        overwrite(&self.0, &mut copy)?;
        Ok(copy.execute_batch("PRAGMA journal_mode = WAL")?)
    }
}

fn overwrite(from: &Connection, to: &mut Connection) -> Result<()> {
    // One step is one read transaction, which writers neither wait for nor make start again.
    match Backup::new(from, to)?.step(-1)? {
        StepResult::Done => Ok(()),
        _ => Err(Error::Busy),
    }
}
