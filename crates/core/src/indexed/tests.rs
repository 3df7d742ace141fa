use std::fs;
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

use keepwell_model::{Audience, Body, Entity, Kind, Node, Note, RecordId, Relation, State};
use keepwell_store::Access;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::{Home, Machine};

struct Bench {
    folder: TempDir,
    keepwell: Keepwell,
}

impl Bench {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { keepwell: Keepwell::open(Home::of(Machine::at(folder.path()))).unwrap(), folder }
    }

    fn import(&self, contents: impl AsRef<[u8]>) -> Imported {
        let path = self.folder.path().join("source");
        fs::write(&path, contents).unwrap();
        let here = self.keepwell.place(self.folder.path()).unwrap();
        let options = ImportOptions { here: &here, project: None, preview: false };
        self.keepwell
            .import(&self.keepwell.transfer().importable_at(&path).unwrap(), options, &|_| {})
            .unwrap()
    }

    fn export(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.keepwell.transfer().export(&mut out, true).unwrap();
        out
    }

    /// The lines of an export that say something, in an order that does not depend on the store.
    fn contents(&self) -> Vec<String> {
        let mut lines: Vec<_> =
            String::from_utf8(self.export()).unwrap().lines().skip(1).map(Into::into).collect();
        lines.sort();
        lines
    }

    fn current(&self) -> Vec<String> {
        let memories = self
            .keepwell
            .workspace
            .store()
            .memories(Access::ALL)
            .list(&Default::default(), 0, 1000)
            .unwrap();
        let mut texts: Vec<_> = memories.into_iter().map(|memory| memory.note.text).collect();
        texts.sort();
        texts
    }
}

/// An export of claude-db, from each row's id, text and time.
fn rows(rows: &[(&str, &str, i64)]) -> String {
    let row = |&(id, body, day): &(&str, &str, i64)| {
        let at = 1_767_225_600_000 + day * 86_400_000;
        json!({ "id": id, "sessionId": "manual", "project": "/shop", "kind": "context", "body": body, "createdAt": at })
    };
    rows.iter().map(|it| row(it).to_string() + "\n").collect()
}

fn record(id: &str) -> RecordId {
    RecordId::derived(&format!("claude-db:{id}"))
}

#[test]
fn six_hundred_memories_of_one_instant_survive_an_export_imported_twice() {
    let (here, there) = (Bench::new(), Bench::new());
    let names: Vec<_> = (0..600).map(|number| format!("note {number}")).collect();
    here.import(rows(&names.iter().map(|name| (&**name, &**name, 0)).collect::<Vec<_>>()));

    assert_eq!(there.import(here.export()).added.memories, 600);
    let again = there.import(here.export());
    assert_eq!((again.has_changes(), again.known), (false, 600));
    assert_eq!(there.current().len(), 600);
}

#[test]
fn a_change_at_the_source_arrives_unless_it_is_older_or_the_memory_was_changed_here() {
    let bench = Bench::new();
    let first = rows(&[("a", "a 1", 1), ("b", "b 1", 1), ("c", "c 1", 1)]);
    bench.import(&first);
    let (memories, revisions) = (
        bench.keepwell.workspace.store().memories(Access::ALL),
        bench.keepwell.workspace.store().revisions(Access::ALL),
    );
    let note = memories.get(record("b")).unwrap().unwrap().note;
    bench.keepwell.workspace.revise(record("b"), Body::Memory(note), State::Forgotten).unwrap();
    bench.keepwell.workspace.store().records().erase([record("c")]).unwrap();

    let second = bench.import(rows(&[("a", "a 2", 2), ("b", "b 2", 2), ("c", "c 2", 2)]));
    assert_eq!((second.updated, second.changed_here, second.purged), (1, 1, 1));
    assert!(!bench.import(&first).has_changes());
    assert_eq!(bench.current(), ["a 2"]);
    assert_eq!(revisions.history(record("a")).unwrap().len(), 2);
}

#[test]
fn imports_are_undone_newest_first_and_can_be_done_again() {
    let origin = Bench::new();
    origin.import(rows(&[("own", "own", 1)]));
    let bench = Bench::new();
    let (first, second) = (rows(&[("a", "a 1", 1)]), rows(&[("a", "a 2", 2), ("b", "b", 2)]));
    let files = [first.into_bytes(), second.into_bytes(), origin.export()];
    for _ in 0..2 {
        files.iter().for_each(|file| assert!(bench.import(file).has_changes()));
        for left in [&["a 2", "b", "own"][..], &["a 2", "b"], &["a 1"]] {
            assert_eq!(bench.current(), left);
            bench.keepwell.undo_import(&|_| {}).unwrap();
        }
        assert_eq!(bench.current(), [""; 0]);
        assert!(bench.keepwell.undo_import(&|_| {}).is_err());
    }
}

#[test]
fn two_machines_that_import_the_same_rows_make_the_same_revisions() {
    let [here, there] = [(); 2].map(|()| Bench::new());
    here.import(rows(&[("a", "a", 1)]));
    there.import(rows(&[("a", "a", 1)]));
    assert_eq!(there.import(here.export()).known, 1);
}

