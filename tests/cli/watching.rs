//! The watcher, and its service under a stand-in for systemd.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::history::{append, prompt};
use crate::sandbox::{Sandbox, succeeds};

const UNIT: &str = ".config/systemd/user/keepwell.service";

/// Waits for something that the watcher does by itself. The limit only ends a test that has failed.
#[track_caller]
fn eventually(mut happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(began.elapsed() < Duration::from_secs(90), "it never happened");
        std::thread::sleep(Duration::from_millis(100));
    }
}

impl Sandbox {
    /// How many turns are archived. Listing sessions never ingests.
    fn archived(&self) -> u64 {
        let sessions = self.json(&["sessions", "--all-projects"]);
        sessions["results"].as_array().unwrap().iter().map(|it| it["turns"].as_u64().unwrap()).sum()
    }

    fn watcher_check(&self) -> Value {
        let report = self.command("", &["doctor", "--json"]).output().unwrap().stdout;
        let report: Value = serde_json::from_slice(&report).unwrap();
        let mut checks = report["checks"].as_array().unwrap().iter();
        checks.find(|check| check["name"] == "watcher").unwrap().clone()
    }

    /// Keepwell, able to find no program but those in `bin`.
    fn managed(&self, args: &[&str]) -> Command {
        let mut command = self.command("", args);
        command.env("PATH", self.home.join("bin"));
        command
    }
}

#[test]
fn it_follows_folders_that_appear_grow_and_are_made_anew() {
    let sandbox = Sandbox::new();
    let watcher = sandbox.json(&["start"]);
    assert_eq!(sandbox.json(&["start"]), watcher);
    assert!(sandbox.error(&["ingest", "--watch"]).contains("running already"));
    eventually(|| sandbox.home.join(".keepwell/ingested").exists());

    let transcript = sandbox.transcript("a", prompt("/shop", "one"));
    eventually(|| sandbox.archived() == 1);
    append(&transcript, prompt("/shop", "two"));
    eventually(|| sandbox.archived() == 2);
    fs::remove_dir_all(sandbox.home.join(".claude")).unwrap();
    let transcript = sandbox.transcript("b", prompt("/shop", "three"));
    eventually(|| sandbox.archived() == 3);
    append(&transcript, prompt("/shop", "four"));
    eventually(|| sandbox.archived() == 4);

    assert_eq!(sandbox.watcher_check()["verdict"], "pass");
    assert_eq!(sandbox.json(&["stop"])["stopped"], watcher);
    assert_eq!(sandbox.run(&["stop"]), "No watcher was running.\n");
}

#[test]
fn it_outlives_a_bad_setting_and_takes_up_a_good_one() {
    let sandbox = Sandbox::new();
    sandbox.write("elsewhere/projects/p/a.jsonl", prompt("/shop", "one"));
    sandbox.write(".keepwell/config.toml", "roots.claude-code = ['~/gone']");
    assert!(sandbox.error(&["start"]).contains("there is no folder"));
    sandbox.write(".keepwell/config.toml", "");
    sandbox.run(&["start"]);
    eventually(|| sandbox.home.join(".keepwell/ingested").exists());

    let failure = sandbox.home.join(".keepwell/failures/watch.json");
    sandbox.write(".keepwell/config.toml", "editors = ['vim']");
    eventually(|| fs::read_to_string(&failure).is_ok_and(|failure| failure.contains("vim")));
    sandbox.write(".keepwell/config.toml", "roots.claude-code = ['~/elsewhere']");
    let is_over = |text: String| serde_json::from_str::<Value>(&text).unwrap()["over"] == true;
    eventually(|| sandbox.archived() == 1 && fs::read_to_string(&failure).is_ok_and(is_over));
    sandbox.run(&["stop"]);
}

#[test]
fn it_hands_over_to_a_new_binary_but_not_to_a_broken_one() {
    let sandbox = Sandbox::new();
    let real = env!("CARGO_BIN_EXE_keepwell");
    sandbox.script("new", &format!("echo \"$$ $*\" >> \"$HOME/calls\"; exec '{real}' \"$@\""));
    sandbox.script("broken", "echo >> \"$HOME/tried\"; exit 1");
    let point_at =
        |target: &str| succeeds(sandbox.program("ln", "bin").args(["-sf", target, "keepwell"]));
    point_at(real);
    let mut start = sandbox.program(sandbox.home.join("bin/keepwell"), "");
    let watcher: Value = serde_json::from_str(&succeeds(start.args(["start", "--json"]))).unwrap();
    eventually(|| sandbox.home.join(".keepwell/ingested").exists());

    point_at("broken");
    eventually(|| sandbox.home.join("tried").exists());
    point_at("new");
    let handover = format!("{} ingest --watch", watcher["pid"]);
    eventually(|| {
        fs::read_to_string(sandbox.home.join("calls")).is_ok_and(|it| it.contains(&handover))
    });
    sandbox.transcript("a", prompt("/shop", "one"));
    eventually(|| sandbox.archived() == 1);
    assert_eq!(sandbox.json(&["stop"])["stopped"]["pid"], watcher["pid"]);
}

#[test]
fn the_service_is_previewed_installed_and_removed() {
    let sandbox = Sandbox::new();
    sandbox.script("systemctl", "echo \"$*\" >> \"$HOME/calls\"");
    let (unit, calls) = (sandbox.home.join(UNIT), sandbox.home.join("calls"));
    assert!(
        succeeds(&mut sandbox.managed(&["service", "install", "--dry-run"])).contains("ExecStart=")
    );
    assert!(!sandbox.managed(&["service", "install"]).output().unwrap().status.success());
    assert!(!unit.exists() && !calls.exists());

    let mut install = sandbox.managed(&["service", "install", "--yes"]);
    install
        .env("CODEX_HOME", "/my codex")
        .env("KEEPWELL_EXCLUDE", "secret-project")
        .env("API_KEY", "hush");
    assert!(succeeds(&mut install).contains("loginctl enable-linger"));
    let written = fs::read_to_string(&unit).unwrap();
    for expected in [r#""ingest" "--watch""#, r#""CODEX_HOME=/my codex""#, "EXCLUDE=secret-project"]
    {
        assert!(written.contains(expected), "{written}");
    }
    assert!(!written.contains("hush"));
    assert_eq!(sandbox.watcher_check()["verdict"], "warn");

    succeeds(&mut sandbox.managed(&["service", "uninstall", "--yes"]));
    assert!(!unit.exists());
    assert_eq!(fs::read_to_string(sandbox.home.join(".keepwell/service.bak")).unwrap(), written);
    assert_eq!(
        fs::read_to_string(calls).unwrap(),
        "--user daemon-reload\n--user enable keepwell.service\n--user restart keepwell.service\n\
         --user disable --now keepwell.service\n--user daemon-reload\n"
    );
}

#[test]
fn a_manager_that_refuses_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    sandbox.script("systemctl", "echo 'Failed to connect to bus' >&2; exit 1");
    let output = sandbox.managed(&["service", "install", "--yes"]).output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("Failed to connect to bus"));
    assert!(!sandbox.home.join(UNIT).exists());
}
