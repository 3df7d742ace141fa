//! Taking things out of the archive for good: whole sessions, or just some of their text.

use keepwell_model::text::one_line;
use keepwell_model::{Message, RecordId, Redactor, Role, SessionId};
use rusqlite::params;

use crate::archive::TITLE_BYTES;
use crate::integrity::contained;
use crate::macros::view;
use crate::messages::checked_text;
use crate::sources::{censored, changed, is_json};
use crate::{Access, Error, Members, Packer, Result, SessionNum};

/// How many rows are rewritten in one transaction.
const ROWS_AT_ONCE: u32 = 64;

/// Has the next sync erase a session from the remote and send it anew.
pub(crate) const CENSORED: &str = "UPDATE sessions SET censored = version + 1 WHERE num = ?";

/// Columns besides turns and kept sources that may hold a transcript's words, and whether as JSON.
const OTHER_TEXT: &[(&str, &str, bool)] = &[
    ("sessions", "title", false),
    ("sessions", "opening", false),
    ("sessions", "branch", false),
    ("branches", "name", false),
    ("usage", "branch", false),
    ("sources", "seed", true),
    ("sources", "state", true),
    ("touches", "path", false),
    ("problems", "detail", false),
    ("proposals", "body", true),
    ("agents", "role", false),
    ("captures", "error", false),
];

view! {
    /// The archive, for purging.
    Erasure, erasure
}

impl Erasure<'_> {
    /// The other sessions that repeat some of these: their forks, their parents, and any with
    /// one of their longer prompts or answers.
    pub fn echoes(&self, sessions: &[SessionId]) -> Result<Vec<SessionId>> {
        self.0.column(
            "WITH given AS (SELECT * FROM sessions WHERE id IN (SELECT value FROM json_each(?)))
             SELECT id FROM sessions WHERE id NOT IN (SELECT id FROM given) AND (
                 forked_from IN (SELECT id FROM given)
                 OR id IN (SELECT parent FROM given UNION SELECT forked_from FROM given)
                 OR num IN (SELECT session FROM messages WHERE digest IN (
                     SELECT digest FROM messages
                     WHERE session IN (SELECT num FROM given) AND role IN ('user', 'assistant') AND length(text) > 80)))
             ORDER BY id",
            [serde_json::json!(sessions).to_string()],
        )
    }

    /// The files that a session was read from.
    pub fn paths(&self, session: &SessionId) -> Result<Vec<String>> {
        self.0.column("SELECT DISTINCT path FROM sources WHERE session = (SELECT num FROM sessions WHERE id = ?)", [session])
    }

    /// The records, forgotten ones too, of which some revision holds `text`.
    pub fn records_holding(&self, text: &str) -> Result<Vec<RecordId>> {
        let quoted = serde_json::json!(text).to_string();
        self.0.column(
            "SELECT DISTINCT record FROM revisions WHERE instr(body, ?)",
            [&quoted[1..quoted.len() - 1]],
        )
    }

    /// Deletes a session with its continuations and subagents, and leaves a tombstone that keeps it from coming back.
    pub fn erase_session(&self, session: &SessionId) -> Result<()> {
        self.0.write(|| {
            let session = &session.origin();
            // Whoever purged it elsewhere may not have heard of these.
            let subagents: Vec<SessionId> =
                self.0.column("SELECT id FROM sessions WHERE parent = ?", [session])?;
            self.0.execute("INSERT OR IGNORE INTO tombstones (id) VALUES (?)", [session])?;
            for path in self.paths(session)? {
                let own = "DELETE FROM problems WHERE path = ? AND instr(part, ? || '/') = 1";
                self.0.execute(own, (path, session.native()))?;
            }
            if self.0.execute(
                "DELETE FROM sessions WHERE id = ?1 OR (id > ?1 || '~' AND id < ?1 || char(127))",
                [session],
            )? > 0
            {
                self.0.renew_generation()?;
            }
            subagents.iter().try_for_each(|subagent| self.erase_session(subagent))
        })
    }

    /// Deletes sessions and records, and leaves no tombstone: they may come again.
    pub fn leave_out(&self, Members { sessions, records }: &Members) -> Result<()> {
        self.0.write(|| {
            for session in sessions {
                self.0.execute("DELETE FROM sessions WHERE id = ?", [session])?;
            }
            for record in records {
                self.0.execute("DELETE FROM revisions WHERE record = ?", [record])?;
                self.0.current().refresh(*record)?;
            }
            self.0.renew_generation()
        })
    }

    /// Finds the sessions of which `censor` would change anything, and if `apply`, changes them.
    pub(crate) fn censor(&self, censor: &Redactor, apply: bool) -> Result<Vec<SessionId>> {
        let mut pass =
            Pass { erasure: *self, censor, apply, packer: Packer::default(), touched: Vec::new() };
        pass.table("messages", Pass::turn)?;
        pass.table("source_chunks", Pass::chunk)?;
        let mut touched = pass.touched;
        touched.sort_unstable();
        touched.dedup();
        if apply {
            self.0.write(|| self.censor_the_rest(censor, &touched))?;
        }
        let id = |num| self.0.value("SELECT id FROM sessions WHERE num = ?", [num]).transpose();
        touched.into_iter().filter_map(id).collect()
    }

    /// Cuts from all but turns and kept sources, and seals the sessions that were `touched` in those.
    pub(crate) fn censor_the_rest(&self, censor: &Redactor, touched: &[SessionNum]) -> Result<()> {
        for &(table, column, json) in OTHER_TEXT {
            let values =
                format!("SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL");
            // One that damage has left as no text is passed over.
            for old in self
                .0
                .rows(&values, [], |row| Ok(row.get::<_, String>(0).ok()))?
                .into_iter()
                .flatten()
            {
                if let Some(new) = censored(censor, &old, json) {
                    if table == "sessions" {
                        let mark = format!(
                            "UPDATE sessions SET censored = version + 1 WHERE {column} = ?"
                        );
                        self.0.execute(&mark, [&old])?;
                    }
                    self.0.execute(
                        &format!("UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?"),
                        (new, &old),
                    )?;
                    self.0.renew_generation()?;
                }
            }
        }
        // An opening that was cut short may end in the first half of what was looked for.
        let first = "SELECT text FROM messages WHERE session = ? AND role = 'user' AND replaced_in IS NULL ORDER BY turn";
        for session in touched {
            self.0.execute(CENSORED, [session])?;
            self.0
                .execute("INSERT OR IGNORE INTO sealed_sessions (session) VALUES (?)", [session])?;
            let opening =
                self.0.value::<String>(first, [session])?.map(|text| one_line(&text, TITLE_BYTES));
            self.0.execute(
                "UPDATE sessions SET opening = iif(opening LIKE '%…', ?1, opening), title = iif(title LIKE '%…', NULL, title) WHERE num = ?2",
                (opening, session),
            )?;
        }
        Ok(())
    }

    /// Gives a turn another text.
    pub(crate) fn rewrite_turn(
        &self,
        session: SessionNum,
        turn: u32,
        message: Message,
        packer: &mut Packer,
    ) -> Result<()> {
        self.0.sources(Access::ALL).unprime(session, packer)?;
        let new = packer.prepare(message)?;
        self.0.execute(
            "UPDATE messages SET digest = ?, text = ?, packed = ? WHERE session = ? AND turn = ?",
            params![
                new.digest,
                new.packed.is_none().then_some(&new.message.text),
                new.packed.as_ref().map(|frame| &frame.0),
                session,
                turn
            ],
        )?;
        Ok(())
    }

    /// Whether rows have been taken away since the file was last compacted.
    pub fn is_pending(&self) -> Result<bool> {
        Ok(self.0.meta::<String>("compacted")? != Some(self.0.generation()?))
    }

    /// Writes the file anew and empties its log, so that neither holds a byte of what was deleted.
    pub fn compact(&self) -> Result<()> {
        let generation = self.0.generation()?;
        self.0.connection.execute_batch("VACUUM")?;
        match self.0.value("PRAGMA wal_checkpoint(TRUNCATE)", [])? {
            Some(true) => Err(Error::Busy),
            _ => self.0.set_meta("compacted", &generation),
        }
    }
}

