//! The files that a transcript points to are archived with it, and come back with it.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::history::prompt;
use crate::sandbox::Sandbox;
use crate::sync::{File, joined, machine, sync};
use crate::transcript::Transcript;

const OUTPUT: &str = ".claude/projects/p/s/tool-results/b7k2.txt";
const PLAN: &str = ".claude/plans/shiny-allen.md";
const PASTE: &str = ".claude/paste-cache/3fa9c2.txt";
const SUBAGENT: &str = ".claude/projects/p/s/subagents/workflows/wf_1/agent-a3dfd9ed6ffd35bc3";

/// A session that reads `file`, which is too large for its transcript.
fn reading(sandbox: &Sandbox, file: PathBuf, text: &str) -> Transcript {
    let saved = sandbox.write(OUTPUT, "passed\n".repeat(9000) + text);
    let preview = format!(
        "<persisted-output>\nOutput too large (61KB). Full output saved to: {}\n\nPreview:\npassed",
        saved.display()
    );
    Transcript::new("s", &sandbox.home.join("shop"), 2)
        .prompt("Look at it")
        .call("Read", json!({"file_path": file}), Ok(&preview))
        .answer("One fails.")
}

fn pasted(sandbox: &Sandbox, cwd: &str, typed: &str) {
    sandbox.write(PASTE, "the bilby stack trace");
    let pastes = json!({"1": {"id": 1, "type": "text", "contentHash": "3fa9c2"}});
    let entry = json!({"display": typed, "pastedContents": pastes, "project": sandbox.home.join(cwd), "sessionId": "s"});
    sandbox.write(".claude/history.jsonl", format!("{entry}\n"));
}

fn read(sandbox: &Sandbox, path: &str) -> String {
    fs::read_to_string(sandbox.home.join(path)).unwrap()
}

fn exported(sandbox: &Sandbox) -> String {
    sandbox.run(&["export", "--archive"])
}

