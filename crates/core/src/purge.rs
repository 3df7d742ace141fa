//! Purging: the only destruction. It leaves ids, so that what was purged cannot come back.
//!
//! Rows are deleted first. The store is then swept: its file is written anew and its index rebuilt.
//! A sweep that was cut short is finished by the next ingest.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use keepwell_editors::Syntax;
use keepwell_model::{Body, ProjectId, RecordId, Redactor, RevisionId, SessionId, Version};
use keepwell_store::Censor;
use serde::Serialize;

use crate::home::{read_text, write_whole};
use crate::{Home, Keepwell, Progress, Result};

/// A memory shorter than this many bytes is too likely to occur by chance to be cut from transcripts.
const DISTINCTIVE: usize = 12;

/// A copy of the tombstones, for a restore to reapply when the store itself is beyond reading.
const TOMBSTONES: &str = "tombstones.json";

/// What a purge takes away, and what it cannot reach.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Purge {
    /// The sessions that go.
    pub sessions: Vec<SessionId>,
    /// The memories, tasks, entities and relations that go, with their history.
    pub records: Vec<RecordId>,
    /// The sessions that stay, but lose some words.
    pub censored_sessions: Vec<SessionId>,
    /// The records that stay, but lose some words.
    pub censored_records: Vec<RecordId>,
    /// What will still hold the text.
    pub still_held: Holders,
    #[serde(skip)]
    words: Words,
}

/// The places that a purge leaves as they are.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Holders {
    /// Forks, parents and other sessions that repeat some of it.
    pub sessions: Vec<SessionId>,
    /// Other memories that say the same.
    pub memories: Vec<RecordId>,
    /// The editors' own files.
    pub files: BTreeSet<PathBuf>,
    /// Backups.
    pub backups: Vec<PathBuf>,
    /// Obsidian vaults, until they are next written.
    pub vaults: Vec<PathBuf>,
}

/// Which words are cut from what stays.
#[derive(Debug, Clone, Default)]
enum Words {
    #[default]
    None,
    /// The text of purged memories, from transcripts.
    Quoted(Vec<String>),
    /// Whatever today's patterns find, from everything.
    Secrets,
}

impl Purge {
    /// Whether there is nothing to take away.
    pub fn is_empty(&self) -> bool {
        self.ids().is_empty()
            && self.censored_sessions.is_empty()
            && self.censored_records.is_empty()
    }

    fn ids(&self) -> Vec<String> {
        let sessions = self.sessions.iter().map(ToString::to_string);
        sessions.chain(self.records.iter().map(ToString::to_string)).collect()
    }
}

impl Keepwell {
    /// What purging a memory, or a session with its subagents, would do.
    pub fn plan_purge(&self, id: &str) -> Result<Purge> {
        self.survey_purge(match self.find(id)? {
            crate::Target::Session(_, Some(_)) => {
                let why = "a single turn cannot be purged; name its session, or add a pattern and run `keepwell redact --again`";
                return Err(crate::Error::Invalid(why.into()));
            }
            crate::Target::Session(session, None) => Purge { sessions: self.store.erasure().family(&session.id)?, ..Purge::default() },
            crate::Target::Memory(memory) => {
                let records = vec![memory.id];
                Purge { words: self.words_of(&records)?, records, ..Purge::default() }
            }
        })
    }

    /// What purging all of a project would do.
    pub fn plan_project_purge(&self, project: &ProjectId) -> Result<Purge> {
        let (sessions, records) = self.store.erasure().of_project(project)?;
        self.survey_purge(Purge { sessions, records, ..Purge::default() })
    }

    /// What applying today's redaction patterns to everything stored would do.
    pub fn plan_redaction(&self) -> Result<Purge> {
        self.survey_purge(Purge { words: Words::Secrets, ..Purge::default() })
    }

    /// Carries out a plan. It cannot be undone.
    pub fn purge(&self, plan: &Purge, progress: &dyn Fn(Progress)) -> Result<()> {
        let _no_ingest = self.lock_ingest(progress)?;
        self.erase(&plan.ids(), &plan.words)?;
        self.sweep(progress)
    }

    /// Purges what these ids from elsewhere name, where this store has it. [`Self::sweep`] follows.
    pub(crate) fn honour_tombstones(&self, ids: &[String]) -> Result<()> {
        let records: Vec<RecordId> = ids.iter().filter_map(|id| id.parse().ok()).collect();
        self.erase(ids, &self.words_of(&records)?)
    }

    /// Applies today's patterns to everything stored. [`Self::sweep`] follows.
    pub(crate) fn redact_again(&self) -> Result<()> {
        self.erase(&[], &Words::Secrets)
    }

    /// Removes every trace of rows that were taken away, if any were since the last time.
    pub(crate) fn sweep(&self, progress: &dyn Fn(Progress)) -> Result<()> {
        if self.store.erasure().is_pending()? {
            let tombstones = serde_json::json!(self.store.revisions().tombstones()?);
            write_whole(&self.home.join(TOMBSTONES), tombstones.to_string().as_bytes())?;
            self.forget_reads();
            self.rebuild_index(progress)?;
            self.store.erasure().compact()?;
        }
        Ok(())
    }