/// One walk over all the text in the archive.
struct Pass<'a> {
    erasure: Erasure<'a>,
    censor: &'a Redactor,
    apply: bool,
    packer: Packer,
    touched: Vec<SessionNum>,
}

impl Pass<'_> {
    /// Visits every row. A visit gives the row's session if the censor changes it.
    fn table(
        &mut self,
        table: &str,
        visit: fn(&mut Self, u64) -> Result<Option<SessionNum>>,
    ) -> Result<()> {
        let (store, apply) = (self.erasure.0, self.apply);
        let next =
            format!("SELECT num FROM {table} WHERE num > ? ORDER BY num LIMIT {ROWS_AT_ONCE}");
        let mut after = 0;
        loop {
            let rows: Vec<u64> = store.column(&next, [after])?;
            let Some(&last) = rows.last() else { return Ok(()) };
            let work = || {
                for row in rows {
                    let Some(session) = visit(self, row)? else { continue };
                    self.touched.push(session);
                    if apply {
                        store.execute(CENSORED, [session])?;
                        store.renew_generation()?;
                    }
                }
                Ok::<_, Error>(())
            };
            if apply { store.write(work) } else { store.read(work) }?;
            after = last;
        }
    }

    fn turn(&mut self, num: u64) -> Result<Option<SessionNum>> {
        let store = self.erasure.0;
        let read = |row: &rusqlite::Row<'_>| match checked_text(row) {
            Some(text) => Ok(Some((row.get(0)?, row.get("turn")?, row.get::<_, Role>(1)?, text))),
            None => Ok(None),
        };
        let select = "SELECT session, role, digest, text, packed, intact, turn FROM checked_messages WHERE num = ?";
        // A damaged row is never served, and its repair applies every purge again.
        let Some((session, turn, role, text)) = store.row(select, [num], read)?.flatten() else {
            return Ok(None);
        };
        let Some(text) = changed(self.censor.turn(role, &text)) else { return Ok(None) };
        if self.apply {
            self.erasure.rewrite_turn(session, turn, Message::new(role, text), &mut self.packer)?;
        }
        Ok(Some(session))
    }

    fn chunk(&mut self, num: u64) -> Result<Option<SessionNum>> {
        let store = self.erasure.0;
        let select = "SELECT k.session, k.format FROM source_chunks c JOIN checked_sources k ON k.num = c.source WHERE c.num = ? AND k.intact";
        let found: Option<(SessionNum, String)> =
            store.row(select, [num], |row| Ok(row.try_into()?))?;
        let Some((session, format)) = found else { return Ok(None) };
        let json = is_json(&format);
        let text = contained(store.sources(Access::ALL).chunk(num).map(Some), |_| None)?;
        let Some(text) = text.and_then(|text| censored(self.censor, &text, json)) else {
            return Ok(None);
        };
        if self.apply {
            store.sources(Access::ALL).rewrite(num, &text, &mut self.packer)?;
        }
        Ok(Some(session))
    }
}
