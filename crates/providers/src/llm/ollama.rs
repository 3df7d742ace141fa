//! Ollama's chat API.

use serde_json::{Value, json};

use super::{ANSWER_TOKENS, Answer, Llm, Question, call, total};
use crate::service::Dialect;
use crate::{Result, Service};

/// Ollama's default context is smaller than an input, and it drops the excess silently.
const CONTEXT_TOKENS: u32 = 16_384;

/// A model served by Ollama.
pub struct Ollama(pub Service);

impl Llm for Ollama {
    fn ask(&self, question: &Question<'_>) -> Result<Answer> {
        let body = json!({
            "model": self.0.model,
            "messages": [
                {"role": "system", "content": question.instructions},
                {"role": "user", "content": question.input},
            ],
            "stream": false,
            "format": question.schema,
            "options": {"num_ctx": CONTEXT_TOKENS, "num_predict": ANSWER_TOKENS, "temperature": 0},
        });
        let reply: Value = self.0.post(&call("/api/chat", Dialect::Bearer), &body)?;
        let text = reply["message"]["content"].as_str().unwrap_or_default();
        Answer::from_text(&self.0, text, total(&reply, &["prompt_eval_count", "eval_count"]))
    }
}
