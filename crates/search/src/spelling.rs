//! Suggesting what a word was meant to be, from the words that the user's own texts have.

use std::collections::BTreeSet;

use crate::Result;
use crate::snapshot::Snapshot;
use crate::terms::term;
use crate::words::{Pieces, fold};

/// A shorter word is one slip away from too many others. A longer one is a name.
const LENGTHS: std::ops::RangeInclusive<usize> = 4..=24;

/// How many ways to finish a word are looked at in each segment.
const MAX_COMPLETIONS: usize = 50;

/// The terms that finish a word or lie one slip of the fingers away from it, the commonest first.
pub(crate) fn near_terms(word: &str, snapshot: &Snapshot) -> Result<Vec<String>> {
    if !LENGTHS.contains(&word.len()) || !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return Ok(Vec::new());
    }
    let mut terms: BTreeSet<_> = slips(word).iter().map(|slip| term(slip)).collect();
    terms.extend(snapshot.completions(word, MAX_COMPLETIONS)?);
    let mut found = Vec::new();
    for term in terms {
        let frequency = snapshot.frequency(&term)?;
        found.extend((frequency > 0).then_some((std::cmp::Reverse(frequency), term)));
    }
    found.sort();
    Ok(found.into_iter().map(|(_, term)| term).collect())
}

/// How `text` spells a term, which is only a stem.
pub(crate) fn spelt_in(text: &str, stem: &str) -> Option<String> {
    Pieces::of(text).map(|piece| &text[piece]).find(|piece| term(piece) == stem).map(fold)
}

/// A word with one letter left out, added, changed or swapped with the next.
fn slips(word: &str) -> Vec<String> {
    let mut slips = Vec::new();
    for (head, tail) in (0..=word.len()).map(|at| word.split_at(at)) {
        slips.extend(('a'..='z').map(|letter| format!("{head}{letter}{tail}")));
        if let Some((first, rest)) = tail.split_at_checked(1) {
            slips.push(format!("{head}{rest}"));
            slips.extend(('a'..='z').map(|letter| format!("{head}{letter}{rest}")));
            slips.extend(
                rest.split_at_checked(1)
                    .map(|(second, rest)| format!("{head}{second}{first}{rest}")),
            );
        }
    }
    slips
}
