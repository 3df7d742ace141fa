//! The shape of one session: its prompts, and what each turn cost.
//!
//! A session costs what it and its subagents did. Each part of that belongs to one turn or to none.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use jiff::tz::TimeZone;
use keepwell_model::text::one_line;
use keepwell_model::{Role, SessionId, Time};
use keepwell_store::{Marker, Session};
use keepwell_workspace::Projects;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Selection, Spend, StatsQuery, Tariff};
use crate::{Costs, Result};

/// How much of a prompt stands for it, in bytes.
const OPENING_BYTES: usize = 120;

/// A session at a glance.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Outline {
    /// What the session cost, in all its epochs and with its subagents.
    #[serde(flatten)]
    pub spend: Spend,
    /// What it cost without them.
    pub own: Spend,
    /// What each cost. With `own`, they add up to the session's cost.
    pub subagents: Vec<SubagentCost>,
    /// Its prompts, in order. With `rest`, they add up to the session's cost too.
    #[serde(rename = "prompts")]
    pub exchanges: Vec<Exchange>,
    /// What belongs to none of them: rewound or rewritten turns, and totals for the whole session.
    pub rest: Spend,
    /// The numbers of the turns of the epoch, in order.
    #[serde(skip)]
    pub turns: Vec<u32>,
    /// For the turn with a tool's input, the turn with its output.
    #[serde(skip)]
    pub results: BTreeMap<u32, u32>,
    /// What turns of any epoch cost, with the subagents that they started.
    #[serde(skip)]
    pub costs: BTreeMap<u32, Spend>,
}

impl Outline {
    /// What these turns cost, with the subagents that they started.
    pub fn between(&self, turns: impl RangeBounds<u32>) -> Spend {
        self.costs.iter().filter(|(turn, _)| turns.contains(*turn)).map(|(_, cost)| *cost).sum()
    }

    /// What its subagents cost together.
    pub fn delegated(&self) -> Spend {
        self.subagents.iter().map(|subagent| subagent.spend).sum()
    }

    /// The cost as it is shown, with the part of it that is its subagents'.
    pub fn price_tag(&self) -> String {
        let (all, delegated) = (self.spend.price_tag(), self.delegated());
        match delegated.requests {
            0 => all,
            _ => format!("{all}, of which subagents {}", delegated.price_tag()),
        }
    }

    /// Adds a part of the cost to the whole, to its turn, and to that turn's prompt or the rest.
    fn add(&mut self, turn: Option<u32>, spend: Spend) {
        self.spend += spend;
        if let Some(turn) = turn {
            *self.costs.entry(turn).or_default() += spend;
        }
        let shown = turn.filter(|turn| self.turns.binary_search(turn).is_ok());
        let prompt = |turn| self.exchanges.partition_point(|it| it.turn <= turn).checked_sub(1);
        match shown.and_then(prompt) {
            Some(prompt) => self.exchanges[prompt].spend += spend,
            None => self.rest += spend,
        }
    }
}

/// A prompt, and what followed it up to the next.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Exchange {
    /// The turn of the prompt.
    pub turn: u32,
    /// How it begins.
    pub opening: String,
    /// What answering it cost, with the subagents that were started for it.
    #[serde(flatten)]
    pub spend: Spend,
}

/// A subagent's part in a session's cost.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct SubagentCost {
    /// Its id.
    pub id: SessionId,
    /// Its title.
    pub title: String,
    /// The session's last call of a tool before it began.
    pub turn: Option<u32>,
    /// What it cost, with its own subagents.
    #[serde(flatten)]
    pub spend: Spend,
}

