//! What the threads of a pass share: one connection, the filings so far, and the tally.

use std::array;
use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use keepwell_editors::Machine;
use keepwell_model::{Header, SessionId};
use keepwell_store::{Admission, Admitted, Appended, Filing, Problem, Store};
use keepwell_workspace::{Filer, Traces, Workspace};
use xxhash_rust::xxh3::xxh3_64;

use super::Ingested;
use crate::Result;

/// A folder as a transcript names it, with the remote that it gives.
type Workdir = (String, Option<String>);

/// What the threads of a pass share.
pub(super) struct Run<'a> {
    pub(super) admission: Admission<'a>,
    /// Whether to read also what has not changed.
    pub(super) full: bool,
    filer: Filer<'a>,
    pub(super) machine: &'a Machine,
    store: Mutex<Store>,
    /// Two files may hold one session, and must not be lined up against it at once.
    sessions: [Mutex<()>; 64],
    filings: Mutex<HashMap<Workdir, Option<Admitted<Filing>>>>,
    tally: Mutex<(Ingested, HashSet<SessionId>)>,
}

impl<'a> Run<'a> {
    pub(super) fn new(workspace: &'a Workspace, machine: &'a Machine, full: bool) -> Result<Self> {
        Ok(Self {
            admission: workspace.admission(),
            full,
            filer: Filer::new(workspace),
            machine,
            store: Mutex::new(workspace.store().reopen()?.for_bulk()?),
            sessions: array::from_fn(|_| Mutex::default()),
            filings: Mutex::default(),
            tally: Mutex::default(),
        })
    }

    pub(super) fn store(&self) -> MutexGuard<'_, Store> {
        lock(&self.store)
    }

    pub(super) fn lock_session(&self, id: &SessionId) -> MutexGuard<'_, ()> {
        lock(&self.sessions[xxh3_64(id.as_str().as_bytes()) as usize % self.sessions.len()])
    }

    /// What a session in this working directory is filed by; nothing if it is excluded.
    pub(super) fn filing(
        &self,
        store: &Store,
        cwd: &str,
        remote: Option<&str>,
        traces: impl FnOnce() -> Traces,
    ) -> Result<Option<Admitted<Filing>>> {
        let (mut filings, key) = (lock(&self.filings), (cwd.into(), remote.map(Into::into)));
        if let Some(known) = filings.get(&key) {
            return Ok(known.clone());
        }
        let traces = if self.admission.excludes_any() { traces() } else { Traces::default() };
        let place = self.filer.place(store, cwd.as_ref(), remote, &traces)?;
        Ok(filings.entry(key).or_insert(self.filer.register(store, &place)?.ok()).clone())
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

    pub(super) fn has_new_sessions(&self) -> bool {
        let (tally, _) = &*lock(&self.tally);
        tally.new_sessions + tally.new_subagents > 0
    }

    /// What the pass came to.
    pub(super) fn finish(self) -> Ingested {
        let (tally, grown) = self.tally.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ingested { grown: Vec::from_iter(grown), ..tally }
    }

    pub(super) fn note(&self, problem: Problem) {
        lock(&self.tally).0.problems.push(problem);
    }
}

/// Every write is a transaction, so what a lock guards is sound even after a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
