//! The way in for one source: have it admitted, and only then take the store's lock.

use std::collections::BTreeMap;
use std::mem;
use std::path::Path;

use keepwell_editors as editors;
use keepwell_editors::{Attachment, IdScope, Part, Reader, Sink, Stamp};
use keepwell_model::{Fidelity, Redactor, SessionId, Skip, SkipKind, Transcript};
use keepwell_store::{
    Access, Admitted, Batch, Filing, Packer, Position, Problem, Provenance, SessionGate, Start,
    Store, StoredSource, Stretch,
};
use keepwell_workspace::Traces;
use xxhash_rust::xxh3::xxh3_64;

use super::log::Log;
use super::run::Run;
use crate::{Error, Result};

/// How many stretches of a log are held back while it has not said which folder it is about.
const MAX_HELD: usize = 32;

/// Why a session was not read to its end.
enum Halt {
    /// Its file is at fault. That is counted, and the rest goes on.
    Source(editors::Error),
    /// The store is at fault, which ends the run.
    Fatal(Error),
}

impl From<editors::Error> for Halt {
    fn from(error: editors::Error) -> Self {
        Self::Source(error)
    }
}

impl From<std::io::Error> for Halt {
    fn from(error: std::io::Error) -> Self {
        Self::Source(error.into())
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<keepwell_store::Error> for Halt {
    fn from(error: keepwell_store::Error) -> Self {
        match error {
            keepwell_store::Error::Reader(error) => Self::Source(error),
            // Its file stays to be read once the store is repaired, and the other sessions go in.
            error @ keepwell_store::Error::Damaged(_) => std::io::Error::other(error).into(),
            error => Self::Fatal(error.into()),
        }
    }
}

/// An admitted stretch, and how far it takes its source.
struct Ready {
    stretch: Stretch,
    skipped: Vec<Skip>,
    position: Position,
}

/// One strand of a session while it is being read.
struct Strand<'a> {
    provenance: Admitted<Provenance>,
    reader: Reader,
    gate: SessionGate<'a>,
    /// Its newest copy in the archive.
    lead: Option<StoredSource>,
    /// Whether the archive has its session.
    known: bool,
    /// Whether its session has a project.
    is_filed: bool,
}

/// Takes the sessions of one source.
pub(super) struct Intake<'a> {
    pub(super) run: &'a Run<'a>,
    pub(super) packer: &'a mut Packer,
    pub(super) editor: &'static str,
    pub(super) path: &'a Path,
    pub(super) fidelity: Fidelity,
    /// Whether any of it may be readable next time although its files have not changed.
    pub(super) retry: bool,
    pub(super) fatal: Option<Error>,
}

impl Sink for Intake<'_> {
    fn log(&mut self, path: &Path, part: Part) -> editors::Result<()> {
        let mut start = || {
            let text = Log::open(path)?.next()?.unwrap_or_default().text;
            Ok(String::from_utf8_lossy(&text).into_owned())
        };
        match self.identify(path, &part, &mut start) {
            Ok(Some(id)) => self.take(id, path, part, |this, strand| this.read_log(path, strand)),
            other => self.conclude(other.map(drop)),
        }
    }

    fn snapshot(
        &mut self,
        part: Part,
        stamp: Option<Stamp>,
        text: &mut dyn FnMut() -> editors::Result<String>,
    ) -> editors::Result<()> {
        let (path, name) =
            (self.path.to_string_lossy(), format!("{}/{}", part.native, part.strand));
        if stamp.is_some() && !self.run.full {
            let last = self.run.store().files().stamp(&path, &name);
            if !matches!(last, Ok(last) if last != stamp) {
                return self.conclude(last.map(drop).map_err(Halt::from));
            }
        }
        let mut read = None;
        let id = match self.identify(self.path, &part, &mut || Ok(read.insert(text()?).clone())) {
            Ok(Some(id)) => id,
            other => return self.conclude(other.map(drop)),
        };
        self.take(id, self.path, part, |this, strand| {
            this.read_snapshot(strand, &read.map_or_else(text, Ok)?)?;
            Ok(stamp
                .map_or(Ok(()), |stamp| this.run.store().files().set_stamp(&path, &name, stamp))?)
        })
    }

    fn skip(&mut self, kind: SkipKind, detail: &str) {
        self.retry |= kind == SkipKind::Unreadable;
        let skip = Skip { kind, detail: detail.into(), line: None };
        if let Err(error) = self.report(&self.run.store(), self.path, "", &[skip]) {
            self.fatal = Some(error.into());
        }
    }
}

impl<'a> Intake<'a> {
    /// Takes a file that a session points to.
    pub(super) fn attach(&mut self, session: SessionId, file: &Attachment) -> editors::Result<()> {
        let part = file.part(session.native());
        self.take(session, self.path, part, |this, strand| {
            this.read_snapshot(strand, &file.text()?)
        })
    }

