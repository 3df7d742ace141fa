//! Memories: their revisions, and the table that shows the current one of each.

use keepwell_model::{Key, Kind, Memory, MemoryId, Note, ProjectId, Revision, Scope, State, Time};
use rusqlite::{Row, ToSql, named_params, params};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result, row_number, view};

row_number! {
    /// A memory's number in this store.
    MemoryNum
}

view! {
    /// The memories.
    Memories, memories
}

/// Which memories are meant. The default is all that hold now, for any agent.
#[derive(Debug, Clone, Default)]
pub struct MemoryFilter {
    /// Only this project's, and the global ones.
    pub project: Option<ProjectId>,
    /// None of these projects'.
    pub hidden: Vec<ProjectId>,
    /// Who is asking: of the memories in the agent scope, only this agent's. An empty name gets none.
    pub agent: Option<String>,
    /// Only this kind.
    pub kind: Option<Kind>,
    /// Only this scope.
    pub scope: Option<Scope>,
    /// Only those changed at or after this time.
    pub since: Option<Time>,
    /// Only those changed before this time.
    pub until: Option<Time>,
}

const MATCHES: &str = "
    m.state = 'current' AND (m.expires IS NULL OR m.expires > :now)
    AND (:hidden = '[]' OR coalesce(m.project, '') NOT IN (SELECT value FROM json_each(:hidden)))
    AND (m.scope != 'agent' OR :agent IS NULL OR m.agent = :agent)
    AND (:kind IS NULL OR m.kind = :kind)
    AND (:scope IS NULL OR m.scope = :scope)
    AND (:since IS NULL OR m.updated >= :since)
    AND (:until IS NULL OR m.updated < :until)";

const REVISION: &str = "r.id, r.counter, r.parents, r.state, r.author, (SELECT id FROM hosts WHERE num = r.host), r.at, r.body";

/// The same place as `?1` (project), `?2` (scope) and `?3` (agent).
const SAME_PLACE: &str =
    "m.project IS ?1 AND m.scope = ?2 AND (m.scope != 'agent' OR m.agent IS ?3)";

fn select(condition: &str) -> String {
    format!(
        "SELECT {REVISION}, m.id, m.project, m.created, m.concurrent, m.num
         FROM memories m JOIN revisions r ON r.num = m.revision WHERE {condition}"
    )
}

