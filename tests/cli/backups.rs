//! Backups that make themselves, what they hold, and stores that are emptied or replaced.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use keepwell_core::{BackupFolder, Home, Machine, Worker};
use serde_json::{Value, json};

use crate::history::{answer, append, prompt, strings};
use crate::sandbox::Sandbox;
use crate::sync::{File, joined, save, sync};

const SHOP: &str = "/work/shop";

impl Sandbox {
    /// The backups in the usual folder, oldest first.
    pub(crate) fn backups(&self) -> Vec<PathBuf> {
        BackupFolder::new(&Home::of(Machine::at(&self.home))).list()
    }

    /// The texts of the current memories, in order.
    pub(crate) fn memory_texts(&self) -> Vec<String> {
        let listed = self.json(&["memory", "list", "--all", "--all-projects"]);
        let mut texts = strings(&listed["results"], "text");
        texts.sort_unstable();
        texts
    }

    /// Archives a session that is then nowhere else.
    pub(crate) fn archive_only_copy(&self, name: &str) {
        let file = self.transcript(name, prompt(SHOP, &format!("fix the {name} page")));
        self.run(&["ingest"]);
        fs::remove_file(file).unwrap();
    }

    /// Does a round of the worker's work, here and now.
    pub(crate) fn work_once(&self) {
        let home = Home::of(Machine::at(&self.home));
        home.want_work().unwrap();
        Worker::new(&home).work().unwrap();
    }

    /// Makes every backup a year older, by its name.
    fn age_backups(&self) {
        for backup in self.backups() {
            let name = backup.file_name().unwrap().to_str().unwrap();
            let (kind, time) = name.split_once('-').unwrap();
            let year = time[..4].parse::<u32>().unwrap() - 4;
            fs::rename(&backup, backup.with_file_name(format!("{kind}-{year}{}", &time[4..])))
                .unwrap();
        }
    }

    fn start_banner(&self) -> String {
        let mut hook = self.command("", &["hook", "session-start", "--client", "claude-code"]);
        let mut child = hook.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let input = json!({"session_id": "s", "cwd": self.home, "hook_event_name": "SessionStart"});
        write!(child.stdin.take().unwrap(), "{input}").unwrap();
        let reply: Value =
            serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
        reply["systemMessage"].as_str().unwrap().to_owned()
    }
}

fn holds(file: &Path, text: &str) -> bool {
    memchr::memmem::find(&fs::read(file).unwrap(), text.as_bytes()).is_some()
}

#[test]
fn the_worker_backs_up_at_most_daily_and_only_after_a_change() {
    let sandbox = Sandbox::new();
    sandbox.work_once();
    assert_eq!(sandbox.json(&["status"])["last_backup"], Value::Null);
    sandbox.archive_only_copy("quokka");
    sandbox.work_once();
    assert!(sandbox.run(&["status"]).contains("under an hour ago"));

    sandbox.run(&["remember", "lunch is at noon"]);
    sandbox.work_once();
    assert_eq!(sandbox.backups().len(), 1);
    for expected in [2, 2] {
        sandbox.age_backups();
        sandbox.work_once();
        assert_eq!(sandbox.backups().len(), expected);
    }
    for (name, expected) in [("wombat", 3), ("numbat", 3)] {
        sandbox.archive_only_copy(name);
        sandbox.age_backups();
        sandbox.work_once();
        assert_eq!(sandbox.backups().len(), expected);
    }
    assert!(holds(sandbox.backups().last().unwrap(), "numbat"));
}

#[test]
fn a_backup_beyond_its_share_of_the_disk_is_not_made_and_that_is_said() {
    let sandbox = Sandbox::new();
    sandbox.archive_only_copy("quokka");
    sandbox.run(&["config", "set", "backup.disk_percent", "0.00000001"]);
    sandbox.work_once();
    assert_eq!(sandbox.backups().len(), 0);
    assert_eq!(sandbox.json(&["status"])["failures"][0]["code"], "backup_over_share");
}

