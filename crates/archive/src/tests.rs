//! The archive, over a bare workspace and with no other room.

use std::fs;

use keepwell_model::Coded;
use keepwell_store::{QueryLimits, SessionFilter};
use keepwell_workspace::{Paging, Workspace};
use serde_json::json;

use crate::{Archive, Ingest, IngestOptions, Window};

#[test]
fn a_session_is_read_back_after_its_editor_deletes_it() {
    let home = tempfile::tempdir().unwrap();
    let project = home.path().join(".claude/projects/shop");
    let message = json!({"role": "user", "content": "Why twice?"});
    let line = json!({"type": "user", "uuid": "u", "cwd": "/shop", "message": message});
    fs::create_dir_all(&project).unwrap();
    fs::write(project.join("s.jsonl"), format!("{line}\n")).unwrap();

    let workspace = Workspace::at(home.path()).unwrap();
    let lock = workspace.lock_ingest(&|_| {}).unwrap();
    let ingest = || Ingest::new(&workspace).run(&lock, IngestOptions::default(), &|_| {}).unwrap();
    assert_eq!(ingest().new_sessions, 1);
    fs::remove_dir_all(project).unwrap();
    assert_eq!(ingest().files, 0);

    let archive = Archive::new(&workspace);
    let listed = archive.sessions(&SessionFilter::default(), Paging::ALL).unwrap();
    let excerpt = archive.excerpt(&listed.results[0], Window::around(1, 0)).unwrap();
    assert_eq!(excerpt.turns[0].message.text, "Why twice?");
}

#[test]
fn a_query_that_would_write_is_refused_with_a_code() {
    let home = tempfile::tempdir().unwrap();
    let workspace = Workspace::at(home.path()).unwrap();
    let refused = Archive::new(&workspace).sql("DELETE FROM sessions", QueryLimits::default());
    assert_eq!(refused.unwrap_err().code(), "bad_query");
}
