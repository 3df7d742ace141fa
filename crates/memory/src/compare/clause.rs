//! A rough parse of a sentence: what it is about, what it says of that, and what it rules out.

use super::lexicon::Class;
use super::word::{Form, Word};

/// What a term does in its clause.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    Subject,
    Verb,
    /// The first phrase after the verb.
    Object,
    /// A later phrase that says where.
    Place,
    /// A later phrase that says how.
    Manner,
    /// A phrase that says when the claim applies.
    Condition,
    /// A reason or a remark.
    Aside,
}

/// A word that says something of its own.
#[derive(Debug, Clone)]
pub(super) struct Term {
    pub(super) word: Word,
    pub(super) part: Part,
    /// Whether it is named only as what is not so, or no longer so.
    pub(super) rejected: bool,
    /// The word that opens its phrase, such as `in`; empty if there is none.
    pub(super) joint: String,
    /// Whether it follows the term before it with nothing between.
    pub(super) attached: bool,
    /// For a number, what it counts.
    pub(super) unit: Option<Word>,
}

impl Term {
    pub(super) fn is_number(&self) -> bool {
        self.word.form == Form::Number
    }

    /// Whether it is claimed, rather than ruled out or mentioned in passing.
    pub(super) fn is_held(&self) -> bool {
        !self.rejected && self.part != Part::Aside
    }

    pub(super) fn matches(&self, other: &Self) -> bool {
        let measure = |term: &'_ Self| {
            term.unit
                .as_ref()
                .filter(|unit| unit.entry.measures.is_some())
                .map(|unit| unit.stem.clone())
        };
        self.word.stem == other.word.stem
            && measure(self).zip(measure(other)).is_none_or(|(a, b)| a == b)
    }
}

/// One statement.
#[derive(Debug, Clone, Default)]
pub(super) struct Clause {
    pub(super) terms: Vec<Term>,
    /// The main verb, unless that is a form of `be`.
    pub(super) verb: Option<Word>,
    pub(super) passive: bool,
    pub(super) negated: bool,
    /// Whether it says that something has changed.
    pub(super) announces: bool,
    /// Whether it adds to what is so, or only muses.
    pub(super) hedged: bool,
    /// Whether it tells what someone did, rather than what is so.
    pub(super) is_event: bool,
}

/// The clauses of a text.
pub(super) fn clauses(words: &[Word]) -> Vec<Clause> {
    let mut clauses = Vec::new();
    for sentence in words.split(|word| word.form == Form::Stop) {
        let (mut start, mut end, mut has_verb) = (0, 0, false);
        for stretch in sentence.split_inclusive(|word| {
            word.form == Form::Pause || matches!(word.text.as_str(), "but" | "so")
        }) {
            let stands = stands_alone(stretch, start == end);
            if stands && has_verb {
                clauses.push(Clause::parse(&sentence[start..end]));
                start = end;
            }
            has_verb |= stands;
            end += stretch.len();
        }
        clauses.push(Clause::parse(&sentence[start..]));
    }
    clauses.retain(|clause| !clause.terms.is_empty());
    clauses
}

/// Whether a stretch between commas is a statement, rather than a phrase that hangs on one.
fn stands_alone(words: &[Word], is_first: bool) -> bool {
    let hangs = |word: &Word| word.is_joint() || (!is_first && word.is_past());
    words.first().is_some_and(|first| !hangs(first))
        && find_verb(words).is_some_and(|(_, rank)| is_first || rank > 1)
}

/// The position of the word that is most likely the verb, and how likely that is, from 1 to 4.
fn find_verb(words: &[Word]) -> Option<(usize, u8)> {
    use Class::{
        And, Article, Be, Changed, Condition, Filler, Modal, Not, NounOrVerb, Reason, Removed,
        Replaced, Verb,
    };
    let (mut best, mut opening, mut bracketed): (Option<(usize, u8)>, _, _) = (None, true, false);
    for (at, word) in words.iter().enumerate() {
        bracketed = word.form == Form::Open || (bracketed && word.form != Form::Close);
        let found = best.map_or(0, |(_, rank)| rank);
        let ends = word.is_any(&[And, Condition, Filler, Not]) || word.is_mark();
        if (ends && found > 2) || (found > 0 && (word.form == Form::Pause || word.is(Reason))) {
            break;
        }
        let governed = at > 0 && (words[at - 1].is(Article) || words[at - 1].is_joint());
        let plural = opening && word.text.ends_with('s');
        let rank = match word.form {
            _ if bracketed => 0,
            Form::Colon => 2,
            Form::Plain | Form::Name if word.is_any(&[Be, Modal]) => 4,
            Form::Plain if governed || word.is_derived() || plural && at == 0 => 0,
            Form::Plain if word.is_any(&[Changed, Replaced, Removed]) => 3,
            Form::Plain if word.text.ends_with("ing") => 0,
            Form::Plain if word.is(Verb) => 3,
            Form::Plain if word.is(NounOrVerb) || (opening && word.is_past()) => 1,
            _ => 0,
        };
        if rank > found {
            best = Some((at, rank));
        }
        opening &= !word.is_content();
    }
    best
}

