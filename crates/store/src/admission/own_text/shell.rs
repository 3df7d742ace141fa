//! Finding Keepwell in a shell command, and the words that the command gives it to save.

use std::mem;
use std::ops::Range;

use super::references::BARE;

/// The commands that print what the store holds.
const SERVING: &[&str] = &[
    "blame", "context", "export", "findings", "forget", "graph", "memory", "prune", "reflect",
    "remember", "search", "sessions", "show", "sql", "task", "timeline",
];

/// The commands whose arguments are saved, after the words given here.
const SAVING: &[&[&str]] =
    &[&["remember"], &["task", "add"], &["memory", "edit", ID], &["task", "update", ID]];

/// Stands for any one word in those.
const ID: &str = "ID";

/// The commands whose lines can be told from those of other programs.
const RECOGNISABLE: &[&[&str]] =
    &[&["remember"], &["forget"], &["task"], &["search"], &["context"], &["memory", "list"]];

/// The flags whose values are nobody's words.
const PLAIN_FLAGS: &[&str] = &[
    "--agent",
    "--audience",
    "--expect",
    "--expires",
    "--home",
    "--importance",
    "--kind",
    "--priority",
    "--project",
    "--replaces",
    "--scope",
    "--status",
];

/// The words that may stand before the program that is run.
const PREFIXES: &[&str] = &[
    "!", "{", "command", "do", "else", "env", "exec", "if", "nohup", "npx", "then", "time",
    "timeout", "uvx", "xargs",
];

const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "fish", "pwsh", "powershell"];

/// How deep commands are looked for within commands.
const MAX_DEPTH: usize = 8;

/// How much of a call's output is Keepwell's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Share {
    /// The lines that look like it. The rest is from other programs.
    Lines,
    /// All of it, as far as can be told.
    Whole,
}

/// If a script has Keepwell serve or save anything: its share of the output, and the script with a
/// reference for each word that is saved.
pub(super) fn examine(script: &str) -> Option<(Share, String)> {
    examine_within(script, 0)
}

fn examine_within(script: &str, depth: usize) -> Option<(Share, String)> {
    if depth > MAX_DEPTH || !script.contains("keepwell") {
        return None;
    }
    let mut scanner = Scanner { script, at: 0, commands: Vec::new() };
    scanner.list(0);
    let commands = scanner.commands;
    let (mut share, mut has_others, mut edits) = (None, false, Vec::new());
    for (at, command) in commands.iter().enumerate() {
        let [program, arguments @ ..] = command.run() else { continue };
        let inner = SHELLS.contains(&program.program()).then(|| arguments.last()).flatten();
        if let Some(inner) = inner
            && let Some((its, rewritten)) = examine_within(&inner.value, depth + 1)
        {
            share = share.max(Some(if command.is_piped { Share::Whole } else { its }));
            has_others |= its == Share::Lines;
            if rewritten != inner.value {
                edits.push((inner.span.clone(), quoted(&rewritten)));
            }
        } else if let Some(arguments) = served_by(program, arguments) {
            let is = |names: &&[&str]| {
                arguments.iter().zip(*names).all(|(a, b)| a.value == *b || *b == ID)
            };
            let is_reshaped =
                command.is_piped || command.words.iter().any(|it| it.value == "--json");
            let is_plain = RECOGNISABLE.iter().any(is) && !is_reshaped;
            share = share.max(Some(if is_plain { Share::Lines } else { Share::Whole }));
            if let Some(rest) =
                SAVING.iter().copied().find(is).and_then(|it| arguments.get(it.len()..))
            {
                let saved = saved_by(&commands, at, rest);
                edits.extend(saved.into_iter().map(|span| (span, quoted(BARE))));
            }
        } else {
            has_others |= !command.is_piped && !matches!(program.program(), "cd" | "export");
        }
    }
    let share = share.map(|share| if has_others { share } else { Share::Whole })?;
    edits.sort_by_key(|(span, _)| span.start);
    let (mut rewritten, mut copied) = (String::new(), 0);
    for (span, text) in edits {
        // A quote before a name moves what follows it, which may then begin inside a character.
        if span.start >= copied && script.get(span.clone()).is_some() {
            rewritten.extend([&script[copied..span.start], &text]);
            copied = span.end;
        }
    }
    Some((share, rewritten + &script[copied..]))
}

/// A word that a shell reads as `text`.
pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The words of a script that is one command.
pub(super) fn words(script: &str) -> Vec<String> {
    let mut scanner = Scanner { script, at: 0, commands: Vec::new() };
    scanner.list(0);
    scanner.commands.into_iter().flat_map(|it| it.words).map(|word| word.value).collect()
}

/// The arguments from the command's name on, if this is Keepwell with a command that serves.
fn served_by<'a>(program: &Word, mut arguments: &'a [Word]) -> Option<&'a [Word]> {
    if program.program() != "keepwell" || arguments.iter().any(|it| it.value == "--help") {
        return None;
    }
    while let Some(flag) = arguments.first().filter(|it| it.value.starts_with('-')) {
        arguments = arguments.get(1 + usize::from(PLAIN_FLAGS.contains(&&*flag.value))..)?;
    }
    SERVING.contains(&&*arguments.first()?.value).then_some(arguments)
}

