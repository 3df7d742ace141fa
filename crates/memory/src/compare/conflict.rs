//! When two clauses cannot both be true.
//!
//! Every rule asks two things. Do they disagree: on a value, by a negation, or because one rules
//! out what the other claims? And are they about the same thing? The second is what tells a changed
//! port from the ports of two services.

use super::clause::{Clause, Part, Term};
use super::lexicon::Class;
use super::word::Form;

/// An older clause and a newer one.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub(super) old: &'a Clause,
    pub(super) new: &'a Clause,
}

impl Pair<'_> {
    pub(super) fn conflicts(self) -> bool {
        let Self { old, new } = self;
        if new.hedged || new.is_event || (old.hedged && !new.announces) {
            return false;
        }
        match (old.negated, new.negated) {
            (true, true) => false,
            (false, false) => {
                self.rules_out()
                    || (!old.is_event
                        && (self.opposes()
                            || self.changes_a_value()
                            || self.ends_otherwise()
                            || self.swaps_the_order()))
            }
            _ => self.denies(),
        }
    }

    /// Whether each has a subject, with a word in it that the other clause lacks.
    pub(super) fn subjects_differ(self) -> bool {
        let has_own = |this: &Clause, other: &Clause| {
            topic(this, 0, 0).any(|term| term.part == Part::Subject && !other.mentions(term))
        };
        has_own(self.old, self.new) && has_own(self.new, self.old)
    }

    /// "Never push to main" against "Push to main".
    fn denies(self) -> bool {
        let (denial, claim) =
            if self.new.negated { (self.new, self.old) } else { (self.old, self.new) };
        let matters =
            |term: &&Term| term.is_held() && !is_vague(term) && !term.word.text.ends_with("ly");
        let places: Option<Vec<_>> =
            denial.terms.iter().filter(matters).map(|term| claim.holding(term)).collect();
        let Some(places) = places else { return false };
        // "Never use npm" does not deny "npm is slow".
        let said = places.iter().any(|&at| claim.terms[at].part != Part::Subject);
        said && self.same_topic(0, 0, 0)
    }

    /// "We moved from Jenkins", or "pnpm, not npm", against a claim of what is ruled out.
    fn rules_out(self) -> bool {
        let Self { old, new } = self;
        let by_new = claimed_though_rejected(new, old).is_some_and(|(rejected, held)| {
            // What comes before "instead of" is the new value, not the topic.
            self.same_topic(held, if new.announces { rejected } else { 0 }, 0)
        });
        let by_old = claimed_though_rejected(old, new).is_some_and(|(rejected, held)| {
            new.terms[held].part != Part::Subject && self.same_topic(rejected, held, 0)
        });
        by_new || by_old
    }

    /// "Caching is enabled" against "Caching is disabled".
    fn opposes(self) -> bool {
        self.novel(|term| term.part != Part::Subject && term.part != Part::Condition).any(
            |(old, new)| {
                let sides = self.old.terms[old]
                    .word
                    .entry
                    .opposite
                    .zip(self.new.terms[new].word.entry.opposite);
                let to_the_end = |clause: &Clause, at: usize| {
                    clause.terms.iter().rposition(|term| term.part <= Part::Place).unwrap_or(at) + 1
                };
                let topics = (
                    topic(self.old, to_the_end(self.old, old), 0),
                    topic(self.new, to_the_end(self.new, new), 0),
                );
                let other_words = |term: &&Term| {
                    term.word.entry.opposite.map(|it| it.0) != sides.map(|it| it.0.0)
                };
                sides.is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1)
                    && self.verbs_agree_but_for(old, new)
                    && self.topics_agree(
                        topics.0.filter(other_words).collect(),
                        topics.1.filter(other_words).collect(),
                    )
            },
        )
    }

    /// "Lint before tests" against "Tests before lint", or against "Lint after tests".
    fn swaps_the_order(self) -> bool {
        let first = |clause: &'_ Clause| -> Option<Vec<String>> {
            let joint = &clause
                .terms
                .iter()
                .find(|term| matches!(term.joint.as_str(), "before" | "after"))?
                .joint;
            let comes_first = |term: &&Term| {
                term.part != Part::Verb && (term.joint == *joint) == (joint == "after")
            };
            Some(
                clause
                    .terms
                    .iter()
                    .filter(comes_first)
                    .map(|term| term.word.stem.clone())
                    .collect(),
            )
        };
        let within =
            |a: &Clause, b: &Clause| a.terms.iter().all(|term| is_vague(term) || b.mentions(term));
        let orders = first(self.old).zip(first(self.new));
        orders.is_some_and(|(a, b)| !a.iter().any(|term| b.contains(term)))
            && within(self.old, self.new)
            && within(self.new, self.old)
    }

    /// One subject with two values for the same thing.
    fn changes_a_value(self) -> bool {
        let mut pairs = self
            .novel(|term| {
                matches!(term.part, Part::Object | Part::Place | Part::Manner) && !is_vague(term)
            })
            .enumerate();
        pairs.any(|(rank, (old, new))| {
            let (was, is) = (&self.old.terms[old], &self.new.terms[new]);
            let rivals = was.word.entry.rivals & is.word.entry.rivals;
            let disagree = match (was.is_number(), is.is_number()) {
                (true, true) => self.measure_the_same(old, new),
                _ if [(self.old, was), (self.new, is)]
                    .iter()
                    .any(|(clause, term)| is_circumstance(clause, term)) =>
                {
                    false
                }
                (false, false) if differ_in_digits(was, is) => self.verbs_agree(),
                (false, false) if rivals != 0 => self.verbs_agree() && self.takes_one_value(),
                _ => rank == 0 && self.fill_one_slot(old, new),
            };
            disagree && self.same_topic(old, new, rivals) && !self.places_differ(old, new)
        })
    }

    /// One sentence with two endings, in words that the lexicon need not know: "Config is loaded
    /// from a file" against "Config is loaded from the environment".
    fn ends_otherwise(self) -> bool {
        let Self { old, new } = self;
        let Some((was, is)) =
            self.novel(|term| term.part == Part::Object && !is_vague(term)).next()
        else {
            return false;
        };
        let verb = |clause: &Clause| clause.verb.as_ref().map(|verb| verb.stem.clone());
        let within = |a: &Clause, b: &Clause| topic(a, 0, 0).all(|term| b.mentions(term));
        let has_subject = topic(new, 0, 0).any(|term| term.part == Part::Subject);
        let same_opening =
            has_subject && within(old, new) && within(new, old) && verb(old) == verb(new);

        let head = |clause: &Clause, at: usize| {
            let phrase = clause.terms[at + 1..].iter().take_while(|term| term.attached);
            phrase.last().map(|term| term.word.stem.clone())
        };
        let same_head = head(old, was).is_some() && head(old, was) == head(new, is);
        let (a, b) = (&old.terms[was], &new.terms[is]);
        // "Uses X" and "is X" can be said of many things at once, and "is rendered on X" hardly can.
        let is_one_slot = match &new.verb {
            None => new.announces,
            Some(verb) if verb.is(Class::PlainVerb) => {
                same_head || (new.announces && !b.joint.is_empty())
            }
            Some(_) => same_head || new.announces || !b.joint.is_empty(),
        };
        same_opening
            && is_one_slot
            && a.joint == b.joint
            && !(a.is_number() && b.is_number())
            && self.takes_one_value()
            && !self.places_differ(was, is)
            && !self.settings_differ(0, 0)
    }

    /// The positions of each pair of terms that pass `test`, and that only their own clause claims.
    fn novel(self, test: fn(&Term) -> bool) -> impl Iterator<Item = (usize, usize)> {
        let own = move |this: &Clause, other: &Clause| -> Vec<usize> {
            let is_own =
                |term: &Term| term.is_held() && test(term) && other.holding(term).is_none();
            (0..this.terms.len()).filter(|&at| is_own(&this.terms[at])).collect()
        };
        let (old, new) = (own(self.old, self.new), own(self.new, self.old));
        (0..old.len() * new.len()).map(move |pair| (old[pair / new.len()], new[pair % new.len()]))
    }

    fn measure_the_same(self, old: usize, new: usize) -> bool {
        let (was, is) = (&self.old.terms[old], &self.new.terms[new]);
        let shape = |term: &Term| {
            let text = &term.word.text;
            (
                text.matches('.').count() == 3,
                text.contains(':') || text.ends_with('m'),
                text.contains('-'),
            )
        };
        // "The limit is 500" may leave its unit to be understood.
        let is_bare = |clause: &Clause, term: &Term| {
            !term.attached
                && (clause.verb.is_none() || clause.announces || clause.verb_is(Class::PlainVerb))
        };
        let units_agree = match (&was.unit, &is.unit) {
            (Some(a), Some(b)) => {
                a.stem == b.stem
                    || (a.entry.measures.is_some() && a.entry.measures == b.entry.measures)
            }
            (None, None) => true,
            (None, Some(_)) => is_bare(self.old, was),
            (Some(_), None) => is_bare(self.new, is),
        };
        let same_label = was.attached
            && is.attached
            && self.old.terms[old.saturating_sub(1)]
                .matches(&self.new.terms[new.saturating_sub(1)]);
        let is_listed = self.new.verb_is(Class::OpenVerb)
            && self
                .new
                .verb
                .as_ref()
                .is_some_and(|verb| matches!(verb.stem.as_str(), "support" | "return"));
        shape(was) == shape(is) && units_agree && (same_label || self.verbs_agree()) && !is_listed
    }

    /// Whether two words of no known sort stand where only one can.
    fn fill_one_slot(self, old: usize, new: usize) -> bool {
        let (was, is) = (&self.old.terms[old], &self.new.terms[new]);
        let is_known = |term: &Term| term.word.entry.rivals != 0;
        let has_subject =
            topic(self.new, new, 0).next().is_some() && topic(self.old, old, 0).next().is_some();
        if (is_known(was) && is_known(is))
            || was.is_number()
            || is.is_number()
            || !has_subject
            || !self.takes_one_value()
        {
            return false;
        }
        let is_named = |clause: &Clause, at: usize| {
            let rest = clause.terms[at + 1..].iter().take_while(|term| term.attached);
            clause.terms[at].word.is_name() || rest.into_iter().any(|term| term.word.is_name())
        };
        let both_named = is_named(self.old, old) && is_named(self.new, new);
        let is_attribute = topic(self.old, 0, 0).any(|term| term.word.is(Class::Attribute));
        if self.new.verb_is(Class::Changed) || self.new.verb_is(Class::Replaced) {
            let tells_where = self.old.verb_is(Class::PlainVerb)
                || self.old.verb_is(Class::Placing)
                || self.old.verb_is(Class::Owning);
            let is_stated = if self.old.verb.is_none() {
                is_attribute || both_named
            } else {
                tells_where || self.old.announces
            };
            // "Moved from A to B" says nothing against a C that it does not name.
            return is_stated
                && is.joint == "to"
                && !self.new.terms.iter().any(|term| term.rejected);
        }
        let same_verb =
            self.old.verb.as_ref().map(|it| &it.stem) == self.new.verb.as_ref().map(|it| &it.stem);
        let same_joint = was.joint == is.joint
            || (both_named && !was.joint.is_empty() && !is.joint.is_empty() && self.new.announces);
        let after_a_name =
            was.attached && is.attached && self.new.terms[new.saturating_sub(1)].word.is_name();
        let for_one_purpose = self.new.terms.iter().any(|term| term.part == Part::Condition);
        same_joint
            && match &self.new.verb {
                None => {
                    same_verb
                        && (both_named
                            || is_attribute
                            || (self.new.announces && !is.joint.is_empty()))
                }
                Some(verb) if verb.is(Class::PlainVerb) => {
                    self.verbs_agree()
                        && (after_a_name
                            || (both_named
                                && (for_one_purpose || self.new.announces || !is.joint.is_empty())))
                }
                Some(verb) if is.joint.is_empty() => {
                    same_verb
                        && both_named
                        && (self.new.announces || self.new.passive || verb.is(Class::Placing))
                }
                Some(verb) if verb.is(Class::Placing) => {
                    same_verb || (self.old.verb_is(Class::Placing) && both_named)
                }
                Some(_) => same_verb && (both_named || self.new.announces),
            }
    }

    /// Whether a second value would push out the first, as it does not with "supports".
    fn takes_one_value(self) -> bool {
        !self.new.verb_is(Class::OpenVerb)
            && (!self.old.verb_is(Class::OpenVerb) || self.new.announces)
    }

    fn verbs_agree(self) -> bool {
        let fits = |this: &Clause, other: &Clause| {
            let verb = this.terms.iter().find(|term| term.part == Part::Verb);
            verb.is_none_or(|verb| is_vague(verb) || other.mentions(verb))
        };
        let both_place = [self.old, self.new]
            .iter()
            .all(|it| it.verb_is(Class::Placing) && (it.passive || !it.verb_is(Class::NounOrVerb)));
        fits(self.old, self.new) || fits(self.new, self.old) || both_place
    }

    fn verbs_agree_but_for(self, old: usize, new: usize) -> bool {
        self.old.terms[old].part == Part::Verb
            || self.new.terms[new].part == Part::Verb
            || self.verbs_agree()
    }

    /// "Tabs in Go files" and "spaces in Python files" are two rules.
    fn places_differ(self, old: usize, new: usize) -> bool {
        let has_own = |this: &Clause, at: usize, other: &Clause| {
            let later = this.terms[at + 1..].iter().skip_while(|term| term.attached);
            later.into_iter().any(|term| {
                term.part == Part::Place
                    && !term.is_number()
                    && !is_vague(term)
                    && !other.mentions(term)
            })
        };
        has_own(self.old, old, self.new) && has_own(self.new, new, self.old)
    }

    /// Whether both are about the same thing, judging by the words up to a position in each.
    fn same_topic(self, old: usize, new: usize, rivals: u128) -> bool {
        self.topics_agree(
            topic(self.old, old, rivals).collect(),
            topic(self.new, new, rivals).collect(),
        )
    }

    fn topics_agree(self, old: Vec<&Term>, new: Vec<&Term>) -> bool {
        let only_old: Vec<_> = old.iter().filter(|term| !self.new.mentions(term)).collect();
        let only_new: Vec<_> = new.iter().filter(|term| !self.old.mentions(term)).collect();
        let in_production =
            |terms: &[&&Term]| terms.iter().all(|term| term.word.text == "production");
        if self.settings_differ(0, 0) {
            return false;
        }
        match (in_production(&only_old), in_production(&only_new)) {
            (true, true) => true,
            (false, false) => false,
            _ if self.new.announces => true,
            // A later note may name its subject more briefly. One that names it more narrowly is an exception.
            (_, briefer) => {
                briefer && new.len() >= 2 && only_old.iter().all(|term| term.part == Part::Subject)
            }
        }
    }

    /// Whether only one of them is about staging, a replica or the like.
    fn settings_differ(self, old: usize, new: usize) -> bool {
        let has_own = |this: &Clause, at: usize, other: &Clause| {
            let places = this
                .terms
                .iter()
                .filter(|term| term.part == Part::Place && !this.verb_is(Class::Placing));
            topic(this, at, 0)
                .chain(places)
                .any(|term| term.word.is(Class::Setting) && !other.mentions(term))
        };
        has_own(self.old, old, self.new) || has_own(self.new, new, self.old)
    }
}

