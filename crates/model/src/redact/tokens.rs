//! Keys and tokens that announce themselves with a prefix.

use super::bytes::{Span, contains, head, is_word, run, run_back, tail};
use super::prefixes::Shape;
use super::values::{is_random, is_sample, reads_as_words};

/// A word this long before a prefix is an encoded blob that holds the prefix by chance.
const BLOB: usize = 48;

/// How much after a prefix is looked at to judge it.
const MAX_JUDGED: usize = 128;

/// The token that starts with the `prefix`, if there is one.
pub(super) fn secret(text: &[u8], prefix: Span, shape: Shape) -> Option<Span> {
    let (before, rest) = (tail(&text[..prefix.start], BLOB), &text[prefix.end..]);
    let starts_anywhere = matches!(shape, Shape::Infix(..)) || b"&?".contains(&text[prefix.start]);
    if !starts_anywhere && (!starts_a_word(before) || run_back(before, is_word) == BLOB) {
        return None;
    }
    let judged = head(rest, MAX_JUDGED);
    let word = &judged[..run(judged, is_word)];
    let whole_word = || run(rest, is_word);
    // A prefix that is all letters turns up by chance after the `/` or `+` of a blob.
    let in_blob = || {
        matches!(before, [.., b'/' | b'+'])
            && text[prefix.end - 1].is_ascii_alphanumeric()
            && run_back(before, |byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
                == BLOB
    };
    let length = match shape {
        Shape::Infix(min_before, min_after) => return around(text, prefix, min_before, min_after),
        _ if word.len() >= 12 && (is_sample(word) || in_blob()) => None,
        // OpenSSH's names for hardware keys start with `sk-` too.
        _ if word.starts_with(b"ssh-") || word.starts_with(b"ecdsa-") => None,
        Shape::Unbroken(min) => {
            (run(word, |byte| byte.is_ascii_alphanumeric()) >= min).then(whole_word)
        }
        Shape::Dashed(min) => (word.len() >= min && !reads_as_words(word)).then(whole_word),
        Shape::Random(min) => {
            let inside_a_name = before.last().is_some_and(|&byte| byte == b'_' || byte == b'-');
            (word.len() >= min && !inside_a_name && is_random(word)).then(whole_word)
        }
        Shape::Hex(min) => (run(word, |byte| byte.is_ascii_hexdigit()) >= min).then(whole_word),
        Shape::Base64(min) => {
            let body = &judged[..run(judged, is_base64)];
            (body.len() >= min && !reads_as_words(body)).then(|| run(rest, is_base64))
        }
        Shape::Capitals(exact) => {
            let capitals = run(word, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
            (capitals == exact && !word.get(exact).is_some_and(u8::is_ascii_lowercase))
                .then(whole_word)
        }
        Shape::Groups(min) => {
            let is_grouped = word.split(|&byte| byte == b'-').count() >= 5;
            (word.len() >= min && is_grouped && !word.iter().any(u8::is_ascii_lowercase))
                .then(whole_word)
        }
        Shape::Dotted(parts, min) => {
            dotted(rest, parts).filter(|&length| length >= min && !reads_as_words(&rest[..length]))
        }
        Shape::Webhook => {
            let path = &rest[..run(rest, |byte| is_word(byte) || b"/@".contains(&byte))];
            let is_secret = path.len() >= 14 && !reads_as_words(path) && !contains(path, "xxxx");
            return is_secret.then(|| prefix.end..prefix.end + path.len());
        }
        Shape::Credential => {
            let length = |text: &[u8]| {
                let length = run(text, |byte| is_base64(byte) || b".~|%".contains(&byte));
                length - run_back(&text[..length], |byte| byte == b'.')
            };
            let token = &judged[..length(judged)];
            return (token.len() >= 16 && !reads_as_words(token))
                .then(|| prefix.end..prefix.end + length(rest));
        }
    };
    Some(prefix.start..prefix.end + length?)
}

/// Whether JSON source could hold a token here once it is decoded.
pub(super) fn may_be_secret(source: &[u8], prefix: Span, shape: Shape) -> bool {
    match shape {
        // These can hold a slash, which some writers escape.
        Shape::Webhook | Shape::Credential => true,
        Shape::Base64(_) if contains(head(&source[prefix.end..], MAX_JUDGED), r"\/") => true,
        _ => secret(source, prefix, shape).is_some(),
    }
}

/// The token that has its `sign` inside it.
fn around(text: &[u8], sign: Span, min_before: usize, min_after: usize) -> Option<Span> {
    let within = |byte| is_word(byte) || byte == b'~' || byte == b'.';
    let before = tail(&text[..sign.start], BLOB);
    let lead = match text[sign.start] {
        b':' => run_back(before, |byte| byte.is_ascii_digit()),
        b'-' => run_back(before, |byte| byte.is_ascii_hexdigit()).min(min_before),
        _ => run_back(before, within).min(min_before),
    };
    let after = head(&text[sign.end..], MAX_JUDGED);
    let after = &after[..run(after, within)];
    let length = after.len() - run_back(after, |byte| byte == b'.');
    let token = sign.start - lead..sign.end + length;
    (lead >= min_before && length >= min_after && is_random(&text[token.clone()])).then_some(token)
}

fn is_base64(byte: u8) -> bool {
    is_word(byte) || b"+/=".contains(&byte)
}

/// The length of the dotted parts at the start of `text`, if there are `min` of them.
fn dotted(text: &[u8], min: usize) -> Option<usize> {
    // An encrypted JWT has the most.
    const MAX_PARTS: usize = 5;
    let (mut parts, mut end) = (1, run(text, is_word));
    while parts < MAX_PARTS && matches!(text[end..], [b'.', next, ..] if is_word(next)) {
        end += 1 + run(&text[end + 1..], is_word);
        parts += 1;
    }
    (parts >= min).then_some(end)
}

/// Whether a word can start after `before`. Escapes end in letters and digits, yet part words.
pub(super) fn starts_a_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't' | b'b' | b'f'] => true,
        [.., b'\\', b'u', _, _, _, _] | [.., b'\\', b'x', _, _] => true,
        [.., b'%', high, low] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => true,
        [colour @ .., b'm' | b'K'] => {
            let parameters = run_back(colour, |byte| byte.is_ascii_digit() || byte == b';');
            colour[..colour.len() - parameters].ends_with(b"[")
        }
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}
