//! Adding to a store what a copy has and it lacks.
//!
//! The copy may be an earlier state of this store, or one that numbers its rows quite otherwise.
//! Rows are copied by what the schema says they refer to, so a new table needs no line here.

use std::path::Path;

use keepwell_model::{RecordId, SessionId};
use serde::Serialize;

use super::view::Recovery;
use crate::schema::{Table, rows};
use crate::{Result, SessionNum, SourceNum};

/// The tables that are derived, that describe only this store's past, or that have a step of their own.
#[rustfmt::skip]
const NOT_COPIED: &[&str] = &[
    "meta", "stamps", "problems", "excluded_sessions", "ledger", "events", "followers", "captures",
    "imported_sessions", "usage_sums", "tool_sums", "entities", "relations", "derivations", "messages",
    "sources", "scans", "clues", "frontiers",
];

/// What a copy added.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Merged {
    /// How many sessions it gave, or added to.
    pub sessions: usize,
    /// How many records it gave revisions of.
    pub records: usize,
    /// The new ids of the sessions that went another way in it, and are now kept beside the store's.
    pub continuations: Vec<SessionId>,
    /// The sessions of which it has more turns that cannot be lined up with the store's, which stay.
    pub diverged: Vec<SessionId>,
}

/// How the copy's rows are numbered here.
struct Renumbering<'a> {
    tables: &'a [Table],
    /// The session that is being copied, there and here.
    sessions: (SessionNum, SessionNum),
}

