//! Cutting text into words, and words into the pieces that are indexed.
//!
//! Every piece is a range of the text, so the code that indexes also finds what to highlight.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// A longer run of letters is encoded data, which nobody types. A SHA-512 in hexadecimal fits.
const LONGEST_WORD: usize = 128;

/// Past this length, a run of letters and digits is a token or a hash: its capitals mean nothing.
const LONGEST_NAME_WITH_DIGITS: usize = 24;

const ESCAPE: u8 = 0x1b;

/// How a word is built.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    /// It has no parts.
    Plain,
    /// It has an underscore or a capital inside it.
    Compound,
    /// One character of a script that is written without spaces.
    Glyph,
}

/// A run of letters, digits and underscores, or a single glyph.
#[derive(Debug, Clone)]
pub(crate) struct Word {
    pub(crate) range: Range<usize>,
    pub(crate) shape: Shape,
}

impl Word {
    /// The range of this word with the one before it, if the two also count as one: `pay.ts`, `本番`.
    pub(crate) fn joined_to(&self, before: &Self, text: &str) -> Option<Range<usize>> {
        let gap = &text.as_bytes()[before.range.end..self.range.start];
        let joined = match (before.shape == Shape::Glyph, self.shape == Shape::Glyph) {
            (true, true) => gap.is_empty(),
            (false, false) => gap == b".",
            _ => false,
        };
        joined.then_some(before.range.start..self.range.end)
    }

    /// The parts of an identifier: `retry`, `With` and `Backoff`.
    pub(crate) fn parts<'a>(&self, text: &'a str) -> Parts<'a> {
        let rest = if self.shape == Shape::Compound { self.range.clone() } else { 0..0 };
        Parts { bytes: text.as_bytes(), whole: rest.len(), rest }
    }
}

/// The words of a text, in order.
pub(crate) struct Words<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Words<'a> {
    pub(crate) fn of(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    /// Moves past the characters that pass `test`.
    fn skip_chars(&mut self, test: impl Fn(char) -> bool) {
        let rest = &self.text[self.at..];
        self.at += rest.len() - rest.trim_start_matches(test).len();
    }

    /// Reads the word that begins here, unless it is too long.
    fn word(&mut self) -> Option<Word> {
        const UPPER: u8 = 1;
        const DIGIT: u8 = 2;
        const UNDERSCORE: u8 = 4;
        const LOWER: u8 = 8;
        const CLASSES: [u8; 256] = {
            let mut classes = [0; 256];
            let mut byte = 0u8;
            while byte < 128 {
                classes[byte as usize] = match byte {
                    b'A'..=b'Z' => UPPER,
                    b'0'..=b'9' => DIGIT,
                    b'_' => UNDERSCORE,
                    b'a'..=b'z' => LOWER,
                    _ => 0,
                };
                byte += 1;
            }
            classes
        };

        let (bytes, start) = (self.text.as_bytes(), self.at);
        let mut inside = 0;
        self.at = self.text.ceil_char_boundary(start + 1);
        while let Some(&byte) = bytes.get(self.at) {
            let class = CLASSES[usize::from(byte)];
            if class != 0 {
                inside |= class;
                self.at += 1;
                continue;
            }
            let before = self.at;
            if !byte.is_ascii() {
                self.skip_chars(|c| {
                    !c.is_ascii() && !is_drawing(c) && (is_letter(c) || is_combining_mark(c))
                });
            }
            if self.at == before {
                break;
            }
        }

        let mut end = self.at;
        while bytes[end - 1] == b'_' {
            end -= 1;
        }
        if end == start + 1 {
            end += match &bytes[start..] {
                [b'c' | b'C' | b'g', b'+', b'+', ..] => 2,
                [b'c' | b'C' | b'f' | b'F', b'#', ..] => 1,
                _ => 0,
            };
            self.at = self.at.max(end);
        }
        let random = inside & DIGIT != 0 && end - start > LONGEST_NAME_WITH_DIGITS;
        let compound = inside & UNDERSCORE != 0 || (inside & UPPER != 0 && !random);
        let shape = if compound { Shape::Compound } else { Shape::Plain };
        (end - start <= LONGEST_WORD).then_some(Word { range: start..end, shape })
    }
}

impl Iterator for Words<'_> {
    type Item = Word;

    fn next(&mut self) -> Option<Word> {
        loop {
            let start = self.at;
            let byte = *self.text.as_bytes().get(start)?;
            if byte.is_ascii() && !byte.is_ascii_alphanumeric() {
                self.at += if byte == ESCAPE { escape_len(&self.text[start..]) } else { 1 };
                continue;
            }
            let first = self.text[start..].chars().next()?;
            if is_drawing(first) {
                self.at += first.len_utf8();
                continue;
            }
            if first.is_ascii() || is_letter(first) {
                match self.word() {
                    Some(word) => return Some(word),
                    None => continue,
                }
            }
            self.at += first.len_utf8();
            if first.is_alphanumeric() {
                self.skip_chars(|c| is_combining_mark(c) || matches!(c, 'ﾞ' | 'ﾟ'));
                return Some(Word { range: start..self.at, shape: Shape::Glyph });
            }
        }
    }
}

/// The parts of a word. Single letters are left out, and a word is no part of itself.
pub(crate) struct Parts<'a> {
    bytes: &'a [u8],
    rest: Range<usize>,
    whole: usize,
}

