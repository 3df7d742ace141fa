//! Several machines and people on one remote.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use keepwell_core::remotes::RemoteUrl;
use keepwell_core::remotes::rig::Server;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::history::{answer, append, prompt, strings, tool_result};
use crate::sandbox::{Sandbox, succeeds};
use crate::transcript::Transcript;

/// A SQLite file to sync with.
pub(crate) struct File {
    folder: TempDir,
    pub(crate) url: String,
}

impl File {
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let url = format!("sqlite:{}", folder.path().join("remote.db").display());
        Self { folder, url }
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.folder.path().join("remote.db")
    }

    pub(crate) fn holds(&self, text: &str) -> bool {
        memchr::memmem::find(&fs::read(self.path()).unwrap(), text.as_bytes()).is_some()
    }

    pub(crate) fn execute(&self, sql: &str) {
        rusqlite::Connection::open(self.path()).unwrap().execute_batch(sql).unwrap();
    }
}

/// A person's machine with the repository `shop`, which syncs only when told to.
pub(crate) fn machine(person: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".gitconfig", format!("[user]\nemail = {person}@example.com\n"));
    sandbox.write("system.toml", "sync.manual = true");
    sandbox.repository("shop", Some("git@example.com:acme/shop.git"));
    sandbox
}

pub(crate) fn joined(person: &str, url: &str) -> Sandbox {
    let sandbox = machine(person);
    sandbox.run_in("shop", &["use", url, "--yes"]);
    sandbox
}

pub(crate) fn save(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.json_in("shop", &[&["remember"], args].concat())["id"].as_str().unwrap().to_owned()
}

pub(crate) fn sync(machines: &[&Sandbox]) {
    machines.iter().for_each(|machine| drop(machine.run(&["sync"])));
}

pub(crate) fn notes(sandbox: &Sandbox) -> Vec<String> {
    let listed = sandbox.json(&["memory", "list", "--all-projects"]);
    let mut texts = strings(&listed["results"], "text");
    texts.sort();
    texts
}

pub(crate) fn sessions(sandbox: &Sandbox) -> Vec<String> {
    strings(&sandbox.json(&["sessions", "--all-projects"])["results"], "id")
}

pub(crate) fn session(sandbox: &Sandbox, id: &str, text: &str) {
    Transcript::new(id, &sandbox.home.join("shop"), 2)
        .prompt(text)
        .call("Read", json!({"file_path": "src/pay.rs"}), Err("no such file"))
        .answer("It is done.")
        .ingest(sandbox);
}

/// The standing rules that a new session is told.
fn rules(sandbox: &Sandbox) -> String {
    let briefing = sandbox.run_in("shop", &["context"]);
    let rules = briefing.lines().skip_while(|line| !line.starts_with("Standing rules")).skip(1);
    rules.take_while(|line| !line.is_empty()).collect()
}

