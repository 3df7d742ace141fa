//! Archiving: from editors' files to the store.
//!
//! A pass lists every editor's files, and reads those whose size or time has changed. Each stretch
//! of a file is stored in one transaction with how far the file has been read, so a pass can be
//! killed at any moment and the next takes up where it stopped. One pass runs at a time.

mod intake;
mod log;
pub(crate) mod paused;
mod reread;
mod run;
pub(crate) mod survey;

use std::collections::HashMap;
use std::path::Path;

use keepwell_model::{Skip, SkipKind, Time, named_enum};
use keepwell_store::private::Lock;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::run::{Changed, Run};
use self::survey::Survey;
use crate::{Check, Keepwell, Problem, Result};

pub(crate) const LOCK: &str = "ingest.lock";

named_enum! {
    /// A part of a long operation.
    pub enum Stage as "stage" {
        /// Another ingest or sync is running.
        Waiting = "waiting",
        /// Kept sources are parsed again; counted in sources.
        Rereading = "rereading",
        /// Editors' files are read; counted in bytes.
        Reading = "reading",
        /// Turns and memories are made searchable; counted in those.
        Indexing = "indexing",
        /// Turns are given vectors; counted in turns.
        Embedding = "embedding",
        /// A model is downloaded; counted in bytes.
        Downloading = "downloading",
        /// Static vectors are made from a model; counted in word pieces.
        Distilling = "distilling",
        /// A language model reads sessions; counted in those.
        Capturing = "capturing",
        /// A remote's changes are taken in; counted in buckets.
        Receiving = "receiving",
        /// Revisions or sessions go to a remote; counted in those.
        Sending = "sending",
        /// The bodies of sessions come from a remote; counted in sessions.
        Fetching = "fetching",
    }
}

/// How far an operation has got with one stage.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// The stage.
    pub stage: Stage,
    /// How much of it is done.
    pub done: u64,
    /// How much there is.
    pub total: u64,
}

/// How an ingest is to go.
#[derive(Debug, Clone, Copy, Default)]
pub struct IngestOptions {
    /// Read every file and every kept source again, and rebuild the index.
    pub full: bool,
}

/// What an ingest did.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Ingested {
    /// How many files had changed.
    pub files: usize,
    /// Their size.
    pub bytes: u64,
    /// How many sessions are new to the archive, subagents aside.
    pub new_sessions: usize,
    /// How many subagents are.
    pub new_subagents: usize,
    /// How many that it had gained turns.
    pub grown_sessions: usize,
    /// How many turns are new.
    pub turns: usize,
    /// How many epochs began, because an editor had rewritten a session.
    pub epochs: usize,
    /// How many kept sources were parsed again.
    pub reread: usize,
    /// What could not be read.
    pub problems: Vec<Problem>,
}

impl Ingested {
    fn add(&mut self, pass: Self) {
        self.files += pass.files;
        self.bytes += pass.bytes;
        self.new_sessions += pass.new_sessions;
        self.new_subagents += pass.new_subagents;
        self.grown_sessions += pass.grown_sessions;
        self.turns += pass.turns;
        self.epochs += pass.epochs;
        self.problems.extend(pass.problems);
    }
}

