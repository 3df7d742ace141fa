//! Listing sessions, and reading their turns within a budget.

use std::ops::{ControlFlow, Range};

use keepwell_model::SessionId;
use keepwell_model::text::clip;
use keepwell_store::{Holding, Session, SessionFilter, Turn};
use keepwell_workspace::{Page, Paging};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Archive, Error, Result};

/// Which turns of a session are wanted, and how much of them. The default is all, whole.
#[derive(Debug, Clone, Copy)]
pub struct Window {
    /// The number of the turn to start at.
    pub from: u32,
    /// How many turns before that one to start instead.
    pub before: u32,
    /// The most turns to give.
    pub turns: usize,
    /// The most text to give in all, in bytes. One turn is given whatever its size.
    pub bytes: usize,
    /// The most to give of each turn, in bytes. The turn `from` gets all of `bytes` if `cited`.
    pub turn_bytes: usize,
    /// Whether the turn `from` is the one that was asked for.
    pub cited: bool,
    /// The epoch. By default it is the newest, or the newest that has the cited turn.
    pub epoch: Option<u32>,
}

impl Default for Window {
    fn default() -> Self {
        let all = usize::MAX;
        Self {
            from: 1,
            before: 0,
            turns: all,
            bytes: all,
            turn_bytes: all,
            cited: false,
            epoch: None,
        }
    }
}

impl Window {
    /// A cited turn, with `context` turns on either side.
    pub fn around(turn: u32, context: u32) -> Self {
        let turns = (context as usize).saturating_mul(2).saturating_add(1);
        Self { from: turn, before: context, turns, cited: true, ..Self::default() }
    }

    /// The numbers of its turns, in a session that has one epoch.
    pub fn span(&self) -> Range<u32> {
        let first = self.from.saturating_sub(self.before).max(1);
        first..first.saturating_add(self.turns.try_into().unwrap_or(u32::MAX))
    }
}

/// Some turns of a session.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Excerpt {
    /// The session.
    pub session: Session,
    /// The epoch that the turns belong to.
    pub epoch: u32,
    /// The turns, in order.
    pub turns: Vec<Turn>,
    /// The numbers of those that were cut short.
    pub clipped: Vec<u32>,
    /// The number of the turn that follows them.
    pub next: Option<u32>,
    /// How many turns follow them.
    pub remaining: usize,
    /// The numbers of the tools' outputs among them that are only on the remote.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unfetched: Vec<u32>,
    /// The sessions that it started.
    pub subagents: Vec<Session>,
    /// Where its work came from and went.
    #[serde(flatten)]
    pub handoffs: Handoffs,
}

/// The sessions that `resume --in` has linked to one.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Handoffs {
    /// The session whose work it continues.
    pub continues: Option<SessionId>,
    /// The sessions that continue its work, oldest first.
    pub continued_in: Vec<SessionId>,
}

impl Archive<'_> {
    /// The sessions that pass a filter, most recently active first.
    pub fn sessions(&self, filter: &SessionFilter, paging: Paging) -> Result<Page<Session>> {
        let (filter, sessions) = (filter.clone(), self.store.sessions(self.access));
        self.store.read(|| {
            let results = sessions.list(&filter, paging.offset, paging.limit)?;
            Ok(paging.page(results, sessions.count(&filter)?))
        })
    }

    /// How many sessions that pass a filter are a teammate's, or have not been fetched. Searches and
    /// figures of this machine leave those out.
    pub fn sessions_elsewhere(&self, filter: &SessionFilter) -> Result<usize> {
        let filter = SessionFilter { top_level: true, ..filter.clone() };
        let count = |elsewhere| {
            self.store.sessions(self.access).count(&SessionFilter { elsewhere, ..filter.clone() })
        };
        self.store.read(|| Ok(count(true)? - count(false)?))
    }

    /// The ids of the editors whose sessions are archived.
    pub fn editors(&self) -> Result<Vec<String>> {
        Ok(self.store.sessions(self.access).editors()?)
    }

    /// Where a session's work came from and went.
    pub fn handoffs(&self, session: &Session) -> Result<Handoffs> {
        let sessions = self.store.sessions(self.access);
        let continues = sessions.continued(session)?.map(|earlier| earlier.id);
        Ok(Handoffs { continues, continued_in: sessions.continuing(&session.id)? })
    }

    /// Reads turns of a session.
    pub fn excerpt(&self, session: &Session, window: Window) -> Result<Excerpt> {
        let session = &self.workspace.find_session(session.id.as_str())?;
        let (messages, num) = (self.store.messages(self.access), session.num);
        let mut epoch = session.epoch;
        if window.cited {
            let turn = messages.get(num, window.from)?.ok_or_else(|| Error::NoSuchTurn {
                id: session.id.to_string(),
                last: session.turns.to_string(),
                turn: window.from.to_string(),
            })?;
            epoch = turn.replaced_in.map_or(epoch, |replaced| replaced - 1);
        }
        let epoch = window.epoch.unwrap_or(epoch);
        if epoch > session.epoch {
            return Err(Error::NoSuchEpoch {
                id: session.id.to_string(),
                last: session.epoch.to_string(),
                epoch: epoch.to_string(),
            });
        }

        let (mut turns, mut clipped, mut next) = (Vec::new(), Vec::new(), None);
        let mut room = window.bytes;
        let first = messages.before(num, epoch, window.from, window.before)?;
        messages.each_in_epoch(num, epoch, first, |mut turn| {
            let cited = window.cited && turn.turn == window.from;
            let limit = if cited { room } else { window.turn_bytes.min(window.bytes) };
            let size = turn.message.text.len().min(limit);
            // What stands before the cited turn must not crowd it out.
            if window.cited
                && turn.turn < window.from
                && room.saturating_sub(size) < window.bytes / 2
            {
                return ControlFlow::Continue(());
            }
            if turns.len() == window.turns || (size > room && !turns.is_empty()) {
                next = Some(turn.turn);
                return ControlFlow::Break(());
            }
            if size < turn.message.text.len() {
                turn.message.text = clip(&turn.message.text, size).into_owned();
                clipped.push(turn.turn);
            }
            room = room.saturating_sub(size);
            turns.push(turn);
            ControlFlow::Continue(())
        })?;
        let unfetched = match session.holding {
            Holding::Conversation => {
                messages.missing(num, first..next.unwrap_or(session.turns.saturating_add(1)))?
            }
            _ => Vec::new(),
        };
        Ok(Excerpt {
            unfetched,
            remaining: next.map_or(Ok(0), |next| messages.count(num, epoch, next))?,
            subagents: self.store.sessions(self.access).subagents(&session.id)?,
            handoffs: self.handoffs(session)?,
            session: session.clone(),
            epoch,
            turns,
            clipped,
            next,
        })
    }
}
