//! Whole sessions on their way to and from other stores, with their turns' numbers and epochs.

use keepwell_model::{
    Billing, Fidelity, HostId, Message, ProjectId, Redactor, Request, Role, SessionId, Time,
    Tokens, ToolUse, named_enum,
};
use rusqlite::{Row, params};

use crate::packed::unpack;
use crate::revisions::read_json;
use crate::usage::identity;
use crate::{Censor, Error, Kept, Packer, Prepared, Result, SessionNum, SourceNum, view};

view! {
    /// The sessions, for sync.
    Copies, copies
}

named_enum! {
    /// How much of a session this store has.
    pub enum Holding as "holding" {
        /// It was archived here.
        Original = "original",
        /// Only its header; the rest is on the remote.
        Header = "header",
        /// It was fetched, and has changed since.
        Stale = "stale",
        /// It was fetched.
        Whole = "whole",
    }
}

/// All that the archive says of a session as a whole.
#[derive(Debug, Clone)]
#[expect(missing_docs, reason = "the fields are those of `Session`")]
pub struct Heading {
    pub id: SessionId,
    pub host: HostId,
    pub project: Option<ProjectId>,
    pub fidelity: Fidelity,
    pub epoch: u32,
    pub turns: u32,
    pub started: Option<Time>,
    pub updated: Option<Time>,
    pub parent: Option<SessionId>,
    pub forked_from: Option<SessionId>,
    pub agent: Option<String>,
    pub branch: Option<String>,
    pub branches: Vec<String>,
    pub cwd: Option<String>,
    pub title: Option<String>,
    pub opening: Option<String>,
    pub teammate: Option<String>,
}

/// A turn, with its place among the epochs.
#[derive(Debug, Clone)]
pub struct PlacedTurn {
    /// Its number.
    pub turn: u32,
    /// Its strand.
    pub strand: String,
    /// The first epoch that has it.
    pub epoch: u32,
    /// The first that no longer does.
    pub replaced_in: Option<u32>,
    /// What it says.
    pub message: Message,
}

/// A call of a tool.
#[derive(Debug, Clone)]
pub struct Call {
    /// The turn of its input.
    pub turn: u32,
    /// The tool.
    pub name: String,
    /// The editor's id of the call.
    pub call_id: Option<String>,
    /// The turn of its output.
    pub result_turn: Option<u32>,
    /// When it was made.
    pub at: Option<Time>,
    /// Whether its output reports a failure.
    pub failed: bool,
}

/// A model request. Its key is the hash that it is stored under, in hexadecimal.
#[derive(Debug, Clone)]
pub struct Charge {
    /// The request.
    pub request: Request,
    /// The source that it was read from.
    pub source: SourceNum,
    /// Whether it counts.
    pub counted: bool,
}

/// The body of a session, as it came from elsewhere.
#[derive(Debug, Clone, Default)]
pub struct Contents {
    /// Its turns, in order.
    pub turns: Vec<PlacedTurn>,
    /// Its calls of tools.
    pub calls: Vec<Call>,
    /// Its requests.
    pub charges: Vec<Charge>,
    /// Its sources in order, each with its frames, unless some did not come whole.
    pub sources: Option<Vec<(Kept, Vec<Vec<u8>>)>>,
}

impl Heading {
    /// Removes secrets from what it quotes of the session.
    pub fn redact(&mut self, redactor: &Redactor) {
        for words in self.title.iter_mut().chain(&mut self.opening) {
            *words = redactor.text(words).into_owned();
        }
    }
}

