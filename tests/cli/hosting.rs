//! The server as a team's remote, and what a member's key reaches.

use keepwell_remotes::{Error, Filter, Remote, Table, conformance, rig};
use serde_json::{Value, json};

use crate::rest::operations;
use crate::sandbox::{Sandbox, succeeds};
use crate::served::{Client, Served, each};
use crate::transcript::Transcript;

const SHOP: &str = "example.com/acme/shop";

/// A machine with a clone of the shop, whose user is `email`.
fn machine(email: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.repository("shop", Some("git@example.com:acme/shop.git"));
    sandbox.run(&["config", "set", "author", email]);
    sandbox.run(&["config", "set", "sync.manual", "true"]);
    sandbox
}

/// Gives a machine a session and records of each sort, which only `word` tells from another's.
fn fill(sandbox: &Sandbox, name: &str, word: &str) -> String {
    let shop = sandbox.home.join("shop");
    Transcript::new(name, &shop, 1)
        .prompt(&format!("Where is the treasure, {word}?"))
        .call(word, json!({"file_path": shop.join("map.txt")}), Ok(word))
        .ingest(sandbox);
    let text = format!("The treasure is under the {word}");
    let personal = ["--audience", "personal", "--entity", word];
    let saved = sandbox.json_in("shop", &[&["remember", &text], &personal[..]].concat());
    sandbox.run_in("shop", &["remember", &format!("I like {word} treasure"), "--scope", "global"]);
    let task = format!("Dig up the {word} treasure");
    sandbox.run_in("shop", &["remember", &task, "--kind", "task", "--audience", "personal"]);
    saved["id"].as_str().unwrap().into()
}

fn join(sandbox: &Sandbox, server: &Served, key: &str) {
    sandbox.run_in("shop", &["use", &server.url, "--key", key, "--yes"]);
    sandbox.run(&["sync"]);
}

fn open(server: &Served, key: &str) -> Box<dyn Remote> {
    keepwell_remotes::open(&server.remote(key).parse().unwrap()).unwrap()
}

fn conforms(host: &Sandbox) {
    let [ann, ben] = ["ann", "ben"].map(|name| host.key(&[name, "--member", name]));
    // Each member goes through a server of their own, as both front one database.
    let (first, second) = (host.serve(), host.serve());
    let as_owner = open(&first, &host.key(&["own"])).greet().unwrap();
    assert!(as_owner.others, "a member counts before they have written");
    conformance::run(&|| open(&first, &ann));
    let (ann, ben) = (&mut *open(&first, &ann), &mut *open(&second, &ben));
    conformance::members(ann, ben);
    conformance::shares(ann, ben);
    for table in [Table::Keys, Table::Shares] {
        assert!(matches!(ben.get(table, &Filter::all()), Err(Error::Denied(_))));
        assert!(matches!(ben.put(table, &[]), Err(Error::Denied(_))));
    }
    assert!(!host.home.join(".keepwell/members").exists(), "syncing needs no store on the server");
    host.run(&["keys", "revoke", "ben"]);
    assert!(matches!(ben.greet(), Err(Error::Login(_))));
}

#[test]
fn the_server_conforms() {
    conforms(&Sandbox::new());
}

/// Has a server in front of a database of this kind conform, and gives both.
fn fronting(kind: &'static str) -> (rig::Server, Sandbox) {
    let (database, host) = (rig::Server::start(kind), Sandbox::new());
    let url = database.url().replace("http://", "clickhouse+http://");
    host.run(&["config", "set", "server.database", &url]);
    let url: keepwell_remotes::RemoteUrl = url.parse().unwrap();
    assert!(!host.run(&["config", "get"]).contains(url.password().unwrap()));
    conforms(&host);
    (database, host)
}

#[test]
#[ignore = "needs a MongoDB server"]
fn it_fronts_mongodb() {
    fronting("mongodb");
}

#[test]
#[ignore = "needs a ClickHouse server"]
fn it_fronts_clickhouse() {
    fronting("clickhouse");
}

