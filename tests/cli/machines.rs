//! What one of a person's machines knows of the others' sessions, and what it costs to keep up.

use std::fs;

use keepwell_core::remotes::{self, Filter, Table};
use serde_json::json;

use crate::history::{answer, append, prompt, strings};
use crate::memory::Shop;
use crate::sandbox::Sandbox;
use crate::sync::{File, joined, notes, save, sessions, sync};
use crate::transcript::Transcript;

fn two_machines() -> (File, Sandbox, Sandbox) {
    let remote = File::new();
    let [laptop, desktop] = [(); 2].map(|()| joined("ana", &remote.url));
    (remote, laptop, desktop)
}

fn refunds(machine: &Sandbox) -> Transcript {
    Transcript::new("refunds", &machine.home.join("shop"), 2)
        .on_branch("refunds")
        .prompt("Why does the heron refund twice?")
        .call("Read", json!({"file_path": "src/pay.rs"}), Ok("fn pay() { /* osprey */ }"))
        .call("Bash", json!({"command": "make test"}), Err("error: no rule for ledger.h"))
        .call("Bash", json!({"command": "make headers"}), Ok("made"))
        .call("Bash", json!({"command": "make test"}), Ok("12 passed"))
        .answer("The retry had no idempotency key. I added one, and the webhook is still to do.")
}

#[test]
fn a_new_machine_searches_briefs_and_counts_the_first_ones_sessions_offline() {
    let (remote, laptop, desktop) = two_machines();
    refunds(&laptop).ingest(&laptop);
    sync(&[&laptop, &desktop]);
    drop(remote);

    let found = desktop.json_in("shop", &["search", "heron", "refund"]);
    assert_eq!(strings(&found["results"], "id"), ["claude-code:refunds"]);
    assert!(!desktop.run_in("shop", &["context"]).contains("webhook"));
    desktop.git("shop", &["switch", "-qc", "refunds"]);
    let briefing = desktop.run_in("shop", &["context"]);
    let stopped = briefing.split_once("Where work stopped").unwrap().1;
    assert!(stopped.contains("the webhook is still to do"), "{briefing}");
    for command in [&["stats"][..], &["stats", "--by", "tool"], &["findings"]] {
        assert_eq!(desktop.json_in("shop", command), laptop.json_in("shop", command));
    }
    assert!(desktop.run_in("shop", &["findings"]).contains("make headers"));

    assert_eq!(desktop.files_holding("osprey").len(), 0);
    let shown = desktop.run(&["show", "refunds"]);
    assert!(shown.contains("idempotency") && shown.contains("Left out: 1 tool output"), "{shown}");
    assert!(desktop.error(&["show", "refunds#3"]).contains("was not fetched"));
}

#[test]
fn output_is_fetched_when_it_is_read_and_loses_what_its_machine_takes_out() {
    let (_remote, laptop, desktop) = two_machines();
    refunds(&laptop).ingest(&laptop);
    sync(&[&laptop, &desktop]);
    assert_eq!(desktop.turns("refunds"), laptop.turns("refunds"));
    assert_eq!(desktop.found("osprey"), ["claude-code:refunds"]);

    laptop.run(&["config", "set", "redact.patterns", "osprey"]);
    laptop.run(&["redact", "--again", "--yes"]);
    sync(&[&laptop, &desktop]);
    assert_eq!(desktop.files_holding("fn pay() { /* osprey").len(), 0);
    assert_eq!(desktop.turns("refunds"), laptop.turns("refunds"));
}

#[test]
fn a_session_that_grows_line_by_line_arrives_as_if_it_had_come_at_once() {
    let (remote, laptop, desktop) = two_machines();
    refunds(&laptop).write(&laptop);
    let file = laptop.home.join(".claude/projects/p/refunds.jsonl");
    let (whole, mut editions) = (fs::read_to_string(&file).unwrap(), Vec::new());
    fs::write(&file, "").unwrap();
    for line in whole.split_inclusive('\n') {
        append(&file, line);
        laptop.run(&["ingest"]);
        sync(&[&laptop, &desktop]);
        let sql = "SELECT fingerprint >> 32 FROM sessions";
        let remote = rusqlite::Connection::open(remote.path()).unwrap();
        editions.push(remote.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap());
    }
    editions.dedup();
    assert_eq!(editions.len(), 1, "some push went through the whole session");
    for command in [&["stats"][..], &["stats", "--by", "tool"], &["findings"]] {
        assert_eq!(desktop.json_in("shop", command), laptop.json_in("shop", command));
    }

    let other = File::new();
    laptop.run(&["remote", "migrate", &other.url]);
    laptop.run(&["sync", &other.url]);
    for &table in Table::BODIES {
        let [grown, at_once] = [&remote, &other].map(|it| {
            let mut remote = remotes::open(&it.url.parse().unwrap()).unwrap();
            let mut rows = remote.list(table, &Filter::all()).unwrap();
            rows.sort();
            rows
        });
        assert_eq!(grown, at_once, "{table}");
    }
    let restored = desktop.json(&["sync", "--archive"]);
    assert_eq!([&restored["fetched"], &restored["skipped"]], [&json!(1), &json!([])]);
}

