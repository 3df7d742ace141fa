//! Language models as they behave: limits, waits, the offer in `init`, and a real Ollama.

use std::fs;
use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::thread;
use std::time::Duration;

use keepwell_core::model::Time;
use keepwell_providers::llm::{Llm, Ollama, OpenAi, Question, ROOM};
use keepwell_providers::mock::{Mock, Reply, Request};
use keepwell_providers::{Error, Service};
use serde_json::{Value, json};

use crate::history::{prompt, strings};
use crate::rig::Client;
use crate::sandbox::{Sandbox, needs, succeeds};

/// Ollama's reply, with the reason why it stops and the tokens that it wrote.
fn says(text: &str, stop: &str, written: u64) -> Reply {
    Reply::json(&json!({"message": {"content": text}, "done_reason": stop, "eval_count": written}))
}

fn finds_nothing() -> Reply {
    says(r#"{"facts": [], "removals": []}"#, "stop", 10)
}

fn input(request: &Request) -> &str {
    request.body["messages"][1]["content"].as_str().unwrap()
}

/// A machine that has archived a session of today, with so many prompts.
fn with_session(prompts: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop", None);
    let lines: String = (0..prompts).map(|n| prompt(&shop, &format!("prompt-{n}"))).collect();
    sandbox.transcript("a", lines.replace("2026-03-01T09:30:00Z", &Time::now().to_string()));
    sandbox.run(&["ingest"]);
    sandbox
}

fn capturing(model: &Mock, prompts: usize) -> Sandbox {
    let sandbox = with_session(prompts);
    sandbox.run(&["capture", "enable", "ollama", "--model", "m", "--url", model.url()]);
    sandbox
}

const BACKFILL: [&str; 3] = ["capture", "--backfill", "--yes"];

#[test]
fn a_model_that_reasons_gets_more_room_and_its_first_try_is_counted() {
    let model = Mock::answering([says("", "length", 4_096), finds_nothing()]);
    let sandbox = capturing(&model, 1);
    assert_eq!(sandbox.json(&BACKFILL)["windows"], 1);
    assert_eq!(sandbox.json(&["capture", "status"])["tokens_today"], 4_106);

    sandbox.run_in("shop", &["remember", "Money is in cents"]);
    sandbox.run_in("shop", &["reflect", "--llm"]);
    let room = |request: &Request| request.body["options"]["num_predict"].as_u64().unwrap();
    assert_eq!(model.requests().iter().map(room).collect::<Vec<_>>(), [4_096, 25_000, 25_000]);
}

#[test]
fn a_model_that_never_finishes_is_named() {
    let model = Mock::answering([says("", "length", 4_096), says("", "length", 25_000)]);
    assert!(capturing(&model, 1).error(&BACKFILL).contains("not finished after 25000 tokens"));
}

#[test]
fn a_short_wait_is_sat_out_and_a_long_one_holds_for_every_command() {
    let busy = |wait| Reply::bytes("slow down").status(429).header("retry-after", wait);
    let model = Mock::answering([busy("0"), busy("3600"), finds_nothing()]);
    let sandbox = capturing(&model, 1);
    assert!(sandbox.error(&BACKFILL).contains("is busy for 3600 s"));
    for _ in 0..3 {
        assert!(sandbox.error(&["capture"]).contains("is busy"));
    }
    let status = sandbox.json(&["capture", "status"]);
    assert_eq!((&status["waiting"], &status["given_up"]), (&json!(1), &json!(0)));
    assert_eq!(model.requests().len(), 2);

    sandbox.run(&["config", "set", "llm.model", "another"]);
    assert_eq!(sandbox.json(&["capture"])["windows"], 1);
}

#[test]
fn what_is_too_long_for_the_context_is_sent_in_parts_and_none_of_it_is_lost() {
    let fits = |request: &Request| input(request).matches("prompt-").count() <= 2;
    let model =
        Mock::new(move |request| match fits(request) || request.body["truncate"] != false {
            true => finds_nothing(),
            false => Reply::json(&json!({"error": "the input length exceeds the context length"}))
                .status(400),
        });
    let sandbox = capturing(&model, 5);
    sandbox.run(&BACKFILL);
    for n in 0..5 {
        sandbox.run_in("shop", &["remember", &format!("prompt-{n}"), "--kind", "history"]);
    }
    assert_eq!(sandbox.json_in("shop", &["reflect", "--llm"])["fallback"], Value::Null);

    let requests = model.requests();
    let read: String = requests.iter().filter(|it| fits(it)).map(input).collect();
    for n in 0..5 {
        assert_eq!(read.matches(&format!("prompt-{n}")).count(), 2, "{read}");
    }
}

#[test]
fn a_model_that_writes_minus_one_for_none_is_understood() {
    let answer = json!({
        "facts": [{"text": "The port is 80", "quote": "the port is eighty", "turn": -1}],
        "replaced": [-1],
        "removals": [{"note": 1, "reason": "merge", "other": -1}],
    });
    let model = Mock::answering([says(&answer.to_string(), "stop", 10)]);
    let sandbox = capturing(&model, 0);
    sandbox.transcript("b", prompt(sandbox.home.join("shop"), "Note that the port is eighty"));
    sandbox.run(&["ingest"]);
    assert_eq!(strings(&sandbox.json(&BACKFILL)["learned"], "text"), ["The port is 80"]);
    sandbox.run_in("shop", &["remember", "The port is 90"]);
    assert_eq!(sandbox.json_in("shop", &["reflect", "--llm"])["fallback"], Value::Null);
}

/// What `init` shows on a terminal where `typed` is typed. Its `PATH` has only the stand-ins.
#[cfg(target_os = "linux")]
fn init_on_a_terminal(sandbox: &Sandbox, ollama: &Mock, typed: &str) -> String {
    let init = r#"PATH="$HOME/bin" "$KEEPWELL" init --no-models --client claude"#;
    let mut script = sandbox.program("script", "");
    script.args(["--quiet", "--return", "--command", init, "/dev/null"]);
    script.env("KEEPWELL", env!("CARGO_BIN_EXE_keepwell")).env("OLLAMA_HOST", ollama.url());
    succeeds(script.stdin(fs::File::open(sandbox.write("typed", typed)).unwrap()))
}

#[test]
#[cfg(target_os = "linux")]
fn init_offers_the_models_at_hand_with_their_cost() {
    let sandbox = with_session(3);
    sandbox.script("claude", r#"echo '{"loggedIn": false}'; exit 1"#);
    sandbox.script("codex", "exit 1");
    let stopped = Mock::answering([Reply::bytes("").status(404)]);
    assert!(!init_on_a_terminal(&sandbox, &stopped, "y\n1\n").contains("Type its number"));

    sandbox.script("claude", r#"[ "$1 $2" = "auth status" ] && echo '{"loggedIn": true}'"#);
    sandbox.script("codex", r#"[ "$*" = "login status" ]"#);
    let ollama = Mock::answering([Reply::json(&json!({"models": [{"name": "qwen3:8b"}]}))]);
    sandbox.run(&["prices", "set", "claude-haiku-5-5", "--input", "1000", "--output", "1000"]);
    let week = sandbox.json(&["capture", "--backfill", "--dry-run"])["tokens"].take();
    let a_day = week.as_u64().unwrap().div_ceil(7);
    let shown = init_on_a_terminal(&sandbox, &ollama, "\n");
    for offer in [
        format!("1. Ollama, with qwen3:8b: about {a_day} tokens a day, free"),
        format!("2. Your claude login: about {a_day} tokens a day"),
        format!("or for ${:.2} a month", a_day as f64 * 0.03),
        "3. Your codex login".into(),
        "Capture by a language model is off".into(),
    ] {
        assert!(shown.contains(&offer), "{offer}: {shown}");
    }

    for (typed, model) in [("1\n", "qwen3:8b at 127.0.0.1"), ("3\n", "model through codex")] {
        init_on_a_terminal(&sandbox, &ollama, typed);
        let status = sandbox.run(&["capture", "status"]);
        assert!(status.contains(model), "{status}");
        sandbox.run(&["capture", "disable"]);
    }
    assert!(ollama.requests().iter().all(|request| request.path == "/api/tags"));
}

#[test]
#[ignore = "needs the real clients"]
fn capture_runs_through_the_real_codex_and_leaves_no_session() {
    let sandbox = Sandbox::new();
    sandbox.repository("shop", None);
    sandbox.run(&["init", "--yes", "--no-models", "--client", "codex"]);
    sandbox.run(&["capture", "enable", "codex"]);
    let fact = json!({"text": "Money is in cents.", "quote": "money is kept in integer cents"});
    let conversation = Client::new(&sandbox, "codex", "shop")
        .replies(json!([
            {"when": "integer cents", "unless": "known_entities", "text": "Done."},
            {"when": "known_entities", "text": json!({"facts": [fact]}).to_string()},
        ]))
        .args(&["--dangerously-bypass-hook-trust"])
        .options(&["--timeout", "240", "--linger", "240"])
        .ask("Note that money is kept in integer cents here.");

    let memories = sandbox.json_in("shop", &["memory", "list"])["results"].take();
    let status = sandbox.run(&["capture", "status"]);
    assert_eq!(strings(&memories, "text"), ["Money is in cents."], "{status}");
    let extraction = conversation.requests.last().unwrap();
    assert_eq!(extraction["text"]["format"]["schema"]["required"], json!(["facts"]));
    assert!(!extraction.to_string().contains("`exec_command`"), "it has no shell");
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.json(&["stats"])["sessions"], 1);
}

/// A real Ollama on a port of its own, with a tiny model that has a context of 256 tokens.
struct RealOllama {
    process: Child,
    url: String,
}

impl RealOllama {
    fn start(sandbox: &Sandbox) -> Self {
        let cache = needs("KEEPWELL_TEST_CACHE");
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let ollama = |args: &[&str]| {
            let mut command = sandbox.program(cache.join("ollama/bin/ollama"), "");
            command.args(args).env("OLLAMA_HOST", address.to_string()).env("OLLAMA_NO_CLOUD", "1");
            command
        };
        let process =
            ollama(&["serve"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let server = Self { process, url: format!("http://{address}") };
        for _ in 0..600 {
            if ollama(&["list"]).output().unwrap().status.success() {
                break;
            }
            thread::sleep(Duration::from_millis(100));
        }

        let config = fs::read(cache.join("smollm/config.json")).unwrap();
        let mut config: Value = serde_json::from_slice(&config).unwrap();
        config["max_position_embeddings"] = json!(256);
        sandbox.write("model/config.json", config.to_string());
        for file in ["model.safetensors", "tokenizer.json", "tokenizer_config.json"] {
            fs::copy(cache.join("smollm").join(file), sandbox.home.join("model").join(file))
                .unwrap();
        }
        sandbox.write("Modelfile", "FROM ./model\nPARAMETER num_thread 1\n");
        succeeds(&mut ollama(&["create", "tiny"]));
        server
    }
}

impl Drop for RealOllama {
    /// Asked to stop, it stops the process that runs the model as well.
    fn drop(&mut self) {
        let _ = std::process::Command::new("kill").arg(self.process.id().to_string()).status();
        let _ = self.process.wait();
    }
}

/// So small a model shows the protocol, not the quality.
#[test]
#[ignore = "needs Ollama and a model"]
fn a_real_ollama_answers_embeds_and_never_cuts_a_prompt_unnoticed() {
    let sandbox = Sandbox::new();
    let server = RealOllama::start(&sandbox);
    assert_eq!(Ollama::chat_models(&server.url), ["tiny:latest"]);

    let service =
        |path| Service { url: format!("{}{path}", server.url), model: "tiny".into(), key: None };
    let schema =
        &json!({"type": "object", "properties": {"yes": {"type": "boolean"}}, "required": ["yes"]});
    let long = "Is water wet? ".repeat(200);
    for llm in [&Ollama(service("")) as &dyn Llm, &OpenAi(service("/v1"))] {
        let ask = |input, room| llm.ask(&Question { instructions: "Answer.", input, schema }, room);
        let answer = ask("Is water wet?", ROOM).unwrap();
        assert!(answer.value["yes"].is_boolean() && answer.tokens > Some(10), "{answer:?}");
        let error = ask(&long, ROOM).unwrap_err();
        assert!(matches!(error, Error::TooLong { .. }), "{error}");
    }
    let question = Question { instructions: "Answer.", input: "Is water wet?", schema };
    let error = Ollama(service("")).ask(&question, 2).unwrap_err();
    assert!(matches!(error, Error::OutOfRoom { .. }), "{error}");

    for (key, value) in [("url", &*server.url), ("model", "tiny"), ("provider", "ollama")] {
        sandbox.run(&["config", "set", &format!("embeddings.{key}"), value]);
    }
    sandbox.run(&["remember", &"1 2 3 4 5 ".repeat(30)]);
    sandbox.run(&["ingest"]);
    let found = sandbox.json(&["search", "1 2 3"]);
    assert_eq!((&found["meta"]["unembedded"], &found["meta"]["warnings"]), (&json!(0), &json!([])));
}
