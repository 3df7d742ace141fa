//! `keepwell blame`

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::transcript::Transcript;

const REMOTE: Option<&str> = Some("https://example.com/acme/shop");

fn file(path: impl AsRef<Path>) -> Value {
    json!({ "file_path": path.as_ref() })
}

/// The native ids of the sessions that are blamed.
fn blamed(sandbox: &Sandbox, cwd: &str, args: &[&str]) -> Vec<String> {
    let page = sandbox.json_in(cwd, &[&["blame"], args].concat());
    let id = |it: &Value| it["session"]["id"].as_str().unwrap().replace("claude-code:", "");
    page["results"].as_array().unwrap().iter().map(id).collect()
}

#[test]
fn each_change_comes_with_its_prompt_and_a_failed_one_does_not_count() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop", REMOTE);
    Transcript::new("a", &shop, 1)
        .prompt("Explain it.")
        .call("Read", file("cart.py"), Ok(""))
        .prompt("Use cents.")
        .call("Edit", file(shop.join("cart.py")), Ok(""))
        .call("Read", file("./cart.py"), Ok(""))
        .prompt("Delete it.")
        .call("Write", file("cart.py"), Err("denied"))
        .call("Edit", file("old_cart.py"), Ok(""))
        .ingest(&sandbox);

    assert_eq!(
        sandbox.run_in("shop", &["blame", "cart.py"]),
        "claude-code:a Explain it.\n\
         \x20 #5  2026-03-01 09:04  changed  Use cents.\n\
         \x20 #2  2026-03-01 09:01  read     Explain it.\n"
    );
    let page = sandbox.json(&["blame", "shop/cart.py", "--changed"]);
    assert_eq!(
        page["results"][0]["steps"],
        json!([{
            "cite": "claude-code:a#5", "at": "2026-03-01T09:04:00Z", "changes": 1, "reads": 0,
            "prompt": "Use cents.", "prompt_cite": "claude-code:a#4",
        }])
    );
    assert!(sandbox.error(&["blame", "shop"]).contains("is a folder"));
}

#[test]
fn worktrees_and_clones_share_a_file_and_namesakes_do_not() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop", REMOTE);
    sandbox.write("shop/web/src/a.rs", "");
    sandbox.git("shop", &["worktree", "add", "-q", "--detach", "../my tree"]);
    let deleted = sandbox.repository("deleted", REMOTE);
    let sessions = [
        ("subfolder", shop.join("web"), "../src/a.rs"),
        ("worktree", sandbox.home.join("my tree"), "src/a.rs"),
        ("clone", sandbox.repository("clone", REMOTE), "src/a.rs"),
        ("deleted-clone", deleted.clone(), "src/a.rs"),
        ("deleted-worktree", shop.join(".claude/worktrees/fix"), "src/a.rs"),
        ("from-outside", sandbox.home.clone(), "clone/src/a.rs"),
        ("deeper", shop.join("web"), "src/a.rs"),
        ("deleted-subfolder", shop.join("old"), "src/a.rs"),
        ("namesake", sandbox.repository("other/shop", None), "src/a.rs"),
    ];
    for (day, (id, cwd, path)) in (1..).zip(sessions) {
        Transcript::new(id, &cwd, day)
            .prompt("Go.")
            .call("Edit", file(path), Ok(""))
            .ingest(&sandbox);
    }
    fs::remove_dir_all(deleted).unwrap();

    let all =
        ["from-outside", "deleted-worktree", "deleted-clone", "clone", "worktree", "subfolder"];
    assert_eq!(blamed(&sandbox, "shop/web", &["../src/a.rs"]), all);
    assert_eq!(blamed(&sandbox, "my tree", &["src/a.rs"]), all);
    assert_eq!(blamed(&sandbox, "shop", &["src/a.rs", "--until", "2026-03-02"]), all[4..]);
    assert_eq!(blamed(&sandbox, "shop/web", &["src/a.rs"]), ["deeper"]);
    assert_eq!(blamed(&sandbox, "", &["other/shop/src/a.rs"]), ["namesake"]);

    sandbox.run(&["exclude", "clone"]);
    assert!(sandbox.error(&["blame", "shop/src/a.rs"]).contains("excluded"));
}

#[test]
fn a_change_outlives_a_rewrite_of_its_session_and_counts_once() {
    let sandbox = Sandbox::new();
    let session = |prompt| Transcript::new("a", &sandbox.home, 1).prompt(prompt);
    let edit = |text: &str| json!({"file_path": "a.rs", "content": text});
    session("First.")
        .call("Write", edit("1"), Ok(""))
        .call("Write", edit("2"), Ok(""))
        .ingest(&sandbox);
    session("Second.").call("Write", edit("2"), Ok("")).ingest(&sandbox);

    let page = sandbox.json(&["blame", "a.rs"]);
    let steps = page["results"][0]["steps"].as_array().unwrap();
    let steps: Vec<_> = steps.iter().map(|step| json!([step["prompt"], step["changes"]])).collect();
    assert_eq!(steps, [json!(["Second.", 1]), json!(["First.", 1])]);
}
