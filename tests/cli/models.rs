//! Fetching models, embedding providers and decision assistance.

use std::fs;
use std::process::Output;

use keepwell_inference::{Models, Table};
use keepwell_providers::mock::{Mock, Reply};
use serde_json::{Value, json};

use crate::history::strings;
use crate::sandbox::{Sandbox, needs, succeeds};

fn with_vars(sandbox: &Sandbox, vars: &[(&str, &str)], args: &[&str]) -> Output {
    sandbox.command("", args).envs(vars.iter().copied()).output().unwrap()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// What `doctor` says of one thing, whether or not all is well.
fn check(sandbox: &Sandbox, name: &str) -> Value {
    let report: Value =
        serde_json::from_slice(&with_vars(sandbox, &[], &["doctor", "--json"]).stdout).unwrap();
    report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap().clone()
}

#[test]
fn without_models_status_and_doctor_say_so() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run(&["status"]).contains("search uses keywords only"));
    assert_eq!(check(&sandbox, "embeddings")["verdict"], "warn");
}

#[test]
fn a_cut_off_download_is_named_and_leaves_no_model() {
    let (sandbox, hub) = (Sandbox::new(), Mock::answering([Reply::bytes("{ }").cut_at(2)]));
    let output = with_vars(&sandbox, &[("HF_ENDPOINT", hub.url())], &["models", "fetch"]);
    assert!(!output.status.success());
    assert!(
        text(&output.stderr)
            .contains("/resolve/1110a243fdf4706b3f48f1d95db1a4f5529b4d41/config.json was cut off"),
        "{output:?}"
    );
    assert_eq!(sandbox.json(&["models", "status"])["embeddings"]["state"], "missing");
}

#[test]
fn another_encoder_is_fetched_only_when_named_and_a_failure_keeps_the_table() {
    let (sandbox, hub) = (Sandbox::new(), Mock::answering([Reply::bytes("").status(503)]));
    let path = Models::new(sandbox.home.join(".keepwell/models")).table_path();
    Table::create(&path, "tiny", &["pnpm"], &[1.0, 2.0]).unwrap();
    for (flag, model) in [("--multilingual", "multilingual-MiniLM"), ("--english", "all-MiniLM")] {
        let output = with_vars(&sandbox, &[("HF_ENDPOINT", hub.url())], &["models", "fetch", flag]);
        assert!(text(&output.stderr).contains(model), "{output:?}");
        assert_eq!(sandbox.json(&["models", "status"])["embeddings"]["state"], "ready");
    }
}

#[test]
fn the_worker_tries_a_requested_fetch_once_and_reports_its_failure() {
    let (sandbox, hub) = (Sandbox::new(), Mock::answering([Reply::bytes("").status(503)]));
    sandbox.write(".keepwell/models.wanted", "");
    for _ in 0..2 {
        sandbox.write(".keepwell/worker.wanted", "");
        succeeds(sandbox.command("", &["worker"]).env("HF_ENDPOINT", hub.url()));
    }
    assert_eq!(hub.requests().len(), 1);
    assert!(sandbox.run(&["status"]).contains("503 Service Unavailable"));
}

#[test]
fn doctor_finds_a_damaged_table_and_names_the_mend() {
    let sandbox = Sandbox::new();
    let path = Models::new(sandbox.home.join(".keepwell/models")).table_path();
    Table::create(&path, "tiny", &["pnpm"], &[1.0, 2.0]).unwrap();
    assert_eq!(check(&sandbox, "embeddings")["verdict"], "pass");

    let mut bytes = fs::read(&path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&path, bytes).unwrap();
    let check = check(&sandbox, "embeddings");
    assert_eq!(check["verdict"], "fail");
    assert!(check["fix"].as_str().unwrap().contains("keepwell models fetch"));
}

#[test]
fn a_provider_that_does_not_answer_is_not_chosen() {
    let (sandbox, ollama) = (
        Sandbox::new(),
        Mock::answering([Reply::json(&json!({"error": "no such model"})).status(404)]),
    );
    assert!(
        sandbox
            .error(&["models", "use", "ollama", "--url", ollama.url()])
            .contains("no such model")
    );
    assert_eq!(sandbox.json(&["config", "get", "embeddings.provider"]), "local");
}

#[test]
fn doctor_notices_when_a_providers_vectors_change_size() {
    let vector = |values: &[u8]| Reply::json(&json!({ "embeddings": [values] }));
    let (sandbox, ollama) =
        (Sandbox::new(), Mock::answering([vector(&[1, 2]), vector(&[1, 2]), vector(&[1, 2, 3])]));
    sandbox.run(&["config", "set", "embeddings.provider", "ollama"]);
    sandbox.run(&["config", "set", "embeddings.url", ollama.url()]);
    assert_eq!(check(&sandbox, "embeddings")["verdict"], "pass");
    let check = check(&sandbox, "embeddings").to_string();
    assert!(check.contains("3 dimensions, not 2") && check.contains("models use"), "{check}");
}

