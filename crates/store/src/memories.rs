//! Finding and listing memories, each as its current revision has it.

use std::collections::HashSet;

use keepwell_model::{Body, Key, Memory, MemoryId, Note, ProjectId, Revision, Time, Version};
use rusqlite::{Row, params};
use xxhash_rust::xxh3::xxh3_64;

use crate::checksums::intact;
use crate::macros::{read_view, row_number};
use crate::memory_filter::OVERRIDDEN;
use crate::revisions::{REVISION, read_json, read_revision};
use crate::{Error, MemoryFilter, Result};

row_number! {
    /// A memory's number in this store.
    MemoryNum
}

read_view! {
    /// The memories.
    Memories, memories
}

/// A filter that knows the memories that others override.
#[derive(Debug, Default)]
pub struct ResolvedFilter {
    pub(crate) overridden: HashSet<MemoryNum>,
    /// All its other conditions.
    pub(crate) rest: MemoryFilter,
}

/// The same place as `?1` (project), `?2` (scope) and `?3` (agent), and a task only if `?4` is.
///
/// The `+` keeps SQLite from the index on the project, which narrows far less than the other one.
const SAME_PLACE: &str =
    "+m.project IS ?1 AND m.scope = ?2 AND (m.scope != 'agent' OR m.agent IS ?3)
    AND (m.kind = 'task') = (?4 = 'task')";

/// Who first wrote the text of the memory `m`, if teammates have had a hand in it: a digit that
/// says whether a teammate did, and then the name.
const WORDING: &str =
    "iif(r.counter > 1 AND EXISTS (SELECT 1 FROM revisions WHERE record = r.record AND teammate), (
    SELECT w.teammate || w.author FROM revisions w
    WHERE w.record = r.record AND w.counter BETWEEN 1 AND r.counter - 1
      AND iif(json_valid(w.body), w.body ->> 'text', NULL) = m.text
    ORDER BY w.counter, w.teammate, w.id LIMIT 1), NULL)";

