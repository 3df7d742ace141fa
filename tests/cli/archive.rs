//! The archive: it only grows, and takes whatever can be read.

use std::fs;
use std::io::{Seek, SeekFrom, Write};

use serde_json::json;

use crate::history::{answer, append, prompt, strings, tool_result};
use crate::sandbox::Sandbox;

const SHOP: &str = "/work/shop";

fn output_tokens(sandbox: &Sandbox) -> u64 {
    sandbox.json(&["stats"])["tokens"]["output"].as_u64().unwrap()
}

#[test]
fn a_deleted_transcript_keeps_its_text_and_its_cost() {
    let sandbox = Sandbox::new();
    let file =
        sandbox.transcript("one", prompt(SHOP, "fix the basket") + &answer(SHOP, "m1", "done", 9));
    assert_eq!(sandbox.run(&["ingest"]), "Archived 2 turns: 1 new session.\n");
    fs::remove_file(file).unwrap();
    for ingest in [&["ingest"][..], &["ingest", "--full"]] {
        assert_eq!(sandbox.run(ingest), "Nothing new to archive.\n");
        assert_eq!(sandbox.turns("one"), ["fix the basket", "done"]);
        assert_eq!(sandbox.found("basket"), ["claude-code:one"]);
        assert_eq!(output_tokens(&sandbox), 9);
    }
}

#[test]
fn a_rewrite_begins_an_epoch_and_the_old_text_is_still_found() {
    let sandbox = Sandbox::new();
    let opening = prompt(SHOP, "pick a queue");
    sandbox.transcript("one", opening.clone() + &answer(SHOP, "m1", "rabbit", 9));
    sandbox.run(&["ingest"]);
    sandbox.transcript("one", &opening);
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.turns("one"), ["pick a queue", "rabbit"], "a shorter file removes nothing");

    sandbox.transcript("one", opening + &answer(SHOP, "m2", "kafka streams", 20));
    assert_eq!(sandbox.json(&["ingest"])["epochs"], 1);
    assert_eq!(sandbox.json(&["ingest", "--full"])["epochs"], 0);
    assert_eq!(sandbox.turns("one"), ["pick a queue", "kafka streams"]);
    assert_eq!(sandbox.json(&["search", "rabbit"])["results"][0]["cite"], "claude-code:one#2");
    assert_eq!(sandbox.turns("one#2"), ["pick a queue", "rabbit"]);
    assert_eq!(output_tokens(&sandbox), 29);
}

#[test]
fn a_cut_off_line_waits_and_a_whole_one_needs_no_line_end() {
    let sandbox = Sandbox::new();
    let last = prompt(SHOP, "café");
    let (start, end) = last.as_bytes().split_at(last.find('é').unwrap() + 1);
    let file = sandbox.transcript("one", [prompt(SHOP, "first").as_bytes(), start].concat());
    assert_eq!(sandbox.json(&["ingest"])["problems"], json!([]));
    assert_eq!(sandbox.turns("one"), ["first"]);
    append(&file, end.trim_ascii_end());
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.turns("one"), ["first", "café"]);
    append(&file, format!("\n{{broken\n{}", prompt(SHOP, "third")));
    assert_eq!(sandbox.json(&["ingest"])["problems"][0]["line"], 3);
    assert_eq!(sandbox.turns("one"), ["first", "café", "third"]);
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let sandbox = Sandbox::new();
    let clean = prompt(SHOP, "déjà vu") + &answer(SHOP, "m1", "oui", 9);
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        ("crlf", clean.replace('\n', "\r\n").into_bytes()),
        ("bom", format!("\u{feff}{clean}").into_bytes()),
        ("blank", clean.replace('\n', "\n\n  \n").into_bytes()),
        ("utf16", utf16),
    ];
    for (name, bytes) in &variants {
        sandbox.transcript(name, bytes);
    }
    assert_eq!(sandbox.json(&["ingest"])["problems"], json!([]));
    for (name, _) in variants {
        assert_eq!(sandbox.turns(name), ["déjà vu", "oui"], "{name}");
    }
}

#[test]
fn what_cannot_be_read_is_named_and_kept_and_the_rest_goes_in() {
    let sandbox = Sandbox::new();
    let odd = prompt(SHOP, "a LONE b\0c").replace("LONE", r"\ud83d");
    let file = sandbox.transcript("one", format!("{{half a line\n{{\"type\":\"novelty\"}}\n{odd}"));
    let problems = &sandbox.json(&["ingest"])["problems"];
    assert_eq!(strings(problems, "kind"), ["unknown", "malformed"]);
    assert_eq!((&problems[1]["path"], &problems[1]["line"]), (&json!(file), &json!(1)));
    assert_eq!(&sandbox.json(&["status"])["problems"], problems);
    assert_eq!(sandbox.turns("one"), ["a \u{fffd} b␀c"]);
    assert_ne!(sandbox.files_holding("{half a line").len(), 0);
}

#[test]
fn a_long_line_is_read_and_one_past_the_limit_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let long = format!("{} needle", " ".repeat(5_000_000));
    let path = sandbox.transcript("one", tool_result(SHOP, &long, json!({})) + "{");
    let mut file = fs::OpenOptions::new().write(true).open(&path).unwrap();
    file.seek(SeekFrom::End(256_000_000)).unwrap();
    write!(file, "\n{}", prompt(SHOP, "after")).unwrap();
    let problems = &sandbox.json(&["ingest"])["problems"];
    assert_eq!(strings(problems, "kind"), ["oversized"]);
    assert_eq!((&problems[0]["path"], &problems[0]["line"]), (&json!(path), &json!(2)));
    assert_eq!(sandbox.found("needle after"), ["claude-code:one"]);
    assert_eq!(sandbox.turns("one")[1], "after");
}

