//! Removes secrets from text before it is stored.
//!
//! Secrets are known by their shape or their context, and never by entropy alone, which would also
//! take ids, hashes and signatures. One search finds [`clues`], and a small rule at each says which
//! bytes are secret, if any. In [`json`], only the strings with a clue are decoded; what is found
//! there is mapped back to the source, so every other byte stays as it was.

mod assignments;
mod bytes;
mod clues;
mod commands;
mod cookies;
mod custom;
mod erased;
mod fingerprints;
mod json;
mod json_strings;
mod kubernetes;
mod literals;
mod logins;
mod names;
mod ordinary;
mod pairs;
mod plain;
mod prefixes;
mod private_keys;
mod private_tags;
mod prose;
mod repeats;
#[cfg(test)]
mod tests;
mod tokens;
mod tool_traffic;
mod urls;
mod values;

use std::borrow::Cow;

use regex::Regex;
use xxhash_rust::xxh3::xxh3_64;

use self::bytes::{MARK, Span, merged, shifted};
use self::custom::Custom;
pub use self::erased::{ErasedValue, UnfitValue};
pub use self::fingerprints::Fingerprint;
use self::fingerprints::Fingerprints;
use self::ordinary::ORDINARY;
use self::plain::{Origin, Round};
pub use self::repeats::SeenSecrets;
use crate::Role;

/// A mark can uncover a secret, by ending the word that hid its start, and a secret's repeats are
/// found in the round after it. A user's pattern could uncover one at a time for ever.
const MAX_ROUNDS: usize = 6;

/// A pattern of the user's that is no regular expression.
#[derive(Debug, thiserror::Error)]
#[error("the redaction pattern {pattern:?} is not a valid regular expression")]
pub struct PatternError {
    pattern: String,
    source: regex::Error,
}

/// Replaces secrets and `<private>` blocks by `[REDACTED]`.
///
/// ```
/// let redactor = keepwell_model::Redactor::default();
/// assert_eq!(redactor.text("redis://app:hunter2@cache"), "redis://app:[REDACTED]@cache");
/// assert_eq!(redactor.text("password = ask()"), "password = ask()");
/// ```
#[derive(Debug, Default, Clone)]
pub struct Redactor {
    custom: Custom,
}

impl Redactor {
    /// What stands where a secret was.
    pub const MARK: &str = MARK;

    /// Rises whenever the built-in rules change, so that stored text can be redacted again.
    pub const VERSION: u32 = 2;

    /// A redactor that also applies the user's own regular expressions.
    pub fn new(patterns: &[String]) -> Result<Self, PatternError> {
        let compile = |pattern: &String| {
            Regex::new(pattern).map_err(|source| PatternError { pattern: pattern.clone(), source })
        };
        let patterns = patterns.iter().map(compile).collect::<Result<_, _>>()?;
        Ok(Self { custom: Custom { patterns, ..Custom::default() } })
    }

    /// The same redactor, but one that also cuts the texts with these fingerprints.
    pub fn cutting(&self, texts: &[Fingerprint]) -> Self {
        Self { custom: Custom { texts: Some(Fingerprints::new(texts)), ..self.custom.clone() } }
    }

    /// The same redactor, but with these as the values that it cuts wherever they stand.
    pub fn erasing(&self, erased: Vec<ErasedValue>) -> Self {
        Self { custom: Custom { erased, ..self.custom.clone() } }
    }

    /// Those values.
    pub fn erased(&self) -> &[ErasedValue] {
        &self.custom.erased
    }

    /// Whether plain text has one of them.
    pub fn finds_erased(&self, text: &str) -> bool {
        erased::find(self.erased(), text).next().is_some()
    }

    /// The same without the patterns that match ordinary text, if it has any.
    pub fn without_wide_patterns(&self) -> Option<Self> {
        let mut custom = self.custom.clone();
        custom.patterns.retain(|pattern| pattern.find_iter(ORDINARY).all(|it| it.is_empty()));
        (custom.patterns.len() < self.custom.patterns.len()).then_some(Self { custom })
    }

    /// The same without any pattern.
    #[must_use]
    pub fn without_patterns(&self) -> Self {
        let mut custom = self.custom.clone();
        custom.patterns.clear();
        Self { custom }
    }

    /// A hash of the user's patterns and erased values, in whatever order they are.
    pub fn custom_hash(&self) -> u64 {
        let patterns = self.custom.patterns.iter().map(ToString::to_string);
        let mut all: Vec<_> =
            patterns.chain(self.erased().iter().map(ToString::to_string)).collect();
        all.sort_unstable();
        all.dedup();
        xxh3_64(all.join("\0").as_bytes())
    }

