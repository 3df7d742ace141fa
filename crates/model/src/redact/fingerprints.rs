//! Finding a text again without keeping it.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::bytes::Span;

/// How many of a text's first bytes say where to look for it.
const OPENING: usize = 4;

/// Few enough that the bucket says next to nothing of those bytes.
const BUCKETS: usize = 1 << 10;

/// Enough of a text to know it again however it is spaced, and too little to read it from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fingerprint {
    bucket: usize,
    length: usize,
    hash: u64,
}

impl Fingerprint {
    /// That of `text`, unless it has only a few characters.
    pub fn of(text: &str) -> Option<Self> {
        let dense: String = text.split_whitespace().collect();
        let bucket = bucket(dense.as_bytes().first_chunk()?);
        Some(Self { bucket, length: dense.len(), hash: xxh3_64(dense.as_bytes()) })
    }
}

/// Fingerprints, filed so that one pass over a text finds any number of them.
#[derive(Debug, Clone)]
pub(super) struct Fingerprints(Vec<Vec<Fingerprint>>);

impl Fingerprints {
    pub(super) fn new(all: &[Fingerprint]) -> Self {
        let mut buckets = vec![Vec::new(); BUCKETS];
        all.iter().for_each(|it| buckets[it.bucket % BUCKETS].push(*it));
        Self(buckets)
    }

    pub(super) fn find(&self, text: &str) -> Vec<Span> {
        let dense: String = text.split_whitespace().collect();
        let mut found = Vec::new();
        for (start, opening) in dense.as_bytes().array_windows().enumerate() {
            for Fingerprint { length, hash, .. } in &self.0[bucket(opening)] {
                let candidate = dense.get(start..start + length);
                if candidate.is_some_and(|it| xxh3_64(it.as_bytes()) == *hash) {
                    found.push(start..start + length);
                }
            }
        }
        if found.is_empty() {
            return found;
        }
        let visible = text.char_indices().filter(|(_, it)| !it.is_whitespace());
        let places: Vec<_> = visible.flat_map(|(at, it)| at..at + it.len_utf8()).collect();
        found.into_iter().map(|span| places[span.start]..places[span.end - 1] + 1).collect()
    }
}

pub(super) fn bucket(opening: &[u8; OPENING]) -> usize {
    (u32::from_le_bytes(*opening).wrapping_mul(0x9e37_79b9) >> (32 - BUCKETS.ilog2())) as usize
}

#[cfg(test)]
mod tests {
    use crate::{Fingerprint, Redactor};

    #[test]
    fn a_text_is_cut_however_it_is_spaced_and_only_whole() {
        let wanted = ["la clé est\u{a0}sous le pot", "門の鍵は鉢の下"].map(Fingerprint::of);
        let cutter = Redactor::default().cutting(&wanted.map(Option::unwrap));
        assert_eq!(cutter.text("é: la clé\nest sous\u{3000}le pot !"), "é: [REDACTED] !");
        assert_eq!(cutter.json(r#"{"a":"門の鍵は\n鉢の下です"}"#), r#"{"a":"[REDACTED]です"}"#);
        assert_eq!(cutter.text("la clé est sous le lit"), "la clé est sous le lit");
    }
}
