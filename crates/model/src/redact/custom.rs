//! What is cut besides the built-in rules: the user's patterns, purged texts and erased values.

use regex::Regex;

use super::bytes::{MARK, Span};
use super::erased::{self, ErasedValue};
use super::fingerprints::Fingerprints;

#[derive(Debug, Default, Clone)]
pub(super) struct Custom {
    pub(super) patterns: Vec<Regex>,
    pub(super) texts: Option<Fingerprints>,
    pub(super) erased: Vec<ErasedValue>,
}

impl Custom {
    pub(super) fn is_empty(&self) -> bool {
        self.patterns.is_empty() && self.texts.is_none() && self.erased.is_empty()
    }

    /// The matches, each widened over any mark that it cuts into.
    pub(super) fn find(&self, text: &str) -> Vec<Span> {
        let mark_around = |at: usize| {
            (at.saturating_sub(MARK.len() - 1)..at)
                .map(|start| start..start + MARK.len())
                .find(|mark| text.get(mark.clone()) == Some(MARK))
                .unwrap_or(at..at)
        };
        let matches = self.patterns.iter().flat_map(|pattern| pattern.find_iter(text));
        matches
            .map(|found| found.range())
            .chain(self.texts.iter().flat_map(|texts| texts.find(text)))
            .chain(erased::find(&self.erased, text))
            .filter(|found| !found.is_empty())
            .map(|found| mark_around(found.start).start..mark_around(found.end).end)
            .collect()
    }
}
