//! BERT's uncased WordPiece tokenizer, over a vocabulary that is used where it lies.
//!
//! The `tokenizers` crate parses its whole vocabulary on every start, which takes longer than a
//! search may. Here the vocabulary is a hash table of plain bytes, so it can be mapped from disk.

use std::path::Path;

use unicode_normalization::char::{decompose_canonical, is_combining_mark};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Error, Result};

/// A slot holds a piece's id in its low bits and its hash in the rest. Spellings are not kept:
/// 40 bits of hash mistake one piece for another about once in a trillion probes.
const ID_MASK: u64 = (1 << 24) - 1;

/// BERT gives up on a word of more characters than this.
const LONGEST_WORD: usize = 100;

/// No piece of more bytes than this is looked for. BERT's longest has 18.
const LONGEST_PIECE: usize = 32;

/// Starts a piece that matches only a whole word, so that adding `dep` leaves `depot` alone.
pub(crate) const WHOLE_WORD: char = ' ';

/// The pieces of a `vocab.txt`, in the order of their ids.
pub(crate) fn read_pieces(path: &Path) -> Result<Vec<String>> {
    let text = std::fs::read_to_string(path).map_err(Error::io(path))?;
    Ok(text.trim_start_matches('\u{feff}').lines().map(str::to_owned).collect())
}

/// Lays out the hash table of `pieces`, whose ids are their positions. An empty one is left out.
pub(crate) fn hash_table(pieces: &[impl AsRef<str>]) -> Vec<u8> {
    let mut slots = vec![0; (pieces.len() * 2).next_power_of_two()];
    let mask = slots.len() - 1;
    for (id, piece) in (0..=ID_MASK).zip(pieces).filter(|(_, piece)| !piece.as_ref().is_empty()) {
        let piece = piece.as_ref();
        let hash = match (piece.strip_prefix("##"), piece.strip_prefix(WHOLE_WORD)) {
            (Some(rest), _) => hash(rest.as_bytes(), Place::Later),
            (_, Some(word)) => hash(word.as_bytes(), Place::Whole),
            _ => hash(piece.as_bytes(), Place::First),
        };
        let mut at = hash as usize & mask;
        while slots[at] != 0 {
            at = (at + 1) & mask;
        }
        slots[at] = (hash & !ID_MASK) | id;
    }
    slots.into_iter().flat_map(u64::to_le_bytes).collect()
}

/// Where in a word a piece may stand.
#[derive(Clone, Copy)]
enum Place {
    First,
    Later,
    Whole,
}

fn hash(piece: &[u8], place: Place) -> u64 {
    xxh3_64_with_seed(piece, place as u64)
}

/// Whether punctuation and symbols become pieces or only separate words.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Punctuation {
    Keep,
    Drop,
}

/// A view of a table laid out by [`hash_table`].
#[derive(Clone, Copy)]
pub(crate) struct Vocabulary<'a>(&'a [[u8; 8]]);

impl<'a> Vocabulary<'a> {
    pub(crate) fn new(hash_table: &'a [u8]) -> Self {
        Self(hash_table.as_chunks().0)
    }

    /// The id of a piece that starts a word, or of a marker such as `[CLS]`.
    pub(crate) fn id(self, piece: &str) -> Option<u32> {
        self.find(piece.as_bytes(), Place::First)
    }

    /// The id of the one piece that spells `word`, if there is one.
    pub(crate) fn word(self, word: &[u8]) -> Option<u32> {
        self.find(word, Place::First).or_else(|| self.find(word, Place::Whole))
    }

