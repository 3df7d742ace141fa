//! The sync, over a bare workspace and with no other room.

use keepwell_model::{Audience, Body, Note, RecordId, Scope, State};
use keepwell_store::MemoryFilter;
use keepwell_workspace::Workspace;

use crate::Syncer;

#[test]
fn what_is_not_local_reaches_another_home() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [laptop, desktop] = folders.each_ref().map(|it| Workspace::at(it.path()).unwrap());
    for (text, audience) in [("Travels", Audience::Personal), ("Stays", Audience::Local)] {
        let note = Note { text: text.into(), scope: Scope::Global, audience, ..Note::default() };
        laptop.revise(RecordId::random(), Body::Memory(note), State::Current).unwrap();
    }
    let url = format!("sqlite:{}", folders[0].path().join("remote.db").display()).parse().unwrap();
    Syncer::new(&laptop).migrate(Some(&url), false).unwrap();
    for workspace in [&laptop, &desktop] {
        Syncer::new(workspace).sync(Some(&url), false, &|_| {}).unwrap();
    }
    let memories = desktop.store().memories(desktop.access());
    let arrived = memories.list(&MemoryFilter::default(), 0, 9).unwrap();
    assert_eq!(Vec::from_iter(arrived.iter().map(|it| &it.note.text)), ["Travels"]);
}
