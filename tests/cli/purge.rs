//! Purging, redacting again, and backups, which must not undo either.

use std::fs;

use keepwell_core::model::Fingerprint;
use keepwell_core::{Home, Keepwell, Machine};
use serde_json::json;

use crate::history::{answer, prompt, strings};
use crate::sandbox::Sandbox;

const SHOP: &str = "/work/shop";

fn remember(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.json(&[&["remember"], args].concat())["id"].as_str().unwrap().to_owned()
}

fn memories(sandbox: &Sandbox) -> Vec<String> {
    let mut texts =
        strings(&sandbox.json(&["memory", "list", "--all-projects"])["results"], "text");
    texts.sort();
    texts
}

#[test]
fn a_purged_session_is_in_no_file_and_does_not_come_back() {
    let sandbox = Sandbox::new();
    let file = sandbox
        .transcript("one", prompt(SHOP, "the zebrafish merger") + &answer(SHOP, "m1", "noted", 9));
    sandbox.write(
        ".claude/projects/p/one/subagents/agent-sub.jsonl",
        prompt(SHOP, "study the zebrafish"),
    );
    let recalled = json!({"display": "the zebrafish merger", "sessionId": "one", "project": SHOP, "timestamp": 1});
    let history = sandbox.write(".claude/history.jsonl", format!("{recalled}\n"));
    sandbox.transcript("two", prompt(SHOP, "lunch plans"));
    sandbox.run(&["ingest"]);
    let backup = sandbox.json(&["backup"])["path"].take();
    assert!(sandbox.error(&["purge", "one"]).contains("Would erase 2 sessions"));
    assert_ne!(sandbox.files_holding("zebrafish").len(), 0);

    let held = sandbox.json(&["purge", "one", "--yes"])["still_held"].take();
    assert_eq!(held["backups"], json!([backup]));
    assert!(
        [file, history].iter().all(|it| held["files"].as_array().unwrap().contains(&json!(it))),
        "{held}"
    );
    assert_eq!(sandbox.files_holding("zebrafish").len(), 0);
    sandbox.run(&["ingest", "--full"]);
    sandbox.run(&["restore", "--yes"]);
    assert_eq!(sandbox.files_holding("zebrafish").len(), 0);
    assert_eq!(sandbox.found("lunch"), ["claude-code:two"]);
}

#[test]
fn a_purged_memory_goes_with_its_history() {
    let sandbox = Sandbox::new();
    let id = remember(&sandbox, &["the \"quokka\" vault opens at nine", "--key", "vault"]);
    remember(&sandbox, &["the wombat vault opens at ten", "--key", "vault"]);
    remember(&sandbox, &["lunch is at noon"]);
    sandbox.run(&["purge", &id, "--yes"]);
    assert_eq!(
        [sandbox.files_holding("quokka"), sandbox.files_holding("wombat")].concat().len(),
        0
    );
    assert_eq!(memories(&sandbox), ["lunch is at noon"]);
}

