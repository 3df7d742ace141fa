//! Comparing what two memories say, by rules, and choosing what a model is asked about.
//!
//! The rules are wrong at times, so what they may do depends on what a mistake would cost. Only
//! [`Likeness::Same`] and [`Likeness::Covers`], which ask for the same words, ever make one memory
//! of two. Any other finding is a link and a flag.

mod clause;
mod conflict;
mod dispute;
mod lexicon;
mod word;

use std::collections::BTreeSet;

use keepwell_model::text::wording;

use self::clause::{Clause, Term};
use self::conflict::Pair;
pub(crate) use self::dispute::Dispute;
use self::lexicon::Class;
use self::word::{Form, Word};

/// How many clauses of a memory, and how many terms of a clause, are searched for a conflict.
const MAX_CLAUSES: usize = 12;
const MAX_TERMS: usize = 40;

/// The words that add nothing to the word after them.
const IDLE: [&str; 7] = ["a", "an", "the", "our", "we", "please", "always"];

/// How one memory stands to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Likeness {
    /// They have the same words, but for articles and punctuation.
    Same,
    /// The longer has all the words of the shorter, and at most adds a remark.
    Covers,
    /// They are unlikely both to be true.
    Conflict,
    /// They are likely to say the same in other words.
    Duplicate,
    /// They are on one subject.
    Related,
    Unrelated,
}

/// Whether two statements are unlikely both to be true.
pub fn contradicts(one: &str, other: &str) -> bool {
    Claim::of(one).against(&Claim::of(other)) == Likeness::Conflict
}

/// A text, parsed for comparison.
pub(super) struct Claim {
    /// The words that bear on the meaning, each with whether a remark could begin after it.
    gist: Vec<(String, bool)>,
    /// The same as they were spelled. `gist` takes `prod` for `production`, and `5M` for `5m`.
    spelling: Vec<String>,
    clauses: Vec<Clause>,
    stems: BTreeSet<String>,
}

impl Claim {
    pub(super) fn of(text: &str) -> Self {
        let words = word::words(text);
        let mut gist: Vec<(String, bool)> = Vec::new();
        for (at, word) in words.iter().enumerate() {
            if let Some((_, ends)) = gist.last_mut() {
                *ends |= word.is_mark() || matches!(word.text.as_str(), "because" | "since");
            }
            if !is_idle(word, words.get(at + 1)) {
                // Only a verb may lose its "s": `user` and `users` can be two tables.
                let inflects = word.form == Form::Plain && word.is(Class::Verb);
                gist.push((
                    if inflects { word.text.trim_end_matches('s') } else { &word.text }.to_owned(),
                    false,
                ));
            }
        }
        let mut clauses = clause::clauses(&words);
        let telling = |term: &&Term| !conflict::is_vague(term);
        let stems = clauses
            .iter()
            .flat_map(|clause| &clause.terms)
            .filter(telling)
            .map(|term| term.word.stem.clone())
            .collect();
        clauses.truncate(MAX_CLAUSES);
        clauses.iter_mut().for_each(|clause| clause.terms.truncate(MAX_TERMS));
        Self { gist, spelling: spelling(text), clauses, stems }
    }

    /// What its telling words have in common with their other forms.
    pub(super) fn stems(&self) -> impl Iterator<Item = &str> {
        self.stems.iter().map(String::as_str)
    }

    /// How this claim stands to an older one.
    pub(super) fn against(&self, old: &Self) -> Likeness {
        let (short, long) =
            if self.gist.len() < old.gist.len() { (self, old) } else { (old, self) };
        let opens = short.gist.iter().zip(&long.gist).all(|(a, b)| a.0 == b.0);
        let last = short.gist.len().checked_sub(1).filter(|_| opens);
        let shared = self.stems.intersection(&old.stems).count();
        if last.is_some() && short.gist.len() == long.gist.len() {
            if self.spelling == old.spelling { Likeness::Same } else { Likeness::Duplicate }
        } else if self.conflicts_with(old) {
            Likeness::Conflict
        } else if last.is_some_and(|last| long.gist[last].1)
            && long.spelling.starts_with(&short.spelling)
        {
            Likeness::Covers
        } else if shared >= 2 && self.duplicates(old, shared) {
            Likeness::Duplicate
        } else if shared >= 2 && shared * 10 >= self.stems.len().min(old.stems.len()) * 3 {
            Likeness::Related
        } else {
            Likeness::Unrelated
        }
    }

