//! Capture: a language model reads what is new in a session, and what it learns becomes memories.
//!
//! Hooks only queue a session, and the worker queues those of editors that have no hooks. It reads
//! each from the archive, window by window, and notes how far it got, so a failure or the daily
//! cap delays the rest and loses nothing.

mod backfill;
mod extract;
mod offer;
mod window;

use std::path::Path;
use std::time::Duration;

use keepwell_model::text::one_line;
use keepwell_model::{Brief, Coded, SessionId, Time};
use keepwell_providers::Error as ProviderError;
use keepwell_store::private::Lock;
use keepwell_store::{Access, Queued, Session};
use keepwell_workspace::{Check, Endpoint, LlmBackend, Progress, Projects, Stage, Workspace};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::backfill::Backfill;
use self::extract::Source;
pub use self::offer::CaptureOffer;
use crate::{Capture, Error, LanguageModel, Result};

/// What capture's failures and checks go by.
pub const CAPTURE_TASK: &str = "capture";

const LOCK: &str = "capture.lock";

/// Where the number of memories that the user has not been told of is kept.
const UNANNOUNCED: &str = "captured";

/// Where the time at which capture was turned on is kept.
const SINCE: &str = "capture since";

/// How long a session must be quiet to count as idle. A failure waits as long for its next try.
const IDLE: Duration = Duration::from_secs(10 * 60);

/// How often the worker tries one window before it leaves that to the user.
const TRIES: u32 = 3;

/// How long a queued session may take to turn up in the archive.
const ARRIVAL: Duration = Duration::from_secs(24 * 3600);

/// Why a session has stopped for now.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pause {
    /// The agent has answered. The session is read once it has gone idle.
    Turn,
    /// It is being compacted, or has ended. It is read at once.
    End,
}

/// What a run of capture did.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Captured {
    /// How many windows the model read.
    pub windows: usize,
    /// The new memories.
    pub learned: Vec<Brief>,
    /// How many facts were known already.
    pub repeated: usize,
    /// How many memories were replaced.
    pub replaced: usize,
    /// How many facts were not borne out by their quote, were malformed or had been retired.
    pub dropped: usize,
    /// Whether the daily cap left something for another day.
    pub capped: bool,
}

/// How capture stands.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CaptureStatus {
    /// Whether it is on.
    pub enabled: bool,
    /// The language model, and where it is.
    pub model: String,
    /// How many sessions wait, failed ones included.
    pub waiting: usize,
    /// How many of them the worker has given up on.
    pub given_up: usize,
    /// Why one of them last failed.
    pub error: Option<String>,
    /// The tokens spent today.
    pub tokens_today: u64,
    /// The cap on those.
    pub daily_tokens: u64,
}

