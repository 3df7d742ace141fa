//! What a finding and a prompt are about, in a form that is quick to compare.

use serde::{Deserialize, Serialize};

use crate::exchange::is_chore;
use crate::words::{Space, Word, file_name, file_names, hash, words};

/// How much of a prompt is read. What follows is mostly pasted logs, code or the steps of a plan.
const MAX_PROMPT_BYTES: usize = 900;

/// The weight of two words that stand side by side, as a share of the mean of theirs.
const PAIR_SHARE: f32 = 0.5;

const FILE_WEIGHT: f32 = 1.0;

/// With more identifiers than this, a prompt has pasted code, and points at none of them.
const MAX_NAMES: usize = 3;

/// Where in a finding a word occurs, as what each occurrence there counts for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Field {
    /// In what was said along the way.
    Aside = 1,
    /// In how it ended.
    Ending = 2,
    /// In what was asked.
    Subject = 3,
}

/// The least count for each level of prominence above the lowest.
const LEVELS: [u32; 3] = [2, 4, 8];

/// What a match counts for at each level.
const PROMINENCE: [f32; 4] = [0.3, 0.65, 1.0, 1.4];

/// What kind of knowledge a finding is, which decides how readily it is offered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Traits {
    /// The user pushed back, or laid down a rule.
    pub(crate) is_decision: bool,
    pub(crate) changed_files: bool,
    /// It says that something earlier no longer holds.
    pub(crate) revises: bool,
    pub(crate) is_rule: bool,
    /// Its question or its ending has an identifier.
    pub(crate) names_code: bool,
}

/// The hashed words, pairs of words and file names of a finding.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Keys {
    pub(crate) traits: Traits,
    /// In order, each with its level of prominence in the lowest two bits.
    entries: Vec<u32>,
}

/// What a prompt is about. It holds hashes, and none of the prompt's text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    /// In order of key.
    pub(crate) terms: Vec<(u32, f32)>,
    /// The identifiers by which it points at particular code, if it has just a few.
    pub(crate) names: Vec<u32>,
}

/// [`Keys`] in the making: each occurrence of a key, with what it counts for.
#[derive(Default)]
pub(crate) struct Occurrences(Vec<(u32, u32)>);

impl Occurrences {
    pub(crate) fn add_text(&mut self, field: Field, text: &str, max_bytes: usize) {
        let text = &text[..text.floor_char_boundary(max_bytes)];
        let words = words(text, max_bytes);
        let pairs = pairs(&words).filter(|_| field != Field::Aside);
        let all = words.iter().copied().chain(pairs).chain(file_names(text).map(file_word));
        self.0.extend(all.map(|word| (word.key, field as u32)));
    }

    /// Adds a file, which is prominent if it is what the user's objection led to changing.
    pub(crate) fn add_changed_file(&mut self, path: &str, was_contested: bool) {
        self.0.push((path_key(path), LEVELS[usize::from(was_contested)]));
        self.add_text(Field::Aside, file_name(path), usize::MAX);
    }

    pub(crate) fn into_keys(mut self, traits: Traits) -> Keys {
        self.0.sort_unstable();
        let entry = |same: &[(u32, u32)]| {
            let count: u32 = same.iter().map(|it| it.1).sum();
            same[0].0 | LEVELS.partition_point(|&least| least <= count) as u32
        };
        Keys { traits, entries: self.0.chunk_by(|a, b| a.0 == b.0).map(entry).collect() }
    }
}

impl Keys {
    /// Whether nothing can match them.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// How prominent a key is, if it is there.
    pub(crate) fn prominence(&self, key: u32) -> Option<f32> {
        let at = self.entries.partition_point(|entry| *entry < key);
        PROMINENCE.get((self.entries.get(at)? ^ key) as usize).copied()
    }

    /// The place and prominence of each of `keys` that is there. They must be in order.
    pub(crate) fn shared(&self, keys: &[u32]) -> impl Iterator<Item = (usize, f32)> {
        let mut entries = self.entries.iter().peekable();
        keys.iter().enumerate().filter_map(move |(at, &key)| {
            while entries.next_if(|entry| **entry < key).is_some() {}
            Some((at, *PROMINENCE.get((**entries.peek()? ^ key) as usize)?))
        })
    }

