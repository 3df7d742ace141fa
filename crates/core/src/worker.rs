//! The one detached, short-lived process that does what a hook must not wait for.
//!
//! Whoever wants work done leaves a mark and starts a worker, unless one is running. A worker
//! takes the mark before it begins and looks again after it has let go of its lock, so no request
//! falls between two of them.

use std::fs;
use std::path::Path;
use std::time::Duration;

use keepwell_memory::CAPTURE_TASK;
use keepwell_model::Time;
use keepwell_store::private::Lock;
use keepwell_sync::SYNC_TASK;
use keepwell_workspace::{INGEST_MARK, WORKER_LOCK, WORKER_MARK};

use crate::events::has_webhooks;
use crate::sync::has_ssh_callers;
use crate::{Asker, Class, Coded, Error, Journals, Keepwell, Result, SavedRemotes, Worker};

/// How long the worker goes on what hooks have archived before it looks through every editor.
const INGEST_INTERVAL: Duration = Duration::from_secs(600);

/// Something that the worker does in each round, if there is any of it to do.
type Job = fn(&Keepwell) -> Result<()>;

/// The jobs in order, each under the name that its failures go by.
const JOBS: &[(&str, Job)] = &[
    ("ingest", ingest),
    ("archiving", crate::paused::work),
    ("journals", |keepwell| Ok(Journals::new(keepwell.home()).sweep()?)),
    ("import", |keepwell| keepwell.import_followed().map(drop)),
    ("models", |keepwell| {
        keepwell.models().fetch_if_wanted()?;
        Ok(keepwell.index().update(&|_| {})?)
    }),
    (CAPTURE_TASK, |keepwell| Ok(keepwell.capture().work()?)),
    ("findings", |keepwell| Ok(keepwell.findings().update()?)),
    ("review", |keepwell| Ok(keepwell.review().sweep_for_stale()?)),
    (SYNC_TASK, sync),
    ("ssh", Keepwell::purge_for_ssh),
    (crate::events::TASK, |keepwell| keepwell.webhooks().work()),
    ("backups", |keepwell| Ok(keepwell.backups().work()?)),
];

impl Worker<'_> {
    /// Starts `binary worker` if a webhook or the remote has something due. Call it after a write.
    ///
    /// It waits for nothing. Whatever goes wrong is recorded, and the events stay queued.
    pub fn dispatch(&self, binary: &Path) {
        let dispatch = |is_due: fn(&Keepwell) -> Result<bool>| {
            if is_due(&Keepwell::open_for(self.home.clone(), Asker::User, Duration::ZERO)?)? {
                self.home.wake_worker(binary)?;
            }
            Ok::<_, Error>(())
        };
        if SavedRemotes::new(self.home).has_synced() {
            // Whatever stands in the way is reported by the command before this, or by `status`.
            let _ = dispatch(|keepwell| Ok(keepwell.remote().is_due()?));
        }
        if has_ssh_callers(self.home) {
            let _or_the_next_caller_does_it = dispatch(Keepwell::is_ssh_due);
        }
        if has_webhooks(self.home)
            && let Err(error) = dispatch(|keepwell| keepwell.webhooks().has_deliveries_due())
            && error.class() != Class::Busy
        {
            // In a home that cannot be written, the write before this has said so.
            let _ = self.home.record_failure(crate::events::TASK, &error);
        }
    }

    /// Whether the time has come for something that was put off: a capture, a delivery or a backup.
    pub(crate) fn has_work_due(&self) -> Result<bool> {
        let keepwell = Keepwell::open(self.home.clone())?;
        Ok(!keepwell.capture().due()?.is_empty()
            || keepwell.webhooks().has_deliveries_due()?
            || keepwell.backups().is_due()?)
    }

    /// Does rounds of background work while any is wanted. Failures are recorded, not returned.
    pub fn work(&self) -> Result<()> {
        while self.home.join(WORKER_MARK).exists() {
            let Some(_working) = Lock::try_take(&self.home.join(WORKER_LOCK))? else { break };
            fs::remove_file(self.home.join(WORKER_MARK))
                .map_err(Error::on(self.home.join(WORKER_MARK)))?;
            let Some(keepwell) = self.home.attempt("worker", Keepwell::open(self.home.clone()))?
            else {
                break;
            };
            for (name, job) in JOBS {
                let _job = tracing::info_span!("job", name).entered();
                self.home.attempt(name, job(&keepwell))?;
            }
        }
        Ok(())
    }
}

/// Looking at every file takes longer the more there are, so it is not done at every turn.
fn ingest(keepwell: &Keepwell) -> Result<()> {
    let is_wanted = fs::remove_file(keepwell.home().join(INGEST_MARK)).is_ok();
    let is_recent = |then: Time| then <= Time::now() && Time::now().since(then) < INGEST_INTERVAL;
    let has_failed = keepwell.home().failures().iter().any(|failure| failure.task == "ingest");
    let is_unfinished = has_failed || keepwell.editors().unfinished().is_some();
    if is_wanted || is_unfinished || !keepwell.editors().last_ingest().is_some_and(is_recent) {
        keepwell.ingest(Default::default(), &|_| {}).map(drop)
    } else {
        keepwell.follow_hooks()
    }
}

/// Being offline is no failure: `status` tells of it, and no session is warned.
fn sync(keepwell: &Keepwell) -> Result<()> {
    let Some(url) = keepwell.remote().background_remote()? else { return Ok(()) };
    match keepwell.sync(Some(&url), false, &|_| {}) {
        Err(error) if error.class() != Class::Unreachable => Err(error),
        _ => Ok(()),
    }
}