    /// Fills in what else a purge changes, and what it leaves.
    fn survey_purge(&self, mut plan: Purge) -> Result<Purge> {
        let erasure = self.store.erasure();
        plan.censored_sessions = self.censor_archive(&plan.words, false)?;
        plan.censored_records = self.amend_records(&plan.sessions, &plan.words, false)?;
        let touched = plan.censored_sessions.iter().map(ToString::to_string);
        let touched = touched.chain(plan.censored_records.iter().map(ToString::to_string));
        let mut held = Holders {
            backups: self.backups_holding(&touched.chain(plan.ids()).collect::<Vec<_>>())?,
            ..Holders::default()
        };
        if !plan.sessions.is_empty() {
            held.sessions = erasure.echoes(&plan.sessions)?;
        }
        for session in plan.sessions.iter().chain(&plan.censored_sessions) {
            let paths = erasure.paths(session)?.into_iter().map(PathBuf::from);
            held.files.extend(paths.filter(|path| path.exists()));
        }
        if !plan.sessions.is_empty() {
            held.files.extend(self.prompt_histories(&plan.sessions)?);
        }
        if let Words::Quoted(texts) = &plan.words {
            for text in texts {
                held.memories.extend(erasure.records_holding(text)?);
            }
            held.memories.retain(|record| !plan.records.contains(record));
            held.memories.sort_unstable();
            held.memories.dedup();
        }
        if !plan.records.is_empty() || !plan.censored_records.is_empty() {
            held.vaults = self.places("vaults")?;
        }
        Ok(Purge { still_held: held, ..plan })
    }

    /// The files in which editors list the prompts of these sessions, beside their transcripts.
    fn prompt_histories(&self, sessions: &[SessionId]) -> Result<Vec<PathBuf>> {
        let machine = self.readers_machine()?;
        let mut files = Vec::new();
        for survey in self.survey(&machine)? {
            let own: Vec<_> =
                sessions.iter().filter(|id| id.editor() == survey.editor.id()).collect();
            let lists = survey
                .scan
                .sources
                .iter()
                .filter(|it| it.fidelity() == keepwell_model::Fidelity::Partial);
            for path in lists.filter(|_| !own.is_empty()).map(|source| source.path()) {
                let text = read_text(path).ok().flatten().unwrap_or_default();
                files.extend(
                    own.iter().any(|id| text.contains(id.native())).then(|| path.to_owned()),
                );
            }
        }
        Ok(files)
    }

    /// Every wording that these memories have had.
    fn words_of(&self, records: &[RecordId]) -> Result<Words> {
        let mut texts = BTreeSet::new();
        for record in records {
            for version in self.store.revisions().history(*record)? {
                if let Body::Memory(note) = version.body {
                    texts.extend(Some(note.text).filter(|text| text.len() >= DISTINCTIVE));
                }
            }
        }
        Ok(if texts.is_empty() { Words::None } else { Words::Quoted(texts.into_iter().collect()) })
    }

    fn erase(&self, ids: &[String], words: &Words) -> Result<()> {
        // The words go first: once their memory is gone, a second try would not know them.
        self.censor_archive(words, true)?;
        let sessions: Vec<SessionId> = ids.iter().filter_map(|id| id.parse().ok()).collect();
        self.store.write(|| {
            self.store.revisions().erase(ids)?;
            for session in &sessions {
                self.store.erasure().erase_session(session)?;
            }
            self.amend_records(&sessions, words, true).map(drop)
        })
    }

    fn censor_archive(&self, words: &Words, apply: bool) -> Result<Vec<SessionId>> {
        let redactor = match words {
            Words::None => return Ok(Vec::new()),
            Words::Secrets => &self.redactor,
            Words::Quoted(texts) => {
                // Few patterns are quick to apply, and each has a limit on its size.
                let any_of = |texts: &[String]| {
                    texts.iter().map(|text| spaced(text)).collect::<Vec<_>>().join("|")
                };
                &Redactor::new(&texts.chunks(4).map(any_of).collect::<Vec<_>>())?
            }
        };
        let is_json =
            |name: &str| keepwell_editors::format(name).is_none_or(|it| it.syntax == Syntax::Json);
        Ok(self.store.erasure().censor(Censor { redactor, is_json }, apply)?)
    }

    /// Finds the records that quote `sessions` or hold secrets, and if `apply`, takes those out.
    fn amend_records(
        &self,
        sessions: &[SessionId],
        words: &Words,
        apply: bool,
    ) -> Result<Vec<RecordId>> {
        let secrets = matches!(words, Words::Secrets);
        if sessions.is_empty() && !secrets {
            return Ok(Vec::new());
        }
        let sessions: BTreeSet<_> = sessions.iter().collect();
        let amended = |body: &Body| {
            let mut body = body.clone();
            if let Body::Memory(note) = &mut body {
                let source =
                    note.evidence.as_ref().map(|cite| &cite.session).or(note.session.as_ref());
                note.quote.take_if(|_| source.is_some_and(|session| sessions.contains(session)));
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

    /// Files or folders outside the home that were written from it, and are still there.
    pub(crate) fn places(&self, kind: &str) -> Result<Vec<PathBuf>> {
        let listed = self.store.meta::<String>(kind)?.unwrap_or_default();
        let mut places: Vec<PathBuf> = serde_json::from_str(&listed).unwrap_or_default();
        places.retain(|place| place.exists());
        Ok(places)
    }

    /// Notes a file or folder outside the home that was written from it, for a purge to name.
    pub(crate) fn note_place(&self, kind: &str, place: &Path) -> Result<()> {
        self.store.write(|| {
            let mut places: BTreeSet<_> = self.places(kind)?.into_iter().collect();
            places.insert(std::path::absolute(place).map_err(crate::Error::on(place))?);
            let places: Vec<_> = places.iter().map(|place| place.to_string_lossy()).collect();
            Ok(self.store.set_meta(kind, &serde_json::json!(places).to_string())?)
        })
    }
}

impl Home {
    /// The tombstones as of the last sweep.
    pub(crate) fn swept_tombstones(&self) -> Result<Vec<String>> {
        Ok(serde_json::from_str(&read_text(&self.join(TOMBSTONES))?.unwrap_or_default())
            .unwrap_or_default())
    }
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
