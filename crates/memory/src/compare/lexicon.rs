//! The word lists of `lexicon.txt`, ready to be looked up.

use std::collections::HashMap;
use std::sync::LazyLock;

use frostem::{Algorithm, Stemmer};
use keepwell_model::named_enum;

named_enum! {
    /// A list that a word may be on.
    pub(super) enum Class as "class of words" {
        Article = "article",
        /// Adds nothing to a claim.
        Filler = "filler",
        Be = "be",
        Modal = "modal",
        Not = "not",
        /// Says that things were otherwise before.
        Now = "now",
        /// Says that a claim is beside the others, or less than a claim.
        Hedge = "hedge",
        Instead = "instead",
        /// Opens a phrase that says when a claim applies.
        Condition = "condition",
        /// Opens a phrase that is no part of the claim.
        Reason = "reason",
        Place = "place",
        Manner = "manner",
        And = "and",
        Verb = "verb",
        NounOrVerb = "noun-or-verb",
        /// A verb that could stand for most others.
        PlainVerb = "plain-verb",
        Choosing = "choosing",
        /// A verb that puts its subject in one place.
        Placing = "placing",
        Owning = "owning",
        /// A verb that can be true of many objects at once.
        OpenVerb = "open-verb",
        Changed = "changed",
        Replaced = "replaced",
        Removed = "removed",
        /// A past tense that does not end in `ed`.
        Past = "past",
        /// A noun that does not narrow a topic.
        Vague = "vague",
        /// A noun that a number names rather than measures.
        Numbered = "numbered",
        /// A word that marks a copy of something, with values of its own.
        Setting = "setting",
        /// A noun for a property that has one value.
        Attribute = "attribute",
    }
}

impl Class {
    fn inflects(self) -> bool {
        (Self::Verb..=Self::OpenVerb).contains(&self) || self >= Self::Vague
    }
}

/// What is known about one word.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Entry {
    classes: u32,
    /// A bit for each line of rivals that it is on.
    pub(super) rivals: u128,
    /// A bit for each line of rivals whose job it names.
    pub(super) jobs: u128,
    /// Its line of opposites, and its side of that.
    pub(super) opposite: Option<(usize, usize)>,
    /// What it measures, if it is a unit.
    pub(super) measures: Option<&'static str>,
}

impl Entry {
    pub(super) fn is(&self, class: Class) -> bool {
        self.classes & (1 << class as u32) != 0
    }

    fn add(&mut self, class: Class) {
        self.classes |= 1 << class as u32;
    }
}

#[derive(Default)]
struct Lexicon {
    spelt: HashMap<&'static str, Entry>,
    stemmed: HashMap<String, Entry>,
    same: HashMap<&'static str, &'static str>,
    akin: HashMap<String, String>,
}

static LEXICON: LazyLock<Lexicon> = LazyLock::new(|| {
    let (mut lexicon, mut rivals) = (Lexicon::default(), 1_u128);
    let lines = include_str!("lexicon.txt").lines().filter(|line| !line.starts_with('#'));
    for (number, (head, list)) in lines.filter_map(|line| line.split_once(':')).enumerate() {
        let (name, about) = head.split_once(' ').unwrap_or((head, ""));
        let first = list.split_whitespace().next().unwrap_or_default();
        for (side, words) in list.split('|').enumerate() {
            for word in words.split_whitespace() {
                match name {
                    "same" => drop(lexicon.same.insert(word, first)),
                    "akin" => drop(lexicon.akin.insert(stem(word), stem(first))),
                    "unit" => lexicon.spelt.entry(word).or_default().measures = Some(about),
                    "opposites" => {
                        lexicon.spelt.entry(word).or_default().opposite = Some((number, side))
                    }
                    "rivals" => lexicon.spelt.entry(word).or_default().rivals |= rivals,
                    _ => match name.parse::<Class>().expect("lexicon.txt has only known classes") {
                        class if class.inflects() => {
                            lexicon.stemmed.entry(stem(word)).or_default().add(class)
                        }
                        class => lexicon.spelt.entry(word).or_default().add(class),
                    },
                }
            }
        }
        if name == "rivals" {
            for job in about.split_whitespace() {
                lexicon.stemmed.entry(stem(job)).or_default().jobs |= rivals;
            }
            rivals = rivals.checked_mul(2).expect("lexicon.txt has under 128 lines of rivals");
        }
    }
    lexicon
});

/// Whether the lexicon has a lower-case word as it is spelt.
pub(super) fn knows(word: &str) -> bool {
    LEXICON.spelt.contains_key(word) || LEXICON.same.contains_key(word)
}

/// The usual spelling of a lower-case word.
pub(super) fn spelling(word: &str) -> &str {
    LEXICON.same.get(word).copied().unwrap_or(word)
}

/// What is known about a word in its usual spelling, and what all its forms have in common.
pub(super) fn look_up(word: &str) -> (Entry, String) {
    let stem = stem(word);
    let spelt = LEXICON.spelt.get(word).copied().unwrap_or_default();
    let stemmed = LEXICON.stemmed.get(&stem).copied().unwrap_or_default();
    let entry = Entry { classes: spelt.classes | stemmed.classes, jobs: stemmed.jobs, ..spelt };
    (entry, LEXICON.akin.get(&stem).cloned().unwrap_or(stem))
}

fn stem(word: &str) -> String {
    let is_english = word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    if is_english {
        Stemmer::new(Algorithm::English).stem(word).into_owned()
    } else {
        word.to_owned()
    }
}