    /// The id of a part's session. Where the editor's own is not enough, `start` gives the text
    /// that it begins with. Nothing if that does not tell yet, or the session is to stay out.
    fn identify(
        &self,
        path: &Path,
        part: &Part,
        start: &mut dyn FnMut() -> editors::Result<String>,
    ) -> Result<Option<SessionId>, Halt> {
        let (id, format) = (SessionId::new(self.editor, &part.native), part.reader.format());
        let scope = editors::editor(self.editor).map(|it| it.id_scope(&part.native, format.name));
        let Some(scope) = scope.filter(|it| *it != IdScope::Everywhere) else {
            return Ok(Some(id));
        };
        let mut transcript = Transcript::default();
        format.reader(&part.reader.state()?)?.parse(&start()?, &mut transcript);
        Ok(match scope.beginning(&transcript, &Redactor::default()) {
            Some(began) => {
                self.run.store().aliases().identify(&id, &path.to_string_lossy(), &began)?
            }
            None => (scope == IdScope::Parent).then_some(id),
        })
    }

    /// Reads one strand, unless its session is barred or a fuller copy is known.
    fn take(
        &mut self,
        session: SessionId,
        path: &Path,
        part: Part,
        read: impl FnOnce(&mut Self, Strand) -> Result<(), Halt>,
    ) -> editors::Result<()> {
        let _alone = self.run.lock_session(&session);
        let strand = self.open(session, path, part);
        let outcome = strand.and_then(|strand| strand.map_or(Ok(()), |strand| read(self, strand)));
        self.conclude(outcome)
    }

    fn conclude(&mut self, outcome: Result<(), Halt>) -> editors::Result<()> {
        match outcome {
            Ok(()) => {}
            Err(Halt::Source(error)) => self.skip(error.kind(), &error.to_string()),
            Err(Halt::Fatal(error)) => self.fatal = Some(error),
        }
        if self.fatal.is_some() { Err(editors::Error::Stopped) } else { Ok(()) }
    }

