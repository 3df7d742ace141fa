//! A purge as a whole: erasing what has some ids, and cutting words out of what stays.

use std::collections::{BTreeSet, HashMap};

use keepwell_model::{Body, Fingerprint, RecordId, Redactor, RevisionId, SessionId, Version};

use crate::integrity::contained;
use crate::{Access, Erasure, Result, Store};

/// A memory shorter than this many bytes is too likely to occur by chance to be looked for.
const DISTINCTIVE: usize = 12;

/// Which words are cut from what stays.
#[derive(Debug, Clone, Default)]
pub enum Words {
    /// None.
    #[default]
    None,
    /// Whatever this finds, from everything.
    Secrets(Redactor),
}

impl Erasure<'_> {
    /// Erases what has these ids, and cuts `words` from the rest. The bytes stay in free pages
    /// until the file is compacted.
    pub fn purge(&self, ids: &[String], words: &Words) -> Result<()> {
        self.replace_own_copies()?;
        self.censor_archive(words, true)?;
        self.erase_values(ids)?;
        self.0.write(|| {
            // Among the ids may be revisions that were amended elsewhere, and are to be here too.
            self.amend_records(ids, words, true)?;
            self.0.records().erase(ids)?;
            let mut sessions = ids.iter().flat_map(|id| id.parse::<SessionId>());
            sessions.try_for_each(|session| self.erase_session(&session))
        })
    }

    /// Cuts from everything the leaked values among `ids`, whose tombstones are still to be left.
    fn erase_values(&self, ids: &[String]) -> Result<()> {
        let values: Vec<_> = ids.iter().filter_map(|id| id.parse().ok()).collect();
        if values.is_empty() {
            return Ok(());
        }
        let words = Words::Secrets(Redactor::default().erasing(values));
        self.censor_archive(&words, true)?;
        self.0.write(|| self.amend_records(ids, &words, true))?;
        // The usage log may be all that holds one, and goes only with a sweep.
        self.0.renew_generation()
    }

    /// Purges what these ids from elsewhere name, where this store has it.
    pub fn honour_tombstones(&self, ids: &[String]) -> Result<()> {
        self.purge(ids, &Words::None)
    }

    /// The same in a copy of `live`. A record that would lose all its revisions, though it was not
    /// purged, gets those that took their places there.
    pub fn catch_up_with(&self, live: &Store, ids: &[String]) -> Result<()> {
        let own = || {
            self.0
                .column::<RecordId>("SELECT DISTINCT record FROM revisions WHERE NOT teammate", [])
        };
        let before = own()?;
        self.honour_tombstones(ids)?;
        let after = BTreeSet::from_iter(own()?);
        for record in before.into_iter().filter(|record| !after.contains(record)) {
            self.0
                .records()
                .take_in(contained(live.revisions(Access::ALL).history(record), |_| Vec::new())?)?;
        }
        Ok(())
    }

    /// Every wording that these memories have had.
    pub fn wordings(&self, records: &[RecordId]) -> Result<Vec<String>> {
        let mut texts = BTreeSet::new();
        for record in records {
            for version in self.0.revisions(Access::ALL).history(*record)? {
                if let Body::Memory(note) = version.body {
                    let rationale = note.decision.and_then(|decision| decision.rationale);
                    let said = rationale.into_iter().chain([note.text]);
                    texts.extend(said.filter(|text| text.len() >= DISTINCTIVE));
                }
            }
        }
        Ok(texts.into_iter().collect())
    }

    /// Finds the sessions that hold `words`, and if `apply`, cuts those out.
    pub fn censor_archive(&self, words: &Words, apply: bool) -> Result<Vec<SessionId>> {
        match words {
            Words::None => Ok(Vec::new()),
            Words::Secrets(redactor) => self.censor(redactor, apply),
        }
    }

    /// The sessions that hold any of these texts, however it is spaced.
    pub fn sessions_holding(&self, texts: &[String]) -> Result<Vec<SessionId>> {
        let texts: Vec<_> = texts.iter().filter_map(|text| Fingerprint::of(text)).collect();
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        self.censor(&Redactor::default().cutting(&texts), false)
    }

    /// Cuts from a restored archive the texts that a purge in format 1 had cut since its backup.
    pub fn cut_from_archive(&self, texts: &[Fingerprint]) -> Result<()> {
        for session in self.censor(&Redactor::default().cutting(texts), true)? {
            self.0.execute("UPDATE sessions SET has_cuts = 1 WHERE id = ?", [session])?;
        }
        self.0.tombstones().note_cuts(texts)
    }

    /// Finds the records that quote the sessions among `going` or hold `words`, and if `apply`,
    /// takes those out. Records that are going themselves are passed over.
    pub fn amend_records(
        &self,
        going: &[String],
        words: &Words,
        apply: bool,
    ) -> Result<Vec<RecordId>> {
        let mut sessions: BTreeSet<SessionId> = going.iter().flat_map(|id| id.parse()).collect();
        sessions.extend(self.0.aliases().former(going)?);
        let spared: BTreeSet<RecordId> = going.iter().flat_map(|id| id.parse()).collect();
        if sessions.is_empty() && matches!(words, Words::None) {
            return Ok(Vec::new());
        }
        let amended = |body: &Body| {
            let mut body = body.clone();
            if let Body::Memory(note) = &mut body {
                let source =
                    note.evidence.as_ref().map(|cite| &cite.session).or(note.session.as_ref());
                note.quote.take_if(|_| source.is_some_and(|session| sessions.contains(session)));
            }
            if let Words::Secrets(redactor) = words {
                // A name that would be left empty stays as it is, and the rest is still amended.
                let _ = body.redact(redactor);
            }
            body
        };
        let mut records = BTreeSet::new();
        self.0.revisions(Access::ALL).each(|version| {
            records.extend((amended(&version.body) != version.body).then_some(version.record));
            Ok::<_, crate::Error>(())
        })?;
        records.retain(|record| !spared.contains(record));
        for record in records.iter().filter(|_| apply) {
            let history = self.0.revisions(Access::ALL).history(*record)?;
            let (erased, written) = rewritten(history, |version| {
                Some(amended(&version.body)).filter(|body| *body != version.body)
            });
            self.0.records().take_in(written)?;
            self.0.records().erase(erased)?;
        }
        Ok(records.into_iter().collect())
    }
}

/// The revisions that an amendment does away with, and those that take their places.
///
/// Revisions never change, so an amended one gets a new id, and so do all that follow it. The id
/// comes from the content: machines that make the same amendment agree.
pub(crate) fn rewritten(
    history: Vec<Version>,
    amended: impl Fn(&Version) -> Option<Body>,
) -> (Vec<RevisionId>, Vec<Version>) {
    let (mut renamed, mut written) = (HashMap::new(), Vec::new());
    for mut version in history {
        let (body, revision) = (amended(&version), &mut version.revision);
        let parents: Vec<_> =
            revision.parents.iter().map(|id| *renamed.get(id).unwrap_or(id)).collect();
        if body.is_some() || parents != revision.parents {
            let body = body.unwrap_or(version.body);
            let id =
                RevisionId::derived(&serde_json::json!([revision.id, parents, body]).to_string());
            renamed.insert(revision.id, id);
            (revision.id, revision.parents, version.body) = (id, parents, body);
            written.push(version);
        }
    }
    (renamed.into_keys().collect(), written)
}
