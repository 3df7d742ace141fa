//! What Keepwell survives: kills, crowds, full and read-only disks, and input past its limits.

use std::io::{Seek, SeekFrom, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fastrand::Rng;
use keepwell_core::{Caller, Draft};
use serde_json::{Value, json};

use crate::formats;
use crate::history::{answer, append, prompt, strings};
use crate::memory::Shop;
use crate::sandbox::{Sandbox, succeeds};

const SHOP: &str = "/work/shop";

/// How many kills must land in each of six kinds of work.
const KILLS: usize = 34;

/// How many prompts a made-up session has.
const PROMPTS: usize = 40;

/// A word that nothing else has.
fn word(number: usize) -> String {
    let mut random = Rng::with_seed(number as u64);
    (0..14).map(|_| random.lowercase()).collect()
}

fn note(number: usize) -> String {
    [0, 1, 2, 3].map(|part| word(1_000_000 + number * 4 + part)).join(" ")
}

impl Sandbox {
    fn add_session(&self, number: usize) {
        let turn = |n| {
            prompt(SHOP, &format!("{} step {n} {}", word(number), "padding ".repeat(200)))
                + &answer(SHOP, &format!("m{number}-{n}"), "ok", 1)
        };
        self.transcript(&format!("s{number}"), (0..PROMPTS).map(turn).collect::<String>());
    }

    /// Asserts that the archive has these first sessions, each whole, once, and found by search.
    fn assert_sessions(&self, count: usize) {
        let sessions = self.json(&["sessions", "--all"])["results"].take();
        let shapes: Vec<_> = sessions
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["turns"], it["epoch"]]))
            .collect();
        assert_eq!(shapes, vec![json!([2 * PROMPTS, 1]); count]);
        assert_eq!(self.json(&["stats"])["tokens"]["output"], count * PROMPTS);
        for number in (0..count).rev().step_by(count / 4 + 1) {
            assert_eq!(self.found(&word(number)), [format!("claude-code:s{number}")]);
        }
    }

    fn notes(&self) -> Vec<String> {
        let mut notes =
            strings(&self.json(&["memory", "list", "--all", "--all-projects"])["results"], "text");
        notes.sort_unstable();
        notes
    }

    fn assert_healthy(&self) {
        assert_eq!(self.json(&["doctor"])["ok"], true);
    }
}

fn notes(numbers: impl IntoIterator<Item = usize>) -> Vec<String> {
    let mut notes: Vec<_> = numbers.into_iter().map(note).collect();
    notes.sort_unstable();
    notes
}

/// Kills commands at random moments, until enough have died of it.
struct Killer {
    random: Rng,
    /// About how long the command takes. It is learned on the way, so the machine's speed is no matter.
    span: Duration,
    landed: usize,
}

impl Killer {
    fn new() -> Self {
        Self { random: Rng::with_seed(1), span: Duration::from_secs(600), landed: 0 }
    }

    fn is_done(&self) -> bool {
        self.landed >= KILLS
    }

    /// Runs a command, and says whether it had answered by the time that it ended.
    fn run(&mut self, command: &mut Command) -> bool {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (began, delay) = (Instant::now(), self.span.mul_f64(self.random.f64()));
        while began.elapsed() < delay && child.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_micros(300));
        }
        child.kill().unwrap();
        let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
        if status.signal() == Some(9) {
            (self.landed, self.span) = (self.landed + 1, self.span.mul_f64(1.05));
        } else {
            assert!(status.success(), "{command:?}: {}", String::from_utf8_lossy(&stderr));
            self.span = began.elapsed().mul_f64(1.1);
        }
        !stdout.is_empty()
    }
}

#[test]
#[ignore = "slow"]
fn kills_during_ingest() {
    let (sandbox, mut killer, mut sessions) = (Sandbox::new(), Killer::new(), 0);
    while !killer.is_done() {
        sandbox.add_session(sessions);
        sessions += 1;
        killer.run(&mut sandbox.command("", &["ingest"]));
    }
    sandbox.run(&["ingest"]);
    sandbox.assert_sessions(sessions);
    sandbox.assert_healthy();
}

#[test]
#[ignore = "slow"]
fn kills_during_indexing() {
    let (sandbox, mut killer) = (Sandbox::new(), Killer::new());
    (0..3).for_each(|number| sandbox.add_session(number));
    sandbox.run(&["ingest"]);
    while !killer.is_done() {
        fs::remove_dir_all(sandbox.home.join(".keepwell/index")).unwrap();
        killer.run(&mut sandbox.command("", &["ingest"]));
        assert_eq!(sandbox.found(&word(1)), ["claude-code:s1"]);
        sandbox.run(&["ingest"]);
    }
    sandbox.assert_sessions(3);
    sandbox.assert_healthy();
}

