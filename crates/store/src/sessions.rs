//! Finding and listing sessions.

use keepwell_model::{Fidelity, HostId, ProjectId, SessionId, Time, handoff, named_enum};
use rusqlite::{Row, ToSql};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Result;
use crate::checksums::intact;
use crate::macros::{read_view, row_number};

row_number! {
    /// A session's number in this store.
    SessionNum
}

read_view! {
    /// The sessions.
    Sessions, sessions
}

named_enum! {
    /// How much of a session this store has.
    pub enum Holding as "holding" {
        /// It was archived here.
        Original = "original",
        /// Only its header; the rest is on the remote.
        Header = "header",
        /// All but the bulky output of tools and the editor's files, which are on the remote.
        Conversation = "conversation",
        /// It was fetched, and has changed since.
        Stale = "stale",
        /// It was fetched.
        Whole = "whole",
    }
}

/// A session, without its turns.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Session {
    /// Its number in this store.
    #[serde(skip)]
    pub num: SessionNum,
    /// Its id.
    pub id: SessionId,
    /// For a subagent, the session that started it.
    pub parent: Option<SessionId>,
    /// For a fork, the session it came from.
    pub forked_from: Option<SessionId>,
    /// For a subagent, its type or name.
    pub agent: Option<String>,
    /// The editor's id.
    pub editor: String,
    /// The editor's title, else the start of the first prompt.
    pub title: String,
    /// Its project.
    pub project: Option<ProjectId>,
    /// The folder that it began in.
    pub cwd: Option<String>,
    /// The branch that it was last on.
    pub branch: Option<String>,
    /// When it began.
    pub started: Option<Time>,
    /// When it last changed.
    pub updated: Option<Time>,
    /// The number of its last turn.
    pub turns: u32,
    /// Its newest epoch, counted from 1.
    pub epoch: u32,
    /// Whether only its prompts were recovered.
    pub partial: bool,
    /// The installation that archived it.
    pub host: HostId,
    /// Whose it is, unless it is the user's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub teammate: Option<String>,
    /// How much of it this store has.
    pub holding: Holding,
}

/// The little that ranking needs to know of every session.
#[derive(Debug, Clone, Copy)]
pub struct Outline {
    /// Its number.
    pub num: SessionNum,
    /// The length of its prompts, answers and summaries.
    pub prose_bytes: u64,
    /// The length of all else.
    pub tool_bytes: u64,
    /// When it began.
    pub started: Option<Time>,
    /// When it last changed.
    pub updated: Option<Time>,
    /// Whether it belongs to the filter's project.
    pub in_project: bool,
}

/// Which sessions are meant. The default is all of them.
#[derive(Debug, Clone, Default)]
pub struct SessionFilter {
    /// Only this project's, and those that changed its files from a folder above it.
    pub project: Option<ProjectId>,
    /// Only these editors', unless it is empty.
    pub editors: Vec<String>,
    /// Only those that were on this branch at some point.
    pub branch: Option<String>,
    /// Only those that were active at or after this time.
    pub since: Option<Time>,
    /// Only those that began before this time.
    pub until: Option<Time>,
    /// No subagents, but for those whose parent is not archived.
    pub top_level: bool,
    /// Teammates' as well, and those of which only the header is here.
    pub elsewhere: bool,
    /// Teammates' as well, once they have been fetched.
    pub shared: bool,
    /// No probes: sessions that a program started, with one prompt at most and no tool call.
    pub work_only: bool,
}

pub(crate) const IN_PROJECT: &str = "(:project IS NULL OR s.project IS :project OR s.num IN (
    SELECT session FROM changed_checkouts l JOIN checkouts c ON c.num = l.checkout JOIN projects p ON p.id = c.project
    WHERE coalesce(p.merged_into, p.id) = :project))";

/// Every condition of a filter but its project. A session that has only a title is none yet.
const MATCHES: &str = "
    (s.last_turn > 0 OR EXISTS (SELECT 1 FROM usage WHERE session = s.num))
    AND (:elsewhere OR ((:shared OR s.teammate IS NULL) AND s.copy != 'header'))
    AND (:editors = '[]' OR s.editor IN (SELECT value FROM json_each(:editors)))
    AND (:branch IS NULL OR EXISTS (SELECT 1 FROM branches WHERE session = s.num AND name = :branch))
    AND (:since IS NULL OR s.updated >= :since)
    AND (:until IS NULL OR s.started < :until)
    AND NOT (:work_only AND s.scripted AND NOT EXISTS (SELECT 1 FROM tool_calls WHERE session = s.num)
             AND (SELECT count(*) FROM messages WHERE session = s.num AND role = 'user' AND replaced_in IS NULL) <= 1)
    AND NOT (:top_level AND EXISTS (SELECT 1 FROM sessions WHERE id = s.parent AND last_turn > 0))";

