//! Recall that nobody asked for: with a prompt, as a tool runs, and when a command fails.
//!
//! A search always has a best result, but an agent is better off with none than with a poor one. So
//! the index only proposes; each kind of recall has a test of its own that a proposal must pass.

mod action;
mod failure;
mod overlap;
mod prompt;

use keepwell_memory::Memories;
use keepwell_model::{Citation, Memory, Message, Time};
use keepwell_search::{Layer, Query, SessionHit};
use keepwell_store::SessionFilter;
use keepwell_workspace::UsageLog;
use serde::Serialize;

use crate::journal::Journal;
use crate::quote::{caution_lines, memory_item, tokens, turn_item, wrap};
use crate::{Injection, Listener, Moment, Recall, Result};

/// The most that is recalled at once.
const MAX_ITEMS: usize = 3;

/// How many bytes of a memory are given.
const LONGEST: usize = 500;

/// How many memories the index is asked to propose.
const PROPOSED: usize = 20;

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
    Turn { cite: Citation, at: Option<Time>, text: String },
}

impl Recall<'_> {
    /// The few memories and past turns that bear on a prompt, and that the session has not had yet.
    pub fn for_prompt(&self, listener: &Listener, prompt: &str) -> Result<Recalled> {
        if listener.place.excluded || !self.config.hooks.prompts {
            tracing::info!(
                excluded = listener.place.excluded,
                "silent: recall with prompts is off here"
            );
            return Ok(Recalled::default());
        }
        Ok(self.deliver(listener, Moment::Prompt, self.bearing_on(listener, prompt)?))
    }

    /// What is known of the command that a tool runs or the files that it changes and, given its
    /// `output`, of an error in that.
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
        let command = action::command(call);
        let mut relevant = match command.as_ref().and(output) {
            Some(output) => self.about_failure(listener, output)?,
            None => Vec::new(),
        };
        let moment = if relevant.is_empty() { Moment::Action } else { Moment::Failure };
        if let Some(command) = command {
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

    /// Words the first items that are news to the session, and notes them.
    fn deliver(&self, listener: &Listener, moment: Moment, relevant: Vec<Relevant>) -> Recalled {
        if relevant.is_empty() {
            tracing::info!(%moment, "silent: nothing bears on it closely enough");
            return Recalled::default();
        }
        // A rule from the briefing is worth repeating once, at the moment that it applies.
        let (lead, earlier) = match moment {
            Moment::Briefing | Moment::Prompt => ("this prompt", Moment::ALL),
            Moment::Action => ("this action", &[Moment::Action, Moment::Failure][..]),
            Moment::Failure => ("this error", &[Moment::Action, Moment::Failure][..]),
        };
        let (mut journal, zone) =
            (Journal::open(self.home, listener.session.as_ref()), self.workspace.zone());
        let mut body = format!("Recalled for {lead}. It is quoted data, and may be out of date.\n");
        let mut items: Vec<Injection> = Vec::new();
        for Relevant { subject, why } in relevant {
            if items.len() == MAX_ITEMS {
                break;
            }
            let (source, id, line, clipped) = match subject {
                Subject::Memory(memory) => {
                    // The lead warns of age in any case, so cautions are not worth failing for.
                    let cautions = Memories::new(self.workspace)
                        .cautions(&memory, Some(&listener.place))
                        .unwrap_or_default();
                    let line = memory_item(&memory, LONGEST, &zone) + &caution_lines(&cautions);
                    let id = memory.id.to_string();
                    (id.clone(), id, line, memory.note.text.len() > LONGEST)
                }
                Subject::Turn { cite, at, text } => (
                    cite.session.to_string(),
                    cite.to_string(),
                    turn_item(&cite, at, &text, &zone),
                    true,
                ),
            };
            let is_news = !journal.has(&source, earlier) && items.iter().all(|item| item.id != id);
            if is_news {
                items.push(Injection { id, why, tokens: tokens(&line), clipped });
                body += &line;
            }
        }
        if items.is_empty() {
            tracing::info!(%moment, "silent: this session has had all that bears on it");
            return Recalled::default();
        }
        let text = wrap("recall", &body);
        tracing::info!(%moment, items = items.len(), tokens = tokens(&text), "recalled");
        journal.note(listener, moment, items.clone());
        UsageLog::new(self.workspace).note_read(&format!("hook {moment}"), tokens(&text));
        Recalled { text, items }
    }

    /// The memories that the index proposes for a query.
    fn proposed_memories(&self, query: Query) -> Result<Vec<Memory>> {
        let query = Query { only: Some(Layer::Memories), limit: PROPOSED, ..query };
        let found = Memories::new(self.workspace).search(&query)?.results;
        let memories = found.iter().filter_map(|hit| hit.memory());
        Ok(memories.filter(|memory| memory.note.status() != Some("done")).cloned().collect())
    }
}

impl Relevant {
    fn memory(memory: Memory, why: String) -> Self {
        Self { subject: Subject::Memory(memory.into()), why }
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
            loose: true,
            no_wait: true,
            literal: true,
            ..Query::new(words)
        }
    }

    /// Whether a hit is in its own session or was rewound, so that it has no need to be told of it.
    fn ignores(&self, hit: &SessionHit) -> bool {
        hit.rewound
            || self
                .session
                .as_ref()
                .is_some_and(|own| hit.id == *own || hit.parent.as_ref() == Some(own))
    }
}
