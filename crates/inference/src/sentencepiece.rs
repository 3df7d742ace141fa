//! SentencePiece's own tokenizer, which spells each word with its likeliest pieces.
//!
//! A transformer needs the very pieces that it was trained on, where a static table does not.

use std::collections::HashMap;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use crate::Result;
use crate::unigram::{self, WORD_START};

/// No piece of more characters than this is looked for. It is SentencePiece's own limit.
const LONGEST_PIECE: usize = 16;

/// The log probability of a character that no piece spells: less than that of any piece.
const UNKNOWN_SCORE: f32 = -100.0;

/// The id and the log probability of each piece.
pub(crate) struct SentencePiece(HashMap<String, (u32, f32)>);

impl SentencePiece {
    /// Loads a `tokenizer.json`.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        unigram::read_vocabulary(path).map(Self::new)
    }

    fn new(pieces: Vec<(String, f32)>) -> Self {
        let numbered = pieces.into_iter().enumerate();
        Self(numbered.map(|(id, (piece, score))| (piece, (id as u32, score))).collect())
    }

    /// The id of a marker, such as `[CLS]`.
    pub(crate) fn id(&self, piece: &str) -> Option<u32> {
        self.0.get(piece).map(|&(id, _)| id)
    }

    /// The pieces of `text`. Characters that the vocabulary lacks are left out.
    pub(crate) fn tokenize(&self, text: &str) -> Vec<u32> {
        let text: String = text.nfkc().collect();
        text.split_whitespace()
            .flat_map(|word| self.spell(&format!("{WORD_START}{word}")))
            .collect()
    }

    fn spell(&self, word: &str) -> Vec<u32> {
        let bounds: Vec<_> = word.char_indices().map(|(at, _)| at).chain([word.len()]).collect();
        // The best spelling up to each bound: its score, and the start and id of its last piece.
        let mut best = vec![(0.0, 0, None)];
        for end in 1..bounds.len() {
            let mut found = (best[end - 1].0 + UNKNOWN_SCORE, end - 1, None);
            for start in end.saturating_sub(LONGEST_PIECE)..end {
                if let Some(&(id, score)) = self.0.get(&word[bounds[start]..bounds[end]])
                    && best[start].0 + score > found.0
                {
                    found = (best[start].0 + score, start, Some(id));
                }
            }
            best.push(found);
        }
        let (mut ids, mut end) = (Vec::new(), best.len() - 1);
        while end > 0 {
            ids.extend(best[end].2);
            end = best[end].1;
        }
        ids.reverse();
        ids
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_gets_its_likeliest_pieces_rather_than_its_longest() {
        let pieces = [("▁file", -9.0), ("s", -9.0), ("▁fi", -2.0), ("les", -2.0), ("▁", -1.0)];
        let tokenizer = SentencePiece::new(pieces.map(|(it, score)| (it.into(), score)).into());
        assert_eq!(tokenizer.tokenize("files \r\n ﬁle"), [2, 3, 0]);
        assert_eq!(tokenizer.tokenize("日s"), [4, 1]);
    }
}
