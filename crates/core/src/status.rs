//! What is in the store, and whether anything needs attention.

use std::path::PathBuf;

use keepwell_model::{HostId, Time};
use schemars::JsonSchema;
use serde::Serialize;
use walkdir::WalkDir;

use crate::{
    BackupFolder, CaptureStatus, Failure, Keepwell, ModelStatus, Problem, Result, SessionFilter,
    SyncStatus,
};

/// The state of a home.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Status {
    /// The folder.
    pub home: PathBuf,
    /// This installation.
    pub host: HostId,
    /// The size of all in the folder.
    pub bytes: u64,
    /// How many sessions are archived, subagents aside.
    pub sessions: usize,
    /// How many memories are current.
    pub memories: usize,
    /// How many projects are known.
    pub projects: usize,
    /// The projects and folders that are switched off.
    pub excluded: Vec<String>,
    /// Which models search has.
    pub models: ModelStatus,
    /// How capture stands.
    pub capture: CaptureStatus,
    /// How sync stands, if a remote is in use.
    pub sync: Option<SyncStatus>,
    /// When every editor was last looked through.
    pub last_ingest: Option<Time>,
    /// When the newest backup in the usual folder was made.
    pub last_backup: Option<Time>,
    /// What could not be read of editors' files.
    pub problems: Vec<Problem>,
    /// What has failed in the background.
    pub failures: Vec<Failure>,
}

impl Keepwell {
    /// The state of this home.
    pub fn status(&self) -> Result<Status> {
        let top_level = SessionFilter { top_level: true, ..Default::default() };
        let files = WalkDir::new(self.home().path()).into_iter().flatten();
        Ok(Status {
            home: self.home().path().to_owned(),
            host: self.workspace.store().host(),
            bytes: files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum(),
            sessions: self.workspace.store().sessions(self.workspace.access()).count(&top_level)?,
            memories: self
                .workspace
                .store()
                .memories(self.workspace.access())
                .count(&Default::default())?,
            projects: self.workspace.store().projects().all(self.workspace.access())?.len(),
            excluded: self.config().exclude.clone(),
            models: self.models().status(),
            capture: self.capture().status()?,
            sync: self.remote().status()?,
            last_ingest: self.editors().last_ingest(),
            last_backup: BackupFolder::new(self.home()).newest().map(|(made, _)| made),
            problems: self.editors().problems()?,
            failures: self.home().failures(),
        })
    }
}