    fn open(&self, id: SessionId, path: &Path, part: Part) -> Result<Option<Strand<'a>>, Halt> {
        let store = self.run.store();
        let Ok(gate) = self.run.admission.session(&store, &id)? else { return Ok(None) };
        let session = store.sessions(Access::ALL).get(&id)?;
        let lead = store.sources(Access::ALL).lead(&id, &part.strand)?;
        drop(store);
        let is_attachment = Attachment::name_in(&part.strand).is_some();
        if lead.as_ref().is_some_and(|lead| lead.provenance.fidelity > self.fidelity)
            || (session.is_none() && (self.fidelity == Fidelity::Annotation || is_attachment))
        {
            return Ok(None);
        }
        let path = path.to_string_lossy().into_owned();
        let (provenance, reader) = gate.source(part.reader, part.strand, self.fidelity, path)?;
        let (known, is_filed) = (session.is_some(), session.is_some_and(|it| it.project.is_some()));
        Ok(Some(Strand { provenance, reader, gate, lead, known, is_filed }))
    }

    fn read_log(&mut self, path: &Path, mut strand: Strand) -> Result<(), Halt> {
        let (mut log, mut start) = match self.resume(path, &mut strand)? {
            Some(resumed) => resumed,
            None => (Log::open(path)?, Start::Fresh),
        };
        let mut held = Vec::new();
        loop {
            let lines = log.lines();
            let stretch = log.next()?;
            let ended = stretch.is_none();
            if let Some(stretch) = stretch {
                let text = encoding_rs::UTF_8.decode_without_bom_handling(&stretch.text).0;
                held.push(self.ready(&mut strand, &text, lines, stretch.oversized, |state| {
                    log.position(state)
                })?);
            }
            let placed = strand.is_filed || held.iter().any(|it| it.stretch.header().cwd.is_some());
            let begun = strand.known || held.iter().any(|it| !it.stretch.is_empty());
            if (placed && begun) || ended || held.len() >= MAX_HELD {
                match self.store(&mut strand, start, mem::take(&mut held))? {
                    Some(next) if !ended => start = next,
                    _ => return Ok(()),
                }
            }
        }
    }

    /// The log and its parser where they were left, if the file has only grown since.
    fn resume<'p>(
        &self,
        path: &'p Path,
        strand: &mut Strand,
    ) -> Result<Option<(Log<'p>, Start<'static>)>, Halt> {
        let from = &strand.provenance;
        let same_parser = |lead: &&StoredSource| {
            (&lead.provenance.format, lead.provenance.version) == (&from.format, from.version)
        };
        let Some(lead) = strand.lead.as_ref().filter(same_parser) else { return Ok(None) };
        let Some(log) = Log::resume(path, &lead.position)? else { return Ok(None) };
        strand.reader = strand.reader.format().reader(&lead.position.state)?;
        strand.gate.resume(&self.run.store(), lead.num)?;
        if lead.provenance.path != from.path {
            self.run.store().sources(Access::ALL).moved(lead.num, &from.path)?;
        }
        Ok(Some((log, Start::Continuing(lead.num))))
    }

    fn read_snapshot(&mut self, mut strand: Strand, text: &str) -> Result<(), Halt> {
        let (bytes, hash) = (text.len() as u64, xxh3_64(text.as_bytes()));
        let lead = strand.lead.take();
        let same = |lead: &StoredSource| {
            lead.position.hash == hash && lead.provenance.seed == strand.provenance.seed
        };
        if lead.as_ref().is_some_and(same) {
            return Ok(());
        }
        let position = |state| Position { bytes, hash, lines: 0, state };
        let ready = self.ready(&mut strand, text, 0, Vec::new(), position)?;
        self.store(
            &mut strand,
            lead.as_ref().map_or(Start::Fresh, Start::Succeeding),
            vec![ready],
        )?;
        Ok(lead.map_or(Ok(()), |old| self.run.store().archive().fold(&old, self.packer))?)
    }

    fn ready(
        &mut self,
        strand: &mut Strand,
        text: &str,
        lines: u64,
        oversized: Vec<Skip>,
        position: impl FnOnce(String) -> Position,
    ) -> Result<Ready, Halt> {
        let stretch = strand.gate.stretch(&mut strand.reader, text, false, self.packer)?;
        let skipped = numbered(oversized.iter().chain(stretch.skipped()), lines);
        Ok(Ready { stretch, skipped, position: position(strand.reader.state()?) })
    }

    /// Stores stretches, and says how the next begins; nothing if the session is to be kept out.
    fn store<'s>(
        &self,
        strand: &mut Strand,
        mut start: Start<'s>,
        ready: Vec<Ready>,
    ) -> Result<Option<Start<'s>>, Halt> {
        let (store, from) = (self.run.store(), &strand.provenance);
        let Some(filing) = self.filing(&store, strand, &ready)? else {
            store.tombstones().exclude(&from.session)?;
            return Ok(None);
        };
        strand.is_filed |= filing.project.is_some();

        // Lines that are only unreadable are worth keeping, unless they may be an excluded project's.
        let safe = strand.is_filed || !self.run.admission.excludes_any();
        let worth = |it: &Ready| !it.stretch.is_empty() || (safe && !it.skipped.is_empty());
        let keep = strand.known || ready.iter().any(worth) || ready.len() >= MAX_HELD;

        let name = part_name(from);
        if !matches!(start, Start::Continuing(_)) {
            store.files().clear_problems(&from.path, &name)?;
        }
        for Ready { stretch, skipped, position } in ready {
            store.write(|| {
                if keep {
                    let appended = store.archive().append(&Batch {
                        provenance: from,
                        start,
                        stretch: &stretch,
                        position: &position,
                        filing: &filing,
                    })?;
                    self.run.count(&from.session, appended);
                    start = Start::Continuing(appended.source);
                }
                self.report(&store, Path::new(&from.path), &name, &skipped)
            })?;
        }
        strand.known |= keep;
        Ok(Some(start))
    }

    /// What these stretches file their session by, if anything; nothing if it is to be kept out.
    fn filing(
        &self,
        store: &Store,
        strand: &Strand,
        ready: &[Ready],
    ) -> Result<Option<Admitted<Filing>>, Halt> {
        let headers =
            || ready.iter().filter(|_| !strand.is_filed).map(|ready| ready.stretch.header());
        if let Some(parent) = headers().find_map(|header| header.parent.as_ref())
            && let parent = store.aliases().latest(SessionId::new(self.editor, parent))?
            && self.run.admission.session(store, &parent)?.is_err()
        {
            return Ok(None);
        }
        let Some(cwd) = headers().find_map(|header| header.cwd.as_deref()) else {
            return Ok(self.run.admission.filing(store, Filing::default())?.ok());
        };
        let traces = || {
            let branches = headers().flat_map(|header| header.branches.clone()).collect();
            Traces::new(branches, ready.iter().flat_map(|ready| ready.stretch.tool_outputs()))
        };
        Ok(self.run.filing(
            store,
            cwd,
            headers().find_map(|header| header.remote.as_deref()),
            traces,
        )?)
    }

    fn report(
        &self,
        store: &Store,
        path: &Path,
        part: &str,
        skipped: &[Skip],
    ) -> keepwell_store::Result<()> {
        for problem in counted(self.editor, path, skipped) {
            let problem = self.run.admission.problem(problem);
            store.files().report(part, &problem)?;
            self.run.note(problem.into_inner());
        }
        Ok(())
    }
}

/// Skipped records as problems, equal ones counted together.
pub(super) fn counted(
    editor: &str,
    path: &Path,
    skipped: &[Skip],
) -> impl Iterator<Item = Problem> {
    let mut problems = BTreeMap::new();
    for skip in skipped {
        problems
            .entry((skip.kind, &skip.detail))
            .and_modify(|problem: &mut Problem| problem.count += 1)
            .or_insert_with(|| Problem::of(editor, path, skip));
    }
    problems.into_values()
}

/// What a strand's stamp and problems go by, among those of its file.
pub(super) fn part_name(from: &Provenance) -> String {
    format!("{}/{}", from.session.native(), from.strand)
}

/// The skipped records of a stretch that follows `lines` lines, numbered from the start of its source.
pub(super) fn numbered<'s>(skipped: impl IntoIterator<Item = &'s Skip>, lines: u64) -> Vec<Skip> {
    skipped
        .into_iter()
        .map(|it| Skip { line: it.line.map(|line| line + lines), ..it.clone() })
        .collect()
}
