//! Which memories and findings could go into a briefing, in which section and in what order.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use keepwell_model::{Citation, Kind, Memory, Origin, TaskStatus, Time};
use keepwell_store::{MemorySummary, StoredFinding};
use keepwell_workspace::Published;

use super::Section;
use crate::{Listener, Recall, Result};

/// A handoff this old is given only if no session has come after it.
const HANDOFF_LASTS: Duration = Duration::from_secs(7 * 86_400);

/// How many of the open tasks are read to find the most urgent.
const TASKS_COMPARED: usize = 100;

/// No item costs less.
const MIN_ITEM_TOKENS: usize = 20;

/// How many more memories of each class are read than could fit, since some repeat others.
const SPARE: usize = 400;

/// Something that could go into a briefing.
pub(super) enum Candidate {
    Memory(MemorySummary),
    /// A memory from the repository's files.
    Published(Box<Memory>),
    /// A finding, in these words.
    Finding {
        finding: Box<StoredFinding>,
        text: String,
        why: String,
    },
    /// How the last session ended, before its findings are derived.
    Ending {
        cite: Citation,
        at: Option<Time>,
        text: String,
    },
}

/// The candidates of each section, best first.
#[derive(Default)]
pub(super) struct Gathered {
    pub(super) sections: BTreeMap<Section, VecDeque<Candidate>>,
    pub(super) skipped: Vec<String>,
}

impl Recall<'_> {
    pub(super) fn gather(&self, listener: &Listener, budget: usize) -> Result<Gathered> {
        let last = self.last_session(listener)?;
        let (mut gathered, mut tasks, mut handoffs) = (Gathered::default(), Vec::new(), Vec::new());
        gathered.add_published(self.workspace.published(&listener.place));
        for memory in self
            .store
            .memories(self.access)
            .summaries(&listener.memories(), SPARE + budget / MIN_ITEM_TOKENS)?
        {
            match section(&memory) {
                Section::Tasks if memory.is_closed => {}
                Section::Tasks => tasks.push(memory),
                Section::Handoff => handoffs.push(memory),
                section => gathered.add(section, [Candidate::Memory(memory)]),
            }
        }
        gathered
            .add(Section::Tasks, self.most_urgent_first(tasks)?.into_iter().map(Candidate::Memory));

        let handoff = handoffs.into_iter().max_by_key(|handoff| handoff.standing.updated);
        let written = handoff.as_ref().map(|handoff| handoff.standing.updated);
        let later = last.filter(|session| written.is_none() || session.started > written);
        let is_fresh = written.is_some_and(|at| Time::now().since(at) < HANDOFF_LASTS);
        gathered.add(
            Section::Handoff,
            handoff.filter(|_| is_fresh || later.is_none()).map(Candidate::Memory),
        );
        gathered.add(
            Section::Handoff,
            later.map(|session| self.ending(&session)).transpose()?.flatten(),
        );
        gathered.add(Section::Corrections, self.corrections(listener)?);
        gathered.add(Section::Decisions, self.decisions(listener)?);
        Ok(gathered)
    }

    fn most_urgent_first(&self, mut tasks: Vec<MemorySummary>) -> Result<Vec<MemorySummary>> {
        let mut urgency = BTreeMap::new();
        for summary in tasks.iter().take(TASKS_COMPARED) {
            let memory = self.store.memories(self.access).of_summary(summary)?;
            let task = memory.and_then(|it| it.note.task).unwrap_or_default();
            urgency.insert(summary.num, (task.status != TaskStatus::Active, task.priority));
        }
        tasks[..urgency.len()].sort_by_key(|summary| urgency[&summary.num]);
        Ok(tasks)
    }
}

impl Gathered {
    /// They have been reviewed, so they lead their sections. A file's time says nothing of its worth.
    fn add_published(&mut self, Published { mut memories, skipped, .. }: Published) {
        memories.sort_by_key(|it| std::cmp::Reverse((it.note.pinned, it.note.importance)));
        for memory in memories {
            let section = match memory.note.kind {
                _ if memory.note.binds() => Section::Repository,
                Kind::Decision => Section::Decisions,
                _ => Section::Notes,
            };
            self.add(section, [Candidate::Published(memory.into())]);
        }
        self.skipped = skipped;
    }

    fn add(&mut self, section: Section, candidates: impl IntoIterator<Item = Candidate>) {
        self.sections.entry(section).or_default().extend(candidates);
    }
}

/// Only what the user typed or accepted is a rule, whatever an agent calls its own notes.
fn section(memory: &MemorySummary) -> Section {
    let is_users = memory.origin == Origin::User;
    match memory.standing.kind {
        Kind::Task => Section::Tasks,
        Kind::Handoff => Section::Handoff,
        Kind::Convention | Kind::Preference if is_users => Section::Rules,
        _ if is_users && memory.standing.pinned => Section::Rules,
        Kind::Decision if !memory.is_closed => Section::Decisions,
        _ => Section::Notes,
    }
}