impl Memories<'_> {
    /// The memory with this id, in whatever state.
    pub fn get(&self, id: MemoryId) -> Result<Option<Memory>> {
        self.0.row(&self.select("m.id = ?"), [id], read)
    }

    /// A filter for many lookups. Which memories it leaves out as overridden is asked only once.
    pub fn resolve(&self, filter: &MemoryFilter) -> Result<ResolvedFilter> {
        let overridden = filter.overriding_project().map(|here| self.0.column(&OVERRIDDEN, [here]));
        Ok(ResolvedFilter {
            overridden: overridden.transpose()?.into_iter().flatten().collect(),
            rest: MemoryFilter { overridden: true, ..filter.clone() },
        })
    }

    /// The memory with this number, if it passes a filter.
    pub fn by_num(&self, num: MemoryNum, filter: &ResolvedFilter) -> Result<Option<Memory>> {
        if filter.overridden.contains(&num) {
            return Ok(None);
        }
        let condition = filter.rest.condition().and("m.num = ?", Some(num));
        self.0.row(&self.select(&condition.sql), condition.params(), read)
    }

    /// The memory with this number, if it is current.
    pub fn numbered(&self, num: MemoryNum) -> Result<Option<Memory>> {
        self.0.row(&self.select("m.num = ? AND m.state = 'current'"), [num], read)
    }

    /// The memories that pass a filter and are a project's own, or else global; the latest first.
    ///
    /// Each comes as its number and that of its last change.
    pub fn numbers_in(
        &self,
        project: Option<&ProjectId>,
        filter: &MemoryFilter,
    ) -> Result<Vec<(MemoryNum, u64)>> {
        let condition = filter.condition().and("m.project IS ?", Some(project));
        let sql = format!(
            "SELECT m.num, m.change FROM {} m WHERE {} ORDER BY m.updated DESC, m.num DESC",
            self.table(),
            condition.sql
        );
        self.0.rows(&sql, condition.params(), |row| Ok(row.try_into()?))
    }

    /// Some ids that begin with `prefix`.
    pub fn starting_with(&self, prefix: &str, limit: usize) -> Result<Vec<MemoryId>> {
        let sql = format!(
            "SELECT id FROM {} WHERE id >= lower(?1) AND id < lower(?1) || 'g' AND instr(id, lower(?1)) = 1 LIMIT ?2",
            self.table()
        );
        self.0.column(&sql, (prefix, limit))
    }

    /// The memory that has this key in the place where `note` applies. A live one comes first, then
    /// one with the audience of `note`, then the one that the fewest get.
    pub fn by_key(&self, key: &Key, note: &Note) -> Result<Option<Memory>> {
        let order = "ORDER BY m.state, m.audience != ?6, m.audience, m.change DESC";
        let sql =
            self.select(&format!("m.key = ?5 AND {SAME_PLACE} AND m.state != 'replaced' {order}"));
        self.0.row(
            &sql,
            params![note.project, note.scope, note.agent, note.kind, key, note.audience],
            read,
        )
    }

    /// The current memories that say what `note` says, but for case and spacing, in the same place.
    pub fn repeated_by(&self, note: &Note) -> Result<Vec<Memory>> {
        let sql = self.select(&format!(
            "m.digest = ?5 AND {SAME_PLACE} AND m.state = 'current' ORDER BY +m.num"
        ));
        self.0.rows(
            &sql,
            params![note.project, note.scope, note.agent, note.kind, digest(&note.text)],
            read,
        )
    }

    /// The projects in which a current memory says `text`, with `None` for a global one.
    pub fn projects_saying(&self, text: &str) -> Result<Vec<Option<ProjectId>>> {
        let sql = format!(
            "SELECT DISTINCT +project FROM {} WHERE digest = ? AND state = 'current'",
            self.table()
        );
        self.0.column(&sql, [digest(text)])
    }

    /// The latest of the memories that pass a filter and were first saved in a span, and how many those are.
    pub fn saved_between(
        &self,
        filter: &MemoryFilter,
        since: Option<Time>,
        until: Option<Time>,
        limit: usize,
    ) -> Result<(Vec<Memory>, usize)> {
        let condition = filter.condition().and("m.created >= ?", since).and("m.created < ?", until);
        let from = format!("FROM {} m WHERE {}", self.table(), condition.sql);
        let (order, limit) =
            ("ORDER BY m.created DESC, m.num DESC", i64::try_from(limit).unwrap_or(i64::MAX));
        let latest =
            self.select(&format!("m.num IN (SELECT num {from} {order} LIMIT {limit}) {order}"));
        let count = self.0.value(&format!("SELECT count(*) {from}"), condition.params())?;
        Ok((self.0.rows(&latest, condition.params(), read)?, count.unwrap_or(0)))
    }

    /// The current memories of a project, and the global ones, about which teammates may be waiting
    /// for an answer: the user's contested rules, and teammates' proposed ones.
    pub fn awaiting_answer(&self, project: Option<&ProjectId>) -> Result<Vec<Memory>> {
        let candidates = "SELECT num FROM memories INDEXED BY memories_awaiting_answer
            WHERE state = 'current' AND (concurrent OR origin = 'teammate')
              AND (pinned OR kind IN ('convention', 'preference'))
              AND (?1 IS NULL OR project IS NULL OR project = ?1)";
        let sql = self.select(&format!(
            "m.num IN ({candidates}) AND iif(m.origin = 'teammate', r.body ->> 'proposed', m.origin = 'user')
             ORDER BY m.updated"
        ));
        self.0.rows(&sql, [project], read)
    }

    /// The memories whose place this one took, oldest first.
    pub fn replaced_by(&self, id: MemoryId) -> Result<Vec<Memory>> {
        self.0.rows(
            &self.select("m.replaced_by = ? AND m.state = 'replaced' ORDER BY m.created"),
            [id],
            read,
        )
    }

    /// The memories that were saved under this one's key without knowledge of it.
    pub(crate) fn shadowed_by(&self, id: MemoryId) -> Result<Vec<Memory>> {
        self.0.rows(&self.select("m.replaced_by = ? AND m.shadowed"), [id], read)
    }

    /// Some of the memories that pass a filter, most recently changed first.
    pub fn list(&self, filter: &MemoryFilter, offset: usize, limit: usize) -> Result<Vec<Memory>> {
        let [offset, limit] = [offset, limit].map(|count| i64::try_from(count).unwrap_or(i64::MAX));
        let order = format!("ORDER BY m.updated DESC, m.num DESC LIMIT {limit} OFFSET {offset}");
        let condition = filter.condition();
        let page = format!(
            "m.num IN (SELECT num FROM {} m WHERE {} {order})",
            self.table(),
            condition.sql
        );
        let sql = self.select(&format!("{page} ORDER BY m.updated DESC, m.num DESC"));
        self.0.rows(&sql, condition.params(), read)
    }

    /// How many memories pass a filter.
    pub fn count(&self, filter: &MemoryFilter) -> Result<usize> {
        let condition = filter.condition();
        let sql = format!("SELECT count(*) FROM {} m WHERE {}", self.table(), condition.sql);
        Ok(self.0.value(&sql, condition.params())?.unwrap_or(0))
    }

    /// The memory with a number that was read in the same transaction, unless it is damaged.
    pub(crate) fn whole(&self, num: MemoryNum) -> Result<Option<Memory>> {
        self.0.row(&self.select("m.num = ?"), [num], read)
    }

    /// How many of the memories that pass a filter each subsystem has, largest first.
    pub fn subsystems(&self, filter: &MemoryFilter) -> Result<Vec<(Option<String>, usize)>> {
        self.tally("subsystem", filter)
    }

    /// How many of the memories that pass a filter each entity has, largest first.
    pub fn entities(&self, filter: &MemoryFilter) -> Result<Vec<(Option<Key>, usize)>> {
        self.tally("entity", filter)
    }

    /// How many of the memories that pass a filter each project has, largest first.
    pub fn projects(&self, filter: &MemoryFilter) -> Result<Vec<(Option<ProjectId>, usize)>> {
        self.tally("project", filter)
    }

    /// Every revision of a memory with what it said, oldest first.
    pub fn history(&self, id: MemoryId) -> Result<Vec<(Revision, Note)>> {
        let of_memory = |Version { revision, body, .. }| match body {
            Body::Memory(note) => Some((revision, note)),
            _ => None,
        };
        Ok(self.0.revisions(self.1).history(id)?.into_iter().filter_map(of_memory).collect())
    }

    /// The highest number that a memory has ever had.
    pub fn last(&self) -> Result<MemoryNum> {
        let sql = "SELECT seq FROM sqlite_sequence WHERE name = 'memories'";
        Ok(self.0.value(sql, [])?.unwrap_or_default())
    }

    /// The number of the last change to any memory.
    pub fn last_change(&self) -> Result<u64> {
        Ok(self
            .0
            .meta::<String>("memory-change")?
            .and_then(|change| change.parse().ok())
            .unwrap_or(0))
    }

    /// Calls `visit` for each memory, in whatever state, that has changed since `change`.
    pub fn each_changed<E: From<Error>>(
        &self,
        change: u64,
        mut visit: impl FnMut(MemoryNum, Memory) -> Result<(), E>,
    ) -> Result<(), E> {
        self.0.each(&self.select("m.change > ? ORDER BY m.change"), [change], |row| {
            visit(row.get(12).map_err(Error::from)?, read(row)?)
        })
    }

    pub(crate) fn table(&self) -> String {
        self.1.records("", "memories")
    }

    fn select(&self, condition: &str) -> String {
        format!(
            "SELECT {REVISION}, m.id, m.project, m.created,
                    m.concurrent OR EXISTS (SELECT 1 FROM memories WHERE replaced_by = m.id AND shadowed),
                    m.num, m.state, m.replaced_by, r.teammate, {WORDING} AS wording
             FROM {} m JOIN checked_revisions r ON r.num = m.revision AND r.intact WHERE {condition}",
            intact(&self.table(), "memories")
        )
    }

    fn tally<T: rusqlite::types::FromSql>(
        &self,
        column: &str,
        filter: &MemoryFilter,
    ) -> Result<Vec<(T, usize)>> {
        let condition = filter.condition();
        let sql = format!(
            "SELECT {column}, count(*) FROM {} m WHERE {} GROUP BY +{column} ORDER BY 2 DESC, 1",
            self.table(),
            condition.sql
        );
        self.0.rows(&sql, condition.params(), |row| Ok(row.try_into()?))
    }
}

/// A hash of a text, less its case, spacing and last full stop.
pub(crate) fn digest(text: &str) -> i64 {
    let words: Vec<_> = text.split_whitespace().collect();
    xxh3_64(words.join(" ").trim_end_matches('.').to_lowercase().as_bytes()).cast_signed()
}

fn read(row: &Row<'_>) -> Result<Memory> {
    let revision = Revision { state: row.get(13)?, ..read_revision(row)? };
    let wording: Option<String> = row.get("wording")?;
    let (teammate, author) = match wording.as_deref().and_then(|it| it.split_at_checked(1)) {
        Some((digit, name)) => (digit == "1", name.to_owned()),
        None => (revision.teammate, revision.author.clone()),
    };
    Ok(Memory {
        author,
        teammate,
        id: row.get(8)?,
        note: Note { project: row.get(9)?, replaced_by: row.get(14)?, ..read_json(row, 7)? },
        created: row.get(10)?,
        revision,
        concurrent: row.get(11)?,
    })
}
