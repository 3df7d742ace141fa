//! Fetching sessions whole, and storing what was fetched.

use std::collections::HashMap;

use keepwell_model::{Billing, Message, Request, Role, SessionId, Tokens, ToolUse};
use keepwell_remotes as remotes;
use keepwell_remotes::rows::{
    ChunkRow, Head, MessageRow, SessionRow, SourceRow, ToolCallRow, UsageRow, Within,
};
use keepwell_remotes::{Filter, Table, Typed};
use keepwell_store::{
    Call, Charge, Contents, Extent, Heading, Holding, Line, PlacedTurn, Position, Provenance,
    Session, SourceNum, StoredSource,
};
use keepwell_workspace::Stage;

use crate::circumstances::Circumstances;
use crate::link::{CHUNKS_AT_ONCE, Link, PAGE, TURNS_AT_ONCE, runs};
use crate::shapes::{from_json, malformed, parse};
use crate::{Error, Result, Syncer, shapes};

/// No request is this large, and sums of figures up to it cannot overflow.
const MAX_TOKENS: i64 = 1 << 40;

/// The rows of one person's copy of one session.
#[derive(Default)]
pub(crate) struct Rows {
    pub(crate) header: Option<SessionRow>,
    pub(crate) messages: Vec<MessageRow>,
    pub(crate) calls: Vec<ToolCallRow>,
    pub(crate) usage: Vec<UsageRow>,
    sources: Vec<SourceRow>,
    pub(crate) chunks: Vec<ChunkRow>,
    pub(crate) extent: Extent,
}

impl Syncer<'_> {
    /// Fetches whole those of some sessions of which only the header or the conversation is here.
    pub fn fetch_bodies(&self, sessions: &[Session]) -> Result<()> {
        let absent = sessions
            .iter()
            .filter(|it| matches!(it.holding, Holding::Header | Holding::Conversation));
        let ids: Vec<_> = absent.map(|session| session.id.clone()).collect();
        let Some(first) = ids.first() else { return Ok(()) };
        let unfetched = |why: &dyn std::fmt::Display| Error::NotFetched {
            first: first.to_string(),
            why: why.to_string(),
        };
        let from = |remote: &mut dyn remotes::Remote, name: &str| {
            let mut link = Link::open(self.workspace, remote, name, &|_| {})?;
            link.fetch(&ids).map(|()| (link.report.fetched, link.remote.left_out()))
        };
        match self.connected(from).map_err(|error| unfetched(&error))? {
            (fetched, left_out) if fetched < ids.len() && !left_out.is_empty() => {
                Err(unfetched(&waiting_for(&left_out)))
            }
            (0, _) => Err(unfetched(&"the remote in use does not have it")),
            _ => Ok(()),
        }
    }
}

