//! Sending sessions: only the rows that the remote lacks, a batch at a time, then their headers.

use std::collections::HashMap;

use jiff::tz::TimeZone;
use keepwell_model::{ProjectId, Request, SessionId, Time};
use keepwell_remotes::rows::{
    ChunkRow, Head, MessageRow, SourceRow, ToolCallRow, UsageRow, Within,
};
use keepwell_remotes::{BATCH_BYTES, Filter, PART_BYTES, Remote, Row, Table, Typed};
use keepwell_store::{
    Access, Call, Charge, Heading, Line, PlacedTurn, SessionNum, StoredSource, UnsentSession,
};
use keepwell_workspace::{Stage, Workspace};

use crate::link::{Link, PAGE, TURNS_AT_ONCE, about, row_id, runs};
use crate::{Error, Result, shapes};

/// The most text in one row. Every backend's text index takes this much whole.
const TEXT_BYTES: usize = 64 * 1024;

/// The lengths of prompt above which some provider raises its rates.
const BANDS: [u64; 7] = [32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000];

impl Link<'_> {
    pub(crate) fn push_sessions(&mut self, sessions: &[UnsentSession]) -> Result<()> {
        let mut done = 0;
        for run in runs(sessions, TURNS_AT_ONCE, |session| session.turns as usize) {
            self.advance(Stage::Sending, done, sessions.len());
            self.push_run(run)?;
            done += run.len();
        }
        Ok(())
    }

    /// Those that may take the place of the remote's copies. The others are named.
    fn undamaged(&mut self, sessions: &[UnsentSession]) -> Result<Vec<UnsentSession>> {
        let (integrity, mut sound) = (self.workspace.store().integrity(), Vec::new());
        for session in sessions {
            let Head { author, id, .. } = self.head(session.id.as_str(), None);
            // The remote's copy may have what is lost here, unless it has just been erased.
            let is_poorer = !session.censored
                && integrity.has_losses(session.num)?
                && self.ledger.has(Table::Sessions.as_str(), &author, &id)?;
            if is_poorer || !integrity.of_session(session.num, &session.id)?.is_empty() {
                self.report
                    .skipped
                    .push(format!("{}: it is damaged; run `keepwell doctor`", session.id));
            } else {
                sound.push(session.clone());
            }
        }
        Ok(sound)
    }

    fn push_run(&mut self, sessions: &[UnsentSession]) -> Result<()> {
        let (workspace, store) = (self.workspace, self.workspace.store());
        // A database may keep a row that is merely overwritten.
        let censored = sessions.iter().filter(|session| session.censored);
        let censored: Vec<_> = censored.map(|session| session.id.clone()).collect();
        if !censored.is_empty() {
            self.erase_sessions(&censored)?;
        }

        let sessions = &self.undamaged(sessions)?;
        if sessions.is_empty() {
            return Ok(());
        }
        let (head, zone) = (self.head("", None), workspace.zone());
        let theirs =
            self.me.own().any("session", self.on_remote(sessions.iter().map(|it| &it.id))?);
        let mut outbox = Outbox::open(self.remote, theirs)?;
        let (mut headers, mut versions) = (Vec::new(), Vec::new());
        for session in sessions {
            store.read(|| {
                let Some((heading, version)) = store.copies(&self.access).heading(session.num)?
                else {
                    return Ok(());
                };
                let mut body = Body::of(workspace, &self.access, &heading, &head, &mut outbox)?;
                body.write(workspace, session.num, &zone)?;
                let line = Line { turns: heading.turns, ..about(&heading.id) };
                let Body { head, within, fingerprint, .. } = body;
                let row = shapes::session_row(head, within, heading.clone(), fingerprint);
                headers.push((row.into_row(), line));
                versions.push(version);
                Ok::<_, Error>(())
            })?;
        }
        outbox.finish()?;

        let lines = self.send(Table::Sessions, headers)?;
        self.report.sent.sessions += lines.len();
        let mark = |(line, version)| self.ledger.mark_sent(Table::Sessions.as_str(), line, version);
        Ok(store.write(|| lines.iter().zip(versions).try_for_each(mark))?)
    }
}

/// Makes some rows of a remote equal to those that it is given.
struct Outbox<'a> {
    remote: &'a mut dyn Remote,
    filter: Filter,
    trays: HashMap<Table, Tray>,
}

#[derive(Default)]
struct Tray {
    /// The hash of each row that the remote has, until it is given.
    unmatched: HashMap<String, i64>,
    rows: Vec<Row>,
    bytes: usize,
}