impl Capture<'_> {
    /// Turns capture on, with this language model or else with the one in the settings.
    pub fn enable(workspace: &mut Workspace, llm: Option<(LlmBackend, &Endpoint)>) -> Result<()> {
        llm.map(|(backend, endpoint)| LanguageModel::choose(workspace, backend, endpoint))
            .transpose()?;
        if !workspace.config().capture.enabled {
            Capture::new(workspace).begin_capturing()?;
        }
        Ok(workspace.set("capture.enabled", true)?)
    }

    /// Turns capture off. What is queued stays so, and is not read.
    pub fn disable(workspace: &mut Workspace) -> Result<()> {
        workspace.home().clear_failure(CAPTURE_TASK);
        Ok(workspace.set("capture.enabled", false)?)
    }

    /// Has the worker learn from the new part of a session, if capture is on.
    pub fn queue(&self, session: &SessionId, pause: Pause) -> Result<()> {
        if self.config.capture.enabled && !self.home.is_nested() {
            let wait = if pause == Pause::Turn { IDLE } else { Duration::ZERO };
            self.store.captures().queue(session, Time::now().after(wait), false)?;
        }
        Ok(())
    }

    /// Reads every queued session now, even those that are not idle yet or have failed too often.
    pub fn run(&self, progress: &dyn Fn(Progress)) -> Result<Captured> {
        self.require_capture()?;
        let _alone = Lock::wait(&self.home.join(LOCK))?;
        self.queue_grown()?;
        let captured = self.work_through(&self.store.captures().waiting()?, progress);
        match &captured {
            Ok(_) => self.home.clear_failure(CAPTURE_TASK),
            Err(error) => self.home.record_failure(CAPTURE_TASK, error)?,
        }
        captured
    }

    /// How capture stands.
    pub fn status(&self) -> Result<CaptureStatus> {
        let waiting = self.store.captures().waiting()?;
        Ok(CaptureStatus {
            enabled: self.config.capture.enabled,
            model: LanguageModel::new(self.workspace).describe(),
            waiting: waiting.len(),
            given_up: waiting.iter().filter(|queued| queued.tries >= TRIES).count(),
            error: waiting.into_iter().rev().find_map(|queued| queued.error),
            tokens_today: LanguageModel::new(self.workspace).tokens_today()?,
            daily_tokens: self.config.llm.daily_tokens.0,
        })
    }

    /// How many memories the worker has captured since this was last asked.
    pub fn take_captured_count(&self) -> Result<usize> {
        if self.unannounced()? == 0 {
            return Ok(0);
        }
        self.store.write(|| {
            let count = self.unannounced()?;
            self.store.set_meta(UNANNOUNCED, &0)?;
            Ok(count)
        })
    }

    fn unannounced(&self) -> keepwell_store::Result<usize> {
        Ok(self
            .store
            .meta::<String>(UNANNOUNCED)?
            .and_then(|count| count.parse().ok())
            .unwrap_or(0))
    }

    fn begin_capturing(&self) -> Result<()> {
        let log = self.store.events();
        log.advance(CAPTURE_TASK, log.last()?)?;
        Ok(self.store.set_meta(SINCE, &Time::now().to_string())?)
    }

    /// Queues the sessions that have grown while capture was on, if no hook has.
    fn queue_grown(&self) -> Result<()> {
        self.store.write(|| {
            let since = self.store.meta::<String>(SINCE)?.and_then(|since| since.parse().ok());
            // It may have been turned on in the settings alone.
            let Some(since) = since else { return self.begin_capturing() };
            let log = self.store.events();
            let after = log.follower(CAPTURE_TASK)?.position;
            self.store.captures().queue_grown(after, since, IDLE)?;
            Ok(log.advance(CAPTURE_TASK, log.last()?)?)
        })
    }

    /// The sessions that the worker should read now.
    pub fn due(&self) -> Result<Vec<Queued>> {
        let mut queue = self.store.captures().waiting()?;
        queue.retain(|queued| {
            self.config.capture.enabled && queued.tries < TRIES && queued.due <= Time::now()
        });
        Ok(queue)
    }

    fn require_capture(&self) -> Result<()> {
        self.config.capture.enabled.then_some(()).ok_or(Error::CaptureOff)
    }

    /// A failure is usually the backend's and would befall every session, so two in a row end a run.
    fn work_through(&self, queue: &[Queued], progress: &dyn Fn(Progress)) -> Result<Captured> {
        let (mut captured, mut failure, mut failing) = (Captured::default(), None, false);
        for (done, queued) in (0..).zip(queue) {
            progress(Progress { stage: Stage::Capturing, done, total: queue.len() as u64 });
            match self.read_queued(queued, &mut captured) {
                Ok(()) => failing = false,
                Err(Error::DailyCap(_)) => {
                    captured.capped = true;
                    break;
                }
                // No fault of the session's, so it costs none of its tries.
                Err(busy @ Error::Provider(ProviderError::Busy { .. })) => {
                    failure = Some(Error::Capture(self.redactor.text(&busy.to_string()).into()));
                    break;
                }
                Err(error) => {
                    let reason = one_line(&self.redactor.text(&error.to_string()), 400);
                    self.store.captures().fail(
                        &queued.session,
                        &self.workspace.admission().text(&reason),
                        Time::now().after(IDLE),
                    )?;
                    failure = Some(Error::Capture(reason));
                    if std::mem::replace(&mut failing, true) {
                        break;
                    }
                }
            }
        }
        if !captured.learned.is_empty() {
            self.store.write(|| {
                self.store.set_meta(UNANNOUNCED, &(self.unannounced()? + captured.learned.len()))
            })?;
        }
        failure.map_or(Ok(captured), Err)
    }

    fn read_queued(&self, queued: &Queued, captured: &mut Captured) -> Result<()> {
        let captures = self.store.captures();
        let session = self.store.sessions(self.access).get(&queued.session)?;
        let has_arrived = self.store.sessions(Access::ALL).get(&queued.session)?.is_some();
        if !has_arrived && Time::now().since(queued.due) < ARRIVAL {
            return Ok(());
        }
        if let Some(source) = session.map(|session| self.source(session)).transpose()?.flatten() {
            while let Some(mut window) =
                self.window(&source.session, captures.position(&queued.session)?)?
            {
                while let Err(error) = self.learn(&source, &window, captured) {
                    let is_too_long =
                        matches!(error, Error::Provider(ProviderError::TooLong { .. }));
                    if !(is_too_long && window.halve()) {
                        return Err(error);
                    }
                }
                captures.advance(&queued.session, window.last_turn())?;
                captured.windows += 1;
            }
        }
        Ok(captures.finish(queued)?)
    }

    /// A session as a source of facts: not if its project is unknown or excluded, and not a
    /// subagent, whose prompts no person wrote.
    fn source(&self, session: Session) -> Result<Option<Source>> {
        let (Some(cwd), Some(project), None) =
            (&session.cwd, session.project.clone(), &session.parent)
        else {
            return Ok(None);
        };
        let place = Projects::new(self.workspace).place(Path::new(cwd))?;
        Ok((!place.excluded).then_some(Source { session, place, project }))
    }
}

impl Capture<'_> {
    /// The worker's job. It fails for as long as a failed session waits, so that this stays on show.
    pub fn work(&self) -> Result<()> {
        if !self.config.capture.enabled {
            // What is said while it is off must not be sent once it is on again.
            if self.store.meta::<String>(SINCE)?.is_some_and(|since| !since.is_empty()) {
                self.store.set_meta(SINCE, &"")?;
            }
            return Ok(());
        }
        if let Some(_alone) = Lock::try_take(&self.home.join(LOCK))? {
            self.queue_grown()?;
            self.work_through(&self.due()?, &|_| {})?;
        }
        self.status()?.error.map_or(Ok(()), |reason| Err(Error::Capture(reason)))
    }
}

impl Capture<'_> {
    /// Looks into capture for `doctor`, without calling the model.
    pub fn examine(&self) -> Result<Vec<Check>> {
        let CaptureStatus { enabled, model, waiting, given_up, error, tokens_today, daily_tokens } =
            self.status()?;
        if !enabled {
            return Ok(vec![Check::pass(CAPTURE_TASK, "off")]);
        }
        LanguageModel::new(self.workspace).llm()?;
        Ok(vec![match error {
            None => Check::pass(
                CAPTURE_TASK,
                format!("{model}; {tokens_today} of {daily_tokens} tokens spent today"),
            ),
            Some(reason) => Check::warn(
                CAPTURE_TASK,
                format!("{waiting} waiting, {given_up} after {TRIES} tries: {reason}"),
                "remove the cause, then run `keepwell capture`",
            )
            .because(Error::Capture(reason).code()),
        }])
    }
}
