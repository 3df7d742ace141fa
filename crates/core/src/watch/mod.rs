//! Staying current: a process that ingests whenever an editor's files change.
//!
//! The watcher itself only looks at names, sizes and times. Each ingest is a child process, so that
//! all its memory returns to the system, and the store is closed in between.
//!
//! A watcher holds a lock for as long as it lives, and runs for as long as its record exists. So
//! stopping one takes no signal, and it ends by itself when its home is deleted.

mod control;
mod events;
mod service;

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Seek};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use keepwell_model::SkipKind;

pub use self::control::Watcher;
use self::events::{Events, Interest};
pub use self::service::ServicePlan;
use crate::{Coded, Error, Home, IngestOptions, Ingested, Keepwell, Result, Watching, Worker};

/// What the watcher's failures go by.
const TASK: &str = "watch";

/// How long a burst of writes is given to end.
const DEBOUNCE: Duration = Duration::from_millis(300);

/// The longest rest between ingests, which is otherwise four times as long as the last one took.
const LONGEST_REST: Duration = Duration::from_secs(5);

/// How often all is looked at anew, for what no event tells of, as on a network drive.
const SWEEP: Duration = Duration::from_secs(300);

/// The same after a failure, and while the system refuses to report on some folder.
const BLIND_SWEEP: Duration = Duration::from_secs(20);

/// How often a process that is being waited for is looked at.
const POLL: Duration = Duration::from_millis(25);

/// Why a watcher ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WatchEnd {
    /// It was told to.
    Stopped,
    /// Another binary has taken the place of its own, and should now be run instead.
    Replaced,
}

impl Watching<'_> {
    /// Runs `binary ingest` now and after every change, and tells `report` how each went.
    ///
    /// A failure of the first ingest is returned. Later ones are recorded and outlived. `url` is
    /// where this process serves, if it does.
    pub fn watch(
        &self,
        binary: &Path,
        options: IngestOptions,
        url: Option<&str>,
        report: &mut dyn FnMut(Result<Ingested>),
    ) -> Result<WatchEnd> {
        let _alone = self.become_watcher(binary, url)?;
        let mut watch =
            Watch { home: self.home, binary, events: Events::new(), seen: None, retry: false };
        let running = identity(binary);
        if let Some(first) = watch.round(options)? {
            report(Ok(first));
        }

        let (mut swept, mut rest, mut archived) = (Instant::now(), Duration::ZERO, true);
        loop {
            let blind = watch.seen.is_none() || watch.events.refusal().is_some();
            let period = if blind { BLIND_SWEEP } else { SWEEP };
            let rested = Instant::now() + rest;
            watch.events.wait(period.saturating_sub(swept.elapsed()));
            if !watch.pause(DEBOUNCE.max(rested.saturating_duration_since(Instant::now()))) {
                return Ok(WatchEnd::Stopped);
            }
            // A file that is missing or half copied is waited out; its next write is an event.
            if identity(binary) != running && works(binary) {
                return Ok(WatchEnd::Replaced);
            }
            if swept.elapsed() >= period {
                swept = Instant::now();
                watch.events = Events::new();
                watch.seen = watch.seen.filter(|_| !watch.retry);
                // Editors without hooks have nobody else to start the work that follows an ingest.
                let wanted = archived || Worker::new(self.home).has_work_due().unwrap_or(false);
                archived = wanted && self.home.wake_worker(binary).is_err();
            }
            let began = Instant::now();
            if let Some(outcome) = watch.round(IngestOptions::default()).transpose() {
                archived |= outcome.as_ref().is_ok_and(|ingested| ingested.turns > 0);
                report(outcome);
            }
            rest = (began.elapsed() * 4).min(LONGEST_REST);
        }
    }
}

struct Watch<'a> {
    home: &'a Home,
    binary: &'a Path,
    events: Events,
    /// The fingerprint of the files as the last ingest began, unless that failed.
    seen: Option<u64>,
    /// Whether the last ingest left something that may be readable later.
    retry: bool,
}

