//! Connections to one store, kept between requests and used off the async threads.
//!
//! A member's store is a copy of what the database has for them. It is synced before a read,
//! unless that was just done, and after each write, before anyone is told that it succeeded.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use keepwell_core::{Database, Home, Keepwell, Worker};

use crate::problem::{Problem, Result};

/// How long it may take for what another server wrote to be read through this one.
const LAG: Duration = Duration::from_secs(2);

/// When the settings were last changed. A connection holds them as they were when it was opened.
type Stamp = Option<SystemTime>;

pub(crate) struct Pool {
    home: Home,
    /// The program that does the background work, which only the owner's store has.
    worker: Option<PathBuf>,
    idle: Mutex<Vec<(Keepwell, Stamp)>>,
    /// SQLite's own waiting is not fair: under load one writer could be passed over for long.
    writing: Arc<tokio::sync::Mutex<()>>,
    database: Database,
    /// Whether the store is synced with the database. The owner's is not until they ask.
    follows: AtomicBool,
    /// When the last sync ended, and the database's count of changes as it began.
    synced: tokio::sync::Mutex<Option<(Instant, u64)>>,
}

impl Pool {
    /// Opens one connection now, so that a store that cannot be used is found out at once.
    pub(crate) fn open(
        home: Home,
        database: Database,
        worker: Option<PathBuf>,
    ) -> keepwell_core::Result<Self> {
        let (idle, writing, follows, synced) = Default::default();
        let pool = Self { home, worker, idle, writing, database, follows, synced };
        let first = pool.take()?;
        if pool.home.member().is_some() || first.0.remote().knows(&pool.database)? {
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
        self.refresh(LAG).await?;
        self.run(work).await
    }

    /// Runs `work` after the writes that were asked for before it.
    pub(crate) async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Keepwell) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.refresh(LAG).await?;
        let (pool, turn) = (self.clone(), self.writing.clone().lock_owned().await);
        self.run(move |keepwell| {
            let _turn = turn;
            let outcome = work(keepwell)?;
            let kept = "the change is kept on this server, and will be sent";
            pool.changed(keepwell).map_err(|error| Problem::from(error).hint(kept))?;
            Ok(outcome)
        })
        .await
    }

    /// Passes a change on to the database, and to the owner's webhooks and remote.
    pub(crate) fn changed(&self, keepwell: &Keepwell) -> keepwell_core::Result<()> {
        if self.follows.load(Ordering::Relaxed) {
            keepwell.sync_hosted(&self.database)?;
        }
        if let Some(worker) = &self.worker {
            Worker::new(&self.home).dispatch(worker);
        }
        Ok(())
    }

    /// Has the store synced with the database from now on.
    pub(crate) fn follow(&self) {
        self.follows.store(true, Ordering::Relaxed);
    }

    /// Syncs the store, unless that was done within `lag` and this server has written nothing since.
    pub(crate) async fn refresh(self: &Arc<Self>, lag: Duration) -> Result<()> {
        if !self.follows.load(Ordering::Relaxed) {
            return Ok(());
        }
        // Counted before waiting, so that one sync serves all who have waited for it.
        let wanted = self.database.changes();
        let mut synced = self.synced.lock().await;
        if synced.is_none_or(|(at, changes)| at.elapsed() >= lag || changes < wanted) {
            let (database, changes) = (self.database.clone(), self.database.changes());
            let done = self.run(move |keepwell| Ok(keepwell.sync_hosted(&database)?)).await?;
            *synced = done.then(|| (Instant::now(), changes));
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

    fn take(&self) -> keepwell_core::Result<(Keepwell, Stamp)> {
        let stamp = fs::metadata(self.home.config_file()).and_then(|file| file.modified()).ok();
        let kept = {
            let mut idle = self.idle();
            idle.retain(|(_, opened)| *opened == stamp);
            idle.pop()
        };
        kept.map_or_else(|| Ok((Keepwell::open(self.home.clone())?, stamp)), Ok)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Keepwell, Stamp)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
