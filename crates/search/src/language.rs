//! The language of a text, told by its grammar words, and what follows from it: which words say
//! nothing, and which are forms of one word.
//!
//! Detectors that go by letter statistics need a sentence or two, and guess on identifiers.
//! Grammar words tell nothing where there are none, and the text then counts as English.

use std::sync::LazyLock;

use foldhash::HashMap;
use frostem::{Algorithm, Stemmer};

use crate::words::fold;

const ENGLISH_STOP_WORDS: &str = include_str!("stop_words.txt");

/// Grammar words of some language that are also common in English talk about code.
const HOMOGRAPHS: &str = "ai als bin ci come con den des di die dig dit dos dove el em en era es \
    est et fa fast fin fut ha han hat hay hon im io iso ist men mes met min mit man ne nu os ou \
    par per pour sea sera sin sine son sta ta ten ti todo todos ton tot tue ut var vi vid war zo";

/// How much of a text is read to tell its language.
const SAMPLE_BYTES: usize = 1_000;

/// What a grammar word, or a word with a letter of one language's own, counts for. A word of one
/// or two letters may be an abbreviation, so it takes two of those.
const VOTE: u32 = 2;

/// Parts a language's code from a stem. No piece of a text has it.
const TAG_END: char = ':';

/// What is known of a language.
struct Grammar {
    code: &'static str,
    stemmer: Algorithm,
    /// Letters that mark a word as this language's.
    letters: &'static str,
    /// What NLTK's list lacks, mostly the words that open a question.
    more_stop_words: &'static str,
}

const fn grammar(
    code: &'static str,
    stemmer: Algorithm,
    letters: &'static str,
    more_stop_words: &'static str,
) -> Grammar {
    Grammar { code, stemmer, letters, more_stop_words }
}

/// Of two that are as likely, the earlier is chosen.
const GRAMMARS: [Grammar; 10] = [
    grammar("en", Algorithm::English, "", ""),
    grammar(
        "de",
        Algorithm::German,
        "äöüß",
        "warum wieso wann wer wurde wurden beim bitte immer nie",
    ),
    grammar("es", Algorithm::Spanish, "ñáíóú", "cómo cuándo dónde cuál quién siempre nunca"),
    grammar(
        "fr",
        Algorithm::French,
        "èêçœù",
        "pourquoi quand où quel quelle quoi cette ça être toujours jamais",
    ),
    grammar("pt", Algorithm::Portuguese, "ãõ", "porque porquê onde quê sempre nunca"),
    grammar("it", Algorithm::Italian, "ìò", "quando cosa sempre mai"),
    grammar("nl", Algorithm::Dutch, "", "waarom wanneer waar welke wij nooit worden"),
    grammar("sv", Algorithm::Swedish, "å", "ska alltid aldrig"),
    grammar("tr", Algorithm::Turkish, "ğış", "bir değil hangi"),
    grammar("ru", Algorithm::Russian, "", "почему это какой какие нужно пожалуйста"),
];

/// Each lower-case stop word, with a bit for every language that has it.
static STOP_WORDS: LazyLock<HashMap<&str, u16>> = LazyLock::new(|| {
    let mut languages = HashMap::<_, u16>::default();
    for language in Language::all() {
        for word in language.stop_words() {
            *languages.entry(word).or_default() |= language.bit();
        }
    }
    languages
});

/// A language whose grammar is known. The default is English.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Language(u8);

impl Language {
    pub(crate) const ENGLISH: Self = Self(0);

    /// Its alphabet tells it word by word, so it needs no tag on its stems.
    const RUSSIAN: Self = Self(GRAMMARS.len() as u8 - 1);

    /// The language that the opening of `text` is written in.
    pub fn of(text: &str) -> Self {
        let mut votes = [0; GRAMMARS.len()];
        for word in text[..text.floor_char_boundary(SAMPLE_BYTES)].split_whitespace() {
            let word = word.trim_start_matches(['¿', '¡', '(', '«']);
            let word = word.trim_end_matches([',', '.', '?', '!', ')', '»']);
            // What has a sign, a digit or a later capital in it is code.
            if word.starts_with(char::is_alphabetic) && word.chars().skip(1).all(char::is_lowercase)
            {
                match word.starts_with(char::is_lowercase) {
                    true => vote(word, &mut votes),
                    false => vote(&word.to_lowercase(), &mut votes),
                }
            }
        }
        let most = votes.into_iter().max().filter(|&most| most >= VOTE);
        Self::all().find(|it| Some(votes[usize::from(it.0)]) == most).unwrap_or_default()
    }

    /// Whether a word says too little to search by in a text of this language.
    ///
    /// English ones never say more, and those of other scripts cannot be mistaken for anything.
    pub fn is_stop_word(self, word: &str) -> bool {
        let among = self.bit() | Self::ENGLISH.bit() | Self::RUSSIAN.bit();
        languages_of(&word.to_lowercase()) & among != 0 || is_unspaced_grammar(word)
    }

    /// The stem of a word in this language, folded, unless its [term](crate::terms) is all there
    /// is to it. A word in Cyrillic is taken to be Russian.
    pub fn stem(self, word: &str) -> Option<String> {
        let language = if word.starts_with(is_cyrillic) { Self::RUSSIAN } else { self };
        let is_word = word.len() > 2 && word.chars().all(|c| c.is_alphabetic() && c < '\u{530}');
        (language != Self::ENGLISH && is_word)
            .then(|| fold(&Stemmer::new(language.grammar().stemmer).stem(&word.to_lowercase())))
    }

