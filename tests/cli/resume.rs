//! `resume` and `resume --restore`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::history::{answer, prompt};
use crate::rig::{Client, Conversation};
use crate::sandbox::{Sandbox, succeeds};

fn conversation(cwd: impl AsRef<Path>) -> String {
    prompt(&cwd, "Why?") + &answer(&cwd, "m", "Because.", 7)
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix programs")]
fn a_shell_runs_the_command_in_a_folder_of_any_name() {
    let sandbox = Sandbox::new();
    let folder = sandbox.home.join("Jo's $(shop) \"é\"");
    fs::create_dir(&folder).unwrap();
    sandbox.transcript("a b;c", conversation(&folder));
    sandbox.run(&["ingest"]);
    let command = sandbox.run(&["resume", "a b"]);
    let script = format!("claude() {{ printf '%s|' \"$PWD\" \"$@\"; }}; {command}");
    let ran = succeeds(sandbox.program("sh", "").args(["-c", &script]));
    assert_eq!(ran, format!("{}|--resume|a b;c|", folder.display()));
}

#[test]
fn a_deleted_transcript_comes_back_as_it_was_and_counts_once() {
    let sandbox = Sandbox::new();
    let path = sandbox.transcript("s", conversation("/shop"));
    sandbox.run(&["ingest"]);
    let before = sandbox.json(&["stats"]);
    fs::remove_dir_all(sandbox.home.join(".claude")).unwrap();
    assert_eq!(sandbox.json(&["resume", "s"])["transcript"], "missing");
    assert!(!path.exists());

    let resumed = sandbox.json(&["resume", "s", "--restore"]);
    assert_eq!(resumed["command"], "cd /shop && claude --resume s");
    assert_eq!(resumed["restored"], json!([path]));
    assert_eq!(fs::read_to_string(&path).unwrap(), conversation("/shop"));
    assert_eq!(sandbox.json(&["ingest"])["turns"], 0);
    assert_eq!(sandbox.json(&["stats"]), before);
}

#[test]
fn a_file_is_never_overwritten_nor_doubled_when_it_has_moved() {
    let sandbox = Sandbox::new();
    let path = sandbox.transcript("s", conversation("/shop"));
    sandbox.run(&["ingest"]);
    fs::write(&path, "mine").unwrap();
    assert_eq!(sandbox.json(&["resume", "s", "--restore"])["transcript"], "present");
    assert_eq!(fs::read_to_string(&path).unwrap(), "mine");
    fs::rename(&path, sandbox.write(".claude/projects/elsewhere/s.jsonl", "")).unwrap();
    assert_eq!(sandbox.json(&["resume", "s", "--restore"])["restored"], json!([]));
}

#[test]
fn a_subagent_leads_to_its_session_and_another_root_is_named() {
    let sandbox = Sandbox::new();
    for name in ["s", "s/subagents/agent-helper"] {
        sandbox.write(format!(".config/claude/projects/p/{name}.jsonl"), conversation("/shop"));
    }
    sandbox.run(&["ingest"]);
    let resumed = sandbox.json(&["resume", "helper"]);
    assert_eq!(resumed["session"], "claude-code:s");
    assert_eq!(resumed["env"], json!(["CLAUDE_CONFIG_DIR", sandbox.home.join(".config/claude")]));
}

#[test]
fn what_cannot_be_resumed_or_restored_says_why() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/history.jsonl", "{\"sessionId\":\"gone\",\"display\":\"Why?\"}\n");
    sandbox.write(
        ".aider.chat.history.md",
        "# aider chat started at 2026-03-01 09:30:00\n\n#### Why?\n",
    );
    sandbox.write(
        ".copilot/session-state/pilot/events.jsonl",
        "{\"type\":\"user.message\",\"data\":{\"content\":\"Why?\"}}\n",
    );
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.json(&["resume", "gone"])["transcript"], "lost");
    assert!(sandbox.error(&["resume", "gone", "--restore"]).contains("only its prompts"));
    assert!(sandbox.error(&["resume", "aider:"]).contains("Aider has no command"));
    assert!(sandbox.error(&["resume", "pilot", "--restore"]).contains("cannot be restored"));
}

const PROMPT: &str = "How is money stored in the shop?";
const ANSWER: &str = "As integer cents, since the spring.";
const SECRET: &str = "hunter2hunter2";

/// Has a client hold a conversation, in which redaction will change a thought.
fn converse(sandbox: &Sandbox, client: &str, args: &[&str]) {
    let thinking = format!("It is in postgres://shop:{SECRET}@db/shop.");
    let reply = json!({"thinking": thinking, "text": ANSWER, "usage": {"input": 100, "output": 7}});
    Client::new(sandbox, client, "shop").replies(json!([reply])).args(args).ask(PROMPT);
}