/// What a clause is about: its subject, its conditions, and whatever leads up to position `value`.
///
/// Words for the job of `rivals` are left out: "the package manager is pnpm" says no more than "use pnpm".
fn topic(clause: &Clause, value: usize, rivals: u128) -> impl Iterator<Item = &Term> {
    let counts = move |(at, term): &(usize, &Term)| {
        let leads_up = *at < value && term.part != Part::Verb && !term.is_number();
        (leads_up || matches!(term.part, Part::Subject | Part::Condition))
            && term.is_held()
            && !is_vague(term)
            && term.word.entry.jobs & rivals == 0
    };
    clause.terms.iter().enumerate().filter(counts).map(|(_, term)| term)
}

/// The position of something that `this` rules out, and its position where `other` claims it.
fn claimed_though_rejected(this: &Clause, other: &Clause) -> Option<(usize, usize)> {
    let is_rejected =
        |term: &Term| term.rejected && !is_vague(term) && this.holding(term).is_none();
    let mut rejected: Vec<_> =
        (0..this.terms.len()).filter(|&at| is_rejected(&this.terms[at])).collect();
    let start = *rejected.first()?;
    // "From Postgres 14" rules out the 14, not Postgres.
    if rejected.iter().any(|&at| this.terms[at].is_number()) {
        rejected.retain(|&at| this.terms[at].is_number());
    }
    let held: Vec<_> = rejected.iter().filter_map(|&at| other.holding(&this.terms[at])).collect();
    let is_named = held.iter().any(|&at| other.terms[at].word.is_name());
    let enough = held.len() == rejected.len() || (is_named && held.len() * 2 >= rejected.len());
    held.into_iter().min().filter(|_| enough).map(|held| (start, held))
}

pub(super) fn is_vague(term: &Term) -> bool {
    let verbs = [Class::PlainVerb, Class::Changed, Class::Replaced, Class::Removed];
    term.word.is(Class::Vague) || (term.part == Part::Verb && term.word.is_any(&verbs))
}

/// Whether a term only says where a choice applies, as "Go" does in "use tabs in Go files".
fn is_circumstance(clause: &Clause, term: &Term) -> bool {
    term.part == Part::Place && clause.verb_is(Class::Choosing)
}

/// Whether two names are the same but for their digits, like `/api/v1` and `/api/v2`.
fn differ_in_digits(a: &Term, b: &Term) -> bool {
    let letters =
        |term: &Term| term.word.text.replace(|c: char| c.is_ascii_digit() || c == '.', "");
    a.word.form == Form::Code && b.word.form == Form::Code && letters(a) == letters(b)
}
