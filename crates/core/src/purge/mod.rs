//! Purging: the only destruction. It leaves ids, so that what was purged cannot come back.
//!
//! Rows are deleted first. The store is then swept: its file is written anew and its index rebuilt.
//! A sweep that was cut short is finished by the next ingest.

mod backups;
mod holders;

use keepwell_model::{ErasedValue, ProjectId, RecordId, Redactor, SessionId};
use keepwell_store::{Access, Admission, Members, Words};
use keepwell_workspace::BRIEFS;
use keepwell_workspace::{BackupFolder, TOMBSTONES, remove, write_whole};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::holders::Holders;
use crate::staging::STAGING;
use crate::{
    Error, Exclusion, Journals, Progress, Projects, Purger, Result, Search, Target, UsageLog,
};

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
    /// Why what other machines have sent since the last sync is not covered, if they were asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unheard: Option<String>,
    #[serde(skip)]
    words: Words,
    /// The exclusion whose files are taken out of other sessions.
    #[serde(skip)]
    exclusion: Option<Exclusion>,
    /// The leaked value that goes from everything.
    #[serde(skip)]
    value: Option<ErasedValue>,
}

impl Purge {
    /// Whether it erases a leaked value, which other machines may hold even if this one does not.
    pub fn erases_value(&self) -> bool {
        self.value.is_some()
    }

    /// Whether there is nothing to take away.
    pub fn is_empty(&self) -> bool {
        self.ids().is_empty()
            && self.censored_sessions.is_empty()
            && self.censored_records.is_empty()
    }

    fn ids(&self) -> Vec<String> {
        let sessions = self.sessions.iter().map(ToString::to_string);
        let value = self.value.iter().map(ToString::to_string);
        sessions.chain(self.records.iter().map(ToString::to_string)).chain(value).collect()
    }
}

