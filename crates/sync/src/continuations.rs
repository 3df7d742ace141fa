//! Sessions that two machines have both archived, and perhaps continued each in its own way.
//!
//! A copy that another machine has sent is never overwritten unseen. If it has turns that this
//! store's lacks, and the other way round, this store's is sent under an id of its own.

use std::collections::HashMap;

use keepwell_model::{Fidelity, Message, Redactor, Role};
use keepwell_remotes::rows::{MessageRow, SessionRow};
use keepwell_remotes::{Filter, Table, Typed};
use keepwell_store::{Access, EXCLUDED, Frontier, Heading, Line, PlacedTurn, Standing, Uncompared};

use crate::fetch::joined;
use crate::link::{Link, PAGE, TURNS_AT_ONCE, runs};
use crate::{Error, Result, shapes};

/// How that begins which admission puts in the place of a secret, an excluded call or served text.
const MARKS: [&str; 3] = [Redactor::MARK, EXCLUDED, "[see keepwell"];

impl Link<'_> {
    /// Compares the sessions that were archived here with what other machines have sent of them.
    pub(crate) fn compare_sessions(&mut self) -> Result<()> {
        let sessions = self.ledger.uncompared_sessions()?;
        runs(&sessions, TURNS_AT_ONCE, |it| it.turns as usize)
            .try_for_each(|run| self.compare_run(run))
    }

    /// Erases what the remote has of sessions under the ids that they had without a tag.
    pub(crate) fn erase_superseded(&mut self) -> Result<()> {
        for page in self.ledger.superseded_ids()?.chunks(PAGE) {
            let mut own = Vec::new();
            let headers = self.headers(page.iter().map(|(id, _)| id.as_str()))?;
            for (id, host) in page {
                match headers.get(id.as_str()) {
                    Some(header) if header.head.host != host.to_string() => {
                        self.ledger.note_namesake(id)?
                    }
                    _ => own.push(id.clone()),
                }
            }
            if !own.is_empty() {
                self.erase_sessions(&own)?;
            }
            for head in own.iter().map(|id| self.head(id.as_str(), None)) {
                let line = Line { author: head.author, id: head.id, ..Line::default() };
                self.ledger.strike(Table::Sessions.as_str(), &line)?;
            }
        }
        Ok(())
    }

    fn compare_run(&mut self, sessions: &[Uncompared]) -> Result<()> {
        let store = self.workspace.store();
        let names = self.on_remote(sessions.iter().map(|session| &session.id))?;
        let mut headers = self.headers(names.iter().map(String::as_str))?;
        let mut doubtful = Vec::new();
        for (session, name) in sessions.iter().zip(&names) {
            let heading = store.copies(Access::ALL).heading(session.num)?;
            let Some((header, (ours, _))) = headers.remove(name).zip(heading) else { continue };
            match shapes::heading(header.clone(), None) {
                Ok(theirs) if !(session.was_sent && is_own(&ours, &theirs)) => {
                    doubtful.push((session, header, ours, theirs));
                }
                _ => self.ledger.note_standing(session, Standing::Level)?,
            }
        }
        if doubtful.is_empty() {
            return Ok(());
        }

        let filter = self.own_rows(doubtful.iter().map(|(_, header, ..)| &*header.within.session));
        let mut rows = HashMap::<_, Vec<_>>::new();
        for row in self.read::<MessageRow>(&filter)? {
            rows.entry(row.within.session.clone()).or_default().push(row);
        }
        for (session, header, ours, theirs) in doubtful {
            let mut rows = rows.remove(&header.within.session).unwrap_or_default();
            rows.retain(|row| row.turn <= header.turns);
            rows.sort_unstable_by_key(|row| (row.turn, row.part));
            let their_turns: Vec<_> =
                rows.chunk_by(|a, b| a.turn == b.turn).flat_map(joined).collect();
            let mut our_turns = Vec::new();
            store.copies(Access::ALL).each_turn(session.num, Frontier::default(), |turn| {
                our_turns.push(turn);
                Ok::<_, Error>(())
            })?;
            let standing = standing((&ours, &our_turns), (&theirs, &their_turns));
            tracing::debug!(session = %session.id, ?standing, "compared with another machine's copy");
            store.write(|| {
                self.ledger.note_standing(session, standing)?;
                match standing {
                    Standing::Diverged => {
                        self.receive::<SessionRow>(header.into_row(), Self::take_header)
                    }
                    _ => Ok(()),
                }
            })?;
        }
        Ok(())
    }

    fn headers<'s>(
        &mut self,
        names: impl Iterator<Item = &'s str>,
    ) -> Result<HashMap<String, SessionRow>> {
        let rows = self.remote.get(Table::Sessions, &self.own_rows(names))?;
        let headers = rows.into_iter().flat_map(SessionRow::from_row);
        Ok(headers.map(|header| (header.within.session.clone(), header)).collect())
    }

    fn own_rows<'s>(&self, names: impl Iterator<Item = &'s str>) -> Filter {
        self.me.own().any("session", names)
    }
}

