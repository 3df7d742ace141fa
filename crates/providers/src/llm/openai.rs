//! OpenAI's Chat Completions API, which most other services copy.

use serde_json::{Value, json};

use super::completion::{Completion, Stop};
use super::{Answer, Llm, Question, call};
use crate::service::Dialect;
use crate::{Error, Result, Service};

/// A model behind an OpenAI-compatible URL, which usually ends in `/v1`.
pub struct OpenAi(pub Service);

impl Llm for OpenAi {
    fn ask(&self, question: &Question<'_>, room: u64) -> Result<Answer> {
        let mut body = json!({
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
        let reply: Value = loop {
            match self.0.post(&call("/chat/completions", Dialect::Bearer, room), &body) {
                Err(Error::Refused { message, .. })
                    if use_older_field(&mut body, &message, question) => {}
                reply => break reply?,
            }
        };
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

/// Replaces the field that a refusal names by its predecessor, and says whether it did.
///
/// Mistral knows only `max_tokens`, and DeepSeek takes no schema.
fn use_older_field(body: &mut Value, refusal: &str, question: &Question<'_>) -> bool {
    const ROOM: &str = "max_completion_tokens";
    if refusal.contains(ROOM)
        && let Some(room) = body.as_object_mut().and_then(|fields| fields.remove(ROOM))
    {
        body["max_tokens"] = room;
    } else if refusal.contains("response_format")
        && body["response_format"]["type"] == "json_schema"
    {
        let Question { instructions, schema, .. } = question;
        body["response_format"] = json!({"type": "json_object"});
        body["messages"][0]["content"] =
            format!("{instructions}\n\nAnswer in JSON of this schema: {schema}").into();
    } else {
        return false;
    }
    true
}
