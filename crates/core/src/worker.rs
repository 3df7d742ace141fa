//! The one detached, short-lived process that does what a hook must not wait for.
//!
//! Whoever wants work done leaves a mark and starts a worker, unless one is running. A worker
//! takes the mark before it begins and looks again after it has let go of its lock, so no request
//! falls between two of them.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use keepwell_store::private::{self, Lock};

use crate::{Error, Home, Keepwell, Result};

const LOCK: &str = "worker.lock";
const MARK: &str = "worker.wanted";

/// Something that the worker does in each round, if there is any of it to do.
type Job = fn(&Keepwell) -> Result<()>;

/// The jobs in order, each under the name that its failures go by.
const JOBS: &[(&str, Job)] = &[
    ("ingest", |keepwell| keepwell.ingest(Default::default(), &|_| {}).map(drop)),
    ("models", crate::models::fetch_if_wanted),
];

impl Home {
    /// Has a round of background work done soon, by running `binary worker` if need be.
    pub fn wake_worker(&self, binary: &Path) -> Result<()> {
        self.create()?;
        private::open(&self.join(MARK))?;
        if Lock::try_take(&self.join(LOCK))?.is_none() {
            return Ok(());
        }
        let mut worker = Command::new(binary);
        worker.arg("worker").arg("--home").arg(self.path()).current_dir(self.path());
        // A client waits until a hook's pipes close, and may then kill its process group.
        worker.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut worker, 0);
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(&mut worker, 0x0000_0208);
        worker.spawn().map(drop).map_err(Error::on(binary))
    }

    /// Does rounds of background work while any is wanted. Failures are recorded, not returned.
    pub fn work(&self) -> Result<()> {
        while self.join(MARK).exists() {
            let Some(_working) = Lock::try_take(&self.join(LOCK))? else { break };
            fs::remove_file(self.join(MARK)).map_err(Error::on(self.join(MARK)))?;
            let Some(keepwell) = self.attempt("worker", Keepwell::open(self.clone()))? else {
                break;
            };
            for (name, job) in JOBS {
                self.attempt(name, job(&keepwell))?;
            }
        }
        Ok(())
    }

    fn attempt<T>(&self, task: &str, result: Result<T>) -> Result<Option<T>> {
        match &result {
            Ok(_) => self.clear_failure(task),
            Err(error) => self.record_failure(task, error)?,
        }
        Ok(result.ok())
    }
}
