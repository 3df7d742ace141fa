//! What is stored follows the rules when they change, and a leaked value can be erased for good.

use std::fs;
use std::path::Path;

use keepwell_core::{Home, Keepwell, Machine};
use serde_json::json;

use crate::formats::place;
use crate::history::{append, prompt, strings};
use crate::sandbox::{Sandbox, succeeds};
use crate::sync::{File, joined};
use crate::transcript::Transcript;

const SHOP: &str = "/work/shop";
const LEAK: &str = "quokkazebra77";

fn set_patterns(sandbox: &Sandbox, patterns: &[&str]) {
    sandbox.write(".keepwell/config.toml", format!("redact.patterns = {}", json!(patterns)));
}

fn erase(sandbox: &Sandbox, value: &str, consent: &str) -> String {
    let file = fs::File::open(sandbox.write("leaked.txt", format!("{value}\n"))).unwrap();
    succeeds(sandbox.command("", &["redact", "--value", consent]).stdin(file))
}

fn memories(sandbox: &Sandbox) -> Vec<String> {
    strings(&sandbox.json(&["memory", "list", "--all-projects"])["results"], "text")
}

#[test]
fn a_new_pattern_cuts_unasked_only_what_can_be_read_again() {
    let sandbox = Sandbox::new();
    sandbox.run(&["remember", "the door code is acme77310042", "--key", "door"]);
    sandbox.run(&["remember", "the door has no code", "--key", "door"]);
    let said = format!("{} acme77310042 please", "word ".repeat(37));
    let gone = sandbox.transcript("gone", prompt(SHOP, &said) + &prompt(SHOP, "thanks"));
    sandbox.transcript("here", prompt(SHOP, &said));
    sandbox.run(&["ingest"]);
    fs::remove_file(gone).unwrap();

    set_patterns(&sandbox, &[r"acme\d{8}"]);
    sandbox.run(&["ingest"]);
    assert!(sandbox.turns("here")[0].ends_with("[REDACTED] please"));
    assert_eq!(sandbox.turns("gone#1")[0], said);
    assert!(sandbox.run(&["export"]).contains("acme77310042"));

    sandbox.run(&["redact", "--again", "--yes"]);
    assert_eq!(sandbox.files_holding("acme773").len(), 0);
    assert!(sandbox.turns("gone#1")[0].ends_with("[REDACTED] please"));
    assert_eq!(memories(&sandbox), ["the door has no code"]);
    assert_eq!(sandbox.json(&["ingest", "--full"])["turns"], 0);
    assert_eq!(sandbox.found("thanks"), ["claude-code:gone"]);
}

#[test]
fn what_was_wrongly_cut_comes_back_from_the_files_that_still_have_it() {
    let sandbox = Sandbox::new();
    set_patterns(&sandbox, &["heron-[a-z]+"]);
    let said = ["heron-grey", "heron-blue", "DB_PASSWORD=Vq7mTz2kLp9w"].map(|it| prompt(SHOP, it));
    let log = sandbox.transcript("log", said.concat());
    let gone = sandbox.transcript("gone", &said[0]);
    let whole = json!({"id": "T-whole", "created": 1, "messages": [
        {"role": "user", "content": [{"type": "text", "text": "see heron-white"}]}]});
    sandbox.write(".local/share/amp/threads/T-whole.json", whole.to_string());
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.turns("T-whole"), ["see [REDACTED]"]);
    fs::remove_file(gone).unwrap();
    append(&log, prompt(SHOP, "bare Vq7mTz2kLp9w"));

    set_patterns(&sandbox, &[]);
    assert_eq!(sandbox.json(&["ingest"])["turns"], 1);
    let expected = ["heron-grey", "heron-blue", "DB_PASSWORD=[REDACTED]", "bare [REDACTED]"];
    assert_eq!(sandbox.turns("log"), expected);
    assert_eq!(sandbox.turns("T-whole"), ["see heron-white"]);
    assert_eq!(sandbox.turns("gone"), ["[REDACTED]"]);
    assert_eq!(sandbox.found("blue"), ["claude-code:log"]);
    assert_eq!(sandbox.json(&["ingest", "--full"])["turns"], 0);
}

#[test]
fn what_was_cut_on_request_stays_cut_and_a_slip_in_a_pattern_cuts_nothing_stored() {
    let sandbox = Sandbox::new();
    sandbox.transcript("one", prompt(SHOP, "the acme77310042 plan"));
    sandbox.run(&["ingest"]);
    set_patterns(&sandbox, &["[a-z]+"]);
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.turns("one"), ["the acme77310042 plan"]);

    set_patterns(&sandbox, &["acme77310042"]);
    sandbox.run(&["redact", "--again", "--yes"]);
    set_patterns(&sandbox, &[]);
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.turns("one"), ["the [REDACTED] plan"]);
}

/// The first rules stored the password and its repeat, and cut the project file.
#[test]
fn a_store_of_the_first_rules_loses_its_secrets_and_regains_its_code() {
    let sandbox = Sandbox::new();
    let store = place(&sandbox, "secrets.db.zst", ".keepwell/keepwell.db");
    let file = place(&sandbox, "secrets.jsonl", ".claude/projects/p/one.jsonl");
    let sql = "UPDATE sources SET path = ?";
    rusqlite::Connection::open(store).unwrap().execute(sql, [file]).unwrap();
    assert_ne!(sandbox.files_holding("Tr0ub4dor3x").len(), 0);

    assert_eq!(sandbox.json(&["ingest"])["turns"], 0);
    assert_eq!(sandbox.files_holding("Tr0ub4dor3x").len(), 0);
    let turns = sandbox.turns("one");
    assert_eq!([&turns[1], &turns[3]], ["try [REDACTED] again", "<Private>True</Private>"]);
    assert_eq!(memories(&sandbox), ["Log in with mysql -u root -p[REDACTED] shop"]);
}

