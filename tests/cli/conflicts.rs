//! Finding conflicts: with the entailment model, without it, and among memories that arrive.

use std::fs::File;

use keepwell_core::{Caller, Draft, Home, Keepwell, Machine, SyncOptions, remotes};
use serde_json::{Value, json};

use crate::memory::Shop;
use crate::models::fetched;
use crate::sandbox::{Sandbox, succeeds};

/// A conflict that the rules see, and one that only the model does.
const PORTS: [&str; 2] = ["The API listens on port 80", "The API listens on port 90"];
const NAMES: [&str; 2] = ["Usernames can be changed at any time", "Usernames are permanent"];

/// The older and the newer text of each conflict in review.
fn flagged(shop: &Shop) -> Vec<[String; 2]> {
    let review = shop.json(&["memory", "review"]);
    let conflicts =
        review["results"].as_array().unwrap().iter().filter(|it| it["type"] == "conflict");
    let texts =
        |it: &Value| ["older", "newer"].map(|side| it[side]["text"].as_str().unwrap().into());
    conflicts.map(texts).collect()
}

pub(crate) fn use_real_models(shop: &Shop) {
    shop.run(&["config", "set", "models", fetched().folder().to_str().unwrap()]);
}

/// Two machines, each of which has saved one of two notes.
fn machines([old, new]: [&str; 2]) -> (Shop, Shop) {
    let (here, there) = (Shop::new(), Shop::new());
    here.save(&[old]);
    there.save(&[new]);
    (here, there)
}

fn import(here: &Shop, there: &Shop) {
    let export = here.0.write("export.jsonl", there.run(&["export"]));
    here.run(&["import", export.to_str().unwrap(), "--yes"]);
}

fn sync(here: &Shop, there: &Shop) {
    let remote = format!("sqlite:{}", here.0.home.join("remote.db").display());
    for shop in [there, here] {
        shop.run(&["use", &remote, "--yes"]);
        shop.run(&["sync"]);
    }
}

#[test]
fn an_import_flags_its_conflicts_once_and_undoing_it_ends_them() {
    let (here, there) = machines(PORTS);
    for _ in 0..2 {
        import(&here, &there);
        assert_eq!(flagged(&here), [PORTS]);
    }
    here.run(&["import", "--undo", "--yes"]);
    assert!(flagged(&here).is_empty());
}

#[test]
fn a_sync_flags_its_conflicts_and_one_that_was_settled_stays_so() {
    let (here, there) = machines(PORTS);
    sync(&here, &there);
    assert_eq!(flagged(&here), [PORTS]);

    let concern = here.json(&["memory", "review"])["results"][0]["id"].take();
    here.run(&["memory", "review", concern.as_str().unwrap(), "both"]);
    here.run(&["sync"]);
    there.run(&["sync"]);
    assert!(flagged(&there).is_empty());
}

#[test]
fn a_sync_with_a_remote_of_the_callers_own_flags_its_conflicts() {
    let (here, there) = machines(PORTS);
    let url = format!("sqlite:{}", here.0.home.join("remote.db").display());
    let mut remote = remotes::open(&url.parse().unwrap()).unwrap();
    remote.migrate(false).unwrap();
    for shop in [&there, &here] {
        shop.open().sync_with(&mut *remote, &url, &SyncOptions::default(), &|_| {}).unwrap();
    }
    assert_eq!(flagged(&here), [PORTS]);
}

#[test]
fn the_workers_import_flags_its_conflicts() {
    let shop = Shop::new();
    shop.save(&[PORTS[0]]);
    shop.run(&["config", "set", "import.follow", "true"]);
    let folder = shop.0.home.join("shop");
    let folder = folder.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let note = format!("---\nname: port\ntype: project\n---\n{}\n", PORTS[1]);
    shop.0.write(format!(".claude/projects/{folder}/memory/port.md"), note);
    shop.hook("session-start", json!({}));
    assert_eq!(flagged(&shop), [PORTS]);
}

