//! The way in for one source: redact, parse, compress, and only then take the store's lock.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem;
use std::path::Path;

use keepwell_editors::{self as editors, Part, Reader, Sink, Stamp, Syntax};
use keepwell_model::{
    Fidelity, Header, ProjectId, Redactor, Request, SessionId, Skip, SkipKind, Transcript,
};
use keepwell_store::{Batch, Chunk, Kept, Packer, Position, Prepared, Provenance, Start, Store};
use xxhash_rust::xxh3::xxh3_64;

use super::log::Log;
use super::run::Run;
use crate::{Error, Problem};

/// How many stretches of a log are held back while it has not said which folder it is about.
const MOST_HELD: usize = 32;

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
        Self::Fatal(error.into())
    }
}

/// A stretch of a source, ready to be stored.
pub(super) struct Parsed {
    pub(super) header: Header,
    pub(super) turns: Vec<Prepared>,
    pub(super) requests: Vec<Request>,
    pub(super) skipped: Vec<Skip>,
}

impl Parsed {
    /// Parses text that follows `lines` lines of its source.
    pub(super) fn new(
        reader: &mut Reader,
        text: &str,
        lines: u64,
        oversized: Vec<Skip>,
        packer: &mut Packer,
    ) -> keepwell_store::Result<Self> {
        let mut transcript = Transcript { skipped: oversized, ..Transcript::default() };
        reader.parse(text, &mut transcript);
        let Transcript { header, messages, requests, mut skipped } = transcript;
        for line in skipped.iter_mut().filter_map(|skip| skip.line.as_mut()) {
            *line += lines;
        }
        let turns = messages.into_iter().map(|message| packer.prepare(message));
        Ok(Self { header, turns: turns.collect::<Result<_, _>>()?, requests, skipped })
    }

    fn is_empty(&self) -> bool {
        self.turns.is_empty() && self.requests.is_empty()
    }
}

/// A parsed stretch with its text, and how far it takes its source.
struct Ready {
    parsed: Parsed,
    text: Chunk,
    position: Position,
}

/// One strand of a session while it is being read.
struct Strand<'a> {
    provenance: Provenance,
    reader: Reader,
    redactor: Cow<'a, Redactor>,
    /// Its newest copy in the archive.
    lead: Option<Kept>,
    /// Whether the archive has its session.
    known: bool,
    /// Its session's project, once that is known.
    project: Option<ProjectId>,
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
        self.take(path, part, |this, strand| this.read_log(path, strand))
    }

    fn snapshot(
        &mut self,
        part: Part,
        stamp: Option<Stamp>,
        text: &mut dyn FnMut() -> editors::Result<String>,
    ) -> editors::Result<()> {
        self.take(self.path, part, |this, strand| {
            let (path, name) = (strand.provenance.path.clone(), part_name(&strand.provenance));
            if stamp.is_some()
                && !this.run.full
                && this.run.store().files().stamp(&path, &name)? == stamp
            {
                return Ok(());
            }
            this.read_snapshot(strand, &text()?)?;
            Ok(stamp
                .map_or(Ok(()), |stamp| this.run.store().files().set_stamp(&path, &name, stamp))?)
        })
    }

    fn skip(&mut self, kind: SkipKind, detail: &str) {
        self.retry |= kind == SkipKind::Unreadable;
        let skip = Skip { kind, detail: self.run.redactor.text(detail).into_owned(), line: None };
        if let Err(error) = self.report(&self.run.store(), self.path, "", &[skip]) {
            self.fatal = Some(error.into());
        }
    }
}

impl<'a> Intake<'a> {
    /// Reads one strand, unless its session is barred or a fuller copy is known.
    fn take(
        &mut self,
        path: &Path,
        part: Part,
        read: impl FnOnce(&mut Self, Strand) -> Result<(), Halt>,
    ) -> editors::Result<()> {
        let session = SessionId::new(self.editor, &part.native);
        let _alone = self.run.lock_session(&session);
        let strand = self.admit(session, path, part);
        match strand.and_then(|strand| strand.map_or(Ok(()), |strand| read(self, strand))) {
            Ok(()) => {}
            Err(Halt::Source(error)) => self.skip(error.kind(), &error.to_string()),
            Err(Halt::Fatal(error)) => self.fatal = Some(error),
        }
        if self.fatal.is_some() { Err(editors::Error::Stopped) } else { Ok(()) }
    }

