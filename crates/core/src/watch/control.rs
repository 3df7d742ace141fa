//! Starting, finding and stopping the one watcher of a home.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use keepwell_model::Time;
use keepwell_store::private;
use keepwell_store::private::Lock;
use keepwell_system::{detached, spawn_detached};
use keepwell_workspace::write_whole;
use serde::{Deserialize, Serialize};

use super::POLL;
use crate::{Check, Error, Keepwell, Result, Watching};

const LOCK: &str = "watcher.lock";

/// How long a watcher is given to start or to stop.
const TIMEOUT: Duration = Duration::from_secs(15);

/// A watcher that is running.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Watcher {
    /// Its process.
    pub pid: u32,
    /// When it began, or last handed over to a new binary.
    pub since: Time,
    /// The version that it runs.
    pub version: String,
    /// The binary that it follows.
    pub binary: String,
    /// Where it serves, if it runs the server too.
    pub url: Option<String>,
}

impl Watching<'_> {
    /// The watcher of this home, if one is running.
    pub fn watcher(&self) -> Result<Option<Watcher>> {
        let record =
            fs::read(self.watcher_record()).ok().and_then(|it| serde_json::from_slice(&it).ok());
        Ok(if record.is_some() && self.is_watched()? { record } else { None })
    }

    /// Stops the watcher and gives it, if there was one. A service starts again at the next login.
    pub fn stop(&self) -> Result<Option<Watcher>> {
        let watcher = self.watcher()?;
        let stopped = until(TIMEOUT, || {
            // Again each time, in case one was only just starting.
            let _already_gone = fs::remove_file(self.watcher_record());
            Ok((!self.is_watched()?).then_some(()))
        })?;
        self.home.clear_failure(super::TASK);
        let _never_written = fs::remove_file(self.watcher_log());
        let which = watcher.as_ref().map(|it| format!(" (process {})", it.pid)).unwrap_or_default();
        stopped.map(|()| watcher).ok_or_else(|| Error::WatcherStuck { which: which.to_string() })
    }

    /// Makes this process the watcher, for as long as the lock is held.
    pub(super) fn become_watcher(&self, binary: &Path, url: Option<&str>) -> Result<Lock> {
        self.home.create()?;
        // Whoever looks for a watcher holds the lock for a moment.
        let Some(lock) =
            until(Duration::from_millis(500), || Ok(Lock::try_take(&self.home.join(LOCK))?))?
        else {
            return Err(Error::WatcherRunning);
        };
        let watcher = Watcher {
            pid: std::process::id(),
            since: Time::now(),
            version: env!("CARGO_PKG_VERSION").into(),
            binary: binary.display().to_string(),
            url: url.map(Into::into),
        };
        write_whole(&self.watcher_record(), serde_json::json!(watcher).to_string().as_bytes())?;
        Ok(lock)
    }

    pub(super) fn watcher_record(&self) -> PathBuf {
        self.home.join("watcher.json")
    }

    pub(super) fn wants_watcher(&self) -> bool {
        self.watcher_record().exists()
    }

    /// Where a watcher without a terminal writes, unless systemd keeps that.
    pub(super) fn watcher_log(&self) -> PathBuf {
        self.home.join("watcher.log")
    }

    fn is_watched(&self) -> Result<bool> {
        Ok(Lock::is_held(&self.home.join(LOCK))?)
    }
}

impl Watching<'_> {
    /// Starts a watcher in the background, as a service if one is installed, unless one is running.
    ///
    /// With `serve` it runs the server too. A service does whichever it was installed to do.
    pub fn start(&self, binary: &Path, serve: bool) -> Result<Watcher> {
        let home = self.home;
        if let Some(running) = self.watcher()? {
            return Ok(running);
        }
        // What would stop it is better said here than in its log.
        Keepwell::open(home.clone())?.editors().check_roots()?;
        // The record of one that was killed would be taken for the new one's.
        let _already_gone = fs::remove_file(self.watcher_record());
        if !self.start_service()? {
            write_whole(&self.watcher_log(), b"")?;
            let mut command = detached(binary);
            command.args(["ingest", "--watch", "--home"]).arg(home.path()).current_dir(home.path());
            command.args(serve.then_some("--serve"));
            command.stderr(private::open(&self.watcher_log())?);
            spawn_detached(&mut command).map_err(Error::on(binary))?;
        }
        until(TIMEOUT, || self.watcher())?.ok_or_else(|| Error::WatcherNotStarted)
    }

    /// Checks that a watcher which ought to run does.
    pub(crate) fn examine(&self) -> Result<Vec<Check>> {
        const NAME: &str = "watcher";

        Ok(vec![match (self.watcher()?, self.service_file()) {
            (Some(Watcher { binary, .. }), _) if !Path::new(&binary).exists() => Check::warn(
                NAME,
                format!("it runs {binary}, which is gone"),
                "`keepwell stop`, then `keepwell start` or `keepwell service install`",
            ),
            (Some(Watcher { pid, since, .. }), _) => {
                Check::pass(NAME, format!("process {pid}, since {since}"))
            }
            (None, Some(file)) => Check::warn(
                NAME,
                format!("{} is installed but not running", file.display()),
                "`keepwell start`, or `keepwell service install` if the binary has moved",
            ),
            // One that ran in a terminal has no log, and Ctrl-C is its usual end.
            (None, None) if self.watcher_log().exists() => Check::warn(
                NAME,
                "it has ended without being stopped",
                "`keepwell service install` keeps it running; `keepwell stop` clears this",
            ),
            (None, None) => {
                Check::pass(NAME, "none is running, and none is needed where hooks are wired")
            }
        }])
    }
}

/// What `attempt` gives, as soon as it gives anything.
fn until<T>(
    timeout: Duration,
    mut attempt: impl FnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    let began = Instant::now();
    loop {
        match attempt()? {
            None if began.elapsed() < timeout => thread::sleep(POLL),
            outcome => return Ok(outcome),
        }
    }
}
