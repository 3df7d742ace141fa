//! The branch of each request and the plan's limits, for a machine that fetches no editor's file.
//!
//! Remotes have no columns for those, and a member may have no right to add any. So they go as a
//! chunk of a source that no session has. Only its person can read a chunk, and the first release
//! passes over this one.

use std::collections::BTreeMap;

use keepwell_model::{PlanLimit, Request, Time};
use keepwell_remotes::rows::ChunkRow;
use keepwell_store::Charge;
use serde::{Deserialize, Serialize};

/// The place of that source among a session's.
pub(crate) const SOURCE: u32 = u32::MAX;

/// Resets that are this close, in milliseconds, end the same window.
const SAME_RESET_MILLIS: u64 = 600_000;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Circumstances {
    /// Each branch with the time of the first of a run of requests on it, unless there is only one.
    branches: Vec<(Option<Time>, Option<String>)>,
    /// The last limits that were recorded in each window, by the key of their request.
    limits: BTreeMap<String, Vec<PlanLimit>>,
}

impl Circumstances {
    /// Those of all a session's requests, if there is more to them than its `last_branch`.
    pub(crate) fn of(charges: Vec<Charge>, last_branch: Option<&str>) -> Option<Self> {
        let mut requests: Vec<_> = charges.into_iter().map(|charge| charge.request).collect();
        requests.sort_by_key(|request| request.at);
        let mut branches: Vec<_> = requests.iter().map(|it| (it.at, it.branch.clone())).collect();
        branches.dedup_by(|later, earlier| later.1 == earlier.1);
        if branches.iter().all(|(_, branch)| branch.as_deref() == last_branch) {
            branches.clear();
        }

        let mut told: Vec<_> =
            requests.into_iter().rev().filter(|it| !it.limits.is_empty()).collect();
        let resets = |request: &Request| request.limits[0].resets.millis();
        told.dedup_by(|a, b| resets(a).abs_diff(resets(b)) < SAME_RESET_MILLIS);
        let limits = told.into_iter().map(|request| (request.key, request.limits)).collect();
        Some(Self { branches, limits }).filter(|it| *it != Self::default())
    }

    /// Reads them from a session's chunks, which are in order.
    pub(crate) fn read(chunks: &[ChunkRow]) -> Self {
        let parts = chunks.iter().filter(|chunk| chunk.source == SOURCE);
        let json: Vec<u8> = parts.flat_map(|part| part.data.iter().copied()).collect();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    /// Gives a request its own.
    pub(crate) fn restore(&self, mut charge: Charge) -> Charge {
        let request = &mut charge.request;
        let begun = &self.branches[..self.branches.partition_point(|run| run.0 <= request.at)];
        request.branch = begun.last().and_then(|run| run.1.clone());
        request.limits = self.limits.get(&request.key).cloned().unwrap_or_default();
        charge
    }
}
