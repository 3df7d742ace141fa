//! Where each editor's plan stands now.

use std::time::Duration;

use jiff::tz::TimeZone;
use keepwell_model::figures::{compact, dollars};
use keepwell_model::{PlanLimit, Time};
use keepwell_store::SessionFilter;
use schemars::JsonSchema;
use serde::Serialize;

use super::spend::rounded;
use super::{Selection, Spend, StatsQuery, UsageWindow, Windows};
use crate::{Costs, Result};

/// No limit's window is longer than this.
const LONGEST_LIMIT: Duration = Duration::from_hours(31 * 24);

/// A pace is taken over this long at least, since a first burst says little.
const SHORTEST_PACE: Duration = Duration::from_mins(15);

/// What is used of one editor's plan.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PlanUse {
    /// The editor's id.
    pub editor: String,
    /// The five-hour window, if one is open.
    pub window: Option<OpenWindow>,
    /// The limits that the editor last recorded, less those that have been reset since.
    pub limits: Vec<PlanLimit>,
}

/// A five-hour window that has yet to reset.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct OpenWindow {
    /// Its first instant.
    pub start: Time,
    /// When it resets.
    pub resets: Time,
    /// What was used in it so far, in all projects.
    #[serde(flatten)]
    pub spend: Spend,
    /// The pace since it began, in tokens.
    pub tokens_per_hour: u64,
    /// The same in dollars.
    #[serde(serialize_with = "rounded")]
    pub usd_per_hour: f64,
    /// What it will have cost by its reset, at that pace.
    #[serde(serialize_with = "rounded")]
    pub projected_usd: f64,
}

impl OpenWindow {
    /// Its use and its reset in words, on the clocks of `zone`.
    pub fn summary(&self, zone: &TimeZone) -> String {
        let [start, resets] = [self.start, self.resets].map(|it| it.local(zone).strftime("%R"));
        let (cost, tokens) = (self.spend.price_tag(), compact(self.spend.tokens.total()));
        format!("{cost} and {tokens} tokens since {start}, resets {resets}")
    }

    /// Its pace in words.
    pub fn pace(&self) -> String {
        match self.spend.cost() {
            None => format!("{} tokens an hour", compact(self.tokens_per_hour)),
            Some(_) => format!(
                "{} an hour, which makes {} by then",
                dollars(self.usd_per_hour),
                dollars(self.projected_usd)
            ),
        }
    }
}

impl Costs<'_> {
    /// Each of these `editors`, or of all, that has an open window or a limit in force `now`.
    pub fn current(&self, editors: &[String], now: Time) -> Result<Vec<PlanUse>> {
        self.store.read(|| {
            let mut uses = Vec::new();
            for (editor, mut plan) in Windows::read(self, Some(now.before(LONGEST_LIMIT)))?.0 {
                if !editors.is_empty() && !editors.contains(&editor) {
                    continue;
                }
                let open = plan.windows.iter().find(|it| (it.start..it.end).contains(&now));
                let window = open.map(|window| self.open_window(window, now)).transpose()?;
                let mut limits = plan.limits.pop().unwrap_or_default();
                limits.retain(|limit| limit.resets > now);
                if window.is_some() || !limits.is_empty() {
                    uses.push(PlanUse { editor, window, limits });
                }
            }
            Ok(uses)
        })
    }

    fn open_window(&self, window: &UsageWindow, now: Time) -> Result<OpenWindow> {
        let &UsageWindow { start, end, .. } = window;
        // A session's last request may be later than its last turn.
        let since = Some(start.before(Duration::from_hours(24)));
        let lately = SessionFilter {
            editors: vec![window.editor.clone()],
            since,
            ..SessionFilter::default()
        };
        let sessions = self.store.sessions(self.access).list(&lately, 0, usize::MAX)?;
        let filter = SessionFilter { since: Some(start), until: Some(end), ..lately };
        let query = StatsQuery { filter, ..StatsQuery::default() };
        let cells =
            self.cells(&Selection::new(&query, TimeZone::UTC, &sessions), &mut self.tariff()?)?;
        let spend: Spend = cells.iter().map(|cell| cell.spend).sum();

        let hours = |length: Duration| length.as_secs_f64() / 3600.0;
        let elapsed = hours(now.since(start).max(SHORTEST_PACE));
        let usd_per_hour = spend.cost_usd / elapsed;
        Ok(OpenWindow {
            start,
            resets: end,
            spend,
            tokens_per_hour: (spend.tokens.total() as f64 / elapsed) as u64,
            usd_per_hour,
            projected_usd: spend.cost_usd + usd_per_hour * hours(end.since(now)),
        })
    }
}
