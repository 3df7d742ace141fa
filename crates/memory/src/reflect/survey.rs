//! One pass over a project's memories, which keeps only those that a reflection may act on.

use std::collections::{BTreeMap, VecDeque};

use keepwell_model::{Brief, Memory, ProjectId};

use super::plan;
use crate::compare::Likeness;
use crate::judge::Budget;
use crate::pairs::{Pair, Scan};
use crate::{Cleanup, Result};

/// About how many memories one reflection acts on. The rest is left to the next.
const MAX_INVOLVED: usize = 5_000;

/// How many memories it proposes to promote.
const MAX_PROMOTIONS: usize = 200;

/// Among how many of the latest conflicts in review the language model's are chosen.
const MAX_FLAGGED: usize = 1_000;

/// What a pass has found.
#[derive(Default)]
pub(super) struct Survey {
    /// How many memories there are.
    pub(super) total: usize,
    /// Those that something may happen to, from old to new.
    pub(super) memories: Vec<Memory>,
    /// The pairs among them that resemble each other and are not settled.
    pub(super) pairs: Vec<Pair>,
    /// Some that seem to apply everywhere, and how many more do.
    pub(super) promotions: Vec<Brief>,
    pub(super) more_promotions: usize,
    /// Whether it ended early, having found enough.
    pub(super) is_partial: bool,
}

/// The memories and pairs that are kept, by their positions in the scan.
#[derive(Default)]
struct Involved {
    memories: BTreeMap<usize, Memory>,
    pairs: Vec<Pair>,
    /// The conflicts that are in review already, the latest last.
    flagged: VecDeque<Pair>,
}

impl Involved {
    fn add(&mut self, pair: Pair, [older, newer]: [Memory; 2]) {
        self.memories.extend([(pair.older, older), (pair.newer, newer)]);
        self.pairs.push(pair);
    }
}

impl Cleanup<'_> {
    /// For a language model, it also keeps the `latest` few memories and the flagged conflicts.
    pub(super) fn survey(
        &self,
        project: Option<&ProjectId>,
        agent: Option<&str>,
        latest: Option<usize>,
    ) -> Result<Survey> {
        let nums =
            Vec::from_iter(self.own_memories(project, agent)?.into_iter().rev().map(|it| it.0));
        let mut survey = Survey { total: nums.len(), ..Survey::default() };
        let (mut scan, mut involved) = (Scan::new(self.workspace, nums), Involved::default());
        while let Some((stretch, pairs)) = scan.advance(|_| true)? {
            if involved.memories.len() >= MAX_INVOLVED {
                survey.is_partial = true;
                break;
            }
            for at in stretch {
                let Some(memory) = scan.memory(at)? else { continue };
                if plan::retires(&memory) {
                    involved.memories.insert(at, memory);
                } else if self.applies_everywhere(&memory.note)? {
                    match survey.promotions.len() < MAX_PROMOTIONS {
                        true => survey.promotions.push(Brief::from(&memory)),
                        false => survey.more_promotions += 1,
                    }
                }
            }
            pairs.into_iter().try_for_each(|pair| self.consider(&scan, pair, &mut involved))?;
        }
        for pair in scan.judge(Budget::REFLECTION) {
            involved.pairs.retain(|it| (it.older, it.newer) != (pair.older, pair.newer));
            self.consider(&scan, pair, &mut involved)?;
        }
        if let Some(latest) = latest {
            for pair in std::mem::take(&mut involved.flagged) {
                scan.both(pair)?.into_iter().for_each(|both| involved.add(pair, both));
            }
            for at in survey.total.saturating_sub(latest)..survey.total {
                involved.memories.extend(scan.memory(at)?.map(|memory| (at, memory)));
            }
        }

        let (positions, memories): (Vec<_>, Vec<_>) = involved.memories.into_iter().unzip();
        let among = |at: usize| positions.partition_point(|&it| it < at);
        let renumbered = |it: Pair| Pair { older: among(it.older), newer: among(it.newer), ..it };
        Ok(Survey {
            memories,
            pairs: involved.pairs.into_iter().map(renumbered).collect(),
            ..survey
        })
    }

    /// Keeps a pair if the rules have something to do about it.
    fn consider(&self, scan: &Scan<'_>, pair: Pair, involved: &mut Involved) -> Result<()> {
        let Some(both) = scan.both(pair)? else { return Ok(()) };
        let [older, newer] = &both;
        if self.is_settled(older, newer)? {
            return Ok(());
        }
        if self.flag_between(older, newer)?.is_none() || plan::merges(&both, pair.likeness) {
            involved.add(pair, both);
        } else if pair.likeness == Likeness::Conflict {
            involved.flagged.push_back(pair);
            involved.flagged.drain(..involved.flagged.len().saturating_sub(MAX_FLAGGED));
        }
        Ok(())
    }
}
