//! Purging: the only destruction. It leaves ids, so that what was purged cannot come back.
//!
//! Rows are deleted first. The store is then swept: its file is written anew and its index rebuilt.
//! A sweep that was cut short is finished by the next ingest.

mod holders;
mod words;

use keepwell_model::{ProjectId, RecordId, SessionId};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::holders::Holders;
use self::words::Words;
pub(crate) use self::words::censor;
use crate::home::{read_text, write_whole};
use crate::{Home, Keepwell, Progress, Result};

/// A copy of the tombstones, for a restore to reapply when the store itself is beyond reading.
const TOMBSTONES: &str = "tombstones.json";

/// What a purge takes away, and what it cannot reach.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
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
        self.survey_purge(Purge {
            sessions,
            words: self.words_of(&records)?,
            records,
            ..Purge::default()
        })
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
            crate::journal::erase(&self.home)?;
            crate::removal::remove(&self.home.join(crate::backup::STAGING))?;
            self.rebuild_index(progress)?;
            self.store.erasure().compact()?;
        }
        Ok(())
    }

    /// Fills in what else a purge changes, and what it leaves.
    fn survey_purge(&self, mut plan: Purge) -> Result<Purge> {
        plan.censored_sessions = self.censor_archive(&plan.words, false)?;
        plan.censored_sessions.retain(|session| !plan.sessions.contains(session));
        plan.censored_records = self.amend_records(&plan.ids(), &plan.words, false)?;
        Ok(Purge { still_held: self.holders(&plan)?, ..plan })
    }

    fn erase(&self, ids: &[String], words: &Words) -> Result<()> {
        // The words go first: once their memory is gone, a second try would not know them.
        self.censor_archive(words, true)?;
        self.store.write(|| {
            // Among the ids may be revisions that were amended elsewhere, and are to be here too.
            self.amend_records(ids, words, true)?;
            self.store.revisions().erase(ids)?;
            let mut sessions = ids.iter().flat_map(|id| id.parse::<SessionId>());
            Ok(sessions.try_for_each(|session| self.store.erasure().erase_session(&session))?)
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
