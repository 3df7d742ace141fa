//! Every way in and every way out, in a random order, around an exclusion.
//!
//! Each write puts a word of its own into the open project `shop` and another into `client`, which
//! is excluded at some point. Each read must show a word of the first, and none of the second.

use std::fs;
use std::io::Write as _;
use std::process::Stdio;

use keepwell_providers::mock::{Mock, Reply};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::transcript::Transcript;

/// How the words of the open project, of the excluded one and of another agent begin.
const OPEN: &str = "wombat";
const EXCLUDED: &str = "quokka";
const OTHER_AGENTS: &str = "numbat";

type Write = fn(&mut World, &str, &str);

const WRITES: [Write; 8] = [
    World::ingest,
    World::read_from_outside,
    World::hook,
    World::save,
    World::save_over_http,
    World::import,
    World::pull,
    World::capture,
];

struct World {
    sandbox: Sandbox,
    /// Another machine of the same person, which excludes nothing.
    other: Sandbox,
    /// The id of all that was written, to ask for it directly.
    ids: Vec<String>,
}

fn claim(word: &str) -> String {
    format!("Invoice rounding in ledger.rs follows the {word} table")
}

fn with_projects() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["shop", "client"] {
        sandbox.repository(name, Some(&format!("https://example.com/acme/{name}.git")));
    }
    sandbox
}

fn session(sandbox: &Sandbox, project: &str, id: &str, word: &str) -> Transcript {
    Transcript::new(id, &sandbox.home.join(project), 1)
        .prompt(&format!("How does invoice rounding work in {word}?"))
        .call("Write", json!({"file_path": format!("{word}.rs"), "content": word}), Ok(word))
        .answer(&claim(word))
}

impl World {
    fn session_id(&mut self) -> String {
        let id = format!("session-{}-", self.ids.len());
        self.ids.push(format!("claude-code:{id}"));
        id
    }

