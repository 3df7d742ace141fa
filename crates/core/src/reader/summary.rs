//! What came of a session.

use std::collections::BTreeMap;

use keepwell_model::Citation;
use keepwell_model::path::relative_to;
use keepwell_recall::{Findings, ListedFinding};
use keepwell_store::Session;

use crate::{Reader, Result};

/// What a session shows, and what it changed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Summary {
    /// Its findings, in the order of their turns.
    pub findings: Vec<ListedFinding>,
    /// The files that it or its subagents changed, the most often changed first.
    pub files: Vec<ChangedFile>,
}

/// A file that was changed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ChangedFile {
    /// Its path, from the session's folder if it lies within that.
    pub path: String,
    /// The first change.
    pub first: Citation,
    /// How many changes there were.
    pub edits: usize,
}

impl Reader<'_> {
    /// What came of a session, as it stands.
    pub fn summary(&self, session: &Session) -> Result<Summary> {
        let (folder, mut files) = (session.cwd.as_deref().unwrap_or_default(), BTreeMap::new());
        for member in std::iter::once(session).chain(&self.subagents(session)?) {
            for (path, turn, edits) in self.store.touches(self.access).edits_by(member.num)? {
                let (path, first) = (relative_to(folder, &path).to_owned(), member.id.cite(turn));
                files.entry(path.clone()).or_insert(ChangedFile { path, first, edits: 0 }).edits +=
                    edits;
            }
        }
        let mut files: Vec<_> = files.into_values().collect();
        files.sort_by_key(|file| std::cmp::Reverse(file.edits));
        Ok(Summary { findings: Findings::new(self.workspace).of_session(&session.id)?, files })
    }
}