#[test]
fn rows_that_share_a_key_all_stay_current() {
    let row =
        |id| json!({ "id": id, "key": "port", "value": id, "category": "fact", "scope": "shared" });
    let (bench, export) = (Bench::new(), format!("{:#}", json!([row("a"), row("b")])));
    bench.import(&export);
    assert!(!bench.import(&export).has_changes());
    assert_eq!(bench.current(), ["a", "b"]);
}

#[test]
fn a_cut_off_export_gives_what_it_has_and_says_so() {
    let (here, there) = (Bench::new(), Bench::new());
    here.import(rows(&[("a", "a", 1), ("b", "b", 1)]));
    let export = here.export();
    let imported = there.import(&export[..export.len() - 30]);
    assert_eq!(there.current(), ["a"]);
    assert!(imported.problems.iter().any(|it| it.detail.contains("cut short: its last line")));
}

#[test]
fn an_exported_tombstone_blocks_what_comes_later_but_destroys_nothing() {
    let [here, holder, fresh] = [(); 3].map(|()| Bench::new());
    let source = rows(&[("a", "a", 1)]);
    here.keepwell.workspace.store().records().erase([record("a")]).unwrap();
    holder.import(&source);
    assert_eq!(holder.import(here.export()).remarks.len(), 1);
    assert_eq!(holder.current(), ["a"]);
    fresh.import(here.export());
    assert_eq!(fresh.import(&source).purged, 1);
}

/// One of a few records, with what its next revision says.
fn change() -> impl Strategy<Value = (RecordId, Body, State)> {
    let states = prop::sample::select(vec![State::Current, State::Replaced, State::Forgotten]);
    let text = "[a-c\"\\\\\n\r\t é😀\u{2028}]{0,12}";
    (0..6_u8, text, states, any::<[bool; 3]>()).prop_map(
        |(number, text, state, [global, keyed, local])| {
            let project = (!global).then(|| "example.com/acme/shop".parse().unwrap());
            let audience = if local { Audience::Local } else { Audience::Team };
            let name = format!("Thing {keyed}").parse().unwrap();
            let body = match number {
                0 => Body::Entity(Entity {
                    name,
                    kind: Some(text),
                    description: None,
                    project,
                    audience,
                }),
                1 => Body::Relation(Relation {
                    from: Node::Entity(name),
                    label: Relation::related(),
                    to: Node::Memory(RecordId::derived("2")),
                    automatic: keyed,
                    project,
                    audience,
                }),
                _ => Body::Memory(Note {
                    text: format!("x{text}"),
                    kind: if number == 2 { Kind::Task } else { Kind::Decision },
                    key: keyed.then(|| "key".parse().unwrap()),
                    tags: vec![text],
                    project,
                    audience,
                    ..Note::default()
                }),
            };
            (RecordId::derived(&number.to_string()), body, state)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_export_imported_elsewhere_exports_the_same(changes in prop::collection::vec(change(), 1..25)) {
        let (here, there) = (Bench::new(), Bench::new());
        let store = here.keepwell.workspace.store();
        let admission = here.keepwell.workspace.admission();
store.projects().register_named(&"example.com/acme/shop".parse().unwrap(), &admission.text("The Shop")).unwrap();
        store.agents().register(&admission.text("reviewer"), Some(&admission.text("reads diffs"))).unwrap();
        store.records().erase([RecordId::derived("purged")]).unwrap();
        for (record, body, state) in changes {
            here.keepwell.workspace.revise(record, body, state).unwrap();
        }
        prop_assert!(there.import(here.export()).problems.is_empty());
        prop_assert_eq!(there.contents(), here.contents());
        prop_assert_eq!(there.current(), here.current());
        prop_assert!(!there.import(here.export()).has_changes());
        for line in here.contents() {
            prop_assert!(serde_json::from_str::<Value>(&line).is_ok());
        }
    }
}

#[test]
fn a_search_finds_what_a_large_ingest_has_read_and_says_that_more_is_to_come() {
    let Bench { folder, keepwell } = &Bench::new();
    let project = folder.path().join(".claude/projects/shop");
    fs::create_dir_all(&project).unwrap();
    let prompt = |text| {
        format!("{}\n", json!({"type": "user", "message": {"role": "user", "content": text}}))
    };
    // Its first turn lies further back than a search reads of what is not indexed.
    let transcript = prompt("Feed the kestrel") + &prompt("Go on").repeat(150);
    (0..30).for_each(|at| fs::write(project.join(format!("{at}.jsonl")), &transcript).unwrap());
    let home = keepwell.home();
    let warnings = || {
        let other = Keepwell::open(home.clone()).unwrap();
        let found = other.catch_up_and_search(&Query::new("kestrel"), &|_| {}).unwrap();
        assert!(!found.results.is_empty());
        found.meta.warnings
    };

    let meanwhile = OnceLock::new();
    let interrupt = |_| {
        meanwhile.get_or_init(warnings);
        panic::resume_unwind(Box::new("stopped"));
    };
    let ingest = || keepwell.ingest(IngestOptions::default(), &interrupt);
    assert!(panic::catch_unwind(AssertUnwindSafe(ingest)).is_err());
    assert_eq!(meanwhile.get().unwrap(), &[Unfinished::Running.warning()]);
    assert_eq!(warnings(), [Unfinished::Interrupted.warning()]);

    assert!(
        crate::repair(home, &crate::diagnose(home), &|_| {}).unwrap().fixed.contains(&"ingest")
    );
    assert_eq!(warnings(), [""; 0]);
}