#[test]
fn a_damaged_model_costs_no_save_and_no_hook_opens_it() {
    let shop = Shop::new();
    shop.save(&[NAMES[0]]);
    shop.0.write(".keepwell/models/entailment/model.safetensors", "damaged");
    let failures = || Home::of(Machine::at(&shop.0.home)).failures();

    let input = json!({"session_id": "s", "cwd": shop.0.home.join("shop"), "prompt": NAMES[1]});
    let input = shop.0.write("input.json", input.to_string());
    for event in ["session-start", "prompt"] {
        let mut hook = shop.0.command("shop", &["hook", event, "--client", "claude-code"]);
        succeeds(hook.stdin(File::open(&input).unwrap()));
    }
    shop.save(&["Invoices go out monthly"]);
    assert!(failures().is_empty());

    assert_eq!(shop.json(&["remember", NAMES[1]])["outcome"], "created");
    assert!(failures()[0].message.contains("entailment"));
}

#[test]
#[ignore = "needs the models from Hugging Face"]
fn the_entailment_model_agrees_with_a_reference_in_floats() {
    let model = fetched().entailment().unwrap().unwrap();
    let long = "word ".repeat(10_000);
    let pairs = [
        ("A man is eating pizza", "A man eats something"),
        (
            "A black race car starts up in front of a crowd of people.",
            "A man is driving down a lonely road.",
        ),
        ("", &long),
    ];
    let found = model.contradictions(&pairs).unwrap();
    let log_odds = |at: usize| (found[at] / (1.0 - found[at])).ln();
    assert!((log_odds(0) + 7.42).abs() < 0.75 && (log_odds(1) - 7.76).abs() < 0.75, "{found:?}");
}

#[test]
#[ignore = "needs the models from Hugging Face"]
fn the_model_finds_what_the_rules_miss_after_an_import_or_a_sync_and_in_a_reflection() {
    for arrive in [import, sync] {
        let (here, there) = machines(NAMES);
        use_real_models(&here);
        arrive(&here, &there);
        assert_eq!(flagged(&here), [NAMES]);
    }
    let shop = Shop::new();
    shop.save(&[NAMES[0]]);
    assert_eq!(shop.json(&["remember", NAMES[1]])["conflicts"], json!([]));
    use_real_models(&shop);
    shop.run(&["reflect", "--apply"]);
    assert_eq!(flagged(&shop), [NAMES]);
}

/// Saves each pair of a file in a project of its own. Gives how many of those labelled `conflict`
/// were flagged, and how many of those labelled `apart`.
fn flagged_at_saves(machine: Machine, file: &str) -> (usize, usize) {
    let keepwell = Keepwell::open(Home::of(machine)).unwrap();
    let (mut label, mut found, mut made_up) = ("", 0, 0);
    for (number, line) in file.lines().enumerate() {
        let Some((old, new)) = line.split_once(" | ") else {
            label = line;
            continue;
        };
        let place = keepwell.place_named(Some(&format!("git@example.com:a/{number}.git"))).unwrap();
        let save =
            |text| keepwell.remember(&place, &Caller::default(), Draft::saying(text)).unwrap();
        save(old);
        let count = if label == "[conflict]" { &mut found } else { &mut made_up };
        *count += save(new).conflicts.len();
    }
    (found, made_up)
}

#[test]
#[ignore = "needs the models from Hugging Face"]
fn the_held_out_pairs_come_out_as_the_manual_says() {
    let pairs = include_str!("../../crates/memory/tests/data/pairs/held-out.txt");
    let sandbox = Sandbox::new();
    let machine = Machine::at(&sandbox.home)
        .with_var("KEEPWELL_SYSTEM_CONFIG", sandbox.home.join("system.toml"))
        .with_var("KEEPWELL_MODELS", fetched().folder());
    let (found, made_up) = flagged_at_saves(machine, pairs);
    // Processors round differently, which may tip a few pairs.
    assert!(found >= 100 && made_up <= 19, "of 125 each, found {found} and made up {made_up}");
}