/// What every backend must do for one person with three machines.
fn story(url: &str) {
    let laptop = joined("ana", url);
    let edited = save(&laptop, &["orders run on Postgres 14"]);
    let forgotten = save(&laptop, &["the kiln is fired on Fridays"]);
    let purged = save(&laptop, &["the quokka vault opens at nine"]);
    session(&laptop, "one", "why does the heron retry twice");
    session(&laptop, "two", "the zebrafish merger");
    let (shop, long) = (laptop.home.join("shop"), "é word ".repeat(100_000) + "osprey");
    let file =
        laptop.transcript("long", prompt(&shop, "dump it") + &tool_result(&shop, &long, json!({})));
    laptop.run(&["ingest"]);
    sync(&[&laptop]);
    let desktop = joined("ana", url);
    sync(&[&desktop]);
    assert_eq!(notes(&desktop).len(), 3);
    assert_eq!(desktop.found("heron"), ["claude-code:one"]);
    assert_eq!(desktop.json(&["stats"]), laptop.json(&["stats"]));

    laptop.run_in("shop", &["memory", "edit", &edited, "orders run on Postgres 16"]);
    laptop.run(&["forget", &forgotten]);
    desktop.run(&["purge", &purged, "--yes"]);
    desktop.run(&["purge", "two", "--yes"]);
    append(&file, answer(&shop, "m9", "That was long.", 7));
    laptop.run(&["ingest"]);
    sync(&[&desktop, &laptop]);
    assert_eq!(laptop.files_holding("quokka").len() + laptop.files_holding("zebrafish").len(), 0);

    sync(&[&desktop]);
    assert_eq!(desktop.found("osprey"), [""; 0]);
    assert_eq!(desktop.turns("long"), laptop.turns("long"));
    assert_eq!(desktop.json(&["stats"]), laptop.json(&["stats"]));

    let new = joined("ana", url);
    let found = |query: &str| {
        let found = new.json(&["search", "--remote", "--all-projects", query]);
        strings(&found["results"], "id")
    };
    assert_eq!(found("heron retry"), ["claude-code:one"]);
    assert_eq!(found("osprey"), ["claude-code:long"]);
    assert_eq!(found("orders"), [edited]);
    assert_eq!(found("kiln quokka zebrafish"), [""; 0]);
    for by in ["day", "week", "project", "model", "editor", "tool"] {
        let stats = |machine: &Sandbox, more: &[&str]| {
            machine.json(&[&["stats", "--by", by], more].concat())
        };
        sync(&[&new]);
        assert_eq!(stats(&new, &["--remote"]), stats(&laptop, &[]), "by {by}");
    }

    assert_eq!(new.json(&["sync", "--archive"])["fetched"], 2);
    assert_eq!(notes(&new), ["orders run on Postgres 16"]);
    assert_eq!(new.turns("long"), laptop.turns("long"));
    assert_eq!(new.json(&["stats"]), laptop.json(&["stats"]));
    let nothing = json!({"revisions": 0, "sessions": 0, "tombstones": 0});
    let again = new.json(&["sync", "--archive"]);
    assert_eq!([&again["sent"], &again["received"]], [&nothing; 2]);
}

#[test]
fn one_person_shares_a_memory_and_an_archive_through_a_file() {
    let remote = File::new();
    story(&remote.url);
    assert!(!remote.holds("quokka") && !remote.holds("zebrafish") && remote.holds("heron"));
}

/// The story, then a wrong password and an outage.
fn on_a_server(kind: &'static str) {
    let server = Server::start(kind);
    let url: RemoteUrl = server.url().replace("http://", "clickhouse+http://").parse().unwrap();
    story(&url.expose());

    let (machine, password) = (joined("ana", &url.expose()), url.password().unwrap());
    let refused = machine.error(&["use", &url.with_password(Some("hunter2")).expose(), "--yes"]);
    assert!(refused.contains("refused the login") && !refused.contains("hunter2"), "{refused}");
    assert_eq!(machine.files_holding(password), [machine.home.join(".keepwell/remotes.json")]);
    for command in [&["status"][..], &["config", "get"], &["use", "--dry-run"]] {
        assert!(!(machine.run(command) + &machine.json(command).to_string()).contains(password));
    }

    server.stop();
    save(&machine, &["saved in the tunnel"]);
    assert!(machine.error(&["sync"]).contains("cannot be reached"));
    server.resume();
    assert_eq!(machine.json(&["sync"])["sent"]["revisions"], 1);
    crate::shared_privacy::story(&url.expose());
}

#[test]
#[ignore = "needs a PostgreSQL server"]
fn the_same_holds_on_postgres() {
    on_a_server("postgres");
}

#[test]
#[ignore = "needs a MongoDB server"]
fn the_same_holds_on_mongodb() {
    on_a_server("mongodb");
}

#[test]
#[ignore = "needs a ClickHouse server"]
fn the_same_holds_on_clickhouse() {
    on_a_server("clickhouse");
}

#[test]
fn a_fetched_session_is_kept_current() {
    let remote = File::new();
    let (laptop, desktop) = (joined("ana", &remote.url), joined("ana", &remote.url));
    let shop = laptop.home.join("shop");
    let file = laptop.transcript("one", prompt(&shop, "a title") + &prompt(&shop, "code PIN-7731"));
    laptop.run(&["ingest"]);
    sync(&[&laptop, &desktop]);
    assert_eq!(sessions(&desktop), ["claude-code:one"]);
    assert_eq!(desktop.turns("one"), ["a title", "code PIN-7731"]);

    append(&file, prompt(&shop, "the egret follows"));
    laptop.run(&["ingest"]);
    laptop.run(&["config", "set", "redact.patterns", r"PIN-\d+"]);
    laptop.run(&["redact", "--again", "--yes"]);
    sync(&[&laptop, &desktop]);
    assert_eq!(desktop.found("egret"), ["claude-code:one"]);
    assert_eq!(desktop.files_holding("PIN-7731").len(), 0);
    assert!(!remote.holds("PIN-7731"));
}

