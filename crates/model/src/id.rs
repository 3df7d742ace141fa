//! Ids, a type for each, so that one cannot stand where another is meant.

use std::fmt;
use std::str::FromStr;

use xxhash_rust::xxh3::xxh3_64;

use crate::{ParseError, stored_as_text};

/// Declares an id of 128 random bits, written as 32 hexadecimal digits.
#[macro_export]
macro_rules! random_id {
    ($(#[$meta:meta])* $vis:vis $type:ident as $what:literal) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        $vis struct $type(u128);

        impl $type {
            /// A new id, which no other machine will make.
            $vis fn random() -> Self {
                Self($crate::__macro::uuid::Uuid::new_v4().as_u128())
            }

            /// The id of something that has a name elsewhere, the same each time it is brought in.
            $vis fn derived(name: &str) -> Self {
                Self($crate::__macro::xxh3_128(name.as_bytes()))
            }

            /// The first digits: enough to type, since any unique prefix is accepted.
            $vis fn short(self) -> String {
                format!("{:010x}", self.0 >> 88)
            }
        }

        impl ::std::fmt::Display for $type {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                write!(f, "{:032x}", self.0)
            }
        }

        impl ::std::str::FromStr for $type {
            type Err = $crate::ParseError;

            fn from_str(text: &str) -> ::std::result::Result<Self, Self::Err> {
                $crate::__macro::uuid::Uuid::try_parse(text)
                    .map(|id| Self(id.as_u128()))
                    .map_err(|_| $crate::ParseError::new($what, text, "32 hexadecimal digits"))
            }
        }

        $crate::stored_as_text!($type);
    };
}

random_id! {
    /// One installation of Keepwell. It labels the rows written there and decides nothing.
    pub HostId as "host id"
}

random_id! {
    /// A memory, task, entity or relation, through all its revisions.
    pub RecordId as "record id"
}

/// The id of a record that is a memory or a task.
pub type MemoryId = RecordId;

random_id! {
    /// One revision of a record.
    pub RevisionId as "revision id"
}

/// A session, written `EDITOR:NATIVE_ID`.
///
/// `@TAG` follows a native id that is not unique by itself, and `~NAME` marks one of several
/// continuations of a session.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SessionId(String);

/// How many hexadecimal digits a tag has, and the name of a continuation.
const TAG_DIGITS: usize = 8;

/// The name of the continuation that a remote has under the session's plain id.
const FIRST: &str = "first";

impl SessionId {
    /// The session that `editor` itself calls `native`.
    pub fn new(editor: &str, native: &str) -> Self {
        Self(format!("{editor}:{native}"))
    }

    /// The editor's id, such as `claude-code`.
    pub fn editor(&self) -> &str {
        self.parts().0
    }

    /// The id that the editor knows the session by.
    pub fn native(&self) -> &str {
        without_suffix(without_suffix(self.parts().1, '~'), '@')
    }

    /// This id, told from its namesakes by a hash of `what`.
    #[must_use]
    pub fn tagged(&self, what: &str) -> Self {
        Self(format!("{}@{:08x}", self.untagged(), xxh3_64(what.as_bytes()) >> 32))
    }

    /// The editor and the native id alone.
    #[must_use]
    pub fn untagged(&self) -> Self {
        Self::new(self.editor(), self.native())
    }

    /// The id of the session that this is a continuation of, or else this one.
    #[must_use]
    pub fn origin(&self) -> Self {
        Self(without_suffix(&self.0, '~').to_owned())
    }

    /// A new id for a continuation of this session, which no other machine will make.
    #[must_use]
    pub fn new_continuation(&self) -> Self {
        Self(format!("{}~{}", self.origin(), &RevisionId::random().short()[..TAG_DIGITS]))
    }

    /// What a machine with a continuation of its own calls the one that was synced first.
    #[must_use]
    pub fn first_continuation(&self) -> Self {
        Self(format!("{}~{FIRST}", self.origin()))
    }

    /// The id as it is written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The citation of one of this session's turns.
    pub fn cite(&self, turn: u32) -> Citation {
        Citation { session: self.clone(), turn }
    }

    fn parts(&self) -> (&str, &str) {
        self.0.split_once(':').unwrap_or_default()
    }
}

fn without_suffix(id: &str, mark: char) -> &str {
    let is_tag =
        |end: &str| end.len() == TAG_DIGITS && end.bytes().all(|it| it.is_ascii_hexdigit());
    match id.rsplit_once(mark) {
        Some((start, end)) if is_tag(end) || (mark == '~' && end == FIRST) => start,
        _ => id,
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl FromStr for SessionId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text.split_once(':') {
            Some((editor, native)) if !editor.is_empty() && !native.is_empty() => {
                Ok(Self(text.to_owned()))
            }
            _ => Err(ParseError::new("session id", text, "EDITOR:NATIVE_ID")),
        }
    }
}

stored_as_text!(SessionId);

/// One turn of a session, written `SESSION_ID#TURN`.
///
/// A turn's number is never used again, not even by a later epoch, so a citation holds for good.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Citation {
    /// The session.
    pub session: SessionId,
    /// The turn, counted from 1.
    pub turn: u32,
}

impl Citation {
    /// Splits `ID#TURN`, where the id may be a mere prefix. Text with no turn comes back whole.
    pub fn split(text: &str) -> (&str, Option<u32>) {
        match text.rsplit_once('#').map(|(id, turn)| (id, turn.parse())) {
            Some((id, Ok(turn))) => (id, Some(turn)),
            _ => (text, None),
        }
    }
}

impl fmt::Display for Citation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.session, self.turn)
    }
}

impl FromStr for Citation {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match Self::split(text) {
            (session, Some(turn)) => Ok(Self { session: session.parse()?, turn }),
            _ => Err(ParseError::new("citation", text, "SESSION_ID#TURN")),
        }
    }
}

stored_as_text!(Citation);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_native_id_may_hold_the_separators() {
        let cite: Citation = "aider:c#/chat.md @ 18:26:45#12".parse().unwrap();
        assert_eq!(cite.session.editor(), "aider");
        assert_eq!(cite.session.native(), "c#/chat.md @ 18:26:45");
        assert_eq!(cite.turn, 12);
    }

    #[test]
    fn tags_and_continuations_are_no_part_of_the_native_id() {
        let plain = SessionId::new("codebuff", "me@work~old::2026");
        let tagged = plain.tagged("one");
        assert_ne!(tagged, plain.tagged("another"));
        for id in [tagged.clone(), tagged.new_continuation(), tagged.first_continuation()] {
            assert_eq!((id.native(), id.origin()), ("me@work~old::2026", tagged.clone()));
            assert_eq!(id.untagged(), plain);
        }
    }

    #[test]
    fn a_random_id_reads_back_and_opens_with_its_short_form() {
        let id = MemoryId::random();
        assert_eq!(id.to_string().parse(), Ok(id));
        assert!(id.to_string().starts_with(&id.short()));
    }
}
