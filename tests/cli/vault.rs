//! The Obsidian vault.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::json;

use crate::sandbox::Sandbox;

fn remember(sandbox: &Sandbox, text: &str) -> String {
    sandbox.json(&["remember", text])["id"].as_str().unwrap().to_owned()
}

/// The files in the vault's projects, with their texts.
fn notes(sandbox: &Sandbox) -> BTreeMap<PathBuf, String> {
    let inside = |folder| fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path());
    let files = inside(sandbox.home.join("vault")).flat_map(inside);
    files.map(|file| (file.clone(), fs::read_to_string(file).unwrap())).collect()
}

fn note_saying(sandbox: &Sandbox, words: &str) -> Option<PathBuf> {
    let is_it = |text: &str| text.contains("\nid: ") && text.contains(words);
    notes(sandbox).into_iter().find(|(_, text)| is_it(text)).map(|(path, _)| path)
}

#[test]
fn every_wikilink_leads_to_a_note() {
    let sandbox = Sandbox::new();
    let money = json!({"type": "entity", "name": "money", "observations": ["Prices are in cents"]});
    let stored =
        json!({"type": "relation", "from": "money", "to": "db", "relationType": "lives-in"});
    sandbox.write("graph", format!("{money}\n{stored}"));
    sandbox.run(&["import", "graph", "--yes"]);
    assert_eq!(sandbox.json(&["vault", "vault", "--dry-run"])["written"], 4);
    assert!(!sandbox.home.join("vault").exists());
    sandbox.run(&["vault", "vault"]);

    let notes = notes(&sandbox);
    let all: String = notes.values().map(String::as_str).collect();
    for arrow in ["about → [[money (", "lives-in → [[db (", "lives-in ← [[money ("] {
        assert!(all.contains(arrow), "{all}");
    }
    for (target, _) in all.split("[[").filter_map(|rest| rest.split_once("]]")) {
        assert!(notes.keys().any(|path| path.file_stem().unwrap() == target), "{target}");
    }
    assert_eq!(sandbox.json(&["vault", "vault"])["written"], 0);
}

#[test]
fn a_title_cannot_leave_the_folder_and_a_text_stays_text() {
    let sandbox = Sandbox::new();
    let long = "長".repeat(400);
    let texts = ["../../up", "/rooted", r"..\C:\x", "..", "CON", &long, "a\n![[b]] <img src=c>"];
    let ids = texts.map(|text| remember(&sandbox, text));
    sandbox.run(&["vault", "vault"]);
    let all: String = notes(&sandbox).into_values().collect();
    assert!(ids.iter().all(|id| all.contains(id)), "{all}");
    assert!(all.contains(r"!\[\[b]] \<img"), "{all}");
}

#[test]
fn only_its_own_untouched_notes_are_removed_and_only_where_the_marker_is() {
    let sandbox = Sandbox::new();
    let ids =
        ["the narwhal deal closes in May", "lunch is at noon"].map(|it| remember(&sandbox, it));
    sandbox.run(&["vault", "vault"]);
    let [narwhal, lunch] = ["narwhal", "lunch"].map(|it| note_saying(&sandbox, it).unwrap());
    let mine = sandbox.write(lunch.with_file_name("mine.md"), "my own note");
    sandbox.write(&lunch, fs::read_to_string(&lunch).unwrap() + "and I bring the soup");
    let purged = sandbox.json(&["purge", &ids[0], "--yes"]);
    assert_eq!(purged["still_held"]["vaults"], json!([sandbox.home.join("vault")]));
    sandbox.run(&["forget", &ids[1]]);

    let marker = sandbox.home.join("vault/.keepwell-vault");
    fs::remove_file(&marker).unwrap();
    assert!(sandbox.error(&["vault", "vault"]).contains("no .keepwell-vault"));
    assert!(narwhal.exists());
    sandbox.write(marker, "");
    assert_eq!(sandbox.json(&["vault", "vault"])["left"], json!([lunch]));
    assert_eq!(notes(&sandbox).into_keys().collect::<Vec<_>>(), [lunch, mine]);
}

#[cfg(unix)]
#[test]
fn nothing_is_written_through_a_link() {
    let sandbox = Sandbox::new();
    sandbox.run(&["vault", "vault"]);
    sandbox.run(&["remember", "lunch is at noon", "--scope", "global"]);
    let outside = sandbox.home.join("outside");
    fs::create_dir(&outside).unwrap();
    std::os::unix::fs::symlink(&outside, sandbox.home.join("vault/Global")).unwrap();
    assert_eq!(sandbox.json(&["vault", "vault"])["left"].as_array().unwrap().len(), 2);
    assert_eq!(fs::read_dir(outside).unwrap().count(), 0);
}

#[test]
fn a_watched_vault_follows_the_store_until_it_is_deleted() {
    let sandbox = Sandbox::new();
    let mut watch = sandbox.command("", &["vault", "vault", "--watch"]);
    let mut watcher = watch.stdout(Stdio::piped()).spawn().unwrap();
    let mut reports = BufReader::new(watcher.stdout.take().unwrap()).lines().map(Result::unwrap);
    reports.next().unwrap();
    let id = remember(&sandbox, "lunch is at noon");
    reports.find(|report| report.starts_with("Wrote 2")).unwrap();
    assert!(note_saying(&sandbox, "lunch").is_some());
    sandbox.run(&["forget", &id]);
    reports.find(|report| report.contains("removed 2")).unwrap();
    fs::remove_dir_all(sandbox.home.join("vault")).unwrap();
    assert!(watcher.wait().unwrap().success());
}
