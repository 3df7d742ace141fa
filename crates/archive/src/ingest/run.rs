//! What the threads of a pass share: one connection, the filings so far, and the tally.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{array, mem};

use keepwell_editors::Machine;
use keepwell_model::SessionId;
use keepwell_store::{Access, Admission, Admitted, Appended, Filing, Problem, Store};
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
    tally: Mutex<Tally>,
}

/// What a pass has done so far.
#[derive(Default)]
struct Tally {
    ingested: Ingested,
    /// The sessions that gained turns, and whether each is new.
    grown: HashMap<SessionId, bool>,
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

    pub(super) fn count(&self, session: &SessionId, appended: Appended) {
        let Tally { ingested, grown } = &mut *lock(&self.tally);
        ingested.turns += appended.turns;
        ingested.epochs += usize::from(appended.new_epoch);
        if appended.turns > 0 {
            grown.entry(session.clone()).or_insert(appended.new_session);
        }
    }

    pub(super) fn has_new_sessions(&self) -> bool {
        lock(&self.tally).grown.values().any(|&is_new| is_new)
    }

    /// What the pass came to. Only now is it known whose parents are there.
    pub(super) fn finish(self) -> Result<Ingested> {
        let Tally { mut ingested, grown } = mem::take(&mut *lock(&self.tally));
        for (session, is_new) in grown {
            if !is_new {
                ingested.grown_sessions += 1;
            } else if self.store().sessions(Access::ALL).is_subagent(&session)? {
                ingested.new_subagents += 1;
            } else {
                ingested.new_sessions += 1;
            }
            ingested.grown.push(session);
        }
        Ok(ingested)
    }

    pub(super) fn note(&self, problem: Problem) {
        lock(&self.tally).ingested.problems.push(problem);
    }
}

/// Every write is a transaction, so what a lock guards is sound even after a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
