//! One person's machines, with a folder carried between them.

use std::fs;
use std::path::{Path, PathBuf};

use keepwell_core::remotes::carrier::{Carrier, decrypted, files_in};
use serde_json::Value;

use crate::sandbox::{Sandbox, succeeds};
use crate::sync::{File, joined, machine, notes, save, session, sessions, sync};

const URL: &str = "folder:~/Dropbox/keepwell";

fn copy(machine: &Sandbox) -> PathBuf {
    machine.home.join("Dropbox/keepwell")
}

fn carrier(machines: &[&Sandbox]) -> Carrier {
    Carrier::between(machines.iter().map(|it| copy(it)).collect(), 7)
}

/// Starts the folder, and gives its key.
fn start(machine: &Sandbox) -> String {
    machine.json(&["use", URL, "--yes"])["key"].as_str().unwrap().to_owned()
}

fn join(machine: &Sandbox, key: &str) -> Value {
    let mut command = machine.command("", &["use", URL, "--yes", "--json"]);
    serde_json::from_str(&succeeds(command.env("KEEPWELL_SYNC_KEY", key))).unwrap()
}

fn settle(carrier: &mut Carrier, machines: &[&Sandbox]) {
    for machine in machines.iter().chain(machines) {
        carrier.settle();
        sync(&[machine]);
    }
    carrier.settle();
}

/// Syncs, and gives the largest file that this made.
fn push(machine: &Sandbox) -> PathBuf {
    let before = files_in(&copy(machine));
    sync(&[machine]);
    let new = files_in(&copy(machine)).into_iter().filter(|file| !before.contains(file));
    new.max_by_key(|file| file.metadata().unwrap().len()).unwrap()
}

fn name(pack: &Path) -> &str {
    pack.file_stem().unwrap().to_str().unwrap()
}

/// Runs `then` while iCloud has put a placeholder in the place of a pack.
fn evicted(pack: &Path, then: impl FnOnce()) {
    let whole = fs::read(pack).unwrap();
    let placeholder = pack.with_file_name(format!(".{}.age.icloud", name(pack)));
    fs::remove_file(pack).unwrap();
    fs::write(&placeholder, "").unwrap();
    then();
    fs::remove_file(placeholder).unwrap();
    fs::write(pack, whole).unwrap();
}

/// A machine that has only the conversation of the session `one`, and the pack with the rest.
fn heir() -> (Sandbox, PathBuf) {
    let (lost, heir) = (machine("ana"), machine("ana"));
    let key = start(&lost);
    session(&lost, "one", "why does the heron retry twice");
    let pack = copy(&heir).join(push(&lost).strip_prefix(copy(&lost)).unwrap());
    carrier(&[&lost, &heir]).settle();
    join(&heir, &key);
    sync(&[&heir]);
    (heir, pack)
}

fn skipped(machine: &Sandbox, args: &[&str]) -> String {
    machine.json(args)["skipped"].to_string()
}

#[test]
fn three_homes_converge_through_a_hostile_carrier_and_a_purge_takes_the_bytes() {
    // One person may have another git email on each machine.
    let homes = ["ana", "ana", "ana.at.work"].map(machine);
    let all @ [laptop, desktop, office] = homes.each_ref();
    let (key, mut carrier) = (start(laptop), carrier(&all));
    carrier.settle();
    for machine in [desktop, office] {
        assert_eq!(join(machine, &key).get("key"), None, "only the first is told the key");
    }
    let secret = save(laptop, &["the quokka vault opens at nine", "--scope", "global"]);
    session(laptop, "merger", "the zebrafish merger");
    for round in 0..3 {
        for (place, machine) in all.into_iter().enumerate() {
            save(
                machine,
                &[&format!("machine {place} lists {round}0{place} as item{round}{place}")],
            );
            if round == place {
                session(machine, &format!("s{place}"), &format!("why does heron{place} retry"));
            }
            carrier.meddle(place);
            sync(&[machine]);
        }
    }
    settle(&mut carrier, &all);
    for machine in all {
        machine.run(&["sync", "--archive"]);
        assert_eq!((notes(machine).len(), notes(machine)), (10, notes(laptop)));
        assert_eq!(sessions(machine).len(), 4);
        assert_eq!(machine.turns("s1"), desktop.turns("s1"));
        assert_eq!(machine.json(&["stats"])["tokens"], laptop.json(&["stats"])["tokens"]);
    }

    for file in files_in(&copy(office)) {
        let bytes = [fs::read(&file).unwrap(), file.to_str().unwrap().into()].concat();
        for word in ["quokka", "zebrafish", "claude-code", "example.com", "revisions"] {
            assert!(memchr::memmem::find(&bytes, word.as_bytes()).is_none(), "{word} in {file:?}");
        }
        assert!(bytes.starts_with(b"age-encryption.org/v1"));
    }
    let holds = |machine| {
        let text = decrypted(&copy(machine), &key);
        ["quokka", "zebrafish", "heron0"].map(|word| text.contains(word))
    };
    assert_eq!(holds(office), [true; 3]);

    desktop.run(&["purge", &secret, "--yes"]);
    desktop.run(&["purge", "merger", "--yes"]);
    sync(&[desktop]);
    assert_eq!(holds(desktop), [false, false, true]);
    for (place, machine) in all.into_iter().enumerate() {
        carrier.meddle(place);
        sync(&[machine]);
    }
    settle(&mut carrier, &all);
    for machine in all {
        for word in ["quokka", "zebrafish"] {
            assert!(machine.files_holding(word).is_empty(), "{word}");
        }
        assert_eq!((holds(machine), notes(machine).len()), ([false, false, true], 9));
    }
}

