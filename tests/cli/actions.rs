//! Actions that are undone one by one, review that reads only its concerns, and feedback.

use std::fs;

use keepwell_core::{ActionId, Alteration, Caller, Coded, Draft, Tier};
use serde_json::{Value, json};

use crate::memory::Shop;
use crate::served::each;

fn concerns(shop: &Shop) -> Vec<Value> {
    each(&shop.json(&["memory", "review"]), "type")
}

/// Imports notes in the order given, a minute apart.
fn import(shop: &Shop, texts: impl IntoIterator<Item = String>) {
    let row = |(at, text): (usize, String)| {
        let row = json!({
            "id": text, "sessionId": "manual", "project": shop.0.home.join("shop"), "kind": "context",
            "title": text, "body": text, "files": [], "tags": [],
            "createdAt": 1_600_000_000_000 + at as u64 * 60_000,
        });
        format!("{row}\n")
    };
    let file =
        shop.0.write("notes.jsonl", String::from_iter(texts.into_iter().enumerate().map(row)));
    shop.run(&["import", file.to_str().unwrap(), "--yes"]);
}

#[test]
fn an_undo_puts_back_only_what_its_action_changed() {
    let shop = Shop::new();
    let ids = ["Orders are immutable", "Refunds take a day"].map(|text| shop.save(&[text]));
    let (keepwell, user) = (shop.open(), Caller::default());
    let memories = keepwell.memories();
    let alter = |alteration| memories.alter(&user, &ids, &alteration).unwrap().unwrap();
    let undo = |action: ActionId| match memories.undo_action(&user, action) {
        Ok(undoing) => memories.receipt(undoing.unwrap()).unwrap().summary,
        Err(error) => error.code().into(),
    };

    let tagged = alter(Alteration::Tag(vec!["money".into()]));
    alter(Alteration::Tag(vec!["ledger".into()]));
    shop.run(&["memory", "edit", &ids[0], "Orders never change"]);
    assert_eq!([undo(tagged), undo(tagged)], ["Undone.", "already_undone"]);
    let first = shop.json(&["show", &ids[0]]);
    assert_eq!(
        (&first["text"], &first["tags"]),
        (&json!("Orders never change"), &json!(["ledger"]))
    );

    let edited =
        shop.json(&["memory", "edit", &ids[1], "Refunds take a week"])["action"].to_string();
    shop.run(&["memory", "edit", &ids[1], "Refunds take a month"]);
    assert_eq!(undo(edited.parse().unwrap()), "changed_since");

    shop.run(&["forget", &ids[1]]);
    let receipt = memories.receipt(alter(Alteration::Pin)).unwrap();
    assert!(receipt.summary.starts_with("Changed 1 memory. Left 1 memory alone"), "{receipt:?}");
}

#[test]
fn rest_alters_many_and_undoes_that_and_an_agent_cannot_so_change_a_rule() {
    let shop = Shop::new();
    let ids =
        [shop.save(&["Orders are immutable"]), shop.save(&["Use tabs", "--kind", "convention"])];
    let server = shop.0.serve();
    let client = server.client(&shop.0.key(&["test"]));
    let forget = json!({"ids": ids, "alteration": "forget"});

    let action = client.ok("POST /v1/actions", forget)["action"].take();
    assert_eq!(client.get(&format!("/v1/actions/{action}"))["summary"], "Forgot 2 memories.");
    client.fails(&format!("POST /v1/actions/{action}/undo?agent=bot"), "", 400);
    client.ok(&format!("POST /v1/actions/{action}/undo"), Value::Null);
    assert_eq!(shop.listed().len(), 2);

    let both = json!({"ids": ids, "alteration": "forget"}).to_string();
    client.fails("POST /v1/actions?agent=bot", &both, 400);
    assert_eq!((shop.listed().len(), concerns(&shop).len()), (2, 0));
    let rule = json!({"ids": [ids[1]], "alteration": {"tag": ["old"]}}).to_string();
    client.fails("POST /v1/actions?agent=bot", &rule, 409);
    assert_eq!(concerns(&shop), ["proposal"]);
}

