//! How a memory is classed: its kind, scope, audience, origin and importance.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ParseError, named_enum};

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
        /// Something to do. Tasks are stored and searched like memories, but listed apart.
        Task = "task",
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
    /// Whose words a memory is. Only the user's and the repository's are briefed as standing rules.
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
        /// A teammate typed it, and the user has not accepted it.
        Teammate = "teammate",
        /// It is a file under `.keepwell/memory/`, which is read as it is and never stored.
        Repository = "repository",
    }
}

/// How much a memory matters, from 1 to 10.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "u8")]
#[schemars(inline, extend("minimum" = 1, "maximum" = 10))]
pub struct Importance(u8);

impl Importance {
    /// The nearest importance to `value`.
    pub fn nearest(value: f64) -> Self {
        Self((value.round() as u8).clamp(1, 10))
    }

    /// The number.
    pub fn get(self) -> u8 {
        self.0
    }

    fn refusal(given: &str) -> ParseError {
        ParseError::new("importance", given, "a whole number from 1 to 10")
    }
}

impl Default for Importance {
    fn default() -> Self {
        Self(5)
    }
}

impl TryFrom<u8> for Importance {
    type Error = ParseError;

    fn try_from(value: u8) -> Result<Self, ParseError> {
        (1..=10)
            .contains(&value)
            .then_some(Self(value))
            .ok_or_else(|| Self::refusal(&value.to_string()))
    }
}

impl FromStr for Importance {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        text.trim().parse::<u8>().map_err(|_| Self::refusal(text))?.try_into()
    }
}

impl fmt::Display for Importance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
