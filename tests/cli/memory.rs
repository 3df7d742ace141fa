//! Saving, changing and listing memories and tasks.

use std::io::Write;
use std::process::Stdio;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, succeeds};

const REMOTE: &str = "git@github.com:acme/shop.git";

/// A machine with the repository `shop`, in which every command runs.
pub(crate) struct Shop(pub(crate) Sandbox);

impl Shop {
    pub(crate) fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.repository("shop", Some(REMOTE));
        Self(sandbox)
    }

    pub(crate) fn run(&self, args: &[&str]) -> String {
        self.0.run_in("shop", args)
    }

    pub(crate) fn json(&self, args: &[&str]) -> Value {
        self.0.json_in("shop", args)
    }

    pub(crate) fn error(&self, args: &[&str]) -> String {
        let output = self.0.command("shop", args).output().unwrap();
        assert!(!output.status.success(), "{args:?} should have failed");
        String::from_utf8(output.stderr).unwrap()
    }

    /// Saves a memory, and gives its id.
    pub(crate) fn save(&self, args: &[&str]) -> String {
        self.json(&[&["remember"], args].concat())["id"].as_str().unwrap().to_owned()
    }

    pub(crate) fn texts(&self, args: &[&str]) -> Vec<String> {
        texts(&self.json(args))
    }

    pub(crate) fn listed(&self) -> Vec<String> {
        self.texts(&["memory", "list", "--all"])
    }
}

