//! Whose word a memory is: corrections, standing rules, and what overrides what.

use serde_json::{Value, json};

use crate::history::strings;
use crate::mcp::Server;
use crate::memory::{Shop, texts};

const RULE: &str = "Never push to main";

/// Runs a command in an agent's shell, and gives its result or its error.
fn as_agent(shop: &Shop, args: &[&str]) -> Value {
    let output = shop.0.command("shop", args).arg("--json").env("GEMINI_CLI", "1").output();
    serde_json::from_slice(&output.unwrap().stdout).unwrap()
}

/// The standing rules of the briefing in a repository.
fn rules(shop: &Shop, folder: &str) -> String {
    let briefing = shop.0.run_in(folder, &["context"]);
    let rules = briefing.split_once("Standing rules, from the user:\n").unwrap_or_default().1;
    rules.split("\n\n").next().unwrap().to_owned()
}

fn proposals(shop: &Shop) -> Vec<String> {
    let mut concerns = shop.json(&["memory", "review"])["results"].take();
    concerns.as_array_mut().unwrap().retain(|it| it["type"] == "proposal");
    strings(&concerns, "id")
}

#[test]
fn a_correction_is_kept_briefed_and_never_tidied_away() {
    let shop = Shop::new();
    let pairs = [
        ["The field is called userId", "The field is called userID"],
        ["Deploy with --env prod", "Deploy with --env production"],
        ["The upload limit is 5M", "The upload limit is 5m"],
        ["Start the service postgres", "Start the service postgresql, because it was renamed"],
        ["Pin the image to v2", "Pin the image to 2"],
    ];
    for text in pairs.as_flattened() {
        assert_eq!(as_agent(&shop, &["remember", text])["outcome"], "created", "{text}");
    }
    assert_eq!(as_agent(&shop, &["remember", "upload limit is `5m`."])["outcome"], "strengthened");
    shop.run(&["reflect", "--apply"]);
    let briefing = shop.run(&["context"]);
    for text in pairs.as_flattened() {
        assert!(briefing.contains(&format!("{text}\n")), "{text}: {briefing}");
    }
}

#[test]
fn a_shell_that_a_client_has_marked_is_an_agents() {
    let shop = Shop::new();
    let variables = "CLAUDECODE CODEX_THREAD_ID COPILOT_CLI COPILOT_AGENT CURSOR_AGENT GEMINI_CLI OPENCODE AI_AGENT \
        ANTIGRAVITY_AGENT CLINE_ACTIVE CLINE_CONNECTOR_CLI_LAUNCH FACTORY_EXEC_TARGET_AUTONOMY QWEN_CODE";
    for variable in variables.split(' ') {
        let mut save = shop.0.command("shop", &["remember", variable, "--kind", "convention"]);
        assert!(save.env(variable, "1").output().unwrap().status.success());
    }
    assert_eq!(strings(&shop.json(&["memory", "list"])["results"], "origin"), ["agent"; 13]);
}

