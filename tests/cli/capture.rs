//! Capture, against a language model that each test scripts.

use std::path::PathBuf;

use keepwell_core::model::{SessionId, Time};
use keepwell_core::{Home, Keepwell, Machine, Pause};
use keepwell_providers::mock::{Mock, Reply};
use serde_json::{Value, json};

use crate::history::{answer, append, prompt, strings, tool_result};
use crate::rig::Client;
use crate::sandbox::{Sandbox, succeeds};

const CENTS: &str = "Money is stored as integer cents.";

/// A project with capture on, and the model that it asks.
struct Shop {
    sandbox: Sandbox,
    folder: PathBuf,
    model: Mock,
}

/// Ollama's reply, at a cost of 100 tokens.
fn says(text: impl ToString) -> Reply {
    Reply::json(&json!({"message": {"content": text.to_string()}, "eval_count": 100}))
}

fn fact(text: &str, turn: u32, quote: &str) -> Value {
    json!({"text": text, "kind": "convention", "entity": "ledger", "subsystem": "", "turn": turn, "quote": quote})
}

fn finds(facts: &[Value]) -> Reply {
    says(json!({ "facts": facts }))
}

fn finds_cents() -> Reply {
    finds(&[fact(CENTS, 2, "we keep integer cents")])
}

impl Shop {
    fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        let (sandbox, model) = (Sandbox::new(), Mock::answering(replies));
        let folder = sandbox.repository("shop", Some("https://example.com/acme/shop.git"));
        sandbox.run(&["capture", "enable", "ollama", "--model", "m", "--url", model.url()]);
        Self { sandbox, folder, model }
    }

    fn session(&self, name: &str) -> PathBuf {
        let lines = prompt(&self.folder, "How is money stored?")
            + &answer(&self.folder, name, "Never floats: we keep integer cents.", 9);
        self.sandbox.transcript(name, lines)
    }

    fn machine(&self) -> Machine {
        let system = self.sandbox.home.join("system.toml");
        Machine::at(&self.sandbox.home)
            .with_var("KEEPWELL_SYSTEM_CONFIG", system)
            .with_var("PATH", "/usr/bin:/bin")
    }

    fn open(&self) -> Keepwell {
        Keepwell::open(Home::of(self.machine())).unwrap()
    }

    /// What a hook sets off, with the worker run to its end.
    fn pause(&self, name: &str, pause: Pause) {
        self.open().capture().queue(&SessionId::new("claude-code", name), pause).unwrap();
        self.work();
    }

    fn work(&self) {
        self.sandbox.write(".keepwell/ingest.wanted", "");
        self.sandbox.write(".keepwell/worker.wanted", "");
        self.sandbox.run(&["worker"]);
    }

    /// Lets all the time pass that anything queued waits for.
    fn wait(&self) {
        let store = rusqlite::Connection::open(self.open().home().store()).unwrap();
        keepwell_store::register_checksum(&store).unwrap();
        store.execute("UPDATE captures SET due = due - 3600000", []).unwrap();
    }

    fn memories(&self) -> Value {
        self.sandbox.json_in("shop", &["memory", "list"])["results"].take()
    }

    /// The input of each request to the model.
    fn inputs(&self) -> Vec<String> {
        let input = |body: &Value| body["messages"][1]["content"].as_str().unwrap().to_owned();
        self.model.requests().iter().map(|request| input(&request.body)).collect()
    }
}

#[test]
fn a_fact_cites_the_turn_that_holds_its_quote_or_is_dropped() {
    let shop = Shop::new([finds(&[
        fact(CENTS, 1, "we keep integer cents"),
        fact("Money is stored in euros.", 2, "we keep everything in euros"),
        json!({"text": 7}),
    ])]);
    shop.session("a");
    shop.pause("a", Pause::End);

    let memories = shop.memories();
    assert_eq!(strings(&memories, "text"), [CENTS]);
    let cited =
        ["evidence", "quote", "origin", "kind"].map(|field| memories[0][field].as_str().unwrap());
    assert_eq!(cited, ["claude-code:a#2", "we keep integer cents", "captured", "convention"]);
    assert_eq!([(); 2].map(|()| shop.open().capture().take_captured_count().unwrap()), [1, 0]);
}

#[test]
fn what_the_model_quotes_sharpens_findings_until_its_fact_is_forgotten() {
    let rule = "Summat tallennetaan sentteinä kokonaislukuina.";
    let shop = Shop::new([finds(&[fact(CENTS, 1, "tallennetaan sentteinä")])]);
    let lines = prompt(&shop.folder, rule) + &answer(&shop.folder, "a", "Selvä.", 9);
    shop.sandbox.transcript("a", lines);
    let corrections = || {
        shop.sandbox.run(&["ingest"]);
        shop.sandbox.json_in("shop", &["findings", "--kind", "correction"])["results"].take()
    };
    assert_eq!(corrections(), json!([]));
    shop.pause("a", Pause::End);
    assert_eq!(strings(&corrections(), "text"), [format!("The user said: {rule}")]);
    shop.sandbox.run(&["forget", shop.memories()[0]["id"].as_str().unwrap()]);
    assert_eq!(corrections(), json!([]));
}

