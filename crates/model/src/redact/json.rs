//! Finds secrets in JSON source without parsing it.
//!
//! Spans never leave a string or cut an escape, so the source stays valid. No string holds a line
//! break, so any line can be read by itself, and damage to one does not spread to the next.

use std::cell::OnceCell;

use memchr::{memchr, memmem, memrchr};
use serde::de::IgnoredAny;

use super::bytes::{Span, ends_with, is_listed, merged, run, shifted};
use super::json_strings::{decode, first_char, string_after, string_at};
use super::kubernetes::{self, Manifests};
use super::names::{Sort, repeats_name};
use super::plain::{Origin, Round};
use super::tool_traffic::ToolTraffic;
use super::{clues, cookies, private_keys, private_tags};

/// How many times JSON is looked for in a string of JSON. Below that it is read as plain text.
const MAX_DEPTH: usize = 6;

/// Whether `text` is wholly JSON, and of a kind that can hold strings.
pub(super) fn is_document(text: &str) -> bool {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    text.trim_ascii_start().starts_with(['{', '[', '"']) && values.all(|value| value.is_ok())
}

/// The parts of `source` that are redacted each by itself: a line that is a whole object, or all
/// the lines between two such, as of an indented document.
pub(super) fn records(mut source: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut end = 0;
        while end < source.len() {
            let rest = &source.as_bytes()[end..];
            let line = &rest[..memchr(b'\n', rest).map_or(rest.len(), |at| at + 1)];
            if line.starts_with(b"{") && line.trim_ascii_end().ends_with(b"}") {
                end = if end == 0 { line.len() } else { end };
                break;
            }
            end += line.len();
        }
        let record;
        (record, source) = source.split_at(end);
        (end > 0).then_some(record)
    })
}

/// The secrets in a transcript's record, whose own structure says where each string is from.
pub(super) fn in_record(round: &mut Round, source: &str) -> Vec<Span> {
    search(round, source, None, 0)
}

/// The secrets in a text of one origin that happens to be JSON.
pub(super) fn in_text(round: &mut Round, source: &str, origin: Origin) -> Vec<Span> {
    search(round, source, Some(origin), 0)
}

fn search(round: &mut Round, source: &str, origin: Option<Origin>, depth: usize) -> Vec<Span> {
    let mut search = Search {
        round,
        source,
        origin,
        depth,
        next_clue: None,
        next_repeat: None,
        next_slash: None,
        traffic: OnceCell::new(),
        manifests: Manifests::default(),
        spans: Vec::new(),
    };
    let mut at = 0;
    while let suspect = search.suspect(at)
        && suspect < source.len()
    {
        let line = memrchr(b'\n', &source.as_bytes()[at..suspect]).map_or(at, |end| at + end + 1);
        at = search.line(line);
    }
    search.spans
}

struct Search<'a, 'r> {
    round: &'a mut Round<'r>,
    source: &'a str,
    /// That of every string, unless `source` is a transcript's record.
    origin: Option<Origin>,
    /// How many strings of other JSON `source` lies in.
    depth: usize,
    /// The last answers of the searches, so that none reads a byte twice.
    next_clue: Option<usize>,
    next_repeat: Option<usize>,
    next_slash: Option<usize>,
    traffic: OnceCell<ToolTraffic>,
    manifests: Manifests,
    spans: Vec<Span>,
}

