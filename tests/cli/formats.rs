//! What format 1 stored opens whole. The files in `tests/data/format-1` are never made anew.

use std::fs;
use std::path::Path;

use crate::history::strings;
use crate::sandbox::Sandbox;

const SESSION: &str = "claude-code:5f2c91ab-7d04-4e6b-9a31-0c8be2f41d77";

/// Copies a fixture, unpacked, to `path` in the sandbox, and gives where that is.
pub(crate) fn place(sandbox: &Sandbox, name: &str, path: &str) -> String {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/format-1").join(name);
    let mut bytes = fs::read(file).unwrap();
    if name.ends_with(".zst") {
        bytes = zstd::decode_all(&bytes[..]).unwrap();
    }
    sandbox.write(path, bytes).display().to_string()
}

pub(crate) fn assert_whole(sandbox: &Sandbox) {
    let stats = sandbox.json(&["stats"]);
    assert_eq!([&stats["sessions"], &stats["requests"]], [3, 11]);
    let tokens = ["input", "output", "cache_read", "cache_write"].map(|it| &stats["tokens"][it]);
    assert_eq!(tokens, [9420, 1991, 194_100, 8500]);
    assert_eq!(sandbox.found("charged twice")[0], SESSION);

    let memories = sandbox.json(&["memory", "list", "--all", "--all-projects"])["results"].take();
    let mut texts = strings(&memories, "text");
    texts.sort_unstable();
    assert_eq!(texts, ["Always pnpm, never npm", "Staging listens on port 8443"]);
    let port = &sandbox.found("staging port")[0];
    assert!(sandbox.run(&["memory", "history", port]).contains("8080"));
    assert!(sandbox.run(&["task", "list", "--all-projects"]).contains("Rotate the signing key"));
    assert!(sandbox.run(&["graph", "relations"]).contains("checkout"));

    let restored = sandbox.json(&["resume", SESSION, "--restore"])["restored"].take();
    let restored = fs::read_to_string(restored[0].as_str().unwrap()).unwrap();
    assert!(restored.starts_with(include_str!("../../example/double-charge.jsonl")));
}

#[test]
fn a_store_and_its_settings() {
    let sandbox = Sandbox::new();
    place(&sandbox, "keepwell.db.zst", ".keepwell/keepwell.db");
    place(&sandbox, "config.toml", ".keepwell/config.toml");
    assert_whole(&sandbox);
    assert_eq!(sandbox.json(&["config", "get", "briefing.tokens"]), 800);
}

#[test]
fn an_index_gains_the_stems_of_other_languages() {
    let sandbox = Sandbox::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/format-1/indexed");
    place(&sandbox, "indexed/keepwell.db.zst", ".keepwell/keepwell.db");
    for file in fs::read_dir(folder.join("words")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        place(&sandbox, &format!("indexed/words/{name}"), &format!(".keepwell/index/words/{name}"));
    }
    for _ in 0..2 {
        assert_eq!(sandbox.recalled("Rechnung"), ["Die Rechnungen werden nicht gedruckt"]);
        assert_eq!(sandbox.recalled("миграция"), ["Миграции запускаются только вручную"]);
        sandbox.run(&["ingest"]);
    }
}

#[test]
fn a_store_is_backed_up_before_it_is_migrated_and_that_backup_restores() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    place(&sandbox, "keepwell.db.zst", ".keepwell/keepwell.db");
    assert_eq!(sandbox.json(&["doctor"])["ok"], true);
    let [backup] = &sandbox.backups()[..] else { panic!("{:?}", sandbox.backups()) };
    assert_eq!(keepwell_store::Snapshot::open(backup).unwrap().format(), 1);
    other.run(&["sessions"]);
    other.run(&["restore", backup.to_str().unwrap(), "--yes"]);
    assert_whole(&other);
}

#[test]
fn an_export() {
    let sandbox = Sandbox::new();
    sandbox.run(&["import", &place(&sandbox, "export.jsonl", "export.jsonl"), "--yes"]);
    assert_whole(&sandbox);
}

#[test]
fn a_remote() {
    let sandbox = Sandbox::new();
    place(&sandbox, "config.toml", ".keepwell/config.toml");
    let url = format!("sqlite:{}", place(&sandbox, "remote.db.zst", "remote.db"));
    sandbox.run(&["remote", "migrate", &url]);
    sandbox.run(&["sync", &url, "--archive"]);
    assert_whole(&sandbox);
}

/// Format 1 wrote this store in `/tmp/dev`. It took two clones of a template for one project, and a
/// Windows folder and a deleted worktree for projects of their own.
#[test]
fn what_was_filed_wrongly_is_refiled() {
    let sandbox = Sandbox::new();
    let store = place(&sandbox, "misfiled.db.zst", ".keepwell/keepwell.db");
    let store = rusqlite::Connection::open(store).unwrap();
    store.pragma_update(None, "foreign_keys", false).unwrap();
    let paths =
        ["projects.id", "folders.path", "folders.project", "sessions.project", "sessions.cwd"];
    for (table, column) in paths.map(|it| it.split_once('.').unwrap()) {
        let moved = format!("UPDATE {table} SET {column} = replace({column}, '/tmp/dev', ?)");
        store.execute(&moved, [sandbox.home.to_str()]).unwrap();
    }
    drop(store);
    sandbox.repository("starter", None);
    for name in ["shop", "blog"] {
        sandbox.git("", &["clone", "-q", "starter", name]);
        sandbox.git(name, &["remote", "set-url", "origin", &format!("git@example.com:me/{name}")]);
    }

    sandbox.run(&["ingest"]);
    for name in ["shop", "blog"] {
        assert_eq!(sandbox.found_in(name, "prices"), [format!("claude-code:{name}")]);
        assert_eq!(sandbox.found_in(name, "deploy").len(), 1);
    }
    assert_eq!(sandbox.found_in("shop", "quokka"), ["claude-code:tree"]);
    let projects = sandbox.json(&["sql", "SELECT count(DISTINCT project) FROM sessions"]);
    assert_eq!(projects["rows"][0][0], 3);
}
