//! Secrets stay out of the store, and code stays in it.

use std::path::Path;

use serde_json::json;

use crate::history::prompt;
use crate::sandbox::Sandbox;
use crate::transcript::Transcript;

const SHOP: &str = "/work/shop";

#[test]
fn secrets_are_removed_as_people_paste_them() {
    let pasted = [
        ("DB_PASSWORD=correcthorsebattery", "correcthorsebattery"),
        ("curl -u deploy:Vq7mTz2kLp https://example.com", "Vq7mTz2kLp"),
        ("mysql -u root -pHx4nRw9sKd shop", "Hx4nRw9sKd"),
        ("machine example.com login ann password Jb6tYe3uQa", "Jb6tYe3uQa"),
        ("db.example.com:5432:shop:ann:Zc8pWo5iNf", "Zc8pWo5iNf"),
        ("Cookie: sessionid=k3j9x0q7m2v8b4n6c1z5", "k3j9x0q7m2v8b4n6c1z5"),
        ("CREATE USER ann IDENTIFIED BY 'Gd2sUl7oXe';", "Gd2sUl7oXe"),
        ("<password>Mf5rAi8yCt</password>", "Mf5rAi8yCt"),
        ("the staging password is Tn3wEk6hBv!", "Tn3wEk6hBv"),
        ("Passwort: Ry9gOj4dSm", "Ry9gOj4dSm"),
        ("kind: Secret\ndata:\n  url: cG9zdGdyZXM6Ly9h\n", "cG9zdGdyZXM6Ly9h"),
    ];
    let sandbox = Sandbox::new();
    sandbox.transcript("one", String::from_iter(pasted.map(|(text, _)| prompt(SHOP, text))));
    sandbox.run(&["ingest"]);
    let export = sandbox.run(&["export"]);
    assert_eq!(sandbox.turns("one").len(), pasted.len());
    for (text, secret) in pasted {
        assert!(!export.contains(secret) && sandbox.files_holding(secret).is_empty(), "{text}");
    }
}

#[test]
fn a_secret_is_known_bare_in_what_its_session_adds_later_and_its_hash_stays_here() {
    let sandbox = Sandbox::new();
    let told = prompt(SHOP, "DB_PASSWORD=Vq7mTz2kLp9w");
    sandbox.transcript("one", &told);
    sandbox.run(&["ingest"]);
    sandbox.transcript("one", told + &prompt(SHOP, "try Vq7mTz2kLp9w again"));
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.turns("one"), ["DB_PASSWORD=[REDACTED]", "try [REDACTED] again"]);

    assert!(!sandbox.run(&["export"]).contains("salt"));
    sandbox.error(&["sql", "SELECT * FROM seen_secrets"]);
    assert_ne!(sandbox.files_holding("\"salt\":").len(), 0);
    sandbox.run(&["purge", "one", "--yes"]);
    assert_eq!(sandbox.files_holding("\"salt\":").len(), 0);
}

#[test]
fn code_stays_and_the_private_tag_counts_only_where_it_was_typed() {
    let sandbox = Sandbox::new();
    let code = "<private>x</private> <Private>true</Private>\nPARTITION_KEY = \"tenant#2026\"";
    Transcript::new("one", Path::new(SHOP), 1)
        .prompt("read it <private>for the merger</private>")
        .call("Read", json!({"file_path": "a.xml"}), Ok(code))
        .ingest(&sandbox);
    sandbox.run(&["redact", "--again", "--yes"]);
    let turns = sandbox.turns("one");
    assert_eq!([&turns[0], &turns[2]], ["read it [REDACTED]", code]);
}

#[test]
fn output_that_grok_writes_as_a_list_of_bytes_is_redacted_too() {
    let sandbox = Sandbox::new();
    sandbox.run(&["config", "set", "redact.patterns", r"acme\d{8}"]);
    let raw = serde_json::json!({"type": "GrepSearch", "stdout": b"door: acme77310042"});
    let update = serde_json::json!({"sessionUpdate": "tool_call_update", "status": "completed", "rawOutput": raw});
    let line = serde_json::json!({"params": {"update": update}});
    sandbox.write(".grok/sessions/%2Fshop/s/updates.jsonl", format!("{line}\n"));
    sandbox.run(&["ingest"]);
    assert!(sandbox.run(&["show", "grok:s"]).contains("door: [REDACTED]"));
    assert!(!sandbox.run(&["export", "--archive"]).contains("55,55,51,49"));
}
