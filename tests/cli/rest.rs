//! REST and MCP over HTTP, for the store's owner.

use std::collections::BTreeSet;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, needs};
use crate::served::{Client, Served, each};
use crate::transcript::Transcript;

/// A server with one session of the project `shop`, and a client with a key of the owner's.
fn shop() -> (Sandbox, Served, Client) {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop", Some("git@example.com:acme/shop.git"));
    Transcript::new("s1", &shop, 1)
        .prompt("Why are customers charged twice?")
        .call("Edit", json!({"file_path": shop.join("pay.rs")}), Ok("done"))
        .answer("The webhook had no idempotency key.")
        .ingest(&sandbox);
    let server = sandbox.serve();
    let client = server.client(&sandbox.key(&["test"]));
    (sandbox, server, client)
}

/// Each operation of the OpenAPI document that needs a key, as a method and a path.
pub(crate) fn operations(client: &Client) -> Vec<(String, Value)> {
    let document = client.get("/openapi.json");
    let mut found = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            if operation.get("security").is_none() {
                found.push((format!("{} {path}", method.to_uppercase()), operation.clone()));
            }
        }
    }
    assert!(found.len() > 30);
    found
}

#[test]
fn it_gives_what_the_command_line_gives() {
    let (sandbox, _server, client) = shop();
    let found = client.get("/v1/search?q=charged+twice&project=shop");
    assert_eq!(found["results"], sandbox.json(&["search", "charged twice"])["results"]);
    assert_eq!(each(&found, "cite"), ["claude-code:s1#1"]);
    assert_eq!(client.get("/v1/stats"), sandbox.json(&["stats"]));
    assert_eq!(each(&client.get("/v1/stats/groups?by=model"), "key"), ["claude-sonnet-4-5"]);
    assert_eq!(each(&client.get("/v1/sessions?editor=codex"), "id"), [""; 0]);

    let first = client.get("/v1/sessions/claude-code:s/turns?limit=3");
    assert_eq!(each(&first, "turn"), [1, 2, 3]);
    let rest = client.get(&format!("/v1/sessions/claude/turns?offset={}", first["meta"]["next"]));
    assert_eq!((each(&rest, "turn"), &rest["meta"]["more"]), (vec![json!(4)], &json!(false)));
    assert_eq!(each(&client.get("/v1/sessions/claude%233/turns?limit=3"), "turn"), [2, 3, 4]);

    let rows = client.ok("POST /v1/sql", json!({"query": "SELECT count(*) FROM sessions"}));
    assert_eq!(rows["rows"], json!([[1]]));
    client.ok("POST /v1/purge", json!({"id": "claude-code:s1"}));
    assert_eq!(client.get("/v1/sessions/claude-code:s1")["turns"], 4, "that was a preview");
    client.ok("POST /v1/purge", json!({"id": "claude-code:s1", "apply": true}));
    client.fails("GET /v1/sessions/claude-code:s1", "", 404);
}

