//! Checks of an installation, each with its mend.
//!
//! A concern keeps its check beside its own code, and lists it in [`CHECKS`].

use keepwell_model::named_enum;
use keepwell_store::private;
use schemars::JsonSchema;
use serde::Serialize;
use walkdir::WalkDir;

use crate::home::CONTENTS;
use crate::{Error, Failure, Home, Keepwell, Progress, Result};

/// Looks into one concern.
type Examination = fn(&Keepwell) -> Result<Vec<Check>>;

/// What is looked into once the store is open, each with the name that its failure goes by.
const CHECKS: &[(&str, Examination)] = &[
    ("store", integrity),
    ("permissions", permissions),
    ("editors", crate::ingest::examine),
    ("watcher", crate::watch::examine),
    ("index", crate::search::examine),
    ("prices", crate::prices::examine),
    ("models", crate::models::examine),
    (crate::capture::TASK, crate::capture::examine),
    (crate::events::TASK, crate::events::examine),
    (crate::sync::TASK, crate::sync::examine),
];

/// Mends one concern.
type Repair = fn(&Keepwell, &dyn Fn(Progress)) -> Result<()>;

/// The mends that lose nothing, download nothing and touch nothing outside the home, each under the
/// name of the finding that calls for it.
const REPAIRS: &[(&str, Repair)] = &[
    ("permissions", |keepwell, _| make_private(&keepwell.home)),
    ("index", |keepwell, progress| keepwell.rebuild_index(progress)),
    ("ingest", |keepwell, _| keepwell.ingest(Default::default(), &|_| {}).map(drop)),
];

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

/// One finding.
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
    pub mend: Option<String>,
}

impl Check {
    /// Finds that all is well.
    pub fn pass(name: &str, detail: impl Into<String>) -> Self {
        Self { name: name.into(), verdict: Verdict::Pass, detail: detail.into(), mend: None }
    }

    /// Finds that something could be better.
    pub fn warn(name: &str, detail: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { verdict: Verdict::Warn, ..Self::fail(name, detail, mend) }
    }

    /// Finds that something is broken.
    pub fn fail(name: &str, detail: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { verdict: Verdict::Fail, mend: Some(mend.into()), ..Self::pass(name, detail) }
    }

    pub(crate) fn failed_with(name: &str, error: &Error) -> Self {
        let mend = error.hint().map(Into::into);
        Self { verdict: Verdict::Fail, mend, ..Self::pass(name, error.to_string()) }
    }

    /// Whether the cause that it gives, after its first colon, is that of a failure.
    fn tells_of(&self, Failure { task, message, .. }: &Failure) -> bool {
        let is_same = self.detail.split_once(": ").is_some_and(|(_, why)| message.contains(why));
        self.name == *task && self.verdict != Verdict::Pass && is_same
    }
}

/// Runs every check that can be run, even if the settings are wrong or the store will not open.
pub fn diagnose(home: &Home) -> Vec<Check> {
    let mut checks = Vec::new();
    match Keepwell::open(home.clone()) {
        Ok(keepwell) => {
            for (name, examine) in CHECKS {
                checks.extend(
                    examine(&keepwell)
                        .unwrap_or_else(|error| vec![Check::failed_with(name, &error)]),
                );
            }
        }
        Err(error @ Error::Config { .. }) => checks.push(Check::failed_with("settings", &error)),
        Err(error) => checks.push(Check::failed_with("store", &error)),
    }
    let mut failures = home.failures();
    failures.retain(|it| !checks.iter().any(|check| check.tells_of(it)));
    checks.extend(failures.iter().map(|failure| {
        let detail = format!("last failed at {}: {}", failure.at, failure.message);
        Check::warn(&failure.task, detail, "remove the cause; this clears at its next success")
    }));
    checks
}

/// Makes those mends of `checks` that are safe to make unasked, and names them.
pub fn repair(
    home: &Home,
    checks: &[Check],
    progress: &dyn Fn(Progress),
) -> Result<Vec<&'static str>> {
    let is_due = |name| checks.iter().any(|it| it.name == name && it.verdict != Verdict::Pass);
    let mut made = Vec::new();
    for &(name, mend) in REPAIRS.iter().filter(|(name, _)| is_due(*name)) {
        mend(&Keepwell::open(home.clone())?, progress)?;
        home.clear_failure(name);
        made.push(name);
    }
    Ok(made)
}

fn make_private(home: &Home) -> Result<()> {
    let trees =
        CONTENTS.iter().flat_map(|name| WalkDir::new(home.join(name)).follow_root_links(false));
    let files = trees.flatten().filter(|file| !file.path_is_symlink()).map(|file| file.into_path());
    files
        .chain([home.path().to_owned()])
        .try_for_each(|path| private::restrict(&path).map_err(Error::on(path)))
}

fn integrity(keepwell: &Keepwell) -> Result<Vec<Check>> {
    let store = &keepwell.store;
    if let Some(fault) = store.faults()?.into_iter().next() {
        return Err(keepwell_store::Error::Damaged(fault).into());
    }
    store.set_meta("checked", &keepwell_model::Time::now().to_string())?;
    Ok(vec![Check::pass(
        "store",
        format!("{} is sound and can be written", store.path().display()),
    )])
}

fn permissions(keepwell: &Keepwell) -> Result<Vec<Check>> {
    let home = keepwell.home.path();
    let exposed = [home, keepwell.store.path()]
        .into_iter()
        .find(|path| path.metadata().is_ok_and(|file| private::is_exposed(&file)));
    Ok(vec![match exposed {
        None => Check::pass("permissions", "only you can read the store"),
        Some(path) => Check::warn(
            "permissions",
            format!("others may open {}", path.display()),
            "`keepwell doctor --fix`",
        ),
    }])
}
