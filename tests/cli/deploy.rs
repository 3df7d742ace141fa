//! `remote deploy`, with stand-ins for docker and podman that write down what they are told.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use keepwell_providers::mock::{Mock, Reply};

use crate::sandbox::{Sandbox, succeeds};

/// Puts a shell script first on the sandbox's only path.
fn engine(sandbox: &Sandbox, name: &str, script: &str) {
    let text =
        sandbox.write("script", format!("#!/bin/sh\necho \"$*\" >> \"$HOME/said\"\n{script}"));
    // Copied by another process, so that no thread of this one has it open when it is run.
    succeeds(sandbox.program("install", "").arg("-D").arg(text).arg(format!("bin/{name}")));
}

fn deploy(sandbox: &Sandbox, args: &[&str]) -> Command {
    sandbox.write("said", "");
    let mut command = sandbox.command("", &[&["remote", "deploy"], args].concat());
    command.env("PATH", sandbox.home.join("bin"));
    command
}

fn said(sandbox: &Sandbox) -> Vec<String> {
    let said = fs::read_to_string(sandbox.home.join("said")).unwrap();
    said.replace(sandbox.home.to_str().unwrap(), "~").lines().map(Into::into).collect()
}

fn complaint(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_database_is_started_on_loopback_and_stopped_with_its_data_kept() {
    let sandbox = Sandbox::new();
    engine(&sandbox, "docker", "echo 'Cannot connect to the Docker daemon' >&2; exit 1");
    engine(&sandbox, "podman", "echo my-keepwell-clickhouse");
    // What an empty ClickHouse answers to a greeting.
    let server = Mock::answering([Reply::bytes([0; 10])]);
    let port = server.url().rsplit(':').next().unwrap();
    let up = ["--local", "clickhouse", "--port", port];

    let printed = succeeds(&mut deploy(&sandbox, &up));
    let url = format!("clickhouse+http://keepwell@127.0.0.1:{port}/keepwell");
    assert!(printed.ends_with(&format!("keepwell use {url}\n")), "{printed}");
    let (list, run) = (
        "ps --all --format={{.Names}}",
        format!(
            "run --detach --restart=unless-stopped --name=keepwell-clickhouse \
             --publish=127.0.0.1:{port}:8123 --volume=keepwell-clickhouse:/var/lib/clickhouse \
             --env-file=~/.keepwell/keepwell-clickhouse.env \
             docker.io/clickhouse/clickhouse-server:26.3"
        ),
    );
    assert_eq!(said(&sandbox), ["info", "info", list, &run]);
    assert_eq!(server.requests().len(), 1);
    let file = sandbox.home.join(".keepwell/keepwell-clickhouse.env");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let settings = fs::read_to_string(&file).unwrap();
    let password = settings.split_once("CLICKHOUSE_PASSWORD=").unwrap().1.trim();
    let saved = fs::read_to_string(sandbox.home.join(".keepwell/remotes.json")).unwrap();
    assert!(password.len() >= 24 && saved.contains(password) && saved.contains(&url));

    engine(&sandbox, "docker", "echo keepwell-clickhouse");
    succeeds(&mut deploy(&sandbox, &up));
    let [stop, remove] = ["stop keepwell-clickhouse", "rm keepwell-clickhouse"];
    assert_eq!(said(&sandbox), ["info", list, stop, remove, &run]);
    assert_eq!(fs::read_to_string(&file).unwrap(), settings, "the volume's password still holds");

    let printed = succeeds(&mut deploy(&sandbox, &["--down"]));
    assert!(printed.contains("`docker volume rm keepwell-clickhouse`"), "{printed}");
    assert_eq!(said(&sandbox), ["info", list, list, stop, remove]);
}

#[test]
fn an_engine_that_is_missing_or_fails_is_explained() {
    let sandbox = Sandbox::new();
    assert!(complaint(&mut deploy(&sandbox, &["--local"])).contains("needs docker or podman"));
    engine(&sandbox, "docker", "[ $1 != run ] || { echo 'port is taken' >&2; exit 125; }");
    let error = complaint(&mut deploy(&sandbox, &["--local"]));
    assert!(error.contains("`docker run` failed: port is taken"), "{error}");
    assert_eq!(
        said(&sandbox)[2],
        "run --detach --restart=unless-stopped --name=keepwell-postgres \
         --publish=127.0.0.1:5432:5432 --volume=keepwell-postgres:/var/lib/postgresql \
         --env-file=~/.keepwell/keepwell-postgres.env docker.io/pgvector/pgvector:pg18"
    );
}
