//! What each session has been told, and why. It keeps hooks from repeating themselves.
//!
//! A session has a small file outside the store, so that a hook never waits for a writer. It holds
//! ids, reasons and hashes of the prompts' words, and of the text only the few words that a reason
//! names.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, io};

use keepwell_findings::Topic;
use keepwell_model::{MemoryId, ProjectId, SessionId, Time, named_enum};
use keepwell_store::{StoredFinding, private};
use keepwell_workspace::{Home, Place};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Journals, Listener, Result};

const FOLDER: &str = "injected";

/// How long the journal of a silent session is kept.
const KEPT: Duration = Duration::from_secs(30 * 86_400);

named_enum! {
    /// When something is put before an agent.
    pub enum Moment as "moment" {
        /// At the start of a session.
        Briefing = "briefing",
        /// With a prompt.
        Prompt = "prompt",
        /// As it runs a command or changes a file.
        Action = "action",
        /// When a command has failed.
        Failure = "failure",
    }
}

/// One thing that is put before an agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Injection {
    /// A memory's id, or a citation.
    pub id: String,
    /// Why it was chosen.
    pub why: String,
    /// About what it costs.
    pub tokens: usize,
    /// Whether only a part of it is given.
    pub clipped: bool,
    /// The finding's id, if it is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<String>,
}

impl Injection {
    pub(crate) fn of_finding(
        finding: &StoredFinding,
        why: String,
        tokens: usize,
        clipped: bool,
    ) -> Self {
        Self {
            id: finding.cite.to_string(),
            why,
            tokens,
            clipped,
            finding: Some(finding.id.clone()),
        }
    }

    /// What tells it from other items. Several findings may cite one turn.
    pub(crate) fn name(&self) -> &str {
        self.finding.as_ref().unwrap_or(&self.id)
    }
}

/// What one hook put before an agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Delivery {
    /// When.
    pub at: Time,
    /// In which session.
    pub session: SessionId,
    /// To which of its subagents, if to one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
    /// In which project.
    pub project: ProjectId,
    /// On what occasion.
    pub moment: Moment,
    /// What.
    pub items: Vec<Injection>,
}

/// What was chosen for a subagent that is about to start.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Task {
    pub(crate) topic: Option<Topic>,
    pub(crate) picks: Vec<Pick>,
}

/// Something that was chosen, by its id.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Pick {
    Memory { id: MemoryId, why: String },
    Finding { id: String, earlier: Option<String>, why: String },
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Line {
    Delivery(Delivery),
    Claim {
        claim: String,
        by: String,
    },
    /// A [`Topic`], as JSON that is parsed only if it is the latest.
    Topic {
        topic: String,
        subagent: Option<String>,
    },
    Task {
        task: Task,
    },
}

/// The journal of one session. Other hooks of that session wait until it is dropped.
pub(crate) struct Journal {
    file: Option<File>,
    lines: Vec<Line>,
}

impl Journal {
    /// Without a session, or a home that can be written, nothing is remembered.
    pub(crate) fn open(home: &Home, session: Option<&SessionId>) -> Self {
        let open = |session| {
            private::create_dir(&home.join(FOLDER)).ok()?;
            let (mut file, mut text) = (private::open(&path(home, session)).ok()?, String::new());
            file.lock().and_then(|()| file.read_to_string(&mut text)).ok()?;
            Some(Self { file: Some(file), lines: parse(&text).collect() })
        };
        session.and_then(open).unwrap_or(Self { file: None, lines: Vec::new() })
    }

    /// Whether this agent was given all of the item with this name, at any of `moments`.
    pub(crate) fn has(&self, listener: &Listener, name: &str, moments: &[Moment]) -> bool {
        self.lines.iter().any(|line| {
            let Line::Delivery(Delivery { moment, items, subagent, .. }) = line else {
                return false;
            };
            let counts = |item: &Injection| !item.clipped || *moment != Moment::Briefing;
            *subagent == listener.subagent
                && moments.contains(moment)
                && items.iter().any(|item| item.name() == name && counts(item))
        })
    }

    /// Notes what an agent is now at work on.
    pub(crate) fn note_topic(&mut self, listener: &Listener, topic: Topic) {
        let topic = serde_json::json!(topic).to_string();
        self.append(Line::Topic { topic, subagent: listener.subagent.clone() });
    }

    /// What an agent is at work on, unless it has been given an outcome or a decision for that.
    pub(crate) fn open_topic(&self, listener: &Listener) -> Option<Topic> {
        for line in self.lines.iter().rev() {
            match line {
                Line::Topic { topic, subagent } if *subagent == listener.subagent => {
                    return serde_json::from_str(topic).ok();
                }
                Line::Delivery(it)
                    if it.subagent == listener.subagent
                        && it.moment != Moment::Failure
                        && it.items.iter().any(|item| item.finding.is_some() && !item.clipped) =>
                {
                    return None;
                }
                _ => {}
            }
        }
        Some(Topic::default())
    }

    pub(crate) fn note_task(&mut self, task: Task) {
        self.append(Line::Task { task });
    }