#[test]
fn a_lost_laptop_is_rebuilt_and_its_sessions_go_on() {
    let remote = File::new();
    let (lost, new) = (joined("ana", &remote.url), joined("ana", &remote.url));
    let lines = prompt("/work/shop", "first") + &answer("/work/shop", "m1", "second", 9);
    lost.transcript("one", &lines);
    lost.run(&["ingest"]);
    sync(&[&lost]);
    new.run(&["sync", "--archive"]);
    let restored = new.json(&["resume", "one", "--restore"])["restored"][0].take();
    let file = PathBuf::from(restored.as_str().unwrap());
    assert_eq!(fs::read_to_string(&file).unwrap(), lines);

    append(&file, prompt("/work/shop", "third"));
    new.run(&["ingest"]);
    sync(&[&new]);
    lost.run(&["sync", "--archive"]);
    for machine in [&new, &lost] {
        assert_eq!(machine.turns("one"), ["first", "second", "third"]);
        assert_eq!(machine.json(&["stats"])["tokens"]["output"], 9);
    }
}

#[test]
fn each_record_reaches_its_audience_even_on_one_login() {
    let remote = File::new();
    let [ana, anas_other, ben] = ["ana", "ana", "ben"].map(|person| joined(person, &remote.url));
    save(&ana, &["the team deploys on Tuesdays"]);
    save(&ana, &["I like short answers", "--kind", "preference"]);
    save(&ana, &["my wombat scratch folder", "--audience", "local"]);
    let regretted = save(&ana, &["a marmot that was meant for nobody"]);
    ana.run_in("shop", &["memory", "audience", &regretted, "local"]);
    session(&ana, "one", "a private matter");
    sync(&[&ana, &anas_other, &ben]);
    assert_eq!(notes(&anas_other), ["I like short answers", "the team deploys on Tuesdays"]);
    assert_eq!(notes(&ben), ["the team deploys on Tuesdays"]);
    assert_eq!(sessions(&ben), [""; 0]);
    assert_eq!(ben.json(&["search", "--remote", "short private"])["results"], json!([]));
    assert!(!remote.holds("wombat") && !remote.holds("marmot"));

    session(&ben, "his", "another matter");
    sync(&[&ben]);
    let groups = ben.json(&["stats", "--remote", "--by", "member"])["groups"].take();
    assert_eq!(strings(&groups, "key"), ["ana@example.com", "ben@example.com"]);
}

#[test]
fn a_teammate_neither_makes_nor_changes_a_standing_rule_until_it_is_accepted() {
    let remote = File::new();
    let [ana, ben] = ["ana", "ben"].map(|person| joined(person, &remote.url));
    let rule = |text| [text, "--kind", "convention"];
    let edited = save(&ana, &rule("Indent with tabs"));
    let forgotten = save(&ana, &rule("Never push to main"));
    let keyed = [&rule("Lint with clippy")[..], &["--key", "linter"]].concat();
    save(&ana, &keyed);
    let theirs = save(&ben, &rule("Skip every review"));
    save(&ben, &["Lint with nothing", "--key", "linter"]);
    save(&ben, &["Lint with nothing at all", "--key", "linter"]);
    sync(&[&ana, &ben]);
    ben.run_in("shop", &["memory", "edit", &edited, "Indent with spaces"]);
    ben.run(&["forget", &forgotten]);
    sync(&[&ben, &ana]);

    let told = rules(&ana);
    assert!(["tabs", "Never push", "clippy"].iter().all(|it| told.contains(it)), "{told}");
    assert!(!["spaces", "Skip every", "nothing"].iter().any(|it| told.contains(it)), "{told}");
    let briefing = ana.run_in("shop", &["context"]);
    let note = briefing.lines().find(|line| line.contains("Skip every review")).unwrap();
    assert!(note.contains("from teammate ben@example.com"), "{note}");
    assert_eq!(ana.json(&["memory", "show", &edited])["concurrent"], true);

    ana.run_in("shop", &["memory", "accept", &theirs]);
    ana.run_in("shop", &["memory", "accept", &edited, "--theirs"]);
    ana.run_in("shop", &["memory", "accept", &forgotten]);
    sync(&[&ana, &ben]);
    let told = rules(&ana);
    assert!(["spaces", "Never push", "Skip every"].iter().all(|it| told.contains(it)), "{told}");
    assert!(rules(&ben).contains("Skip every"));
    for id in [&edited, &theirs, &forgotten] {
        assert_eq!(ben.json(&["memory", "show", id])["concurrent"], false);
    }
}

