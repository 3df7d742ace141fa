//! Mending, updating and uninstalling.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::*;
use keepwell_providers::mock::{Mock, Reply};
use keepwell_providers::releases::Releases;
use keepwell_providers::sha256;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, succeeds};

const SESSION: &str = include_str!("../../example/double-charge.jsonl");
const OTHER: &str = include_str!("../../example/slow-build.jsonl");

/// A binary of version 9.0.0, which notes how it was called.
const NEWER: &str = "#!/bin/sh\necho \"$@\" >> \"$HOME/calls\"\necho keepwell 9.0.0\n";

fn verdict(sandbox: &Sandbox, args: &[&str], name: &str) -> Value {
    let output = sandbox.command("", &[&["doctor", "--json"], args].concat()).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut checks = report["checks"].as_array().unwrap().iter();
    checks.find(|check| check["name"] == name).unwrap()["verdict"].clone()
}

#[cfg(unix)]
#[test]
fn doctor_mends_permissions_and_the_index() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = Sandbox::new();
    sandbox.write(".claude/projects/p/one.jsonl", SESSION);
    sandbox.run(&["ingest"]);
    let home = sandbox.home.join(".keepwell");
    fs::set_permissions(home.join("keepwell.db"), PermissionsExt::from_mode(0o644)).unwrap();
    for file in walkdir::WalkDir::new(home.join("index")).into_iter().flatten() {
        if file.path().extension().is_some_and(|it| it == "idx") {
            fs::write(file.path(), "rubbish").unwrap();
        }
    }
    assert_eq!(
        [verdict(&sandbox, &[], "permissions"), verdict(&sandbox, &[], "index")],
        ["warn", "fail"]
    );

    assert_eq!(sandbox.json(&["doctor", "--fix"])["fixed"], json!(["permissions", "index"]));
    assert_eq!(
        [verdict(&sandbox, &[], "permissions"), verdict(&sandbox, &[], "index")],
        ["pass", "pass"]
    );
}

/// The public key that `seed` gives, and its signature of `text`, as minisign writes them.
fn signed_by(seed: u8, text: &str) -> (String, String) {
    let pair = Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap();
    let spelled = |bytes: &[u8]| BASE64_STANDARD.encode([b"Ed12345678", bytes].concat());
    let signature = pair.sign(text.as_bytes());
    let comment = BASE64_STANDARD.encode(pair.sign(&[signature.as_ref(), b"v9"].concat()));
    let signature = spelled(signature.as_ref());
    let file = format!("untrusted comment: -\n{signature}\ntrusted comment: v9\n{comment}\n");
    (spelled(pair.public_key().as_ref()), file)
}

const PUBLISHER: u8 = 1;

fn releases(binary: &'static str, listed: &str) -> Mock {
    releases_by(PUBLISHER, binary, listed)
}

/// A server with the version 9.0.0 on the channel stable, and an old one on beta.
fn releases_by(signer: u8, binary: &'static str, listed: &str) -> Mock {
    let sums = format!(
        "{}  other\r\n{} *{}\r\n",
        sha256(b""),
        sha256(listed.as_bytes()),
        Releases::binary_name()
    );
    Mock::new(move |request| match request.path.as_str() {
        "/stable/VERSION" => Reply::bytes("9.0.0\n"),
        "/beta/VERSION" => Reply::bytes("0.0.1"),
        "/v9.0.0/SHA256SUMS" => Reply::bytes(sums.clone()),
        "/v9.0.0/SHA256SUMS.minisig" => Reply::bytes(signed_by(signer, &sums).1),
        path if path == format!("/v9.0.0/{}", Releases::binary_name()) => Reply::bytes(binary),
        _ => Reply::bytes("").status(404),
    })
}

/// A copy of the binary, as if it had been downloaded.
fn downloaded(sandbox: &Sandbox) -> PathBuf {
    installed(sandbox, "my tools/bin")
}

fn installed(sandbox: &Sandbox, folder: &str) -> PathBuf {
    let binary = sandbox.home.join(folder).join("keepwell");
    fs::create_dir_all(binary.parent().unwrap()).unwrap();
    // Were this process to write it, a child of another test could hold it open, and it would not run.
    succeeds(sandbox.program("cp", "").arg(env!("CARGO_BIN_EXE_keepwell")).arg(&binary));
    binary
}