impl Memories<'_> {
    /// The memory with this id, in whatever state.
    pub fn get(&self, id: MemoryId) -> Result<Option<Memory>> {
        self.0.row(&select("m.id = ?"), [id], read)
    }

    /// The memory with this number, if it passes a filter.
    pub fn by_num(&self, num: MemoryNum, filter: &MemoryFilter) -> Result<Option<Memory>> {
        let sql = select(&format!("m.num = :num AND {}", filter.condition()));
        filter
            .bind(|params| self.0.row(&sql, &*[params, named_params! {":num": num}].concat(), read))
    }

    /// Some ids that begin with `prefix`.
    pub fn starting_with(&self, prefix: &str, limit: usize) -> Result<Vec<MemoryId>> {
        let sql = "SELECT id FROM memories WHERE id >= lower(?1) AND id < lower(?1) || 'g' AND instr(id, lower(?1)) = 1 LIMIT ?2";
        self.0.column(sql, (prefix, limit))
    }

    /// The memory that has this key in the place where `note` applies. A live one comes first.
    pub fn by_key(&self, key: &Key, note: &Note) -> Result<Option<Memory>> {
        let sql = select(&format!(
            "m.key = ?4 AND +{SAME_PLACE} AND m.state != 'replaced' ORDER BY m.state, m.change DESC"
        ));
        self.0.row(&sql, params![note.project, note.scope, note.agent, key], read)
    }

    /// A memory that says what `note` says, but for case and spacing, in the same place.
    pub fn repeated_by(&self, note: &Note) -> Result<Option<Memory>> {
        let sql = select(&format!("m.digest = ?4 AND +{SAME_PLACE} AND m.state = 'current'"));
        self.0.row(&sql, params![note.project, note.scope, note.agent, digest(&note.text)], read)
    }

    /// Some of the memories that pass a filter, most recently changed first.
    pub fn list(&self, filter: &MemoryFilter, offset: usize, limit: usize) -> Result<Vec<Memory>> {
        let [offset, limit] = [offset, limit].map(|count| i64::try_from(count).unwrap_or(i64::MAX));
        let order = format!("ORDER BY m.updated DESC, m.num DESC LIMIT {limit} OFFSET {offset}");
        let page =
            format!("m.num IN (SELECT num FROM memories m WHERE {} {order})", filter.condition());
        let sql = select(&format!("{page} ORDER BY m.updated DESC, m.num DESC"));
        filter.bind(|params| self.0.rows(&sql, params, read))
    }

    /// How many memories pass a filter.
    pub fn count(&self, filter: &MemoryFilter) -> Result<usize> {
        let sql = format!("SELECT count(*) FROM memories m WHERE {}", filter.condition());
        Ok(filter.bind(|params| self.0.value(&sql, params))?.unwrap_or(0))
    }

    /// Every revision of a memory with what it said, oldest first.
    pub fn history(&self, id: MemoryId) -> Result<Vec<(Revision, Note)>> {
        self.0.rows(
            &format!("SELECT {REVISION} FROM revisions r WHERE record = ? ORDER BY counter, id"),
            [id],
            read_revision,
        )
    }

    /// Writes the next revision of a memory, or its first.
    pub fn revise(&self, id: MemoryId, note: &Note, state: State, author: &str) -> Result<Memory> {
        self.0.write(|| {
            let history: Vec<_> = self.history(id)?.into_iter().map(|(revision, _)| revision).collect();
            let revision = Revision::after(&history, state, author, self.0.host());
            self.0.execute(
                "INSERT INTO revisions (id, record, type, counter, parents, state, author, host, at, body)
                 VALUES (?, ?, 'memory', ?, ?, ?, ?, ?, ?, ?)",
                params![
                    revision.id,
                    id,
                    revision.counter,
                    serde_json::json!(revision.parents).to_string(),
                    state,
                    author,
                    self.0.host_num,
                    revision.at,
                    serde_json::json!(note).to_string(),
                ],
            )?;
            self.refresh(id)?;
            self.get(id)?.ok_or_else(|| Error::damaged("a memory was not stored"))
        })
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
        self.0.each(&select("m.change > ? ORDER BY m.change"), [change], |row| {
            visit(row.get(12).map_err(Error::from)?, read(row)?)
        })
    }

    pub(crate) fn move_project(&self, from: &ProjectId, into: &ProjectId) -> Result<()> {
        for num in
            self.0.column::<MemoryNum>("SELECT num FROM memories WHERE project = ?", [from])?
        {
            let values = (into, self.next_change()?, num);
            self.0.execute("UPDATE memories SET project = ?, change = ? WHERE num = ?", values)?;
        }
        Ok(())
    }

    /// Makes a memory's row show its current revision.
    fn refresh(&self, id: MemoryId) -> Result<()> {
        let (revisions, notes): (Vec<_>, Vec<_>) = self.history(id)?.into_iter().unzip();
        let Some(current) = Revision::current(&revisions) else { return Ok(()) };
        let note =
            &notes[revisions.iter().take_while(|revision| revision.id != current.id).count()];
        let project = note
            .project
            .as_ref()
            .map(|project| self.0.projects().register(project, project.last_part()));
        self.0.execute(
            "INSERT OR REPLACE INTO memories (num, id, revision, host, change, concurrent, state, project, scope, audience,
                                              origin, kind, agent, key, created, updated, expires, digest, text)
             SELECT (SELECT num FROM memories WHERE id = ?1), ?1, num, host, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12,
                    ?13, at, ?14, ?15, ?16
             FROM revisions WHERE id = ?2",
            params![
                id,
                current.id,
                self.next_change()?,
                Revision::latest(&revisions).len() > 1,
                current.state,
                project.transpose()?,
                note.scope,
                note.audience,
                note.origin,
                note.kind,
                note.agent,
                note.key,
                revisions[0].at,
                note.expires,
                digest(&note.text),
                note.text,
            ],
        )?;
        Ok(())
    }

    fn next_change(&self) -> Result<u64> {
        let change = self.last_change()? + 1;
        self.0.set_meta("memory-change", &change.to_string())?;
        Ok(change)
    }
}

impl MemoryFilter {
    fn condition(&self) -> String {
        // Spelt apart, so that SQLite can use the index on the project when there is one.
        let place = if self.project.is_some() {
            "(m.project = :project OR m.project IS NULL)"
        } else {
            ":project IS NULL"
        };
        format!("{place} AND {MATCHES}")
    }

    fn bind<T>(&self, query: impl FnOnce(&[(&str, &dyn ToSql)]) -> T) -> T {
        query(named_params! {
            ":now": Time::now(),
            ":project": self.project,
            ":hidden": serde_json::json!(self.hidden).to_string(),
            ":agent": self.agent,
            ":kind": self.kind,
            ":scope": self.scope,
            ":since": self.since,
            ":until": self.until,
        })
    }
}

fn digest(text: &str) -> i64 {
    let words: Vec<_> = text.split_whitespace().collect();
    xxh3_64(words.join(" ").trim_end_matches('.').to_lowercase().as_bytes()).cast_signed()
}

fn read_revision(row: &Row<'_>) -> Result<(Revision, Note)> {
    let revision = Revision {
        id: row.get(0)?,
        counter: row.get(1)?,
        parents: serde_json::from_str(&row.get::<_, String>(2)?).map_err(Error::damaged)?,
        state: row.get(3)?,
        author: row.get(4)?,
        host: row.get(5)?,
        at: row.get(6)?,
    };
    Ok((revision, serde_json::from_str(&row.get::<_, String>(7)?).map_err(Error::damaged)?))
}

fn read(row: &Row<'_>) -> Result<Memory> {
    let (revision, note) = read_revision(row)?;
    let note = Note { project: row.get(9)?, ..note };
    Ok(Memory { id: row.get(8)?, note, created: row.get(10)?, concurrent: row.get(11)?, revision })
}
