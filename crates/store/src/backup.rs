//! Whole copies of the store: making one while others write, and putting one in its place.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::time::Duration;

use keepwell_model::{HostId, RevisionId};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use crate::connection::format_of;
use crate::schema::rows;
use crate::withdrawal::WITHDRAWN;
use crate::{Damage, Error, Result, Store, checksums};

/// The key in `meta` of what a copy was given to hold besides. No store in use has it.
const ENCLOSURE: &str = "backup";

/// The key in `meta` of the purges that a copy has been given since it was made.
const PURGED: &str = "backup-purged";

/// Which store a file is, and how far it had got.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Identity {
    id: String,
    serial: u64,
}

impl Identity {
    /// Whether this is the store that `earlier` was taken of, at that point or a later one.
    pub fn follows(&self, earlier: &Self) -> bool {
        self.id == earlier.id && self.serial >= earlier.serial
    }
}

impl Store {
    /// Keeps every other connection out until this one closes. It fails if there is any.
    pub fn monopolise(&self) -> Result<()> {
        self.connection.busy_timeout(Duration::ZERO)?;
        Ok(self
            .connection
            .execute_batch("PRAGMA main.locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")?)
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

    /// Which store this is.
    pub fn identity(&self) -> Result<Identity> {
        let serial = self.meta::<String>("serial")?.and_then(|it| it.parse().ok()).unwrap_or(0);
        Ok(Identity { id: self.meta("store")?.unwrap_or_default(), serial })
    }

    /// Makes this a state that no copy made so far follows, and gives its identity.
    pub fn advance(&self) -> Result<Identity> {
        self.write(|| {
            self.execute("INSERT OR IGNORE INTO meta VALUES ('store', ?)", [RevisionId::random()])?;
            self.set_meta("serial", &(self.identity()?.serial + 1).to_string())?;
            self.identity()
        })
    }

    /// Makes this the store that `identity` was taken of, and no longer a copy.
    pub fn succeed(&self, identity: Option<&Identity>) -> Result<()> {
        self.execute("DELETE FROM meta WHERE key IN (?, ?)", [ENCLOSURE, PURGED])?;
        let Some(Identity { id, serial }) = identity else { return Ok(()) };
        self.set_meta("store", id)?;
        self.set_meta("serial", &serial.to_string())
    }

    /// This store, to be copied and compared with its copies.
    pub fn snapshot(&self) -> Snapshot<&Self> {
        Snapshot { store: self, format: Self::FORMAT }
    }

    /// What this was given to hold, if it is a copy.
    pub fn enclosure(&self) -> Result<Option<String>> {
        self.meta(ENCLOSURE)
    }

    /// Gives a copy something to hold.
    pub fn enclose(&self, enclosure: &str) -> Result<()> {
        self.set_meta(ENCLOSURE, &enclosure)
    }

    /// Notes in a copy that it has had the purges that `mark` stands for.
    pub fn note_purged(&self, mark: &str) -> Result<()> {
        self.set_meta(PURGED, &mark)
    }
}

/// A store of any format that this release knows, which is only read.
pub struct Snapshot<S = Store> {
    store: S,
    format: u32,
}

impl Snapshot {
    /// Opens a file, if it is such a store.
    pub fn open(path: &Path) -> Result<Self> {
        path.metadata().map_err(Error::on(path))?;
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        checksums::register(&connection)?;
        match format_of(&connection, path)? {
            0 => Err(Error::Foreign(path.to_owned())),
            format => Ok(Self { store: Store::unopened(connection, path), format }),
        }
    }
}

impl<S: std::borrow::Borrow<Store>> Snapshot<S> {
    /// Its format.
    pub fn format(&self) -> u32 {
        self.format
    }

    /// Reads all of it, and fails if anything is damaged.
    pub fn verify(&self) -> Result<()> {
        let integrity = self.store().integrity();
        let is_current = self.format == Store::FORMAT;
        match &if is_current { integrity.damage() } else { integrity.of_file() }?[..] {
            [] => Ok(()),
            damage => Err(Error::Damaged(Damage::summary(damage))),
        }
    }

