//! Searching by meaning, with a made-up table and with a mock provider, and doing without either.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use keepwell_inference::{Models, Table};
use keepwell_providers::mock::{Mock, Reply};
use serde_json::{Value, json};

use crate::history::strings;
use crate::sandbox::Sandbox;
use crate::transcript::Transcript;

/// Words that mean the same, as far as the made-up models know.
const SENSES: [[&str; 2]; 3] = [["dog", "puppy"], ["car", "vehicle"], ["invoice", "bill"]];

const NOTES: [&str; 3] = ["The puppy sleeps", "Park the vehicle outside", "Pay each bill monthly"];

/// A dimension for each sense, counted from `first`, and 1 in those that `text` has.
fn vector(text: &str, first: usize) -> Vec<f32> {
    let senses = SENSES.iter().cycle().skip(first).take(SENSES.len());
    senses.map(|words| words.iter().any(|word| text.contains(word)).into()).collect()
}

fn install_table(sandbox: &Sandbox, first: usize) -> PathBuf {
    let path = Models::new(sandbox.home.join(".keepwell/models")).table_path();
    let words = SENSES.as_flattened();
    let values: Vec<_> = words.iter().flat_map(|word| vector(word, first)).collect();
    Table::create(&path, "tiny", words, &values).unwrap();
    path
}

/// An Ollama whose model `b` has another space than the rest, and how it is to misbehave.
fn ollama() -> (Mock, Arc<AtomicUsize>) {
    let mood = Arc::new(AtomicUsize::new(WELL));
    let told = Arc::clone(&mood);
    let mock = Mock::new(move |request| {
        let mood = told.load(Ordering::SeqCst);
        let embed = |text: &Value| {
            let mut values = vector(text.as_str().unwrap(), (request.body["model"] == "b").into());
            values.extend(vec![0.1; if mood == RESIZED { 2 } else { 1 }]);
            values
        };
        let vectors: Vec<_> = request.body["input"].as_array().unwrap().iter().map(embed).collect();
        Reply::json(&json!({"embeddings": vectors})).status(if mood == DOWN { 503 } else { 200 })
    });
    (mock, mood)
}

const WELL: usize = 0;
const DOWN: usize = 1;
const RESIZED: usize = 2;

/// Chooses a provider without starting the worker, so that the test decides when to embed.
fn choose(sandbox: &Sandbox, provider: &Mock, model: &str) {
    for (key, value) in [("url", provider.url()), ("model", model), ("provider", "ollama")] {
        sandbox.run(&["config", "set", &format!("embeddings.{key}"), value]);
    }
}

/// The one warning of a search that must still find the puppy by that word.
fn only_warning(sandbox: &Sandbox, flags: &[&str]) -> String {
    let args = [&["search", "puppy", "--json"], flags].concat();
    let output = sandbox.command("", &args).output().unwrap();
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(strings(&found["results"], "text"), [NOTES[0]]);
    let warning = String::from_utf8(output.stderr).unwrap();
    assert_eq!(warning.lines().count(), 1, "{warning}");
    warning
}

#[test]
fn vectors_find_what_shares_no_word_with_the_query() {
    let sandbox = Sandbox::knowing(&NOTES[..2]);
    Transcript::new("one", &sandbox.home, 1).prompt("send the bill").ingest(&sandbox);
    assert_eq!(sandbox.recalled("dog"), [""; 0]);

    install_table(&sandbox, 0);
    assert_eq!(sandbox.recalled("dog"), [NOTES[0]]);
    assert_eq!(sandbox.found("invoice"), ["claude-code:one"]);
    assert_eq!(sandbox.recalled("xyzzy"), [""; 0]);
}

#[test]
fn another_table_never_meets_the_vectors_of_the_last() {
    let sandbox = Sandbox::knowing(&NOTES);
    for first in 0..2 {
        install_table(&sandbox, first);
        assert_eq!(sandbox.recalled("dog"), [NOTES[0]]);
        sandbox.run(&["ingest"]);
        assert_eq!(sandbox.recalled("car"), [NOTES[1]]);
    }
}