#[test]
fn a_damaged_store_is_not_backed_up_over_a_sound_backup() {
    let sandbox = Sandbox::new();
    sandbox.archive_only_copy("quokka");
    sandbox.work_once();
    sandbox.age_backups();
    sandbox.archive_only_copy("wombat");
    sandbox.overwrite("fix the quokka", "fix the qqqqqq");
    sandbox.work_once();
    assert_eq!(fs::read_dir(sandbox.home.join(".keepwell-backups")).unwrap().count(), 1);
    assert!(sandbox.run(&["status"]).contains("claude-code:quokka"));
}

#[test]
fn rotation_spares_a_backup_with_a_session_that_newer_ones_lack_and_a_purge_reaches_it() {
    let sandbox = Sandbox::new();
    sandbox.archive_only_copy("wombat");
    let early = sandbox.json(&["backup", "elsewhere"])["path"].take();
    sandbox.archive_only_copy("quokka");
    sandbox.work_once();
    sandbox.run(&["backup", "--keep", "1"]);
    sandbox.run(&["restore", early.as_str().unwrap(), "--rewind", "--yes"]);
    assert_eq!(sandbox.json(&["backup", "--keep", "1"])["spared"].as_array().unwrap().len(), 1);
    for day in 0..4 {
        sandbox.run(&["remember", &format!("{day} is a number"), "--key", &format!("k{day}")]);
        sandbox.age_backups();
        sandbox.work_once();
    }
    let automatic = || -> Vec<_> {
        sandbox.backups().into_iter().filter(|it| it.to_str().unwrap().contains("/auto-")).collect()
    };
    let holding = |word| automatic().iter().map(|it| holds(it, word)).collect::<Vec<_>>();
    assert_eq!(holding("quokka"), [true, false, false, false]);

    let held = sandbox.json(&["purge", "wombat", "--yes"])["still_held"]["backups"].take();
    assert!(!held.to_string().contains("/auto-") && held.to_string().contains("/keepwell-"));
    assert_eq!([holding("wombat page"), holding("quokka page")], [[false, false], [true, false]]);
    sandbox.run(&["restore", automatic()[0].to_str().unwrap(), "--yes"]);
    assert_eq!(sandbox.found("page"), ["claude-code:quokka"]);
}

#[test]
fn a_new_pattern_reaches_the_automatic_backups() {
    let sandbox = Sandbox::new();
    sandbox.archive_only_copy("acme77310042");
    sandbox.run(&["remember", "the door code is zeta55120099"]);
    sandbox.work_once();
    assert!(holds(&sandbox.backups()[0], "zeta5512"));
    sandbox.run(&["config", "set", "redact.patterns", r"zeta\d{8}"]);
    sandbox.run(&["redact", "--again", "--yes"]);
    assert_eq!(
        sandbox.backups().iter().map(|it| holds(it, "zeta5512")).collect::<Vec<_>>(),
        [false]
    );
}

#[test]
fn an_emptied_deleted_or_replaced_store_is_noticed_and_brought_back() {
    let stranger = Sandbox::new();
    stranger.archive_only_copy("numbat");
    let theirs = stranger.home.join(".keepwell/keepwell.db");
    type Mishap<'a> = &'a dyn Fn(&Path, &Path);
    let mishaps: [(Mishap, &str); 5] = [
        (&|store, _| fs::write(store, "").unwrap(), "emptied"),
        (&|store, _| fs::remove_file(store).unwrap(), "emptied"),
        (&|store, _| fs::remove_dir_all(store.parent().unwrap()).unwrap(), "emptied"),
        (&|store, _| _ = fs::copy(&theirs, store).unwrap(), "replaced"),
        (&|store, earlier| _ = fs::copy(earlier, store).unwrap(), "replaced"),
    ];
    for (mishap, word) in mishaps {
        let sandbox = Sandbox::new();
        sandbox.archive_only_copy("wombat");
        let store = sandbox.home.join(".keepwell/keepwell.db");
        let earlier = sandbox.write("earlier.db", fs::read(&store).unwrap());
        sandbox.archive_only_copy("quokka");
        sandbox.run(&["backup"]);
        mishap(&store, &earlier);
        for command in [&["sessions"][..], &["backup", "--keep", "1"], &["ingest"]] {
            assert!(sandbox.error(command).contains(word), "{command:?}");
        }
        sandbox.error(&["doctor"]);
        assert!(sandbox.start_banner().contains(word));

        assert_eq!(sandbox.json(&["doctor", "--fix"])["fixed"][0], "store");
        assert_eq!(sandbox.found("quokka"), ["claude-code:quokka"]);
        assert_eq!(sandbox.turns("wombat"), ["fix the wombat page"]);
    }
}

