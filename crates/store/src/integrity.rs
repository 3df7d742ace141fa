//! Finding damage, and naming what it has hit.

use std::fmt;

use keepwell_model::SessionId;
use keepwell_model::text::one_line;
use rusqlite::Connection;
use serde::Serialize;

use crate::checksums::expression;
use crate::connection::upgrade;
use crate::macros::view;
use crate::messages::checked_text;
use crate::schema::{Table, rows};
use crate::{Access, Error, Frontier, Result, SessionNum, SourceNum, checksums};

view! {
    /// The checks of what is stored.
    Integrity, integrity
}

/// Something that is not as it was stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Damage {
    /// The session or record that it belongs to, or else the part of the store.
    pub subject: String,
    /// What of that is damaged.
    pub part: String,
}

impl Damage {
    pub(crate) fn new(subject: impl ToString, part: impl ToString) -> Self {
        let line = |text: String| one_line(&text, 200);
        Self { subject: line(subject.to_string()), part: line(part.to_string()) }
    }

    /// The first few of a list, in words.
    pub fn summary(all: &[Self]) -> String {
        const NAMED: usize = 8;
        let mut named: Vec<_> = all.iter().take(NAMED).map(ToString::to_string).collect();
        named.extend((all.len() > NAMED).then(|| format!("and {} more", all.len() - NAMED)));
        named.join("; ")
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.subject, self.part)
    }
}

/// The tables that [`Integrity::of_session`] reads.
const OF_SESSIONS: &[&str] = &["messages", "sources", "source_chunks", "tool_calls", "usage"];

