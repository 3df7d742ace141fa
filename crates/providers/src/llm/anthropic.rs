//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{ANSWER_TOKENS, Answer, Llm, Question, call, total};
use crate::service::Dialect;
use crate::{Result, Service};

/// The fields of Anthropic's `usage` that count tokens.
pub(super) const USAGE: [&str; 4] =
    ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];

/// A model behind Anthropic's API.
pub struct Anthropic(pub Service);

impl Llm for Anthropic {
    fn ask(&self, question: &Question<'_>) -> Result<Answer> {
        let body = json!({
            "model": self.0.model,
            "max_tokens": ANSWER_TOKENS,
            "system": question.instructions,
            "messages": [{"role": "user", "content": question.input}],
            "output_config": {"format": {"type": "json_schema", "schema": question.schema}},
        });
        let reply: Value = self.0.post(&call("/v1/messages", Dialect::Anthropic), &body)?;
        let blocks = reply["content"].as_array().into_iter().flatten();
        let text: String = blocks.filter_map(|block| block["text"].as_str()).collect();
        Answer::from_text(&self.0, &text, total(&reply["usage"], &USAGE))
    }
}
