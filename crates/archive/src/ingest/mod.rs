//! Archiving: from editors' files to the store.
//!
//! A pass lists every editor's files, and reads those whose size or time has changed. Each stretch
//! of a file is stored in one transaction with how far the file has been read, so a pass can be
//! killed at any moment and the next takes up where it stopped. One pass runs at a time.

mod attachments;
mod intake;
mod log;
mod pass;
mod redact;
mod reread;
mod run;
pub(crate) mod survey;
pub(crate) mod unfinished;

use std::collections::HashMap;
use std::path::Path;

use keepwell_model::{SessionId, SkipKind, Time};
use keepwell_store::private::Lock;
use keepwell_store::{Access, Problem};
use keepwell_workspace::{Check, Progress, Projects, write_whole};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::pass::Changed;
use self::run::Run;
use self::survey::Survey;
use crate::{Ingest, Result};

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
    /// How many epochs began, because an editor had rewritten a session or its user had rewound it.
    pub epochs: usize,
    /// How many kept sources were parsed again.
    pub reread: usize,
    /// How many of those gave other turns than before.
    pub revised: usize,
    /// What could not be read.
    pub problems: Vec<Problem>,
    /// The sessions that gained turns.
    #[serde(skip)]
    pub grown: Vec<SessionId>,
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
        self.grown.extend(pass.grown);
    }
}

impl Ingest<'_> {
    /// Archives all that is new in every editor's files. The caller shows that it holds the lock.
    pub fn run(
        &self,
        _alone: &Lock,
        options: IngestOptions,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Ingested> {
        if options.full {
            self.store.sources(Access::ALL).outdate_all()?;
        }
        // First, or a file that is read whole would differ from its turns, and look rewritten.
        self.home.attempt("redaction", self.redact_outdated(progress))?;
        let (reread, revised) = self.reread_outdated(progress)?;
        self.store.archive().fold_old_saves()?;
        let mut ingested = Ingested { reread, revised, ..Default::default() };
        // A change of the exclusions has all files looked at again.
        Projects::new(self.workspace).apply_exclusions()?;
        let mut stamps = self.store.files().stamps()?;
        if options.full {
            stamps.clear();
        }
        // Some editors keep their history in project folders, which a pass may have just learned of.
        let mut machine = self.readers_machine()?;
        loop {
            let surveys = self.survey(&machine)?;
            let changed = changed(&surveys, &mut stamps);
            if !changed.is_empty() {
                if !options.full {
                    self.mark_unfinished(&changed)?;
                }
                ingested.add(
                    Run::new(self.workspace, &machine, options.full)?.read(changed, progress)?,
                );
                let wiser = self.readers_machine()?;
                if wiser.workdirs != machine.workdirs {
                    machine = wiser;
                    continue;
                }
            }
            ingested.problems.extend(surveys.iter().flat_map(Survey::problems));
            break;
        }
        self.mark_finished();
        let mut attached = self.archive_attachments(&machine, options.full)?;
        attached.grown.retain(|session| !ingested.grown.contains(session));
        ingested.add(Ingested { grown_sessions: attached.grown.len(), ..attached });
        self.home
            .attempt("redaction of repeats", self.sweep_repeats(self.store.repeats().unswept()?))?;
        ingested.problems = Problem::merged(ingested.problems);
        Projects::new(self.workspace).refile(&ingested.grown)?;
        let Ingested { files, turns, epochs, reread, .. } = ingested;
        tracing::info!(
            files,
            turns,
            epochs,
            reread,
            problems = ingested.problems.len(),
            "ingested"
        );
        write_whole(&self.home.join("ingested"), Time::now().to_string().as_bytes())?;
        Ok(ingested)
    }

    /// Archives one transcript and its subagents, unless they have over `most` bytes.
    pub fn archive_transcript(
        &self,
        _alone: &Lock,
        editor: &str,
        transcript: &Path,
        most: u64,
    ) -> Result<bool> {
        let editor = keepwell_workspace::editor(editor)?;
        if !self.editors().any(|chosen| chosen.id() == editor.id()) {
            return Ok(true);
        }
        // After an upgrade the kept sources come first, or the file would look like a rewrite.
        if most == u64::MAX {
            self.reread_outdated(&|_| {})?;
        } else if !self.outdated()?.is_empty() {
            return Ok(false);
        }
        let machine = self.readers_machine()?;
        let surveys = Vec::from_iter(self.survey_transcript(editor, transcript, &machine)?);
        if surveys.is_empty() {
            self.home.want_ingest()?;
        }
        Projects::new(self.workspace).apply_exclusions()?;
        let mut stamps = HashMap::new();
        for source in surveys.iter().flat_map(|survey| &survey.scan.sources) {
            let path = source.path().to_string_lossy().into_owned();
            stamps.extend(self.store.files().stamp(&path, "")?.map(|stamp| (path, stamp)));
        }
        let changed = changed(&surveys, &mut stamps);
        let fits = changed.iter().map(|it| it.bytes).sum::<u64>() <= most;
        if fits && !changed.is_empty() {
            let ingested = Run::new(self.workspace, &machine, false)?.read(changed, &|_| {})?;
            Projects::new(self.workspace).refile(&ingested.grown)?;
        }
        Ok(fits)
    }

    /// Does for the transcripts that hooks have archived what a hook has no time for.
    pub fn follow_hooks(&self, _alone: &Lock) -> Result<()> {
        self.archive_attachments(self.workspace.machine(), false)?;
        self.sweep_repeats(self.store.repeats().with_news()?)
    }

    /// When every editor was last looked through.
    pub fn last_ingest(&self) -> Option<Time> {
        std::fs::read_to_string(self.home.join("ingested")).ok()?.parse().ok()
    }

    /// What could not be read of the files that are still there.
    pub fn problems(&self) -> Result<Vec<Problem>> {
        let mut problems = self.store.files().problems()?;
        problems.retain(|problem| Path::new(&problem.path).exists());
        problems.extend(self.survey(&self.readers_machine()?)?.iter().flat_map(Survey::problems));
        Ok(Problem::merged(problems))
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

impl Ingest<'_> {
    /// Checks that each editor's files can be read.
    pub fn examine(&self) -> Result<Vec<Check>> {
        let (machine, problems) = (self.readers_machine()?, self.problems()?);
        let mut checks = Vec::new();
        for Survey { editor, scan } in self.survey(&machine)? {
            let mut own = problems.iter().filter(|problem| problem.editor == editor.id());
            let skipped: u64 = own.clone().map(|problem| problem.count).sum();
            match own.next() {
                Some(Problem { path, kind, detail, .. }) => {
                    let fix = match kind {
                        SkipKind::Unreadable => "make it readable, then run `keepwell ingest`",
                        SkipKind::Unsupported => "see this editor in docs/editors.md",
                        SkipKind::SchemaChanged | SkipKind::Unknown => {
                            "a newer Keepwell may read it"
                        }
                        SkipKind::Malformed | SkipKind::Oversized => {
                            "none is needed; the rest is archived"
                        }
                    };
                    checks.push(Check::warn(
                        editor.id(),
                        format!("{skipped} skipped, first {path}: {kind}: {detail}"),
                        fix,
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
        checks.extend(self.examine_unfinished());
        Ok(checks)
    }
}
