//! Cutting words out of the sessions and records that stay.

use std::collections::{BTreeSet, HashMap};

use keepwell_editors::Syntax;
use keepwell_model::{Body, Fingerprint, RecordId, Redactor, RevisionId, SessionId, Version};
use keepwell_store::Censor;

use crate::{Keepwell, Result};

/// A memory shorter than this many bytes is too likely to occur by chance to be cut from transcripts.
const DISTINCTIVE: usize = 12;

/// Which words are cut from what stays.
#[derive(Debug, Clone, Default)]
pub(super) enum Words {
    #[default]
    None,
    /// The text of purged memories, from transcripts and what other memories quote of those.
    Quoted(Vec<String>),
    /// Whatever today's patterns find, from everything.
    Secrets,
}

impl Keepwell {
    /// Every wording that these memories have had.
    pub(super) fn words_of(&self, records: &[RecordId]) -> Result<Words> {
        let mut texts = BTreeSet::new();
        for record in records {
            for version in self.store.revisions().history(*record)? {
                if let Body::Memory(note) = version.body {
                    let rationale = note.decision.and_then(|decision| decision.rationale);
                    let said = rationale.into_iter().chain([note.text]);
                    texts.extend(said.filter(|text| text.len() >= DISTINCTIVE));
                }
            }
        }
        Ok(if texts.is_empty() { Words::None } else { Words::Quoted(texts.into_iter().collect()) })
    }

    pub(super) fn censor_archive(&self, words: &Words, apply: bool) -> Result<Vec<SessionId>> {
        match words {
            Words::None => Ok(Vec::new()),
            Words::Secrets => Ok(self.store.erasure().censor(censor(&self.redactor), apply)?),
            Words::Quoted(texts) => self.cut_from_archive(&fingerprints(texts), apply),
        }
    }

    /// Finds the sessions that hold these texts, and if `apply`, cuts them out for good.
    pub(crate) fn cut_from_archive(
        &self,
        texts: &[Fingerprint],
        apply: bool,
    ) -> Result<Vec<SessionId>> {
        let (erasure, cutter) = (self.store.erasure(), Redactor::default().cutting(texts));
        let sessions = erasure.censor(censor(&cutter), apply)?;
        if apply && !sessions.is_empty() {
            erasure.note_cuts(texts)?;
        }
        Ok(sessions)
    }

    /// Finds the records that quote the sessions among `going` or hold `words`, and if `apply`,
    /// takes those out. Records that are going themselves are passed over.
    pub(super) fn amend_records(
        &self,
        going: &[String],
        words: &Words,
        apply: bool,
    ) -> Result<Vec<RecordId>> {
        let secrets = matches!(words, Words::Secrets);
        let quoted = match words {
            Words::Quoted(texts) => Some(Redactor::default().cutting(&fingerprints(texts))),
            Words::None | Words::Secrets => None,
        };
        let sessions: BTreeSet<SessionId> = going.iter().flat_map(|id| id.parse()).collect();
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
                if let (Some(quote), Some(cutter)) = (&mut note.quote, &quoted) {
                    *quote = cutter.text(quote).into_owned();
                }
            }
            if secrets {
                // A name that would be left empty stays as it is, and the rest is still amended.
                let _ = body.redact(&self.redactor);
            }
            body
        };
        let mut records = BTreeSet::new();
        self.store.revisions().each(|version| {
            records.extend((amended(&version.body) != version.body).then_some(version.record));
            Ok::<_, crate::Error>(())
        })?;
        records.retain(|record| !spared.contains(record));
        for record in records.iter().filter(|_| apply) {
            let (erased, written) = rewritten(self.store.revisions().history(*record)?, amended);
            self.store.revisions().absorb(written)?;
            self.store.revisions().erase(erased)?;
        }
        Ok(records.into_iter().collect())
    }
}

fn fingerprints(texts: &[String]) -> Vec<Fingerprint> {
    texts.iter().filter_map(|text| Fingerprint::of(text)).collect()
}

/// What applies a redactor to turns, and to sources in the syntax of each.
pub(crate) fn censor(redactor: &Redactor) -> Censor<'_> {
    let is_json =
        |name: &str| keepwell_editors::format(name).is_none_or(|it| it.syntax == Syntax::Json);
    Censor { redactor, is_json }
}

/// The revisions that an amendment does away with, and those that take their places.
///
/// Revisions never change, so an amended one gets a new id, and so do all that follow it. The id
/// comes from the content: machines that make the same amendment agree.
fn rewritten(
    history: Vec<Version>,
    amended: impl Fn(&Body) -> Body,
) -> (Vec<RevisionId>, Vec<Version>) {
    let (mut renamed, mut written) = (HashMap::new(), Vec::new());
    for mut version in history {
        let (body, revision) = (amended(&version.body), &mut version.revision);
        let parents: Vec<_> =
            revision.parents.iter().map(|id| *renamed.get(id).unwrap_or(id)).collect();
        if body != version.body || parents != revision.parents {
            let id =
                RevisionId::derived(&serde_json::json!([revision.id, parents, body]).to_string());
            renamed.insert(revision.id, id);
            (revision.id, revision.parents, version.body) = (id, parents, body);
            written.push(version);
        }
    }
    (renamed.into_keys().collect(), written)
}
