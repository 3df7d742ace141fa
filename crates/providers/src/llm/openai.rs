//! OpenAI's Chat Completions API, which most other services copy.

use serde_json::{Value, json};

use super::{ANSWER_TOKENS, Answer, Llm, Question, call, total};
use crate::service::Dialect;
use crate::{Result, Service};

/// A model behind an OpenAI-compatible URL, which usually ends in `/v1`.
pub struct OpenAi(pub Service);

impl Llm for OpenAi {
    fn ask(&self, question: &Question<'_>) -> Result<Answer> {
        let body = json!({
            "model": self.0.model,
            "max_completion_tokens": ANSWER_TOKENS,
            "messages": [
                {"role": "system", "content": question.instructions},
                {"role": "user", "content": question.input},
            ],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": true, "schema": question.schema},
            },
        });
        let reply: Value = self.0.post(&call("/chat/completions", Dialect::Bearer), &body)?;
        let message = &reply["choices"][0]["message"];
        let text = message["content"].as_str().or(message["refusal"].as_str()).unwrap_or_default();
        Answer::from_text(
            &self.0,
            text,
            total(&reply["usage"], &["prompt_tokens", "completion_tokens"]),
        )
    }
}
