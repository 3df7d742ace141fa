//! Cutting a memory into words, keeping whole the numbers, paths and names that carry its values.

use super::lexicon;
use super::lexicon::{Class, Entry};

/// What a word looks like.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    /// Capitalised inside a sentence, or quoted.
    Name,
    /// A path, an address, a flag or an identifier.
    Code,
    Number,
    /// A comma or a dash.
    Pause,
    Colon,
    Open,
    Close,
    /// The end of a sentence.
    Stop,
}

/// A word, or a mark of punctuation.
#[derive(Debug, Clone)]
pub(super) struct Word {
    /// In lower case and in its usual spelling, unless it is code.
    pub(super) text: String,
    pub(super) stem: String,
    pub(super) form: Form,
    pub(super) entry: Entry,
}

impl Word {
    fn new(text: &str, form: Form) -> Self {
        let text = lexicon::spelling(text);
        let (entry, stem) = lexicon::look_up(text);
        let form = if is_number(text) { Form::Number } else { form };
        Self { text: text.to_owned(), stem, form, entry }
    }

    pub(super) fn is(&self, class: Class) -> bool {
        self.entry.is(class)
    }

    pub(super) fn is_any(&self, classes: &[Class]) -> bool {
        classes.iter().any(|class| self.is(*class))
    }

    pub(super) fn is_mark(&self) -> bool {
        !matches!(self.form, Form::Plain | Form::Name | Form::Code | Form::Number)
    }

    /// Whether it opens a phrase.
    pub(super) fn is_joint(&self) -> bool {
        self.is_any(&[Class::Condition, Class::Reason, Class::Place, Class::Manner, Class::Instead])
    }

    /// Whether it says something of its own, rather than holding other words together.
    pub(super) fn is_content(&self) -> bool {
        use Class::{And, Article, Be, Filler, Hedge, Modal, Not, Now};
        !(self.is_mark()
            || self.is_joint()
            || self.is_any(&[Article, Filler, Be, Modal, Not, Now, Hedge, And]))
    }

    pub(super) fn is_past(&self) -> bool {
        let irregular = ["built", "kept", "sent", "written", "held", "set", "put", "run", "chosen"];
        self.text.ends_with("ed") || self.is(Class::Past) || irregular.contains(&self.text.as_str())
    }

    /// Whether it only shares its stem with a verb, as "rotation" and "container" do.
    pub(super) fn is_derived(&self) -> bool {
        let endings =
            ["ion", "ment", "ance", "ence", "ency", "encie", "er", "or", "al", "ful", "ly"];
        let singular = self.text.trim_end_matches('s');
        singular != self.stem && endings.iter().any(|ending| singular.ends_with(ending))
    }

    /// Whether it names one particular thing.
    pub(super) fn is_name(&self) -> bool {
        matches!(self.form, Form::Name | Form::Code) || self.entry.rivals != 0
    }
}

/// The words of a text, in order.
pub(super) fn words(text: &str) -> Vec<Word> {
    let mut words = Vec::new();
    for line in
        text.replace('’', "'").replace("**", "").replace('—', " — ").replace('。', ". ").lines()
    {
        for chunk in line.trim_start().trim_start_matches("- ").split_whitespace() {
            push_chunk(chunk, &mut words);
        }
        mark(Form::Stop, &mut words);
    }
    words
}

fn mark(form: Form, words: &mut Vec<Word>) {
    if words.last().is_some_and(|last| last.form != form) {
        words.push(Word::new("", form));
    }
}

/// Adds what stands between two spaces: a word or a few, and the marks around them.
fn push_chunk(chunk: &str, words: &mut Vec<Word>) {
    const QUOTES: [char; 6] = ['`', '"', '\'', '“', '”', '‘'];
    if matches!(chunk, "-" | "–" | "—") {
        return mark(Form::Pause, words);
    }
    if chunk.starts_with('(') {
        mark(Form::Open, words);
    }
    let opened = chunk.trim_start_matches('(');
    let quoted = opened.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
    let after = &opened[quoted.len()..];
    let bare = quoted.trim_matches(QUOTES);
    if bare.is_empty() && after.len() > 1 || chunk == "." {
        // Marks that stand alone are code, as in `git add .` or `./...`.
        words.push(Word::new(chunk, Form::Code));
        return;
    }
    let opens = words.last().is_none_or(|last| last.form == Form::Stop);
    for (at, piece) in pieces(bare).into_iter().enumerate() {
        let capital = piece.chars().skip(usize::from(opens && at == 0)).any(char::is_uppercase);
        push_word(piece, capital || bare.len() < quoted.len(), words);
    }
    if after.contains(')') && !bare.contains('(') {
        mark(Form::Close, words);
    }
    match after.chars().next_back() {
        Some(',') => mark(Form::Pause, words),
        Some(':') => mark(Form::Colon, words),
        Some('.' | ';' | '!' | '?') if !matches!(bare, "e.g" | "i.e" | "vs") => {
            mark(Form::Stop, words)
        }
        _ => {}
    }
}

