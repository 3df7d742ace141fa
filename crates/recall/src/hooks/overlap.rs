//! How much a text has to do with a prompt, judged by the words that they share.
//!
//! A word's rarity in the store says little: among thirty memories every word is rare. So words are
//! weighed by how common they are in talk about code at large.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use keepwell_findings::{EMPTY_WORDS, EVERYDAY_WORDS, is_grammar};
use keepwell_search::terms;

const EVERYDAY_WEIGHT: f32 = 0.4;

/// What two words add by standing side by side in both texts.
const PAIR_WEIGHT: f32 = 0.5;

/// What a specific word adds by being the subject of a memory: among its first words, or a name.
const SUBJECT_WEIGHT: f32 = 0.5;
const SUBJECT_WORDS: usize = 3;

/// A word that more memories than this have is the project's daily talk, and the subject of none.
const SUBJECT_OF_AT_MOST: usize = 2;

/// How much of a prompt is read. What follows is mostly pasted logs and code.
const READ_BYTES: usize = 2_000;

static WEIGHTS: LazyLock<HashMap<String, f32>> = LazyLock::new(|| {
    let weighed = |list, weight| terms(list).map(move |(_, term)| (term, weight));
    weighed(EVERYDAY_WORDS, EVERYDAY_WEIGHT).chain(weighed(EMPTY_WORDS, 0.0)).collect()
});

/// The words of a prompt that say anything.
pub(super) struct Topic<'a> {
    words: Vec<Word<'a>>,
    pairs: HashSet<[String; 2]>,
}

struct Word<'a> {
    typed: &'a str,
    term: String,
    weight: f32,
    /// Whether it has a capital that no sentence's start explains.
    is_name: bool,
}

/// What a text shares with a prompt.
pub(super) struct Overlap<'a> {
    /// The words, as the prompt has them.
    words: Vec<&'a str>,
    /// Their weight: 1 for each word that is specific.
    pub(super) weight: f32,
    /// That as a share of the prompt's.
    pub(super) share: f32,
}

impl<'a> Topic<'a> {
    pub(super) fn of(prompt: &'a str) -> Self {
        let mut words = telling(&prompt[..prompt.floor_char_boundary(READ_BYTES)]);
        let (pairs, mut seen) = (pairs(&words).collect(), HashSet::new());
        words.retain(|word| seen.insert(word.term.clone()));
        Self { words, pairs }
    }

    /// All its words, to search for.
    pub(super) fn words(&self) -> String {
        self.words.iter().map(|word| word.typed).collect::<Vec<_>>().join(" ")
    }

    /// The overlap with each of some memories, which also counts what they are about.
    pub(super) fn overlaps(&self, texts: &[String]) -> Vec<Overlap<'a>> {
        let memories: Vec<_> = texts.iter().map(|text| telling(text)).collect();
        let is_rare = |word: &&Word<'_>| {
            let having =
                memories.iter().filter(|theirs| theirs.iter().any(|it| it.term == word.term));
            word.weight >= 1.0 && having.count() <= SUBJECT_OF_AT_MOST
        };
        let rare: Vec<_> = self.words.iter().filter(is_rare).collect();
        let weigh = |theirs: &Vec<Word<'_>>| {
            let mut subjects =
                theirs.iter().enumerate().filter(|(at, word)| *at < SUBJECT_WORDS || word.is_name);
            let is_subject = subjects.any(|(_, word)| rare.iter().any(|it| it.term == word.term));
            let mut overlap = self.shared_with(theirs);
            overlap.weight += if is_subject { SUBJECT_WEIGHT } else { 0.0 };
            overlap
        };
        memories.iter().map(weigh).collect()
    }

    fn shared_with(&self, theirs: &[Word<'_>]) -> Overlap<'a> {
        let known: HashSet<_> = theirs.iter().map(|word| &word.term).collect();
        let shared: Vec<_> = self.words.iter().filter(|word| known.contains(&word.term)).collect();
        let paired: HashSet<_> = pairs(theirs).filter(|pair| self.pairs.contains(pair)).collect();
        let weight: f32 = shared.iter().map(|word| word.weight).sum();
        let whole: f32 = self.words.iter().map(|word| word.weight).sum();
        Overlap {
            words: shared.iter().map(|word| word.typed).collect(),
            weight: weight + PAIR_WEIGHT * paired.len() as f32,
            share: weight / whole.max(EVERYDAY_WEIGHT),
        }
    }
}

impl Overlap<'_> {
    /// Whether a memory with this overlap is worth an agent's attention: the more of the prompt it
    /// covers, the less it needs.
    pub(super) fn is_strong(&self) -> bool {
        [(1.0, 0.7), (1.3, 0.3), (1.5, 0.24), (2.0, 0.2), (4.0, 0.0)]
            .iter()
            .any(|&(weight, share)| self.weight >= weight && self.share >= share)
    }

    pub(super) fn why(&self) -> String {
        format!("shares {}", self.words[..self.words.len().min(6)].join(", "))
    }
}

fn telling<'a>(text: &'a str) -> Vec<Word<'a>> {
    let weigh = |(typed, term): (&'a str, String)| {
        let before = &text[..typed.as_ptr().addr() - text.as_ptr().addr()];
        let is_midway =
            before.strip_suffix(' ').is_some_and(|it| !it.ends_with(['.', '?', '!', '\n']));
        let is_name = is_midway && typed.contains(char::is_uppercase);
        let is_slight = term.chars().count() == 1 || (term.len() < 3 && term.parse::<u8>().is_ok());
        // One character of Chinese says little, and one letter or a small number nothing.
        let unlisted = match (is_slight, term.is_ascii()) {
            (true, _) => 0.0,
            (false, false) if term.chars().count() == 2 => EVERYDAY_WEIGHT + 0.1,
            (false, _) => 1.0,
        };
        Word { weight: WEIGHTS.get(&term).copied().unwrap_or(unlisted), typed, term, is_name }
    };
    terms(text)
        .filter(|(typed, _)| !is_grammar(typed))
        .map(weigh)
        .filter(|word| word.weight > 0.0)
        .collect()
}

fn pairs<'a>(words: &'a [Word<'_>]) -> impl Iterator<Item = [String; 2]> + 'a {
    words.windows(2).map(|pair| [pair[0].term.clone(), pair[1].term.clone()])
}