#[test]
fn without_a_backup_an_emptied_store_is_begun_again_only_when_asked() {
    let sandbox = Sandbox::new();
    sandbox.transcript("one", prompt(SHOP, "fix the quokka page"));
    sandbox.run(&["ingest"]);
    sandbox.write(".keepwell/keepwell.db", "");
    assert!(sandbox.error(&["search", "quokka"]).contains("doctor --fix"));
    let fixed = sandbox.command("", &["doctor", "--fix"]).output().unwrap();
    assert!(String::from_utf8_lossy(&fixed.stderr).contains("begun again"), "{fixed:?}");
    assert_eq!(sandbox.found("quokka"), ["claude-code:one"]);
}

#[test]
fn a_backup_holds_the_settings_and_no_credential() {
    let (sandbox, other) = (Sandbox::new(), Sandbox::new());
    sandbox.write(
        ".keepwell/config.toml",
        r#"
        exclude = ["example.com/acme/secret"]
        remote = "postgres://ann:hunter2@127.0.0.1:1/keepwell"
        sync.manual = true
        briefing.tokens = 700
        redact.patterns = ['acme\d{8}']
        server.database = "postgres://bob:hunter2@127.0.0.1:1/hosted"
        llm.url = "http://cy:hunter2@127.0.0.1:1/v1?key=hunter2"
        "#,
    );
    let backup = sandbox.json(&["backup"])["path"].take();
    let backup = backup.as_str().unwrap();
    assert!(!holds(Path::new(backup), "hunter2"));

    fs::remove_dir_all(sandbox.home.join(".keepwell")).unwrap();
    other.run(&["config", "set", "redact.patterns", "zeta"]);
    for (machine, tokens, patterns) in
        [(&sandbox, 700, json!([r"acme\d{8}"])), (&other, 1000, json!(["zeta", r"acme\d{8}"]))]
    {
        machine.run(&["restore", backup, "--yes"]);
        let setting = |key| machine.json(&["config", "get", key]);
        assert_eq!(setting("exclude"), json!(["example.com/acme/secret"]));
        assert_eq!(
            [setting("briefing.tokens"), setting("redact.patterns")],
            [json!(tokens), patterns]
        );
    }
}

#[test]
fn a_restore_keeps_what_came_after_unless_it_is_to_rewind() {
    let sandbox = Sandbox::new();
    let file = sandbox.transcript("one", prompt(SHOP, "fix the wombat page"));
    sandbox.run(&["ingest"]);
    sandbox.run(&["remember", "deploys are on Tuesdays"]);
    let early = sandbox.json(&["backup"])["path"].take();
    append(&file, answer(SHOP, "m1", "fixed", 7));
    sandbox.archive_only_copy("quokka");
    fs::remove_file(file).unwrap();
    sandbox.run(&["remember", "lunch is at noon"]);
    let late = sandbox.json(&["backup"])["path"].take();
    let state = || {
        let tokens = sandbox.json(&["stats"])["tokens"]["output"].take();
        (
            sandbox.turns("one").len(),
            sandbox.found("quokka").len(),
            sandbox.memory_texts().len(),
            tokens,
        )
    };

    sandbox.run(&["restore", early.as_str().unwrap(), "--yes"]);
    assert_eq!(state(), (2, 1, 2, json!(7)));
    sandbox.run(&["restore", early.as_str().unwrap(), "--rewind", "--yes"]);
    assert_eq!(state(), (1, 0, 1, json!(0)));

    // The store now numbers its rows otherwise than the later backup does.
    sandbox.archive_only_copy("numbat");
    let added = sandbox.json(&["restore", late.as_str().unwrap(), "--yes"])["added"].take();
    assert_eq!(added, json!({"sessions": 2, "records": 1, "continuations": [], "diverged": []}));
    assert_eq!(state(), (2, 1, 2, json!(7)));
    assert_eq!(sandbox.turns("numbat"), ["fix the numbat page"]);
    assert_eq!(sandbox.json(&["doctor"])["ok"], true);
}

