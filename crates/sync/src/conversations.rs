//! Fetching the conversations of the user's other machines, which every sync does.
//!
//! A conversation is all that search, findings and costs need of a session: every turn but the
//! outputs of tools, with the calls and requests. Of the outputs it has those that findings read,
//! unless they are long. The others are fetched when they are read, and the editor's files when the
//! session is resumed.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::slice;

use keepwell_model::{Message, Role, SessionId};
use keepwell_remotes::rows::{ChunkRow, MessageRow, SessionRow, ToolCallRow, UsageRow};
use keepwell_remotes::{Filter, Table, Test};
use keepwell_store::{Conversation, Extent, Frontier, Holding, Session};
use keepwell_workspace::Stage;

use crate::fetch::{copy_of, waiting_for};
use crate::link::{Link, TURNS_AT_ONCE, body_prefix, runs};
use crate::{Error, Result, Syncer, circumstances, shapes};

/// A turn of some session: what opens the ids of its rows, and its number.
type TurnId<'a> = (&'a str, u32);

/// A conversation to fetch.
struct Wanted {
    header: SessionRow,
    /// The outputs to fetch with it, whatever they are.
    outputs: Vec<u32>,
}

impl Syncer<'_> {
    /// Fetches what is missing of some turns: a conversation's outputs among them, or all of a
    /// session of which only the header is here.
    pub fn fetch_turns(&self, session: &Session, turns: Range<u32>) -> Result<()> {
        if session.holding != Holding::Conversation {
            return self.fetch_bodies(slice::from_ref(session));
        }
        let turns = turns.start..turns.end.min(session.turns.saturating_add(1));
        let still_missing = || self.store.messages(self.access).missing(session.num, turns.clone());
        let missing = still_missing()?;
        if missing.is_empty() {
            return Ok(());
        } else if self.workspace.admission().excludes_any() {
            // Only the rest of the session tells whether an output is of an excluded file.
            return self.fetch_bodies(slice::from_ref(session));
        }
        let left_out: Result<Vec<String>> = self.connected(|remote, name| {
            let mut link = Link::open(self.workspace, remote, name, &|_| {})?;
            link.fetch_conversations_of(slice::from_ref(&session.id), &missing)?;
            Ok(link.remote.left_out())
        });
        let why = match left_out {
            Ok(left_out) if left_out.is_empty() || still_missing()?.is_empty() => return Ok(()),
            Ok(left_out) => waiting_for(&left_out),
            Err(why) => why.to_string(),
        };
        Err(Error::NotFetched { first: session.id.to_string(), why })
    }
}

