//! What sessions used and cost. Money is worked out here, so a corrected price corrects the past.

mod cells;
mod groups;
mod outline;
mod remote;
mod spend;
mod tools;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use keepwell_model::{SessionId, Time, Tokens};
use keepwell_store::{Session, SessionFilter, SessionNum};
use schemars::JsonSchema;
use serde::Serialize;

use self::cells::Cell;
pub use self::groups::{Breakdown, By, Group};
pub use self::outline::{Exchange, Outline};
pub use self::spend::Spend;
pub use self::tools::ToolUsage;
use crate::{Costs, Result};

/// What is to be added up.
#[derive(Debug, Clone, Default)]
pub struct StatsQuery {
    /// Which sessions. Its times apply to each request, so a long session is split at them.
    pub filter: SessionFilter,
    /// What to break the total down by.
    pub by: Option<By>,
    /// The zone in which days begin, if not that of the settings.
    pub zone: Option<TimeZone>,
    /// Whether a subagent is a group of its own, rather than a part of its session.
    pub subagents_apart: bool,
}

/// The total, and its parts.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Stats {
    /// How many sessions. A subagent is one only where its parent is not archived.
    pub sessions: usize,
    /// How many subagents.
    pub subagents: usize,
    /// How many of the sessions record no usage, and so have no cost.
    pub sessions_without_usage: usize,
    /// What they all used.
    #[serde(flatten)]
    pub spend: Spend,
    /// The models without a price. What they cost is missing from every figure.
    pub unpriced: Vec<Unpriced>,
    /// If there are any, how many tokens that leaves out and what to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<String>,
    /// The parts: periods in order, anything else by cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<Group>>,
    /// The tools, most called first, when the query is by tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<ToolUsage>>,
}

/// A model without a price.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Unpriced {
    /// Its name, if the editor recorded one.
    pub model: Option<String>,
    /// How many requests went to it.
    pub requests: u64,
    /// What they used.
    pub tokens: Tokens,
}

/// The sessions that a query is about, at any time.
struct Selection<'a> {
    query: &'a StatsQuery,
    zone: TimeZone,
    by_num: HashMap<SessionNum, &'a Session>,
    by_id: HashMap<&'a SessionId, &'a Session>,
}

impl<'a> Selection<'a> {
    /// Whether any of the time from `first` to `last` is in the query's period.
    fn covers(&self, first: Option<Time>, last: Option<Time>) -> bool {
        let SessionFilter { since, until, .. } = self.query.filter;
        since.is_none_or(|since| last.is_some_and(|last| last >= since))
            && until.is_none_or(|until| first.is_some_and(|first| first < until))
    }

    /// The session of something that happened in the period, and when it did.
    fn admit(&self, session: SessionNum, at: Option<Time>) -> Option<(&'a Session, Option<Time>)> {
        let session = *self.by_num.get(&session)?;
        let at = at.or(session.updated);
        self.covers(at, at).then_some((session, at))
    }

    fn day(&self, at: Option<Time>) -> Option<Date> {
        Some(at?.local(&self.zone).date())
    }

    /// The session that a subagent worked for, through any number of others.
    fn top(&self, session: &'a Session) -> &'a Session {
        // The bound ends a circle of parents, which only a damaged store could have.
        const DEEPEST: usize = 32;
        let parent = |child: &&'a Session| self.by_id.get(child.parent.as_ref()?).copied();
        std::iter::successors(Some(session), parent).take(DEEPEST).last().unwrap_or(session)
    }
}

impl Costs<'_> {
    /// Adds up tokens and their cost at list prices.
    pub fn stats(&self, query: &StatsQuery) -> Result<Stats> {
        Ok(self.breakdowns(query, [])?.0)
    }

    /// The [`stats`](Self::stats), and from the same reading their parts in several other ways.
    pub fn breakdowns<const N: usize>(
        &self,
        query: &StatsQuery,
        ways: [Breakdown; N],
    ) -> Result<(Stats, [Vec<Group>; N])> {
        let filter = SessionFilter { since: None, until: None, ..query.filter.clone() };
        self.store.read(|| {
            let mut sessions = self.store.sessions(self.access).list(&filter, 0, usize::MAX)?;
            // One that only changed this project's files is counted under its own.
            sessions.retain(|it| filter.project.is_none() || it.project == filter.project);
            let selection = Selection {
                query,
                zone: query.zone.clone().unwrap_or_else(|| self.workspace.zone()),
                by_num: sessions.iter().map(|session| (session.num, session)).collect(),
                by_id: sessions.iter().map(|session| (&session.id, session)).collect(),
            };
            let mut cells = self.cells(&selection)?;
            let paying: HashSet<_> = cells.iter().map(|cell| cell.session.num).collect();
            let counted = cells.iter().filter(|cell| cell.spend.tokens.total() > 0);
            let paid_for: HashSet<_> = counted.map(|cell| cell.top.num).collect();

            let unpriced = unpriced(cells.iter().map(|cell| (cell.model.as_deref(), cell.spend)));
            let mut stats = Stats { unpriced, ..Stats::default() };
            cells.iter().for_each(|cell| stats.spend += cell.spend);
            stats.shortfall = stats.spend.shortfall();
            for session in &sessions {
                if !paying.contains(&session.num)
                    && !selection.covers(session.started, session.updated)
                {
                    continue;
                } else if selection.top(session).num != session.num {
                    stats.subagents += 1;
                    continue;
                }
                stats.sessions += 1;
                if !paid_for.contains(&session.num) {
                    stats.sessions_without_usage += 1;
                    if let Some((_, at)) = selection.admit(session.num, None) {
                        cells.push(Cell {
                            session,
                            top: session,
                            model: None,
                            day: selection.day(at),
                            spend: Spend::default(),
                        });
                    }
                }
            }
            let cells: Vec<_> = cells.iter().collect();
            match query.by {
                Some(By::Tool) => stats.tools = Some(self.tool_usage(&selection)?),
                Some(by) => stats.groups = Some(self.groups(by.into(), &cells, &selection)?),
                None => {}
            }
            let mut parts = ways.map(|_| Vec::new());
            for (groups, way) in parts.iter_mut().zip(ways) {
                *groups = self.groups(way, &cells, &selection)?;
            }
            Ok((stats, parts))
        })
    }
}

fn unpriced<'a>(spent: impl Iterator<Item = (Option<&'a str>, Spend)>) -> Vec<Unpriced> {
    let mut models: BTreeMap<_, Spend> = BTreeMap::new();
    for (model, spend) in spent.filter(|(_, spend)| spend.unpriced_requests > 0) {
        *models.entry(model).or_default() += spend;
    }
    let listed = |(model, spend): (Option<&str>, Spend)| Unpriced {
        model: model.map(Into::into),
        requests: spend.requests,
        tokens: spend.tokens,
    };
    models.into_iter().map(listed).collect()
}
