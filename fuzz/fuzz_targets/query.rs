//! Any text within the limit is a query, from its parsing to its snippets.
#![no_main]

use std::fs;

use keepwell_core::model::limits::QUERY_BYTES;
use keepwell_core::{Home, Keepwell, Machine, Query};
use tempfile::TempDir;

thread_local! {
    static EXAMPLE: (Keepwell, TempDir) = {
        let folder = TempDir::new().unwrap();
        let sessions = folder.path().join(".claude/projects/shop");
        fs::create_dir_all(&sessions).unwrap();
        fs::write(sessions.join("one.jsonl"), include_str!("../../example/double-charge.jsonl")).unwrap();
        let keepwell = Keepwell::open(Home::of(Machine::at(folder.path()))).unwrap();
        keepwell.ingest(Default::default(), &|_| {}).unwrap();
        (keepwell, folder)
    };
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let found = EXAMPLE.with(|(keepwell, _)| keepwell.search(&Query::new(text)));
    assert!(
        found.is_ok() || text.trim().is_empty() || text.len() > QUERY_BYTES,
        "{:?}",
        found.err()
    );
});
