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

pub(crate) const LOCK: &str = "worker.lock";
const MARK: &str = "worker.wanted";

/// Something that the worker does in each round, if there is any of it to do.
type Job = fn(&Keepwell) -> Result<()>;

/// The jobs in order, each under the name that its failures go by.
const JOBS: &[(&str, Job)] = &[
    ("ingest", |keepwell| keepwell.ingest(Default::default(), &|_| {}).map(drop)),
    ("archiving", crate::ingest::paused::work),
    ("journals", crate::journal::sweep),
    ("models", crate::models::fetch_if_wanted),
    (crate::capture::TASK, crate::capture::work),
    (crate::sync::TASK, crate::sync::work),
    (crate::events::TASK, crate::events::work),
];

/// Readies a command to outlive this process.
pub(crate) fn detach(command: &mut Command) -> &mut Command {
    // A client waits until a hook's pipes close, and may then kill its process group.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(command, 0x0000_0208);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null())
}

/// Starts a command and does not wait for it.
pub(crate) fn spawn(command: &mut Command) -> Result<()> {
    let mut child = command.spawn().map_err(Error::on(command.get_program()))?;
    // A caller that lives long would otherwise gather zombies.
    std::thread::spawn(move || child.wait());
    Ok(())
}

impl Home {
    /// Has a round of background work done soon, by running `binary worker` if need be.
    pub fn wake_worker(&self, binary: &Path) -> Result<()> {
        self.want_work()?;
        if Lock::is_held(&self.join(LOCK))? {
            return Ok(());
        }
        let mut worker = Command::new(binary);
        worker.arg("worker").arg("--home").arg(self.path()).current_dir(self.path());
        spawn(detach(&mut worker))
    }

    /// Has a running worker, or the next, do another round.
    pub(crate) fn want_work(&self) -> Result<()> {
        self.create()?;
        Ok(private::open(&self.join(MARK)).map(drop)?)
    }

    /// Whether the time has come for something that was put off: a capture or a delivery.
    pub(crate) fn has_work_due(&self) -> Result<bool> {
        let keepwell = Keepwell::open(self.clone())?;
        Ok(!keepwell.captures_due()?.is_empty() || keepwell.has_deliveries_due()?)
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

    pub(crate) fn attempt<T>(&self, task: &str, result: Result<T>) -> Result<Option<T>> {
        match &result {
            Ok(_) => self.clear_failure(task),
            Err(error) => self.record_failure(task, error)?,
        }
        Ok(result.ok())
    }
}
