//! The data of a Kubernetes `Secret`, whatever its entries are called.

use memchr::memmem;

use super::bytes::{Span, head, run, run_back, shifted, skip_blanks, tail};
use super::json_strings::{string_after, string_at};
use super::values::{is_placeholder, is_stand_in, quoted};

/// How far from `kind` the data may lie. `kubectl` prints it before, and people write it after.
const MAX_REACH: usize = 32 * 1024;

/// Whether `name` is the value in `kind: Secret`.
pub(super) fn is_kind(text: &[u8], name: &Span) -> bool {
    let before = tail(&text[..name.start], 32);
    let gap = run_back(before, |byte| b"\\\"': ".contains(&byte));
    &text[name.clone()] == b"Secret"
        && before[..before.len() - gap].ends_with(b"kind")
        && tail(before, gap).contains(&b':')
}

/// Finds the manifests of one text, reading no part of it more than twice.
#[derive(Default)]
pub(super) struct Manifests {
    read: usize,
}

impl Manifests {
    /// The values of the manifest whose kind is named at `kind`.
    pub(super) fn secrets(&mut self, text: &[u8], kind: usize) -> Vec<Span> {
        if kind < self.read {
            return Vec::new();
        }
        let start = kind.saturating_sub(MAX_REACH).max(self.read);
        let window = head(&text[start..], kind - start + MAX_REACH);
        let is_json =
            tail(&text[..kind], 10).contains(&b'"') && !text[..kind].ends_with(b"kind: \"");
        let (values, end) =
            if is_json { in_json(window, kind - start) } else { in_yaml(window, kind - start) };
        self.read = start + end;
        let is_secret = |value: &Span| {
            let is_whole = value.end < window.len() || start + value.end == text.len();
            let value = &window[value.clone()];
            is_whole && !is_placeholder(value) && !is_stand_in(value)
        };
        values.into_iter().filter(is_secret).map(|value| shifted(value, start)).collect()
    }
}

/// The values under the nearest `"data"` or `"stringData"`, and how far the text was read.
fn in_json(text: &[u8], kind: usize) -> (Vec<Span>, usize) {
    let next_kind = memmem::find(&text[kind..], b"\"kind\"").map_or(text.len(), |at| kind + at);
    let text = &text[..next_kind];
    let objects = memmem::find_iter(text, b"ata\":").filter_map(|at| {
        let is_data = text[..at].ends_with(b"\"d") || text[..at].ends_with(b"\"stringD");
        let brace = skip_blanks(text, at + "ata\":".len());
        (is_data && text.get(brace) == Some(&b'{')).then_some(brace + 1)
    });
    let (before, after): (Vec<_>, Vec<_>) = objects.partition(|&at| at < kind);
    let adjoins = |&at: &usize| {
        memmem::find(&text[at..kind], b"\"kind\"").is_none_or(|found| at + found + 12 >= kind)
    };
    let Some(mut at) = before.last().copied().filter(adjoins).or(after.first().copied()) else {
        return (Vec::new(), next_kind);
    };
    let mut values = Vec::new();
    loop {
        at += run(&text[at..], |byte| byte.is_ascii_whitespace() || byte == b',');
        let name = (text.get(at) == Some(&b'"')).then(|| string_at(text, at));
        let Some(value) =
            name.and_then(|name| string_after(text, &name, b':')).filter(|it| it.end < text.len())
        else {
            return (values, at.max(kind));
        };
        at = value.end + 1;
        values.push(value);
    }
}

/// A line of YAML without what a viewer or a diff puts before it.
struct Line {
    indent: usize,
    content: Span,
}

impl Line {
    fn at(text: &[u8], start: usize) -> Self {
        let line = text[start..start + run(&text[start..], |byte| byte != b'\n')].trim_ascii_end();
        let number = run(line, |byte| byte == b' ' || byte.is_ascii_digit());
        let margin = match line[number..] {
            [b'\t', ..] => number + 1,
            [0xe2, 0x86, 0x92, ..] => number + "→".len(),
            [b'+', ..] if number == 0 => 1,
            _ => 0,
        };
        let indent = run(&line[margin..], |byte| byte == b' ');
        Self { indent, content: start + margin + indent..start + line.len() }
    }
}

/// The values under `data` and `stringData` in one document, and where that ends.
fn in_yaml(text: &[u8], kind: usize) -> (Vec<Span>, usize) {
    let line_start = |at: usize| memchr::memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1);
    let own = Line::at(text, line_start(kind));
    let is_item = text[own.content.clone()].starts_with(b"- ");
    let depth = own.indent + if is_item { 2 } else { 0 };
    let is_outside = |line: &Line| {
        let content = &text[line.content.clone()];
        !content.is_empty()
            && (line.indent < depth || content.starts_with(b"---") || content.starts_with(b"```"))
    };
    let mut first = line_start(kind);
    while first > 0 && !is_item && !is_outside(&Line::at(text, line_start(first - 1))) {
        first = line_start(first - 1);
    }
    let starts = memchr::memchr_iter(b'\n', &text[first..]).map(|end| first + end + 1);
    let (mut values, mut in_data, mut entry_indent) = (Vec::new(), false, None);
    for start in std::iter::once(first).chain(starts) {
        let line = Line::at(text, start);
        let content = &text[line.content.clone()];
        if start > kind
            && (is_outside(&line) || (line.indent == depth && content.starts_with(b"kind:")))
        {
            return (values, start);
        } else if content.is_empty() || content.starts_with(b"#") {
        } else if line.indent <= depth {
            (in_data, entry_indent) = (content == b"data:" || content == b"stringData:", None);
        } else if in_data && line.indent > *entry_indent.get_or_insert(line.indent) {
            values.push(line.content);
        } else if in_data && let Some(colon) = memmem::find(content, b": ") {
            let start = skip_blanks(content, colon + 1);
            let value =
                quoted(&content[start..]).map_or(start..content.len(), |it| shifted(it, start));
            if !content[start..].starts_with(b"|") && !content[start..].starts_with(b">") {
                values.push(shifted(value, line.content.start));
            }
        }
    }
    (values, text.len())
}
