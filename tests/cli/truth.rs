//! Keeping memories true: repeats, conflicts, stale files and evidence.

use std::fs;

use serde_json::{Value, json};

use crate::conflicts::use_real_models;
use crate::history::{answer, prompt};
use crate::memory::{Shop, texts};
use crate::sandbox::{needs, succeeds};

const OLD: &str = "orders run on Postgres 14";
const NEW: &str = "orders now run on Postgres 16";

#[test]
fn a_changed_fact_is_flagged_and_outranked_until_it_is_replaced() {
    let shop = Shop::new();
    let old = shop.save(&[OLD]);
    let saved = shop.json(&["remember", NEW]);
    assert_eq!(saved["conflicts"], json!([{"id": old, "text": OLD}]));

    let found = shop.json(&["search", "postgres 14"]);
    assert_eq!(texts(&found), [NEW, OLD]);
    assert_eq!(found["results"][1]["cautions"]["contradicted_by"][0]["text"], NEW);
    assert_eq!(shop.texts(&["search", "postgres 14", "--limit", "1"]), [NEW]);
    assert!(shop.run(&["search", "postgres"]).contains("may be outdated by"));

    shop.run(&["memory", "replace", &old, saved["id"].as_str().unwrap()]);
    let found = shop.json(&["search", "postgres 14"]);
    assert_eq!(texts(&found), [NEW]);
    assert_eq!(found["results"][0]["cautions"], Value::Null);
    let found = shop.json(&["search", "postgres 14", "--history"]);
    assert_eq!(texts(&found), [NEW, OLD]);
    assert_eq!(found["results"][1]["cautions"]["history"], true);
}

#[test]
fn saying_the_old_thing_again_makes_it_the_newer_word_and_an_edit_ends_the_conflict() {
    let shop = Shop::new();
    let (first, second) = ("The API listens on port 80", "The API listens on port 90");
    let id = shop.save(&[first]);
    shop.save(&[second]);
    assert_eq!(shop.json(&["remember", first])["conflicts"][0]["text"], second);
    assert_eq!(shop.texts(&["search", "port 90"]), [first, second]);
    shop.run(&["memory", "edit", &id, "The proxy listens on port 80"]);
    assert_eq!(shop.json(&["show", &id])["cautions"]["contradicts"], json!([]));
}

#[test]
fn only_the_same_words_are_a_repeat() {
    let shop = Shop::new();
    for (first, second, outcome) in [
        ("We deploy from the main branch.", "deploy from main branch", "strengthened"),
        ("Retry 3 times", "Retry 5 times", "created"),
        ("Do cache the index", "Do not cache the index", "created"),
        ("The engine is in C#", "The engine is in C++", "created"),
        ("Talk over http", "Talk over https", "created"),
        ("The table is called user", "The table is called users", "created"),
        ("Delete with git branch -d", "Delete with git branch -D", "created"),
    ] {
        shop.save(&[first]);
        assert_eq!(shop.json(&["remember", second])["outcome"], outcome, "{second}");
    }
}

#[test]
fn look_alikes_and_other_projects_are_no_conflict() {
    let shop = Shop::new();
    shop.0.repository("blog", None);
    shop.0.run_in("blog", &["remember", "The billing service listens on port 7000"]);
    shop.save(&["The search service listens on port 8080"]);
    let saved = shop.json(&["remember", "The billing service listens on port 9090"]);
    assert_eq!(saved["conflicts"], json!([]));
}

#[test]
fn a_memory_of_a_file_that_is_gone_or_rewritten_is_flagged() {
    let shop = Shop::new();
    let lines = |word: &str| (0..40).map(|n| format!("{word} {n}\n")).collect::<String>();
    let file = shop.0.write("shop/src/billing/pay.ts", lines("charge"));
    let id = shop.save(&["Refunds are rounded in src/billing/pay.ts"]);
    assert_eq!(shop.json(&["show", &id])["subsystem"], "billing");
    let change = || {
        shop.json(&["search", "refunds"])["results"][0]["cautions"]["stale"][0]["change"].clone()
    };

    fs::write(&file, lines("charge") + "one more\n").unwrap();
    assert_eq!(change(), Value::Null);
    fs::write(&file, lines("settle")).unwrap();
    assert_eq!(change(), "changed");
    shop.run(&["memory", "confirm", &id]);
    assert_eq!(change(), Value::Null);
    fs::remove_file(&file).unwrap();
    assert_eq!(change(), "deleted");
}