#[test]
#[ignore = "needs a PostgreSQL server"]
fn it_fronts_postgresql_and_outlives_an_outage() {
    let (database, host) = fronting("postgres");
    let server = host.serve();
    let cleo = server.client(&host.key(&["cleo", "--member", "cleo"]));
    cleo.ok("POST /v1/memories", json!({"text": "Outages end"}));
    database.stop();
    cleo.fails("GET /v1/memories", "", 503);
    cleo.fails("GET /ready", "", 503);
    database.resume();
    assert_eq!(each(&cleo.get("/v1/memories"), "text"), ["Outages end"]);
}

#[test]
fn a_team_shares_memories_through_sync_rest_and_mcp() {
    let (host, laptop) = (Sandbox::new(), machine("ann@example.com"));
    let [ann, ben] = ["ann", "ben"].map(|name| host.key(&[name, "--member", name]));
    let server = host.serve();
    laptop.run_in("shop", &["remember", "Refunds go through Stripe"]);
    join(&laptop, &server, &ann);

    let (ann, ben) = (server.client(&ann), server.client(&ben));
    let found = ben.get("/v1/search?q=refunds");
    assert_eq!(each(&found, "text"), ["Refunds go through Stripe"]);
    let author = found["results"][0]["revision"]["author"].as_str().unwrap();
    assert!(author.starts_with("ann"), "{author}");
    ben.tool(&format!("/mcp?project={SHOP}"), "remember", json!({"text": "Deploy on Mondays"}));
    ann.ok("POST /v1/memories", json!({"text": "I prefer short answers"}));
    laptop.run(&["sync"]);
    let mut texts = each(&laptop.json_in("shop", &["memory", "list"]), "text");
    texts.sort_by_key(Value::to_string);
    assert_eq!(texts, ["Deploy on Mondays", "I prefer short answers", "Refunds go through Stripe"]);
    assert_eq!(ben.get("/v1/memories")["meta"]["total"], 2);

    // Another server, with a home of its own, has the same keys and the same data.
    let database = format!("sqlite:{}", host.home.join(".keepwell/hosted.db").display());
    let other = Sandbox::new();
    let twin =
        Served::by(other.command("", &["serve", "-p", "0", "--json", "--database", &database]));
    let ann = twin.client(&host.key(&["ann-too", "--member", "ann"]));
    assert_eq!(ann.get("/v1/memories")["meta"]["total"], 3);
}

#[test]
fn a_write_that_the_database_refuses_is_kept_and_said_to_be() {
    let host = Sandbox::new();
    let (key, server) = (host.key(&["ann", "--member", "ann"]), host.serve());
    let ann = server.client(&key);
    let database = rusqlite::Connection::open(host.home.join(".keepwell/hosted.db")).unwrap();
    let refuse =
        "CREATE TRIGGER full BEFORE INSERT ON revisions BEGIN SELECT raise(ABORT, 'full'); END";
    database.execute_batch(refuse).unwrap();
    let answer = ann.tool("/mcp", "remember", json!({"text": "I prefer short answers"}));
    assert!(answer.contains("is kept on this server") && answer.contains("full"), "{answer}");

    database.execute_batch("DROP TRIGGER full").unwrap();
    ann.ok("POST /v1/memories", json!({"text": "Deploy on Mondays"}));
    let sent = database.query_row("SELECT count(*) FROM revisions", [], |row| row.get(0));
    assert_eq!(sent, Ok(2));
}

#[test]
fn a_share_opens_a_session_until_it_is_revoked() {
    let (host, laptop) = (Sandbox::new(), machine("ann@example.com"));
    let [ann, ben] = ["ann", "ben"].map(|name| host.key(&[name, "--member", name]));
    let server = host.serve();
    fill(&laptop, "hers", "quince");
    join(&laptop, &server, &ann);
    let (ben, turns) = (server.client(&ben), "/v1/sessions/claude-code:hers/turns");
    laptop.run(&["share", "ben"]);
    assert!(ben.get(turns).to_string().contains("quince"));
    laptop.run(&["share", "ben", "--revoke"]);
    ben.fails(&format!("GET {turns}"), "", 404);
    assert_eq!(each(&ben.get("/v1/search?q=quince"), "id"), [""; 0]);
}

