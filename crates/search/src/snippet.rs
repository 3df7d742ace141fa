//! Cutting the part of a text that shows why it was found.

use std::ops::Range;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::language::{Language, is_stop_word};
use crate::parse::ParsedQuery;
use crate::terms::term;
use crate::words::{Pieces, escape_len, fold_into};

/// About how long a snippet is, in bytes.
const LENGTH: usize = 280;

/// One part in so many of a stretch comes before its first match.
const LEAD: usize = 4;

/// How far a cut may move so as not to split a word.
const SLACK: usize = 20;

/// The best stretch is chosen among the first so many matches.
const MAX_MARKS: usize = 2_000;

/// A stretch of a text as one line, without control characters.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Snippet {
    /// The stretch, with `…` where it was cut. For a session, its answer follows an arrow.
    #[serde(rename = "snippet")]
    pub text: String,
    /// The ranges of its bytes that match, in order and apart.
    pub highlights: Vec<Range<usize>>,
}

/// A piece of a text that is a term of the query.
pub(crate) struct Mark {
    pub(crate) range: Range<usize>,
    /// Which term.
    pub(crate) term: usize,
}

impl Snippet {
    /// The stretch around an `exact` match, or else the one with the most different terms.
    pub(crate) fn cut(text: &str, query: &ParsedQuery, exact: Option<Range<usize>>) -> Self {
        let terms = terms(query, text);
        let stretch = around(text, exact.unwrap_or_else(|| densest(text, &terms, LENGTH)), LENGTH);
        let before = if stretch.start > 0 { "…" } else { "" };
        let after = if text[stretch.end..].trim_start().is_empty() { "" } else { "…" };
        Self::marked(format!("{before}{}{after}", plain(&text[stretch])), &terms)
    }

    /// A line that is already cut.
    pub(crate) fn highlighted(line: String, query: &ParsedQuery) -> Self {
        let terms = terms(query, &line);
        Self::marked(line, &terms)
    }

    fn marked(text: String, terms: &[&str]) -> Self {
        let highlights = merged(marks(&text, terms).into_iter().map(|mark| mark.range).collect());
        Self { text, highlights }
    }
}

/// The ranges in order, with those that touch made one.
pub(crate) fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            last.end = last.end.max(next.end);
        }
        touches
    });
    ranges
}

/// About `length` bytes of `text`, where it has most of the query.
pub(crate) fn excerpt(text: &str, query: &ParsedQuery, length: usize) -> String {
    if text.len() <= length {
        return plain(text);
    }
    plain(&text[around(text, densest(text, &terms(query, text), length), length)])
}

/// The terms of a query that `text` may have.
fn terms<'a>(query: &'a ParsedQuery, text: &str) -> Vec<&'a str> {
    let language = Language::of(text);
    query.clauses.iter().flat_map(|clause| clause.terms_in(language)).collect()
}

pub(crate) fn marks(text: &str, terms: &[&str]) -> Vec<Mark> {
    // Stemming is slow, and changes no more than the end of a word.
    let opening = |term: &'_ str| term.bytes().take(term.len().saturating_sub(2).max(1)).collect();
    let openings: Vec<Vec<u8>> =
        terms.iter().map(|term| opening(Language::of_term(term).1)).collect();
    let language = terms.iter().find_map(|term| Language::of_term(term).0);
    let mut initials = [false; 256];
    initials[128..].fill(true);
    for initial in openings.iter().filter_map(|opening| opening.first()) {
        initials[usize::from(*initial)] = true;
        initials[usize::from(initial.to_ascii_uppercase())] = true;
    }
    let (mut folded, mut known) = (String::new(), HashMap::<String, _>::default());
    let pieces =
        Pieces::of(text).filter(|range| initials[usize::from(text.as_bytes()[range.start])]);
    let marks = pieces.filter_map(|range| {
        fold_into(&text[range.clone()], &mut folded);
        if !openings
            .iter()
            .any(|opening| folded.bytes().take(opening.len()).eq(opening.iter().copied()))
        {
            return None;
        }
        let which = known.entry(folded.clone()).or_insert_with(|| {
            let piece = &text[range.clone()];
            let position = |found: String| terms.iter().position(|term| *term == found);
            position(term(piece)).or_else(|| position(language?.tagged_stem(piece)?))
        });
        Some(Mark { range, term: (*which)? })
    });
    marks.take(MAX_MARKS).collect()
}