impl Iterator for Parts<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        while !self.rest.is_empty() {
            let (start, end) = (self.rest.start, self.rest.end);
            let breaks = |&at: &usize| match self.bytes[at - 1..end] {
                [b'_', ..] | [_, b'_', ..] | [b'a'..=b'z', b'A'..=b'Z', ..] => true,
                // `HTTPServer` and `utf8Text` break before the last capital; `URLs` does not.
                [_, b'A'..=b'Z', b'a'..=b'z', b'a'..=b'z', ..] => true,
                _ => false,
            };
            self.rest.start = (start + 1..end).find(breaks).unwrap_or(end);
            if (2..self.whole).contains(&(self.rest.start - start)) {
                return Some(start..self.rest.start);
            }
        }
        None
    }
}

/// All that is indexed of a text: each word, then its parts, then the pair that it ends.
pub(crate) struct Pieces<'a> {
    words: Words<'a>,
    last: Option<Word>,
    parts: Parts<'a>,
    pair: Option<Range<usize>>,
}

impl<'a> Pieces<'a> {
    pub(crate) fn of(text: &'a str) -> Self {
        let parts = Parts { bytes: &[], rest: 0..0, whole: 0 };
        Self { words: Words::of(text), last: None, parts, pair: None }
    }
}

impl Iterator for Pieces<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        self.parts.next().or_else(|| self.pair.take()).or_else(|| {
            let (word, text) = (self.words.next()?, self.words.text);
            self.parts = word.parts(text);
            self.pair = self.last.as_ref().and_then(|last| word.joined_to(last, text));
            Some(self.last.insert(word).range.clone())
        })
    }
}

/// Replaces `folded` by `piece` in lower case and without accents.
pub(crate) fn fold_into(piece: &str, folded: &mut String) {
    folded.clear();
    if piece.is_ascii() {
        folded.push_str(piece);
        folded.make_ascii_lowercase();
        return;
    }
    // Only these marks are accents. Others make another letter, as in `ハ` and `バ`.
    let bare =
        piece.nfkd().flat_map(char::to_lowercase).filter(|c| !matches!(c, '\u{300}'..='\u{36f}'));
    for letter in bare.nfc() {
        match letter {
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' => folded.push('d'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            _ => folded.push(letter),
        }
    }
}

/// `piece` in lower case and without accents.
pub(crate) fn fold(piece: &str) -> String {
    let mut folded = String::new();
    fold_into(piece, &mut folded);
    folded
}

/// The length of the terminal's escape sequence that `text` begins with.
pub(crate) fn escape_len(text: &str) -> usize {
    let [ESCAPE, b'[', rest @ ..] = text.as_bytes() else { return 1 };
    let parameters = rest.iter().take_while(|byte| matches!(byte, b'0'..=b'?')).count();
    2 + parameters + usize::from(rest.get(parameters).is_some_and(u8::is_ascii_alphabetic))
}

/// Whether `c` is an arrow, a line or a tick. Tools' output is full of them, and Unicode's tables are slow.
fn is_drawing(c: char) -> bool {
    matches!(c, '\u{2190}'..='\u{245f}' | '\u{2500}'..='\u{2775}')
}

/// Whether `c` is a letter or digit of a script whose words can be told apart by spaces.
fn is_letter(c: char) -> bool {
    // Korean has spaces, but joins its particles to the word.
    let unspaced = matches!(c,
        '\u{e00}'..='\u{eff}' // Thai and Lao
        | '\u{1000}'..='\u{109f}' // Burmese
        | '\u{1780}'..='\u{17ff}' // Khmer
        | '\u{2e80}'..='\u{9fff}' // kana and Han
        | '\u{ac00}'..='\u{d7af}' // Hangul
        | '\u{f900}'..='\u{faff}'
        | '\u{ff66}'..='\u{ff9f}'
        | '\u{20000}'..='\u{323af}'
    );
    !unspaced && c.is_alphanumeric()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn pieces(text: &str) -> String {
        Pieces::of(text).map(|piece| fold(&text[piece])).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn text_is_cut_into_wholes_and_parts() {
        for (text, expected) in [
            ("retryWithBackoff()", "retrywithbackoff retry with backoff"),
            ("MAX_RETRIES __init__", "max_retries max retries init"),
            ("HTTPServer URLs E0308", "httpserver http server urls e0308"),
            ("src/pay.ts. Next", "src pay ts pay.ts next"),
            ("C++17, c# and C", "c++ 17 c# and c"),
            ("Café cafe\u{301} Straße", "cafe cafe strasse"),
            ("本番にdeploy", "本 番 本番 に 番に deploy"),
            ("バグ ﾊﾞｸﾞ", "バ グ バグ バ グ バグ"),
            ("\x1b[1;31merror\x1b[0m", "error"),
        ] {
            assert_eq!(pieces(text), expected);
        }
    }

    #[test]
    fn encoded_data_is_passed_over() {
        assert_eq!(pieces(&format!("a {} b", "QUJD".repeat(40))), "a b");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_piece_is_a_slice_of_the_text(text in "[cA_.+#1é本ﾞ\u{301}\x1b\\[ m🙂]{0,24}") {
            for piece in Pieces::of(&text) {
                prop_assert!(text.get(piece).is_some_and(|piece| !piece.is_empty()));
            }
        }
    }
}
