//! Sending sessions: only the rows that the remote lacks, a batch at a time, then their headers.
//!
//! Which those are is found by making every row and comparing hashes. For a session that has only
//! grown since it was sent, it is known without: they lie beyond its [`Frontier`].

use std::collections::HashMap;

use jiff::tz::TimeZone;
use keepwell_model::{ProjectId, Request, SessionId, Time};
use keepwell_remotes::rows::{
    ChunkRow, Head, MessageRow, SourceRow, ToolCallRow, UsageRow, Within,
};
use keepwell_remotes::{BATCH_BYTES, Filter, PART_BYTES, Remote, Row, Table, Typed};
use keepwell_store::{
    Access, Call, Charge, Frontier, Heading, Ledger, Line, PlacedTurn, SessionNum, StoredSource,
    UnsentSession,
};
use keepwell_workspace::{Stage, Workspace};
use serde::{Deserialize, Serialize};

use crate::circumstances::{self, Circumstances};
use crate::link::{Link, PAGE, TURNS_AT_ONCE, about, body_prefix, row_id, runs};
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

    /// Whether a session may take the place of the remote's copy. If not, it is named.
    fn is_sound(&mut self, session: &UnsentSession, after: Frontier) -> Result<bool> {
        let integrity = self.workspace.store().integrity();
        let Head { author, id, .. } = self.head(session.id.as_str(), None);
        // The remote's copy may have what is lost here, unless it has just been erased.
        let is_poorer = !session.censored
            && integrity.has_losses(session.num)?
            && self.ledger.has(Table::Sessions.as_str(), &author, &id)?;
        if is_poorer || !integrity.of_session_after(session.num, &session.id, after)?.is_empty() {
            let problem = format!("{}: it is damaged; run `keepwell doctor`", session.id);
            self.report.skipped.push(problem);
            return Ok(false);
        }
        Ok(true)
    }

    /// Whether the remote's kept sources are still those that were sent. A push that was cut off,
    /// here or on another machine, may have changed them and left the header.
    fn still_has(&mut self, session: &SessionId, sent: &Sent) -> Result<bool> {
        let filter = self.me.own().any("session", self.on_remote([session])?);
        let digests = self.remote.digests(&[Table::Sources, Table::Chunks], &filter)?;
        let sources =
            sent.hashes.sources.iter().flat_map(|it| [it.stretches_sum, it.state, it.row]);
        Ok(sum(digests.iter().map(|digest| digest.sum))
            == sum(sources.chain(sent.hashes.circumstances)))
    }

    fn push_run(&mut self, sessions: &[UnsentSession]) -> Result<()> {
        let (workspace, store) = (self.workspace, self.workspace.store());
        // A database may keep a row that is merely overwritten.
        let censored = sessions.iter().filter(|session| session.censored);
        let censored: Vec<_> = censored.map(|session| session.id.clone()).collect();
        if !censored.is_empty() {
            self.erase_sessions(&censored)?;
        }

        let (access, own) = (self.access.clone(), self.head("", None));
        let sender = Sender { workspace, access: &access, ledger: self.ledger, own };
        let mut sound = Vec::new();
        for session in sessions {
            let sent = match sender.sent(session.num)? {
                Some(sent) if !session.censored && self.still_has(&session.id, &sent)? => {
                    Some(sent)
                }
                _ => None,
            };
            if self.is_sound(session, sent.as_ref().map(|it| it.frontier).unwrap_or_default())? {
                sound.push((session, sent));
            }
        }

        let compared = sound.iter().filter(|(_, sent)| sent.is_none()).map(|(it, _)| &it.id);
        let compared = self.on_remote(compared)?;
        let theirs = (!compared.is_empty()).then(|| self.me.own().any("session", compared));
        let mut outbox = Outbox::open(self.remote, theirs)?;
        let (mut headers, mut notes) = (Vec::new(), Vec::new());
        for (session, sent) in sound {
            if let Some(written) = store.read(|| sender.write(session.num, sent, &mut outbox))? {
                headers.push(written.header);
                notes.push((session.num, written.version, written.hashes));
            }
        }
        outbox.finish()?;

        let lines = self.send(Table::Sessions, headers)?;
        self.report.sent.sessions += lines.len();
        store.write(|| {
            for (line, (session, version, hashes)) in lines.iter().zip(notes) {
                self.ledger.mark_sent(Table::Sessions.as_str(), line, version)?;
                if let Some(hashes) = hashes {
                    let hashes = serde_json::json!(hashes).to_string();
                    self.ledger.note_frontier(session, version, line, &hashes)?;
                }
            }
            Ok(())
        })
    }
}

/// What a remote has of a session that has only grown since.
#[derive(Clone, Default, PartialEq)]
struct Sent {
    frontier: Frontier,
    hashes: Hashes,
}

