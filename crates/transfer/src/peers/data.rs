//! What is taken from another tool's store, in Keepwell's terms but not yet placed in a project.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use keepwell_editors::{Reader, Result, file};
use keepwell_model::{
    Audience, Body, Entity, Fidelity, Node, Note, Origin, ProjectId, RecordId, Relation, Scope,
    SessionId, Skip, SkipKind, State, Time, Transcript,
};
use serde_json::Value;

use super::{Input, Peer, json_lines};

/// What a tool knows of the project that a row belongs to.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Owner {
    /// It applies everywhere.
    Global,
    /// Its folder, which may be gone, and the remote that it had.
    Folder(PathBuf, Option<String>),
    /// Its id, from its remote.
    Remote(ProjectId),
    /// Only its name.
    Named(String),
    /// Nothing.
    Unknown,
}

impl Owner {
    /// The owner that a tool writes as a path, as `host/owner/repo` or as a name.
    pub(super) fn written(text: &str) -> Self {
        let is_path = text.starts_with(['/', '\\']) || text.get(1..2) == Some(":");
        let is_remote = text.split_once('/').is_some_and(|(host, _)| host.contains('.'));
        match ProjectId::from_remote(&format!("https://{text}")) {
            _ if is_path => Self::Folder(text.into(), None),
            Some(project) if is_remote => Self::Remote(project),
            _ if text.trim().is_empty() => Self::Unknown,
            _ => Self::Named(text.trim().to_owned()),
        }
    }
}

/// One state that a record has been in.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    /// What it said. Nothing is redacted yet, and it has no project.
    pub(crate) body: Body,
    /// Whether it held.
    pub(crate) state: State,
    /// Since when.
    pub(crate) at: Time,
}

/// A memory, task, entity or relation.
#[derive(Debug, Clone)]
pub(crate) struct Item {
    /// Its id, the same in every reading of the store.
    pub(crate) record: RecordId,
    /// Whether the id is made from its words alone, and so is unique only within a project.
    pub(crate) by_content: bool,
    /// Its project.
    pub(crate) owner: Owner,
    /// Its history, oldest first.
    pub(crate) steps: Vec<Step>,
}

impl Item {
    /// Makes it history from the time `at`, with the memory that took its place if that is known.
    pub(super) fn retire(&mut self, at: Option<Time>, successor: Option<RecordId>) {
        let Some(mut last) = self.steps.last().cloned() else { return };
        if let Body::Memory(note) = &mut last.body {
            note.replaced_by = successor;
        }
        let at = at.map_or(last.at, |at| at.max(last.at));
        self.steps.push(Step { state: State::Replaced, at, ..last });
    }
}

/// Another tool's copy of a session, or of one of its epochs.
#[derive(Debug, Clone)]
pub(crate) struct ImportedSession {
    /// The session, under the id that its editor's own files would give it.
    pub(crate) session: SessionId,
    /// Its project.
    pub(crate) owner: Owner,
    /// How much of it the tool kept.
    pub(crate) fidelity: Fidelity,
    /// What it kept.
    pub(crate) transcript: Transcript,
}

impl ImportedSession {
    /// The text that it is archived as, and the reader for that.
    pub(crate) fn source(&self) -> (String, Reader) {
        (serde_json::json!(self.transcript).to_string(), Reader::of_imported())
    }
}

/// All that one file holds.
#[derive(Debug)]
pub(crate) struct PeerData {
    /// Its records.
    pub(crate) items: Vec<Item>,
    /// Its sessions; the epochs of one are in order.
    pub(crate) sessions: Vec<ImportedSession>,
    /// Its damaged rows.
    pub(crate) skipped: Vec<Skip>,
    /// What the user should know of it.
    pub(crate) remarks: Vec<String>,
    peer: &'static Peer,
    /// The time of rows that have none.
    modified: Time,
}

impl PeerData {
    pub(super) fn new(peer: &'static Peer, path: &Path) -> Self {
        Self {
            items: Vec::new(),
            sessions: Vec::new(),
            skipped: Vec::new(),
            remarks: Vec::new(),
            peer,
            modified: file::modified(path).unwrap_or_else(Time::now),
        }
    }

