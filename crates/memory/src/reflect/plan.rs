//! The steps of a reflection, and the rules that each must pass, whoever proposes it.

use std::collections::HashSet;

use keepwell_model::{Memory, Note, Origin, Scope};

use super::noise;
use crate::action::Move;
use crate::compare::Likeness;
use crate::pairs::Pair;
use crate::{Action, compare, links, save};

/// From this many memories up, a plan must leave this share of them, in percent.
const GUARDED_FROM: usize = 6;
const MIN_LEFT: usize = 30;

/// The moves so far among some memories, which run from old to new.
#[derive(Clone)]
pub(super) struct Plan<'a> {
    pub(super) memories: &'a [Memory],
    /// How many there are, with those that are not at hand since nothing would happen to them.
    total: usize,
    pub(super) moves: Vec<Move>,
    gone: HashSet<usize>,
    /// Those that others have given way to.
    heirs: HashSet<usize>,
}

impl<'a> Plan<'a> {
    /// A plan that retires the noise.
    pub(super) fn new(memories: &'a [Memory], total: usize) -> Self {
        let (moves, gone, heirs) = Default::default();
        let mut plan = Self { memories, total, moves, gone, heirs };
        for at in (0..memories.len()).filter(|&at| noise::is_noise(&memories[at])) {
            plan.remove(Action::Retire, at, None);
        }
        plan
    }

    /// The positions of the memories that stay.
    pub(super) fn left(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.memories.len()).filter(|at| !self.gone.contains(at))
    }

    /// How many of all stay.
    pub(super) fn after(&self) -> usize {
        self.total - self.gone.len()
    }

    /// Why it may not be applied.
    pub(super) fn refusal(&self) -> Option<String> {
        let (before, after) = (self.total, self.after());
        if after == 0 && before > 0 {
            Some("it would leave no memory at all".into())
        } else if before >= GUARDED_FROM && after * 100 < before * MIN_LEFT {
            Some(format!("it would leave {after} of {before} memories, which is under {MIN_LEFT}%"))
        } else {
            None
        }
    }

    pub(super) fn note(&self, at: usize) -> &'a Note {
        &self.memories[at].note
    }

    pub(super) fn is_open(&self, pair: Pair) -> bool {
        !self.gone.contains(&pair.older) && !self.gone.contains(&pair.newer)
    }

    /// Makes one of two memories if no word is lost by that, and says whether it did.
    pub(super) fn merge(&mut self, Pair { older, newer, likeness }: Pair) -> bool {
        let newer_is_longer = self.note(older).text.len() < self.note(newer).text.len();
        match likeness {
            Likeness::Same => self.fold(newer, older) || self.fold(older, newer),
            Likeness::Covers if newer_is_longer => self.fold(older, newer),
            Likeness::Covers => self.fold(newer, older),
            _ => false,
        }
    }

    /// Whether the newer of a pair may take the place of the older, if it does outdate it.
    pub(super) fn may_replace(&self, pair: Pair) -> bool {
        let (old, new) = (self.note(pair.older), self.note(pair.newer));
        self.is_open(pair)
            && may_go(old)
            && reaches_as_far(new, old)
            && links::likeness(new, old, pair.likeness) == Likeness::Conflict
    }

    /// Follows a model's advice as far as the rules allow. Gives a pair that is left for review.
    pub(super) fn heed(&mut self, Move { action, at, other }: Move) -> Option<Pair> {
        if action == Action::Retire {
            if noise::may_be_noise(self.note(at)) && !self.heirs.contains(&at) {
                self.remove(action, at, None);
            }
            return None;
        }
        let other = other.filter(|&other| other != at)?;
        let said = if action == Action::Merge { Likeness::Duplicate } else { Likeness::Conflict };
        let pair = Pair { older: at.min(other), newer: at.max(other), likeness: said };
        if links::likeness(self.note(pair.newer), self.note(pair.older), said) != said {
            return None;
        }
        let is_done = if action == Action::Merge {
            compare::keeps_particulars(&self.note(other).text, &self.note(at).text)
                && self.fold(at, other)
        } else {
            at < other && self.replace(pair)
        };
        (!is_done).then_some(pair)
    }

    /// Puts the newer of a pair in the place of the older if it may, and says whether it did.
    pub(super) fn replace(&mut self, pair: Pair) -> bool {
        self.may_replace(pair) && self.remove(Action::Replace, pair.older, Some(pair.newer))
    }

    /// Leaves a pair for review, if both stay.
    pub(super) fn flag(&mut self, pair: Pair) {
        let action =
            if pair.likeness == Likeness::Conflict { Action::Conflict } else { Action::Duplicate };
        let flag = Move { action, at: pair.older, other: Some(pair.newer) };
        self.moves.extend(self.is_open(pair).then_some(flag));
    }

    fn fold(&mut self, repeat: usize, kept: usize) -> bool {
        !self.gone.contains(&kept)
            && stands_for(self.note(kept), self.note(repeat))
            && self.remove(Action::Merge, repeat, Some(kept))
    }

    fn remove(&mut self, action: Action, at: usize, other: Option<usize>) -> bool {
        let goes = may_go(self.note(at)) && self.gone.insert(at);
        if goes {
            self.moves.push(Move { action, at, other });
            self.heirs.extend(other);
        }
        goes
    }
}

/// Whether a plan would retire a memory.
pub(super) fn retires(memory: &Memory) -> bool {
    noise::is_noise(memory) && may_go(&memory.note)
}

/// Whether a plan would make one memory of an older and a newer.
pub(super) fn merges(both: &[Memory; 2], likeness: Likeness) -> bool {
    Plan::new(both, both.len()).merge(Pair { older: 0, newer: 1, likeness })
}

/// What someone has vouched for stays.
fn may_go(note: &Note) -> bool {
    note.origin != Origin::User && !note.pinned
}

/// Whether everyone who gets `old` gets `new`, for as long.
fn reaches_as_far(new: &Note, old: &Note) -> bool {
    let lasts = new.expires.is_none_or(|end| old.expires.is_some_and(|old| old <= end));
    let same_agent = new.scope != Scope::Agent || new.agent == old.agent;
    lasts && same_agent && new.scope == old.scope && new.audience <= old.audience
}

/// Whether `kept` has all that `repeat` has besides its text.
fn stands_for(kept: &Note, repeat: &Note) -> bool {
    let has_reasons = repeat
        .decision
        .as_ref()
        .is_some_and(|it| it.rationale.is_some() || !it.alternatives.is_empty());
    save::can_repeat(kept, repeat)
        && reaches_as_far(kept, repeat)
        && (!has_reasons || kept.decision == repeat.decision)
        && (repeat.entity.is_none() || kept.entity.is_some())
}
