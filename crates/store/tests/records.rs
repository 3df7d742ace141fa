//! Records as revisions: what stores that exchange them come to agree on.

use std::sync::LazyLock;
use std::time::Duration;

use keepwell_model::{
    Body, Entity, Kind, Memory, Node, Note, ProjectId, RecordId, Redactor, Relation, RevisionId,
    State, Version,
};
use keepwell_store::{
    Absorbed, Access, Admission, Error, Exclusions, MemoryFilter, Refusal, Store,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

struct NothingExcluded;

impl Exclusions for NothingExcluded {
    fn is_empty(&self) -> bool {
        true
    }

    fn covers_project(&self, _: &ProjectId) -> bool {
        false
    }

    fn covers_path(&self, _: &str, _: &str) -> Result<bool, Error> {
        Ok(false)
    }
}

fn admission() -> Admission<'static> {
    static REDACTOR: LazyLock<Redactor> = LazyLock::new(Redactor::default);
    Admission::new(&REDACTOR, &NothingExcluded)
}

struct Replica {
    store: Store,
    _folder: TempDir,
}

impl Replica {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("store.db"), Duration::from_secs(20)).unwrap();
        Self { store: store.for_bulk().unwrap(), _folder: folder }
    }

    fn revise(&self, id: RecordId, note: &Note, state: State) -> Memory {
        self.append(id, Body::Memory(note.clone()), state);
        self.store.memories(Access::ALL).get(id).unwrap().unwrap()
    }

    fn append(&self, id: RecordId, body: Body, state: State) {
        let revision = admission().revision(&self.store, id, body).unwrap().unwrap();
        self.store.records().append(revision, state, "dev").unwrap();
    }

    /// Stores what admission lets in, and counts what it does not.
    fn absorb(&self, versions: impl IntoIterator<Item = Version>) -> Absorbed {
        let (mut admitted, mut purged, mut refused) = (Vec::new(), 0, Vec::new());
        for version in versions {
            let id = version.revision.id;
            match admission().version(&self.store, version).unwrap() {
                Ok(version) => admitted.push(version),
                Err(Refusal::Purged(_)) => purged += 1,
                Err(why) => refused.push((id, format!("{why:?}"))),
            }
        }
        let mut absorbed = self.store.records().absorb(admitted).unwrap();
        absorbed.purged += purged;
        absorbed.refused.extend(refused);
        absorbed
    }

    fn save(&self, note: &Note) -> Memory {
        self.revise(RecordId::random(), note, State::Current)
    }

    fn versions(&self) -> Vec<Version> {
        let mut versions = Vec::new();
        let keep = |version: Version| {
            versions.push(serde_json::from_str(&serde_json::to_string(&version).unwrap()).unwrap());
            Ok::<_, Error>(())
        };
        self.store.revisions(Access::ALL).each(keep).unwrap();
        versions
    }

    fn pull(&self, other: &Self) {
        self.absorb(other.versions());
    }

    fn list(&self, filter: &MemoryFilter) -> Vec<Memory> {
        let mut memories = self.store.memories(Access::ALL).list(filter, 0, usize::MAX).unwrap();
        memories.sort_by_key(|memory| memory.id);
        memories
    }

    fn texts(&self, filter: &MemoryFilter) -> Vec<String> {
        let mut texts: Vec<_> =
            self.list(filter).into_iter().map(|memory| memory.note.text).collect();
        texts.sort();
        texts
    }
}

fn note(text: &str) -> Note {
    Note { text: text.into(), project: "github.com/acme/shop".parse().ok(), ..Note::default() }
}

fn keyed(key: &str, text: &str) -> Note {
    Note { key: key.parse().ok(), ..note(text) }
}

