//! Removes secrets from text before it is stored.
//!
//! Secrets are known by their shape and never by their entropy, which would also take ids, hashes
//! and signatures. One vectorised search finds [`clues`], and a small check at each says which
//! bytes are secret, if any. In [`json`], only the strings with a clue are decoded; what is found
//! there is mapped back to the source, so every other byte stays as it was.

mod assignments;
mod blocks;
mod clues;
mod fingerprints;
mod json;
#[cfg(test)]
mod tests;
mod tokens;
mod urls;

use std::borrow::Cow;
use std::ops::Range;

use regex::Regex;

pub use self::fingerprints::Fingerprint;
use self::fingerprints::Fingerprints;

/// What stands where a secret was. It needs no escaping at any depth of JSON.
const MARK: &str = "[REDACTED]";

/// The bytes that one secret takes up.
type Span = Range<usize>;

/// A pattern of the user's that is no regular expression.
#[derive(Debug, thiserror::Error)]
#[error("the redaction pattern {pattern:?} is not a valid regular expression")]
pub struct PatternError {
    pattern: String,
    source: regex::Error,
}

/// Replaces secrets and `<private>` blocks by `[REDACTED]`.
///
/// ```
/// let redactor = keepwell_model::Redactor::default();
/// assert_eq!(redactor.text("redis://app:hunter2@cache"), "redis://app:[REDACTED]@cache");
/// assert_eq!(redactor.text("password = ask()"), "password = ask()");
/// ```
#[derive(Debug, Default, Clone)]
pub struct Redactor {
    custom: Vec<Regex>,
    cut: Option<Fingerprints>,
}

impl Redactor {
    /// What stands where a secret was.
    pub const MARK: &str = MARK;

    /// A redactor that also applies the user's own regular expressions.
    pub fn new(patterns: &[String]) -> Result<Self, PatternError> {
        let compile = |pattern: &String| {
            Regex::new(pattern).map_err(|source| PatternError { pattern: pattern.clone(), source })
        };
        Ok(Self { custom: patterns.iter().map(compile).collect::<Result<_, _>>()?, cut: None })
    }

    /// The same redactor, but one that also cuts the texts with these fingerprints.
    pub fn cutting(&self, texts: &[Fingerprint]) -> Self {
        Self { custom: self.custom.clone(), cut: Some(Fingerprints::new(texts)) }
    }

    /// Redacts plain text.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        settle(text, |text| match json::is_document(text) {
            true => [json::secrets(self, text, 0), self.custom_secrets(text)].concat(),
            false => self.plain_secrets(text),
        })
    }

    /// Redacts a JSON document or a run of JSON Lines, keeping it valid and its lines in place.
    ///
    /// A line that is not JSON is redacted as plain text.
    pub fn json<'a>(&self, text: &'a str) -> Cow<'a, str> {
        settle(text, |text| json::secrets(self, text, 0))
    }

    fn plain_secrets(&self, text: &str) -> Vec<Span> {
        let mut spans = clues::secrets(text);
        spans.extend(self.custom_secrets(text));
        spans
    }

    /// The matches of the user's patterns and fingerprints, each widened over any mark that it cuts into.
    fn custom_secrets(&self, text: &str) -> Vec<Span> {
        let mark_around = |at: usize| {
            (at.saturating_sub(MARK.len() - 1)..at)
                .map(|start| start..start + MARK.len())
                .find(|mark| text.get(mark.clone()) == Some(MARK))
                .unwrap_or(at..at)
        };
        let matches = self.custom.iter().flat_map(|pattern| pattern.find_iter(text));
        matches
            .map(|found| found.range())
            .chain(self.cut.iter().flat_map(|texts| texts.find(text)))
            .filter(|found| !found.is_empty())
            .map(|found| mark_around(found.start).start..mark_around(found.end).end)
            .collect()
    }
}

/// Marks what `find` finds until it finds nothing more, so that redacting again changes nothing.
///
/// A mark can uncover a secret, by ending the word that hid its start. The rounds are bounded
/// because a user's pattern could uncover one at a time for ever.
fn settle<'a>(text: &'a str, find: impl Fn(&str) -> Vec<Span>) -> Cow<'a, str> {
    const ROUNDS: usize = 4;
    let mut text = Cow::Borrowed(text);
    for _ in 0..ROUNDS {
        let mut spans = find(&text);
        spans.retain(|span| !span.is_empty() && &text[span.clone()] != MARK);
        if spans.is_empty() {
            break;
        }
        let (mut marked, mut copied) = (String::with_capacity(text.len()), 0);
        for span in merged(spans) {
            marked.push_str(&text[copied..span.start]);
            marked.push_str(MARK);
            copied = span.end;
        }
        marked.push_str(&text[copied..]);
        text = marked.into();
    }
    text
}

/// The same bytes as spans that are in order and apart.
fn merged(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    spans
}

/// How many bytes at the start of `bytes` are `wanted`.
fn run(bytes: &[u8], wanted: impl Fn(u8) -> bool) -> usize {
    bytes.iter().take_while(|&&byte| wanted(byte)).count()
}

/// How many bytes at the end of `bytes` are `wanted`.
fn run_back(bytes: &[u8], wanted: impl Fn(u8) -> bool) -> usize {
    bytes.iter().rev().take_while(|&&byte| wanted(byte)).count()
}

/// The first `limit` bytes. Checks that may fail look no further, which keeps the whole linear.
fn head(bytes: &[u8], limit: usize) -> &[u8] {
    &bytes[..limit.min(bytes.len())]
}

/// The last `limit` bytes.
fn tail(bytes: &[u8], limit: usize) -> &[u8] {
    &bytes[bytes.len().saturating_sub(limit)..]
}

/// Whether a byte can be part of a token or a name: the alphabet of URL-safe Base64.
fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}
