//! Finding what a purge cannot reach, so that it can be named.

use std::collections::BTreeSet;
use std::path::PathBuf;

use keepwell_model::{RecordId, SessionId};
use keepwell_workspace::{CopyKind, published_files, read_text};
use schemars::JsonSchema;
use serde::Serialize;

use super::Purge;
use crate::{Backups, Ingest, Purger, Result};

/// The places that a purge leaves as they are.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Holders {
    /// Forks, parents and other sessions that have some of the same words.
    pub sessions: Vec<SessionId>,
    /// Other memories that say the same.
    pub memories: Vec<RecordId>,
    /// The sessions and records that only a guess has put in the project.
    pub guessed: Vec<String>,
    /// The editors' own files.
    pub files: BTreeSet<PathBuf>,
    /// The files under `.keepwell/memory` in this machine's checkouts.
    pub published: BTreeSet<PathBuf>,
    /// Backups.
    pub backups: Vec<PathBuf>,
    /// Exports that were written to a file.
    pub exports: Vec<PathBuf>,
    /// Obsidian vaults, until they are next written.
    pub vaults: Vec<PathBuf>,
}

impl Purger<'_> {
    pub(super) fn holders(&self, plan: &Purge) -> Result<Holders> {
        let erasure = self.store.erasure();
        let touched = plan.censored_sessions.iter().map(ToString::to_string);
        let touched = touched.chain(plan.censored_records.iter().map(ToString::to_string));
        let mut held = Holders {
            backups: Backups::new(self.workspace)
                .holding(&touched.chain(plan.ids()).collect::<Vec<_>>())?,
            ..Holders::default()
        };
        if !plan.sessions.is_empty() {
            held.sessions = erasure.echoes(&plan.sessions)?;
        }
        let wordings = erasure.wordings(&plan.records)?;
        held.sessions.extend(erasure.sessions_holding(&wordings)?);
        held.sessions.retain(|it| !plan.sessions.contains(it));
        held.sessions.sort_unstable();
        held.sessions.dedup();
        // Where the archive has a reference to a memory, the editor's file has its words.
        let ids: Vec<_> = plan.records.iter().map(|id| id.short()).collect();
        let served = erasure.sessions_holding(&ids)?;
        for session in plan.sessions.iter().chain(&plan.censored_sessions).chain(&served) {
            let paths = erasure.paths(session)?.into_iter().map(PathBuf::from);
            held.files.extend(paths.filter(|path| path.exists()));
        }
        if !plan.sessions.is_empty() {
            held.files.extend(self.prompt_histories(&plan.sessions)?);
        }
        for text in &wordings {
            held.memories.extend(erasure.records_holding(text)?);
        }
        held.memories.retain(|it| !plan.records.contains(it));
        held.memories.sort_unstable();
        held.memories.dedup();
        if !plan.records.is_empty() || !plan.censored_records.is_empty() {
            held.published = self.published_copies(plan, &wordings)?;
            held.vaults = CopyKind::Vaults.places(self.store)?;
        }
        if !plan.is_empty() {
            held.exports = CopyKind::Exports.places(self.store)?;
        }
        Ok(held)
    }

    /// The repositories' files that are named after a record of the plan, or have its words.
    fn published_copies(&self, plan: &Purge, wordings: &[String]) -> Result<BTreeSet<PathBuf>> {
        let records = plan.records.iter().chain(&plan.censored_records);
        let endings: Vec<_> = records.map(|id| format!("{}.md", id.short())).collect();
        let is_copy = |path: &PathBuf| {
            let text = read_text(path).ok().flatten().unwrap_or_default().replace("\r\n", "\n");
            endings.iter().any(|it| path.to_string_lossy().ends_with(it.as_str()))
                || wordings.iter().any(|it| text.contains(it.as_str()))
        };
        let checkouts = self.store.checkouts().all()?;
        Ok(checkouts.iter().flat_map(|it| published_files(&it.path)).filter(is_copy).collect())
    }

    /// The files in which editors list the prompts of these sessions, beside their transcripts.
    fn prompt_histories(&self, sessions: &[SessionId]) -> Result<Vec<PathBuf>> {
        let machine = Ingest::new(self.workspace).readers_machine()?;
        let mut files = Vec::new();
        for survey in Ingest::new(self.workspace).survey(&machine)? {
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
}
