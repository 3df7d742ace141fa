//! Redacting the store again when the rules have changed, and recovering what was wrongly cut.
//!
//! It goes a session at a time and notes how far it has got, so it can be killed at any moment.
//! Only a whole ingest does it, and never a hook.

use std::collections::HashSet;
use std::path::Path;

use keepwell_editors as editors;
use keepwell_editors::{Part, Sink, Stamp};
use keepwell_model::{SessionId, SkipKind};
use keepwell_store::{Error as StoreError, Packer, Rewrite, Rules, StoredSource};
use keepwell_workspace::{Progress, Stage};
use xxhash_rust::xxh3::xxh3_64;

use super::log::Log;
use crate::{Ingest, Result};

/// How many sessions are done between two notes of how far the work has got.
const SESSIONS_AT_ONCE: usize = 64;

impl Ingest<'_> {
    /// Brings everything stored in line with today's rules, unless it is.
    pub(super) fn redact_outdated(&self, progress: &dyn Fn(Progress)) -> Result<()> {
        let (redacting, rules) = (self.store.redacting(), Rules::of(self.redactor));
        let mut packer = Packer::default();
        // Nobody has seen a preview, so the user's patterns cut only what can be read again.
        let narrowed = self.redactor.without_wide_patterns();
        if self.is_outdated(redacting.applied()?, rules) {
            let (undoable, lasting) =
                (narrowed.as_ref().unwrap_or(self.redactor), self.redactor.without_patterns());
            let (sessions, admission) = (redacting.remaining(rules)?, self.workspace.admission());
            let (mut done, total) = (0, sessions.len() as u64);
            for some in sessions.chunks(SESSIONS_AT_ONCE) {
                for (num, id) in some {
                    let redactor = if self.has_its_files(id) { undoable } else { &lasting };
                    unless_unreadable(redacting.session(
                        (*num, id),
                        redactor,
                        admission,
                        &mut packer,
                    ))?;
                }
                some.last().map_or(Ok(()), |(last, _)| redacting.reached(rules, *last))?;
                done += some.len() as u64;
                progress(Progress { stage: Stage::Redacting, done, total });
            }
            redacting.finish(rules, &lasting)?;
            tracing::info!(sessions = total, version = rules.version, "redacted again");
        }
        if narrowed.is_none() {
            self.recover(&mut packer)?;
        }
        Ok(redacting.end_recovery()?)
    }

    /// Cuts from some sessions each secret that has become known in their families.
    pub(super) fn sweep_repeats(&self, sessions: Vec<SessionId>) -> Result<()> {
        let (admission, mut packer) = (self.workspace.admission(), Packer::default());
        for session in sessions {
            unless_unreadable(self.store.redacting().sweep(&session, admission, &mut packer))?;
        }
        Ok(())
    }

    /// Whether the editor still has every file that a session was read from.
    fn has_its_files(&self, session: &SessionId) -> bool {
        let paths = self.store.erasure().paths(session).unwrap_or_default();
        !paths.is_empty() && paths.iter().all(|path| Path::new(path).is_file())
    }

    /// Patterns from a variable are one process's, and must not undo the file's at every run.
    fn is_outdated(&self, applied: Rules, today: Rules) -> bool {
        let is_overridden = self.home.machine().var("KEEPWELL_REDACT_PATTERNS").is_some();
        applied.version < today.version
            || (applied.version == today.version && applied != today && !is_overridden)
    }

    /// Admits again the files of the sources that lost text, where those are as they were read.
    fn recover(&self, packer: &mut Packer) -> Result<()> {
        // Only a log is counted in lines.
        let (logs, snapshots): (Vec<_>, Vec<_>) =
            self.store.redacting().recoverable()?.into_iter().partition(|it| it.position.lines > 0);
        for kept in &logs {
            unless_unreadable(self.recover_log(kept, packer))?;
        }
        if snapshots.is_empty() {
            return Ok(());
        }
        let paths: HashSet<_> = snapshots.iter().map(|it| Path::new(&it.provenance.path)).collect();
        let machine = self.readers_machine()?;
        for survey in self.survey(&machine)? {
            for source in survey.scan.sources.iter().filter(|it| paths.contains(it.path())) {
                let is_its =
                    |kept: &&StoredSource| source.path() == Path::new(&kept.provenance.path);
                let wanted = snapshots.iter().filter(is_its).collect();
                let mut sink = Snapshots { ingest: *self, wanted, packer, outcome: Ok(()) };
                // A file that cannot be read is reported when it is next archived.
                let _ = source.read(&machine, &mut sink);
                sink.outcome?;
            }
        }
        Ok(())
    }

    fn recover_log(&self, kept: &StoredSource, packer: &mut Packer) -> keepwell_store::Result<()> {
        let path = Path::new(&kept.provenance.path);
        let Ok(mut log) = Log::up_to(path, &kept.position) else { return Ok(()) };
        let Some(mut rewrite) = self.rewrite(kept, packer)? else { return Ok(()) };
        while let Ok(Some(stretch)) = log.next() {
            rewrite
                .add(&encoding_rs::UTF_8.decode_without_bom_handling(&stretch.text).0, packer)?;
        }
        let read = log.position(String::new());
        if (read.bytes, read.hash) != (kept.position.bytes, kept.position.hash) {
            return Ok(());
        }
        self.store.redacting().apply(rewrite, packer)
    }

    /// A new text for a source, unless its session is barred.
    fn rewrite(
        &self,
        kept: &StoredSource,
        packer: &mut Packer,
    ) -> keepwell_store::Result<Option<Rewrite<'_>>> {
        let gate = self.workspace.admission().session(self.store, &kept.provenance.session)?.ok();
        gate.map(|gate| self.store.redacting().rewrite(kept, gate, packer)).transpose()
    }
}

/// Takes from one file the sessions that are read whole, and are wanted again.
struct Snapshots<'a> {
    ingest: Ingest<'a>,
    wanted: Vec<&'a StoredSource>,
    packer: &'a mut Packer,
    outcome: keepwell_store::Result<()>,
}

impl Snapshots<'_> {
    fn recover(&mut self, kept: &StoredSource, text: &str) -> keepwell_store::Result<()> {
        let Some(mut rewrite) = self.ingest.rewrite(kept, self.packer)? else { return Ok(()) };
        rewrite.add(text, self.packer)?;
        self.ingest.store.redacting().apply(rewrite, self.packer)
    }
}

impl Sink for Snapshots<'_> {
    fn log(&mut self, _: &Path, _: Part) -> editors::Result<()> {
        Ok(())
    }

    fn snapshot(
        &mut self,
        _: Part,
        _: Option<Stamp>,
        text: &mut dyn FnMut() -> editors::Result<String>,
    ) -> editors::Result<()> {
        let Ok(text) = text() else { return Ok(()) };
        let hash = xxh3_64(text.as_bytes());
        for kept in Vec::from_iter(self.wanted.extract_if(.., |it| it.position.hash == hash)) {
            if self.outcome.is_ok() {
                self.outcome = unless_unreadable(self.recover(kept, &text));
            }
        }
        if self.wanted.is_empty() { Err(editors::Error::Stopped) } else { Ok(()) }
    }

    fn skip(&mut self, _: SkipKind, _: &str) {}
}

/// A session that cannot be read must not keep the secrets in all the others.
fn unless_unreadable(outcome: keepwell_store::Result<()>) -> keepwell_store::Result<()> {
    match outcome {
        Err(StoreError::Damaged(_) | StoreError::Reader(_)) => {
            tracing::warn!("a session could not be redacted again");
            Ok(())
        }
        outcome => outcome,
    }
}
