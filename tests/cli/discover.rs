//! `discover`: what is there, what is archived, and why anything is not.

use serde_json::{Value, json};

use crate::history::prompt;
use crate::sandbox::Sandbox;

fn editor(sandbox: &Sandbox, id: &str) -> Value {
    let found = sandbox.json(&["discover"]);
    found["editors"].as_array().unwrap().iter().find(|editor| editor["id"] == id).unwrap().clone()
}

#[test]
fn sessions_wait_until_they_are_archived() {
    let sandbox = Sandbox::new();
    sandbox.transcript("a", prompt("/shop", "fix the build"));
    let counts =
        || ["sessions", "waiting"].map(|field| editor(&sandbox, "claude-code")[field].clone());
    assert_eq!(counts(), [0, 1]);
    sandbox.run(&["ingest"]);
    assert_eq!(counts(), [1, 0]);

    let said = sandbox.run(&["discover"]);
    assert!(said.contains("Claude Code (claude-code): 1 session archived"), "{said}");
    assert!(said.contains("moved by roots.claude-code or CLAUDE_CONFIG_DIR"), "{said}");
    assert!(sandbox.run(&["discover", "--all"]).contains(".factory/sessions (not there)"));
}

#[test]
fn each_reason_for_skipping_is_given_once_before_and_after_an_ingest() {
    let sandbox = Sandbox::new();
    sandbox.write(".codeium/windsurf/cascade/a.pb", "?");
    sandbox.write(".codeium/windsurf/cascade/b.pb", "?");
    sandbox.write(".local/share/kiro-cli/data.sqlite3", "");
    for _ in 0..2 {
        let said = sandbox.run(&["discover"]);
        assert!(said.contains("skipped 2: unsupported: an encrypted conversation"), "{said}");
        assert!(said.contains("skipped 1: schema-changed"), "{said}");
        sandbox.run(&["ingest"]);
    }
}

#[test]
fn settings_choose_editors_and_folders_and_a_missing_folder_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "old/.aider.chat.history.md",
        "# aider chat started at 2026-03-01 09:30:00\n#### hi\n",
    );
    sandbox.run(&["config", "set", "editors", "aider"]);
    sandbox.run(&["config", "set", "roots.aider", "~"]);
    let aider = editor(&sandbox, "aider");
    assert_eq!((&aider["configured"], &aider["waiting"]), (&json!(true), &json!(1)));
    assert_eq!(editor(&sandbox, "codex")["enabled"], false);

    sandbox.write(".keepwell/config.toml", "roots.aider = ['~/gone']");
    assert!(sandbox.error(&["discover"]).contains("roots.aider: there is no folder"));
}
