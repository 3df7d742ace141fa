//! Keepwell's own folder. What is here works even when the store will not open.

use std::fs;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use keepwell_store::private;

use crate::hosting::Membership;
use crate::{Error, Machine, Result};

/// All that Keepwell puts in a home.
#[rustfmt::skip]
pub(crate) const CONTENTS: &[&str] = &[
    // The store, and what is derived from it
    "keepwell.db", "keepwell.db-wal", "keepwell.db-shm", "keepwell.lock", "tombstones.json",
    "restoring", "index", "ingested", "ingest.lock",
    // Settings
    "config.toml", "config.lock", "prices.json", "price-updates.json", "prices.lock",
    "webhooks.json", "webhooks.lock", "server.secret", "server.lock", "models", "models.wanted",
    // Sharing
    "remotes.json", "sync.json", "sync.lock", "invitations", "authorities",
    "hosted.db", "hosted.db-wal", "hosted.db-shm", "members",
    "keepwell-postgres.env", "keepwell-clickhouse.env",
    // Agents
    "clients", "injected", "reads.jsonl", "reads.old.jsonl", "captured",
    // Work in the background
    "failures", "paused", "worker.wanted", "worker.lock", "capture.lock", "deliveries.lock",
    "watcher.json", "watcher.log", "watcher.lock", "service.bak",
];

/// The folder that holds a store, on the machine whose editors it archives.
#[derive(Debug, Clone)]
pub struct Home {
    path: PathBuf,
    machine: Machine,
    membership: Option<Membership>,
}

impl Home {
    /// The folder that `KEEPWELL_HOME` names, else `~/.keepwell`.
    pub fn of(machine: Machine) -> Self {
        Self::at(&machine.dir("KEEPWELL_HOME", ".keepwell"), machine)
    }

    /// The folder at `path`.
    pub fn at(path: &Path, machine: Machine) -> Self {
        let path = machine.expand(path);
        Self { path: path::absolute(&path).unwrap_or(path), machine, membership: None }
    }

    pub(crate) fn kept_for(self, membership: Membership) -> Self {
        Self { membership: Some(membership), ..self }
    }

    pub(crate) fn membership(&self) -> Option<&Membership> {
        self.membership.as_ref()
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The machine.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// The SQLite file.
    pub fn store(&self) -> PathBuf {
        self.join("keepwell.db")
    }

    /// One of the [`CONTENTS`]. Any other would escape `doctor` and `uninstall`.
    pub(crate) fn join(&self, name: &str) -> PathBuf {
        debug_assert!(CONTENTS.contains(&name), "{name} is not listed as a home's");
        self.path.join(name)
    }

    pub(crate) fn create(&self) -> Result<()> {
        Ok(private::create_dir(&self.path)?)
    }
}

/// The text of a file that a person may have saved, in UTF-8 or with a byte-order mark.
pub(crate) fn read_text(path: &Path) -> Result<Option<String>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::on(path)(cause)),
    }
}

/// Replaces a file by a private one, whole or not at all. A symbolic link is written through.
pub(crate) fn write_whole(path: &Path, contents: &[u8]) -> Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(&path);
    private::create_dir(folder)?;
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(contents)?;
        file.persist(&path).map(drop).map_err(io::Error::from)
    };
    write().map_err(Error::on(&path))
}