    fn conflicts_with(&self, old: &Self) -> bool {
        // What follows the first clause is often about its subject, without naming it again.
        let apart = self.opening(old).is_some_and(Pair::subjects_differ);
        // A clause that both have was never in dispute between them.
        let own = |this: &'_ Self, other: &Self| -> Vec<usize> {
            (0..this.clauses.len())
                .filter(|&at| !other.clauses.iter().any(|it| says_the_same(it, &this.clauses[at])))
                .collect()
        };
        let (olds, news) = (own(old, self), own(self, old));
        let mut pairs = olds.iter().flat_map(|&i| news.iter().map(move |&j| (i, j)));
        pairs.any(|(i, j)| {
            !(apart && i > 0 && j > 0)
                && Pair { old: &old.clauses[i], new: &self.clauses[j] }.conflicts()
        })
    }

    fn duplicates(&self, old: &Self, shared: usize) -> bool {
        let Some(opening) = self.opening(old) else { return false };
        let has_own_value = |this: &Self, other: &Self| {
            this.terms().any(|term| {
                (term.is_number() || term.word.is_name())
                    && term.is_held()
                    && !other.stems.contains(&term.word.stem)
            })
        };
        if opening.old.negated != opening.new.negated
            || (has_own_value(self, old) && has_own_value(old, self))
        {
            return false;
        }
        let (few, many) =
            (self.stems.len().min(old.stems.len()), self.stems.len().max(old.stems.len()));
        shared * 5 >= few * 4 && shared * 2 >= many
    }

    fn opening<'a>(&'a self, old: &'a Self) -> Option<Pair<'a>> {
        Some(Pair { old: old.clauses.first()?, new: self.clauses.first()? })
    }

    fn terms(&self) -> impl Iterator<Item = &Term> {
        self.clauses.iter().flat_map(|clause| &clause.terms)
    }
}

/// Whether `kept` has every number and name of `repeat`, and denies nothing that it affirms.
///
/// Whatever else a model may take for the same thing, it may not merge these away.
pub(super) fn keeps_particulars(kept: &str, repeat: &str) -> bool {
    let (kept, repeat) = (Claim::of(kept), Claim::of(repeat));
    let is_particular = |term: &&Term| term.is_number() || term.word.is_name();
    let is_respelled = |word: &String| {
        let is_other = |other: &String| other.eq_ignore_ascii_case(word);
        !kept.spelling.contains(word) && kept.spelling.iter().any(is_other)
    };
    let is_correction = kept.gist == repeat.gist && kept.spelling != repeat.spelling;
    repeat.terms().filter(is_particular).all(|term| kept.stems.contains(&term.word.stem))
        && !is_correction
        && !repeat.spelling.iter().skip(1).any(is_respelled)
        && kept.opening(&repeat).is_some_and(|it| it.old.negated == it.new.negated)
        && !kept.conflicts_with(&repeat)
        && !repeat.conflicts_with(&kept)
}

/// Whether two texts have the same words in the same spelling, articles aside.
pub(super) fn is_spelled_alike(a: &str, b: &str) -> bool {
    spelling(a) == spelling(b)
}

fn spelling(text: &str) -> Vec<String> {
    let mut words = wording(text);
    words.retain(|word| !IDLE.contains(&word.as_str()));
    words
}

/// Whether a word can be left out with no change of meaning. The "a" of "plan A" cannot.
fn is_idle(word: &Word, next: Option<&Word>) -> bool {
    let leads = word.form == Form::Plain
        && next.is_some_and(|next| next.is_content() || next.is(Class::Filler));
    word.is_mark() || (leads && IDLE.contains(&word.text.as_str()))
}

fn says_the_same(a: &Clause, b: &Clause) -> bool {
    let same =
        |(a, b): (&Term, &Term)| a.matches(b) && a.rejected == b.rejected && a.joint == b.joint;
    a.negated == b.negated
        && a.terms.len() == b.terms.len()
        && a.terms.iter().zip(&b.terms).all(same)
}

#[cfg(test)]
mod tests;