impl Link<'_> {
    /// Keeps current what is here whole, and with `archive` fetches all of the user's own.
    pub(crate) fn fetch_due(&mut self, archive: bool) -> Result<()> {
        let due = self.ledger.unfetched_sessions(archive)?;
        let _no_ingest = (!due.is_empty()).then(|| self.pause_ingest()).transpose()?;
        let mut done = 0;
        for run in runs(&due, TURNS_AT_ONCE, |(_, turns)| *turns as usize) {
            self.advance(Stage::Fetching, done, due.len());
            self.fetch(&run.iter().map(|(id, _)| id.clone()).collect::<Vec<_>>())?;
            done += run.len();
        }
        Ok(())
    }

    /// The same, and after a value was erased here fetches all, so as to cut it from the remote's.
    pub(crate) fn fetch_and_seek(&mut self, archive: bool) -> Result<()> {
        let tombstones = self.workspace.store().tombstones();
        let unsought = tombstones.unsought_value(self.ledger)?;
        self.fetch_due(archive || unsought.is_some())?;
        Ok(unsought.map_or(Ok(()), |value| tombstones.note_sought(self.ledger, &value))?)
    }

    pub(crate) fn fetch(&mut self, sessions: &[SessionId]) -> Result<()> {
        let filter = Filter::all().any("session", self.on_remote(sessions)?);
        let mut copies = HashMap::new();
        for row in self.read::<SessionRow>(&filter)? {
            copy_of(&mut copies, &row.head, &row.within).header.replace(row);
        }
        for row in self.read::<MessageRow>(&filter)? {
            copy_of(&mut copies, &row.head, &row.within).messages.push(row);
        }
        for row in self.read::<ToolCallRow>(&filter)? {
            copy_of(&mut copies, &row.head, &row.within).calls.push(row);
        }
        // What a teammate spent is not counted here, and their files are not to be restored here.
        let own = filter.is("author", &*self.me.member).is("person", &*self.me.person);
        for row in self.read::<UsageRow>(&own)? {
            copy_of(&mut copies, &row.head, &row.within).usage.push(row);
        }
        for row in self.read::<SourceRow>(&own)? {
            copy_of(&mut copies, &row.head, &row.within).sources.push(row);
        }
        for row in self.read::<ChunkRow>(&own)? {
            copy_of(&mut copies, &row.head, &row.within).chunks.push(row);
        }
        copies.into_values().try_for_each(|rows| self.keep(rows))
    }

    /// All the rows that pass a filter, a page at a time. Those that cannot be read are named.
    pub(crate) fn read<R: Typed>(&mut self, filter: &Filter) -> Result<Vec<R>> {
        let listed = self.remote.list(R::TABLE, filter)?;
        self.read_ids(filter, listed.iter().map(|entry| &*entry.id).collect())
    }

    /// The same for those of them that have these ids.
    pub(crate) fn read_ids<R: Typed>(
        &mut self,
        filter: &Filter,
        mut ids: Vec<&str>,
    ) -> Result<Vec<R>> {
        ids.sort_unstable();
        ids.dedup();
        let mut rows = Vec::with_capacity(ids.len());
        for page in ids.chunks(if R::TABLE == Table::Chunks { CHUNKS_AT_ONCE } else { PAGE }) {
            for row in self.remote.get(R::TABLE, &filter.clone().any("id", page.iter().copied()))? {
                rows.extend(self.unless_malformed(R::TABLE.as_str(), R::from_row(row)));
            }
        }
        Ok(rows)
    }

    pub(crate) fn unless_malformed<T>(
        &mut self,
        what: &str,
        read: remotes::Result<T>,
    ) -> Option<T> {
        read.map_err(|why| self.report.skipped.push(format!("{what}: {why}"))).ok()
    }

    pub(crate) fn keep(&mut self, mut rows: Rows) -> Result<()> {
        let Some(header) = rows.header.take().filter(|it| !self.me.overlooks(&it.head)) else {
            return Ok(());
        };
        let Head { author, id, hash, .. } = header.head.clone();
        let line = Line { author, id, hash, ..Line::default() };
        let (name, teammate) = (header.within.session.clone(), self.me.teammate(&header.head));
        let Some(heading) = self.unless_malformed(&name, shapes::heading(header, teammate)) else {
            return Ok(());
        };
        let (store, heading) = (self.workspace.store(), self.renamed(heading)?);
        let Ok((heading, gate)) = self.workspace.admission().heading(store, heading)? else {
            return Ok(());
        };
        // Rows beyond the header are from a push that is not finished.
        rows.messages.retain(|row| row.turn <= heading.turns);
        rows.calls.retain(|row| row.turn <= heading.turns);
        rows.messages.sort_unstable_by_key(|row| (row.turn, row.part));
        rows.sources.sort_unstable_by_key(|row| row.source);
        rows.chunks.sort_unstable_by_key(|row| (row.source, row.chunk, row.part));

        let turns = rows.messages.chunk_by(|a, b| a.turn == b.turn).map(joined);
        let sources = rows.sources.into_iter().map(|row| source(&heading, row, &rows.chunks));
        let circumstances = Circumstances::read(&rows.chunks);
        let contents = Contents {
            turns: turns.filter_map(|turn| self.unless_malformed(&name, turn)).collect(),
            calls: rows.calls.into_iter().map(call).collect(),
            charges: rows.usage.into_iter().map(|row| circumstances.restore(charge(row))).collect(),
            sources: self.unless_malformed(&name, sources.collect()),
        };

        let has_leak = heading.teammate.is_none() && gate.finds_erased(&contents);
        let stored = store.incoming().fill(&heading, gate.contents(contents)?, rows.extent)?;
        (stored && has_leak).then(|| store.incoming().resend(&heading.id)).transpose()?;
        self.report.fetched += usize::from(stored);
        Ok(self.ledger.note_fetched(&line, stored)?)
    }
}

