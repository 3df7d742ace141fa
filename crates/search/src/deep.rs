//! A second opinion on the best passages, from a model that reads each together with the query.

use foldhash::HashMap;
use keepwell_inference::Reranker;

use crate::Result;
use crate::rank::Passage;

/// How many sessions and memories are looked at again, and how many turns of each session.
const OWNERS: usize = 24;
const TURNS: usize = 3;

/// How many passages are read in all. It bounds the time.
pub(crate) const PASSAGES: usize = 60;

/// How much of a turn the model is given: about what fits its window beside a query.
pub(crate) const EXCERPT_BYTES: usize = 640;

/// About the lowest logit that the default model gives.
const FLOOR: f32 = -12.0;

/// The weight of the model's opinion. The best possible one then adds about 1.6 to a score.
const WEIGHT: f32 = 0.5;

/// The positions of the passages that are worth the model's time, given all in order.
pub(crate) fn choose(passages: &[Passage], each_turn: bool) -> Vec<usize> {
    if each_turn {
        return (0..passages.len().min(PASSAGES)).collect();
    }
    let mut taken = HashMap::default();
    let mut chosen = Vec::new();
    for (position, passage) in passages.iter().enumerate() {
        let owner = passage.source.owner();
        if taken.len() < OWNERS || taken.contains_key(&owner) {
            let earlier: &mut usize = taken.entry(owner).or_default();
            chosen.extend((*earlier < TURNS).then_some((*earlier, position)));
            *earlier += 1;
        }
    }
    // Every session's best turn goes before any session's second.
    chosen.sort_unstable();
    chosen.into_iter().take(PASSAGES).map(|(_, position)| position).collect()
}

/// What the model adds to each excerpt's score. It is never negative, so what it has not read
/// stays below what it has.
///
/// The model puts all that is no direct answer just above its floor, but still in a telling order.
/// A logarithm spreads those out.
pub(crate) fn scores(reranker: &Reranker, query: &str, excerpts: &[String]) -> Result<Vec<f32>> {
    let logits = reranker.score(query, &excerpts.iter().map(String::as_str).collect::<Vec<_>>())?;
    Ok(logits.into_iter().map(|logit| WEIGHT * (logit - FLOOR).max(0.0).ln_1p()).collect())
}
