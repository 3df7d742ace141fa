//! A memory's audience and its purge hold for every session that saw it or saved it.

use std::fs;
use std::path::PathBuf;

use keepwell_core::model::Message;
use serde_json::{Value, json};

use crate::formats::place;
use crate::history::append;
use crate::mcp::Server;
use crate::sandbox::Sandbox;
use crate::sync::{File, joined, notes, save, sync};
use crate::transcript::Transcript;

fn shell(sandbox: &Sandbox, transcript: Transcript, script: &str) -> Transcript {
    let binary = PathBuf::from(env!("CARGO_BIN_EXE_keepwell"));
    let path = format!("{}:/usr/bin:/bin", binary.parent().unwrap().display());
    let mut shell = sandbox.program("sh", "shop");
    let output = shell.args(["-c", script]).env("PATH", path).output().unwrap();
    let output = String::from_utf8(output.stdout).unwrap();
    assert!(output.contains("quokka"), "{script}: {output}");
    transcript.call("Bash", json!({ "command": script }), Ok(&output))
}

/// Writes a session that meets memories about a quokka in every way, and gives its file.
fn meeting_quokkas(sandbox: &Sandbox, flags: &[&str]) -> PathBuf {
    let mut server = Server::start(sandbox, "shop", &[flags, &["--profile", "full"]].concat());
    let mut session =
        Transcript::new("one", &sandbox.home.join("shop"), 1).prompt("Fix the rounding");
    let id =
        save(sandbox, &["Never mention the quokka", "--kind", "convention", "--audience", "local"]);
    let scope = if flags.is_empty() { "global" } else { "agent" };
    for (tool, input) in [
        ("remember", json!({"text": "The quokka door is red", "scope": scope})),
        ("context", json!({})),
        ("recall", json!({"query": "door"})),
        ("read", json!({"id": id})),
        ("history", json!({"id": id})),
        ("sql", json!({"query": "SELECT text FROM memories"})),
    ] {
        let output = server.call(tool, input.clone());
        assert!(output.contains("quokka"), "{tool}: {output}");
        session = session.call(&format!("mcp__keepwell__{tool}"), input, Ok(&output));
    }
    for script in [
        "keepwell remember 'A quokka lives in the attic' --audience local",
        "echo wombat; keepwell search mention; keepwell memory list; keepwell context",
        "keepwell memory list --json",
        &format!("keepwell show {id} | head -1"),
    ] {
        session = shell(sandbox, session, script);
    }
    session.answer("Fixed.").write(sandbox);
    let briefing = sandbox.run_in("shop", &["context"]);
    assert!(briefing.contains("quokka"), "{briefing}");
    let attachment = json!({"type": "hook_additional_context", "content": [briefing]});
    let file = sandbox.home.join(".claude/projects/p/one.jsonl");
    append(&file, format!("{}\n", json!({"type": "attachment", "attachment": attachment})));
    file
}