    /// Whether it has any of these sessions, records or revisions.
    pub fn holds_any(&self, ids: &[String]) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM json_each(?) given WHERE
                       EXISTS (SELECT 1 FROM sessions WHERE id = given.value)
                       OR EXISTS (SELECT 1 FROM revisions WHERE record = given.value OR id = given.value))";
        Ok(self.store().value(sql, [serde_json::json!(ids).to_string()])? == Some(true))
    }

    /// The user's own sessions and records, each session with the number of turns that it has.
    pub fn holdings(&self) -> Result<HashMap<String, u64>> {
        let lost = if self.format < 2 {
            "0"
        } else {
            "(SELECT count(*) FROM messages WHERE session = s.num AND digest = 0)"
        };
        let sql = format!(
            "SELECT id, max(0, last_turn - {lost}) FROM sessions s WHERE teammate IS NULL AND copy NOT IN ('header', 'conversation') AND last_turn > 0
             UNION ALL SELECT DISTINCT record, 0 FROM revisions WHERE NOT teammate"
        );
        Ok(rows::<(String, u64)>(&self.store().connection, &sql, [])?.into_iter().collect())
    }

    /// The ids of all that was purged from it.
    pub fn tombstones(&self) -> Result<BTreeSet<String>> {
        Ok(self.store().tombstones().all()?.into_iter().collect())
    }

    /// Text that changes whenever something is purged from it, words are taken out, or a teammate
    /// takes something back.
    pub fn purge_mark(&self) -> Result<String> {
        let sql = "SELECT coalesce((SELECT value FROM meta WHERE key = ?),
                       (SELECT count(*) FROM tombstones) || '/' || (SELECT total(censored) FROM sessions)
                       || coalesce((SELECT '/' || value FROM meta WHERE key = ?), ''))";
        Ok(self.store().value(sql, [PURGED, WITHDRAWN])?.unwrap_or_default())
    }

    /// Text that changes whenever a session, a record or a project does.
    pub fn change_mark(&self) -> Result<String> {
        let sql = "SELECT (SELECT total(seq) FROM sqlite_sequence WHERE name IN ('revisions', 'messages', 'project_changes'))
                       || '/' || (SELECT count(*) FROM tombstones) || '/' || (SELECT total(version) FROM sessions)";
        Ok(self.store().value(sql, [])?.unwrap_or_default())
    }

    /// What it was given to hold when it was made.
    pub fn enclosure(&self) -> Result<Option<String>> {
        self.store().enclosure()
    }

    /// How large a copy of it is.
    pub fn bytes(&self) -> Result<u64> {
        let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        Ok(self.store().value(sql, [])?.unwrap_or(0))
    }

    /// Copies it as it is at this moment into an empty file, which then stands alone and also
    /// holds `enclosure`.
    pub fn back_up(&self, path: &Path, enclosure: &str) -> Result<()> {
        let mut copy = Connection::open(path)?;
        checksums::register(&copy)?;
        overwrite(&self.store().connection, &mut copy)?;
        copy.execute_batch("PRAGMA journal_mode = DELETE")?;
        copy.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", [ENCLOSURE, enclosure])?;
        Ok(())
    }

    /// Copies it into an empty file, to be opened as a store.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let mut copy = Connection::open(path)?;
        overwrite(&self.store().connection, &mut copy)?;
        Ok(copy.execute_batch("PRAGMA journal_mode = WAL")?)
    }

    fn store(&self) -> &Store {
        self.store.borrow()
    }
}

fn overwrite(from: &Connection, to: &mut Connection) -> Result<()> {
    // One step is one read transaction, which writers neither wait for nor make start again.
    match Backup::new(from, to)?.step(-1)? {
        StepResult::Done => Ok(()),
        _ => Err(Error::Busy),
    }
}
