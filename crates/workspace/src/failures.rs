//! What went wrong where nobody was watching: in a hook, the worker or the watcher.
//!
//! Each task keeps its last failure in a small file of its own, outside the store, which may be
//! the very thing that failed. The task's next success ends it, but the file stays until
//! the user has been told.

use std::fmt::Display;
use std::fs;
use std::path::PathBuf;

use keepwell_model::text::one_line;
use keepwell_model::{Coded, Redactor, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Home, Result, write_whole};

/// The last failure of a task that runs unwatched.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Failure {
    /// The task, such as `ingest` or `hook stop`.
    pub task: String,
    /// The code of its error.
    #[serde(default)]
    pub code: String,
    /// What went wrong.
    pub message: String,
    /// When it last did.
    pub at: Time,
    /// How many times running.
    pub count: u64,
    /// Whether the user has been told.
    pub shown: bool,
    /// Whether the task has succeeded since.
    #[serde(default)]
    pub over: bool,
}

impl Home {
    /// Notes that `task` failed. The same failure again is counted, and is not news.
    pub fn record_failure(&self, task: &str, error: &dyn Coded) -> Result<()> {
        self.record_fault(task, error.code(), error)
    }

    /// The same for a fault that is no error of the library's, or is worded otherwise.
    pub fn record_fault(&self, task: &str, code: &str, message: &dyn Display) -> Result<()> {
        tracing::warn!(task, code, "failed");
        let message = one_line(&Redactor::default().text(&message.to_string()), 500);
        let same = read(self.failure_file(task)).filter(|last| last.message == message);
        let (count, shown) = same.map_or((0, false), |last| (last.count, last.shown));
        self.keep(&Failure {
            task: task.into(),
            code: code.into(),
            message,
            at: Time::now(),
            count: count + 1,
            shown,
            over: false,
        })
    }

    /// Notes how `task` went, and gives what it came to if it worked.
    pub fn attempt<T>(&self, task: &str, result: Result<T, impl Coded>) -> Result<Option<T>> {
        match &result {
            Ok(_) => self.clear_failure(task),
            Err(error) => self.record_failure(task, error)?,
        }
        Ok(result.ok())
    }

    /// Notes that `task` works again.
    pub fn clear_failure(&self, task: &str) {
        if let Some(failure) = read(self.failure_file(task)).filter(|failure| !failure.over) {
            // A success is not undone by failing to note it.
            let _ = self.keep(&Failure { over: true, ..failure });
        }
    }

    /// The last failure of each task that has not succeeded since, oldest first.
    pub fn failures(&self) -> Vec<Failure> {
        self.recorded_failures().into_iter().filter(|failure| !failure.over).collect()
    }

    /// The failures that the user has not been told of, which the caller now must.
    pub fn unshown_failures(&self) -> Vec<Failure> {
        let mut failures = self.recorded_failures();
        failures.retain(|failure| !failure.shown);
        for failure in &failures {
            // In a home that cannot be written, a warning is repeated rather than lost.
            let _ = self.keep(&Failure { shown: true, ..failure.clone() });
        }
        failures
    }

    fn recorded_failures(&self) -> Vec<Failure> {
        let files = fs::read_dir(self.join("failures")).into_iter().flatten().flatten();
        let mut failures: Vec<_> = files.filter_map(|file| read(file.path())).collect();
        failures.sort_by_key(|failure| failure.at);
        failures
    }

    fn keep(&self, failure: &Failure) -> Result<()> {
        let file = self.failure_file(&failure.task);
        if failure.shown && failure.over {
            return fs::remove_file(&file).map_err(Error::on(&file));
        }
        write_whole(&file, serde_json::json!(failure).to_string().as_bytes())
    }

    fn failure_file(&self, task: &str) -> PathBuf {
        let name = task.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        self.join("failures").join(name).with_extension("json")
    }
}

fn read(file: PathBuf) -> Option<Failure> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}