#[test]
fn six_hundred_memories_of_one_instant_absorbed_twice_are_six_hundred() {
    let (a, b) = (Replica::new(), Replica::new());
    let revision = a.save(&note("first")).revision;
    let versions = (0..600).map(|n| Version {
        record: RecordId::derived(&format!("memory {n}")),
        revision: keepwell_model::Revision {
            id: RevisionId::derived(&format!("revision {n}")),
            ..revision.clone()
        },
        body: Body::Memory(note(&format!("note {n}"))),
    });
    assert_eq!(b.absorb(versions.clone()).added, 600);
    assert_eq!(b.absorb(versions).known, 600);
    let page = |page: usize| {
        b.store.memories(Access::ALL).list(&MemoryFilter::default(), page * 100, 100).unwrap()
    };
    let ids: std::collections::HashSet<_> = (0..7).flat_map(page).map(|memory| memory.id).collect();
    assert_eq!(ids.len(), 600);
}

#[test]
fn concurrent_saves_under_one_key_are_one_memory_and_are_forgotten_as_one() {
    let (a, b) = (Replica::new(), Replica::new());
    a.save(&keyed("roadmap", "ship in March"));
    b.save(&keyed("Roadmap", "ship in April"));
    a.pull(&b);
    b.pull(&a);
    let all = MemoryFilter::default();
    let [leader] = &a.list(&all)[..] else { panic!("not one memory") };
    assert!(leader.concurrent);
    assert_eq!(a.list(&all), b.list(&all));
    assert_eq!(a.store.memories(Access::ALL).replaced_by(leader.id).unwrap().len(), 1);

    a.revise(leader.id, &leader.note, State::Forgotten);
    b.pull(&a);
    assert_eq!(b.list(&all), []);
}

#[test]
fn a_tombstone_keeps_a_record_out_and_a_bad_revision_stops_no_other() {
    let (a, b) = (Replica::new(), Replica::new());
    let secret = a.save(&note("secret"));
    a.save(&note("kept"));
    b.pull(&a);
    assert_eq!(b.store.records().erase([secret.id]).unwrap(), 1);

    let mut versions = a.versions();
    let mut empty = Version { body: Body::Memory(note(" ")), ..versions[1].clone() };
    empty.revision.id = RevisionId::random();
    versions.insert(0, empty);
    let absorbed = b.absorb(versions);
    assert_eq!(
        (absorbed.added, absorbed.known, absorbed.purged, absorbed.refused.len()),
        (0, 1, 1, 1)
    );
    assert_eq!(b.texts(&MemoryFilter::default()), ["kept"]);
}

#[test]
fn a_batch_is_undone_but_for_what_changed_since() {
    let a = Replica::new();
    let [one, two] = ["one", "two"].map(|text| a.save(&note(text)).id);
    let work = || {
        a.revise(one, &note("one"), State::Forgotten);
        a.revise(two, &note("two, merged"), State::Current);
        Ok::<_, Error>(a.save(&note("three")))
    };
    let batches = a.store.batches();
    batches.record("reflect", None, work).unwrap();
    a.revise(two, &note("two, edited"), State::Current);

    let batch = batches.newest("reflect", None).unwrap().unwrap();
    assert_eq!(
        batches.revert(&batch, Access::ALL, admission(), "dev").unwrap().changed_since,
        [two]
    );
    assert_eq!(a.texts(&MemoryFilter::default()), ["one", "two, edited"]);
    assert_eq!(batches.newest("reflect", None).unwrap(), None);
}

