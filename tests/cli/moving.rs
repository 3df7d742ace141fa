//! Moving in from other tools, and out again.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::history::{answer, prompt, strings};
use crate::sandbox::{Sandbox, needs};

fn memories(sandbox: &Sandbox) -> Vec<String> {
    let list = sandbox.json(&["memory", "list", "--all", "--all-projects"]);
    let mut texts = strings(&list["results"], "text");
    texts.sort();
    texts
}

/// A line of the MCP memory server's file.
fn entity(name: &str, observation: &str) -> String {
    json!({"type": "entity", "name": name, "observations": [observation]}).to_string() + "\n"
}

fn changed_nothing(imported: &Value) -> bool {
    imported["updated"] == 0 && imported["added"].as_object().unwrap().values().all(|it| it == 0)
}

#[test]
fn a_file_that_cannot_be_imported_as_it_is_says_why() {
    let sandbox = Sandbox::new();
    sandbox.write("export.json", "[\n  {\"key\": \"a\"},\n]\n");
    assert!(sandbox.error(&["import", "export.json"]).contains("line 3"));

    sandbox.write("memory/MEMORY.md", b"# Prices\nCaf\xe9 prices use commas.\n");
    let output = sandbox.command("", &["import", "memory", "--yes"]).output().unwrap();
    assert!(String::from_utf8([output.stdout, output.stderr].concat()).unwrap().contains("UTF-8"));
    assert_eq!(sandbox.json(&["memory", "list", "--all-projects"])["meta"]["total"], 0);
}

#[test]
fn stores_on_the_machine_are_found_previewed_imported_and_taken_back() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run(&["import"]).contains("No other tool's store"));
    let package = ".npm/_npx/1f/node_modules/@modelcontextprotocol/server-memory";
    sandbox.write(format!("{package}/dist/memory.jsonl"), entity("money", "Prices are in cents"));
    sandbox.write(
        ".claude/projects/-work-shop/memory/tabs.md",
        "---\r\nname: tabs\r\ntype: feedback\r\n---\r\nIndent with tabs\r\n",
    );
    assert!(sandbox.run(&["import", "--dry-run"]).contains("Would import 2 memories, 1 entity"));
    assert!(sandbox.error(&["import"]).contains("--yes"));
    assert_eq!(memories(&sandbox), [""; 0]);
    sandbox.run(&["import", "--yes"]);
    assert_eq!(memories(&sandbox), ["Indent with tabs", "Prices are in cents"]);
    sandbox.run(&["import", "--undo", "--yes"]);
    assert_eq!(memories(&sandbox), [""; 0]);
}

#[test]
fn claude_codes_memory_files_stay_imported_once_that_is_chosen() {
    let sandbox = Sandbox::new();
    let after_saving = |name: &str, text: &str| {
        let file = format!("---\nname: {name}\ntype: feedback\n---\n{text}\n");
        sandbox.write(format!(".claude/projects/-work-shop/memory/{name}.md"), file);
        sandbox.write(".keepwell/worker.wanted", "");
        sandbox.run(&["worker"]);
        memories(&sandbox)
    };
    assert_eq!(after_saving("indent", "Indent with tabs"), [""; 0]);
    sandbox.run(&["import", "--follow", "--yes"]);
    assert_eq!(after_saving("indent", "Indent with two spaces"), ["Indent with two spaces"]);
    assert_eq!(after_saving("money", "Prices are in cents").len(), 2);

    sandbox.run(&["import", "--undo", "--yes"]);
    assert_eq!(after_saving("indent", "Indent with four spaces"), ["Indent with four spaces"]);
    sandbox.run(&["config", "set", "import.follow", "false"]);
    assert_eq!(after_saving("indent", "Do not indent"), ["Indent with four spaces"]);
}

#[test]
fn an_unrecognised_file_is_refused_with_what_was_expected() {
    let sandbox = Sandbox::new();
    for contents in [&b""[..], b"name,text\na,b\n", b"{\"a\": 1}\n", &[0xff, 0, 0x80, 1]] {
        sandbox.write("file", contents);
        let error = sandbox.error(&["import", "file", "--yes"]);
        assert!(error.contains("expected an export of Keepwell") && error.contains("Ghost"));
    }
    sandbox.write("file", b"SQLite format 3\0 and then rubbish");
    assert!(sandbox.error(&["import", "file", "--yes"]).contains("cannot read"));
}

