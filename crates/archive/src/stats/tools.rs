//! How often each tool was called.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use keepwell_store::{Session, SessionNum, ToolSum};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Cell, Selection};
use crate::{Costs, Result};

/// The calls of one tool.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolUsage {
    /// The tool, as the editor names it.
    pub tool: String,
    /// How many sessions called it.
    pub sessions: usize,
    /// How often.
    pub calls: u64,
    /// How many of the calls are known to have failed.
    pub failed: u64,
}

/// The calls of one tool so far.
#[derive(Default)]
struct Tally {
    /// The sessions that made them, or whose subagents did.
    sessions: HashSet<SessionNum>,
    calls: u64,
    failed: u64,
}

impl Costs<'_> {
    /// The tools that the sessions with these cells called.
    pub(super) fn tool_usage(
        &self,
        selection: &Selection<'_>,
        cells: &[&Cell<'_>],
    ) -> Result<Vec<ToolUsage>> {
        let (tops, is_narrowed): (HashSet<_>, _) =
            (cells.iter().map(|cell| cell.top.num).collect(), selection.query.is_narrowed());
        let tallies = self.tally(selection, |top| !is_narrowed || tops.contains(&top))?;
        let usage = |(tool, Tally { sessions, calls, failed })| ToolUsage {
            tool,
            sessions: sessions.len(),
            calls,
            failed,
        };
        let mut tools: Vec<_> = tallies.into_iter().map(usage).collect();
        tools.sort_by_cached_key(|tool| (Reverse(tool.calls), tool.tool.clone()));
        Ok(tools)
    }

    /// The sessions that called a tool, themselves or through a subagent.
    pub(super) fn callers(
        &self,
        selection: &Selection<'_>,
        tool: &str,
    ) -> Result<HashSet<SessionNum>> {
        Ok(self.tally(selection, |_| true)?.remove(tool).unwrap_or_default().sessions)
    }

    fn tally(
        &self,
        selection: &Selection<'_>,
        is_wanted: impl Fn(SessionNum) -> bool,
    ) -> Result<HashMap<String, Tally>> {
        let (usage, mut seen) = (self.store.usage(self.access), HashSet::default());
        let mut tools: HashMap<String, Tally> = HashMap::default();
        // Oldest first, so that a call counts for the session that made it and not for a fork.
        let mut sessions: Vec<&Session> = selection.by_num.values().copied().collect();
        sessions.retain(|it| {
            selection.covers(it.started, it.updated) && is_wanted(selection.top(it).num)
        });
        sessions.sort_by_key(|session| session.num);
        for session in sessions {
            let top = selection.top(session).num;
            let mut add = |name: String, calls, failed| {
                let tally = tools.entry(name).or_default();
                tally.sessions.insert(top);
                tally.calls += calls;
                tally.failed += failed;
            };
            // Sums serve unless the period cuts through them, or they hold a copy of a call.
            let sums = usage.tool_sums(session.num)?;
            let is_inside = |sum: &ToolSum| {
                selection.covers(sum.first, sum.first) && selection.covers(sum.last, sum.last)
            };
            if !sums.is_empty() && sums.iter().all(is_inside) && insert_if_all_new(&mut seen, &sums)
            {
                sums.into_iter().for_each(|sum| add(sum.name, sum.calls, sum.failed));
                continue;
            }
            usage.each_tool_call(session.num, |call| {
                let at = call.at.or(session.updated);
                if selection.covers(at, at) && call.identity.is_none_or(|it| seen.insert(it)) {
                    add(call.name.into(), 1, call.failed.into());
                }
            })?;
        }
        Ok(tools)
    }
}

/// Adds the identities of some calls to those `seen`, unless any is there or is there twice.
fn insert_if_all_new(seen: &mut HashSet<i64>, sums: &[ToolSum]) -> bool {
    let identities = || sums.iter().flat_map(|sum| &sum.identities);
    let Some(repeated) = identities().position(|identity| !seen.insert(*identity)) else {
        return true;
    };
    for identity in identities().take(repeated) {
        seen.remove(identity);
    }
    false
}
