//! A lead and two members on one server.

use std::{fs, thread};

use serde_json::{Value, json};

use crate::formats::{assert_whole, place};
use crate::sandbox::Sandbox;
use crate::served::{Client, Served, each};
use crate::transcript::Transcript;

/// The server runs on the lead's machine.
struct Team {
    server: Served,
    lead: Sandbox,
    ann: Sandbox,
    ben: Sandbox,
    /// The lead's, Ann's and Ben's.
    keys: [String; 3],
}

fn machine(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.repository("shop", Some("git@example.com:acme/shop.git"));
    sandbox.run(&["config", "set", "author", &format!("{name}@example.com")]);
    sandbox.run(&["config", "set", "sync.manual", "true"]);
    sandbox
}

impl Team {
    fn new() -> Self {
        let [lead, ann, ben] = ["lead", "ann", "ben"].map(machine);
        let key = |name| {
            let made = lead.json_in("shop", &["keys", "create", name, "--member", name]);
            made["key"].as_str().unwrap().to_owned()
        };
        let keys = [lead.key(&["own"]), key("ann"), key("ben")];
        let server = lead.serve();
        for (member, key) in [(&ann, &keys[1]), (&ben, &keys[2])] {
            member.run_in("shop", &["use", &server.url, "--key", key, "--yes"]);
        }
        Self { server, lead, ann, ben, keys }
    }

    fn clients(&self) -> [Client; 3] {
        self.keys.each_ref().map(|key| self.server.client(key))
    }
}

fn sync(machines: &[&Sandbox]) {
    for machine in machines {
        assert_eq!(machine.json(&["sync"])["skipped"], json!([]));
    }
}

fn save(machine: &Sandbox, args: &[&str]) -> String {
    machine.json_in("shop", &[&["remember"], args].concat())["id"].as_str().unwrap().into()
}

fn rules(machine: &Sandbox) -> String {
    let briefing = machine.json_in("shop", &["context"]);
    let sections = briefing["sections"].as_array().unwrap();
    sections.iter().find(|it| it["section"] == "rules").map(Value::to_string).unwrap_or_default()
}

/// A session of two exchanges, an hour apart. Each costs $0.0045.
fn session(machine: &Sandbox, id: &str, [early, late]: [&str; 2]) {
    let begun = Transcript::new(id, &machine.home.join("shop"), 1).prompt(early).answer("Yes.");
    let waited = (0..60).fold(begun, |it, minute| it.prompt(&format!("Step {minute}")));
    waited.prompt(late).answer("No.").ingest(machine);
}

#[test]
fn a_share_is_searched_and_follows_each_change_at_once() {
    let team = Team::new();
    let (Team { ann, ben, .. }, [lead_api, _, ben_api]) = (&team, team.clients());
    session(ann, "hers", ["Is it a quince?", "Is it a medlar?"]);
    sync(&[ann]);
    let found = || {
        sync(&[ben]);
        ["quince", "medlar"].map(|word| {
            let served = each(&ben_api.get(&format!("/v1/search?q={word}")), "id");
            assert_eq!(each(&ben.json(&["search", word]), "id"), served, "{word}");
            served == ["claude-code:hers"]
        })
    };
    assert_eq!(found(), [false, false]);
    ann.run(&["share", "ben", "--only", "until=2026-03-01T09:30:00Z"]);
    assert_eq!(found(), [true, false]);
    ann.run(&["share", "ben"]);
    assert_eq!(found(), [true, true]);
    let recalled = ben_api.tool("/mcp?project=shop", "recall", json!({"query": "medlar"}));
    assert!(recalled.contains("teammate ann's session"), "{recalled}");
    assert!(ben_api.get("/v1/timeline").to_string().contains("claude-code:hers"));
    assert!(!ben.run_in("shop", &["context"]).contains("medlar"));

    ann.run(&["share", "ben", "--revoke"]);
    ann.run(&["share", "ben", "--only", "since=2026-03-01T09:30:00Z"]);
    assert_eq!(found(), [false, true]);
    let shown = ben_api.get("/v1/sessions/claude-code:hers/turns").to_string();
    assert!(shown.contains("Step 40") && !shown.contains("quince"), "{shown}");
    assert_eq!(ben.files_holding("Is it a quince").len(), 0);
    let probe = json!([{"column": "opening", "test": {"in": ["Is it a quince?"]}}]);
    let probed =
        ben_api.ok("POST /v1/remote", json!({"get": {"table": "sessions", "filter": probe}}));
    assert_eq!(probed, json!([]));

    ann.run(&["share", "ben", "--revoke"]);
    assert_eq!(found(), [false, false]);
    assert_eq!(each(&lead_api.get("/v1/search?q=medlar"), "id"), [""; 0]);
}

