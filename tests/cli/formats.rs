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

fn assert_whole(sandbox: &Sandbox) {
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
