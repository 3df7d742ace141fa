//! How often each tool was called.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use serde::Serialize;

use super::Selection;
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

impl Costs<'_> {
    pub(super) fn tool_usage(&self, selection: &Selection<'_>) -> Result<Vec<ToolUsage>> {
        let mut tools: HashMap<String, (HashSet<_>, u64, u64)> = HashMap::default();
        let mut seen = HashSet::default();
        // Oldest first, so that a call counts for the session that made it and not for a fork.
        let mut sessions: Vec<_> = selection.by_num.values().collect();
        sessions.retain(|session| selection.covers(session.started, session.updated));
        sessions.sort_by_key(|session| session.num);
        for session in sessions {
            let top = selection.top(session).num;
            self.store.usage(self.access).each_tool_call(session.num, |call| {
                let at = call.at.or(session.updated);
                if !selection.covers(at, at) || call.identity.is_some_and(|it| !seen.insert(it)) {
                    return;
                }
                let (sessions, calls, failed) = match tools.get_mut(call.name) {
                    Some(tally) => tally,
                    None => tools.entry(call.name.into()).or_default(),
                };
                sessions.insert(top);
                *calls += 1;
                *failed += u64::from(call.failed);
            })?;
        }
        let mut tools: Vec<_> = tools
            .into_iter()
            .map(|(tool, (sessions, calls, failed))| ToolUsage {
                tool,
                sessions: sessions.len(),
                calls,
                failed,
            })
            .collect();
        tools.sort_by_cached_key(|tool| (Reverse(tool.calls), tool.tool.clone()));
        Ok(tools)
    }
}