/// Where the words are that the command at `at` saves: among its `arguments`, in the variables that
/// those name, and in what is fed to it.
fn saved_by(commands: &[Command], at: usize, arguments: &[Word]) -> Vec<Range<usize>> {
    let mut spans = commands[at].documents.clone();
    let mut is_plain = false;
    for Word { span, value } in arguments {
        let flag = value.split('=').next().unwrap_or_default();
        let is_flag = value.starts_with('-') && !flag.contains(char::is_whitespace);
        let redirect = value.trim_start_matches(['1', '2', '&']);
        let is_redirect = redirect.starts_with('>') || value == "<";
        if is_flag && flag != value && !PLAIN_FLAGS.contains(&flag) {
            spans.push(span.start + flag.len() + 1..span.end);
        } else if let Some(text) = value.strip_prefix("<<<") {
            spans.extend((!text.is_empty()).then(|| span.start + 3..span.end));
        } else if !(is_plain || is_flag || is_redirect) {
            spans.push(span.clone());
        }
        is_plain = PLAIN_FLAGS.contains(&&**value) || matches!(redirect, ">" | ">>" | "<");
    }
    for assignment in commands[..at].iter().flat_map(|it| &it.words) {
        let Some(name) = assignment.variable() else { continue };
        let names = |it: &Word| {
            [format!("${name}"), format!("${{{name}}}")].iter().any(|name| it.value.contains(name))
        };
        if arguments.iter().any(names) {
            spans.push(assignment.span.start + name.len() + 1..assignment.span.end);
        }
    }
    for feeder in commands[..at].iter().rev().take_while(|it| it.is_piped) {
        spans.extend(feeder.documents.clone());
        if let [program, arguments @ ..] = feeder.run()
            && matches!(program.program(), "echo" | "printf")
        {
            spans.extend(arguments.iter().map(|it| it.span.clone()));
        }
    }
    spans
}

/// A word as it was written, and without its quotes.
struct Word {
    span: Range<usize>,
    value: String,
}

impl Word {
    fn program(&self) -> &str {
        self.value.rsplit(['/', '\\']).next().unwrap_or_default().trim_end_matches(".exe")
    }

    /// The variable that it assigns to.
    fn variable(&self) -> Option<&str> {
        let (name, _) = self.value.split_once('=')?;
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        (is_name && !name.is_empty()).then_some(name)
    }
}

#[derive(Default)]
struct Command {
    words: Vec<Word>,
    /// The bodies of its here-documents.
    documents: Vec<Range<usize>>,
    /// Whether its output goes into a pipe.
    is_piped: bool,
}

impl Command {
    /// The program and its arguments.
    fn run(&self) -> &[Word] {
        let leads = |word: &&Word| {
            word.variable().is_some()
                || PREFIXES.contains(&&*word.value)
                || word.value.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        &self.words[self.words.iter().take_while(leads).count()..]
    }
}

/// Reads as much of a POSIX shell's grammar as it takes to tell words and commands apart.
struct Scanner<'a> {
    script: &'a str,
    at: usize,
    commands: Vec<Command>,
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a str {
        &self.script[self.at..]
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text);
        self.at += if found { text.len() } else { 0 };
        found
    }

    fn next(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|c| self.at += c.len_utf8())
    }

    /// Reads commands to the end, or within `$(` to its `)`.
    fn list(&mut self, depth: usize) {
        let (mut command, mut ends, mut waiting) = (Command::default(), Vec::new(), Vec::new());
        loop {
            if self.eat(" ") || self.eat("\t") || self.eat("\r") || self.eat("\\\n") {
                continue;
            }
            let rest = self.rest();
            if rest.starts_with('#') {
                self.at += rest.find('\n').unwrap_or(rest.len());
            } else if !rest.starts_with("<<<") && (self.eat("<<-") || self.eat("<<")) {
                self.eat(" ");
                ends.push(self.word(depth).value);
            } else if rest.is_empty() || is_operator(rest) {
                let operator = if self.eat("||") { Some(';') } else { self.next() };
                command.is_piped = operator == Some('|');
                if !command.words.is_empty() {
                    waiting.extend(ends.drain(..).map(|end| (self.commands.len(), end)));
                    self.commands.push(mem::take(&mut command));
                }
                match operator {
                    None => return,
                    Some(')') if depth > 0 => return,
                    Some('\n') => waiting.drain(..).for_each(|(at, end)| self.document(at, &end)),
                    Some(_) => {}
                }
            } else {
                command.words.push(self.word(depth));
            }
        }
    }

    /// Reads a here-document of the command at `command`.
    fn document(&mut self, command: usize, end: &str) {
        let start = self.at;
        let mut last = start;
        for line in self.rest().split_inclusive('\n') {
            self.at += line.len();
            if line.trim() == end {
                break;
            }
            last = self.at - usize::from(line.ends_with('\n'));
        }
        self.commands[command].documents.extend((start < last).then_some(start..last));
    }

    fn word(&mut self, depth: usize) -> Word {
        let (start, mut value, mut quote) = (self.at, String::new(), None);
        loop {
            let (from, rest) = (self.at, self.rest());
            let is_end = rest.starts_with([' ', '\t', '\r']) || is_operator(rest);
            if quote.is_none() && is_end && !(rest.starts_with('&') && value.ends_with('>')) {
                break;
            } else if quote != Some('\'') && depth < MAX_DEPTH && self.eat("$(") {
                self.list(depth + 1);
                value += &self.script[from..self.at];
                continue;
            }
            match (self.next(), quote) {
                (None, _) => break,
                (c, _) if c == quote => quote = None,
                (Some(c @ ('"' | '\'')), None) => quote = Some(c),
                (Some('\\'), None | Some('"'))
                    if !self.rest().starts_with(char::is_alphanumeric) =>
                {
                    value.extend(self.next());
                }
                (Some(c), _) => value.push(c),
            }
        }
        Word { span: start..self.at, value }
    }
}

fn is_operator(text: &str) -> bool {
    text.starts_with(['\n', ';', '&', '|', '(', ')']) && !text.starts_with("&>")
}
