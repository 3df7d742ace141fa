//! Terms: pieces of text as the index holds them, folded and stemmed.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use frostem::{Algorithm, Stemmer};
use tantivy::tokenizer::{Token, TokenStream, Tokenizer};

use crate::words::{Pieces, fold, fold_into};

/// Each piece of a text that is indexed, with its term.
pub fn terms(text: &str) -> impl Iterator<Item = (&str, String)> {
    Pieces::of(text).map(|range| &text[range]).map(|piece| (piece, term(piece)))
}

/// The term for a piece of text.
pub(crate) fn term(piece: &str) -> String {
    let folded = fold(piece);
    if has_stem(&folded) { stem(&folded).into_owned() } else { folded }
}

/// Whether stemming could change a folded piece. Every English suffix ends in one of these letters.
fn has_stem(folded: &str) -> bool {
    matches!(
        folded.as_bytes(),
        [
            _,
            _,
            ..,
            b'c' | b'd' | b'e' | b'g' | b'i' | b'l' | b'm' | b'n' | b'r' | b's' | b't' | b'y'
        ]
    ) && folded.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_'))
}

fn stem(folded: &str) -> Cow<'_, str> {
    Stemmer::new(Algorithm::English).stem(folded)
}

/// Gives tantivy the terms of a text.
///
/// Stemming costs more than all the rest of indexing, so recent stems are remembered.
#[derive(Clone)]
pub(crate) struct Analyzer {
    slots: usize,
    /// A word's hash in the high bits; below, how its stem differs: see [`Self::stem_token`].
    stems: Vec<u64>,
    token: Token,
}

impl Analyzer {
    /// An analyzer that remembers the stems of up to `2^bits` words.
    pub(crate) fn remembering(bits: u32) -> Self {
        Self { slots: 1 << bits, stems: Vec::new(), token: Token::default() }
    }

    /// A stem is nearly always the start of its word and at most one more letter, as in `happi`.
    /// That takes two bytes to note, which leaves six to recognise the word by.
    fn stem_token(&mut self) {
        let word = &mut self.token.text;
        let hash = FixedState::default().hash_one(word.as_bytes());
        let slot = &mut self.stems[hash as usize & (self.slots - 1)];
        if *slot >> 16 == hash >> 16 {
            let [kept, last, ..] = slot.to_le_bytes();
            word.truncate(kept.into());
            word.push(last.into());
            return;
        }
        let stem = stem(word);
        if let [start @ .., last] = stem.as_bytes()
            && word.as_bytes().starts_with(start)
            && let Ok(kept) = u8::try_from(start.len())
        {
            *slot = hash & !0xffff | u64::from(u16::from_le_bytes([kept, *last]));
        }
        if let Cow::Owned(stem) = stem {
            word.replace_range(.., &stem);
        }
    }
}

impl Tokenizer for Analyzer {
    type TokenStream<'a> = Terms<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Terms<'a> {
        self.stems.resize(self.slots, 0);
        self.token.position = 0;
        Terms { analyzer: self, text, pieces: Pieces::of(text) }
    }
}

/// The terms of one text.
pub(crate) struct Terms<'a> {
    analyzer: &'a mut Analyzer,
    text: &'a str,
    pieces: Pieces<'a>,
}

impl TokenStream for Terms<'_> {
    fn advance(&mut self) -> bool {
        let Some(piece) = self.pieces.next() else { return false };
        fold_into(&self.text[piece], &mut self.analyzer.token.text);
        if has_stem(&self.analyzer.token.text) {
            self.analyzer.stem_token();
        }
        true
    }

    fn token(&self) -> &Token {
        &self.analyzer.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.analyzer.token
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remembered_stems_equal_fresh_ones() {
        let text = "happy Retries dying hoping getUsers skies relational pay.ts uses ".repeat(3);
        let fresh: Vec<_> = Pieces::of(&text).map(|piece| term(&text[piece])).collect();
        assert_eq!(fresh[..4], ["happi", "retri", "die", "hope"]);
        for bits in [1, 8] {
            let mut indexed = Vec::new();
            Analyzer::remembering(bits)
                .token_stream(&text)
                .process(&mut |token| indexed.push(token.text.clone()));
            assert_eq!(indexed, fresh);
        }
    }
}
