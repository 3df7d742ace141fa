//! Damage to the store: it is never served, costs no more than it hit, and is repaired.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::history::{answer, prompt, tool_result};
use crate::sandbox::{Sandbox, succeeds};

const SHOP: &str = "/work/shop";
const NAMES: [&str; 3] = ["quokka", "wombat", "numbat"];
const PAGE_BYTES: usize = 16_384;

impl Sandbox {
    /// Changes the bytes of the store, which nobody has open.
    pub(crate) fn damage(&self, change: impl FnOnce(&mut Vec<u8>)) {
        let path = self.home.join(".keepwell/keepwell.db");
        let mut bytes = fs::read(&path).unwrap();
        change(&mut bytes);
        fs::write(path, bytes).unwrap();
    }

    /// Puts as many other bytes wherever the store has `text`.
    pub(crate) fn overwrite(&self, text: impl AsRef<[u8]>, by: impl AsRef<[u8]>) {
        self.damage(|file| {
            let places: Vec<_> = memchr::memmem::find_iter(file, &text).collect();
            assert_ne!(places.len(), 0);
            let by = by.as_ref();
            places.into_iter().for_each(|at| file[at..at + by.len()].copy_from_slice(by));
        });
    }

    /// What a command prints, whether or not it succeeds.
    fn output_of(&self, args: &[&str]) -> String {
        let output = self.command("", args).output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{args:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Every turn, heading, memory and line of an export that is served, each as one text.
    fn served(&self) -> BTreeSet<String> {
        let list = |args: &[&str], field: &str| -> Vec<Value> {
            let answer: Value =
                serde_json::from_str(&self.output_of(&[args, &["--json"]].concat())).unwrap();
            answer[field].as_array().cloned().unwrap_or_default()
        };
        let mut served = BTreeSet::new();
        for name in NAMES {
            let turns = list(&["show", name, "--all"], "turns").into_iter();
            let turns = turns.filter(|turn| turn["text"] != keepwell_store::DAMAGED);
            served.extend(turns.map(|turn| format!("turn of {name} {turn}")));
        }
        for memory in list(&["memory", "list", "--all", "--all-projects"], "results") {
            served.insert(format!("memory {} {} {}", memory["id"], memory["text"], memory["kind"]));
        }
        let sql = "SELECT 'heading', id, cwd, title, started FROM sessions
                   UNION ALL SELECT 'message', session, turn, role, text FROM messages
                   UNION ALL SELECT 'request', session, model, input, output FROM usage";
        served.extend(list(&["sql", sql], "rows").iter().map(Value::to_string));
        let export = self.output_of(&["export", "--archive"]);
        let is_said =
            |line: &&str| line.starts_with(r#"{"text""#) || line.starts_with(r#"{"revision""#);
        served.extend(export.lines().filter(is_said).map(|line| format!("export {line}")));
        served.retain(|it| !it.contains(keepwell_store::DAMAGED));
        served
    }

    fn copy(&self) -> Self {
        let copy = Self::new();
        succeeds(self.program("cp", "").args(["-a", "."]).arg(&copy.home));
        copy
    }

    fn repair(&self) -> Value {
        let mut report = self.json(&["doctor", "--fix"]);
        assert_eq!(report["fixed"][0], "store", "{report}");
        report["repair"].take()
    }
}

/// Three sessions, each with a packed turn that spans pages, and two memories.
fn archived() -> (Sandbox, Vec<PathBuf>) {
    let (sandbox, mut random) = (Sandbox::new(), Rng::with_seed(1));
    let files = NAMES.map(|name| {
        let output: Vec<_> = (0..3000).map(|_| format!("{:x}", random.u64(..1 << 48))).collect();
        let text = prompt(SHOP, "hello")
            + &prompt(SHOP, &format!("fix the {name} page"))
            + &tool_result(SHOP, &output.join(" "), json!({}))
            + &answer(SHOP, name, &format!("the {name} page is fixed"), 9);
        sandbox.transcript(name, text)
    });
    sandbox.run(&["remember", "deploys are on Tuesdays"]);
    sandbox.run(&["remember", "lunch is at noon"]);
    sandbox.run(&["ingest"]);
    (sandbox, files.into())
}

/// The same, which the editor has since deleted.
fn only_copy() -> Sandbox {
    let (sandbox, files) = archived();
    files.into_iter().for_each(|file| fs::remove_file(file).unwrap());
    sandbox
}

/// Some bytes from the middle of a blob of the first session.
fn piece_of(sandbox: &Sandbox, sql: &str) -> Vec<u8> {
    let store = rusqlite::Connection::open(sandbox.home.join(".keepwell/keepwell.db")).unwrap();
    let blob: Vec<u8> = store.query_row(sql, [], |row| row.get(0)).unwrap();
    blob[blob.len() / 2..][..16].to_vec()
}

const QUOKKA_CHUNK: &str = "SELECT frame FROM source_chunks c JOIN sources k ON k.num = c.source WHERE path LIKE '%quokka%'";
const QUOKKA_PACKED: &str = "SELECT packed FROM messages m JOIN sessions s ON s.num = m.session WHERE packed IS NOT NULL AND id LIKE '%quokka'";

#[test]
fn a_damaged_row_is_named_and_costs_nothing_else() {
    let sandbox = only_copy();
    sandbox.overwrite(piece_of(&sandbox, QUOKKA_PACKED), [0; 16]);
    sandbox.overwrite("lunch is at noon", "lunch is at nine");
    let report = sandbox.output_of(&["doctor"]);
    assert!(
        report.contains("claude-code:quokka: turn 3") && report.contains("a revision"),
        "{report}"
    );
    assert_eq!(
        sandbox.turns("quokka"),
        ["hello", "fix the quokka page", keepwell_store::DAMAGED, "the quokka page is fixed"]
    );
    assert_eq!(sandbox.memory_texts(), ["deploys are on Tuesdays"]);
    assert!(sandbox.run(&["context"]).contains("Tuesdays"));

    let exported = sandbox.json(&["export", "--archive", "--output", "all.jsonl"]);
    assert_eq!([&exported["sessions"], &exported["records"], &exported["excluded"]], [2, 1, 0]);
    assert!(exported["damaged"].to_string().contains("claude-code:quokka"));
    sandbox.run(&["ingest", "--full"]);
    assert_eq!(sandbox.found("quokka"), ["claude-code:quokka"]);
    sandbox.run(&["config", "set", "redact.patterns", "hello"]);
    sandbox.run(&["redact", "--again", "--yes"]);
    sandbox.run(&["purge", "numbat", "--yes"]);
    sandbox.run(&["config", "set", "sync.manual", "true"]);
    sandbox.run(&["use", &format!("sqlite:{}", sandbox.home.join("remote.db").display()), "--yes"]);
    assert!(sandbox.output_of(&["sync", "--json"]).contains("claude-code:quokka: it is damaged"));

    assert_eq!(sandbox.repair()["lost"].as_array().unwrap().len(), 2);
    assert_eq!(sandbox.turns("quokka").len(), 4);
    assert_eq!(sandbox.turns("wombat")[1], "fix the wombat page");
}

#[test]
fn one_flipped_bit_is_flipped_back_with_no_copy_at_all() {
    let sandbox = only_copy();
    let whole = sandbox.served();
    for sql in [QUOKKA_CHUNK, QUOKKA_PACKED] {
        let piece = piece_of(&sandbox, sql);
        sandbox.overwrite(&piece, [piece[0] ^ 4]);
    }
    sandbox.overwrite("fix the wombat", "gix the wombat");
    // The last is a prompt, and also its session's opening and what its outcome quotes.
    assert_eq!(sandbox.repair()["salvaged"]["corrected"], 5);
    assert_eq!(sandbox.served(), whole);
}

#[test]
fn a_repair_takes_what_is_lost_from_the_editors_file() {
    let (sandbox, _) = archived();
    let whole = sandbox.served();
    sandbox.overwrite(piece_of(&sandbox, QUOKKA_CHUNK), [0; 16]);
    sandbox.overwrite("fix the wombat", "xxxxxxxxxxxxxx");
    assert_eq!(sandbox.repair()["lost"], json!([]));
    assert_eq!(sandbox.served(), whole);
}

#[test]
fn a_repair_takes_a_turn_from_a_kept_source_that_stands_alone() {
    let sandbox = only_copy();
    // Taking words out leaves a session's source independent of its turns.
    sandbox.run(&["config", "set", "redact.patterns", "hello"]);
    sandbox.run(&["redact", "--again", "--yes"]);
    let whole = sandbox.served();
    sandbox.overwrite("fix the wombat page", "xxxxxxxxxxxxxx");
    let repair = sandbox.repair();
    assert_eq!([&repair["lost"], &repair["backups"]], [&json!([]); 2]);
    assert_eq!(sandbox.served(), whole);
}

#[test]
fn a_repair_takes_what_is_lost_from_the_remote_and_never_sends_a_hole_there() {
    let sandbox = only_copy();
    let (remote, away) = (sandbox.home.join("remote.db"), sandbox.home.join("away.db"));
    sandbox.run(&["config", "set", "sync.manual", "true"]);
    sandbox.run(&["use", &format!("sqlite:{}", remote.display()), "--yes"]);
    sandbox.run(&["sync"]);
    let whole = sandbox.served();
    sandbox.overwrite("fix the wombat", "xxxxxxxxxxxxxx");
    sandbox.overwrite("lunch is at noon", "xxxxxxxxxxxxxx");

    fs::rename(&remote, &away).unwrap();
    sandbox.output_of(&["doctor", "--fix"]);
    assert_eq!(sandbox.turns("wombat")[1], keepwell_store::DAMAGED);
    fs::rename(&away, &remote).unwrap();
    sandbox.output_of(&["sync"]);
    assert_eq!(sandbox.repair()["lost"], json!([]));
    assert_eq!(sandbox.served(), whole);
}

#[test]
fn a_repair_takes_an_old_turn_from_a_backup_and_keeps_the_new_ones() {
    let (sandbox, files) = archived();
    sandbox.run(&["backup"]);
    crate::history::append(&files[1], prompt(SHOP, "now its tests"));
    sandbox.run(&["ingest"]);
    files.into_iter().for_each(|file| fs::remove_file(file).unwrap());
    let whole = sandbox.served();
    sandbox.overwrite("fix the wombat", "xxxxxxxxxxxxxx");
    sandbox.overwrite(piece_of(&sandbox, QUOKKA_CHUNK), [0; 16]);
    assert_eq!(sandbox.repair()["lost"], json!([]));
    assert_eq!(sandbox.served(), whole);
}

#[test]
fn a_store_that_sqlite_cannot_open_is_salvaged() {
    let sandbox = only_copy();
    let (whole, host) = (sandbox.served(), sandbox.json(&["status"])["host"].take());
    sandbox.damage(|file| file[..PAGE_BYTES].fill(0xa5));
    assert!(sandbox.error(&["sessions"]).contains("doctor --fix"));
    assert!(fs::exists(sandbox.repair()["set_aside"].as_str().unwrap()).unwrap());
    assert_eq!(sandbox.served(), whole);
    assert_eq!(sandbox.json(&["status"])["host"], host);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix programs")]
fn what_is_only_in_the_log_is_salvaged_too() {
    let sandbox = only_copy();
    let keeping_the_log =
        rusqlite::Connection::open(sandbox.home.join(".keepwell/keepwell.db")).unwrap();
    keeping_the_log.execute_batch("SELECT count(*) FROM sessions").ok();
    sandbox.run(&["remember", "the kiln is fired on Fridays"]);
    let crashed = sandbox.copy();
    assert_ne!(crashed.home.join(".keepwell/keepwell.db-wal").metadata().unwrap().len(), 0);
    crashed.damage(|file| file.clear());
    crashed.repair();
    assert!(crashed.memory_texts().contains(&"the kiln is fired on Fridays".into()));
}

#[test]
fn a_file_that_ends_within_its_last_page_is_damaged_and_no_fault_of_the_disk() {
    let sandbox = only_copy();
    sandbox.run(&["backup"]);
    let whole = sandbox.served();
    sandbox.damage(|file| file.truncate(file.len() - PAGE_BYTES + 10));
    assert_eq!(sandbox.repair()["lost"], json!([]));
    assert_eq!(sandbox.served(), whole);
}

#[test]
fn turns_outlive_the_loss_of_their_heading() {
    let sandbox = only_copy();
    let turns = sandbox.turns("wombat");
    sandbox.overwrite("claude-code:wombat\x63laude-code", "claude-code:wombatxxxxxxxxxxx");
    sandbox.repair();
    assert_eq!(sandbox.turns("wombat"), turns);
}

/// Flips bits, wipes pages and cuts the file, at places that `seeds` pick.
fn damage_all_over(seeds: std::ops::Range<u64>) {
    let original = only_copy();
    original.run(&["backup"]);
    let whole = original.served();
    for seed in seeds {
        let (sandbox, mut random) = (original.copy(), Rng::with_seed(seed));
        let mut touched = Vec::new();
        sandbox.damage(|file| {
            let before = file.clone();
            match seed % 4 {
                0 => file.truncate(random.usize(..file.len())),
                1 => file[random.usize(..before.len() / PAGE_BYTES) * PAGE_BYTES..][..PAGE_BYTES]
                    .fill(0),
                _ => {
                    // Most of a small store is empty space, and bytes 60 to 63 say its format.
                    let used = |at: &usize| before[*at] != 0 && !(60..64).contains(at);
                    let used: Vec<_> = (0..file.len()).filter(used).collect();
                    for _ in 0..random.usize(1..12) {
                        let page = used[random.usize(..used.len())] / PAGE_BYTES;
                        let page = if random.bool() {
                            page
                        } else {
                            random.usize(..before.len() / PAGE_BYTES)
                        };
                        let within: Vec<_> =
                            used.iter().filter(|at| *at / PAGE_BYTES == page).collect();
                        if let Some(at) = random.choice(within) {
                            file[*at] ^= 1 << random.u8(..8);
                        }
                    }
                }
            }
            let pages = before.chunks(PAGE_BYTES).enumerate();
            let changed = pages.filter(|(at, page)| file.chunks(PAGE_BYTES).nth(*at) != Some(page));
            touched.extend(changed.map(|(at, _)| at + 1));
        });
        let wrong = |served: &BTreeSet<String>| {
            served
                .difference(&whole)
                .map(|it| it.chars().take(200).collect())
                .collect::<Vec<String>>()
        };
        let missing = |served: &BTreeSet<String>| {
            whole
                .difference(served)
                .map(|it| it.chars().take(80).collect())
                .collect::<Vec<String>>()
        };
        let place = format!("seed {seed}, pages {touched:?}");
        let (alone, served) = (sandbox.copy(), sandbox.served());
        assert_eq!(wrong(&served), [""; 0], "{place}");

        let report: Value =
            serde_json::from_str(&sandbox.output_of(&["doctor", "--fix", "--json"])).unwrap();
        assert_eq!(report["ok"], true, "{place}: {report}");
        let served = sandbox.served();
        assert_eq!([wrong(&served), missing(&served)], [[""; 0]; 2], "{place}: {report}");

        // With no backup, a session comes through unless a page with some of it was hit.
        fs::remove_dir_all(alone.home.join(".keepwell-backups")).unwrap();
        let report: Value =
            serde_json::from_str(&alone.output_of(&["doctor", "--fix", "--json"])).unwrap();
        assert_eq!(report["ok"], true, "{place}: {report}");
        let served = alone.served();
        assert_eq!(wrong(&served), [""; 0], "{place}");
        if !touched.iter().any(|page| pages_of_sessions(&original).contains(page)) {
            let lost = missing(&served);
            assert!(!lost.iter().any(|it| it.starts_with(r#"export {"text"#)), "{place}: {lost:?}");
        }
    }
}

/// The pages that hold the rows from which a session is exported.
fn pages_of_sessions(sandbox: &Sandbox) -> Vec<usize> {
    let store = rusqlite::Connection::open(sandbox.home.join(".keepwell/keepwell.db")).unwrap();
    let sql = "SELECT pageno FROM dbstat WHERE name IN ('sessions', 'sources', 'source_chunks', 'messages') AND pagetype != 'internal'";
    let mut pages = store.prepare(sql).unwrap();
    pages.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix programs")]
fn flipped_bits_and_cut_files_serve_nothing_wrong_and_a_backup_brings_everything_back() {
    damage_all_over(0..4);
}

#[test]
#[ignore = "slow"]
fn many_more_flipped_bits_and_cut_files() {
    damage_all_over(4..36);
}

#[test]
#[ignore = "slow"]
fn yet_more_flipped_bits_and_cut_files() {
    damage_all_over(36..80);
}
