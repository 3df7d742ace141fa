//! What sessions used and cost. Money is worked out here, so a corrected price corrects the past.

mod cells;
mod current;
mod groups;
mod outline;
mod remote;
mod spend;
mod tools;
mod windows;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use keepwell_model::{HostId, SessionId, Time, Tokens};
use keepwell_store::{Session, SessionFilter, SessionNum};
use keepwell_workspace::Period;
use schemars::JsonSchema;
use serde::Serialize;

use self::cells::{Cell, Tariff};
pub use self::current::{OpenWindow, PlanUse};
pub use self::groups::{Breakdown, By, Group};
pub use self::outline::{Exchange, Outline, SubagentCost};
pub use self::spend::Spend;
pub use self::tools::ToolUsage;
pub use self::windows::UsageWindow;
use self::windows::Windows;
use crate::{Costs, Result};

/// What is to be added up.
#[derive(Debug, Clone, Default)]
pub struct StatsQuery {
    /// Which sessions. Its times and its branch apply to each request, and so may split a session.
    pub filter: SessionFilter,
    /// What to break the total down by.
    pub by: Option<By>,
    /// The zone in which days begin, if not that of the settings.
    pub zone: Option<TimeZone>,
    /// Whether a subagent is a group of its own, rather than a part of its session.
    pub subagents_apart: bool,
    /// Only requests to this model.
    pub model: Option<String>,
    /// Only sessions that this installation archived.
    pub host: Option<HostId>,
    /// Only sessions that called this tool, themselves or through a subagent.
    pub tool: Option<String>,
    /// Only what this grouping has no key for.
    pub lacking: Option<By>,
}

impl StatsQuery {
    /// Whether what a member shares only as totals can answer it, on a remote.
    pub fn takes_totals(&self) -> bool {
        self.filter.editors.is_empty()
            && !matches!(self.by, Some(By::Editor | By::Host | By::Session | By::Tool))
    }

    /// Whether it asks for less than all that its sessions did in its period.
    fn is_narrowed(&self) -> bool {
        let names = [&self.filter.branch, &self.model, &self.tool];
        names.iter().any(|it| it.is_some()) || self.host.is_some() || self.lacking.is_some()
    }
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
    /// What was used in the period before, if the query's has a start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<PeriodBefore>,
    /// Where each editor's plan stands now, when the query is by window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current: Option<Vec<PlanUse>>,
    /// The parts: periods in order, anything else by cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<Group>>,
    /// The tools, most called first, when the query is by tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<ToolUsage>>,
}

impl Stats {
    /// How the cost compares with that of the period before, in words.
    pub fn change(&self) -> Option<String> {
        let before = &self.before.as_ref()?.spend;
        let change = (self.spend.cost_usd / before.cost_usd - 1.0) * 100.0;
        Some(match before.price_tag() {
            _ if before.tokens.total() == 0 => "nothing in the period before".into(),
            tag if change.is_finite() => format!("{change:+.0}% from {tag} in the period before"),
            tag => format!("{tag} in the period before"),
        })
    }
}

/// The period before that of a query, as far into it as that one has gone.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PeriodBefore {
    /// Its first instant.
    pub since: Time,
    /// The first instant after it.
    pub until: Time,
    /// What was used in it.
    #[serde(flatten)]
    pub spend: Spend,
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
    /// There are none unless a breakdown needs them.
    windows: Windows,
}

