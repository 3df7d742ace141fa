//! Knowing that a large ingest has begun and not ended, so that no search passes for complete.

use std::fs;

use keepwell_store::private;
use keepwell_workspace::Check;

use super::pass::Changed;
use crate::{Ingest, Result};

/// The file that is in the home meanwhile.
const MARK: &str = "ingest.unfinished";

/// A pass over less than this is over before anyone could miss what it reads.
const MANY_FILES: usize = 20;
const MANY_BYTES: u64 = 16 << 20;

/// Why the archive may lack many sessions that the editors have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unfinished {
    /// They are being read now.
    Running,
    /// The ingest that was reading them has stopped.
    Interrupted,
}

impl Unfinished {
    /// What to tell someone who searches.
    pub fn warning(self) -> &'static str {
        match self {
            Self::Running => "sessions are still being archived, and not all were searched",
            Self::Interrupted => {
                "an ingest was cut short, so sessions may be missing; `keepwell ingest` finishes it"
            }
        }
    }
}

impl Ingest<'_> {
    /// Whether a large ingest has yet to end.
    pub fn unfinished(&self) -> Option<Unfinished> {
        if !self.home.join(MARK).exists() {
            return None;
        }
        let is_running = self.workspace.is_ingesting();
        Some(if is_running { Unfinished::Running } else { Unfinished::Interrupted })
    }

    pub(super) fn mark_unfinished(&self, changed: &[Changed<'_>]) -> Result<()> {
        let bytes: u64 = changed.iter().map(|it| it.bytes).sum();
        if changed.len() >= MANY_FILES || bytes >= MANY_BYTES {
            private::open(&self.home.join(MARK))?;
        }
        Ok(())
    }

    pub(super) fn mark_finished(&self) {
        let _mostly_there_is_none = fs::remove_file(self.home.join(MARK));
    }

    pub(super) fn examine_unfinished(&self) -> Option<Check> {
        let detail = "it was cut short, so sessions may be missing";
        let is_cut_short = self.unfinished() == Some(Unfinished::Interrupted);
        is_cut_short.then(|| Check::warn("ingest", detail, "`keepwell ingest` finishes it"))
    }
}
