//! The memories, over a bare workspace and with no other room.

use keepwell_model::{Coded, Scope};
use keepwell_workspace::{Asker, BUSY_TIMEOUT, Projects, Workspace};

use crate::{Caller, Draft, Memories, Outcome};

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