#[test]
fn the_key_is_shown_again_and_a_wrong_one_is_named() {
    let (laptop, desktop) = (machine("ana"), machine("ana"));
    assert!(!laptop.run(&["use", URL, "--dry-run"]).contains("AGE-SECRET-KEY"));
    assert!(!copy(&laptop).exists());
    let printed = laptop.run(&["use", URL, "--yes"]);
    let key = laptop.run(&["remote", "key"]).trim().to_owned();
    assert!(key.starts_with("AGE-SECRET-KEY-PQ-1") && printed.contains(&key), "{printed}");
    for command in [&["use", "--yes"][..], &["status"], &["doctor"], &["--json", "status"]] {
        let output = laptop.command("", command).output().unwrap();
        assert!(!format!("{output:?}").contains(&key), "{command:?}");
    }
    session(&laptop, "told", &format!("it printed {key}, so keep that"));
    assert!(!laptop.turns("told").concat().contains(&key[20..]), "an archive never has the key");
    laptop.run(&["use", "--none"]);
    laptop.run(&["use", &format!("{URL}/"), "--yes"]);
    assert_eq!(laptop.json(&["remote", "key"])["key"], key);

    carrier(&[&laptop, &desktop]).settle();
    let before = files_in(&copy(&desktop));
    let other = keepwell_core::remotes::folder::new_key();
    for (more, why) in [
        (&[][..], "give its key in KEEPWELL_SYNC_KEY"),
        (&["--key", &other], "the key is not that of"),
        (&["--key", &key[..70]], "the key is mistyped"),
    ] {
        let said = desktop.error(&[&["use", URL, "--yes"], more].concat());
        assert!(said.contains(why) && !said.contains(&key[16..70]), "{said}");
    }
    assert_eq!(files_in(&copy(&desktop)), before);
    join(&desktop, &format!(" {}\r\n", key.to_lowercase()));
    assert_eq!(desktop.json(&["remote", "key"])["key"], key);
}

#[test]
fn a_stick_that_is_not_mounted_is_waited_for() {
    let laptop = machine("ana");
    start(&laptop);
    save(&laptop, &["the kiln is fired on Fridays"]);
    let (mounted, away) = (laptop.home.join("Dropbox"), laptop.home.join("away"));
    fs::rename(&mounted, &away).unwrap();
    fs::create_dir(&mounted).unwrap();
    let said = laptop.error(&["sync"]);
    assert!(said.contains("cannot be reached") && said.contains("is its drive mounted?"), "{said}");
    fs::remove_dir(&mounted).expect("nothing is written in its place");
    fs::rename(&away, &mounted).unwrap();
    assert_eq!(laptop.json(&["sync"])["sent"]["revisions"], 1);

    let files = files_in(&copy(&laptop));
    sync(&[&laptop]);
    assert_eq!(files_in(&copy(&laptop)), files, "a sync with nothing new writes nothing");

    fs::remove_dir_all(&mounted).unwrap();
    laptop.run(&["remote", "migrate"]);
    assert_eq!(laptop.json(&["sync"])["sent"]["revisions"], 1);
}

#[test]
fn two_machines_that_start_one_folder_are_told_and_lose_nothing() {
    let homes = [machine("ana"), machine("ana")];
    let all @ [laptop, desktop] = homes.each_ref();
    let ([key, _], mut carrier) = (all.map(start), carrier(&all));
    save(laptop, &["the kiln is fired on Fridays"]);
    session(desktop, "one", "why does the heron retry twice");
    sync(&all);
    carrier.settle();
    for machine in all {
        let said = machine.error(&["sync"]);
        assert!(said.contains("a key of its own") && said.contains("use --key"), "{said}");
    }
    desktop.run(&["use", "--key", &key, "--yes"]);
    settle(&mut carrier, &[desktop, laptop]);
    assert_eq!(notes(desktop), ["the kiln is fired on Fridays"]);
    assert_eq!(laptop.turns("one"), desktop.turns("one"));
}

#[test]
fn a_placeholder_that_is_needed_is_named() {
    let (desktop, pack) = heir();
    evicted(&pack, || {
        assert_eq!(skipped(&desktop, &["sync"]), "[]");
        let archive = skipped(&desktop, &["sync", "--archive"]);
        let total = desktop.error(&["stats", "--remote"]);
        for said in [archive, total, desktop.error(&["resume", "one"])] {
            assert!(said.contains("not downloaded") && said.contains(name(&pack)), "{said}");
        }
    });
    assert_eq!(desktop.json(&["stats", "--remote"])["sessions"], 1);
    assert_eq!(desktop.json(&["sync", "--archive"])["fetched"], 1);
}

