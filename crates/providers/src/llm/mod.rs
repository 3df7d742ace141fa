//! Language models that answer one question with JSON of a given shape.

mod anthropic;
mod claude;
mod ollama;
mod openai;

use std::fmt::Display;
use std::time::Duration;

use serde_json::Value;

pub use self::anthropic::Anthropic;
pub use self::claude::ClaudeCode;
pub use self::ollama::Ollama;
pub use self::openai::OpenAi;
use crate::service::{Call, Dialect};
use crate::{Error, Result};

/// A local model on a laptop can need minutes for a long input.
const TIMEOUT: Duration = Duration::from_secs(300);

const ANSWER_BYTES: u64 = 1_000_000;
const ANSWER_TOKENS: u32 = 4_096;

/// A language model with no tools and no memory of earlier calls.
pub trait Llm {
    /// Asks once.
    fn ask(&self, question: &Question<'_>) -> Result<Answer>;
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

const fn call(path: &'static str, dialect: Dialect) -> Call {
    Call { path, timeout: TIMEOUT, answer_bytes: ANSWER_BYTES, dialect }
}

/// The sum of those of `fields` that `usage` has; none if it has none.
fn total(usage: &Value, fields: &[&str]) -> Option<u64> {
    fields.iter().filter_map(|&field| usage[field].as_u64()).reduce(u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Service;
    use crate::mock::{Mock, Reply};

    type Backend = (&'static str, fn(Service) -> Box<dyn Llm>, fn(&str) -> Value);

    /// Each HTTP backend's path, constructor, and reply holding a text at a cost of 12 tokens.
    const BACKENDS: [Backend; 3] = [
        (
            "/v1/messages",
            |service| Box::new(Anthropic(service)),
            |text| json!({"content": [{"type": "text", "text": text}], "usage": {"input_tokens": 10, "output_tokens": 2}}),
        ),
        (
            "/api/chat",
            |service| Box::new(Ollama(service)),
            |text| json!({"message": {"content": text}, "prompt_eval_count": 10, "eval_count": 2}),
        ),
        (
            "/chat/completions",
            |service| Box::new(OpenAi(service)),
            |text| json!({"choices": [{"message": {"content": text}}], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}),
        ),
    ];

    fn ask(llm: &dyn Llm) -> Result<Answer> {
        llm.ask(&Question {
            instructions: "THE TASK",
            input: "THE DATA",
            schema: &json!({"title": "THE SHAPE"}),
        })
    }

    #[test]
    fn every_backend_sends_the_question_and_reads_the_answer() {
        for (path, backend, reply) in BACKENDS {
            let mock = Mock::answering([Reply::json(&reply(
                "<think>{hm}</think>```json\n{\"ok\": 1}\n```",
            ))]);
            let answer = ask(&*backend(mock.service())).unwrap();
            assert_eq!(answer, Answer { value: json!({"ok": 1}), tokens: Some(12) }, "{path}");
            let request = &mock.requests()[0];
            assert_eq!(request.path, path);
            assert!(request.headers.iter().any(|header| header.ends_with("test-key")), "{path}");
            for part in ["THE TASK", "THE DATA", "THE SHAPE", "test-model"] {
                assert!(request.body.to_string().contains(part), "{path} lacks {part}");
            }
        }
    }

    #[test]
    fn every_backend_quotes_an_answer_that_is_not_json() {
        for (path, backend, reply) in BACKENDS {
            let mock = Mock::answering([Reply::json(&reply("} Please log in {"))]);
            let error = ask(&*backend(mock.service())).unwrap_err().to_string();
            assert!(
                error.ends_with("instead of JSON it said: } Please log in {"),
                "{path}: {error}"
            );
        }
    }
}
