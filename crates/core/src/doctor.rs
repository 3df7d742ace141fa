//! Checks of an installation, each with its fix.
//!
//! A concern keeps its check beside its own code, and lists it in [`CHECKS`].

use keepwell_memory::CAPTURE_TASK;
use keepwell_store::private;
use keepwell_sync::SYNC_TASK;
use keepwell_workspace::CONTENTS;
use walkdir::WalkDir;

use crate::{
    Check, Damage, Error, Home, Installation, Keepwell, Progress, Restored, Result, Verdict,
    Watching,
};

/// Looks into one concern.
type Examination = fn(&Keepwell) -> Result<Vec<Check>>;

/// What is looked into once the store is open, each with the name that its failure goes by.
const CHECKS: &[(&str, Examination)] = &[
    ("store", integrity),
    ("permissions", permissions),
    ("editors", |keepwell| Ok(keepwell.editors().examine()?)),
    ("watcher", |keepwell| Watching::new(keepwell.home()).examine()),
    ("index", |keepwell| Ok(keepwell.index().examine()?)),
    ("prices", |keepwell| Ok(keepwell.prices().examine()?)),
    ("models", |keepwell| Ok(keepwell.models().examine()?)),
    (CAPTURE_TASK, |keepwell| Ok(keepwell.capture().examine()?)),
    (crate::events::TASK, |keepwell| keepwell.webhooks().examine()),
    (SYNC_TASK, |keepwell| Ok(keepwell.remote().examine()?)),
];

/// The codes of what a repair of the store can mend.
const DAMAGE: &[&str] = &[
    "store_damaged",
    "store_emptied",
    "store_replaced",
    "store_incomplete",
    "store_failed",
    "not_a_store",
];

/// Fixes one concern.
type Repair = fn(&Keepwell, &dyn Fn(Progress)) -> Result<()>;

/// The fixes that lose nothing, download nothing and touch nothing outside the home, each under the
/// name of the check that calls for it.
const REPAIRS: &[(&str, Repair)] = &[
    ("permissions", |keepwell, _| make_private(keepwell.home())),
    ("index", |keepwell, progress| Ok(keepwell.index().rebuild(progress)?)),
    ("ingest", |keepwell, _| keepwell.ingest(Default::default(), &|_| {}).map(drop)),
];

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
        Err(error @ Error::Workspace(keepwell_workspace::Error::Config { .. })) => {
            checks.push(Check::failed_with("settings", &error))
        }
        Err(error) => checks.push(Check::failed_with("store", &error)),
    }
    let mut failures = home.failures();
    failures.retain(|it| !checks.iter().any(|check| check.tells_of(it)));
    checks.extend(failures.iter().map(|failure| {
        let detail = format!("last failed at {}: {}", failure.at, failure.message);
        Check::warn(&failure.task, detail, "remove the cause; this clears at its next success")
            .because(&failure.code)
    }));
    checks
}

/// The fixes that were made.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Repaired {
    /// The names of the checks that called for them.
    pub fixed: Vec<&'static str>,
    /// What became of the store, if it was one of those.
    pub store: Option<Restored>,
}

/// Makes those fixes of `checks` that are safe to make unasked, and names them.
pub fn repair(
    home: &Home,
    checks: &[Check],
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Repaired> {
    let is_due = |name| checks.iter().any(|it| it.name == name && it.verdict != Verdict::Pass);
    let mut made = Vec::new();
    let is_damage =
        |check: &Check| check.code.as_deref().is_some_and(|code| DAMAGE.contains(&code));
    let store = checks.iter().any(|check| check.name == "store" && is_damage(check));
    let store = store.then(|| Installation::new(home).repair_store(progress)).transpose()?;
    if store.is_some() {
        made.push("store");
        let caused = home.failures().into_iter().filter(|it| DAMAGE.contains(&&*it.code));
        caused.for_each(|failure| home.clear_failure(&failure.task));
    }
    for &(name, fix) in REPAIRS.iter().filter(|(name, _)| is_due(*name)) {
        fix(&Keepwell::open(home.clone())?, progress)?;
        home.clear_failure(name);
        made.push(name);
    }
    Ok(Repaired { fixed: made, store })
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
    let store = &keepwell.workspace.store();
    let damage = store.integrity().damage()?;
    if !damage.is_empty() {
        return Err(keepwell_store::Error::Damaged(Damage::summary(&damage)).into());
    }
    let lost = store.integrity().losses()?;
    if !lost.is_empty() {
        let detail = format!("a repair found no copy of {}", Damage::summary(&lost));
        let fix = "`keepwell restore FILE` takes it from any backup, and `keepwell doctor --fix` looks again";
        return Ok(vec![Check::warn("store", detail, fix).because("store_incomplete")]);
    }
    store.set_meta("checked", &keepwell_model::Time::now().to_string())?;
    Ok(vec![Check::pass(
        "store",
        format!("{} is sound and can be written", store.path().display()),
    )])
}

fn permissions(keepwell: &Keepwell) -> Result<Vec<Check>> {
    let home = keepwell.home().path();
    let exposed = [home, keepwell.workspace.store().path()]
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