#[test]
fn a_change_of_key_loses_nothing_that_is_only_in_the_folder() {
    let ((desktop, pack), laptop) = (heir(), machine("ana"));
    let (old, key) = (desktop.json(&["remote", "key"]), start(&laptop));
    desktop.run(&["use", "--memories-only", "--yes"]);
    let mut carrier = carrier(&[&laptop, &desktop]);
    carrier.settle();
    evicted(&pack, || {
        let before = files_in(&copy(&desktop));
        let said = desktop.error(&["use", "--key", &key, "--yes"]);
        assert!(said.contains(name(&pack)), "{said}");
        assert_eq!(files_in(&copy(&desktop)), before);
        assert_eq!(desktop.json(&["remote", "key"]), old);
    });
    desktop.run(&["use", "--key", &key, "--yes"]);
    assert!(!pack.parent().unwrap().exists());
    carrier.settle();
    laptop.run(&["sync", "--archive"]);
    assert!(laptop.turns("one").concat().contains("heron"));
}

#[test]
fn a_purge_takes_what_an_interrupted_push_left() {
    let laptop = machine("ana");
    start(&laptop);
    let partial = files_in(&copy(&laptop))[0].with_file_name(format!("{:032}.partial", 0));
    let memory = save(&laptop, &["the quokka vault opens at nine"]);
    fs::write(&partial, "quokka").unwrap();
    laptop.run(&["purge", &memory, "--yes"]);
    sync(&[&laptop]);
    assert!(!partial.exists());

    session(&laptop, "merger", "the zebrafish merger");
    fs::write(&partial, "zebrafish").unwrap();
    laptop.run(&["purge", "merger", "--yes"]);
    sync(&[&laptop]);
    assert!(!partial.exists());
}

#[test]
fn a_purge_takes_a_pack_that_is_cut_short_or_says_that_it_may_not_have() {
    let laptop = machine("ana");
    start(&laptop);
    let cut_short = |pack: PathBuf| {
        let whole = fs::read(&pack).unwrap();
        fs::write(&pack, &whole[..whole.len() - 10]).unwrap();
        pack
    };
    let purge = |id: &str, pack: PathBuf| {
        laptop.run(&["purge", id, "--yes"]);
        assert_eq!((&*skipped(&laptop, &["sync"]), pack.exists()), ("[]", false), "{id}");
    };
    save(&laptop, &["the kiln is fired on Fridays"]);
    sync(&[&laptop]);
    for (id, is_sent_again) in [("one", true), ("two", false)] {
        let cut = || {
            let pack = cut_short(push(&laptop));
            assert!(!is_sent_again || skipped(&laptop, &["sync"]).contains(name(&pack)));
            pack
        };
        session(&laptop, id, "the zebrafish merger");
        purge(id, cut());
        purge(&save(&laptop, &[&format!("the quokka vault has {id} doors")]), cut());
    }

    let memory = save(&laptop, &["the osprey nests on the mast"]);
    let stranger = push(&laptop).with_file_name(format!("{:032}.age", 0));
    fs::write(&stranger, "age-encryption.org/v1").unwrap();
    laptop.run(&["purge", &memory, "--yes"]);
    let said = skipped(&laptop, &["sync"]);
    assert!(said.contains("may not have reached") && said.contains(name(&stranger)), "{said}");
    assert!(stranger.exists());
}

#[test]
fn a_cloned_home_and_its_original_both_go_on_writing() {
    let homes = [machine("ana"), machine("ana")];
    let all @ [laptop, clone] = homes.each_ref();
    let (key, mut carrier) = (start(laptop), carrier(&all));
    session(laptop, "one", "why does the heron retry twice");
    sync(&[laptop]);
    carrier.settle();
    for entry in walkdir::WalkDir::new(laptop.home.join(".keepwell")).into_iter().flatten() {
        if entry.file_type().is_file() {
            let path = entry.path().strip_prefix(&laptop.home).unwrap();
            clone.write(path, fs::read(entry.path()).unwrap());
        }
    }
    join(clone, &key);
    save(laptop, &["orders run on Postgres 16"]);
    save(clone, &["the kiln is fired on Fridays"]);
    sync(&all);
    settle(&mut carrier, &all);
    assert_eq!((notes(laptop).len(), notes(laptop)), (2, notes(clone)));
}

#[test]
fn a_database_is_moved_to_a_folder() {
    let database = File::new();
    let (old, laptop) = (joined("ana", &database.url), joined("ana", &database.url));
    save(&old, &["I like tabs", "--scope", "global"]);
    session(&old, "one", "why does the heron retry twice");
    sync(&[&old]);
    let moved = laptop.json(&["remote", "move", "--to", URL, "--yes"]);

    let new = machine("ana");
    carrier(&[&laptop, &new]).settle();
    join(&new, moved["key"].as_str().unwrap());
    sync(&[&new]);
    assert_eq!(notes(&new), ["I like tabs"]);
    assert_eq!(new.turns("one"), old.turns("one"));
}
