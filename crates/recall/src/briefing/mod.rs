//! The briefing: what an agent is told as a session starts, in a fixed budget however large the store.
//!
//! The project's weightiest memories are sorted into sections, best first. Each section fills its
//! own share of the budget, and then they take what is left in turn. Only what goes in is read whole.

mod builder;
mod gather;
mod history;
mod rules_files;

use keepwell_model::{Kind, TaskStatus, named_enum};
use keepwell_store::MemoryFilter;
use keepwell_workspace::UsageLog;
use schemars::JsonSchema;
use serde::Serialize;

use self::builder::Builder;
use crate::journal::Journal;
use crate::{Error, Injection, Journals, Listener, Moment, Recall, Result};

/// The least budget that has room for the wrapper and one item.
const MIN_TOKENS: usize = 150;

/// The most that a hook gives: Claude Code and Codex cut what is over 10,000 bytes.
const MAX_TOKENS_IN_HOOKS: usize = 2_300;

/// What leaves a subagent's hook room for what bears on its task.
const MAX_TOKENS_FOR_SUBAGENTS: usize = MAX_TOKENS_IN_HOOKS - 600;

named_enum! {
    /// A part of the briefing, in the order they are given.
    pub enum Section as "section" {
        /// What the user has laid down.
        Rules = "rules",
        /// The rules that the repository has published.
        Repository = "repository",
        /// What the user has corrected in earlier sessions.
Corrections = "corrections",
/// The last handoff, or the end of the last session.
        Handoff = "handoff",
        /// What is still to do.
        Tasks = "tasks",
        /// The decisions that stand.
        Decisions = "decisions",
        /// The other memories that weigh most.
        Notes = "notes",
    }
}

impl Section {
    /// A number of its items in words, such as `1 rule`.
    pub fn count(self, number: usize) -> String {
        let name = if self == Self::Repository { "repository rules" } else { self.as_str() };
        format!("{number} {}", if number == 1 { name.trim_end_matches('s') } else { name })
    }
}

/// What an agent should know as it starts.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Briefing {
    /// The text for the agent. It is empty if there is nothing to tell.
    pub text: String,
    /// About what it costs.
    pub tokens: usize,
    /// What it could have cost.
    pub budget: usize,
    /// What is in it and what is not, for each section that had anything to offer.
    pub sections: Vec<Briefed>,
    /// The repository's files that could not be read as memories, and why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
}

/// One section of a briefing.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Briefed {
    /// Which.
    pub section: Section,
    /// What is in it.
    pub items: Vec<Injection>,
    /// How many memories were left out because they repeat one that is in, or a rules file.
    pub repeats: usize,
    /// How many did not fit. Of hundreds that differ only in age, the oldest are not counted.
    pub left_out: usize,
}

/// How things stand for an agent, in a few numbers.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct StatusLine {
    /// The memories that apply to it.
    pub memories: usize,
    /// The tasks that are not done.
    pub open_tasks: usize,
    /// How many things hooks have given its session.
    pub injected: usize,
    /// How many hooks and background jobs have failed, and not succeeded since.
    pub failures: usize,
}

impl Recall<'_> {
    /// The numbers for a status line.
    pub fn status_line(&self, listener: &Listener) -> Result<StatusLine> {
        let (memories, all) = (self.store.memories(self.access), listener.memories());
        let open = TaskStatus::ALL.iter().filter(|status| **status != TaskStatus::Done);
        let statuses = open.map(|status| status.as_str()).collect();
        let tasks = MemoryFilter { kind: Some(Kind::Task), statuses, ..all.clone() };
        let deliveries = listener
            .session
            .iter()
            .flat_map(|id| Journals::new(self.home).injected(&listener.place, Some(id)));
        Ok(StatusLine {
            memories: memories.count(&MemoryFilter { tasks: false, ..all })?,
            open_tasks: memories.count(&tasks)?,
            injected: deliveries.map(|delivery| delivery.items.len()).sum(),
            failures: self.home.failures().len(),
        })
    }

    /// The briefing for an agent, in at most `tokens` or else what the settings allow.
    pub fn briefing(&self, listener: &Listener, tokens: Option<usize>) -> Result<Briefing> {
        let budget = tokens.unwrap_or(self.config.briefing.tokens);
        if (1..MIN_TOKENS).contains(&budget) {
            return Err(Error::BudgetTooSmall {
                least_tokens: MIN_TOKENS.to_string(),
                budget: budget.to_string(),
            });
        }
        if budget == 0 || listener.place.excluded {
            return Ok(Briefing { budget, ..Briefing::default() });
        }
        self.store.read(|| {
            let mut gathered = self.gather(listener, budget)?;
            let skipped = std::mem::take(&mut gathered.skipped);
            Ok(Briefing {
                skipped,
                ..Builder::new(self.workspace, listener, gathered)?.fill(budget)?
            })
        })
    }

    /// The rules and corrections alone, for a subagent that starts.
    pub(crate) fn brief_subagent(&self, listener: &Listener) -> Result<Briefing> {
        let budget = self.config.briefing.tokens.min(MAX_TOKENS_FOR_SUBAGENTS);
        let mut journal = Journal::open(self.home, listener.session.as_ref());
        let claim = format!("briefing {}", listener.subagent.as_deref().unwrap_or_default());
        if budget < MIN_TOKENS || listener.place.excluded || journal.claim(&claim, "").is_some() {
            return Ok(Briefing::default());
        }
        let briefing = self.store.read(|| {
            let mut gathered = self.gather(listener, budget)?;
            gathered.sections.retain(|section, _| {
                matches!(section, Section::Rules | Section::Repository | Section::Corrections)
            });
            Builder::new(self.workspace, listener, gathered)?.fill(budget)
        })?;
        if !briefing.text.is_empty() {
            let items = briefing.sections.iter().flat_map(|section| section.items.clone());
            journal.note(listener, Moment::Briefing, items.collect());
            UsageLog::new(self.workspace).note_read("hook subagent", briefing.tokens);
        }
        Ok(briefing)
    }

    /// The briefing for a session that starts, noted so that recall does not repeat it.
    ///
    /// A client may reach a hook by two `route`s, such as its settings and a plugin. The second gets
    /// nothing.
    pub fn brief_session(&self, listener: &Listener, route: &str) -> Result<Briefing> {
        let tokens = self.config.briefing.tokens.min(MAX_TOKENS_IN_HOOKS);
        let briefing = self.briefing(listener, Some(tokens))?;
        let (tokens, excluded) = (briefing.tokens, listener.place.excluded);
        tracing::info!(tokens, excluded, "briefing");
        if briefing.text.is_empty() {
            return Ok(briefing);
        }
        let mut journal = Journal::open(self.home, listener.session.as_ref());
        if journal.claim("briefing", route).is_some_and(|first| first != route) {
            tracing::info!("silent: this session was briefed by another route");
            return Ok(Briefing::default());
        }
        let items = briefing.sections.iter().flat_map(|section| section.items.clone());
        journal.note(listener, Moment::Briefing, items.collect());
        UsageLog::new(self.workspace).note_read("hook briefing", briefing.tokens);
        Ok(briefing)
    }
}
