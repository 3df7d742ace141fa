//! Starting the worker.
//!
//! Whoever wants work done leaves a mark and starts a worker, unless one is running.

use std::path::Path;

use keepwell_store::private;
use keepwell_store::private::Lock;
use keepwell_system::{detached, spawn_detached};

use crate::{Error, Home, Result};

/// The lock that the worker holds.
pub const WORKER_LOCK: &str = "worker.lock";

/// The file that is there while work is wanted.
pub const WORKER_MARK: &str = "worker.wanted";

/// The file that is there while that work is to include a look through every editor's folders.
pub const INGEST_MARK: &str = "ingest.wanted";

impl Home {
    /// Has a round of background work done soon, by running `binary worker` if need be.
    pub fn wake_worker(&self, binary: &Path) -> Result<()> {
        self.want_work()?;
        if Lock::is_held(&self.join(WORKER_LOCK))? {
            return Ok(());
        }
        tracing::debug!("starting the worker");
        let mut worker = detached(binary);
        worker.arg("worker").arg("--home").arg(self.path()).current_dir(self.path());
        spawn_detached(&mut worker).map_err(Error::on(binary))
    }

    /// Has a running worker, or the next, do another round.
    pub fn want_work(&self) -> Result<()> {
        self.mark(WORKER_MARK)
    }

    /// Has the worker's next round look through every editor's folders.
    pub fn want_ingest(&self) -> Result<()> {
        self.mark(INGEST_MARK)
    }

    fn mark(&self, name: &str) -> Result<()> {
        self.create()?;
        Ok(private::open(&self.join(name)).map(drop)?)
    }
}