#[test]
fn a_memory_is_saved_edited_forgotten_and_brought_back() {
    let (sandbox, _server, client) = shop();
    let saved = client.ok("POST /v1/memories", json!({"text": "Use pnpm", "project": "shop"}));
    assert_eq!(each(&sandbox.json_in("shop", &["memory", "list"]), "text"), ["Use pnpm"]);
    let path = format!("/v1/memories/{}", saved["id"].as_str().unwrap());
    client.ok(&format!("PATCH {path}?expected=1"), json!({"text": "Use bun"}));
    let late = client.fails(&format!("PATCH {path}?expected=1"), r#"{"text": "Use npm"}"#, 400);
    assert!(late.contains("at revision 2"), "{late}");
    client.ok(&format!("DELETE {path}"), Value::Null);
    assert_eq!(client.get("/v1/memories")["meta"]["total"], 0);
    client.ok(&format!("POST {path}/undo"), Value::Null);
    assert_eq!(client.get(&path)["text"], "Use bun");
    assert_eq!(client.get(&format!("{path}/history"))["meta"]["total"], 4);
    assert!(client.get("/v1/context?project=shop")["text"].as_str().unwrap().contains("Use bun"));

    let events = client.get("/v1/events?type=memory");
    assert_eq!(each(&events, "type")[..2], ["memory.created", "memory.updated"]);
    let later = client.get(&format!("/v1/events?offset={}", events["meta"]["next"]));
    assert_eq!((each(&later, "type").len(), &later["meta"]["next"]), (0, &events["meta"]["next"]));
}

#[test]
fn a_save_goes_to_the_project_that_it_names_or_is_global() {
    let (_sandbox, _server, client) = shop();
    for (project, expected) in [
        (json!(null), json!(null)),
        (json!("https://example.com/Acme/shop.git"), json!("example.com/acme/shop")),
        (json!("git@example.com:acme/new.git"), json!("example.com/acme/new")),
        (json!("example.com/acme/newer"), json!("example.com/acme/newer")),
    ] {
        let draft = json!({"text": format!("Saved for {project}"), "project": project});
        assert_eq!(client.ok("POST /v1/memories", draft)["memory"]["project"], expected);
    }
    let typo = client.fails("POST /v1/memories", r#"{"text": "x y", "project": "shpo"}"#, 404);
    assert!(typo.contains("did you mean shop"), "{typo}");
    client.fails("POST /v1/memories", r#"{"text": "x y", "scope": "project"}"#, 400);
    let by_agent = client.ok("POST /v1/memories?agent=bot", json!({"text": "Tabs, always"}));
    assert_eq!(by_agent["memory"]["origin"], "agent");
}

#[test]
fn a_conflict_is_reviewed_and_the_graph_is_walked() {
    let (_sandbox, _server, client) = shop();
    for text in ["The API listens on port 8080", "The API listens on port 9090"] {
        client.ok("POST /v1/memories", json!({"text": text, "project": "shop"}));
    }
    let concern = &each(&client.get("/v1/review?project=shop"), "id")[0];
    client
        .ok(&format!("POST /v1/review/{}", concern.as_str().unwrap()), json!({"choice": "newer"}));
    assert_eq!(each(&client.get("/v1/memories"), "text"), ["The API listens on port 9090"]);

    for (from, to) in [("web", "api"), ("api", "postgres")] {
        client.ok("POST /v1/relations", json!({"from": from, "label": "uses", "to": to}));
    }
    assert_eq!(each(&client.get("/v1/neighbours?node=web&depth=2"), "label").len(), 2);
    client.ok("DELETE /v1/relations?from=api&label=uses&to=postgres", Value::Null);
    assert_eq!(each(&client.get("/v1/neighbours?node=web&depth=2"), "label").len(), 1);
}

#[test]
fn a_page_ends_at_its_size_and_the_next_goes_on_from_there() {
    let (sandbox, _server, client) = shop();
    let long = (0..30).fold(Transcript::new("long", &sandbox.home, 2), |session, number| {
        session.prompt(&format!("{number} {}", "\"quoted\" ".repeat(5000)))
    });
    long.ingest(&sandbox);
    let (mut turns, mut next, mut pages) = (Vec::new(), json!(0), 0);
    while !next.is_null() {
        let page = client.get(&format!("/v1/sessions/claude-code:long/turns?offset={next}"));
        assert!(page.to_string().len() < 1_001_000);
        turns.extend(each(&page, "turn"));
        (next, pages) = (page["meta"]["next"].clone(), pages + 1);
    }
    assert!(pages > 1);
    assert_eq!(turns, (1..=30).collect::<Vec<_>>());
}

#[test]
fn an_oversized_form_is_told_the_limit() {
    let (_sandbox, _server, client) = shop();
    let form = [("content-type", "application/x-www-form-urlencoded")];
    for line in ["POST /memories/new", "POST /sign-in"] {
        let (status, page) = client.send(line, &form, &format!("text={}", "x".repeat(5_000_000)));
        assert_eq!((status, page.contains("1000000 bytes")), (413, true), "{line}");
    }
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let (_sandbox, _server, client) = shop();
    let large = json!({"text": "x".repeat(5_000_000)}).to_string();
    for (line, body, status, cause) in [
        ("POST /v1/memories", &*large, 413, "1000000 bytes"),
        ("POST /mcp", &large, 413, "1000000 bytes"),
        ("POST /v1/memories", r#"{"text": "x", "tags": ["a", 1]}"#, 400, "tags[1]"),
        ("POST /v1/memories", r#"{"txet": "x"}"#, 400, "txet"),
        ("POST /v1/memories", r#"{"text": "x"#, 400, "text"),
        ("POST /v1/memories", r#"{"text": "x"} and"#, 400, "trailing"),
        ("POST /v1/memories", "", 400, "empty"),
        ("POST /v1/sql", r#"{"query": "DELETE FROM sessions"}"#, 400, ""),
        ("GET /v1/memories?limit=201", "", 400, "1 to 200"),
        ("GET /v1/memories?limit=many", "", 400, "limit"),
        ("GET /v1/memories?projcet=shop", "", 400, "projcet"),
        ("GET /v1/memories/%ff", "", 400, "UTF-8"),
        ("GET /v1/search", "", 400, "`q`"),
        ("GET /v1/search?q=x&offset=4000000000", "", 400, "1000"),
        ("GET /v1/search?q=x&since=someday", "", 400, "someday"),
        ("POST /mcp?profile=all", "", 400, "full"),
        ("GET /v1/nothing", "", 404, "no such operation"),
        ("DELETE /v1/search", "", 405, "method"),
    ] {
        let message = client.fails(line, body, status);
        assert!(message.contains(cause), "{line}: {message}");
    }
    let (status, _) =
        client.send("POST /v1/memories", &[], "\u{feff}{\"text\": \"From Notepad\"}\r\n");
    assert_eq!(status, 200);
}

#[test]
fn only_the_probes_answer_without_a_key() {
    let (sandbox, server, owner) = shop();
    let nobody = server.client("");
    assert_eq!(
        [nobody.get("/health"), nobody.get("/ready")],
        [(); 2].map(|()| json!({"ok": true}))
    );
    assert_eq!(nobody.get("/version")["version"], env!("CARGO_PKG_VERSION"));
    let reader = server.client(&sandbox.key(&["reader", "--read-only"]));
    let revoked = server.client(&sandbox.key(&["gone"]));
    revoked.get("/v1/status");
    sandbox.run(&["keys", "revoke", "gone"]);

    let others = ["POST /mcp", "POST /v1/remote"].map(|line| (line.into(), Value::Null));
    for (line, operation) in operations(&owner).into_iter().chain(others) {
        let line = line.replace("{id}", "x");
        nobody.fails(&line, "{}", 401);
        revoked.fails(&line, "{}", 401);
        if !(line.starts_with("GET") || line.ends_with("sql") || operation.is_null()) {
            assert_eq!(reader.fails(&line, "{}", 403), "the key is read-only");
        }
    }
    reader.fails("POST /v1/remote", r#"{"erase": {"table": "hosts", "filter": []}}"#, 403);
    assert!(reader.tool("/mcp", "remember", json!({"text": "x"})).contains("no such tool"));
    assert_eq!(each(&reader.get("/v1/search?q=webhook"), "id"), ["claude-code:s1"]);
    for header in [("host", "other.example"), ("origin", "https://other.example")] {
        assert_eq!(owner.send("GET /v1/status", &[header], "").0, 403);
    }
}

#[test]
fn a_key_is_shown_once_and_kept_nowhere() {
    let sandbox = Sandbox::new();
    assert!(sandbox.error(&["serve", "--bind", "0.0.0.0", "-p", "0"]).contains("no key yet"));
    let key = sandbox.key(&["laptop", "--member", "ann"]);
    assert!(sandbox.error(&["keys", "create", "laptop"]).contains("already"));
    assert!(sandbox.error(&["keys", "revoke", "lapto"]).contains("did you mean laptop"));
    assert_eq!(each(&sandbox.json(&["keys", "list"]), "member"), ["ann"]);
    sandbox.run(&["remember", &format!("The server takes {key}")]);
    for file in walkdir::WalkDir::new(&sandbox.home).into_iter().flatten() {
        let bytes = fs::read(file.path()).unwrap_or_default();
        assert_eq!(memchr::memmem::find(&bytes, key.as_bytes()), None, "{file:?}");
    }
}

#[test]
fn a_taken_port_is_named_and_a_broken_database_is_not() {
    let (sandbox, server, client) = shop();
    let port = server.url.rsplit(':').next().unwrap();
    let error = sandbox.error(&["serve", "--port", port]);
    assert!(error.contains(port) && error.contains("--port"), "{error}");
    sandbox.write(".keepwell/hosted.db", "This is no database any more. ".repeat(100));
    client.fails("GET /v1/status", "", 503);
    assert_eq!(client.fails("GET /ready", "", 503), "the server is not ready");
    client.get("/health");
}

#[test]
fn too_many_requests_stop_only_their_own_key() {
    let sandbox = Sandbox::new();
    sandbox.run(&["config", "set", "server.rate", "1"]);
    let server = sandbox.serve();
    let [busy, calm] = ["busy", "calm"].map(|name| server.client(&sandbox.key(&[name])));
    let mut answers = (0..1000).map(|_| busy.send("GET /v1/tasks", &[], ""));
    let (_, refusal) = answers.find(|(status, _)| *status == 429).unwrap();
    assert!(refusal.contains("1 requests a second"), "{refusal}");
    calm.get("/v1/tasks");
}

#[test]
fn saves_at_the_same_time_are_all_kept() {
    let (_sandbox, _server, client) = shop();
    thread::scope(|scope| {
        for number in 0..32 {
            let client = &client;
            scope.spawn(move || {
                client.ok("POST /v1/memories", json!({"text": format!("marker{number}x")}));
                let found = client.get(&format!("/v1/search?q=marker{number}x"));
                assert_eq!(each(&found, "text")[0], format!("marker{number}x"));
            });
        }
    });
    assert_eq!(client.get("/v1/memories")["meta"]["total"], 32);
}

#[test]
fn mcp_serves_the_project_and_the_profiles_in_its_url() {
    let (sandbox, _server, client) = shop();
    let tools = |path| -> BTreeSet<_> {
        let listed = client.mcp(path, "tools/list", json!({}));
        listed["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].to_string())
            .collect()
    };
    assert_eq!(tools("/mcp").len(), 7);
    assert!(tools("/mcp?profile=archive,admin").contains("\"sql\""));
    let recall = |path| client.tool(path, "recall", json!({"query": "idempotency"}));
    assert!(recall("/mcp?project=shop").contains("claude-code:s1#4"));
    assert!(!recall("/mcp").contains("claude-code:s1"), "it never widens by itself");
    client.tool("/mcp?project=shop", "remember", json!({"text": "Webhooks are retried"}));
    assert_eq!(each(&sandbox.json_in("shop", &["memory", "list"]), "origin"), ["agent"]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_watcher_can_run_the_server() {
    let sandbox = Sandbox::new();
    sandbox.run(&["config", "set", "server.port", "0"]);
    sandbox.run(&["start"]);
    assert!(sandbox.error(&["start", "--serve"]).contains("without the server"));
    sandbox.run(&["stop"]);
    let watcher = sandbox.json(&["start", "--serve"]);
    Client::new(watcher["url"].as_str().unwrap(), &sandbox.key(&["test"])).get("/v1/status");
    let plan = sandbox.json(&["service", "install", "--serve", "--dry-run"]);
    assert!(plan["plan"]["contents"].as_str().unwrap().contains("--serve"));
    sandbox.run(&["stop"]);
}

#[test]
#[ignore = "needs schemathesis, at KEEPWELL_TEST_SCHEMATHESIS"]
fn schemathesis_finds_no_server_error_and_no_mismatch() {
    let (sandbox, server, client) = shop();
    let ids = ["Use pnpm", "Never use pnpm"].map(|text| {
        client.ok("POST /v1/memories", json!({"text": text, "project": "shop"}))["id"].clone()
    });
    client.ok("POST /v1/memories", json!({"text": "Ship it", "kind": "task", "entity": "api"}));
    client.ok("POST /v1/relations", json!({"from": "api", "label": "uses", "to": ids[0]}));
    // Made-up ids find nothing, and so would leave these answers unchecked.
    let settings = format!(
        "[[operations]]\ninclude-path-regex = '/sessions/'\nparameters = {{ 'path.id' = 'claude' }}\n\
         [[operations]]\ninclude-path-regex = '/memories/'\nparameters = {{ 'path.id' = {} }}\n",
        ids[0]
    );
    sandbox.write("schemathesis.toml", settings);
    // No schema can say which SQL is valid, or which period, so some valid data is rightly refused.
    let unfit = ["--exclude-checks", "positive_data_acceptance"];
    let report = sandbox
        .program(needs("KEEPWELL_TEST_SCHEMATHESIS"), "")
        .args(["run", &format!("{}/openapi.json", server.url)])
        .args(unfit)
        .args(["--header", &format!("Authorization: Bearer {}", sandbox.key(&["fuzz"]))])
        .args(["--phases", "examples,coverage,fuzzing", "--max-examples", "15", "--seed", "1"])
        .args(["--suppress-health-check", "all", "--request-timeout", "120"])
        .output()
        .unwrap();
    let said = [report.stdout, report.stderr].concat();
    assert!(report.status.success(), "{}", String::from_utf8_lossy(&said));
}