#[test]
fn an_erased_value_is_in_no_file_and_is_cut_from_all_that_comes_later() {
    let sandbox = Sandbox::new();
    sandbox.run(&["remember", &format!("the door takes {LEAK}"), "--key", "door"]);
    sandbox.run(&["remember", "the door has no code", "--key", "door"]);
    Transcript::new("one", Path::new(SHOP), 1)
        .prompt(&format!("use {LEAK} now"))
        .call("Bash", json!({"command": format!("open {LEAK}")}), Ok(&LEAK.repeat(50)))
        .ingest(&sandbox);
    sandbox.run(&["backup"]);

    assert!(erase(&sandbox, LEAK, "--dry-run").contains("words in 1 session, words in 1 memory"));
    assert_ne!(sandbox.files_holding(LEAK).len(), 0);
    // While this is open the test must not read the store's file, which would drop SQLite's locks.
    let open = Keepwell::open(Home::of(Machine::at(&sandbox.home))).unwrap();
    assert!(!erase(&sandbox, LEAK, "--yes").contains(LEAK));
    assert_eq!(sandbox.turns("one")[0], "use [REDACTED] now");

    sandbox.transcript("two", prompt(SHOP, &format!("again {LEAK}")));
    open.ingest(Default::default(), &|_| {}).unwrap();
    drop(open);
    assert_eq!(sandbox.files_holding(LEAK).len(), 0);
    assert_eq!(sandbox.turns("two"), ["again [REDACTED]"]);
    sandbox.run(&["remember", &format!("the gate takes {LEAK}")]);
    for step in [&["ingest", "--full"][..], &["restore", "--yes"], &["ingest"]] {
        sandbox.run(step);
        assert_eq!(sandbox.files_holding(LEAK).len(), 0, "{step:?}");
    }
}

#[test]
fn a_value_that_would_ruin_the_archive_is_refused() {
    let sandbox = Sandbox::new();
    for (value, why) in [("", "bytes"), ("abc", "bytes"), ("timestamp", "ordinary")] {
        let file = fs::File::open(sandbox.write("value", value)).unwrap();
        let output =
            sandbox.command("", &["redact", "--value", "--yes"]).stdin(file).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(why), "{output:?}");
    }
}

#[test]
fn an_erased_value_leaves_the_remote_and_the_users_other_machines_but_no_teammates() {
    let remote = File::new();
    let [laptop, desktop, teammate] =
        ["ana", "ana", "ben"].map(|person| joined(person, &remote.url));
    for (machine, name) in [(&desktop, "one"), (&teammate, "bens")] {
        machine.transcript(name, prompt(machine.home.join("shop"), &format!("use {LEAK} now")));
        machine.run(&["ingest"]);
    }
    desktop
        .run_in("shop", &["remember", &format!("the door takes {LEAK}"), "--audience", "personal"]);
    desktop.run(&["sync"]);
    assert!(remote.holds(LEAK));

    // The laptop has seen none of it, and the desktop may never sync again.
    assert!(erase(&laptop, LEAK, "--yes").contains("No session or memory here"));
    laptop.run(&["sync"]);
    assert!(!remote.holds(LEAK) && laptop.files_holding(LEAK).is_empty());

    for machine in [&desktop, &laptop] {
        machine.run(&["sync"]);
        assert!(!remote.holds(LEAK) && machine.files_holding(LEAK).is_empty());
        assert_eq!(machine.turns("one"), ["use [REDACTED] now"]);
        assert_eq!(memories(machine), ["the door takes [REDACTED]"]);
    }
    teammate.run(&["sync"]);
    assert_eq!(teammate.files_holding("erased-value:").len(), 0);
    assert_eq!(teammate.turns("bens"), [format!("use {LEAK} now")]);
}

#[test]
fn a_secret_goes_from_earlier_turns_saved_results_and_subagents() {
    const SECRET: &str = "zq7Kfjord91xx";
    let sandbox = Sandbox::new();
    let saved = sandbox.write(".claude/projects/p/s/tool-results/b7.txt", format!("saw {SECRET}"));
    let subagent = ".claude/projects/p/s/subagents/agent-a3dfd9ed6ffd35bc3.jsonl";
    sandbox.write(subagent, prompt(SHOP, &format!("connect with {SECRET}")));
    let start = || {
        let preview = format!("Full output saved to: {}", saved.display());
        Transcript::new("s", Path::new(SHOP), 1).prompt(&format!("try {SECRET} then")).call(
            "Bash",
            json!({"command": "make"}),
            Ok(&preview),
        )
    };
    start().ingest(&sandbox);
    assert!(sandbox.run(&["export", "--archive"]).contains(&format!("saw {SECRET}")));

    let login = json!({"command": format!("mysql -u root -p{SECRET}")});
    start().call("Bash", login, Ok("ok")).ingest(&sandbox);
    assert_eq!(sandbox.files_holding(SECRET), [] as [std::path::PathBuf; 0]);
    assert_eq!(sandbox.turns("claude-code:s")[0], "try [REDACTED] then");
    assert_eq!(sandbox.json(&["ingest", "--full"])["turns"], 0);
    assert_eq!(sandbox.files_holding(SECRET).len(), 0);
}

#[test]
fn an_erased_value_goes_from_the_name_of_a_branch() {
    let sandbox = Sandbox::new();
    let session = Transcript::new("s", Path::new(SHOP), 1).on_branch(&format!("fix-{LEAK}"));
    session.prompt("Fix it").ingest(&sandbox);
    erase(&sandbox, LEAK, "--yes");
    assert_eq!(sandbox.files_holding(LEAK).len(), 0);
}
