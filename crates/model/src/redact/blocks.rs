//! Secrets that span lines: private keys and `<private>` blocks.

use super::{Span, head, run, run_back, tail};

/// The PEM private key whose `BEGIN` is at `begin`, up to its footer or to where it is cut off.
///
/// Its lines may be numbered, quoted or part of a diff. Code that only names the header and the
/// footer has no Base64 between them, and is left alone.
pub(super) fn private_key(text: &[u8], begin: usize) -> Option<Span> {
    /// A word this long is a line of the key.
    const LINE: usize = 32;
    /// The most that can stand between two lines: a file's name, or an encrypted key's headers.
    const GAP: usize = 200;
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);

    let start = begin - run_back(tail(&text[..begin], 5), |byte| byte == b'-');
    let body = armour_end(text, begin).filter(|_| start < begin)?;
    let (mut at, mut last_line, mut only_base64) = (body, None, true);
    while at < text.len() && at - last_line.unwrap_or(body) <= GAP {
        if text[at..].starts_with(b"-----END ") {
            let has_body = only_base64 && at - body > 8;
            match armour_end(text, at + "-----".len()) {
                Some(end) if has_body || last_line.is_some() => return Some(start..end),
                _ => break,
            }
        }
        let word = run(&text[at..], is_base64);
        only_base64 &= word > 0 || text[at].is_ascii_whitespace() || text[at] == b'\\';
        at += word.max(1);
        if word >= LINE {
            last_line = Some(at);
        }
    }
    Some(start..last_line?)
}

/// The end of `BEGIN … PRIVATE KEY-----`, or of its `END`, which starts at `at`.
fn armour_end(text: &[u8], at: usize) -> Option<usize> {
    let line = head(&text[at..], 64);
    let label =
        run(line, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ');
    let dashes = run(head(&line[label..], 5), |byte| byte == b'-');
    let private = memchr::memmem::find(&line[..label], b"PRIVATE KEY").is_some();
    (private && dashes > 0).then_some(at + label + dashes)
}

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
            head(&text[at..], tag.len()).eq_ignore_ascii_case(tag.as_bytes()) && !named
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
