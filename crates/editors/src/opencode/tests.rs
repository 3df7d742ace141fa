use keepwell_model::Role::{Assistant, Injected, Summary, Thinking, ToolCall, ToolResult, User};
use keepwell_model::SkipKind;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::Opencode;
use crate::testing::Home;

const DB: &str = ".local/share/opencode/opencode.db";
const T: i64 = 1_780_000_000_000;
const V1: &str = "
    CREATE TABLE session (id, parent_id, directory, title, time_created, time_updated);
    CREATE TABLE message (id, session_id, time_created, time_updated, data);
    CREATE TABLE part (id INTEGER PRIMARY KEY, message_id, session_id, time_updated, data);";
const V2: &str = "
    CREATE TABLE session_v2 (id, parent_id, fork_session_id, directory, title, time_created);
    CREATE TABLE session_message (session_id, type, seq INTEGER PRIMARY KEY, time_created, time_updated, data);";

fn session(db: &Connection, id: &str, created: i64) {
    let insert = "INSERT INTO session VALUES (?1, NULL, '/code/shop', 'Rounding', ?2, ?2)";
    db.execute(insert, (id, created)).unwrap();
}

fn message(db: &Connection, session: &str, at: i64, data: &Value, parts: &[Value]) {
    let id = format!("{session}-{at}");
    let insert = "INSERT INTO message VALUES (?1, ?2, ?3, ?3, ?4)";
    db.execute(insert, (&id, session, at, data.to_string())).unwrap();
    for part in parts {
        let insert = "INSERT INTO part VALUES (NULL, ?, ?, ?, ?)";
        db.execute(insert, (&id, session, at, part.to_string())).unwrap();
    }
}

