//! Starting what outlives a command: the worker, and the watcher.
//!
//! Whoever wants work done leaves a mark and starts a worker, unless one is running.

use std::path::Path;
use std::process::{Command, Stdio};

use keepwell_store::private;
use keepwell_store::private::Lock;

use crate::{Error, Home, Result};

/// The lock that the worker holds.
pub const WORKER_LOCK: &str = "worker.lock";

/// The file that is there while work is wanted.
pub const WORKER_MARK: &str = "worker.wanted";

/// Readies a command to outlive this process.
pub fn detach(command: &mut Command) -> &mut Command {
    // A client waits until a hook's pipes close, and may then kill its process group.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(command, 0x0000_0208);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null())
}

/// Starts a command and does not wait for it.
pub fn spawn(command: &mut Command) -> Result<()> {
    let mut child = command.spawn().map_err(Error::on(command.get_program()))?;
    // A caller that lives long would otherwise gather zombies.
    std::thread::spawn(move || child.wait());
    Ok(())
}

impl Home {
    /// Has a round of background work done soon, by running `binary worker` if need be.
    pub fn wake_worker(&self, binary: &Path) -> Result<()> {
        self.want_work()?;
        if Lock::is_held(&self.join(WORKER_LOCK))? {
            return Ok(());
        }
        tracing::debug!("starting the worker");
        let mut worker = Command::new(binary);
        worker.arg("worker").arg("--home").arg(self.path()).current_dir(self.path());
        spawn(detach(&mut worker))
    }

    /// Has a running worker, or the next, do another round.
    pub fn want_work(&self) -> Result<()> {
        self.create()?;
        Ok(private::open(&self.join(WORKER_MARK)).map(drop)?)
    }
}
