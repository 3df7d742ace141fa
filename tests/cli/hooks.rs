//! Hooks, called as a client calls them. Whatever happens, they exit with 0.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use keepwell_store::private::Lock;
use serde_json::{Value, json};

use crate::history::{answer, prompt};
use crate::memory::Shop;
use crate::sandbox::Sandbox;

impl Sandbox {
    /// What `keepwell ARGS` prints for `input`. Any worker that it starts has finished by then.
    pub(crate) fn feed(&self, args: &[&str], input: &[u8]) -> String {
        let mut command = self.command("", args);
        // With no other `claude` for a worker to find than one that a test has made.
        command
            .env("TMPDIR", &self.home)
            .env("PATH", format!("{}/bin:/usr/bin:/bin", self.home.display()));
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        // A hook may well stop reading.
        let _ = child.stdin.take().unwrap().write_all(input);
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(0), "{args:?}: {output:?}");
        self.await_worker();
        String::from_utf8(output.stdout).unwrap()
    }

    /// Whether a worker is running or is about to.
    pub(crate) fn is_working(&self) -> bool {
        let file = |name| self.home.join(".keepwell").join(name);
        file("worker.wanted").exists() || Lock::is_held(&file("worker.lock")).unwrap_or(false)
    }

    pub(crate) fn await_worker(&self) {
        for _ in 0..3_000 {
            if !self.is_working() {
                return;
            }
            thread::sleep(Duration::from_millis(20));
        }
        panic!("the worker never finished");
    }
}

impl Shop {
    /// The answer to Claude Code's hook in the session `s`; null if there is none.
    pub(crate) fn hook(&self, event: &str, fields: Value) -> Value {
        let mut input = json!({"session_id": "s", "cwd": self.0.home.join("shop")});
        input.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let printed =
            self.0.feed(&["hook", event, "--client", "claude-code"], input.to_string().as_bytes());
        if printed.is_empty() { Value::Null } else { serde_json::from_str(&printed).unwrap() }
    }

