//! Using more cores in a large ingest: indexing and deriving findings while files are read.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::{BUSY_TIMEOUT, Keepwell, Progress, Result, Workspace};

/// How many turns repay a second connection, and make a segment that is not merged again at once.
const MANY_TURNS: u64 = 10_000;

/// How often a follower looks for what has come.
const POLL_INTERVAL: Duration = Duration::from_millis(300);

/// What is derived from the archive, each brought up to date on a thread of its own.
const FOLLOWERS: [fn(&Keepwell) -> Result<()>; 2] = [
    |keepwell| Ok(keepwell.index().catch_up_words_beyond(MANY_TURNS)?),
    |keepwell| {
        if keepwell.editors().unfinished().is_none() {
            return Ok(());
        }
        keepwell.findings().update()?;
        Ok(keepwell.archive().update_clues()?)
    },
];

impl Keepwell {
    /// Runs `archive` while the index and the findings follow it, so that what is archived first
    /// can be found first.
    pub(crate) fn following_meanwhile<T>(&self, archive: impl FnOnce() -> T) -> T {
        thread::scope(|threads| {
            let _archiving = FOLLOWERS.map(|catch_up| {
                let (reopen, (archiving, done)) = (self.reopener(), mpsc::channel::<()>());
                let follow = move || {
                    let is_archiving =
                        || done.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout);
                    let Some(keepwell) = is_archiving().then(reopen).transpose()? else {
                        return Ok(());
                    };
                    while is_archiving() {
                        catch_up(&keepwell)?;
                    }
                    Result::<()>::Ok(())
                };
                // If it fails or cannot start, the work is done afterwards, which says why not.
                let _follower = thread::Builder::new().spawn_scoped(threads, follow);
                archiving
            });
            archive()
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