    fn admit(&self, id: SessionId, path: &Path, part: Part) -> Result<Option<Strand<'a>>, Halt> {
        let store = self.run.store();
        let (session, lead) =
            (store.sessions().get(&id)?, store.sources().lead(&id, &part.strand)?);
        let project = session.as_ref().and_then(|session| session.project.clone());
        if store.archive().bars(&id)?
            || project.as_ref().is_some_and(|project| self.run.hidden.contains(project))
            || lead.as_ref().is_some_and(|lead| lead.provenance.fidelity > self.fidelity)
            || (session.is_none() && self.fidelity == Fidelity::Annotation)
        {
            return Ok(None);
        }
        let redactor = store.erasure().redactor_for(&id, self.run.redactor)?;
        drop(store);
        // A parser may be given text from beside its source, which is redacted like the rest.
        let (format, seed) = (part.reader.format(), part.reader.state()?);
        let (reader, seed) = match redactor.json(&seed) {
            Cow::Borrowed(_) => (part.reader, seed),
            Cow::Owned(seed) => (format.reader(&seed)?, seed),
        };
        let provenance = Provenance {
            session: id,
            strand: part.strand,
            fidelity: self.fidelity,
            format: format.name.into(),
            version: format.version,
            path: path.to_string_lossy().into_owned(),
            seed,
        };
        Ok(Some(Strand { provenance, reader, redactor, lead, known: session.is_some(), project }))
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
            let placed =
                strand.project.is_some() || held.iter().any(|it| it.parsed.header.cwd.is_some());
            let begun = strand.known || held.iter().any(|it| !it.parsed.is_empty());
            if (placed && begun) || ended || held.len() >= MOST_HELD {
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
        let same_parser = |lead: &&Kept| {
            (&lead.provenance.format, lead.provenance.version) == (&from.format, from.version)
        };
        let Some(lead) = strand.lead.as_ref().filter(same_parser) else { return Ok(None) };
        let Some(log) = Log::resume(path, &lead.position)? else { return Ok(None) };
        strand.reader = strand.reader.format().reader(&lead.position.state)?;
        if lead.provenance.path != from.path {
            self.run.store().sources().moved(lead.num, &from.path)?;
        }
        Ok(Some((log, Start::Continuing(lead.num))))
    }

    fn read_snapshot(&mut self, mut strand: Strand, text: &str) -> Result<(), Halt> {
        let (bytes, hash) = (text.len() as u64, xxh3_64(text.as_bytes()));
        let lead = strand.lead.take();
        let same = |lead: &Kept| {
            lead.position.hash == hash && lead.provenance.seed == strand.provenance.seed
        };
        if lead.as_ref().is_some_and(same) {
            return Ok(());
        }
        let position = |state| Position { bytes, hash, lines: 0, state };
        let ready = self.ready(&mut strand, text, 0, Vec::new(), position)?;
        self.store(&mut strand, lead.as_ref().map_or(Start::Fresh, Start::Succeeding), vec![ready])
            .map(drop)
    }

    fn ready(
        &mut self,
        strand: &mut Strand,
        text: &str,
        lines: u64,
        oversized: Vec<Skip>,
        position: impl FnOnce(String) -> Position,
    ) -> Result<Ready, Halt> {
        let text = match strand.reader.format().syntax {
            Syntax::Json => strand.redactor.json(text),
            Syntax::Text => strand.redactor.text(text),
        };
        let parsed = Parsed::new(&mut strand.reader, &text, lines, oversized, self.packer)?;
        Ok(Ready {
            text: self.packer.chunk_beside(&text, &parsed.turns)?,
            parsed,
            position: position(strand.reader.state()?),
        })
    }

    /// Stores stretches, and says how the next begins; nothing if the session is to be kept out.
    fn store<'s>(
        &self,
        strand: &mut Strand,
        mut start: Start<'s>,
        ready: Vec<Ready>,
    ) -> Result<Option<Start<'s>>, Halt> {
        let (store, from) = (self.run.store(), &strand.provenance);
        let headers = || ready.iter().map(|ready| &ready.parsed.header);
        if strand.project.is_none() {
            let parent = headers().find_map(|header| header.parent.as_ref());
            let parent = parent.map(|native| SessionId::new(self.editor, native));
            let mut barred = parent.map_or(Ok(false), |parent| store.archive().bars(&parent))?;
            if let Some(cwd) = headers().find_map(|header| header.cwd.as_deref()) {
                let remote = headers().find_map(|header| header.remote.as_deref());
                strand.project = self.run.project(&store, cwd, remote)?;
                barred |= strand.project.is_none();
            }
            if barred {
                store.archive().exclude(&from.session)?;
                return Ok(None);
            }
        }
        // Lines that are only unreadable are worth keeping, unless they may be an excluded project's.
        let safe = strand.project.is_some() || !self.run.excludes_any();
        let worth = |Ready { parsed, .. }: &Ready| {
            !parsed.is_empty() || (safe && !parsed.skipped.is_empty())
        };
        let keep = strand.known || ready.iter().any(worth) || ready.len() >= MOST_HELD;

        let name = part_name(from);
        if !matches!(start, Start::Continuing(_)) {
            store.files().clear_problems(&from.path, &name)?;
        }
        for Ready { parsed, text, position } in ready {
            store.write(|| {
                if keep {
                    let appended = store.archive().append(&Batch {
                        provenance: from,
                        start,
                        chunks: &[text],
                        position: &position,
                        project: strand.project.as_ref(),
                        header: &parsed.header,
                        turns: &parsed.turns,
                        requests: &parsed.requests,
                    })?;
                    self.run.count(&from.session, &parsed.header, appended);
                    start = Start::Continuing(appended.source);
                }
                self.report(&store, Path::new(&from.path), &name, &parsed.skipped)
            })?;
        }
        strand.known |= keep;
        Ok(Some(start))
    }

    fn report(
        &self,
        store: &Store,
        path: &Path,
        part: &str,
        skipped: &[Skip],
    ) -> keepwell_store::Result<()> {
        for problem in counted(self.editor, path, skipped) {
            store.files().report(part, &problem)?;
            self.run.note(problem);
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
            .or_insert_with(|| super::problem(editor, path, skip));
    }
    problems.into_values()
}

/// What a strand's stamp and problems go by, among those of its file.
pub(super) fn part_name(from: &Provenance) -> String {
    format!("{}/{}", from.session.native(), from.strand)
}