/// Archives the newest session, deletes the client's files and restores it.
fn lose_and_restore(sandbox: &Sandbox, folders: &[&str]) -> (String, Value) {
    sandbox.run(&["ingest"]);
    let id = sandbox.json(&["sessions"])["results"][0]["id"].as_str().unwrap().to_owned();
    let tokens = sandbox.json(&["stats"])["tokens"].clone();
    for folder in folders {
        fs::remove_dir_all(sandbox.home.join(folder)).unwrap();
    }
    let resumed = sandbox.json(&["resume", &id, "--restore"]);
    assert_eq!(resumed["transcript"], "restored");
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.json(&["stats"])["tokens"], tokens);
    (id.split_once(':').unwrap().1.into(), resumed)
}

fn assert_remembers(resumed: &Conversation) {
    assert!(
        resumed.model_received(PROMPT) && resumed.model_received(ANSWER),
        "{:#?}",
        resumed.requests
    );
    assert!(!resumed.model_received(SECRET));
}

/// Makes the one transcript in a folder, and every time in it, a year old.
fn age(folder: PathBuf) {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let path =
        files.into_iter().find(|path| path.extension().is_some_and(|it| it == "jsonl")).unwrap();
    let year = jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).year();
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, text.replace(&format!("\"{year}-"), &format!("\"{}-", year - 1))).unwrap();
    let then = SystemTime::now() - Duration::from_secs(365 * 24 * 3600);
    File::options().append(true).open(&path).unwrap().set_modified(then).unwrap();
}

#[test]
#[ignore = "needs the real clients"]
fn claude_code_resumes_a_restored_session() {
    let sandbox = Sandbox::new();
    converse(&sandbox, "claude", &[]);
    let projects = fs::read_dir(sandbox.home.join(".claude/projects")).unwrap();
    projects.for_each(|project| age(project.unwrap().path()));
    let (id, restored) = lose_and_restore(&sandbox, &[".claude/projects"]);
    assert_eq!(restored["thinking_left_out"], 1);
    let resumed = Client::new(&sandbox, "claude", "shop").args(&["--resume", &id]).ask("Go on.");
    assert_remembers(&resumed);
    assert!(!resumed.model_received("[REDACTED]"));
}

#[test]
#[ignore = "needs the real clients"]
fn codex_resumes_a_restored_session() {
    for lost in [".codex/sessions", ".codex"] {
        let sandbox = Sandbox::new();
        converse(&sandbox, "codex", &[]);
        let (id, _) = lose_and_restore(&sandbox, &[lost]);
        assert_remembers(
            &Client::new(&sandbox, "codex", "shop").args(&["resume", &id]).ask("Go on."),
        );
    }
}

#[test]
#[ignore = "needs the real clients"]
fn codex_resumes_a_restored_fork_whose_history_is_in_its_parent() {
    let sandbox = Sandbox::new();
    converse(&sandbox, "codex", &[]);
    sandbox.run(&["ingest"]);
    let parent =
        sandbox.json(&["sessions"])["results"][0]["id"].as_str().unwrap().replace("codex:", "");
    Client::new(&sandbox, "codex", "shop").args(&["fork", &parent]).ask("Try decimals.");
    let (id, restored) = lose_and_restore(&sandbox, &[".codex/sessions"]);
    assert_eq!(restored["restored"].as_array().unwrap().len(), 2);
    let resumed = Client::new(&sandbox, "codex", "shop").args(&["resume", &id]).ask("Go on.");
    assert_remembers(&resumed);
    assert!(resumed.model_received("Try decimals."));
}

#[test]
#[ignore = "needs the real clients"]
fn codex_resumes_a_fork_that_outlived_its_parent() {
    let sandbox = Sandbox::new();
    converse(&sandbox, "codex", &[]);
    let newest = || {
        sandbox.run(&["ingest"]);
        sandbox.json(&["sessions"])["results"][0]["id"].as_str().unwrap().replace("codex:", "")
    };
    let parent = newest();
    Client::new(&sandbox, "codex", "shop").args(&["fork", &parent]).ask("Try decimals.");
    let fork = newest();
    let files = walkdir::WalkDir::new(sandbox.home.join(".codex/sessions")).into_iter().flatten();
    for file in files.filter(|file| file.file_name().to_string_lossy().contains(&parent)) {
        fs::remove_file(file.path()).unwrap();
    }
    assert_eq!(
        sandbox.json(&["resume", &fork, "--restore"])["restored"].as_array().unwrap().len(),
        1
    );
    let resumed = Client::new(&sandbox, "codex", "shop").args(&["resume", &fork]).ask("Go on.");
    assert_remembers(&resumed);
    assert!(resumed.model_received("Try decimals."));
}

#[test]
#[ignore = "needs the real clients"]
fn gemini_resumes_a_restored_session_after_its_clean_up() {
    let sandbox = Sandbox::new();
    converse(&sandbox, "gemini", &["--skip-trust"]);
    age(sandbox.home.join(".gemini/tmp/shop/chats"));
    let (id, _) = lose_and_restore(&sandbox, &[".gemini/tmp"]);
    Client::new(&sandbox, "gemini", "shop").args(&["--skip-trust"]).ask("Something else.");
    let args = ["--skip-trust", "--resume", &id];
    assert_remembers(&Client::new(&sandbox, "gemini", "shop").args(&args).ask("Go on."));
}