/// The words in something that was written without a space.
fn pieces(chunk: &str) -> Vec<&str> {
    let lower = chunk.to_ascii_lowercase();
    let unspaced = |c: char| c >= '\u{2e80}' && c.is_alphabetic();
    let number = chunk.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(0);
    match lower.as_str() {
        "" => Vec::new(),
        "cannot" | "can't" | "won't" => vec!["can", "not"],
        _ if lower.ends_with("n't") => vec![&chunk[..chunk.len() - 3], "not"],
        _ if let Some((word, "s" | "re" | "ve" | "ll")) = chunk.split_once('\'') => vec![word],
        _ if chunk.contains(unspaced) => {
            let mut rest = chunk;
            // Such scripts have no spaces, but a value in Latin letters or digits stands out.
            let run = || {
                let first = unspaced(rest.chars().next()?);
                let run;
                (run, rest) =
                    rest.split_at(rest.find(|c| unspaced(c) != first).unwrap_or(rest.len()));
                Some(run)
            };
            std::iter::from_fn(run).collect()
        }
        _ if let Some((name, value)) = chunk.split_once('=')
            && name.ends_with(char::is_alphanumeric)
            && !name.contains('/')
            && value.starts_with(|c| c != '=') =>
        {
            vec![name, "=", value]
        }
        _ if let Some((first, second)) = chunk.split_once('/')
            && [first, second].iter().all(|it| {
                it.starts_with(char::is_uppercase) && it.chars().all(char::is_alphabetic)
            }) =>
        {
            vec![first, second]
        }
        _ if let Some((count, unit)) = lower.split_once('-')
            && is_number(lexicon::spelling(count))
            && unit.len() > 2
            && unit.chars().all(char::is_alphabetic)
            && !lexicon::knows(&lower) =>
        {
            vec![&chunk[..count.len()], &chunk[count.len() + 1..]]
        }
        _ if is_number(&chunk[..number])
            && (lexicon::knows(&lower[number..]) || &lower[number..] == "m") =>
        {
            vec![&chunk[..number], &chunk[number..]]
        }
        _ => vec![chunk],
    }
}

fn push_word(piece: &str, named: bool, words: &mut Vec<Word>) {
    let lower = piece.to_lowercase();
    if let Some(last) = words.last_mut() {
        let pair = format!("{}-{lower}", last.text);
        if lexicon::knows(&pair) {
            *last = Word::new(&pair, last.form);
            return;
        }
        if last.form == Form::Number && matches!(piece, "m" | "min") {
            return words.push(Word::new("minute", Form::Plain));
        }
    }
    let is_plain = lower.starts_with(char::is_alphabetic)
        && lower.chars().all(|c| c.is_alphabetic() || c == '-');
    words.push(match lower.strip_prefix('v').unwrap_or(&lower) {
        number if is_number(number) => Word::new(&number.replace(',', ""), Form::Number),
        _ if is_plain || lexicon::knows(&lower) => {
            Word::new(&lower, if named { Form::Name } else { Form::Plain })
        }
        _ if is_cased(piece) => Word::new(piece, Form::Code),
        _ => Word::new(&lower, Form::Code),
    });
}

/// Whether a word means something else in other capitals, as flags, paths and variables do.
fn is_cased(word: &str) -> bool {
    word.starts_with('-') || word.contains(['/', '_'])
}

/// Whether a word is a count, a version, an amount, an address, a date or a time of day.
fn is_number(word: &str) -> bool {
    let word = word.trim_start_matches(['$', '€', '£', '~', '^']);
    let digits =
        ["am", "pm", "k", "x", "+"].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word);
    digits.starts_with(|c: char| c.is_ascii_digit())
        && digits.chars().all(|c| c.is_ascii_digit() || ".,:-".contains(c))
}