#[test]
fn each_filter_narrows() {
    let a = Replica::new();
    let all = MemoryFilter::default;
    a.save(&Note { kind: Kind::Task, ..note("task") });
    a.revise(RecordId::random(), &note("old"), State::Replaced);
    a.revise(RecordId::random(), &note("gone"), State::Forgotten);
    a.save(&Note {
        tags: vec!["CI".into()],
        files: vec!["src/pay.ts".into()],
        entity: "Order Service".parse().ok(),
        subsystem: Some("pay".into()),
        pinned: true,
        ..note("full")
    });
    a.save(&note("plain"));
    for (filter, texts) in [
        (MemoryFilter { project: note("").project, ..all() }, &["full", "plain"][..]),
        (MemoryFilter { project: "other".parse().ok(), ..all() }, &[]),
        (MemoryFilter { tasks: true, ..all() }, &["full", "plain", "task"]),
        (MemoryFilter { kind: Some(Kind::Task), statuses: vec!["pending"], ..all() }, &["task"]),
        (MemoryFilter { history: true, ..all() }, &["full", "old", "plain"]),
        (MemoryFilter { forgotten: true, ..all() }, &["gone"]),
        (MemoryFilter { tag: Some("ci".into()), ..all() }, &["full"]),
        (MemoryFilter { file: Some("src/pay.ts".into()), ..all() }, &["full"]),
        (MemoryFilter { file: Some("pay.ts".into()), ..all() }, &[]),
        (MemoryFilter { entity: "order-service".parse().ok(), ..all() }, &["full"]),
        (MemoryFilter { subsystem: Some("pay".into()), pinned: true, ..all() }, &["full"]),
    ] {
        assert_eq!(a.texts(&filter), texts, "{filter:?}");
    }
    let memories = a.store.memories(Access::ALL);
    let here = MemoryFilter { project: note("").project, ..all() };
    let weightiest = memories.of_summary(&memories.summaries(&here, 1).unwrap()[0]);
    assert_eq!(weightiest.unwrap().unwrap().note.text, "full");
    assert_eq!(memories.subsystems(&all()).unwrap(), [(None, 1), (Some("pay".into()), 1)]);
    assert_eq!(memories.repeated_by(&note(" Plain.")).unwrap().len(), 1);
}

#[test]
fn the_graph_travels_and_follows_a_merged_project() {
    let (a, b) = (Replica::new(), Replica::new());
    let (project, audience) = (note("").project, Default::default());
    let [old, new] = ["on 14", "on 16"].map(|text| a.save(&note(text)).id);
    let name = "Postgres".parse().unwrap();
    let (from, label, to) = (Node::Memory(new), Relation::contradicts(), Node::Memory(old));
    for body in [
        Body::Entity(Entity {
            name,
            kind: None,
            description: None,
            project: project.clone(),
            audience,
        }),
        Body::Relation(Relation {
            from,
            label,
            to,
            automatic: true,
            project: project.clone(),
            audience,
        }),
    ] {
        a.append(RecordId::random(), body, State::Current);
    }
    b.pull(&a);
    let into = b.store.projects().register(&"github.com/acme/store".parse().unwrap()).unwrap();
    b.store.membership().change(None, |it| it.merge(&project.unwrap(), &into, false)).unwrap();

    let graph = b.store.graph(Access::ALL);
    assert_eq!(graph.named(&"postgres".parse().unwrap(), Some(&into)).unwrap().len(), 1);
    assert_eq!(graph.touching(&Node::Memory(old), Some(&into)).unwrap().len(), 1);
    assert_eq!(graph.conflicts(old).unwrap(), [(new, old)]);
    b.revise(old, &note("on 14"), State::Replaced);
    assert_eq!(graph.conflicts(new).unwrap(), []);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn replicas_converge_whatever_they_did_and_in_whatever_order_they_hear_of_it(
        steps in prop::collection::vec((0..3_usize, 0..6_u8, 0..6_usize), 1..40),
    ) {
        let replicas = [(); 3].map(|()| Replica::new());
        for (step, (who, action, which)) in steps.into_iter().enumerate() {
            let replica = &replicas[who];
            let id = RecordId::derived(&which.to_string());
            let note = keyed(["a", "b", ""][(which + step) % 3], &format!("step {step}"));
            match action {
                0..3 => drop(replica.revise(id, &note, State::Current)),
                3 => drop(replica.revise(id, &note, State::Forgotten)),
                _ => replica.pull(&replicas[which % 3]),
            }
        }
        let all: Vec<_> = replicas.iter().flat_map(Replica::versions).collect();
        replicas[0].absorb(all.clone());
        replicas[1].absorb(all.iter().rev().cloned());
        for version in all.into_iter().rev() {
            replicas[2].absorb([version]);
        }
        let [a, b, c] = replicas.each_ref().map(|replica| replica.list(&MemoryFilter { history: true, ..MemoryFilter::default() }));
        prop_assert_eq!(&a, &b);
        prop_assert_eq!(&a, &c);
        for key in ["a", "b"] {
            let leads = |memory: &&Memory| memory.revision.state == State::Current && memory.note.key == key.parse().ok();
            prop_assert!(a.iter().filter(leads).count() <= 1);
        }
    }
}