#[test]
#[ignore = "slow"]
fn kills_during_saves() {
    let (sandbox, mut killer, mut acknowledged) = (Sandbox::new(), Killer::new(), Vec::new());
    for number in 0.. {
        if killer.run(&mut sandbox.command("", &["remember", &note(number), "--json"])) {
            acknowledged.push(note(number));
        }
        if killer.is_done() {
            break;
        }
    }
    let saved = sandbox.notes();
    assert!(saved.is_sorted_by(|a, b| a < b), "a note is there twice");
    for text in &acknowledged {
        assert!(saved.contains(text));
        assert_eq!(sandbox.found(text).len(), 1);
    }
    sandbox.assert_healthy();
}

#[test]
#[ignore = "slow"]
fn kills_during_migration() {
    let mut killer = Killer::new();
    while !killer.is_done() {
        let sandbox = Sandbox::new();
        killer.run(&mut sandbox.command("", &["sessions"]));
        sandbox.run(&["remember", &note(0)]);
        assert_eq!(sandbox.notes(), notes([0]));
    }
}

#[test]
#[ignore = "slow"]
fn kills_during_the_migration_of_format_1() {
    let mut killer = Killer::new();
    while !killer.is_done() {
        let sandbox = Sandbox::new();
        formats::place(&sandbox, "keepwell.db.zst", ".keepwell/keepwell.db");
        // A second kill hits whatever the first left to clear up.
        for _ in 0..2 {
            killer.run(&mut sandbox.command("", &["sessions"]));
        }
        formats::assert_whole(&sandbox);
        assert_eq!(sandbox.backups().len(), 1);
        sandbox.assert_healthy();
    }
}

#[test]
#[ignore = "slow"]
fn kills_during_repairs() {
    let (sandbox, mut killer) = (Sandbox::new(), Killer::new());
    sandbox.add_session(0);
    sandbox.run(&["ingest"]);
    fs::remove_dir_all(sandbox.home.join(".claude")).unwrap();
    let mut rounds = 0;
    while !killer.is_done() {
        sandbox.run(&["remember", &note(rounds)]);
        rounds += 1;
        sandbox.damage(|file| file[..100].fill(0));
        killer.run(&mut sandbox.command("", &["doctor", "--fix"]));
        sandbox.run(&["doctor", "--fix"]);
        assert_eq!(sandbox.notes(), notes(0..rounds));
    }
    sandbox.assert_sessions(1);
}

#[test]
#[ignore = "slow"]
fn kills_during_restores() {
    let (sandbox, mut killer) = (Sandbox::new(), Killer::new());
    sandbox.add_session(0);
    sandbox.run(&["ingest"]);
    sandbox.run(&["remember", &note(0)]);
    let backup = sandbox.json(&["backup"])["path"].take();
    while !killer.is_done() {
        sandbox.run(&["remember", &note(1)]);
        let restored = killer.run(
            &mut sandbox
                .command("", &["restore", backup.as_str().unwrap(), "--rewind", "--yes", "--json"]),
        );
        let now = sandbox.notes();
        assert!(now == notes([0]) || (now == notes([0, 1]) && !restored), "{now:?}");
        assert_eq!(sandbox.found(&note(1)).len(), now.len() - 1);
    }
    sandbox.assert_sessions(1);
    sandbox.assert_healthy();
}

#[test]
#[ignore = "slow"]
fn kills_during_sync() {
    let ([laptop, desktop], mut killer, mut rounds) =
        ([(); 2].map(|()| Sandbox::new()), Killer::new(), 0);
    let url = format!("sqlite:{}", laptop.home.join("remote.db").display());
    for machine in [&laptop, &desktop] {
        // A sync in the background would do the work first.
        machine.run(&["config", "set", "sync.manual", "true"]);
        machine.run(&["use", &url, "--yes"]);
    }
    while !killer.is_done() {
        laptop.add_session(rounds);
        laptop.run(&["ingest"]);
        laptop.run(&["remember", &note(rounds)]);
        rounds += 1;
        for machine in [&laptop, &desktop] {
            killer.run(&mut machine.command("", &["sync", "--archive"]));
        }
    }
    for machine in [&laptop, &desktop] {
        machine.run(&["sync", "--archive"]);
        machine.assert_sessions(rounds);
        assert_eq!(machine.notes(), notes(0..rounds));
        machine.assert_healthy();
    }
}