impl Clause {
    fn parse(words: &[Word]) -> Self {
        let mut clause = Self::default();
        // A phrase that comes before the statement, as in "In staging, the limit is 5".
        let lead =
            words.iter().position(|word| word.form == Form::Pause).filter(|_| words[0].is_joint());
        let (lead, words) = words.split_at(lead.map_or(0, |pause| pause + 1));
        if let Some(first) = lead.first() {
            let part = if first.is(Class::Reason) || first.is(Class::Manner) {
                Part::Aside
            } else {
                Part::Condition
            };
            clause.take(lead, part);
        }
        let (subject, predicate) = clause.split_at_verb(words);
        clause.take(subject, Part::Subject);
        let has_subject = clause.terms.iter().any(|term| term.part == Part::Subject);
        if let Some(verb) = clause.verb.clone() {
            let changes = verb.is_any(&[Class::Changed, Class::Replaced, Class::Removed]);
            clause.announces |= changes;
            let is_state = verb.is(Class::Choosing)
                || verb.entry.opposite.is_some()
                || !(verb.text.ends_with("ed") || verb.is(Class::Past));
            clause.is_event = !(changes || is_state || has_subject || clause.passive);
            clause.push(&verb, Part::Verb, false, "", false);
        }
        clause.take(predicate, Part::Object);
        clause.reject_what_went();
        let opens_bare = subject.first().is_some_and(|first| !first.is(Class::Article));
        if opens_bare
            && (clause.verb_is(Class::Owning) && !clause.passive || clause.names_a_role(predicate))
        {
            clause.invert();
        }
        clause
    }

