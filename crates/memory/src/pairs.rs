//! Finding the memories that resemble each other, among many that are at hand.

use std::cmp::Reverse;
use std::collections::HashMap;

use keepwell_model::Memory;
use rayon::prelude::*;

use crate::compare::{Claim, Likeness};
use crate::links;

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
pub(crate) fn among(memories: &[Memory]) -> Vec<Pair> {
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
    let judge = |(older, newer): (usize, usize)| {
        let likeness = links::likeness(
            &memories[newer].note,
            &memories[older].note,
            claims[newer].against(&claims[older]),
        );
        (!matches!(likeness, Likeness::Related | Likeness::Unrelated)).then_some(Pair {
            older,
            newer,
            likeness,
        })
    };
    (0..memories.len()).into_par_iter().flat_map_iter(candidates).filter_map(judge).collect()
}