#[test]
fn sixteen_processes_at_once_see_no_error_and_lose_no_write() {
    const ROUNDS: usize = 2;
    let sandbox = Sandbox::new();
    let work = |number: usize| {
        let mut steps: [&dyn Fn(); 3] = [
            &|| {
                sandbox.add_session(number);
                sandbox.run(&["ingest"]);
            },
            &|| {
                let saved = sandbox.json(&["remember", &note(number)]);
                assert_eq!(json!(sandbox.found(&note(number))), json!([saved["id"]]));
            },
            &|| drop(sandbox.found("padding")),
        ];
        steps.rotate_left(number % 3);
        steps.iter().for_each(|step| step());
    };
    thread::scope(|scope| {
        for process in 0..16 {
            scope.spawn(move || (0..ROUNDS).for_each(|round| work(round * 16 + process)));
        }
    });
    sandbox.assert_sessions(16 * ROUNDS);
    assert_eq!(sandbox.notes(), notes(0..16 * ROUNDS));
    sandbox.assert_healthy();
}

/// A program that is starting has a copy of each file that its parent has open, locked ones too.
#[test]
fn the_index_is_written_while_other_threads_start_programs() {
    const NOTES: usize = 20;
    let shop = Shop::new();
    // Looking through so many folders keeps it starting for a long while.
    let far_path = "/none:".repeat(10_000) + "/bin:/usr/bin";
    thread::scope(|scope| {
        let saving = scope.spawn(|| {
            let keepwell = shop.open();
            let place = keepwell.place(&shop.0.home).unwrap();
            for number in 0..NOTES {
                let draft = Draft::saying(note(number));
                keepwell.remember(&place, &Caller::default(), draft).unwrap();
                keepwell.index().update(&|_| {}).unwrap();
            }
        });
        while !saving.is_finished() {
            succeeds(shop.0.program("true", "").env("PATH", &far_path));
        }
    });
    assert_eq!(shop.0.notes(), notes(0..NOTES));
    shop.0.assert_healthy();
}

#[test]
fn a_deleted_or_corrupt_index_mends_itself() {
    let sandbox = Sandbox::new();
    sandbox.add_session(0);
    sandbox.run(&["ingest"]);
    let index = sandbox.home.join(".keepwell/index");
    let harms: [fn(&std::path::Path); 3] = [
        |file| fs::remove_file(file).unwrap(),
        |file| fs::write(file, "").unwrap(),
        |file| {
            fs::write(file, fs::read(file).unwrap().iter().map(|byte| !byte).collect::<Vec<_>>())
                .unwrap()
        },
    ];
    for (round, harm) in harms.into_iter().enumerate() {
        for kind in ["json", "term", "idx", "fast"] {
            let files =
                walkdir::WalkDir::new(&index).into_iter().flatten().map(|it| it.into_path());
            let files: Vec<_> =
                files.filter(|file| file.extension().is_some_and(|it| it == kind)).collect();
            assert!(!files.is_empty(), "no .{kind} file in round {round}");
            files.iter().for_each(|file| harm(file));
            assert_eq!(sandbox.found(&word(0)), ["claude-code:s0"]);
            sandbox.run(&["ingest"]);
        }
    }
    sandbox.assert_healthy();
}

/// A sandbox whose Keepwell home is a small disk of its own. Mounting takes a namespace, so the first
/// call runs the calling test again inside one, and gives nothing.
fn on_own_disk() -> Option<Sandbox> {
    const INSIDE: &str = "KEEPWELL_TEST_IN_NAMESPACE";
    if env::var_os(INSIDE).is_none() {
        let mut again = Command::new("unshare");
        again.args(["--map-root-user", "--mount"]).arg(env::current_exe().unwrap());
        again.args(["--ignored", "--nocapture", "--exact", thread::current().name().unwrap()]);
        assert!(succeeds(again.env(INSIDE, "1")).contains("1 passed"));
        return None;
    }
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.home.join(".keepwell")).unwrap();
    mount(&sandbox, &["-t", "tmpfs", "-o", "size=16m,mode=700", "none"]);
    Some(sandbox)
}

fn mount(sandbox: &Sandbox, args: &[&str]) {
    succeeds(sandbox.program("mount", "").args(args).arg(".keepwell"));
}

/// Whether a command succeeds. If it does not, it must say `cause`.
fn succeeds_or_says(sandbox: &Sandbox, args: &[&str], cause: &[&str]) -> bool {
    let output = sandbox.command("", args).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).to_lowercase();
    let is_clear = output.status.code() == Some(1) && cause.iter().any(|it| said.contains(it));
    assert!(output.status.success() || is_clear, "{args:?}: {said}");
    output.status.success()
}