#[test]
fn damaged_and_oversized_rows_are_counted_and_secrets_stay_out() {
    let sandbox = Sandbox::new();
    sandbox.run(&["config", "set", "redact.patterns", r"acme\d{8}"]);
    let lines = [
        "{\"type\":\"enti\n".to_owned(),
        "{\"type\":\"relation\",\"from\":\"door\"}\n".to_owned(),
        entity("essay", &"word ".repeat(4000)),
        entity("door", "The code is acme77310042"),
    ];
    sandbox.write("file", lines.concat());
    let problems = sandbox.json(&["import", "file", "--yes"])["problems"].take();
    assert_eq!(problems.as_array().unwrap().len(), 3, "{problems}");
    assert!(problems.to_string().contains("at most 16000 bytes"), "{problems}");
    assert_eq!(memories(&sandbox), ["The code is [REDACTED]"]);
    assert_eq!(sandbox.files_holding("acme773").len(), 0);
}

#[test]
fn files_saved_again_on_windows_import_the_same() {
    let origin = Sandbox::new();
    origin.run(&["remember", "Café バックアップ"]);
    for clean in [entity("backups", "Café バックアップ"), origin.run(&["export"])] {
        let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n"));
        let wide = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for contents in [saved.into_bytes(), wide] {
            let sandbox = Sandbox::new();
            sandbox.write("file", contents);
            assert_eq!(sandbox.json(&["import", "file", "--yes"])["problems"], json!([]));
            assert_eq!(memories(&sandbox), ["Café バックアップ"]);
        }
    }
}

#[test]
fn a_session_that_is_also_on_disk_counts_once_whichever_comes_first() {
    let row = |seq, role, text, tokens| {
        json!({"session_id": "claude-code:one", "seq": seq, "role": role, "text": text,
               "folder": "/work/shop", "output_tokens": tokens, "ts": "2026-03-01 09:00:00.000"})
    };
    let dump = format!("{}\n{}\n", row(0, "user", "fix the cart", 0), row(1, "assistant", "ok", 7));
    let (import, ingest) = (&["import", "dump", "--yes"][..], &["ingest"][..]);
    for steps in [[import, ingest], [ingest, import]] {
        let sandbox = Sandbox::new();
        sandbox.write("dump", &dump);
        let own = prompt("/work/shop", "fix the cart") + &answer("/work/shop", "m1", "ok", 9);
        sandbox.transcript("one", own);
        for step in steps {
            sandbox.run(step);
        }
        let stats = sandbox.json(&["stats"]);
        assert_eq!([&stats["sessions"], &stats["tokens"]["output"]], [1, 9], "{steps:?}");
        sandbox.run(&["import", "--undo", "--yes"]);
        assert_eq!(sandbox.turns("one"), ["fix the cart", "ok"]);
        sandbox.run(&["purge", "one", "--yes"]);
        assert_eq!(sandbox.json(import)["purged"], 1);
    }
}

#[test]
fn the_archive_is_exported_on_request_and_reads_back_the_same() {
    let (here, there) = (Sandbox::new(), Sandbox::new());
    let own = prompt("/work/shop", "the zebrafish merger") + &answer("/work/shop", "m1", "ok", 9);
    here.transcript("one", own);
    here.run(&["ingest"]);
    assert!(!here.run(&["export"]).contains("zebrafish"));
    let file = there.home.join("all.jsonl");
    here.run(&["export", "--archive", "--output", file.to_str().unwrap()]);
    there.run(&["import", "all.jsonl", "--yes"]);
    assert!(changed_nothing(&there.json(&["import", "all.jsonl", "--yes"])));
    assert_eq!(there.turns("one"), here.turns("one"));
    assert_eq!(there.json(&["stats"])["tokens"], here.json(&["stats"])["tokens"]);
    assert_eq!(there.found("zebrafish"), ["claude-code:one"]);
    assert_eq!(here.json(&["purge", "one", "--dry-run"])["still_held"]["exports"], json!([file]));
}

