//! Running a hook so that it cannot hurt: whatever happens, it gives an answer in time.

use std::fmt::Display;
use std::io::Read;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use keepwell_core::{
    Asker, Briefing, Caller, Coded, Error, Home, Journals, Keepwell, Listener, Pause, Paused,
    Recalled, Result, Section, Suggestion, TeamProposal, quote,
};
use keepwell_model::SessionId;
use keepwell_model::text::one_line;
use serde_json::json;

use super::Input;
use super::reply::Reply;
use crate::clients::Client;
use crate::protocol::{Event, PROBE};

/// How long a hook waits for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_millis(100);

/// When a hook gives up: before its client does, so that the failure can be recorded.
const DEADLINE: Duration = Duration::from_secs(5);

/// One call of a hook.
#[derive(Debug, Clone)]
pub struct Call {
    /// Keepwell's folder.
    pub home: Home,
    /// The moment.
    pub event: Event,
    /// The client that the hook was wired into.
    pub client: &'static dyn Client,
    /// What tells this wiring from another that reaches the same client, such as its arguments.
    pub route: String,
}

impl Call {
    /// Reads the client's input, does the work and gives what to print. A failure is recorded.
    ///
    /// Work that is past its deadline is left running, so the caller should exit.
    pub fn answer(self, input: impl Read + Send + 'static) -> Option<String> {
        // Capture runs a client, whose hooks must not start it again.
        if self.home.is_nested() {
            tracing::info!("silent: Keepwell itself started this client");
            return self.silence();
        }
        let (sender, answer) = mpsc::channel();
        let call = self.clone();
        let started =
            thread::Builder::new().spawn(move || sender.send(call.read_and_answer(input)));
        let (code, fault) = match started.map(|_| answer.recv_timeout(DEADLINE)) {
            Ok(Ok(Ok(answer))) => return answer,
            Ok(Ok(Err(bad_input))) => ("bad_hook_input", bad_input.to_string()),
            Ok(Err(RecvTimeoutError::Timeout)) => {
                ("hook_timed_out", format!("it took over {DEADLINE:?}"))
            }
            Ok(Err(RecvTimeoutError::Disconnected)) => ("hook_crashed", "it crashed".into()),
            Err(no_thread) => ("no_threads", no_thread.to_string()),
        };
        self.record(code, &fault);
        self.silence()
    }

    fn silence(&self) -> Option<String> {
        self.client.dialect().silence(self.event).map(|answer| answer.to_string())
    }

    fn read_and_answer(&self, input: impl Read) -> Result<Option<String>, super::InputError> {
        let _hook =
            tracing::info_span!("hook", event = %self.event, client = self.client.id()).entered();
        let input = Input::read(self.client, self.home.machine(), input)?;
        if input.is_probe {
            let answer = match input.open(&self.home, BUSY_TIMEOUT) {
                Ok(_) => json!({PROBE: true}),
                Err(error) => error.to_string().into(),
            };
            return Ok(Some(answer.to_string()));
        }
        // An answer there may be dropped, and what it said would then be taken for told.
        if input.is_borrowed && input.client.hooks().iter().all(|hook| hook.event != self.event) {
            tracing::info!("silent: the client that borrows this hook is not listened to here");
            return Ok(None);
        }
        let mut reply = Reply::default();
        let fault = self.work(&input, &mut reply).err();
        match &fault {
            Some(fault) => self.record(fault.code(), fault),
            None => self.clear_failures(),
        }
        self.warn(&input, fault.map(|error| error.to_string()), &mut reply);
        tracing::info!(bytes = reply.context.as_ref().map_or(0, String::len), "answered");
        Ok(reply.render(self.event, &input))
    }

