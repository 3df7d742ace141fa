//! Telling each response's usage once, from events that repeat it.
//!
//! A `token_count` event holds the thread's running total and is often written again unchanged.
//! Newer versions write a `token_usage_record` for the same response as well.

use keepwell_model::Tokens;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::support::json;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Counter {
    total: Option<Tokens>,
    /// The last response, while it has been reported in only one of the two ways.
    unpaired: Option<Report>,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Report {
    Record,
    Event(Tokens),
}

impl Counter {
    /// Whether an event has given the running total yet.
    pub(super) fn has_total(&self) -> bool {
        self.total.is_some()
    }

    /// What the response in a `token_usage_record` used, unless an event has told of it.
    pub(super) fn record(&mut self, usage: &Value) -> Option<Tokens> {
        let used = tokens(usage)?;
        let told = self.unpaired.take() == Some(Report::Event(used));
        self.unpaired = (!told).then_some(Report::Record);
        (!told).then_some(used)
    }

    /// What the response in a `token_count` used, unless it is known, and a mark of its figures
    /// that stays the same in a fork's copy.
    pub(super) fn event(&mut self, info: &Value) -> Option<(String, Tokens)> {
        let last = tokens(&info["last_token_usage"]);
        let before = self.total.unwrap_or_default();
        let total = tokens(&info["total_token_usage"]).or(last.map(|last| before + last))?;
        if self.total.replace(total) == Some(total) || self.unpaired.take() == Some(Report::Record)
        {
            return None;
        }
        let used = last.unwrap_or(total.since(before));
        self.unpaired = Some(Report::Event(used));
        let Tokens { input, cache_read, output, reasoning, .. } = total;
        Some((format!("{input}/{cache_read}/{output}/{reasoning}/{}", used.total()), used))
    }
}

fn tokens(usage: &Value) -> Option<Tokens> {
    let count = |name: &str| json::count(&usage[name]);
    let tokens = Tokens {
        input: count("input_tokens"),
        output: count("output_tokens"),
        cache_read: count("cached_input_tokens"),
        cache_write: count("cache_write_input_tokens"),
        cache_write_1h: 0,
        reasoning: count("reasoning_output_tokens"),
    };
    usage.is_object().then(|| tokens.with_cache_taken_from_input())
}
