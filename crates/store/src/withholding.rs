//! Tool calls that were archived before the files that they are about were excluded.
//!
//! Excluding can be undone, so those turns stay, marked, and every read masks them. Their sources
//! are scrubbed on the way out. Only a purge takes them out of the store.

use keepwell_editors::Attachment;
use keepwell_model::{Message, Role, SessionId};
use rusqlite::params;

use crate::admission::SavedResults;
use crate::erasure::CENSORED;
use crate::macros::view;
use crate::schema::rows;
use crate::{
    Access, Admission, EXCLUDED, Error, Frontier, MessageNum, Packer, Provenance, Result,
    SessionNum, StoredSource,
};

view! {
    /// The turns that are stored and not served.
    Withholding, withholding
}

impl Withholding<'_> {
    /// Brings the store into line with exclusions that have changed.
    ///
    /// Every file is looked at anew. If some exclusion was `lifted`, sessions that lost a call to
    /// one are read again from their start.
    pub fn reconsider(&self, admission: Admission<'_>, lifted: bool) -> Result<()> {
        let wanted = self.covered(admission)?;
        self.0.write(|| {
            self.0.connection.execute_batch("DELETE FROM excluded_sessions; DELETE FROM stamps")?;
            if lifted {
                let sql = "UPDATE sources SET hash = 0 WHERE session IN (
                               SELECT session FROM messages WHERE role = 'tool-call' AND instr(text, ?))";
                self.0.execute(sql, [EXCLUDED])?;
                self.0.files().set_attached(MessageNum::default())?;
            }
            let sql = "SELECT session, turn FROM messages WHERE withheld ORDER BY 1, 2";
            if self.0.rows(sql, [], |row| Ok(<(SessionNum, u32)>::try_from(row)?))? == wanted {
                return Ok(());
            }
            self.0.execute("UPDATE messages SET withheld = 0 WHERE withheld", [])?;
            for turn in wanted {
                self.0.execute("UPDATE messages SET withheld = 1 WHERE session = ? AND turn = ?", turn)?;
            }
            // The index has their words.
            self.0.renew_generation()
        })
    }

    /// The sessions that hold a call which `admission` would not let in today.
    pub fn sessions(&self, admission: Admission<'_>) -> Result<Vec<SessionId>> {
        let mut turns = self.covered(admission)?;
        turns.dedup_by_key(|(session, _)| *session);
        let id =
            |(num, _)| self.0.value("SELECT id FROM sessions WHERE num = ?", [num]).transpose();
        turns.into_iter().filter_map(id).collect()
    }

    /// Takes those calls and their results out of the store for good.
    pub fn erase(&self, admission: Admission<'_>) -> Result<()> {
        let (sources, mut packer) = (self.0.sources(Access::ALL), Packer::default());
        for turns in self.covered(admission)?.chunk_by(|a, b| a.0 == b.0) {
            self.0.write(|| {
                let Some(session) = self.0.sessions(Access::ALL).by_num(turns[0].0)? else {
                    return Ok(());
                };
                // The mark is what tells `scrubbed` of an attachment, which has no call of its own.
                for turn in turns {
                    self.0.execute(
                        "UPDATE messages SET withheld = 1 WHERE session = ? AND turn = ?",
                        *turn,
                    )?;
                }
                for source in sources.of(&session.id)? {
                    let mut chunks = Vec::new();
                    self.scrubbed(&source, session.cwd.clone(), Access::ALL, admission, |text| {
                        packer.chunk(&text).map(|chunk| chunks.push(chunk))
                    })?;
                    sources.replace(source.num, &chunks)?;
                }
                for &(session, turn) in turns {
                    let key = params![session, turn];
                    let role = self
                        .0
                        .value("SELECT role FROM messages WHERE session = ? AND turn = ?", key)?;
                    let digest = Message::new(role.unwrap_or(Role::ToolCall), EXCLUDED).digest();
                    self.0.execute(
                        "UPDATE messages SET (text, packed, digest, withheld) = (?3, NULL, ?4, 0)
                         WHERE session = ?1 AND turn = ?2",
                        params![session, turn, EXCLUDED, digest],
                    )?;
                    self.0.execute("DELETE FROM touches WHERE session = ? AND turn = ?", key)?;
                }
                self.0.execute(CENSORED, [session.num])?;
                self.0.renew_generation()
            })?;
        }
        Ok(())
    }

    /// Calls `visit` with each stretch of a source as it may leave the store.
    pub fn text<E: From<Error>>(
        &self,
        source: &StoredSource,
        access: &Access,
        admission: Admission<'_>,
        visit: impl FnMut(String) -> Result<(), E>,
    ) -> Result<(), E> {
        let sql = "SELECT coalesce(folder, cwd, '') FROM sessions s
                   WHERE id = ? AND EXISTS (SELECT 1 FROM messages WHERE session = s.num AND withheld)";
        match self.0.value(sql, [&source.provenance.session])? {
            Some(cwd) => self.scrubbed(source, Some(cwd), access, admission, visit),
            None => self.scrubbed(source, None, access, admission.ignoring_exclusions(), visit),
        }
    }

    /// The same for those beyond a frontier, each as a zstd frame that stands alone.
    pub fn frames<E: From<Error>>(
        &self,
        source: &StoredSource,
        after: Frontier,
        access: &Access,
        admission: Admission<'_>,
        mut visit: impl FnMut(Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut packer = Packer::default();
        let mut pack = |text: String| visit(packer.chunk(&text)?.frame);
        if after == Frontier::default() {
            return self.text(source, access, admission, pack);
        }
        // A session that has a frontier withholds nothing.
        self.0.sources(access).text_after(source.num, after, |text| pack(text.into()))
    }

    fn scrubbed<E: From<Error>>(
        &self,
        source: &StoredSource,
        cwd: Option<String>,
        access: &Access,
        admission: Admission<'_>,
        mut visit: impl FnMut(String) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.is_withheld(&source.provenance)? {
            return self.0.sources(access).text(source.num, |_| visit(String::new()));
        }
        let calls = admission.excluded_calls(cwd);
        let reader = calls.as_ref().map(|_| source.provenance.reader()).transpose()?;
        let mut scrubbing = calls.zip(reader);
        self.0.sources(access).text(source.num, |text| {
            let parsed =
                scrubbing.as_mut().map(|(calls, reader)| calls.parse(reader, text.as_str()));
            let scrubbed = parsed.transpose()?.and_then(|(_, scrubbed)| scrubbed);
            visit(scrubbed.unwrap_or_else(|| text.into()))
        })
    }

    /// The calls that `admission` would not let in, and their results, in order.
    fn covered(&self, admission: Admission<'_>) -> Result<Vec<(SessionNum, u32)>> {
        let mut turns = Vec::new();
        if !admission.excludes_any() {
            return Ok(turns);
        }
        let sql =
            "SELECT c.session, c.turn, c.result_turn, c.name, m.text, coalesce(s.folder, s.cwd)
                   FROM tool_calls c JOIN sessions s ON s.num = c.session
                   JOIN checked_messages m ON m.session = c.session AND m.turn = c.turn AND m.intact";
        self.0.each(sql, [], |row| {
            let (session, turn, result, name, input, cwd): (_, _, Option<u32>, String, String, _) =
                row.try_into()?;
            if let Some(mut calls) = admission.excluded_calls(cwd)
                && calls.covers(&Message::tool_call(&name, None, input))?
            {
                turns.extend([turn].into_iter().chain(result).map(|turn| (session, turn)));
            }
            Ok::<_, Error>(())
        })?;
        turns.sort_unstable();
        let mut saved = Vec::new();
        for covered in turns.chunk_by(|a, b| a.0 == b.0) {
            saved.extend(self.saved_results(covered)?);
        }
        turns.extend(saved);
        turns.sort_unstable();
        turns.dedup();
        Ok(turns)
    }

    /// The turns that hold the rest of what these turns of one session are previews of: their
    /// attachments, and the calls that read those.
    fn saved_results(&self, previews: &[(SessionNum, u32)]) -> Result<Vec<(SessionNum, u32)>> {
        let (session, mut files) = (previews[0].0, SavedResults::default());
        let sql = "SELECT turn, strand FROM messages WHERE session = ? AND role = 'tool-result' AND strand != ''";
        let mut saved: Vec<(u32, String)> =
            self.0.rows(sql, [session], |row| Ok(row.try_into()?))?;
        saved.retain(|(_, strand)| Attachment::name_in(strand).is_some());
        let mut texts = Vec::new();
        for (_, turn) in previews {
            texts.extend(self.0.messages(Access::ALL).stored_text(session, *turn)?);
        }
        saved.retain(|(_, strand)| texts.iter().any(|text| Attachment::is_named_in(strand, text)));
        let mut turns: Vec<_> = saved.into_iter().map(|(turn, _)| turn).collect();
        texts.iter().for_each(|text| files.learn(text));
        let sql = "SELECT turn, result_turn FROM tool_calls JOIN messages USING (session, turn)
                   WHERE session = ? AND instr(text, ?)";
        for name in &files.0 {
            for (call, result) in
                rows::<(u32, Option<u32>)>(&self.0.connection, sql, (session, name))?
            {
                turns.extend([call].into_iter().chain(result));
            }
        }
        Ok(turns.into_iter().map(|turn| (session, turn)).collect())
    }

    /// Whether a source is an attachment that is withheld.
    fn is_withheld(&self, source: &Provenance) -> Result<bool> {
        let sql = "SELECT 1 FROM messages WHERE withheld AND strand = ? AND session = (SELECT num FROM sessions WHERE id = ?)";
        Ok(source.format == Attachment::FORMAT
            && self.0.value::<bool>(sql, (&source.strand, &source.session))?.is_some())
    }
}
