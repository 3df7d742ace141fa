//! The words of a text as numbers, each with how much it says of a subject.
//!
//! A project's own findings say little about how rare a word is: among thirty, every word is rare.
//! So words are first weighed by how common they are in talk about code at large.

use std::cell::RefCell;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use frostem::{Algorithm, Stemmer};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// English words that say nothing of a subject.
pub const EMPTY_WORDS: &str = include_str!("empty_words.txt");

/// The same in German, French, Spanish, Portuguese, Italian, Dutch and Russian.
const GRAMMAR: &str = include_str!("grammar_words.txt");

/// Words that come up in any project, and say little.
pub const EVERYDAY_WORDS: &str = include_str!("everyday_words.txt");

const EVERYDAY_WEIGHT: f32 = 0.4;

/// The weight of an identifier, such as `parse_flag`. Its parts count as words besides.
const NAME_WEIGHT: f32 = 1.5;

/// A longer run of letters is encoded data.
const MAX_WORD_BYTES: usize = 48;

/// Words outside ASCII are cut to this many letters, which stands in for a stemmer in languages
/// that inflect their endings.
const STEM_LETTERS: usize = 6;

static WEIGHTS: LazyLock<HashMap<u32, f32>> = LazyLock::new(|| {
    let weighed = |list: &'static str, weight| {
        list.split_whitespace().map(move |word| (key_of(word), weight))
    };
    weighed(EVERYDAY_WORDS, EVERYDAY_WEIGHT).chain(weighed(EMPTY_WORDS, 0.0)).collect()
});

/// Compared unstemmed, or `hat` would hide `hats`.
static GRAMMAR_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| GRAMMAR.split_whitespace().collect());

/// How many words are remembered with their weights.
const MAX_KNOWN: usize = 200_000;

thread_local! {
    /// Stemming would be a third of the work of deriving, and the same words keep coming.
    static KNOWN: RefCell<HashMap<u64, Option<Word>>> = RefCell::default();
}

/// A word that says something.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Word {
    pub(crate) key: u32,
    pub(crate) weight: f32,
}

impl Word {
    pub(crate) fn is_name(&self) -> bool {
        self.weight >= NAME_WEIGHT
    }

    pub(crate) fn is_specific(&self) -> bool {
        self.weight > EVERYDAY_WEIGHT
    }
}

/// What is hashed. Equal text of different kinds has different keys.
#[derive(Clone, Copy)]
pub(crate) enum Space {
    Word,
    Pair,
    File,
    Line,
}

/// A hash whose lowest two bits are free for [`Keys`](crate::Keys) to use.
pub(crate) fn hash(space: Space, bytes: impl AsRef<[u8]>) -> u32 {
    xxh3_64_with_seed(bytes.as_ref(), space as u64) as u32 & !3
}

/// Whether a word is only grammar, in one of the main languages other than English.
pub fn is_grammar(word: &str) -> bool {
    GRAMMAR_WORDS.contains(&*word.to_lowercase())
}

/// The words in the first `max_bytes` of a text that say anything, in order.
pub(crate) fn words(text: &str, max_bytes: usize) -> Vec<Word> {
    let text = &text[..text.floor_char_boundary(max_bytes)];
    let mut found = Vec::new();
    for piece in text.split_whitespace() {
        // Two addresses on one site share most of their words, and are about different things.
        if let Some((_, address)) = piece.split_once("://") {
            let address = address.trim_end_matches(|c: char| !c.is_alphanumeric());
            found.push(Word { key: hash(Space::Word, address), weight: NAME_WEIGHT });
            continue;
        }
        for run in piece.split(|c: char| !c.is_alphanumeric() && c != '_') {
            if !run.is_ascii() && run.chars().any(is_unspaced) {
                push_unspaced(run, &mut found);
            } else {
                push_run(run.trim_matches('_'), &mut found);
            }
        }
    }
    found
}

