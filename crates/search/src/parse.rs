//! What a query asks for. Any text is a query: there is no syntax to get wrong.

use std::collections::VecDeque;
use std::ops::Range;

use crate::language::Language;
use crate::terms::term;
use crate::words::{Shape, Word, Words, fold, fold_into};

/// Fewer words in a row than this often meet by chance.
const SHORTEST_VERBATIM: usize = 3;

/// One thing to look for: a word, an identifier, a path or a quoted phrase.
///
/// A text has it if it has the whole, or else all of the parts.
#[derive(Debug, Clone, Default)]
pub(crate) struct Clause {
    pub(crate) whole: Option<String>,
    pub(crate) parts: Vec<String>,
    /// The word's tagged stem in each language: a query is mostly too short to tell its own.
    pub(crate) forms: Vec<String>,
    /// Whether it is written as the name of something: an identifier, or with a telling capital.
    pub(crate) is_name: bool,
    /// What a text must have to match exactly, if that is worth more than matching at all.
    pub(crate) exact: Option<Exact>,
    /// Terms that may stand in for it, and what each counts for.
    pub(crate) related: Vec<(String, f32)>,
    /// Whether it says when, as in `two weeks ago`, and so is hardly in the text that is sought.
    pub(crate) tells_time: bool,
    /// As it was typed.
    pub(crate) typed: String,
}

/// Something that the index can suggest a text has, but only the text itself can prove.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Exact {
    /// These folded words in a row, whatever stands between them.
    Phrase(Vec<String>),
    /// These characters, in either case, and not inside a longer word.
    Literal(String),
}

/// A query, taken apart.
#[derive(Debug, Default)]
pub(crate) struct ParsedQuery {
    pub(crate) clauses: Vec<Clause>,
    /// The whole query, if a text that repeats it is surely the one meant.
    pub(crate) verbatim: Option<Exact>,
    pub(crate) language: Language,
}

impl ParsedQuery {
    /// Reads what someone typed in order to search.
    pub(crate) fn parse(text: &str) -> Self {
        let mut query = Self { language: Language::of(text), ..Self::default() };
        let stretches: Vec<_> = text.split(['"', '“', '”']).collect();
        for (index, stretch) in stretches.iter().enumerate() {
            let quoted = index % 2 == 1 && index + 1 < stretches.len();
            if quoted {
                query.add(Clause::phrase(stretch));
            } else {
                query.add_words(stretch);
            }
        }
        query.drop_stop_words();
        if query.clauses.len() > 1 || !query.clauses.iter().any(|clause| clause.exact.is_some()) {
            let words = folded_words(text);
            query.verbatim = (words.len() >= SHORTEST_VERBATIM).then_some(Exact::Phrase(words));
        }
        query
    }

    /// Reads text that was not written as a query, such as a prompt. Nothing in it must match exactly.
    pub(crate) fn like(text: &str) -> Self {
        let mut query = Self { language: Language::of(text), ..Self::default() };
        query.add_words(text);
        query.clauses.retain(|clause| !clause.is_stop_word(query.language));
        query.clauses.iter_mut().for_each(|clause| clause.exact = None);
        query
    }

    /// Whether only texts with a quoted phrase are wanted.
    pub(crate) fn has_quotes(&self) -> bool {
        self.clauses.iter().any(Clause::is_quoted)
    }

    /// Marks the clauses that are among these lower-case words as telling the time.
    pub(crate) fn mark_time(&mut self, words: &[String]) {
        for clause in &mut self.clauses {
            clause.tells_time = clause.exact.is_none() && words.contains(&fold(&clause.typed));
        }
    }

    fn add(&mut self, clause: Option<Clause>) {
        let Some(clause) = clause else { return };
        let same = |other: &Clause| {
            (&other.whole, &other.parts, &other.exact)
                == (&clause.whole, &clause.parts, &clause.exact)
        };
        if !self.clauses.iter().any(same) {
            self.clauses.push(clause);
        }
    }

    fn add_words(&mut self, text: &str) {
        let words: Vec<_> = Words::of(text).collect();
        for run in words.chunk_by(|left, right| belong_together(text, left, right)) {
            match run {
                [first, _, ..] if first.shape == Shape::Glyph => {
                    for pair in run.windows(2) {
                        self.add(Some(Clause::word(&text[pair[0].range.start..pair[1].range.end])));
                    }
                }
                _ => self.add(Clause::name(text, run, self.language)),
            }
        }
    }

    fn drop_stop_words(&mut self) {
        if !self.clauses.iter().all(|clause| clause.is_stop_word(self.language)) {
            self.clauses.retain(|clause| !clause.is_stop_word(self.language));
        }
    }
}

