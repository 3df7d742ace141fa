//! Syncing unwatched, after saves and sessions, and saying how that stands.

use std::path::Path;
use std::time::Duration;

use keepwell_model::{ProjectId, Time};
use keepwell_remotes::{self as remotes, RemoteUrl};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Limits, Traffic};
use crate::home::{read_text, write_whole};
use crate::{Check, Error, Home, Keepwell, Result};

/// What the failures and checks of sync go by.
pub(crate) const TASK: &str = "sync";

const FILE: &str = "sync.json";

/// The last sync with the remote in use.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Attempt {
    remote: String,
    /// How far the store had come when it began.
    watermark: String,
    succeeded: Option<Time>,
    error: Option<String>,
}

/// How sync stands, as far as can be told without asking the remote.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct SyncStatus {
    /// The remote in use, without its password.
    pub remote: String,
    /// What it is limited to.
    pub limits: Limits,
    /// When a sync last finished.
    pub last_sync: Option<Time>,
    /// Why the last one did not.
    pub error: Option<String>,
    /// What is still to be sent.
    pub waiting: Traffic,
    /// The projects that have something to send, but are not among those picked.
    pub held_back: Vec<ProjectId>,
    /// The rows of the remote that cannot be read, and why.
    pub skipped: Vec<String>,
}

impl Keepwell {
    /// How sync stands, if a remote is in use.
    pub fn sync_status(&self) -> Result<Option<SyncStatus>> {
        let Some(url) = self.remote_if_any()? else { return Ok(None) };
        let (remote, limits) = (url.to_string(), self.home.saved(&url)?.limits);
        let (ledger, attempt) = (self.store.ledger(&remote)?, self.home.last_attempt(&remote));
        let due = self.due(ledger, &limits, false)?;
        Ok(Some(SyncStatus {
            remote,
            limits,
            last_sync: attempt.succeeded,
            error: attempt.error,
            waiting: due.traffic(),
            held_back: Vec::from_iter(due.held_back),
            skipped: ledger.problems()?,
        }))
    }

    /// Notes how a sync went, if it was with the remote in use.
    pub(super) fn note_attempt(
        &self,
        remote: &str,
        watermark: String,
        error: Option<&Error>,
    ) -> Result<()> {
        if self.chosen_remote()?.is_none_or(|url| url.to_string() != remote) {
            return Ok(());
        }
        let mut attempt = Attempt { watermark, ..self.home.last_attempt(remote) };
        attempt.error = error.map(Error::to_string);
        if error.is_none() {
            attempt.succeeded = Some(Time::now());
            self.home.clear_failure(TASK);
        }
        self.home.keep_attempt(&attempt)
    }

    /// Has no sync start by itself before the next save or session.
    pub(super) fn await_changes(&self, remote: &str) -> Result<()> {
        let watermark = self.store.watermark()?;
        self.home.keep_attempt(&Attempt {
            watermark,
            error: None,
            ..self.home.last_attempt(remote)
        })
    }

    /// Whether something was stored since the last sync, which should start another.
    pub(crate) fn has_sync_due(&self) -> Result<bool> {
        let Some(url) = self.background_remote()? else { return Ok(false) };
        Ok(self.home.last_attempt(&url.to_string()).watermark != self.store.watermark()?)
    }

    fn remote_if_any(&self) -> Result<Option<RemoteUrl>> {
        self.config.remote.is_some().then(|| self.remote_url()).transpose()
    }

    /// The remote in use, unless it is merely named for one run and was never chosen with `use`.
    fn chosen_remote(&self) -> Result<Option<RemoteUrl>> {
        let Some(url) = self.remote_if_any()? else { return Ok(None) };
        let is_named = self.machine().var(&crate::config::variable("remote")).is_some();
        let last = self.home.last_attempt(&url.to_string());
        Ok((!is_named || !last.watermark.is_empty()).then_some(url))
    }

    fn background_remote(&self) -> Result<Option<RemoteUrl>> {
        Ok(self.chosen_remote()?.filter(|_| !self.config.sync.manual))
    }
}

impl Home {
    /// Starts `binary worker` if something was stored since the last sync. It waits for nothing.
    pub(crate) fn dispatch_sync(&self, binary: &Path) {
        let dispatch = || {
            if Keepwell::open_within(self.clone(), Duration::ZERO)?.has_sync_due()? {
                self.wake_worker(binary)?;
            }
            Ok::<_, Error>(())
        };
        // Whatever stands in the way is reported by the command before this, or by `status`.
        let _ = self.join(FILE).exists().then(dispatch);
    }

    fn last_attempt(&self, remote: &str) -> Attempt {
        let text = read_text(&self.join(FILE)).ok().flatten().unwrap_or_default();
        let last = serde_json::from_str(&text).ok().filter(|last: &Attempt| last.remote == remote);
        last.unwrap_or_else(|| Attempt { remote: remote.into(), ..Attempt::default() })
    }

    fn keep_attempt(&self, attempt: &Attempt) -> Result<()> {
        write_whole(&self.join(FILE), serde_json::json!(attempt).to_string().as_bytes())
    }
}

/// The worker's job. Being offline is no failure: `status` tells of it, and no session is warned.
pub(crate) fn work(keepwell: &Keepwell) -> Result<()> {
    let Some(url) = keepwell.background_remote()? else { return Ok(()) };
    match keepwell.sync(Some(&url), false, &|_| {}) {
        Ok(_) | Err(Error::Remote(remotes::Error::Unreachable(_))) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Looks into the remote for `doctor`.
pub(crate) fn examine(keepwell: &Keepwell) -> Result<Vec<Check>> {
    let Some(status) = keepwell.sync_status()? else { return Ok(Vec::new()) };
    let (url, Traffic { revisions, sessions, tombstones }) = (&status.remote, status.waiting);
    let greeted = keepwell.open_remote().and_then(|mut remote| {
        let greeting = remote.greet()?;
        Ok(greeting.schema.check().map(|()| greeting.member)?)
    });
    let mut checks = vec![match greeted {
        Ok(member) => match (&status.error, revisions + sessions + tombstones) {
            (Some(error), _) => {
                Check::warn(TASK, format!("the last sync failed: {error}"), "run `keepwell sync`")
            }
            (None, waiting) => Check::pass(TASK, format!("{url} as {member}; {waiting} waiting")),
        },
        Err(error @ Error::Remote(remotes::Error::Unreachable(_))) => {
            Check::warn(TASK, error.to_string(), "none is needed; changes wait until it is back")
        }
        Err(error) => Check::failed_with(TASK, &error),
    }];
    if let Some(first) = status.skipped.first() {
        let detail = format!("{} rows cannot be read, first {first}", status.skipped.len());
        checks.push(Check::warn(TASK, detail, "mend or delete them there; the rest is synced"));
    }
    Ok(checks)
}
