//! Reading a command line well enough to tell what it runs. Nothing is expanded.

use keepwell_model::CommandField;
use serde_json::Value;

use crate::words::{file_name, is_in};

/// Programs that only look, filter or move about.
const LOOKING: &str = "ls cd pwd cat echo printf head tail wc sort uniq cut tr tee which true false sleep \
    date diff file stat grep egrep rg find fd tree nl awk jq less du ps lsof test type command set \
    if then else fi for while do done pushd popd";

/// What `git` and `gh` are asked when they only look.
const LOOKING_VERBS: &str = "status diff log show blame grep ls-files ls-tree rev-parse rev-list \
    merge-base cat-file view list checks watch";

/// Programs that run the one named after them.
const LAUNCHERS: &str = "sudo env time timeout nice exec xargs npx bunx";

/// How much of a line is read. What follows is mostly a script or a file's content.
const MAX_READ_BYTES: usize = 1_000;

/// One command of a line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invocation<'a> {
    /// The program without its folder, then its arguments. Variables, launchers, redirections and
    /// the `run` of `npm run` are left out.
    pub words: Vec<&'a str>,
}

impl<'a> Invocation<'a> {
    /// The program.
    pub fn program(&self) -> &'a str {
        self.words[0]
    }

    /// Its arguments that are not options.
    pub fn operands(&self) -> impl Iterator<Item = &'a str> {
        self.words[1..].iter().copied().filter(|word| !word.starts_with('-'))
    }

    /// Whether it only looks.
    pub fn looks(&self) -> bool {
        match self.program() {
            "sed" => !self.words.iter().any(|word| word.starts_with("-i")),
            "git" | "gh" => self.operands().take(2).any(|verb| is_in(LOOKING_VERBS, verb)),
            program => is_in(LOOKING, program) || self.words.contains(&"--version"),
        }
    }

    pub(crate) fn is(&self, program: &str, verbs: &str) -> bool {
        // A proxy, or an option such as `-C`, may come before or between them.
        let mut rest = self.words.iter().take(4).skip_while(|word| **word != program);
        rest.any(|word| is_in(verbs, word))
    }

    pub(crate) fn runs_tests(&self) -> bool {
        let is_test = |word: &&str| {
            word.starts_with("test") && !word.contains(['/', '.'])
                || is_in("pytest jest vitest mocha rspec phpunit nextest ctest tox", word)
        };
        !is_in("git gh mkdir rm mv cp", self.program()) && self.words.iter().take(3).any(is_test)
    }
}

/// The command line among a tool's arguments, if the tool is a shell.
pub fn command_line(arguments: &Value) -> Option<String> {
    let line = CommandField::find(arguments)?;
    // Some editors have one tool for files, whose `command` says what it does.
    let is_for_files = arguments.get("path").is_some() || line.contains("*** Begin Patch");
    (!is_for_files).then_some(line)
}

/// The commands of a line that do more than look.
pub fn actions(line: &str) -> Vec<Invocation<'_>> {
    let line = &line[..line.floor_char_boundary(MAX_READ_BYTES)];
    let line = line.split_once("<<").map_or(line, |(before_document, _)| before_document);
    let commands = split_unquoted(line, |c| ";&|\n()".contains(c));
    commands.filter_map(invocation).filter(|invocation| !invocation.looks()).collect()
}

fn invocation(command: &str) -> Option<Invocation<'_>> {
    let is_prelude = |word: &&str| {
        word.contains('=')
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            || is_in(LAUNCHERS, word)
    };
    let is_redirection = |word: &str| word.trim_start_matches(['1', '2']).starts_with(['>', '<']);
    let mut words = split_unquoted(command, char::is_whitespace)
        .take_while(|word| !is_redirection(word) && !word.starts_with('#'))
        .map(|word| word.trim_matches(['"', '\'', '\\']))
        .filter(|word| !word.is_empty())
        .skip_while(is_prelude);
    let program = Some(file_name(words.next()?)).filter(|name| !name.is_empty())?;
    Some(Invocation {
        words: [program].into_iter().chain(words.filter(|it| *it != "run")).collect(),
    })
}

fn split_unquoted(text: &str, is_gap: impl Fn(char) -> bool) -> impl Iterator<Item = &str> {
    let (mut quote, mut escaped) = (None, false);
    text.split(move |c: char| {
        if std::mem::replace(&mut escaped, false) {
            return false;
        }
        match (quote, c) {
            (None | Some('"'), '\\') => escaped = true,
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, _) => return is_gap(c),
            _ => {}
        }
        false
    })
}
