//! Scoring a turn in its context: by its own words and meaning, its neighbours' and its session's.
//!
//! Scores are added, not ranks: a rank hides how far ahead the first is.

use std::cmp::Ordering;

use keepwell_model::Role;
use schemars::JsonSchema;
use serde::Serialize;

use crate::bm25::covered;
use crate::candidates::{Candidate, Candidates, slot};
use crate::entry::{Owner, Source};
use crate::keywords::{Keywords, MANY_POSTINGS, MAX_CLAUSES};
use crate::meaning::Near;
use crate::scope::{Place, Scope};
use crate::tally::{Clauses, Stretch, Tally};
use crate::threads;

/// The weights of the words in a turn, around it and in its session.
const TURN: f32 = 0.3;
const NEARBY: f32 = 0.45;
const SESSION: f32 = 0.25;

/// The weights of the best similarity to the query around a turn, and in its session.
const NEARBY_MEANING: f32 = 0.4;
const SESSION_MEANING: f32 = 0.9;

/// What a word is worth to a turn, by how many turns away it is.
const REACH: [f32; 3] = [1.0, 0.6, 0.45];

/// An answer follows its question, so what comes after a turn says less of it than what came before.
const AFTER: f32 = 0.7;

/// How much the meaning of a model's turn counts, beside that of the user's.
const MODELS_MEANING: f32 = 0.7;

/// A memory was chosen to be kept, so it goes before a turn that says the same.
const MEMORY: f32 = 1.15;

/// What a score gains in the days that the query speaks of: so much, and this share of itself.
const TIMELY: f32 = 0.35;
const TIMELY_SHARE: f32 = 0.2;

/// A hit is strong if it has this share of the query's words, or this similarity to it.
pub(crate) const STRONG: f32 = 0.5;

/// The share of the query that a turn with only related words is credited with.
const MIN_COVERAGE: f32 = 0.1;

/// The similarity that a text needs if it has no word of the query: alone, and with a related word.
const SIMILAR: f32 = 0.35;
const SIMILAR_IF_RELATED: f32 = 0.15;

/// Why a hit ranks where it does. Hits are ordered by `exact`, then by `total`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Score {
    /// How many identifiers, codes and phrases of the query it has to the letter.
    pub exact: u32,
    /// The sum of the seven parts that follow. It compares the hits of one search, and no others.
    pub total: f32,
    /// For the query's words, and related ones, in the text itself.
    pub turn: f32,
    /// For those in it or in the turns around it.
    pub nearby: f32,
    /// For those anywhere in its session.
    pub session: f32,
    /// For having those words side by side, as the query has them.
    pub phrasing: f32,
    /// For the likeness of its vector, and its session's best, to the query's.
    pub meaning: f32,
    /// For lying in the days that the query speaks of.
    pub time: f32,
    /// From the reranker, in a deep search.
    pub deep: f32,
    /// The share of the query's words in and around it, from 0 to 1. Rare words count for more.
    pub coverage: f32,
    /// How near its vector is to the query's: 0 for the average text, and at most 1.
    pub similarity: f32,
}

impl Score {
    /// Whether the hit matches little of the query.
    pub fn is_weak(&self) -> bool {
        self.exact == 0 && self.coverage < STRONG && self.similarity < STRONG
    }

    /// Halves it, for a turn that the user took back.
    pub(crate) fn discount(&mut self) {
        let Self { total, turn, nearby, session, meaning, time, .. } = self;
        for part in [total, turn, nearby, session, meaning, time] {
            *part /= 2.0;
        }
    }
}

/// A turn or a memory, with its score.
#[derive(Debug, Clone)]
pub(crate) struct Passage {
    pub(crate) source: Source,
    pub(crate) turn: u32,
    /// The clauses that it has itself.
    pub(crate) clauses: Clauses,
    /// Those that it or a turn around it has.
    pub(crate) nearby_clauses: Clauses,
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

/// One thing that speaks for one turn.
struct Sign {
    turn: u32,
    source: Source,
    /// A clause, or [`Self::SIMILARITY`].
    feature: u8,
    /// The clause again, as a set, if the turn has it and not merely a related word.
    clauses: Clauses,
    value: f32,
}

impl Sign {
    const SIMILARITY: u8 = MAX_CLAUSES as u8;
}

/// Where to find all that speaks for one candidate.
#[derive(Default, Clone)]
struct Leads<'a> {
    stretches: Vec<(&'a Tally<'a>, &'a Stretch)>,
    near: Vec<&'a Near>,
}

impl Leads<'_> {
    /// In the order of the turns.
    fn signs(&self) -> Vec<Sign> {
        let mut signs = Vec::new();
        for (Tally { entries, matches, .. }, Stretch { docs, .. }) in &self.stretches {
            for (feature, matches) in (0..).zip(matches) {
                for (postings, clauses) in [(&matches.direct, 1 << feature), (&matches.related, 0)]
                {
                    signs.extend(postings.within(docs).iter().map(|&(doc, value)| {
                        let (source, turn) = entries.turn(doc);
                        Sign { turn, source, feature, clauses, value }
                    }));
                }
            }
        }
        signs.extend(self.near.iter().map(|&&Near { source, turn, similarity: value }| Sign {
            turn,
            source,
            feature: Sign::SIMILARITY,
            clauses: 0,
            value,
        }));
        signs.sort_by_key(|sign| sign.turn);
        signs
    }
}