impl Clause {
    fn word(typed: &str) -> Self {
        Self { whole: Some(term(typed)), typed: typed.to_owned(), ..Self::default() }
    }

    /// A word, or several that make one name, such as a path.
    fn name(text: &str, run: &[Word], language: Language) -> Option<Self> {
        let (first, last) = (run.first()?, run.last()?);
        let flag = text[..first.range.start].ends_with("--");
        let typed = &text[first.range.start - if flag { 2 } else { 0 }..last.range.end];
        let (whole, parts): (_, Vec<_>) = match run {
            [.., before, _] => {
                (last.joined_to(before, text), run.iter().map(|word| word.range.clone()).collect())
            }
            _ => (Some(first.range.clone()), first.parts(text).collect()),
        };
        // One part alone, such as the `Phone` of `iPhone`, is another thing than the whole.
        let parts = if parts.len() > 1 { parts } else { Vec::new() };
        let literal = flag || !parts.is_empty() || is_code(typed);
        let languages = Language::all().filter(|_| !literal);
        let is_midway = text[..first.range.start].trim_end().ends_with(char::is_alphanumeric);
        let has_capital = typed.starts_with(char::is_uppercase) && !language.capitalises_nouns();
        Some(Self {
            forms: languages.filter_map(|language| language.tagged_stem(typed)).collect(),
            is_name: literal || (is_midway && has_capital),
            whole: whole.map(|whole| term(&text[whole])),
            parts: parts.into_iter().map(|part| term(&text[part])).collect(),
            exact: literal.then(|| Exact::Literal(typed.to_ascii_lowercase())),
            ..Self::word(typed)
        })
    }

    fn phrase(typed: &str) -> Option<Self> {
        let parts: Vec<_> = Words::of(typed).map(|word| term(&typed[word.range])).collect();
        let exact = Some(Exact::Phrase(folded_words(typed)));
        (!parts.is_empty()).then(|| Self { whole: None, parts, exact, ..Self::word(typed) })
    }

    pub(crate) fn is_quoted(&self) -> bool {
        matches!(self.exact, Some(Exact::Phrase(_)))
    }

    fn is_stop_word(&self, language: Language) -> bool {
        self.exact.is_none() && language.is_stop_word(&self.typed)
    }

    /// Whether a text that has it has it whole, or all its parts in a row, however they are joined.
    pub(crate) fn is_together_in(&self, text: &str) -> bool {
        if self.parts.is_empty() {
            return true;
        }
        let letters = |text: &str| fold(text).replace(|c: char| !c.is_alphanumeric(), "");
        let whole = self.whole.as_deref().filter(|whole| whole.contains('.'));
        let text = letters(text);
        whole.into_iter().chain([&*self.typed]).any(|name| text.contains(&letters(name)))
    }

    /// The terms that a text in `language` may have it by.
    pub(crate) fn terms_in(&self, language: Language) -> impl Iterator<Item = &str> {
        let forms = self.forms.iter().map(String::as_str);
        self.terms().chain(forms.filter(move |form| Language::of_term(form).0 == Some(language)))
    }

    /// The terms that it is looked up by in every language.
    pub(crate) fn terms(&self) -> impl Iterator<Item = &str> {
        self.whole.iter().chain(&self.parts).map(String::as_str)
    }
}

impl Exact {
    /// Where `text` first has this.
    pub(crate) fn find(&self, text: &str) -> Option<Range<usize>> {
        match self {
            Self::Phrase(words) => find_phrase(words, text),
            Self::Literal(literal) => find_literal(literal, text),
        }
    }
}

fn find_phrase(phrase: &[String], text: &str) -> Option<Range<usize>> {
    let mut recent = VecDeque::with_capacity(phrase.len());
    let mut folded = String::new();
    Words::of(text).find_map(|word| {
        if recent.len() == phrase.len() {
            recent.pop_front();
        }
        recent.push_back(word.range);
        let found = recent.len() == phrase.len()
            && recent.iter().zip(phrase).all(|(range, wanted)| {
                let word = &text[range.clone()];
                if word.is_ascii() {
                    return word.eq_ignore_ascii_case(wanted);
                }
                fold_into(word, &mut folded);
                folded == *wanted
            });
        found.then(|| recent[0].start..recent[phrase.len() - 1].end)
    })
}

