//! `keepwell bench`, and the floors that it holds the ranking to.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

#[test]
fn a_published_set_is_ingested_searched_and_logged() {
    let sandbox = Sandbox::new();
    let sessions = json!([
        {"id": "a", "timestamp": "2026-03-01T09:00:00Z", "content": "[user] the ledger drifts"},
        {"id": "b", "timestamp": "2026-03-02T09:00:00Z", "content": "[user] the cache is cold"},
    ]);
    let questions = json!([
        {"id": "hit", "question": "why does the ledger drift?", "goldSessionIds": ["a"]},
        {"id": "miss", "question": "what is cold?", "goldSessionIds": ["a"]},
    ]);
    sandbox.write("sets/coding-agent-life/sessions.json", format!("\u{feff}{sessions:#}\r\n"));
    let file = sandbox.write("sets/coding-agent-life/queries.json", questions.to_string());

    let row = &sandbox.json(&["bench", "sets", "--log", "log"])["results"][0];
    assert_eq!((&row["mode"], &row["recall_5"]), (&json!("keywords"), &json!(0.5)));
    let log = fs::read_to_string(sandbox.home.join("log")).unwrap();
    let ranked =
        log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["ranked"].take());
    assert_eq!(ranked.collect::<Vec<_>>(), [json!(["a"]), json!(["b"])]);
    assert_eq!(sandbox.found("ledger"), [""; 0], "the user's own store is left alone");

    fs::write(file, "[{").unwrap();
    assert!(sandbox.error(&["bench", "sets"]).contains("queries.json"));
    assert!(sandbox.error(&["bench", "elsewhere"]).contains("no known set"));
}