/// Puts all that is known of the candidates on one scale.
pub(crate) struct Ranker<'a> {
    keywords: &'a Keywords<'a>,
    near: &'a [Near],
    scope: &'a Scope<'a>,
    candidates: Vec<Candidate>,
    /// What the BM25 scores of turns, and of sessions, are multiplied by.
    turn_scale: f32,
    session_scale: f32,
    /// What similarities level off at.
    ceiling: f32,
    /// The largest share of the query that any one turn has.
    best_coverage: f32,
}

impl<'a> Ranker<'a> {
    pub(crate) fn new(
        mut candidates: Candidates,
        keywords: &'a Keywords<'a>,
        near: &'a [Near],
        ceiling: f32,
        scope: &'a Scope<'a>,
    ) -> Self {
        for near in near {
            let owner = near.source.owner();
            if near.similarity >= SIMILAR {
                candidates.enter(owner, Place::Here);
            }
            if let Some(candidate) = candidates.get_mut(owner) {
                candidate.meaning = candidate.meaning.max(voiced(near.similarity, near.source));
            }
        }
        let candidates = candidates.list;
        let here = || candidates.iter().filter(|candidate| candidate.place == Place::Here);
        let best = |part: fn(&Candidate) -> f32| here().map(part).fold(f32::EPSILON, f32::max);
        // The best scores 1, unless even it has little of the query: meaning then counts for more.
        let best_coverage = best(|it| it.coverage);
        let trust = (best_coverage / STRONG).clamp(0.3, 1.0);
        let (turn_scale, session_scale) =
            (trust / best(|it| it.turn), trust / best(|it| it.session));
        Self {
            keywords,
            near,
            scope,
            candidates,
            turn_scale,
            session_scale,
            ceiling,
            best_coverage,
        }
    }

    /// The candidates that pass a test, the most promising first.
    pub(crate) fn shortlist(&self, wanted: impl Fn(&Candidate) -> bool) -> Vec<Candidate> {
        let possible = |it: &&Candidate| {
            wanted(it) && (it.coverage > 0.0 || it.meaning >= SIMILAR_IF_RELATED * MODELS_MEANING)
        };
        let rough = |it: &Candidate| (self.score(it, it.turn, it.turn, it.meaning).total, *it);
        let mut rough: Vec<_> = self.candidates.iter().filter(possible).map(rough).collect();
        rough.sort_unstable_by(|(a_total, a), (b_total, b)| {
            b.promise.cmp(&a.promise).then(b_total.total_cmp(a_total)).then(b.owner.cmp(&a.owner))
        });
        rough.into_iter().map(|(_, candidate)| candidate).collect()
    }

    /// Scores every matching turn of some candidates. Of each it keeps the `most` best, and all
    /// that may have an exact match.
    pub(crate) fn passages(&self, candidates: &[Candidate], most: usize) -> Vec<Passage> {
        let leads = self.leads(candidates);
        let stretches = leads.iter().flat_map(|leads| &leads.stretches);
        let texts: usize = stretches.map(|(_, stretch)| stretch.docs.len()).sum();
        let is_much = texts * self.keywords.clauses.len() >= MANY_POSTINGS;
        let each = threads::map(candidates.iter().zip(leads), is_much, |(candidate, leads)| {
            let mut passages = self.passages_of(candidate, &leads.signs());
            if passages.len() > most {
                passages.select_nth_unstable_by(most, Passage::order);
                let is_plain =
                    |it: &mut Passage| self.keywords.promising(it.clauses).next().is_none();
                passages.extract_if(most.., is_plain).for_each(drop);
                passages.shrink_to_fit();
            }
            passages
        });
        each.concat()
    }