impl Contents {
    /// Takes out what `censor` finds, of which the machine that sent it may have known nothing.
    pub fn censor(&mut self, censor: Censor<'_>) -> Result<()> {
        let amend = |text: &mut String, json| {
            if let Some(new) = censor.apply(text, json) {
                *text = new;
            }
        };
        self.turns.iter_mut().for_each(|turn| amend(&mut turn.message.text, false));
        let mut packer = Packer::default();
        for (kept, frames) in self.sources.iter_mut().flatten() {
            amend(&mut kept.provenance.seed, true);
            amend(&mut kept.position.state, true);
            let json = (censor.is_json)(&kept.provenance.format);
            for frame in frames {
                if let Some(text) = unpack(frame).ok().and_then(|text| censor.apply(&text, json)) {
                    *frame = packer.chunk(&text)?.frame;
                }
            }
        }
        Ok(())
    }
}

impl Copies<'_> {
    /// A session's heading, and a number that rises whenever anything of the session changes.
    pub fn heading(&self, session: SessionNum) -> Result<Option<(Heading, i64)>> {
        let sql = "
            SELECT s.id, h.id, project, fidelity, epoch, last_turn, started, updated, parent, forked_from, agent, branch,
                   (SELECT json_group_array(name) FROM branches WHERE session = s.num), cwd, title, opening,
                   s.teammate, version
            FROM sessions s JOIN hosts h ON h.num = s.host WHERE s.num = ?";
        self.0.row(sql, [session], |row| {
            let heading = Heading {
                id: row.get(0)?,
                host: row.get(1)?,
                project: row.get(2)?,
                fidelity: row.get(3)?,
                epoch: row.get(4)?,
                turns: row.get(5)?,
                started: row.get(6)?,
                updated: row.get(7)?,
                parent: row.get(8)?,
                forked_from: row.get(9)?,
                agent: row.get(10)?,
                branch: row.get(11)?,
                branches: read_json(row, 12)?,
                cwd: row.get(13)?,
                title: row.get(14)?,
                opening: row.get(15)?,
                teammate: row.get(16)?,
            };
            Ok((heading, row.get(17)?))
        })
    }

    /// Calls `visit` for every turn of every epoch, in order.
    pub fn each_turn<E: From<Error>>(
        &self,
        session: SessionNum,
        mut visit: impl FnMut(PlacedTurn) -> Result<(), E>,
    ) -> Result<(), E> {
        let sql =
            "SELECT turn, strand, epoch, replaced_in, role, at, model, tool, failed, text, packed
                   FROM messages WHERE session = ? ORDER BY turn";
        self.0.each(sql, [session], |row| visit(read_turn(row)?))
    }

    /// A session's calls of tools.
    pub fn calls(&self, session: SessionNum) -> Result<Vec<Call>> {
        let sql =
            "SELECT turn, name, call_id, result_turn, at, failed FROM tool_calls WHERE session = ?";
        self.0.rows(sql, [session], |row| {
            let (turn, name, call_id, result_turn, at, failed) = row.try_into()?;
            Ok(Call { turn, name, call_id, result_turn, at, failed })
        })
    }

    /// A session's requests.
    pub fn charges(&self, session: SessionNum) -> Result<Vec<Charge>> {
        let sql = "SELECT lower(hex(id)), claim, at, model, input, output, cache_read, cache_write, cache_write_1h,
                          reasoning, tier, region, web_searches, summed, reported_usd, source, counted
                   FROM usage WHERE session = ?";
        self.0.rows(sql, [session], |row| {
            let request = Request {
                key: row.get(0)?,
                claim: row.get(1)?,
                at: row.get(2)?,
                model: row.get(3)?,
                tokens: Tokens {
                    input: row.get(4)?,
                    output: row.get(5)?,
                    cache_read: row.get(6)?,
                    cache_write: row.get(7)?,
                    cache_write_1h: row.get(8)?,
                    reasoning: row.get(9)?,
                },
                billing: Billing {
                    tier: row.get(10)?,
                    region: row.get(11)?,
                    web_searches: row.get(12)?,
                    summed: row.get(13)?,
                },
                reported_usd: row.get(14)?,
            };
            Ok(Charge { request, source: row.get(15)?, counted: row.get(16)? })
        })
    }

    /// Calls `visit` with each stretch of a source, in order, as a zstd frame that stands alone.
    pub fn each_frame<E: From<Error>>(
        &self,
        source: SourceNum,
        mut visit: impl FnMut(Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut packer = Packer::default();
        self.0.sources().text(source, |text| visit(packer.chunk(&text)?.frame))
    }

    /// Takes in the heading of a session from elsewhere, and says whether it did.
    ///
    /// A session that was archived here stays as it is, and so does another person's of that id,
    /// unless this one is the user's own.
    pub fn announce(&self, heading: &Heading) -> Result<bool> {
        self.0.write(|| {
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
                 ON CONFLICT DO UPDATE SET copy = iif(copy = 'header', copy, 'stale')",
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
        let sql = "DELETE FROM sessions WHERE id = ? AND iif(?, copy = 'header' AND teammate IS NULL, teammate IS NOT NULL)
                   RETURNING copy";
        match self.0.column(sql, (session, own))?[..] {
            [] | [Holding::Header] => Ok(()),
            _ => self.0.renew_generation(),
        }
    }

    /// Stores the body of a session whose heading is here, and says whether it did.
    ///
    /// A session that was archived here is only ever added to: a body that disagrees is refused.
    pub fn fill(&self, heading: &Heading, contents: Contents) -> Result<bool> {
        let Contents { turns, calls, charges, sources } = contents;
        let mut packer = Packer::default();
        let mut prepared = Vec::new();
        for mut turn in turns {
            let message = std::mem::replace(&mut turn.message, Message::new(Role::User, ""));
            prepared.push((turn, packer.prepare(message)?));
        }
        self.0.write(|| {
            let held = self.held(&heading.id)?.filter(|(.., holder)| *holder == heading.teammate);
            let Some((session, holding, _)) = held else { return Ok(false) };
            for (turn, new) in &prepared {
                let sql = "SELECT 1 FROM messages WHERE session = ? AND turn = ? AND digest != ?";
                if self.0.value::<bool>(sql, (session, turn.turn, new.digest))?.is_some() {
                    if holding == Holding::Original {
                        return Ok(false);
                    }
                    // Words were purged from it, or another machine's copy has taken its place.
                    self.0.execute("DELETE FROM touches WHERE session = ?", [session])?;
                    self.0.renew_generation()?;
                    break;
                }
            }
            prepared.iter().try_for_each(|(turn, new)| self.put_turn(session, turn, new))?;
            calls.into_iter().try_for_each(|call| self.put_call(session, call))?;
            let sources = sources.map(|it| self.put_sources(session, it)).transpose()?;
            self.0.execute("DELETE FROM usage WHERE session = ?", [session])?;
            for charge in &charges {
                let source = sources.iter().flatten().find(|(theirs, _)| *theirs == charge.source);
                self.put_charge(session, source.map(|it| it.1).unwrap_or_default(), charge)?;
            }
            self.describe(heading)?;
            let bytes = |prose: bool| -> usize {
                let is_prose = |role| matches!(role, Role::User | Role::Assistant | Role::Summary);
                let messages = prepared.iter().map(|(_, new)| &new.message);
                messages.filter(|it| is_prose(it.role) == prose).map(|it| it.text.len()).sum()
            };
            self.0.execute(
                "UPDATE sessions SET prose_bytes = ?, tool_bytes = ?, copy = iif(copy = 'original', copy, 'whole'),
                     last_turn = max(last_turn, (SELECT coalesce(max(turn), 0) FROM messages WHERE session = sessions.num))
                 WHERE num = ?",
                params![bytes(true), bytes(false), session],
            )?;
            Ok(true)
        })
    }

    /// Makes a session from elsewhere this store's own, now that its editor's file is here too.
    pub(crate) fn take_over(&self, session: &SessionId) -> Result<()> {
        self.0.execute(
            "UPDATE sessions SET copy = 'original', teammate = NULL,
                 host = iif(copy = 'header' OR teammate IS NOT NULL, ?2, host),
                 fidelity = iif(copy = 'header', 'annotation', fidelity),
                 (last_turn, epoch) = (SELECT coalesce(max(turn), 0), max(1, coalesce(max(epoch), 1))
                                       FROM messages WHERE session = sessions.num)
             WHERE id = ?1 AND copy != 'original'",
            (session, self.0.host_num),
        )?;
        Ok(())
    }

    fn held(&self, session: &SessionId) -> Result<Option<(SessionNum, Holding, Option<String>)>> {
        let sql = "SELECT num, copy, teammate FROM sessions WHERE id = ?";
        self.0.row(sql, [session], |row| Ok(row.try_into()?))
    }

    fn describe(&self, heading: &Heading) -> Result<()> {
        let register = |id: &ProjectId| self.0.projects().register(id, id.last_part());
        let project = heading.project.as_ref().map(register).transpose()?;
        let Heading { id, fidelity, epoch, turns, started, updated, parent, forked_from, .. } =
            heading;
        let Heading { agent, branch, cwd, title, opening, .. } = heading;
        self.0.execute(
            "UPDATE sessions SET (project, fidelity, epoch, last_turn, started, updated, parent, forked_from,
                                  agent, branch, cwd, title, opening) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
             WHERE id = ?",
            params![project, fidelity, epoch, turns, started, updated, parent, forked_from, agent, branch, cwd, title, opening, id],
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
        sources: Vec<(Kept, Vec<Vec<u8>>)>,
    ) -> Result<Vec<(SourceNum, SourceNum)>> {
        self.0.execute("DELETE FROM sources WHERE session = ?", [session])?;
        let mut numbers = Vec::new();
        for (kept, frames) in sources {
            let num = self.0.sources().add(session, &kept.provenance)?;
            let frames: Vec<_> =
                frames.into_iter().map(|frame| crate::Chunk { frame, primed: false }).collect();
            self.0.sources().keep(num, &frames, None)?;
            self.0.sources().advance(num, &kept.position, kept.turn)?;
            self.0.execute("UPDATE sources SET aside = ? WHERE num = ?", (kept.aside, num))?;
            numbers.push((kept.num, num));
        }
        Ok(numbers)
    }

    /// Stores a request, unless another session has it with an earlier claim.
    fn put_charge(&self, session: SessionNum, source: SourceNum, charge: &Charge) -> Result<()> {
        let Request { key, claim, at, model, tokens, billing, reported_usd } = &charge.request;
        self.0.execute("DELETE FROM usage WHERE id = unhex(?) AND claim > ?", (key, claim))?;
        self.0.execute(
            "INSERT OR IGNORE INTO usage (id, session, source, host, claim, counted, at, model, input, output, cache_read,
                 cache_write, cache_write_1h, reasoning, tier, region, web_searches, summed, reported_usd)
             SELECT unhex(?), num, ?, host, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ? FROM sessions WHERE num = ?",
            params![
                key, source, claim, charge.counted, at, model, tokens.input, tokens.output, tokens.cache_read,
                tokens.cache_write, tokens.cache_write_1h, tokens.reasoning, billing.tier, billing.region,
                billing.web_searches, billing.summed, reported_usd, session,
            ],
        )?;
        Ok(())
    }
}

fn read_turn(row: &Row<'_>) -> Result<PlacedTurn> {
    let role = row.get(4)?;
    let text = row.get_ref(10)?.as_blob().map_or_else(|_| Ok(row.get(9)?), unpack)?;
    let tool = ToolUse { name: row.get(7)?, call_id: None, failed: row.get(8)? };
    let tool = matches!(role, Role::ToolCall | Role::ToolResult).then_some(tool);
    Ok(PlacedTurn {
        turn: row.get(0)?,
        strand: row.get(1)?,
        epoch: row.get(2)?,
        replaced_in: row.get(3)?,
        message: Message { role, text, at: row.get(5)?, model: row.get(6)?, tool },
    })
}