fn memory_ids(sandbox: &Sandbox) -> Vec<String> {
    let rows = sandbox.json(&["sql", "SELECT id FROM memories"])["rows"].take();
    rows.as_array().unwrap().iter().map(|row| row[0].as_str().unwrap().into()).collect()
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix programs")]
fn a_private_memory_does_not_travel_in_a_session() {
    let remote = File::new();
    let [ann, laptop] = ["ann", "ann"].map(|it| joined(it, &remote.url));
    meeting_quokkas(&ann, &[]);
    ann.run(&["ingest"]);
    sync(&[&ann]);
    laptop.run(&["sync", "--archive"]);
    let restored = laptop.json(&["resume", "one", "--restore"])["restored"].take();
    let source = fs::read_to_string(restored[0].as_str().unwrap()).unwrap();
    for text in [source, laptop.turns("one").concat()] {
        assert!(!text.contains("quokka") && text.contains("wombat"), "{text}");
        assert!(memory_ids(&ann).iter().all(|id| text.contains(&id[..10])), "{text}");
    }
    assert!(!remote.holds("mention the") && !remote.holds("attic"));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix programs")]
fn an_agents_memory_reaches_no_other_through_a_session() {
    let remote = File::new();
    let sandbox = joined("ann", &remote.url);
    meeting_quokkas(&sandbox, &["--agent", "reviewer"]);
    sandbox.run(&["ingest"]);
    let mut other = Server::start(&sandbox, "shop", &["--agent", "writer"]);
    let told = other.call("recall", json!({"query": "quokka door red"}))
        + &other.call("read", json!({"id": "claude-code:one"}));
    assert!(told.contains("Fix the rounding") && !told.contains("door is red"), "{told}");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix programs")]
fn a_purged_memory_does_not_come_back_with_a_session_however_that_is_read() {
    let remote = File::new();
    let sandbox = joined("ann", &remote.url);
    let file = meeting_quokkas(&sandbox, &[]);
    let text = fs::read_to_string(&file).unwrap();
    fs::remove_file(&file).unwrap();
    sync(&[&sandbox]);
    for id in memory_ids(&sandbox) {
        sandbox.run(&["purge", &id, "--yes"]);
    }
    // Each call is archived before its result is written.
    let later = sandbox.transcript("two", "");
    for line in text.replace("\"one", "\"two").split_inclusive('\n') {
        append(&later, line);
        sandbox.run(&["ingest"]);
    }
    assert_eq!(sandbox.json(&["ingest", "--full"])["turns"], 0);
    sync(&[&sandbox]);
    assert_eq!(sandbox.files_holding("quokka"), [] as [PathBuf; 0]);
    assert!(!remote.holds("quokka"));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix programs")]
fn a_purge_names_the_editors_file_that_was_served_the_memory() {
    let remote = File::new();
    let sandbox = joined("ann", &remote.url);
    let file = meeting_quokkas(&sandbox, &[]);
    sandbox.run(&["ingest"]);
    let held = sandbox.json(&["purge", &memory_ids(&sandbox)[0], "--yes"])["still_held"].take();
    assert_eq!([&held["files"], &held["sessions"]], [&json!([file]), &json!([])]);
}

#[test]
fn the_copies_that_format_1_archived_become_references_before_they_are_sent() {
    let (remote, sandbox) = (File::new(), Sandbox::new());
    let store = place(&sandbox, "keepwell.db.zst", ".keepwell/keepwell.db");
    sandbox.write("system.toml", "sync.manual = true");
    let briefing =
        "<keepwell-briefing>\n- [3f2a91c07e fact, user, undated] quokka\n</keepwell-briefing>";
    let (input, output) =
        (json!({"command": "keepwell remember quokka"}), "Saved 3f2a91c07e quokka");
    let lines = [
        json!({"type": "attachment", "attachment": {"type": "hook_additional_context", "content": [briefing]}}),
        json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "t", "name": "Bash", "input": input}]}}),
        json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "t", "content": output}]}}),
    ];
    let frame = lines.iter().map(|line| format!("{line}\n")).collect::<String>();
    let old = rusqlite::Connection::open(store).unwrap();
    let sql = "INSERT INTO source_chunks (source, frame) SELECT min(num), ? FROM sources WHERE session = 1";
    old.execute(sql, [zstd::bulk::compress(frame.as_bytes(), 1).unwrap()]).unwrap();
    let turns =
        [("injected", briefing), ("tool-call", &input.to_string()), ("tool-result", output)];
    let sql = "SELECT last_turn FROM sessions WHERE num = 1";
    let last: u32 = old.query_row(sql, [], |row| row.get(0)).unwrap();
    for (turn, (role, text)) in (last + 1..).zip(turns) {
        let sql = "INSERT INTO messages (session, turn, host, strand, epoch, role, tool, failed, digest, text)
                   VALUES (1, ?, 1, '', 1, ?, 'Bash', 0, ?, ?)";
        let digest = Message::new(role.parse().unwrap(), text).digest();
        old.execute(sql, (turn, role, digest, text)).unwrap();
    }
    old.execute_batch(&format!(
        "INSERT INTO tool_calls (session, turn, host, name, call_id, result_turn) VALUES (1, {last} + 2, 1, 'Bash', 't', {last} + 3);
         UPDATE sessions SET last_turn = last_turn + 3 WHERE num = 1",
    ))
    .unwrap();
    drop(old);

    sandbox.run(&["use", &remote.url, "--yes"]);
    sandbox.run(&["sync"]);
    assert!(remote.holds("[see keepwell: 3f2a91c07e]") && !remote.holds("quokka"));
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.files_holding("quokka"), [] as [PathBuf; 0]);
    let export = sandbox.run(&["export", "--archive"]);
    assert_eq!(export.matches("[see keepwell: 3f2a91c07e]").count(), 2);
}

#[test]
fn a_team_memory_that_is_made_personal_is_withdrawn_from_teammates() {
    let remote = File::new();
    let [ann, laptop, ben] = ["ann", "ann", "ben"].map(|it| joined(it, &remote.url));
    let id = save(&ann, &["The quokka deal is off", "--key", "deal"]);
    save(&ann, &["The quokka deal is on", "--key", "deal"]);
    sync(&[&ann, &laptop, &ben]);
    assert_eq!(notes(&ben), ["The quokka deal is on"]);
    let history = |machine: &Sandbox| -> Value {
        let steps = machine.json(&["memory", "history", &id])["results"].take();
        steps.as_array().unwrap().iter().map(|step| step["audience"].clone()).collect()
    };

    ann.run_in("shop", &["memory", "audience", &id, "personal"]);
    sync(&[&ann, &ben, &laptop, &ann, &ben]);
    assert_eq!(ben.files_holding("quokka"), [] as [PathBuf; 0]);
    assert_eq!(notes(&joined("cat", &remote.url)).len(), 0);
    for machine in [&ann, &laptop] {
        assert_eq!(history(machine), json!(["team", "team", "personal"]));
        assert_eq!(machine.json(&["show", &id])["concurrent"], false);
    }

    ann.run_in("shop", &["memory", "undo", &id]);
    sync(&[&ann, &ben]);
    assert_eq!(notes(&ben), ["The quokka deal is on"]);
    ann.run_in("shop", &["memory", "audience", &id, "local"]);
    sync(&[&ann, &ben, &laptop]);
    assert_eq!([notes(&ann).len(), notes(&ben).len(), notes(&laptop).len()], [1, 0, 0]);
    assert!(!remote.holds("quokka"));
}
