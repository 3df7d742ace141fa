//! `keepwell-eval`, and the floors that it holds the ranking to.

use std::fs;

use clap::Parser;
use serde_json::{Value, json};

use crate::models::fetched;
use crate::sandbox::{Sandbox, needs, succeeds};

fn evaluate(args: &[&str]) -> anyhow::Result<Value> {
    let args = keepwell_eval::Args::parse_from([&["keepwell-eval"], args].concat());
    Ok(json!(keepwell_eval::run(args)?))
}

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

    let [sets, log] = ["sets", "log"].map(|name| sandbox.home.join(name).display().to_string());
    let row = &evaluate(&[&sets, "--log", &log]).unwrap()[0];
    assert_eq!((&row["mode"], &row["recall_5"]), (&json!("keywords"), &json!(0.5)));
    let log = fs::read_to_string(&log).unwrap();
    let ranked =
        log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["ranked"].take());
    assert_eq!(ranked.collect::<Vec<_>>(), [json!(["a"]), json!(["b"])]);

    fs::write(file, "[{").unwrap();
    let error = |folder| format!("{:#}", evaluate(&[folder]).unwrap_err());
    assert!(error(&sets).contains("queries.json"));
    assert!(error(&log).contains("no known set"));
}

/// A set, a mode, and the least R@5 and NDCG@10 that it may give.
type Floor = (&'static str, &'static str, f64, f64);

/// Measures with the real models. The floors lie a little under what it last measured.
fn holds(args: &[&str], floors: &[Floor]) {
    let models = fetched().folder().display().to_string();
    let report = evaluate(&[&["--deep", "--models", &models], args].concat()).unwrap();
    for &(set, mode, recall, ndcg) in floors {
        let mut rows = report.as_array().unwrap().iter();
        let row = rows.find(|row| row["set"] == set && row["mode"] == mode).unwrap();
        let mark = |name: &str| row[name].as_f64().unwrap();
        assert!(mark("recall_5") >= recall && mark("ndcg_10") >= ndcg, "{row}");
    }
}

fn published_sets_hold(sets: &str, every: &str, floors: &[Floor]) {
    let folder = needs("KEEPWELL_SHARED").join("eval");
    holds(&[folder.to_str().unwrap(), "--set", sets, "--every", every], floors);
}

#[test]
#[ignore = "needs the models from Hugging Face"]
fn the_built_in_set_holds_its_floors() {
    holds(&[], &[("built-in", "default", 0.54, 0.43), ("built-in", "deep", 0.60, 0.45)]);
}

#[test]
#[ignore = "needs the models from Hugging Face"]
fn a_question_finds_the_rule_that_shares_no_word_with_it() {
    let rule = "always pnpm, never npm";
    let sandbox = Sandbox::knowing(&[rule, "orders live in Postgres 16", "indent with tabs"]);
    let mut search = sandbox.command("", &["search", "which package manager do we use?", "--json"]);
    let found = succeeds(search.env("KEEPWELL_MODELS", fetched().folder()));
    assert_eq!(serde_json::from_str::<Value>(&found).unwrap()["results"][0]["text"], rule);
}

#[test]
#[ignore = "needs the models and the shared evaluation sets"]
fn the_coding_sets_hold_their_floors() {
    let floors = [
        ("dev-facts", "default", 1.0, 0.98),
        ("agent-memory-engine", "default", 0.91, 0.91),
        ("agent-memory-engine", "deep", 0.91, 0.92),
        ("coding-agent-life", "default", 1.0, 0.98),
    ];
    published_sets_hold("dev-facts,agent-memory-engine,coding-agent-life", "1", &floors);
}

#[test]
#[ignore = "needs the models and the shared evaluation sets"]
fn a_part_of_longmemeval_holds_its_floors() {
    let floors = [("longmemeval", "default", 0.95, 0.87), ("longmemeval", "deep", 0.95, 0.87)];
    published_sets_hold("longmemeval", "12", &floors);
}

#[test]
#[ignore = "needs the models and the shared evaluation sets"]
fn a_part_of_locomo_holds_its_floors() {
    let floors = [("locomo", "default", 0.63, 0.55), ("locomo", "deep", 0.70, 0.58)];
    published_sets_hold("locomo", "16", &floors);
}
