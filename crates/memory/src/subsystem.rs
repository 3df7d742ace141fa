//! Guessing the part of a project that a memory concerns.

use std::path::Path;

use keepwell_model::Note;

use crate::links::Similar;

/// Folders and files that projects have whatever they are about.
const SCAFFOLDING: &[&str] = &[
    "src", "lib", "libs", "app", "apps", "pkg", "packages", "crates", "internal", "cmd",
    "services", "modules", "main", "java", "index", "mod",
];

/// The concerns that most projects have, and words that give each away.
const CONCERNS: &[(&str, &str)] = &[
    ("auth", "auth authentication login oauth jwt sso password permission"),
    ("database", "database db postgres postgresql mysql sqlite mongodb sql schema migration"),
    ("testing", "test jest vitest pytest playwright fixture mock coverage flaky"),
    (
        "deploy",
        "deploy deployment release rollback production staging kubernetes terraform helm docker",
    ),
    ("ci", "ci pipeline jenkins workflow"),
    ("build", "build bundler webpack vite compile npm pnpm yarn cargo lockfile"),
    ("api", "api endpoint graphql grpc webhook"),
    ("ui", "ui frontend css react vue svelte component"),
    ("git", "git branch commit rebase merge pr"),
    ("observability", "log logging metric monitoring tracing alert"),
    ("style", "indent indentation lint linter formatter naming"),
];

/// By the first of its files, else by its words, else by the closest memory that has one.
pub(crate) fn infer(note: &Note, similar: &[Similar]) -> Option<String> {
    let by_neighbour = || {
        similar
            .iter()
            .filter(|it| it.memory.note.project == note.project)
            .find_map(|it| it.memory.note.subsystem.clone())
    };
    note.files
        .iter()
        .find_map(|file| by_path(file))
        .or_else(|| by_words(&note.text))
        .or_else(by_neighbour)
}

fn by_path(file: &str) -> Option<String> {
    let path = Path::new(file).with_extension("");
    let nested = path.is_relative() && path.iter().count() > 1;
    let mut parts = path
        .iter()
        .filter_map(|part| part.to_str())
        .map(|part| part.trim_matches('.').to_lowercase());
    parts.find(|part| nested && !part.is_empty() && !SCAFFOLDING.contains(&part.as_str()))
}

fn by_words(text: &str) -> Option<String> {
    let text = text.to_lowercase();
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).collect();
    let is_said =
        |sign: &&str| words.iter().any(|word| word == sign || word.strip_suffix('s') == Some(sign));
    let scores =
        CONCERNS.iter().rev().map(|(name, signs)| (signs.split(' ').filter(is_said).count(), name));
    scores
        .filter(|(score, _)| *score > 0)
        .max_by_key(|(score, _)| *score)
        .map(|(_, name)| (*name).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_says_more_than_words() {
        let infer = |text: &str, files: &[&str]| {
            infer(
                &Note {
                    text: text.into(),
                    files: files.iter().map(|&it| it.into()).collect(),
                    ..Note::default()
                },
                &[],
            )
        };
        assert_eq!(infer("tests are flaky", &["packages/billing/src/pay.ts"]).unwrap(), "billing");
        assert_eq!(infer("Tests are flaky", &["README.md"]).unwrap(), "testing");
        assert_eq!(infer("Ann is away", &[]), None);
    }
}
