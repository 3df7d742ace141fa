//! The backends that have an API, each against replies in the shape that its server gives them.

use serde_json::{Value, json};

use super::{Answer, Anthropic, Llm, Ollama, OpenAi, Question, ROOM};
use crate::mock::{Mock, Reply};
use crate::{Error, Result, Service};

struct Backend {
    path: &'static str,
    new: fn(Service) -> Box<dyn Llm>,
    /// Its words for having finished, and for having reached a limit.
    stops: [&'static str; 2],
    /// A reply with a text, the reason why it stops, and the tokens read and written.
    reply: fn(&str, &str, [u64; 2]) -> Value,
}

const BACKENDS: [Backend; 3] = [
    Backend {
        path: "/v1/messages",
        new: |service| Box::new(Anthropic(service)),
        stops: ["end_turn", "max_tokens"],
        reply: |text, stop, [read, written]| {
            json!({
                "content": [{"type": "thinking", "thinking": "{hm}"}, {"type": "text", "text": text}],
                "stop_reason": stop,
                "usage": {"input_tokens": read, "cache_read_input_tokens": 0, "output_tokens": written},
            })
        },
    },
    Backend {
        path: "/api/chat",
        new: |service| Box::new(Ollama(service)),
        stops: ["stop", "length"],
        reply: |text, stop, [read, written]| {
            json!({
                "message": {"role": "assistant", "content": text},
                "done_reason": stop,
                "prompt_eval_count": read,
                "eval_count": written,
            })
        },
    },
    Backend {
        path: "/chat/completions",
        new: |service| Box::new(OpenAi(service)),
        stops: ["stop", "length"],
        reply: |text, stop, [read, written]| {
            json!({
                "choices": [{"finish_reason": stop, "message": {"content": text, "refusal": null}}],
                "usage": {"prompt_tokens": read, "completion_tokens": written},
            })
        },
    },
];

impl Backend {
    fn ask(&self, mock: &Mock) -> Result<Answer> {
        let schema = &json!({"title": "THE SHAPE"});
        let question = Question { instructions: "THE TASK", input: "THE DATA", schema };
        (self.new)(mock.service()).ask(&question, ROOM)
    }

    fn error(&self, text: &str, stop: &str, tokens: [u64; 2]) -> Error {
        self.ask(&Mock::answering([Reply::json(&(self.reply)(text, stop, tokens))])).unwrap_err()
    }
}

#[test]
fn every_backend_sends_the_question_and_reads_the_answer() {
    for backend @ Backend { path, stops, reply, .. } in &BACKENDS {
        let text = "<think>{hm}</think>```json\n{\"ok\": 1}\n```";
        let mock = Mock::answering([Reply::json(&reply(text, stops[0], [10, 2]))]);
        let answer = backend.ask(&mock).unwrap();
        assert_eq!(answer, Answer { value: json!({"ok": 1}), tokens: Some(12) }, "{path}");
        let request = &mock.requests()[0];
        assert_eq!(request.path, *path);
        assert!(request.headers.iter().any(|header| header.ends_with("test-key")), "{path}");
        for part in ["THE TASK", "THE DATA", "THE SHAPE", "test-model", ":4096"] {
            assert!(request.body.to_string().contains(part), "{path} lacks {part}");
        }
    }
}

#[test]
fn an_answer_that_is_not_json_or_is_declined_is_quoted() {
    for backend in &BACKENDS {
        let error = backend.error("} Please log in {", backend.stops[0], [10, 2]).to_string();
        assert!(error.ends_with("instead of JSON it said: } Please log in {"), "{error}");
    }
    for (backend, stop) in [(&BACKENDS[0], "refusal"), (&BACKENDS[2], "content_filter")] {
        let error = backend.error("{}", stop, [10, 2]).to_string();
        assert!(error.ends_with(&format!("it declined: {stop}")), "{error}");
    }
}

#[test]
fn a_full_answer_is_told_from_a_full_context() {
    for backend in &BACKENDS {
        let error = backend.error("", backend.stops[1], [10, ROOM]);
        assert!(matches!(error, Error::OutOfRoom { tokens: Some(4_106), .. }), "{error}");
        let error = backend.error("{", backend.stops[1], [233, 23]);
        assert!(matches!(error, Error::TooLong { tokens: 256, .. }), "{error}");
    }
}

#[test]
fn an_answer_to_a_prompt_that_was_cut_is_not_taken() {
    for backend in &BACKENDS {
        for read in [1, 4_096] {
            let error = backend.error("{}", backend.stops[0], [read, 2]).to_string();
            assert!(error.ends_with(&format!("the server cut it to {read} tokens")), "{error}");
        }
    }
}

#[test]
fn each_servers_words_for_a_long_prompt_are_known() {
    for message in [
        "prompt is too long: 200251 tokens > 200000 maximum",
        "the input length exceeds the context length",
        "This model's maximum context length is 8192 tokens.",
        "request (506 tokens) exceeds the available context size (256 tokens), try increasing it",
        "input (490 tokens) is too large to process. increase the physical batch size",
    ] {
        let reply = Reply::json(&json!({"error": {"message": message}})).status(400);
        let error = BACKENDS[2].ask(&Mock::answering([reply])).unwrap_err();
        assert!(matches!(error, Error::TooLong { tokens: 0, .. }), "{error}");
    }
}

#[test]
fn only_ollamas_own_chat_models_are_listed() {
    let models = json!([
        {"name": "all-minilm:latest", "details": {"family": "bert"}},
        {"name": "qwen3-embedding:4b", "details": {"family": "qwen3"}},
        {"name": "gpt-oss:120b-cloud", "remote_host": "https://ollama.example"},
        {"name": "qwen3:8b", "details": {"family": "qwen3"}},
    ]);
    let mock = Mock::answering([Reply::json(&json!({ "models": models })), Reply::bytes("<html>")]);
    assert_eq!(Ollama::chat_models(mock.url()), ["qwen3:8b"]);
    assert!(Ollama::chat_models(mock.url()).is_empty());
}

#[test]
fn a_service_that_refuses_openais_newer_fields_gets_the_older_ones() {
    let openai = &BACKENDS[2];
    let extra = json!({"object": "error", "message": {"detail": [
        {"type": "extra_forbidden", "loc": ["body", "max_completion_tokens"]}]}});
    let schema = json!({"error": {"message": "This response_format type is unavailable now"}});
    let refusals = [Reply::json(&extra).status(422), Reply::json(&schema).status(400)];
    let answer = Reply::json(&(openai.reply)("{}", "stop", [90, 5]));
    let mock = Mock::answering(refusals.clone().into_iter().chain([answer]));
    openai.ask(&mock).unwrap();
    let body = mock.requests().pop().unwrap().body;
    assert!(body["max_tokens"] == ROOM && body.get("max_completion_tokens").is_none(), "{body}");
    assert_eq!(body["response_format"]["type"], "json_object");
    assert!(body["messages"][0]["content"].as_str().unwrap().contains("THE SHAPE"));

    let stubborn = Mock::answering(refusals);
    assert!(matches!(openai.ask(&stubborn), Err(Error::Refused { .. })));
    assert_eq!(stubborn.requests().len(), 3);
}
