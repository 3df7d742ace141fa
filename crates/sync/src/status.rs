//! How sync stands, and whether another is due.

use keepwell_model::{Coded, ProjectId, Time};
use keepwell_remotes as remotes;
use keepwell_remotes::RemoteUrl;
use keepwell_workspace::{Check, read_text, variable, write_whole};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Limits, Result, SavedRemotes, Syncer, Traffic};

/// What the failures and checks of sync go by.
pub const SYNC_TASK: &str = "sync";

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
    code: Option<String>,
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

impl Syncer<'_> {
    /// How sync stands, if a remote is in use.
    pub fn status(&self) -> Result<Option<SyncStatus>> {
        let Some(url) = self.remote_if_any()? else { return Ok(None) };
        let (remote, limits) = (url.to_string(), SavedRemotes::new(self.home).saved(&url)?.limits);
        let (ledger, attempt) =
            (self.store.ledger(&remote)?, SavedRemotes::new(self.home).last_attempt(&remote));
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
    pub(crate) fn note_attempt(
        &self,
        remote: &str,
        watermark: String,
        error: Option<&Error>,
    ) -> Result<()> {
        if self.chosen_remote()?.is_none_or(|url| url.to_string() != remote) {
            return Ok(());
        }
        let mut attempt =
            Attempt { watermark, ..SavedRemotes::new(self.home).last_attempt(remote) };
        attempt.error = error.map(Error::to_string);
        attempt.code = error.map(|error| error.code().into());
        if error.is_none() {
            attempt.succeeded = Some(Time::now());
            self.home.clear_failure(SYNC_TASK);
        }
        SavedRemotes::new(self.home).keep_attempt(&attempt)
    }

    /// Has no sync start by itself before the next save or session.
    pub(crate) fn await_changes(&self, remote: &str) -> Result<()> {
        let watermark = self.store.watermark()?;
        SavedRemotes::new(self.home).keep_attempt(&Attempt {
            watermark,
            error: None,
            ..SavedRemotes::new(self.home).last_attempt(remote)
        })
    }

    /// Whether something was stored since the last sync, which should start another.
    pub fn is_due(&self) -> Result<bool> {
        let Some(url) = self.background_remote()? else { return Ok(false) };
        Ok(SavedRemotes::new(self.home).last_attempt(&url.to_string()).watermark
            != self.store.watermark()?
            || self.has_new_privacy(&url.to_string())?)
    }

    /// Whether an exclusion or a pattern waits to be sent, unless the last try at a sync failed.
    fn has_new_privacy(&self, remote: &str) -> Result<bool> {
        let last = SavedRemotes::new(self.home).last_attempt(remote);
        Ok(last.succeeded.is_some() && last.error.is_none() && self.has_unsent_privacy(remote)?)
    }

    fn remote_if_any(&self) -> Result<Option<RemoteUrl>> {
        self.config.remote.is_some().then(|| self.url()).transpose()
    }

    /// The remote in use, unless it is merely named for one run and was never chosen with `use`.
    fn chosen_remote(&self) -> Result<Option<RemoteUrl>> {
        let Some(url) = self.remote_if_any()? else { return Ok(None) };
        let is_named = self.workspace.machine().var(&variable("remote")).is_some();
        let last = SavedRemotes::new(self.home).last_attempt(&url.to_string());
        Ok((!is_named || !last.watermark.is_empty()).then_some(url))
    }

    /// The remote to sync with unasked, if there is one.
    pub fn background_remote(&self) -> Result<Option<RemoteUrl>> {
        Ok(self.chosen_remote()?.filter(|_| !self.config.sync.manual))
    }
}

impl SavedRemotes<'_> {
    /// Whether there has been any sync. Where there has not, no store need be opened to see if one is due.
    pub fn has_synced(&self) -> bool {
        self.home.join(FILE).exists()
    }

    fn last_attempt(&self, remote: &str) -> Attempt {
        let text = read_text(&self.home.join(FILE)).ok().flatten().unwrap_or_default();
        let last = serde_json::from_str(&text).ok().filter(|last: &Attempt| last.remote == remote);
        last.unwrap_or_else(|| Attempt { remote: remote.into(), ..Attempt::default() })
    }

    fn keep_attempt(&self, attempt: &Attempt) -> Result<()> {
        Ok(write_whole(&self.home.join(FILE), serde_json::json!(attempt).to_string().as_bytes())?)
    }
}

impl Syncer<'_> {
    /// Looks into the remote for `doctor`.
    pub fn examine(&self) -> Result<Vec<Check>> {
        let Some(status) = self.status()? else { return Ok(Vec::new()) };
        let (url, Traffic { revisions, sessions, tombstones }) = (&status.remote, status.waiting);
        let greeted = self.open().and_then(|mut remote| {
            let greeting = remote.greet()?;
            self.check_one_key(&self.url()?)?;
            Ok(greeting.schema.check().map(|()| greeting.member)?)
        });
        let mut checks = vec![match greeted {
            Ok(member) => match (&status.error, revisions + sessions + tombstones) {
                (Some(error), _) => Check::warn(
                    SYNC_TASK,
                    format!("the last sync failed: {error}"),
                    "run `keepwell sync`",
                )
                .because(SavedRemotes::new(self.home).last_attempt(url).code.unwrap_or_default()),
                (None, waiting) => {
                    Check::pass(SYNC_TASK, format!("{url} as {member}; {waiting} waiting"))
                }
            },
            Err(error @ Error::Remote(remotes::Error::Unreachable(_))) => Check::warn(
                SYNC_TASK,
                error.to_string(),
                "none is needed; changes wait until it is back",
            )
            .because(error.code()),
            Err(error) => Check::failed_with(SYNC_TASK, &error),
        }];
        if let Some(first) = status.skipped.first() {
            let detail = format!("{} rows cannot be read, first {first}", status.skipped.len());
            checks.push(Check::warn(
                SYNC_TASK,
                detail,
                "fix or delete them there; the rest is synced",
            ));
        }
        Ok(checks)
    }
}
