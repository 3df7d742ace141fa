//! The search, over a bare workspace and with no other room.

use keepwell_model::{Body, Note, RecordId, Scope, State};
use keepwell_workspace::Workspace;
use tempfile::TempDir;

use crate::{Query, Search};

/// A new home that has these memories.
fn workspace_with(texts: &[&str]) -> (TempDir, Workspace) {
    let home = tempfile::tempdir().unwrap();
    let workspace = Workspace::at(home.path()).unwrap();
    for text in texts {
        let note = Note { text: (*text).into(), scope: Scope::Global, ..Note::default() };
        workspace.revise(RecordId::random(), Body::Memory(note), State::Current).unwrap();
    }
    (home, workspace)
}

#[test]
fn a_memory_is_found_before_it_is_indexed_and_after_and_finding_writes_nothing() {
    let (_home, workspace) = workspace_with(&["Install with pnpm", "Deploy on Tuesday"]);
    let search = Search::new(&workspace);
    let find = || {
        let before = workspace.store().watermark().unwrap();
        let found = search.find(&Query::new("installing")).unwrap().results;
        assert_eq!(workspace.store().watermark().unwrap(), before);
        found.iter().map(|hit| hit.memory().unwrap().note.text.clone()).collect::<Vec<_>>()
    };
    assert_eq!(find(), ["Install with pnpm"]);
    search.update(&|_| {}).unwrap();
    assert_eq!(find(), ["Install with pnpm"]);
}