fn find_literal(literal: &str, text: &str) -> Option<Range<usize>> {
    let lead = literal.len() - literal.trim_start_matches('-').len();
    Words::of(text).find_map(|word| {
        let start = word.range.start.checked_sub(lead)?;
        let end = start + literal.len();
        let goes_on = |c: char| c.is_ascii_alphanumeric();
        let found = text.get(start..end)?.eq_ignore_ascii_case(literal)
            && !text[end..].trim_start_matches('_').starts_with(goes_on);
        found.then_some(start..end)
    })
}

/// Whether two words that follow each other are parts of one name.
fn belong_together(text: &str, left: &Word, right: &Word) -> bool {
    if left.shape == Shape::Glyph || right.shape == Shape::Glyph {
        return right.joined_to(left, text).is_some();
    }
    let has_digit = |word: &Word| text[word.range.clone()].contains(|c: char| c.is_ascii_digit());
    match &text[left.range.end..right.range.start] {
        "." | "/" | "\\" | "::" | "://" | "@" | "/." | "->" => true,
        // Hyphens join ordinary words too, each of which is worth finding alone.
        "-" => {
            let before = text[..left.range.start]
                .trim_end_matches(|c: char| c == '-' || c.is_alphanumeric());
            has_digit(right) || text[before.len()..].starts_with("--")
        }
        _ => false,
    }
}

/// Whether a word looks like an error code or a hash: `E0308`, `ENOENT`, `9fceb02`.
fn is_code(word: &str) -> bool {
    let count = |test: fn(&u8) -> bool| word.bytes().filter(test).count();
    let (digits, capitals) = (count(u8::is_ascii_digit), count(u8::is_ascii_uppercase));
    (word.len() >= 5 && (2..word.len()).contains(&digits))
        || (word.len() >= 5 && capitals == word.len() && word.starts_with('E'))
}

/// The words of a query as another engine's index would have them: lower-case letters and digits.
pub fn plain_words(text: &str) -> Vec<String> {
    const MAX_CANDIDATES: usize = 32;
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut words: Vec<_> = words.map(str::to_lowercase).collect();
    let language = Language::of(text);
    if !words.iter().all(|word| language.is_stop_word(word)) {
        words.retain(|word| !language.is_stop_word(word));
    }
    words.truncate(MAX_CANDIDATES);
    words
}

fn folded_words(text: &str) -> Vec<String> {
    Words::of(text).map(|word| fold(&text[word.range])).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_is_a_query_whose_matches_are_slices(text in "[aZ_./:+#1é本\u{301}\"“” \\-\0🙂]{0,40}") {
            let query = ParsedQuery::parse(&text);
            let exact = query.clauses.iter().filter_map(|clause| clause.exact.as_ref());
            for found in exact.chain(&query.verbatim).filter_map(|exact| exact.find(&text)) {
                prop_assert!(text.get(found).is_some_and(|found| !found.is_empty()));
            }
        }
    }

    /// Each clause as `whole|part+part`, with `!` if it can match exactly.
    fn clauses(text: &str) -> String {
        let show = |clause: &Clause| {
            let mut ways: Vec<_> = clause.whole.iter().cloned().collect();
            ways.extend((!clause.parts.is_empty()).then(|| clause.parts.join("+")));
            ways.join("|") + if clause.exact.is_some() { "!" } else { "" }
        };
        ParsedQuery::parse(text).clauses.iter().map(show).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn any_text_is_a_query() {
        for (text, expected) in [
            ("why don't we retry, retry?", "retri"),
            ("the who", "the who"),
            ("src/pay.ts", "pay.ts|src+pay+ts!"),
            ("withBackoff", "withbackoff|with+backoff!"),
            ("C++ E0308", "c++ e0308!"),
            ("push --force --no-verify", "push forc! no+verifi!"),
            ("long-running ORA-00942", "long run ora+00942!"),
            ("\"to be\" sure", "to+be! sure"),
            ("a 5\" disk", "5 disk"),
            ("バック", "バッ ック"),
            ("warum wird der Cache nicht geleert", "cach geleert"),
            ("\"", ""),
        ] {
            assert_eq!(clauses(text), expected, "{text}");
        }
    }

    #[test]
    fn a_phrase_ignores_case_accents_and_punctuation_but_not_order() {
        let phrase = Exact::Phrase(folded_words("cafe au lait"));
        assert_eq!(phrase.find("un café, Café\nau-lait"), Some(10..23));
        assert_eq!(phrase.find("lait au cafe"), None);
    }

    #[test]
    fn a_literal_is_not_found_inside_a_longer_name() {
        let literal = |text: &str| Exact::Literal(text.into());
        assert_eq!(literal("getuser").find("getUsers getUser_id getUser()"), Some(20..27));
        assert_eq!(literal("--force").find("é force --force"), Some(9..16));
    }
}