    /// All that a command prints for the agent `me`, whether or not it succeeds.
    fn attempt(&self, cwd: &str, args: &[&str], input: &str) -> String {
        let mut command = self.sandbox.command(cwd, args);
        command.env("KEEPWELL_AGENT", "me").stdin(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        self.sandbox.await_worker();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    fn fire(&self, event: &str, project: &str, mut fields: Value) -> String {
        fields["cwd"] = json!(self.sandbox.home.join(project));
        self.attempt(project, &["hook", event, "--client", "claude-code"], &fields.to_string())
    }

    fn note_id(&mut self, saved: &str) {
        let saved: Value = serde_json::from_str(saved).unwrap_or_default();
        self.ids.extend(saved["id"].as_str().map(String::from));
    }

    fn ingest(&mut self, project: &str, word: &str) {
        let id = self.session_id();
        session(&self.sandbox, project, &id, word).ingest(&self.sandbox);
    }

    fn read_from_outside(&mut self, project: &str, word: &str) {
        let (id, home) = (self.session_id(), &self.sandbox.home);
        let file = json!({"file_path": home.join(project).join("ledger.rs")});
        let session = Transcript::new(&id, &home.join("shop"), 2).prompt("Look at the rounding");
        session.call("Read", file, Ok(&claim(word))).ingest(&self.sandbox);
    }

    fn hook(&mut self, project: &str, word: &str) {
        let id = self.session_id();
        session(&self.sandbox, project, &id, word).write(&self.sandbox);
        let path = self.sandbox.home.join(format!(".claude/projects/p/{id}.jsonl"));
        self.fire("prompt", project, json!({"session_id": id, "prompt": claim(word)}));
        self.fire("session-end", project, json!({"session_id": id, "transcript_path": path}));
    }

    fn save(&mut self, project: &str, word: &str) {
        let text = claim(word);
        let saved = self.attempt(project, &["remember", &text, "--json", "--entity", word], "");
        self.note_id(&saved);
        self.attempt(project, &["task", "add", &format!("Check the rounding of {word}")], "");
    }

    fn save_over_http(&mut self, project: &str, word: &str) {
        let (key, served) = (self.sandbox.key(&[word]), self.sandbox.serve());
        let body = json!({"text": claim(word), "project": format!("example.com/acme/{project}")});
        self.note_id(&served.client(&key).send("POST /v1/memories", &[], &body.to_string()).1);
        self.sandbox.run(&["keys", "revoke", word]);
    }

    fn write_elsewhere(&mut self, project: &str, word: &str) {
        let id = self.session_id();
        session(&self.other, project, &id, word).ingest(&self.other);
        let saved = self.other.run_in(project, &["remember", &claim(word), "--json"]);
        self.note_id(&saved);
    }

    fn import(&mut self, project: &str, word: &str) {
        self.write_elsewhere(project, word);
        self.sandbox.write("export.jsonl", self.other.run(&["export", "--archive"]));
        self.sandbox.run(&["import", "export.jsonl", "--yes"]);
    }

    fn pull(&mut self, project: &str, word: &str) {
        self.write_elsewhere(project, word);
        let url = format!("sqlite:{}", self.other.home.join("remote.db").display());
        // A sync in the background could bring it the exclusion before its next write.
        self.other.run(&["config", "set", "sync.manual", "true"]);
        self.other.run(&["use", &url, "--yes"]);
        for machine in [&self.other, &self.sandbox] {
            machine.run(&["sync", &url, "--archive"]);
        }
    }

    fn restore(&mut self) {
        self.write_elsewhere("shop", &format!("{OPEN}restored"));
        self.write_elsewhere("client", &format!("{EXCLUDED}restored"));
        let backup = self.other.json(&["backup"]);
        self.sandbox.run(&["restore", backup["path"].as_str().unwrap(), "--yes"]);
    }

    fn capture(&mut self, project: &str, word: &str) {
        let fact = json!({"text": format!("Taxes use the {word} rate"), "kind": "fact", "entity": "", "subsystem": "", "turn": 4, "quote": claim(word)});
        let reply = json!({"message": {"content": json!({"facts": [fact]}).to_string()}});
        let model = Mock::answering([Reply::json(&reply)]);
        self.sandbox.run(&["capture", "enable", "ollama", "--model", "m", "--url", model.url()]);
        self.hook(project, word);
        self.sandbox.run(&["capture", "disable"]);
    }

    /// What each way out gives the agent `me`.
    fn agents_reads(&self) -> Vec<(&'static str, String)> {
        let commands = [
            "search rounding --all-projects --turns --limit 99",
            "search rounding --all-projects --limit 99",
            "sessions --all-projects",
            "memory list --all --all-projects",
            "memory review --list",
            "task list --all-projects",
            "timeline --all-projects",
            "graph show",
            "context",
            "events",
            "stats memory",
            "blame ledger.rs",
        ];
        let by_id =
            self.ids.iter().flat_map(|id| [format!("show {id}"), format!("memory history {id}")]);
        let run = |line: &str| {
            self.attempt("shop", &line.split(' ').chain(["--json"]).collect::<Vec<_>>(), "")
        };
        let prompt = json!({"session_id": "new", "prompt": "How does invoice rounding in ledger.rs follow the table?"});
        let hooks = ["client", "shop"].map(|project| {
            self.fire("prompt", project, prompt.clone())
                + &self.fire("session-start", project, json!({"session_id": "newer"}))
        });
        let views = ["sessions", "messages", "tool_calls", "touches", "memories"];
        let queries = views.map(|view| format!("SELECT * FROM {view}"));

        let mut server = crate::mcp::Server::start(
            &self.sandbox,
            "shop",
            &["--profile", "full", "--agent", "me"],
        );
        let calls = [
            ("recall", json!({"query": "rounding", "all_projects": true, "limit": 50})),
            ("context", json!({})),
        ];
        let calls = calls.into_iter().chain(queries.iter().map(|it| ("sql", json!({"query": it}))));
        let calls = calls.chain(self.ids.iter().map(|id| ("read", json!({"id": id}))));
        let mcp = calls.map(|(tool, arguments)| format!("{:?}", server.attempt(tool, arguments)));
        vec![
            ("MCP", mcp.collect()),
            ("lists", commands.map(run).concat()),
            ("ids", by_id.map(|line| run(&line)).collect()),
            ("hooks", hooks.concat()),
            ("SQL", queries.map(|it| self.attempt("", &["sql", &it, "--json"], "")).concat()),
            ("export", self.attempt("", &["export", "--archive"], "")),
        ]
    }

    /// What the ways out that only the owner has give.
    fn owners_reads(&self) -> Vec<(&'static str, String)> {
        let (key, served) = (self.sandbox.key(&["reader"]), self.sandbox.serve());
        let lists = [
            "search?q=rounding&limit=99",
            "sessions",
            "memories",
            "tasks",
            "entities",
            "timeline",
            "review",
        ];
        let by_id = self.ids.iter().flat_map(|id| {
            [
                format!("memories/{id}"),
                format!("memories/{id}/history"),
                format!("sessions/{id}/turns"),
            ]
        });
        let client = served.client(&key);
        let paths = lists.map(String::from).into_iter().chain(by_id);
        let rest = paths.map(|path| client.send(&format!("GET /v1/{path}"), &[], "").1).collect();

        let (third, url) = (Sandbox::new(), self.sandbox.home.join("pushed.db"));
        for machine in [&self.sandbox, &third] {
            machine.run(&["use", &format!("sqlite:{}", url.display()), "--yes"]);
            machine.run(&["sync", "--archive"]);
        }
        self.sandbox.run(&["vault", "vault"]);
        let notes = walkdir::WalkDir::new(self.sandbox.home.join("vault")).into_iter().flatten();
        let vault = notes.filter_map(|it| fs::read_to_string(it.path()).ok()).collect();
        vec![("REST", rest), ("push", third.run(&["export", "--archive"])), ("vault", vault)]
    }
}

/// Makes every write, with the exclusion before the one numbered `excluded_at`, then every read.
fn check(seed: u64, excluded_at: usize) {
    let mut world = World { sandbox: with_projects(), other: with_projects(), ids: Vec::new() };
    let mut writes = WRITES;
    fastrand::Rng::with_seed(seed).shuffle(&mut writes);
    let exclude = |world: &World| drop(world.sandbox.run(&["exclude", "client"]));
    if excluded_at == 0 {
        exclude(&world);
    }
    world.restore();
    for (step, write) in (1..).zip(writes) {
        if step == excluded_at {
            exclude(&world);
        }
        let when = if step < excluded_at { "early" } else { "late" };
        write(&mut world, "shop", &format!("{OPEN}{step}"));
        write(&mut world, "client", &format!("{EXCLUDED}{when}{step}"));
    }
    if excluded_at > WRITES.len() {
        exclude(&world);
    }
    let text = claim(OTHER_AGENTS);
    let save = ["remember", &text, "--scope", "agent", "--agent", "other", "--pin", "--json"];
    let saved = world.sandbox.run_in("shop", &save);
    world.note_id(&saved);

    let never_stored = if excluded_at == 0 { EXCLUDED.into() } else { format!("{EXCLUDED}late") };
    let holders = world.sandbox.files_holding(&never_stored);
    assert!(holders.is_empty(), "{holders:?}");
    let exported = world.sandbox.run(&["export", "--archive"]);
    let mut open = (1..=WRITES.len()).map(|step| format!("{OPEN}{step}"));
    assert_eq!(open.find(|word| !exported.contains(word)), None, "a write did nothing");
    assert!(exported.contains(&format!("Taxes use the {OPEN}")), "nothing was captured");

    let agents = world.agents_reads().into_iter().map(|it| (it, &[EXCLUDED, OTHER_AGENTS][..]));
    let owners = world.owners_reads().into_iter().map(|it| (it, &[EXCLUDED][..]));
    for ((surface, text), hidden) in agents.chain(owners) {
        assert!(text.contains(OPEN), "{surface} served nothing: {text}");
        let leak = text.lines().find(|line| hidden.iter().any(|word| line.contains(word)));
        assert_eq!(leak, None, "{surface}");
    }
}

#[test]
fn excluded_before_any_write() {
    check(1, 0);
}

#[test]
fn excluded_among_the_writes() {
    check(2, WRITES.len() / 2);
}

#[test]
fn excluded_after_every_write() {
    check(3, WRITES.len() + 1);
}