impl Integrity<'_> {
    /// Reads all of the store, and names what is damaged; nothing if it is sound.
    pub fn damage(&self) -> Result<Vec<Damage>> {
        let mut found = Vec::new();
        let read = self.0.read(|| {
            let mut note = |subject: &str, checked: Result<Vec<Damage>>| {
                found.extend(contained(checked, |error| vec![Damage::new(subject, cause(error))])?);
                Ok::<_, Error>(())
            };
            note("the schema", self.of_schema())?;
            note("the sessions", self.of_sessions())?;
            let tables = contained(Table::all(&self.0.connection), |_| Vec::new())?;
            for table in tables.iter().filter(|it| !OF_SESSIONS.contains(&&*it.name)) {
                note(&table.name, self.of_table(table))?;
            }
            note("the file", self.of_file())
        });
        // Once SQLite has met a broken page, even ending the transaction may fail.
        contained(read, |error| found.push(Damage::new("the file", cause(error))))?;
        found.dedup();
        Ok(found)
    }

    /// What SQLite itself finds wrong with the file.
    pub(crate) fn of_file(&self) -> Result<Vec<Damage>> {
        let faults: Vec<String> = self.0.column("PRAGMA integrity_check(3)", [])?;
        Ok(faults.iter().filter(|it| *it != "ok").map(|it| Damage::new("the file", it)).collect())
    }

    /// The damaged rows of one of the store's tables, for a reader that has passed them over.
    pub fn of_rows(&self, table: &str) -> Result<Vec<Damage>> {
        let tables = Table::all(&self.0.connection)?;
        tables.iter().find(|it| it.name == table).map_or(Ok(Vec::new()), |it| self.of_table(it))
    }

    /// What is damaged or missing of a session's turns, calls, requests and sources.
    pub fn of_session(&self, session: SessionNum, id: &SessionId) -> Result<Vec<Damage>> {
        self.of_session_after(session, id, Frontier::default())
    }

    /// The same for what lies beyond a frontier.
    pub fn of_session_after(
        &self,
        session: SessionNum,
        id: &SessionId,
        after: Frontier,
    ) -> Result<Vec<Damage>> {
        let parts = self.0.read(|| self.parts(session, after));
        let parts = contained(parts, |error| vec![cause(error)])?;
        Ok(parts.into_iter().map(|part| Damage::new(id, part)).collect())
    }

    /// Whether a repair found no copy of some part of a session.
    pub fn has_losses(&self, session: SessionNum) -> Result<bool> {
        let sql = "SELECT 1 FROM messages WHERE session = ?1 AND digest = 0
                   UNION ALL SELECT 1 FROM sources WHERE session = ?1 AND lossy";
        Ok(self.0.value::<bool>(sql, [session])?.is_some())
    }

    /// All that repairs have found no copy of.
    pub fn losses(&self) -> Result<Vec<Damage>> {
        let sql =
            "SELECT id, 'turn ' || group_concat(turn, ', ') FROM messages INDEXED BY messages_lost
                   JOIN sessions s ON s.num = session WHERE digest = 0 GROUP BY id
                   UNION SELECT id, 'some of its kept source' FROM sources
                   JOIN sessions s ON s.num = session WHERE lossy";
        let lost: Vec<(String, String)> = rows(&self.0.connection, sql, [])?;
        Ok(lost.into_iter().map(|(id, part)| Damage::new(id, part)).collect())
    }

    /// Whether all of a source's text is there, and can be read.
    pub fn is_readable(&self, source: SourceNum) -> Result<bool> {
        self.is_readable_after(source, Frontier::default())
    }

    fn is_readable_after(&self, source: SourceNum, after: Frontier) -> Result<bool> {
        let read = self.0.sources(Access::ALL).text_after(source, after, |_| Ok::<_, Error>(()));
        contained(read.map(|()| true), |_| false)
    }

    fn parts(&self, session: SessionNum, after: Frontier) -> Result<Vec<String>> {
        let (mut parts, mut turns) = (Vec::new(), i64::from(after.turn));
        let sql = "SELECT turn, role, digest, text, packed, intact FROM checked_messages WHERE session = ? AND turn > ?";
        // A damaged row may have any number.
        let last = if after.turn == 0 { i64::MIN } else { turns };
        self.0.each(sql, (session, last), |row| {
            turns += 1;
            if checked_text(row).is_none() {
                parts.push(format!("turn {}", row.get(0).unwrap_or(turns)));
            }
            Ok::<_, Error>(())
        })?;
        let sql = "SELECT last_turn FROM sessions WHERE num = ? AND copy IN ('original', 'whole') AND teammate IS NULL";
        let missing = self.0.value::<i64>(sql, [session])?.unwrap_or(0) - turns;
        parts.extend((missing > 0).then(|| format!("{missing} of its turns are missing")));
        let sql = "SELECT num, intact FROM checked_sources WHERE session = ?";
        for (source, intact) in rows::<(SourceNum, bool)>(&self.0.connection, sql, [session])? {
            if !intact || !self.is_readable_after(source, after)? {
                parts.push("its kept source".into());
            }
        }
        let sql = "SELECT 1 FROM checked_tool_calls
                   WHERE session = ?1 AND turn >= ?3 AND (turn > ?2 OR result_turn > ?2) AND NOT intact";
        let call = self.0.value::<bool>(sql, (session, last, last.min(after.call.into())))?;
        parts.extend(call.map(|_| "a tool call".into()));
        let later = after.later_requests();
        let sql =
            format!("SELECT 1 FROM checked_usage WHERE session = ?1 AND {later} AND NOT intact");
        let request = self.0.value::<bool>(&sql, (session, after.request))?;
        parts.extend(request.map(|_| "a model request".into()));
        Ok(parts)
    }

    fn of_sessions(&self) -> Result<Vec<Damage>> {
        let mut found = Vec::new();
        let sql = "SELECT num, id FROM checked_sessions WHERE intact";
        for (num, id) in rows::<(SessionNum, SessionId)>(&self.0.connection, sql, [])? {
            found.extend(self.of_session(num, &id)?);
        }
        // A row whose session is misspelled was read with none of them.
        let sql = "SELECT DISTINCT \"table\" FROM pragma_foreign_key_check";
        let strays: Vec<String> = self.0.column(sql, [])?;
        found.extend(strays.iter().map(|table| Damage::new(table, "a row that belongs nowhere")));
        Ok(found)
    }

    fn of_table(&self, table: &Table) -> Result<Vec<Damage>> {
        let (subject, part) = match &*table.name {
            "sessions" => ("id", "its heading"),
            "revisions" => ("record", "a revision"),
            "memories" | "entities" | "relations" => ("id", "its current state"),
            _ => ("NULL", "a row"),
        };
        let (name, sum) = (&table.name, expression(table, ""));
        let sql = format!("SELECT {subject} FROM {name} NOT INDEXED WHERE checksum IS NOT {sum}");
        self.0.rows(&sql, [], |row| {
            let subject = row.get_ref(0)?.as_bytes().map(String::from_utf8_lossy);
            Ok(Damage::new(subject.as_deref().unwrap_or(name), part))
        })
    }

    fn of_schema(&self) -> Result<Vec<Damage>> {
        let sound = Connection::open_in_memory()?;
        checksums::register(&sound)?;
        upgrade(&sound, 0)?;
        let sql = "SELECT name, sql FROM sqlite_schema WHERE sql IS NOT NULL";
        let stored: Vec<(String, String)> = rows(&self.0.connection, sql, [])?;
        let mut expected: Vec<(String, String)> = rows(&sound, sql, [])?;
        expected.retain(|it| !stored.contains(it));
        Ok(expected.into_iter().map(|(name, _)| Damage::new("the schema", name)).collect())
    }
}

fn cause(error: Error) -> String {
    match error {
        Error::Damaged(cause) => cause,
        other => other.to_string(),
    }
}

/// Turns a failure that damage explains into a value. Any other stays a failure.
pub(crate) fn contained<T>(result: Result<T>, instead: impl FnOnce(Error) -> T) -> Result<T> {
    result.or_else(|error| if error.is_damage() { Ok(instead(error)) } else { Err(error) })
}