#[test]
fn the_owner_is_a_member_with_a_name() {
    let team = Team::new();
    let (Team { lead, ann, .. }, [lead_api, _, ben_api]) = (&team, team.clients());
    let id = save(lead, &["Indent with tabs", "--kind", "convention"]);
    lead.repository("private", Some("git@example.com:lead/private.git"));
    lead.run_in("private", &["remember", "The loquat is unannounced"]);
    session(ann, "hers", ["quince", "medlar"]);
    sync(&[ann]);
    assert_eq!(each(&ann.json(&["memory", "list", "--all-projects"]), "author"), ["lead"]);
    assert_eq!(each(&ann.json(&["team", "members"]), "name"), ["ann", "ben", "lead"]);
    assert_eq!(lead.json(&["whoami"])["member"], "lead");
    assert!(lead.error(&["keys", "create", "x", "--member", "lead"]).contains("owner"));
    assert!(lead.error(&["keys", "owner", "ann"]).contains("a member's name"));

    ann.run(&["share", "lead"]);
    assert_eq!(each(&lead_api.get("/v1/search?q=medlar"), "id"), ["claude-code:hers"]);
    let shared = lead.json(&["share", "ben", "--only", "project=private"]);
    assert!(shared["unsent"].as_str().unwrap().contains("private is never sent"), "{shared}");
    assert!(!ben_api.get("/v1/memories").to_string().contains("loquat"));
    lead.run(&["team", "send", "private"]);
    assert!(ben_api.get("/v1/memories").to_string().contains("loquat"));

    // What was theirs stays so under a new name.
    lead.run(&["keys", "owner", "lee"]);
    assert_eq!(each(&ann.json(&["share", "--list"]), "member"), ["lee"]);
    sync(&[ann]);
    assert_eq!(ann.json(&["memory", "show", &id])["author"], "lee");
    lead.run(&["purge", &id, "--yes"]);
    sync(&[ann]);
    assert_eq!(ann.files_holding("Indent with tabs").len(), 0);
}

#[test]
fn what_format_1_wrote_as_its_owner_is_the_named_owners() {
    let (lead, ann) = (Sandbox::new(), machine("ann"));
    place(&lead, "config.toml", ".keepwell/config.toml");
    place(&lead, "remote.db.zst", ".keepwell/hosted.db");
    let key = lead.key(&["ann", "--member", "ann"]);
    lead.run(&["keys", "owner", "lead"]);
    let server = lead.serve();
    ann.run_in("shop", &["use", &server.url, "--key", &key, "--yes"]);
    sync(&[&ann]);
    // Its memories are all personal.
    assert_eq!(each(&ann.json(&["memory", "list", "--all-projects"]), "text"), [""; 0]);
    assert_eq!(server.client(&key).get("/v1/sessions")["meta"]["total"], 0);
    lead.run(&["share", "ann"]);
    let whose = each(&server.client(&key).get("/v1/sessions"), "teammate");
    assert_eq!(whose, ["lead"; 3]);
    server.client(&lead.key(&["own"])).get("/v1/status");
    assert_whole(&lead);
}

