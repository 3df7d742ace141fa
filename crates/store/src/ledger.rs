//! What each remote held when it was last looked at: a line for every row that was dealt with.
//!
//! Sync compares a remote with this rather than with the records themselves, so a row that was
//! passed over is no difference the next time. It lives in the store, and so is cloned and
//! restored together with what it describes.

use std::collections::BTreeMap;

use keepwell_model::{Audience, HostId, ProjectId, RevisionId, SessionId};
use rusqlite::{Row, params};

use crate::{Access, Admitted, Result, SessionNum, Store};

/// The lines of one remote.
#[derive(Clone, Copy)]
pub struct Ledger<'a> {
    pub(crate) store: &'a Store,
    pub(crate) num: i64,
}

/// What is noted of one row of a remote.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Line {
    /// The member who wrote it.
    pub author: String,
    /// Its id there.
    pub id: String,
    /// Its bucket.
    pub bucket: i64,
    /// Its hash.
    pub hash: i64,
    /// Whether it is the user's own.
    pub mine: bool,
    /// The id of the revision, session, host or project that it is, or of what it purges.
    pub subject: String,
    /// For a revision, its record.
    pub record: Option<String>,
    /// For a session, how many turns it has there.
    pub turns: u32,
    /// Whether a setting kept it out, so that it is looked at again when the settings change.
    pub passed: bool,
    /// Why it could not be read.
    pub problem: Option<String>,
}

/// A revision that the remote lacks.
#[derive(Debug, Clone)]
pub struct Unsent {
    /// The revision.
    pub id: RevisionId,
    /// Its project, as that is called today.
    pub project: Option<ProjectId>,
    /// Who may get it: its own audience, unless its record has since been given a narrower one.
    pub audience: Audience,
}

/// A session that the remote lacks, or that has changed since it was sent.
#[derive(Debug, Clone)]
pub struct UnsentSession {
    /// Its number.
    pub num: SessionNum,
    /// Its id.
    pub id: SessionId,
    /// Whether the remote may have words that have since been taken out of it.
    pub censored: bool,
    /// Its project.
    pub project: Option<ProjectId>,
    /// How many turns it has.
    pub turns: u32,
    /// How much text.
    pub bytes: u64,
}

/// A machine.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Host {
    /// Its id, which it keeps for good.
    pub id: HostId,
    /// What it is called.
    pub name: Option<String>,
    /// Whose it is, unless it is the user's own.
    pub teammate: Option<String>,
    /// How many of its sessions are known here.
    pub sessions: u64,
    /// How many of its revisions.
    pub revisions: u64,
    /// Whether it was given its name here, and no remote has been told.
    #[serde(skip)]
    pub renamed: bool,
}

const SELECT: &str =
    "SELECT author, id, bucket, hash, mine, subject, record, turns, passed, problem
                      FROM ledger l WHERE remote = ?1 AND source = ?2";

