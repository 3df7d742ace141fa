//! Telling when two texts say the same: a correction that recurs, or one that a rules file has.

use foldhash::HashMap;

use crate::cues::Plain;
use crate::prose::sentences;
use crate::words::words;

/// The share of their words that two sayings of one thing have in common.
const MIN_SHARED: f32 = 0.6;

/// The words of a text with their weights.
struct Bag {
    weights: HashMap<u32, f32>,
    total: f32,
}

/// The sentences of some rules files, such as `CLAUDE.md`.
#[derive(Default)]
pub struct Statements(Vec<Statement>);

struct Statement {
    source: String,
    text: String,
    bag: Bag,
}

impl Bag {
    fn of(text: &str) -> Self {
        let weights: HashMap<_, _> =
            words(text, 1_000).iter().map(|it| (it.key, it.weight)).collect();
        Self { total: weights.values().sum(), weights }
    }

    /// The share of its weight that `other` has too.
    fn share_in(&self, other: &Self) -> f32 {
        let shared = self.weights.iter().filter(|(key, _)| other.weights.contains_key(key));
        shared.map(|(_, weight)| weight).sum::<f32>() / self.total.max(f32::EPSILON)
    }
}

/// Groups the texts that are on the same matter. Groups and their members keep the order given.
pub fn group_repeats<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<Vec<usize>> {
    let mut groups: Vec<(Bag, Vec<usize>)> = Vec::new();
    for (at, text) in texts.into_iter().enumerate() {
        let bag = Bag::of(text);
        let is_same = |first: &Bag| {
            let (ours, theirs) = (bag.share_in(first), first.share_in(&bag));
            ours.max(theirs) >= MIN_SHARED && ours.min(theirs) >= MIN_SHARED / 2.0
        };
        match groups.iter_mut().find(|(first, _)| is_same(first)) {
            Some((_, members)) => members.push(at),
            None => groups.push((bag, vec![at])),
        }
    }
    groups.into_iter().map(|(_, members)| members).collect()
}

impl Statements {
    /// Adds the lines of a file that goes by the name `source`.
    pub fn add(&mut self, source: &str, text: &str) {
        let lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
        for line in lines.map(|line| line.trim_start_matches(['-', '*', ' '])) {
            let parts: Vec<_> = sentences(line).collect();
            for text in parts.iter().copied().chain((parts.len() > 1).then_some(line)) {
                let bag = Bag::of(text);
                if bag.total > 0.0 {
                    self.0.push(Statement { source: source.into(), text: text.into(), bag });
                }
            }
        }
    }

    /// The sentences that share much with `text`, each with its source, the closest first.
    pub fn near(&self, text: &str) -> Vec<(&str, &str)> {
        let bag = Bag::of(text);
        let mut near: Vec<_> = self.0.iter().map(|it| (bag.share_in(&it.bag), it)).collect();
        near.retain(|(share, _)| *share >= 0.3);
        near.sort_by(|a, b| b.0.total_cmp(&a.0));
        near.into_iter().take(5).map(|(_, it)| (&*it.source, &*it.text)).collect()
    }

    /// Whether one of them has nearly all the words of `text`, and denies as it does.
    pub fn already_say(&self, text: &str) -> bool {
        let (bag, negates) = (Bag::of(text), Plain::of(text).negates());
        let says = |it: &Statement| {
            bag.share_in(&it.bag) >= 0.85 && Plain::of(&it.text).negates() == negates
        };
        self.0.iter().any(says)
    }
}