/// What it takes to go on from a frontier without reading what lies behind it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Hashes {
    /// Of the columns that all its rows share. If they change, so does every row.
    shared: i64,
    edition: Option<i64>,
    sources: Vec<SourceHashes>,
    circumstances: Option<i64>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct SourceHashes {
    stretches: u32,
    stretches_sum: i64,
    /// Of the parser's state.
    state: i64,
    /// Of the source's own row.
    row: i64,
}

fn sum(hashes: impl Iterator<Item = i64>) -> i64 {
    hashes.fold(0, i64::wrapping_add)
}

/// Makes the rows of the user's sessions.
struct Sender<'a> {
    workspace: &'a Workspace,
    access: &'a Access,
    ledger: Ledger<'a>,
    own: Head,
}

/// A session whose body is in the outbox.
struct Written {
    header: (Row, Line),
    version: i64,
    /// Nothing if the next push cannot go on from here.
    hashes: Option<Hashes>,
}

impl Sender<'_> {
    fn sent(&self, session: SessionNum) -> Result<Option<Sent>> {
        let Some((frontier, hashes)) = self.ledger.frontier(session)? else { return Ok(None) };
        let heading = self.workspace.store().copies(self.access).heading(session)?;
        let shared = heading.map(|(heading, _)| self.columns(&heading)).transpose()?.map(hash_of);
        let hashes = serde_json::from_str(&hashes).ok();
        let hashes = hashes.filter(|it: &Hashes| Some(it.shared) == shared);
        Ok(hashes.map(|hashes| Sent { frontier, hashes }))
    }

    /// Puts a session into the outbox, less what was `sent`.
    ///
    /// One that an ingest has rewritten meanwhile waits for the next sync.
    fn write(
        &self,
        session: SessionNum,
        sent: Option<Sent>,
        outbox: &mut Outbox<'_>,
    ) -> Result<Option<Written>> {
        let heading = self.workspace.store().copies(self.access).heading(session)?;
        let Some((heading, version)) = heading else { return Ok(None) };
        if sent.is_some() && sent != self.sent(session)? {
            return Ok(None);
        }
        let (head, within) = self.columns(&heading)?;
        let (sent, access) = (sent.unwrap_or_default(), self.access);
        let mut body = Body {
            outbox,
            access,
            heading: &heading,
            head,
            within,
            sent,
            sum: 0,
            is_resumable: true,
        };
        let sources = body.write(self.workspace, session, &self.workspace.zone())?;
        let circumstances = body.circumstances(self.workspace, session)?;

        let Body { head, within, sent, sum: all, is_resumable, .. } = body;
        let edition = sent.hashes.edition.unwrap_or(all);
        // A session cannot grow but by its sources.
        let fingerprint = shapes::fingerprint(edition, sum(sources.iter().map(|it| it.row)));
        let shared = hash_of((head.clone(), within.clone()));
        let hashes = is_resumable.then_some(Hashes {
            shared,
            edition: Some(edition),
            sources,
            circumstances,
        });
        let line = Line { turns: heading.turns, ..about(&heading.id) };
        let header = shapes::session_row(head, within, heading, fingerprint).into_row();
        Ok(Some(Written { header: (header, line), version, hashes }))
    }

    /// The columns that a session's header opens with.
    fn columns(&self, heading: &Heading) -> Result<(Head, Within)> {
        let name = self.workspace.store().aliases().on_remotes(&heading.id)?;
        let head = Head {
            id: row_id(&self.own.person, name.as_str()),
            project: heading.project.as_ref().map(ProjectId::to_string),
            host: heading.host.to_string(),
            at: heading.started,
            ..self.own.clone()
        };
        let within = Within {
            session: name.to_string(),
            root: root(self.workspace, heading)?.origin().to_string(),
            editor: heading.id.editor().into(),
        };
        Ok((head, within))
    }
}

fn hash_of((head, within): (Head, Within)) -> i64 {
    MessageRow { head, within, ..MessageRow::default() }.into_row().entry().hash
}

