//! Review, reflection and pruning.

use std::fs;

use keepwell_core::{Home, Keepwell, Machine, Tier};
use keepwell_providers::mock::{Mock, Reply};
use serde_json::{Value, json};

use crate::history::prompt;
use crate::memory::{Shop, texts};

fn by_agent(shop: &Shop, text: &str) -> String {
    shop.save(&[text, "--agent", "bot"])
}

fn concerns(shop: &Shop) -> Vec<Value> {
    shop.json(&["memory", "review"])["results"].as_array().unwrap().clone()
}

#[test]
fn review_offers_each_sort_of_doubt_until_it_is_settled() {
    let shop = Shop::new();
    let file = shop.0.write("shop/src/tax.ts", "export const rate = 19\n");
    shop.save(&["VAT is worked out in src/tax.ts"]);
    fs::remove_file(file).unwrap();
    shop.save(&["Bill by the seat", "--kind", "decision", "--status", "revisit"]);
    shop.save(&["Money is stored in cents", "--tag", "money"]);
    let kept = shop.save(&["Money is stored in cents, because floats round"]);
    shop.save(&["The API listens on port 80"]);
    shop.save(&["The API listens on port 90"]);

    let found = concerns(&shop);
    let sorts: Vec<_> = found.iter().map(|it| it["type"].as_str().unwrap()).collect();
    assert_eq!(sorts, ["conflict", "duplicate", "revisit", "stale"]);
    let id = |at: usize| found[at]["id"].as_str().unwrap();
    assert!(
        shop.run(&["memory", "review"]).contains(&format!("review {} newer|older|both", id(0)))
    );
    assert!(shop.error(&["memory", "review", id(0), "keep"]).contains("are newer, older, both"));
    for (at, choice) in ["older", "newer", "keep", "forget"].into_iter().enumerate() {
        shop.run(&["memory", "review", id(at), choice]);
    }
    assert_eq!(shop.run(&["memory", "review"]), "Nothing to review.\n");
    assert_eq!(
        shop.listed(),
        [
            "Bill by the seat",
            "Money is stored in cents, because floats round",
            "The API listens on port 80"
        ]
    );
    assert_eq!(shop.json(&["show", &kept])["tags"], json!(["money"]));
}

#[test]
fn two_memories_that_both_stand_are_not_flagged_again() {
    let shop = Shop::new();
    shop.save(&["The API listens on port 80"]);
    shop.save(&["The API listens on port 443"]);
    shop.run(&["memory", "review", concerns(&shop)[0]["id"].as_str().unwrap(), "both"]);
    assert_eq!(shop.json(&["remember", "The API listens on port 80"])["conflicts"], json!([]));
    assert_eq!(shop.json(&["reflect"])["changes"], json!([]));
}

#[test]
fn reflection_shows_then_applies_then_undoes_and_spares_the_users_words() {
    let shop = Shop::new();
    for text in [
        "Money is stored in cents",
        "Money is stored in cents, because floats round",
        "Done.",
        "Retry 3 times",
        "Retry 4 times",
    ] {
        by_agent(&shop, text);
    }
    shop.save(&["Use pnpm"]);
    by_agent(&shop, "Use pnpm, because it is fast");
    shop.save(&["Let me review each diff"]);
    shop.save(&["Answer briefly", "--kind", "preference"]);
    let sorted = || {
        let mut texts = shop.listed();
        texts.sort();
        texts
    };
    let before = sorted();

    let plan = shop.json(&["reflect"]);
    assert_eq!(
        (&plan["promotions"][0]["text"], sorted()),
        (&json!("Answer briefly"), before.clone())
    );
    shop.run(&["reflect", "--apply"]);
    let after = sorted();
    let gone: Vec<_> = before.iter().filter(|text| !after.contains(text)).collect();
    assert_eq!(gone, ["Done.", "Money is stored in cents"]);
    shop.run(&["reflect", "--undo"]);
    assert_eq!(sorted(), before);
    assert!(shop.error(&["reflect", "--undo"]).contains("no `reflect` to undo"));
}