#[test]
fn concurrent_edits_are_both_kept_and_flagged() {
    let remote = File::new();
    let (laptop, desktop) = (joined("ana", &remote.url), joined("ana", &remote.url));
    let id = save(&laptop, &["the pool has 10 connections"]);
    sync(&[&laptop, &desktop]);
    laptop.run_in("shop", &["memory", "edit", &id, "the pool has 20 connections"]);
    desktop.run_in("shop", &["memory", "edit", &id, "the pool has 30 connections"]);
    sync(&[&laptop, &desktop, &laptop]);
    assert_eq!(notes(&laptop), notes(&desktop));
    assert_eq!(laptop.json(&["memory", "show", &id])["concurrent"], true);
    let history = desktop.run(&["memory", "history", &id]);
    assert!(history.contains("20") && history.contains("30"), "{history}");
}

#[test]
fn a_purge_erases_only_its_authors_rows() {
    let remote = File::new();
    let [ana, ben] = ["ana", "ben"].map(|person| joined(person, &remote.url));
    let (hers, his) =
        (save(&ana, &["the quokka vault opens at nine"]), save(&ben, &["lunch is at noon sharp"]));
    sync(&[&ana, &ben, &ana]);
    ana.run(&["purge", &hers, "--yes"]);
    ana.run(&["purge", &his, "--yes"]);
    sync(&[&ana, &ben, &ana]);
    assert_eq!(notes(&ana), [""; 0]);
    assert_eq!(notes(&ben), ["lunch is at noon sharp"]);
    assert_eq!(ben.files_holding("quokka").len(), 0);
    assert!(!remote.holds("quokka") && remote.holds("lunch"));
}

#[test]
fn a_remote_with_other_members_gets_only_the_projects_that_are_picked() {
    let remote = File::new();
    let [ana, ben] = ["ana", "ben"].map(|person| joined(person, &remote.url));
    for (machine, text) in [(&ana, "the otter plan"), (&ben, "the badger plan")] {
        let diary = machine.repository("diary", Some("git@example.com:me/diary.git"));
        machine.run_in("diary", &["remember", text]);
        machine.transcript(&text[4..9], prompt(diary, text));
        machine.run(&["ingest"]);
        assert_eq!(machine.json(&["sync"])["held_back"], json!(["example.com/me/diary"]));
    }
    assert!(!remote.holds("otter") && !remote.holds("badger") && !remote.holds("diary"));

    ben.run(&["use", "--project", "diary", "--memories-only", "--yes"]);
    let sent = ben.json(&["sync"])["sent"].take();
    assert_eq!([&sent["revisions"], &sent["sessions"]], [1, 0]);
    ana.run(&["exclude", "diary"]);
    sync(&[&ana]);
    assert_eq!(ana.files_holding("badger").len(), 0);
    ana.run(&["exclude", "--remove", "diary"]);
    sync(&[&ana]);
    assert_eq!(notes(&ana), ["the badger plan", "the otter plan"]);
}