#[test]
fn totals_are_shared_without_a_transcript_at_the_teams_prices() {
    let team = Team::new();
    let (Team { lead, ann, ben, .. }, [_, _, ben_api]) = (&team, team.clients());
    session(ann, "hers", ["quince", "medlar"]);
    session(ben, "his", ["loquat", "damson"]);
    sync(&[ann, ben]);
    let set = |who: &Sandbox, rate| {
        who.run(&["prices", "set", "claude-sonnet-4-5", "--input", rate, "--output", "0"]);
    };
    set(lead, "1000");
    set(ben, "7");
    ann.run(&["share", "ben", "--totals"]);
    ann.run(&["share", "ben", "--only", "since=2026-03-01T09:30:00Z"]);
    ann.run(&["share", "lead", "--totals"]);

    let spent = |who: &Sandbox, more: &[&str]| who.json(&[&["stats", "--remote"], more].concat());
    assert_eq!(spent(ben, &[])["cost_usd"], 4.0);
    assert_eq!(spent(ben, &["--since", "2026-03-01", "--by", "model"])["cost_usd"], 4.0);
    assert_eq!(spent(ben, &["--since", "2026-03-02"])["cost_usd"], 0.0);
    let by_member = spent(lead, &["--by", "member"]);
    assert_eq!((&by_member["cost_usd"], &by_member["sessions"]), (&json!(2.0), &json!(1)));
    assert_eq!(by_member["groups"][0]["key"], "ann");
    assert_eq!(by_member["unshared"], json!(["ben"]));
    assert_eq!(spent(lead, &["--by", "session"])["groups"], json!([]));

    ann.run(&["share", "ben", "--revoke"]);
    ann.run(&["share", "ben", "--totals"]);
    for table in ["sessions", "messages", "usage"] {
        let rows = ben_api.ok("POST /v1/remote", json!({"get": {"table": table, "filter": []}}));
        assert!(rows.to_string().contains("his") && !rows.to_string().contains("hers"), "{table}");
    }
}

#[test]
fn words_stay_their_authors_whoever_pins_confirms_or_repeats_them() {
    let team = Team::new();
    let (Team { lead, ann, ben, .. }, [lead_api, ..]) = (&team, team.clients());
    let texts =
        ["The quince ripens late", "Medlars need a frost", "Loquats bruise", "Damsons stain"];
    let ids = texts.map(|text| save(ann, &[text]));
    sync(&[ann, ben]);
    ben.run_in("shop", &["memory", "pin", &ids[0]]);
    ben.run_in("shop", &["memory", "confirm", &ids[1]]);
    assert_eq!(save(ben, &["loquats bruise."]), ids[2]);
    ben.run_in("shop", &["memory", "edit", &ids[3], "Plums are safe"]);
    sync(&[ben, ann]);
    for (id, text) in ids.iter().zip(texts).take(3) {
        assert_eq!(ben.json(&["memory", "show", id])["author"], "ann", "{text}");
        assert_eq!(ann.json(&["memory", "show", id])["author"], "ann@example.com", "{text}");
        assert_eq!(lead_api.get(&format!("/v1/memories/{id}"))["author"], "ann", "{text}");
    }

    for id in &ids {
        ann.run(&["purge", id, "--yes"]);
    }
    sync(&[ann]);
    // Ben has yet to hear of it.
    assert_eq!(each(&lead_api.get("/v1/memories"), "text"), ["Plums are safe"]);
    sync(&[ben, ben]);
    assert_eq!(each(&ben.json_in("shop", &["memory", "list"]), "text"), ["Plums are safe"]);
    for text in texts {
        assert_eq!([lead, ben].map(|it| it.files_holding(text).len()), [0, 0], "{text}");
    }
}

#[test]
fn a_proposed_rule_binds_only_those_who_accept_it() {
    let team = Team::new();
    let Team { lead, ann, ben, .. } = &team;
    let id = save(lead, &["Indent with tabs", "--kind", "convention"]);
    let fact = save(lead, &["The office is upstairs"]);
    assert!(lead.error(&["memory", "propose", &fact]).contains("no standing rule"));
    lead.run_in("shop", &["memory", "propose", &id]);
    for member in [ann, ben] {
        assert!(member.run(&["sync"]).contains("1 proposal from teammates waits"));
        assert!(!rules(member).contains(&id[..8]));
    }
    for member in [ann, ben] {
        member.run_in("shop", &["memory", "accept", &id]);
    }
    sync(&[ann, ben]);
    for member in [ann, ben] {
        assert!(!member.run(&["sync"]).contains("proposal"));
        assert!(rules(member).contains(&id[..8]));
        assert_eq!(member.json(&["memory", "show", &id])["concurrent"], false);
    }
    ben.run_in("shop", &["memory", "edit", &id, "Indent with spaces"]);
    sync(&[ben]);
    assert!(ann.run(&["sync"]).contains("1 proposal"));
}

