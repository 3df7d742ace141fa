//! Programs that are handed to an interpreter, as far as their strings. Nothing is run.

use std::iter;

/// Calls that write to a file without opening it first.
const WRITING: &[&str] =
    &["write_text(", "write_bytes(", "writeFile", "appendFile", "File.write", "Bun.write"];

/// The modes in which a file is opened to be written.
const WRITING_MODES: &[&str] = &["w", "wb", "wt", "w+", "a", "ab", "a+", "r+", "x", ">", ">>"];

/// Calls that look for their first argument.
const SEEKING: &[&str] =
    &["replace(", "replaceAll(", "sub(", "index(", "indexOf(", "find(", "count(", "includes("];

/// Triple quotes come before the single ones that they begin with.
const QUOTES: &[&str] = &["'''", "\"\"\"", "`", "'", "\""];

/// A string in a program.
struct Literal<'a> {
    /// All of the program before its opening quote.
    before: &'a str,
    text: &'a str,
    /// All of the program after its closing quote.
    after: &'a str,
}

/// Whether it writes to a file, and not just to its output.
pub(super) fn writes_a_file(program: &str) -> bool {
    let is_mode = |it: Literal<'_>| {
        let line = it.before.rsplit('\n').next().unwrap_or_default();
        WRITING_MODES.contains(&it.text) && line.contains("open")
    };
    WRITING.iter().any(|call| program.contains(call)) || literals(program).any(is_mode)
}

/// The lines that it looks for or replaces, which the file therefore had.
pub(super) fn sought(program: &str) -> String {
    let replaces = program.contains("replace");
    let (mut lines, mut is_replacement) = (String::new(), false);
    for literal in literals(program).filter(|it| !is_file_name(it.text)) {
        // A helper or a table takes the old text and the new one as a pair.
        let is_paired = replaces && !is_replacement && literal.is_before_another();
        if is_paired || literal.is_sought_in(program) {
            lines.extend([literal.text.replace(r"\n", "\n").as_str(), "\n"]);
        }
        is_replacement = is_paired;
    }
    lines
}

pub(super) fn is_file_name(text: &str) -> bool {
    let is_suffix =
        |it: &str| (1..=5).contains(&it.len()) && it.bytes().all(|b| b.is_ascii_lowercase());
    text.rsplit_once('.').is_some_and(|(stem, suffix)| !stem.is_empty() && is_suffix(suffix))
        && text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c))
}

impl Literal<'_> {
    fn is_before_another(&self) -> bool {
        let next = self.after.trim_start().strip_prefix(',').unwrap_or_default();
        next.trim_start().trim_start_matches(['r', 'f', 'b']).starts_with(['\'', '"', '`'])
    }

    /// Whether the program looks for it, as it stands or by the variable that it is given to.
    fn is_sought_in(&self, program: &str) -> bool {
        let is_sought = |before: &str, after: &str| {
            SEEKING.iter().any(|call| before.trim_end().ends_with(call))
                || [" in ", " not in "].iter().any(|test| after.starts_with(test))
        };
        let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
        let before = self.before.trim_end_matches(['r', 'f', 'b']);
        let assigned = before.trim_end().strip_suffix('=').unwrap_or_default().trim_end();
        let name = &assigned[assigned.trim_end_matches(is_in_name).len()..];
        let is_sought_at = |(at, _): (usize, &str)| {
            let (before, after) = (&program[..at], &program[at + name.len()..]);
            !before.ends_with(is_in_name)
                && !after.starts_with(is_in_name)
                && is_sought(before, after)
        };
        is_sought(before, self.after)
            || name.to_lowercase().starts_with("old")
            || !name.is_empty() && program.match_indices(name).any(is_sought_at)
    }
}

fn literals(program: &str) -> impl Iterator<Item = Literal<'_>> {
    let mut at = 0;
    iter::from_fn(move || {
        loop {
            let start = at + program[at..].find(['\'', '"', '`'])?;
            let quote = *QUOTES.iter().find(|it| program[start..].starts_with(**it))?;
            at = start + quote.len();
            let rest = &program[at..];
            // A quote that its line leaves open is an apostrophe in a comment.
            let reach = if matches!(quote, "'" | "\"") { rest.lines().next()? } else { rest };
            let is_bare =
                |&end: &usize| (end - reach[..end].trim_end_matches('\\').len()).is_multiple_of(2);
            if let Some(end) = reach.match_indices(quote).map(|(end, _)| end).find(is_bare) {
                at += end + quote.len();
                let (before, after) = (&program[..start], &program[at..]);
                return Some(Literal { before, text: &rest[..end], after });
            }
        }
    })
}
