//! What admission goes by, and what it answers.

use std::ops::Deref;

use keepwell_model::{Invalid, ProjectId};

use crate::{Error, Result};

/// What the user has switched off.
pub trait Exclusions: Sync {
    /// Whether nothing is, so that no tool call need be looked at.
    fn is_empty(&self) -> bool;

    /// Whether a project is.
    fn covers_project(&self, project: &ProjectId) -> bool;

    /// Whether a file or folder is, given as a session that works in `cwd` would name it.
    fn covers_path(&self, cwd: &str, path: &str) -> Result<bool>;
}

/// A value that has passed admission.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Admitted<T>(pub(super) T);

impl<T> Admitted<T> {
    /// The value, which has to be admitted again before it is stored.
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> Deref for Admitted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Why something may not be stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// What has this id was purged.
    Purged(String),
    /// What is named here is excluded.
    Excluded(String),
    /// It breaks a limit.
    Invalid(Invalid),
}

/// What admission decided. An ingest counts a refusal and goes on; a save fails with it.
pub type Verdict<T> = std::result::Result<T, Refusal>;

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Purged(id) => Self::Purged(id),
            Refusal::Excluded(what) => Self::Excluded(what),
            Refusal::Invalid(why) => Self::Invalid(why),
        }
    }
}
