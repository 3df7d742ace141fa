//! Bringing what is stored in line with rules of redaction that have changed.
//!
//! A source's text is admitted anew: its kept text, which can only lose more, or its file's, which
//! gives back what was wrongly cut. The old and the new text are both parsed, and each turn that
//! differs is changed in place. So citations hold, and a later reading of the file agrees.

use std::collections::HashMap;

use keepwell_editors::Reader;
use keepwell_model::text::one_line;
use keepwell_model::{Message, Redactor, Role, SeenSecrets, SessionId};
use rusqlite::params;
use xxhash_rust::xxh3::Xxh3;

use crate::archive::TITLE_BYTES;
use crate::erasure::CENSORED;
use crate::macros::view;
use crate::packed::{Chunk, Prepared, unpack};
use crate::sources::{changed, in_session, is_json};
use crate::{
    Access, Admission, EXCLUDED, Error, Packer, Result, SessionGate, SessionNum, SourceNum,
    StoredSource, Stretch, Words,
};

/// The key in `meta` of the rules that all stored text has passed.
const APPLIED: &str = "redacted-by";

/// That of the rules that are being applied, followed by the last session that has passed them.
const UNDER_WAY: &str = "redacting-by";

view! {
    /// The store, for redacting it again.
    Redacting, redacting
}

/// What tells one set of rules from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rules {
    /// That of the built-in ones.
    pub version: u32,
    /// A hash of the user's.
    pub custom: u64,
}

impl Rules {
    /// Those of a redactor.
    pub fn of(redactor: &Redactor) -> Self {
        Self { version: Redactor::VERSION, custom: redactor.custom_hash() }
    }
}

