//! An excluded project, as other folders and other sessions touch it.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::history::append;
use crate::sandbox::Sandbox;
use crate::transcript::Transcript;

const MARKER: &str = "[excluded by keepwell]";

/// A machine with the repositories `shop` and `client`, and the latter's one file.
fn machine() -> (Sandbox, PathBuf, PathBuf) {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop", Some("https://example.com/acme/shop.git"));
    sandbox.repository("client", Some("https://example.com/acme/client.git"));
    let plan = sandbox.write("client/plan.md", "");
    (sandbox, shop, plan)
}

#[track_caller]
fn assert_not_stored(sandbox: &Sandbox, word: &str) {
    assert_eq!(sandbox.files_holding(word), [] as [PathBuf; 0]);
    assert!(!sandbox.run(&["export", "--archive"]).contains(word));
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

#[test]
fn its_worktrees_are_excluded_gone_or_not() {
    let (sandbox, shop, _) = machine();
    sandbox.git("client", &["worktree", "add", "-q", "-b", "fix-tax", "../tree"]);
    sandbox.run(&["exclude", "client"]);
    let folders = ["tree", "client/.claude/worktrees/a", "conductor/workspaces/client/b", "gone"];
    for (id, folder) in folders.into_iter().enumerate() {
        let session = Transcript::new(&format!("s{id}"), &sandbox.home.join(folder), 1);
        session.on_branch("fix-tax").prompt("Fix the quokka tax").write(&sandbox);
    }
    Transcript::new("open", &shop, 1).prompt("Fix the wombat tax").ingest(&sandbox);
    assert_not_stored(&sandbox, "quokka");
    assert_eq!(sandbox.found("tax"), ["claude-code:open"]);
}

#[test]
fn a_folder_of_a_repository_is_excluded_alone_in_every_checkout() {
    let (sandbox, ..) = machine();
    sandbox.git("shop", &["worktree", "add", "-q", "--detach", "../tree"]);
    let folders = ["shop/acme", "tree/acme/api", "shop/acme-web", "tree"];
    for (id, folder) in folders.into_iter().enumerate() {
        let (folder, word) = (sandbox.home.join(folder), if id < 2 { "quokka" } else { "wombat" });
        fs::create_dir_all(&folder).unwrap();
        let session = Transcript::new(&format!("s{id}"), &folder, 1);
        session.prompt(&format!("Fix the {word} page")).write(&sandbox);
    }
    sandbox.run(&["exclude", "shop/acme"]);
    sandbox.run(&["ingest"]);
    assert_not_stored(&sandbox, "quokka");
    assert_eq!(sandbox.found("wombat").len(), 2);
}

#[test]
fn calls_on_its_files_become_a_marker_and_the_rest_stays() {
    let (sandbox, shop, plan) = machine();
    sandbox.run(&["exclude", "client"]);
    let edit = json!({"file_path": plan, "old_string": "quokka", "new_string": "quokkas"});
    Transcript::new("s", &shop, 1)
        .prompt("How does the other one do it?")
        .call("Read", json!({"file_path": plan}), Ok("The quokka merger"))
        .call("Edit", edit, Ok("Edited the quokka"))
        .call("Bash", json!({"command": "cat ../client/plan.md | head"}), Ok("A quokka again"))
        .call("Read", json!({"file_path": shop.join("own.md")}), Ok("The wombat sale"))
        .answer("I see.")
        .ingest(&sandbox);
    assert_not_stored(&sandbox, "quokka");
    let turns = sandbox.turns("claude-code:s");
    assert!(turns[1..7].iter().all(|turn| turn.contains(MARKER)), "{turns:?}");
    assert_eq!(turns[8..], ["The wombat sale", "I see."]);

    sandbox.run(&["exclude", "client", "--remove"]);
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.turns("claude-code:s")[2], "The quokka merger");
}