#[test]
fn reflection_never_leaves_too_little() {
    let shop = Shop::new();
    by_agent(&shop, "ok");
    assert!(shop.error(&["reflect", "--apply"]).contains("no memory at all"));
    for text in ["done", "wip", "todo", "thanks", "Orders are immutable"] {
        by_agent(&shop, text);
    }
    assert!(shop.error(&["reflect", "--apply"]).contains("1 of 6 memories"));
    assert_eq!(shop.listed().len(), 6);
}

#[test]
fn a_plan_is_not_applied_to_memories_that_have_changed() {
    let shop = Shop::new();
    let noise = by_agent(&shop, "Done.");
    by_agent(&shop, "Orders are immutable");
    let keepwell = Keepwell::open(Home::of(Machine::at(&shop.0.home))).unwrap();
    let project = keepwell.projects().find("shop").unwrap().id;
    let plan = keepwell.cleanup().plan_reflection(Some(&project), None, Tier::Offline).unwrap();
    shop.run(&["memory", "edit", &noise, "Refunds take a day"]);
    assert!(
        keepwell
            .cleanup()
            .apply_reflection(&plan)
            .unwrap_err()
            .to_string()
            .contains("changed meanwhile")
    );
    assert_eq!(shop.listed().len(), 2);
}

/// Gives the shop a model that confirms every replacement, and advises each `[reason, note, other]`.
fn advised(shop: &Shop, advice: &'static [[&str; 3]]) -> Mock {
    let model = Mock::new(move |request| {
        let input = request.body["messages"][1]["content"].as_str().unwrap();
        let shown: Vec<Value> = serde_json::from_str(input).unwrap();
        let number =
            |text: &str| shown.iter().position(|it| it["text"] == text).map_or(0, |at| at + 1);
        let removal = |&[reason, note, other]: &[&str; 3]| json!({"reason": reason, "note": number(note), "other": number(other)});
        let removals: Vec<_> = advice.iter().map(removal).collect();
        let answer = json!({"replaced": Vec::from_iter(1..=shown.len()), "removals": removals});
        Reply::json(&json!({"message": {"content": answer.to_string()}}))
    });
    use_model(shop, &model);
    model
}

fn use_model(shop: &Shop, model: &Mock) {
    for (key, value) in [("llm.backend", "ollama"), ("llm.model", "m"), ("llm.url", model.url())] {
        shop.run(&["config", "set", key, value]);
    }
}

/// Each step of a reflection as `action: text`.
fn steps(plan: &Value) -> Vec<String> {
    let step = |it: &Value| {
        format!("{}: {}", it["action"].as_str().unwrap(), it["memory"]["text"].as_str().unwrap())
    };
    plan["changes"].as_array().unwrap().iter().map(step).collect()
}

#[test]
fn the_model_settles_conflicts_only_when_asked_and_never_against_the_user() {
    let shop = Shop::new();
    let model = advised(&shop, &[]);
    shop.save(&["The API listens on port 80"]);
    by_agent(&shop, "The API listens on port 90");
    let old = by_agent(&shop, "Orders run on Postgres 14");
    by_agent(&shop, "Orders run on Postgres 16");
    shop.run(&["memory", "edit", &old, "--tag", "database"]);
    assert_eq!((steps(&shop.json(&["reflect"])).len(), model.requests().len()), (0, 0));
    let plan = shop.json(&["reflect", "--llm", "--apply"]);
    assert_eq!(steps(&plan), ["replace: Orders run on Postgres 14"]);
    assert_eq!(shop.texts(&["search", "postgres"]), ["Orders run on Postgres 16"]);
}

