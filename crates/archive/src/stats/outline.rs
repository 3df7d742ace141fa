//! The shape of one session: its prompts, and what each turn cost.

use std::collections::BTreeMap;

use keepwell_model::text::one_line;
use keepwell_model::{Role, Time};
use keepwell_store::{Marker, Session};
use keepwell_workspace::Projects;

use super::Spend;
use super::cells::Tariff;
use crate::{Costs, PriceList, Result};

/// How much of a prompt stands for it, in bytes.
const OPENING_BYTES: usize = 120;

/// A session at a glance.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Outline {
    /// The numbers of the turns of the epoch, in order.
    pub turns: Vec<u32>,
    /// Its prompts, in order.
    pub exchanges: Vec<Exchange>,
    /// For the turn with a tool's input, the turn with its output.
    pub results: BTreeMap<u32, u32>,
    /// What turns cost. Editors do not say which request wrote which turn, so it is told by the clock.
    pub costs: BTreeMap<u32, Spend>,
    /// What the session cost in all its epochs, without its subagents.
    pub spend: Spend,
}

/// A prompt, and what followed it up to the next.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Exchange {
    /// The turn of the prompt.
    pub turn: u32,
    /// How it begins.
    pub opening: String,
    /// What answering it cost.
    pub spend: Spend,
}

impl Costs<'_> {
    /// The outline of one epoch of a session.
    pub fn outline(&self, session: &Session, epoch: u32) -> Result<Outline> {
        Projects::new(self.workspace).require_included(session.project.as_ref())?;
        let (mut outline, mut tariff) =
            (Outline::default(), Tariff::new(PriceList::new(self.workspace).in_force()?));
        let markers = self.store.messages(self.access).markers(session.num, epoch)?;
        let spoken = |it: &&Marker| {
            matches!(it.role, Role::User | Role::Assistant | Role::Thinking | Role::ToolCall)
        };
        let mut timeline: Vec<_> =
            markers.iter().filter(spoken).filter(|it| it.at.is_some()).collect();
        timeline.sort_by_key(|marker| marker.at);
        self.store.usage(self.access).each_request(Some(session.num), |used| {
            let (quote, at) = (tariff.of(used.model).1, used.at.or(session.updated));
            let spend = Spend::of(&used, quote.as_ref().map(|quote| quote.at(at)));
            outline.spend += spend;
            // A sum of several requests belongs to no one turn.
            if let Some(turn) =
                used.at.filter(|_| !used.billing.summed).and_then(|at| written(&timeline, at))
            {
                *outline.costs.entry(turn).or_default() += spend;
            }
        })?;
        for Marker { turn, opening, result, .. } in markers.into_iter().filter(|it| it.in_epoch) {
            outline.turns.push(turn);
            outline.results.extend(result.map(|result| (turn, result)));
            if let Some(opening) = opening {
                let opening = one_line(&opening, OPENING_BYTES);
                outline.exchanges.push(Exchange { turn, opening, spend: Spend::default() });
            }
            if let Some((exchange, cost)) =
                outline.exchanges.last_mut().zip(outline.costs.get(&turn))
            {
                exchange.spend += *cost;
            }
        }
        Ok(outline)
    }
}

/// The turn that a request wrote: the model's last by that time or, straight after a prompt, its next.
fn written(timeline: &[&Marker], at: Time) -> Option<u32> {
    let after = timeline.partition_point(|marker| marker.at <= Some(at));
    let mut near = timeline[after.saturating_sub(1)..].iter().take(2);
    near.find(|marker| marker.role != Role::User).map(|marker| marker.turn)
}
