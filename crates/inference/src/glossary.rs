//! Teaches a table the words of programming.
//!
//! BERT spells `pnpm` as `p`, `np` and `m`, and the sum of those means nothing. So each term of
//! `glossary.txt` gets a row of its own, drawn towards the words that say what it is.

use crate::wordpiece::{self, Punctuation, Vocabulary};

/// Each term, and what it is.
pub(crate) fn entries() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("glossary.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(": "))
        .flat_map(|(meaning, terms)| terms.split(' ').map(move |term| (term, meaning)))
}

/// Turns the last rows of `values`, which are those of the [`entries`], halfway to their meanings.
pub(crate) fn add_meanings(pieces: &[String], values: &mut [f32]) {
    let dimensions = values.len() / pieces.len();
    let hash_table = wordpiece::hash_table(pieces);
    let plain = values.to_vec();
    let rows = values.chunks_exact_mut(dimensions).skip(pieces.len() - entries().count());
    for (row, (_, meaning)) in rows.zip(entries()) {
        let mut towards = vec![0.0; dimensions];
        for id in Vocabulary::new(&hash_table).tokenize(meaning, Punctuation::Drop) {
            add(&mut towards, &plain[id as usize * dimensions..]);
        }
        let own_length = length(row);
        set_length(&mut towards, own_length);
        add(row, &towards);
        set_length(row, own_length);
    }
}

fn add(sum: &mut [f32], other: &[f32]) {
    sum.iter_mut().zip(other).for_each(|(sum, other)| *sum += other);
}

fn length(values: &[f32]) -> f32 {
    values.iter().map(|value| value * value).sum::<f32>().sqrt()
}

fn set_length(values: &mut [f32], wanted: f32) {
    let scale = wanted / length(values).max(f32::EPSILON);
    values.iter_mut().for_each(|value| *value *= scale);
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn each_term_is_one_lower_case_word_listed_once() {
        let mut seen = HashSet::new();
        for (term, _) in entries() {
            assert!(term.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit()), "{term}");
            assert!(!term.is_empty() && seen.insert(term), "{term:?}");
        }
    }
}