#[test]
fn the_models_advice_is_followed_only_as_far_as_the_rules_allow() {
    const ADVICE: &[[&str; 3]] = &[
        ["merge", "Amounts are whole numbers", "Money is stored as integers"],
        ["merge", "Money is stored as integers", "Amounts are whole numbers"],
        ["retire", "Money is stored as integers", ""],
        ["retire", "Looked into the flaky test today", ""],
        ["merge", "Uploads stop at 20 MB", "Big files are refused"],
        ["replace", "We host in Frankfurt", "Everything lives in Oregon"],
        ["retire", "No such note", ""],
    ];
    let shop = Shop::new();
    advised(&shop, ADVICE);
    shop.save(&[ADVICE[5][1]]);
    for (row, column) in [(0, 1), (0, 2), (3, 1), (4, 1), (4, 2), (5, 2)] {
        by_agent(&shop, ADVICE[row][column]);
    }
    assert_eq!(
        steps(&shop.json(&["reflect", "--llm", "--apply"])),
        [
            "merge: Amounts are whole numbers",
            "retire: Looked into the flaky test today",
            "conflict: We host in Frankfurt",
            "duplicate: Uploads stop at 20 MB",
        ]
    );
    assert_eq!((shop.listed().len(), concerns(&shop).len()), (5, 2));
}

#[test]
fn a_model_that_fails_or_drops_too_much_gives_way_to_the_rules() {
    let shop = Shop::new();
    by_agent(&shop, "Done.");
    by_agent(&shop, "Orders are immutable");
    let falls_back = |why: &str| {
        let plan = shop.json(&["reflect", "--llm"]);
        assert_eq!(steps(&plan), ["retire: Done."]);
        assert!(plan["fallback"].as_str().unwrap().contains(why), "{plan}");
    };
    advised(&shop, &[["retire", "Orders are immutable", ""]]);
    falls_back("no memory at all");
    use_model(&shop, &Mock::answering([Reply::bytes("no").status(401)]));
    falls_back("401");
}

#[test]
fn a_typed_instruction_is_offered_once_and_cites_its_prompt() {
    let shop = Shop::new();
    let typed = prompt(
        shop.0.home.join("shop"),
        "Fix it. From now on, use pnpm. Never edit generated files.",
    );
    shop.0.transcript("one", typed);
    shop.run(&["ingest"]);
    assert!(shop.run(&["memory", "review"]).contains("Suggested rule"));
    for (concern, choice) in concerns(&shop).iter().zip(["keep", "forget"]) {
        shop.run(&["memory", "review", concern["id"].as_str().unwrap(), choice]);
    }
    assert_eq!(
        (concerns(&shop), shop.listed()),
        (vec![], vec!["From now on, use pnpm.".to_owned()])
    );
    let id = shop.json(&["memory", "list"])["results"][0]["id"].take();
    assert_eq!(shop.json(&["show", id.as_str().unwrap()])["cited"]["cite"], "claude-code:one#1");
}

#[test]
fn pruning_is_a_dry_run_that_keeps_rules_and_the_newest_of_each_entity() {
    let shop = Shop::new();
    shop.save(&["pinned", "--entity", "cart", "--pin"]);
    shop.save(&["rule", "--entity", "cart", "--kind", "convention"]);
    shop.save(&["everywhere", "--scope", "global"]);
    for (text, entity) in [("first", "cart"), ("only", "till"), ("second", "cart")] {
        shop.save(&[text, "--entity", entity]);
    }
    assert_eq!(shop.run(&["prune", "--keep", "0"]), "Nothing to prune.\n");
    let prune = ["prune", "--older-than", "2999-01-01", "--keep", "1"];
    assert_eq!((texts(&shop.json(&prune)), shop.listed().len()), (vec!["first".to_owned()], 6));
    shop.run(&[&prune[..], &["--apply"]].concat());
    assert_eq!(shop.listed().len(), 5);
    assert!(shop.error(&["prune", "--undo", "--global"]).contains("to undo"));
    shop.run(&["prune", "--undo"]);
    assert_eq!(shop.listed().len(), 6);
}
