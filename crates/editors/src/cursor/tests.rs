use keepwell_model::Role::{Assistant, Injected, Thinking, ToolCall, ToolResult, User};
use keepwell_model::SkipKind;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::{Cursor, CursorAgent};
use crate::support::protobuf::write::delimited;
use crate::testing::Home;

const GLOBAL: &str = ".config/Cursor/User/globalStorage/state.vscdb";
const WORKSPACES: &str = ".config/Cursor/User/workspaceStorage";
const TRANSCRIPTS: &str = ".cursor/projects/code-shop/agent-transcripts";
const SCHEMA: &str = "CREATE TABLE ItemTable (key TEXT UNIQUE, value BLOB);
                      CREATE TABLE cursorDiskKV (key TEXT UNIQUE, value BLOB)";

fn put(db: &Connection, table: &str, key: &str, value: &Value) {
    let insert = format!("INSERT INTO {table} VALUES (?, ?)");
    db.execute(&insert, (key, value.to_string().into_bytes())).unwrap();
}

/// Stores a chat whose bubbles' keys sort against their order.
fn chat(db: &Connection, id: &str, mut composer: Value, bubbles: &[Value]) {
    let ids: Vec<_> =
        (0..bubbles.len()).rev().map(|n| json!({"bubbleId": n.to_string()})).collect();
    for (header, bubble) in ids.iter().zip(bubbles) {
        let key = format!("bubbleId:{id}:{}", header["bubbleId"].as_str().unwrap());
        put(db, "cursorDiskKV", &key, bubble);
    }
    composer["fullConversationHeadersOnly"] = ids.into();
    put(db, "cursorDiskKV", &format!("composerData:{id}"), &composer);
}

fn asked() -> Value {
    json!({"type": 1, "text": "Why?", "modelInfo": {"modelName": "gpt-5"}})
}

fn line(role: &str, text: &str) -> Value {
    json!({"role": role, "message": {"content": [{"type": "text", "text": text}]}})
}