impl Store {
    /// The ledger of the remote that has this name. It is empty if there has been no sync.
    pub fn ledger(&self, name: &str) -> Result<Ledger<'_>> {
        let num = self.value("SELECT num FROM remotes WHERE name = ?", [name])?;
        Ok(Ledger { store: self, num: num.unwrap_or(0) })
    }

    /// Readies the ledger of a remote for a sync.
    ///
    /// It starts again if the user's `identity` there is another than before. What was passed over
    /// is forgotten if the `settings` that decide that have changed.
    pub fn open_ledger(&self, name: &str, identity: &str, settings: &str) -> Result<Ledger<'_>> {
        self.write(|| {
            self.close_ledger_unless(name, identity)?;
            self.execute(
                "DELETE FROM ledger WHERE remote = (SELECT num FROM remotes WHERE name = ? AND settings != ?) AND passed",
                (name, settings),
            )?;
            self.execute(
                "INSERT INTO remotes (name, identity, settings) VALUES (?1, ?2, ?3)
                 ON CONFLICT DO UPDATE SET settings = ?3 WHERE settings != ?3",
                (name, identity, settings),
            )?;
            self.ledger(name)
        })
    }

    /// Drops the ledger of a remote, unless it was kept under this `identity`.
    pub fn close_ledger_unless(&self, name: &str, identity: &str) -> Result<()> {
        let sql = "DELETE FROM remotes WHERE name = ? AND identity != ?";
        self.execute(sql, (name, identity)).map(drop)
    }

    /// Who the user was on each remote, the newest remote first.
    pub fn identities(&self) -> Result<Vec<String>> {
        self.column("SELECT identity FROM remotes ORDER BY num DESC", [])
    }

    /// Every machine that is known, by name.
    pub fn hosts(&self) -> Result<Vec<Host>> {
        self.rows(
            "SELECT id, name, teammate, (SELECT count(*) FROM sessions WHERE host = h.num AND last_turn > 0),
                    (SELECT count(*) FROM revisions WHERE host = h.num), renamed
             FROM hosts h ORDER BY teammate, name, id",
            [],
            |row| {
                let (id, name, teammate, sessions, revisions, renamed) = row.try_into()?;
                Ok(Host { id, name, teammate, sessions, revisions, renamed })
            },
        )
    }

    /// The name of an installation, if it has one.
    pub fn host_name(&self, host: HostId) -> Result<Option<String>> {
        Ok(self.value::<Option<String>>("SELECT name FROM hosts WHERE id = ?", [host])?.flatten())
    }

    /// The machines that were given a name here, which a remote is still to be told.
    pub fn renamed_hosts(&self) -> Result<Vec<HostId>> {
        self.column("SELECT id FROM hosts WHERE renamed", [])
    }

    /// Gives a machine a name, for the next sync to pass on.
    pub fn rename_host(&self, host: HostId, name: &Admitted<String>) -> Result<()> {
        self.execute("UPDATE hosts SET name = ?, renamed = 1 WHERE id = ?", (name.as_str(), host))
            .map(drop)
    }

    /// Notes what a remote calls a machine. A name that waits to be sent stays, and no teammate
    /// names another person's machine.
    pub fn learn_host(
        &self,
        host: HostId,
        name: &Admitted<String>,
        teammate: Option<&str>,
    ) -> Result<()> {
        self.execute(
            "INSERT INTO hosts (id, name, teammate) VALUES (?1, ?2, ?3)
             ON CONFLICT DO UPDATE SET name = ?2, teammate = ?3, renamed = 0
             WHERE (NOT renamed OR name = ?2) AND (?3 IS NULL OR teammate = ?3 OR (name IS NULL AND num != ?4))",
            params![host, name.as_str(), teammate, self.host_num],
        )?;
        Ok(())
    }

    /// Text that changes whenever a record, a turn or a tombstone is stored.
    pub fn watermark(&self) -> Result<String> {
        let sql = "SELECT (SELECT total(seq) FROM sqlite_sequence WHERE name IN ('revisions', 'messages'))
                          || '/' || (SELECT count(*) FROM tombstones)
                          || '/' || (SELECT value FROM meta WHERE key = 'generation')";
        Ok(self.value(sql, [])?.unwrap_or_default())
    }
}

