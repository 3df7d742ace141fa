//! Ollama's chat API.

use std::time::Duration;

use serde_json::{Value, json};

use super::completion::{Completion, Stop};
use super::{Answer, Llm, Question, call};
use crate::service::Dialect;
use crate::{Result, Service, http};

/// The context that is asked for besides the answer's. Ollama's default is smaller than an input.
const PROMPT_TOKENS: u64 = 12_288;

/// A model served by Ollama.
pub struct Ollama(pub Service);

impl Ollama {
    /// The models that the server at `url` runs itself and that can chat, the newest first.
    /// There are none if no Ollama answers there at once.
    pub fn chat_models(url: &str) -> Vec<String> {
        let tags = http::agent(url, Duration::from_secs(1)).get(format!("{url}/api/tags")).call();
        let tags = tags.and_then(|mut response| response.body_mut().read_to_vec());
        let tags: Value = serde_json::from_slice(&tags.unwrap_or_default()).unwrap_or_default();
        let chats = |model: &Value| {
            let name = model["name"].as_str()?;
            let family = model["details"]["family"].as_str().unwrap_or_default();
            let embeds = name.contains("embed") || family.contains("bert");
            (!embeds && model["remote_host"].is_null()).then(|| name.to_owned())
        };
        tags["models"].as_array().into_iter().flatten().filter_map(chats).collect()
    }
}

impl Llm for Ollama {
    fn ask(&self, question: &Question<'_>, room: u64) -> Result<Answer> {
        let body = json!({
            "model": self.0.model,
            "messages": [
                {"role": "system", "content": question.instructions},
                {"role": "user", "content": question.input},
            ],
            "stream": false,
            "format": question.schema,
            // By default it drops what does not fit, before the answer and during it.
            "truncate": false,
            "shift": false,
            "options": {"num_ctx": PROMPT_TOKENS + room, "num_predict": room, "temperature": 0},
        });
        let reply: Value = self.0.post(&call("/api/chat", Dialect::Bearer, room), &body)?;
        let completion = Completion {
            text: reply["message"]["content"].as_str().unwrap_or_default(),
            stop: if reply["done_reason"] == "length" { Stop::Length } else { Stop::Finished },
            read: reply["prompt_eval_count"].as_u64(),
            written: reply["eval_count"].as_u64(),
        };
        completion.answer(&self.0, question, room)
    }
}