    /// The pieces of `text`. Words that the vocabulary cannot spell are left out.
    pub(crate) fn tokenize(self, text: &str, punctuation: Punctuation) -> Vec<u32> {
        let mut ids = Vec::with_capacity(text.len() / 4);
        let mut word = String::new();
        let mut end_word = |word: &mut String| {
            self.spell(word.as_bytes(), &mut ids);
            word.clear();
        };
        let mut take = |c: char| {
            if c.is_ascii_alphanumeric() {
                word.push(c.to_ascii_lowercase());
            } else if !c.is_ascii() && is_combining_mark(c) {
                // Accents are dropped.
            } else if c.is_alphanumeric() && !is_ideograph(c) {
                word.extend(c.to_lowercase());
            } else {
                end_word(&mut word);
                if is_ideograph(c) || (punctuation == Punctuation::Keep && !c.is_whitespace()) {
                    word.push(c);
                    end_word(&mut word);
                }
            }
        };
        for c in text.chars().chain([' ']) {
            if c.is_ascii() {
                take(c);
            } else {
                decompose_canonical(c, &mut take);
            }
        }
        ids
    }

    /// Spells `word` with the longest piece that fits, again and again.
    fn spell(self, word: &[u8], ids: &mut Vec<u32>) {
        let characters = || word.iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
        if word.is_empty() || (word.len() > LONGEST_WORD && characters() > LONGEST_WORD) {
            return;
        }
        if let Some(id) = self.word(word) {
            return ids.push(id);
        }
        let (before, mut rest) = (ids.len(), word);
        while !rest.is_empty() {
            let place = if ids.len() == before { Place::First } else { Place::Later };
            let longest = |place| {
                (1..=rest.len().min(LONGEST_PIECE))
                    .rev()
                    .find_map(|length| Some((self.find(&rest[..length], place)?, length)))
            };
            // SentencePiece saw few words start in scripts without spaces.
            let unspaced = || longest(Place::Later).filter(|_| !rest[0].is_ascii());
            let Some((id, length)) = longest(place).or_else(unspaced) else {
                return ids.truncate(before);
            };
            ids.push(id);
            rest = &rest[length..];
        }
    }

    fn find(self, piece: &[u8], place: Place) -> Option<u32> {
        let hash = hash(piece, place);
        let mask = self.0.len().wrapping_sub(1);
        (0..self.0.len())
            .map(|step| u64::from_le_bytes(self.0[(hash as usize).wrapping_add(step) & mask]))
            .take_while(|&slot| slot != 0)
            .find(|slot| (slot ^ hash) & !ID_MASK == 0)
            .map(|slot| (slot & ID_MASK) as u32)
    }
}

/// Chinese characters, which BERT reads as a word each.
pub(crate) fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{2fa1f}')
}

#[cfg(test)]
mod tests {
    use super::*;

    const PIECES: [&str; 12] =
        ["[PAD]", "un", "##believ", "##able", "able", "##a", "a", "cafe", "!", "日", "本", " una"];

    fn spelt(text: &str, punctuation: Punctuation) -> String {
        let ids = Vocabulary::new(&hash_table(&PIECES)).tokenize(text, punctuation);
        ids.iter().map(|&id| PIECES[id as usize]).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn words_are_folded_and_spelt_longest_piece_first() {
        assert_eq!(spelt("Unbelievable able!", Punctuation::Keep), "un ##believ ##able able !");
        assert_eq!(spelt("CAFÉ!cafe\u{301}\r\n", Punctuation::Drop), "cafe cafe");
        assert_eq!(spelt("a日本a", Punctuation::Drop), "a 日 本 a");
    }

    #[test]
    fn a_whole_word_piece_starts_no_other_word() {
        assert_eq!(spelt("unaa una", Punctuation::Drop), "un ##a ##a  una");
    }

    #[test]
    fn a_word_that_cannot_be_spelt_is_left_out_whole() {
        assert_eq!(spelt("able unx a", Punctuation::Keep), "able a");
        assert_eq!(spelt(&"a".repeat(101), Punctuation::Keep), "");
    }

    #[test]
    fn a_damaged_table_neither_panics_nor_loops() {
        for table in [&[][..], &[0xff; 24], &[0xff; 61]] {
            assert!(Vocabulary::new(table).tokenize("able", Punctuation::Keep).is_empty());
        }
    }
}