impl Costs<'_> {
    /// What each of these sessions cost, with its subagents.
    pub fn of_sessions(&self, sessions: &[Session]) -> Result<Vec<Spend>> {
        let mut tariff = self.tariff()?;
        self.store.read(|| sessions.iter().map(|it| self.of_session(it, &mut tariff)).collect())
    }

    fn of_session(&self, session: &Session, tariff: &mut Tariff) -> Result<Spend> {
        let mut family = self.store.sessions(self.access).descendants(&session.id)?;
        family.push(session.clone());
        let query = StatsQuery::default();
        let cells = self.cells(&Selection::new(&query, TimeZone::UTC, &family), tariff)?;
        Ok(cells.iter().map(|cell| cell.spend).sum())
    }

    /// The outline of one epoch of a session.
    pub fn outline(&self, session: &Session, epoch: u32) -> Result<Outline> {
        Projects::new(self.workspace).require_included(session.project.as_ref())?;
        let (mut outline, mut tariff) = (Outline::default(), self.tariff()?);
        let markers = self.store.messages(self.access).markers(session.num, epoch)?;
        let timeline = Timeline::of(&markers);

        let mut parts = Vec::new();
        self.store.usage(self.access).each_request(Some(session.num), |used| {
            let spend = tariff.spend(&used, used.at.or(session.updated));
            // Where the editor keeps requests apart from turns, only the clock joins the two.
            let by_clock = || timeline.written_at(used.at.filter(|_| !used.billing.summed)?);
            parts.push((used.turn.map(|turn| timeline.or_its_call(turn)).or_else(by_clock), spend));
            outline.own += spend;
        })?;
        let mut subagents = self.store.sessions(self.access).descendants(&session.id)?;
        subagents.retain(|it| it.parent.as_ref() == Some(&session.id));
        for subagent in subagents {
            let spend = self.of_session(&subagent, &mut tariff)?;
            let turn = subagent.started.and_then(|at| timeline.call_before(at));
            parts.push((turn, spend));
            outline.subagents.push(SubagentCost {
                id: subagent.id,
                title: subagent.title,
                turn,
                spend,
            });
        }

        for marker in markers.iter().filter(|it| it.in_epoch) {
            outline.turns.push(marker.turn);
            outline.results.extend(marker.result.map(|result| (marker.turn, result)));
            outline.exchanges.extend(marker.opening.as_ref().map(|opening| Exchange {
                turn: marker.turn,
                opening: one_line(opening, OPENING_BYTES),
                spend: Spend::default(),
            }));
        }
        for (turn, spend) in parts {
            outline.add(turn, spend);
        }
        Ok(outline)
    }
}

/// The turns of every epoch that a cost can be given to.
struct Timeline<'a> {
    /// The prompts and the model's turns that have a time, in its order.
    spoken: Vec<&'a Marker>,
    /// For the turn with a tool's output, the turn with its input.
    calls: BTreeMap<u32, u32>,
}

impl<'a> Timeline<'a> {
    fn of(markers: &'a [Marker]) -> Self {
        let is_spoken = |it: &&Marker| {
            matches!(it.role, Role::User | Role::Assistant | Role::Thinking | Role::ToolCall)
        };
        let mut spoken: Vec<_> =
            markers.iter().filter(is_spoken).filter(|it| it.at.is_some()).collect();
        spoken.sort_by_key(|marker| marker.at);
        let calls = markers.iter().filter_map(|it| Some((it.result?, it.turn))).collect();
        Self { spoken, calls }
    }

    /// A request that is recorded after a tool's output wrote the call.
    fn or_its_call(&self, turn: u32) -> u32 {
        self.calls.get(&turn).copied().unwrap_or(turn)
    }

    /// The model's last turn by that time or, straight after a prompt, its next.
    fn written_at(&self, at: Time) -> Option<u32> {
        let mut near = self.spoken[self.count_until(at).saturating_sub(1)..].iter().take(2);
        near.find(|marker| marker.role != Role::User).map(|marker| marker.turn)
    }

    /// The last call by that time, else the last turn.
    fn call_before(&self, at: Time) -> Option<u32> {
        let earlier = &self.spoken[..self.count_until(at)];
        let call = earlier.iter().rfind(|marker| marker.role == Role::ToolCall);
        call.or(earlier.last()).map(|marker| marker.turn)
    }

    fn count_until(&self, at: Time) -> usize {
        self.spoken.partition_point(|marker| marker.at <= Some(at))
    }
}