impl<'a> Outbox<'a> {
    fn open(remote: &'a mut dyn Remote, filter: Filter) -> Result<Self> {
        let mut trays = HashMap::new();
        for &table in Table::BODIES {
            let entries = remote.list(table, &filter)?.into_iter();
            let unmatched = entries.map(|entry| (entry.id, entry.hash)).collect();
            trays.insert(table, Tray { unmatched, ..Tray::default() });
        }
        Ok(Self { remote, filter, trays })
    }

    /// Sends a row in due course, unless the remote has it, and gives its hash.
    fn add<R: Typed>(&mut self, row: R) -> Result<i64> {
        let (row, tray) = (row.into_row(), self.trays.entry(R::TABLE).or_default());
        let hash = row.entry().hash;
        if tray.unmatched.remove(row.id()) != Some(hash) {
            tray.bytes += row.size();
            tray.rows.push(row);
        }
        if tray.bytes >= BATCH_BYTES {
            self.remote.put(R::TABLE, &std::mem::take(&mut tray.rows))?;
            tray.bytes = 0;
        }
        Ok(hash)
    }

    /// Sends the rest, and erases what was not given.
    fn finish(mut self) -> Result<()> {
        for &table in Table::BODIES {
            let Tray { unmatched, rows, .. } = self.trays.remove(&table).unwrap_or_default();
            if !rows.is_empty() {
                self.remote.put(table, &rows)?;
            }
            for ids in Vec::from_iter(unmatched.into_keys()).chunks(PAGE) {
                self.remote.erase(table, &self.filter.clone().any("id", ids.to_vec()))?;
            }
        }
        Ok(())
    }
}

/// One session while its rows are made.
struct Body<'a, 'r> {
    outbox: &'a mut Outbox<'r>,
    access: &'a Access,
    heading: &'a Heading,
    /// That of its header, whose id opens those of the rest.
    head: Head,
    within: Within,
    /// The sum of the hashes so far.
    fingerprint: i64,
}

impl<'a, 'r> Body<'a, 'r> {
    fn of(
        workspace: &Workspace,
        access: &'a Access,
        heading: &'a Heading,
        own: &Head,
        outbox: &'a mut Outbox<'r>,
    ) -> Result<Self> {
        let name = workspace.store().aliases().on_remotes(&heading.id)?;
        let head = Head {
            id: row_id(&own.person, name.as_str()),
            project: heading.project.as_ref().map(ProjectId::to_string),
            host: heading.host.to_string(),
            at: heading.started,
            ..own.clone()
        };
        let within = Within {
            session: name.to_string(),
            root: root(workspace, heading)?.origin().to_string(),
            editor: heading.id.editor().into(),
        };
        Ok(Self { outbox, access, heading, head, within, fingerprint: 0 })
    }

    fn write(&mut self, workspace: &Workspace, session: SessionNum, zone: &TimeZone) -> Result<()> {
        let (copies, sources) =
            (workspace.store().copies(self.access), workspace.store().sources(self.access));
        copies.each_turn(session, |turn| self.turn(turn))?;
        copies.calls(session)?.into_iter().try_for_each(|call| self.call(call))?;
        let sources = sources.of(&self.heading.id)?;
        for charge in copies.charges(session)? {
            let source = (0..).zip(&sources).find(|(_, kept)| kept.num == charge.source);
            self.charge(charge, source.map_or(0, |(place, _)| place), zone)?;
        }
        (0..).zip(sources).try_for_each(|(place, kept)| self.source(workspace, place, kept))
    }

    /// The columns that a row opens with. It has the session's time unless it has its own.
    fn place(&self, name: String, at: Option<Time>) -> (Head, Within) {
        let id = format!("{}-{name}", &self.head.id[..20]);
        (Head { id, at: at.or(self.head.at), ..self.head.clone() }, self.within.clone())
    }

    fn add(&mut self, row: impl Typed) -> Result<i64> {
        let hash = self.outbox.add(row)?;
        self.fingerprint = self.fingerprint.wrapping_add(hash);
        Ok(hash)
    }

    fn turn(&mut self, placed: PlacedTurn) -> Result<()> {
        let PlacedTurn { turn, strand, epoch, replaced_in, message } = placed;
        for (part, text) in (0..).zip(parts(&message.text)) {
            let (head, within) = self.place(format!("{turn}-{part}"), message.at);
            self.add(MessageRow {
                head,
                within,
                turn,
                part,
                strand: strand.clone(),
                epoch,
                replaced_in,
                role: message.role.to_string(),
                timed: message.at.is_some(),
                model: message.model.clone(),
                tool: message.tool_name().map(Into::into),
                failed: message.tool.as_ref().is_some_and(|tool| tool.failed),
                text: text.into(),
            })?;
        }
        Ok(())
    }

