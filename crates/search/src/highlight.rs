//! Finding a query's words in texts that are at hand, with no index.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::language::Language;
use crate::parse::{Clause, ParsedQuery};
use crate::snippet::{marks, merged};

/// Finds words as a search does, by their stems, and also where they are only the start of a word.
#[derive(Debug)]
pub struct Highlighter {
    clauses: Vec<Clause>,
}

impl Highlighter {
    /// For a query. One without any word, such as `=>`, is looked for as it is.
    pub fn new(query: &str) -> Self {
        let mut clauses = ParsedQuery::parse(query).clauses;
        if clauses.is_empty() && !query.trim().is_empty() {
            clauses.push(Clause { typed: query.trim().to_owned(), ..Clause::default() });
        }
        Self { clauses }
    }

    /// How many words, names and phrases the query has.
    pub fn words(&self) -> usize {
        self.clauses.len()
    }

    /// How many of them a text has.
    pub fn words_in(&self, text: &str) -> usize {
        let lower = text.to_ascii_lowercase();
        let (typed, others): (Vec<_>, Vec<_>) =
            self.clauses.iter().partition(|clause| as_typed(clause, text, &lower).next().is_some());
        let stemmed = by_stem(others, text, &lower).into_iter().map(|(clause, _)| clause);
        typed.len() + stemmed.collect::<BTreeSet<_>>().len()
    }

    /// Where a text has any of them, in order and apart.
    pub fn ranges(&self, text: &str) -> Vec<Range<usize>> {
        let lower = text.to_ascii_lowercase();
        let typed = self.clauses.iter().flat_map(|clause| as_typed(clause, text, &lower));
        let stemmed = by_stem(&self.clauses, text, &lower).into_iter().map(|(_, range)| range);
        merged(typed.chain(stemmed).collect())
    }
}

/// Where a text has a quoted phrase, or else what was typed at the start of a word or of a part of one.
fn as_typed<'a>(
    clause: &'a Clause,
    text: &'a str,
    lower: &'a str,
) -> impl Iterator<Item = Range<usize>> + 'a {
    let (typed, mut read) = (clause.typed.to_ascii_lowercase(), 0);
    std::iter::from_fn(move || {
        loop {
            let phrase = clause.exact.as_ref().filter(|_| clause.is_quoted());
            let found = match phrase {
                Some(phrase) => phrase.find(&text[read..])?,
                None => lower[read..].find(&typed).map(|at| at..at + typed.len())?,
            };
            let found = read + found.start..read + found.end;
            read = found.end;
            let is_inside =
                match (text[..found.start].bytes().next_back(), text.as_bytes()[found.start]) {
                    (Some(before), b'a'..=b'z') => before.is_ascii_alphanumeric(),
                    (Some(before), b'0'..=b'9') => before.is_ascii_digit(),
                    _ => false,
                };
            if !is_inside {
                return Some(found);
            }
        }
    })
}

/// Rules out most texts far sooner than cutting them into words would.
fn may_have_stem(clause: &Clause, lower: &str) -> bool {
    let Some(stem) = clause.whole.as_ref().filter(|_| clause.exact.is_none()) else { return false };
    // These bytes begin the Latin letters with accents, which a stem has lost.
    let has_accents = || !lower.is_ascii() && lower.bytes().any(|byte| matches!(byte, 0xc3..=0xc5));
    // A stem's last letter may not be its word's, as with `retri` and `retry`.
    !stem.is_ascii() || lower.contains(&stem[..stem.len().saturating_sub(1)]) || has_accents()
}

/// Where a text has the stems of some clauses, each with a number for its clause.
fn by_stem<'a>(
    clauses: impl IntoIterator<Item = &'a Clause>,
    text: &str,
    lower: &str,
) -> Vec<(usize, Range<usize>)> {
    let possible = Vec::from_iter(clauses.into_iter().filter(|it| may_have_stem(it, lower)));
    if possible.is_empty() {
        return Vec::new();
    }
    let language = Language::of(text);
    let numbered = |(number, clause): (usize, &'a Clause)| {
        clause.terms_in(language).map(move |it| (number, it))
    };
    let (numbers, terms): (Vec<_>, Vec<_>) =
        possible.into_iter().enumerate().flat_map(numbered).unzip();
    marks(text, &terms).into_iter().map(|mark| (numbers[mark.term], mark.range)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stems_beginnings_phrases_and_signs_are_found() {
        for (query, text, expected) in [
            ("retry", "Retries, withRetry", &["Retries", "Retry"][..]),
            ("idem", "an idempotency key", &["idem"]),
            ("the test", "the latest test", &["test"]),
            ("resume", "a Résumé", &["Résumé"]),
            ("\"to be\"", "to be or not To\nbe, be to", &["to be", "To\nbe"]),
            ("--force", "force push --force", &["--force"]),
            ("42", "142 v42", &["42"]),
            ("=>", "a=>b", &["=>"]),
            (" ", "a b", &[]),
        ] {
            let highlighter = Highlighter::new(query);
            let found: Vec<_> = highlighter.ranges(text).into_iter().map(|it| &text[it]).collect();
            assert_eq!(found, expected, "{query}");
            assert_eq!(highlighter.words_in(text), highlighter.words(), "{query}");
        }
    }
}
