//! `keepwell sql`

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::transcript::Transcript;

const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

fn rows(sandbox: &Sandbox, query: &str) -> Value {
    sandbox.json(&["sql", query])["rows"].take()
}

#[test]
fn the_views_show_the_current_epoch_with_its_text_unpacked() {
    let sandbox = Sandbox::new();
    let output = "long ".repeat(200);
    let session = || {
        let read = json!({"file_path": "a.rs"});
        Transcript::new("a", &sandbox.home, 1).prompt("Why?").call("Read", read, Err(&output))
    };
    session().call("Edit", json!({"file_path": "undone.rs"}), Ok("")).ingest(&sandbox);
    session().answer("Floats.").ingest(&sandbox);

    assert_eq!(
        rows(&sandbox, "SELECT turn, text FROM messages WHERE role != 'tool-call' ORDER BY turn"),
        json!([[1, "Why?"], [3, output], [6, "Floats."]])
    );
    assert_eq!(
        rows(
            &sandbox,
            "SELECT session, at, tool, input ->> 'file_path', output, failed FROM tool_calls"
        ),
        json!([["claude-code:a", "2026-03-01 09:01:00", "Read", "a.rs", output, 1]])
    );
    assert_eq!(rows(&sandbox, "SELECT path, changed FROM touches"), json!([["a.rs", 0]]));
    assert_eq!(
        rows(&sandbox, "SELECT key FROM tool_calls, json_each(input)"),
        json!([["file_path"]])
    );
    assert_eq!(rows(&sandbox, "SELECT count(*), sum(input) FROM usage"), json!([[2, 2000]]));
    let cost = rows(&sandbox, "SELECT round(sum(cost_usd), 8) FROM usage");
    assert_eq!(
        (&cost[0][0], &sandbox.json(&["stats"])["cost_usd"]),
        (&json!(0.009), &json!(0.009))
    );
}

#[test]
fn an_excluded_project_is_in_no_view_however_it_is_asked_for() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop", Some("https://example.com/acme/shop"));
    let session = Transcript::new("a", &shop, 1).prompt("Why?");
    session.call("Read", json!({"file_path": "a.rs"}), Ok("")).ingest(&sandbox);
    let views = ["sessions", "messages", "tool_calls", "touches", "usage", "projects"];
    let counts =
        || views.map(|view| rows(&sandbox, &format!("SELECT count(*) FROM {view}"))[0][0].take());
    assert_eq!(counts(), [1, 3, 1, 1, 1, 1]);

    sandbox.run(&["exclude", "shop"]);
    assert_eq!(counts(), [0; 6]);
    for query in [
        "SELECT * FROM main.messages",
        "WITH messages AS (SELECT * FROM store.messages) SELECT * FROM messages",
        "WITH messages AS (SELECT frame FROM source_chunks) SELECT * FROM messages",
        "SELECT count(*) FROM Sources",
        "SELECT sql FROM sqlite_temp_schema",
        "SELECT name FROM pragma_database_list",
    ] {
        assert!(sandbox.error(&["sql", query]).contains("the query cannot run"), "{query}");
    }
}

#[test]
fn nothing_but_one_select_is_run() {
    let sandbox = Sandbox::new();
    Transcript::new("a", &sandbox.home, 1).prompt("Why?").ingest(&sandbox);
    for (query, why) in [
        ("DELETE FROM sessions", "only a SELECT"),
        ("DELETE FROM sources RETURNING 1", "only a SELECT"),
        ("CREATE TEMP TABLE t (a)", "only a SELECT"),
        ("PRAGMA user_version = 9", "only a SELECT"),
        ("ATTACH 'copy.db' AS copy", "only a SELECT"),
        ("VACUUM INTO 'copy.db'", "only a SELECT"),
        ("SELECT load_extension('x')", "not authorized"),
        ("SELECT 1; SELECT 2", "more than one statement"),
        (" ; ", "empty"),
        ("SELECT ?", "parameter"),
        ("SELECT titel FROM sessions", "no such column: titel"),
        ("SELECT json('{')", "malformed JSON"),
    ] {
        let error = sandbox.error(&["sql", query]);
        assert!(error.contains(why) && error.contains("--schema"), "{query}: {error}");
    }
    assert!(!sandbox.home.join("copy.db").exists());
    assert_eq!(rows(&sandbox, "SELECT title FROM sessions;"), json!([["Why?"]]));
}

#[test]
fn each_limit_ends_an_endless_query_and_says_so() {
    let sandbox = Sandbox::new();
    let all = format!("{ENDLESS} SELECT i FROM n");
    assert_eq!(
        sandbox.json(&["sql", &all, "--limit", "2"]),
        json!({"columns": ["i"], "rows": [[1], [2]], "cut": "rows"})
    );
    assert_eq!(sandbox.json(&["sql", &all, "--max-bytes", "100"])["cut"], "bytes");
    assert_eq!(sandbox.json(&["sql", "SELECT 1", "--limit", "1"])["cut"], Value::Null);
    let clipped = sandbox.json(&["sql", "SELECT 'バックアップ'", "--max-bytes", "10"]);
    assert_eq!((&clipped["rows"], &clipped["cut"]), (&json!([["バッ…"]]), &json!("bytes")));
    let count = format!("{ENDLESS} SELECT count(*) FROM n");
    assert!(sandbox.error(&["sql", &count, "--timeout", "0"]).contains("--timeout"));
    assert!(sandbox.error(&["sql", &" ".repeat(100_001)]).contains("limit of 100000 bytes"));
}

#[test]
fn text_stays_text_in_a_table_and_a_spreadsheet() {
    let sandbox = Sandbox::new();
    let query = "SELECT '=1+' || char(27) || '[31m1' AS \"@a\", -2 AS b, NULL AS c, x'00ff' AS d";
    assert_eq!(sandbox.run(&["sql", query, "--csv"]), "'@a,b,c,d\n'=1+1,-2,,00ff\n");
    assert_eq!(sandbox.run(&["sql", query]), "@a     b     c  d\n=1+1  -2  NULL  00ff\n");
}

#[test]
fn the_manual_has_the_schema_and_the_schema_has_every_column() {
    let sandbox = Sandbox::new();
    let manual = include_str!("../../docs/sql.md");
    for view in sandbox.json(&["sql", "--schema"])["views"].as_array().unwrap() {
        let query = format!("SELECT * FROM {}", view["name"].as_str().unwrap());
        let names = view["columns"].as_array().unwrap().iter().map(|column| column["name"].clone());
        assert_eq!(sandbox.json(&["sql", &query])["columns"], names.clone().collect::<Value>());
        let names: Vec<_> = names.map(|name| name.as_str().unwrap().to_owned()).collect();
        let row = format!("| `{}` | {} |", view["name"].as_str().unwrap(), names.join(", "));
        assert!(manual.contains(&row), "the manual lacks {row}");
    }
}
