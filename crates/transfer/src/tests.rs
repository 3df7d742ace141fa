//! The export and the import, over a bare workspace and with no other room.

use keepwell_model::{Body, Note, RecordId, Scope, State};
use keepwell_workspace::{Projects, Workspace};

use crate::{ImportOptions, Transfer};

#[test]
fn an_export_is_imported_once_and_a_preview_writes_nothing() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [old, new] = folders.each_ref().map(|it| Workspace::at(it.path()).unwrap());
    let note = Note { text: "Use pnpm".into(), scope: Scope::Global, ..Note::default() };
    old.revise(RecordId::random(), Body::Memory(note), State::Current).unwrap();
    let file = folders[0].path().join("export.jsonl");
    Transfer::new(&old).export_to(&file, true).unwrap();

    let (transfer, here) =
        (Transfer::new(&new), Projects::new(&new).place(folders[1].path()).unwrap());
    let sources = transfer.importable_at(&file).unwrap();
    let changes = |preview| {
        let options = ImportOptions { here: &here, project: None, preview };
        transfer.import(&sources, options).unwrap().has_changes()
    };
    assert_eq!([true, false, false].map(changes), [true, true, false]);
}