    /// The oldest task since the user's last prompt that no other subagent has taken.
    pub(crate) fn take_task(&mut self, listener: &Listener) -> Option<Task> {
        let is_prompt = |line: &Line| matches!(line, Line::Topic { subagent: None, .. });
        let start = self.lines.iter().rposition(is_prompt).unwrap_or(0);
        let by = listener.subagent.as_deref().unwrap_or_default();
        (start..self.lines.len()).find_map(|at| {
            let Line::Task { task } = &self.lines[at] else { return None };
            let task = task.clone();
            self.claim(&format!("task {at}"), by).is_none_or(|holder| holder == by).then_some(task)
        })
    }

    pub(crate) fn note(&mut self, listener: &Listener, moment: Moment, items: Vec<Injection>) {
        if let Some(session) = listener.session.clone().filter(|_| !items.is_empty()) {
            let project = listener.place.project.clone();
            self.append(Line::Delivery(Delivery {
                at: Time::now(),
                session,
                subagent: listener.subagent.clone(),
                project,
                moment,
                items,
            }));
        }
    }

    /// Who first claimed something in this session. If nobody has, it goes to `by`.
    pub(crate) fn claim(&mut self, what: &str, by: &str) -> Option<String> {
        let holder = self.lines.iter().find_map(|line| match line {
            Line::Claim { claim, by } if claim == what => Some(by.clone()),
            _ => None,
        });
        if holder.is_none() {
            self.append(Line::Claim { claim: what.into(), by: by.into() });
        }
        holder
    }

    fn append(&mut self, line: Line) {
        if let Some(file) = &mut self.file {
            // To say a thing twice is better than to fail the hook.
            let _ = file.write_all(format!("{}\n", serde_json::json!(line)).as_bytes());
        }
        self.lines.push(line);
    }
}

impl Journals<'_> {
    /// What hooks gave in every session that still has a journal.
    pub(crate) fn deliveries(&self) -> impl Iterator<Item = Delivery> + use<> {
        journals(self.home).into_iter().flat_map(|(_, path)| deliveries(path))
    }

    /// The same for one session.
    pub(crate) fn of_session(&self, session: &SessionId) -> Vec<Delivery> {
        deliveries(path(self.home, session))
    }

    /// Whether `what` falls to `by` in a session: it does if `by` was the first to claim it.
    pub fn claim(&self, session: &SessionId, what: &str, by: &str) -> bool {
        Journal::open(self.home, Some(session)).claim(what, by).is_none_or(|first| first == by)
    }

    /// Whether a session has yet to be given a warning, which the caller then must.
    pub fn is_news(&self, session: &SessionId, warning: &str) -> bool {
        let key =
            xxh3_64(format!("{}\n{session}\n{warning}", self.home.path().display()).as_bytes());
        let name = format!("keepwell-warned-{key:016x}");
        let mut journal = Journal::open(self.home, Some(session));
        if journal.file.is_some() {
            return journal.claim(&name, "").is_none();
        }
        // That the home cannot be written may be the very thing to warn of.
        let marked = File::create_new(env::temp_dir().join(name));
        !marked.is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists)
    }

    /// Removes the journals of sessions that have long been silent.
    pub fn sweep(&self) -> Result<()> {
        for (changed, path) in journals(self.home) {
            if Time::now().since(changed) > KEPT {
                fs::remove_file(&path).map_err(Error::on(path))?;
            }
        }
        Ok(())
    }

    /// Removes every journal, since a reason may name words that were purged.
    pub fn erase(&self) -> Result<()> {
        let remove = |(_, path)| fs::remove_file(&path).map_err(Error::on(&path));
        journals(self.home).into_iter().try_for_each(remove)
    }

    /// What hooks put before the agent in a session, or in the latest one at `place`.
    pub fn injected(&self, place: &Place, session: Option<&SessionId>) -> Vec<Delivery> {
        match session {
            Some(session) => self.of_session(session),
            None => {
                let latest_first = BTreeSet::from_iter(journals(self.home)).into_iter().rev();
                let mut sessions = latest_first.map(|(_, path)| deliveries(path));
                sessions
                    .find(|found| found.iter().any(|it| it.project == place.project))
                    .unwrap_or_default()
            }
        }
    }
}

fn deliveries(path: PathBuf) -> Vec<Delivery> {
    // On Windows, a file that a hook has locked cannot be read at all.
    let read = |file: File| file.lock_shared().and_then(|()| io::read_to_string(&file));
    let text = File::open(path).and_then(read).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn journals(home: &Home) -> Vec<(Time, PathBuf)> {
    let files = fs::read_dir(home.join(FOLDER)).into_iter().flatten().flatten();
    files
        .filter_map(|file| {
            Some((Time::from_system(file.metadata().ok()?.modified().ok()?)?, file.path()))
        })
        .collect()
}

/// A client chooses the id, so it is not trusted to be a file's name.
fn path(home: &Home, session: &SessionId) -> PathBuf {
    home.join(FOLDER).join(format!("{:016x}.jsonl", xxh3_64(session.as_str().as_bytes())))
}

fn parse(text: &str) -> impl Iterator<Item = Line> {
    text.lines().filter_map(|line| serde_json::from_str(line).ok())
}
