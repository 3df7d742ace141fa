//! Knowing a failure by the lines that tell it from others.
//!
//! Most lines that say "error" are a runner's summary, the same for every failure. A line tells
//! only if something is left of it without the words of failing, the numbers and the command.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use keepwell_model::text::one_line;
use serde::{Deserialize, Serialize};

use crate::words::{Space, file_names, hash, is_in};

/// What a line that reports a fault has in it.
const SIGNS: &[&str] = &[
    "error",
    "err!",
    "exception",
    "fatal",
    "panic",
    "fail",
    "cannot",
    "can't",
    "could not",
    "couldn't",
    "unable to",
    "not found",
    "no such",
    "denied",
    "refused",
    "not permitted",
    "undefined",
    "unknown",
    "unrecognized",
    "invalid",
    "missing",
    "expect",
    "received",
    "assert",
    "timed out",
    "conflict",
    "rejected",
    "×",
    "✗",
    "✖",
    "✘",
];

/// The words of summaries.
const SUMMARY: &str = "error errors err fail fails failed failure failures failing fatal exit exited \
    exiting code status script command process task tasks test tests suite suites file files run ran \
    running with while were was some found in of the a an to at for and or not due previous above see \
    more info information log logs complete completed can be this emitted checks check warning warnings \
    problem problems issue issues pass passed skipped total result build compile could npm elifecycle \
    make recipe target finished ms s expect expected received tobe toequal calls true false applying \
    fixes traceback most recent call last assertion assertionerror aborting output";

/// How much of each end of an output is read.
pub(crate) const MAX_END_BYTES: usize = 8_000;

/// How much of the end of an output may be its summary.
const MAX_SUMMARY_BYTES: usize = 1_500;

const MAX_LINE_BYTES: usize = 600;

/// How many telling lines are kept.
const MAX_LINES: usize = 12;

static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let finder = AhoCorasick::builder().ascii_case_insensitive(true).build(SIGNS);
    finder.expect("a few short literals always build")
});

/// What went wrong when a command ran.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// The first telling line.
    pub line: String,
    /// For each telling line, a hash of its words, and one of those outside paths.
    lines: Vec<(u32, u32)>,
    /// A hash of the first file that the output names.
    file: Option<u32>,
}

impl Failure {
    /// The failure in what `command` printed, if any line tells of one.
    pub fn of(command: &str, output: &str) -> Option<Self> {
        let command = command[..command.floor_char_boundary(200)].to_lowercase();
        let asked: Vec<_> = letters(&command).collect();
        let reports: Vec<_> = lines(output).filter(|line| reports(line)).collect();
        // Code under test logs errors of its own, so a runner's verdicts come first if there are any.
        let names_test =
            |line: &str| ["(fail)", "--- FAIL", "FAILED "].iter().any(|it| line.contains(it));
        let has_failed_tests = reports.iter().any(|line| names_test(line));
        // Beside a test's name, only what cannot be found or was expected tells more.
        let is_about_test = |line: &str| {
            names_test(line)
                || (has_failed_tests
                    && ["xpect", "ssert", "annot find"].iter().any(|it| line.contains(it)))
        };
        let tiers: [&dyn Fn(&str) -> bool; 3] = [&is_about_test, &is_verdict, &|_| true];
        tiers.into_iter().find_map(|is_in_tier| {
            let tier = reports.iter().filter(|line| is_in_tier(line));
            let mut telling = tier.filter_map(|line| Some((line, keys(line, &asked)?))).peekable();
            let line = one_line(telling.peek()?.0, 200);
            let mut lines: Vec<_> = telling.map(|(_, keys)| keys).take(MAX_LINES).collect();
            lines.dedup();
            let named = file_names(&output[..output.floor_char_boundary(MAX_END_BYTES)]).next();
            Some(Self { line, lines, file: named.map(|name| hash(Space::File, name)) })
        })
    }

    /// Whether its first telling line is among the other's, or the other's among its own.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let opens = |a: &Self, b: &Self| a.lines.first().is_some_and(|line| b.lines.contains(line));
        opens(self, other) || opens(other, self)
    }

    /// Whether most of the telling lines of each are the other's too. With `anywhere`, the files
    /// that they name may differ.
    pub(crate) fn is_like(&self, other: &Self, anywhere: bool) -> bool {
        let key = |&(exact, loose): &(u32, u32)| if anywhere { loose } else { exact };
        let is_mostly_in = |a: &Self, b: &Self| {
            let shared =
                a.lines.iter().filter(|line| b.lines.iter().any(|it| key(it) == key(line)));
            shared.count() * 3 >= a.lines.len() * 2
        };
        let has_first = self
            .lines
            .first()
            .is_some_and(|first| other.lines.iter().any(|it| key(it) == key(first)));
        has_first
            && (anywhere || self.file == other.file)
            && is_mostly_in(self, other)
            && is_mostly_in(other, self)
    }
}

