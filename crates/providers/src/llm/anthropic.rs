//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::completion::{Completion, Stop};
use super::{Answer, Llm, Question, call, total};
use crate::service::Dialect;
use crate::{Result, Service};

/// The fields of Anthropic's `usage` that count tokens. The last counts those written.
pub(super) const USAGE: [&str; 4] =
    ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];

/// A model behind Anthropic's API.
pub struct Anthropic(pub Service);

impl Llm for Anthropic {
    fn ask(&self, question: &Question<'_>, room: u64) -> Result<Answer> {
        let body = json!({
            "model": self.0.model,
            "max_tokens": room,
            "system": question.instructions,
            "messages": [{"role": "user", "content": question.input}],
            "output_config": {"format": {"type": "json_schema", "schema": question.schema}},
        });
        let reply: Value = self.0.post(&call("/v1/messages", Dialect::Anthropic, room), &body)?;
        let blocks = reply["content"].as_array().into_iter().flatten();
        let text: String = blocks.filter_map(|block| block["text"].as_str()).collect();
        let stop = match reply["stop_reason"].as_str() {
            Some("max_tokens" | "model_context_window_exceeded") => Stop::Length,
            Some(reason @ ("refusal" | "schema_enforcement_failed")) => Stop::Declined(reason),
            _ => Stop::Finished,
        };
        let (read, written) = USAGE.split_at(USAGE.len() - 1);
        let (read, written) = (total(&reply["usage"], read), total(&reply["usage"], written));
        Completion { text: &text, stop, read, written }.answer(&self.0, question, room)
    }
}