pub(crate) fn texts(page: &Value) -> Vec<String> {
    page["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["text"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_project_is_its_remote_not_its_folder() {
    let shop = Shop::new();
    shop.save(&["Orders run on Postgres"]);
    shop.save(&["Answer briefly", "--scope", "global"]);
    shop.0.git("shop", &["worktree", "add", "-q", "../tree"]);
    shop.0.repository("clone", Some("https://github.com/acme/shop"));
    shop.0.repository("other/shop", Some("git@github.com:other/shop.git"));
    let seen_from = |folder| texts(&shop.0.json_in(folder, &["memory", "list"]));
    assert_eq!(seen_from("tree"), ["Answer briefly", "Orders run on Postgres"]);
    assert_eq!(seen_from("clone"), seen_from("tree"));
    assert_eq!(seen_from("other/shop"), ["Answer briefly"]);
}

#[test]
fn saving_outside_a_repository_says_how_far_the_memory_reaches() {
    let sandbox = Sandbox::new();
    sandbox.repository("shop", None);
    let said = sandbox.run(&["remember", "use", "tabs", "--kind", "convention"]);
    assert!(said.contains("use tabs") && said.contains("keepwell memory promote"), "{said}");
    assert!(!sandbox.run_in("shop", &["remember", "the kiln is hot"]).contains("promote"));
}

#[test]
fn a_repository_that_gains_a_remote_keeps_its_memory() {
    let sandbox = Sandbox::new();
    sandbox.repository("shop", None);
    let shop = Shop(sandbox);
    shop.save(&["Ship in March", "--key", "roadmap"]);
    shop.0.git("shop", &["remote", "add", "origin", REMOTE]);
    shop.save(&["Ship in April", "--key", "roadmap"]);
    assert_eq!(shop.listed(), ["Ship in April"]);
}

#[test]
fn a_key_in_another_spelling_is_an_update_with_a_history() {
    let shop = Shop::new();
    let id = shop.save(&["Launch in March", "--key", "site-roadmap", "--tag", "plan"]);
    let saved = shop.json(&["remember", "Launch in April", "--key", "Site Roadmap"]);
    assert_eq!((&saved["id"], &saved["outcome"]), (&json!(id), &json!("updated")));
    assert_eq!(saved["memory"]["tags"], json!(["plan"]));
    assert_eq!(shop.texts(&["memory", "history", &id]), ["Launch in March", "Launch in April"]);
    assert!(shop.run(&["memory", "history", &id]).contains("Launch in [-March-]{+April+}"));
}

#[test]
fn writers_that_save_at_once_lose_nothing_and_share_one_key() {
    let shop = Shop::new();
    thread::scope(|scope| {
        for writer in ["a", "b", "c", "d"] {
            let shop = &shop;
            scope.spawn(move || {
                shop.save(&[&format!("{writer} has the floor"), "--key", "floor"]);
                (0..10).for_each(|n| drop(shop.save(&[&format!("note {writer}{n}")])));
            });
        }
    });
    assert_eq!(shop.listed().len(), 41);
}

#[test]
fn forgetting_and_editing_can_be_undone() {
    let shop = Shop::new();
    let id = shop.save(&["first"]);
    shop.run(&["memory", "edit", &id[..8], "second", "--expect", "1"]);
    assert!(
        shop.error(&["memory", "edit", &id, "lost", "--expect", "1"])
            .contains("at revision 2, not 1")
    );
    shop.run(&["forget", &id]);
    shop.run(&["forget", &id]);
    assert!(shop.listed().is_empty());
    shop.run(&["memory", "undo", &id]);
    assert_eq!(shop.listed(), ["second"]);
    shop.run(&["memory", "undo", &id, "--to", "1"]);
    assert_eq!(shop.listed(), ["first"]);
}

#[test]
fn a_replacement_inherits_and_can_be_taken_back() {
    let shop = Shop::new();
    let old = shop.save(&["Use Redis", "--key", "queue", "--rationale", "we know it", "--pin"]);
    let new = shop.save(&["Use NATS", "--replaces", &old]);
    let shown = shop.json(&["show", &new]);
    assert_eq!(
        [&shown["kind"], &shown["key"], &shown["pinned"]],
        [&json!("decision"), &json!("queue"), &json!(true)]
    );
    assert_eq!(shop.json(&["show", &old])["decision"]["status"], "superseded");
    assert!(shop.error(&["memory", "pin", &old]).contains("was replaced by"));
    shop.run(&["memory", "undo", &new]);
    assert_eq!(shop.listed(), ["Use Redis"]);
    assert_eq!(shop.json(&["show", &old])["key"], "queue");
}

#[test]
fn a_key_or_a_tag_is_not_handed_to_a_wider_audience() {
    let shop = Shop::new();
    let personal = ["--audience", "personal", "--agent", "bot"];
    let old = shop.save(&[&["Use Redis", "--key", "my-notice"], &personal[..]].concat());
    let new = shop.save(&["Use NATS"]);
    shop.run(&["memory", "replace", &old, &new]);
    assert_eq!(shop.json(&["show", &new])["key"], json!(null));

    let text = "The invoices are rounded down to whole cents";
    let repeat = shop.save(&[&[text, "--tag", "my-notice"], &personal[..]].concat());
    let kept = shop.save(&["The invoices are sent monthly"]);
    shop.run(&["memory", "edit", &kept, text]);
    shop.run(&["reflect", "--apply"]);
    assert!(shop.error(&["memory", "pin", &repeat]).contains("was replaced by"));
    assert!(!shop.json(&["show", &kept]).to_string().contains("my-notice"));
}

#[test]
fn only_the_users_own_words_count_as_theirs() {
    let shop = Shop::new();
    let origin = |id: &str| shop.json(&["show", id])["origin"].clone();
    let id = shop.save(&["Never push to main", "--key", "push"]);
    shop.save(&["Never push to main", "--agent", "bot"]);
    assert_eq!(origin(&id), "user");
    shop.save(&["Push where you like", "--key", "push", "--agent", "bot"]);
    assert_eq!(origin(&id), "agent");
    shop.run(&["memory", "confirm", &id, "--agent", "bot"]);
    assert_eq!(origin(&id), "agent");
    shop.run(&["memory", "confirm", &id]);
    assert_eq!(origin(&id), "user");
}

#[test]
fn scope_and_audience_have_their_defaults() {
    let shop = Shop::new();
    let saved = |args: &[&str]| shop.json(&["show", &shop.save(args)]);
    assert_eq!(saved(&["a"])["audience"], "team");
    assert_eq!(saved(&["b", "--kind", "preference"])["audience"], "personal");
    assert!(saved(&["c", "--scope", "working"])["expires"].is_string());
    assert!(saved(&["d", "--expires", "2w"])["expires"].is_string());
    let promoted = shop.json(&["memory", "promote", &shop.save(&["e"])]);
    assert_eq!(
        [&promoted["memory"]["audience"], &promoted["memory"]["project"]],
        [&json!("personal"), &Value::Null]
    );

    assert!(shop.error(&["remember", "f", "--scope", "agent"]).contains("KEEPWELL_AGENT"));
    succeeds(
        shop.0.command("shop", &["remember", "f", "--scope", "agent"]).env("KEEPWELL_AGENT", "ann"),
    );
    let sees = |agent| shop.texts(&["memory", "list", "--agent", agent]).contains(&"f".into());
    assert!(sees("ann") && !sees("bob"));
}

#[test]
fn nothing_secret_or_excluded_is_stored() {
    let shop = Shop::new();
    shop.run(&["config", "set", "redact.patterns", "zq[0-9]+"]);
    shop.save(&[
        "the code is zq71",
        "--tag",
        "zq72",
        "--key",
        "zq73",
        "--rationale",
        "zq74",
        "--entity",
        "zq75",
    ]);
    shop.run(&["exclude", "."]);
    for scope in ["project", "global"] {
        assert!(
            shop.error(&["remember", "zq-less but private", "--scope", scope]).contains("excluded")
        );
    }
    assert!(
        shop.0
            .error(&["remember", "zq-less but private", "--project", "shop"])
            .contains("excluded")
    );
    assert!(texts(&shop.0.json(&["memory", "list"])).is_empty());
    let store = fs::read(shop.0.home.join(".keepwell/keepwell.db")).unwrap();
    let store = String::from_utf8_lossy(&store);
    assert!(store.contains("the code is") && !store.contains("zq7") && !store.contains("zq-less"));
}

#[test]
fn bad_input_is_refused_by_its_cause() {
    let shop = Shop::new();
    for (args, cause) in [
        (&[" \n"][..], "cannot be empty"),
        (&[&"x".repeat(16_001)], "at most 16000 bytes"),
        (&["x", "--kind", "gotha"], "gotcha"),
        (&["x", "--importance", "11"], "1 to 10"),
        (&["x", "--expires", "2020-01-01"], "in the past"),
        (&["x", "--status", "done"], "only a task or a decision"),
        (&["x", "--replaces", "abc"], "no memory \"abc\""),
    ] {
        assert!(shop.error(&[&["remember"], args].concat()).contains(cause), "{cause}");
    }
    assert!(shop.listed().is_empty());
}

#[test]
fn text_from_a_windows_file_is_the_same_text() {
    let shop = Shop::new();
    let mut command = shop.0.command("shop", &["remember", "-"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all("\u{feff}--force is\r\nbanned\r\n".as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(shop.json(&["remember", "--force is\nbanned"])["outcome"], "strengthened");
    assert_eq!(shop.listed(), ["--force is\nbanned"]);
}

#[test]
fn tasks_are_ordered_searched_and_kept_apart_from_memories() {
    let shop = Shop::new();
    let add = |args: &[&str]| {
        shop.json(&[&["task", "add"], args].concat())["id"].as_str().unwrap().to_owned()
    };
    let docs = add(&["Write the docs"]);
    let outage = add(&["Mend the outage", "--priority", "critical", "--blocker", "access"]);
    assert_eq!(shop.texts(&["task"]), ["Mend the outage", "Write the docs"]);
    assert_eq!(shop.texts(&["task", "list", "--status", "blocked"]), ["Mend the outage"]);
    assert_eq!(shop.json(&["task", "start", &outage])["memory"]["task"]["blocker"], Value::Null);
    assert_eq!(shop.json(&["search", "outage"])["results"][0]["type"], "task");
    assert!(shop.listed().is_empty());

    shop.run(&["task", "done", &docs]);
    assert_eq!(shop.texts(&["task"]), ["Mend the outage"]);
    assert_ne!(add(&["Write the docs"]), docs);
}