    /// What is put into `reply` is said even if a later step fails.
    fn work(&self, input: &Input, reply: &mut Reply) -> Result<()> {
        let keepwell = input.open(&self.home, BUSY_TIMEOUT).inspect_err(|error| {
            // It takes longer than a hook has. If no worker starts, the next command does it.
            if error.code() == "migration_due" {
                let _ = self.wake_worker();
            }
        })?;
        let mut listener = input.listener(&keepwell)?;
        if self.event == Event::SessionStart
            && let Ok(place) = keepwell.projects().follow(&listener.place)
        {
            // If the store is busy, the next save follows a changed remote.
            listener.place = place;
        }
        let shows_banner = keepwell.config().hooks.banner;
        let mut say = |text: String, banner: String| {
            if !text.is_empty() {
                *reply = Reply { context: Some(text), banner: shows_banner.then_some(banner) };
            }
        };
        let mut recall = |Recalled { text, items, .. }| {
            say(
                text,
                format!(
                    "Keepwell recalled {}; `keepwell context --injected` says why.",
                    items.len()
                ),
            );
        };
        match self.event {
            Event::SessionStart => {
                // A resumed or forked conversation still has its briefing.
                if !matches!(input.source.as_deref(), Some("resume" | "fork")) {
                    let briefing = keepwell.recall().brief_session(&listener, &self.route)?;
                    let banner = loaded(&briefing);
                    say(briefing.text, banner);
                    if let Some(first) = briefing.skipped.first().filter(|_| shows_banner) {
                        let warning = format!("Keepwell: {}.", first.replace(char::is_control, ""));
                        append(&mut reply.banner, " ", &warning);
                    }
                    // If the store is busy, the next session hears of them.
                    if let (true, Ok(captured @ 1..)) =
                        (shows_banner, keepwell.capture().take_captured_count())
                    {
                        let news = format!("New memories captured: {captured}.");
                        append(&mut reply.banner, " ", &news);
                    }
                    if !listener.place.excluded
                        && let asked =
                            keepwell.review().team_proposals(Some(&listener.place.project))?
                        && !asked.is_empty()
                    {
                        tell(input, reply, &TeamProposal::notice(asked.len()));
                    }
                    if shows_banner && reply.context.is_some() {
                        let offered =
                            keepwell.review().suggestions(Some(&listener.place.project))?;
                        if let Some(rule) = offered.first().filter(|rule| rule.times > 1) {
                            append(&mut reply.banner, " ", &offer(rule));
                        }
                    }
                }
                self.home.want_ingest()?;
                self.wake_worker()
            }
            Event::SubagentStart | Event::Prompt if self.is_second_route(input, &listener) => {
                tracing::info!("silent: another route answers this session");
                Ok(())
            }
            Event::SubagentStart => {
                // The user is not at a subagent's start, so there is no banner.
                listener.subagent.get_or_insert_default();
                let Recalled { text, .. } = keepwell.recall().for_subagent(&listener)?;
                reply.context = Some(text).filter(|text| !text.is_empty());
                Ok(())
            }
            Event::Prompt => {
                // Some clients run this hook before every request.
                if let Some(prompt) = &input.prompt {
                    recall(keepwell.recall().for_prompt(&listener, prompt)?);
                }
                Ok(keepwell.workspace().check_writable()?)
            }
            Event::PreTool | Event::PostTool => {
                if let Some(call) = &input.call {
                    recall(keepwell.recall().for_tool(&listener, call, input.output.as_deref())?);
                }
                Ok(())
            }
            Event::Stop | Event::PreCompact | Event::SessionEnd if listener.place.excluded => {
                Ok(())
            }
            Event::Stop | Event::PreCompact | Event::SessionEnd => {
                keepwell.note_pause(&Paused {
                    editor: input.client.id().into(),
                    session: input.session.clone(),
                    transcript: input.transcript.clone(),
                    pause: if self.event == Event::Stop { Pause::Turn } else { Pause::End },
                })?;
                self.wake_worker()?;
                if self.event == Event::Stop && !input.is_continued {
                    reply.context = keepwell.recall().nudge(&listener)?;
                }
                Ok(())
            }
        }
    }

    /// Whether a client that also runs others' hooks has had this event answered by another of them.
    fn is_second_route(&self, input: &Input, listener: &Listener) -> bool {
        let has_routes = !input.client.borrows_from().is_empty() && !listener.place.excluded;
        let session = listener.session.as_ref().filter(|_| has_routes);
        session.is_some_and(|id| !Journals::new(&self.home).claim(id, &self.task(), &self.route))
    }