impl Ledger<'_> {
    /// For each bucket of a table, how many lines it has and the sum of their hashes.
    pub fn digests(&self, table: &str) -> Result<BTreeMap<i64, (i64, i64)>> {
        let mut digests = BTreeMap::<_, (i64, i64)>::new();
        let sql = "SELECT bucket, hash FROM ledger WHERE remote = ? AND source = ?";
        self.store.each(sql, (self.num, table), |row| {
            let (rows, sum) = digests.entry(row.get(0)?).or_default();
            (*rows, *sum) = (*rows + 1, sum.wrapping_add(row.get(1)?));
            Ok::<_, crate::Error>(())
        })?;
        Ok(digests)
    }

    /// The lines of a table.
    pub fn lines(&self, table: &str) -> Result<Vec<Line>> {
        self.store.rows(SELECT, (self.num, table), read)
    }

    /// The lines of one bucket.
    pub fn bucket(&self, table: &str, bucket: i64) -> Result<Vec<Line>> {
        self.store.rows(&format!("{SELECT} AND bucket = ?3"), (self.num, table, bucket), read)
    }

    /// Whether there is a line for this row.
    pub fn has(&self, table: &str, author: &str, id: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM ledger WHERE remote = ? AND source = ? AND id = ? AND author = ?";
        Ok(self.store.value::<bool>(sql, (self.num, table, id, author))?.is_some())
    }

    /// Notes a row, in place of what was noted of it before.
    pub fn note(&self, table: &str, line: &Line) -> Result<()> {
        let Line { author, id, bucket, hash, mine, subject, record, turns, passed, problem } = line;
        self.store.execute(
            "INSERT INTO ledger (remote, source, author, id, bucket, hash, mine, subject, record, turns, passed, problem)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
             ON CONFLICT DO UPDATE SET (bucket, hash, mine, subject, record, turns, passed, problem)
                 = (?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)",
            params![self.num, table, author, id, bucket, hash, mine, subject, record, turns, passed, problem],
        )?;
        Ok(())
    }

    /// Notes that a row is gone.
    pub fn strike(&self, table: &str, line: &Line) -> Result<()> {
        let sql = "DELETE FROM ledger WHERE remote = ? AND source = ? AND id = ? AND author = ?";
        self.store.execute(sql, (self.num, table, &line.id, &line.author)).map(drop)
    }

    /// Notes that the remote has all of this `version` of a session, or has erased what a
    /// tombstone names.
    pub fn mark_sent(&self, table: &str, line: &Line, version: i64) -> Result<()> {
        let sql = "UPDATE ledger SET settled = ?, compared = hash, behind = NULL
                   WHERE remote = ? AND source = ? AND id = ? AND author = ?";
        self.store.execute(sql, (version, self.num, table, &line.id, &line.author)).map(drop)
    }

    /// Notes that the body under a session's header was fetched, and whether it was `stored`.
    ///
    /// A session that was archived here, and has so caught up with the remote's, is not sent back.
    /// It still counts as behind, as its file is: if that goes on, the two are compared again.
    pub fn note_fetched(&self, header: &Line, stored: bool) -> Result<()> {
        const LINE: &str =
            "l.remote = ?1 AND l.source = 'sessions' AND l.id = ?2 AND l.author = ?3";
        let values = params![self.num, header.id, header.author, header.hash];
        self.store.execute(&format!("UPDATE ledger AS l SET fetched = ?4 WHERE {LINE}"), values)?;
        let level = format!(
            "UPDATE ledger AS l SET behind = s.version FROM sessions s
             WHERE {LINE} AND l.hash = ?4 AND l.behind IS NOT NULL AND s.id = l.subject
               AND s.last_turn = l.turns AND s.censored <= coalesce(l.settled, 0)"
        );
        stored.then(|| self.store.execute(&level, values)).transpose().map(drop)
    }

    /// Who the user was there at the last sync.
    pub fn identity(&self) -> Result<Option<String>> {
        self.store.value("SELECT identity FROM remotes WHERE num = ?", [self.num])
    }

    /// Whether the remote had other members when it last said.
    pub fn has_others(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM remotes WHERE num = ?1 AND others
                   UNION ALL SELECT 1 FROM ledger WHERE remote = ?1 AND source = 'hosts' AND NOT mine";
        Ok(self.store.value::<bool>(sql, [self.num])?.is_some())
    }

    /// Notes whether the remote says that it has other members.
    pub fn set_others(&self, others: bool) -> Result<()> {
        let sql = "UPDATE remotes SET others = ?1 WHERE num = ?2 AND others != ?1";
        self.store.execute(sql, (others, self.num)).map(drop)
    }

    /// Why rows could not be read.
    pub fn problems(&self) -> Result<Vec<String>> {
        let sql = "SELECT problem FROM ledger INDEXED BY ledger_problems WHERE remote = ? AND problem IS NOT NULL";
        self.store.column(sql, [self.num])
    }

    /// The tombstones that the remote lacks.
    pub fn unsent_tombstones(&self) -> Result<Vec<String>> {
        let sql = format!("SELECT id FROM tombstones t WHERE {}", lacks("tombstones", "t.id"));
        self.store.column(&sql, [self.num])
    }

    /// What the user has purged elsewhere, and this store has not.
    pub fn unheeded_tombstones(&self) -> Result<Vec<String>> {
        let sql = "SELECT subject FROM ledger WHERE remote = ? AND source = 'tombstones' AND mine AND subject NOT IN (SELECT id FROM tombstones)";
        self.store.column(sql, [self.num])
    }

    /// The user's tombstones for which this store has yet to erase from the remote.
    pub fn unsettled_tombstones(&self) -> Result<Vec<Line>> {
        let sql = format!("{SELECT} AND mine AND settled IS NULL");
        self.store.rows(&sql, (self.num, "tombstones"), read)
    }

    /// The user's rows of a table that the remote still has, although they were purged.
    pub fn purged(&self, table: &str) -> Result<Vec<Line>> {
        let sql = format!(
            "{SELECT} AND EXISTS (SELECT 1 FROM tombstones) AND mine AND EXISTS (
                 SELECT 1 FROM tombstones t
                 WHERE t.id IN (subject, record, substr(subject, 1, instr(subject, '~') - 1)))"
        );
        self.store.rows(&sql, (self.num, table), read)
    }

    /// The user's revisions that the remote lacks, oldest first, but for those that stay local.
    pub fn unsent_revisions(&self, access: &Access) -> Result<Vec<Unsent>> {
        let sql = format!(
            "WITH unsent AS (
                 SELECT r.num, r.id, r.project, r.audience, (
                     SELECT audience FROM revisions WHERE record = r.record AND NOT teammate
                     ORDER BY counter DESC, id DESC) AS latest
                 FROM {} r WHERE NOT r.teammate AND {})
             SELECT u.id, coalesce(p.merged_into, u.project), iif(latest = 'team', audience, latest)
             FROM unsent u LEFT JOIN projects p ON p.id = u.project WHERE latest != 'local' ORDER BY u.num",
            access.off_machine().revisions(), lacks("revisions", "r.id")
        );
        self.store.rows(&sql, [self.num], |row| {
            let (id, project, audience) = row.try_into()?;
            Ok(Unsent { id, project, audience })
        })
    }

    /// The user's sessions that are to be sent, oldest first.
    ///
    /// Two machines may have archived one session. Each sends it only when its own copy changes,
    /// and never over one that has more, so they do not take turns at overwriting each other.
    pub fn unsent_sessions(&self, access: &Access) -> Result<Vec<UnsentSession>> {
        self.store.rows(
&format!("SELECT s.num, s.id, s.censored > coalesce(l.settled, 0), s.project, s.last_turn, s.prose_bytes + s.tool_bytes
             FROM {} s LEFT JOIN ledger l INDEXED BY ledger_by_subject
                 ON l.subject = s.id AND l.remote = ? AND l.source = 'sessions' AND l.mine
             WHERE s.teammate IS NULL AND (s.last_turn > 0 OR EXISTS (SELECT 1 FROM usage WHERE session = s.num))
               AND iif(l.id IS NULL, s.copy IN ('original', 'whole'),
                       s.last_turn >= l.turns AND CASE s.copy
                           WHEN 'original' THEN l.settled IS NOT s.version AND l.behind IS NULL
                           WHEN 'whole' THEN s.censored > coalesce(l.settled, 0) END)
             ORDER BY s.num", crate::checksums::intact(&access.sessions(""), "sessions")),
            [self.num],
            |row| {
                let (num, id, censored, project, turns, bytes) = row.try_into()?;
                Ok(UnsentSession { num, id, censored, project, turns, bytes })
            },
        )
    }

    /// The sessions that are to be fetched whole, with their turns, newest first.
    ///
    /// They are those that were whole and have changed, those that were archived here and went on
    /// elsewhere, and with `archive` all of the user's of which the remote has more.
    pub fn unfetched_sessions(&self, archive: bool) -> Result<Vec<(SessionId, u32)>> {
        self.store.rows(
            "SELECT s.id, max(l.turns) FROM sessions s CROSS JOIN ledger l INDEXED BY ledger_by_subject
                 ON l.subject = s.id AND l.remote = ?1 AND l.source = 'sessions' AND NOT l.passed
             WHERE s.copy = 'stale' OR (l.mine AND iif(?2,
                 s.copy IN ('header', 'conversation') OR l.turns > s.last_turn,
                 l.behind IS NOT NULL AND l.turns > s.last_turn AND l.fetched IS NOT l.hash))
             GROUP BY s.num ORDER BY s.updated DESC",
            (self.num, archive),
            |row| Ok(row.try_into()?),
        )
    }

    /// The user's sessions whose conversations are missing here or out of date, likewise.
    pub fn unfetched_conversations(&self, access: &Access) -> Result<Vec<(SessionId, u32)>> {
        let sql = format!(
            "SELECT s.id, l.turns FROM {} s CROSS JOIN ledger l INDEXED BY ledger_by_subject
                 ON l.subject = s.id AND l.remote = ? AND l.source = 'sessions' AND l.mine AND NOT l.passed
             WHERE s.copy IN ('header', 'conversation') AND s.teammate IS NULL
               AND (s.copy = 'header' OR l.fetched IS NOT l.hash)
             ORDER BY s.updated DESC",
            access.sessions("")
        );
        self.store.rows(&sql, [self.num], |row| Ok(row.try_into()?))
    }
}

/// The condition that the remote `?1` has no row of the user's in `table` about `subject`.
fn lacks(table: &str, subject: &str) -> String {
    format!(
        "NOT EXISTS (SELECT 1 FROM ledger INDEXED BY ledger_by_subject
                     WHERE subject = {subject} AND remote = ?1 AND source = '{table}' AND mine)"
    )
}

fn read(row: &Row<'_>) -> Result<Line> {
    let (author, id, bucket, hash, mine, subject, record, turns, passed, problem) =
        row.try_into()?;
    Ok(Line { author, id, bucket, hash, mine, subject, record, turns, passed, problem })
}
