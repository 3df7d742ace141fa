//! Finding out what happened: the log, and the codes of failures.

use std::fs;

use serde_json::{Value, json};

use crate::memory::Shop;
use crate::sandbox::Sandbox;

#[test]
fn the_log_says_why_a_hook_was_silent_and_holds_nobodys_words() {
    let shop = Shop::new();
    shop.0.run_in("shop", &["remember", "The wombat queue is drained at night"]);
    assert_eq!(shop.told("prompt", json!({"prompt": "Paint the quokka header green"})), "");
    let log = fs::read_to_string(shop.0.home.join(".keepwell/keepwell.log")).unwrap();
    assert!(log.contains("event=prompt") && log.contains("silent: "), "{log}");
    assert!(!log.contains("quokka") && !log.contains("wombat"), "{log}");
}

#[test]
fn a_full_log_begins_anew() {
    let shop = Shop::new();
    shop.0.run(&["ingest"]);
    let log = shop.0.write(".keepwell/keepwell.log", "old\n".repeat(100_000));
    shop.told("prompt", json!({"prompt": "Paint the header green"}));
    assert!(!fs::read_to_string(&log).unwrap().contains("old\n"));
    assert_eq!(log.with_extension("old.log").metadata().unwrap().len(), 400_000);
}

#[test]
fn a_command_logs_only_when_asked() {
    let sandbox = Sandbox::new();
    let logs = |args: &[&str], filter: Option<&str>| {
        let mut command = sandbox.command("", args);
        let output = command.envs(filter.map(|it| ("KEEPWELL_LOG", it))).output().unwrap();
        String::from_utf8(output.stderr).unwrap().contains("files=0")
    };
    assert!(!logs(&["ingest"], None));
    assert!(logs(&["ingest", "-v"], None));
    assert!(logs(&["ingest"], Some("keepwell_archive=info")));
}

#[test]
fn a_failure_has_a_code_in_json() {
    let sandbox = Sandbox::new();
    for (args, code) in [(["show", "nothing"], "not_found"), (["sql", "DROP VIEW x"], "bad_query")]
    {
        let output = sandbox.command("", &args).arg("--json").output().unwrap();
        let printed: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(!output.status.success() && printed["error"]["message"].is_string());
        assert_eq!(printed["error"]["code"], code);
    }
}