impl Redacting<'_> {
    /// The rules that all stored text has passed.
    pub fn applied(&self) -> Result<Rules> {
        let (version, custom) = self.stamp(APPLIED)?.unwrap_or((1, 0));
        Ok(Rules { version, custom })
    }

    /// The sessions that have yet to pass `rules`, in order.
    pub fn remaining(&self, rules: Rules) -> Result<Vec<(SessionNum, SessionId)>> {
        let after = match self.stamp::<(u32, u64, u64)>(UNDER_WAY)? {
            Some((version, custom, after)) if rules == (Rules { version, custom }) => after,
            _ => 0,
        };
        let sql = "SELECT num, id FROM sessions WHERE num > ? ORDER BY num";
        let sessions: Vec<Option<(SessionNum, SessionId)>> =
            self.0.rows(sql, [after], |row| Ok(row.try_into().ok()))?;
        Ok(sessions.into_iter().flatten().collect())
    }

    /// Notes that the sessions up to this one have passed them.
    pub fn reached(&self, rules: Rules, session: SessionNum) -> Result<()> {
        let stamp = serde_json::json!((rules.version, rules.custom, session.0));
        self.0.set_meta(UNDER_WAY, &stamp.to_string())
    }

    /// Cuts what `redactor` finds from one session, and lists the sources that may get text back.
    pub fn session(
        &self,
        (session, id): (SessionNum, &SessionId),
        redactor: &Redactor,
        admission: Admission<'_>,
        packer: &mut Packer,
    ) -> Result<()> {
        let sources = self.0.sources(Access::ALL);
        let admission = admission.ignoring_exclusions().redacting_by(redactor);
        for kept in sources.of(id)? {
            let found = self.examine(&kept, redactor, SeenSecrets::default())?;
            if found.has_secret {
                self.admit_again(&kept, admission, packer)?;
            }
            // What an exclusion took out is not to come back with the rest.
            if found.has_mark && !found.has_excluded {
                let list = "INSERT OR IGNORE INTO recoverable_sources (source)
                            SELECT num FROM sources WHERE num = ?";
                self.0.execute(list, [kept.num])?;
            }
        }
        self.turns(session, redactor, packer)
    }

    /// Cuts from a session the secrets that its family has shown since, or in another place.
    pub fn sweep(
        &self,
        id: &SessionId,
        admission: Admission<'_>,
        packer: &mut Packer,
    ) -> Result<()> {
        let (repeats, redactor) = (self.0.repeats(), Redactor::default());
        let (seen, admission) =
            (repeats.of_family(id)?, admission.ignoring_exclusions().redacting_by(&redactor));
        for kept in self.0.sources(Access::ALL).of(id)? {
            if !repeats.is_swept(kept.num, &seen)? {
                if self.examine(&kept, &redactor, seen.clone())?.has_secret {
                    self.admit_again(&kept, admission, packer)?;
                }
                repeats.note_swept(kept.num, &seen)?;
            }
        }
        Ok(())
    }

    fn admit_again(
        &self,
        kept: &StoredSource,
        admission: Admission<'_>,
        packer: &mut Packer,
    ) -> Result<()> {
        let Ok(gate) = admission.session(self.0, &kept.provenance.session)? else { return Ok(()) };
        let mut rewrite = self.rewrite(kept, gate, packer)?;
        self.0.sources(Access::ALL).text(kept.num, |text| rewrite.add(text.as_str(), packer))?;
        self.apply(rewrite, packer)
    }

    /// Cuts what `redactor` finds from all but sessions, and notes that everything has passed `rules`.
    pub fn finish(&self, rules: Rules, redactor: &Redactor) -> Result<()> {
        self.0.write(|| {
            self.0.erasure().censor_the_rest(redactor, &[])?;
            self.0.erasure().amend_records(&[], &Words::Secrets(redactor.clone()), true)?;
            self.0.execute("DELETE FROM meta WHERE key = ?", [UNDER_WAY])?;
            self.0.set_meta(APPLIED, &serde_json::json!((rules.version, rules.custom)).to_string())
        })
    }

    /// The listed sources that were read from this machine's files and may get text back.
    pub fn recoverable(&self) -> Result<Vec<StoredSource>> {
        let sql = "SELECT k.num, s.id, k.strand FROM recoverable_sources r
                   CROSS JOIN sources k ON k.num = r.source JOIN sessions s ON s.num = k.session
                   WHERE s.copy = 'original' AND s.num NOT IN (SELECT session FROM sealed_sessions)
                     AND NOT EXISTS (SELECT 1 FROM messages WHERE session = s.num AND withheld)";
        let listed: Vec<Option<(SourceNum, SessionId, String)>> =
            self.0.rows(sql, [], |row| Ok(row.try_into().ok()))?;
        let mut leads = Vec::new();
        for (num, id, strand) in listed.into_iter().flatten() {
            leads
                .extend(self.0.sources(Access::ALL).lead(&id, &strand)?.filter(|it| it.num == num));
        }
        Ok(leads)
    }

    /// Empties that list.
    pub fn end_recovery(&self) -> Result<()> {
        if self.0.value::<bool>("SELECT 1 FROM recoverable_sources", [])?.is_some() {
            self.0.execute("DELETE FROM recoverable_sources", [])?;
        }
        Ok(())
    }

    /// Begins a new text for a source, which is to pass `gate`.
    pub fn rewrite<'g>(
        &self,
        kept: &StoredSource,
        gate: SessionGate<'g>,
        packer: &mut Packer,
    ) -> Result<Rewrite<'g>> {
        let (mut reader, mut old) = (kept.provenance.reader()?, Reading::default());
        self.0.sources(Access::ALL).text(kept.num, |text| {
            old.add(text.as_str(), &Stretch::reread(&mut reader, &text, true, packer)?);
            Ok::<_, Error>(())
        })?;
        Ok(Rewrite {
            kept: kept.clone(),
            gate,
            reader: kept.provenance.reader()?,
            old,
            new: Reading::default(),
            differing: HashMap::new(),
            chunks: Vec::new(),
            seen: SeenSecrets::default(),
        })
    }

    /// Puts the new text in the place of the old, in one transaction, unless they are the same.
    pub fn apply(&self, rewrite: Rewrite<'_>, packer: &mut Packer) -> Result<()> {
        let Rewrite { kept, reader, old, new, differing, chunks, seen, .. } = rewrite;
        let sources = self.0.sources(Access::ALL);
        let state = reader.state().map_err(Error::Reader)?;
        self.0.write(|| {
            // A sync may have brought a newer copy meanwhile, which has passed today's rules.
            let sql = "SELECT session FROM sources WHERE num = ? AND hash = ?";
            let still: Option<SessionNum> =
                self.0.value(sql, (kept.num, kept.position.hash.cast_signed()))?;
            let Some(session) = still else { return Ok(()) };
            self.0.repeats().keep(kept.num, &seen)?;
            if old.text.digest() == new.text.digest() {
                return Ok(());
            }
            sources.replace(kept.num, &chunks)?;
            self.0.execute("UPDATE sources SET state = ? WHERE num = ?", (&state, kept.num))?;
            if old.turns.len() == new.turns.len() {
                self.pair(session, &kept.provenance.strand, &old.turns, &differing, packer)?;
            } else {
                // No turn can be matched to another, so it is read again as by a better parser.
                sources.upgraded(kept.num, 0)?;
            }
            if let Some((old, new)) = old.title.as_ref().zip(new.title.as_ref()) {
                self.retitle(session, old, new)?;
            }
            self.note_change(session)
        })
    }

    /// Changes the stored turns that had the digests `old`, where the parsed one at that place differs.
    fn pair(
        &self,
        session: SessionNum,
        strand: &str,
        old: &[i64],
        differing: &HashMap<usize, Prepared>,
        packer: &mut Packer,
    ) -> Result<()> {
        let mut alike: HashMap<i64, Vec<Option<&Prepared>>> = HashMap::new();
        for (place, digest) in old.iter().enumerate() {
            alike.entry(*digest).or_default().push(differing.get(&place));
        }
        let mut stored: HashMap<i64, Vec<(u32, bool)>> = HashMap::new();
        let sql = "SELECT digest, turn, replaced_in IS NULL OR retired IS 'rewound' FROM messages
                   WHERE session = ? AND strand = ? ORDER BY turn";
        let rows: Vec<(i64, u32, bool)> =
            self.0.rows(sql, (session, strand), |row| Ok(row.try_into()?))?;
        for (digest, turn, in_line) in rows {
            stored.entry(digest).or_default().push((turn, in_line));
        }
        for (digest, parsed) in alike {
            let mut turns = stored.remove(&digest).unwrap_or_default();
            // Turns that read alike may have hidden different things, so each needs its own place.
            if turns.len() != parsed.len() {
                turns.retain(|(_, in_line)| *in_line);
            }
            if turns.len() == parsed.len() {
                for ((turn, _), new) in turns.into_iter().zip(parsed) {
                    new.map_or(Ok(()), |new| self.change_turn(session, turn, new, packer))?;
                }
            }
        }
        Ok(())
    }

    /// Redacts each turn by itself, for the sake of those that no kept source gives any more.
    fn turns(&self, session: SessionNum, redactor: &Redactor, packer: &mut Packer) -> Result<()> {
        let redacted = |turn: u32, role: Role| {
            let text = self.0.messages(Access::ALL).stored_text(session, turn)?;
            Ok::<_, Error>(text.and_then(|text| changed(redactor.turn(role, &text))))
        };
        let sql = "SELECT turn, role FROM messages WHERE session = ? ORDER BY turn";
        let turns: Vec<(u32, Role)> = self.0.rows(sql, [session], |row| Ok(row.try_into()?))?;
        for (turn, role) in turns {
            if redacted(turn, role)?.is_some() {
                self.0.write(|| {
                    let Some(text) = redacted(turn, role)? else { return Ok(()) };
                    let new = packer.prepare(Message::new(role, text))?;
                    self.change_turn(session, turn, &new, packer)?;
                    self.note_change(session)
                })?;
            }
        }
        Ok(())
    }

    fn change_turn(
        &self,
        session: SessionNum,
        turn: u32,
        new: &Prepared,
        packer: &mut Packer,
    ) -> Result<()> {
        let Prepared { message, digest, packed, touches } = new;
        if let Some(old) = self.0.messages(Access::ALL).stored_text(session, turn)? {
            self.retitle(session, &old, &message.text)?;
        }
        self.0.sources(Access::ALL).unprime(session, packer)?;
        let (text, frame) = (packed.is_none().then_some(&message.text), packed.as_ref());
        self.0.execute(
            "UPDATE messages SET digest = ?, text = ?, packed = ? WHERE session = ? AND turn = ?",
            params![digest, text, frame.map(|frame| &frame.0), session, turn],
        )?;
        if message.tool.is_some() {
            self.0
                .execute("DELETE FROM touches WHERE session = ? AND turn = ?", (session, turn))?;
            for touch in touches {
                let insert = "INSERT OR IGNORE INTO touches (session, turn, path, changed) VALUES (?, ?, ?, ?)";
                self.0.execute(insert, params![session, turn, touch.path, touch.changed])?;
            }
        }
        Ok(())
    }

    /// Changes the title and the opening, where they were the start of `old`.
    fn retitle(&self, session: SessionNum, old: &str, new: &str) -> Result<()> {
        let sql = "UPDATE sessions SET title = iif(title = ?1, ?2, title), opening = iif(opening = ?1, ?2, opening)
                   WHERE num = ?3 AND ?1 IN (title, opening)";
        let (old, new) = (one_line(old, TITLE_BYTES), one_line(new, TITLE_BYTES));
        self.0.execute(sql, (old, new, session)).map(drop)
    }

    /// Has the remote, the index and the file's free pages give up the old text.
    fn note_change(&self, session: SessionNum) -> Result<()> {
        self.0.execute(CENSORED, [session])?;
        self.0.renew_generation()
    }

    fn examine(
        &self,
        kept: &StoredSource,
        redactor: &Redactor,
        mut seen: SeenSecrets,
    ) -> Result<Found> {
        let mut found = Found::default();
        self.0.sources(Access::ALL).text(kept.num, |text| {
            let text = text.as_str();
            let redacted = in_session(redactor, text, is_json(&kept.provenance.format), &mut seen);
            found.has_secret |= changed(redacted).is_some();
            found.has_mark |= text.contains(Redactor::MARK);
            found.has_excluded |= text.contains(EXCLUDED);
            Ok::<_, Error>(())
        })?;
        Ok(found)
    }

    fn stamp<T: serde::de::DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.0.meta::<String>(key)?.and_then(|text| serde_json::from_str(&text).ok()))
    }
}