#[test]
#[ignore = "needs root or user namespaces"]
fn a_full_disk_is_named_and_loses_nothing() {
    let Some(sandbox) = on_own_disk() else { return };
    let (ballast, full) = (sandbox.home.join(".keepwell/ballast"), ["full", "no space"]);
    let (mut saved, mut failures) = (Vec::new(), 0);
    sandbox.run(&["ingest"]);
    // With more room each time, the work gets further before it fails.
    for (round, room) in [0, 20, 40, 70, 100, 150, 200, 300, 400, 600].into_iter().enumerate() {
        fs::write(&ballast, vec![1; 16 << 20]).unwrap_err();
        let file = fs::OpenOptions::new().write(true).open(&ballast).unwrap();
        file.set_len(file.metadata().unwrap().len() - (room << 10)).unwrap();
        sandbox.add_session(round);
        failures += usize::from(!succeeds_or_says(&sandbox, &["ingest"], &full));
        if succeeds_or_says(&sandbox, &["remember", &note(round)], &full) {
            saved.push(note(round));
        }
        sandbox.run(&["hook", "session-start", "--client", "claude-code"]);
    }
    assert!(failures >= 3, "the disk was full only {failures} times");
    fs::remove_file(ballast).unwrap();
    sandbox.run(&["ingest"]);
    sandbox.assert_sessions(10);
    assert!(saved.iter().all(|text| sandbox.notes().contains(text)));
    sandbox.assert_healthy();
}

#[test]
#[ignore = "needs root or user namespaces"]
fn a_read_only_home_is_named_and_can_still_be_read() {
    let Some(sandbox) = on_own_disk() else { return };
    sandbox.add_session(0);
    sandbox.run(&["ingest"]);
    sandbox.run(&["remember", &note(0)]);
    sandbox.add_session(1);

    mount(&sandbox, &["-o", "remount,ro"]);
    for args in [&["ingest"][..], &["remember", &note(1)], &["config", "set", "author", "me"]] {
        assert!(!succeeds_or_says(&sandbox, args, &["read-only"]));
    }
    sandbox.run(&["hook", "session-start", "--client", "claude-code"]);
    sandbox.assert_sessions(1);
    assert_eq!(sandbox.notes(), notes([0]));

    mount(&sandbox, &["-o", "remount,rw"]);
    sandbox.run(&["ingest"]);
    sandbox.assert_sessions(2);
    sandbox.assert_healthy();
}

#[test]
#[ignore = "needs Linux's prlimit"]
fn input_past_the_limits_is_refused_under_a_memory_cap() {
    let sandbox = Sandbox::new();
    let capped = |args: &[&str], input: &str| {
        let mut command = sandbox.program("prlimit", "");
        // An import holds a line until it passes the limit; all else measures it first.
        let cap = if args[0] == "import" { "--data=700000000" } else { "--data=200000000" };
        command.args([cap, env!("CARGO_BIN_EXE_keepwell"), "--json"]).args(args);
        command
            .env("RAYON_NUM_THREADS", "2")
            .stdin(fs::File::open(sandbox.home.join(input)).unwrap());
        let Output { status, stdout, stderr } = command.output().unwrap();
        let said = String::from_utf8_lossy(&stderr).into_owned();
        assert!(matches!(status.code(), Some(0 | 1)), "{:?}: {status}: {said}", args[0]);
        (serde_json::from_slice(&stdout).unwrap_or(Value::Null), said)
    };
    let deep = format!("{}{}\n", "{\"a\":[".repeat(500_000), "]}".repeat(500_000));
    sandbox.write("deep.json", &deep);
    // It is sparse, and takes no room.
    let huge = sandbox.transcript("huge", prompt(SHOP, "before") + "{");
    let mut file = fs::OpenOptions::new().write(true).open(&huge).unwrap();
    file.seek(SeekFrom::End(1_000_000_000)).unwrap();
    writeln!(file).unwrap();
    append(&huge, deep.clone() + &prompt(SHOP, "after"));
    let huge = huge.to_str().unwrap();

    let (ingested, _) = capped(&["ingest"], "deep.json");
    assert!(strings(&ingested["problems"], "kind").contains(&"oversized".into()));
    assert_eq!(sandbox.turns("huge"), ["before", "after"]);
    for input in ["deep.json", huge] {
        capped(&["hook", "prompt", "--client", "claude-code"], input);
        assert!(capped(&["remember", "-"], input).1.contains("16"));
        assert!(capped(&["import", input, "--yes"], input).1.contains("error"));
    }
    assert!(capped(&["search", &"word ".repeat(20_000)], huge).1.contains("4000"));
    assert!(capped(&["sql", "SELECT zeroblob(900000000) || 'a'"], huge).1.contains("error"));
    sandbox.write(".keepwell/config.toml", format!("a = {}", "[".repeat(1_000_000)));
    assert!(capped(&["status"], huge).1.contains("config.toml"));
}