fn event(db: &Connection, session: &str, kind: &str, data: &Value) {
    let insert = "INSERT INTO session_message VALUES (?1, ?2, NULL, ?3, ?3, ?4)";
    db.execute(insert, (session, kind, T, data.to_string())).unwrap();
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn answer(tokens: Value) -> Value {
    json!({"role": "assistant", "modelID": "gpt-5", "tokens": tokens})
}

#[test]
fn a_session_is_read_while_opencode_has_it_open() {
    let home = Home::new();
    let db = home.database(DB, V1);
    session(&db, "a", T);
    let attached = json!({"type": "text", "text": "<file>", "synthetic": true});
    message(&db, "a", T, &json!({"role": "user"}), &[text("Why?"), attached]);
    let state = json!({"status": "completed", "input": {"command": "make"}, "output": "no rule", "metadata": {"exit": 2}});
    let parts = [
        json!({"type": "reasoning", "text": "Hm."}),
        json!({"type": "tool", "tool": "bash", "callID": "c", "state": state}),
        json!({"type": "tool", "tool": "edit", "state": {"status": "pending"}}),
        json!({"type": "hologram"}),
        text("Floats."),
    ];
    message(&db, "a", T + 1, &answer(json!({})), &parts);
    message(&db, "a", T + 2, &json!({"role": "assistant", "summary": true}), &[text("So far.")]);

    let found = home.read(&Opencode);
    assert_eq!(
        found.turns("a"),
        [
            (User, "Why?"),
            (Injected, "<file>"),
            (Thinking, "Hm."),
            (ToolCall, r#"{"command":"make"}"#),
            (ToolResult, "no rule"),
            (Assistant, "Floats."),
            (Summary, "So far."),
        ]
    );
    let read = found.session("a");
    assert!(read.messages[4].tool.as_ref().unwrap().failed);
    assert_eq!(read.header.cwd.as_deref(), Some("/code/shop"));
    assert_eq!(read.skipped[0].detail, "part hologram");
}

#[test]
fn a_fork_pays_only_for_what_it_adds() {
    let home = Home::new();
    let db = home.database(DB, V1);
    session(&db, "a-fork", T + 10);
    session(&db, "b-parent", T);
    for id in ["a-fork", "b-parent"] {
        message(&db, id, T + 1, &answer(json!({"input": 1000})), &[text("Yes.")]);
    }
    message(&db, "a-fork", T + 11, &answer(json!({"input": 200})), &[]);

    let found = home.read(&Opencode);
    assert_eq!((found.tokens("b-parent").input, found.tokens("a-fork").input), (1000, 200));
    assert_eq!(found.session("a-fork").header.forked_from.as_deref(), Some("b-parent"));
}

#[test]
fn reasoning_and_steps_count_once() {
    let home = Home::new();
    let db = home.database(DB, V1);
    let step = |output: u64| json!({"type": "step-finish", "tokens": {"output": output}});
    let cases = [
        ("within", json!({"total": 30, "input": 10, "output": 20, "reasoning": 5}), vec![], 20),
        ("beside", json!({"total": 35, "input": 10, "output": 20, "reasoning": 5}), vec![], 25),
        ("untold", json!({"output": 20, "reasoning": 5}), vec![], 25),
        ("one-step", json!({"output": 7}), vec![step(7)], 7),
        ("two-steps", json!({"output": 7}), vec![step(4), step(7)], 11),
    ];
    for (at, (id, tokens, parts, output)) in (T..).zip(cases) {
        session(&db, id, at);
        message(&db, id, at, &answer(tokens), &parts);
        assert_eq!(home.read(&Opencode).tokens(id).output, output, "{id}");
    }
}

#[test]
fn each_session_is_read_from_the_tables_that_hold_it() {
    let home = Home::new();
    let db = home.database(DB, &format!("{V1}{V2}"));
    for id in ["old", "upgraded"] {
        session(&db, id, T);
        message(&db, id, T, &json!({"role": "user"}), &[text("In 1.x")]);
    }
    event(&db, "old", "model-switched", &json!({}));
    db.execute_batch("INSERT INTO session_v2 (id, fork_session_id) VALUES ('upgraded', 'old')")
        .unwrap();
    event(&db, "upgraded", "user", &json!({"text": "In 2.x"}));
    let state = json!({"status": "error", "input": {}, "error": {"message": "denied"}});
    let content = json!([{"type": "tool", "id": "c", "name": "read", "state": state}, text("No.")]);
    let reply = json!({"model": {"id": "gpt-5"}, "tokens": {"input": 3}, "content": content});
    event(&db, "upgraded", "assistant", &reply);
    event(&db, "upgraded", "compaction", &json!({"summary": "Denied."}));

    let found = home.read(&Opencode);
    assert_eq!(found.turns("old"), [(User, "In 1.x")]);
    assert_eq!(
        found.turns("upgraded"),
        [
            (User, "In 2.x"),
            (ToolCall, "{}"),
            (ToolResult, "denied"),
            (Assistant, "No."),
            (Summary, "Denied.")
        ]
    );
    assert_eq!(found.tokens("upgraded").input, 3);
    assert_eq!(found.session("upgraded").header.forked_from.as_deref(), Some("old"));
}

#[test]
fn a_fresh_2_x_database_is_found_where_the_variable_says() {
    let mut home = Home::new();
    let db = home.database("elsewhere/chats.sqlite", V2);
    db.execute_batch("INSERT INTO session_v2 (id, parent_id) VALUES ('child', 'a')").unwrap();
    event(&db, "child", "user", &json!({"text": "Audit it."}));
    home.machine = home.machine.with_var("OPENCODE_DB", "~/elsewhere/chats.sqlite");
    assert_eq!(home.read(&Opencode).turns("child"), [(Injected, "Audit it.")]);
}

#[test]
fn both_trees_are_read_and_give_way_to_the_database() {
    let home = Home::new();
    let write = |path: &str, record: Value| {
        home.write(&format!(".local/share/opencode/{path}.json"), record.to_string());
    };
    for id in ["kept", "moved"] {
        write(&format!("storage/session/p/{id}"), json!({"id": id}));
        write(&format!("storage/message/{id}/renamed"), json!({"id": "m", "role": "user"}));
    }
    write("storage/part/m/1", text("In the tree"));
    write("project/shop/storage/session/info/oldest", json!({"id": "oldest"}));
    write("project/shop/storage/session/message/oldest/m", json!({"id": "m", "role": "user"}));
    write("project/shop/storage/session/part/oldest/m/1", text("In the first tree"));
    let db = home.database(DB, V1);
    session(&db, "moved", T);
    message(&db, "moved", T, &json!({"role": "user"}), &[text("In the database")]);

    let found = home.read(&Opencode);
    assert_eq!(found.turns("kept"), [(User, "In the tree")]);
    assert_eq!(found.turns("oldest"), [(User, "In the first tree")]);
    assert_eq!(found.turns("moved"), [(User, "In the database")]);
}

#[test]
fn a_changed_schema_is_reported() {
    for (schema, missing) in [
        ("CREATE TABLE chats (id)".to_owned(), "no table session"),
        (V1.replace("message_id", "turn_id"), "no column message_id"),
        (V2.replace("seq", "position"), "no column seq"),
    ] {
        let home = Home::new();
        home.database(DB, &schema);
        let (kind, detail) = &home.read(&Opencode).problems[0];
        assert_eq!(*kind, SkipKind::SchemaChanged);
        assert!(detail.contains(missing), "{detail}");
    }
}

#[test]
fn what_is_undone_is_rewound_while_its_rows_are_still_there() {
    let home = Home::new();
    let db = home.database(DB, V1);
    session(&db, "s", T);
    for (at, prompt) in [(T, "One"), (T + 1, "Two")] {
        message(&db, "s", at, &json!({"role": "User"}), &[text(prompt)]);
    }
    db.execute_batch("ALTER TABLE session ADD revert").unwrap();
    assert_eq!(home.read(&Opencode).current("s"), ["One", "Two"]);
    let revert = json!({"messageID": format!("s-{}", T + 1), "diff": "…"});
    db.execute("UPDATE session SET revert = ?", [revert.to_string()]).unwrap();
    assert_eq!(home.read(&Opencode).current("s"), ["One"]);
}