/// What a search for `phrase` shows, with the turns around each that it cites.
fn shown(sandbox: &Sandbox, phrase: &str) -> String {
    let results = sandbox.json(&["search", phrase, "--all-projects"])["results"].take();
    let cites = results.as_array().unwrap().iter().filter_map(|hit| hit["cite"].as_str());
    cites.map(|cite| sandbox.run(&["show", cite])).chain([results.to_string()]).collect()
}

/// The files of a folder, with their bytes.
fn contents(folder: &Path) -> Vec<(std::ffi::OsString, Vec<u8>)> {
    let files = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let mut files: Vec<_> =
        files.map(|it| (it.file_name(), fs::read(it.path()).unwrap())).collect();
    files.sort();
    files
}

#[test]
#[ignore = "needs the sample data"]
fn every_sample_store_imports_to_what_is_expected_twice() {
    // Memories, tasks, entities, relations and sessions: the rows that each store's `counts` has,
    // less the copies that a tool keeps of its own rows.
    let table = [
        ("claude-db", [12, 0, 0, 0, 0]),
        ("claude-db-0.12", [16, 1, 0, 0, 0]),
        ("claude-mem", [10, 0, 0, 0, 2]),
        ("ghost", [15, 3, 0, 1, 0]),
        ("mcp-memory", [9, 0, 8, 3, 0]),
        ("mementos", [13, 0, 2, 1, 0]),
        ("memhouse", [0, 0, 0, 0, 3]),
        ("neo4j-memory", [11, 0, 11, 3, 0]),
    ];
    let stores = needs("KEEPWELL_SHARED").join("peers/stores");
    assert_eq!(fs::read_dir(&stores).unwrap().count(), table.len());
    for (name, counts) in table {
        let (sandbox, files) = (Sandbox::new(), contents(&stores.join(name)));
        for (file, bytes) in &files {
            sandbox.write(Path::new("store").join(file), bytes);
        }
        let expected = fs::read(stores.join(name).join("expected.json")).unwrap();
        let expected: Value = serde_json::from_slice(&expected).unwrap();
        let texts = |field: &str| expected[field].as_array().into_iter().flatten();

        let [first, second] = [(); 2].map(|()| sandbox.json(&["import", "store", "--yes"]));
        let sorts = ["memories", "tasks", "entities", "relations", "sessions"];
        assert_eq!(sorts.map(|it| first["added"][it].as_u64().unwrap()), counts, "{name}");
        assert_eq!(first["problems"], json!([]), "{name}");
        assert!(changed_nothing(&second), "{name}: {second}");
        assert!(contents(&sandbox.home.join("store")) == files, "{name} was written to");

        let wanted = texts("also_find").chain(texts("only_in_older_epoch"));
        for phrase in wanted.chain([&expected["phrase"]]).filter_map(Value::as_str) {
            let found = shown(&sandbox, phrase);
            assert!(found.contains(phrase), "{name} lost {phrase:?}: {found}");
        }
        for phrase in texts("not_current").chain(texts("must_not_find")).filter_map(Value::as_str) {
            let (found, listed) = (shown(&sandbox, phrase), memories(&sandbox).concat());
            assert!(!found.contains(phrase) && !listed.contains(phrase), "{name}: {phrase:?}");
        }
        let export = sandbox.run(&["export"]);
        assert!(texts("not_current").all(|it| export.contains(it.as_str().unwrap())), "{name}");
    }
}

