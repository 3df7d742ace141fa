//! A table read as a thesaurus: which words it has, and which of them lie close together.

use crate::simd::vectorised;
use crate::vector::{dot, split};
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
            let given: Vec<_> = given.iter().map(|row| with_inverse_length(row)).collect();
            for (spelling, row) in words.filter(|(spelling, _)| spelling[0] != 0) {
                let (values, scale) = with_inverse_length(row);
                for (nearest, (other, other_scale)) in nearest.iter_mut().zip(&given) {
                    let cosine = dot(values, other) as f32 * scale * other_scale;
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

/// A row's own scale holds the weight of its piece, which has no bearing on its direction.
#[inline(always)]
fn with_inverse_length(row: &[u8]) -> (&[u8], f32) {
    let (values, _) = split(row);
    (values, (dot(values, values).max(1) as f32).sqrt().recip())
}