    /// The id of the record that the tool calls `id`.
    pub(super) fn record(&self, id: &str) -> RecordId {
        RecordId::derived(&format!("{}:{id}", self.peer.id))
    }

    /// Calls `take` for each row, and counts those that it can make nothing of as damaged.
    pub(super) fn each<'a>(
        &mut self,
        what: &str,
        rows: impl IntoIterator<Item = &'a Value>,
        mut take: impl FnMut(&mut Self, &'a Value) -> Option<()>,
    ) {
        for row in rows {
            if take(self, row).is_none() {
                let detail = format!("{what} with a missing or unusable field");
                self.skipped.push(Skip { kind: SkipKind::Malformed, detail, line: None });
            }
        }
    }

    /// The same for the records of a JSON Lines file, or of one array.
    pub(super) fn each_record(
        &mut self,
        what: &str,
        input: &Input<'_>,
        mut take: impl FnMut(&mut Self, &Value) -> Option<()>,
    ) -> Result<()> {
        if let Some(records) = input.array() {
            self.each(what, records, take);
            return Ok(());
        }
        let _ = json_lines(input.path, |record| {
            match record {
                Ok(record) => self.each(what, [&record], &mut take),
                Err(skip) => self.skipped.push(skip),
            }
            ControlFlow::<()>::Continue(())
        })?;
        Ok(())
    }

    /// Adds a memory or a task. If it follows one with the same id, it is that one's next state.
    pub(super) fn note(
        &mut self,
        id: &str,
        owner: Owner,
        note: Note,
        at: Option<Time>,
    ) -> &mut Item {
        let note = Note {
            scope: if owner == Owner::Global { Scope::Global } else { note.scope },
            origin: Origin::Imported,
            audience: Audience::Personal,
            source: Some(self.peer.id.to_owned()),
            ..note
        };
        self.add(id, owner, Body::Memory(note), at)
    }

    /// Adds an entity, unless its name is unusable.
    pub(super) fn entity(
        &mut self,
        id: &str,
        owner: Owner,
        name: &str,
        (kind, description): (Option<String>, Option<String>),
        at: Option<Time>,
    ) -> Option<&mut Item> {
        let (name, audience) = (name.parse().ok()?, Audience::Personal);
        let entity = Entity { name, kind, description, project: None, audience };
        Some(self.add(&format!("entity:{id}"), owner, Body::Entity(entity), at))
    }

    /// Adds a relation, unless its label is unusable.
    pub(super) fn relation(
        &mut self,
        id: &str,
        owner: Owner,
        (from, label, to): (Node, &str, Node),
        at: Option<Time>,
    ) -> Option<&mut Item> {
        let (label, audience) = (label.parse().ok()?, Audience::Personal);
        let relation = Relation { from, label, to, automatic: false, project: None, audience };
        Some(self.add(&format!("relation:{id}"), owner, Body::Relation(relation), at))
    }

    fn add(&mut self, id: &str, owner: Owner, body: Body, at: Option<Time>) -> &mut Item {
        let record = self.record(id);
        let step = Step { body, state: State::Current, at: at.unwrap_or(self.modified) };
        let mut item = self.items.pop_if(|last| last.record == record).unwrap_or_else(|| Item {
            record,
            by_content: false,
            owner,
            steps: Vec::new(),
        });
        item.steps.reserve_exact(1);
        item.steps.push(step);
        self.items.push_mut(item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_is_told_by_how_it_is_written() {
        let remote = |id: &str| Owner::Remote(id.parse().unwrap());
        assert_eq!(
            Owner::written("ssh.bitbucket.org/Acme/Shop"),
            remote("bitbucket.org/acme/shop")
        );
        assert_eq!(Owner::written(r"C:\code\shop"), Owner::Folder(r"C:\code\shop".into(), None));
        assert_eq!(Owner::written("example.com"), Owner::Named("example.com".into()));
        assert_eq!(Owner::written(""), Owner::Unknown);
    }
}
