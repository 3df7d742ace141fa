//! The usage log: what each way of reading it has served, and what was not found.
//!
//! Reads are logged in a file beside the store, so that a hook never waits for a writer. The log
//! stays on this machine, and `habits.record = false` stops it.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;

use keepwell_model::Time;
use keepwell_model::text::one_line;
use keepwell_store::private;
use serde::{Deserialize, Serialize};

use crate::{Config, Home};

/// The log, and what it was before it last began anew.
const LOGS: [&str; 2] = ["reads.jsonl", "reads.old.jsonl"];
const LOG_BYTES: u64 = 1 << 20;
const MISSES_LISTED: usize = 20;

/// What the log says. It covers every project.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Reads {
    /// Whether reads are being logged.
    pub recording: bool,
    /// When the log begins.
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

crate::room! {
/// The log of what was served.
UsageLog { home: Home, config: Config }
}

impl UsageLog<'_> {
    /// Logs that about so many tokens were served to an agent by one way of reading.
    pub fn note_read(&self, path: &str, tokens: usize) {
        self.log(Event::Read { path: path.into(), tokens });
    }

    /// Logs a search that found nothing.
    pub fn note_miss(&self, query: &str) {
        self.log(Event::Miss(one_line(&self.workspace.redactor().text(query), 200)));
    }

    /// Adds the log up.
    pub fn reads(&self) -> Reads {
        let mut reads = Reads { recording: self.config.habits.record, ..Reads::default() };
        let read = |name: &&str| fs::read_to_string(self.home.join(name)).ok();
        let log: String = LOGS.iter().rev().filter_map(read).collect();
        for (at, event) in log.lines().rev().filter_map(|line| serde_json::from_str(line).ok()) {
            reads.since = Some(at);
            match event {
                Event::Read { path, tokens } => {
                    let served = reads.served.entry(path).or_default();
                    served.times += 1;
                    served.tokens += tokens;
                }
                Event::Miss(query)
                    if reads.misses.len() < MISSES_LISTED && !reads.misses.contains(&query) =>
                {
                    reads.misses.push(query)
                }
                Event::Miss(_) => {}
            }
        }
        reads
    }

    /// Deletes the log, whose searches may hold what was purged.
    pub fn erase(&self) {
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
