//! A table read as a thesaurus: which words it has, and which of them lie close together.

use crate::simd::vectorised;
use crate::vector::split;
use crate::wordpiece::WHOLE_WORD;

/// The bytes kept for each piece's spelling. A longer word has none.
pub(crate) const WIDTH: usize = 20;

/// For each piece its spelling, padded with zeros; only zeros if it is not a word.
pub(crate) fn spellings(pieces: &[impl AsRef<str>]) -> Vec<u8> {
    let mut spellings = vec![0; pieces.len() * WIDTH];
    for (spelling, piece) in spellings.chunks_exact_mut(WIDTH).zip(pieces) {
        let word = piece.as_ref().trim_start_matches(WHOLE_WORD);
        if (3..=WIDTH).contains(&word.len())
            && word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric())
        {
            spelling[..word.len()].copy_from_slice(word.as_bytes());
        }
    }
    spellings
}

/// For each of the `given` rows, the words whose cosine with it is at least `least`, nearest first.
pub(crate) fn nearest<'a>(
    given: &[&[u8]],
    words: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    least: f32,
) -> Vec<Vec<(&'a str, f32)>> {
    let mut nearest = vec![Vec::new(); given.len()];
    // One pass for all, since reading the table costs more than the sums.
    vectorised(
        #[inline(always)]
        || {
            let given: Vec<_> = given.iter().map(|row| Wide::default().of(row)).collect();
            let mut wide = Wide::default();
            for (spelling, row) in words.filter(|(spelling, _)| spelling[0] != 0) {
                wide = wide.of(row);
                for (nearest, other) in nearest.iter_mut().zip(&given) {
                    let cosine = wide.dot(other) * wide.scale * other.scale;
                    if cosine >= least
                        && let Ok(word) = str::from_utf8(spelling)
                    {
                        nearest.push((word.trim_end_matches('\0'), cosine));
                    }
                }
            }
        },
    );
    nearest.iter_mut().for_each(|words| words.sort_by(|a, b| b.1.total_cmp(&a.1)));
    nearest
}

/// A row in the 16 bits that processors multiply fastest, for one that is multiplied many times.
#[derive(Default)]
struct Wide {
    values: Vec<i16>,
    /// What makes its length 1. The row's own scale also holds the weight of its piece.
    scale: f32,
}

impl Wide {
    /// Another row, in the same memory.
    #[inline(always)]
    fn of(mut self, row: &[u8]) -> Self {
        let (bytes, _) = split(row);
        self.values.resize(bytes.len(), 0);
        for (value, byte) in self.values.iter_mut().zip(bytes) {
            *value = byte.cast_signed().into();
        }
        self.scale = self.dot(&self).max(1.0).sqrt().recip();
        self
    }

    #[inline(always)]
    fn dot(&self, other: &Self) -> f32 {
        let pairs = self.values.iter().zip(&other.values);
        pairs.map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>() as f32
    }
}
