//! Finding the memories that resemble each other, among any number of them.
//!
//! They are read a few at a time, from old to new. All that is kept of the earlier ones is, for
//! each word, the positions of the last few that had it.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use keepwell_model::Memory;
use keepwell_search::Models;
use keepwell_store::MemoryNum;
use keepwell_workspace::Workspace;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::compare::{Claim, Likeness};
use crate::judge::Budget;
use crate::{Result, judge, links};

/// How many of the latest memories that have a word are reached through it.
const REACH: usize = 64;

/// How many of the memories that share the most words with one are compared with it.
const CANDIDATES: usize = 8;

/// How many memories are read at once, and how many stay parsed. Each takes about 20 KB.
const STRETCH: usize = 100;
const MAX_PARSED: usize = 1_000;

/// Among how many of the latest pairs that the rules leave open the model's are chosen.
const MAX_UNDECIDED: usize = 80_000;

/// Two memories, by their positions, and how the newer stands to the older.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pair {
    pub(crate) older: usize,
    pub(crate) newer: usize,
    pub(crate) likeness: Likeness,
}

/// A pair that the rules leave open, with its older and its newer text.
type Undecided = (Pair, Arc<str>, Arc<str>);

struct Parsed {
    memory: Memory,
    text: Arc<str>,
    claim: Claim,
}

/// A pass over some memories.
pub(crate) struct Scan<'a> {
    workspace: &'a Workspace,
    /// From old to new.
    nums: Vec<MemoryNum>,
    /// How many of them have been compared.
    done: usize,
    /// By the hash of a word's stem.
    holders: HashMap<u64, VecDeque<u32>>,
    parsed: HashMap<usize, Parsed>,
    /// Without a model, none are kept.
    undecided: Option<VecDeque<Undecided>>,
}

impl<'a> Scan<'a> {
    /// A pass over the memories with these numbers, which run from old to new.
    pub(crate) fn new(workspace: &'a Workspace, nums: Vec<MemoryNum>) -> Self {
        let undecided = Models::new(workspace).has_entailment().then(VecDeque::new);
        Self {
            workspace,
            nums,
            done: 0,
            holders: HashMap::new(),
            parsed: HashMap::new(),
            undecided,
        }
    }

    /// Compares the next few memories with those before them, unless there are no more.
    ///
    /// Gives their positions, and the pairs that by the rules repeat or contradict each other. Each
    /// pair has a memory that `matters`.
    pub(crate) fn advance(
        &mut self,
        matters: impl Fn(MemoryNum) -> bool,
    ) -> Result<Option<(Range<usize>, Vec<Pair>)>> {
        let stretch = self.done..self.nums.len().min(self.done + STRETCH);
        if stretch.is_empty() {
            return Ok(None);
        }
        self.done = stretch.end;
        self.parse(stretch.clone())?;
        let mut candidates: Vec<_> = stretch.clone().flat_map(|at| self.candidates(at)).collect();
        candidates.retain(|&(older, newer)| matters(self.nums[older]) || matters(self.nums[newer]));
        let needed: BTreeSet<_> = candidates.iter().map(|it| it.0).chain(stretch.clone()).collect();
        if self.parsed.len() > MAX_PARSED {
            self.parsed.retain(|at, _| needed.contains(at));
        }
        self.parse(needed)?;

        let parsed = &self.parsed;
        let by_rules = |(older, newer): (usize, usize)| {
            let (old, new) = (parsed.get(&older)?, parsed.get(&newer)?);
            let of_texts = new.claim.against(&old.claim);
            let likeness = links::likeness(&new.memory.note, &old.memory.note, of_texts);
            Some(Pair { older, newer, likeness })
        };
        let mut pairs: Vec<_> = candidates.into_par_iter().filter_map(by_rules).collect();
        if let Some(undecided) = &mut self.undecided {
            for &pair in &pairs {
                let (old, new) = (&parsed[&pair.older], &parsed[&pair.newer]);
                if links::is_undecided(&new.memory.note, &old.memory.note, pair.likeness) {
                    undecided.push_back((pair, old.text.clone(), new.text.clone()));
                }
            }
            undecided.drain(..undecided.len().saturating_sub(MAX_UNDECIDED));
        }
        pairs.retain(|pair| !matches!(pair.likeness, Likeness::Related | Likeness::Unrelated));
        Ok(Some((stretch, pairs)))
    }

    /// The further conflicts that the model finds among the pairs so far, asked the latest first.
    pub(crate) fn judge(&self, budget: Budget) -> Vec<Pair> {
        let undecided = self.undecided.iter().flatten().rev();
        let texts = undecided.map(|(pair, old, new)| (*pair, &**old, &**new));
        let found = judge::conflicting(self.workspace, texts, budget);
        found.into_iter().rev().map(|pair| Pair { likeness: Likeness::Conflict, ..pair }).collect()
    }

    /// The memory at a position, unless it has gone meanwhile.
    pub(crate) fn memory(&self, at: usize) -> Result<Option<Memory>> {
        match self.parsed.get(&at) {
            Some(parsed) => Ok(Some(parsed.memory.clone())),
            None => {
                let memories = self.workspace.store().memories(self.workspace.access());
                Ok(memories.numbered(self.nums[at])?)
            }
        }
    }

    /// The older and the newer memory of a pair.
    pub(crate) fn both(&self, pair: Pair) -> Result<Option<[Memory; 2]>> {
        Ok(self.memory(pair.older)?.zip(self.memory(pair.newer)?).map(Into::into))
    }

    fn parse(&mut self, positions: impl IntoIterator<Item = usize>) -> Result<()> {
        let mut read = Vec::new();
        for at in positions.into_iter().filter(|at| !self.parsed.contains_key(at)) {
            read.extend(self.memory(at)?.map(|memory| (at, memory)));
        }
        self.parsed.par_extend(read.into_par_iter().map(|(at, memory)| {
            let text = &memory.note.text;
            let (claim, text) = (Claim::of(text), text.as_str().into());
            (at, Parsed { memory, text, claim })
        }));
        Ok(())
    }

    /// The pairs of a memory with the earlier ones that share the most words with it.
    fn candidates(&mut self, newer: usize) -> Vec<(usize, usize)> {
        let mut earlier: Vec<u32> = Vec::new();
        for stem in self.parsed.get(&newer).into_iter().flat_map(|it| it.claim.stems()) {
            let holders = self.holders.entry(xxh3_64(stem.as_bytes())).or_default();
            earlier.extend(holders.iter());
            if holders.len() == REACH {
                holders.pop_front();
            }
            holders.push_back(newer as u32);
        }
        earlier.sort_unstable();
        let mut shared: Vec<_> = earlier.chunk_by(u32::eq).map(|it| (it.len(), it[0])).collect();
        shared.sort_unstable_by_key(|&it| Reverse(it));
        shared.into_iter().take(CANDIDATES).map(|(_, older)| (older as usize, newer)).collect()
    }
}
