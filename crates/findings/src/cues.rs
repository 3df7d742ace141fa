//! The small closed classes of words with which people object, insist, postpone and concede.
//!
//! No cue decides alone. Each is weighed with what the agent did before and after, which is the
//! same in every language.

use crate::words::is_in;

/// What may come before the point of a sentence.
const FILLERS: &str = "also and but ok okay please so btw hmm oh ah hey sorry yes yeah well just";

/// How an objection opens.
const OBJECTIONS: &str = "no nope nah not don't dont stop wrong never wait actually revert undo too almost \
    nein nicht non não nao nee нет не";

const ASSENTS: &str = "yes yeah yep right exactly precisely definitely sure agreed good great cool \
    excellent okay ah aha interesting sense";

/// The words that tell an agent to go on, and those that may stand beside them.
const GO_AHEADS: &str = "fix do apply implement go proceed continue ship make yes yep yeah ok okay \
    sure thanks great good lgtm perfect agreed exactly";
const BESIDE_GO_AHEADS: &str =
    "it that this them the change so for ahead on then please sounds looks";

const MODALS: &str = "will would can could should suggest recommend propose";

const HEDGES: &str =
    "maybe might probably perhaps wonder wondering seems seem feels feel guess suspect";

const NEGATIONS: &str = "no not never don't dont doesn't shouldn't mustn't isn't aren't can't cannot \
    won't avoid stop instead rather except wrong nicht nie niemals kein keine statt pas jamais nunca \
    não non mai niet nooit не нет никогда вместо";

/// Negations in scripts without spaces.
const UNSPACED_NEGATIONS: &[&str] =
    &["不要", "不对", "不是", "别用", "禁止", "ないで", "ではなく", "違う", "하지 마"];

/// Adverbs that make an instruction hold beyond the moment.
const ALWAYS: &str = "always never immer niemals nie toujours jamais siempre nunca sempre altijd \
    nooit всегда никогда";

/// Phrases that do so wherever they stand.
const HENCEFORTH: &[&str] = &[
    " from now on ",
    " going forward ",
    " from here on ",
    " in future ",
    " don't ever ",
    " do not ever ",
    " ab jetzt ",
    " désormais ",
    " de ahora en adelante ",
    "以后",
    "永远",
    "今後",
];

/// Phrases that confine an instruction to the moment.
const FOR_NOW: &[&str] = &[
    " yet ",
    " for now ",
    " right now ",
    " this time ",
    " today ",
    " for the moment ",
    " at the moment ",
    " for this ",
    " in this case ",
    " this one ",
    " temporarily ",
    " noch nicht ",
    " pas encore ",
    " todavía ",
    " пока ",
    "暂时",
    "まだ",
];

/// How an agent opens when it has been put right.
const CONCESSIONS: &[&str] = &[
    " you're right ",
    " you are right ",
    " got it ",
    " understood ",
    " noted ",
    " my mistake ",
    " my bad ",
    " sorry ",
    " apologies ",
    " good catch ",
    " reverting ",
    " reverted ",
];

/// The words with which an agent opens its summing up of what was agreed.
const CONCLUSIONS: &str =
    "settled agreed decided decision final recap confirmed understood locked amended";

const REASONS: &str = "because since cause caused reason why so otherwise instead fix fixed problem \
    issue decided must never only weil porque parce потому";

/// Words with which a user says that something settled earlier no longer holds.
const REVISIONS: &[&str] = &[" amend", " supersed", " no longer ", " revis", " change of plan"];

/// The words of prompts that only move the work along.
const CHORES: &str = "commit commits committed push pushed pr pull request merge rebase main master \
    branch changes change changelog ci checks pass passes passing create open make update continue \
    resume retry proceed go ahead ship yes yep yeah ok okay sure please thanks thank great good cool \
    nice perfect lgtm done works worked meaningful staged description short message";

/// A sentence in lower case and without punctuation, with a space on either side of each word.
pub(crate) struct Plain {
    text: String,
    pub(crate) is_question: bool,
}

impl Plain {
    pub(crate) fn of(sentence: &str) -> Self {
        let lower = sentence.to_lowercase().replace('’', "'");
        let words = lower.split_whitespace();
        let bare = words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        let mut text = String::from(" ");
        text.extend(bare.filter(|word| !word.is_empty()).flat_map(|word| [word, " "]));
        Self { text, is_question: sentence.trim_end().ends_with(['?', '？']) }
    }

