//! One sync from end to end.

use keepwell_remotes::{Remote, RemoteUrl};
use keepwell_store::private::Lock;
use keepwell_workspace::{BUSY_TIMEOUT, Progress, Projects, Workspace};

use crate::link::Link;
use crate::{Limits, Result, SavedRemotes, Synced, Syncer};

const LOCK: &str = "sync.lock";

/// How a sync is to go.
#[derive(Debug, Clone, Default)]
pub struct SyncOptions {
    /// What may be sent.
    pub limits: Limits,
    /// Whether to fetch all the user's own sessions whole, and not only their conversations.
    pub archive: bool,
    /// Whether every project is sent, whatever the limits and members: for a store that is itself
    /// a part of the remote's server.
    pub every_project: bool,
    /// Whether this machine stays unknown to the remote until it has something to send.
    pub unannounced: bool,
}

impl Syncer<'_> {
    /// Merges both ways with the remote at `url`, else the one in use, after any sync that is running.
    pub fn sync(
        &self,
        url: Option<&RemoteUrl>,
        archive: bool,
        progress: &dyn Fn(Progress),
    ) -> Result<Synced> {
        let url =
            url.map_or_else(|| self.url(), |url| SavedRemotes::new(self.home).resolve(url))?;
        let options = SyncOptions {
            limits: SavedRemotes::new(self.home).saved(&url)?.limits,
            archive,
            ..Default::default()
        };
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
    pub fn try_sync_with(
        &self,
        remote: &mut dyn Remote,
        name: &str,
        options: &SyncOptions,
    ) -> Result<Option<Synced>> {
        let alone = Lock::try_take(&self.home.join(LOCK))?;
        alone.map(|_alone| self.exchange(remote, name, options, &|_| {})).transpose()
    }

    /// Does the first half of a sync with the remote in use: it takes in settings, purges, records
    /// and the sessions' headings, and sends no session, record or purge.
    pub fn receive(&self, progress: &dyn Fn(Progress)) -> Result<Synced> {
        let _alone = self.lock_sync(progress)?;
        let limits = SavedRemotes::new(self.home).saved(&self.url()?)?.limits;
        let options = SyncOptions { limits, ..SyncOptions::default() };
        self.connected(|remote, name| {
            self.pull_then(remote, name, &options, progress, |_, link| Ok(link.report))
        })
    }

    fn exchange(
        &self,
        remote: &mut dyn Remote,
        name: &str,
        options: &SyncOptions,
        progress: &dyn Fn(Progress),
    ) -> Result<Synced> {
        self.pull_then(remote, name, options, progress, |syncer, link| syncer.merge(link, options))
    }

    /// Agrees on the settings, takes in what is new, and leaves the `rest` to a syncer that has
    /// those settings.
    fn pull_then(
        &self,
        remote: &mut dyn Remote,
        name: &str,
        options: &SyncOptions,
        progress: &dyn Fn(Progress),
        rest: impl FnOnce(&Syncer<'_>, Link<'_>) -> Result<Synced>,
    ) -> Result<Synced> {
        self.store.erasure().replace_own_copies()?;
        self.store.records().withdraw_narrowed()?;
        let mut link = Link::open(self.workspace, remote, name, progress)?;
        link.follow_shares(name)?;
        // A server's store for a member has the server's settings, which are not that member's.
        let changed = if options.every_project { None } else { link.merge_privacy(name)? };
        let Some(config) = changed else { return rest(self, link.pull_all(&options.limits)?) };

        // What another machine excludes or redacts counts from this very sync.
        let (home, asker) = (self.home.clone(), self.workspace.asker().clone());
        let workspace = Workspace::open_with(home, config, asker, BUSY_TIMEOUT)?;
        let ingest = link.pause_ingest()?;
        Projects::new(&workspace).apply_exclusions()?;
        drop(ingest);
        let report = link.report;
        let link = Link::open(&workspace, remote, name, progress)?.reporting(report);
        rest(&Syncer::new(&workspace), link.pull_all(&options.limits)?)
    }

    fn merge(
        &self,
        mut link: Link<'_>,
        SyncOptions { limits, archive, every_project, unannounced }: &SyncOptions,
    ) -> Result<Synced> {
        link.push_tombstones()?;
        link.erase_purged()?;
        if !limits.memories_only {
            link.compare_sessions()?;
            link.fetch_and_seek(*archive)?;
            link.fetch_shared(*archive)?;
        }

        link.report.watermark = self.store.watermark()?;
        if link.remote.is_read_only() {
            if !limits.memories_only {
                link.fetch_conversations()?;
            }
            return Ok(link.report);
        }
        let mut due = self.due(link.ledger, limits, *every_project)?;
        // An ingest may have come between. What it brought waits for the next sync.
        let uncompared = link.ledger.uncompared_sessions()?;
        due.sessions.retain(|it| uncompared.iter().all(|other| other.num != it.num));
        link.retract(&due.retracted)?;
        if !unannounced || !due.revisions.is_empty() || !due.sessions.is_empty() {
            link.introduce(due.projects())?;
        }
        link.push_revisions(&due.revisions)?;
        link.push_sessions(&due.sessions)?;
        link.erase_superseded()?;
        // Last, since a new machine has much to fetch, and the others wait for what it sends.
        if !limits.memories_only {
            link.fetch_conversations()?;
        }
        link.report.skipped.extend(link.remote.finish()?);

        let synced = Synced { held_back: Vec::from_iter(due.held_back), ..link.report };
        tracing::info!(sent = ?synced.sent, received = ?synced.received, fetched = synced.fetched, "synced");
        Ok(synced)
    }

    pub(crate) fn lock_sync(&self, progress: &dyn Fn(Progress)) -> Result<Lock> {
        Ok(self.workspace.take_turn(LOCK, progress)?)
    }
}