#[test]
fn a_read_only_member_receives_and_sends_nothing() {
    let (team, cleo) = (Team::new(), machine("cleo"));
    save(&team.ann, &["Refunds go through Stripe"]);
    sync(&[&team.ann]);
    let own = save(&cleo, &["Cleo keeps this"]);
    cleo.run(&["purge", &save(&cleo, &["Gone again"]), "--yes"]);
    let key = team.lead.key(&["cleo", "--member", "cleo", "--read-only"]);
    let told = cleo.run_in("shop", &["use", &team.server.url, "--key", &key, "--yes"]);
    assert!(told.contains("read-only"), "{told}");
    sync(&[&cleo, &team.ann]);
    assert!(cleo.run(&["search", "refunds"]).contains("Stripe"));
    team.ann.error(&["memory", "show", &own]);
}

#[test]
fn a_revoked_members_store_goes_and_a_stranger_learns_nothing() {
    let Team { server, lead, keys, .. } = Team::new();
    for key in &keys[1..] {
        server.client(key).get("/v1/memories");
    }
    lead.run(&["keys", "revoke", "ben"]);
    drop(server);
    let (server, store) = (lead.serve(), |name| lead.home.join(".keepwell/members").join(name));
    for _ in 0..600 {
        if store("ben").exists() {
            thread::sleep(std::time::Duration::from_millis(50));
        }
    }
    assert_eq!(["ann", "ben"].map(|name| store(name).exists()), [true, false]);

    let database = rusqlite::Connection::open(lead.home.join(".keepwell/hosted.db")).unwrap();
    database.execute_batch("DROP TABLE access_keys").unwrap();
    assert_eq!(server.client("").fails("GET /ready", "", 503), "the server is not ready");
    assert_eq!(server.client("kwk_x").fails("GET /v1/status", "", 503), "the server is not ready");
}

#[test]
fn saves_side_by_side_are_all_kept_and_repeats_stay_one() {
    let team = Team::new();
    thread::scope(|threads| {
        for client in 0..8 {
            let ann = team.server.client(&team.keys[1]);
            threads.spawn(move || {
                for save in 0..3 {
                    let text = format!("q{client}x{save} z{save}y{client}");
                    ann.ok("POST /v1/memories", json!({"text": text, "audience": "team"}));
                }
                ann.ok("POST /v1/memories", json!({"text": "Said by all", "audience": "team"}));
            });
        }
    });
    assert_eq!(team.clients()[2].get("/v1/memories")["meta"]["total"], 25);
}

#[test]
fn a_read_only_key_fetches_its_own_members_conversations() {
    let (team, laptop) = (Team::new(), machine("ann"));
    session(&team.ann, "hers", ["quince", "Is it a medlar?"]);
    sync(&[&team.ann]);
    let key = team.lead.key(&["laptop", "--member", "ann", "--read-only"]);
    laptop.run_in("shop", &["use", &team.server.url, "--key", &key, "--yes"]);
    sync(&[&laptop]);
    assert_eq!(each(&laptop.json(&["search", "medlar"]), "id"), ["claude-code:hers"]);
}

#[test]
fn what_a_teammate_takes_back_leaves_the_automatic_backups() {
    // A backup is replaced, unless it has something that the store lacks: then it is rewritten.
    for is_only_copy in [false, true] {
        let Team { ann, ben, .. } = &Team::new();
        session(ann, "purged", ["Is it a quince?", "Or a quince?"]);
        session(ann, "revoked", ["Is it a medlar?", "Or a medlar?"]);
        let note = save(ann, &["The loquat ships on Friday"]);
        save(ann, &["Refunds go through Stripe"]);
        ann.run(&["share", "ben"]);
        sync(&[ann, ben]);
        let early = ben.json(&["backup", "elsewhere"])["path"].take();
        ben.archive_only_copy("wombat");
        ben.work_once();
        if is_only_copy {
            ben.run(&["restore", early.as_str().unwrap(), "--rewind", "--yes"]);
        }
        let backups = || Vec::from_iter(ben.backups().iter().map(|it| fs::read(it).unwrap()));
        let held = || {
            let backups = backups();
            ["loquat ships", "a quince", "a medlar", "wombat page", "through Stripe"].map(|text| {
                backups.iter().any(|it| memchr::memmem::find(it, text.as_bytes()).is_some())
            })
        };
        assert_eq!(held(), [true; 5]);

        ann.run(&["purge", &note, "--yes"]);
        sync(&[ann, ben]);
        assert!(!held()[0]);
        ann.run(&["purge", "claude-code:purged", "--yes"]);
        sync(&[ann, ben]);
        assert!(!held()[1]);
        ann.run(&["share", "ben", "--revoke"]);
        sync(&[ben]);
        assert_eq!(held(), [false, false, false, true, true]);

        let before = backups();
        sync(&[ben]);
        ben.run(&["ingest"]);
        assert!(backups() == before);
    }
}