#[test]
fn results_plans_pastes_and_subagents_come_back_here_and_elsewhere() {
    let remote = File::new();
    let laptop = joined("ana", &remote.url);
    let plan = laptop.write(PLAN, "# Plan\nMove the numbat table");
    pasted(&laptop, "shop", "[Pasted text #1 +40 lines]");
    laptop.write(
        format!("{SUBAGENT}.jsonl"),
        prompt(laptop.home.join("shop"), "Find the wombat test"),
    );
    laptop.write(format!("{SUBAGENT}.meta.json"), r#"{"agentType":"Explore"}"#);
    reading(
        &laptop,
        "test.log".into(),
        "FAILED quokka at postgres://shop:hunter2hunter2@db/shop\n",
    )
    .call("Edit", json!({"file_path": plan}), Ok("done"))
    .ingest(&laptop);
    let files =
        [OUTPUT, PLAN, PASTE, &format!("{SUBAGENT}.jsonl"), &format!("{SUBAGENT}.meta.json")];
    let expected = files.map(|file| read(&laptop, file).replace("hunter2hunter2", "[REDACTED]"));
    fs::remove_dir_all(laptop.home.join(".claude")).unwrap();

    sync(&[&laptop]);
    let (desktop, importer) = (joined("ana", &remote.url), machine("ana"));
    sync(&[&desktop]);
    importer.run(&[
        "import",
        importer.write("it.jsonl", exported(&laptop)).to_str().unwrap(),
        "--yes",
    ]);
    for machine in [&laptop, &desktop, &importer] {
        assert_eq!(
            machine.json(&["resume", "claude-code:s", "--restore"])["transcript"],
            "restored"
        );
        assert_eq!(files.map(|file| read(machine, file)), expected);
        assert_eq!(machine.json(&["ingest", "--full"])["turns"], 0);
        for word in ["quokka", "numbat", "bilby"] {
            assert_eq!(machine.found(word), ["claude-code:s"], "{word}");
        }
    }
    laptop.run(&["purge", "claude-code:s", "--yes"]);
    laptop.run(&["ingest", "--full"]);
    assert!(["quokka", "numbat", "bilby"].iter().all(|word| !exported(&laptop).contains(word)));
}

#[test]
fn the_large_result_of_an_excluded_call_stays_out_whenever_that_was_excluded() {
    let with_diary = || {
        let sandbox = machine("ana");
        let page =
            sandbox.repository("diary", Some("git@example.com:ana/diary.git")).join("may.md");
        (sandbox, page)
    };
    let holds = |sandbox: &Sandbox| {
        (!sandbox.found("quokka").is_empty(), exported(sandbox).contains("quokka"))
    };

    let (before, page) = with_diary();
    before.run(&["config", "set", "exclude", "example.com/ana/diary"]);
    reading(&before, page, "dear quokka").ingest(&before);
    assert_eq!(holds(&before), (false, false));
    before.run(&["exclude", "--remove", "example.com/ana/diary"]);
    before.run(&["ingest"]);
    assert_eq!(holds(&before), (true, true));

    let remote = File::new();
    before.run(&["use", &remote.url, "--yes"]);
    sync(&[&before]);
    let export = before.write("it.jsonl", exported(&before));
    let diary = before.home.join("diary");
    for way_in in
        [&["import", export.to_str().unwrap(), "--yes"][..], &["sync", &remote.url, "--archive"]]
    {
        let other = machine("ana");
        other.write("system.toml", format!("exclude = [{}]", json!(diary)));
        other.run(way_in);
        assert_eq!(other.found("fails"), ["claude-code:s"]);
        assert_eq!(holds(&other), (false, false), "{way_in:?}");
    }

    let (after, page) = with_diary();
    reading(&after, page, "dear quokka").ingest(&after);
    after.run(&["config", "set", "exclude", "example.com/ana/diary"]);
    after.run(&["ingest"]);
    assert_eq!(holds(&after), (false, false));
    fs::remove_dir_all(after.home.join(".claude")).unwrap();
    after.run(&["resume", "claude-code:s", "--restore"]);
    assert!(!after.home.join(OUTPUT).exists());
    after.run(&["exclude", "~/diary", "--purge"]);
    after.run(&["config", "set", "exclude", "[]"]);
    after.run(&["ingest"]);
    assert_eq!(holds(&after), (false, false));
}

#[test]
fn a_paste_stays_out_with_its_prompt() {
    for (cwd, typed) in
        [("diary", "[Pasted text #1]"), ("shop", "<private>[Pasted text #1]</private> why?")]
    {
        let sandbox = machine("ana");
        sandbox.run(&["config", "set", "exclude", "~/diary"]);
        pasted(&sandbox, cwd, typed);
        sandbox.run(&["ingest"]);
        assert!(!exported(&sandbox).contains("bilby"), "{typed}");
    }
}

#[test]
fn a_plan_that_is_edited_is_kept_in_both_versions() {
    let sandbox = machine("ana");
    let edit = |session: Transcript, text| {
        session.call("Edit", json!({"file_path": sandbox.write(PLAN, text)}), Ok("done"))
    };
    let start = || Transcript::new("s", &sandbox.home.join("shop"), 2).prompt("Plan it");
    edit(start(), "the quokka way").ingest(&sandbox);
    edit(edit(start(), ""), "the wombat way").ingest(&sandbox);
    fs::remove_dir_all(sandbox.home.join(".claude")).unwrap();
    sandbox.run(&["resume", "claude-code:s", "--restore"]);
    assert_eq!(read(&sandbox, PLAN), "the wombat way");
    assert_eq!(sandbox.found("quokka"), ["claude-code:s"]);
}

#[cfg(unix)]
#[test]
fn a_link_in_the_place_of_a_result_is_not_followed() {
    let sandbox = machine("ana");
    let session = reading(&sandbox, "test.log".into(), "");
    fs::remove_file(sandbox.home.join(OUTPUT)).unwrap();
    std::os::unix::fs::symlink(sandbox.write("notes", "quokka"), sandbox.home.join(OUTPUT))
        .unwrap();
    session.ingest(&sandbox);
    assert!(!exported(&sandbox).contains("quokka"));
}

#[test]
fn gemini_gets_its_subagent_and_its_result_back() {
    let sandbox = Sandbox::new();
    let output = ".gemini/tmp/shop/tool-outputs/session-s/run_0.txt";
    let notice = format!(
        "Output too large. For full output see: {}",
        sandbox.write(output, "FAILED quokka").display()
    );
    let result = json!([{"functionResponse": {"response": {"output": notice}}}]);
    let call = json!({"id": "m", "type": "gemini", "content": "", "toolCalls": [{"id": "c", "name": "run", "args": {}, "result": result}]});
    let chat =
        |id: &str, turn| format!("{}\n{turn}\n", json!({"sessionId": id, "projectHash": "0"}));
    sandbox.write(".gemini/tmp/shop/chats/session-2026-12-01T10-00-s.jsonl", chat("s", call));
    let subagent = ".gemini/tmp/shop/chats/s/helper.jsonl";
    sandbox.write(
        subagent,
        chat("helper", json!({"id": "n", "type": "gemini", "content": "the wombat test"})),
    );
    sandbox.run(&["ingest"]);
    fs::remove_dir_all(sandbox.home.join(".gemini")).unwrap();
    sandbox.run(&["resume", "gemini-cli:s", "--restore"]);
    assert_eq!(read(&sandbox, output), "FAILED quokka");
    assert!(read(&sandbox, subagent).contains("wombat"));
}

#[test]
fn a_codex_fork_that_survived_points_into_its_restored_parent() {
    // One secret is longer than its mark, and one is shorter.
    for secret in ["hunter2hunter2hunter2hunter2", "Zq7x9w"] {
        let sandbox = Sandbox::new();
        let line = |ordinal: u32, kind: &str, payload| {
            format!("{}\n", json!({"ordinal": ordinal, "type": kind, "payload": payload}))
        };
        let said = |ordinal, text: &str| {
            line(
                ordinal,
                "response_item",
                json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}),
            )
        };
        let name =
            |id: &str| format!(".codex/sessions/2026/12/01/rollout-2026-12-01T10-00-00-{id}.jsonl");
        let (mut parent, mut forks) =
            (line(0, "session_meta", json!({"id": "parent", "cwd": "/home/dev/shop"})), Vec::new());
        for ordinal in [1, 2] {
            parent += &said(ordinal, &format!("try postgres://shop:{secret}@db/shop{ordinal}"));
            let base = json!({"thread_id": "parent", "end_ordinal_exclusive": ordinal + 1, "end_byte_offset": parent.len()});
            let header = json!({"id": format!("fork{ordinal}"), "forked_from_id": "parent", "history_base": base});
            sandbox
                .write(name(&format!("fork{ordinal}")), line(ordinal + 1, "session_meta", header));
            forks.push((ordinal as usize + 1, parent.len()));
        }
        let file = sandbox.write(name("parent"), parent + &said(3, "and then"));
        sandbox.run(&["ingest"]);
        fs::remove_file(&file).unwrap();
        sandbox.run(&["resume", "codex:parent", "--restore"]);
        let restored = fs::read_to_string(file).unwrap();
        assert!(!restored.contains(secret));
        assert!(
            restored.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok())
        );
        for (lines, offset) in forks {
            assert_eq!(
                restored.split_inclusive('\n').take(lines).map(str::len).sum::<usize>(),
                offset
            );
        }
    }
}

#[test]
fn reading_the_rest_of_a_result_that_was_kept_out_is_kept_out() {
    for (command, excluded_first) in [
        ("keepwell memory list", true),
        ("cat ../client/a.py", true),
        ("cat ../client/a.py", false),
    ] {
        let sandbox = Sandbox::new();
        let (shop, client) = (sandbox.repository("shop", None), sandbox.repository("client", None));
        let exclude = || sandbox.run(&["exclude", client.to_str().unwrap()]);
        let saved = sandbox.write(OUTPUT, "the numbat figures");
        let preview = format!("Output too large. Full output saved to: {}\n", saved.display());
        let start = || {
            Transcript::new("s", &shop, 2).prompt("Look").call(
                "Bash",
                json!({"command": command}),
                Ok(&preview),
            )
        };
        excluded_first.then(exclude);
        start().ingest(&sandbox);
        start()
            .call("Read", json!({"file_path": saved}), Ok("1 the numbat figures"))
            .call("Read", json!({"file_path": "notes.txt"}), Ok("the wombat notes"))
            .ingest(&sandbox);
        (!excluded_first).then(exclude);
        let export = exported(&sandbox);
        assert!(!export.contains("numbat") && export.contains("wombat"), "{command}: {export}");
    }
}
