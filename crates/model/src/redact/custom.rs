//! What is cut besides the built-in rules: the user's patterns, and purged texts.

use regex::Regex;

use super::bytes::{MARK, Span};
use super::fingerprints::Fingerprints;

#[derive(Debug, Default, Clone)]
pub(super) struct Custom {
    pub(super) patterns: Vec<Regex>,
    pub(super) texts: Option<Fingerprints>,
}

impl Custom {
    pub(super) fn is_empty(&self) -> bool {
        self.patterns.is_empty() && self.texts.is_none()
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
            .filter(|found| !found.is_empty())
            .map(|found| mark_around(found.start).start..mark_around(found.end).end)
            .collect()
    }
}