/// Whether an output ends with a runner's verdict of failure. A pipe hides a command's status.
pub(crate) fn shows_failure(output: &str) -> bool {
    let end = &output[output.ceil_char_boundary(output.len().saturating_sub(MAX_SUMMARY_BYTES))..];
    let failures = |line: &str| {
        let words = line.split([' ', ',', ';', '.']);
        let counted =
            words.clone().zip(words.skip(1)).filter(|(_, what)| is_in("fail failed failing", what));
        counted.filter_map(|(count, _)| count.parse::<u32>().ok()).max()
    };
    // A count of failures settles it, whatever was logged on the way.
    match end.lines().filter(|line| line.contains("fail")).filter_map(failures).max() {
        Some(count) => count > 0,
        None => lines(end).any(|line| is_verdict(&line)),
    }
}

/// The hashes of a line, if it tells.
fn keys(line: &str, asked: &[&str]) -> Option<(u32, u32)> {
    let lower = line.to_lowercase();
    let is_path = |piece: &&str| {
        !piece.contains(['\'', '"', '`'])
            && (piece.contains('/') || file_names(piece).next().is_some())
    };
    let loose: Vec<_> =
        lower.split_whitespace().filter(|it| !is_path(it)).flat_map(letters).collect();
    let telling = loose.iter().filter(|word| !is_in(SUMMARY, word) && !asked.contains(word));
    // One long word is the name of a test or of an exception.
    (telling.map(|word| 1 + word.len() / 10).sum::<usize>() >= 2).then(|| {
        let exact = Vec::from_iter(letters(&lower)).join(" ");
        (hash(Space::Line, exact), hash(Space::Line, loose.join(" ")))
    })
}

/// Whether a line is a runner's or a compiler's own report, perhaps after the name of its task.
fn is_verdict(line: &str) -> bool {
    const OPENINGS: &[&str] = &[
        "FAIL",
        "--- FAIL",
        "(fail)",
        "error:",
        "error[",
        "ERROR",
        "fatal:",
        "panic:",
        "npm error",
        "×",
        "✗",
        "✖",
    ];
    let after_task = line.split_once(' ').filter(|(task, _)| task.ends_with([':', ']']));
    [line]
        .into_iter()
        .chain(after_task.map(|(_, rest)| rest.trim_start()))
        .any(|line| OPENINGS.iter().any(|opening| line.starts_with(opening)) || is_diagnostic(line))
        || line.contains("): error")
        || line
            .split_once(": ")
            .is_some_and(|(name, _)| name.ends_with("Error") && !name.contains(' '))
}

/// The lines at both ends of an output, without a terminal's colours.
fn lines(output: &str) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
    let head = output.floor_char_boundary(MAX_END_BYTES);
    let tail = output.ceil_char_boundary(output.len().saturating_sub(MAX_END_BYTES));
    let ends = if tail <= head { [output, ""] } else { [&output[..head], &output[tail..]] };
    ends.into_iter().flat_map(str::lines).map(|line| {
        let line = line[..line.floor_char_boundary(MAX_LINE_BYTES)].trim();
        let line = line.strip_prefix("Output: ").unwrap_or(line);
        match line.split_once('\x1b') {
            None => line.into(),
            Some((plain, rest)) => {
                let after_code = |it| str::split_once(it, char::is_alphabetic).map(|split| split.1);
                String::from_iter(
                    [plain].into_iter().chain(rest.split('\x1b').filter_map(after_code)),
                )
                .into()
            }
        }
    })
}

fn reports(line: &str) -> bool {
    // Runners list what passed, and quote the code around what did not.
    const NOT_FAULTS: &[&str] = &[
        "(pass)",
        "✓",
        "ok ",
        "--- PASS",
        "=== ",
        "PASS",
        "$ ",
        "> ",
        "Command: ",
        "raise ",
        "throw ",
        "File \"",
        "at ",
        "+",
        "warn",
        "Warn",
    ];
    let is_listing = || {
        let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ');
        after_number.starts_with(['|', '│'])
    };
    (FINDER.is_match(line) || is_verdict(line))
        && !NOT_FAULTS.iter().any(|start| line.starts_with(start))
        && !line.contains("(pass)")
        && !is_listing()
}

/// Whether a line opens as compilers' do: `src/pay.go:12:3: …`.
fn is_diagnostic(line: &str) -> bool {
    let Some((place, _)) = line.split_once(": ") else { return false };
    let mut parts = place.rsplit(':');
    parts.by_ref().take(2).filter(|part| part.parse::<u32>().is_ok()).count() == 2
        && parts.next().is_some_and(|file| file.contains('.') && !file.contains(' '))
}

/// The words of a line, without what differs from run to run: line numbers, ports, times and hashes.
fn letters(line: &str) -> impl Iterator<Item = &str> {
    let varies = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_digit())
            || (word.len() > 6 && word.bytes().filter(u8::is_ascii_digit).count() > 2)
    };
    line.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(move |it| !it.is_empty() && !varies(it))
}
