//! Who said what, and what still stands.

use serde_json::{Value, json};

use crate::formats::place;
use crate::history::{append, strings};
use crate::memory::Shop;
use crate::sandbox::Sandbox;

/// A line of Claude Code's with the id `id`, under the line `parent`.
fn line(id: u32, parent: u32, role: &str, content: impl Into<Value>) -> String {
    let message = json!({"id": format!("m{id}"), "model": (role == "assistant").then_some("claude-sonnet-4-5"),
        "content": content.into(), "usage": {"input_tokens": 100, "output_tokens": 10}});
    let line = json!({"type": role, "uuid": id.to_string(), "parentUuid": parent.to_string(),
        "cwd": "/work/shop", "timestamp": 1_772_000_000 + id, "message": message});
    format!("{line}\n")
}

fn rewound_twice() -> [String; 8] {
    [
        line(1, 0, "user", "Add a cache"),
        line(2, 1, "assistant", "Which store?"),
        line(3, 2, "user", "Use quokkadb"),
        line(4, 3, "assistant", "Switched to quokkadb."),
        line(5, 2, "user", "Use files"),
        line(6, 5, "assistant", "Switched to files."),
        line(7, 2, "user", "Use Redis"),
        line(8, 7, "assistant", "Switched to Redis."),
    ]
}

const STANDING: [&str; 4] = ["Add a cache", "Which store?", "Use Redis", "Switched to Redis."];

fn codex(millis: u64, kind: &str, payload: Value) -> String {
    let at = 1_772_000_000_000 + millis;
    format!("{}\n", json!({"timestamp": at, "ordinal": millis, "type": kind, "payload": payload}))
}

fn codex_prompt(millis: u64, text: &str) -> String {
    let message = json!({"type": "message", "role": "user", "content": [{"text": text}]});
    codex(millis, "response_item", message)
}

const ROLLOUT: &str = ".codex/sessions/2026/03/01/rollout-2026-03-01T10-00-00-t";

fn title(sandbox: &Sandbox) -> Value {
    sandbox.json(&["sql", "SELECT title FROM sessions"])["rows"][0][0].take()
}

fn assert_rereading_changes_nothing(sandbox: &Sandbox) {
    let again = sandbox.json(&["ingest", "--full"]);
    assert_eq!([&again["turns"], &again["epochs"], &again["revised"]], [0, 0, 0]);
}

#[test]
fn a_rewind_is_history_in_whatever_pieces_it_is_read() {
    for piece in [1, 3, 8] {
        let sandbox = Sandbox::new();
        let file = sandbox.transcript("one", "");
        for lines in rewound_twice().chunks(piece) {
            append(&file, lines.concat());
            sandbox.run(&["ingest"]);
        }
        assert_rereading_changes_nothing(&sandbox);
        assert_eq!(sandbox.turns("one"), STANDING);
        assert_eq!(sandbox.turns("one#4")[2..], ["Use quokkadb", "Switched to quokkadb."]);
        assert_eq!(sandbox.turns("one#6")[2..], ["Use files", "Switched to files."]);
        assert_eq!(sandbox.json(&["stats"])["tokens"]["output"], 40, "it was paid for");
    }
}

#[test]
fn search_prefers_what_stands_and_marks_what_does_not() {
    let sandbox = Sandbox::new();
    sandbox.transcript("one", rewound_twice().concat());
    sandbox.run(&["ingest"]);
    let best = |query| sandbox.json(&["search", query])["results"][0].take();
    assert_eq!(best("switched")["cite"], "claude-code:one#8");
    assert_eq!(best("quokkadb")["rewound"], true);
    assert!(sandbox.run(&["search", "quokkadb"]).contains("(rewound)"));
    assert!(sandbox.run(&["show", "one#4"]).contains("assistant (rewound)"));
}

#[test]
fn a_rewind_survives_a_rewrite_an_export_and_a_sync() {
    let (sandbox, lines) = (Sandbox::new(), rewound_twice());
    let url = format!("sqlite:{}", sandbox.home.join("remote.db").display());
    let sync = |machine: &Sandbox| machine.run(&["sync", &url, "--archive"]);
    sandbox.run(&["remote", "migrate", &url]);
    for text in [lines[..4].concat(), lines.concat(), format!("\n{}", lines.concat())] {
        sandbox.transcript("one", text);
        sandbox.run(&["ingest"]);
        sync(&sandbox);
    }
    assert_eq!(sandbox.json(&["show", "one"])["session"]["turns"], 8);

    let (importer, second) = (Sandbox::new(), Sandbox::new());
    let export = importer.write("export.jsonl", sandbox.run(&["export", "--archive"]));
    importer.run(&["import", export.to_str().unwrap(), "--yes"]);
    sync(&second);
    for machine in [sandbox, importer, second] {
        assert_eq!(machine.turns("one"), STANDING);
    }
}

