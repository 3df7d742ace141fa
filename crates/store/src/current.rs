//! Keeps `memories`, `entities` and `relations` showing the current revision of each record.

use keepwell_model::{
    Body, DecisionStatus, Key, MemoryId, Note, ProjectId, RecordId, State, Version,
};
use rusqlite::named_params;

use crate::memories::digest;
use crate::memory_filter::IS_RULE;
use crate::{Access, Result, Store};

/// The tables that are derived from the revisions.
pub(crate) struct Current<'a>(&'a Store);

impl Store {
    pub(crate) fn current(&self) -> Current<'_> {
        Current(self)
    }
}

impl Current<'_> {
    /// Makes a record's row show its current revision, or removes it if there is none.
    pub(crate) fn refresh(&self, record: RecordId) -> Result<()> {
        let history = self.0.revisions(Access::ALL).history(record)?;
        let old_key: Option<Key> =
            self.0.value("SELECT key FROM memories WHERE id = ?", [record])?;
        let Some(current @ Version { revision, body, .. }) = Version::current(&history) else {
            for table in ["memories", "entities", "relations"] {
                self.0.execute(&format!("DELETE FROM {table} WHERE id = ?"), [record])?;
            }
            self.0.execute("DELETE FROM filings WHERE record = ?", [record])?;
            return old_key.iter().try_for_each(|key| self.resolve_key(key));
        };
        let project = self.file(record, body.project())?;
        let (id, state) = (revision.id, revision.state);
        match body {
            Body::Memory(note) => {
                self.put_memory(&history, current, note, project.as_ref())?;
                let old_key = old_key.filter(|old| Some(old) != note.key.as_ref());
                old_key.iter().chain(&note.key).try_for_each(|key| self.resolve_key(key))?;
            }
            Body::Entity(entity) => {
                self.0.execute(
                    "INSERT OR REPLACE INTO entities SELECT record, num, ?, ?, ?, ?, ? FROM revisions WHERE id = ?",
                    (state, project, entity.name.key(), &entity.name, &entity.kind, id),
                )?;
            }
            Body::Relation(relation) => {
                self.0.execute(
                    "INSERT OR REPLACE INTO relations SELECT record, num, ?, ?, ?, ?, ? FROM revisions WHERE id = ?",
                    (state, project, relation.from.address(), &relation.label, relation.to.address(), id),
                )?;
            }
        }
        Ok(())
    }

    /// The project of a record whose current revision names `said`.
    ///
    /// It follows from what the record was filed by, until a revision moves it to a project that
    /// neither it nor its last revision was in.
    fn file(&self, record: RecordId, said: Option<&ProjectId>) -> Result<Option<ProjectId>> {
        let Some(said) = said else {
            return self.0.execute("DELETE FROM filings WHERE record = ?", [record]).map(|_| None);
        };
        let projects = self.0.projects();
        let today = projects.register(said)?;
        let known: Option<(ProjectId, ProjectId)> = self.0.row(
            "SELECT coalesce(c.project, f.filed), f.said
             FROM filings f LEFT JOIN checkouts c ON c.num = f.checkout WHERE f.record = ?",
            [record],
            |row| Ok(row.try_into()?),
        )?;
        if let Some((filed, said_before)) = known {
            let project = projects.today(&filed)?;
            if project == today || projects.today(&said_before)? == today {
                self.0.execute("UPDATE filings SET said = ? WHERE record = ?", (said, record))?;
                return Ok(Some(project));
            }
        }
        let sql = "INSERT OR REPLACE INTO filings (record, filed, said) VALUES (?1, ?2, ?2)";
        self.0.execute(sql, (record, said))?;
        Ok(Some(today))
    }

    fn put_memory(
        &self,
        history: &[Version],
        version: &Version,
        note: &Note,
        project: Option<&ProjectId>,
    ) -> Result<()> {
        let current = &version.revision;
        let superseded = note.status() == Some(DecisionStatus::Superseded.as_str());
        self.0.execute(
            "INSERT OR REPLACE INTO memories (
                 num, id, revision, host, updated, change, concurrent, state, replaced_by, project, scope, audience,
                 origin, kind, status, importance, pinned, repeats, agent, key, entity, subsystem, tags, files,
                 created, expires, digest, text)
             SELECT (SELECT num FROM memories WHERE id = r.record), r.record, r.num, r.host, r.at, :change,
                 :concurrent, :state, :replaced_by, :project, :scope, r.audience, :origin, :kind, :status,
                 :importance, :pinned, :repeats, :agent, :key, :entity, :subsystem, :tags, :files, :created,
                 :expires, :digest, :text
             FROM revisions r WHERE r.id = :revision",
            named_params! {
                ":revision": current.id,
                ":change": self.next_change()?,
                ":concurrent": version.is_contested(history),
                ":state": if superseded && current.state == State::Current { State::Replaced } else { current.state },
                ":replaced_by": note.replaced_by,
                ":project": project,
                ":scope": note.scope,
                ":origin": note.origin,
                ":kind": note.kind,
                ":status": note.status(),
                ":importance": note.importance.get(),
                ":pinned": note.pinned,
                ":repeats": note.repeats,
                ":agent": note.agent,
                ":key": note.key,
                ":entity": note.entity.as_ref().map(|name| name.key()),
                ":subsystem": note.subsystem,
                ":tags": serde_json::json!(note.tags).to_string(),
                ":files": serde_json::json!(note.files).to_string(),
                ":created": history.first().unwrap_or(version).revision.at,
                ":expires": note.expires,
                ":digest": digest(&note.text),
                ":text": note.text,
            },
        )?;
        Ok(())
    }

    /// Makes one memory of those that were saved under `key`, in one place, unknown to each other.
    ///
    /// The highest revision leads and shadows the rest, but a standing rule goes before any
    /// other memory, so that no teammate displaces it. No revision is written, so stores that hold
    /// the same ones agree without a further exchange. Audiences are kept apart: a personal note
    /// must not retire the team's, nor the other way round.
    fn resolve_key(&self, key: &Key) -> Result<()> {
        let moved: Vec<(MemoryId, MemoryId)> = self.0.rows(
            &format!("SELECT id, leader FROM (
                 SELECT m.id, iif(m.shadowed, m.replaced_by, m.id) AS was, first_value(m.id) OVER (
                     PARTITION BY m.project, m.scope, m.audience, iif(m.scope = 'agent', m.agent, NULL), m.kind = 'task'
                     ORDER BY {IS_RULE} DESC,
                              r.counter DESC, r.id DESC) AS leader
                 FROM memories m JOIN revisions r ON r.num = m.revision
                 WHERE m.key = ? AND (m.state = 'current' OR m.shadowed))
             WHERE leader != was"),
            [key],
            |row| Ok(row.try_into()?),
        )?;
        for (id, leader) in moved {
            self.0.execute(
                "UPDATE memories SET shadowed = id != ?2, replaced_by = nullif(?2, id),
                     state = iif(id = ?2, 'current', 'replaced'), change = ?3
                 WHERE id = ?1",
                (id, leader, self.next_change()?),
            )?;
        }
        Ok(())
    }

    fn next_change(&self) -> Result<u64> {
        let change = self.0.memories(Access::ALL).last_change()? + 1;
        self.0.set_meta("memory-change", &change.to_string())?;
        Ok(change)
    }
}