impl Search<'_, '_> {
    /// The first place from `from` on that is worth decoding, or the end. `from` never falls.
    fn suspect(&mut self, from: usize) -> usize {
        let (source, seen) = (self.source, self.round.seen);
        // Nothing is known of a user's patterns, so with any of them all text is suspect.
        if !self.round.custom.is_empty() {
            return from;
        }
        let update = |next: &mut Option<usize>, find: &dyn Fn() -> Option<usize>| {
            *next.insert(
                next.filter(|&at| at >= from).unwrap_or_else(|| find().unwrap_or(source.len())),
            )
        };
        let clue = update(&mut self.next_clue, &|| clues::suspect(source, from));
        if seen.is_empty() {
            return clue;
        }
        let repeat = update(&mut self.next_repeat, &|| Some(seen.next(source, from)?.start));
        // An escaped slash would hide a repeat.
        let slash = || Some(from + memmem::find(&source.as_bytes()[from..], br"\/")?);
        clue.min(repeat).min(update(&mut self.next_slash, &slash))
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
            if let Some(value) = string_after(bytes, &string, b':') {
                self.member(string, value.clone());
                string = value;
            } else {
                let is_name = bytes[string.end..].starts_with(b"\":");
                let mut is_suspect = self.string(string.clone(), || is_name);
                list.clear();
                list.push(string.clone());
                while let Some(next) = string_after(bytes, &string, b',') {
                    is_suspect |= self.string(next.clone(), || false);
                    list.push(next.clone());
                    string = next;
                }
                if is_suspect {
                    self.list(&list);
                }
            }
            at = string.end + usize::from(bytes.get(string.end) == Some(&b'"'));
        }
    }

    /// Searches one string, and says whether it was suspect.
    fn string(&mut self, string: Span, is_structure: impl Fn() -> bool) -> bool {
        if self.suspect(string.start) >= string.end {
            return false;
        }
        let text = decode(&self.source[string.clone()]);
        let origin = self.origin.unwrap_or_else(|| Origin {
            may_be_typed: self.may_be_typed(string.start, &text),
            is_structure: is_structure(),
        });
        let found = match self.depth < MAX_DEPTH && is_document(&text) {
            true => search(self.round, &text, Some(origin), self.depth + 1),
            false => self.round.secrets(&text, origin),
        };
        self.add_decoded(string, found);
        true
    }

    /// The record's structure is read only for a text that may have a tag, escaped or not.
    fn may_be_typed(&self, at: usize, text: &str) -> bool {
        let traffic = || self.traffic.get_or_init(|| ToolTraffic::of(self.source.as_bytes()));
        match self.origin {
            Some(origin) => origin.may_be_typed,
            None => {
                memmem::find(text.as_bytes(), b"private").is_none()
                    || traffic().may_be_typed(at, text)
            }
        }
    }

    /// Searches `"name": "value"`, where either may say that a value is secret.
    fn member(&mut self, name: Span, value: Span) {
        let bytes = self.source.as_bytes();
        let key = &bytes[name.clone()];
        let name_is_suspect = self.string(name.clone(), || true);
        let value_is_suspect = self.string(value.clone(), || is_structure(key));
        if name_is_suspect {
            self.named(name, value.clone());
        }
        if !value_is_suspect {
        } else if kubernetes::is_kind(bytes, &value) {
            for data in self.manifests.secrets(bytes, value.start) {
                self.round.learned.push(decode(&self.source[data.clone()]));
                self.spans.push(data);
            }
        } else if (ends_with(key, "name") || ends_with(key, "key"))
            && let Some(field) = string_after(bytes, &value, b',')
            && ends_with(&bytes[field.clone()], "value")
            && let Some(given) = string_after(bytes, &field, b':')
        {
            self.named(value, given);
        }
    }

    /// Takes the string `value` if the string `name` is a secret's.
    fn named(&mut self, name: Span, value: Span) {
        let name = decode(&self.source[name]);
        let (sort, is_cookie) = (Sort::of(name.as_bytes()), ends_with(name.as_bytes(), "cookie"));
        if sort.is_none() && !is_cookie {
            return;
        }
        let text = decode(&self.source[value.clone()]);
        let mut found = match sort {
            Some(_) if repeats_name(text.as_bytes(), name.as_bytes()) => return,
            Some(sort) => sort.secret_in(text.as_bytes()).into_iter().collect(),
            None => cookies::secrets(text.as_bytes(), 0).0,
        };
        self.round.learn(&text, &mut found);
        self.add_decoded(value, found);
    }

    /// Takes what reaches across a list of strings: a flag's value, or a block in a patch's lines.
    fn list(&mut self, strings: &[Span]) {
        let [first, .., last] = strings else { return };
        let source = &self.source.as_bytes()[first.start..last.end];
        for [flag, value] in strings.array_windows() {
            let starts = |string: &Span, with| self.source[string.clone()].starts_with(with);
            let is_flag = starts(flag, "--") && !self.source[flag.clone()].contains(['=', ' ']);
            if is_flag && !starts(value, "-") {
                self.named(flag.clone(), value.clone());
            }
        }
        let (mut found, mut done) = (private_tags::tagged(source).closed, 0);
        if !found.is_empty() && !self.may_be_typed(first.start, &self.source[first.start..last.end])
        {
            found.clear();
        }
        for begin in memmem::find_iter(source, "BEGIN ") {
            if begin >= done
                && let Some(key) = private_keys::secret(source, begin)
            {
                done = key.end;
                found.push(key);
            }
        }
        for block in merged(found) {
            let block = shifted(block, first.start);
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
        for secret in merged(
            self.round.secrets(&self.source[start..end], self.origin.unwrap_or(Origin::USER)),
        ) {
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

/// Whether a record's key holds something that parsers rely on: an id, a type, a time or a place.
fn is_structure(key: &[u8]) -> bool {
    #[rustfmt::skip]
    const KEYS: &[&str] = &[
        "type", "kind", "role", "name", "model", "version", "timestamp", "cwd", "gitBranch",
        "branch", "signature", "encrypted_content",
    ];
    ends_with(key, "id") || is_listed(key, KEYS)
}
