//! OpenAI's Chat Completions API, which most other services copy.

use serde_json::{Value, json};

use super::completion::{Completion, Stop};
use super::{Answer, Llm, Question, call};
use crate::service::Dialect;
use crate::{Result, Service};

/// A model behind an OpenAI-compatible URL, which usually ends in `/v1`.
pub struct OpenAi(pub Service);

impl Llm for OpenAi {
    fn ask(&self, question: &Question<'_>, room: u64) -> Result<Answer> {
        let body = json!({
            "model": self.0.model,
            "max_completion_tokens": room,
            "messages": [
                {"role": "system", "content": question.instructions},
                {"role": "user", "content": question.input},
            ],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": true, "schema": question.schema},
            },
        });
        let reply: Value = self.0.post(&call("/chat/completions", Dialect::Bearer, room), &body)?;
        let (choice, usage) = (&reply["choices"][0], &reply["usage"]);
        let stop = match (choice["finish_reason"].as_str(), choice["message"]["refusal"].as_str()) {
            (Some("length"), _) => Stop::Length,
            (_, Some(why)) if !why.is_empty() => Stop::Declined(why),
            (Some(why @ "content_filter"), _) => Stop::Declined(why),
            _ => Stop::Finished,
        };
        let completion = Completion {
            text: choice["message"]["content"].as_str().unwrap_or_default(),
            stop,
            read: usage["prompt_tokens"].as_u64(),
            written: usage["completion_tokens"].as_u64(),
        };
        completion.answer(&self.0, question, room)
    }
}
