//! Archiving copies of sessions that did not come from their editor's own files.

use keepwell_editors::peers::Retelling;
use keepwell_editors::{Reader, Syntax};
use keepwell_model::{ProjectId, SkipKind, Transcript};
use keepwell_store::{Batch, Kept, Packer, Position, Provenance, Start};
use xxhash_rust::xxh3::xxh3_64;

use super::Import;
use super::format::Source;
use super::placing::Placed;
use crate::{Error, Result};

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
    pub(super) fn retelling(&mut self, retelling: &Retelling) -> Result<()> {
        let placed = self.place(&retelling.owner, Some(&retelling.session))?;
        let (text, reader) = retelling.source();
        let source = Source {
            session: retelling.session.clone(),
            project: None,
            strand: String::new(),
            fidelity: retelling.fidelity,
            format: reader.format().name.to_owned(),
            path: self.file.1.to_string_lossy().into_owned(),
            seed: state(&reader)?,
            bytes: text.len() as u64,
            hash: xxh3_64(text.as_bytes()),
            lines: 0,
            aside: false,
            parts: 1,
        };
        self.source(source, placed, &[text])
    }

    /// Archives one copy of one strand of a session from its `parts`, unless it is here already.
    pub(super) fn source(
        &mut self,
        source: Source,
        placed: Placed,
        parts: &[String],
    ) -> Result<()> {
        let (store, id) = (&self.keepwell.store, source.session.clone());
        let archived = store.sessions().get(&id)?;
        let placed = match archived.as_ref().and_then(|session| session.project.as_ref()) {
            Some(project) if !matches!(placed, Placed::Out) => self.project(project)?,
            _ => placed,
        };
        let same = |kept: &Kept| {
            let Provenance { strand, format, .. } = &kept.provenance;
            (kept.position.hash, strand, format) == (source.hash, &source.strand, &source.format)
        };
        let fate = match placed {
            _ if self.tombstones.contains(id.as_str()) => Fate::Purged,
            Placed::Out => Fate::Excluded,
            Placed::In(_) if self.is_excluded(&id)? => Fate::Excluded,
            Placed::In(_) if store.sources().of(&id)?.iter().any(same) => Fate::Known,
            Placed::In(project) => {
                let Some((reader, seed)) = self.reader(&source) else { return Ok(()) };
                let is_new =
                    archived.is_none() || matches!(self.sessions.get(&id), Some(Fate::Added(_)));
                if !self.options.preview {
                    let (number, source) =
                        (self.number()?, Source { project: project.clone(), seed, ..source });
                    store.write(|| {
                        self.archive(source, reader, parts)?;
                        if is_new {
                            store.imports().made(number, &id)?;
                        }
                        Ok::<_, Error>(())
                    })?;
                }
                if is_new { Fate::Added(project) } else { Fate::Updated }
            }
        };
        if matches!(self.sessions.get(&id), None | Some(Fate::Known)) {
            self.sessions.insert(id, fate);
        }
        Ok(())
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

    /// The reader for a source and its redacted seed, or nothing if this release has none.
    fn reader(&mut self, source: &Source) -> Option<(Reader, String)> {
        let seed = self.keepwell.redactor.json(&source.seed).into_owned();
        let reader = keepwell_editors::format(&source.format).and_then(|it| it.reader(&seed).ok());
        if reader.is_none() {
            let detail = format!(
                "a session in the format {:?}, which needs a newer Keepwell",
                source.format
            );
            self.skip(SkipKind::Unknown, detail);
        }
        Some((reader?, seed))
    }

    fn archive(&self, source: Source, mut reader: Reader, parts: &[String]) -> Result<()> {
        let store = &self.keepwell.store;
        let redactor = store.erasure().redactor_for(&source.session, &self.keepwell.redactor)?;
        let aside = source.aside || self.has_better(&source)?;
        let Source {
            session,
            project,
            strand,
            fidelity,
            format,
            path,
            seed,
            bytes,
            hash,
            lines,
            ..
        } = source;
        let version = reader.format().version;
        let provenance = Provenance { session, strand, fidelity, format, version, path, seed };
        let project =
            project.map(|id| store.projects().register(&id, id.last_part())).transpose()?;
        let (mut packer, mut start) = (Packer::default(), Start::Fresh);
        for part in parts {
            let text = match reader.format().syntax {
                Syntax::Json => redactor.json(part),
                Syntax::Text => redactor.text(part),
            };
            let mut transcript = Transcript::default();
            reader.parse(&text, &mut transcript);
            let turns = transcript.messages.into_iter().map(|message| packer.prepare(message));
            let turns = turns.collect::<Result<Vec<_>, _>>()?;
            let batch = Batch {
                provenance: &provenance,
                start,
                chunks: &[packer.chunk(&text)?],
                position: &Position { bytes, hash, lines, state: state(&reader)? },
                project: project.as_ref(),
                header: &transcript.header,
                turns: &turns,
                requests: &transcript.requests,
            };
            let archive = store.archive();
            let appended =
                if aside { archive.set_aside(&batch)? } else { archive.append(&batch)? };
            start = Start::Continuing(appended.source);
        }
        Ok(())
    }

    /// Whether the strand has a fuller copy, or one as full that is read from this machine's files.
    fn has_better(&self, source: &Source) -> Result<bool> {
        let store = &self.keepwell.store;
        let Some(lead) = store.sources().lead(&source.session, &source.strand)? else {
            return Ok(false);
        };
        let Provenance { fidelity, path, .. } = lead.provenance;
        Ok(fidelity > source.fidelity
            || (fidelity == source.fidelity && store.files().stamp(&path, "")?.is_some()))
    }
}

fn state(reader: &Reader) -> Result<String> {
    reader.state().map_err(|error| Error::Invalid(format!("cannot keep a reader's state: {error}")))
}