#[test]
fn agents_are_warned_in_the_briefing_and_with_a_prompt() {
    let shop = Shop::new();
    let file = shop.0.write("shop/src/refunds.ts", "export const round = 2\n");
    for text in [OLD, NEW, "Partial refunds are rounded down in src/refunds.ts"] {
        shop.save(&[text]);
    }
    fs::remove_file(file).unwrap();
    let stale = "Caution: may be stale: src/refunds.ts has been deleted";
    let briefing = shop.run(&["context"]);
    assert!(
        briefing.contains(stale) && briefing.contains("14\n  Caution: may be outdated"),
        "{briefing}"
    );

    let input = json!({"session_id": "s", "cwd": shop.0.home.join("shop"), "hook_event_name": "UserPromptSubmit", "prompt": "why are partial refunds rounded down?"});
    let input = fs::File::open(shop.0.write("input.json", input.to_string())).unwrap();
    let mut hook = shop.0.command("shop", &["hook", "prompt", "--client", "claude-code"]);
    let recalled = succeeds(hook.stdin(input));
    assert!(recalled.contains(stale), "{recalled}");
}

#[test]
fn git_says_what_a_file_was_for_a_memory_that_never_saw_it() {
    let shop = Shop::new();
    let gone = shop.0.write("shop/src/gone.ts", "export const a = 1\n");
    shop.0.write("shop/src/kept.ts", "export const b = 2\n");
    shop.0.git("shop", &["add", "."]);
    shop.0.git("shop", &["commit", "-qm", "files"]);
    shop.save(&["Known"]);
    let files = ["--file", "src/absent.ts", "--file", "src/gone.ts", "--file", "src/kept.ts"];
    shop.0.run(&[&["remember", "Rates are fixed", "--project", "shop"][..], &files].concat());
    fs::remove_file(gone).unwrap();
    let found = shop.json(&["search", "rates"]);
    assert_eq!(
        found["results"][0]["cautions"]["stale"],
        json!([{"file": "src/gone.ts", "change": "deleted"}])
    );
}

#[test]
fn a_memory_saved_in_a_session_cites_the_prompt_once_that_is_archived() {
    let shop = Shop::new();
    let mut save = shop.0.command("shop", &["remember", "Money is in cents", "--json"]);
    let saved = succeeds(save.env("CLAUDE_CODE_SESSION_ID", "one"));
    let saved: Value = serde_json::from_str(&saved).unwrap();
    let folder = shop.0.home.join("shop");
    let turns = [
        prompt(&folder, "Hello"),
        answer(&folder, "a", "Hi", 1),
        prompt(&folder, "Floats round badly"),
    ];
    shop.0.transcript("one", turns.concat());
    shop.run(&["ingest"]);
    let shown = shop.run(&["show", saved["id"].as_str().unwrap()]);
    for part in ["one#3", "Floats round badly", "claude --resume one"] {
        assert!(shown.contains(part), "{shown}");
    }
}

/// Saves the notes of one of Ghost's sets oldest first, as bare text, and counts the probes whose
/// true note is in the top ten and above its rivals.
fn ghost_wins(file: &str, truth_and_rivals: fn(&Value) -> (&Value, &[Value])) -> usize {
    let lines = fs::read_to_string(needs("KEEPWELL_SHARED").join("eval/ghost").join(file)).unwrap();
    let scenarios: Vec<Value> =
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut notes: Vec<_> = scenarios
        .iter()
        .map(truth_and_rivals)
        .flat_map(|(truth, rivals)| rivals.iter().chain([truth]))
        .collect();
    notes.sort_by_key(|note| -note["age_days"].as_i64().unwrap());
    let shop = Shop::new();
    use_real_models(&shop);
    for note in notes {
        shop.save(&[note["content"].as_str().unwrap()]);
    }
    let mut wins = 0;
    for scenario in &scenarios {
        let (truth, rivals) = truth_and_rivals(scenario);
        for probe in scenario["probes"].as_array().unwrap() {
            let found =
                shop.texts(&["search", probe["text"].as_str().unwrap(), "--only", "memories"]);
            let rank = |note: &Value| {
                found.iter().position(|text| note["content"] == **text).unwrap_or(usize::MAX)
            };
            wins += usize::from(rivals.iter().all(|rival| rank(truth) < rank(rival)));
        }
    }
    wins
}

#[test]
#[ignore = "needs KEEPWELL_SHARED and the models"]
fn fresh_notes_win_on_ghosts_staleness_set() {
    let wins = ghost_wins("staleness.jsonl", |it| {
        it["versions"].as_array().unwrap().split_last().unwrap()
    });
    assert_eq!(wins, 22);
}

#[test]
#[ignore = "needs KEEPWELL_SHARED and the models"]
fn old_notes_that_are_right_win_on_ghosts_trap_set() {
    let wins =
        ghost_wins("recency_trap.jsonl", |it| (&it["correct"], it["traps"].as_array().unwrap()));
    assert_eq!(wins, 7);
}
