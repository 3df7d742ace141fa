//! Sessions whose editors give them the same id are never taken for one.

use std::fs;

use serde_json::{Value, json};

use crate::formats::place;
use crate::history::{prompt, strings};
use crate::sandbox::Sandbox;
use crate::sync::{File, joined, sessions, sync};

const GOOSE: &str = "goose:20261201_1";

/// The first Goose session of a day, as its older releases wrote it.
fn goose(sandbox: &Sandbox, native: &str, text: &str) {
    let turn = |role, text| json!({"role": role, "created": 1_796_119_200, "content": [{"type": "text", "text": text}]});
    let about = json!({"working_dir": "/home/dev/shop", "accumulated_input_tokens": 100});
    let lines = format!("{about}\n{}\n{}\n", turn("user", text), turn("assistant", "Done."));
    sandbox.write(format!(".local/share/goose/sessions/{native}.jsonl"), lines);
    sandbox.run(&["ingest"]);
}

fn goose_database(sandbox: &Sandbox) -> rusqlite::Connection {
    let path = sandbox.write(".local/share/goose/sessions/sessions.db", "");
    let database = rusqlite::Connection::open(path).unwrap();
    let tables = "CREATE TABLE sessions (id, created_at, parent_session_id, working_dir DEFAULT '/home/dev/shop');
        CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role DEFAULT 'user', content_json, created_timestamp DEFAULT 1796119200);";
    database.execute_batch(tables).unwrap();
    database
}

/// Makes a session of the database anew, with one prompt.
fn put(database: &rusqlite::Connection, id: &str, began: &str, parent: Option<&str>, text: &str) {
    database.execute("DELETE FROM sessions WHERE id = ?", [id]).unwrap();
    database.execute("DELETE FROM messages WHERE session_id = ?", [id]).unwrap();
    let session = "INSERT INTO sessions (id, created_at, parent_session_id) VALUES (?, '2026-12-01 ' || ?, ?)";
    database.execute(session, (id, began, parent)).unwrap();
    let content = json!([{"type": "text", "text": text}]).to_string();
    let message =
        "INSERT INTO messages (rowid, session_id, content_json) VALUES (abs(random()), ?, ?)";
    database.execute(message, (id, content)).unwrap();
}

fn cited(sandbox: &Sandbox, citation: &str) -> String {
    sandbox.json(&["show", citation])["turns"].to_string()
}

fn only(mut ids: Vec<String>) -> String {
    assert_eq!(ids.len(), 1, "{ids:?}");
    ids.remove(0)
}

#[test]
fn two_machines_first_goose_sessions_are_two_and_a_purge_takes_one() {
    let remote = File::new();
    let (laptop, desktop) = (joined("ana", &remote.url), joined("ana", &remote.url));
    goose(&laptop, "20261201_1", "Fix the quokka page");
    goose(&desktop, "20261201_1", "Fix the wombat page");
    assert!(cited(&laptop, &format!("{GOOSE}#1")).contains("quokka"));
    sync(&[&laptop, &desktop]);
    laptop.run(&["sync", "--archive"]);
    let stats = laptop.json(&["stats"]);
    assert_eq!([&stats["sessions"], &stats["tokens"]["input"]], [2, 200]);
    assert!(laptop.error(&["purge", GOOSE, "--yes"]).contains('@'));

    let own = only(laptop.found("quokka"));
    assert_eq!(laptop.json(&["resume", &own])["argv"][4], "20261201_1");
    laptop.run(&["purge", &own, "--yes"]);
    sync(&[&laptop, &desktop]);
    laptop.run(&["ingest", "--full"]);
    for machine in [&laptop, &desktop] {
        assert_eq!(machine.turns(&only(sessions(machine)))[0], "Fix the wombat page");
    }
    assert!(!remote.holds("quokka") && remote.holds("wombat"));
}

#[test]
fn a_session_has_the_same_id_wherever_its_files_are_read() {
    let machines = [Sandbox::new(), Sandbox::new()];
    machines.iter().for_each(|machine| goose(machine, "20261201_1", "Fix the quokka page"));
    let id = only(sessions(&machines[0]));
    assert_eq!(only(sessions(&machines[1])), id);

    // Goose moves it into its database.
    put(&goose_database(&machines[0]), "20261201_1", "09:00:00", None, "Fix the quokka page");
    machines[0].run(&["ingest"]);
    assert_eq!(only(sessions(&machines[0])), id);
}

#[test]
fn a_rewritten_session_keeps_its_id_and_one_that_reuses_the_number_does_not() {
    let sandbox = Sandbox::new();
    let database = goose_database(&sandbox);
    put(&database, "20261201_9", "09:00:00", None, "Fix the quokka page");
    put(&database, "20261201_10", "09:30:00", Some("20261201_9"), "Find the numbat tests");
    sandbox.run(&["ingest"]);
    let id = only(sandbox.found("quokka"));
    assert_eq!(sandbox.json(&["search", "numbat"])["results"][0]["parent"], id);

    put(&database, "20261201_9", "09:00:00", None, "A summary of it");
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.turns(&id), ["A summary of it"]);

    sandbox.run(&["purge", &id, "--yes"]);
    put(&database, "20261201_9", "09:00:00", None, "A later summary");
    sandbox.run(&["ingest"]);
    assert_eq!(sessions(&sandbox), [""; 0]);
    put(&database, "20261201_9", "09:45:00", None, "Fix the wombat page");
    sandbox.run(&["ingest"]);
    assert_ne!(only(sandbox.found("wombat")), id);
}