#[test]
fn a_result_that_is_written_after_its_call_was_archived_is_excluded_with_its_copies() {
    let (sandbox, shop, plan) = machine();
    sandbox.run(&["exclude", "client"]);
    let record = |role: &str, content: Value| json!({"type": role, "uuid": role, "cwd": shop, "message": {"role": role, "content": [content]}});
    let call = json!({"type": "tool_use", "id": "c", "name": "Read", "input": {"file_path": plan}});
    let file = sandbox.transcript("s", lines(&[record("assistant", call)]));
    sandbox.run(&["ingest"]);

    let mut result =
        record("user", json!({"type": "tool_result", "tool_use_id": "c", "content": "1 quokka"}));
    result["toolUseResult"] = json!({"file": {"filePath": plan, "content": "quokka"}});
    let attached = json!({"type": "file", "filename": plan, "content": {"text": "quokka"}});
    append(&file, lines(&[result, json!({"type": "attachment", "attachment": attached})]));
    sandbox.run(&["ingest"]);
    assert_not_stored(&sandbox, "quokka");
    assert_eq!(sandbox.turns("claude-code:s").len(), 2);
}

#[test]
fn a_patch_by_codex_and_a_read_by_gemini_are_excluded_too() {
    let (sandbox, shop, plan) = machine();
    sandbox.run(&["exclude", "client"]);
    let at = "2026-03-01T09:00:00Z";
    let record =
        |kind: &str, payload: Value| json!({"timestamp": at, "type": kind, "payload": payload});
    let patch =
        format!("*** Begin Patch\n*** Add File: {}\n+quokka\n*** End Patch", plan.display());
    let changes = json!({plan.to_str().unwrap(): {"type": "add", "content": "quokka"}});
    let id = "0199a213-81c0-7800-8aa1-bbab2a035a53";
    let said = json!([{"type": "input_text", "text": "Port the wombat"}]);
    let rollout = lines(&[
        record("session_meta", json!({"id": id, "cwd": shop})),
        record("response_item", json!({"type": "message", "role": "user", "content": said})),
        record("event_msg", json!({"type": "user_message", "message": "Port the wombat"})),
        record(
            "response_item",
            json!({"type": "custom_tool_call", "call_id": "c", "name": "apply_patch", "input": patch}),
        ),
        record("event_msg", json!({"type": "patch_apply_end", "call_id": "c", "changes": changes})),
        record(
            "response_item",
            json!({"type": "custom_tool_call_output", "call_id": "c", "output": "Added quokka"}),
        ),
    ]);
    sandbox.write(
        format!(".codex/sessions/2026/03/01/rollout-2026-03-01T09-00-00-{id}.jsonl"),
        rollout,
    );

    let result = json!([{"functionResponse": {"id": "c", "name": "read_file", "response": {"output": "quokka"}}}]);
    let call = json!({"id": "c", "name": "read_file", "args": {"file_path": plan}, "result": result, "resultDisplay": "a quokka", "status": "success"});
    let chat = json!({"sessionId": "g", "messages": [
        {"id": "1", "timestamp": at, "type": "user", "content": "Port the wombat"},
        {"id": "2", "timestamp": at, "type": "gemini", "content": "Looking.", "toolCalls": [call]},
    ]});
    sandbox.write(".gemini/tmp/shop/chats/session-2026-03-01T09-00-g.json", format!("{chat:#}"));

    sandbox.run(&["ingest"]);
    assert_not_stored(&sandbox, "quokka");
    assert_eq!(sandbox.found("wombat").len(), 2);
}

#[test]
fn calls_that_were_archived_before_are_withheld_until_they_are_purged() {
    let (sandbox, shop, plan) = machine();
    Transcript::new("s", &shop, 1)
        .prompt("Compare the wombat")
        .call("Read", json!({"file_path": plan}), Ok("The quokka merger"))
        .ingest(&sandbox);
    sandbox.run(&["exclude", "client"]);
    assert!(sandbox.found("quokka").is_empty());
    assert_eq!(sandbox.turns("claude-code:s")[2], MARKER);
    for read in [&["export", "--archive"][..], &["sql", "SELECT text FROM messages"]] {
        let printed = sandbox.run(read);
        assert!(printed.contains("wombat") && !printed.contains("quokka"), "{printed}");
    }

    sandbox.run(&["exclude", "client", "--remove"]);
    assert_eq!(sandbox.found("quokka"), ["claude-code:s"]);
    sandbox.run(&["exclude", "client", "--purge"]);
    sandbox.run(&["ingest", "--full"]);
    assert_not_stored(&sandbox, "quokka");
    assert_eq!(sandbox.found("wombat"), ["claude-code:s"]);
}
