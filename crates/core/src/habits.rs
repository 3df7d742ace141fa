//! How memory is used: its growth, what each way of reading it has served, and what was not found.
//!
//! Reads are logged in a file beside the store, so that a hook never waits for a writer. The log
//! stays on this machine, and `habits.record = false` stops it.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;

use jiff::ToSpan;
use jiff::civil::Date;
use keepwell_model::Time;
use keepwell_model::text::one_line;
use keepwell_store::private;
use serde::{Deserialize, Serialize};

use crate::{Keepwell, MemoryFilter, Paging, Result};

/// The log, and what it was before it last began anew.
const LOGS: [&str; 2] = ["reads.jsonl", "reads.old.jsonl"];
const LOG_BYTES: u64 = 1 << 20;
const MISSES_LISTED: usize = 20;

/// Whether reads are logged.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct HabitsConfig {
    /// Whether to log the size of what is served, and the searches that find nothing.
    pub record: bool,
}

impl Default for HabitsConfig {
    fn default() -> Self {
        Self { record: true }
    }
}

/// How memory has been used.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Habits {
    /// How many memories are current.
    pub memories: usize,
    /// How many of those were first saved in each week, by its Monday.
    pub weeks: BTreeMap<Date, usize>,
    /// How many concern each subsystem.
    pub subsystems: BTreeMap<String, usize>,
    /// Whether reads are being logged.
    pub recording: bool,
    /// When the log begins. It covers every project.
    pub since: Option<Time>,
    /// What each way of reading has served.
    pub served: BTreeMap<String, Served>,
    /// The latest searches that found nothing, newest first.
    pub misses: Vec<String>,
}

/// What one way of reading has served.
#[derive(Debug, Clone, Copy, Default, Serialize)]
#[non_exhaustive]
pub struct Served {
    /// How often.
    pub times: usize,
    /// About how many tokens in all.
    pub tokens: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Event {
    Read { path: String, tokens: usize },
    Miss(String),
}

impl Keepwell {
    /// Logs that about so many tokens were served to an agent by one way of reading.
    pub fn note_read(&self, path: &str, tokens: usize) {
        self.log(Event::Read { path: path.into(), tokens });
    }

    /// Logs a search that found nothing.
    pub fn note_miss(&self, query: &str) {
        self.log(Event::Miss(one_line(&self.redactor.text(query), 200)));
    }

    /// How the memories that pass a filter have grown, and how the store has been read.
    pub fn habits(&self, filter: &MemoryFilter) -> Result<Habits> {
        let (memories, zone) = (self.memories(filter, Paging::ALL)?.results, self.zone());
        let mut habits = Habits {
            memories: memories.len(),
            recording: self.config.habits.record,
            ..Habits::default()
        };
        for memory in memories {
            let day = memory.created.local(&zone).date();
            let monday = day.saturating_sub(day.weekday().to_monday_zero_offset().days());
            *habits.weeks.entry(monday).or_default() += 1;
            *habits
                .subsystems
                .entry(memory.note.subsystem.unwrap_or_else(|| "general".into()))
                .or_default() += 1;
        }
        let log: String = LOGS
            .iter()
            .rev()
            .filter_map(|name| fs::read_to_string(self.home.join(name)).ok())
            .collect();
        for (at, event) in log.lines().rev().filter_map(|line| serde_json::from_str(line).ok()) {
            habits.since = Some(at);
            match event {
                Event::Read { path, tokens } => {
                    let served = habits.served.entry(path).or_default();
                    served.times += 1;
                    served.tokens += tokens;
                }
                Event::Miss(query)
                    if habits.misses.len() < MISSES_LISTED && !habits.misses.contains(&query) =>
                {
                    habits.misses.push(query)
                }
                Event::Miss(_) => {}
            }
        }
        Ok(habits)
    }

    /// Deletes the log, whose searches may hold what was purged.
    pub(crate) fn forget_reads(&self) {
        for name in LOGS {
            let _ = fs::remove_file(self.home.join(name));
        }
    }

    /// A read that cannot be logged is served all the same.
    fn log(&self, event: Event) {
        let [log, old] = LOGS.map(|name| self.home.join(name));
        let Some(Ok(mut file)) = self.config.habits.record.then(|| private::open(&log)) else {
            return;
        };
        let _ = file.write_all(format!("{}\n", serde_json::json!((Time::now(), event))).as_bytes());
        if file.metadata().is_ok_and(|file| file.len() > LOG_BYTES) {
            let _ = fs::rename(log, old);
        }
    }
}
