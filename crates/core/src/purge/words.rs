//! Cutting words out of the sessions and records that stay.

use std::collections::{BTreeSet, HashMap};

use keepwell_editors::Syntax;
use keepwell_model::{Body, RecordId, Redactor, RevisionId, SessionId, Version};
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
        let redactor = match words {
            Words::None => return Ok(Vec::new()),
            Words::Secrets => &self.redactor,
            Words::Quoted(texts) => &cutting(texts)?,
        };
        let is_json =
            |name: &str| keepwell_editors::format(name).is_none_or(|it| it.syntax == Syntax::Json);
        Ok(self.store.erasure().censor(Censor { redactor, is_json }, apply)?)
    }

    /// Finds the records that quote `sessions` or hold `words`, and if `apply`, takes those out.
    pub(super) fn amend_records(
        &self,
        sessions: &[SessionId],
        words: &Words,
        apply: bool,
    ) -> Result<Vec<RecordId>> {
        let secrets = matches!(words, Words::Secrets);
        let quoted = if let Words::Quoted(texts) = words { Some(cutting(texts)?) } else { None };
        if sessions.is_empty() && matches!(words, Words::None) {
            return Ok(Vec::new());
        }
        let sessions: BTreeSet<_> = sessions.iter().collect();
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
        for record in records.iter().filter(|_| apply) {
            let (erased, written) = rewritten(self.store.revisions().history(*record)?, amended);
            self.store.revisions().absorb(written)?;
            self.store.revisions().erase(erased)?;
        }
        Ok(records.into_iter().collect())
    }
}

/// A redactor that cuts these texts.
fn cutting(texts: &[String]) -> Result<Redactor> {
    // Few patterns are quick to apply, and each has a limit on its size.
    let any_of = |texts: &[String]| texts.iter().map(|it| spaced(it)).collect::<Vec<_>>().join("|");
    Ok(Redactor::new(&texts.chunks(4).map(any_of).collect::<Vec<_>>())?)
}

/// A pattern for `text` however it is spaced, since a briefing puts a memory on one line.
fn spaced(text: &str) -> String {
    text.split_whitespace().map(regex::escape).collect::<Vec<_>>().join(r"(?-u:\s)+")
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
