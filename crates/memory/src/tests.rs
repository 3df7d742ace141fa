//! The memories, over a bare workspace and with no other room.

use std::collections::BTreeSet;

use keepwell_model::{Coded, MemoryId, Note, Scope, State};
use keepwell_workspace::{Asker, BUSY_TIMEOUT, Paging, Projects, Workspace};

use crate::{Caller, Cleanup, Concern, ConcernKind, Draft, Memories, Outcome, Review};

#[test]
fn a_second_save_under_a_key_revises_the_first_and_can_be_undone() {
    let home = tempfile::tempdir().unwrap();
    let workspace = Workspace::at(home.path()).unwrap();
    let (memories, place) =
        (Memories::new(&workspace), Projects::new(&workspace).place(home.path()).unwrap());
    let save = |text| {
        let draft = Draft { key: "tool".parse().ok(), ..Draft::saying(text) };
        memories.remember(&place, &Caller::default(), draft).unwrap()
    };
    let (first, second) = (save("Use npm"), save("Use pnpm"));
    assert_eq!((second.id, second.outcome), (first.id, Outcome::Updated));
    let undone = memories.undo(&Caller::default(), &first.id.to_string(), None).unwrap();
    assert_eq!(undone.note.text, "Use npm");
}

#[test]
fn an_agent_cannot_find_anothers_memory_by_its_id() {
    let home = tempfile::tempdir().unwrap();
    let workspace = Workspace::at(home.path()).unwrap();
    let place = Projects::new(&workspace).place(home.path()).unwrap();
    let draft = Draft { scope: Some(Scope::Agent), ..Draft::saying("Review tests first") };
    let caller = Caller { agent: Some("reviewer".into()), ..Caller::default() };
    let id = Memories::new(&workspace).remember(&place, &caller, draft).unwrap().id.to_string();

    let find_as = |name: &str| {
        let asker = Asker::Agent(Some(name.into()));
        let workspace = Workspace::open(workspace.home().clone(), asker, BUSY_TIMEOUT).unwrap();
        Memories::new(&workspace).find(&id).map(|it| it.note.text).map_err(|it| it.code())
    };
    assert_eq!(find_as("reviewer"), Ok("Review tests first".into()));
    assert_eq!(find_as("coder"), Err("not_found"));
}

#[test]
fn what_arrives_is_compared_with_all_that_came_with_it_and_with_the_latest_of_the_rest() {
    let home = tempfile::tempdir().unwrap();
    let workspace = Workspace::at(home.path()).unwrap();
    let (memories, cleanup) = (Memories::new(&workspace), Cleanup::new(&workspace));
    // As a sync stores them: with no save to compare them.
    let store = |texts: &[&str]| {
        for text in texts {
            let note = Note { text: (*text).into(), scope: Scope::Global, ..Note::default() };
            memories.revise(MemoryId::random(), &note, State::Current).unwrap();
        }
    };
    store(&["The API listens on port 80", "Orders run on Postgres 14", "Invoices go out monthly"]);
    let before = cleanup.last_change().unwrap();
    store(&[
        "Retry 3 times",
        "Orders run on Postgres 16",
        "The API listens on port 90",
        "Retry 4 times",
    ]);

    let flagged = |max_compared| {
        cleanup.flag_conflicts(before, max_compared).unwrap();
        let concerns = Review::new(&workspace).concerns(None, None, Paging::ALL).unwrap().results;
        let older = |concern: Concern| match concern.kind {
            ConcernKind::Conflict(rivals) => rivals.older.note.text,
            other => panic!("{other:?}"),
        };
        BTreeSet::from_iter(concerns.into_iter().map(older))
    };
    assert_eq!(Vec::from_iter(flagged(0)), ["Retry 3 times"]);
    assert_eq!(Vec::from_iter(flagged(2)), ["Orders run on Postgres 14", "Retry 3 times"]);
    assert_eq!(flagged(3).len(), 3);
}
