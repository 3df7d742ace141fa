//! Entities and relations, the timeline, projects and agents.

use serde_json::{Value, json};

use crate::memory::{Shop, texts};

fn column(page: &Value, field: &str) -> Vec<Value> {
    page["results"].as_array().unwrap().iter().map(|it| it[field].clone()).collect()
}

#[test]
fn relations_keep_their_direction_from_either_end() {
    let shop = Shop::new();
    shop.run(&["graph", "add", "Payments", "--kind", "service"]);
    for link in [
        ["checkout", "depends on", "payments"],
        ["checkout", "depends-on", "Payments"],
        ["payments", "calls", "stripe"],
    ] {
        shop.run(&[&["graph", "link"][..], &link].concat());
    }
    let id = shop.save(&["Refunds take a day", "--entity", "payments"]);
    assert_eq!(
        shop.run(&["graph", "show", "payments"]).replace(&id[..10], "ID"),
        "Payments\nservice\n  checkout --depends-on-> payments\n  payments --calls-> stripe\n  ID Refunds take a day --about-> payments\n"
    );
    let around = |args: &[&str]| shop.json(&[&["graph", "show", "checkout"], args].concat());
    assert_eq!(column(&around(&[]), "label"), ["depends-on"]);
    assert_eq!(column(&around(&["--depth", "9"]), "label"), ["depends-on", "calls", "about"]);
    assert_eq!(around(&["--depth", "2", "--limit", "2"])["more"], true);
    assert!(shop.error(&["graph", "show", "paymnts"]).contains("did you mean Payments"));

    shop.run(&["graph", "unlink", "payments", "calls", "stripe"]);
    assert_eq!(column(&shop.json(&["graph"]), "name"), ["Payments", "checkout"]);
    shop.run(&["graph", "forget", "payments"]);
    assert_eq!((column(&shop.json(&["graph"]), "name").len(), shop.listed().len()), (0, 1));
}

#[test]
fn entities_that_look_alike_stay_apart_and_so_do_projects() {
    let shop = Shop::new();
    for name in ["postgres-14", "postgres-16", "C#", "C++"] {
        shop.save(&["Is in use", "--entity", name]);
    }
    shop.run(&["graph", "add", "me", "--global"]);
    assert_eq!(
        column(&shop.json(&["graph"]), "name"),
        ["C#", "C++", "postgres-14", "postgres-16", "me"]
    );
    shop.0.repository("blog", None);
    assert_eq!(column(&shop.0.json_in("blog", &["graph"]), "name"), ["me"]);
}

#[test]
fn similar_memories_are_linked_while_both_hold() {
    let shop = Shop::new();
    let first = shop.save(&["The invoice export runs nightly from the billing worker"]);
    let second = shop.save(&["An invoice export skips drafts that have no customer"]);
    let around = shop.json(&["graph", "show", &first[..8]]);
    assert_eq!(
        (column(&around, "label"), column(&around, "automatic")),
        (vec![json!("related")], vec![json!(true)])
    );
    shop.run(&["forget", &second]);
    assert_eq!(shop.json(&["graph", "show", &first])["results"], json!([]));
}

#[test]
fn the_timeline_runs_forwards_and_says_what_it_left_out() {
    let shop = Shop::new();
    let first = shop.save(&["Use Redis", "--kind", "decision"]);
    shop.save(&["Staging sleeps at night"]);
    shop.save(&["Use NATS", "--replaces", &first]);
    let all = shop.json(&["timeline"]);
    assert_eq!(texts(&all), ["Use Redis", "Staging sleeps at night", "Use NATS"]);
    assert_eq!(column(&all, "type"), ["decision", "memory", "decision"]);
    assert!(shop.run(&["timeline"]).contains("Use Redis (replaced)"));
    assert!(shop.run(&["timeline", "-n", "2"]).starts_with("Cut short; 1 earlier: --offset 2"));
    assert_eq!(shop.texts(&["timeline", "--offset", "2"]), ["Use Redis"]);
    assert!(shop.texts(&["timeline", "--until", "2020-01-01"]).is_empty());
}

#[test]
fn projects_are_named_and_merged_for_good() {
    let shop = Shop::new();
    shop.save(&["new"]);
    shop.0.repository("old", Some("git@github.com:acme/store.git"));
    shop.0.run_in("old", &["projects", "register", "--name", "legacy"]);
    shop.0.run_in("old", &["remember", "old"]);
    assert!(shop.error(&["projects", "rename", "legacy", "Shop"]).contains("is the name of"));
    assert!(shop.error(&["memory", "list", "--project", "legcy"]).contains("did you mean legacy"));
    assert!(shop.error(&["projects", "merge", "legacy", "shop"]).contains("--yes"));
    shop.run(&["projects", "merge", "legacy", "shop", "--yes"]);
    shop.0.run_in("old", &["remember", "later"]);
    assert_eq!(shop.listed(), ["later", "old", "new"]);
    assert_eq!(column(&shop.json(&["projects"]), "memories"), [3]);
}

#[test]
fn an_agents_memories_follow_its_name() {
    let shop = Shop::new();
    shop.run(&["agents", "register", "ann", "--role", "reviewer"]);
    shop.save(&["hers", "--scope", "agent", "--agent", "ann"]);
    shop.save(&["his", "--scope", "agent", "--agent", "bob"]);
    assert!(shop.error(&["agents", "rename", "ann", "bob"]).contains("merge them"));
    shop.run(&["agents", "rename", "ann", "anna"]);
    shop.run(&["agents", "merge", "bob", "anna", "--yes"]);
    assert_eq!(shop.texts(&["memory", "list", "--agent", "anna"]), ["his", "hers"]);
    assert_eq!(column(&shop.json(&["agents"]), "role"), ["reviewer"]);
}
