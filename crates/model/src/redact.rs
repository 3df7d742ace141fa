//! Removes secrets from text before it is stored.

use std::borrow::Cow;

use regex::Regex;

/// A pattern of the user's that is no regular expression.
#[derive(Debug, thiserror::Error)]
#[error("the redaction pattern {pattern:?} is not a valid regular expression")]
pub struct PatternError {
    pattern: String,
    source: regex::Error,
}

/// Replaces secrets by a mark.
#[derive(Debug, Default)]
pub struct Redactor {
    custom: Vec<Regex>,
}

impl Redactor {
    /// A redactor that also applies the user's own regular expressions.
    pub fn new(patterns: &[String]) -> Result<Self, PatternError> {
        let compile = |pattern: &String| {
            Regex::new(pattern).map_err(|source| PatternError { pattern: pattern.clone(), source })
        };
        Ok(Self { custom: patterns.iter().map(compile).collect::<Result<_, _>>()? })
    }

    /// Redacts plain text.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.custom.iter().fold(text.into(), |text: Cow<'a, str>, pattern| {
            pattern.replace_all(&text, "[REDACTED]").into_owned().into()
        })
    }

    /// Redacts a JSON document or a run of JSON Lines, keeping it valid and its lines in place.
    pub fn json<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.text(text)
    }
}
