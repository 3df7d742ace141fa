//! One pass over changed sources, on several threads.

use std::cmp::Reverse;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{panic, thread};

use keepwell_editors::{Sink, Source, Stamp};
use keepwell_model::SkipKind;
use keepwell_store::Packer;
use keepwell_workspace::Stage;
use rayon::prelude::*;

use super::intake::Intake;
use super::run::Run;
use super::{Ingested, Progress};
use crate::{Error, Result};

/// SQLite takes one writer, so more threads than this would only hold more text in memory.
const MAX_THREADS: usize = 6;

/// A source that is not as it was when last read.
pub(super) struct Changed<'a> {
    pub(super) editor: &'static str,
    pub(super) source: &'a Source,
    pub(super) stamp: Stamp,
    pub(super) bytes: u64,
}

impl Run<'_> {
    /// Reads the sources, the fullest kind first so that thinner copies find their sessions there,
    /// and then the latest days first, since those are searched for first.
    pub(super) fn read(
        self,
        mut changed: Vec<Changed<'_>>,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Ingested> {
        changed.sort_by_cached_key(|it| {
            (Reverse(it.source.fidelity()), age_in_days(it.source), Reverse(it.bytes))
        });
        let (done, total) = (AtomicU64::new(0), changed.iter().map(|it| it.bytes).sum());
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads.min(MAX_THREADS).min(changed.len()));
        let pool = pool.build().map_err(|error| Error::NoThreads(error.to_string()))?;
        for kind in changed.chunk_by(|a, b| a.source.fidelity() == b.source.fidelity()) {
            pool.install(|| {
                kind.iter().par_bridge().try_for_each_init(Packer::default, |packer, changed| {
                    self.read_one(changed, packer)?;
                    let done = done.fetch_add(changed.bytes, Ordering::Relaxed) + changed.bytes;
                    progress(Progress { stage: Stage::Reading, done, total });
                    Ok::<_, Error>(())
                })
            })?;
        }
        if self.has_new_sessions() {
            self.store().aliases().link_subagents()?;
        }
        self.store().membership().file_subagents()?;

        Ok(Ingested { files: changed.len(), bytes: total, ..self.finish()? })
    }

    fn read_one(&self, changed: &Changed<'_>, packer: &mut Packer) -> Result<()> {
        let Changed { editor, source, stamp, .. } = *changed;
        let (path, fidelity) = (source.path(), source.fidelity());
        let name = path.to_string_lossy();
        self.store().files().clear_problems(&name, "")?;
        let mut intake =
            Intake { run: self, packer, editor, path, fidelity, retry: false, fatal: None };
        // A reader's bug on one odd file must not keep every other file out of the archive.
        match panic::catch_unwind(AssertUnwindSafe(|| source.read(self.machine, &mut intake))) {
            _ if intake.fatal.is_some() => {}
            Ok(Ok(())) => {}
            Ok(Err(error)) => intake.skip(error.kind(), &error.to_string()),
            Err(_) => intake.skip(SkipKind::Unreadable, "its reader failed; please report this"),
        }
        match intake.fatal {
            Some(error) => Err(error),
            None if intake.retry => Ok(()),
            None => Ok(self.store().files().set_stamp(&name, "", stamp)?),
        }
    }
}

fn age_in_days(source: &Source) -> u64 {
    let changed = source.path().metadata().and_then(|file| file.modified()).ok();
    changed.and_then(|time| time.elapsed().ok()).unwrap_or_default().as_secs() / 86_400
}
