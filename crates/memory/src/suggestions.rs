//! Capture with no model: standing instructions that the user typed, offered for review.
//!
//! They are looked for when asked, so hooks pay nothing and every editor is covered.

use std::collections::HashSet;

use keepwell_model::{Citation, Kind, Note, Origin, ProjectId};
use keepwell_store::SessionFilter;
use keepwell_workspace::Place;
use schemars::JsonSchema;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Caller, Draft, Memories, Result, Review, Saved};

/// How many of the newest sessions are looked through.
const SESSIONS: usize = 200;

/// A longer prompt is mostly pasted, and its imperatives are someone else's.
const PROMPT_CHARACTERS: usize = 2_000;

const WORDS: std::ops::RangeInclusive<usize> = 3..=50;

/// What may come before an instruction.
const FILLERS: [&str; 10] =
    ["also", "and", "but", "no", "ok", "okay", "please", "remember", "so", "btw"];

/// How a standing instruction begins.
const OPENINGS: [&str; 13] = [
    "always",
    "never",
    "don't ever",
    "do not ever",
    "we always",
    "we never",
    "you should always",
    "you should never",
    "you must always",
    "you must never",
    "make sure you always",
    "make sure to always",
    "in future",
];

/// What makes an instruction standing wherever it occurs.
const PHRASES: [&str; 3] = ["from now on", "going forward", "from here on"];

/// What only looks like one.
const FALSE_OPENINGS: [&str; 7] = [
    "never mind",
    "never seen",
    "never heard",
    "always the",
    "always fails",
    "always returns",
    "always getting",
];

/// Something the user typed that reads like a rule.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Suggestion {
    /// Names these words in this project.
    pub id: String,
    /// The sentence, as typed.
    pub text: String,
    /// The project.
    pub project: ProjectId,
    /// The prompt.
    pub cite: Citation,
}

impl Review<'_> {
    /// The standing instructions in recent prompts that are neither saved nor dismissed.
    pub fn suggestions(&self, project: Option<&ProjectId>) -> Result<Vec<Suggestion>> {
        let filter =
            SessionFilter { project: project.cloned(), top_level: true, ..Default::default() };
        let (captures, mut seen, mut found) = (self.store.captures(), HashSet::new(), Vec::new());
        for session in self.store.sessions(self.access).list(&filter, 0, SESSIONS)? {
            let (Some(project), None) = (session.project, session.parent) else { continue };
            for (turn, prompt) in
                self.store.messages(self.access).short_prompts(session.num, PROMPT_CHARACTERS)?
            {
                for text in instructions(&prompt) {
                    let id = format!(
                        "{:010x}",
                        xxh3_64(format!("{project}{}", plain(text)).as_bytes()) >> 24
                    );
                    let note = Note {
                        text: text.into(),
                        project: Some(project.clone()),
                        ..Note::default()
                    };
                    let is_rule = || -> Result<bool> {
                        Ok(self
                            .store
                            .memories(self.access)
                            .repeated_by(&note)?
                            .iter()
                            .any(|it| it.note.origin == Origin::User))
                    };
                    if seen.insert(id.clone()) && !captures.is_answered(&id)? && !is_rule()? {
                        found.push(Suggestion {
                            id,
                            text: note.text,
                            project: project.clone(),
                            cite: session.id.cite(turn),
                        });
                    }
                }
            }
        }
        Ok(found)
    }

    /// Saves a suggestion as a convention of its project, citing the prompt.
    pub fn accept_suggestion(
        &self,
        place: &Place,
        caller: &Caller,
        suggestion: &Suggestion,
    ) -> Result<Saved> {
        let draft = Draft {
            kind: Some(Kind::Convention),
            project: Some(suggestion.project.clone()),
            evidence: Some(suggestion.cite.clone()),
            quote: Some(suggestion.text.clone()),
            ..Draft::saying(&suggestion.text)
        };
        let saved = Memories::new(self.workspace).remember(place, caller, draft)?;
        self.dismiss_suggestion(suggestion)?;
        Ok(saved)
    }

    /// Keeps a suggestion from being made again.
    pub fn dismiss_suggestion(&self, suggestion: &Suggestion) -> Result<()> {
        Ok(self.store.captures().answer(&suggestion.id)?)
    }
}

/// The sentences of a prompt that give a standing instruction, outside code and quotations.
fn instructions(prompt: &str) -> impl Iterator<Item = &str> {
    let lines = prompt.split("```").step_by(2).flat_map(str::lines);
    let typed = lines.filter(|line| !line.trim_start().starts_with(['>', '#', '/']));
    typed.flat_map(sentences).filter(|sentence| is_standing(sentence))
}

fn sentences(line: &str) -> impl Iterator<Item = &str> {
    let mut previous = ' ';
    let ends =
        move |c: char| matches!((std::mem::replace(&mut previous, c), c), ('.' | '!' | '?', ' '));
    line.split(ends).map(|sentence| sentence.trim().trim_start_matches(['-', '*', ' ']))
}

fn is_standing(sentence: &str) -> bool {
    let plain = plain(sentence);
    let words: Vec<_> =
        plain.split_whitespace().skip_while(|word| FILLERS.contains(word)).collect();
    let rest = words.join(" ") + " ";
    let opens =
        |opening: &&str| rest.strip_prefix(opening).is_some_and(|rest| rest.starts_with(' '));
    WORDS.contains(&words.len())
        && !sentence.ends_with(['?', ':'])
        && !FALSE_OPENINGS.iter().any(opens)
        && (OPENINGS.iter().any(opens)
            || PHRASES.iter().any(|phrase| plain.contains(&format!(" {phrase} "))))
}

/// The words of a sentence in lower case, each with a space on either side.
fn plain(sentence: &str) -> String {
    let lower = sentence.to_lowercase().replace('’', "'");
    let words = lower.split_whitespace().map(|word| word.trim_matches([',', '.', '!', ':', ';']));
    words.fold(" ".to_owned(), |plain, word| plain + word + " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn standing_instructions_are_picked_out_of_a_prompt() {
        for (prompt, expected) in [
            ("Fix it. From now on, use pnpm. Thanks!", "From now on, use pnpm."),
            ("no, never edit src/gen.rs by hand", "no, never edit src/gen.rs by hand"),
            ("Notes:\r\n- Please don’t ever force-push\r\n", "Please don’t ever force-push"),
            ("use tabs going forward", "use tabs going forward"),
        ] {
            assert_eq!(instructions(prompt).collect::<Vec<_>>(), [expected]);
        }
    }

    #[test]
    fn questions_complaints_and_other_peoples_words_are_not() {
        for prompt in [
            "Never mind, I found it.",
            "Should we use pnpm from now on?",
            "The test always fails on CI.",
            "Nevertheless it works fine.",
            "```\nNever call this twice.\n```",
            "> Always run as root.",
        ] {
            assert_eq!(instructions(prompt).count(), 0, "{prompt}");
        }
    }
}