#[test]
fn a_chat_follows_its_header() {
    let home = Home::new();
    let db = home.database(GLOBAL, SCHEMA);
    let call = json!({"name": "read_file", "rawArgs": "", "params": "{\"targetFile\":\"a.rs\"}", "result": "{\"contents\":\"a\\nb\"}"});
    let bubbles = [
        asked(),
        json!({"type": 2, "thinking": {"text": "Hm."}}),
        json!({"type": 2, "toolFormerData": call}),
        json!({"type": 2, "text": "Floats.", "tokenCount": {"inputTokens": 90, "outputTokens": 9}}),
    ];
    chat(&db, "c", json!({"modelConfig": {"modelName": "default"}}), &bubbles);
    put(&db, "cursorDiskKV", "bubbleId:c:undone", &json!({"type": 1, "text": "Never mind."}));
    chat(&db, "draft", json!({}), &[]);
    db.execute_batch("INSERT INTO cursorDiskKV VALUES ('composerData:deleted', NULL)").unwrap();

    let found = home.read(&Cursor);
    assert_eq!((found.ids(), &found.problems), (vec!["c"], &vec![]));
    assert_eq!(
        found.turns("c"),
        [
            (User, "Why?"),
            (Thinking, "Hm."),
            (ToolCall, r#"{"targetFile":"a.rs"}"#),
            (ToolResult, "a\nb"),
            (Assistant, "Floats."),
        ]
    );
    assert_eq!(found.tokens("c").total(), 99);
    assert_eq!(found.session("c").requests[0].model.as_deref(), Some("gpt-5"));
}

#[test]
fn the_folder_is_found_wherever_a_version_links_it() {
    let home = Home::new();
    let db = home.database(GLOBAL, SCHEMA);
    home.write(&format!("{WORKSPACES}/w/workspace.json"), r#"{"folder": "file:///code/shop"}"#);
    chat(&db, "own", json!({"workspaceIdentifier": {"uri": {"fsPath": "/code/shop"}}}), &[asked()]);
    for id in ["listed", "local", "tabled"] {
        chat(&db, id, json!({}), &[asked()]);
    }
    let listed = json!([{"composerId": "listed", "workspaceIdentifier": {"id": "w"}}]);
    put(&db, "ItemTable", "composer.composerHeaders", &json!({"allComposers": listed}));
    db.execute_batch(
        "CREATE TABLE composerHeaders AS SELECT 'tabled' AS composerId, 'w' AS workspaceId",
    )
    .unwrap();
    let local = home.database(&format!("{WORKSPACES}/w/state.vscdb"), SCHEMA);
    put(
        &local,
        "ItemTable",
        "composer.composerData",
        &json!({"allComposers": [{"composerId": "local"}]}),
    );

    let found = home.read(&Cursor);
    for id in ["own", "listed", "local", "tabled"] {
        assert_eq!(found.session(id).header.cwd.as_deref(), Some("/code/shop"), "{id}");
    }
}

#[test]
fn inline_chats_and_tabs_are_read() {
    let home = Home::new();
    let db = home.database(GLOBAL, SCHEMA);
    put(&db, "cursorDiskKV", "composerData:inline", &json!({"conversation": [asked()]}));
    let local = home.database(&format!("{WORKSPACES}/w/state.vscdb"), SCHEMA);
    let tab = json!({"tabId": "tab", "bubbles": [{"type": "ai", "rawText": "Floats."}]});
    put(
        &local,
        "ItemTable",
        "workbench.panel.aichat.view.aichat.chatdata",
        &json!({"tabs": [tab]}),
    );

    let found = home.read(&Cursor);
    assert_eq!(found.turns("inline"), [(User, "Why?")]);
    assert_eq!(found.turns("tab"), [(Assistant, "Floats.")]);
}

#[test]
fn a_changed_schema_is_reported() {
    for (key, value) in [
        ("bubbleId:c:1", asked()),
        ("composerData:c", json!({"turns": []})),
        ("composerData:c", json!({"fullConversationHeadersOnly": [{"bubbleId": "moved"}]})),
    ] {
        let home = Home::new();
        put(&home.database(GLOBAL, SCHEMA), "cursorDiskKV", key, &value);
        assert_eq!(home.read(&Cursor).problems[0].0, SkipKind::SchemaChanged, "{value}");
    }
}

#[test]
fn transcripts_are_read_unless_the_ide_has_the_chat() {
    let home = Home::new();
    let lines = [
        line("user", "<attached_files>a.rs</attached_files>\n<user_query>\nWhy?\n</user_query>"),
        line("assistant", "Floats.\n\n[REDACTED]"),
        json!({"type": "turn_ended"}),
    ];
    for path in ["a/a", "a/subagents/b", "of-the-ide"] {
        home.write_lines(&format!("{TRANSCRIPTS}/{path}.jsonl"), &lines);
    }
    chat(&home.database(GLOBAL, SCHEMA), "of-the-ide", json!({}), &[asked()]);

    let found = home.read(&CursorAgent);
    assert_eq!(found.ids(), ["a", "b"]);
    assert_eq!(
        found.turns("a"),
        [
            (User, "Why?"),
            (Injected, "<attached_files>a.rs</attached_files>"),
            (Assistant, "Floats.")
        ]
    );
    assert_eq!(found.session("b").header.parent.as_deref(), Some("a"));
}

#[test]
fn a_text_transcript_is_parted_at_its_markers() {
    let home = Home::new();
    let text = "user:\r\n<user_query>\r\nWhat is\r\nassistant:\r\n</user_query>\r\n\r\nassistant:\r\n\
                [Thinking] Hm.\r\n[Tool call] Read\r\n  path: /a.rs\r\n\r\n[Tool result] Read\r\n\r\nA marker.\r\n";
    home.write(&format!("{TRANSCRIPTS}/t.txt"), text);
    assert_eq!(
        home.read(&CursorAgent).turns("t"),
        [
            (User, "What is\nassistant:"),
            (Thinking, "Hm."),
            (ToolCall, r#"{"path":"/a.rs"}"#),
            (ToolResult, ""),
            (Assistant, "A marker."),
        ]
    );
}

#[cfg(unix)]
#[test]
fn a_project_s_name_is_resolved_against_the_disk() {
    let home = Home::new();
    home.write("my/notes", "");
    let folder = home.path("my-shop/web.app/README").parent().unwrap().to_str().unwrap().to_owned();
    let name = folder.replace(['/', '.'], "-");
    let path = format!(".cursor/projects/{}/agent-transcripts/t.jsonl", &name[1..]);
    home.write_lines(&path, &[line("user", "Why?")]);
    assert_eq!(home.read(&CursorAgent).session("t").header.cwd, Some(folder));
}

#[test]
fn a_store_is_read_from_its_root_even_if_its_lists_loop() {
    let mut home = Home::new();
    home.machine.workdirs = vec!["/code/docs".into(), "/code/shop".into()];
    let path = format!(".cursor/chats/{:x}/c/store.db", md5::compute("/code/shop"));
    let db = home.database(&path, "CREATE TABLE meta (key, value); CREATE TABLE blobs (id, data)");
    let id = |n: u8| format!("{n:02x}").repeat(32);
    let link = |field, n: u8| delimited(field, [n; 32]);
    let call = json!({"type": "tool-call", "toolCallId": "x", "toolName": "Shell", "args": {}});
    let message =
        |role: &str, content: Value| json!({"role": role, "content": content}).to_string();
    for (n, blob) in (0..).zip([
        [link(1, 2), link(1, 3), link(1, 4), link(2, 1)].concat(),
        [link(1, 5), link(1, 6), link(1, 4), link(2, 0)].concat(),
        message("system", json!("You are")).into(),
        message("user", json!("<user_info>\nOS: linux\n</user_info>\n<more/>")).into(),
        message("user", json!([{"type": "text", "text": "<user_query>Go on.</user_query>"}]))
            .into(),
        message("assistant", json!([call])).into(),
        message("tool", json!([{"type": "tool-result", "toolCallId": "x", "result": "ok"}])).into(),
    ]) {
        db.execute("INSERT INTO blobs VALUES (?, ?)", (id(n), blob)).unwrap();
    }
    let meta = json!({"name": "Cents", "latestRootBlobId": id(0)}).to_string();
    db.execute("INSERT INTO meta VALUES ('0', lower(hex(?)))", [meta]).unwrap();
    home.write_lines(&format!("{TRANSCRIPTS}/c.jsonl"), &[line("user", "A thinner copy")]);

    let found = home.read(&CursorAgent);
    assert_eq!(
        found.turns("c"),
        [(User, "Go on."), (ToolCall, "{}"), (ToolResult, "ok"), (User, "Go on.")]
    );
    assert_eq!(found.session("c").header.cwd.as_deref(), Some("/code/shop"));
}
