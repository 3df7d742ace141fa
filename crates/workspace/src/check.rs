//! What `doctor` finds of one concern. Each room checks its own.

use keepwell_model::{Coded, named_enum};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Failure;

named_enum! {
    /// How a check came out.
    pub enum Verdict as "verdict" {
        /// All is well.
        Pass = "pass",
        /// Keepwell works, but not as well as it could.
        Warn = "warn",
        /// Something is broken.
        Fail = "fail",
    }
}

/// The outcome of one check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Check {
    /// What was looked at.
    pub name: String,
    /// How it came out.
    pub verdict: Verdict,
    /// What was found.
    pub detail: String,
    /// What to do about it.
    pub fix: Option<String>,
    /// The code of the error behind it, if there is one.
    pub code: Option<String>,
}

impl Check {
    /// Finds that all is well.
    pub fn pass(name: &str, detail: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            verdict: Verdict::Pass,
            detail: detail.into(),
            fix: None,
            code: None,
        }
    }

    /// Finds that something could be better.
    pub fn warn(name: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { verdict: Verdict::Warn, ..Self::fail(name, detail, fix) }
    }

    /// Finds that something is broken.
    pub fn fail(name: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { verdict: Verdict::Fail, fix: Some(fix.into()), ..Self::pass(name, detail) }
    }

    /// Finds that something is broken, by the error that it gives.
    pub fn failed_with(name: &str, error: &dyn Coded) -> Self {
        let failed = Self {
            verdict: Verdict::Fail,
            fix: error.hint().map(Into::into),
            ..Self::pass(name, error.to_string())
        };
        failed.because(error.code())
    }

    /// The same, caused by an error with this code.
    #[must_use]
    pub fn because(self, code: impl Into<String>) -> Self {
        Self { code: Some(code.into()), ..self }
    }

    /// Whether it reports what a task last failed with.
    pub fn tells_of(&self, failure: &Failure) -> bool {
        self.name == failure.task && self.code.as_ref() == Some(&failure.code)
    }
}
