//! Reading kept sources again, when their parser has improved.

use std::path::Path;

use keepwell_editors::Format;
use keepwell_store::{Batch, Kept, Packer, Position, Start};

use super::intake::{Parsed, counted, part_name};
use super::{Progress, Stage};
use crate::{Error, Keepwell, Result};

impl Keepwell {
    /// Parses again every source that an earlier version of its parser read, and says how many.
    pub(super) fn reread_outdated(&self, progress: &dyn Fn(Progress)) -> Result<usize> {
        let sources = self.store.sources();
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
        let (mut packer, total) = (Packer::default(), outdated.len() as u64);
        for (done, (format, current, kept)) in (1..).zip(&outdated) {
            self.store.write(|| self.reread(*format, kept, *current, &mut packer))?;
            progress(Progress { stage: Stage::Rereading, done, total });
        }
        Ok(outdated.len())
    }

    /// Rereads one copy: its requests, and if it is `current` its turns as well.
    fn reread(
        &self,
        format: Format,
        kept: &Kept,
        current: bool,
        packer: &mut Packer,
    ) -> Result<()> {
        let (sources, files, from) = (self.store.sources(), self.store.files(), &kept.provenance);
        let unusable = |error| Error::Invalid(format!("cannot reread {}: {error}", from.session));
        let mut reader = format.reader(&from.seed).map_err(unusable)?;
        let (part, mut lines) = (part_name(from), 0);
        sources.rewind(kept.num)?;
        files.clear_problems(&from.path, &part)?;
        sources.text(kept.num, |text| {
            let parsed = Parsed::new(&mut reader, &text, lines, Vec::new(), packer)?;
            lines += memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
            let state = reader.state().map_err(unusable)?;
            self.store.archive().append(&Batch {
                provenance: from,
                start: Start::Continuing(kept.num),
                chunks: &[],
                position: &Position { state, ..kept.position.clone() },
                project: None,
                header: &parsed.header,
                turns: if current { &parsed.turns } else { &[] },
                requests: &parsed.requests,
            })?;
            let mut problems =
                counted(from.session.editor(), Path::new(&from.path), &parsed.skipped);
            Ok::<_, Error>(problems.try_for_each(|problem| files.report(&part, &problem))?)
        })?;
        Ok(sources.upgraded(kept.num, format.version)?)
    }
}
