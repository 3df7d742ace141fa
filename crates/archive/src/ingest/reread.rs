//! Reading kept sources again, when their parser has improved.

use std::path::Path;

use keepwell_editors::Format;
use keepwell_store::{Access, Batch, Packer, Position, Start, StoredSource, Stretch};
use keepwell_workspace::{Progress, Stage};

use super::intake::{counted, numbered, part_name};
use crate::{Error, Ingest, Result};

impl Ingest<'_> {
    /// Parses again every source that an earlier version of its parser read, and says how
    /// many there were and how many now read differently.
    pub(super) fn reread_outdated(&self, progress: &dyn Fn(Progress)) -> Result<(usize, usize)> {
        let outdated = self.outdated()?;
        let (mut packer, total, mut revised) = (Packer::default(), outdated.len() as u64, 0);
        for (done, (format, current, kept)) in (1..).zip(&outdated) {
            let reread = || self.reread(*format, kept, *current, &mut packer);
            match self.store.rereading().run(kept.num, reread) {
                Err(Error::Store(keepwell_store::Error::Damaged(_))) => {
                    tracing::warn!(source = kept.num.0, "a damaged source was not read again");
                }
                is_revised => revised += usize::from(is_revised?),
            }
            progress(Progress { stage: Stage::Rereading, done, total });
        }
        Ok((outdated.len(), revised))
    }

    /// Those sources, each with its format and whether it supplies current turns.
    pub(super) fn outdated(&self) -> Result<Vec<(Format, bool, StoredSource)>> {
        let sources = self.store.sources(Access::ALL);
        let mut outdated = Vec::new();
        for (name, oldest) in sources.versions()? {
            let improved = keepwell_editors::format(&name).filter(|format| format.version > oldest);
            let Some(format) = improved else { continue };
            for kept in sources.outdated(format.name, format.version)? {
                // Copies that were since rewritten would each begin an epoch, were they lined up.
                let (session, strand) = (&kept.provenance.session, &kept.provenance.strand);
                let mut current =
                    sources.fullest(session)?.into_iter().chain(sources.lead(session, strand)?);
                outdated.push((format, current.any(|it| it.num == kept.num), kept));
            }
        }
        Ok(outdated)
    }

    /// Rereads one copy: its requests, and if it is `current` its turns as well.
    fn reread(
        &self,
        format: Format,
        kept: &StoredSource,
        current: bool,
        packer: &mut Packer,
    ) -> Result<()> {
        let (sources, files, from) =
            (self.store.sources(Access::ALL), self.store.files(), &kept.provenance);
        let unusable = |error| Error::CannotReread { session: from.session.clone(), cause: error };
        let mut reader = format.reader(&from.seed).map_err(unusable)?;
        let (part, mut lines) = (part_name(from), 0);
        let (provenance, filing) = kept.admitted();
        sources.rewind(kept.num)?;
        files.clear_problems(&from.path, &part)?;
        sources.text(kept.num, |text| {
            let stretch = Stretch::reread(&mut reader, &text, current, packer)?;
            let skipped = numbered(stretch.skipped(), lines);
            lines += memchr::memchr_iter(b'\n', text.as_str().as_bytes()).count() as u64;
            let state = reader.state().map_err(unusable)?;
            self.store.archive().append(&Batch {
                provenance: &provenance,
                start: Start::Continuing(kept.num),
                stretch: &stretch,
                position: &Position { state, ..kept.position.clone() },
                filing: &filing,
            })?;
            for problem in counted(from.session.editor(), Path::new(&from.path), &skipped) {
                files.report(&part, &self.workspace.admission().problem(problem))?;
            }
            Ok::<_, Error>(())
        })?;
        Ok(sources.upgraded(kept.num, format.version)?)
    }
}