/// A sandbox whose decision model gives these answers in turn, and is not yet enabled.
fn assisted(answers: &[Value]) -> (Sandbox, Mock) {
    let replies = answers.iter().map(|answers| Reply::json(&json!({ "answers": answers })));
    let (sandbox, provider) = (Sandbox::new(), Mock::answering(replies));
    sandbox.run(&["assist", "configure", "--url", provider.url(), "--key-variable", "MY_KEY"]);
    (sandbox, provider)
}

const KEY: &[(&str, &str)] = &[("MY_KEY", "made-up-key")];

#[test]
fn assistance_is_off_until_enabled_and_sends_only_redacted_text() {
    let (sandbox, provider) =
        assisted(&[json!({"pair": {"choice": "contradictory", "confidence": 0.8}})]);
    let token = format!("ghp_{}", "aB3dE5gH7jK9".repeat(3));
    let evaluate = ["assist", "evaluate", "deploy by hand", &format!("deploy with {token}")];
    assert!(text(&with_vars(&sandbox, KEY, &evaluate).stderr).contains("assist enable"));
    sandbox.run(&["assist", "enable"]);
    assert!(sandbox.error(&evaluate).contains("MY_KEY holds no key"));
    assert!(provider.requests().is_empty());

    assert_eq!(
        text(&with_vars(&sandbox, KEY, &evaluate).stdout),
        "contradictory (confidence 0.80)\n"
    );
    assert!(!provider.requests()[0].body.to_string().contains(&token));
    assert!(sandbox.files_holding("made-up-key").is_empty());
    assert!(
        sandbox
            .error(&["assist", "configure", "--key-variable", "sk-or-123"])
            .contains("not the key")
    );
}

#[test]
fn an_assisted_search_is_reordered_and_a_failure_keeps_the_order() {
    let (sandbox, _provider) =
        assisted(&[json!({"c0": {"noul": 0.1}, "c1": {"noul": 0.9}}), json!({})]);
    sandbox.run(&["assist", "enable"]);
    sandbox.run(&["remember", "Deploys wait for review"]);
    sandbox.run(&["remember", "Nobody deploys on a Friday afternoon before a holiday"]);
    let mut usual = sandbox.found("deploys");
    let search = || {
        let output = with_vars(&sandbox, KEY, &["search", "deploys", "--assist", "--json"]);
        (
            strings(&serde_json::from_slice::<Value>(&output.stdout).unwrap()["results"], "id"),
            text(&output.stderr),
        )
    };
    let (reordered, failed) = (search(), search());
    assert_eq!(failed.0, usual);
    assert!(
        failed.1.starts_with("warning: keeping the usual order") && failed.1.lines().count() == 1,
        "{}",
        failed.1
    );
    usual.reverse();
    assert_eq!(reordered, (usual, String::new()));
}

/// The default models, fetched into the test cache unless they are there.
pub(crate) fn fetched() -> Models {
    fetched_into("models", &["models", "fetch"])
}

/// The models that a command fetches into a folder of the test cache.
pub(crate) fn fetched_into(name: &str, args: &[&str]) -> Models {
    let (sandbox, folder) = (Sandbox::new(), needs("KEEPWELL_TEST_CACHE").join(name));
    let network = ["HF_ENDPOINT", "HTTPS_PROXY", "SSL_CERT_DIR", "SSL_CERT_FILE"];
    let network = std::env::vars().filter(|(name, _)| network.contains(&name.as_str()));
    succeeds(sandbox.command("", args).envs(network).env("KEEPWELL_MODELS", &folder));
    Models::new(folder)
}

#[test]
#[ignore = "needs the models from Hugging Face"]
fn the_reranker_gives_the_scores_on_its_model_card() {
    let passages = [
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
        "Berlin is well known for its museums.",
    ];
    let reranker = fetched().reranker().unwrap().unwrap();
    let scores = reranker.score("How many people live in Berlin?", &passages).unwrap();
    assert!((scores[0] - 8.607).abs() < 0.25 && (scores[1] + 4.320).abs() < 0.25, "{scores:?}");
    assert_eq!(reranker.score("", &["", &"word ".repeat(100_000)]).unwrap().len(), 2);
}

#[test]
#[ignore = "needs the models from Hugging Face"]
fn the_distilled_table_pairs_questions_with_answers_that_share_no_word() {
    let pairs = [
        ("which package manager do we use?", "always pnpm, never npm"),
        ("what is the database?", "orders live in Postgres 16"),
        ("how do people log in?", "sessions come from Keycloak over OIDC"),
        ("does he own a pet?", "my dog sleeps on the sofa"),
        ("where was her vacation?", "we spent the summer holidays travelling around Italy"),
    ];
    let table = fetched().table().unwrap().unwrap();
    for (question, right) in pairs {
        let similarity = |answer| table.embed(question).similarity(table.embed(answer).as_bytes());
        let all = pairs.map(|(_, answer)| similarity(answer));
        assert!(all.iter().all(|other| *other <= similarity(right)), "{question}: {all:?}");
    }
}
