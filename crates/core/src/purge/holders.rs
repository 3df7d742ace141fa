//! Finding what a purge cannot reach, so that it can be named.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use keepwell_model::{RecordId, SessionId};
use keepwell_store::Store;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Purge, Words};
use crate::home::read_text;
use crate::{Keepwell, Result};

/// The places that a purge leaves as they are.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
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
    /// Exports that were written to a file.
    pub exports: Vec<PathBuf>,
    /// Obsidian vaults, until they are next written.
    pub vaults: Vec<PathBuf>,
}

impl Keepwell {
    pub(super) fn holders(&self, plan: &Purge) -> Result<Holders> {
        let erasure = self.store.erasure();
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
            held.memories.retain(|it| !plan.records.contains(it));
            held.memories.sort_unstable();
            held.memories.dedup();
        }
        if !plan.records.is_empty() || !plan.censored_records.is_empty() {
            held.vaults = self.places("vaults")?;
        }
        if !plan.is_empty() {
            held.exports = self.places("exports")?;
        }
        Ok(held)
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

    /// Files or folders outside the home that were written from it, and are still there.
    pub(crate) fn places(&self, kind: &str) -> Result<Vec<PathBuf>> {
        places(&self.store, kind)
    }

    /// Takes over the places that were written from another store of this home.
    pub(crate) fn inherit_places(&self, other: &Store) -> Result<()> {
        for kind in ["backups", "exports", "vaults"] {
            places(other, kind)?.iter().try_for_each(|place| self.note_place(kind, place))?;
        }
        Ok(())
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

fn places(store: &Store, kind: &str) -> Result<Vec<PathBuf>> {
    let listed = store.meta::<String>(kind)?.unwrap_or_default();
    let mut places: Vec<PathBuf> = serde_json::from_str(&listed).unwrap_or_default();
    places.retain(|place| place.exists());
    Ok(places)
}
