//! How often each tool was called.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::Selection;
use crate::{Keepwell, Result};

/// A call's id is taken to be random, and so to mark a fork's copy, from this length on.
const RANDOM_ID_BYTES: usize = 16;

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

impl Keepwell {
    pub(super) fn tool_usage(&self, selection: &Selection<'_>) -> Result<Vec<ToolUsage>> {
        let mut tools: BTreeMap<String, (HashSet<_>, u64, u64)> = BTreeMap::new();
        let mut seen = HashSet::new();
        self.store.usage().each_tool_call(|call| {
            let Some((session, _)) = selection.admit(call.session, call.at) else { return };
            let random = call.call_id.filter(|id| id.len() >= RANDOM_ID_BYTES);
            if random.is_none_or(|id| seen.insert((xxh3_64(id.as_bytes()), call.digest))) {
                let (sessions, calls, failed) = tools.entry(call.name.into()).or_default();
                sessions.insert(selection.top(session).num);
                *calls += 1;
                *failed += u64::from(call.failed);
            }
        })?;
        let mut tools: Vec<_> = tools
            .into_iter()
            .map(|(tool, (sessions, calls, failed))| ToolUsage {
                tool,
                sessions: sessions.len(),
                calls,
                failed,
            })
            .collect();
        tools.sort_by_key(|tool| Reverse(tool.calls));
        Ok(tools)
    }
}