impl Keepwell {
    /// Archives all that is new in every editor's files, and makes it searchable.
    pub fn ingest(
        &self,
        options: IngestOptions,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Ingested> {
        self.home.owner_only("archive its files")?;
        let _alone = self.lock_ingest(progress)?;
        // A sweep needs room for a second store. Nothing must go unarchived for want of that.
        match self.sweep(progress) {
            Ok(()) => self.home.clear_failure("purge"),
            Err(error) => self.home.record_failure("purge", &error)?,
        }
        if options.full {
            self.store.sources().outdate_all()?;
        }
        let mut ingested =
            Ingested { reread: self.reread_outdated(progress)?, ..Default::default() };
        let mut stamps = self.stamps()?;
        if options.full {
            stamps.clear();
        }
        // Some editors keep their history in project folders, which a pass may have just learned of.
        let mut machine = self.readers_machine()?;
        loop {
            let surveys = self.survey(&machine)?;
            let changed = changed(&surveys, &mut stamps);
            if !changed.is_empty() {
                ingested.add(Run::new(self, &machine, options.full)?.read(changed, progress)?);
                let wiser = self.readers_machine()?;
                if wiser.workdirs != machine.workdirs {
                    machine = wiser;
                    continue;
                }
            }
            ingested.problems.extend(surveys.iter().flat_map(Survey::problems));
            break;
        }
        ingested.problems = merged(ingested.problems);
        if options.full {
            self.rebuild_index(progress)?;
        } else {
            self.update_index(progress)?;
        }
        crate::home::write_whole(&self.home.join("ingested"), Time::now().to_string().as_bytes())?;
        Ok(ingested)
    }

    /// Waits until no ingest is running, and keeps any from starting.
    pub(crate) fn lock_ingest(&self, progress: &dyn Fn(Progress)) -> Result<Lock> {
        self.take_turn(LOCK, progress)
    }

    /// Takes one of the home's locks, and says so if that means waiting.
    pub(crate) fn take_turn(&self, lock: &str, progress: &dyn Fn(Progress)) -> Result<Lock> {
        if let Some(lock) = Lock::try_take(&self.home.join(lock))? {
            return Ok(lock);
        }
        progress(Progress { stage: Stage::Waiting, done: 0, total: 0 });
        Ok(Lock::wait(&self.home.join(lock))?)
    }

    /// Fails if nothing could be saved now. The writes of an ingest are short, and do not count.
    pub fn check_writable(&self) -> Result<()> {
        let is_ingesting = || Lock::is_held(&self.home.join(LOCK)).unwrap_or(false);
        match self.store.try_writing() {
            Err(keepwell_store::Error::Busy) if is_ingesting() => Ok(()),
            tried => Ok(tried?),
        }
    }

    /// When every editor was last looked through.
    pub fn last_ingest(&self) -> Option<Time> {
        std::fs::read_to_string(self.home.join("ingested")).ok()?.parse().ok()
    }

    /// How files looked when last read. A change of the exclusions has all looked at again.
    fn stamps(&self) -> Result<HashMap<String, u64>> {
        let exclusions = self.config.exclude.join("\n");
        if self.store.meta::<String>("exclusions")?.unwrap_or_default() != exclusions {
            self.store.write(|| {
                self.store.archive().reconsider()?;
                self.store.set_meta("exclusions", &exclusions)
            })?;
        }
        Ok(self.store.files().stamps()?)
    }

    /// What could not be read of the files that are still there.
    pub(crate) fn problems(&self) -> Result<Vec<Problem>> {
        let mut problems = self.store.files().problems()?;
        problems.retain(|problem| Path::new(&problem.path).exists());
        problems.extend(self.survey(&self.readers_machine()?)?.iter().flat_map(Survey::problems));
        Ok(merged(problems))
    }
}

/// The sources whose stamps differ from `stamps`, which is brought up to date.
fn changed<'a>(surveys: &'a [Survey<'_>], stamps: &mut HashMap<String, u64>) -> Vec<Changed<'a>> {
    let mut changed = Vec::new();
    for Survey { editor, scan } in surveys {
        for source in &scan.sources {
            let (stamp, bytes) = source.measure();
            if stamps.insert(source.path().to_string_lossy().into_owned(), stamp) != Some(stamp) {
                changed.push(Changed { editor: editor.id(), source, stamp, bytes });
            }
        }
    }
    changed
}

pub(crate) fn problem(editor: &str, path: &Path, skip: &Skip) -> Problem {
    Problem {
        editor: editor.into(),
        path: path.to_string_lossy().into_owned(),
        kind: skip.kind,
        detail: skip.detail.clone(),
        count: 1,
        line: skip.line,
    }
}

/// Problems with equal ones counted together, those that concern whole files first.
pub(crate) fn merged(mut problems: Vec<Problem>) -> Vec<Problem> {
    problems.sort_by_cached_key(|it| {
        (std::cmp::Reverse(it.kind), it.path.clone(), it.detail.clone(), it.line)
    });
    problems.dedup_by(|later, first| {
        let same =
            (&later.path, later.kind, &later.detail) == (&first.path, first.kind, &first.detail);
        first.count += if same { later.count } else { 0 };
        same
    });
    problems
}

/// Checks that each editor's files can be read.
pub(crate) fn examine(keepwell: &Keepwell) -> Result<Vec<Check>> {
    let (machine, problems) = (keepwell.readers_machine()?, keepwell.problems()?);
    let mut checks = Vec::new();
    for Survey { editor, scan } in keepwell.survey(&machine)? {
        let mut own = problems.iter().filter(|problem| problem.editor == editor.id());
        let skipped: u64 = own.clone().map(|problem| problem.count).sum();
        match own.next() {
            Some(Problem { path, kind, detail, .. }) => {
                let mend = match kind {
                    SkipKind::Unreadable => "make it readable, then run `keepwell ingest`",
                    SkipKind::Unsupported => "see this editor in docs/editors.md",
                    SkipKind::SchemaChanged | SkipKind::Unknown => "a newer Keepwell may read it",
                    SkipKind::Malformed | SkipKind::Oversized => {
                        "none is needed; the rest is archived"
                    }
                };
                checks.push(Check::warn(
                    editor.id(),
                    format!("{skipped} skipped, first {path}: {kind}: {detail}"),
                    mend,
                ));
            }
            None if scan.sources.is_empty() => {}
            None => checks
                .push(Check::pass(editor.id(), format!("files found: {}", scan.sources.len()))),
        }
    }
    if checks.is_empty() {
        checks.push(Check::warn(
            "editors",
            "no editor's sessions were found",
            "`keepwell discover` says where they were looked for",
        ));
    }
    Ok(checks)
}
