//! Finds secrets in JSON source without parsing it.
//!
//! Spans never leave a string or cut an escape, so the source stays valid. No string holds a line
//! break, so any line can be read by itself, and damage to one does not spread to the next.

use memchr::{memchr, memchr2_iter, memrchr};
use serde::de::IgnoredAny;

use super::assignments::Sort;
use super::{Redactor, Span, blocks, clues, merged, run, run_back};

/// How many times JSON is looked for in a string of JSON. Below that it is read as plain text.
const DEPTH: usize = 6;

/// Whether `text` is wholly JSON, and of a kind that can hold strings.
pub(super) fn is_document(text: &str) -> bool {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    text.trim_ascii_start().starts_with(['{', '[', '"']) && values.all(|value| value.is_ok())
}

/// The secrets in `source`, which lies in `depth` strings of other JSON.
pub(super) fn secrets(redactor: &Redactor, source: &str, depth: usize) -> Vec<Span> {
    let mut search = Search { redactor, source, depth, spans: Vec::new() };
    let mut at = 0;
    while let Some(suspect) = search.suspect(source, at) {
        let line = memrchr(b'\n', &source.as_bytes()[at..suspect]).map_or(at, |end| at + end + 1);
        at = search.line(line);
    }
    search.spans
}

struct Search<'a> {
    redactor: &'a Redactor,
    source: &'a str,
    depth: usize,
    spans: Vec<Span>,
}

impl Search<'_> {
    /// Nothing is known of a user's patterns, so with any of them all text is suspect.
    fn suspect(&self, text: &str, from: usize) -> Option<usize> {
        match self.redactor.custom.is_empty() && self.redactor.cut.is_none() {
            true => clues::suspect(text, from),
            false => (from < text.len()).then_some(from),
        }
    }

    /// Searches the line at `start`, and any further ones that a member or a list of strings
    /// reaches into. Returns the start of the line after them.
    fn line(&mut self, start: usize) -> usize {
        let bytes = self.source.as_bytes();
        let (mut at, mut list) = (start, Vec::<Span>::new());
        loop {
            let gap = &bytes[at..at + run(&bytes[at..], |byte| byte != b'"' && byte != b'\n')];
            if !is_punctuation(gap) {
                return self.not_json(start, at);
            }
            at += gap.len();
            if bytes.get(at) != Some(&b'"') {
                return bytes.len().min(at + 1);
            }
            let mut string = string_at(bytes, at);
            self.string(string.clone());
            if let Some(value) = string_after(bytes, &string, b':') {
                self.string(value.clone());
                self.member(string, value.clone());
                string = value;
            } else {
                list.clear();
                list.push(string.clone());
                while let Some(next) = string_after(bytes, &string, b',') {
                    self.string(next.clone());
                    list.push(next.clone());
                    string = next;
                }
                self.list(&list);
            }
            at = string.end + usize::from(bytes.get(string.end) == Some(&b'"'));
        }
    }

    fn string(&mut self, string: Span) {
        let source = &self.source[string.clone()];
        if self.suspect(source, 0).is_none() {
            return;
        }
        let text = decode(source);
        let found = match self.depth < DEPTH && is_document(&text) {
            true => secrets(self.redactor, &text, self.depth + 1),
            false => self.redactor.plain_secrets(&text),
        };
        self.add_decoded(string, found);
    }

    /// Takes the value of `"password": "…"`.
    fn member(&mut self, name: Span, value: Span) {
        if let Some(sort) = Sort::of(decode(&self.source[name]).as_bytes()) {
            let secret = sort.secret_in(decode(&self.source[value.clone()]).as_bytes());
            self.add_decoded(value, secret.into_iter().collect());
        }
    }

    /// Takes the blocks that reach across a list of strings, as the lines of a patch are kept.
    fn list(&mut self, strings: &[Span]) {
        let [first, .., last] = strings else { return };
        let source = &self.source.as_bytes()[first.start..last.end];
        let (mut found, mut done) = (blocks::tagged(source).closed, 0);
        for begin in memchr::memmem::find_iter(source, "BEGIN ") {
            if begin >= done
                && let Some(key) = blocks::private_key(source, begin)
            {
                done = key.end;
                found.push(key);
            }
        }
        for block in merged(found) {
            let block = first.start + block.start..first.start + block.end;
            let within = strings[strings.partition_point(|string| string.end <= block.start)..]
                .iter()
                .take_while(|string| string.start < block.end);
            self.spans.extend(
                within.map(|string| string.start.max(block.start)..string.end.min(block.end)),
            );
        }
    }

    /// Searches as plain text from `start` to the first line after `damage` that may be JSON.
    fn not_json(&mut self, start: usize, damage: usize) -> usize {
        let bytes = self.source.as_bytes();
        let mut lines = memchr::memchr_iter(b'\n', &bytes[damage..]).map(|end| damage + end + 1);
        let resumes = |&line: &usize| {
            let indent = run(&bytes[line..], |byte| byte == b' ' || byte == b'\t');
            bytes.get(line + indent).is_some_and(|first| b"{}[]\"".contains(first))
        };
        let end = lines.find(resumes).unwrap_or(bytes.len());
        for secret in merged(self.redactor.plain_secrets(&self.source[start..end])) {
            let mut at = start + secret.start;
            for line in self.source[at..start + secret.end].split('\n') {
                self.spans.push(at..at + line.len());
                at += line.len() + 1;
            }
        }
        end
    }

    /// Adds spans that were `found` in the decoded text of `string`.
    fn add_decoded(&mut self, string: Span, found: Vec<Span>) {
        let source = &self.source[string.clone()];
        let (mut at, mut decoded) = (0, 0);
        let mut place = |offset: usize| {
            while decoded < offset {
                let (char, length) = first_char(&source[at..]);
                decoded += char.len_utf8();
                at += length;
            }
            string.start + at
        };
        self.spans.extend(merged(found).into_iter().map(|span| place(span.start)..place(span.end)));
    }
}