    /// Finds the verb, and gives the words on either side of it.
    fn split_at_verb<'a>(&mut self, words: &'a [Word]) -> (&'a [Word], &'a [Word]) {
        let Some((at, _)) = find_verb(words) else {
            let first = words.iter().position(Word::is_content).map_or(0, |first| first + 1);
            let is_value = |at: &usize| {
                let (before, word) = (&words[at - 1], &words[*at]);
                word.is_joint()
                    || word.entry.rivals != 0
                    || (word.form == Form::Number && !before.is(Class::Numbered))
            };
            let at = (first.max(1)..words.len()).find(is_value).unwrap_or(words.len());
            self.negated = words.first().is_some_and(|word| word.is(Class::Not));
            return words.split_at(at);
        };
        let (mut next, mut after_be) = (at, false);
        for word in &words[at..] {
            let helps = word.is_any(&[Class::Be, Class::Modal]) || word.form == Form::Colon;
            let perfect = matches!(word.text.as_str(), "has" | "have")
                && words.get(next + 1).is_some_and(|it| it.text.ends_with("ed"));
            if helps
                || perfect
                || word.is_any(&[Class::Not, Class::Now, Class::Hedge, Class::Filler])
            {
                after_be |= word.is(Class::Be) || word.form == Form::Colon;
                self.notice(word, true);
                next += 1;
                continue;
            }
            let inflected = word.is_past()
                || (word.text.ends_with("ing") && !word.text.contains('-'))
                || word.is_any(&[Class::Removed, Class::Changed]);
            let is_verb = if after_be {
                inflected && word.form == Form::Plain && word.entry.opposite.is_none()
            } else {
                word.is_content()
            };
            if is_verb || (after_be && word.text == "using") {
                (self.verb, self.passive) =
                    (Some(word.clone()), after_be && !word.text.ends_with("ing"));
                next += 1;
            }
            break;
        }
        (&words[..at], &words[next..])
    }

    /// Takes note of a word that colours the whole clause.
    fn notice(&mut self, word: &Word, negates: bool) {
        self.negated |= negates && word.is(Class::Not);
        self.announces |= word.is(Class::Now);
        self.hedged |= word.is(Class::Hedge);
    }

    /// Adds the terms of some words, the first of which belong to `part`.
    fn take(&mut self, words: &[Word], mut part: Part) {
        let in_predicate = part == Part::Object;
        let (mut rejected, mut joint, mut outer, mut has_object) = (false, "", part, false);
        for (at, word) in words.iter().enumerate() {
            self.notice(word, !has_object && matches!(part, Part::Subject | Part::Object));
            let before = at.checked_sub(1).map(|at| &words[at]);
            let before_number = words.get(at + 1).is_some_and(|next| next.form == Form::Number);
            let contrasts = word.is(Class::Instead)
                || (word.is(Class::Not)
                    && has_object
                    && (part != Part::Aside || before.is_some_and(Word::is_mark)))
                || (word.text == "over" && self.verb_is(Class::Choosing));
            match word.form {
                Form::Open => (outer, part) = (part, Part::Aside),
                Form::Close => (part, rejected) = (outer, false),
                _ if word.is_content() || (word.is(Class::Numbered) && before_number) => {
                    has_object |= in_predicate && part != Part::Condition;
                    self.push(word, part, rejected, joint, before.is_some_and(Word::is_content));
                }
                _ if !in_predicate => {}
                Form::Pause | Form::Colon if has_object => (part, rejected) = (Part::Aside, false),
                _ if contrasts => (part, rejected, joint) = (Part::Object, true, ""),
                _ if !word.is_joint() => {}
                _ if word.is(Class::Reason)
                    && !before_number
                    && (has_object || !matches!(word.text.as_str(), "after" | "before")) =>
                {
                    (part, rejected, joint) = (Part::Aside, false, &word.text);
                }
                _ if part == Part::Aside => joint = &word.text,
                _ if word.is(Class::Condition) && !before_number => {
                    (part, rejected, joint) = (Part::Condition, false, &word.text)
                }
                _ if word.text == "of" => {}
                _ => {
                    joint = &word.text;
                    let changes = self.verb_is(Class::Changed);
                    rejected = changes && joint == "from";
                    part = match part {
                        _ if !has_object || (changes && matches!(joint, "from" | "to")) => {
                            Part::Object
                        }
                        Part::Condition if word.is(Class::Place) => Part::Condition,
                        _ if word.is(Class::Manner) => Part::Manner,
                        _ => Part::Place,
                    };
                }
            }
        }
    }

    fn push(&mut self, word: &Word, part: Part, rejected: bool, joint: &str, attached: bool) {
        if let [.., before, number] | [before @ number] = &self.terms[..]
            && attached
            && number.is_number()
            && number.unit.is_none()
        {
            // In "Python 3.9 runtime" the number belongs to the word before it.
            let is_measure = word.entry.measures.is_some();
            if is_measure || !(number.attached && before.word.is_name()) {
                let last = self.terms.len() - 1;
                self.terms[last].unit = Some(word.clone());
            }
            if is_measure {
                return;
            }
        }
        self.terms.push(Term {
            word: word.clone(),
            part,
            rejected,
            joint: joint.to_owned(),
            attached,
            unit: None,
        });
    }

    /// Marks what was removed or replaced.
    fn reject_what_went(&mut self) {
        let (replaces, removes) = (self.verb_is(Class::Replaced), self.verb_is(Class::Removed));
        if !replaces && !removes {
            return;
        }
        let is_direct = |term: &Term| term.part == Part::Object && term.joint.is_empty();
        let has_object = !self.passive && self.terms.iter().any(is_direct);
        let has_successor =
            self.terms.iter().any(|term| matches!(term.joint.as_str(), "with" | "by"));
        for term in &mut self.terms {
            term.rejected |= if has_object { is_direct(term) } else { term.part == Part::Subject };
            if replaces && has_object && !has_successor && term.part == Part::Subject {
                term.part = Part::Object;
            } else if matches!(term.joint.as_str(), "from" | "in") && term.part != Part::Aside {
                term.part = Part::Condition;
            }
        }
    }

    /// Whether it is like "Postgres is the database" or "Redis is used for sessions".
    fn names_a_role(&self, predicate: &[Word]) -> bool {
        let definite =
            predicate.first().is_some_and(|word| matches!(word.text.as_str(), "the" | "our"));
        let is_short = self.terms.iter().filter(|term| term.part == Part::Subject).count() <= 2;
        is_short
            && if self.verb.is_none() {
                definite
            } else {
                self.passive && self.verb_is(Class::Choosing)
            }
    }

    /// Makes the subject the value: "Ann owns billing" is about billing.
    fn invert(&mut self) {
        self.passive = self.verb_is(Class::Owning);
        for term in &mut self.terms {
            match term.part {
                Part::Subject => {
                    term.part = Part::Object;
                    term.joint = if self.passive { "by".into() } else { String::new() };
                    if term.word.form == Form::Plain {
                        term.word.form = Form::Name;
                    }
                }
                Part::Object | Part::Place | Part::Manner if !term.rejected => {
                    term.part = Part::Subject
                }
                _ => {}
            }
        }
    }

    pub(super) fn verb_is(&self, class: Class) -> bool {
        self.verb.as_ref().is_some_and(|verb| verb.is(class))
    }

    pub(super) fn mentions(&self, term: &Term) -> bool {
        self.terms.iter().any(|own| own.matches(term))
    }

    /// The position of a term that this clause claims.
    pub(super) fn holding(&self, term: &Term) -> Option<usize> {
        self.terms.iter().position(|own| own.is_held() && own.matches(term))
    }
}
