use keepwell_model::Role;
use serde_json::{Value, json};

use super::*;
use crate::testing::Home;

const CHAT: &str = ".gemini/tmp/shop/chats/session-2026-03-01T10-00-s";

fn message(id: &str, second: u32, kind: &str, content: impl Into<Value>) -> Value {
    json!({"id": id, "timestamp": 1_772_000_000 + second, "type": kind, "content": content.into()})
}

fn home_with(lines: &[Value]) -> Home {
    let home = Home::new();
    home.write_lines(&format!("{CHAT}.jsonl"), &[&[json!({"sessionId": "s"})], lines].concat());
    home
}

#[test]
fn a_message_that_is_written_again_as_it_grows_counts_once() {
    let mut first = message("g", 1, "gemini", "Looking.");
    first["tokens"] = json!({"input": 100, "cached": 30, "tool": 5, "output": 7, "thoughts": 2});
    let result = json!([{"functionResponse": {"id": "c", "response": {"output": "cart.py"}}}]);
    let mut grown = first.clone();
    grown["toolCalls"] = json!([{"id": "c", "name": "ls", "args": {}, "result": result}]);
    let found = home_with(&[first, grown, message("r", 2, "user", result)]).read(&GeminiCli);
    assert_eq!(
        found.turns("s"),
        [(Role::Assistant, "Looking."), (Role::ToolCall, "{}"), (Role::ToolResult, "cart.py")]
    );
    let tokens = found.tokens("s");
    assert_eq!((tokens.input, tokens.cache_read, tokens.output), (75, 30, 9));
}

#[test]
fn compression_and_rewinding_neither_lose_nor_repeat_a_turn() {
    let summary = "<state_snapshot>So far</state_snapshot>";
    let kept = [message("b", 5, "user", summary), message("c", 5, "user", "Go on")];
    for compression in [kept.to_vec(), vec![json!({"$set": {"messages": kept}})]] {
        let after = vec![json!({"$rewindTo": "a"}), message("d", 9, "user", "Go on")];
        let lines = [vec![message("a", 1, "user", "Go on")], compression, after].concat();
        assert_eq!(
            home_with(&lines).read(&GeminiCli).turns("s"),
            [(Role::User, "Go on"), (Role::Summary, summary), (Role::User, "Go on")]
        );
    }
}

#[test]
fn a_log_is_preferred_to_the_document_that_it_was_resumed_from() {
    let document =
        json!({"sessionId": "s", "summary": "Cents", "messages": [message("a", 1, "user", "Old")]});
    let home = Home::new();
    home.write(&format!("{CHAT}.json"), document.to_string());
    assert_eq!(home.read(&GeminiCli).session("s").header.title.as_deref(), Some("Cents"));
    home.write_lines(&format!("{CHAT}.jsonl"), &[document, message("b", 2, "user", "New")]);
    assert_eq!(home.read(&GeminiCli).turns("s"), [(Role::User, "Old"), (Role::User, "New")]);
}

#[test]
fn the_working_directory_is_found_by_marker_registry_hash_or_context() {
    let cwd = |home: &Home| home.read(&GeminiCli).session("s").header.cwd.clone().unwrap();
    let context =
        "<session_context>\n- **Workspace Directories:**\n  - /context\n</session_context>";
    let home = home_with(&[message("a", 1, "user", context)]);
    assert_eq!(cwd(&home), "/context");
    home.write(".gemini/projects.json", r#"{"projects": {"/registry": "shop"}}"#);
    assert_eq!(cwd(&home), "/registry");
    home.write(".gemini/tmp/shop/.project_root", "/marker\n");
    assert_eq!(cwd(&home), "/marker");

    let mut home = Home::new();
    let hash = "e828acfc792e3bbcd2a6c6c35323cb44b7b438741c168c8ec59aefe347f193bb";
    home.write_lines(
        &format!(".gemini/tmp/{hash}/chats/session-s.jsonl"),
        &[json!({"sessionId": "s"})],
    );
    home.machine.workdirs.push("/home/dev/shop".into());
    assert_eq!(cwd(&home), "/home/dev/shop");
}

#[test]
fn a_subagent_lies_in_its_parents_folder() {
    let home = Home::new();
    let lines = [json!({"sessionId": "child"}), message("a", 1, "user", "Audit")];
    home.write_lines(".gemini/tmp/shop/chats/s/child.jsonl", &lines);
    let found = home.read(&GeminiCli);
    assert_eq!(found.session("child").header.parent.as_deref(), Some("s"));
    assert_eq!(found.turns("child"), [(Role::Injected, "Audit")]);
}

#[test]
fn a_rewind_takes_back_a_prompt_and_all_after_it() {
    let found = home_with(&[
        message("a", 1, "user", "One"),
        message("b", 2, "user", "Two"),
        message("c", 3, "gemini", "2"),
        json!({"$rewindTo": "b"}),
        json!({"$set": {"messages": [message("a", 1, "user", "One")]}}),
        message("d", 4, "User", "Three"),
    ])
    .read(&GeminiCli);
    assert_eq!((found.current("s"), found.turns("s").len()), (vec!["One", "Three"], 4));
}

#[test]
fn a_bad_first_line_costs_only_itself() {
    for (start, id) in [
        ("{\"sessionId\":\"s-whole\",\"projec\n", "s-whole"),
        ("\0\0oops\n{\"sessionId\":\"s-whole\"}\n", "s-whole"),
        ("{\"sessionId\":\"s-wh\n", "s"),
        ("", "s"),
    ] {
        let home = Home::new();
        home.write(".gemini/tmp/shop/.project_root", "/shop");
        home.write(&format!("{CHAT}.jsonl"), format!("{start}{}\n", message("a", 1, "user", "Hi")));
        let found = home.read(&GeminiCli);
        assert_eq!(found.typed(id), ["Hi"], "{start}");
        assert_eq!(found.session(id).header.cwd.as_deref(), Some("/shop"));
    }
}
