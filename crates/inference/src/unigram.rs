//! Reads a SentencePiece vocabulary, which multilingual encoders have, as word pieces.
//!
//! A static table needs only some good spelling of each word, so the longest piece that fits
//! stands in for SentencePiece's likeliest split, and one tokenizer serves every table.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::Result;
use crate::tensors::read_json;
use crate::wordpiece::is_ideograph;

/// How many pieces of more than one character are kept, the commonest first. Each costs a run of
/// the encoder and a row of the table.
const MAX_PIECES: usize = 90_000;

/// Stands before a piece that starts a word.
pub(crate) const WORD_START: char = '▁';

#[derive(Deserialize)]
struct Tokenizer {
    model: Unigram,
}

#[derive(Deserialize)]
struct Unigram {
    /// Each piece with its log probability, from the likeliest down.
    vocab: Vec<(String, f32)>,
}

/// The pieces of a `tokenizer.json`, in the order of their ids. Those left out are empty.
pub(crate) fn read_pieces(path: &Path) -> Result<Vec<String>> {
    Ok(word_pieces(read_vocabulary(path)?.iter().map(|(piece, _)| piece.as_str())))
}

/// The pieces of a `tokenizer.json` as it spells them, each with its log probability.
pub(crate) fn read_vocabulary(path: &Path) -> Result<Vec<(String, f32)>> {
    Ok(read_json::<Tokenizer>(path)?.model.vocab)
}

fn word_pieces<'a>(listed: impl Iterator<Item = &'a str>) -> Vec<String> {
    let (mut seen, mut long) = (HashSet::new(), 0);
    let mut convert = |piece: &str| {
        let (prefix, letters) = match (piece, piece.strip_prefix(WORD_START)) {
            ("<s>", _) => return Some("[CLS]".to_owned()),
            ("</s>", _) => return Some("[SEP]".to_owned()),
            (_, Some(letters)) => ("", letters),
            (_, None) => ("##", piece),
        };
        let is_long = letters.chars().nth(1).is_some();
        // Ideographs are read one by one, so a longer piece with one would never be met.
        let is_usable = !letters.is_empty()
            && letters.chars().all(is_covered)
            && !(is_long && (long >= MAX_PIECES || letters.chars().any(is_ideograph)));
        let bare = letters.nfd().filter(|&c| !is_combining_mark(c)).flat_map(char::to_lowercase);
        let spelling: String = prefix.chars().chain(bare).collect();
        let is_kept = is_usable && seen.insert(spelling.clone());
        long += usize::from(is_kept && is_long);
        is_kept.then_some(spelling)
    };
    listed.map(|piece| convert(piece).unwrap_or_default()).collect()
}

/// Whether `c` is a digit, or a letter of Latin, Cyrillic, Chinese, Japanese or Korean.
fn is_covered(c: char) -> bool {
    c.is_alphanumeric()
        && matches!(c, '0'..='\u{24f}' | '\u{400}'..='\u{4ff}' | '\u{1e00}'..='\u{1eff}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wordpiece::{Punctuation, Vocabulary, hash_table};

    #[test]
    fn pieces_keep_their_ids_and_spell_folded_words() {
        let listed = ["<s>", "▁", "▁Prüf", "▁pruf", "ung", ",", "数据", "数", "▁Счёт"];
        let pieces = word_pieces(listed.into_iter());
        assert_eq!(pieces, ["[CLS]", "", "pruf", "", "##ung", "", "", "##数", "счет"]);
        let table = hash_table(&pieces);
        let ids = Vocabulary::new(&table).tokenize("Prüfung, 数 счёт", Punctuation::Drop);
        assert_eq!(ids, [2, 4, 7, 8]);
    }
}
