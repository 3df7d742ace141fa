//! Threads that their editor saves whole after each turn.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const THREAD: &str = "T-019ca1ce-0000-7686-a41e-ccc078837f8a";

/// Saves an Amp thread of so many steps twice for each, the answer being updated in place.
fn work(sandbox: &Sandbox, steps: usize) -> u64 {
    let (mut messages, mut chance, mut bytes) = (Vec::new(), fastrand::Rng::with_seed(1), 0);
    let message = |role, id, text| {
        let usage = json!({"model": "claude-sonnet-4-5", "inputTokens": 10, "outputTokens": 1});
        json!({"role": role, "messageId": id, "content": [{"type": "text", "text": text}], "usage": usage})
    };
    for step in 0..steps {
        messages.push(message("user", 2 * step, format!("Step {step}")));
        let words = Vec::from_iter((0..400).map(|_| format!("{:x}", chance.u32(..))));
        for text in [format!("Working on draft{step}x"), format!("Finished. {}", words.join(" "))] {
            messages.truncate(2 * step + 1);
            messages.push(message("assistant", 2 * step + 1, text));
            let thread = json!({"v": step, "id": THREAD, "created": 1_796_119_200_000_u64, "messages": messages});
            bytes = thread.to_string().len() as u64;
            sandbox.write(format!(".local/share/amp/threads/{THREAD}.json"), thread.to_string());
            sandbox.run(&["ingest"]);
        }
    }
    bytes
}

fn exported(sandbox: &Sandbox) -> String {
    sandbox.run(&["export", "--archive"])
}

/// A turn's number, its first epoch, the first without it, and the digest of its text.
type Turn = (u32, u32, Option<u32>, i64);

/// Every turn, and the tokens that were used.
fn history(sandbox: &Sandbox) -> (Vec<Turn>, Value) {
    let store = rusqlite::Connection::open(sandbox.home.join(".keepwell/keepwell.db")).unwrap();
    let sql = "SELECT turn, epoch, replaced_in, digest FROM messages ORDER BY turn";
    let mut turns = store.prepare(sql).unwrap();
    let turns = turns.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect();
    (turns, sandbox.json(&["stats"])["tokens"].take())
}

fn imported(export: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("export.jsonl", export);
    sandbox.run(&["import", "export.jsonl", "--yes"]);
    sandbox
}

#[test]
fn such_a_thread_is_stored_about_once_and_comes_back_with_every_draft() {
    let sandbox = Sandbox::new();
    let (bytes, export) = (work(&sandbox, 12), exported(&sandbox));
    assert!((export.len() as u64) < 2 * bytes, "{} from {bytes}", export.len());
    let before = history(&sandbox);
    assert_eq!(before.0.len(), 36);

    fs::remove_dir_all(sandbox.home.join(".local")).unwrap();
    sandbox.run(&["ingest", "--full"]);
    let copy = imported(&export);
    for home in [&sandbox, &copy] {
        assert_eq!(history(home), before);
        assert_eq!(home.found("draft7x"), [format!("amp:{THREAD}")]);
    }
    assert!(exported(&copy).len() <= export.len() + 100);
    assert_eq!(copy.json(&["import", "export.jsonl", "--yes"])["updated"], 0);
}

#[test]
fn the_saves_that_format_1_kept_whole_are_folded() {
    let sandbox = Sandbox::new();
    let store = zstd::decode_all(&include_bytes!("../data/format-1/saves.db.zst")[..]).unwrap();
    sandbox.write(".keepwell/keepwell.db", store);
    let whole = exported(&sandbox);
    let before = history(&sandbox);

    sandbox.run(&["ingest"]);
    let folded = exported(&sandbox);
    assert!(3 * folded.len() < whole.len(), "{} of {}", folded.len(), whole.len());
    for home in [&sandbox, &imported(&folded), &imported(&whole)] {
        assert_eq!(history(home), before);
        assert!(3 * exported(home).len() < whole.len());
    }
}