/// Sends the rows that it is given, and makes those that pass a filter equal to them.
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
    fn open(remote: &'a mut dyn Remote, filter: Option<Filter>) -> Result<Self> {
        let mut trays = HashMap::new();
        let Some(filter) = filter else { return Ok(Self { remote, filter: Filter::all(), trays }) };
        for &table in Table::BODIES {
            let entries = remote.list(table, &filter)?.into_iter();
            let unmatched = entries.map(|entry| (entry.id, entry.hash)).collect();
            trays.insert(table, Tray { unmatched, ..Tray::default() });
        }
        Ok(Self { remote, filter, trays })
    }

    /// Sends a row in due course, unless the remote has it, and gives its hash.
    ///
    /// `known` is its hash there, if that needs no listing.
    fn add<R: Typed>(&mut self, row: R, known: Option<i64>) -> Result<i64> {
        let (row, tray) = (row.into_row(), self.trays.entry(R::TABLE).or_default());
        let hash = row.entry().hash;
        if tray.unmatched.remove(row.id()).or(known) != Some(hash) {
            tray.bytes += row.size();
            tray.rows.push(row);
        }
        if tray.bytes >= BATCH_BYTES {
            self.remote.stage(R::TABLE, std::mem::take(&mut tray.rows))?;
            tray.bytes = 0;
        }
        Ok(hash)
    }

    /// Sends the rest, and erases what was not given.
    fn finish(mut self) -> Result<()> {
        for &table in Table::BODIES {
            let Tray { unmatched, rows, .. } = self.trays.remove(&table).unwrap_or_default();
            if !rows.is_empty() {
                self.remote.stage(table, rows)?;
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
    sent: Sent,
    /// The sum of the hashes so far.
    sum: i64,
    /// Not if a parser's state takes several rows, of which the next may leave some behind.
    is_resumable: bool,
}

impl Body<'_, '_> {
    fn write(
        &mut self,
        workspace: &Workspace,
        session: SessionNum,
        zone: &TimeZone,
    ) -> Result<Vec<SourceHashes>> {
        let (copies, after) = (workspace.store().copies(self.access), self.sent.frontier);
        copies.each_turn(session, after, |turn| self.turn(turn))?;
        copies.calls(session, after)?.into_iter().try_for_each(|call| self.call(call))?;
        let sources = workspace.store().sources(self.access).of(&self.heading.id)?;
        for charge in copies.charges(session, after)? {
            let source = (0..).zip(&sources).find(|(_, kept)| kept.num == charge.source);
            self.charge(charge, source.map_or(0, |(place, _)| place), zone)?;
        }
        (0..).zip(sources).map(|(place, kept)| self.source(workspace, place, kept)).collect()
    }

    /// Adds the [`Circumstances`] of the requests, if there are any, and gives their hash.
    fn circumstances(&mut self, workspace: &Workspace, session: SessionNum) -> Result<Option<i64>> {
        let (store, known) = (workspace.store(), self.sent.hashes.circumstances);
        if self.heading.branches.len() < 2 && !store.usage(self.access).has_limits(session)? {
            return Ok(None);
        }
        let all = store.copies(self.access).charges(session, Frontier::default())?;
        let Some(told) = Circumstances::of(all, self.heading.branch.as_deref()) else {
            return Ok(None);
        };
        let json = serde_json::json!(told).to_string();
        self.is_resumable &= json.len() <= PART_BYTES;
        self.chunk(circumstances::SOURCE, 0, json.as_bytes(), known).map(Some)
    }

    /// The columns that a row opens with. It has the session's time unless it has its own.
    fn place(&self, name: String, at: Option<Time>) -> (Head, Within) {
        let id = format!("{}-{name}", body_prefix(&self.head.id));
        (Head { id, at: at.or(self.head.at), ..self.head.clone() }, self.within.clone())
    }

    fn add(&mut self, row: impl Typed) -> Result<i64> {
        self.add_unless(row, None)
    }

    fn add_unless(&mut self, row: impl Typed, known: Option<i64>) -> Result<i64> {
        let hash = self.outbox.add(row, known)?;
        self.sum = self.sum.wrapping_add(hash);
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

    /// Adds one chunk of a source, and gives the sum of its parts' hashes.
    fn chunk(&mut self, source: u32, chunk: u32, data: &[u8], known: Option<i64>) -> Result<i64> {
        let mut sum = 0_i64;
        for (part, data) in (0..).zip(data.chunks(PART_BYTES)) {
            let (head, within) = self.place(format!("{source}-{chunk}-{part}"), None);
            let row = ChunkRow { head, within, source, chunk, part, data: data.into() };
            sum = sum.wrapping_add(self.add_unless(row, known)?);
        }
        Ok(sum)
    }

    fn source(
        &mut self,
        workspace: &Workspace,
        source: u32,
        kept: StoredSource,
    ) -> Result<SourceHashes> {
        let StoredSource { provenance, position, turn, aside, .. } = kept.clone();
        let (access, after) = (self.access, self.sent.frontier);
        let before = self.sent.hashes.sources.get(source as usize).copied();
        let mut hashes = before.unwrap_or_default();
        let state = serde_json::json!([provenance.seed, position.state]).to_string();
        self.is_resumable &= state.len() <= PART_BYTES;
        hashes.state = self.chunk(source, 0, state.as_bytes(), before.map(|it| it.state))?;
        let add = |frame: Vec<u8>| {
            hashes.stretches += 1;
            let hash = self.chunk(source, hashes.stretches, &frame, None)?;
            hashes.stretches_sum = hashes.stretches_sum.wrapping_add(hash);
            Ok::<_, Error>(())
        };
        workspace.store().withholding().frames(&kept, after, access, workspace.admission(), add)?;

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
            seal: hashes.state.wrapping_add(hashes.stretches_sum),
        };
        Ok(SourceHashes { row: self.add_unless(row, before.map(|it| it.row))?, ..hashes })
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
