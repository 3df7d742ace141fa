//! What is known of a command that is about to run, or of a file that is about to be read or changed.

use std::path::Path;

use keepwell_model::{Kind, Memory, Message, Origin};
use xxhash_rust::xxh3::xxh3_64;

use super::Relevant;
use crate::journal::Journal;
use crate::{Listener, Recall, Result};

/// Programs that do one another's job, so that a rule to use one is about the others too.
const RIVALS: &[&[&str]] = &[
    &["npm", "pnpm", "yarn", "bun"],
    &["pip", "pip3", "uv", "poetry", "pipenv", "conda", "pdm"],
    &["docker", "podman"],
    &["terraform", "tofu"],
    &["mvn", "gradle", "gradlew"],
    &["jest", "vitest", "mocha"],
];

/// Programs that do so many things, or whose names are such common words, that a memory must also
/// name what they are asked to do.
const BROAD: &str = "git gh cargo go make just docker podman kubectl helm npm pnpm yarn bun uv python python3 \
    node deno ruby java dotnet aws gcloud az rm mv cp find grep rg sed awk curl tar kill open test build run";

/// Programs that only look or move about.
const HARMLESS: &str = "ls cd pwd cat echo printf head tail wc sort uniq cut tr tee which true false sleep date \
    diff file stat mkdir touch export set source if then else fi for while do done";

/// Programs that run the one named after them.
const LAUNCHERS: &str = "sudo env time timeout nice exec xargs npx bunx bash sh zsh";

/// File names that mean nothing without their folder.
const NAMELESS: &str = "index main mod lib __init__ page layout route utils types";

/// How much of a command line is read. What follows is mostly a script or a file's content.
const READ_BYTES: usize = 1_000;

/// How many of a line's commands, and of a call's files, are looked up.
const MAX_LOOKED_UP: usize = 4;

/// One command of a line.
#[derive(Debug, PartialEq)]
struct Invocation<'a> {
    program: &'a str,
    /// Its first arguments: usually what it is asked to do.
    arguments: Vec<&'a str>,
}

impl Recall<'_> {
    pub(super) fn about_command(&self, listener: &Listener, line: &str) -> Result<Vec<Relevant>> {
        let mut relevant = Vec::new();
        for invocation in invocations(line) {
            let words =
                [&[invocation.program][..], &invocation.arguments, invocation.rivals()].concat();
            let mut memories = self.lasting_memories(listener, &words.join(" "))?;
            memories.retain(|memory| invocation.is_subject_of(&memory.note.text));
            let why = format!("about the command {}", invocation.program);
            relevant
                .extend(memories.into_iter().map(|memory| Relevant::memory(memory, why.clone())));
        }
        Ok(relevant)
    }

    pub(super) fn about_files(&self, listener: &Listener, call: &Message) -> Result<Vec<Relevant>> {
        let (place, mut relevant) = (&listener.place, Vec::new());
        for touch in call.touches().iter().take(MAX_LOOKED_UP) {
            let path = place.folder.join(&touch.path);
            let path = dunce::canonicalize(&path).unwrap_or(path);
            let Ok(inside) = path.strip_prefix(&place.top) else { continue };
            let (file, name) = (inside.to_string_lossy().replace('\\', "/"), inside.file_name());
            relevant.extend(self.findings_about_file(listener, &file, touch.changed)?);
            if !touch.changed {
                continue;
            }
            let mut memories =
                self.lasting_memories(listener, &name.unwrap_or_default().to_string_lossy())?;
            memories.retain(|memory| {
                memory.note.files.contains(&file) || names_file(&memory.note.text, inside)
            });
            relevant.extend(
                memories
                    .into_iter()
                    .map(|memory| Relevant::memory(memory, format!("about the file {file}"))),
            );
        }
        Ok(relevant)
    }

    /// The correction about a file, and if this agent meets it for the first time and its prompt
    /// brought no finding, the one that the file makes relevant.
    fn findings_about_file(
        &self,
        listener: &Listener,
        file: &str,
        is_changed: bool,
    ) -> Result<Vec<Relevant>> {
        let mut journal = Journal::open(self.home, listener.session.as_ref());
        let reader = listener.subagent.as_deref().unwrap_or_default();
        let is_first =
            journal.claim(&format!("file {:x} {reader}", xxh3_64(file.as_bytes())), "").is_none();
        let topic = is_first.then(|| journal.open_topic(listener)).flatten();
        drop(journal);
        let correction = (is_first || is_changed).then(|| self.correction_of_file(listener, file));
        let mut relevant = Vec::from_iter(correction.transpose()?.flatten());
        if let Some(topic) = topic {
            relevant.extend(self.findings_on_file(listener, &topic, file)?);
        }
        Ok(relevant)
    }

    /// Proposals that say how things are rather than what happened: the user's first, then the
    /// repository's, then traps.
    fn lasting_memories(&self, listener: &Listener, words: &str) -> Result<Vec<Memory>> {
        let mut memories = self.proposed_memories(listener.query(words))?;
        memories.retain(|memory| {
            !matches!(memory.note.kind, Kind::Handoff | Kind::History | Kind::Task)
        });
        memories.sort_by_key(|Memory { note, .. }| {
            (
                note.origin != Origin::User,
                note.origin != Origin::Repository,
                note.kind != Kind::Gotcha,
            )
        });
        Ok(memories)
    }
}

