//! Names that people spell in several ways and mean as one.

use std::fmt;
use std::str::FromStr;

use crate::{ParseError, limits, stored_as_text};

/// A name under which a memory is updated rather than repeated. `Site Roadmap` is `site-roadmap`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(String);

impl Key {
    /// The key as it is written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A key that is spelt in the source code, already folded.
    pub(crate) fn known(key: &'static str) -> Self {
        Self(key.to_owned())
    }

    fn fold(what: &'static str, text: &str) -> Result<Self, ParseError> {
        // Only separators are folded, so that `C#` and `C++` stay two keys.
        let separator = |c: char| c.is_whitespace() || c.is_control() || matches!(c, '-' | '_');
        let words: Vec<_> = text.split(separator).filter(|word| !word.is_empty()).collect();
        let key = words.join("-").to_lowercase();
        if key.is_empty() || key.len().max(text.len()) > limits::KEY_BYTES {
            let expected = format!("a name of 1 to {} bytes", limits::KEY_BYTES);
            return Err(ParseError::new(what, text, expected));
        }
        Ok(Self(key))
    }
}

impl FromStr for Key {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::fold("key", text)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

stored_as_text!(Key);

/// The name of an entity. It is shown as it was typed, and compared as a [`Key`].
#[derive(Debug, Clone)]
pub struct Name {
    shown: String,
    key: Key,
}

impl Name {
    /// The name as it was typed.
    pub fn as_str(&self) -> &str {
        &self.shown
    }

    /// What all its spellings have in common.
    pub fn key(&self) -> &Key {
        &self.key
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Name {}

impl FromStr for Name {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let key = Key::fold("name", text)?;
        let blank = |c: char| c.is_whitespace() || c.is_control();
        let words: Vec<_> = text.split(blank).filter(|word| !word.is_empty()).collect();
        Ok(Self { shown: words.join(" "), key })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.shown)
    }
}

stored_as_text!(Name);

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str) -> String {
        text.parse::<Key>().unwrap().to_string()
    }

    #[test]
    fn keys_differ_by_their_words_alone() {
        assert_eq!(key(" Site  Roadmap"), "site-roadmap");
        assert_eq!(key("site_roadmap"), "site-roadmap");
        assert_ne!(key("C#"), key("C++"));
        assert!(" - ".parse::<Key>().is_err());
    }

    #[test]
    fn a_name_keeps_its_spelling() {
        let name = |text: &str| text.parse::<Name>().unwrap();
        assert_eq!(name(" Order\nService").as_str(), "Order Service");
        assert_eq!(name("Order Service"), name("order_service"));
        assert_ne!(name("postgres-14"), name("postgres-16"));
    }
}
