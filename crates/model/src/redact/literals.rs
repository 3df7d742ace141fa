//! A search for hundreds of short literals at once, in any ASCII case.
//!
//! Each literal is anchored at its rarest four bytes, which are two overlapping triples. One table
//! look-up for each byte of the text says whether the triple there may be the first or the second
//! of such a pair. A vectorised search takes only 64 literals, and an automaton waits for each
//! look-up before it can start the next.

use super::bytes::Span;

const TABLE_BITS: u32 = 15;

/// Literals are spread over so many lanes, and both triples must be of the same lane.
const LANES: usize = 3;

/// A table entry has a bit for each lane's first triples, then this one for literals of only three
/// bytes, then a bit for each lane's second triples.
const WHOLE: u8 = 1 << LANES;
const SECOND: usize = LANES + 1;

/// How many lists the literals are kept in, by their first triple.
const GROUPS: usize = 512;

pub(super) struct Literals<T> {
    table: Box<[u8; 1 << TABLE_BITS]>,
    groups: Vec<Vec<Literal<T>>>,
}

struct Literal<T> {
    text: String,
    /// Where its first triple starts.
    anchor: usize,
    meaning: T,
}

impl<T: Copy> Literals<T> {
    /// Each literal must have three bytes or more.
    pub(super) fn new(literals: impl Iterator<Item = (String, T)>) -> Self {
        let mut table = Box::new([0; 1 << TABLE_BITS]);
        let mut groups: Vec<Vec<_>> = (0..GROUPS).map(|_| Vec::new()).collect();
        for (number, (text, meaning)) in literals.enumerate() {
            let (bytes, lane) = (text.as_bytes(), number % LANES);
            let commonness = bytes.windows(4).map(|four| four.iter().map(frequency).sum::<u32>());
            let anchor = commonness.zip(0..).min().map_or(0, |(_, anchor)| anchor);
            if bytes.len() == 3 {
                table[slot_at(bytes, 0)] |= WHOLE;
            } else {
                table[slot_at(bytes, anchor)] |= 1 << lane;
                table[slot_at(bytes, anchor + 1)] |= 1 << (SECOND + lane);
            }
            groups[slot_at(bytes, anchor) % GROUPS].push(Literal { text, anchor, meaning });
        }
        Self { table, groups }
    }

    /// The first place from `from` on where a literal may be anchored.
    pub(super) fn candidate(&self, text: &[u8], mut from: usize) -> Option<usize> {
        /// A bit in each of the seven entries that have their successor in the same block.
        const EACH: u64 = 0x0001_0101_0101_0101;
        let table = &*self.table;
        while let Some(block) = text.get(from..).and_then(<[u8]>::first_chunk::<11>) {
            let entry = |at: usize| {
                let four = block[at..].first_chunk().copied().unwrap_or_default();
                u64::from(table[slot(four)]) << (8 * at)
            };
            let entries = entry(0)
                | entry(1)
                | entry(2)
                | entry(3)
                | entry(4)
                | entry(5)
                | entry(6)
                | entry(7);
            let seconds = (entries >> (8 + SECOND)) & (EACH * u64::from(WHOLE - 1));
            let anchors = entries & (seconds | (EACH * u64::from(WHOLE)));
            if anchors != 0 {
                return Some(from + anchors.trailing_zeros() as usize / 8);
            }
            from += 7;
        }
        (from..text.len().saturating_sub(2)).find(|&at| table[slot_at(text, at)] != 0)
    }

    /// The literals that are anchored at a candidate.
    pub(super) fn at(&self, text: &[u8], at: usize) -> impl Iterator<Item = (T, Span)> {
        self.groups[slot_at(text, at) % GROUPS].iter().filter_map(move |literal| {
            let start = at.checked_sub(literal.anchor)?;
            let span = start..start + literal.text.len();
            let found = text.get(span.clone())?.eq_ignore_ascii_case(literal.text.as_bytes());
            found.then_some((literal.meaning, span))
        })
    }
}

/// The hash of the first three bytes, in any case. The multiplier's low zeros drop the fourth.
fn slot(bytes: [u8; 4]) -> usize {
    let hash = (u32::from_le_bytes(bytes) | 0x0020_2020).wrapping_mul(0x9e37_7900);
    (hash >> (32 - TABLE_BITS)) as usize
}

fn slot_at(text: &[u8], at: usize) -> usize {
    slot([text[at], text[at + 1], text[at + 2], 0])
}

/// Roughly how common a byte is in transcripts, on a logarithmic scale.
fn frequency(byte: &u8) -> u32 {
    match byte.to_ascii_lowercase() {
        b' ' | b'e' | b't' | b'n' => 6,
        b'a' | b'i' | b'o' | b'r' | b's' | b'\\' => 5,
        b'c' | b'd' | b'l' | b'm' | b'p' | b'u' | b':' | b'/' => 4,
        b'f' | b'g' | b'h' | b'-' | b'.' | b'_' | b'0'..=b'9' => 3,
        b'b' | b'k' | b'v' | b'w' | b'y' => 2,
        _ => 1,
    }
}