    /// The term under which a text of this language has all the forms of a word.
    ///
    /// It is indexed beside the word's usual term, and tagged with the language: German stems
    /// `parser` to what English makes of `parse`.
    pub(crate) fn tagged_stem(self, word: &str) -> Option<String> {
        let is_latin = self != Self::RUSSIAN && !word.starts_with(is_cyrillic);
        let stem = is_latin.then(|| self.stem(word))??;
        Some(format!("{}{TAG_END}{stem}", self.grammar().code))
    }

    /// A term's language, if it is tagged with one, and the rest of it.
    pub(crate) fn of_term(term: &str) -> (Option<Self>, &str) {
        match term.split_once(TAG_END) {
            Some((code, stem)) => (Self::all().find(|it| it.grammar().code == code), stem),
            None => (None, term),
        }
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..GRAMMARS.len() as u8).map(Self)
    }

    pub(crate) fn stop_words(self) -> impl Iterator<Item = &'static str> {
        let Grammar { code, more_stop_words, .. } = self.grammar();
        let (listed, more) = match self {
            Self::ENGLISH => (None, ENGLISH_STOP_WORDS),
            _ => (stop_words::lookup(code), *more_stop_words),
        };
        listed.into_iter().flatten().copied().chain(more.split_whitespace())
    }

    /// Whether it writes every noun with a capital, so that one does not mark a name.
    pub(crate) fn capitalises_nouns(self) -> bool {
        self.grammar().code == "de"
    }

    fn grammar(self) -> &'static Grammar {
        &GRAMMARS[usize::from(self.0)]
    }

    fn bit(self) -> u16 {
        1 << self.0
    }
}

/// Whether a word says too little to search by, in a text of any language.
pub(crate) fn is_stop_word(word: &str) -> bool {
    Language::ENGLISH.is_stop_word(word)
}

fn languages_of(lower: &str) -> u16 {
    STOP_WORDS.get(lower).copied().unwrap_or(0)
}

/// Counts a lower-case word for the languages that it points to.
fn vote(word: &str, votes: &mut [u32; GRAMMARS.len()]) {
    let languages = languages_of(word);
    let is_english = languages & Language::ENGLISH.bit() != 0;
    if word.starts_with(is_cyrillic) {
        votes[usize::from(Language::RUSSIAN.0)] += VOTE;
    } else if is_english {
        // `in`, `a` and `was` are as much another language's.
        votes[0] += if languages == Language::ENGLISH.bit() { VOTE } else { 1 };
    } else if languages != 0 || !word.is_ascii() {
        let is_homograph = HOMOGRAPHS.split_ascii_whitespace().any(|it| it == word);
        for (language, votes) in Language::all().zip(votes).filter(|_| !is_homograph) {
            if languages & language.bit() != 0 {
                *votes += if word.len() > 2 { VOTE } else { 1 };
            } else if languages == 0
                && word.contains(|c: char| language.grammar().letters.contains(c))
            {
                *votes += VOTE;
            }
        }
    }
}

/// Whether a piece of Japanese or Chinese is grammar: hiragana alone, or a listed word.
fn is_unspaced_grammar(piece: &str) -> bool {
    let is_listed = || stop_words::lookup("zh").is_some_and(|words| words.contains(&piece));
    piece.starts_with(|c: char| c >= '\u{3040}')
        && (piece.chars().all(|c| matches!(c, '\u{3040}'..='\u{309f}')) || is_listed())
}

fn is_cyrillic(c: char) -> bool {
    matches!(c, '\u{400}'..='\u{4ff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_language_is_told_by_its_grammar_and_code_is_english() {
        for (text, code) in [
            ("Die Tests werden nicht mit dem Skript gestartet", "de"),
            ("Rechnungen manuell prüfen", "de"),
            ("Pourquoi les factures sont envoyées deux fois ?", "fr"),
            ("¿Por qué se envían las facturas dos veces?", "es"),
            ("As faturas não são enviadas pelo serviço antigo", "pt"),
            ("Le fatture non vengono inviate dal vecchio servizio", "it"),
            ("De facturen worden niet door de oude dienst verstuurd", "nl"),
            ("Fakturorna skickas inte av den gamla tjänsten", "sv"),
            ("Faturalar neden iki kez gönderiliyor", "tr"),
            ("Почему падает deploy", "ru"),
            ("man page bin folder todo var os", "en"),
            ("why is the MIT licence in der.pem", "en"),
            ("the review by Müller is not in yet", "en"),
            ("", "en"),
        ] {
            assert_eq!(Language::of(text).grammar().code, code, "{text}");
        }
    }

    #[test]
    fn a_grammar_word_is_one_only_in_its_language() {
        let german = Language::of("nicht mit dem");
        assert!(german.is_stop_word("Die") && german.is_stop_word("the"));
        assert!(!is_stop_word("die") && !is_stop_word("bin") && !is_stop_word("デプ"));
        assert!(["только", "です", "我们"].into_iter().all(is_stop_word));
    }

    #[test]
    fn every_language_has_a_list() {
        assert!(Language::all().all(|language| language.stop_words().count() > 50));
    }
}