#[test]
fn what_merely_has_the_words_of_a_purged_memory_is_listed_and_left() {
    let (origin, sandbox) = (Sandbox::new(), Sandbox::new());
    let other = remember(&origin, &["lunch is at noon"]);
    let quoted = r#""quote":"the quokka vault opens at nine, so lunch is at noon","text":"#;
    sandbox.write("export", origin.run(&["export"]).replace(r#""text":"#, quoted));
    sandbox.run(&["import", "export", "--yes"]);
    let id = remember(&sandbox, &["the quokka vault opens at nine"]);
    let said = "Is it true that the quokka vault\nopens at nine?";
    sandbox.transcript("one", prompt(SHOP, said));
    sandbox.run(&["ingest"]);
    let held = sandbox.json(&["purge", &id, "--yes"])["still_held"].take();
    assert_eq!(
        [&held["sessions"], &held["memories"]],
        [&json!(["claude-code:one"]), &json!([other])]
    );
    assert_eq!(sandbox.turns("one"), [said]);
    assert!(sandbox.run(&["export"]).contains("opens at nine, so lunch is at noon"));
}

#[test]
fn excluding_a_project_can_purge_it() {
    let sandbox = Sandbox::new();
    let secret = sandbox.repository("secret", None);
    sandbox.run_in("secret", &["remember", "the narwhal deal closes in May"]);
    remember(&sandbox, &["lunch is at noon"]);
    sandbox.transcript("one", prompt(&secret, "draft the narwhal memo"));
    sandbox.run(&["ingest"]);
    assert!(sandbox.error(&["purge", "secret", "--yes"]).contains("secret"));
    assert!(sandbox.run_in("secret", &["exclude"]).contains("keepwell purge --project"));
    sandbox.run_in("secret", &["exclude", "--purge"]);
    assert_eq!(sandbox.files_holding("narwhal").len(), 0);
    assert_eq!(memories(&sandbox), ["lunch is at noon"]);
}

#[test]
fn redacting_again_takes_just_the_missed_secret_even_from_a_restored_backup() {
    let sandbox = Sandbox::new();
    let id = remember(&sandbox, &["the door code is acme77310042", "--key", "door"]);
    remember(&sandbox, &["the door has no code", "--key", "door"]);
    sandbox.transcript("one", prompt(SHOP, &format!("{} acme77310042 please", "word ".repeat(37))));
    sandbox.run(&["ingest"]);
    sandbox.run(&["backup"]);
    sandbox.run(&["config", "set", "redact.patterns", r"acme\d{8}"]);
    for step in [&["redact", "--again", "--yes"][..], &["restore", "--yes"]] {
        sandbox.run(step);
        assert_eq!(sandbox.files_holding("acme773").len(), 0, "{step:?}");
        assert!(sandbox.turns("one")[0].ends_with("[REDACTED] please"));
        assert_eq!(memories(&sandbox), ["the door has no code"]);
        assert_eq!(sandbox.json(&["show", &id])["concurrent"], false);
    }
}

#[test]
fn a_restore_refuses_a_damaged_backup_and_a_store_in_use_and_can_be_undone() {
    let sandbox = Sandbox::new();
    remember(&sandbox, &["deploys are on Tuesdays"]);
    let backup = sandbox.json(&["backup"])["path"].as_str().unwrap().to_owned();
    remember(&sandbox, &["lunch is at noon"]);
    let whole = fs::read(&backup).unwrap();
    sandbox.write("cut.db", &whole[..whole.len() / 2]);
    assert!(sandbox.error(&["restore", "cut.db", "--yes"]).contains("cut.db is damaged"));
    let open = Keepwell::open(Home::of(Machine::at(&sandbox.home))).unwrap();
    assert!(sandbox.error(&["restore", "--yes"]).contains("in use"));
    drop(open);

    let aside = sandbox.json(&["restore", "--rewind", "--yes"])["set_aside"].take();
    assert_eq!(memories(&sandbox), ["deploys are on Tuesdays"]);
    assert_eq!(sandbox.found("lunch").len(), 0);
    sandbox.run(&["restore", aside.as_str().unwrap(), "--yes"]);
    assert_eq!(memories(&sandbox).len(), 2);
}

#[test]
fn a_backup_and_an_export_are_not_taken_for_each_other() {
    let sandbox = Sandbox::new();
    sandbox.run(&["remember", "the kiln is fired on Fridays"]);
    sandbox.run(&["export", "--output", "all.jsonl"]);
    let backup = sandbox.json(&["backup"])["path"].as_str().unwrap().to_owned();
    assert!(sandbox.error(&["import", &backup]).contains("`keepwell restore`"));
    assert!(sandbox.error(&["restore", "all.jsonl", "--yes"]).contains("`keepwell import`"));
    assert!(sandbox.error(&["restore"]).contains(&backup));
}

#[test]
fn a_destroyed_store_is_restored_without_what_was_purged() {
    let sandbox = Sandbox::new();
    let id = remember(&sandbox, &["the narwhal deal closes in May"]);
    remember(&sandbox, &["lunch is at noon"]);
    sandbox.run(&["backup"]);
    sandbox.run(&["purge", &id, "--yes"]);
    sandbox.write(".keepwell/keepwell.db", "rubbish ".repeat(1000));
    assert!(sandbox.error(&["status"]).contains("keepwell restore"));
    sandbox.run(&["restore", "--yes"]);
    assert_eq!(memories(&sandbox), ["lunch is at noon"]);
}

#[test]
fn only_the_newest_backups_are_kept_and_no_other_file_is_touched() {
    let sandbox = Sandbox::new();
    let other = sandbox.write("safe/keepwell-notes.db", "mine");
    let made = [(); 3].map(|()| sandbox.json(&["backup", "safe", "--keep", "2"]));
    assert_eq!(made[2]["removed"], json!([made[0]["path"]]));
    assert_eq!(fs::read_dir(other.parent().unwrap()).unwrap().count(), 3);
}

#[test]
fn words_that_format_1_cut_stay_out_of_a_rewritten_file_and_an_older_backup() {
    let sandbox = Sandbox::new();
    let said = prompt(SHOP, "Note: the quokka vault\u{a0}opens at nine");
    sandbox.transcript("one", &said);
    sandbox.run(&["ingest"]);
    sandbox.run(&["backup"]);
    let keepwell = Keepwell::open(Home::of(Machine::at(&sandbox.home))).unwrap();
    let cut = Fingerprint::of("the quokka vault opens at nine").unwrap();
    keepwell.workspace().store().erasure().cut_from_archive(&[cut]).unwrap();
    drop(keepwell);
    sandbox.transcript("one", prompt(SHOP, "hello") + &said);
    for step in [&["ingest"][..], &["restore", "--yes"], &["ingest"]] {
        sandbox.run(step);
        assert_eq!(sandbox.files_holding("quokka").len(), 0, "{step:?}");
    }
    assert_eq!(sandbox.turns("one"), ["hello", "Note: [REDACTED]"]);
}

#[test]
fn a_memory_that_quoted_a_purged_session_outlives_a_restore() {
    let (origin, sandbox) = (Sandbox::new(), Sandbox::new());
    remember(&origin, &["lunch is at noon"]);
    let quoted = r#""session":"claude-code:one","quote":"the zebrafish eat at noon","text":"#;
    sandbox.write("export", origin.run(&["export"]).replace(r#""text":"#, quoted));
    sandbox.transcript("one", prompt(SHOP, "the zebrafish eat at noon"));
    for step in [&["import", "export", "--yes"][..], &["ingest"], &["backup"]] {
        sandbox.run(step);
    }
    sandbox.run(&["purge", "one", "--yes"]);
    sandbox.run(&["restore", "--yes"]);
    assert_eq!(memories(&sandbox), ["lunch is at noon"]);
    assert_eq!(sandbox.files_holding("zebrafish").len(), 0);
}