/// The first stretch that fits `length` and has the most of the terms. Longer terms say more.
fn densest(text: &str, terms: &[&str], length: usize) -> Range<usize> {
    let marks = marks(text, terms);
    let worth: Vec<_> =
        terms.iter().map(|term| if is_stop_word(term) { 1 } else { 4 + term.len() }).collect();
    let mut last_counted = vec![usize::MAX; terms.len()];
    let mut best = (0, 0..0);
    for (index, first) in marks.iter().enumerate() {
        let fits = |mark: &&Mark| mark.range.end <= first.range.start + length - length / LEAD;
        let (mut sum, mut end) = (0, first.range.end);
        for mark in marks[index..].iter().take_while(fits) {
            if std::mem::replace(&mut last_counted[mark.term], index) != index {
                (sum, end) = (sum + worth[mark.term], end.max(mark.range.end));
            }
        }
        if sum > best.0 {
            best = (sum, first.range.start..end);
        }
    }
    best.1
}

/// About `length` bytes of `text` that have `focus`, cut between words where they can be.
fn around(text: &str, focus: Range<usize>, length: usize) -> Range<usize> {
    let start = focus.start.saturating_sub(length / LEAD).min(text.len().saturating_sub(length));
    let mut start = text.floor_char_boundary(if start < SLACK { 0 } else { start });
    let mut end = text.ceil_char_boundary((start + length).max(focus.end.min(start + 2 * length)));
    let space = |byte: &u8| byte.is_ascii_whitespace();
    if start > 0 {
        start +=
            text.as_bytes()[start..focus.start].iter().take(SLACK).position(space).unwrap_or(0);
    }
    let rest = &text.as_bytes()[end..];
    end += rest.iter().take(SLACK).position(space).unwrap_or(if rest.len() < SLACK {
        rest.len()
    } else {
        0
    });
    start..end
}

/// `text` on one line, without a terminal's escape sequences.
pub(crate) fn plain(mut text: &str) -> String {
    let mut bare = String::new();
    while let Some(escape) = text.find('\x1b') {
        bare.push_str(&text[..escape]);
        text = &text[escape + escape_len(&text[escape..])..];
    }
    bare.push_str(text);
    let words = bare.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(text: &str, query: &str) -> String {
        let Snippet { mut text, highlights } = Snippet::cut(text, &ParsedQuery::parse(query), None);
        for range in highlights.into_iter().rev() {
            text.insert(range.end, ']');
            text.insert(range.start, '[');
        }
        text
    }

    #[test]
    fn stems_parts_and_glyphs_are_highlighted() {
        let text = "\x1b[31mRetries\x1b[0m use\r\n  retryWithBackoff 本番デプロイ";
        assert_eq!(
            marked(text, "retry backoff デプロイ"),
            "[Retries] use [retry]With[Backoff] 本番[デプロイ]"
        );
    }

    #[test]
    fn the_stretch_with_most_of_the_query_is_shown() {
        let filler = "lorem ipsüm ".repeat(60);
        let snippet =
            marked(&format!("cache cache {filler} the cache is stale {filler}"), "stale cache");
        assert!(snippet.starts_with('…') && snippet.ends_with('…'), "{snippet}");
        assert!(
            snippet.contains("the [cache] is [stale]") && snippet.len() < LENGTH + 40,
            "{snippet}"
        );
    }
}