#[test]
fn a_rollback_takes_effect_at_once_and_may_change_the_title() {
    let sandbox = Sandbox::new();
    let header = codex(0, "session_meta", json!({"id": "t", "cwd": "/work/shop"}));
    let file = sandbox.write(format!("{ROLLOUT}.jsonl"), header + &codex_prompt(1, "Use quokkadb"));
    let rollback = codex(2, "event_msg", json!({"type": "thread_rolled_back", "num_turns": 1}));
    for (more, turns) in [(String::new(), 1), (rollback, 0), (codex_prompt(3, "Use Redis"), 1)] {
        append(&file, more);
        sandbox.run(&["ingest"]);
        assert_eq!(sandbox.turns("codex:t").len(), turns);
    }
    assert_rereading_changes_nothing(&sandbox);
    assert_eq!(title(&sandbox), "Use Redis");
}

#[test]
fn a_reverted_thread_keeps_only_its_base() {
    let sandbox = Sandbox::new();
    let header = codex(0, "session_meta", json!({"id": "t", "cwd": "/work/shop"}));
    let first = header + &codex_prompt(1, "One") + &codex_prompt(2, "Two");
    sandbox.write(format!("{ROLLOUT}.jsonl"), first);
    sandbox.run(&["ingest"]);
    let base = json!({"thread_id": "t", "end_ordinal_exclusive": 2});
    let header = codex(5, "session_meta", json!({"id": "t", "history_base": base}));
    sandbox.write(format!("{ROLLOUT}_r.jsonl"), header + &codex_prompt(6, "Three"));
    sandbox.run(&["ingest"]);
    assert_rereading_changes_nothing(&sandbox);
    assert_eq!(sandbox.turns("codex:t"), ["One", "Three"]);
}

#[test]
fn what_was_undone_and_redone_stands_again() {
    let sandbox = Sandbox::new();
    let storage = ".local/share/opencode/storage";
    for (id, text) in [("a", "One"), ("b", "Two")] {
        let message = json!({"id": id, "role": "user", "text": text});
        sandbox.write(format!("{storage}/message/s/{id}.json"), message.to_string());
    }
    for (revert, turns) in [(json!({"messageID": "b"}), &["One"][..]), (json!(0), &["One", "Two"])]
    {
        let session = json!({"id": "s", "directory": "/work/shop", "revert": revert});
        sandbox.write(format!("{storage}/session/p/s.json"), session.to_string());
        sandbox.run(&["ingest"]);
        assert_rereading_changes_nothing(&sandbox);
        assert_eq!(sandbox.turns("opencode:s"), turns);
    }
}

#[test]
fn an_advisor_is_priced_as_its_own_model() {
    let sandbox = Sandbox::new();
    let mut advised: Value = serde_json::from_str(&line(1, 0, "assistant", "Planned.")).unwrap();
    advised["message"]["usage"]["iterations"] = json!([{"type": "advisor_message",
        "model": "claude-opus-4-6", "input_tokens": 100_000, "output_tokens": 4000}]);
    sandbox.transcript("one", format!("{advised}\n"));
    sandbox.run(&["ingest"]);
    let cost = sandbox.json(&["stats"])["cost_usd"].as_f64().unwrap();
    assert!((cost - 0.600_45).abs() < 1e-6, "{cost}");
}

#[test]
fn the_prompt_hook_hears_only_what_was_typed() {
    let shop = Shop::new();
    shop.save(&["The invoice export writes its output file to the quokka bucket"]);
    let told = |prompt: &str| shop.told("prompt", json!({"prompt": prompt}));
    let words = "Where does the invoice export write its output file?";
    assert_eq!(told(&format!("<task-notification>{words}</task-notification>")), "");
    assert_eq!(told(&format!("<system_instruction>{words}</system_instruction>\nhello")), "");
    let wrapped = format!("<system_instruction>Be brief.</system_instruction>\n{words}");
    assert!(told(&wrapped).contains("quokka"));
}

