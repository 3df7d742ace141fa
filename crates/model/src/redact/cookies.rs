//! The cookies that sign someone in.

use super::bytes::{Span, contains, head, is_word, run, shifted};
use super::values::{digits, is_placeholder, is_random, is_stand_in};

/// Cookies that are known by their name alone, outside any header.
#[rustfmt::skip]
pub(super) const NAMES: &[&str] = &[
    "PHPSESSID=", "JSESSIONID=", "connect.sid=", "_session=", "ASP.NET_SessionId=",
];

/// How much of a header is read.
const MAX_BYTES: usize = 8192;

/// Where the cookies start after the word "cookie", which ends at `end`, if it heads any.
pub(super) fn list_start(text: &[u8], end: usize) -> Option<usize> {
    let gap = run(head(&text[end..], 24), |byte| b"\\\"':= ".contains(&byte));
    let name = run(head(&text[end + gap..], 96), is_name);
    (gap > 0 && name > 0 && text.get(end + gap + name) == Some(&b'=')).then_some(end + gap)
}

/// The secret values of `name=value; name=value` from `start` on, and where that list ends.
pub(super) fn secrets(text: &[u8], start: usize) -> (Vec<Span>, usize) {
    let list = head(&text[start..], MAX_BYTES);
    let (mut at, mut found) = (0, Vec::new());
    loop {
        let name = &list[at..at + run(&list[at..], is_name)];
        at += name.len();
        if list.get(at) == Some(&b'=') {
            let value = at + 1
                ..at + 1
                    + run(&list[at + 1..], |byte| {
                        byte.is_ascii_graphic() && !b";,\"'`\\&()".contains(&byte)
                    });
            at = value.end;
            if is_secret(name, &list[value.clone()]) {
                found.push(shifted(value, start));
            }
        }
        if list.get(at) != Some(&b';') {
            return (found, start + at);
        }
        at += 1 + run(&list[at + 1..], |byte| byte == b' ');
    }
}

fn is_name(byte: u8) -> bool {
    is_word(byte) || byte == b'.'
}

fn is_secret(name: &[u8], value: &[u8]) -> bool {
    let signs_in = ["sess", "sid", "auth", "token", "jwt", "login", "remember", "csrf", "xsrf"]
        .iter()
        .any(|word| contains(name, word));
    let fits = (signs_in && value.len() >= 8 && digits(value) > 0)
        || (value.len() >= 16 && is_random(value));
    fits && !is_placeholder(value) && !is_stand_in(value)
}