impl Invocation<'_> {
    fn rivals(&self) -> &'static [&'static str] {
        RIVALS.iter().copied().find(|family| family.contains(&self.program)).unwrap_or_default()
    }

    fn is_subject_of(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        let words: Vec<_> = words(&text).map(file_name).collect();
        let has = |word: &str| words.contains(&&*word.to_lowercase());
        let is_preferred = |program: &str| {
            words
                .windows(2)
                .any(|pair| pair[1] == program && is_in("use uses using prefer with", pair[0]))
        };
        let mut others = self.rivals().iter().filter(|rival| **rival != self.program);
        let is_particular =
            self.arguments.iter().any(|argument| has(argument.trim_start_matches('-')));
        if has(self.program) {
            // "Use pnpm, not npm" is nothing that someone who runs pnpm needs to hear.
            let is_obeyed = is_preferred(self.program) && others.clone().any(|rival| has(rival));
            let is_general = !is_in(BROAD, self.program)
                || others.any(|rival| has(rival))
                || forbids(&words, self.program);
            is_particular || (is_general && !is_obeyed)
        } else {
            others.any(|rival| is_preferred(rival))
        }
    }
}

/// Whether a text rules out `program` as a whole, as in "never use npm here".
fn forbids(words: &[&str], program: &str) -> bool {
    words.iter().enumerate().filter(|(_, word)| **word == program).any(|(at, _)| {
        words[at.saturating_sub(2)..at].iter().any(|word| is_in("never not no don't avoid", word))
            && words.get(at + 1).is_none_or(|next| is_in("here in or for", next))
    })
}

fn invocations(line: &str) -> Vec<Invocation<'_>> {
    let line = &line[..line.floor_char_boundary(READ_BYTES)];
    let line = line.split_once("<<").map_or(line, |(before_document, _)| before_document);
    let invocation = |command| {
        let is_prelude = |word: &&str| {
            word.contains('=')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                || is_in(LAUNCHERS, word)
        };
        let mut words = str::split_whitespace(command)
            .map(|word| word.trim_matches(['"', '\'']))
            .skip_while(is_prelude);
        let program = file_name(words.next()?);
        let arguments = words.map(file_name).filter(|word| word.len() > 2 && *word != "run");
        (!program.is_empty() && !is_in(HARMLESS, program))
            .then(|| Invocation { program, arguments: arguments.take(2).collect() })
    };
    line.split([';', '&', '|', '\n', '(', ')']).filter_map(invocation).take(MAX_LOOKED_UP).collect()
}

/// Whether a text has the path, or as much of its end as tells it from others.
fn names_file(text: &str, path: &Path) -> bool {
    let is_nameless = path.file_stem().is_some_and(|stem| is_in(NAMELESS, &stem.to_string_lossy()));
    let needs_folder = is_nameless && path.components().count() > 1;
    words(text).any(|word| {
        path.ends_with(word.trim_start_matches("./")) && (word.contains('/') || !needs_folder)
    })
}

/// The words of a text, with paths and names like `db:reset` left whole.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split(|c: char| {
        !(c.is_ascii_alphanumeric()
            || "-_./:'".contains(c)
            || (c.is_alphabetic() && c < '\u{2e80}'))
    });
    let trimmed = pieces
        .map(|word| word.trim_start_matches(['-', '\'']).trim_end_matches(['.', ':', '\'', '/']));
    trimmed.map(|word| word.strip_suffix("'s").unwrap_or(word)).filter(|word| !word.is_empty())
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_memory_applies_to_the_commands_that_it_is_about() {
        for (text, line, applies) in [
            ("Use pnpm.", "npm install", true),
            ("Use pnpm, not npm.", "cd web && CI=1 sudo npm i left-pad", true),
            ("Use pnpm, not npm.", "pnpm install", false),
            ("Never use npm here.", "npm install", true),
            ("Dependencies are managed with uv.", "pip install scipy", true),
            ("Reset the database with pnpm db:reset.", "pnpm run db:reset", true),
            ("Reset the database with pnpm db:reset.", "pnpm test", false),
            ("Never `git push --force` to main.", "git push -f origin main", true),
            ("Never `git push --force` to main.", "git status", false),
            ("scripts/deploy.sh needs the VPN.", "bash ./scripts/deploy.sh", true),
            ("pytest needs docker compose up first.", "pytest -x", true),
            ("Make sure that prices are in cents.", "make lint", false),
            ("The cat photo is in assets.", "cat README.md | head", false),
        ] {
            let found = invocations(line).iter().any(|invocation| invocation.is_subject_of(text));
            assert_eq!(found, applies, "{text} | {line}");
        }
    }

    #[test]
    fn a_file_is_known_by_the_end_of_its_path() {
        for (text, path, named) in [
            ("`pay.ts` rounds down.", "src/pay.ts", true),
            ("See src/pay.ts.", "src/pay.ts", true),
            ("lib/pay.ts rounds down.", "src/pay.ts", false),
            ("repay.ts rounds down.", "src/pay.ts", false),
            ("Export it from index.ts.", "src/cart/index.ts", false),
            ("cart/index.ts is generated.", "src/cart/index.ts", true),
        ] {
            assert_eq!(names_file(text, Path::new(path)), named, "{text}");
        }
    }
}
