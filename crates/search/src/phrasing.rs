//! Favouring a text that has the query's words side by side, as the query has them.
//!
//! The index keeps no positions, which would double its size, so the best texts are read instead.

use crate::keywords::Keywords;
use crate::language::is_stop_word;
use crate::snippet::marks;
use crate::tally::Clauses;
use crate::words::Words;

/// How many of the best passages are looked at, and how much of each.
pub(crate) const PASSAGES: usize = 60;
const READ_BYTES: usize = 4_000;

/// What having every pair adds to a score.
const WEIGHT: f32 = 0.7;

/// Words further apart than this are no pair, whatever stands between them.
const WIDEST_GAP: usize = 24;

/// Whether a text with these clauses has two that follow each other in the query.
pub(crate) fn is_possible(clauses: Clauses) -> bool {
    clauses & clauses >> 1 != 0
}

/// What the pairs in `text` add to its score. Each counts once, and rare words count for more.
pub(crate) fn score(text: &str, keywords: &Keywords<'_>) -> f32 {
    let terms = keywords.clauses.iter().map(|clause| clause.whole.as_deref().unwrap_or_default());
    let pairs = pairs(&text[..text.floor_char_boundary(READ_BYTES)], &terms.collect::<Vec<_>>());
    WEIGHT * (keywords.coverage(pairs) + keywords.coverage(pairs << 1)) / 2.0
}

/// The terms that the next term follows in one sentence, with at most stop words in between.
fn pairs(text: &str, terms: &[&str]) -> Clauses {
    let joins = |gap: &str| {
        gap.len() <= WIDEST_GAP
            && !gap.contains(['.', '!', '?', '\n'])
            && Words::of(gap).all(|word| is_stop_word(&gap[word.range]))
    };
    let mut pairs = 0;
    for [first, second] in marks(text, terms).array_windows() {
        if first.term + 1 == second.term
            && text.get(first.range.end..second.range.start).is_some_and(joins)
        {
            pairs |= 1 << first.term;
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_neighbours_in_the_querys_order_are_a_pair() {
        for (text, expected) in [
            ("Flush the caches, then restart", 0b11),
            ("flushCache", 0b01),
            ("the cache is restarted", 0b10),
            ("a cache flush", 0),
            ("flush every stale cache", 0),
            ("Flush. Caches grow", 0),
        ] {
            assert_eq!(pairs(text, &["flush", "cach", "restart"]), expected, "{text}");
        }
    }
}
