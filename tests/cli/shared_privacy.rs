//! Exclusions and redaction patterns reach a person's other machines, and nobody else's.

use std::fs;

use serde_json::{Value, json};

use crate::history::prompt;
use crate::sandbox::Sandbox;
use crate::sync::{File, joined, sessions, sync};

fn lists(sandbox: &Sandbox) -> Value {
    json!(["exclude", "redact.patterns"].map(|key| sandbox.json(&["config", "get", key])))
}

fn talk(sandbox: &Sandbox, id: &str, cwd: &str, text: &str) {
    fs::create_dir_all(sandbox.home.join(cwd)).unwrap();
    sandbox.transcript(id, prompt(sandbox.home.join(cwd), text));
    sandbox.run(&["ingest"]);
}

/// What every backend must do.
pub(crate) fn story(url: &str) {
    let (laptop, desktop) = (joined("cleo", url), joined("cleo", url));
    laptop.run(&["config", "set", "redact.patterns", "acme-[0-9]{4}"]);
    desktop.run(&["config", "set", "exclude", "example.com/cleo/diary"]);
    sync(&[&laptop, &desktop, &laptop]);
    assert_eq!(lists(&laptop), json!([["example.com/cleo/diary"], ["acme-[0-9]{4}"]]));
    assert_eq!(lists(&desktop), lists(&laptop));

    laptop.run(&["exclude", "--remove", "example.com/cleo/diary"]);
    sync(&[&desktop, &laptop]);
    assert!(desktop.run(&["sync"]).contains("example.com/cleo/diary is no longer excluded"));
    assert_eq!(lists(&desktop), json!([[], ["acme-[0-9]{4}"]]));

    desktop.run(&["config", "set", "exclude", "example.com/cleo/diary"]);
    sync(&[&desktop, &laptop]);
    assert_eq!(lists(&laptop)[0], json!(["example.com/cleo/diary"]));
}

#[test]
fn additions_and_removals_travel_but_not_to_teammates() {
    let remote = File::new();
    story(&remote.url);
    let teammate = joined("ben", &remote.url);
    assert_eq!(teammate.json(&["sync"])["skipped"], json!([]));
    assert_eq!(lists(&teammate), json!([[], []]));
}

#[test]
fn they_hold_from_the_sync_that_brings_them_wherever_the_checkout_is() {
    let remote = File::new();
    let (laptop, desktop) = (joined("ana", &remote.url), joined("ana", &remote.url));
    desktop.repository("work/copy", Some("https://example.com/acme/shop"));
    talk(&desktop, "open", "work/copy", "the heron page");
    talk(&desktop, "payroll", "work/copy/payroll", "the quokka bonus");
    talk(&desktop, "letters", "letters", "dear wombat");
    for folder in ["shop/payroll", "letters"] {
        fs::create_dir(laptop.home.join(folder)).unwrap();
        laptop.run(&["exclude", &format!("~/{folder}")]);
    }
    laptop.run(&["config", "set", "redact.patterns", "acme-[0-9]{4}"]);
    sync(&[&laptop, &desktop]);
    assert!(remote.holds("heron") && !remote.holds("quokka") && !remote.holds("wombat"));
    assert_eq!(sessions(&desktop), ["claude-code:open"]);
    assert_eq!(desktop.found("quokka"), [""; 0]);
    talk(&desktop, "later", "shop", "use acme-4711");
    assert_eq!(desktop.turns("later"), ["use [REDACTED]"]);

    desktop.run(&["exclude", "--remove", "~/work/copy/payroll"]);
    sync(&[&desktop, &laptop]);
    assert_eq!(lists(&laptop)[0], json!([laptop.home.join("letters")]));
    assert!(remote.holds("quokka"));
}

#[test]
fn lost_settings_lift_nothing_and_a_variable_is_not_sent() {
    let remote = File::new();
    let laptop = joined("ana", &remote.url);
    laptop.run(&["config", "set", "exclude", "example.com/ana/diary"]);
    sync(&[&laptop]);
    fs::remove_file(laptop.home.join(".keepwell/config.toml")).unwrap();
    let mut once = laptop.command("", &["sync", &remote.url]);
    crate::sandbox::succeeds(once.env("KEEPWELL_REDACT_PATTERNS", "quokka"));
    assert_eq!(lists(&laptop), json!([["example.com/ana/diary"], []]));
    assert!(!remote.holds("quokka"));
}
