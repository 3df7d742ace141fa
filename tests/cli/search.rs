//! Searching by words: what counts as a match, what goes first, and what is admitted to be poor.

use serde_json::{Value, json};

use crate::history::strings;
use crate::sandbox::Sandbox;
use crate::transcript::Transcript;

impl Sandbox {
    /// A sandbox with these memories.
    pub(crate) fn knowing(notes: &[&str]) -> Self {
        let sandbox = Self::new();
        for note in notes {
            sandbox.run(&["remember", note]);
        }
        sandbox
    }

    /// The whole answer to a search.
    pub(crate) fn search(&self, query: &str) -> Value {
        self.json(&["search", "--", query])
    }

    /// The texts of the memories that a search gives.
    pub(crate) fn recalled(&self, query: &str) -> Vec<String> {
        strings(&self.search(query)["results"], "text")
    }
}

#[test]
fn a_word_is_found_in_text_without_spaces() {
    let note = "本番デプロイの前に必ずバックアップを取る";
    assert_eq!(Sandbox::knowing(&[note, "テストは毎晩実行する"]).recalled("バックアップ"), [note]);
}

#[test]
fn punctuation_is_plain_text() {
    let cases = [
        ("don't retry", "Don't retry a declined card"),
        ("src/pay.ts", "Refunds start in src/pay.ts"),
        ("C++", "The codec is written in C++"),
        ("--force", "Never push with --force"),
    ];
    let sandbox = Sandbox::knowing(&cases.map(|(_, note)| note));
    sandbox.run(&["remember", "The driver is plain C"]);
    for (query, note) in cases {
        assert_eq!(sandbox.recalled(query), [note], "{query}");
    }
    for query in ["\"", "(", "*", "title:[1 TO", "\\"] {
        assert_eq!(sandbox.recalled(query), [""; 0], "{query}");
    }
}

#[test]
fn an_identifier_is_found_by_a_part_and_ranks_first_when_asked_for_whole() {
    let [whole, parts] = ["Gateway calls go through retryWithBackoff", "Retry with backoff, retry"];
    let sandbox = Sandbox::knowing(&[whole, parts]);
    assert_eq!(sandbox.recalled("backoff").len(), 2);
    assert_eq!(sandbox.recalled("retryWithBackoff"), [whole, parts]);
}

#[test]
fn an_error_code_outranks_a_text_with_all_the_other_words() {
    let [code, words] = ["E0308 came from a stale lock file", "The nightly release build failed"];
    let sandbox = Sandbox::knowing(&[code, words]);
    assert_eq!(sandbox.recalled("nightly release build failed E0308"), [code, words]);
}

#[test]
fn a_quoted_phrase_must_occur() {
    let sandbox = Sandbox::knowing(&["Warm the cache first", "Cache the warm replies"]);
    assert_eq!(sandbox.recalled("\"warm the cache\""), ["Warm the cache first"]);
    assert_eq!(sandbox.recalled("\"first the cache\""), [""; 0]);
}

#[test]
fn a_poor_match_is_marked_weak_and_no_match_gives_nothing() {
    let sandbox = Sandbox::knowing(&["Invoices are printed monthly"]);
    assert_eq!(sandbox.search("printed invoices")["results"][0]["weak"], false);
    let poor = "invoices kafka partition rebalance";
    assert_eq!(sandbox.search(poor)["results"][0]["weak"], true);
    assert!(sandbox.run(&["search", poor]).contains("weak"));
    assert_eq!(sandbox.run(&["search", "kafka"]), "Nothing found.\n");
    assert_eq!(sandbox.json(&["stats", "memory"])["misses"], json!(["kafka"]));
}

#[test]
fn a_misspelt_word_gets_a_suggestion_from_this_project_only() {
    let sandbox = Sandbox::new();
    sandbox.repository("shop", None);
    sandbox.repository("blog", None);
    sandbox.run_in("shop", &["remember", "Migrations are applied by the release job"]);
    let suggestion =
        |cwd, query| sandbox.json_in(cwd, &["search", query])["meta"]["suggestion"].take();
    assert_eq!(suggestion("shop", "release migartions"), "release migrations");
    assert_eq!(suggestion("shop", "release migrations"), json!(null));
    assert_eq!(suggestion("shop", "migr"), "migrations");
    assert_eq!(suggestion("blog", "migartions"), json!(null));
}

#[test]
fn the_parts_of_a_score_add_up_and_are_shown() {
    let sandbox = Sandbox::new();
    Transcript::new("one", &sandbox.home, 1).prompt("the ledger drifts").ingest(&sandbox);
    let score = &sandbox.search("ledger")["results"][0]["score"];
    let parts = ["turn", "nearby", "session", "phrasing", "meaning", "time", "deep"];
    let sum: f64 = parts.iter().map(|part| score[part].as_f64().unwrap()).sum();
    assert!(sum > 0.0 && (sum - score["total"].as_f64().unwrap()).abs() < 1e-5, "{score}");
    let explained = sandbox.run(&["search", "ledger", "--explain"]);
    assert!(explained.contains(&format!("{sum:.2} = turn ")), "{explained}");
}

#[test]
fn words_in_neighbouring_turns_count_for_more_than_words_far_apart() {
    let sandbox = Sandbox::new();
    let session = |id, day, turns: [&str; 6]| {
        let transcript = Transcript::new(id, &sandbox.home, day);
        turns.into_iter().fold(transcript, Transcript::prompt).ingest(&sandbox);
    };
    session("near", 1, ["ledger", "rounding", "one", "two", "three", "four"]);
    session("far", 2, ["ledger", "one", "two", "three", "four", "rounding"]);
    assert_eq!(sandbox.found("ledger rounding"), ["claude-code:near", "claude-code:far"]);
}

#[test]
fn words_side_by_side_count_for_more() {
    let [paired, apart] = ["Staging holds the release key", "The key holds staging release"];
    let sandbox = Sandbox::knowing(&[paired, apart]);
    assert_eq!(sandbox.recalled("release key"), [paired, apart]);
}

#[test]
fn a_day_in_the_query_favours_its_sessions_and_hides_none() {
    let sandbox = Sandbox::new();
    for (id, day) in [("early", 2), ("late", 25)] {
        Transcript::new(id, &sandbox.home, day).prompt("the ledger drifts").ingest(&sandbox);
    }
    assert_eq!(sandbox.found("ledger"), ["claude-code:late", "claude-code:early"]);
    assert_eq!(sandbox.found("ledger on 2026-03-02"), ["claude-code:early", "claude-code:late"]);
}
