//! Scoring a turn in its context: its own words, its neighbours' and its session's.

use std::cmp::Ordering;

use schemars::JsonSchema;
use serde::Serialize;

use crate::entry::Source;
use crate::keywords::{Candidate, Clauses, Keywords, MOST_CLAUSES, covered, slot};
use crate::scope::Place;
use crate::snapshot::Snapshot;

/// The weights of the parts of a score.
const TURN: f32 = 0.25;
const NEARBY: f32 = 0.4;
const SESSION: f32 = 0.35;

/// What a word is worth to a turn, by how many turns away it is.
const REACH: [f32; 3] = [1.0, 0.6, 0.3];

/// A memory was chosen to be kept, so it goes before a turn that says the same.
const MEMORY: f32 = 1.15;

/// A hit with less of the query than this is weak.
pub(crate) const STRONG_COVERAGE: f32 = 0.5;

/// Why a hit ranks where it does. Hits are ordered by `exact`, then by `total`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Score {
    /// How many identifiers, codes and phrases of the query it has to the letter.
    pub exact: u32,
    /// The sum of the parts below. It compares the hits of one search, and no others.
    pub total: f32,
    /// For the query's words in the text itself.
    pub turn: f32,
    /// For those in it or in the turns around it.
    pub nearby: f32,
    /// For those anywhere in its session.
    pub session: f32,
    /// The share of the query in and around it, from 0 to 1. Rare words count for more.
    pub coverage: f32,
}

impl Score {
    /// Whether the hit matches little of the query.
    pub fn is_weak(&self) -> bool {
        self.exact == 0 && self.coverage < STRONG_COVERAGE
    }
}

/// A turn or a memory, with its score.
#[derive(Debug, Clone)]
pub(crate) struct Passage {
    pub(crate) source: Source,
    pub(crate) turn: u32,
    /// The clauses that it has itself.
    pub(crate) clauses: Clauses,
    pub(crate) score: Score,
}

impl Passage {
    /// Best first. Of equals, the newer session or memory leads, and its earlier turn.
    pub(crate) fn order(&self, other: &Self) -> Ordering {
        (other.score.exact.cmp(&self.score.exact))
            .then(other.score.total.total_cmp(&self.score.total))
            .then(other.source.owner().cmp(&self.source.owner()))
            .then(self.turn.cmp(&other.turn))
    }
}

/// One clause in one turn.
struct Occurrence {
    /// The position of its owner among those being scored.
    candidate: usize,
    turn: u32,
    source: Source,
    clause: usize,
    score: f32,
}

/// Puts the scores of turns and sessions on one scale, on which the best of each is 1.
pub(crate) struct Ranker<'a> {
    keywords: &'a Keywords<'a>,
    snapshot: &'a Snapshot,
    best_turn: f32,
    best_session: f32,
}

impl<'a> Ranker<'a> {
    pub(crate) fn new(keywords: &'a Keywords<'a>, snapshot: &'a Snapshot) -> Self {
        let here = || keywords.candidates.iter().filter(|candidate| candidate.place == Place::Here);
        let best = |part: fn(&Candidate) -> f32| here().map(part).fold(f32::EPSILON, f32::max);
        Self {
            keywords,
            snapshot,
            best_turn: best(|it| it.turn),
            best_session: best(|it| it.session),
        }
    }

    /// The candidates of a place, the most promising first.
    pub(crate) fn shortlist(&self, place: Place) -> Vec<Candidate> {
        let candidates =
            self.keywords.candidates.iter().filter(|candidate| candidate.place == place);
        let mut rough: Vec<_> =
            candidates.map(|it| (self.score(it, it.turn, it.turn).total, *it)).collect();
        rough.sort_unstable_by(|(a_total, a), (b_total, b)| {
            b.promise.cmp(&a.promise).then(b_total.total_cmp(a_total)).then(b.owner.cmp(&a.owner))
        });
        rough.into_iter().map(|(_, candidate)| candidate).collect()
    }

    /// Scores every matching turn of some candidates.
    pub(crate) fn passages(&self, candidates: &[Candidate]) -> Vec<Passage> {
        let occurrences = self.occurrences(candidates);
        let mut passages = Vec::new();
        for owned in occurrences.chunk_by(|a, b| a.candidate == b.candidate) {
            let turns: Vec<_> = owned.chunk_by(|a, b| a.turn == b.turn).collect();
            for (index, own) in turns.iter().enumerate() {
                let around =
                    index.saturating_sub(REACH.len() - 1)..turns.len().min(index + REACH.len());
                passages.push(self.passage(&candidates[own[0].candidate], own, &turns[around]));
            }
        }
        passages
    }

    /// Where the candidates have each clause, in the order of their turns.
    fn occurrences(&self, candidates: &[Candidate]) -> Vec<Occurrence> {
        let mut positions = Vec::new();
        for (position, candidate) in candidates.iter().enumerate() {
            *slot(&mut positions, candidate.owner.slot()) = Some(position as u32);
        }
        let mut occurrences = Vec::new();
        for (clause, matches) in self.keywords.matches.iter().enumerate() {
            for found in matches {
                if let Some(&Some(position)) = positions.get(found.source.owner().slot()) {
                    occurrences.push(Occurrence {
                        candidate: position as usize,
                        turn: self.snapshot.entry(found.doc).turn,
                        source: found.source,
                        clause,
                        score: found.score,
                    });
                }
            }
        }
        occurrences.sort_by_key(|occurrence| (occurrence.candidate, occurrence.turn));
        occurrences
    }

    fn passage(
        &self,
        candidate: &Candidate,
        own: &[Occurrence],
        around: &[&[Occurrence]],
    ) -> Passage {
        let Occurrence { source, turn, .. } = own[0];
        let (mut best, mut nearby_clauses) = ([0.0f32; MOST_CLAUSES], 0);
        for near in around.iter().copied().flatten() {
            if let Some(reach) = REACH.get(near.turn.abs_diff(turn) as usize) {
                best[near.clause] = best[near.clause].max(reach * near.score);
                nearby_clauses |= 1 << near.clause;
            }
        }
        let clauses = own.iter().fold(0, |clauses, it| clauses | 1 << it.clause);
        let alone = covered(own.iter().map(|it| it.score).sum(), self.keywords.coverage(clauses));
        let coverage = self.keywords.coverage(nearby_clauses);
        let score = self.score(candidate, alone, covered(best.iter().sum(), coverage));
        Passage { source, turn, clauses, score: Score { coverage, ..score } }
    }

    fn score(&self, candidate: &Candidate, turn: f32, nearby: f32) -> Score {
        let [turn, nearby, session] = if candidate.owner.is_memory() {
            [MEMORY * turn / self.best_turn; 3]
        } else {
            [turn / self.best_turn, nearby / self.best_turn, candidate.session / self.best_session]
        };
        let (turn, nearby, session) = (TURN * turn, NEARBY * nearby, SESSION * session);
        Score { total: turn + nearby + session, turn, nearby, session, ..Score::default() }
    }
}