    /// The keys that it comes back to.
    pub(crate) fn prominent(&self) -> impl Iterator<Item = u32> {
        self.entries.iter().filter(|entry| *entry & 3 >= 2).map(|entry| entry & !3)
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// The form in which they are stored.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Traits { is_decision, changed_files, revises, is_rule, names_code } = self.traits;
        let flags = [is_decision, changed_files, revises, is_rule, names_code];
        let flags = flags.into_iter().rev().fold(0, |bits, flag| bits << 1 | u32::from(flag));
        [flags].iter().chain(&self.entries).flat_map(|number| number.to_le_bytes()).collect()
    }

    /// Reads the stored form. Damaged bytes give keys that match little.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut numbers = bytes.as_chunks().0.iter().map(|chunk| u32::from_le_bytes(*chunk));
        let flags = numbers.next().unwrap_or_default();
        let [is_decision, changed_files, revises, is_rule, names_code] =
            [1, 2, 4, 8, 16].map(|bit| flags & bit != 0);
        Self {
            traits: Traits { is_decision, changed_files, revises, is_rule, names_code },
            entries: numbers.collect(),
        }
    }
}

impl Topic {
    /// The topic of a prompt. One that only moves the work along, such as "commit this", has none.
    pub fn of(prompt: &str) -> Option<Self> {
        let text = Self::text(prompt);
        let words = words(text, usize::MAX);
        let all = words.iter().copied().chain(pairs(&words)).chain(file_names(text).map(file_word));
        let topic = Self::sorted(all.map(|word| (word.key, word.weight)).collect());
        let code = text.split_whitespace().filter(|piece| !piece.contains('/'));
        let mut names: Vec<_> = code
            .flat_map(|piece| crate::words::words(piece, usize::MAX))
            .filter(Word::is_name)
            .map(|it| it.key)
            .collect();
        names.sort_unstable();
        names.dedup();
        if names.len() > MAX_NAMES {
            names.clear();
        }
        (!is_chore(prompt) && !topic.terms.is_empty()).then_some(Self { names, ..topic })
    }

    /// This topic, with the name of a file and of its folder.
    pub(crate) fn with_file(&self, path: &str) -> Self {
        let end = path_end(path, 2);
        let words = words(end.rsplit_once('.').map_or(end, |(stem, _)| stem), usize::MAX);
        let named = words.into_iter().chain([file_word(file_name(path))]);
        let terms = self.terms.iter().copied().chain(named.map(|it| (it.key, it.weight)));
        Self { names: self.names.clone(), ..Self::sorted(terms.collect()) }
    }

    fn sorted(mut terms: Vec<(u32, f32)>) -> Self {
        terms.sort_by_key(|term| term.0);
        terms.dedup_by_key(|term| term.0);
        Self { terms, names: Vec::new() }
    }

    /// The part of a prompt that its topic, and its vector, are made of.
    pub fn text(prompt: &str) -> &str {
        &prompt[..prompt.floor_char_boundary(MAX_PROMPT_BYTES)]
    }
}

/// The key of a file's name, wherever it is mentioned.
fn file_word(name: &str) -> Word {
    Word { key: hash(Space::File, name.to_lowercase()), weight: FILE_WEIGHT }
}

/// The key of a file that was changed. The end of its path is the same in every checkout.
pub(crate) fn path_key(path: &str) -> u32 {
    hash(Space::File, format!("/{}", path_end(path, 3)))
}

fn path_end(path: &str, parts: usize) -> &str {
    &path[path.rmatch_indices('/').nth(parts - 1).map_or(0, |(at, _)| at + 1)..]
}

fn pairs(words: &[Word]) -> impl Iterator<Item = Word> {
    words.windows(2).map(|pair| Word {
        key: hash(
            Space::Pair,
            (u64::from(pair[0].key) << 32 | u64::from(pair[1].key)).to_le_bytes(),
        ),
        weight: PAIR_SHARE * (pair[0].weight + pair[1].weight) / 2.0,
    })
}
