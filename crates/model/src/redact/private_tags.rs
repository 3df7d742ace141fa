//! `<private>` blocks. The tag is in lower case: `<Private>` is MSBuild, React or C++.

use super::bytes::Span;

/// The `<private>` blocks of a text.
#[derive(Default)]
pub(super) struct Tagged {
    pub(super) closed: Vec<Span>,
    /// A tag that never closes takes the rest of its line, or of its paragraph if it starts a line.
    /// Taking all that follows would let one stray tag, as in a macOS log, empty a transcript.
    pub(super) unclosed: Vec<Span>,
}

/// Pairs the tags of `text`, which may nest. One that is alone in backticks is only being named.
pub(super) fn tagged(text: &[u8]) -> Tagged {
    let (mut tagged, mut open) = (Tagged::default(), Vec::new());
    for at in memchr::memchr_iter(b'<', text) {
        let is = |tag: &str| {
            let named = text[..at].ends_with(b"`") && text.get(at + tag.len()) == Some(&b'`');
            text[at..].starts_with(tag.as_bytes()) && !named
        };
        if is("<private>") {
            open.push(at);
        } else if is("</private>") {
            tagged.closed.extend(open.pop().map(|start| start..at + "</private>".len()));
        }
    }
    let mut end = 0;
    for start in open {
        if start >= end {
            end = start + reach(&text[start..], start == 0 || text[start - 1] == b'\n');
            tagged.unclosed.push(start..end);
        }
    }
    tagged
}

/// The length of the first line or paragraph of `text`, without its line break.
fn reach(text: &[u8], paragraph: bool) -> usize {
    let ends = |&at: &usize| !paragraph || matches!(text[at + 1..], [] | [b'\n' | b'\r', ..]);
    let end = memchr::memchr_iter(b'\n', text).find(ends).unwrap_or(text.len());
    end - usize::from(text[..end].ends_with(b"\r"))
}