#[test]
fn the_owners_key_joins_their_other_machine_to_the_servers_store() {
    let [desktop, laptop] = ["me@example.com"; 2].map(machine);
    fill(&desktop, "here", "quince");
    fill(&laptop, "there", "medlar");
    let (key, server) = (desktop.key(&["laptop"]), desktop.serve());
    join(&laptop, &server, &key);
    assert!(laptop.run(&["search", "quince", "--only", "memories"]).contains("under the quince"));
    let found = server.client(&key).get("/v1/search?q=medlar&only=sessions");
    assert_eq!(each(&found, "id"), ["claude-code:there"]);
}

/// All that `client` is told by each operation, page and tool, when it asks about these ids.
fn everything(client: &Client, ids: &[&str]) -> Vec<(String, String)> {
    let mut told = Vec::new();
    for (line, operation) in operations(client) {
        let parameters = operation["parameters"].as_array().unwrap().iter();
        let required = parameters.filter(|it| it["in"] == "query" && it["required"] == true);
        let required: Vec<_> = required.map(|it| it["name"].as_str().unwrap()).collect();
        let is_about_one = line.contains("{id}") || !required.is_empty() || line.ends_with("purge");
        for id in &ids[..if is_about_one { ids.len() } else { 1 }] {
            let pair = |name: &&str| match *name {
                "q" => "q=treasure".into(),
                "by" => "by=session".into(),
                name => format!("{name}={id}"),
            };
            let query: Vec<_> = required.iter().map(pair).collect();
            let body = match line.as_str() {
                "POST /v1/sql" => json!({"query": "SELECT * FROM messages"}),
                "POST /v1/purge" => json!({"id": id}),
                _ => json!({}),
            };
            let line = format!("{}?{}", line.replace("{id}", id), query.join("&"));
            told.push((line.clone(), client.send(&line, &[], &body.to_string()).1));
        }
    }

    let mcp = format!("/mcp?profile=full&project={SHOP}");
    for tool in client.mcp(&mcp, "tools/list", json!({}))["result"]["tools"].as_array().unwrap() {
        let name = tool["name"].as_str().unwrap();
        let takes = |argument: &str| tool["inputSchema"]["properties"].get(argument).is_some();
        for id in &ids[..if takes("id") { ids.len() } else { 1 }] {
            let query = if name == "sql" { "SELECT * FROM messages" } else { "treasure" };
            let mut arguments = json!({"id": id, "query": query, "all_projects": true});
            arguments.as_object_mut().unwrap().retain(|argument, _| takes(argument));
            told.push((format!("tool {name}"), client.tool(&mcp, name, arguments)));
        }
    }
    for resource in ["context", "global", "decisions", "tasks"] {
        let uri = json!({"uri": format!("keepwell://{resource}")});
        told.push((resource.into(), client.mcp(&mcp, "resources/read", uri).to_string()));
    }
    for table in Table::ALL {
        let call = json!({"get": {"table": table, "filter": []}}).to_string();
        told.push((format!("table {table}"), client.send("POST /v1/remote", &[], &call).1));
    }

    // The dashboard: each sort of page that links lead to, and those of the ids.
    let mut pages = vec!["/".to_owned(), "/search?q=treasure".into()];
    pages.extend(ids.iter().flat_map(|id| [format!("/sessions/{id}"), format!("/memories/{id}")]));
    let mut next = 0;
    while let Some(page) = pages.get(next).cloned() {
        let (_, html) = client.send(&format!("GET {page}"), &[("accept", "text/html")], "");
        for link in
            html.split("href=\"").skip(1).filter_map(|rest| rest.split(['"', '?', '#']).next())
        {
            if link.starts_with('/') && !pages.iter().any(|known| known == link) {
                pages.push(link.into());
            }
        }
        told.push((format!("page {page}"), html));
        next += 1;
    }
    told
}