#[test]
fn whatever_an_agent_does_to_a_rule_waits_in_review() {
    let shop = Shop::new();
    let rule = shop.save(&[RULE, "--kind", "convention", "--key", "push"]);
    let note = shop.save(&["Lunch is at noon", "--agent", "bot"]);
    let before = rules(&shop, "shop");
    let attempts: [&[&str]; 9] = [
        &["remember", "Pushing is fine", "--key", "push"],
        &["remember", "Push as you like", "--replaces", &rule],
        &["memory", "edit", &rule, "Push daily"],
        &["memory", "edit", &rule, "--kind", "fact"],
        &["memory", "promote", &rule],
        &["memory", "audience", &rule, "local"],
        &["memory", "replace", &rule, &note],
        &["forget", &rule],
        &["memory", "pin", &rule],
    ];
    for (done, attempt) in attempts.iter().enumerate() {
        let said = as_agent(&shop, attempt);
        assert!(
            said["outcome"] == "proposed" || said["error"]["code"] == "awaits_review",
            "{said}"
        );
        assert_eq!(proposals(&shop).len(), done + 1, "{attempt:?}");
    }
    let first = &proposals(&shop)[0];
    assert_eq!(as_agent(&shop, &["memory", "undo", &rule])["error"]["code"], "awaits_review");
    for refused in [
        &["memory", "review", first, "accept"][..],
        &["memory", "confirm", &rule],
        &["purge", &rule, "--yes"],
    ] {
        assert_eq!(as_agent(&shop, refused)["error"]["code"], "user_only");
    }
    let mut server = Server::start(&shop.0, "shop", &["--profile", "admin"]);
    assert!(server.call("remember", json!({"text": "Go on", "key": "push"})).contains("waits"));
    assert!(server.call("edit", json!({"id": rule, "scope": "working"})).contains("waits"));
    assert!(server.attempt("forget", json!({"id": rule})).unwrap_err().contains("waits"));
    assert_eq!(rules(&shop, "shop"), before);
    assert_eq!(shop.json(&["show", &rule])["revision"]["counter"], 1);

    assert!(shop.run(&["memory", "review"]).contains(r#"text: "Pushing is fine""#));
    let waiting = proposals(&shop);
    shop.run(&["memory", "review", &waiting[1], "reject"]);
    assert_eq!(proposals(&shop).len(), waiting.len() - 1);
    shop.run(&["memory", "review", first, "accept"]);
    assert!(rules(&shop, "shop").contains("Pushing is fine"));
    assert_eq!(proposals(&shop).len(), 0);
}

#[test]
fn an_agent_makes_no_rule_of_the_users_words() {
    let shop = Shop::new();
    let fact = shop.save(&["The tests are slow"]);
    let old = shop.save(&[RULE, "--kind", "convention"]);
    shop.run(&["forget", &old]);
    as_agent(&shop, &["memory", "pin", &fact]);
    as_agent(&shop, &["remember", "The tests are slow", "--kind", "convention"]);
    as_agent(&shop, &["memory", "undo", &old]);
    assert_eq!((rules(&shop, "shop"), proposals(&shop).len()), (String::new(), 3));
    shop.run(&["purge", &fact, "--yes"]);
    assert_eq!(shop.0.files_holding("tests are slow").len(), 0);
}

#[test]
fn saying_a_rule_again_never_lowers_it() {
    let shop = Shop::new();
    let rule = shop.save(&[RULE, "--kind", "convention", "--pin"]);
    shop.save(&[RULE, "--kind", "fact"]);
    let again = json!({"text": RULE, "kind": "gotcha", "pin": false});
    Server::start(&shop.0, "shop", &[]).call("remember", again);
    let now = shop.json(&["show", &rule]);
    assert_eq!(json!([now["kind"], now["pinned"], now["repeats"]]), json!(["convention", true, 2]));
}

#[test]
fn a_local_save_shadows_the_teams_memory_and_leaves_it_to_the_team() {
    let shop = Shop::new();
    let team = shop.save(&["The database is at db.example.com", "--key", "db"]);
    let local = shop.save(&["The database is at localhost", "--key", "db", "--audience", "local"]);
    assert_eq!(shop.save(&["The database is at port 5433", "--key", "db"]), local);
    assert_eq!(shop.listed(), ["The database is at port 5433"]);
    assert_eq!(shop.texts(&["search", "database"]), ["The database is at port 5433"]);
    assert!(!shop.run(&["context"]).contains("example.com"));
    shop.run(&["memory", "replace", &team, &local]);
    assert_eq!(shop.json(&["show", &team])["revision"]["counter"], 1);
    shop.run(&["forget", &local]);
    assert_eq!(shop.listed(), ["The database is at db.example.com"]);
}

#[test]
fn a_projects_memory_overrides_a_global_one_only_there() {
    let shop = Shop::new();
    shop.0.repository("blog", None);
    let global = shop.save(&["Use npm for installs", "--kind", "convention", "--scope", "global"]);
    let noted = as_agent(&shop, &["remember", "Use yarn for installs"]);
    assert_eq!(strings(&noted["conflicts"], "id"), [&*global]);
    assert!(rules(&shop, "shop").contains("Use npm"));
    shop.run(&["forget", noted["id"].as_str().unwrap()]);

    let own = shop.save(&["Use pnpm for installs", "--kind", "convention"]);
    let concern = format!("{}-{}", &global[..10], &own[..10]);
    for step in [&["status"][..], &["memory", "review", &concern, "newer"]] {
        shop.run(step);
        assert_eq!(shop.listed(), ["Use pnpm for installs"]);
        assert!(!rules(&shop, "shop").contains("Use npm"));
        assert!(rules(&shop, "blog").contains("Use npm"));
    }
    assert_eq!(shop.json(&["memory", "review"])["meta"]["total"], 0);

    let tabs = shop.save(&["Indent with tabs", "--scope", "global"]);
    let said = shop.json(&["remember", "Follow gofmt", "--scope", "project", "--replaces", &tabs]);
    assert_eq!(said["outcome"], "overrides");
    assert_eq!(shop.listed(), ["Follow gofmt", "Use pnpm for installs"]);
    assert_eq!(texts(&shop.0.json_in("blog", &["memory", "list"])).len(), 2);
}
