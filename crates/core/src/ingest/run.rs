//! One pass over changed sources, on several threads that share one connection.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{array, thread};

use keepwell_editors::{Sink, Source, Stamp};
use keepwell_model::{Header, ProjectId, Redactor, SessionId, SkipKind};
use keepwell_store::{Appended, Packer, Store};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::intake::Intake;
use super::{Ingested, Progress, Stage};
use crate::project::Locator;
use crate::{Config, Error, Keepwell, Machine, Problem, Result};

/// SQLite takes one writer, so more threads than this would only hold more text in memory.
const MOST_THREADS: usize = 6;

/// A source that is not as it was when last read.
pub(super) struct Changed<'a> {
    pub(super) editor: &'static str,
    pub(super) source: &'a Source,
    pub(super) stamp: Stamp,
    pub(super) bytes: u64,
}

/// A folder as a transcript names it, with the remote that it gives.
type Workdir = (String, Option<String>);

/// What the threads of a pass share.
pub(super) struct Run<'a> {
    pub(super) redactor: &'a Redactor,
    pub(super) hidden: Vec<ProjectId>,
    /// Whether to read also what has not changed.
    pub(super) full: bool,
    config: &'a Config,
    machine: &'a Machine,
    store: Mutex<Store>,
    /// Two files may hold one session, and must not be lined up against it at once.
    sessions: [Mutex<()>; 64],
    projects: Mutex<HashMap<Workdir, Option<ProjectId>>>,
    tally: Mutex<(Ingested, HashSet<SessionId>)>,
}

impl<'a> Run<'a> {
    pub(super) fn new(keepwell: &'a Keepwell, machine: &'a Machine, full: bool) -> Result<Self> {
        Ok(Self {
            redactor: &keepwell.redactor,
            hidden: keepwell.hidden_projects()?,
            full,
            config: &keepwell.config,
            machine,
            store: Mutex::new(keepwell.store.reopen()?.for_bulk()?),
            sessions: array::from_fn(|_| Mutex::default()),
            projects: Mutex::default(),
            tally: Mutex::default(),
        })
    }

    /// Reads the sources, the fullest kind first so that thinner copies find their sessions there.
    pub(super) fn read(
        self,
        mut changed: Vec<Changed<'_>>,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Ingested> {
        changed.sort_by_key(|it| (Reverse(it.source.fidelity()), Reverse(it.bytes)));
        let (done, total) = (AtomicU64::new(0), changed.iter().map(|it| it.bytes).sum());
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads.min(MOST_THREADS).min(changed.len()));
        let pool = pool.build().map_err(|error| Error::Invalid(error.to_string()))?;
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
        self.store().archive().adopt_subagents()?;
        let (tally, _) = self.tally.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(Ingested { files: changed.len(), bytes: total, ..tally })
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

    pub(super) fn store(&self) -> MutexGuard<'_, Store> {
        lock(&self.store)
    }

    pub(super) fn lock_session(&self, id: &SessionId) -> MutexGuard<'_, ()> {
        lock(&self.sessions[xxh3_64(id.as_str().as_bytes()) as usize % self.sessions.len()])
    }

    pub(super) fn excludes_any(&self) -> bool {
        !self.config.exclude.is_empty()
    }

    /// The project of a working directory, made known to the store; nothing if it is excluded.
    pub(super) fn project(
        &self,
        store: &Store,
        cwd: &str,
        remote: Option<&str>,
    ) -> Result<Option<ProjectId>> {
        let (mut projects, key) = (lock(&self.projects), (cwd.into(), remote.map(Into::into)));
        if let Some(known) = projects.get(&key) {
            return Ok(known.clone());
        }
        let locator = Locator { store, config: self.config, machine: self.machine };
        let place = locator.place(cwd.as_ref(), remote)?;
        let project = (!place.excluded).then(|| locator.register(&place)).transpose()?;
        Ok(projects.entry(key).or_insert(project).clone())
    }

    pub(super) fn count(&self, session: &SessionId, header: &Header, appended: Appended) {
        let (tally, grown) = &mut *lock(&self.tally);
        tally.turns += appended.turns;
        tally.epochs += usize::from(appended.new_epoch);
        if appended.turns > 0 && grown.insert(session.clone()) {
            match (appended.new_session, &header.parent) {
                (true, None) => tally.new_sessions += 1,
                (true, Some(_)) => tally.new_subagents += 1,
                (false, _) => tally.grown_sessions += 1,
            }
        }
    }

    pub(super) fn note(&self, problem: Problem) {
        lock(&self.tally).0.problems.push(problem);
    }
}

/// Every write is a transaction, so what a lock guards is sound even after a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