#[test]
fn a_scripts_probe_is_not_where_work_stopped_but_its_work_is() {
    let shop = Shop::new();
    let cwd = json!(shop.0.home.join("shop")).to_string();
    let write = |name, entrypoint: &str, lines: &[String]| {
        let fields = format!(r#"{cwd},"entrypoint":"{entrypoint}""#);
        shop.0.transcript(name, lines.concat().replace(r#""/work/shop""#, &fields));
        shop.0.run(&["ingest"]);
        shop.told("session-start", json!({"session_id": format!("after-{name}")}))
    };
    let asked =
        |id, prompt, answer| [line(id, 0, "user", prompt), line(id + 1, id, "assistant", answer)];
    write("typed", "cli", &asked(1, "Move refunds to the ledger", "The quokka table is left."));
    let told = write("probe", "sdk-cli", &asked(3, "Reply with OK", "OK"));
    assert!(told.contains("quokka") && !told.contains("Reply with"), "{told}");

    let input = json!({"file_path": "footer.html"});
    let call = json!([{"type": "tool_use", "id": "c", "name": "Edit", "input": input}]);
    let [prompt, answer] = asked(5, "Tidy the footer", "The wombat footer is tidy.");
    let told = write("job", "sdk-cli", &[prompt, line(7, 5, "assistant", call), answer]);
    assert!(told.contains("wombat"), "{told}");
}

/// A store in which format 1 archived `speakers.jsonl` as `claude-code:old`.
fn upgraded() -> Sandbox {
    let sandbox = Sandbox::new();
    place(&sandbox, "speakers.db.zst", ".keepwell/keepwell.db");
    sandbox
}

fn cited(sandbox: &Sandbox, turn: u32) -> Value {
    let turns = sandbox.json(&["show", &format!("old#{turn}")])["turns"].take();
    turns.as_array().unwrap().iter().find(|it| it["turn"] == turn).unwrap()["text"].clone()
}

#[test]
fn an_archived_session_is_read_again_and_its_citations_hold() {
    let sandbox = upgraded();
    let before: Vec<_> = (1..=8).map(|turn| cited(&sandbox, turn)).collect();
    let store = || rusqlite::Connection::open(sandbox.home.join(".keepwell/keepwell.db")).unwrap();
    let captured =
        "INSERT INTO captures (session, turn, backfill) VALUES ('claude-code:old', 8, 0)";
    let writer = store();
    keepwell_store::register_checksum(&writer).unwrap();
    writer.execute(captured, []).unwrap();
    drop(writer);

    assert_eq!(sandbox.json(&["ingest"])["revised"], 1);
    assert_rereading_changes_nothing(&sandbox);
    assert_eq!((1..=8).map(|turn| cited(&sandbox, turn)).collect::<Vec<_>>(), before);
    let prompts = sandbox.json(&["sql", "SELECT text FROM messages WHERE role = 'user'"]);
    assert_eq!(prompts["rows"], json!([["Add a cache"], ["Use Redis"]]));
    assert_eq!(title(&sandbox), "Add a cache");
    let found = |args: &[&str]| sandbox.json(&[&["search"], args].concat())["results"].take();
    assert_eq!(found(&["zeppelin", "--role", "user"]), json!([]));
    assert_eq!(found(&["quokkadb"])[0]["rewound"], true);
    assert_eq!(sandbox.json(&["stats"])["tokens"]["output"], 40);
    let position: u32 = store().query_row("SELECT turn FROM captures", [], |it| it.get(0)).unwrap();
    assert_eq!(position, 17, "nothing is captured twice");
}

#[test]
fn a_hook_that_comes_first_after_an_upgrade_has_the_session_read_again() {
    let sandbox = upgraded();
    let file = place(&sandbox, "speakers.jsonl", ".claude/projects/p/old.jsonl");
    append(file.as_ref(), line(9, 8, "user", "Ship it"));
    let input = json!({"session_id": "old", "transcript_path": file, "cwd": sandbox.home});
    sandbox.feed(&["hook", "stop", "--client", "claude-code"], input.to_string().as_bytes());
    assert_eq!(sandbox.turns("old").last().unwrap(), "Ship it");
    let found = sandbox.json(&["search", "zeppelin"])["results"].take();
    assert_eq!(strings(&found, "role"), ["injected"]);
}

#[test]
fn reading_again_does_not_bring_back_what_was_excluded() {
    let sandbox = upgraded();
    sandbox.run(&["exclude", "/work/vault"]);
    for args in [&["sql", "SELECT text FROM messages"][..], &["ingest"], &["show", "old", "--all"]]
    {
        assert!(!sandbox.run(args).contains("wombat"), "{args:?}");
    }
    assert!(sandbox.found("wombat").is_empty());
}
