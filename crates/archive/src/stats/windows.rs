//! Five-hour windows, as subscriptions count them.
//!
//! A window opens with an editor's first request after the last one closed. It begins on the hour,
//! unless the editor recorded when it resets. All of the user's sessions count, whatever is asked for.

use std::collections::BTreeMap;
use std::time::Duration;

use keepwell_model::{PlanLimit, Time};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Costs, Result};

const HOUR_MILLIS: i64 = 3_600_000;

const LENGTH: Duration = Duration::from_hours(5);

/// Resets that are this close are one, as is a request this close to the start of its window.
const SLACK: Duration = Duration::from_mins(10);

/// Five hours of one editor's use.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct UsageWindow {
    /// The editor's id.
    pub editor: String,
    /// Its first instant.
    pub start: Time,
    /// When it resets.
    pub end: Time,
    /// Whether the editor recorded that time. If not, it follows from the requests.
    pub recorded: bool,
    /// The plan's limits as the editor last recorded them in it.
    pub limits: Vec<PlanLimit>,
}

/// What is known of one editor's plan.
#[derive(Default)]
pub(super) struct Plan {
    /// In order. None overlaps another.
    pub(super) windows: Vec<UsageWindow>,
    /// Each record of its limits, in order.
    pub(super) limits: Vec<Vec<PlanLimit>>,
}

/// The plans, by editor.
#[derive(Default)]
pub(super) struct Windows(pub(super) BTreeMap<String, Plan>);

impl Windows {
    /// Works them out from all requests, and from the limits that were recorded `since` a time.
    pub(super) fn read(costs: &Costs<'_>, since: Option<Time>) -> Result<Self> {
        let usage = costs.store.usage(costs.access);
        let mut editors: BTreeMap<String, (Vec<Time>, Vec<Vec<PlanLimit>>)> = BTreeMap::new();
        usage.each_span(|editor, first, last| {
            editors.entry(editor.into()).or_default().0.extend([first, last]);
        })?;
        usage.each_limits(since, |editor, limits| {
            editors.entry(editor.into()).or_default().1.push(limits);
        })?;
        let mut plans = BTreeMap::new();
        for (editor, (mut times, mut limits)) in editors {
            times.sort_unstable();
            limits.sort_by_key(|limits| as_of(limits));
            let windows = divide(&editor, &times, &limits);
            plans.insert(editor, Plan { windows, limits });
        }
        Ok(Self(plans))
    }

    /// The window of an editor's request that was made `at` this time.
    pub(super) fn at(&self, editor: &str, at: Time) -> Option<&UsageWindow> {
        let windows = &self.0.get(editor)?.windows;
        windows.get(windows.partition_point(|window| window.end <= at))
    }
}

fn as_of(limits: &[PlanLimit]) -> Option<Time> {
    limits.first().map(|limit| limit.as_of)
}

/// The windows that have these `times`. Both they and the records of `limits` are in order.
fn divide(editor: &str, times: &[Time], limits: &[Vec<PlanLimit>]) -> Vec<UsageWindow> {
    let five_hourly = limits.iter().flatten().filter(|limit| limit.minutes.div_ceil(60) == 5);
    let mut resets: Vec<_> = five_hourly.map(|limit| limit.resets).collect();
    resets.sort_unstable();
    resets.dedup_by(|later, earlier| later.since(*earlier) < SLACK);

    let mut windows: Vec<UsageWindow> = Vec::new();
    for &at in times {
        let closed = windows.last().map(|window| window.end);
        if closed.is_some_and(|closed| at < closed) {
            continue;
        }
        let from = |start: Time| closed.map_or(start, |closed| closed.max(start));
        let reset = resets.get(resets.partition_point(|reset| *reset <= at));
        let (start, end, recorded) = match reset.map(|&end| (end.before(LENGTH), end)) {
            Some((start, end)) if start <= at.after(SLACK) => (from(start.min(at)), end, true),
            next => {
                let past_the_hour = at.millis().rem_euclid(HOUR_MILLIS).unsigned_abs();
                let start = from(at.before(Duration::from_millis(past_the_hour)));
                let end = start.after(LENGTH);
                (start, next.map_or(end, |(next, _)| end.min(next)), false)
            }
        };
        let known = &limits[..limits.partition_point(|limits| as_of(limits) < Some(end))];
        let latest = known.last().filter(|limits| as_of(limits) >= Some(start));
        let limits = latest.cloned().unwrap_or_default();
        windows.push(UsageWindow { editor: editor.into(), start, end, recorded, limits });
    }
    windows
}
