//! Turning another tool's memories, tasks, entities and relations into revisions.

use std::collections::HashSet;

use keepwell_model::{
    Body, Invalid, Key, Kind, Note, ProjectId, RecordId, Revision, RevisionId, Scope, SkipKind,
    State, Version,
};
use keepwell_store::Access;
use xxhash_rust::xxh3::xxh3_64;

use super::Import;
use super::placing::Placed;
use crate::Result;
use crate::peers::{Item, Step};

/// What this import has taken so far, and the store does not show yet.
#[derive(Default)]
pub(super) struct Claims {
    records: HashSet<RecordId>,
    keys: HashSet<(Key, Option<ProjectId>, Scope, Option<String>)>,
}

impl Import<'_> {
    pub(super) fn item(
        &mut self,
        Item { record, by_content, owner, mut steps }: Item,
    ) -> Result<()> {
        let session = steps.last().and_then(|step| note(&step.body)?.session.as_ref());
        let Placed::In(filing) = self.place(&owner, session)? else {
            self.report.excluded += 1;
            return Ok(());
        };
        let project = filing.into_inner().project;
        let record = match &project {
            Some(project) if by_content => RecordId::derived(&format!("{record} {project}")),
            _ => record,
        };
        if self.is_purged(&record)? {
            self.report.purged += 1;
            return Ok(());
        }
        if !self.claims.records.insert(record) {
            self.report.known += 1;
            return Ok(());
        }
        let Some(mut latest) = steps.pop() else { return Ok(()) };
        *project_of(&mut latest.body) = project.clone();
        if !self.ready(&mut latest.body) {
            return Ok(());
        }
        self.free_key(record, &mut latest)?;

        let history = self.workspace.store().revisions(Access::ALL).history(record)?;
        let Some(current) = Version::current(&history) else {
            self.count_added(&latest.body, latest.state);
            steps.retain_mut(|step| {
                *project_of(&mut step.body) = project.clone();
                self.ready(&mut step.body)
            });
            self.write(record, Vec::new(), steps.into_iter().chain([latest]))?;
            return Ok(());
        };

        let undone = self.workspace.store().imports().undid(current.revision.id)?;
        if undone && current.revision.state == State::Forgotten {
            self.count_added(&latest.body, latest.state);
        } else {
            let imported = history.iter().rfind(|version| is_imported(version));
            let before = if undone { Some(current) } else { imported };
            *project_of(&mut latest.body) = before.and_then(|it| it.body.project().cloned());
            if !before.is_some_and(|before| has_changed(before, &latest)) {
                self.report.known += 1;
                return Ok(());
            } else if !undone && !is_imported(current) {
                self.report.changed_here += 1;
                return Ok(());
            }
            self.report.updated += 1;
        }
        self.write(record, history.into_iter().map(|it| it.revision).collect(), [latest])
    }

    /// Redacts a body, to be compared with what is stored, and says whether it could be stored. If not, that is counted.
    pub(super) fn ready(&mut self, body: &mut Body) -> bool {
        let checked = body.redact(self.workspace.redactor()).and_then(|()| body.checked_json());
        let Err(why) = checked else { return true };
        let oversized = matches!(why, Invalid::TooLong(_) | Invalid::TooLarge(_));
        self.skip(
            if oversized { SkipKind::Oversized } else { SkipKind::Malformed },
            why.to_string(),
        );
        false
    }

    pub(super) fn count_added(&mut self, body: &Body, state: State) {
        let added = &mut self.report.added;
        *match body {
            Body::Memory(Note { kind: Kind::Task, .. }) => &mut added.tasks,
            Body::Memory(_) => &mut added.memories,
            Body::Entity(_) => &mut added.entities,
            Body::Relation(_) => &mut added.relations,
        } += 1;
        self.report.history += usize::from(state != State::Current);
        self.count_project(body.project());
    }

    /// Queues `steps` as the revisions that follow a record's `history`.
    pub(super) fn write(
        &mut self,
        record: RecordId,
        mut history: Vec<Revision>,
        steps: impl IntoIterator<Item = Step>,
    ) -> Result<()> {
        if self.options.preview {
            return Ok(());
        }
        let (author, host) = (self.workspace.author(), self.workspace.store().host());
        for Step { body, state, at } in steps {
            let next = Revision { at, ..Revision::after(&history, state, author, host) };
            let revision = Revision { id: revision_id(record, &next, &body), ..next };
            history = vec![revision.clone()];
            self.queue(Version { record, revision, body })?;
        }
        Ok(())
    }

    /// Queues a revision, unless admission refuses it.
    pub(super) fn queue(&mut self, version: Version) -> Result<()> {
        self.versions.extend(self.workspace.admission().version(self.workspace.store(), version)?);
        Ok(())
    }

    /// Makes a tag of a key that another memory has, since one of the two would else be hidden.
    fn free_key(&mut self, record: RecordId, step: &mut Step) -> Result<()> {
        let Step { body: Body::Memory(note), state: State::Current, .. } = step else {
            return Ok(());
        };
        let Some(key) = note.key.clone() else { return Ok(()) };
        let holder = self.workspace.store().memories(Access::ALL).by_key(&key, note)?;
        let holder = holder.filter(|it| it.revision.state == State::Current).map(|it| it.id);
        let agent = note.agent.clone().filter(|_| note.scope == Scope::Agent);
        let claim = (key, note.project.clone(), note.scope, agent);
        if holder.map_or_else(|| !self.claims.keys.insert(claim), |holder| holder != record) {
            note.tags.extend(note.key.take().map(|key| key.to_string()));
        }
        Ok(())
    }
}

/// Whether the source has moved on from what was imported `before`.
///
/// Not every change gives a row a new time. With none, only what it says counts: an export has
/// fewer fields than its database, and must not strip what came from that.
fn has_changed(before: &Version, now: &Step) -> bool {
    let gist = |body| note(body).map(|note| (&note.text, note.status()));
    let differs = match now.at.cmp(&before.revision.at) {
        std::cmp::Ordering::Less => return false,
        std::cmp::Ordering::Equal => gist(&now.body) != gist(&before.body),
        std::cmp::Ordering::Greater => now.body != before.body,
    };
    differs || now.state != before.revision.state
}

/// The id of an imported revision. Machines that import the same rows make the same revisions, and
/// the first half, which depends on the record alone, tells them from those that someone wrote.
fn revision_id(record: RecordId, revision: &Revision, body: &Body) -> RevisionId {
    let Revision { parents, state, author, at, .. } = revision;
    let content = serde_json::to_vec(&(parents, state, author, at, body)).unwrap_or_default();
    let id = format!("{}{:016x}", imprint(record), xxh3_64(&content));
    id.parse().expect("two halves of 16 digits make an id")
}

fn is_imported(version: &Version) -> bool {
    version.revision.id.to_string().starts_with(&imprint(version.record))
}

fn imprint(record: RecordId) -> String {
    format!("{:016x}", xxh3_64(record.to_string().as_bytes()))
}

fn note(body: &Body) -> Option<&Note> {
    match body {
        Body::Memory(note) => Some(note),
        _ => None,
    }
}

fn project_of(body: &mut Body) -> &mut Option<ProjectId> {
    match body {
        Body::Memory(note) => &mut note.project,
        Body::Entity(entity) => &mut entity.project,
        Body::Relation(relation) => &mut relation.project,
    }
}
