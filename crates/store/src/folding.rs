//! Folding the saves of a thread that its editor writes whole, so that it is stored about once.
//!
//! A save that the next one mostly repeats is cut down to an [`EarlierSave`]. No turn changes.

use keepwell_editors::EarlierSave;
use keepwell_model::{SessionId, Transcript};

use crate::{Access, Archive, Error, Packer, Result, SessionNum, StoredSource};

/// The key in `meta` that is there until the saves that format 1 kept whole have been folded.
const PENDING: &str = "fold-saves";

impl Archive<'_> {
    /// Folds `old` into the copy of its strand that has come after it.
    pub fn fold(&self, old: &StoredSource, packer: &mut Packer) -> Result<()> {
        let (sources, from) = (self.0.sources(Access::ALL), &old.provenance);
        match sources.lead(&from.session, &from.strand)? {
            Some(new) if new.num != old.num => self.fold_into(old, &new, packer),
            _ => Ok(()),
        }
    }

    /// Folds what format 1 kept whole, unless that has been done. It can be cut short.
    pub fn fold_old_saves(&self) -> Result<()> {
        if self.0.meta::<String>(PENDING)?.is_none() {
            return Ok(());
        }
        let sql = "SELECT DISTINCT s.id FROM sources k JOIN sessions s ON s.num = k.session
                   WHERE s.copy = 'original' AND k.lines = 0 GROUP BY k.session, k.strand HAVING count(*) > 1";
        let mut packer = Packer::default();
        for session in self.0.column::<SessionId>(sql, [])? {
            let mut copies = self.0.sources(Access::ALL).of(&session)?;
            copies.retain(|copy| !copy.aside);
            copies.sort_by(|a, b| a.provenance.strand.cmp(&b.provenance.strand));
            for [old, new] in copies.array_windows() {
                self.fold_into(old, new, &mut packer)?;
            }
        }
        self.0.execute("DELETE FROM meta WHERE key = ?", [PENDING]).map(drop)
    }

    fn fold_into(&self, old: &StoredSource, new: &StoredSource, packer: &mut Packer) -> Result<()> {
        let (from, to) = (&old.provenance, &new.provenance);
        // A save that is merely shorter leaves the old one as the fullest, which a restore puts back.
        let succeeds =
            (&from.strand, &from.format) == (&to.strand, &to.format) && new.turn >= old.turn;
        if !succeeds || from.format == EarlierSave::FORMAT {
            return Ok(());
        }
        let (Some(before), Some(after)) = (self.read_save(old)?, self.read_save(new)?) else {
            return Ok(());
        };
        let Some(earlier) = EarlierSave::between((&before.0, before.1), (&after.0, &after.1))
        else {
            return Ok(());
        };
        let text = earlier.to_text();
        if text.len() > before.0.len() / 2 {
            return Ok(());
        }
        let (chunk, reader) = (packer.chunk(&text)?, EarlierSave::reader());
        let state = reader.state().map_err(Error::Reader)?;
        self.0.write(|| {
            let sql =
                "UPDATE sources SET format = ?2, version = ?3, seed = ?4, state = ?4 WHERE num = ?1
                       RETURNING session";
            let values = (old.num, EarlierSave::FORMAT, reader.format().version, &state);
            let Some(session) = self.0.value::<SessionNum>(sql, values)? else { return Ok(()) };
            self.0.sources(Access::ALL).replace(old.num, &[chunk])?;
            let usage = self.0.usage(Access::ALL);
            usage.hand_over((session, &from.session), old.num, new.num, &earlier.requests)?;
            let changed = "UPDATE sessions SET version = version + 1 WHERE num = ?";
            self.0.execute(changed, [session]).map(drop)
        })
    }

    /// The text of a source that was read whole, and what it says. A log or a damaged one has none.
    fn read_save(&self, save: &StoredSource) -> Result<Option<(String, Transcript)>> {
        let (sources, mut text) = (self.0.sources(Access::ALL), String::new());
        if save.position.lines > 0 || sources.stretches(save.num)? != 1 {
            return Ok(None);
        }
        let read = sources.text(save.num, |stretch| {
            text = stretch.into();
            Ok::<_, Error>(())
        });
        match read.and_then(|()| save.provenance.reader()) {
            Ok(mut reader) => {
                let mut transcript = Transcript::default();
                reader.parse(&text, &mut transcript);
                Ok(Some((text, transcript)))
            }
            Err(Error::Damaged(_) | Error::Reader(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
