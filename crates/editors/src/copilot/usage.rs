//! Counting Copilot CLI's tokens once, though its log tells of them up to three times.
//!
//! Newer versions record each request. Older ones give only each answer's output until a clean
//! exit writes running totals. Whatever is known is counted at once, since the exit may never come,
//! and a total then adds only what is still missing.

use std::collections::BTreeMap;
use std::mem;

use keepwell_model::{Request, Tokens};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Event;
use crate::support::json;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct UsageCounter {
    /// Whether this version records each request.
    itemised: bool,
    /// The totals at the last shutdown, by model.
    totals: BTreeMap<String, Tokens>,
    /// What has been counted since, by model.
    counted: BTreeMap<String, Tokens>,
}

impl UsageCounter {
    /// Reads a `session.usage_record`.
    pub(super) fn record(&mut self, event: &Event) -> Option<Request> {
        self.itemised = true;
        let usage = &event.data["usage"];
        self.count(event, json::said(&usage["model"]), tokens(usage))
    }

    /// Reads an `assistant.message`.
    pub(super) fn answer(&mut self, event: &Event, model: Option<&str>) -> Option<Request> {
        if self.itemised {
            return None;
        }
        let output = json::count(&event.data["outputTokens"]);
        self.count(event, model, Tokens { output, ..Tokens::default() })
    }

    /// Reads a `session.compaction_complete`, whose request is in no record and no total.
    ///
    /// A session that is known only by its totals is left as Copilot itself sums it up.
    pub(super) fn compaction(&self, event: &Event, model: Option<&str>) -> Option<Request> {
        let usage = &event.data["compactionTokensUsed"];
        let model = json::said(&usage["model"]).or(model);
        request(event, model, tokens(usage)).filter(|_| self.itemised)
    }

    /// Reads a `session.shutdown`.
    pub(super) fn shutdown(&mut self, event: &Event) -> Vec<Request> {
        let metrics = event.data["modelMetrics"].as_object().into_iter().flatten();
        let totals: BTreeMap<_, _> =
            metrics.map(|(model, metrics)| (model.clone(), tokens(&metrics["usage"]))).collect();
        if totals.is_empty() {
            return Vec::new();
        }
        // Older versions begin again at zero when a session is resumed.
        let went_on = self.totals.iter().all(|(model, earlier)| {
            totals.get(model).is_some_and(|now| now.total() >= earlier.total())
        });
        let earlier = mem::replace(&mut self.totals, totals);
        let counted = mem::take(&mut self.counted);
        let of =
            |all: &BTreeMap<String, Tokens>, model| all.get(model).copied().unwrap_or_default();
        // An answer may name no model, or `auto`.
        let unplaced = counted.iter().filter(|(model, _)| !self.totals.contains_key(*model));
        let mut unplaced: Tokens = unplaced.map(|(_, tokens)| *tokens).sum();

        let mut requests = Vec::new();
        for (model, &total) in &self.totals {
            let gained = if went_on { total.since(of(&earlier, model)) } else { total };
            let missing = gained.since(of(&counted, model));
            requests.extend(request(event, Some(model), missing.since(unplaced)));
            unplaced = unplaced.since(missing);
        }
        requests.iter_mut().for_each(|request| request.billing.summed = true);
        requests
    }

    fn count(&mut self, event: &Event, model: Option<&str>, tokens: Tokens) -> Option<Request> {
        *self.counted.entry(model.unwrap_or_default().into()).or_default() += tokens;
        request(event, model, tokens)
    }
}

fn request(event: &Event, model: Option<&str>, tokens: Tokens) -> Option<Request> {
    let key = format!("{}/{}/{}", event.id, event.timestamp, model.unwrap_or_default());
    (tokens.total() > 0).then(|| Request::new(key, json::time(&event.timestamp), model, tokens))
}

fn tokens(usage: &Value) -> Tokens {
    Tokens {
        input: json::count(&usage["inputTokens"]),
        output: json::count(&usage["outputTokens"]),
        cache_read: json::count(&usage["cacheReadTokens"]),
        cache_write: json::count(&usage["cacheWriteTokens"]),
        reasoning: json::count(&usage["reasoningTokens"]),
        ..Tokens::default()
    }
    .with_cache_taken_from_input()
}