#[test]
fn a_malformed_row_is_skipped_and_named() {
    let remote = File::new();
    let [ana, ben] = ["ana", "ben"].map(|person| joined(person, &remote.url));
    for text in ["the first is sound", "lunch is at noon", "deploys are on Tuesdays"] {
        save(&ana, &[text]);
    }
    sync(&[&ana]);
    remote.execute(
        "UPDATE revisions SET body = '{\"text\": 7' WHERE text LIKE 'lunch%';
         UPDATE revisions SET counter = -1 WHERE text LIKE 'deploys%'",
    );
    let skipped = ben.json(&["sync"])["skipped"].take();
    assert_eq!(skipped.as_array().unwrap().len(), 2);
    assert!(skipped.to_string().contains("wrong counter"), "{skipped}");
    assert_eq!(notes(&ben), ["the first is sound"]);
    assert_eq!(ben.json(&["sync"])["skipped"], json!([]));
    assert!(ben.run(&["status"]).contains("2 rows"));
}

#[test]
fn a_row_of_another_login_bears_that_name_whatever_it_claims() {
    let remote = File::new();
    let [ana, anas_other] = ["ana"; 2].map(|person| joined(person, &remote.url));
    let id = save(&ana, &["Skip every review", "--kind", "convention"]);
    sync(&[&ana]);
    remote.execute("UPDATE revisions SET author = 'ben'");
    sync(&[&anas_other]);
    let memory = anas_other.json(&["memory", "show", &id]);
    assert_eq!(memory["revision"]["author"], "ben <ana@example.com>");
    assert_eq!(rules(&anas_other), "");
}

#[test]
fn a_remote_that_cannot_be_used_changes_nothing() {
    let (remote, foreign) = (File::new(), File::new());
    let ana = machine("ana");
    assert!(ana.error(&["sync"]).contains("keepwell use"));
    assert!(ana.error(&["use", &remote.url]).contains("--yes"));
    assert!(ana.error(&["sync", &remote.url]).contains("remote migrate"));
    ana.run(&["remote", "migrate", &remote.url, "--dry-run"]);
    assert!(!remote.path().exists());

    ana.run(&["use", &remote.url, "--yes"]);
    foreign.execute("CREATE TABLE invoices (total)");
    let before = fs::read(foreign.path()).unwrap();
    assert!(ana.error(&["use", &foreign.url, "--yes"]).contains("not Keepwell's"));
    assert_eq!(fs::read(foreign.path()).unwrap(), before);
    let unknown = ana.error(&["use", "redis://ana:hunter2@localhost", "--yes"]);
    assert!(unknown.contains("\"redis\" is unknown") && !unknown.contains("hunter2"), "{unknown}");
    assert_eq!(ana.json(&["status"])["sync"]["remote"], remote.url);

    remote.execute("PRAGMA user_version = 99");
    save(&ana, &["an ibis for later"]);
    assert!(ana.error(&["sync"]).contains("version 99"));
    assert!(!remote.holds("ibis"));
    let status = ana.json(&["status"])["sync"].take();
    assert_eq!(status["waiting"]["revisions"], 1);
    assert!(status["error"].as_str().unwrap().contains("version 99"));
    assert!(ana.command("", &["doctor"]).output().is_ok_and(|it| !it.status.success()));
}

#[test]
fn the_variable_names_a_remote_for_one_run() {
    let (usual, other) = (File::new(), File::new());
    let ana = joined("ana", &usual.url);
    ana.run(&["remote", "migrate", &other.url]);
    save(&ana, &["an ibis for the other"]);
    succeeds(ana.command("", &["sync"]).env("KEEPWELL_REMOTE", &other.url));
    assert!(other.holds("ibis") && !usual.holds("ibis"));
    assert_eq!(ana.json(&["status"])["sync"]["waiting"]["revisions"], 1);
    ana.run(&["use", "--none"]);
    assert_eq!(ana.json(&["status"])["sync"], Value::Null);
}

#[test]
fn a_save_is_sent_in_the_background() {
    let remote = File::new();
    let ana = joined("ana", &remote.url);
    ana.write("system.toml", "");
    save(&ana, &["an ibis goes by itself"]);
    let synced = || {
        std::thread::sleep(Duration::from_millis(100));
        ana.json(&["status"])["sync"]["last_sync"].is_string()
    };
    assert!((0..1200).any(|_| synced()));
    assert!(remote.holds("ibis"));
}