#[test]
fn a_header_quotes_nothing_from_after_a_shares_end() {
    let team = Team::new();
    let (Team { ann, ben, .. }, [_, _, ben_api]) = (&team, team.clients());
    let begun = |id, day| Transcript::new(id, &ann.home.join("shop"), day);
    begun("short", 1).prompt("Is it a damson?").answer("Yes.").ingest(ann);
    begun("hers", 1).prompt("Is it a quince?").answer("Yes.").ingest(ann);
    begun("hers", 20).prompt("Is it a medlar?").answer("No.").ingest(ann);
    sync(&[ann]);
    let ask = |request: Value| ben_api.ok("POST /v1/remote", request).to_string();
    let headers = || ask(json!({"get": {"table": "sessions", "filter": []}}));

    ann.run(&["share", "ben", "--only", "until=2026-03-15"]);
    sync(&[ben]);
    let shown = headers();
    assert!(shown.contains("claude-code:hers") && shown.contains("damson"), "{shown}");
    assert!(!shown.contains("medlar"), "{shown}");
    assert_eq!(ben.files_holding("a medlar").len(), 0);
    let probe = json!([{"column": "opening", "test": {"in": ["Is it a medlar?"]}}]);
    assert_eq!(ask(json!({"get": {"table": "sessions", "filter": probe}})), "[]");
    assert_eq!(
        ask(json!({"totals": {"table": "sessions", "filter": [], "by": ["opening"]}})),
        "[]"
    );

    ann.run(&["share", "ben", "--only", "since=2026-03-10"]);
    assert!(headers().contains("medlar"));
}

#[test]
fn the_sessions_of_a_teams_total_are_those_of_its_rows() {
    let Team { ann, ben, .. } = &Team::new();
    session(ann, "hers", ["quince", "medlar"]);
    session(ben, "long", ["loquat", "damson"]);
    Transcript::new("late", &ben.home.join("shop"), 2).prompt("sloe").answer("Yes.").ingest(ben);
    sync(&[ann, ben]);
    let spent = |by, since| {
        let stats = ben.json(&["stats", "--remote", "--by", by, "--since", since]);
        let rows = stats["groups"].as_array().unwrap().iter();
        let sessions: u64 = rows.map(|it| it["sessions"].as_u64().unwrap()).sum();
        assert_eq!(stats["sessions"], sessions, "{by}: {stats}");
        (sessions, stats["totals_only"].clone())
    };
    for by in ["member", "project", "editor", "host", "session"] {
        assert_eq!(spent(by, "2026-03-01T09:30:00Z").0, 2, "{by}");
    }
    ann.run(&["share", "ben", "--totals"]);
    assert_eq!(spent("member", "2026-03-01"), (3, json!([])));
    for by in ["editor", "host", "session"] {
        assert_eq!(spent(by, "2026-03-01"), (2, json!(["ann"])), "{by}");
    }
}

#[test]
fn words_that_a_teammate_cuts_leave_the_automatic_backups() {
    let Team { ann, ben, .. } = &Team::new();
    session(ann, "hers", ["Is it a quince?", "The door takes PIN-7731"]);
    ann.run(&["share", "ben"]);
    sync(&[ann, ben]);
    ben.archive_only_copy("wombat");
    ben.work_once();
    assert!(memchr::memmem::find(&fs::read(&ben.backups()[0]).unwrap(), b"PIN-7731").is_some());
    ann.run(&["config", "set", "redact.patterns", r"PIN-\d+"]);
    ann.run(&["redact", "--again", "--yes"]);
    sync(&[ann, ben]);
    assert_eq!(ben.files_holding("PIN-7731").len(), 0);
}