impl Watch<'_> {
    /// Ingests if anything has changed, and keeps the record of failures.
    fn round(&mut self, options: IngestOptions) -> Result<Option<Ingested>> {
        let outcome = self.ingest_changes(options);
        match &outcome {
            Ok(None) => {}
            Ok(Some(ingested)) => {
                self.retry = ingested.problems.iter().any(|it| it.kind == SkipKind::Unreadable);
            }
            Err(_) => self.seen = None,
        }
        let failure = outcome.as_ref().err().map(|error| (error.code(), error.to_string()));
        let failure = failure.or(self.events.refusal().map(|why| ("watch_refused", why)));
        match failure.filter(|_| Watching::new(self.home).wants_watcher()) {
            // A full disk, which may be the very failure, is no reason to stop watching.
            Some((code, why)) => drop(self.home.record_fault(TASK, code, &why)),
            None => self.home.clear_failure(TASK),
        }
        outcome
    }

    fn ingest_changes(&mut self, options: IngestOptions) -> Result<Option<Ingested>> {
        let mut interest = Interest::default();
        let fingerprint =
            Keepwell::open(self.home.clone()).and_then(|it| it.outlook(&mut interest));
        // These are followed even then, since they are how a failure is fixed or a watcher ended.
        let real = dunce::canonicalize(self.binary).ok();
        for path in
            [self.home.config_file(), Watching::new(self.home).watcher_record(), self.binary.into()]
                .into_iter()
                .chain(real)
        {
            interest.add(&path, 0);
        }
        self.events.follow(interest);
        let fingerprint = fingerprint?;
        if self.seen.replace(fingerprint) == Some(fingerprint) {
            return Ok(None);
        }
        let ingested = self.ingest(options)?;
        // It may have learned of new folders to work in, where some editors keep their history.
        if ingested.as_ref().is_none_or(|ingested| ingested.new_sessions > 0) {
            self.events.ring();
        }
        Ok(ingested)
    }

    /// Runs one ingest. It is cut short, which loses nothing, if the watcher is stopped.
    fn ingest(&self, options: IngestOptions) -> Result<Option<Ingested>> {
        let run = || {
            let scratch = || tempfile::tempfile_in(self.home.path());
            let (out, err) = (scratch()?, scratch()?);
            let mut command = keepwell_system::command(self.binary);
            command.args(["ingest", "--json", "--home"]).arg(self.home.path());
            command.args(options.full.then_some("--full"));
            command.stdin(Stdio::null()).stdout(out.try_clone()?).stderr(err.try_clone()?);
            let mut child = command.spawn()?;
            loop {
                if let Some(status) = child.try_wait()? {
                    return io::Result::Ok(Some((status, written(out)?, written(err)?)));
                }
                if !self.pause(POLL) {
                    child.kill()?;
                    return child.wait().map(|_| None);
                }
            }
        };
        let Some((status, out, err)) = run().map_err(Error::on(self.binary))? else {
            return Ok(None);
        };
        serde_json::from_str(&out).ok().filter(|_| status.success()).map(Some).ok_or_else(|| {
            let said = err.lines().find_map(|line| line.strip_prefix("error: "));
            Error::IngestFailed(
                said.map_or_else(|| format!("the ingest ended with {status}"), Into::into),
            )
        })
    }

    /// Lets time pass, and says whether to go on.
    fn pause(&self, duration: Duration) -> bool {
        let began = Instant::now();
        while Watching::new(self.home).wants_watcher() {
            if began.elapsed() >= duration {
                return true;
            }
            thread::sleep(POLL);
        }
        false
    }
}

impl Keepwell {
    /// Notes where a change would matter, and gives a number that changes when one has.
    fn outlook(&self, interest: &mut Interest) -> Result<u64> {
        let mut fingerprint = DefaultHasher::new();
        identity(&self.home().config_file()).hash(&mut fingerprint);
        let machine = self.editors().readers_machine()?;
        for survey in self.editors().survey(&machine)? {
            for (folder, depth) in &survey.scan.folders {
                interest.add(folder, *depth);
            }
            for source in &survey.scan.sources {
                (source.path(), source.measure()).hash(&mut fingerprint);
                source.paths().for_each(|path| interest.add(path, 0));
            }
        }
        Ok(fingerprint.finish())
    }
}

/// What tells a file from another that takes its place.
fn identity(path: &Path) -> Option<impl Hash + Eq + use<>> {
    let file = fs::metadata(path).ok()?;
    let times = [file.modified().ok(), file.created().ok()];
    Some((path.canonicalize().ok(), file.len(), times))
}

fn works(binary: &Path) -> bool {
    keepwell_system::command(binary)
        .arg("--version")
        .output()
        .is_ok_and(|output| output.status.success())
}

fn written(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