/// Whether `gap` is what valid JSON has between its strings, give or take a BOM and NULs.
fn is_punctuation(gap: &[u8]) -> bool {
    let mut words = gap.split(|byte| b"{}[]:,+-. \t\r\0\xef\xbb\xbf".contains(byte));
    words.all(|word| {
        matches!(word, b"true" | b"false" | b"null")
            || word.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'e' | b'E'))
    })
}

/// The inside of the string that opens at `quote`. One that is cut off ends with its line.
fn string_at(source: &[u8], quote: usize) -> Span {
    let inside = &source[quote + 1..];
    let ends = |&at: &usize| {
        inside[at] == b'\n' || run_back(&inside[..at], |byte| byte == b'\\').is_multiple_of(2)
    };
    quote + 1..quote + 1 + memchr2_iter(b'"', b'\n', inside).find(ends).unwrap_or(inside.len())
}

/// The string that follows `string`, if only `separator` stands between them.
fn string_after(source: &[u8], string: &Span, separator: u8) -> Option<Span> {
    let after = source[string.end..].strip_prefix(b"\"")?.trim_ascii_start();
    let after = after.strip_prefix(&[separator])?.trim_ascii_start();
    after.starts_with(b"\"").then(|| string_at(source, source.len() - after.len()))
}

/// The text that the inside of a string stands for.
///
/// Unlike a JSON parser, this takes damaged escapes and lone surrogates, and it agrees with
/// [`first_char`] on where each character came from.
fn decode(mut source: &str) -> String {
    let mut text = String::with_capacity(source.len());
    while let Some(escape) = memchr(b'\\', source.as_bytes()) {
        let (char, length) = first_char(&source[escape..]);
        text.push_str(&source[..escape]);
        text.push(char);
        source = &source[escape + length..];
    }
    text + source
}

/// The first character that `source` stands for, and how many bytes it is written in.
fn first_char(source: &str) -> (char, usize) {
    let unit = |at: usize| {
        let digits = source.get(at..at + 6)?.strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    match source.as_bytes() {
        [b'\\', b'n', ..] => ('\n', 2),
        [b'\\', b'r', ..] => ('\r', 2),
        [b'\\', b't', ..] => ('\t', 2),
        [b'\\', b'b', ..] => ('\u{8}', 2),
        [b'\\', b'f', ..] => ('\u{c}', 2),
        [b'\\', same @ (b'"' | b'\\' | b'/'), ..] => (char::from(*same), 2),
        [b'\\', ..] => match unit(0)
            .and_then(|first| char::decode_utf16(std::iter::once(first).chain(unit(6))).next())
        {
            Some(Ok(char)) => (char, 6 * char.len_utf16()),
            Some(Err(_)) => (char::REPLACEMENT_CHARACTER, 6),
            None => ('\\', 1),
        },
        _ => source.chars().next().map_or(('\0', 0), |char| (char, char.len_utf8())),
    }
}