#[test]
fn a_secret_in_a_tools_metadata_is_in_no_file() {
    let sandbox = Sandbox::new();
    let token = format!("ghp_{}", "Zq7x".repeat(9));
    let metadata = json!({"stdout": format!("remote token {token}"), "note": "harmless-marker"});
    let private = prompt(SHOP, "push it <private>my diary</private>");
    sandbox.transcript("one", private + &tool_result(SHOP, &format!("using {token}"), metadata));
    sandbox.run(&["ingest"]);
    assert_ne!(sandbox.files_holding("harmless-marker").len(), 0);
    for secret in [&token[4..], &token[4..].to_lowercase(), "diary"] {
        assert_eq!(sandbox.files_holding(secret).len(), 0, "{secret}");
    }
}

#[test]
fn an_excluded_project_is_stored_by_no_path_until_it_is_switched_back_on() {
    let sandbox = Sandbox::new();
    let secret = sandbox.repository("secret", Some("git@example.com:acme/secret.git"));
    let clone = sandbox.repository("clone", Some("https://example.com/acme/secret"));
    sandbox.run_in("secret", &["exclude"]);
    let queued = "{\"type\":\"queue-operation\",\"content\":\"merger plans\"}\n";
    let file = sandbox.transcript("one", queued);
    sandbox.run(&["ingest"]);
    append(&file, prompt(&secret, "merger plans"));
    sandbox.transcript("two", prompt(&clone, "merger plans"));
    let recalled =
        json!({"display": "merger plans", "sessionId": "gone", "project": secret, "timestamp": 1});
    sandbox.write(".claude/history.jsonl", format!("{recalled}\n"));
    sandbox.transcript("open", prompt(SHOP, "lunch plans"));
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.files_holding("merger").len(), 0);
    assert_eq!(sandbox.found("plans"), ["claude-code:open"]);

    sandbox.run(&["exclude", "--remove", "secret"]);
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.found("merger").len(), 3);
    sandbox.run(&["exclude", "secret"]);
    assert_eq!(sandbox.found("merger").len(), 0);
    assert!(sandbox.error(&["show", "one"]).contains("is excluded"));
}

#[test]
fn a_project_stays_whole_when_its_repository_gains_and_changes_a_remote() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop", None);
    sandbox.transcript("one", prompt(&shop, "before any remote"));
    sandbox.run(&["ingest"]);
    let listed = |cwd| strings(&sandbox.json_in(cwd, &["sessions"])["results"], "project");
    sandbox.git("shop", &["remote", "add", "origin", "git@example.com:acme/shop.git"]);
    assert_eq!(listed("shop"), ["example.com/acme/shop"]);
    sandbox.git("shop", &["remote", "set-url", "origin", "git@example.com:acme/store.git"]);
    assert_eq!(listed("shop"), ["example.com/acme/store"]);

    fs::remove_dir_all(&shop).unwrap();
    sandbox.git("", &["init", "-q", "shop"]);
    sandbox.git("shop", &["remote", "add", "origin", "git@example.com:other/shop.git"]);
    assert_eq!(listed("shop"), [""; 0], "another repository in the same folder");
}

#[test]
fn a_mistyped_editor_or_a_missing_root_is_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write(".keepwell/config.toml", "editors = ['claude-cod']");
    assert!(sandbox.error(&["ingest"]).contains("did you mean claude-code?"));
    sandbox.write(".keepwell/config.toml", "[roots]\nclaude-code = ['~/elsewhere']");
    sandbox.transcript("usual", prompt(SHOP, "usual"));
    assert!(sandbox.error(&["ingest"]).contains("elsewhere"));
    sandbox.write("elsewhere/projects/p/moved.jsonl", prompt(SHOP, "moved"));
    sandbox.run(&["ingest"]);
    assert_eq!(strings(&sandbox.json(&["sessions"])["results"], "id"), ["claude-code:moved"]);
}

#[test]
fn a_subagent_whose_parent_is_gone_is_a_session_in_every_count() {
    let sandbox = Sandbox::new();
    let line = r#"{"type":"user","isSidechain":true,"message":{"role":"user","content":"Look"}}"#;
    sandbox.write(".claude/projects/p/kept.jsonl", line.replace("true", "false") + "\n");
    for parent in ["kept", "gone"] {
        sandbox.write(
            format!(".claude/projects/p/{parent}/subagents/agent-of-{parent}.jsonl"),
            format!("{line}\n"),
        );
    }
    let (ingested, stats) = (sandbox.json(&["ingest"]), sandbox.json(&["stats"]));
    assert_eq!([&ingested["new_sessions"], &ingested["new_subagents"]], [2, 1]);
    assert_eq!([&stats["sessions"], &stats["subagents"]], [2, 1]);
}

#[test]
fn the_demo_finds_its_example_and_touches_nothing() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run(&["demo"]).contains("claude-code:5f2c91ab"));
    assert_eq!(sandbox.json(&["demo", "stats"])["sessions"], 3);
    assert!(sandbox.run(&["demo", "blame", "src/pay.ts"]).contains("claude-code:5f2c91ab"));
    assert!(sandbox.error(&["demo", "resume", "5f2c91ab", "--run"]).contains("starts no editor"));
    assert_eq!(fs::read_dir(&sandbox.home).unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn only_the_owner_can_open_anything_in_the_home() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    sandbox.transcript("one", prompt(SHOP, "hello"));
    sandbox.run(&["ingest"]);
    for file in walkdir::WalkDir::new(sandbox.home.join(".keepwell")).into_iter().flatten() {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?}");
    }
}
