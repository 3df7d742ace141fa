//! This store as the other end of `use ssh://`.
//!
//! Callers sync with a folder in its home, and the store syncs with that folder before and after
//! them. So what they send passes this machine's own admission, and they get only what may leave it.

use std::io::{self, Read, Write};
use std::thread;
use std::time::{Duration, Instant};

use keepwell_remotes as remotes;
use keepwell_remotes::ssh::OtherEnd;
use keepwell_remotes::{Remote, folder};

use crate::{Home, Keepwell, Result, SyncOptions, Synced};

/// The folder's name in the home, and the store's for it.
const NAME: &str = "ssh";

/// How long another sync is waited for. It may be one that waits for the caller.
const BUSY_TIMEOUT: Duration = Duration::from_secs(20);

const RETRY_PAUSE: Duration = Duration::from_millis(100);

impl Keepwell {
    /// Answers another machine's sync until it hangs up. Its URL may name another home than `home`.
    pub fn answer_ssh(home: &Home, input: impl Read, output: impl Write) -> io::Result<()> {
        remotes::ssh::serve(input, output, |path| {
            let named = path.map(|path| Home::at(path.as_ref(), home.machine().clone()));
            let home = named.unwrap_or_else(|| home.clone());
            End { folder: folder::open_plain(&home.join(NAME)), home }
        })
    }

    /// Whether a purge has yet to reach what callers sync with.
    pub(crate) fn is_ssh_due(&self) -> Result<bool> {
        Ok(has_ssh_callers(self.home())
            && !self.workspace.store().ledger(NAME)?.unsent_tombstones()?.is_empty())
    }

    /// Takes it there, without waiting for the next caller.
    pub(crate) fn purge_for_ssh(&self) -> Result<()> {
        if self.is_ssh_due()? {
            self.sync_for_ssh(&mut *folder::open_plain(&self.home().join(NAME)))?;
        }
        Ok(())
    }

    /// Gives nothing if another sync took too long.
    fn sync_for_ssh(&self, folder: &mut dyn Remote) -> Result<Option<Synced>> {
        let options = SyncOptions { archive: true, ..SyncOptions::default() };
        let (before, began) = (self.cleanup().last_change()?, Instant::now());
        while began.elapsed() < BUSY_TIMEOUT {
            if let Some(synced) = self.remote().try_sync_with(folder, NAME, &options)? {
                return self.follow_up(before, synced, &|_| {}).map(Some);
            }
            thread::sleep(RETRY_PAUSE);
        }
        Ok(None)
    }
}

/// Whether any machine has synced with this home over ssh. No store need be opened to tell.
pub(crate) fn has_ssh_callers(home: &Home) -> bool {
    home.join(NAME).exists()
}

struct End {
    home: Home,
    folder: Box<dyn Remote>,
}

impl OtherEnd for End {
    fn remote(&mut self) -> &mut dyn Remote {
        &mut *self.folder
    }

    fn sync(&mut self) -> remotes::Result<Vec<String>> {
        let synced = Keepwell::open(self.home.clone())
            .and_then(|keepwell| keepwell.sync_for_ssh(&mut *self.folder))
            .map_err(|error| remotes::Error::Failed(format!("at the other end, {error}")))?;
        let busy = || vec!["the store at the other end, which is busy with another sync".into()];
        let there = |skipped: &String| format!("at the other end, {skipped}");
        Ok(synced.map_or_else(busy, |synced| synced.skipped.iter().map(there).collect()))
    }
}