const COLUMNS: &str = "
    SELECT s.num, s.id, s.parent, s.forked_from, s.agent, s.editor, coalesce(s.title, s.opening, ''), s.project,
           s.cwd, s.branch, s.started, s.updated, s.last_turn, s.epoch, s.fidelity, h.id, s.teammate, s.copy";

/// The session here that was called `?1` before it had a tag, or that is sent under that id.
const ALIASED: &str = "SELECT session FROM former_ids WHERE id = ?1
                       UNION ALL SELECT session FROM continuations WHERE sent_as = ?1";

impl Sessions<'_> {
    /// The session that has this id, or had it, or alone has it with a tag.
    pub fn get(&self, id: &SessionId) -> Result<Option<Session>> {
        let sql = self.select(&format!(
            "WHERE s.id = coalesce((SELECT id FROM sessions WHERE id = ?1), ({ALIASED}),
                 (SELECT max(id) FROM sessions WHERE id > ?1 || '@' AND id < ?1 || 'A' HAVING count(*) = 1))"
        ));
        self.0.row(&sql, [id], read)
    }

    /// The session with this number.
    pub fn by_num(&self, num: SessionNum) -> Result<Option<Session>> {
        self.0.row(&self.select("WHERE s.num = ?"), [num], read)
    }

    /// Some ids that begin with `prefix`, with or without their editor. An exact match is alone.
    pub fn starting_with(&self, prefix: &str, limit: usize) -> Result<Vec<SessionId>> {
        let aliased = format!("SELECT id FROM {} s WHERE id IN ({ALIASED})", self.table());
        if let Some(id) = self.0.value(&aliased, [prefix])? {
            return Ok(vec![id]);
        }
        let mut ids: Vec<SessionId> = self.0.column(
            &format!(
                "SELECT id FROM {} s
             WHERE (last_turn > 0 OR EXISTS (SELECT 1 FROM usage WHERE session = s.num))
               AND (instr(id, ?1) = 1 OR instr(id, editor || ':' || ?1) = 1)
             ORDER BY length(id), id LIMIT ?2",
                self.table()
            ),
            (prefix, limit),
        )?;
        // What fits a session fits its continuations too, and means the session.
        let all = ids.clone();
        ids.retain(|id| *id == id.origin() || !all.contains(&id.origin()));
        let exact = |id: &SessionId| {
            id.as_str() == prefix || id.native() == prefix || id.untagged().as_str() == prefix
        };
        if ids.iter().any(exact) {
            ids.retain(exact);
        }
        Ok(ids)
    }

    /// Whether a session is listed under its parent, which it is only if that is archived.
    pub fn is_subagent(&self, id: &SessionId) -> Result<bool> {
        let sql = format!(
            "SELECT p.last_turn > 0 FROM {} s JOIN sessions p ON p.id = s.parent WHERE s.id = ?",
            self.table()
        );
        Ok(self.0.value(&sql, [id])?.unwrap_or(false))
    }

    /// The subagents that a session started, oldest first.
    pub fn subagents(&self, parent: &SessionId) -> Result<Vec<Session>> {
        self.0.rows(
            &self.select("WHERE s.parent = ? AND s.last_turn > 0 ORDER BY s.started, s.id"),
            [parent],
            read,
        )
    }

    /// Those, and theirs through any number of others, even the ones that have only requests.
    pub fn descendants(&self, parent: &SessionId) -> Result<Vec<Session>> {
        let sql = self.select(
            "WHERE s.id != ?1 AND s.id IN (
                 WITH RECURSIVE line (id) AS (VALUES (?1) UNION SELECT c.id FROM sessions c JOIN line ON c.parent = line.id)
                 SELECT id FROM line)
             ORDER BY s.started, s.id",
        );
        self.0.rows(&sql, [parent], read)
    }

    /// The session whose work this one was started to continue, if that is here.
    pub fn continued(&self, session: &Session) -> Result<Option<Session>> {
        let sql = "SELECT opening FROM sessions WHERE num = ? AND opening IS NOT NULL";
        let opening: Option<String> = self.0.value(sql, [session.num])?;
        opening.and_then(|it| handoff::continued(&it)).map_or(Ok(None), |id| self.get(&id))
    }

    /// The sessions that were started to continue this one's work, oldest first.
    pub fn continuing(&self, session: &SessionId) -> Result<Vec<SessionId>> {
        let sql = format!(
            "SELECT id FROM {} s WHERE instr(opening || ' ', ?) = 1 AND parent IS NULL ORDER BY started, id",
            self.table()
        );
        self.0.column(&sql, [handoff::request(session) + " "])
    }

    /// Some of the sessions that pass a filter, most recently active first.
    pub fn list(
        &self,
        filter: &SessionFilter,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<Session>> {
        let [offset, limit] = [offset, limit].map(|count| i64::try_from(count).unwrap_or(i64::MAX));
        let sql = self.select(&format!(
"WHERE {IN_PROJECT} AND {MATCHES} ORDER BY s.updated DESC, s.id LIMIT {limit} OFFSET {offset}"
));
        filter.bind(|params| self.0.rows(&sql, params, read))
    }

    /// Every session of the user's that is here whole, even one with nothing to show yet, oldest first.
    pub fn all(&self) -> Result<Vec<Session>> {
        self.0.rows(
            &self.select("WHERE s.teammate IS NULL AND s.copy NOT IN ('header', 'conversation') ORDER BY s.num"),
            [],
            read,
        )
    }

    /// The folders that sessions began in. It steps from each to the next, past their sessions.
    pub fn folders(&self) -> Result<Vec<String>> {
        self.0.column(
            &format!(
                "WITH RECURSIVE folders (path) AS (
                     SELECT '' UNION ALL
                     SELECT (SELECT min(cwd) FROM {} WHERE cwd > path AND copy = 'original')
                     FROM folders WHERE path IS NOT NULL)
                 SELECT path FROM folders WHERE path != ''",
                self.table()
            ),
            [],
        )
    }

    /// The editors that have sessions here.
    pub fn editors(&self) -> Result<Vec<String>> {
        self.0.column(
            &format!("SELECT DISTINCT editor FROM {} WHERE last_turn > 0 ORDER BY 1", self.table()),
            [],
        )
    }

    /// How many sessions pass a filter.
    pub fn count(&self, filter: &SessionFilter) -> Result<usize> {
        let sql =
            format!("SELECT count(*) FROM {} s WHERE {IN_PROJECT} AND {MATCHES}", self.table());
        Ok(filter.bind(|params| self.0.value(&sql, params))?.unwrap_or(0))
    }

    /// The sessions that pass a filter, or would in another project.
    pub fn outlines(&self, filter: &SessionFilter) -> Result<Vec<Outline>> {
        let sql = format!(
            "SELECT num, prose_bytes, tool_bytes, started, updated, {IN_PROJECT} FROM {} s WHERE {MATCHES}",
            self.table()
        );
        filter.bind(|params| {
            self.0.rows(&sql, params, |row| {
                let (num, prose_bytes, tool_bytes, started, updated, in_project) =
                    row.try_into()?;
                Ok(Outline { num, prose_bytes, tool_bytes, started, updated, in_project })
            })
        })
    }

    /// A session with its continuations on other machines, its subagents, and theirs.
    pub fn family(&self, session: &SessionId) -> Result<Vec<SessionId>> {
        let sql = format!(
            "WITH RECURSIVE family (id) AS (
                 VALUES (?1), (?2) UNION SELECT s.id FROM {0} s WHERE s.id > ?2 || '~' AND s.id < ?2 || char(127)
                 UNION SELECT s.id FROM {0} s JOIN family f ON s.parent = f.id)
             SELECT id FROM family",
            self.table()
        );
        self.0.column(&sql, (session, session.origin()))
    }

    fn table(&self) -> String {
        self.1.sessions("")
    }

    fn select(&self, rest: &str) -> String {
        format!(
            "{COLUMNS} FROM {} s JOIN hosts h ON h.num = s.host {rest}",
            intact(&self.table(), "sessions")
        )
    }
}

impl SessionFilter {
    fn bind<T>(&self, query: impl FnOnce(&[(&str, &dyn ToSql)]) -> T) -> T {
        query(rusqlite::named_params! {
            ":project": self.project,

            ":editors": serde_json::json!(self.editors).to_string(),
            ":branch": self.branch,
            ":since": self.since,
            ":until": self.until,
            ":top_level": self.top_level,
            ":work_only": self.work_only,
            ":elsewhere": self.elsewhere,
            ":shared": self.shared,
        })
    }
}

fn read(row: &Row<'_>) -> Result<Session> {
    Ok(Session {
        num: row.get(0)?,
        id: row.get(1)?,
        parent: row.get(2)?,
        forked_from: row.get(3)?,
        agent: row.get(4)?,
        editor: row.get(5)?,
        title: row.get(6)?,
        project: row.get(7)?,
        cwd: row.get(8)?,
        branch: row.get(9)?,
        started: row.get(10)?,
        updated: row.get(11)?,
        turns: row.get(12)?,
        epoch: row.get(13)?,
        partial: row.get::<_, Fidelity>(14)? == Fidelity::Partial,
        host: row.get(15)?,
        teammate: row.get(16)?,
        holding: row.get(17)?,
    })
}