/// The keys of the specific words in the first `max_bytes` of a text.
pub(crate) fn specific(text: &str, max_bytes: usize) -> HashSet<u32> {
    words(text, max_bytes).iter().filter(|word| word.is_specific()).map(|word| word.key).collect()
}

/// The file names in a text, such as `pay.ts` for `src/pay.ts:12`.
pub(crate) fn file_names(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    pieces.map(|piece| piece.trim_end_matches('.')).filter(|piece| {
        piece.rsplit_once('.').is_some_and(|(stem, extension)| {
            stem.len() > 1
                && !stem.ends_with('.')
                && !is_in("com org net io dev", extension)
                && (1..=5).contains(&extension.len())
                && extension.bytes().all(|byte| byte.is_ascii_lowercase())
        })
    })
}

/// The last part of a path.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Whether `word` is one of the words of `list`.
pub(crate) fn is_in(list: &str, word: &str) -> bool {
    // Nearly every word is in no list, and the first test is much the quicker.
    list.contains(word) && list.split_ascii_whitespace().any(|listed| listed == word)
}

fn push_run(run: &str, found: &mut Vec<Word>) {
    if run.len() > MAX_WORD_BYTES || is_hash(run) {
        return;
    }
    let bytes = run.as_bytes();
    let is_hump = |at: usize| bytes[at].is_ascii_uppercase() && bytes[at - 1].is_ascii_lowercase();
    let mut start = 0;
    for at in (1..bytes.len()).filter(|&at| bytes[at] == b'_' || is_hump(at)) {
        push_word(run[start..at].trim_matches('_'), found);
        start = at;
    }
    push_word(run[start..].trim_matches('_'), found);
    if start > 0 {
        let key = hash(Space::Word, run.to_lowercase().replace('_', ""));
        found.push(Word { key, weight: NAME_WEIGHT });
    }
}

fn push_word(word: &str, found: &mut Vec<Word>) {
    let known = KNOWN.with_borrow_mut(|known| {
        if known.len() > MAX_KNOWN {
            known.clear();
        }
        *known.entry(xxh3_64(word.as_bytes())).or_insert_with(|| weigh(word))
    });
    found.extend(known);
}

fn weigh(word: &str) -> Option<Word> {
    let is_number = word.bytes().all(|byte| byte.is_ascii_digit());
    word.chars().nth(if is_number { 2 } else { 1 })?;
    let lower = Some(word.to_lowercase()).filter(|it| !GRAMMAR_WORDS.contains(&**it))?;
    let key = key_of(&lower);
    let weight = WEIGHTS.get(&key).copied().unwrap_or(1.0);
    (weight > 0.0).then_some(Word { key, weight })
}

/// In scripts without spaces, each two neighbouring characters stand in for a word.
fn push_unspaced(run: &str, found: &mut Vec<Word>) {
    run.split(is_unspaced).for_each(|spaced| push_run(spaced, found));
    let is_hiragana = |c: char| matches!(c, '\u{3040}'..='\u{309f}');
    for (a, b) in run.chars().zip(run.chars().skip(1)) {
        if is_unspaced(a) && is_unspaced(b) && !is_hiragana(a) && !is_hiragana(b) {
            found.push(Word { key: hash(Space::Word, String::from_iter([a, b])), weight: 0.6 });
        }
    }
}

fn key_of(lower: &str) -> u32 {
    if lower.is_ascii() {
        hash(Space::Word, &*Stemmer::new(Algorithm::English).stem(lower))
    } else {
        let end = lower.char_indices().nth(STEM_LETTERS).map_or(lower.len(), |(at, _)| at);
        hash(Space::Word, &lower[..end])
    }
}

fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

fn is_hash(run: &str) -> bool {
    run.len() >= 7
        && run.bytes().all(|byte| byte.is_ascii_hexdigit())
        && run.bytes().any(|byte| byte.is_ascii_digit())
}
