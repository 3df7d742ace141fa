//! A log that is archived while it is being written ends up as if it had been archived whole.

use std::path::Path;

use keepwell_core::{Home, Keepwell, Machine, Paging, Window};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const LOGS: [(&str, &str); 2] = [
    (".claude/projects/p/one.jsonl", include_str!("../../example/double-charge.jsonl")),
    (
        ".codex/sessions/2026/03/16/rollout-2026-03-16T11-05-00-019cf651-3a20-7b41-9d0e-6f2a8c5e1b93.jsonl",
        include_str!("../../example/stuck-migration.jsonl"),
    ),
];

/// All that the archive says after an ingest at each of these lengths of a log, and at its end.
fn archived(path: &Path, log: &str, mut lengths: Vec<usize>) -> Value {
    let sandbox = Sandbox::new();
    let keepwell = Keepwell::open(Home::of(Machine::at(&sandbox.home))).unwrap();
    lengths.push(log.len());
    lengths.sort_unstable();
    for length in lengths {
        sandbox.write(path, &log.as_bytes()[..length]);
        assert_eq!(keepwell.ingest(Default::default(), &|_| {}).unwrap().problems, []);
    }
    let sessions = keepwell.archive().sessions(&Default::default(), Paging::ALL).unwrap().results;
    let mut excerpt = json!(keepwell.excerpt(&sessions[0], Window::default()).unwrap());
    excerpt["session"]["host"].take();
    json!([sessions.len(), excerpt, sandbox.json(&["stats"])])
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_pieces_equal_the_whole(which in 0..LOGS.len(), cuts in prop::collection::vec(any::<Index>(), 1..8)) {
        let (path, log) = (Path::new(LOGS[which].0), LOGS[which].1);
        let lengths = cuts.iter().map(|cut| cut.index(log.len())).collect();
        prop_assert_eq!(archived(path, log, lengths), archived(path, log, Vec::new()));
    }
}