#[test]
fn what_is_forgotten_is_not_found_by_its_vector() {
    let sandbox = Sandbox::knowing(&NOTES);
    install_table(&sandbox, 0);
    sandbox.run(&["ingest"]);
    sandbox.run(&["forget", &sandbox.found("dog")[0]]);
    assert_eq!(sandbox.recalled("dog"), [""; 0]);
}

#[test]
fn a_likeness_never_outranks_an_exact_match() {
    let sandbox = Sandbox::knowing(&[NOTES[0], "ENOENT means that the socket is gone"]);
    install_table(&sandbox, 0);
    assert!(sandbox.recalled("dog puppy sleeps ENOENT")[0].starts_with("ENOENT"));
}

#[test]
fn what_a_kill_left_after_the_vectors_is_written_over() {
    let sandbox = Sandbox::knowing(&NOTES[..2]);
    install_table(&sandbox, 0);
    sandbox.run(&["ingest"]);
    for file in fs::read_dir(sandbox.home.join(".keepwell/index/vectors")).unwrap() {
        let path = file.unwrap().path();
        if !path.ends_with("manifest.json") {
            crate::history::append(&path, [0x7f; 999]);
        }
    }
    sandbox.run(&["remember", NOTES[2]]);
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.recalled("invoice"), [NOTES[2]]);
}

#[test]
fn cut_off_vectors_are_made_again() {
    let sandbox = Sandbox::knowing(&NOTES);
    install_table(&sandbox, 0);
    sandbox.run(&["ingest"]);
    for file in fs::read_dir(sandbox.home.join(".keepwell/index/vectors")).unwrap() {
        let path = file.unwrap().path();
        let whole = fs::read(&path).unwrap();
        fs::write(&path, &whole[..whole.len() / 2]).unwrap();
        assert_eq!(sandbox.recalled("invoice"), [NOTES[2]], "{path:?}");
        fs::write(&path, whole).unwrap();
    }
}

#[test]
fn a_corrupt_or_missing_model_costs_one_warning() {
    let sandbox = Sandbox::knowing(&NOTES);
    let warning = only_warning(&sandbox, &["--deep"]);
    assert!(warning.contains("without --deep") && warning.contains("models fetch"), "{warning}");

    fs::write(install_table(&sandbox, 0), "<html>Sign in</html>").unwrap();
    sandbox.run(&["ingest"]);
    let warning = only_warning(&sandbox, &[]);
    assert!(warning.contains("keywords only") && warning.contains("models fetch"), "{warning}");
}

#[test]
fn a_change_of_model_embeds_again_and_never_mixes_spaces() {
    let (sandbox, (provider, _)) = (Sandbox::knowing(&NOTES), ollama());
    for model in ["a", "b"] {
        choose(&sandbox, &provider, model);
        let before = sandbox.json(&["search", "dog", "--only", "memories"]);
        assert_eq!((&before["results"], &before["meta"]["unembedded"]), (&json!([]), &json!(3)));
        sandbox.run(&["ingest"]);
        assert_eq!(sandbox.recalled("dog"), [NOTES[0]]);
    }
}

#[test]
fn a_failing_provider_costs_one_warning_and_catches_up_later() {
    let (sandbox, (provider, mood)) = (Sandbox::knowing(&NOTES[..2]), ollama());
    choose(&sandbox, &provider, "a");
    sandbox.run(&["ingest"]);
    sandbox.run(&["remember", NOTES[2]]);
    for (fault, cause) in [(DOWN, "503"), (RESIZED, "5 dimensions, not 4")] {
        mood.store(fault, Ordering::SeqCst);
        sandbox.run(&["ingest"]);
        let warning = only_warning(&sandbox, &[]);
        assert!(warning.contains("keywords only") && warning.contains(cause), "{warning}");
    }
    mood.store(WELL, Ordering::SeqCst);
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.recalled("invoice"), [NOTES[2]]);
}
