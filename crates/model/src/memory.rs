//! Memories: short claims, kept as immutable revisions.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{
    Citation, MemoryId, ParseError, ProjectId, Revision, Time, limits, named_enum, stored_as_text,
};

named_enum! {
    /// What sort of claim a memory makes.
    #[derive(Default)]
    pub enum Kind as "kind" {
        /// How the system is put together.
        Architecture = "architecture",
        /// A choice that was made.
        Decision = "decision",
        /// A way of doing things that recurs.
        Pattern = "pattern",
        /// A rule of the project.
        Convention = "convention",
        /// A trap.
        Gotcha = "gotcha",
        /// Something the project relies on.
        Dependency = "dependency",
        /// How the user likes to work.
        Preference = "preference",
        /// Anything else that is so.
        #[default]
        Fact = "fact",
        /// Steps to follow.
        Procedure = "procedure",
        /// Something that happened.
        History = "history",
        /// Where to find something.
        Resource = "resource",
        /// Something that was tried and failed.
        DeadEnd = "dead-end",
        /// Where work stopped, for whoever takes it up.
        Handoff = "handoff",
    }
}

named_enum! {
    /// Where a memory applies.
    #[derive(Default)]
    pub enum Scope as "scope" {
        /// In its project.
        #[default]
        Project = "project",
        /// Everywhere.
        Global = "global",
        /// In its project, for one named agent.
        Agent = "agent",
        /// In its project, for an hour.
        Working = "working",
    }
}

named_enum! {
    /// Who gets a memory.
    #[derive(Default)]
    pub enum Audience as "audience" {
        /// Everyone who shares the remote.
        #[default]
        Team = "team",
        /// The author's own machines.
        Personal = "personal",
        /// This machine.
        Local = "local",
    }
}

named_enum! {
    /// Whose words a memory is. Only the user's are briefed as standing rules.
    #[derive(Default)]
    pub enum Origin as "origin" {
        /// The user typed it, or accepted it.
        #[default]
        User = "user",
        /// An agent saved it.
        Agent = "agent",
        /// It was extracted from a transcript.
        Captured = "captured",
        /// It came from another tool.
        Imported = "imported",
    }
}

/// A name under which a memory is updated rather than repeated. `Site Roadmap` is `site-roadmap`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Key(String);

impl FromStr for Key {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        // Only separators are folded, so that `C#` and `C++` stay two keys.
        let separator = |c: char| c.is_whitespace() || c.is_control() || matches!(c, '-' | '_');
        let words: Vec<_> = text.split(separator).filter(|word| !word.is_empty()).collect();
        if words.is_empty() || text.len() > limits::KEY_BYTES {
            let expected = format!("a name of 1 to {} bytes", limits::KEY_BYTES);
            return Err(ParseError::new("key", text, expected));
        }
        Ok(Self(words.join("-").to_lowercase()))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

stored_as_text!(Key);

/// What a memory says, and where it applies.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    /// The claim.
    pub text: String,
    /// What sort of claim it is.
    pub kind: Kind,
    /// The name it is updated under.
    pub key: Option<Key>,
    /// Where it applies.
    pub scope: Scope,
    /// Who gets it.
    pub audience: Audience,
    /// Its project, unless it is global.
    pub project: Option<ProjectId>,
    /// The agent that saved it, and in the agent scope the only one that gets it.
    pub agent: Option<String>,
    /// Whose words it is.
    pub origin: Origin,
    /// When it stops being true.
    pub expires: Option<Time>,
    /// The turn it came from.
    pub evidence: Option<Citation>,
    /// The memory that took its place.
    pub replaced_by: Option<MemoryId>,
}

/// A memory as its current revision has it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// The memory.
    pub id: MemoryId,
    /// What it says.
    #[serde(flatten)]
    pub note: Note,
    /// When it was first saved.
    pub created: Time,
    /// The revision.
    pub revision: Revision,
    /// Whether another revision was made without knowledge of this one.
    pub concurrent: bool,
}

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
}
