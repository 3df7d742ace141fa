//! A team from its start to a member's removal, each on a machine of their own.

use std::fs;

use keepwell_remotes::rig::Server;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::transcript::Transcript;

/// Someone's machine, with a clone of the team's project.
fn machine(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.repository("shop", Some("git@example.com:acme/shop.git"));
    sandbox.run(&["config", "set", "author", &format!("{name}@example.com")]);
    sandbox.run(&["config", "set", "sync.manual", "true"]);
    sandbox
}

fn each<'a>(listing: &'a Value, field: &str) -> Vec<&'a str> {
    let results = listing["results"].as_array().unwrap();
    let mut values: Vec<_> = results.iter().map(|it| it[field].as_str().unwrap()).collect();
    values.sort_unstable();
    values
}

fn join(sandbox: &Sandbox, invited: &Value) {
    let said =
        sandbox.run_in("shop", &["team", "join", invited["file"].as_str().unwrap(), "--yes"]);
    assert!(!said.contains("Kw1-"), "{said}");
}

#[test]
fn without_a_server_each_command_says_what_is_missing() {
    let alone = machine("ann");
    let me = alone.json(&["whoami"]);
    assert_eq!((&me["person"], &me["remote"]), (&json!("ann@example.com"), &Value::Null));
    assert!(alone.error(&["team", "members"]).contains("keepwell use URL"));
    assert!(!alone.error(&["team", "init", "pg://ann:hunter2@localhost"]).contains("hunter2"));

    alone.run(&["use", "sqlite:remote.db", "--yes"]);
    for (args, reason) in [
        (&["team", "invite", "ben", "--out", "ben.json"][..], "no logins"),
        (&["team", "invite", "Ben;"], "lower-case letters"),
        (&["team", "join", "remote.db"], "not a Keepwell invitation"),
        (&["share", "ben"], "no member \"ben\""),
        (&["share", "ben", "--only", "project"], "project=shop"),
        (&["share", "ben", "--only", "colour=red"], "editor"),
        (&["share", "ben", "--only", "editor=vim"], "no editor \"vim\""),
        (&["share", "ben", "--only", "since=2w", "--only", "since=1w"], "one for each"),
        (&["share", "ben", "--only", "since=today", "--only", "until=2020"], "earlier"),
    ] {
        let error = alone.error(args);
        assert!(error.contains(reason), "{args:?}: {error}");
    }
    assert!(!alone.home.join("ben.json").exists());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_team_on_postgresql_shares_what_its_members_choose() {
    let server = Server::start("postgres");
    team_shares_on(&format!("{}?sslrootcert={}/ca.pem", server.url(), server.folder().display()));
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn a_team_does_the_same_through_a_pooler_whose_logins_name_a_project() {
    let pooler = Server::start("pgbouncer");
    team_shares_on(pooler.url());
}

fn team_shares_on(url: &str) {
    let [lead, ann, ben] = ["lead", "ann", "ben"].map(machine);
    assert!(lead.run(&["team", "init", url, "--print-sql"]).contains("CREATE POLICY"));
    lead.run(&["use", url, "--yes"]);
    assert!(lead.error(&["team", "invite", "ann"]).contains("keepwell team init"));
    lead.run(&["team", "init"]);

    let diary = ann.repository("diary", None);
    Transcript::new("early", &ann.home.join("shop"), 1).prompt("the zeppelin leaks").ingest(&ann);
    Transcript::new("late", &ann.home.join("shop"), 9).prompt("the zeppelin flies").ingest(&ann);
    Transcript::new("own", &diary, 9).prompt("a zeppelin dream").ingest(&ann);
    join(&ann, &lead.json(&["team", "invite", "ann"]));
    join(&ben, &lead.json(&["team", "invite", "ben", "--out", "ben.json"]));
    assert_eq!(each(&ben.json(&["team", "members"]), "name"), ["admin", "ann", "ben"]);
    let standing = |who: &Sandbox| ["member", "admin"].map(|it| who.json(&["whoami"])[it].clone());
    assert_eq!(standing(&ann), [json!("ann"), json!(false)]);
    assert_eq!(standing(&lead), [json!("admin"), json!(true)]);
    assert!(ann.error(&["team", "invite", "eve"]).contains("does not allow"));

    ann.run_in("shop", &["remember", "Deploys freeze on Fridays."]);
    ann.run_in("shop", &["remember", "I like terse answers.", "--kind", "preference"]);
    ann.run(&["sync"]);
    ben.run(&["sync"]);
    let memories = ben.json(&["memory", "list", "--all-projects"]);
    assert_eq!(each(&memories, "text"), ["Deploys freeze on Fridays."]);

    let bens_view = |seen: &[&str]| {
        let found = ben.json(&["search", "zeppelin", "--remote", "--all-projects"]);
        assert_eq!(each(&found, "id"), seen);
        assert_eq!(ben.json(&["stats", "--remote"])["sessions"], seen.len());
    };
    bens_view(&[]);
    let host = format!("host={}", ann.json(&["whoami"])["host"].as_str().unwrap());
    let limits = ["project=shop", "since=2026-03-05", "editor=claude-code", &host];
    ann.run(&[&["share", "ben"][..], &limits.map(|it| ["--only", it]).concat()].concat());
    bens_view(&["claude-code:late"]);
    ann.run(&["share", "ben", "--only", "session=claude-code:ear"]);
    bens_view(&["claude-code:early", "claude-code:late"]);
    assert_eq!(each(&ann.json(&["share", "--list"]), "member"), ["ben", "ben"]);
    assert!(ann.error(&["share", "benn", "--revoke"]).contains("did you mean ben?"));
    ann.run(&["share", "ben", "--revoke"]);
    bens_view(&[]);
    ann.run(&["share", "ben"]);
    // The diary was never picked, so it never left her machine.
    bens_view(&["claude-code:early", "claude-code:late"]);

    let old = fs::read(lead.home.join("ben.json")).unwrap();
    ben.run(&["team", "passwd", "--yes"]);
    ben.run(&["sync"]);
    let laptop = machine("ben");
    laptop.write("old.json", old);
    assert!(laptop.error(&["team", "join", "old.json", "--yes"]).contains("refused the login"));
    join(&laptop, &lead.json(&["team", "passwd", "ben", "--yes"]));

    assert!(lead.error(&["team", "remove", "ann"]).contains("--yes"));
    lead.run(&["team", "remove", "ann", "--yes"]);
    assert!(ann.error(&["sync"]).contains("refused the login"));
    assert!(ann.json(&["whoami"])["error"].is_string());
    laptop.run(&["sync"]);
    assert_eq!(each(&laptop.json(&["memory", "list", "--all-projects"]), "text").len(), 1);
}
