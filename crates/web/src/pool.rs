//! Connections to one store, kept between requests and used off the async threads.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use keepwell_core::{Home, Keepwell};

use crate::problem::Result;

/// When the settings were last changed. A connection holds them as they were when it was opened.
type Stamp = Option<SystemTime>;

pub(crate) struct Pool {
    home: Home,
    /// The program that does the background work, which only the owner's store has.
    worker: Option<PathBuf>,
    idle: Mutex<Vec<(Keepwell, Stamp)>>,
    /// SQLite's own waiting is not fair: under load one writer could be passed over for long.
    writing: Arc<tokio::sync::Mutex<()>>,
}

impl Pool {
    /// Opens one connection now, so that a store that cannot be used is found out at once.
    pub(crate) fn open(home: Home, worker: Option<PathBuf>) -> keepwell_core::Result<Self> {
        let pool = Self { home, worker, idle: Mutex::default(), writing: Arc::default() };
        let first = pool.take()?;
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
        let pool = self.clone();
        tokio::task::spawn_blocking(move || {
            let (keepwell, stamp) = pool.take()?;
            let outcome = work(&keepwell);
            pool.idle().push((keepwell, stamp));
            outcome
        })
        .await?
    }

    /// Runs `work` after the writes that were asked for before it.
    pub(crate) async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Keepwell) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (pool, turn) = (self.clone(), self.writing.clone().lock_owned().await);
        self.read(move |keepwell| {
            let outcome = work(keepwell)?;
            drop(turn);
            pool.changed(keepwell)?;
            Ok(outcome)
        })
        .await
    }

    /// Passes a change on to whoever waits for one.
    pub(crate) fn changed(&self, _keepwell: &Keepwell) -> keepwell_core::Result<()> {
        if let Some(worker) = &self.worker {
            self.home.dispatch_events(worker);
        }
        Ok(())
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
