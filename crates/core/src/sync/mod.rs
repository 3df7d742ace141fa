//! Sharing a store with other machines and people, through a remote.
//!
//! Sync is set difference. The store keeps a ledger of the rows that the remote held; digests of
//! both say which buckets have changed, and only those are listed (`pull`). What the store has and
//! the ledger lacks is then sent (`push`). No clock or cursor takes part, and every step is noted
//! only once it is done, so a sync may be cut off anywhere and the next one finishes it.

mod background;
mod bodies;
mod due;
mod fetch;
mod hosts;
mod key;
mod link;
mod pull;
mod push;
mod relocate;
mod saved;
mod search;
mod setup;
mod shapes;
#[cfg(test)]
mod tests;
mod vector_index;

use keepwell_model::ProjectId;
use keepwell_remotes::{Remote, RemoteUrl};
use keepwell_store::private::Lock;
pub use keepwell_store::{Holding, Host};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::background::SyncStatus;
pub(crate) use self::background::{TASK, examine, work};
use self::link::Link;
pub use self::relocate::Moved;
pub use self::saved::Limits;
pub(crate) use self::search::narrowed;
pub use self::setup::{Adoption, Picks};
use crate::{Keepwell, Progress, Result};

const LOCK: &str = "sync.lock";

/// How a sync is to go.
#[derive(Debug, Clone, Default)]
pub struct SyncOptions {
    /// What may be sent.
    pub limits: Limits,
    /// Whether to fetch the bodies of all the user's own sessions.
    pub archive: bool,
    /// Whether every project is sent, whatever the limits and members: for a store that is itself
    /// a part of the remote's server.
    pub every_project: bool,
}

/// How much goes one way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Traffic {
    /// Revisions of memories, tasks, entities and relations.
    pub revisions: usize,
    /// Sessions; on the way in, their headers.
    pub sessions: usize,
    /// Purges.
    pub tombstones: usize,
}

/// What a sync did.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Synced {
    /// What went to the remote.
    pub sent: Traffic,
    /// What came from it.
    pub received: Traffic,
    /// How many sessions were fetched whole.
    pub fetched: usize,
    /// The projects that have something to send, but are not among those picked.
    pub held_back: Vec<ProjectId>,
    /// What could not be read, and why.
    pub skipped: Vec<String>,
    /// How far the store had come when it was last looked through for something to send.
    #[serde(skip)]
    watermark: String,
}

impl Keepwell {
    /// Merges both ways with the remote at `url`, else the one in use, after any sync that is running.
    pub fn sync(
        &self,
        url: Option<&RemoteUrl>,
        archive: bool,
        progress: &dyn Fn(Progress),
    ) -> Result<Synced> {
        let url = url.map_or_else(|| self.remote_url(), |url| self.home.resolve_remote(url))?;
        let options =
            SyncOptions { limits: self.home.saved(&url)?.limits, archive, ..Default::default() };
        let name = url.to_string();
        let _alone = self.lock_sync(progress)?;
        let watermark = self.store.watermark()?;
        let outcome = self
            .connect(&url)
            .and_then(|mut it| self.exchange(&mut *it, &name, &options, progress));
        let watermark = outcome.as_ref().map_or(watermark, |synced| synced.watermark.clone());
        self.note_attempt(&name, watermark, outcome.as_ref().err())?;
        outcome
    }

    /// Merges both ways with any remote. The store knows it again by its `name`.
    pub fn sync_with(
        &self,
        remote: &mut dyn Remote,
        name: &str,
        options: &SyncOptions,
        progress: &dyn Fn(Progress),
    ) -> Result<Synced> {
        let _alone = self.lock_sync(progress)?;
        self.exchange(remote, name, options, progress)
    }

    /// Like [`sync_with`](Self::sync_with), but does nothing while another sync is running.
    pub(crate) fn try_sync_with(
        &self,
        remote: &mut dyn Remote,
        name: &str,
        options: &SyncOptions,
    ) -> Result<Option<Synced>> {
        let alone = Lock::try_take(&self.home.join(LOCK))?;
        alone.map(|_alone| self.exchange(remote, name, options, &|_| {})).transpose()
    }

    fn exchange(
        &self,
        remote: &mut dyn Remote,
        name: &str,
        SyncOptions { limits, archive, every_project }: &SyncOptions,
        progress: &dyn Fn(Progress),
    ) -> Result<Synced> {
        let mut link = Link::open(self, remote, name, progress)?;
        let digests = link.digests(limits)?;

        link.pull_tombstones(&digests)?;
        link.push_tombstones()?;
        link.pull_records(&digests)?;
        if !limits.memories_only {
            link.pull_headers(&digests)?;
        }
        link.erase_purged()?;
        if !limits.memories_only {
            link.fetch_due(*archive)?;
        }

        link.report.watermark = self.store.watermark()?;
        let due = self.due(link.ledger, limits, *every_project)?;
        link.retract(&due.retracted)?;
        link.introduce(due.projects())?;
        link.push_revisions(&due.revisions)?;
        link.push_sessions(&due.sessions)?;

        let synced = Synced { held_back: Vec::from_iter(due.held_back), ..link.report };
        if self.store.erasure().is_pending()? {
            let _no_ingest = self.lock_ingest(progress)?;
            self.sweep(progress)?;
        } else if synced.received.revisions + synced.fetched > 0 {
            self.update_index(progress)?;
        }
        Ok(synced)
    }

    fn lock_sync(&self, progress: &dyn Fn(Progress)) -> Result<Lock> {
        self.take_turn(LOCK, progress)
    }
}