#[test]
#[ignore = "needs ClickHouse and the sample data"]
fn a_memhouse_server_imports_to_the_same_as_its_dump() {
    let dump = needs("KEEPWELL_SHARED").join("peers/stores/memhouse");
    let server = keepwell_remotes::rig::Server::start("clickhouse");
    let http = keepwell_providers::http::agent("localhost", std::time::Duration::from_secs(120));
    let execute = |sql: String| {
        let mut answer = http.post(server.url()).send(sql).unwrap();
        assert!(answer.status().is_success(), "{:?}", answer.body_mut().read_to_string());
    };
    execute("CREATE DATABASE mem".into());
    for (table, key) in [("sessions", ""), ("messages", ", seq"), ("tool_calls", ", seq, idx")] {
        let rows = fs::read_to_string(dump.join(format!("{table}.jsonl"))).unwrap();
        let rows = rows.replace('\\', r"\\").replace('\'', r"\'");
        execute(format!(
            "CREATE TABLE mem.default_{table} ENGINE = ReplacingMergeTree \
             ORDER BY (session_id, epoch{key}) AS SELECT * FROM format(JSONEachRow, '{rows}') \
             SETTINGS schema_inference_make_columns_nullable = 0"
        ));
    }

    let sandbox = Sandbox::new();
    let (login, host) = server.url().split_once('@').unwrap();
    let password = login.rsplit(':').next().unwrap();
    let settings = |password: &str| {
        let text = format!(
            "\u{feff}# memhouse\r\nexport MEMHOUSE_URL=http://{host}\r\nMEMHOUSE_USER=default\r\n\
             MEMHOUSE_PASSWORD='{password}'\r\n"
        );
        sandbox.write(".memhouse/env", text)
    };
    settings("hunter2");
    let refusal = sandbox.error(&["import", ".memhouse", "--yes"]);
    assert!(refusal.contains("refused the login") && !refusal.contains("hunter2"), "{refusal}");
    let url = format!("clickhouse+{}", server.url());
    let refusal = sandbox.error(&["import", &format!("{url}other"), "--yes"]);
    assert!(refusal.contains("no memhouse tables"), "{refusal}");

    settings(password);
    let imported = sandbox.json(&["import", ".memhouse", "--yes"]);
    assert_eq!((&imported["added"]["sessions"], &imported["problems"]), (&json!(3), &json!([])));
    assert!(shown(&sandbox, "Postgres 16").contains("The orders database now runs Postgres 16."));
    for same in [&url, dump.to_str().unwrap()] {
        let again = sandbox.json(&["import", same, "--yes"]);
        assert!(changed_nothing(&again) && !again.to_string().contains(password), "{again}");
    }
}

#[test]
fn a_markdown_list_imports_once_however_it_is_saved() {
    let clean = "# Shop\n\nMy notes.\n\n- Café prices\n  are in cents\n- Deploy on Tuesday\n- [ ] Rotate the key";
    let sandbox = Sandbox::new();
    sandbox.write("notes/shop.md", clean);
    let imported = sandbox.json(&["import", "notes", "--yes"]);
    assert_eq!([&imported["added"]["memories"], &imported["added"]["tasks"]], [2, 1]);
    assert_eq!(imported["remarks"][0], "Left out of shop.md: 1 passage outside its lists.");
    assert_eq!(memories(&sandbox), ["Café prices\nare in cents", "Deploy on Tuesday"]);

    let windows = format!("\u{feff}{}", clean.replace('\n', " \r\n"));
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for contents in [windows.into_bytes(), wide, clean.replace("- ", "• ").into_bytes()] {
        sandbox.write("NOTES.TXT", contents);
        assert!(changed_nothing(&sandbox.json(&["import", "NOTES.TXT", "--yes"])));
    }
    sandbox.write("notes/shop.md", clean.replace("[ ]", "[x]"));
    assert_eq!(sandbox.json(&["import", "notes", "--yes"])["updated"], 1);

    sandbox.write("latin.md", b"- Caf\xe9\n");
    assert!(sandbox.error(&["import", "latin.md", "--yes"]).contains("UTF-8"));
}

#[test]
fn records_in_one_array_import_and_the_readme_beside_them_does_not() {
    let sandbox = Sandbox::new();
    sandbox.write("store/README.md", "- Install it\n");
    sandbox.write("store/memory.json", format!("[\n{}]\n", entity("money", "Prices are in cents")));
    sandbox.run(&["import", "store", "--yes"]);
    assert_eq!(memories(&sandbox), ["Prices are in cents"]);
}