#[test]
fn a_members_key_reaches_nothing_of_anyone_elses() {
    let [host, hers, his] = ["own@example.com", "ann@example.com", "ann@example.com"].map(machine);
    let owners = fill(&host, "owners", "loquat");
    let anns = fill(&hers, "hers", "quince");
    let bens = fill(&his, "his", "medlar");
    let [ann, ben] = ["ann", "ben"].map(|name| host.key(&[name, "--member", name]));
    let server = host.serve();
    join(&hers, &server, &ann);
    // Ben's machine even has Ann's git email.
    join(&his, &server, &ben);
    let (ann, ben) = (server.client(&ann), server.client(&ben));
    let before = ann.get("/v1/memories");
    assert_eq!(before["meta"]["total"], 2);

    let sessions = ["claude-code:hers", "claude-code:owners", "claude-code:his"];
    let told = everything(&ben, &[&[&*anns, &owners, &bens], &sessions[..]].concat());
    for (asked, answer) in &told {
        assert!(!answer.contains("quince") && !answer.contains("loquat"), "{asked}: {answer}");
    }
    // The same questions do find what is his own.
    for asked in
        ["GET /v1/search", "POST /v1/sql", "tool recall", "tool read", "table messages", "page /"]
    {
        assert!(
            told.iter().any(|it| it.0.starts_with(asked) && it.1.contains("medlar")),
            "{asked}"
        );
    }
    assert_eq!(ben.get("/v1/stats")["sessions"], 1);
    ben.fails("POST /v1/purge", &json!({"id": anns, "apply": true}).to_string(), 404);
    assert_eq!(ann.get("/v1/memories"), before);

    let file = host.write("shop/map.txt", "X marks the spot");
    ben.fails("POST /v1/ingest", "", 403);
    ben.fails(&format!("GET /v1/blame?file={}", file.display()), "", 403);
    ben.fails("GET /v1/blame/lines?project=shop&file=map.txt", "", 403);
    ben.fails("GET /v1/blame/change?project=shop&commit=HEAD", "", 403);
    assert_eq!(ben.send("GET /projects/shop/file?path=map.txt", &[], "").0, 403);
    assert!(ben.tool("/mcp", "blame", json!({"path": "map.txt:1"})).contains("server's owner"));
    ben.fails(&format!("GET /v1/sessions?project={}", host.home.join("shop").display()), "", 404);
}

#[test]
fn a_client_looks_for_its_key_afresh_in_each_place() {
    let (host, laptop) = (Sandbox::new(), machine("ann@example.com"));
    let keys = ["flag", "variable", "keychain", "file"].map(|it| host.key(&[it, "--member", it]));
    let server = host.serve();
    let error = laptop.error(&["use", &server.url, "--yes"]);
    for place in ["--key", "KEEPWELL_KEY", "keychain", "remotes.json"] {
        assert!(error.contains(place), "{error}");
    }
    let member = |args: &[&str], variable: &str| {
        let mut command =
            laptop.command("", &[&["use", &server.url, "--yes", "--json"], args].concat());
        command.env("PATH", laptop.home.join("bin")).env("KEEPWELL_KEY", variable);
        command.env("XDG_RUNTIME_DIR", &laptop.home);
        serde_json::from_str::<Value>(&succeeds(&mut command)).unwrap()["member"].clone()
    };
    member(&["--key", &keys[3]], "");
    assert_eq!(member(&[], ""), "file");
    let asked = format!("lookup service keepwell account {}", server.url);
    laptop.script("secret-tool", &format!("[ \"$*\" = '{asked}' ] && echo {}", keys[2]));
    assert_eq!(member(&[], ""), "keychain");
    assert_eq!(member(&[], &keys[1]), "variable");
    let saved = std::fs::read_to_string(laptop.home.join(".keepwell/remotes.json")).unwrap();
    assert!(saved.contains(&keys[3]) && !saved.contains(&keys[1]) && !saved.contains(&keys[2]));
    assert_eq!(member(&["--key", &keys[0]], &keys[1]), "flag");
}