#[test]
fn subagents_with_one_short_id_under_two_parents_are_two() {
    let sandbox = Sandbox::new();
    let mut files = Vec::new();
    for (parent, text) in [("one", "Find the quokka tests"), ("two", "Find the wombat tests")] {
        sandbox.transcript(parent, prompt("/home/dev/shop", "Look around"));
        let subagent = format!("{parent}/subagents/agent-a1b2c3d");
        files.push(sandbox.transcript(&subagent, prompt("/home/dev/shop", text)));
    }
    sandbox.run(&["ingest"]);
    let hit = |word| sandbox.json(&["search", word])["results"][0].take();
    assert_eq!(
        [&hit("quokka")["parent"], &hit("wombat")["parent"]],
        ["claude-code:one", "claude-code:two"]
    );

    // The other's file has the same name, and is not this one.
    fs::remove_file(&files[1]).unwrap();
    assert_eq!(sandbox.json(&["resume", "two", "--restore"])["restored"], json!([files[1]]));
    sandbox.run(&["purge", "claude-code:one", "--yes"]);
    assert_eq!((sandbox.found("quokka").len(), sandbox.found("wombat").len()), (0, 1));
}

#[test]
fn aider_chats_of_one_second_in_folders_of_one_name_are_two() {
    let sandbox = Sandbox::new();
    for (folder, word) in [("a", "quokka"), ("b", "wombat")] {
        let chat = format!(
            "# aider chat started at 2026-12-01 10:00:00\n\n#### Fix the {word} page\n\nDone.\n"
        );
        sandbox.write(format!("{folder}/shop/.aider.chat.history.md"), chat);
    }
    sandbox.run(&["config", "set", "roots.aider", "~/a/shop,~/b/shop"]);
    sandbox.run(&["ingest"]);
    assert_eq!(sessions(&sandbox).len(), 2);
}

/// A machine as format 1 left it. The desktop's sessions had overwritten the laptop's on the remote.
fn upgraded(name: &str, url: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let store = place(&sandbox, &format!("namesakes/{name}.db.zst"), ".keepwell/keepwell.db");
    rusqlite::Connection::open(store)
        .unwrap()
        .execute("UPDATE remotes SET name = ?", [url])
        .unwrap();
    let settings = format!("author = 'ana@example.com'\nremote = '{url}'\nsync.manual = true");
    sandbox.write(".keepwell/config.toml", settings);
    sandbox
}

fn old_remote(sandbox: &Sandbox) -> String {
    let url = format!("sqlite:{}", place(sandbox, "namesakes/remote.db.zst", "remote.db"));
    sandbox.run(&["remote", "migrate", &url]);
    url
}

fn all_sessions(sandbox: &Sandbox) -> Value {
    sandbox.json(&["sql", "SELECT id, parent FROM sessions ORDER BY id"])["rows"].take()
}

#[test]
fn format_1_stores_part_their_namesakes_and_keep_their_citations() {
    let third = Sandbox::new();
    let url = old_remote(&third);
    third.write(
        ".keepwell/config.toml",
        format!("author = 'ana@example.com'\nremote = '{url}'\nsync.manual = true"),
    );
    third.run(&["sync", "--archive"]);
    let (laptop, desktop) = (upgraded("laptop", &url), upgraded("desktop", &url));
    for machine in [&laptop, &desktop, &laptop, &third] {
        machine.run(&["sync", "--archive"]);
    }
    assert_eq!(all_sessions(&laptop).as_array().unwrap().len(), 6);
    for (machine, word) in [(&laptop, "quokka"), (&desktop, "wombat"), (&third, "wombat")] {
        assert_eq!(all_sessions(machine), all_sessions(&laptop));
        assert!(cited(machine, &format!("{GOOSE}#1")).contains(word));
        assert!(cited(machine, "claude-code:a1b2c3d#1").contains(word));
    }

    // The editor's files are known again, and what was purged stays out.
    goose(&laptop, "20261201_1", "Fix the quokka page");
    goose(&laptop, "20261201_2", "The quokka merger");
    assert_eq!(all_sessions(&laptop), all_sessions(&third));

    laptop.run(&["purge", GOOSE, "--yes"]);
    sync(&[&laptop, &desktop]);
    let mut left = sessions(&desktop);
    left.retain(|id| id.starts_with(GOOSE));
    assert_eq!(desktop.turns(&only(left))[0], "Fix the wombat page");
}

#[test]
fn a_purge_right_after_the_upgrade_erases_only_its_own_rows_under_the_old_id() {
    for (name, stays) in [("laptop", true), ("desktop", false)] {
        let folder = Sandbox::new();
        let machine = upgraded(name, &old_remote(&folder));
        machine.run(&["purge", GOOSE, "--yes"]);
        machine.run(&["sync"]);
        let remote = rusqlite::Connection::open(folder.home.join("remote.db")).unwrap();
        let sql = "SELECT count(*) > 0 FROM messages WHERE text = 'Fix the wombat page'";
        assert_eq!(
            remote.query_row(sql, [], |row| row.get::<_, bool>(0)).unwrap(),
            stays,
            "{name}"
        );
    }
}

#[test]
fn format_1_exports_of_two_machines_do_not_mix() {
    let sandbox = Sandbox::new();
    for name in ["laptop", "desktop", "laptop"] {
        sandbox.run(&[
            "import",
            &place(&sandbox, &format!("namesakes/{name}.jsonl"), "it.jsonl"),
            "--yes",
        ]);
    }
    assert_eq!(all_sessions(&sandbox).as_array().unwrap().len(), 6);
    let found = sandbox.json(&["search", "page"])["results"].take();
    let mut first: Vec<_> =
        strings(&found, "id").iter().map(|id| sandbox.turns(id).remove(0)).collect();
    first.sort();
    assert_eq!(first, ["Fix the quokka page", "Fix the wombat page"]);
}
