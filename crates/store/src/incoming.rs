//! Storing the sessions that come from other stores.

use keepwell_model::{Message, Request, Role, SessionId, ToolUse};
use rusqlite::params;

use crate::macros::view;
use crate::packed::{Chunk, Prepared};
use crate::placing;
use crate::usage::{identity, limits_json};
use crate::{
    Access, Admitted, Call, Charge, Contents, Frontier, Heading, Holding, Packer, PlacedTurn,
    Result, SessionNum, SourceNum, StoredSource,
};

view! {
    /// The sessions of other stores, for writing.
    Incoming, incoming
}

/// How much of a session some contents are.
#[derive(Debug, Clone, Copy, Default)]
pub enum Extent {
    /// All of it.
    #[default]
    Whole,
    /// Its conversation, or more of that.
    Conversation(Conversation),
}

/// What a store has of a conversation before more is fetched.
#[derive(Debug, Clone, Copy, Default)]
pub struct Conversation {
    /// What the remote's copy keeps for as long as it only grows, if its sender says.
    pub edition: Option<i64>,
    /// Where it ends.
    pub frontier: Frontier,
}

impl Incoming<'_> {
    /// Takes in the heading of a session from elsewhere, and says whether it did.
    ///
    /// A session that was archived here stays as it is, and so does another person's of that id,
    /// unless this one is the user's own.
    pub fn announce(&self, heading: &Admitted<Heading>) -> Result<bool> {
        self.0.write(|| {
            if self.0.aliases().is_former(&heading.id)? {
                return Ok(false);
            }
            self.0.aliases().follow_rename(heading)?;
            match self.held(&heading.id)? {
                Some((_, Holding::Original, _)) => return Ok(false),
                Some((_, _, holder)) if holder == heading.teammate => {}
                Some(_) if heading.teammate.is_some() => return Ok(false),
                Some(_) => self.withdraw(&heading.id, false)?,
                None => {}
            }
            self.0.execute("INSERT OR IGNORE INTO hosts (id) VALUES (?)", [heading.host])?;
            self.0.execute(
                "INSERT INTO sessions (id, host, editor, fidelity, teammate, copy)
                 VALUES (?, (SELECT num FROM hosts WHERE id = ?), ?, ?, ?, 'header')
                 ON CONFLICT DO UPDATE SET copy = iif(copy IN ('header', 'conversation'), copy, 'stale')",
                params![
                    heading.id,
                    heading.host,
                    heading.id.editor(),
                    heading.fidelity,
                    heading.teammate
                ],
            )?;
            self.describe(heading).map(|()| true)
        })
    }

    /// Drops a session that is no longer on the remote, if all that was here of it came from
    /// there: a teammate's, or the header of one of the user's `own`.
    pub fn withdraw(&self, session: &SessionId, own: bool) -> Result<()> {
        let sql = "DELETE FROM sessions WHERE id = ? AND iif(?, copy = 'header' AND teammate IS NULL, teammate IS NOT NULL)";
        // Even a header quotes a prompt.
        if self.0.execute(sql, (session, own))? > 0 && !own {
            self.0.erasure().note_withdrawal()?;
        }
        Ok(())
    }

    /// What is here of a session that is held as a conversation.
    pub fn conversation(&self, session: &SessionId) -> Result<Option<Conversation>> {
        let sql =
            "SELECT edition, (SELECT coalesce(max(turn), 0) FROM messages WHERE session = s.num),
                          (SELECT max(at) FROM usage WHERE session = s.num)
                   FROM sessions s WHERE id = ? AND copy = 'conversation'";
        self.0.row(sql, [session], |row| {
            let (edition, turn, request) = row.try_into()?;
            Ok(Conversation {
                edition,
                frontier: Frontier { turn, request, ..Frontier::default() },
            })
        })
    }

    /// The numbers of the tools' outputs that are here of a session.
    pub fn outputs(&self, session: &SessionId) -> Result<Vec<u32>> {
        let sql = "SELECT turn FROM messages
                   WHERE session = (SELECT num FROM sessions WHERE id = ?) AND role = 'tool-result'";
        self.0.column(sql, [session])
    }

    /// Leaves only the header of a conversation, whose gaps no file could be lined up against.
    pub(crate) fn drop_conversation(&self, session: &SessionId) -> Result<()> {
        let Some((num, Holding::Conversation, _)) = self.held(session)? else { return Ok(()) };
        for table in ["messages", "tool_calls", "touches", "usage"] {
            self.0.execute(&format!("DELETE FROM {table} WHERE session = ?"), [num])?;
        }
        let sql =
            "UPDATE sessions SET copy = 'header', prose_bytes = 0, tool_bytes = 0 WHERE num = ?";
        self.0.execute(sql, [num])?;
        self.0.renew_generation()
    }

    /// Stores the body of a session whose heading is here, and says whether it did.
    ///
    /// A session that was archived here is only ever added to: a body that disagrees is refused.
    pub fn fill(
        &self,
        heading: &Admitted<Heading>,
        contents: Admitted<Contents>,
        extent: Extent,
    ) -> Result<bool> {
        let Contents { turns, calls, charges, sources } = contents.into_inner();
        let placed = placing::read(&heading.id, &turns, sources.as_deref().unwrap_or_default());
        let mut packer = Packer::default();
        let mut prepared = Vec::new();
        for mut turn in turns {
            let message = std::mem::replace(&mut turn.message, Message::new(Role::User, ""));
            prepared.push((turn, packer.prepare(message)?));
        }
        self.0.write(|| {
            let held = self.held(&heading.id)?.filter(|(.., holder)| *holder == heading.teammate);
            let Some((session, holding, _)) = held else { return Ok(false) };
            let (copy, Conversation { edition, frontier: after }) = match (extent, holding) {
                (Extent::Whole, Holding::Original) => (holding, Conversation::default()),
                (Extent::Whole, _) => (Holding::Whole, Conversation::default()),
                (Extent::Conversation(it), Holding::Header | Holding::Conversation) => (Holding::Conversation, it),
                (Extent::Conversation(_), _) => return Ok(false),
            };
            for (turn, new) in &prepared {
                let sql = "SELECT 1 FROM messages WHERE session = ? AND turn = ? AND digest != ?";
                if self.0.value::<bool>(sql, (session, turn.turn, new.digest))?.is_some() {
                    if holding == Holding::Original {
                        return Ok(false);
                    }
                    // Words were purged from it, or another machine's copy has taken its place.
                    let sql = "DELETE FROM touches WHERE session = ? AND turn > ?";
                    self.0.execute(sql, (session, after.turn))?;
                    match heading.teammate {
                        Some(_) => self.0.erasure().note_withdrawal()?,
                        None => self.0.renew_generation()?,
                    }
                    break;
                }
            }
            prepared.iter().try_for_each(|(turn, new)| self.put_turn(session, turn, new))?;
            calls.into_iter().try_for_each(|call| self.put_call(session, call))?;
            let sources = sources.map(|it| self.put_sources(session, it)).transpose()?;
            self.describe(heading)?;
            let sql = format!("DELETE FROM usage WHERE session = ?1 AND {}", after.later_requests());
            self.0.execute(&sql, (session, after.request))?;
            for charge in &charges {
                let source = sources.iter().flatten().find(|(theirs, _)| *theirs == charge.source);
                self.put_charge(session, source.map(|it| it.1).unwrap_or_default(), charge)?;
            }
            placing::apply(self.0, session, &placed)?;
            self.0.usage(Access::ALL).sum_tool_calls(session)?;
            let bytes = |prose: bool| -> usize {
                let is_prose = |role| matches!(role, Role::User | Role::Assistant | Role::Summary);
                let beyond = prepared.iter().filter(|(place, _)| place.turn > after.turn);
                let messages = beyond.map(|(_, new)| &new.message);
                messages.filter(|it| is_prose(it.role) == prose).map(|it| it.text.len()).sum()
            };
            self.0.execute(
                "UPDATE sessions SET prose_bytes = iif(?1, prose_bytes, 0) + ?2, tool_bytes = iif(?1, tool_bytes, 0) + ?3,
                     copy = ?4, edition = ?5,
                     last_turn = max(last_turn, (SELECT coalesce(max(turn), 0) FROM messages WHERE session = sessions.num))
                 WHERE num = ?6",
                params![after.turn > 0, bytes(true), bytes(false), copy, edition, session],
            )?;
            Ok(true)
        })
    }

    /// Has the next push put this store's copy of a session in the place of the remote's.
    pub fn resend(&self, session: &SessionId) -> Result<()> {
        let Some((num, ..)) = self.held(session)? else { return Ok(()) };
        self.0.execute(crate::erasure::CENSORED, [num]).map(drop)
    }

    fn held(&self, session: &SessionId) -> Result<Option<(SessionNum, Holding, Option<String>)>> {
        let sql = "SELECT num, copy, teammate FROM sessions WHERE id = ?";
        self.0.row(sql, [session], |row| Ok(row.try_into()?))
    }

    fn describe(&self, heading: &Heading) -> Result<()> {
        let project =
            heading.project.as_ref().map(|id| self.0.projects().register(id)).transpose()?;
        let Heading { id, fidelity, epoch, turns, started, updated, parent, forked_from, .. } =
            heading;
        let Heading { agent, branch, cwd, title, opening, .. } = heading;
        self.0.execute(
            "UPDATE sessions SET project = iif(checkout IS NULL, ?1, project), filed = ?2,
                 (fidelity, epoch, last_turn, started, updated, parent, forked_from, agent, branch, cwd, title, opening)
                     = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
             WHERE id = ?",
            params![project, heading.project, fidelity, epoch, turns, started, updated, parent, forked_from, agent, branch, cwd, title, opening, id],
        )?;
        for branch in &heading.branches {
            let sql = "INSERT OR IGNORE INTO branches SELECT num, ? FROM sessions WHERE id = ?";
            self.0.execute(sql, (branch, id))?;
        }
        Ok(())
    }

    fn put_turn(&self, session: SessionNum, place: &PlacedTurn, new: &Prepared) -> Result<()> {
        let Prepared { message, digest, packed, touches } = new;
        self.0.execute(
            "INSERT INTO messages (session, turn, host, strand, epoch, replaced_in, role, at, model, tool, failed, digest, text, packed)
             SELECT num, ?2, host, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13 FROM sessions WHERE num = ?1
             ON CONFLICT DO UPDATE SET (strand, epoch, replaced_in, role, at, model, tool, failed, digest, text, packed)
                 = (?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
             WHERE digest != ?11 OR replaced_in IS NOT ?5",
            params![
                session,
                place.turn,
                place.strand,
                place.epoch,
                place.replaced_in,
                message.role,
                message.at,
                message.model,
                message.tool_name(),
                message.tool.as_ref().is_some_and(|tool| tool.failed),
                digest,
                packed.is_none().then_some(&message.text),
                packed.as_ref().map(|frame| &frame.0),
            ],
        )?;
        for touch in touches {
            let insert = "INSERT OR IGNORE INTO touches VALUES (?, ?, ?, ?)";
            self.0.execute(insert, params![session, place.turn, touch.path, touch.changed])?;
        }
        Ok(())
    }

    /// Stores a call, if the turn of its input is here.
    fn put_call(&self, session: SessionNum, call: Call) -> Result<()> {
        let Call { turn, name, call_id, result_turn, failed, .. } = call;
        let input = "SELECT digest FROM messages WHERE session = ? AND turn = ?";
        let Some(digest) = self.0.value(input, (session, turn))? else { return Ok(()) };
        let tool = ToolUse { name: None, call_id, failed };
        self.0.execute(
            "INSERT OR REPLACE INTO tool_calls (session, turn, host, at, replaced, name, call_id, result_turn, identity, failed)
             SELECT session, turn, host, at, replaced_in IS NOT NULL, ?, ?, ?, ?, ? FROM messages WHERE session = ? AND turn = ?",
            params![name, tool.call_id, result_turn, identity(&tool, digest), failed, session, turn],
        )?;
        Ok(())
    }

    /// Replaces a session's sources, and gives the number that each had with the one it now has.
    fn put_sources(
        &self,
        session: SessionNum,
        sources: Vec<(StoredSource, Vec<Vec<u8>>)>,
    ) -> Result<Vec<(SourceNum, SourceNum)>> {
        self.0.execute("DELETE FROM sources WHERE session = ?", [session])?;
        let mut numbers = Vec::new();
        for (kept, frames) in sources {
            let num = self.0.sources(Access::ALL).add(session, &kept.provenance)?;
            let frames: Vec<_> =
                frames.into_iter().map(|frame| Chunk { frame, primed: false }).collect();
            self.0.sources(Access::ALL).keep(num, &frames, None)?;
            self.0.sources(Access::ALL).advance(num, &kept.position, kept.turn)?;
            self.0.execute("UPDATE sources SET aside = ? WHERE num = ?", (kept.aside, num))?;
            numbers.push((kept.num, num));
        }
        Ok(numbers)
    }

    /// Stores a request, unless another session has it with an earlier claim.
    fn put_charge(&self, session: SessionNum, source: SourceNum, charge: &Charge) -> Result<()> {
        let Request {
            key, claim, at, model, tokens, billing, reported_usd, branch, limits, ..
        } = &charge.request;
        self.0.execute("DELETE FROM usage WHERE id = unhex(?) AND claim > ?", (key, claim))?;
        self.0.execute(
            "INSERT OR IGNORE INTO usage (id, session, source, host, claim, counted, at, model, input, output, cache_read,
                 cache_write, cache_write_1h, reasoning, tier, region, web_searches, summed, reported_usd, branch, limits)
             SELECT unhex(?), num, ?, host, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, coalesce(?, branch), ?
             FROM sessions WHERE num = ?",
            params![
                key, source, claim, charge.counted, at, model, tokens.input, tokens.output, tokens.cache_read,
                tokens.cache_write, tokens.cache_write_1h, tokens.reasoning, billing.tier, billing.region,
                billing.web_searches, billing.summed, reported_usd, branch, limits_json(limits), session,
            ],
        )?;
        Ok(())
    }
}
