//! Connections to one store, kept between requests and used off the async threads.
//!
//! A member's store is a copy of what the database has for them. It is synced before a read,
//! unless that was just done, and after each write, before anyone is told that it succeeded.
//! Writes run side by side but for their transactions, and one sync serves all who wait for it.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use keepwell_core::{Database, Home, Keepwell, Traffic, Worker};
use keepwell_store::WriteQueue;

use crate::problem::Result;

/// How long it may take for what another server wrote to be read through this one.
const LAG: Duration = Duration::from_secs(2);

/// After how many writes the index is brought up to date, behind the requests. Left to itself it
/// would fall so far behind that every search and save had to wait for it.
const WRITES_PER_INDEXING: u64 = 24;

/// When the settings were last changed. A connection holds them as they were when it was opened.
type Stamp = Option<SystemTime>;

pub(crate) struct Pool {
    home: Home,
    /// The program that does the background work, which only the owner's store has.
    worker: Option<PathBuf>,
    idle: Mutex<Vec<(Keepwell, Stamp)>>,
    queue: WriteQueue,
    /// How many writes there have been since indexing last began, and whether it has yet to end.
    unindexed: AtomicU64,
    indexing: AtomicBool,
    database: Database,
    /// Whether the store is synced with the database. The owner's is not until it has company.
    follows: AtomicBool,
    /// The store's [mark](Keepwell::hosted_mark) when it was last looked at.
    mark: Mutex<String>,
    /// How often the store was written, or its mark found changed.
    changes: AtomicU64,
    /// When the last sync ended, and the count of all changes that it covered.
    synced: tokio::sync::Mutex<Option<(Instant, u64)>>,
}

impl Pool {
    /// Opens one connection now, so that a store that cannot be used is found out at once.
    pub(crate) fn open(
        home: Home,
        database: Database,
        worker: Option<PathBuf>,
    ) -> keepwell_core::Result<Self> {
        let (idle, queue, unindexed, indexing, follows, mark, changes, synced) = Default::default();
        let pool = Self {
            home,
            worker,
            idle,
            queue,
            unindexed,
            indexing,
            database,
            follows,
            mark,
            changes,
            synced,
        };
        let first = pool.take()?;
        let syncer = first.0.remote();
        if pool.home.member().is_some()
            || syncer.join_own_team(&pool.database)?
            || syncer.knows(&pool.database)?
        {
            pool.follow();
        }
        pool.idle().push(first);
        Ok(pool)
    }

    pub(crate) fn home(&self) -> &Home {
        &self.home
    }

    pub(crate) async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Keepwell) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.look().await?;
        self.refresh(LAG).await?;
        self.run(work).await
    }

    pub(crate) async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Keepwell) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let pool = self.clone();
        let write = move |keepwell: &Keepwell| work(keepwell).inspect(|_| pool.note_write());
        let outcome = self.read(write).await?;
        let kept = "the change is kept on this server, and will be sent";
        self.refresh(LAG).await.map_err(|problem| problem.hint(kept))?;
        Ok(outcome)
    }

    /// Does what follows a change that was made on a connection from elsewhere.
    pub(crate) fn changed(self: &Arc<Self>, keepwell: &Keepwell) -> keepwell_core::Result<()> {
        self.note_write();
        if self.follows() {
            keepwell.sync_hosted(&self.database)?;
        }
        Ok(())
    }

    /// Has the store synced with the database from now on.
    pub(crate) fn follow(&self) {
        self.follows.store(true, Ordering::Relaxed);
    }

    /// Has the owner's store follow the database, if that has got members.
    pub(crate) async fn join_team(self: &Arc<Self>) -> Result<()> {
        let database = self.database.clone();
        if !self.follows() && self.run(move |it| Ok(it.remote().join_own_team(&database)?)).await? {
            self.follow();
        }
        Ok(())
    }

    /// Looks for what other processes have changed, and says whether there was any.
    pub(crate) async fn look(self: &Arc<Self>) -> Result<bool> {
        if !self.follows() {
            return Ok(false);
        }
        let database = self.database.clone();
        let now = match self.run(move |keepwell| Ok(keepwell.hosted_mark(&database)?)).await {
            // The owner's store is of use without the database.
            Err(_) if self.home.member().is_none() => return Ok(false),
            now => now?,
        };
        let mut mark = self.mark.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = *mark != now;
        *mark = now;
        self.changes.fetch_add(is_new.into(), Ordering::Release);
        Ok(is_new)
    }

    /// Syncs the store, unless that was done within `lag` and nothing is known to have changed since.
    pub(crate) async fn refresh(self: &Arc<Self>, lag: Duration) -> Result<()> {
        if !self.follows() {
            return Ok(());
        }
        // Counted before waiting, so that one sync serves all who have waited for it.
        let wanted = self.all_changes();
        let mut synced = self.synced.lock().await;
        if synced.is_none_or(|(at, covered)| at.elapsed() >= lag || covered < wanted) {
            let (database, before) = (self.database.clone(), self.all_changes());
            let done = self.run(move |keepwell| Ok(keepwell.sync_hosted(&database)?)).await?;
            *synced = done.map(|done| {
                // What it sent is one change to the database, and no reason for another sync.
                let own = done.sent != Traffic::default() && self.all_changes() == before + 1;
                (Instant::now(), before + u64::from(own))
            });
        }
        Ok(())
    }

    /// Runs `work` on the store as it is.
    pub(crate) async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Keepwell) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let pool = self.clone();
        tokio::task::spawn_blocking(move || {
            let (keepwell, stamp) = pool.take()?;
            let outcome = work(&keepwell);
            pool.idle().push((keepwell, stamp));
            outcome
        })
        .await?
    }

    /// Starts the background work that a write has made due.
    fn note_write(self: &Arc<Self>) {
        self.changes.fetch_add(1, Ordering::Release);
        if let Some(worker) = &self.worker {
            Worker::new(&self.home).dispatch(worker);
        }
        let is_due = self.unindexed.fetch_add(1, Ordering::Relaxed) + 1 >= WRITES_PER_INDEXING;
        if is_due && !self.indexing.swap(true, Ordering::Acquire) {
            self.unindexed.store(0, Ordering::Relaxed);
            let pool = self.clone();
            tokio::spawn(async move {
                // A search that finds the index behind or damaged sees to it, and says what fails.
                let _ = pool.run(|keepwell| Ok(keepwell.index().update(&|_| {})?)).await;
                pool.indexing.store(false, Ordering::Release);
            });
        }
    }

    fn follows(&self) -> bool {
        self.follows.load(Ordering::Relaxed)
    }

    fn all_changes(&self) -> u64 {
        self.database.changes() + self.changes.load(Ordering::Acquire)
    }

    fn take(&self) -> keepwell_core::Result<(Keepwell, Stamp)> {
        let stamp = fs::metadata(self.home.config_file()).and_then(|file| file.modified()).ok();
        let kept = {
            let mut idle = self.idle();
            idle.retain(|(_, opened)| *opened == stamp);
            idle.pop()
        };
        if let Some(kept) = kept {
            return Ok(kept);
        }
        let keepwell = Keepwell::open(self.home.clone())?;
        keepwell.workspace().store().join(&self.queue);
        Ok((keepwell, stamp))
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Keepwell, Stamp)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
