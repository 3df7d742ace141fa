//! Which pairs of notes an entailment model is asked about, and in what words.
//!
//! Such a model takes any two sentences for accounts of one thing, so it calls the ports of two
//! services a contradiction. It is therefore asked only about notes that differ in one place.

use super::clause::{self, Clause};
use super::lexicon::Class;
use super::word::{self, Form, Word};

/// The longest sentence that the model reads.
const SENTENCE_BYTES: usize = 240;

/// Two sentences that may contradict each other, as a premise and a hypothesis both ways round.
pub(crate) struct Dispute(pub(crate) [(String, String); 2]);

impl Dispute {
    /// The dispute between the opening sentences of two notes, unless they are plainly none.
    pub(crate) fn between(old: &str, new: &str) -> Option<Self> {
        let (old, new) = (Sentence::opening(old)?, Sentence::opening(new)?);
        let gaps = gaps(&old.words, &new.words);
        if !may_disagree(&old, &new, &gaps) {
            return None;
        }
        // To the model a second fact contradicts the first, unless it comes with an "also". That
        // word hides a changed value too, so it is left out where nothing but a value differs.
        let is_plain = differ_in_a_value(&old, &new, &gaps);
        let ask = |premise: &Sentence<'_>, hypothesis: &Sentence<'_>| {
            let hypothesis = if is_plain { hypothesis.text.into() } else { also(hypothesis.text) };
            (format!("{}.", premise.text), format!("{hypothesis}."))
        };
        Some(Self([ask(&old, &new), ask(&new, &old)]))
    }

    /// How much the model has to read.
    pub(crate) fn bytes(&self) -> usize {
        self.0.iter().map(|(premise, hypothesis)| premise.len() + hypothesis.len()).sum()
    }
}

struct Sentence<'a> {
    /// Without its full stop.
    text: &'a str,
    /// Without marks, articles and fillers.
    words: Vec<Word>,
    clause: Clause,
}

impl<'a> Sentence<'a> {
    fn opening(note: &'a str) -> Option<Self> {
        let text = note.trim().lines().next()?.split(". ").next()?.trim_end_matches(['.', ' ']);
        if text.len() > SENTENCE_BYTES {
            return None;
        }
        let mut words = word::words(text);
        let clause = clause::clauses(&words).into_iter().next()?;
        words.retain(|word| !word.is_mark() && !word.is_any(&[Class::Article, Class::Filler]));
        Some(Self { text, words, clause })
    }

    fn telling(&self) -> impl Iterator<Item = &Word> {
        self.words.iter().filter(|word| word.is_content())
    }

    fn mentions(&self, word: &Word) -> bool {
        self.words.iter().any(|own| own.stem == word.stem)
    }

    fn has(&self, class: Class) -> bool {
        self.words.iter().any(|word| word.is(class))
    }

    fn denies(&self) -> bool {
        self.has(Class::Not) || self.words.iter().any(|word| word.text == "without")
    }
}

/// A place between two shared words, with the telling words there that the other sentence lacks.
#[derive(Default)]
struct Gap<'a> {
    /// The shared words before it.
    before: Vec<&'a Word>,
    old: Vec<&'a Word>,
    new: Vec<&'a Word>,
}

impl Gap<'_> {
    /// Whether each sentence says something of its own here.
    fn is_swap(&self) -> bool {
        !self.old.is_empty() && !self.new.is_empty()
    }

    fn own(&self) -> impl Iterator<Item = &Word> {
        self.old.iter().chain(&self.new).copied()
    }

    fn on_both_sides(&self, test: impl Fn(&Word) -> bool) -> bool {
        [&self.old, &self.new].iter().all(|side| side.iter().any(|word| test(word)))
    }
}

/// Lines two sentences up, and gives the gap before each shared word and the one after the last.
fn gaps<'a>(old: &'a [Word], new: &'a [Word]) -> Vec<Gap<'a>> {
    let stems = |words: &'a [Word]| words.iter().map(|word| &*word.stem).collect::<Vec<_>>();
    let (old_stems, new_stems) = (stems(old), stems(new));
    let own = |words: &'a [Word], others: &[&str]| {
        words.iter().filter(|it| it.is_content() && !others.contains(&&*it.stem)).collect()
    };
    let (mut gaps, mut before) = (vec![Gap::default()], Vec::new());
    for step in similar::capture_diff_slices(similar::Algorithm::Lcs, &old_stems, &new_stems) {
        let (tag, in_old, in_new) = step.as_tag_tuple();
        if tag == similar::DiffTag::Equal {
            before.extend(&old[in_old]);
            gaps.push(Gap { before: before.clone(), ..Gap::default() });
        } else if let Some(gap) = gaps.last_mut() {
            gap.old.append(&mut own(&old[in_old], &new_stems));
            gap.new.append(&mut own(&new[in_new], &old_stems));
        }
    }
    gaps
}

