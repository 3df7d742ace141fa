//! The briefing, over a bare workspace and with no other room.

use keepwell_model::{Body, Note, RecordId, Scope, State};
use keepwell_workspace::{Projects, Workspace};

use crate::{Listener, Recall};

#[test]
fn a_briefing_keeps_to_its_budget() {
    let home = tempfile::tempdir().unwrap();
    let workspace = Workspace::at(home.path()).unwrap();
    for number in 0..99 {
        let text = format!("Service {number} listens on port 80{number}");
        let note = Note { text, scope: Scope::Global, pinned: true, ..Note::default() };
        workspace.revise(RecordId::random(), Body::Memory(note), State::Current).unwrap();
    }
    let place = Projects::new(&workspace).place(home.path()).unwrap();
    let listener = Listener { place, agent: None, session: None, subagent: None };
    let briefing = Recall::new(&workspace).briefing(&listener, Some(300)).unwrap();
    let told = briefing.text.matches("listens on").count();
    assert!(briefing.tokens <= 300 && (1..99).contains(&told), "{}", briefing.text);
}
