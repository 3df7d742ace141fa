//! The references that stand in a transcript where Keepwell's text was, and the ids that they keep.
//!
//! An id is taken only from where Keepwell puts one, so that no word of a memory passes for one.

use memchr::memmem;

/// How a reference begins. It needs no escaping at any depth of JSON.
const OPENING: &str = "[see keepwell";

/// A reference that names nothing.
pub(super) const BARE: &str = "[see keepwell]";

/// How clients spell the `<` and the `>` of a tag, once a JSON escape has lost its backslashes.
const BRACKETS: [(&str, &str); 4] =
    [("<", ">"), ("&lt;", "&gt;"), ("u003c", "u003e"), ("u0026lt;", "u0026gt;")];

/// The most that a line's number takes, with the blanks and the mark around it.
const MAX_MARGIN_BYTES: usize = 12;

/// The wrappers whose text is of the store even where it names no source.
const UNLABELLED: &[&str] = &[
    "blame",
    "briefing",
    "entities",
    "handoff",
    "history",
    "memory",
    "recall",
    "reflection",
    "relations",
    "rows",
    "session",
    "sessions",
];

/// How the lines begin in which Keepwell confirms a change, and then names a memory and quotes it.
const CONFIRMATIONS: &[&str] = &[
    "Saved ",
    "Updated ",
    "Forgot ",
    "Already known",
    "It replaces ",
    "It may contradict ",
    "Here it overrides ",
    "Waits for the user ",
    "Keepwell ",
    "error: the key ",
];

/// Whether a text has a reference in it.
pub(super) fn is_in(text: &str) -> bool {
    text.contains(OPENING)
}

/// One reference to all the sources that some lines name.
pub(super) fn to_sources<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let mut ids = Vec::new();
    for id in lines.into_iter().flat_map(sources) {
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    if ids.is_empty() { BARE.into() } else { format!("{OPENING}: {}]", ids.join(" ")) }
}

/// The output of several programs, with references for the items and confirmations of Keepwell's.
pub(super) fn in_mixed_output(text: &str) -> String {
    let (mut kept, mut in_item) = (String::new(), false);
    for line in text.split_inclusive('\n') {
        if in_item && line.starts_with("  ") {
            continue;
        }
        in_item = listed(line).or_else(|| confirmed(line)).is_some();
        if in_item {
            kept += &to_sources([line]);
            kept.extend(line.ends_with('\n').then_some('\n'));
        } else {
            kept += line;
        }
    }
    kept
}

/// A text with a reference for the inside of each `<keepwell-…>` wrapper, if it has any.
///
/// It may be plain, or JSON to any depth. No other byte changes.
pub(super) fn in_wrappers(text: &str) -> Option<String> {
    let (mut kept, mut copied) = (String::new(), 0);
    for at in memmem::find_iter(text.as_bytes(), "keepwell-") {
        let Some(wrapper) = (at >= copied).then(|| Wrapper::at(text, at)).flatten() else {
            continue;
        };
        let reference = to_sources(wrapper.body.split(wrapper.line_end));
        let is_served = reference != BARE || UNLABELLED.contains(&wrapper.name);
        if is_served && reference != wrapper.body {
            kept.extend([&text[copied..wrapper.start], &reference]);
            copied = wrapper.start + wrapper.body.len();
        }
    }
    (copied > 0).then(|| kept + &text[copied..])
}

struct Wrapper<'a> {
    name: &'a str,
    /// How a line's end is spelled at this depth of JSON.
    line_end: &'a str,
    /// Where its body begins.
    start: usize,
    body: &'a str,
}