/// Why something was not fetched, given what the remote has left out.
pub(crate) fn waiting_for(left_out: &[String]) -> String {
    format!("it waits for {}", left_out.join(", or for "))
}

pub(crate) fn copy_of<'a>(
    copies: &'a mut HashMap<[String; 3], Rows>,
    head: &Head,
    within: &Within,
) -> &'a mut Rows {
    copies.entry([&head.author, &head.person, &within.session].map(String::clone)).or_default()
}

/// Joins the parts of a turn.
pub(crate) fn joined(parts: &[MessageRow]) -> remotes::Result<PlacedTurn> {
    let row = &parts[0];
    if (0..).zip(parts).any(|(place, row)| row.part != place) {
        return Err(malformed(format!("a part of turn {} is missing", row.turn)));
    }
    let role = parse(&row.role)?;
    let tool = ToolUse { name: row.tool.clone(), call_id: None, failed: row.failed };
    let message = Message {
        at: row.head.at.filter(|_| row.timed),
        model: row.model.clone(),
        tool: matches!(role, Role::ToolCall | Role::ToolResult).then_some(tool),
        ..Message::new(role, parts.iter().map(|part| &*part.text).collect::<String>())
    };
    let MessageRow { turn, epoch, replaced_in, .. } = *row;
    let replaced_in = replaced_in.map(|epoch| epoch.max(1));
    Ok(PlacedTurn { turn, strand: row.strand.clone(), epoch, replaced_in, message })
}

fn call(row: ToolCallRow) -> Call {
    let ToolCallRow { head, turn, name, call_id, result_turn, failed, .. } = row;
    Call { turn, name, call_id, result_turn, at: head.at, failed }
}

fn charge(row: UsageRow) -> Charge {
    let count = |tokens: i64| tokens.clamp(0, MAX_TOKENS).cast_unsigned();
    let UsageRow { tier, region, web_searches, summed, .. } = row;
    let request = Request {
        key: row.request,
        claim: row.claim,
        at: row.head.at.filter(|_| row.timed),
        model: row.model,
        tokens: Tokens {
            input: count(row.input),
            output: count(row.output),
            cache_read: count(row.cache_read),
            cache_write: count(row.cache_write),
            cache_write_1h: count(row.cache_write_1h),
            reasoning: count(row.reasoning),
        },
        billing: Billing { tier, region, web_searches, summed },
        reported_usd: row.reported_usd,
        ..Request::default()
    };
    Charge { request, source: SourceNum(row.source.into()), counted: row.counted }
}

/// A kept source with its frames, if its chunks are the ones that it was sent with.
fn source(
    heading: &Heading,
    row: SourceRow,
    chunks: &[ChunkRow],
) -> remotes::Result<(StoredSource, Vec<Vec<u8>>)> {
    let chunks: Vec<_> = chunks.iter().filter(|chunk| chunk.source == row.source).collect();
    if chunks.iter().fold(0_i64, |sum, chunk| sum.wrapping_add(chunk.head.hash)) != row.seal {
        return Err(malformed(format!("the copy of {} is not whole", row.path)));
    }
    let join = |parts: &[&ChunkRow]| parts.iter().map(|it| &*it.data).collect::<Vec<_>>().concat();
    let mut frames = chunks.chunk_by(|a, b| a.chunk == b.chunk).map(join);
    let (seed, state) = from_json(&String::from_utf8_lossy(&frames.next().unwrap_or_default()))?;
    let kept = StoredSource {
        num: SourceNum(row.source.into()),
        provenance: Provenance {
            session: heading.id.clone(),
            strand: row.strand,
            fidelity: parse(&row.fidelity)?,
            format: row.format,
            version: row.version,
            path: row.path,
            seed,
        },
        position: Position {
            bytes: row.bytes.try_into().map_err(malformed)?,
            hash: row.checksum.cast_unsigned(),
            lines: row.lines.try_into().map_err(malformed)?,
            state,
        },
        turn: row.turn,
        aside: row.aside,
    };
    Ok((kept, frames.collect()))
}