    /// Tells of failures: at a start, of all that are news; at a prompt, of its own, once a session.
    fn warn(&self, input: &Input, fault: Option<String>, reply: &mut Reply) {
        if !matches!(self.event, Event::SessionStart | Event::Prompt) {
            return;
        }
        let session =
            input.session.clone().unwrap_or_else(|| SessionId::new(input.client.id(), "-"));
        let own = fault.filter(|fault| Journals::new(&self.home).is_news(&session, fault));
        let mut faults = Vec::from_iter(own.map(|fault| (self.task(), fault, false)));
        if self.event == Event::SessionStart {
            let unshown = self.home.unshown_failures().into_iter().rev();
            faults.extend(unshown.map(|failure| (failure.task, failure.message, failure.over)));
            faults.dedup_by(|a, b| a.1 == b.1);
            faults.sort_by_key(|&(.., over)| over);
        }
        let Some((task, fault, over)) = faults.first() else { return };
        let more = if faults.len() > 1 {
            format!(" (and {} more)", faults.len() - 1)
        } else {
            String::new()
        };
        let advice = if *over { "That is over now" } else { "Run `keepwell doctor`" };
        let warning = format!("Keepwell: {task} failed: {}{more}. {advice}.", one_line(fault, 200));
        tell(input, reply, &warning);
    }

    fn wake_worker(&self) -> Result<()> {
        Ok(self.home.wake_worker(&env::current_exe().map_err(Error::on("keepwell"))?)?)
    }

    fn task(&self) -> String {
        format!("hook {}", self.event)
    }

    fn record(&self, code: &str, fault: &dyn Display) {
        // Where this fails too, the warning in the session is all there is.
        let _ = self.home.record_fault(&self.task(), code, fault);
    }

    fn clear_failures(&self) {
        self.home.clear_failure(&self.task());
        // A hook whose arguments do not parse never succeeds, so a later start clears its failure.
        let is_told = |failure: &keepwell_core::Failure| failure.task == "hook" && failure.shown;
        if self.event == Event::SessionStart && self.home.failures().iter().any(is_told) {
            self.home.clear_failure("hook");
        }
    }
}

/// Says something to the user: in the banner, or where the client shows none, through the agent.
fn tell(input: &Input, reply: &mut Reply, news: &str) {
    if input.client.dialect().shows_banner() {
        append(&mut reply.banner, " ", news);
    } else {
        append(
            &mut reply.context,
            "\n",
            &quote::wrap("warning", &format!("Tell the user: {news}")),
        );
    }
}

impl Input {
    /// Opens the store for the agent that this is about.
    pub fn open(&self, home: &Home, timeout: Duration) -> Result<Keepwell> {
        Keepwell::open_for(home.clone(), Asker::Agent(Some(self.agent(home))), timeout)
    }

    fn agent(&self, home: &Home) -> String {
        Caller::of(home.machine(), None).agent.unwrap_or_else(|| self.client.id().into())
    }

    /// The agent that sent this. One that names no folder works where its hook was started, or in
    /// no project.
    pub fn listener(&self, keepwell: &Keepwell) -> Result<Listener> {
        let place = match &self.cwd {
            Some(folder) => keepwell.place(folder)?,
            None if self.client.starts_hooks_in_project() => keepwell.place(".".as_ref())?,
            None => keepwell.place_named(None)?,
        };
        Ok(Listener {
            place,
            agent: Some(self.agent(keepwell.home())),
            session: self.session.clone(),
            subagent: self.subagent.clone(),
        })
    }
}

fn append(said: &mut Option<String>, gap: &str, more: &str) {
    *said = Some(said.as_ref().map_or_else(|| more.into(), |said| format!("{said}{gap}{more}")));
}

fn offer(rule: &Suggestion) -> String {
    format!(
        "You have said \"{}\" in {} sessions; `keepwell memory review` makes it a rule.",
        one_line(&rule.text, 80).replace(char::is_control, ""),
        rule.times
    )
}

fn loaded(briefing: &Briefing) -> String {
    let sections = briefing.sections.iter().filter(|section| !section.items.is_empty());
    let counted = sections.map(|it| match (it.section, it.items.len()) {
        (Section::Handoff, _) => "where work stopped".into(),
        (section, count) => section.count(count),
    });
    format!("Keepwell loaded {} ({} tokens).", Vec::from_iter(counted).join(", "), briefing.tokens)
}
