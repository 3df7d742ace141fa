//! Using a second core in a large ingest: indexing while files are read, and deriving findings
//! while the index finishes.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::{BUSY_TIMEOUT, Keepwell, Progress, Result, Workspace};

/// How many turns repay a second connection, and make a segment that is not merged again at once.
const MANY_TURNS: u64 = 10_000;

/// How often the index looks whether so many have come.
const POLL_INTERVAL: Duration = Duration::from_millis(300);

impl Keepwell {
    /// Runs `archive` while the index follows it, so that what is archived first can be found first.
    pub(crate) fn indexing_meanwhile<T>(&self, archive: impl FnOnce() -> T) -> T {
        let (reopen, (archiving, done)) = (self.reopener(), mpsc::channel::<()>());
        let follow = move || {
            let is_archiving =
                || done.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout);
            let Some(keepwell) = is_archiving().then(reopen).transpose()? else { return Ok(()) };
            while is_archiving() {
                keepwell.index().catch_up_words_beyond(MANY_TURNS)?;
            }
            Result::<()>::Ok(())
        };
        // If the follower fails or cannot start, the index catches up afterwards, and says why not.
        thread::scope(|threads| {
            let _follower = thread::Builder::new().spawn_scoped(threads, follow);
            let archived = archive();
            drop(archiving);
            archived
        })
    }

    /// Brings the index and the findings up to date with so many new turns.
    pub(crate) fn index_and_derive(&self, turns: usize, progress: &dyn Fn(Progress)) -> Result<()> {
        let reopen = self.reopener();
        let derive = move || Ok(reopen()?.findings().update()?);
        thread::scope(|threads| {
            let start = || thread::Builder::new().spawn_scoped(threads, derive).ok();
            let deriving = (turns as u64 >= MANY_TURNS).then(start).flatten();
            self.index().update(progress)?;
            match deriving {
                Some(deriving) => deriving.join().unwrap_or_else(|panic| resume_unwind(panic)),
                None => Ok(self.findings().update()?),
            }
        })
    }

    /// What opens the same workspace for another thread.
    fn reopener(&self) -> impl FnOnce() -> Result<Self> + Send + use<> {
        let (home, config) = (self.home().clone(), self.config().clone());
        let asker = self.workspace.asker().clone();
        move || {
            Ok(Self {
                workspace: Workspace::open_with(home, config, asker, BUSY_TIMEOUT)?.for_bulk()?,
            })
        }
    }
}
