//! A short memory, with which a parser tells a repeated record from a new one.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

/// Hashes of the last `N` things seen.
///
/// A parser's state is saved after every stretch of a log, so it must not grow with the log. What
/// is repeated from further back is archived twice, which loses nothing.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Recent<const N: usize>(VecDeque<u64>);

impl<const N: usize> Recent<N> {
    /// Notes the thing that `parts` name, and tells whether it is new.
    pub(crate) fn insert(&mut self, parts: &[&str]) -> bool {
        let hash = hash(parts);
        let new = !self.0.contains(&hash);
        if new {
            self.0.truncate(N - 1);
            self.0.push_front(hash);
        }
        new
    }

    /// Forgets the thing that `parts` name, and tells whether it was seen lately.
    pub(crate) fn remove(&mut self, parts: &[&str]) -> bool {
        let (hash, count) = (hash(parts), self.0.len());
        self.0.retain(|seen| *seen != hash);
        self.0.len() < count
    }

    /// Whether the thing that `parts` name was seen lately.
    pub(crate) fn contains(&self, parts: &[&str]) -> bool {
        self.0.contains(&hash(parts))
    }
}

fn hash(parts: &[&str]) -> u64 {
    let mut hasher = Xxh3Default::new();
    for part in parts {
        hasher.update(part.as_bytes());
        hasher.update(&[0]);
    }
    hasher.digest()
}
