//! One session on several machines of one person.

use std::fs;
use std::path::PathBuf;

use crate::history::{answer, append, prompt};
use crate::sandbox::Sandbox;
use crate::sync::{File, joined, sessions, sync};

const ID: &str = "claude-code:s";

/// A machine that has a copy of the session's start.
struct Holder {
    machine: Sandbox,
    file: PathBuf,
}

impl Holder {
    fn new(remote: &File) -> Self {
        let machine = joined("ana", &remote.url);
        let file = machine.transcript("s", exchange("Fix the rounding of order 4711"));
        Self { machine, file }
    }

    fn say(&self, texts: &[&str]) -> &Sandbox {
        texts.iter().for_each(|text| append(&self.file, exchange(text)));
        self.machine.run(&["ingest"]);
        &self.machine
    }
}

fn exchange(text: &str) -> String {
    prompt("/home/dev/shop", text) + &answer("/home/dev/shop", text, "Done.", 10)
}

fn newcomer(remote: &File) -> Sandbox {
    let machine = joined("ana", &remote.url);
    machine.run(&["sync", "--archive"]);
    machine
}

#[test]
fn both_continuations_are_kept_whichever_is_longer() {
    let (short, long) = (&["the quokka page"][..], &["the wombat page", "its tests"][..]);
    for (first, second) in [(short, long), (long, short), (short, &long[..1])] {
        let remote = File::new();
        let (a, b) = (Holder::new(&remote), Holder::new(&remote));
        sync(&[a.say(first), b.say(second), &a.machine]);
        sync(&[a.say(&["the numbat page"]), b.say(&["the bilby page"])]);
        for (holder, own) in [(&a, first), (&b, second)] {
            holder.machine.run(&["sync", "--archive"]);
            assert_eq!(holder.machine.turns(ID)[2], own[0]);
            assert_eq!(holder.machine.json(&["sync"])["sent"]["sessions"], 0);
        }
        for machine in [&a.machine, &b.machine, &newcomer(&remote)] {
            assert_eq!(sessions(machine).len(), 2);
            assert_eq!(machine.found("quokka OR wombat").len(), 2);
            assert_ne!(machine.found("numbat"), machine.found("bilby"));
            // The shared start counts once.
            assert_eq!(machine.json(&["stats"])["requests"], 3 + first.len() + second.len());
        }
    }
}

#[test]
fn a_session_that_goes_on_at_one_machine_at_a_time_stays_one() {
    let remote = File::new();
    let (a, b) = (Holder::new(&remote), Holder::new(&remote));
    b.machine.run(&["config", "set", "redact.patterns", "4711"]);
    sync(&[a.say(&["the quokka page"]), b.say(&[])]);
    assert!(remote.holds("quokka"));
    sync(&[b.say(&["the quokka page", "the wombat page"]), &a.machine]);
    let third = newcomer(&remote);
    assert_eq!(sessions(&third), [ID]);
    assert_eq!(third.turns(ID).len(), 6);

    // The machine that was left behind goes on from where it was.
    sync(&[a.say(&["the numbat page"])]);
    third.run(&["sync", "--archive"]);
    assert_eq!((third.found("wombat"), third.found("numbat").len()), (vec![ID.to_owned()], 1));
}

#[test]
fn a_continuation_is_restored_but_never_passed_off_as_another() {
    let remote = File::new();
    let (a, b) = (Holder::new(&remote), Holder::new(&remote));
    sync(&[a.say(&["the quokka page"]), b.say(&["the wombat page"]), &a.machine]);
    let third = newcomer(&remote);
    let id = third.found("wombat").remove(0);
    let resumed = third.json(&["resume", &id, "--restore"]);
    assert_eq!(resumed["argv"][2], "s");
    assert_eq!(
        fs::read(resumed["restored"][0].as_str().unwrap()).unwrap(),
        fs::read(&b.file).unwrap()
    );
    assert!(a.machine.error(&["resume", &id]).contains("another machine's continuation"));
    assert_eq!(b.machine.turns(&id), b.machine.turns(ID));
}

#[test]
fn a_purge_takes_every_continuation() {
    let remote = File::new();
    let (a, b) = (Holder::new(&remote), Holder::new(&remote));
    sync(&[a.say(&["the quokka page"]), b.say(&["the wombat page"])]);
    let third = newcomer(&remote);
    // It has not yet heard that there is another.
    a.machine.run(&["purge", ID, "--yes"]);
    sync(&[&a.machine]);
    assert!(!remote.holds("quokka") && !remote.holds("wombat"));
    for machine in [b.say(&["more"]), &third, &a.machine] {
        sync(&[machine]);
        assert_eq!(sessions(machine), [""; 0]);
    }
    assert!(!remote.holds("rounding"));
}

#[test]
fn a_fetched_continuation_survives_going_on_in_the_older_file() {
    let remote = File::new();
    let (a, b) = (Holder::new(&remote), Holder::new(&remote));
    sync(&[a.say(&[]), b.say(&["the wombat page"])]);
    a.machine.run(&["sync", "--archive"]);
    sync(&[a.say(&["the quokka page"]), &b.machine]);
    let third = newcomer(&remote);
    let mut prompts: Vec<_> =
        sessions(&third).iter().map(|id| third.turns(id)[2].clone()).collect();
    prompts.sort_unstable();
    assert_eq!(prompts, ["the quokka page", "the wombat page"]);
}

#[test]
fn a_restore_keeps_both_continuations_and_doubles_neither() {
    let remote = File::new();
    let (a, b) = (Holder::new(&remote), Holder::new(&remote));
    let backup = b.say(&["the wombat page"]).json(&["backup"])["path"].take();
    let machine = a.say(&["the quokka page"]);
    for _ in 0..2 {
        machine.run(&["restore", backup.as_str().unwrap(), "--yes"]);
        assert_eq!(sessions(machine).len(), 2);
    }
    assert_eq!(machine.turns(ID)[2], "the quokka page");
    assert_eq!(machine.turns(&machine.found("wombat")[0])[2], "the wombat page");
    assert_eq!(machine.json(&["stats"])["requests"], 3);
}

#[test]
fn a_purge_covers_what_another_machine_has_sent_meanwhile() {
    let remote = File::new();
    let (a, b) = (Holder::new(&remote), joined("ana", &remote.url));
    sync(&[a.say(&[]), &b]);
    let subagent = ".claude/projects/p/s/subagents/agent-a3dfd9ed6ffd35bc3.jsonl";
    a.machine.write(subagent, prompt("/home/dev/shop", "the numbat test"));
    a.machine.transcript("other", prompt("/home/dev/shop", "the bilby page"));
    sync(&[a.say(&[])]);
    b.run(&["purge", ID, "--yes"]);
    sync(&[&b, &a.machine]);
    assert!(!remote.holds("numbat") && remote.holds("bilby"));

    a.machine.transcript("last", prompt("/home/dev/shop", "the wombat page"));
    sync(&[a.say(&[])]);
    b.run(&["purge", "--project", "shop", "--yes"]);
    sync(&[&b, &a.machine]);
    assert!(!remote.holds("wombat") && sessions(&a.machine).is_empty());
}
