//! Terms: pieces of text as the index holds them, folded and stemmed.

use frostem::{Algorithm, Stemmer};

use crate::language::Language;
use crate::words::{Pieces, fold};

/// Each piece of a text that is indexed, with its term.
pub fn terms(text: &str) -> impl Iterator<Item = (&str, String)> {
    Pieces::of(text).map(|range| &text[range]).map(|piece| (piece, term(piece)))
}

/// The term for a piece of text, whatever the language around it.
pub(crate) fn term(piece: &str) -> String {
    if !piece.is_ascii()
        && let Some(russian) = Language::ENGLISH.stem(piece)
    {
        return russian;
    }
    let folded = fold(piece);
    if has_stem(&folded) {
        Stemmer::new(Algorithm::English).stem(&folded).into_owned()
    } else {
        folded
    }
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
