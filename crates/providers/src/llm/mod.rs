//! Language models that answer one question with JSON of a given shape.

mod anthropic;
mod claude;
mod codex;
mod completion;
mod ollama;
mod openai;
mod program;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::time::Duration;

use serde_json::Value;

pub use self::anthropic::Anthropic;
pub use self::claude::ClaudeCode;
pub use self::codex::Codex;
pub use self::ollama::Ollama;
pub use self::openai::OpenAi;
pub use self::program::NESTED_VARIABLE;
use crate::service::{Call, Dialect};
use crate::{Error, Result};

/// The tokens that a model may write at first: enough for an answer, and within every model's limit.
pub const ROOM: u64 = 4_096;

/// The tokens that a model may write if it reasons before it answers.
pub const REASONING_ROOM: u64 = 25_000;

/// A local model on a laptop can need minutes for a long input.
const TIMEOUT: Duration = Duration::from_secs(300);

const MAX_WAIT: Duration = Duration::from_secs(60);
const ANSWER_BYTES: u64 = 1_000_000;

/// A language model with no tools and no memory of earlier calls.
pub trait Llm {
    /// Asks once, with `room` for so many tokens of thought and answer. A program picks its own.
    fn ask(&self, question: &Question<'_>, room: u64) -> Result<Answer>;
}

/// What a model is asked.
pub struct Question<'a> {
    /// The task.
    pub instructions: &'a str,
    /// The data to work on.
    pub input: &'a str,
    /// The JSON schema of the answer: an object whose properties are all required.
    pub schema: &'a Value,
}

/// What a model answered.
#[derive(Debug, PartialEq)]
pub struct Answer {
    /// A JSON object. Not every backend enforces the schema.
    pub value: Value,
    /// The tokens read and written, if the backend says.
    pub tokens: Option<u64>,
}

impl Answer {
    /// Reads the object in a reply, around which a model may have put a code fence or its thoughts.
    fn from_text(service: impl Display, text: &str, tokens: Option<u64>) -> Result<Self> {
        let reply = text.rsplit("</think>").next().unwrap_or(text);
        let object = reply.find('{').and_then(|start| reply.get(start..=reply.rfind('}')?));
        match object.map(serde_json::from_str) {
            Some(Ok(value)) => Ok(Self { value, tokens }),
            _ => Err(Error::unusable(service, format!("instead of JSON it said: {reply}"))),
        }
    }
}

fn call(path: &'static str, dialect: Dialect, room: u64) -> Call {
    let timeout = if room > ROOM { 4 * TIMEOUT } else { TIMEOUT };
    Call { path, timeout, max_wait: MAX_WAIT, answer_bytes: ANSWER_BYTES, dialect }
}

/// The sum of those of `fields` that `usage` has; none if it has none.
fn total(usage: &Value, fields: &[&str]) -> Option<u64> {
    fields.iter().filter_map(|&field| usage[field].as_u64()).reduce(u64::saturating_add)
}