#[test]
fn a_rewind_keeps_a_memory_whose_audience_has_narrowed_since() {
    let remote = File::new();
    let sandbox = joined("ana", &remote.url);
    let id = save(&sandbox, &["the numbat deal is off"]);
    sync(&[&sandbox]);
    sandbox.run(&["backup"]);
    sandbox.run(&["memory", "audience", &id, "local"]);
    sync(&[&sandbox]);
    sandbox.run(&["restore", "--rewind", "--yes"]);
    sync(&[&sandbox]);
    assert_eq!(sandbox.memory_texts(), ["the numbat deal is off"]);
    assert!(!remote.holds("numbat"));
}

#[test]
fn a_lost_store_regains_what_only_the_remote_has() {
    let remote = File::new();
    let sandbox = joined("ana", &remote.url);
    sandbox.archive_only_copy("quokka");
    sandbox.run(&["backup"]);
    sandbox.archive_only_copy("wombat");
    sync(&[&sandbox]);
    sandbox.run(&["config", "set", "sync.manual", "false"]);
    fs::remove_file(sandbox.home.join(".keepwell/keepwell.db")).unwrap();
    sandbox.command("", &["doctor", "--fix"]).output().unwrap();
    assert!(sandbox.run(&["export", "--archive"]).contains("fix the wombat page"));
}

#[test]
fn purges_and_exclusions_since_the_last_backup_outlive_the_settings_and_the_home() {
    let sandbox = Sandbox::new();
    let client = sandbox.repository("client", None);
    sandbox.archive_only_copy("quokka");
    sandbox.archive_only_copy("wombat");
    sandbox.run(&["backup"]);
    sandbox.run(&["purge", "wombat", "--yes"]);
    sandbox.run(&["exclude", client.to_str().unwrap()]);
    sandbox.transcript("numbat", prompt(&client, "the numbat contract"));

    sandbox.write(".keepwell/config.toml", "");
    assert_eq!(sandbox.json(&["ingest"])["turns"], 0);
    fs::remove_dir_all(sandbox.home.join(".keepwell")).unwrap();
    sandbox.command("", &["doctor", "--fix"]).output().unwrap();
    assert_eq!(sandbox.found("quokka OR wombat OR numbat"), ["claude-code:quokka"]);

    sandbox.run(&["config", "unset", "exclude"]);
    assert_eq!(sandbox.json(&["ingest"])["turns"], 1);
}

#[test]
fn a_purge_reaches_the_store_that_a_restore_set_aside() {
    let sandbox = Sandbox::new();
    sandbox.archive_only_copy("quokka");
    sandbox.run(&["backup"]);
    sandbox.archive_only_copy("wombat");
    let aside = sandbox.json(&["restore", "--yes"])["set_aside"].take();
    let holds =
        |text| memchr::memmem::find(&fs::read(aside.as_str().unwrap()).unwrap(), text).is_some();
    assert!(holds(b"fix the wombat"));
    assert_eq!(sandbox.json(&["purge", "wombat", "--yes"])["still_held"]["backups"], json!([]));
    assert!(holds(b"fix the quokka") && !holds(b"fix the wombat"));
}