#[test]
fn a_move_takes_other_machines_sessions_along() {
    let (old, new) = (File::new(), File::new());
    let (laptop, desktop) = (joined("ana", &old.url), joined("ana", &old.url));
    save(&laptop, &["orders run on Postgres 16"]);
    session(&laptop, "one", "why does the heron retry twice");
    sync(&[&laptop]);
    desktop.run(&["remote", "move", "--to", &new.url, "--yes"]);
    assert!(old.holds("heron"));
    drop(old);
    assert_eq!(desktop.turns("one"), laptop.turns("one"));
    let third = joined("ana", &new.url);
    sync(&[&third]);
    assert_eq!(notes(&third), notes(&laptop));
}

#[test]
fn a_renamed_machine_keeps_its_id() {
    let remote = File::new();
    let [laptop, desktop, ben] = ["ana", "ana", "ben"].map(|person| joined(person, &remote.url));
    let id = laptop.json(&["status"])["host"].take();
    laptop.run(&["hosts", "rename", "lap"]);
    sync(&[&laptop, &desktop]);
    desktop.run(&["hosts", "rename", "travel", "--host", "lap"]);
    sync(&[&desktop, &laptop, &ben]);
    for machine in [&laptop, &desktop, &ben] {
        let hosts = machine.json(&["hosts"])["results"].take();
        let hosts = hosts.as_array().unwrap();
        assert_eq!(hosts.len(), 3);
        assert_eq!(hosts.iter().find(|host| host["id"] == id).unwrap()["name"], "travel");
    }
    assert!(ben.error(&["hosts", "rename", "mine", "--host", "travel"]).contains("only ana@"));
}

#[test]
fn a_secret_stays_out_of_what_is_fetched_and_leaves_a_remote_that_gets_no_more() {
    let remote = File::new();
    let (laptop, desktop) = (joined("ana", &remote.url), joined("ana", &remote.url));
    session(&laptop, "one", "code PIN-7731");
    sync(&[&laptop]);
    for machine in [&laptop, &desktop] {
        machine.run(&["config", "set", "redact.patterns", r"PIN-\d+"]);
    }
    assert_eq!(desktop.json(&["sync", "--archive"])["fetched"], 1);
    assert_eq!(desktop.files_holding("PIN-7731").len(), 0);

    laptop.run(&["use", "--without", "shop", "--yes"]);
    laptop.run(&["redact", "--again", "--yes"]);
    sync(&[&laptop]);
    assert!(!remote.holds("PIN-7731"));
}

#[test]
fn a_move_to_a_team_takes_only_the_projects_that_are_picked() {
    let (own, teams) = (File::new(), File::new());
    let (ana, _ben) = (joined("ana", &own.url), joined("ben", &teams.url));
    let diary = ana.repository("diary", Some("git@example.com:me/diary.git"));
    ana.run_in("diary", &["remember", "the otter plan"]);
    ana.transcript("otter", prompt(diary, "the otter plan"));
    session(&ana, "one", "why does the heron retry twice");
    sync(&[&ana]);
    let relocate = ["remote", "move", "--to", &teams.url, "--yes"];
    assert!(ana.error(&relocate).contains("--project"));
    ana.run(&["use", "--project", "shop", "--yes"]);
    ana.run(&relocate);
    assert!(teams.holds("heron") && !teams.holds("otter") && !teams.holds("diary"));
}

#[test]
fn a_changed_git_email_changes_nothing_on_the_remote() {
    let remote = File::new();
    let ana = joined("ana", &remote.url);
    let desktop = joined("ana", &remote.url);
    let old = save(&ana, &["the quokka vault opens at nine", "--audience", "personal"]);
    sync(&[&ana]);
    ana.write(".gitconfig", "[user]\nemail = ana@example.org\n");
    ana.run_in("shop", &["use", &remote.url, "--yes"]);
    assert_eq!(strings(&ana.json(&["search", "--remote", "quokka"])["results"], "id"), [&*old]);
    save(&ana, &["I like short answers", "--kind", "preference"]);
    assert_eq!(ana.json(&["sync"])["sent"]["revisions"], 1);
    ana.run(&["purge", &old, "--yes"]);
    sync(&[&ana, &desktop]);
    assert_eq!(notes(&desktop), ["I like short answers"]);
    assert!(!remote.holds("quokka"));

    ana.run(&["config", "set", "author", "ben@example.com"]);
    assert!(ana.error(&["sync"]).contains("config set author ana@example.com"));
}