impl Link<'_> {
    /// Fetches the conversations that are new or have changed, newest first.
    pub(crate) fn fetch_conversations(&mut self) -> Result<()> {
        let (due, mut done) = (self.ledger.unfetched_conversations(&self.access)?, 0);
        for run in runs(&due, TURNS_AT_ONCE, |(_, turns)| *turns as usize) {
            self.advance(Stage::Fetching, done, due.len());
            let sessions: Vec<_> = run.iter().map(|(id, _)| id.clone()).collect();
            self.fetch_conversations_of(&sessions, &[])?;
            done += run.len();
        }
        Ok(())
    }

    /// Those that have only grown are fetched from where they end here, and the others together.
    fn fetch_conversations_of(&mut self, sessions: &[SessionId], outputs: &[u32]) -> Result<()> {
        let (incoming, names) = (self.workspace.store().incoming(), self.on_remote(sessions)?);
        let filter = self.me.own().any("session", names.clone());
        let sessions: HashMap<_, _> = names.into_iter().zip(sessions).collect();
        let mut anew = Vec::new();
        for header in self.read::<SessionRow>(&filter)? {
            let Some(session) = sessions.get(&header.within.session) else { continue };
            let edition = shapes::edition(&header);
            match incoming.conversation(session)? {
                Some(held) if held.edition.is_some() && held.edition == edition => {
                    let wanted = Wanted { header, outputs: outputs.to_vec() };
                    self.fetch_beyond(held.frontier, &[wanted])?;
                }
                // Words may have been taken out of the outputs that are here.
                _ => anew.push(Wanted {
                    header,
                    outputs: [&incoming.outputs(session)?, outputs].concat(),
                }),
            }
        }
        if anew.is_empty() { Ok(()) } else { self.fetch_beyond(Frontier::default(), &anew) }
    }

    fn fetch_beyond(&mut self, after: Frontier, wanted: &[Wanted]) -> Result<()> {
        let names = wanted.iter().map(|it| &*it.header.within.session);
        let theirs = self.me.own().any("session", names);
        let mut outputs = HashSet::new();
        for Wanted { header, outputs: turns } in wanted {
            outputs.extend(turns.iter().map(|turn| (body_prefix(&header.head.id), *turn)));
        }
        let calls = self.calls_beyond(after, &theirs, &outputs)?;
        let messages = self.turns_beyond(after, &theirs, &calls, &outputs)?;
        let told = self.read::<ChunkRow>(&theirs.clone().is("source", circumstances::SOURCE))?;
        let since = after.request.map(|at| Test::AtLeast(at.millis()));
        let requests = since.into_iter().fold(theirs, |filter, since| filter.and("at", since));

        let mut copies = HashMap::new();
        for row in self.read::<UsageRow>(&requests)? {
            copy_of(&mut copies, &row.head, &row.within).usage.push(row);
        }
        for row in told {
            copy_of(&mut copies, &row.head, &row.within).chunks.push(row);
        }
        for row in calls {
            copy_of(&mut copies, &row.head, &row.within).calls.push(row);
        }
        for row in messages {
            copy_of(&mut copies, &row.head, &row.within).messages.push(row);
        }
        for Wanted { header, .. } in wanted {
            let mut rows = std::mem::take(copy_of(&mut copies, &header.head, &header.within));
            let conversation = Conversation { edition: shapes::edition(header), frontier: after };
            (rows.header, rows.extent) = (Some(header.clone()), Extent::Conversation(conversation));
            self.keep(rows)?;
        }
        Ok(())
    }

    /// The calls that were made or answered beyond a frontier, and those of some `outputs`.
    /// Admission judges an output by its call.
    fn calls_beyond(
        &mut self,
        after: Frontier,
        theirs: &Filter,
        outputs: &HashSet<TurnId<'_>>,
    ) -> Result<Vec<ToolCallRow>> {
        let next = after.turn.saturating_add(1);
        let mut calls = self.read::<ToolCallRow>(&from(theirs, "turn", next))?;
        if after.turn > 0 {
            let first = outputs.iter().map(|(_, turn)| *turn).fold(next, u32::min);
            let earlier = from(theirs, "result_turn", first).and("turn", Test::Below(next.into()));
            let is_wanted = |call: &ToolCallRow| {
                output_of(call).is_some_and(|it| it.1 >= next || outputs.contains(&it))
            };
            calls.extend(self.read::<ToolCallRow>(&earlier)?.into_iter().filter(is_wanted));
        }
        Ok(calls)
    }

    /// The conversation beyond a frontier, with the inputs of `calls` and with some `outputs`.
    fn turns_beyond(
        &mut self,
        after: Frontier,
        theirs: &Filter,
        calls: &[ToolCallRow],
        outputs: &HashSet<TurnId<'_>>,
    ) -> Result<Vec<MessageRow>> {
        let calls: HashMap<_, _> =
            calls.iter().filter_map(|it| Some((turn_of(&it.head.id)?, it))).collect();
        let turns = calls.keys().map(|it| it.1).chain(outputs.iter().map(|it| it.1));
        let first = turns.fold(after.turn.saturating_add(1), u32::min);
        let listed = self.remote.list(Table::Messages, &from(theirs, "turn", first))?;
        let mut parts = HashMap::<_, Vec<_>>::new();
        for entry in &listed {
            parts.entry(turn_of(&entry.id).unwrap_or_default()).or_default().push(&*entry.id);
        }

        let said = parts.iter().filter(|(it, _)| it.1 > after.turn || calls.contains_key(*it));
        let roles = Role::ALL.iter().filter(|role| **role != Role::ToolResult);
        let filter = theirs.clone().any("role", roles.map(|role| role.as_str()));
        let ids = said.flat_map(|(_, ids)| ids.iter().copied()).collect();
        let mut rows = self.read_ids::<MessageRow>(&filter, ids)?;

        let telling: HashSet<_> = rows
            .iter()
            .filter_map(|input| {
                calls.get(&turn_of(&input.head.id)?).filter(|call| is_telling(call, input))
            })
            .filter_map(|call| output_of(call))
            .collect();
        let chosen = parts
            .iter()
            .filter(|(it, ids)| outputs.contains(*it) || (ids.len() == 1 && telling.contains(*it)));
        let ids = chosen.flat_map(|(_, ids)| ids.iter().copied()).collect();
        let filter = theirs.clone().is("role", Role::ToolResult.as_str());
        let more = self.read_ids(&filter, ids)?;
        rows.extend(more);
        Ok(rows)
    }
}

fn from(filter: &Filter, column: &str, turn: u32) -> Filter {
    filter.clone().and(column, Test::AtLeast(turn.into()))
}

/// The turn that the id of a call, or of a part of a turn, names.
fn turn_of(id: &str) -> Option<TurnId<'_>> {
    let mut parts = id.split('-');
    Some((parts.next()?, parts.next()?.parse().ok()?))
}

fn output_of(call: &ToolCallRow) -> Option<TurnId<'_>> {
    Some((turn_of(&call.head.id)?.0, call.result_turn?))
}

/// Whether findings read the output of a call.
fn is_telling(call: &ToolCallRow, input: &MessageRow) -> bool {
    let input = Message::new(Role::ToolCall, input.text.clone());
    call.failed || keepwell_findings::Turn::new(call.turn, input, call.result_turn).needs_output()
}