    fn leads(&self, candidates: &[Candidate]) -> Vec<Leads<'a>> {
        let mut positions = Vec::new();
        for (position, candidate) in (0u32..).zip(candidates) {
            *slot(&mut positions, candidate.owner.slot()) = Some(position);
        }
        let position = |owner: Owner| Some((*positions.get(owner.slot())?)? as usize);

        let mut leads = vec![Leads::default(); candidates.len()];
        for tally in &self.keywords.tallies {
            for stretch in &tally.stretches {
                if let Some(position) = position(stretch.candidate.owner) {
                    leads[position].stretches.push((tally, stretch));
                }
            }
        }
        for near in self.near {
            if let Some(position) = position(near.source.owner()) {
                leads[position].near.push(near);
            }
        }
        leads
    }

    fn passages_of(&self, candidate: &Candidate, signs: &[Sign]) -> Vec<Passage> {
        let turns: Vec<_> = signs.chunk_by(|a, b| a.turn == b.turn).collect();
        let score = |(index, own): (usize, &&[Sign])| {
            let around =
                index.saturating_sub(REACH.len() - 1)..turns.len().min(index + REACH.len());
            self.passage(candidate, own, &turns[around])
        };
        turns.iter().enumerate().filter_map(score).collect()
    }

    /// Scores a turn, unless too little speaks for it to be shown at all.
    fn passage(&self, candidate: &Candidate, own: &[Sign], around: &[&[Sign]]) -> Option<Passage> {
        let Sign { source, turn, .. } = own[0];
        let (mut best, mut meaning, mut nearby_clauses) = ([0.0f32; MAX_CLAUSES], 0.0f32, 0);
        for sign in around.iter().copied().flatten() {
            let Some(reach) = REACH.get(sign.turn.abs_diff(turn) as usize) else { continue };
            let value = sign.value * reach * if sign.turn > turn { AFTER } else { 1.0 };
            match best.get_mut(usize::from(sign.feature)) {
                Some(best) => *best = best.max(value),
                None => meaning = meaning.max(voiced(value, sign.source)),
            }
            nearby_clauses |= sign.clauses;
        }

        let (mut words, mut similarity, mut clauses) = (0.0, 0.0, 0);
        for sign in own {
            *if sign.feature == Sign::SIMILARITY { &mut similarity } else { &mut words } +=
                sign.value;
            clauses |= sign.clauses;
        }
        if nearby_clauses == 0
            && similarity < if words > 0.0 { SIMILAR_IF_RELATED } else { SIMILAR }
        {
            return None;
        }
        let coverage = self.keywords.coverage(nearby_clauses);
        let alone = covered(words, self.keywords.coverage(clauses));
        let nearby = covered(best[..self.keywords.clauses.len()].iter().sum(), coverage);
        // A project's sessions share most of their words, so having only some says less there.
        let share = if self.scope.is_work(candidate.owner) {
            (coverage.max(MIN_COVERAGE) / self.best_coverage).min(1.0)
        } else {
            1.0
        };
        let score = self.score(candidate, alone * share, nearby * share, meaning);
        Some(Passage {
            source,
            turn,
            clauses,
            nearby_clauses,
            score: Score { coverage, similarity, ..score },
        })
    }

    fn score(&self, candidate: &Candidate, turn: f32, nearby: f32, meaning: f32) -> Score {
        let (turn, nearby) = (turn * self.turn_scale, nearby * self.turn_scale);
        let (session, favour) = if candidate.owner.is_memory() {
            (turn, MEMORY)
        } else {
            (candidate.session * self.session_scale, 1.0)
        };
        let level = |similarity: f32| {
            if similarity > 0.0 { self.ceiling * (similarity / self.ceiling).tanh() } else { 0.0 }
        };
        let parts = [
            TURN * turn,
            NEARBY * nearby,
            SESSION * session,
            NEARBY_MEANING * level(meaning) + SESSION_MEANING * level(candidate.meaning),
        ];
        let [turn, nearby, session, meaning] = parts.map(|part| favour * part);
        let sum = turn + nearby + session + meaning;
        let time =
            if self.scope.is_timely(candidate.owner) { TIMELY + TIMELY_SHARE * sum } else { 0.0 };
        Score { total: sum + time, turn, nearby, session, meaning, time, ..Score::default() }
    }
}

fn voiced(similarity: f32, source: Source) -> f32 {
    match source.role() {
        None | Some(Role::User) => similarity,
        Some(_) => similarity * MODELS_MEANING,
    }
}
