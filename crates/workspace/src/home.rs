//! Keepwell's own folder. What is here works even when the store will not open.

use std::path;
use std::path::{Path, PathBuf};

use keepwell_editors::Machine;
use keepwell_providers::llm::NESTED_VARIABLE;
use keepwell_remotes::MemberName;
use keepwell_store::private;

use crate::database::{Database, Membership};
use crate::{Error, Result};

/// All that Keepwell puts in a home.
#[rustfmt::skip]
pub const CONTENTS: &[&str] = &[
    // The store, and what is derived from it
    "keepwell.db", "keepwell.db-wal", "keepwell.db-shm", "keepwell.lock", "tombstones.json",
    "store.json", "damaged.db", "damaged.db-wal", "damaged.db-shm", "backup.lock", "restore.lock",
    "restoring", "index", "ingested", "ingest.lock", "ingest.unfinished", "ingest.wanted",
    // Settings
    "config.toml", "config.lock", "prices.json", "price-updates.json", "prices.lock",
    "webhooks.json", "webhooks.lock", "server.secret", "server.links", "server.lock", "models",
    "models.wanted",
    // Sharing
    "remotes.json", "sync.json", "sync.lock", "invitations", "authorities",
    "hosted.db", "hosted.db-wal", "hosted.db-shm", "members",
    "folders", "ssh",
    "keepwell-postgres.env", "keepwell-clickhouse.env",
    // Agents
    "bin", "clients", "injected", "reads.jsonl", "reads.old.jsonl", "captured", BRIEFS,
    // Work in the background
    "keepwell.log", "keepwell.old.log",
    "failures", "paused", "worker.wanted", "worker.lock", "capture.lock", "deliveries.lock",
    "watcher.json", "watcher.log", "watcher.lock", "service.bak",
];

/// The folder with the briefs of handoffs, each in a folder that its agent may be let into.
pub const BRIEFS: &str = "handoffs";

/// The folder that holds a store, on the machine whose editors it archives.
#[derive(Debug, Clone)]
pub struct Home {
    path: PathBuf,
    machine: Machine,
    membership: Option<Membership>,
    attended: bool,
    served: Option<Database>,
}

impl Home {
    /// The folder that `KEEPWELL_HOME` names, else `~/.keepwell`.
    pub fn of(machine: Machine) -> Self {
        Self::at(&machine.dir("KEEPWELL_HOME", ".keepwell"), machine)
    }

    /// The folder at `path`.
    pub fn at(path: &Path, machine: Machine) -> Self {
        let path = machine.expand(path);
        Self {
            path: path::absolute(&path).unwrap_or(path),
            machine,
            membership: None,
            attended: false,
            served: None,
        }
    }

    /// The same folder, as the store that a server keeps for a member.
    #[must_use]
    pub fn kept_for(self, membership: Membership) -> Self {
        Self { membership: Some(membership), ..self }
    }

    /// The same folder, for a command whose user waits at the terminal.
    #[must_use]
    pub fn attended(self) -> Self {
        Self { attended: true, ..self }
    }

    /// Whether a program that is started for it, such as `ssh`, may ask the user something.
    pub fn is_attended(&self) -> bool {
        self.attended
    }

    /// The same folder, as that of a running server with this database.
    #[must_use]
    pub fn serving(self, database: Database) -> Self {
        Self { served: Some(database), ..self }
    }

    /// The database of the server that has it open, be it the owner's or a member's.
    pub fn database(&self) -> Option<&Database> {
        self.membership().map(|membership| &membership.database).or(self.served.as_ref())
    }

    /// Whom it is kept for, if it is such a store.
    pub fn membership(&self) -> Option<&Membership> {
        self.membership.as_ref()
    }

    /// Whose store this is, if it is one that a server keeps for a member.
    pub fn member(&self) -> Option<&MemberName> {
        self.membership().map(|membership| &membership.member)
    }

    /// Fails in a member's store. `what` would read or change files of the server's machine.
    pub fn owner_only(&self, what: &'static str) -> Result<()> {
        self.member().map_or(Ok(()), |_| Err(Error::OwnerOnly(what)))
    }

    /// Whether this process runs under a call that Keepwell made. Hooks must then do nothing.
    pub fn is_nested(&self) -> bool {
        self.machine().var(NESTED_VARIABLE).is_some()
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The machine.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// The folder beside it that has its backups.
    pub(crate) fn backups(&self) -> PathBuf {
        let mut name = self.path().file_name().unwrap_or_default().to_owned();
        name.push("-backups");
        self.path().with_file_name(name)
    }

    /// The file there that has the exclusions, for when the settings are lost.
    pub(crate) fn copy_of_exclusions(&self) -> PathBuf {
        self.backups().join("exclusions.json")
    }

    /// The SQLite file.
    pub fn store(&self) -> PathBuf {
        self.join("keepwell.db")
    }

    /// One of the [`CONTENTS`]. Any other would escape `doctor` and `uninstall`.
    pub fn join(&self, name: &str) -> PathBuf {
        debug_assert!(CONTENTS.contains(&name), "{name} is not listed as a home's");
        self.path.join(name)
    }

    /// Makes the folder, unless it is there.
    pub fn create(&self) -> Result<()> {
        Ok(private::create_dir(&self.path)?)
    }
}