impl<'a> Wrapper<'a> {
    /// The wrapper whose opening tag has its name at `at`.
    fn at(text: &'a str, at: usize) -> Option<Self> {
        let (open, close) = BRACKETS.iter().find(|(open, _)| text[..at].ends_with(open))?;
        let rest = &text[at + "keepwell-".len()..];
        let name = &rest[..rest.find(|c: char| !c.is_ascii_lowercase() && c != '-')?];
        // Some writers escape only the `<`.
        let after = rest[name.len()..].trim_start_matches('\\');
        let after = after.strip_prefix(close).or(after.strip_prefix('>'))?;
        let depth = after.len() - after.trim_start_matches('\\').len();
        let line_end = after.get(..=depth)?;
        if !line_end.ends_with(if depth == 0 { '\n' } else { 'n' }) {
            return None;
        }
        let inside = &after[line_end.len()..];
        let tag = format!("{open}/keepwell-{name}");
        let closing = inside.find(&tag).unwrap_or(inside.len());
        let body = match string_end(&inside[..closing], depth) {
            // After another opening tag, the closing tag is that one's.
            None if closing < inside.len() && !inside[..closing].contains("<keepwell-") => {
                let body = inside[..closing].trim_end_matches('\\');
                // A client that quotes a file numbers its lines.
                let (body, margin) = body.rsplit_once(line_end)?;
                let is_number = margin.len() <= MAX_MARGIN_BYTES
                    && margin.trim_start().starts_with(|c: char| c.is_ascii_digit());
                (margin.is_empty() || is_number).then_some(body)?
            }
            end => cut_short(&inside[..end.unwrap_or(closing)], line_end),
        };
        Some(Self { name, line_end, start: text.len() - inside.len(), body })
    }
}

/// Where the JSON string ends in which a line's end has `depth` backslashes.
fn string_end(text: &str, depth: usize) -> Option<usize> {
    if depth == 0 {
        return None;
    }
    memchr::memchr2_iter(b'"', b'\n', text.as_bytes()).find_map(|at| {
        let escapes = (at - text[..at].trim_end_matches('\\').len()) % (2 * depth);
        (text.as_bytes()[at] == b'\n' || escapes != 2 * depth - 1).then_some(at - escapes)
    })
}

/// The body of a wrapper whose end a client has cut off: the lines that can be Keepwell's.
fn cut_short<'a>(text: &'a str, line_end: &str) -> &'a str {
    let (mut start, mut end) = (0, 0);
    for line in text.split(line_end) {
        let is_own = ["- ", "  ", "{"].iter().any(|it| line.starts_with(it)) || line.ends_with(':');
        if start == 0 || is_own {
            end = start + line.len();
        } else if !line.is_empty() {
            break;
        }
        start += line.len() + line_end.len();
    }
    &text[..end]
}

/// The sources that a line of Keepwell's names.
fn sources(line: &str) -> Vec<&str> {
    if let Some((ids, _)) = line.strip_prefix(OPENING).and_then(|rest| rest.split_once(']')) {
        return ids.split(' ').filter(|id| is_id(id)).collect();
    }
    let item = line.strip_prefix("- ").and_then(|rest| {
        let label = rest.strip_prefix('[').unwrap_or(rest);
        label.split([' ', ',', ']']).next().filter(|id| is_id(id))
    });
    let fields = line.split(r#""id":"#).skip(1).filter_map(|rest| rest.split('"').nth(1));
    let fields = fields.filter(|id| id.len() == 32).filter_map(|id| id.get(..10));
    let named = item.or_else(|| listed(line)).or_else(|| confirmed(line));
    named.into_iter().chain(fields.filter(|id| is_id(id))).collect()
}

/// The id that opens a row of a list in a terminal.
fn listed(line: &str) -> Option<&str> {
    let cells = line.split_once('\t').or_else(|| line.split_once("  "));
    cells.and_then(|(first, _)| first.split("  ").next()).filter(|id| is_id(id))
}

/// The memory that a confirmation is about.
fn confirmed(line: &str) -> Option<&str> {
    let mut words = line.split([' ', ':', '\n']);
    CONFIRMATIONS.iter().find(|it| line.starts_with(*it)).and_then(|_| words.find(|it| is_id(it)))
}

/// Whether a word is a memory's short id, or a citation.
fn is_id(word: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_:.@/".contains(c);
    match word.split_once('#') {
        Some((session, turn)) => {
            session.contains(':') && session.chars().all(is_plain) && turn.parse::<u32>().is_ok()
        }
        None => word.len() == 10 && word.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f')),
    }
}
