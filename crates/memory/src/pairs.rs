//! Finding the memories that resemble each other, among many that are at hand.

use std::cmp::Reverse;
use std::collections::HashMap;

use keepwell_model::Memory;
use keepwell_workspace::Workspace;
use rayon::prelude::*;

use crate::compare::{Claim, Likeness};
use crate::judge::Budget;
use crate::{judge, links};

/// How many of the latest memories that have a word are reached through it.
const REACH: usize = 64;

/// How many of the memories that share the most words with one are compared with it.
const CANDIDATES: usize = 8;

/// Two memories, by their positions, and how the newer stands to the older.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pair {
    pub(crate) older: usize,
    pub(crate) newer: usize,
    pub(crate) likeness: Likeness,
}

/// The pairs that repeat or contradict each other among `memories`, which run from old to new.
///
/// Each has a memory that `matters`. The model is asked about the latest first.
pub(crate) fn among(
    workspace: &Workspace,
    memories: &[Memory],
    matters: impl Fn(&Memory) -> bool + Sync,
    budget: Budget,
) -> Vec<Pair> {
    let claims: Vec<_> = memories.par_iter().map(|memory| Claim::of(&memory.note.text)).collect();
    let mut holders: HashMap<&str, Vec<usize>> = HashMap::new();
    for (at, claim) in claims.iter().enumerate() {
        claim.stems().for_each(|stem| holders.entry(stem).or_default().push(at));
    }
    let candidates = |newer: usize| {
        let mut shared: HashMap<usize, usize> = HashMap::new();
        for holders in claims[newer].stems().map(|stem| &holders[stem]) {
            let earlier = &holders[..holders.partition_point(|&at| at < newer)];
            earlier.iter().rev().take(REACH).for_each(|&at| *shared.entry(at).or_default() += 1);
        }
        let mut shared: Vec<_> = shared.into_iter().collect();
        shared.sort_unstable_by_key(|&(at, count)| Reverse((count, at)));
        shared.into_iter().take(CANDIDATES).map(move |(older, _)| (older, newer))
    };
    let note = |at: usize| &memories[at].note;
    let by_rules = |(older, newer): (usize, usize)| {
        let of_texts = claims[newer].against(&claims[older]);
        Pair { older, newer, likeness: links::likeness(note(newer), note(older), of_texts) }
    };
    let mut pairs: Vec<_> = (0..memories.len())
        .into_par_iter()
        .flat_map_iter(candidates)
        .filter(|&(older, newer)| matters(&memories[older]) || matters(&memories[newer]))
        .map(by_rules)
        .collect();
    let undecided = (pairs.iter().enumerate().rev())
        .filter(|(_, it)| links::is_undecided(note(it.newer), note(it.older), it.likeness))
        .map(|(at, it)| (at, note(it.older).text.as_str(), note(it.newer).text.as_str()));
    for at in judge::conflicting(workspace, undecided, budget) {
        pairs[at].likeness = Likeness::Conflict;
    }
    pairs.retain(|pair| !matches!(pair.likeness, Likeness::Related | Likeness::Unrelated));
    pairs
}