impl Recovery<'_> {
    /// Adds what the sound store at `path` has of the user's own, and this one lacks.
    ///
    /// Only if this one was `salvaged` is a missing row of a session taken for lost, not deleted.
    pub fn merge(&self, path: &Path, salvaged: bool) -> Result<Merged> {
        let tables = Table::all(&self.0.connection)?;
        let path = path.as_os_str().as_encoded_bytes();
        self.0.connection.execute("ATTACH CAST(? AS TEXT) AS donor", [path])?;
        let merged = self.loosely(|| {
            let told: i64 = self.0.value("SELECT max(num) FROM main.events", [])?.unwrap_or(0);
            self.run("CREATE TEMP TABLE copied_sources (old INTEGER PRIMARY KEY, new INTEGER)")?;
            if salvaged {
                self.adopt_orphans(&tables)?;
            }
            self.copy_unowned(&tables)?;
            let records = self.copy_revisions(&tables)?;
            if !salvaged {
                records.iter().try_for_each(|record| self.0.current().refresh(*record))?;
            }
            let mut merged = Merged { records: records.len(), ..Merged::default() };
            let sql =
                "SELECT num, id FROM donor.sessions WHERE teammate IS NULL AND copy NOT IN ('header', 'conversation')";
            for (num, id) in rows::<(SessionNum, SessionId)>(&self.0.connection, sql, [])? {
                match self.merge_session(&tables, num, &id, salvaged, &mut merged.continuations)? {
                    Some(added) => merged.sessions += usize::from(added),
                    None => merged.diverged.push(id),
                }
            }
            if !salvaged {
                self.mend_references(self.0.host_num)?;
            }
            // Webhooks were told of these when they first happened.
            self.0.execute("DELETE FROM main.events WHERE num > ?", [told])?;
            // The next ingest withholds the calls that came and are about excluded files.
            self.run("DROP TABLE copied_sources; DELETE FROM main.meta WHERE key = 'exclusions'")?;
            Ok(merged)
        });
        self.run("DETACH donor")?;
        merged
    }

    /// Takes from an earlier state of this store the lost rows that others here still refer to.
    fn adopt_orphans(&self, tables: &[Table]) -> Result<()> {
        let same_session = "EXISTS (SELECT 1 FROM main.sessions s JOIN donor.sessions o USING (num, id) WHERE num = d.session)";
        let wanted = [
            ("meta", "1".to_owned()),
            ("hosts", "num IN (SELECT host FROM main.sessions UNION SELECT host FROM main.revisions UNION SELECT host FROM main.sources)".into()),
            ("checkouts", "num IN (SELECT checkout FROM main.sessions UNION SELECT checkout FROM main.filings)".into()),
            ("sessions", "EXISTS (SELECT 1 FROM donor.messages o JOIN main.messages USING (session, turn, digest) WHERE session = d.num)".into()),
            ("sources", format!("num IN (SELECT source FROM main.source_chunks) AND {same_session}")),
        ];
        for (name, test) in wanted {
            let columns = find(tables, name).list("");
            self.run(&format!(
                "INSERT OR IGNORE INTO main.{name} SELECT {columns} FROM donor.{name} d WHERE {test}"
            ))?;
        }
        Ok(())
    }

    /// Copies the rows that belong to no session: hosts, projects, tombstones and the like.
    fn copy_unowned(&self, tables: &[Table]) -> Result<()> {
        let renumbering = Renumbering { tables, sessions: Default::default() };
        self.copy(&renumbering, "hosts", "1")?;
        let unknown = "NOT EXISTS (SELECT 1 FROM main.checkouts WHERE path = d.path AND identity = d.identity)";
        self.copy(&renumbering, "checkouts", unknown)?;
        for table in tables.iter().filter(|it| it.rowid.is_none() && owner(it).is_none()) {
            if !NOT_COPIED.contains(&&*table.name) {
                self.copy(&renumbering, &table.name, "1")?;
            }
        }
        Ok(())
    }

    /// A teammate's are left to the next sync, which knows whether they were withdrawn.
    fn copy_revisions(&self, tables: &[Table]) -> Result<Vec<RecordId>> {
        let new = "NOT teammate AND id NOT IN (SELECT id FROM main.revisions)";
        let sql = format!("SELECT DISTINCT record FROM donor.revisions WHERE {new}");
        let records: Vec<RecordId> = self.0.column(&sql, [])?;
        self.copy(&Renumbering { tables, sessions: Default::default() }, "revisions", new)?;
        Ok(records)
    }

    /// Says whether the copy added to a session; nothing if it has more, but disagrees.
    fn merge_session(
        &self,
        tables: &[Table],
        theirs: SessionNum,
        id: &SessionId,
        salvaged: bool,
        continuations: &mut Vec<SessionId>,
    ) -> Result<Option<bool>> {
        self.run("DELETE FROM copied_sources")?;
        let sql = "SELECT s.num, s.last_turn < d.last_turn,
                          s.copy IN ('header', 'conversation') OR s.teammate IS NOT NULL
                              OR (s.fidelity IN ('annotation', 'partial') AND d.fidelity IN ('secondary', 'full'))
                   FROM main.sessions s, donor.sessions d WHERE s.id = ? AND d.num = ?";
        let found: Option<(SessionNum, bool, bool)> =
            self.0.row(sql, (id, theirs), |row| Ok(row.try_into()?))?;
        let Some((ours, is_shorter, is_poorer)) = found else {
            return self.copy_session(tables, theirs).map(|()| Some(true));
        };
        let losses = self.0.integrity().has_losses(ours)?;
        if !(is_poorer || salvaged || losses) && self.goes_another_way(theirs, ours, is_shorter)? {
            let added = self.copy_as_continuation(tables, theirs, id)?;
            continuations.extend(added.clone());
            return Ok(Some(added.is_some()));
        } else if !(is_poorer || is_shorter || salvaged || losses) {
            return Ok(Some(false));
        }
        let sql = "SELECT count(*) FROM main.messages m LEFT JOIN donor.messages d ON d.session = ?1 AND d.turn = m.turn
                   WHERE m.session = ?2 AND m.digest != 0 AND d.digest IS NOT 0 AND m.digest IS NOT d.digest
                     AND (d.turn IS NOT NULL OR ?3)";
        let disagreeing: i64 = self.0.value(sql, (theirs, ours, is_shorter))?.unwrap_or(0);
        if is_poorer || (is_shorter && disagreeing == 0) {
            self.delete_session(tables, ours)?;
            return self.copy_session(tables, theirs).map(|()| Some(true));
        }
        // Words that were taken out of some turns since do not make it another session.
        let sql = "SELECT censored > 0 FROM main.sessions WHERE num = ?";
        if disagreeing > 0 && self.0.value(sql, [ours])? != Some(true) {
            return Ok((!is_shorter).then_some(false));
        }
        let added =
            self.fill_session(&Renumbering { tables, sessions: (theirs, ours) }, salvaged)?;
        Ok((!is_shorter).then_some(added))
    }

    /// Whether the copy has a prompt or an answer that this store lacks, where
    /// this one has another turn. Words that were cut from either make no such difference.
    fn goes_another_way(
        &self,
        theirs: SessionNum,
        ours: SessionNum,
        is_shorter: bool,
    ) -> Result<bool> {
        let sql = "SELECT 1 FROM main.sessions s, donor.sessions o, donor.messages d
                   WHERE s.num = ?2 AND o.num = ?1 AND s.censored + o.censored = 0
                     AND d.session = ?1 AND d.role IN ('user', 'assistant') AND d.digest != 0
                     AND (NOT ?3 OR d.turn <= s.last_turn)
                     AND d.digest NOT IN (SELECT digest FROM main.messages WHERE session = ?2)";
        Ok(self.0.value::<bool>(sql, (theirs, ours, is_shorter))?.is_some())
    }

    /// Copies a session under an id of its own, unless an earlier restore has.
    fn copy_as_continuation(
        &self,
        tables: &[Table],
        theirs: SessionNum,
        id: &SessionId,
    ) -> Result<Option<SessionId>> {
        let sql = "SELECT 1 FROM main.sessions s WHERE id > ?1 || '~' AND id < ?1 || char(127) AND NOT EXISTS (
                       SELECT digest FROM donor.messages WHERE session = ?2
                       EXCEPT SELECT digest FROM main.messages WHERE session = s.num)";
        if self.0.value::<bool>(sql, (id.origin(), theirs))?.is_some() {
            return Ok(None);
        }
        let id = id.new_continuation();
        self.0.execute("UPDATE donor.sessions SET id = ? WHERE num = ?", (&id, theirs))?;
        self.copy_session(tables, theirs).map(|()| Some(id))
    }

    fn copy_session(&self, tables: &[Table], theirs: SessionNum) -> Result<()> {
        self.skip_numbers("sessions", "SELECT max(session) FROM main.messages")?;
        self.skip_numbers("sessions", "SELECT max(session) FROM main.sources")?;
        let mut renumbering = Renumbering { tables, sessions: (theirs, theirs) };
        self.copy(&renumbering, "sessions", &format!("num = {}", theirs.0))?;
        let ours = SessionNum(self.0.connection.last_insert_rowid().cast_unsigned());
        renumbering.sessions = (theirs, ours);
        self.copy(&renumbering, "messages", &format!("session = {} ORDER BY turn", theirs.0))?;
        let sql = "SELECT num FROM donor.sources WHERE session = ? ORDER BY num";
        for source in self.0.column(sql, [theirs])? {
            self.copy_source(&renumbering, source)?;
        }
        self.copy_owned(&renumbering, true).map(drop)
    }

    /// Fills the holes of a session, and says whether there were any that the copy could.
    fn fill_session(&self, renumbering: &Renumbering<'_>, salvaged: bool) -> Result<bool> {
        let (theirs, ours) = renumbering.sessions;
        self.0.execute(
            "DELETE FROM main.messages WHERE session = ?2 AND digest = 0
             AND turn IN (SELECT turn FROM donor.messages WHERE session = ?1 AND digest != 0)",
            (theirs, ours),
        )?;
        let holes = format!(
            "session = {} AND turn <= (SELECT last_turn FROM main.sessions WHERE num = {1})
             AND turn NOT IN (SELECT turn FROM main.messages WHERE session = {1}) ORDER BY turn",
            theirs.0, ours.0
        );
        let mut added = self.copy(renumbering, "messages", &holes)?;
        added += self.fill_sources(renumbering)?;
        if salvaged {
            added += self.copy_owned(renumbering, false)?;
        }
        Ok(added > 0)
    }

    fn fill_sources(&self, renumbering: &Renumbering<'_>) -> Result<usize> {
        let ((theirs, ours), mut added) = (renumbering.sessions, 0);
        let sql = "SELECT num, lossy FROM main.sources WHERE session = ? ORDER BY num";
        for (source, lossy) in rows::<(SourceNum, bool)>(&self.0.connection, sql, [ours])? {
            if !lossy && self.0.integrity().is_readable(source)? {
                continue;
            }
            if !lossy && self.fill_chunks(source, theirs)? {
                added += 1;
                continue;
            }
            let sql = "SELECT d.num FROM donor.sources d, main.sources k WHERE k.num = ? AND d.session = ?
                       AND d.strand = k.strand AND d.format = k.format AND d.bytes >= k.bytes AND NOT d.lossy
                       ORDER BY d.bytes";
            let Some(whole) = self.0.value(sql, (source, theirs))? else { continue };
            let new = self.copy_source(renumbering, whole)?;
            let (going, staying) = match self.0.integrity().is_readable(new)? {
                true => (source, new),
                false => (new, source),
            };
            self.0.execute(
                "UPDATE main.usage SET source = ? WHERE session = ? AND source = ?",
                (staying, ours, going),
            )?;
            let parts = || owned_by_sources(renumbering.tables).chain([("sources", "num")]);
            for (table, column) in parts() {
                self.0.execute(&format!("DELETE FROM main.{table} WHERE {column} = ?"), [going])?;
            }
            if going == source {
                // The newest copy of a strand leads, so this takes the place of the one it replaces.
                for (table, column) in parts() {
                    self.0.execute(
                        &format!("UPDATE main.{table} SET {column} = ? WHERE {column} = ?"),
                        (source, new),
                    )?;
                }
                self.0.execute(
                    "UPDATE main.usage SET source = ? WHERE session = ? AND source = ?",
                    (source, ours, new),
                )?;
                self.0.execute("UPDATE copied_sources SET new = ? WHERE new = ?", (source, new))?;
                added += 1;
            }
        }
        let sql = "SELECT num FROM donor.sources WHERE session = ?
                   AND strand NOT IN (SELECT strand FROM main.sources WHERE session = ?) ORDER BY num";
        for source in self.0.column(sql, (theirs, ours))? {
            added += self.copy_source(renumbering, source).map(|_| 1)?;
        }
        self.0.execute(
            "INSERT OR IGNORE INTO copied_sources SELECT d.num, max(k.num) FROM donor.sources d JOIN main.sources k USING (strand, format)
             WHERE d.session = ? AND k.session = ? GROUP BY d.num",
            (theirs, ours),
        )?;
        Ok(added)
    }

    /// Takes a source's missing chunks from an earlier state of it, if that makes it whole.
    fn fill_chunks(&self, source: SourceNum, theirs: SessionNum) -> Result<bool> {
        let expected: Option<i64> =
            self.0.value("SELECT chunks FROM main.sources WHERE num = ?", [source])?;
        let filled: Vec<u64> = self.0.column(
            "INSERT OR IGNORE INTO main.source_chunks (num, source, primer, frame)
             SELECT c.num, c.source, c.primer, c.frame
             FROM donor.source_chunks c JOIN donor.sources d ON d.num = c.source
             JOIN main.sources k ON k.num = d.num AND k.strand = d.strand AND k.seed = d.seed
             WHERE c.source = ?1 AND d.session = ?2 AND k.session = ?2 RETURNING num",
            (source, theirs),
        )?;
        let recount = "UPDATE main.sources SET chunks = ? WHERE num = ?";
        self.0.execute(recount, (expected, source))?;
        let is_whole = self.0.integrity().is_readable(source)?;
        if !is_whole {
            for chunk in filled {
                self.0.execute("DELETE FROM main.source_chunks WHERE num = ?", [chunk])?;
            }
            self.0.execute(recount, (expected, source))?;
        }
        Ok(is_whole)
    }

    fn copy_source(&self, renumbering: &Renumbering<'_>, source: SourceNum) -> Result<SourceNum> {
        self.skip_numbers("sources", "SELECT max(source) FROM main.source_chunks")?;
        self.copy(renumbering, "sources", &format!("num = {}", source.0))?;
        let new = SourceNum(self.0.connection.last_insert_rowid().cast_unsigned());
        self.0.execute("INSERT OR REPLACE INTO copied_sources VALUES (?, ?)", (source, new))?;
        self.0.execute("UPDATE main.sources SET chunks = 0 WHERE num = ?", [new])?;
        for table in renumbering.tables {
            if let Some((column, "sources")) = owner(table) {
                let order = if table.has_rowid { "ORDER BY d.rowid" } else { "" };
                self.copy(renumbering, &table.name, &format!("{column} = {} {order}", source.0))?;
            }
        }
        Ok(new)
    }

    /// Copies a session's other rows. Unless it is `new`, only those that a key keeps from doubling.
    fn copy_owned(&self, renumbering: &Renumbering<'_>, new: bool) -> Result<usize> {
        let mut added = 0;
        for table in renumbering.tables.iter().filter(|it| new || it.rowid.is_none()) {
            if let Some((column, "sessions")) = owner(table)
                && !NOT_COPIED.contains(&&*table.name)
            {
                let test = format!("{column} = {}", renumbering.sessions.0.0);
                added += self.copy(renumbering, &table.name, &test)?;
            }
        }
        Ok(added)
    }

    fn delete_session(&self, tables: &[Table], session: SessionNum) -> Result<()> {
        for parent in ["sources", "sessions"] {
            for table in tables {
                let Some((column, _)) = owner(table).filter(|it| it.1 == parent) else { continue };
                let owners = match parent {
                    "sources" => "SELECT num FROM main.sources WHERE session = ?",
                    _ => "?",
                };
                let sql = format!("DELETE FROM main.{} WHERE {column} IN ({owners})", table.name);
                self.0.execute(&sql, [session])?;
            }
        }
        self.0.execute("DELETE FROM main.sessions WHERE num = ?", [session]).map(drop)
    }

    /// Copies the rows, called `d`, that pass a test. Each gets a new row number.
    fn copy(&self, renumbering: &Renumbering<'_>, name: &str, test: &str) -> Result<usize> {
        let table = find(renumbering.tables, name);
        let (mut columns, mut values) = (Vec::new(), Vec::new());
        for (at, column) in table.columns.iter().enumerate() {
            let theirs = format!("d.\"{column}\"");
            values.push(match (table.target(column), name, &**column) {
                (Some("sessions"), ..) => renumbering.sessions.1.0.to_string(),
                (Some("sources"), ..) | (_, "usage", "source") => {
                    format!("coalesce((SELECT new FROM copied_sources WHERE old = {theirs}), 0)")
                }
                _ if table.rowid == Some(at) => continue,
                (Some("hosts"), ..) => format!(
                    "(SELECT h.num FROM main.hosts h JOIN donor.hosts o USING (id) WHERE o.num = {theirs})"
                ),
                (Some("checkouts"), ..) => format!(
                    "(SELECT max(c.num) FROM main.checkouts c JOIN donor.checkouts o USING (path, identity) WHERE o.num = {theirs})"
                ),
                (Some("messages"), ..) => format!(
                    "(SELECT m.num FROM main.messages m JOIN donor.messages o USING (turn) WHERE o.num = {theirs} AND m.session = {})",
                    renumbering.sessions.1.0
                ),
                (None | Some("projects"), ..) => theirs,
                _ => return Ok(0),
            });
            columns.push(format!("\"{column}\""));
        }
        let (columns, values) = (columns.join(", "), values.join(", "));
        let sql = format!(
            "INSERT OR IGNORE INTO main.{name} ({columns}) SELECT {values} FROM donor.{name} d WHERE {test}"
        );
        Ok(self.0.connection.execute(&sql, [])?)
    }
}

fn find<'a>(tables: &'a [Table], name: &str) -> &'a Table {
    tables.iter().find(|table| table.name == name).expect("the schema has this table")
}

/// The tables whose rows belong to a source, each with the column that says to which.
fn owned_by_sources(tables: &[Table]) -> impl Iterator<Item = (&str, &str)> {
    tables.iter().filter_map(|table| match owner(table)? {
        (column, "sources") => Some((&*table.name, column)),
        _ => None,
    })
}

/// The column that ties a table's rows to a source or else a session, and which of the two.
fn owner(table: &Table) -> Option<(&str, &str)> {
    let tied = |parent| table.references.iter().find(|(_, to)| to == parent);
    tied("sources").or_else(|| tied("sessions")).map(|(from, to)| (&**from, &**to))
}