    pub(crate) fn words(&self) -> impl Iterator<Item = &str> + Clone {
        self.text.split_ascii_whitespace()
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    /// Its words from the first that matters.
    fn point(&self) -> impl Iterator<Item = &str> + Clone {
        self.words().skip_while(|word| is_in(FILLERS, word))
    }

    fn has_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.text.contains(phrase))
    }

    pub(crate) fn opens_with_objection(&self) -> bool {
        let mut words = self.point();
        match (words.next().unwrap_or_default(), words.next().unwrap_or_default()) {
            ("no", "problem" | "worries" | "idea")
            | ("not", "sure" | "bad")
            | ("never", "mind") => false,
            ("do" | "that's" | "thats" | "it's", "not" | "wrong") => true,
            (first, _) => is_in(OBJECTIONS, first),
        }
    }

    /// Whether it denies or rules out something, other than what its speaker knows.
    pub(crate) fn negates(&self) -> bool {
        let next = self.words().skip(1).chain([""]);
        let is_denial = |(word, next): (&str, &str)| {
            is_negation(word) && !is_in("sure know understand see mind problem worries", next)
        };
        !self.is_question
            && (self.words().zip(next).any(is_denial)
                || (!self.text.is_ascii() && self.has_any(UNSPACED_NEGATIONS)))
    }

    /// Whether it lays down how things are done, rather than reports how they go: "always" must
    /// open a clause or follow its subject, so "the test always fails" does not.
    pub(crate) fn is_standing(&self, sentence: &str) -> bool {
        let lays_down = |clause: &str| {
            let clause = Self::of(clause);
            let lead = |word: &&str| is_in("no remember make sure to that you should must", word);
            let words: Vec<_> = clause.point().skip_while(lead).take(4).collect();
            let is_verb = |word: &str| {
                let is_inflected = word.ends_with("ed")
                    || (word.ends_with("ing") && word.len() > 5)
                    || (word.ends_with('s') && !word.ends_with("ss"));
                !is_inflected
                    && !is_in("mind seen heard the a been had did got was two good nice", word)
            };
            match words[..] {
                ["we", "should" | "must", adverb, verb]
                | ["we", adverb, verb, ..]
                | [adverb, verb, ..]
                    if is_in(ALWAYS, adverb) =>
                {
                    is_verb(verb)
                }
                ["we", "only", verb, ..] => is_verb(verb) && !is_in("have need want see get", verb),
                ["next", "time", verb, ..] => !is_in("i we it the you", verb),
                ["keep", "in", "mind", ..]
                | ["we", "use", ..]
                | ["we", "don't" | "dont", "use", ..] => true,
                _ => false,
            }
        };
        !self.is_question
            && !sentence.ends_with(':')
            && !self.is_for_now()
            && (self.has_any(HENCEFORTH) || sentence.split([',', ';', '—']).any(lays_down))
    }

    /// Whether it tells the agent what to do or to leave, rather than what has happened.
    pub(crate) fn is_instruction(&self) -> bool {
        let lead = |word: &&str| is_in("no nope wait actually", word);
        let first = self.point().find(|word| !lead(word)).unwrap_or_default();
        !self.is_question
            && (is_in("don't dont do stop use run avoid prefer keep never always", first)
                || self.words().any(|word| is_in("should shouldn't must instead", word))
                || self.has_any(&[" need to ", " have to "])
                || (!self.text.is_ascii() && self.negates()))
    }

    /// Whether it forbids something outright.
    pub(crate) fn prohibits(&self) -> bool {
        let mut words = self.point().skip_while(|word| is_in("no nope wait do", word));
        !self.is_question
            && words.next().is_some_and(|word| is_in("don't dont not stop never", word))
    }

    /// Whether it opens by agreeing, and goes on without a "but".
    pub(crate) fn assents(&self) -> bool {
        (self.words().take(3).any(|word| is_in(ASSENTS, word)) || self.text.starts_with(" got it "))
            && !self.words().any(|word| word == "but")
    }

    /// Whether it says no more than "go ahead".
    pub(crate) fn is_go_ahead(&self) -> bool {
        let mut words = self.words().filter(|word| !is_in(BESIDE_GO_AHEADS, word)).peekable();
        !self.is_question && words.peek().is_some() && words.all(|word| is_in(GO_AHEADS, word))
    }

    /// Whether its speaker says what they will, would or could do.
    pub(crate) fn proposes(&self) -> bool {
        let next = self.words().skip(1).chain([""]);
        self.words().zip(next).any(|(word, next)| {
            is_in("i'll i'd let's", word) || (is_in("i we", word) && is_in(MODALS, next))
        })
    }

    /// Whether its speaker is only thinking aloud.
    pub(crate) fn hedges(&self) -> bool {
        self.words().any(|word| is_in(HEDGES, word))
    }

    /// Whether it asks for `name`, as in "use pnpm".
    pub(crate) fn asks_for(&self, name: &str) -> bool {
        let mut after_verbs =
            self.words().enumerate().filter(|(_, word)| is_in("use run prefer", word));
        after_verbs.any(|(at, _)| self.words().skip(at + 1).take(4).any(|word| word == name))
    }

    pub(crate) fn is_for_now(&self) -> bool {
        self.has_any(FOR_NOW)
    }

    pub(crate) fn concedes(&self) -> bool {
        self.has_any(CONCESSIONS)
    }

    pub(crate) fn concludes(&self) -> bool {
        self.text.starts_with(" got it ")
            || self.words().take(3).any(|word| is_in(CONCLUSIONS, word))
    }

    /// Whether it has a conjunction that brings in a cause.
    pub(crate) fn explains(&self) -> bool {
        self.words().any(|word| is_in("because since otherwise weil porque parce потому", word))
    }

    pub(crate) fn gives_reason(&self) -> bool {
        self.words().any(|word| is_in(REASONS, word))
    }

    pub(crate) fn revises(&self) -> bool {
        self.has_any(REVISIONS)
    }

    /// Whether it asks for, or reports, the undoing of the work.
    pub(crate) fn discards(&self) -> bool {
        !self.negates()
            && self.words().any(|word| is_in("revert reverted undo discard discarded", word))
    }

    /// Its words that are not those of a chore.
    pub(crate) fn without_chores(&self) -> String {
        Vec::from_iter(self.words().filter(|word| !is_in(CHORES, word))).join(" ")
    }
}

pub(crate) fn is_negation(word: &str) -> bool {
    is_in(NEGATIONS, word)
}