/// Whether a header is the one that this store sent. Reading the session again may have added turns.
fn is_own(ours: &Heading, theirs: &Heading) -> bool {
    (ours.host, ours.updated) == (theirs.host, theirs.updated) && ours.turns >= theirs.turns
}

/// A copy of a session, with its turns of every epoch.
type Copy<'a> = (&'a Heading, &'a [PlacedTurn]);

fn standing(ours: Copy<'_>, theirs: Copy<'_>) -> Standing {
    // Prompts from a history, and another tool's copy, word things their own way and continue nothing.
    let has_more = |(heading, turns): Copy<'_>, (other, other_turns): Copy<'_>| {
        heading.fidelity >= other.fidelity.min(Fidelity::Secondary) && adds_to(turns, other_turns)
    };
    match (has_more(ours, theirs), has_more(theirs, ours)) {
        (false, false) => Standing::Level,
        (false, true) => Standing::Behind,
        // In the place of a copy with more turns, it would leave those who fetched that with a mixture.
        (true, false) if ours.0.turns >= theirs.0.turns && !has_dropped(ours.1, theirs.1) => {
            Standing::Ahead
        }
        (true, _) => Standing::Diverged,
    }
}

/// Whether a prompt that is current in `theirs` is only history in `ours`. So it is once a fetched
/// continuation has given way to this machine's older file.
fn has_dropped(ours: &[PlacedTurn], theirs: &[PlacedTurn]) -> bool {
    let current = |turns: &[PlacedTurn]| {
        Vec::from_iter(turns.iter().filter(|it| it.replaced_in.is_none()).cloned())
    };
    let mut prompts = current(theirs);
    prompts.retain(|it| it.message.role == Role::User);
    ours.iter().any(|it| it.replaced_in.is_some()) && adds_to(&prompts, &current(ours))
}

/// Whether anything was said or done in `turns` that `others` lack.
fn adds_to(turns: &[PlacedTurn], others: &[PlacedTurn]) -> bool {
    let mut unmatched = HashMap::<&str, usize>::new();
    for other in others {
        *unmatched.entry(&other.message.text).or_default() += 1;
    }
    let counts = |turn: &&PlacedTurn| {
        !matches!(turn.message.role, Role::Injected | Role::Thinking)
            || keepwell_editors::Attachment::name_in(&turn.strand).is_some()
    };
    turns.iter().filter(counts).any(|turn| match unmatched.get_mut(&*turn.message.text) {
        // An earlier epoch repeats the turns that a later one has too.
        Some(_) if turn.replaced_in.is_some() => false,
        Some(left @ 1..) => {
            *left -= 1;
            false
        }
        _ => !others.iter().any(|other| is_variant(&turn.message, &other.message)),
    })
}

/// Whether two texts are one turn, as other rules of redaction or another release have stored it.
fn is_variant(a: &Message, b: &Message) -> bool {
    let hides = |a: &Message, b: &Message| {
        let mark = MARKS.iter().filter_map(|mark| a.text.find(mark)).min();
        a.role == b.role && mark.is_some_and(|at| b.text.starts_with(&a.text[..at]))
    };
    let wraps =
        |a: &Message, b: &Message| a.at.is_some() && !b.text.is_empty() && a.text.contains(&b.text);
    a.at == b.at && a.text != b.text && (hides(a, b) || hides(b, a) || wraps(a, b) || wraps(b, a))
}
