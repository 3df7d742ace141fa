//! The last step of a recovery: marking what no copy had, and deriving the rest again.

use keepwell_model::{HostId, RecordId, RevisionId, SessionId};

use super::salvage::Salvaged;
use super::view::Recovery;
use crate::integrity::contained;
use crate::messages::checked_text;
use crate::schema::rows;
use crate::{Access, DAMAGED, Error, Packer, Result, SessionNum, SourceNum};

impl Recovery<'_> {
    /// The user's sessions of which something is missing, or was given up before.
    pub fn incomplete(&self) -> Result<Vec<SessionId>> {
        let (integrity, mut found) = (self.0.integrity(), Vec::new());
        let sql = "SELECT num, id FROM sessions WHERE teammate IS NULL AND copy NOT IN ('header', 'conversation')";
        for (num, id) in rows::<(SessionNum, SessionId)>(&self.0.connection, sql, [])? {
            if integrity.has_losses(num)? || !integrity.of_session(num, &id)?.is_empty() {
                found.push(id);
            }
        }
        Ok(found)
    }

    /// Drops the turns and chunks that pass their checksums only because they were damaged before
    /// they had any, so that a copy can fill their places.
    pub fn drop_unreadable(&self) -> Result<()> {
        let mut unreadable: Vec<u64> = Vec::new();
        let sql = "SELECT num, role, digest, text, packed, intact FROM checked_messages";
        self.0.each(sql, [], |row| {
            unreadable
                .extend(checked_text(row).is_none().then(|| row.get::<_, u64>(0)).transpose()?);
            Ok::<_, Error>(())
        })?;
        self.loosely(|| {
            let delete =
                |num| self.0.execute("DELETE FROM messages WHERE num = ?", [num]).map(drop);
            unreadable.into_iter().try_for_each(delete)
        })
    }

    /// Makes the store sound. What is still missing is marked, for a later copy to fill in.
    ///
    /// Open it anew afterwards, as its host may have changed.
    pub fn finish(&self, salvaged: &Salvaged) -> Result<()> {
        self.loosely(|| {
            let host = self.find_host()?;
            self.name_orphans(salvaged, host)?;
            // Theirs are fetched again.
            self.run("UPDATE sessions SET copy = 'stale' WHERE teammate IS NOT NULL AND copy = 'whole'")?;
            self.run("UPDATE sessions SET edition = NULL WHERE edition IS NOT NULL")?;
            self.run(
                "UPDATE sessions SET (last_turn, epoch) = (SELECT max(turn), max(sessions.epoch, max(epoch)) FROM messages WHERE session = sessions.num)
                 WHERE last_turn < (SELECT max(turn) FROM messages WHERE session = sessions.num)",
            )?;
            self.mend_references(host)?;
            let sql = "SELECT num, id FROM sessions";
            for (num, id) in rows::<(SessionNum, SessionId)>(&self.0.connection, sql, [])? {
                if !self.0.integrity().of_session(num, &id)?.is_empty() {
                    self.mark_losses(num)?;
                }
            }
            self.derive()?;
            self.mend_references(host)
        })
    }

    /// Drops the sources with losses whose files have since been read again.
    pub fn drop_superseded(&self) -> Result<()> {
        self.run(
            "DELETE FROM sources WHERE lossy AND EXISTS (
                 SELECT 1 FROM sources k WHERE k.session = sources.session AND k.strand = sources.strand
                 AND k.format = sources.format AND k.bytes >= sources.bytes AND k.turn >= sources.turn AND NOT k.lossy)",
        )
    }

    /// This installation's number. If its id is lost, it is the one that archived most.
    fn find_host(&self) -> Result<i64> {
        let sql =
            "SELECT h.id FROM sessions s JOIN hosts h ON h.num = s.host WHERE copy = 'original'
                   GROUP BY 1 ORDER BY count(*) DESC";
        let known = self.0.meta("host")?.or(self.0.value(sql, [])?);
        let host: HostId = known.unwrap_or_else(HostId::random);
        self.0.set_host(host)?;
        Ok(self.0.value("SELECT num FROM hosts WHERE id = ?", [host])?.unwrap_or(0))
    }

    /// Gives a heading to the turns that have lost theirs, if an index of the file still had their id.
    fn name_orphans(&self, Salvaged { ids, .. }: &Salvaged, host: i64) -> Result<()> {
        let sql =
            "SELECT DISTINCT session FROM messages WHERE session NOT IN (SELECT num FROM sessions)";
        for num in self.0.column::<i64>(sql, [])? {
            // A subagent is also listed under its parent's id, which is then listed more than once.
            let uses = |id: &&SessionId| ids.values().filter(|it| it.contains(id)).count();
            let Some(id) = ids.get(&num).into_iter().flatten().min_by_key(uses) else { continue };
            self.0.execute(
                "INSERT OR IGNORE INTO sessions (num, id, host, editor, fidelity, started, updated, opening, prose_bytes)
                 SELECT ?1, ?2, ?3, ?4, coalesce((SELECT fidelity FROM sources WHERE session = ?1 ORDER BY num DESC), 'full'),
                        min(at), max(at), (SELECT substr(text, 1, 100) FROM messages WHERE session = ?1 AND role = 'user' ORDER BY turn),
                        CAST(total(length(text)) AS INTEGER)
                 FROM messages WHERE session = ?1 HAVING EXISTS (SELECT 1 FROM sources WHERE session = ?1)",
                (num, id, host, id.editor()),
            )?;
        }
        Ok(())
    }

    /// Mends or drops each row that refers to one which is lost.
    pub(super) fn mend_references(&self, host: i64) -> Result<()> {
        loop {
            let sql = r#"SELECT DISTINCT c."table", c.parent, k."from", i."notnull"
                         FROM pragma_foreign_key_check c JOIN pragma_foreign_key_list(c."table") k ON k.id = c.fkid
                         JOIN pragma_table_info(c."table") i ON i.name = k."from""#;
            let broken: Vec<(String, String, String, bool)> = rows(&self.0.connection, sql, [])?;
            let mut mended = 0;
            for (table, parent, column, required) in broken {
                let sql = "SELECT name FROM pragma_table_info(?) WHERE pk = 1";
                let key: String = self.0.value(sql, [&parent])?.unwrap_or_default();
                let stray = format!(
                    "{column} IS NOT NULL AND {column} NOT IN (SELECT {key} FROM {parent})"
                );
                let sql = match (&*parent, required) {
                    ("projects", _) => format!(
                        "INSERT OR IGNORE INTO projects (id, name) SELECT {column}, {column} FROM {table} WHERE {stray}"
                    ),
                    ("hosts", _) => format!("UPDATE {table} SET {column} = {host} WHERE {stray}"),
                    ("checkouts", false) => {
                        format!("UPDATE {table} SET {column} = NULL WHERE {stray}")
                    }
                    _ => format!("DELETE FROM {table} WHERE {stray}"),
                };
                mended += self.0.connection.execute(&sql, [])?;
            }
            if mended == 0 {
                return Ok(());
            }
        }
    }

    /// Keeps what can be read of a session's sources, and puts a mark in the place of each lost turn.
    fn mark_losses(&self, session: SessionNum) -> Result<()> {
        let (sources, mut packer) = (self.0.sources(Access::ALL), Packer::default());
        for source in
            self.0.column::<SourceNum>("SELECT num FROM sources WHERE session = ?", [session])?
        {
            let sql = "SELECT chunks > (SELECT count(*) FROM source_chunks WHERE source = ?1) FROM sources WHERE num = ?1";
            let mut lossy = self.0.value(sql, [source])? == Some(true);
            for chunk in
                self.0.column("SELECT num FROM source_chunks WHERE source = ?", [source])?
            {
                match contained(sources.chunk(chunk).map(Some), |_| None)? {
                    Some(text) => sources.rewrite(chunk, &text, &mut packer)?,
                    None => {
                        lossy |=
                            self.0.execute("DELETE FROM source_chunks WHERE num = ?", [chunk])? > 0
                    }
                }
            }
            // Without its hash, the next ingest reads its file from the start.
            self.0.execute(
                "UPDATE sources SET chunks = (SELECT count(*) FROM source_chunks WHERE source = ?1),
                     lossy = lossy OR ?2, hash = iif(?2, 0, hash)
                 WHERE num = ?1",
                (source, lossy),
            )?;
        }
        self.0.execute(
            "WITH RECURSIVE turns (turn) AS (
                 SELECT last_turn FROM sessions WHERE num = ?1 AND last_turn > 0 AND teammate IS NULL AND copy IN ('original', 'whole')
                 UNION ALL SELECT turn - 1 FROM turns WHERE turn > 1)
             INSERT OR IGNORE INTO messages (session, turn, host, strand, epoch, replaced_in, role, failed, digest, text)
             SELECT ?1, t.turn, s.host, coalesce(m.strand, ''), coalesce(m.epoch, 1), m.replaced_in, 'injected', 0, 0, ?2
             FROM turns t JOIN sessions s ON s.num = ?1 LEFT JOIN messages m ON m.session = ?1
                 AND m.turn = (SELECT max(turn) FROM messages WHERE session = ?1 AND turn < t.turn)
             ORDER BY t.turn",
            (session, DAMAGED),
        )?;
        Ok(())
    }

    /// Derives anew what follows from other rows, and forgets what was known of files and remotes.
    fn derive(&self) -> Result<()> {
        self.run(
            "DELETE FROM derivations; DELETE FROM stamps; DELETE FROM ledger; DELETE FROM meta WHERE key = 'exclusions';
             DELETE FROM frontiers; DELETE FROM usage_sums; INSERT INTO usage_changes SELECT rowid, 1 FROM usage;
             DELETE FROM tool_sums; INSERT INTO tool_sums SELECT * FROM summed_tool_calls;
             DELETE FROM clues; DELETE FROM scans;
             DELETE FROM memories; DELETE FROM entities; DELETE FROM relations",
        )?;
        // The next ingest reads the kept sources again, which fills in lost turns and requests.
        self.run("UPDATE sources SET version = 0 WHERE NOT lossy AND session IN (SELECT num FROM sessions WHERE copy = 'original')")?;
        self.skip_numbers("events", "SELECT max(position) FROM followers")?;
        let sql = "SELECT record FROM revisions GROUP BY record ORDER BY min(num)";
        for record in self.0.column::<RecordId>(sql, [])? {
            contained(self.0.current().refresh(record), drop)?;
        }
        self.0.execute("INSERT OR IGNORE INTO meta VALUES ('store', ?)", [RevisionId::random()])?;
        self.0.renew_generation()
    }
}
