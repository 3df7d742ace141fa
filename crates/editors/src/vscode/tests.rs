use std::path::Path;

use keepwell_model::Role::{Assistant, Thinking, ToolCall, ToolResult, User};
use keepwell_model::SkipKind;
use serde_json::{Value, json};

use super::VsCode;
use crate::testing::{Found, Home};
use crate::{Editor, Machine, Os};

const STORAGE: &str = ".config/Code/User/workspaceStorage/1";

fn request(prompt: &str, response: Value) -> Value {
    json!({"requestId": prompt, "message": {"text": prompt}, "response": response})
}

fn read(request: Value) -> Found {
    let home = Home::new();
    let session = json!({"requests": [request]});
    home.write(&format!("{STORAGE}/chatSessions/s.json"), session.to_string());
    home.read(&VsCode::Stable)
}

#[test]
fn real_calls_take_the_places_of_their_captions() {
    let mut request = request(
        "Why?",
        json!([
            {"kind": "thinking", "value": ["Hm."]},
            {"kind": "toolInvocationSerialized", "toolId": "copilot_readFile", "toolCallId": "x"},
            {"value": "See "},
            {"kind": "inlineReference", "inlineReference": {"path": "/a.rs"}},
            {"value": ", line 2."},
        ]),
    );
    let call =
        json!({"id": "c__vscode-1", "name": "read_file", "arguments": "{\"filePath\":\"/a.rs\"}"});
    let tree =
        json!({"node": {"children": [{"text": "one"}, {"text": "two", "lineBreakBefore": true}]}});
    request["result"] = json!({"metadata": {
        "toolCallRounds": [{"response": "Repeated.", "toolCalls": [call]}],
        "toolCallResults": {"c__vscode-1": {"content": [{"value": tree}, {"value": "three"}]}},
    }});
    assert_eq!(
        read(request).turns("s"),
        [
            (User, "Why?"),
            (Thinking, "Hm."),
            (ToolCall, r#"{"filePath":"/a.rs"}"#),
            (ToolResult, "one\ntwo\nthree"),
            (Assistant, "See /a.rs, line 2."),
        ]
    );
}

#[test]
fn without_real_calls_commands_and_edits_are_read_as_shown() {
    let response = json!([
        {"kind": "toolInvocationSerialized", "toolSpecificData": {"commandLine": {"original": "make"}}},
        {"value": "\n````\n"},
        {"kind": "textEditGroup", "uri": {"path": "/a.rs"}, "edits": [[{"text": "fn a() {}"}]]},
        {"value": "\n````\n"},
    ]);
    assert_eq!(
        read(request("Fix it.", response)).turns("s")[1..],
        [
            (ToolCall, r#"{"command":"make"}"#),
            (ToolCall, r#"{"filePath":"/a.rs","text":"fn a() {}"}"#)
        ]
    );
}

#[test]
fn usage_is_read_wherever_a_version_keeps_it_and_counts_once() {
    let mut request = request("Why?", json!([]));
    request["modelId"] = json!("copilot/auto");
    request["completionTokens"] = json!(9);
    request["result"] = json!({
        "usage": {"promptTokens": 100, "completionTokens": 5},
        "metadata": {"promptTokens": 100, "outputTokens": 5, "resolvedModel": "gpt-5"},
    });
    let found = read(request);
    assert_eq!((found.tokens("s").input, found.tokens("s").output), (100, 9));
    assert_eq!(found.session("s").requests[0].model.as_deref(), Some("gpt-5"));
}

#[test]
fn the_newest_generation_of_each_session_is_read() {
    let home = Home::new();
    let session =
        |id: &str, prompt| json!({"sessionId": id, "requests": [request(prompt, json!([]))]});
    home.write(&format!("{STORAGE}/workspace.json"), r#"{"folder": "file:///code/my%20shop"}"#);
    let db =
        home.database(&format!("{STORAGE}/state.vscdb"), "CREATE TABLE ItemTable (key, value)");
    let stored = json!([session("a", "Stored"), session("b", "Stored")]).to_string();
    db.execute("INSERT INTO ItemTable VALUES ('interactive.sessions', ?)", [stored]).unwrap();
    for id in ["b", "c"] {
        home.write(&format!("{STORAGE}/chatSessions/{id}.json"), session(id, "Filed").to_string());
    }
    let first = json!({"kind": 0, "v": session("c", "Patched")});
    let patch = json!({"kind": 2, "k": ["requests", 0, "response"], "v": [{"value": "Yes."}]});
    home.write(
        &format!("{STORAGE}/chatSessions/c.jsonl"),
        format!("{first}\n{patch}\n{{\"kind\":"),
    );

    let found = home.read(&VsCode::Stable);
    assert_eq!(found.turns("a"), [(User, "Stored")]);
    assert_eq!(found.turns("b"), [(User, "Filed")]);
    assert_eq!(found.turns("c"), [(User, "Patched"), (Assistant, "Yes.")]);
    assert_eq!(found.session("c").skipped, []);
    assert_eq!(found.session("c").header.cwd.as_deref(), Some("/code/my shop"));
}

#[test]
fn a_changed_schema_is_reported() {
    let found = read(json!({"prompt": "Why?"}));
    assert_eq!(found.session("s").skipped[0].kind, SkipKind::SchemaChanged);
}

#[test]
fn each_edition_has_its_own_folder() {
    let mut machine = Machine::at("/h").with_var("VSCODE_PORTABLE", "/stick/data");
    machine.os = Os::Windows;
    assert_eq!(VsCode::Stable.roots(&machine)[0], Path::new("/stick/data/user-data/User"));
    assert_eq!(
        VsCode::Insiders.roots(&machine),
        [Path::new("/h/AppData/Roaming/Code - Insiders/User")]
    );
}