#[test]
fn what_lies_behind_the_last_sync_is_read_again_only_if_it_has_changed() {
    let (remote, laptop, desktop) = two_machines();
    let shop = laptop.home.join("shop");
    let file = laptop.transcript("one", prompt(&shop, "first") + &answer(&shop, "m1", "second", 5));
    let grow = |line: String| {
        append(&file, line);
        laptop.run(&["ingest"]);
        sync(&[&laptop, &desktop]);
    };
    grow(prompt(&shop, "third"));
    // Neither machine would let this stand if it looked.
    remote.execute("UPDATE messages SET text = 'tampered', hash = 1 WHERE text = 'first'");
    grow(answer(&shop, "m1", "fourth", 9));
    assert!(remote.holds("tampered"));
    assert_eq!(desktop.turns("one"), ["first", "second", "third", "fourth"]);
    assert_eq!(desktop.json(&["stats"])["tokens"]["output"], 9);

    // So a push from elsewhere leaves the sources, if it is cut off.
    remote.execute("DELETE FROM chunks WHERE chunk = 1");
    grow(prompt(&shop, "fifth"));
    assert!(!remote.holds("tampered"));

    fs::write(&file, prompt(&shop, "first")).unwrap();
    grow(prompt(&shop, "another way"));
    assert_eq!(desktop.turns("one"), ["first", "another way"]);
    assert_eq!(desktop.json(&["sync", "--archive"])["skipped"], json!([]));
}

#[test]
fn a_conversation_gives_way_to_the_editors_own_file() {
    let (_remote, laptop, desktop) = two_machines();
    refunds(&laptop).ingest(&laptop);
    sync(&[&laptop, &desktop]);
    refunds(&laptop).ingest(&desktop);
    assert_eq!(
        desktop.json(&["show", "refunds"])["turns"],
        laptop.json(&["show", "refunds"])["turns"]
    );
    assert_eq!(desktop.json(&["stats"]), laptop.json(&["stats"]));
    assert!(desktop.run(&["doctor"]).contains("is sound"));
}

#[test]
fn a_session_that_went_on_elsewhere_is_followed_and_not_sent_back() {
    let (_remote, laptop, desktop) = two_machines();
    let first = prompt("/work/shop", "first");
    laptop.transcript("one", &first);
    laptop.run(&["ingest"]);
    sync(&[&laptop]);
    desktop.transcript("one", first + &prompt("/work/shop", "the egret follows"));
    desktop.run(&["ingest"]);
    sync(&[&desktop]);
    assert_eq!(laptop.json(&["sync"])["fetched"], 1);
    assert_eq!(laptop.found("egret"), ["claude-code:one"]);
    assert_eq!(laptop.json(&["sync"])["sent"]["sessions"], 0);
    assert_eq!(desktop.json(&["sync"])["received"]["sessions"], 0);
}

#[test]
fn a_dry_run_of_a_projects_purge_takes_nothing_in_and_the_purge_itself_does() {
    let (remote, laptop, desktop) = two_machines();
    save(&desktop, &["orders run on Postgres 16"]);
    save(&laptop, &["the quokka vault opens at nine"]);
    refunds(&laptop).ingest(&laptop);
    sync(&[&laptop]);
    let plan = desktop.json_in("shop", &["purge", "--project", "shop", "--dry-run"]);
    assert_eq!(plan["records"].as_array().unwrap().len(), 1);
    assert_eq!((notes(&desktop).len(), sessions(&desktop).len()), (1, 0));

    let desktop = Shop(desktop);
    let keepwell = desktop.open();
    let plan = keepwell.plan_project_purge("shop", false, &|_| {}).unwrap();
    assert_eq!((plan.records.len(), plan.sessions.len(), plan.unheard), (2, 1, None));
    drop(remote);
    assert!(keepwell.plan_project_purge("shop", false, &|_| {}).unwrap().unheard.is_some());
}

#[test]
fn what_a_purge_takes_in_obeys_the_other_machines_patterns_and_purges() {
    let (_remote, laptop, desktop) = two_machines();
    let purged = save(&laptop, &["the quokka vault opens at nine"]);
    sync(&[&laptop, &desktop]);
    save(&laptop, &["the door takes PIN-7731"]);
    laptop.run(&["config", "set", "redact.patterns", r"PIN-\d+"]);
    laptop.run(&["purge", &purged, "--yes"]);
    sync(&[&laptop]);
    assert!(desktop.error(&["purge", "--project", "shop"]).contains("--yes"));
    assert_eq!(notes(&desktop).len(), 1);
    assert_eq!(desktop.files_holding("PIN-7731").len() + desktop.files_holding("quokka").len(), 0);
}