    /// Redacts plain text that the user may have typed.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.apply(text, &mut SeenSecrets::default(), |round, text| {
            in_text(round, text, Origin::USER)
        })
    }

    /// Redacts a tool's input or output, or a file's content, where `<private>` is only text.
    pub fn tool_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.apply(text, &mut SeenSecrets::default(), |round, text| {
            in_text(round, text, Origin::TOOL)
        })
    }

    /// Redacts a parsed turn. Tools' turns and what an editor attached are not the user's typing.
    pub fn turn<'a>(&self, role: Role, text: &'a str) -> Cow<'a, str> {
        match role {
            Role::ToolCall | Role::ToolResult | Role::Injected => self.tool_text(text),
            _ => self.text(text),
        }
    }

    /// Redacts a JSON document or a run of JSON Lines, keeping it valid and its lines in place.
    ///
    /// A line that is not JSON is redacted as plain text.
    pub fn json<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.json_in_session(text, &mut SeenSecrets::default())
    }

    /// Like [`json`](Self::json), for the next lines of a log whose earlier ones filled `seen`.
    ///
    /// A secret is also removed from the rest of its record and from all later ones, so the result
    /// is the same however the log is cut into stretches.
    pub fn json_in_session<'a>(&self, text: &'a str, seen: &mut SeenSecrets) -> Cow<'a, str> {
        map_parts(text, json::records(text), |record| self.apply(record, seen, json::in_record))
    }

    /// Like [`text`](Self::text), for the next lines of a log whose earlier ones filled `seen`.
    ///
    /// A secret is also removed from the rest of its line and from all later ones.
    pub fn text_in_session<'a>(&self, text: &'a str, seen: &mut SeenSecrets) -> Cow<'a, str> {
        // Blocks span lines, so the rules see the whole. Only the repeats go line by line.
        let mut secrets = clues::secrets(text).by_context;
        secrets.sort_unstable_by_key(|secret| secret.start);
        let (mut secrets, mut start) = (secrets.into_iter().peekable(), 0);
        let mut repeats = Vec::new();
        for line in text.split_inclusive('\n') {
            while let Some(secret) = secrets.next_if(|secret| secret.start < start + line.len()) {
                seen.add(text.get(secret).unwrap_or_default());
            }
            repeats.extend(seen.find(line).into_iter().map(|repeat| shifted(repeat, start)));
            start += line.len();
        }
        self.apply(text, &mut SeenSecrets::default(), |round, text| {
            let mut spans = in_text(round, text, Origin::USER);
            round.learned.clear();
            spans.append(&mut repeats);
            spans
        })
    }

    /// Marks what `find` finds until it finds nothing more, so that redacting again changes nothing.
    fn apply<'a>(
        &self,
        text: &'a str,
        seen: &mut SeenSecrets,
        mut find: impl FnMut(&mut Round, &str) -> Vec<Span>,
    ) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        for _ in 0..MAX_ROUNDS {
            let mut round = Round { custom: &self.custom, seen, learned: Vec::new() };
            let mut spans = find(&mut round, &text);
            spans.retain(|span| !span.is_empty() && &text[span.clone()] != MARK);
            if spans.is_empty() {
                break;
            }
            round.learned.into_iter().for_each(|secret| seen.add(&secret));
            text = marked(&text, spans).into();
        }
        text
    }
}

fn in_text(round: &mut Round, text: &str, origin: Origin) -> Vec<Span> {
    match json::is_document(text) {
        true => [json::in_text(round, text, origin), round.custom.find(text)].concat(),
        false => round.secrets(text, origin),
    }
}

fn marked(text: &str, spans: Vec<Span>) -> String {
    let (mut marked, mut copied) = (String::with_capacity(text.len()), 0);
    for span in merged(spans) {
        marked.push_str(&text[copied..span.start]);
        marked.push_str(MARK);
        copied = span.end;
    }
    marked + &text[copied..]
}

/// `text` with each of its consecutive `parts` changed. It is copied only if one is.
fn map_parts<'a>(
    text: &'a str,
    parts: impl Iterator<Item = &'a str>,
    mut change: impl FnMut(&'a str) -> Cow<'a, str>,
) -> Cow<'a, str> {
    let (mut changed, mut copied, mut at) = (String::new(), 0, 0);
    for part in parts {
        if let Cow::Owned(new) = change(part) {
            changed.reserve(text.len() - copied);
            changed.push_str(&text[copied..at]);
            changed.push_str(&new);
            copied = at + part.len();
        }
        at += part.len();
    }
    if copied == 0 { text.into() } else { (changed + &text[copied..]).into() }
}
