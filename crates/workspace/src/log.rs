//! The log file of hooks and the worker, which answers "why did the hook say nothing?".
//!
//! Events name counts, ids, codes and decisions, never anyone's words, so a purge need not reach it.

use std::fs;
use std::fs::File;

use keepwell_store::private;

use crate::Home;

/// The size at which the log begins anew. One older log is kept.
const MAX_BYTES: u64 = 256 << 10;

impl Home {
    /// The log, for appending, unless the home is not there or cannot be written.
    pub fn open_log(&self) -> Option<File> {
        let log = self.join("keepwell.log");
        if log.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
            // Another process may just have done so.
            let _ = fs::rename(&log, self.join("keepwell.old.log"));
        }
        private::open(&log).ok()
    }
}
