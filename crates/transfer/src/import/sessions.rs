//! Archiving copies of sessions that did not come from their editor's own files.

use keepwell_editors::{Attachment, EarlierSave, IdScope, Reader};
use keepwell_model::{Message, ProjectId, Redactor, SessionId, SkipKind};
use keepwell_store::{
    Access, Admitted, Batch, Filing, Packer, Position, Provenance, Start, StoredSource,
};
use xxhash_rust::xxh3::xxh3_64;

use super::Import;
use super::placing::Placed;
use crate::format::Source;
use crate::peers::ImportedSession;
use crate::{Error, Result};

/// What comes before the turns of an earlier save.
pub(super) struct Beginning {
    /// How many turns the save before it has brought already.
    pub(super) known: usize,
    /// The rest.
    pub(super) turns: Vec<Message>,
}

/// What became of a session, over all its copies.
pub(super) enum Fate {
    Added(Option<ProjectId>),
    Updated,
    Known,
    Purged,
    Excluded,
}

impl Import<'_> {
    /// Archives another tool's copy of a session.
    pub(super) fn imported_session(&mut self, imported_session: &ImportedSession) -> Result<()> {
        let placed = self.place(&imported_session.owner, Some(&imported_session.session))?;
        let (text, reader) = imported_session.source();
        let source = Source {
            session: imported_session.session.clone(),
            project: None,
            strand: String::new(),
            fidelity: imported_session.fidelity,
            format: reader.format().name.to_owned(),
            path: self.file.1.to_string_lossy().into_owned(),
            seed: state(&reader)?,
            bytes: text.len() as u64,
            hash: xxh3_64(text.as_bytes()),
            lines: 0,
            aside: false,
            parts: 1,
        };
        self.source(source, placed, &[text], None)
    }

    /// Archives one copy of one strand of a session from its `parts`, unless it is here already.
    pub(super) fn source(
        &mut self,
        mut source: Source,
        placed: Placed,
        parts: &[String],
        beginning: Option<Beginning>,
    ) -> Result<()> {
        source.session = self.identify(&source, parts)?;
        let (store, id) = (self.workspace.store(), source.session.clone());
        let archived = store.sessions(Access::ALL).get(&id)?;
        let placed = match archived.as_ref().and_then(|session| session.project.as_ref()) {
            Some(project) if !matches!(placed, Placed::Out) => self.project(project)?,
            _ => placed,
        };
        let same = |kept: &StoredSource| {
            let Provenance { strand, format, .. } = &kept.provenance;
            // One store may have folded a save that the other has whole.
            let is_folded = [format, &source.format].iter().any(|it| *it == EarlierSave::FORMAT);
            (kept.position.hash, strand) == (source.hash, &source.strand)
                && (is_folded || *format == source.format)
        };
        let fate = match placed {
            _ if self.is_purged(&id)? => Fate::Purged,
            Placed::Out => Fate::Excluded,
            Placed::In(_) if self.is_excluded(&id)? => Fate::Excluded,
            Placed::In(_) if store.sources(Access::ALL).of(&id)?.iter().any(same) => Fate::Known,
            Placed::In(filing) => {
                let Some(reader) = self.reader(&source) else { return Ok(()) };
                let is_new =
                    archived.is_none() || matches!(self.sessions.get(&id), Some(Fate::Added(_)));
                let number = (!self.options.preview).then(|| self.number()).transpose()?;
                let is_admitted = number.map_or(Ok(true), |number| {
                    store.write(|| {
                        let is_admitted =
                            self.archive(source, &filing, reader, parts, beginning)?;
                        if is_new {
                            store.imports().made(number, &id)?;
                        }
                        Ok::<_, Error>(is_admitted)
                    })
                })?;
                if !is_admitted {
                    Fate::Excluded
                } else if is_new {
                    Fate::Added(filing.into_inner().project)
                } else {
                    Fate::Updated
                }
            }
        };
        if matches!(self.sessions.get(&id), None | Some(Fate::Known)) {
            self.sessions.insert(id, fate);
        }
        Ok(())
    }

    /// The id of a source's session, with the tag that it needs if it came without.
    fn identify(&mut self, source: &Source, parts: &[String]) -> Result<SessionId> {
        let id = &source.session;
        if let Some(tagged) = self.tagged.get(id) {
            return Ok(tagged.clone());
        }
        let editor = keepwell_editors::editor(id.editor()).filter(|_| *id == id.untagged());
        let scope =
            editor.map_or(IdScope::Everywhere, |it| it.id_scope(id.native(), &source.format));
        if scope == IdScope::Everywhere || self.is_purged(id)? {
            return Ok(id.clone());
        }
        let Some(began) = scope.beginning(&source.read(parts), &Redactor::default()) else {
            return Ok(id.clone());
        };
        let tagged = id.tagged(&began.content);
        // Its later copies may begin otherwise. Those of a subagent each name their parent.
        if scope != IdScope::Parent {
            self.tagged.insert(id.clone(), tagged.clone());
        }
        Ok(tagged)
    }

    pub(super) fn count_sessions(&mut self) {
        for fate in std::mem::take(&mut self.sessions).into_values() {
            match fate {
                Fate::Added(project) => {
                    self.report.added.sessions += 1;
                    if project.is_some() {
                        self.count_project(project.as_ref());
                    }
                }
                Fate::Updated => self.report.updated += 1,
                Fate::Known => self.report.known += 1,
                Fate::Purged => self.report.purged += 1,
                Fate::Excluded => self.report.excluded += 1,
            }
        }
    }

    /// The reader for a source, or nothing if this release has none.
    fn reader(&mut self, source: &Source) -> Option<Reader> {
        let reader =
            keepwell_editors::format(&source.format).and_then(|it| it.reader(&source.seed).ok());
        if reader.is_none() {
            let detail = format!(
                "a session in the format {:?}, which needs a newer Keepwell",
                source.format
            );
            self.skip(SkipKind::Unknown, detail);
        }
        reader
    }

    /// Stores a source, and says whether admission let it in.
    fn archive(
        &self,
        source: Source,
        filing: &Admitted<Filing>,
        reader: Reader,
        parts: &[String],
        beginning: Option<Beginning>,
    ) -> Result<bool> {
        let (store, admission) = (self.workspace.store(), self.workspace.admission());
        let Ok(mut gate) = admission.session(store, &source.session)? else { return Ok(false) };
        let lead = store.sources(Access::ALL).lead(&source.session, &source.strand)?;
        let is_stray = source.format == EarlierSave::FORMAT && beginning.is_none();
        let aside = source.aside
            || is_stray
            || lead.as_ref().map_or(Ok(false), |it| self.is_better(it, &source))?;
        let Source { strand, fidelity, path, bytes, hash, lines, .. } = source;
        let (provenance, mut reader) = gate.source(reader, strand, fidelity, path)?;
        let (mut packer, mut stretches) = (Packer::default(), Vec::new());
        let mut start = Start::Fresh;
        if let Some(Beginning { known, turns }) = beginning.filter(|_| !aside) {
            let stretch =
                gate.stretch(&mut reader, &EarlierSave::text_of(turns), true, &mut packer)?;
            stretches.push((stretch.without_text(), Position::default()));
            start = Start::After(known);
        }
        for part in parts {
            let stretch = gate.stretch(&mut reader, part, true, &mut packer)?;
            stretches.push((stretch, Position { bytes, hash, lines, state: state(&reader)? }));
        }
        // Only its text says whether it was in an excluded folder of its project.
        let folder = stretches.iter().find_map(|(it, _)| it.header().cwd.clone()).map(Into::into);
        if admission.filing(store, Filing { folder, ..Filing::default() })?.is_err() {
            return Ok(false);
        }
        // The whole of a result stays out with its preview.
        if admission.excludes_any()
            && provenance.format == Attachment::FORMAT
            && stretches.iter().any(|(it, _)| it.tool_outputs().next().is_some())
            && let Some(session) = store.sessions(Access::ALL).get(&provenance.session)?
            && !store.messages(Access::ALL).points_to(session.num, &provenance.strand)?
        {
            return Ok(false);
        }
        let archive = store.archive();
        for (stretch, position) in &stretches {
            let batch = Batch { provenance: &provenance, start, stretch, position, filing };
            let appended =
                if aside { archive.set_aside(&batch)? } else { archive.append(&batch)? };
            start = Start::Continuing(appended.source);
        }
        if let Some(old) = lead {
            archive.fold(&old, &mut packer)?;
        }
        if provenance.session != provenance.session.untagged() {
            store.aliases().link_subagents()?;
        }
        Ok(true)
    }

    /// Whether a kept copy is fuller, or as full and read from this machine's files.
    fn is_better(&self, kept: &StoredSource, source: &Source) -> Result<bool> {
        let (files, Provenance { fidelity, path, .. }) =
            (self.workspace.store().files(), &kept.provenance);
        Ok(*fidelity > source.fidelity
            || (*fidelity == source.fidelity && files.stamp(path, "")?.is_some()))
    }
}

fn state(reader: &Reader) -> Result<String> {
    Ok(reader.state().map_err(keepwell_store::Error::Reader)?)
}