#[test]
fn only_new_redacted_prose_is_sent_in_bounded_windows() {
    let shop = Shop::new([finds_cents(), finds(&[])]);
    let transcript = shop.session("a");
    shop.pause("a", Pause::End);

    let token = format!("ghp_{}", "aB3dE5gH7jK9".repeat(3));
    append(
        &transcript,
        prompt(
            &shop.folder,
            &format!("<system-reminder>INJECTED</system-reminder>Use {token} now"),
        ),
    );
    append(&transcript, tool_result(&shop.folder, "TOOL OUTPUT", json!({})));
    for part in 0..6 {
        append(
            &transcript,
            prompt(&shop.folder, &format!("part {part} {}", "log line ".repeat(9_000))),
        );
    }
    shop.pause("a", Pause::End);
    shop.pause("a", Pause::End);

    let inputs = shop.inputs();
    assert_eq!(inputs.len(), 3);
    assert!(inputs.iter().all(|input| input.len() < 25_000));
    let later = inputs[1..].concat();
    assert!(later.contains(r#""known_entities":["ledger"]"#) && later.contains("part 5"));
    for kept_back in ["How is money", "INJECTED", "TOOL OUTPUT", &token] {
        assert!(!later.contains(kept_back), "{kept_back}");
    }
}

#[test]
fn a_login_message_keeps_the_input_for_a_retry_and_is_explained() {
    let login = || says("Not logged in. Please run /login");
    let shop = Shop::new([login(), login(), login(), finds_cents()]);
    shop.session("a");
    shop.pause("a", Pause::End);
    shop.work();
    assert_eq!(shop.inputs().len(), 1, "a retry waits");
    assert!(shop.open().home().failures()[0].message.contains("Please run /login"));
    let doctor = shop.sandbox.run(&["doctor"]);
    assert!(
        doctor.contains("Please run /login") && doctor.contains("keepwell capture"),
        "{doctor}"
    );

    for _ in 0..4 {
        shop.wait();
        shop.work();
    }
    assert_eq!(shop.sandbox.json(&["capture", "status"])["given_up"], 1);
    assert_eq!(shop.inputs().len(), 3);

    shop.sandbox.run(&["capture"]);
    assert_eq!(shop.inputs()[3], shop.inputs()[0]);
    assert_eq!(strings(&shop.memories(), "text"), [CENTS]);
    assert!(!shop.sandbox.run(&["doctor"]).contains("/login"));
}

#[test]
fn a_session_that_has_only_answered_is_read_once_it_is_idle() {
    let shop = Shop::new([finds_cents()]);
    shop.session("a");
    shop.pause("a", Pause::Turn);
    assert_eq!(shop.inputs().len(), 0);
    shop.wait();
    shop.work();
    assert_eq!(shop.inputs().len(), 1);
}

#[test]
fn the_daily_cap_delays_what_does_not_fit() {
    let shop = Shop::new([Reply::json(
        &json!({"message": {"content": r#"{"facts": []}"#}, "eval_count": 1_900}),
    )]);
    shop.sandbox.run(&["config", "set", "llm.daily_tokens", "2000"]);
    for name in ["a", "b"] {
        shop.session(name);
        shop.pause(name, Pause::End);
    }
    let status = shop.sandbox.json(&["capture", "status"]);
    assert_eq!(
        (&status["tokens_today"], &status["waiting"], &status["error"]),
        (&json!(1_900), &json!(1), &Value::Null)
    );
    assert_eq!(shop.sandbox.json(&["capture"])["capped"], true);
    assert_eq!(shop.inputs().len(), 1);
}

#[test]
fn nothing_is_sent_when_off_nested_or_excluded() {
    let shop = Shop::new([finds_cents()]);
    let id = SessionId::new("claude-code", "a");
    shop.session("a");
    shop.sandbox.run(&["ingest"]);
    let nested = Home::of(shop.machine().with_var("KEEPWELL_NESTED", "1"));
    Keepwell::open(nested).unwrap().capture().queue(&id, Pause::End).unwrap();
    shop.work();

    shop.open().capture().queue(&id, Pause::End).unwrap();
    shop.sandbox.run(&["capture", "disable"]);
    shop.work();
    assert!(shop.sandbox.error(&["capture"]).contains("capture enable"));

    shop.sandbox.run(&["capture", "enable"]);
    shop.sandbox.run_in("shop", &["exclude"]);
    shop.work();
    assert_eq!(shop.inputs().len(), 0);
    assert_eq!(shop.sandbox.json(&["capture", "status"])["waiting"], 0);
}

#[test]
fn a_backfill_shows_its_estimate_and_neither_refiles_nor_revives_a_memory() {
    let forgotten = "Floats are never used.";
    let shop = Shop::new([finds(&[
        fact(CENTS, 2, "we keep integer cents"),
        fact(forgotten, 2, "Never floats: we keep"),
    ])]);
    shop.sandbox.run_in("shop", &["remember", CENTS, "--kind", "gotcha"]);
    let id = shop.sandbox.json_in("shop", &["remember", forgotten])["id"].take();
    shop.sandbox.run(&["forget", id.as_str().unwrap()]);
    shop.session("a");
    shop.session("b");
    shop.sandbox.run(&["ingest"]);

    let plan = shop.sandbox.json(&["capture", "--backfill", "--dry-run"]);
    assert_eq!(
        (&plan["sessions"], &plan["requests"], &plan["days"]),
        (&json!(2), &json!(2), &json!(1))
    );
    assert!(shop.sandbox.error(&["capture", "--backfill"]).contains("2 sessions to read"));
    assert_eq!(shop.inputs().len(), 0);

    let done = shop.sandbox.json(&["capture", "--backfill", "--yes"]);
    assert_eq!(
        (&done["learned"], &done["repeated"], &done["dropped"]),
        (&json!([]), &json!(2), &json!(2))
    );
    assert_eq!(strings(&shop.memories(), "kind"), ["gotcha"]);
    assert_eq!(shop.sandbox.json(&["capture", "--backfill", "--dry-run"])["sessions"], 0);
}

#[test]
fn a_session_that_no_hook_tells_of_is_read_if_it_grew_while_capture_was_on() {
    let shop = Shop::new([finds_cents()]);
    shop.session("old");
    let new = shop.session("new");
    let now = Time::now().to_string();
    append(&new, prompt(&shop.folder, "Thanks").replace("2026-03-01T09:30:00Z", &now));
    shop.work();
    assert_eq!(shop.inputs().len(), 0);
    for _ in 0..2 {
        shop.wait();
        shop.work();
    }
    assert_eq!(shop.inputs().len(), 1);
    assert_eq!(strings(&shop.memories(), "evidence"), ["claude-code:new#2"]);
}

#[test]
fn the_hosted_apis_get_the_key_from_the_environment_and_their_facts_are_saved() {
    let facts = json!({"facts": [fact(CENTS, 2, "we keep integer cents")]});
    let anthropic = json!({"content": [{"type": "text", "text": facts.to_string()}]});
    let openai = json!({"choices": [{"message": {"content": facts.to_string()}}]});
    for (backend, reply, header) in [
        ("anthropic", anthropic, "x-api-key: made-up-key"),
        ("openai", openai, "authorization: bearer made-up-key"),
    ] {
        let shop = Shop::new([Reply::json(&reply)]);
        let endpoint = ["--model", "m", "--url", shop.model.url(), "--key-variable", "MY_KEY"];
        shop.sandbox.run(&[&["capture", "enable", backend], &endpoint[..]].concat());
        shop.session("a");
        shop.pause("a", Pause::End);
        assert!(shop.sandbox.run(&["capture", "status"]).contains("MY_KEY holds no key"));

        succeeds(shop.sandbox.command("", &["capture"]).env("MY_KEY", "made-up-key"));
        assert_eq!(strings(&shop.memories(), "text"), [CENTS]);
        assert!(shop.model.requests()[0].headers.contains(&header.into()));
        assert!(shop.sandbox.files_holding("made-up-key").is_empty());
    }
}

#[test]
#[ignore = "needs the real clients"]
fn capture_runs_through_the_real_claude_and_the_fact_cites_the_right_turn() {
    let sandbox = Sandbox::new();
    sandbox.repository("shop", None);
    sandbox.run(&["init", "--yes", "--no-models", "--client", "claude", "--capture"]);
    let facts = json!({"facts": [fact(CENTS, 1, "money is kept in integer cents"), fact("Made up.", 1, "never said by anyone")]});
    let conversation = Client::new(&sandbox, "claude", "shop")
        .replies(json!([
            {"unless": "known_entities", "text": "Done."},
            {"when": "known_entities", "tools": [{"name": "StructuredOutput", "input": facts}]},
        ]))
        .options(&["--timeout", "240", "--linger", "240"])
        .ask("Note that money is kept in integer cents here.");

    let memories = sandbox.json_in("shop", &["memory", "list"])["results"].take();
    assert_eq!(strings(&memories, "text"), [CENTS], "{}", sandbox.run(&["capture", "status"]));
    let (session, turn) = memories[0]["evidence"].as_str().unwrap().split_once('#').unwrap();
    let turns = sandbox.json(&["show", session, "--all"])["turns"].take();
    let cited = &turns[turn.parse::<usize>().unwrap() - 1];
    assert_eq!(cited["text"], "Note that money is kept in integer cents here.");

    let is_extraction = |request: &&Value| request.to_string().contains("known_entities");
    let extraction = conversation.requests.iter().find(is_extraction).unwrap();
    let mut tools = strings(&extraction["tools"], "name");
    tools.retain(|name| name != "DeferredToolPlaceholder");
    assert_eq!(tools, ["StructuredOutput"]);
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.json(&["stats"])["sessions"], 1, "the call leaves no session of its own");
}