fn update(sandbox: &Sandbox, binary: &Path, url: &str, args: &[&str]) -> Result<Value, String> {
    let mut command = sandbox.program(binary, "");
    let output = command
        .env("KEEPWELL_UPDATE_URL", url)
        .env("KEEPWELL_UPDATE_KEY", signed_by(PUBLISHER, "").0)
        .args(["update", "--json"])
        .args(args)
        .output()
        .unwrap();
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
    answer["error"]["message"].as_str().map_or(Ok(answer.clone()), |it| Err(it.into()))
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix programs")]
fn an_update_backs_up_replaces_and_migrates() {
    let (sandbox, server) = (Sandbox::new(), releases(NEWER, NEWER));
    let binary = downloaded(&sandbox);
    sandbox.run(&["remember", "Deploys go out on Tuesdays"]);

    let checked = update(&sandbox, &binary, server.url(), &["--check"]).unwrap();
    assert_eq!((&checked["release"]["newer"], &checked["updated"]), (&json!(true), &Value::Null));
    let older = update(&sandbox, &binary, server.url(), &["--channel", "beta"]).unwrap();
    assert_eq!((&older["release"]["newer"], &older["updated"]), (&json!(false), &Value::Null));
    assert_eq!(server.requests().len(), 2);

    let updated = update(&sandbox, &binary, server.url(), &[]).unwrap();
    assert_eq!(fs::read_to_string(&binary).unwrap(), NEWER);
    assert_eq!(binary.parent().unwrap().read_dir().unwrap().count(), 1);
    let calls = fs::read_to_string(sandbox.home.join("calls")).unwrap();
    assert_eq!(calls, format!("--version\nstatus --home {}/.keepwell\n", sandbox.home.display()));
    sandbox.run(&["restore", updated["updated"]["backup"].as_str().unwrap(), "--yes"]);
    assert!(sandbox.run(&["memory", "list"]).contains("Tuesdays"));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix programs")]
fn a_bad_update_changes_nothing() {
    const MISLABELLED: &str = "#!/bin/sh\necho keepwell 8.0.0\n";
    let sandbox = Sandbox::new();
    let binary = downloaded(&sandbox);
    let size = binary.metadata().unwrap().len();
    for (url, expected) in [
        (releases(NEWER, "another").url(), "does not match its checksum"),
        (releases_by(PUBLISHER + 1, NEWER, NEWER).url(), "is not signed by update.key"),
        (releases("no program", "no program").url(), "does not run here"),
        (releases(MISLABELLED, MISLABELLED).url(), "8.0.0\", not 9.0.0"),
        (Mock::answering([Reply::bytes("<html>")]).url(), "holds no version"),
        ("http://releases.invalid", "must be an https:// address"),
        ("", "no release address is set"),
    ] {
        let error = update(&sandbox, &binary, url, &[]).unwrap_err();
        assert!(error.contains(expected), "{error}");
        assert_eq!(binary.metadata().unwrap().len(), size);
        assert_eq!(binary.parent().unwrap().read_dir().unwrap().count(), 1);
    }

    sandbox.write(
        "my tools/.crates.toml",
        "[v1]\n\"keepwell 0.1.0 (path+file:///k)\" = [\"keepwell\"]",
    );
    assert!(update(&sandbox, &binary, "", &[]).unwrap_err().contains("cargo install --locked"));
    sandbox.write("my tools/.crates.toml", "");
    sandbox
        .write("my tools/CACHEDIR.TAG", "# This file is a cache directory tag created by cargo.");
    assert!(update(&sandbox, &binary, "", &[]).unwrap_err().contains("git pull"));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix programs")]
fn a_package_in_a_cache_is_wired_by_a_copy_that_follows_its_upgrades() {
    let sandbox = Sandbox::new();
    let binary = installed(&sandbox, ".npm/_npx/1f/node_modules/keepwell-linux-x64");
    let run = |args: &[&str]| succeeds(sandbox.program(&binary, "").args(args));
    let (copy, init) = (
        sandbox.home.join(".keepwell/bin/keepwell"),
        ["init", "--no-models", "--client", "claude-code"],
    );
    run(&[&init[..], &["--dry-run"]].concat());
    assert!(!copy.exists());
    run(&[&init[..], &["--yes"]].concat());
    let settings = fs::read_to_string(sandbox.home.join(".claude/settings.json")).unwrap();
    assert!(settings.contains(copy.to_str().unwrap()) && !settings.contains("_npx"), "{settings}");
    assert!(update(&sandbox, &binary, "", &[]).unwrap_err().contains("npm install"));
    assert!(update(&sandbox, &copy, "", &[]).unwrap_err().contains("update that package"));

    for (version, is_replaced) in [("99.0.0", false), ("0.0.1", true)] {
        fs::remove_file(&copy).unwrap();
        sandbox.write(".keepwell/bin/keepwell", version);
        sandbox.write(".keepwell/bin/VERSION", version);
        run(&["status"]);
        assert_eq!(fs::read(&copy).unwrap() != version.as_bytes(), is_replaced);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix programs")]
fn a_binary_in_a_folder_named_by_its_version_is_wired_by_a_copy() {
    let sandbox = Sandbox::new();
    let binary = installed(&sandbox, ".local/share/mise/installs/keepwell/0.1.0/bin");
    succeeds(sandbox.program(&binary, "").args(["clients", "install", "claude-code", "--yes"]));
    let settings = fs::read_to_string(sandbox.home.join(".claude/settings.json")).unwrap();
    assert!(
        settings.contains(".keepwell/bin/keepwell") && !settings.contains("mise"),
        "{settings}"
    );
    assert!(update(&sandbox, &binary, "", &[]).unwrap_err().contains("mise or asdf"));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix programs")]
fn status_tells_of_a_client_that_is_wired_to_a_binary_that_is_gone() {
    let sandbox = Sandbox::new();
    let binary = downloaded(&sandbox);
    let run = |args: &[&str]| succeeds(sandbox.program(&binary, "").args(args));
    run(&["clients", "install", "claude-code", "--yes"]);
    assert!(!run(&["status"]).contains("is wired"));
    fs::remove_file(&binary).unwrap();
    assert!(sandbox.run(&["status"]).contains("`keepwell clients install claude-code` fixes"));
}

#[test]
fn uninstalling_goes_only_as_far_as_it_is_told() {
    let sandbox = Sandbox::new();
    let settings = sandbox.write(".claude/settings.json", "{ \"model\": \"opus\" }\n");
    let deleted = sandbox.write(".claude/projects/p/one.jsonl", SESSION);
    sandbox.write(".claude/projects/p/two.jsonl", OTHER);
    sandbox.run(&["init", "--yes", "--no-models", "--client", "claude-code"]);
    sandbox.run(&["backup"]);
    fs::remove_file(deleted).unwrap();

    let preview = sandbox.json(&["uninstall", "--everything", "--dry-run"]);
    assert_eq!(preview["loss"], json!({"sessions": 2, "only_here": 1, "memories": 0}));
    assert!(
        sandbox.error(&["uninstall", "--everything"]).contains("At least 1 session is no longer")
    );
    assert!(fs::read_to_string(&settings).unwrap().contains("keepwell"));

    sandbox.run(&["uninstall", "--yes"]);
    assert_eq!(fs::read_to_string(&settings).unwrap(), "{ \"model\": \"opus\" }\n");
    assert_eq!(sandbox.json(&["stats"])["sessions"], 2);

    sandbox.run(&["config", "set", "remote", "postgres://ann@db.invalid/keepwell"]);
    sandbox.write(
        ".keepwell/remotes.json",
        r#"{"postgres://ann@db.invalid/keepwell": {"password": "hunter2"}}"#,
    );
    sandbox.run(&["uninstall", "--credentials", "--yes"]);
    assert_eq!(sandbox.files_holding("hunter2"), [] as [PathBuf; 0]);
    assert_eq!(sandbox.json(&["config", "get", "remote"]), Value::Null);
    assert_eq!(sandbox.json(&["stats"])["sessions"], 2);

    assert_eq!(sandbox.json(&["uninstall", "--everything", "--yes"])["left"], json!([]));
    assert!(
        !sandbox.home.join(".keepwell").exists()
            && !sandbox.home.join(".keepwell-backups").exists()
    );
}

#[test]
fn uninstalling_spares_other_files_in_the_home() {
    let sandbox = Sandbox::new();
    let thesis = sandbox.write("documents/thesis.tex", "years of work");
    sandbox.run(&["--home", "documents", "remember", "Deploys go out on Tuesdays"]);
    sandbox.run(&["--home", "documents", "uninstall", "--everything", "--yes"]);
    let left: Vec<_> =
        thesis.parent().unwrap().read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    assert_eq!(left, [thesis]);
}

#[test]
fn completions_and_manual_pages_cover_the_commands() {
    let sandbox = Sandbox::new();
    let mut ask = sandbox.command("", &["--", "keepwell", "rememb"]);
    assert!(succeeds(ask.env("_KEEPWELL_COMPLETE", "fish")).starts_with("remember\t"));
    sandbox.run(&["man", "pages"]);
    assert!(
        fs::read_to_string(sandbox.home.join("pages/keepwell-search.1")).unwrap().contains("deep")
    );
}