/// Whether two sentences are about one thing. With two differences, one of them is the topic.
fn may_disagree(old: &Sentence<'_>, new: &Sentence<'_>, gaps: &[Gap<'_>]) -> bool {
    let swaps = gaps.iter().filter(|gap| gap.is_swap()).count();
    let differ = !old.words.iter().map(|it| &it.stem).eq(new.words.iter().map(|it| &it.stem));
    let shared = old.telling().filter(|word| new.mentions(word)).count();
    let share_enough = shared > 0 && shared * 4 >= old.telling().count().min(new.telling().count());
    let only_muses = new.has(Class::Hedge) || new.clause.is_event;
    let both_deny = old.clause.negated && new.clause.negated;
    let is_one_topic = match swaps {
        0 => true,
        1 => !topics_differ(old, new, gaps),
        _ => false,
    };
    differ && share_enough && is_one_topic && !only_muses && !both_deny
}

/// Whether two sentences that swap some words in one place differ in a second way.
fn topics_differ(old: &Sentence<'_>, new: &Sentence<'_>, gaps: &[Gap<'_>]) -> bool {
    let added = || gaps.iter().filter(|gap| !gap.is_swap()).flat_map(Gap::own);
    let swaps_the_subject = gaps[0].is_swap();
    // "Never push to main" denies nothing of "Push to feature branches".
    let denies_another = |denial: &Sentence<'_>, claim: &Sentence<'_>| {
        swaps_the_subject || denial.telling().last().is_some_and(|word| !claim.mentions(word))
    };
    let by_denial = match (old.denies(), new.denies()) {
        (true, false) => denies_another(old, new),
        (false, true) => denies_another(new, old),
        _ => false,
    };
    by_denial
        || added().any(|word| word.is(Class::Setting) || (swaps_the_subject && is_number(word)))
}

/// Whether two sentences say the same of one subject, but for a value.
fn differ_in_a_value(old: &Sentence<'_>, new: &Sentence<'_>, gaps: &[Gap<'_>]) -> bool {
    let Some(gap) = gaps.iter().find(|gap| gap.is_swap()) else { return false };
    let [subject, shared @ ..] = &gap.before[..] else { return false };
    // "Supports X", "uses X" and "owns X" can be said of many things at once.
    let is_open = |word: &Word| word.is_any(&[Class::OpenVerb, Class::Choosing]);
    let takes_many = old.telling().any(|word| is_open(word) && new.mentions(word))
        || shared.last().is_some_and(|word| word.is(Class::Owning));
    let has_subject = subject.is_content() && !subject.is(Class::Changed);
    if takes_many || !has_subject || old.denies() != new.denies() {
        return false;
    }
    let is_verb = |word: &Word| word.is_past() || word.is_any(&[Class::Verb, Class::NounOrVerb]);
    let follows_the_verb = match shared {
        [.., last] if last.is_joint() || last.is_past() => true,
        _ if is_verb(gap.old[0]) || is_verb(gap.new[0]) => false,
        _ => shared.iter().any(|word| is_verb(word) || word.is(Class::Be)),
    };
    let measure = |side: &[&Word]| side.iter().find_map(|word| word.entry.measures);
    match (gap.on_both_sides(Word::is_name), gap.on_both_sides(is_number)) {
        (true, true) => false,
        (true, false) => {
            let has_only_a_verb_more = gap.old.len().max(gap.new.len()) <= 2;
            follows_the_verb || (has_only_a_verb_more && verbs_agree(&old.clause, &new.clause))
        }
        (false, true) => measure(&gap.old) == measure(&gap.new),
        (false, false) => follows_the_verb,
    }
}

/// Whether two clauses have the same verb, or one has a verb that could stand for any.
fn verbs_agree(old: &Clause, new: &Clause) -> bool {
    let telling = |clause: &'_ Clause| {
        let verb =
            clause.verb.as_ref().filter(|it| !it.is_any(&[Class::PlainVerb, Class::Changed]));
        verb.map(|verb| verb.stem.clone())
    };
    telling(old).zip(telling(new)).is_none_or(|(old, new)| old == new)
}

fn is_number(word: &Word) -> bool {
    word.form == Form::Number
}

/// `text` after "Also,". A capital stays where more follow, as in "API".
fn also(text: &str) -> String {
    let mut letters = text.chars();
    match letters.next() {
        Some(first) if !letters.as_str().starts_with(char::is_uppercase) => {
            format!("Also, {}{}", first.to_lowercase(), letters.as_str())
        }
        _ => format!("Also, {text}"),
    }
}
