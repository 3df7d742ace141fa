//! How far an editor's ids are unique, and what tells apart the sessions that share one.
//!
//! That is always something in the session itself and never the machine, so a session keeps its id
//! when its files are copied or Keepwell is installed anew.

use keepwell_model::{Redactor, Role, Time, Transcript};

/// An id with this many hexadecimal digits in a row is taken to be random, dashes aside.
const RANDOM_DIGITS: usize = 16;

/// Where an id names only one session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IdScope {
    /// Anywhere: it is random, or a time to the millisecond.
    Everywhere,
    /// Among the subagents of one session.
    Parent,
    /// In one store of the editor's: it is a counter, so every machine has the same ones.
    Store,
    /// In most places: it is a time to the second, or a few random words.
    Mostly,
}

/// What tells a session from others with its id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Beginning {
    /// What every copy of it has in common, until the editor rewrites its first turns.
    pub content: String,
    /// What tells it from the earlier holders of its id in one file, even after such a rewrite.
    pub anchor: String,
}

impl IdScope {
    /// This scope, unless the id is random enough to need none.
    pub(crate) fn unless_random(self, native: &str) -> Self {
        let runs = native.split(|c: char| !c.is_ascii_hexdigit() && c != '-');
        let mut digits = runs.map(|run| run.bytes().filter(|byte| *byte != b'-').count());
        if digits.any(|count| count >= RANDOM_DIGITS) { Self::Everywhere } else { self }
    }

    /// How a session began, given its start. Nothing while that does not tell yet.
    pub fn beginning(self, start: &Transcript, redactor: &Redactor) -> Option<Beginning> {
        let prompt = start.messages.iter().find(|turn| turn.role == Role::User);
        let first = prompt.or(start.messages.first());
        let text = redactor.text(first.map_or("", |turn| turn.text.trim()));
        let second = |at: Option<Time>| at.map_or(0, |at| at.millis() / 1000);
        match self {
            Self::Everywhere => None,
            Self::Parent => {
                let parent = start.header.parent.clone()?;
                Some(Beginning { content: parent.clone(), anchor: parent })
            }
            Self::Store if start.is_blank() => None,
            Self::Store => {
                let at = first.and_then(|turn| turn.at).or(start.header.started);
                let cwd = start.header.cwd.as_deref().unwrap_or_default();
                let anchor = second(start.header.started.or(at)).to_string();
                Some(Beginning { content: format!("{}\n{cwd}\n{text}", second(at)), anchor })
            }
            // Its folder may move and its times may be local, so only its words are the same everywhere.
            Self::Mostly => {
                let has_begun = prompt.is_some()
                    || start.messages.iter().any(|turn| turn.role == Role::Assistant)
                    || !start.requests.is_empty()
                    || !start.skipped.is_empty();
                has_begun.then(|| Beginning { content: text.into(), anchor: String::new() })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_random_ids_stand_alone() {
        for id in ["a3dfd9ed6ffd35bc3", "5f7d2938-c4d7-4108-8959-328285833c03"] {
            assert_eq!(IdScope::Parent.unless_random(id), IdScope::Everywhere, "{id}");
        }
        for id in ["a1b2c3d", "acompact-3fa9c2", "aprompt_suggestion-77e01b", "brisk-otter"] {
            assert_eq!(IdScope::Parent.unless_random(id), IdScope::Parent, "{id}");
        }
    }
}