impl Purger<'_> {
    /// What purging a memory, or a session with its subagents, would do.
    pub fn plan(&self, id: &str) -> Result<Purge> {
        self.survey_purge(match self.workspace.find_to_purge(id)? {
            Target::Session(_, Some(_)) => {
                let why = "a single turn cannot be purged; name its session, or erase a value in it with `keepwell redact --value`";
                return Err(Error::PurgeOfTurn(why.into()));
            }
            Target::Session(session, None) => Purge { sessions: self.store.sessions(Access::ALL).family(&session.id)?, ..Purge::default() },
            Target::Memory(memory) => Purge { records: vec![memory.id], ..Purge::default() },
        })
    }

    /// What purging a project would do. What only a guess has put in it stays, unless `guessed`.
    pub fn plan_project_purge(&self, project: &ProjectId, guessed: bool) -> Result<Purge> {
        let (mut members, mut spared) = self.store.membership().of_project(project)?;
        if guessed {
            members.sessions.append(&mut spared.sessions);
            members.records.append(&mut spared.records);
        }
        let is_excluded = self.access.hidden_projects().contains(project);
        let mut plan =
            self.plan_for(members, is_excluded.then(|| Exclusion::Project(project.clone())))?;
        let sessions = spared.sessions.iter().map(ToString::to_string);
        plan.still_held.guessed =
            sessions.chain(spared.records.iter().map(ToString::to_string)).collect();
        Ok(plan)
    }

    /// What purging all that an exclusion hides would do.
    pub fn plan_exclusion_purge(&self, exclusion: &Exclusion) -> Result<Purge> {
        if let Exclusion::Project(project) = exclusion
            && !project.is_path()
        {
            return self.plan_project_purge(project, false);
        }
        let hidden = Projects::new(self.workspace).covered_by(exclusion)?.access();
        self.plan_for(self.store.membership().hidden_from(&hidden)?, Some(exclusion.clone()))
    }

    fn plan_for(
        &self,
        Members { sessions, records }: Members,
        exclusion: Option<Exclusion>,
    ) -> Result<Purge> {
        self.survey_purge(Purge { sessions, records, exclusion, ..Purge::default() })
    }

    /// Runs `work` with an admission that knows only the exclusion of a plan, if it has one.
    fn under_exclusion<T>(
        &self,
        plan: &Purge,
        work: impl FnOnce(Admission<'_>) -> keepwell_store::Result<T>,
    ) -> Result<Option<T>> {
        let Some(exclusion) = &plan.exclusion else { return Ok(None) };
        let covered = Projects::new(self.workspace).covered_by(exclusion)?;
        Ok(Some(work(Admission::new(self.workspace.redactor(), &covered))?))
    }

    /// What applying today's redaction patterns to everything stored would do.
    pub fn plan_redaction(&self) -> Result<Purge> {
        self.survey_purge(Purge {
            words: Words::Secrets(self.workspace.redactor().clone()),
            ..Purge::default()
        })
    }

    /// What erasing one leaked value from everything would do. Only a salted hash of it is kept.
    pub fn plan_value_erasure(&self, value: &str) -> Result<Purge> {
        let known = self.store.tombstones().erased_values()?.into_iter().find(|it| it.is(value));
        let value = known.map_or_else(|| ErasedValue::of(value), Ok).map_err(Error::UnfitValue)?;
        let words = Words::Secrets(Redactor::default().erasing(vec![value]));
        let plan = self.survey_purge(Purge { words, value: Some(value), ..Purge::default() })?;
        // The store cuts it for its id, as it does on the other machines.
        Ok(Purge { words: Words::None, ..plan })
    }

    /// Carries out a plan. It cannot be undone.
    pub fn purge(&self, plan: &Purge, progress: &dyn Fn(Progress)) -> Result<()> {
        let _no_ingest = self.workspace.lock_ingest(progress)?;
        tracing::info!(sessions = plan.sessions.len(), records = plan.records.len(), "purging");
        self.store.erasure().purge(&plan.ids(), &plan.words)?;
        plan.value.iter().try_for_each(|value| self.store.tombstones().note_erased_here(value))?;
        self.under_exclusion(plan, |admission| self.store.withholding().erase(admission))?;
        self.sweep(progress)
    }

    /// Removes every trace of rows that were taken away, if any were since the last time.
    pub(crate) fn sweep(&self, progress: &dyn Fn(Progress)) -> Result<()> {
        self.store.erasure().replace_own_copies()?;
        if self.store.erasure().is_pending()? {
            let tombstones = serde_json::json!(self.store.tombstones().all()?);
            let folders = [self.home.path(), &BackupFolder::new(self.home).path()];
            for folder in folders.iter().filter(|folder| folder.is_dir()) {
                write_whole(&folder.join(TOMBSTONES), tombstones.to_string().as_bytes())?;
            }
            UsageLog::new(self.workspace).erase();
            Journals::new(self.home).erase()?;
            remove(&self.home.join(STAGING))?;
            remove(&self.home.join(BRIEFS))?;
            Search::new(self.workspace).rebuild(progress)?;
            crate::Findings::new(self.workspace).update()?;
            self.store.erasure().compact()?;
        }
        self.purge_backups()
    }

    /// Fills in what else a purge changes, and what it leaves.
    fn survey_purge(&self, mut plan: Purge) -> Result<Purge> {
        self.store.erasure().replace_own_copies()?;
        plan.censored_sessions = self.store.erasure().censor_archive(&plan.words, false)?;
        let readers = self.under_exclusion(&plan, |it| self.store.withholding().sessions(it))?;
        plan.censored_sessions.extend(readers.into_iter().flatten());
        plan.censored_sessions.sort();
        plan.censored_sessions.dedup();
        plan.censored_sessions.retain(|session| !plan.sessions.contains(session));
        plan.censored_records =
            self.store.erasure().amend_records(&plan.ids(), &plan.words, false)?;
        Ok(Purge { still_held: self.holders(&plan)?, ..plan })
    }
}
