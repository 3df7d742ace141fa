//! The strings of JSON source: where they lie, and what they stand for.

use memchr::{memchr, memchr2_iter};

use super::bytes::{Span, run_back};

/// The inside of the string that opens at `quote`. One that is cut off ends with its line.
pub(super) fn string_at(source: &[u8], quote: usize) -> Span {
    let inside = &source[quote + 1..];
    let ends = |&at: &usize| {
        inside[at] == b'\n' || run_back(&inside[..at], |byte| byte == b'\\').is_multiple_of(2)
    };
    quote + 1..quote + 1 + memchr2_iter(b'"', b'\n', inside).find(ends).unwrap_or(inside.len())
}

/// The string that follows `string`, if only `separator` stands between them.
pub(super) fn string_after(source: &[u8], string: &Span, separator: u8) -> Option<Span> {
    let after = source[string.end..].strip_prefix(b"\"")?.trim_ascii_start();
    let after = after.strip_prefix(&[separator])?.trim_ascii_start();
    after.starts_with(b"\"").then(|| string_at(source, source.len() - after.len()))
}

/// The text that the inside of a string stands for.
///
/// Unlike a JSON parser, this takes damaged escapes and lone surrogates, and it agrees with
/// [`first_char`] on where each character came from.
pub(super) fn decode(mut source: &str) -> String {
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
pub(super) fn first_char(source: &str) -> (char, usize) {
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
