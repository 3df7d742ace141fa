//! Telling when two texts say the same: a correction that recurs, or one that a rules file has.

use std::cmp::Reverse;

use foldhash::HashMap;
use keepwell_model::{SessionId, Time};

use crate::Correction;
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

/// A correction, with where and when it was said.
#[derive(Debug, Clone, Copy)]
pub struct Said<'a> {
    /// The correction.
    pub correction: &'a Correction,
    /// Its session.
    pub session: &'a SessionId,
    /// Its time.
    pub at: Option<Time>,
}

/// The sayings of one correction, by their places in a list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repeated {
    /// The latest, which is the one that holds.
    pub latest: usize,
    /// The others.
    pub earlier: Vec<usize>,
    /// In how many sessions it was said.
    pub times: usize,
    /// Whether it reverses one of the others.
    pub reverses: bool,
}

/// Of corrections that are given latest first, those that last or recur: the most often said first.
pub fn standing(said: &[Said<'_>]) -> Vec<Repeated> {
    let repeated = |group: Vec<usize>| {
        let (latest, earlier) = (group[0], group[1..].to_vec());
        let agrees = |at: &&usize| {
            **at == latest || !said[latest].correction.reverses(said[**at].correction)
        };
        let agreeing: Vec<_> = group.iter().filter(agrees).map(|&at| &said[at]).collect();
        let (times, reverses) = (occasions(&agreeing), agreeing.len() < group.len());
        let lasts = times > 1 || group.iter().any(|&at| said[at].correction.lasting);
        lasts.then_some(Repeated { latest, earlier, times, reverses })
    };
    let groups = group_repeats(said.iter().map(|it| &*it.correction.said.text));
    let mut standing: Vec<_> = groups.into_iter().filter_map(repeated).collect();
    // The rules of one prompt keep the order in which they were typed.
    standing.sort_by_key(|it| (Reverse((it.times, said[it.latest].at)), Reverse(it.latest)));
    standing
}

/// Of corrections that are given latest first, the one that a command line would repeat. None counts
/// that came before the user asked for this very command.
pub fn correction_for_command(said: &[Said<'_>], line: &str) -> Option<usize> {
    let asks_for_it =
        |it: &Said<'_>| it.correction.is_followed_by(line) && !it.correction.is_repeated_by(line);
    let since = said.iter().take_while(|it| !asks_for_it(it)).enumerate();
    let (places, repeated): (Vec<_>, Vec<&Said<'_>>) =
        since.filter(|(_, it)| it.correction.is_repeated_by(line)).unzip();
    let lasting = repeated.iter().position(|it| it.correction.lasting);
    lasting.or((occasions(&repeated) > 1).then_some(0)).map(|at| places[at])
}

/// In how many sessions these were said. A fork repeats its parent's turns, times and all.
fn occasions(said: &[&Said<'_>]) -> usize {
    let is_repeat =
        |a: &Said<'_>, b: &Said<'_>| a.session == b.session || (a.at.is_some() && a.at == b.at);
    (0..said.len()).filter(|&at| !said[..at].iter().any(|other| is_repeat(said[at], other))).count()
}

/// Groups the texts that are on the same matter. Groups and their members keep the order given.
fn group_repeats<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<Vec<usize>> {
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
