//! Recall that nobody asked for: with a prompt, as a tool runs, and when a command fails.
//!
//! A search always has a best result, but an agent is better off with none than with a poor one. So
//! each kind of recall has a test of its own that a memory or a finding must pass.

mod action;
mod delivery;
mod findings;
mod overlap;
mod prompt;
mod subagent;

use keepwell_findings::{Failure, Topic, shell};
use keepwell_memory::Memories;
use keepwell_model::{Memory, Message};
use keepwell_search::{Layer, Query};
use keepwell_store::{SessionFilter, StoredFinding};
use serde::Serialize;

use crate::journal::Journal;
use crate::quote::wrap;
use crate::{Injection, Listener, Moment, Recall, Result};

/// How many memories the index is asked to propose.
const PROPOSED: usize = 20;

/// How many of the memories on a failure are given.
const MAX_MEMORIES_ON_FAILURE: usize = 2;

/// A session with fewer turns than this has hardly learned anything.
const TURNS_WORTH_A_NUDGE: u32 = 10;

const NUDGE: &str = "Before you stop: if this session taught you something that a later one would need, \
    such as a decision, a trap or a rule, save it with Keepwell's remember tool. If not, just stop.";

/// What came to mind. Usually it is nothing.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Recalled {
    /// The text for the agent.
    pub text: String,
    /// What is in it, and why.
    pub items: Vec<Injection>,
}

/// Something that passed its test.
struct Relevant {
    subject: Subject,
    why: String,
}

enum Subject {
    Memory(Box<Memory>),
    /// A finding, and the earlier one that it changes.
    Finding {
        finding: Box<StoredFinding>,
        earlier: Option<Box<StoredFinding>>,
    },
}

impl Recall<'_> {
    /// The few memories and findings that bear on what the user typed, and that the session has
    /// not had yet.
    pub fn for_prompt(&self, listener: &Listener, prompt: &str) -> Result<Recalled> {
        if listener.place.excluded || !self.config.hooks.prompts {
            tracing::info!(
                excluded = listener.place.excluded,
                "silent: recall with prompts is off here"
            );
            return Ok(Recalled::default());
        }
        let (relevant, topic) = self.bearing_on(listener, prompt)?;
        if let Some(topic) = topic {
            Journal::open(self.home, listener.session.as_ref()).note_topic(listener, topic);
        }
        Ok(self.deliver(listener, Moment::Prompt, relevant))
    }

    /// What is known of the command that a tool runs or the files that it reads or changes and,
    /// given its `output`, of a failure in that.
    pub fn for_tool(
        &self,
        listener: &Listener,
        call: &Message,
        output: Option<&str>,
    ) -> Result<Recalled> {
        if listener.place.excluded || !self.config.hooks.actions {
            tracing::info!(
                excluded = listener.place.excluded,
                "silent: recall with tools is off here"
            );
            return Ok(Recalled::default());
        }
        if let Some(task) = subagent::task(call).filter(|_| output.is_none()) {
            self.note_task(listener, &task)?;
            return Ok(Recalled::default());
        }
        let command = call.arguments().and_then(|arguments| shell::command_line(&arguments));
        let command = command.filter(|line| !shell::actions(line).is_empty());
        let mut relevant = match command.as_ref().zip(output) {
            Some((command, output)) => self.about_failure(listener, command, output)?,
            None => Vec::new(),
        };
        let moment = if relevant.is_empty() { Moment::Action } else { Moment::Failure };
        if let Some(command) = command {
            relevant.extend(self.correction_of_command(listener, &command)?);
            relevant.extend(self.about_command(listener, &command)?);
        }
        relevant.extend(self.about_files(listener, call)?);
        Ok(self.deliver(listener, moment, relevant))
    }

    /// The request to save what was learned, once, in a session of some length that has saved nothing.
    pub fn nudge(&self, listener: &Listener) -> Result<Option<String>> {
        let wanted = self.config.hooks.nudge && !listener.place.excluded;
        let Some(id) = listener.session.as_ref().filter(|_| wanted) else { return Ok(None) };
        let Some(session) = self.store.sessions(self.access).get(id)? else { return Ok(None) };
        let is_due = session.turns >= TURNS_WORTH_A_NUDGE
            && !self.store.messages(self.access).has_call(session.num, "remember")?
            && Journal::open(self.home, Some(id)).claim("nudge", "").is_none();
        Ok(is_due.then(|| wrap("nudge", NUDGE)))
    }

    /// What bears on a prompt or a task, and its topic if it has one.
    fn bearing_on(
        &self,
        listener: &Listener,
        prompt: &str,
    ) -> Result<(Vec<Relevant>, Option<Topic>)> {
        let mut relevant = self.memories_on(listener, &overlap::Topic::of(prompt))?;
        // The topic is kept in the journal, and the archive has its words redacted too.
        let prompt = self.redactor.text(prompt);
        let topic = Topic::of(&prompt);
        if let Some(topic) = &topic {
            relevant.extend(self.findings_on(listener, topic, &prompt)?);
        }
        Ok((relevant, topic))
    }

    fn about_failure(
        &self,
        listener: &Listener,
        command: &str,
        output: &str,
    ) -> Result<Vec<Relevant>> {
        // The archive has it redacted.
        let Some(failure) = Failure::of(command, &self.redactor.tool_text(output)) else {
            return Ok(Vec::new());
        };
        let mut relevant = self.memories_on(listener, &overlap::Topic::of(&failure.line))?;
        relevant.truncate(MAX_MEMORIES_ON_FAILURE);
        relevant.extend(self.fix_of(listener, &failure)?);
        Ok(relevant)
    }

    /// The memories that the index proposes for a query.
    fn proposed_memories(&self, query: Query) -> Result<Vec<Memory>> {
        let query = Query { only: Some(Layer::Memories), limit: PROPOSED, ..query };
        let found = Memories::new(self.workspace).rank(&query)?.results;
        let memories = found.iter().filter_map(|hit| hit.memory());
        Ok(memories.filter(|memory| memory.note.status() != Some("done")).cloned().collect())
    }
}

impl Relevant {
    fn memory(memory: Memory, why: String) -> Self {
        Self { subject: Subject::Memory(memory.into()), why }
    }

    fn finding(finding: StoredFinding, why: &str) -> Self {
        Self {
            subject: Subject::Finding { finding: finding.into(), earlier: None },
            why: why.into(),
        }
    }
}

impl Listener {
    /// A search by words that stays in its project, and waits for nothing.
    fn query(&self, words: &str) -> Query {
        Query {
            filter: SessionFilter {
                project: Some(self.place.project.clone()),
                ..SessionFilter::default()
            },
            agent: Some(self.agent.clone().unwrap_or_default()),
            place: Some(self.place.clone()),
            own_sessions: true,
            loose: true,
            no_wait: true,
            literal: true,
            ..Query::new(words)
        }
    }
}