    /// What that hook gives the model.
    pub(crate) fn told(&self, event: &str, fields: Value) -> String {
        self.hook(event, fields)["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .unwrap_or_default()
            .into()
    }

    pub(crate) fn banner(&self, event: &str, fields: Value) -> String {
        self.hook(event, fields)["systemMessage"].as_str().unwrap_or_default().into()
    }

    /// The warnings that four prompts of one session give.
    fn warnings(&self) -> Vec<String> {
        let banners = (0..4).map(|_| self.banner("prompt", json!({"prompt": "go on"})));
        banners.filter(|banner| !banner.is_empty()).collect()
    }
}

#[test]
fn bad_arguments_and_bad_input_print_nothing_and_are_reported_once() {
    let shop = Shop::new();
    let good = ["hook", "prompt", "--client", "codex"];
    for input in [&b""[..], b"[]", b"{\"cwd\": 7}", b"\xff\x00{", &vec![b'['; 9_000_000]] {
        assert_eq!(shop.0.feed(&good, input), "");
    }
    for args in
        [&["hook"][..], &["--json", "hook", "promt"], &["hook", "stop", "--client", "emacs"]]
    {
        assert_eq!(shop.0.feed(args, b"{}"), "");
    }

    let warning = shop.banner("session-start", json!({}));
    assert!(warning.contains("emacs") && warning.contains("1 more"), "{warning}");
    let doctor = shop.run(&["doctor"]);
    assert!(doctor.contains("emacs") && doctor.contains("over 8000000 bytes"), "{doctor}");
    assert_eq!(shop.banner("session-start", json!({"session_id": "next"})), "");
}

#[test]
fn a_corrupt_store_gives_one_warning_a_session() {
    let shop = Shop::new();
    shop.0.write(".keepwell/keepwell.db", "not a database, nor anything like one");
    let [warning] = &shop.warnings()[..] else { panic!("not one warning") };
    assert!(warning.contains("damaged") && warning.contains("keepwell doctor"), "{warning}");
    assert!(shop.banner("session-start", json!({"session_id": "next"})).contains("damaged"));
    assert_eq!(shop.banner("prompt", json!({"session_id": "next"})), "");
    assert_eq!(shop.hook("stop", json!({})), Value::Null);
}

#[test]
fn a_locked_store_gives_one_warning_and_is_still_read() {
    let shop = Shop::new();
    shop.save(&["Stripe webhooks can arrive twice."]);
    let writer = rusqlite::Connection::open(shop.0.home.join(".keepwell/keepwell.db")).unwrap();
    writer.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let [warning] = &shop.warnings()[..] else { panic!("not one warning") };
    assert!(warning.contains("locked"), "{warning}");
    assert!(shop.told("prompt", json!({"prompt": "handle Stripe webhooks"})).contains("twice"));
}

#[test]
fn a_home_that_cannot_be_written_gives_one_warning() {
    // Permissions would not stop root, but a file in the folder's place stops anyone.
    let shop = Shop::new();
    shop.0.write(".keepwell", "");
    assert_eq!(shop.warnings().len(), 1);
}

#[test]
fn a_client_without_banners_has_its_model_pass_a_warning_on() {
    let sandbox = Sandbox::new();
    sandbox.write(".keepwell/config.toml", "exlcude = []");
    let said = sandbox.feed(&["hook", "session-start", "--client", "copilot"], b"{}");
    assert!(said.contains("Tell the user") && said.contains("exlcude"), "{said}");
}

#[test]
fn stop_archives_the_transcript_and_says_nothing() {
    let shop = Shop::new();
    // In a config folder that no ingest would look in.
    let transcript = shop
        .0
        .write("work/projects/p/s.jsonl", prompt(shop.0.home.join("shop"), "the zeppelin plan"));
    assert_eq!(shop.hook("stop", json!({"transcript_path": transcript})), Value::Null);
    assert_eq!(shop.0.found("zeppelin"), ["claude-code:s"]);
    assert_eq!(shop.hook("session-end", json!({"transcript_path": "/gone/s.jsonl"})), Value::Null);
    assert_eq!(shop.banner("session-start", json!({})), "");
}

#[test]
fn a_turn_archives_its_own_transcript_and_the_end_of_the_session_every_other() {
    let shop = Shop::new();
    shop.run(&["ingest"]);
    shop.0.write(".claude/projects/other/o.jsonl", prompt("/elsewhere", "the quokka plan"));
    shop.0
        .write(".claude/projects/p/s/subagents/agent-a.jsonl", prompt("/work", "a zeppelin part"));
    let own = shop.0.write(".claude/projects/p/s.jsonl", prompt("/work", "the zeppelin plan"));
    shop.hook("stop", json!({"transcript_path": own}));
    assert_eq!((shop.0.found("zeppelin").len(), shop.0.found("quokka").len()), (2, 0));
    shop.hook("session-end", json!({"transcript_path": own}));
    assert_eq!(shop.0.found("quokka"), ["claude-code:o"]);
}

#[test]
fn session_start_has_every_editor_archived_in_the_background() {
    let shop = Shop::new();
    shop.0.transcript("old", prompt("/elsewhere", "hello"));
    shop.hook("session-start", json!({}));
    assert_eq!(shop.0.turns("claude-code:old"), ["hello"]);
}

#[test]
fn nothing_of_an_excluded_project_is_stored_or_served() {
    let shop = Shop::new();
    shop.save(&["Deploy the zeppelin by hand.", "--scope", "global", "--kind", "preference"]);
    shop.run(&["config", "set", "hooks.nudge", "true"]);
    shop.run(&["exclude", "."]);
    let transcript = shop
        .0
        .transcript("hushed", prompt(shop.0.home.join("shop"), "the marzipan merger").repeat(12));

    assert_eq!(shop.hook("session-start", json!({})), Value::Null);
    assert_eq!(shop.hook("prompt", json!({"prompt": "deploy the zeppelin"})), Value::Null);
    for event in ["stop", "pre-compact", "session-end"] {
        let input = json!({"cwd": null, "session_id": "hushed", "transcript_path": transcript});
        assert_eq!(shop.hook(event, input), Value::Null);
    }
    assert_eq!(shop.0.json(&["sessions"])["meta"]["total"], 0);
    assert!(shop.0.files_holding("marzipan").is_empty());
    assert!(fs::read_dir(shop.0.home.join(".keepwell/injected")).is_err());
}

#[test]
fn the_nudge_is_off_until_asked_for_and_then_comes_once() {
    let shop = Shop::new();
    let cwd = shop.0.home.join("shop");
    let turns = (0..6)
        .map(|n| prompt(&cwd, &format!("step {n}")) + &answer(&cwd, &format!("m{n}"), "done", 1));
    let stop = json!({"transcript_path": shop.0.transcript("s", turns.collect::<String>())});
    assert_eq!(shop.hook("stop", stop.clone()), Value::Null);
    shop.run(&["config", "set", "hooks.nudge", "true"]);
    assert_eq!(shop.hook("stop", stop.clone())["decision"], "block");
    assert_eq!(shop.hook("stop", stop), Value::Null);
}

#[test]
fn the_banner_can_be_muted_and_the_status_line_counts() {
    let shop = Shop::new();
    shop.save(&["Use pnpm.", "--kind", "convention"]);
    assert!(shop.banner("session-start", json!({})).starts_with("Keepwell loaded 1 rule ("));
    let input = json!({"session_id": "s", "cwd": shop.0.home.join("shop")}).to_string();
    assert_eq!(shop.0.feed(&["statusline"], input.as_bytes()), "Keepwell: 1 memory · 1 injected\n");
    shop.run(&["config", "set", "hooks.banner", "false"]);
    assert_eq!(shop.banner("session-start", json!({})), "");
}

#[test]
fn a_transcript_outside_every_root_is_archived_even_if_the_hook_cannot_do_it() {
    let shop = Shop::new();
    shop.0.write("named/projects/p/other.jsonl", "");
    shop.0.write(".keepwell/config.toml", "[roots]\nclaude-code = ['~/named']");
    let long = answer("/shop", "m", "done", 1) + &"\n".repeat(9 << 20);
    for (id, rest) in [("small", ""), ("large", &long)] {
        let transcript =
            shop.0.write(format!("work/projects/p/{id}.jsonl"), prompt("/shop", id) + rest);
        assert_eq!(shop.hook("stop", json!({"transcript_path": transcript})), Value::Null);
        assert_eq!(shop.0.turns(&format!("claude-code:{id}"))[0], id);
    }
    assert_eq!(fs::read_dir(shop.0.home.join(".keepwell/paused")).unwrap().count(), 0);
}

#[test]
fn a_failure_is_shown_once_even_if_a_success_came_first() {
    let shop = Shop::new();
    shop.0.write(".keepwell/config.toml", "[roots]\ncodex = ['~/unmounted']");
    shop.hook("stop", json!({}));
    shop.0.write("unmounted/here", "");
    shop.hook("stop", json!({}));
    assert!(!shop.run(&["doctor"]).contains("last failed"));
    let warning = shop.banner("session-start", json!({}));
    assert!(
        warning.contains("ingest failed")
            && warning.contains("unmounted")
            && warning.contains("over now"),
        "{warning}"
    );
    assert_eq!(shop.banner("session-start", json!({"session_id": "next"})), "");
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix programs")]
fn a_session_that_ends_is_captured_by_the_worker_and_a_failure_is_told() {
    let shop = Shop::new();
    let cwd = shop.0.home.join("shop");
    // A client that is not logged in.
    shop.0.script("claude", "/bin/cat >/dev/null; echo 'Please run /login'; exit 1");
    shop.run(&["capture", "enable"]);
    let turns =
        prompt(&cwd, &"We keep money in cents. ".repeat(30)) + &answer(&cwd, "m", "Noted.", 1);
    let paused = json!({"transcript_path": shop.0.transcript("s", turns)});

    shop.hook("stop", paused.clone());
    let status = shop.json(&["capture", "status"]);
    assert_eq!(
        (&status["waiting"], &status["error"]),
        (&json!(1), &Value::Null),
        "it waits until idle"
    );
    shop.hook("session-end", paused);
    assert!(shop.banner("session-start", json!({"session_id": "next"})).contains("/login"));
    assert_eq!(shop.json(&["capture", "status"])["waiting"], 1);
    let doctor = shop.run(&["doctor"]);
    assert_eq!(doctor.matches("Please run /login").count(), 1, "{doctor}");
    shop.open().home().record_fault("capture", "disk_failed", &"the disk is full").unwrap();
    let doctor = shop.run(&["doctor"]);
    assert!(doctor.contains("/login") && doctor.contains("the disk is full"), "{doctor}");
}

#[test]
fn what_hooks_serve_is_counted() {
    let shop = Shop::new();
    shop.save(&["Stripe webhooks can arrive twice."]);
    shop.hook("session-start", json!({}));
    for _ in 0..2 {
        shop.hook("prompt", json!({"session_id": "t", "prompt": "Stripe webhooks"}));
    }
    let served = &shop.json(&["stats", "memory"])["served"];
    assert_eq!([&served["hook briefing"]["times"], &served["hook prompt"]["times"]], [1, 1]);
}