/// What the kept text of a source has.
#[derive(Default)]
struct Found {
    has_secret: bool,
    has_mark: bool,
    has_excluded: bool,
}

/// What is compared of one text of a source.
#[derive(Default)]
struct Reading {
    text: Xxh3,
    /// The digest of each turn.
    turns: Vec<i64>,
    title: Option<String>,
}

impl Reading {
    fn add(&mut self, text: &str, stretch: &Stretch) {
        self.text.update(text.as_bytes());
        self.turns.extend(stretch.turns.iter().map(|turn| turn.digest));
        self.title = stretch.header.title.clone().or(self.title.take());
    }
}

/// A new text for a source, while it is being admitted.
pub struct Rewrite<'a> {
    kept: StoredSource,
    gate: SessionGate<'a>,
    reader: Reader,
    old: Reading,
    new: Reading,
    /// The new turns that are not as the old ones at their places.
    differing: HashMap<usize, Prepared>,
    chunks: Vec<Chunk>,
    seen: SeenSecrets,
}

impl Rewrite<'_> {
    /// Admits its next stretch.
    pub fn add(&mut self, text: &str, packer: &mut Packer) -> Result<()> {
        let stretch = self.gate.stretch(&mut self.reader, text, true, packer)?;
        let texts = stretch.chunks.iter().map(|chunk| unpack(&chunk.frame));
        let first = self.new.turns.len();
        self.new.add(&texts.collect::<Result<String>>()?, &stretch);
        let turns = (first..).zip(stretch.turns);
        self.differing.extend(turns.filter(|(at, it)| self.old.turns.get(*at) != Some(&it.digest)));
        self.chunks.extend(stretch.chunks);
        self.seen = stretch.seen;
        Ok(())
    }
}