#[test]
fn a_conflict_leaves_review_however_it_ends() {
    let shop = Shop::new();
    shop.save(&["The API listens on port 80"]);
    let other = shop.save(&["Invoices go out monthly"]);
    for end in [&["undo", &other][..], &["edit", &other, "--kind", "history"]] {
        shop.run(&["memory", "edit", &other, "The API listens on port 90"]);
        assert_eq!(concerns(&shop), ["conflict"]);
        shop.run(&[&["memory"], end].concat());
        assert!(concerns(&shop).is_empty(), "{end:?}");
    }
}

#[test]
fn a_conflict_that_only_this_machine_saw_ends_when_another_rewords_it() {
    let (here, there) = (Shop::new(), Shop::new());
    let bring = || {
        let export = here.0.write("export.jsonl", there.run(&["export"]));
        here.run(&["import", export.to_str().unwrap(), "--yes"]);
    };
    here.save(&["The API listens on port 80"]);
    let id = there.save(&["The API listens on port 90"]);
    bring();
    assert_eq!(concerns(&here), ["conflict"]);
    there.run(&["memory", "edit", &id, "Invoices go out monthly"]);
    bring();
    assert!(concerns(&here).is_empty());
}

#[test]
fn the_worker_finds_the_stale_memories_that_review_does_not_reach() {
    let shop = Shop::new();
    let file = shop.0.write("shop/src/tax.ts", "export const rate = 19\n");
    shop.save(&["VAT is worked out in src/tax.ts"]);
    import(&shop, (0..100).map(|at| format!("See docs/page{at}.md")));
    fs::remove_file(file).unwrap();
    let stale = || {
        let all = each(&shop.json(&["memory", "review", "--all"]), "type");
        all.iter().filter(|it| *it == "stale").count()
    };
    assert_eq!(stale(), 0);
    shop.open().review().sweep_for_stale().unwrap();
    assert_eq!(stale(), 1);
}

#[test]
fn a_reflection_pairs_memories_that_lie_further_apart_than_it_holds_at_once() {
    let shop = Shop::new();
    let between = (0..1_250).map(|at| format!("Filler{at}"));
    let texts = ["Money is stored in cents".to_owned()].into_iter().chain(between);
    import(&shop, texts.chain(["Money is stored in cents, because floats round".into()]));
    let keepwell = shop.open();
    let project = keepwell.projects().find("shop").unwrap().id;
    let plan = keepwell.cleanup().plan_reflection(Some(&project), None, Tier::Offline).unwrap();
    let merged: Vec<_> = plan.changes.iter().map(|it| it.memory.text.as_str()).collect();
    assert_eq!((merged, plan.before, plan.after), (vec!["Money is stored in cents"], 1_252, 1_251));
}

#[test]
fn what_is_not_useful_is_kept_from_hooks_in_that_project_alone() {
    let shop = Shop::new();
    let text = "Stripe webhooks need an idempotency key";
    shop.save_all([Draft { scope: "global".parse().ok(), ..Draft::saying(text) }]);
    let id = shop.json(&["memory", "list"])["results"][0]["id"].take();
    shop.save(&["Orders are immutable"]);
    let told = |session: &str| {
        let prompt = "Why do Stripe webhooks need an idempotency key?";
        shop.told("prompt", json!({"session_id": session, "prompt": prompt})).contains(text)
    };
    assert!(told("first"));
    shop.run(&["memory", "feedback", id.as_str().unwrap(), "not-useful"]);
    assert!(!told("second") && !shop.run(&["context"]).contains(text));
    shop.0.repository("blog", Some("git@example.com:acme/blog.git"));
    assert!(shop.0.run_in("blog", &["context"]).contains(text));

    let server = shop.0.serve();
    let client = server.client(&shop.0.key(&["test"]));
    assert_eq!(each(&client.get("/v1/told"), "session"), ["claude-code:first"]);
    assert_eq!(each(&client.get("/v1/told/claude-code:first"), "muted"), [true]);
    client.ok("POST /v1/feedback", json!({"item": id, "project": "shop", "feedback": "useful"}));
    assert!(told("third"));

    shop.run(&["exclude", "shop"]);
    assert_eq!(client.get("/v1/told")["meta"]["total"], 0);
    assert_eq!(client.get("/v1/told/claude-code:first")["meta"]["total"], 0);
}
