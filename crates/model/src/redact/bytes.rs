//! Spans, and small steps over bytes that every rule uses.

use std::ops::Range;

/// What stands where a secret was. It needs no escaping at any depth of JSON.
pub(super) const MARK: &str = "[REDACTED]";

/// The bytes that one secret takes up.
pub(super) type Span = Range<usize>;

/// The same bytes as spans that are in order and apart.
pub(super) fn merged(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    spans
}

/// How many bytes at the start of `bytes` are `wanted`.
pub(super) fn run(bytes: &[u8], wanted: impl Fn(u8) -> bool) -> usize {
    bytes.iter().take_while(|&&byte| wanted(byte)).count()
}

/// How many bytes at the end of `bytes` are `wanted`.
pub(super) fn run_back(bytes: &[u8], wanted: impl Fn(u8) -> bool) -> usize {
    bytes.iter().rev().take_while(|&&byte| wanted(byte)).count()
}

/// The first `limit` bytes. Checks that may fail look no further, which keeps the whole linear.
pub(super) fn head(bytes: &[u8], limit: usize) -> &[u8] {
    &bytes[..limit.min(bytes.len())]
}

/// The last `limit` bytes.
pub(super) fn tail(bytes: &[u8], limit: usize) -> &[u8] {
    &bytes[bytes.len().saturating_sub(limit)..]
}

/// Whether a byte can be part of a token or a name: the alphabet of URL-safe Base64.
pub(super) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

pub(super) fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// The first place from `at` on that holds no space or tab, within a line's usual width.
pub(super) fn skip_blanks(text: &[u8], at: usize) -> usize {
    at + run(head(&text[at..], 80), is_blank)
}

/// `span` in a text that has `offset` more bytes before it.
pub(super) fn shifted(span: Span, offset: usize) -> Span {
    span.start + offset..span.end + offset
}

/// Whether `text` starts with `word`, in any ASCII case.
pub(super) fn starts_with(text: &[u8], word: &str) -> bool {
    head(text, word.len()).eq_ignore_ascii_case(word.as_bytes())
}

/// Whether `text` ends with `word`, in any ASCII case.
pub(super) fn ends_with(text: &[u8], word: &str) -> bool {
    tail(text, word.len()).eq_ignore_ascii_case(word.as_bytes())
}

/// Whether `text` holds `word`, in any ASCII case.
pub(super) fn contains(text: &[u8], word: &str) -> bool {
    text.windows(word.len()).any(|found| found.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether `word` is in `list`, in any ASCII case.
pub(super) fn is_listed(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}