    fn call(&mut self, Call { turn, name, call_id, result_turn, at, failed }: Call) -> Result<()> {
        let (head, within) = self.place(turn.to_string(), at);
        self.add(ToolCallRow { head, within, turn, name, call_id, result_turn, failed }).map(drop)
    }

    fn charge(&mut self, charge: Charge, source: u32, zone: &TimeZone) -> Result<()> {
        let Request { key, claim, at, model, tokens, billing, reported_usd, .. } = charge.request;
        let (head, within) = self.place(String::new(), at.or(self.heading.updated));
        let band = BANDS.into_iter().rfind(|length| !billing.summed && tokens.prompt() > *length);
        let row = UsageRow {
            day: head.at.map(|at| at.local(zone).date().to_string()),
            // A request has one row, whichever of the sessions that repeat it is sent last.
            head: Head { id: row_id(&head.person, &key), ..head },
            within,
            request: key,
            source,
            claim,
            counted: charge.counted,
            timed: at.is_some(),
            model,
            input: tokens.input.cast_signed(),
            output: tokens.output.cast_signed(),
            cache_read: tokens.cache_read.cast_signed(),
            cache_write: tokens.cache_write.cast_signed(),
            cache_write_1h: tokens.cache_write_1h.cast_signed(),
            reasoning: tokens.reasoning.cast_signed(),
            band: band.unwrap_or(0).cast_signed(),
            tier: billing.tier,
            region: billing.region,
            web_searches: billing.web_searches,
            summed: billing.summed,
            reported_usd,
        };
        self.add(row).map(drop)
    }

    fn source(&mut self, workspace: &Workspace, source: u32, kept: StoredSource) -> Result<()> {
        let (access, StoredSource { provenance, position, turn, aside, .. }) =
            (self.access, kept.clone());
        let (mut chunk, mut seal) = (0, 0_i64);
        let mut add = |data: Vec<u8>| {
            for (part, data) in (0..).zip(data.chunks(PART_BYTES)) {
                let (head, within) = self.place(format!("{source}-{chunk}-{part}"), None);
                let row = ChunkRow { head, within, source, chunk, part, data: data.into() };
                seal = seal.wrapping_add(self.add(row)?);
            }
            chunk += 1;
            Ok::<_, Error>(())
        };
        add(serde_json::json!([provenance.seed, position.state]).to_string().into())?;
        workspace.store().withholding().frames(&kept, access, workspace.admission(), add)?;

        let (head, within) = self.place(source.to_string(), None);
        let row = SourceRow {
            head,
            within,
            source,
            strand: provenance.strand,
            fidelity: provenance.fidelity.to_string(),
            format: provenance.format,
            version: provenance.version,
            path: provenance.path,
            bytes: position.bytes.cast_signed(),
            checksum: position.hash.cast_signed(),
            lines: position.lines.cast_signed(),
            turn,
            aside,
            seal,
        };
        self.add(row).map(drop)
    }
}

/// The session that a subagent worked for, through any number of others; else its own id.
fn root(workspace: &Workspace, heading: &Heading) -> Result<SessionId> {
    let (mut line, mut parent) = (vec![heading.id.clone()], heading.parent.clone());
    while let Some(id) = parent.take().filter(|id| !line.contains(id)) {
        parent =
            workspace.store().sessions(Access::ALL).get(&id)?.and_then(|session| session.parent);
        line.push(id);
    }
    Ok(line.swap_remove(line.len() - 1))
}

/// Cuts text into parts that fit a row, between words where it can. Empty text is one part.
fn parts(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        if text.len() <= TEXT_BYTES {
            return Some(text);
        }
        let most = text.floor_char_boundary(TEXT_BYTES);
        let space = text[..most].rfind([' ', '\n']).filter(|space| *space > most / 2);
        let (part, more) = text.split_at(space.unwrap_or(most));
        rest = Some(more);
        Some(part)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_is_cut_between_words_or_characters_and_joins_again() {
        for text in [String::new(), "kestrel ".repeat(30_000), "é".repeat(100_001)] {
            let parts: Vec<_> = parts(&text).collect();
            assert_eq!(parts.concat(), text);
            assert!(!parts.is_empty() && parts.iter().all(|part| part.len() <= TEXT_BYTES));
            let whole_words = parts.iter().map(|part| part.matches("kestrel").count());
            assert_eq!(whole_words.sum::<usize>(), text.matches("kestrel").count());
        }
    }
}
