//! Settings, and the order in which they count.

use std::fs;

use serde_json::json;

use crate::sandbox::{Sandbox, succeeds};

#[test]
fn a_variable_beats_the_home_which_beats_the_system() {
    let sandbox = Sandbox::new();
    sandbox.write("system.toml", "author = 'system'\n[project]\nremote = 'upstream'");
    assert_eq!(sandbox.json(&["config", "get", "author"]), "system");
    sandbox.write(".keepwell/config.toml", "\u{feff}author = 'home'\r\n\r\n");
    assert_eq!(sandbox.json(&["config", "get", "author"]), "home");
    assert_eq!(sandbox.json(&["config", "get", "project.remote"]), "upstream");
    let mut command = sandbox.command("", &["config", "get", "author"]);
    assert_eq!(succeeds(command.env("KEEPWELL_AUTHOR", "variable")), "variable\n");
}

#[test]
fn an_unknown_key_is_refused_by_name() {
    let sandbox = Sandbox::new();
    assert!(sandbox.error(&["config", "set", "autor", "x"]).contains("did you mean author?"));
    sandbox.write(".keepwell/config.toml", "[project]\nremot = 'upstream'");
    let error = sandbox.error(&["status"]);
    assert!(error.contains("config.toml") && error.contains("unknown field `remot`"), "{error}");
}

#[test]
fn a_misspelt_key_can_be_unset() {
    let sandbox = Sandbox::new();
    sandbox.write(".keepwell/config.toml", "timezon = 'UTC'");
    sandbox.run(&["config", "unset", "timezon"]);
    sandbox.run(&["status"]);
    assert!(sandbox.error(&["config", "unset", "timezon"]).contains("timezone"));
}

#[test]
fn doctor_names_a_fault_in_the_users_prices() {
    let sandbox = Sandbox::new();
    sandbox.write(".keepwell/prices.json", r#"{"m": {"input_cost_per_token": 2e-6}}"#);
    assert!(sandbox.run(&["doctor"]).contains("m is unpriced"));
    sandbox.write(".keepwell/prices.json", r#"{"m": {},}"#);
    let output = sandbox.command("", &["doctor"]).output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8(output.stdout).unwrap().contains("prices.json"));
}

#[test]
fn a_change_keeps_comments_and_a_bad_one_changes_nothing() {
    let sandbox = Sandbox::new();
    let file = sandbox.write(".keepwell/config.toml", "# mine\nauthor = 'me'\n");
    assert_eq!(sandbox.json(&["config", "set", "redact.patterns", "a+, b+"]), json!(["a+", "b+"]));
    assert!(sandbox.error(&["config", "set", "timezone", "Mars/Base"]).contains("Mars/Base"));
    let expected = "# mine\nauthor = 'me'\n\n[redact]\npatterns = [\"a+\", \"b+\"]\n";
    assert_eq!(fs::read_to_string(file).unwrap(), expected);
}