impl<'a> Selection<'a> {
    fn new(query: &'a StatsQuery, zone: TimeZone, sessions: &'a [Session]) -> Self {
        Self {
            query,
            zone,
            by_num: sessions.iter().map(|session| (session.num, session)).collect(),
            by_id: sessions.iter().map(|session| (&session.id, session)).collect(),
            windows: Windows::default(),
        }
    }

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
        let filter =
            SessionFilter { since: None, until: None, branch: None, ..query.filter.clone() };
        let zone = query.zone.clone().unwrap_or_else(|| self.workspace.zone());
        let mut tariff = self.tariff()?;
        self.store.read(|| {
            let mut sessions = self.store.sessions(self.access).list(&filter, 0, usize::MAX)?;
            // One that only changed this project's files is counted under its own.
            sessions.retain(|it| filter.project.is_none() || it.project == filter.project);
            let mut selection = Selection::new(query, zone.clone(), &sessions);
            if ways.iter().copied().chain(query.by.map(Into::into)).any(Breakdown::has_windows) {
                selection.windows = Windows::read(self, None)?;
            }
            let cells = self.wanted(&selection, &mut tariff)?;
            let mut stats = totals(&selection, &cells);
            stats.before = self.period_before(query, &zone, &sessions, &mut tariff)?;
            if query.by == Some(By::Window) {
                stats.current = Some(self.current(&query.filter.editors, Time::now())?);
            }
            let cells: Vec<_> = cells.iter().collect();
            match query.by {
                Some(By::Tool) => stats.tools = Some(self.tool_usage(&selection, &cells)?),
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

    /// The cells that a query asks for. A session that paid for nothing has an empty one.
    fn wanted<'a>(&self, selection: &Selection<'a>, tariff: &mut Tariff) -> Result<Vec<Cell<'a>>> {
        let mut cells = self.cells(selection, tariff)?;
        let paying: HashSet<_> = cells.iter().map(|cell| cell.top.num).collect();
        for &session in selection.by_num.values().filter(|it| !paying.contains(&it.num)) {
            if selection.top(session).num == session.num
                && let Some((_, at)) = selection.admit(session.num, None)
            {
                cells.push(Cell::empty(session, selection.day(at)));
            }
        }
        let StatsQuery { filter: SessionFilter { branch, .. }, model, host, tool, lacking, .. } =
            selection.query;
        let callers = tool.as_deref().map(|tool| self.callers(selection, tool)).transpose()?;
        cells.retain(|cell| {
            (branch.is_none() || cell.branch.as_deref() == branch.as_deref())
                && (model.is_none() || cell.model.as_deref() == model.as_deref())
                && host.is_none_or(|host| cell.session.host == host)
                && callers.as_ref().is_none_or(|callers| callers.contains(&cell.top.num))
                && lacking.is_none_or(|by| by.has_no_key_for(cell))
        });
        Ok(cells)
    }

    fn period_before(
        &self,
        query: &StatsQuery,
        zone: &TimeZone,
        sessions: &[Session],
        tariff: &mut Tariff,
    ) -> Result<Option<PeriodBefore>> {
        let now = Time::now();
        let period = query
            .filter
            .since
            .map(|start| Period { start, end: query.filter.until.unwrap_or(now) });
        let Some(Period { start, end }) = period.and_then(|it| it.before(zone, now)) else {
            return Ok(None);
        };
        let mut query = query.clone();
        (query.filter.since, query.filter.until) = (Some(start), Some(end));
        let cells = self.wanted(&Selection::new(&query, zone.clone(), sessions), tariff)?;
        let spend = cells.iter().map(|cell| cell.spend).sum();
        Ok(Some(PeriodBefore { since: start, until: end, spend }))
    }
}

/// Adds up the cells, and counts the sessions that have one.
fn totals(selection: &Selection<'_>, cells: &[Cell<'_>]) -> Stats {
    let tops: HashSet<_> = cells.iter().map(|cell| cell.top.num).collect();
    let paying: HashSet<_> = cells.iter().map(|cell| cell.session.num).collect();
    let counted = cells.iter().filter(|cell| cell.spend.tokens.total() > 0);
    let paid_for: HashSet<_> = counted.map(|cell| cell.top.num).collect();
    let took_part = |session: &Session| {
        paying.contains(&session.num)
            || !selection.query.is_narrowed() && selection.covers(session.started, session.updated)
    };
    let subagents = selection.by_num.values().filter(|it| selection.top(it).num != it.num);
    let spend: Spend = cells.iter().map(|cell| cell.spend).sum();
    Stats {
        sessions: tops.len(),
        subagents: subagents.filter(|it| took_part(it)).count(),
        sessions_without_usage: tops.len() - paid_for.len(),
        unpriced: unpriced(cells.iter().map(|cell| (cell.model.as_deref(), cell.spend))),
        shortfall: spend.shortfall(),
        spend,
        ..Stats::default()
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
