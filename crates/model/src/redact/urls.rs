//! Passwords in URLs: `scheme://user:password@host`.

use super::bytes::{MARK, Span, head, is_word, run, run_back, tail};
use super::values::{is_placeholder, is_stand_in};

/// The longest `user:password` that is looked for. Cloud databases sign in with long tokens.
const MAX_USERINFO: usize = 2048;

/// The password of the URL whose authority starts at `start`.
pub(super) fn password(text: &[u8], start: usize) -> Option<Span> {
    let url = without_next_url(&text[start..]);
    let url = &url[..run(url, |byte| byte > b' ' && !b"\"`\\".contains(&byte))];
    let user = run(url, |byte| !b":/?#'".contains(&byte));
    let rest = url[user..].strip_prefix(b":").filter(|_| !is_ipv6(url))?;

    // People leave `@` and `/` in passwords unescaped. The host is what follows the last `@` of
    // the first stretch that has one, unless a port shows that there never was a password.
    let first = memchr::memchr(b'@', rest)?;
    let port = run(rest, |byte| byte.is_ascii_digit());
    if port > 0 && b"/?#,;')]>".contains(&rest[port]) {
        return None;
    }
    let stretch = first + run(&rest[first..], |byte| !b"/?,')".contains(&byte));
    let password = &rest[..memchr::memrchr(b'@', &rest[..stretch])?];
    let variable = password.split(|&byte| byte == b'/').next().is_some_and(is_placeholder);
    let start = start + user + 1;
    let is_secret =
        (!variable || password.starts_with(b"/")) && password.len() >= 3 && !is_stand_in(password);
    is_secret.then_some(start..start + password.len())
}

/// The password of `user:password@tcp(host)`, Go's address of a MySQL server, whose `@` is at `end`.
pub(super) fn dsn_password(text: &[u8], end: usize) -> Option<Span> {
    let before = tail(&text[..end], 128);
    let login = tail(before, run_back(before, |byte| byte > b' ' && !b"\"'`".contains(&byte)));
    let colon = login.windows(2).position(|two| is_word(two[0]) && two[1] == b':')? + 1;
    let password = &login[colon + 1..];
    let is_secret =
        !password.starts_with(b"//") && !is_placeholder(password) && !is_stand_in(password);
    is_secret.then_some(end - password.len()..end)
}

/// Whether JSON source could hold a URL with a password here once it is decoded.
pub(super) fn may_have_password(source: &[u8], start: usize) -> bool {
    let url = without_next_url(&source[start..]);
    url[..run(url, |byte| byte > b' ' && byte != b'"')].contains(&b'@')
}

fn is_ipv6(url: &[u8]) -> bool {
    url.starts_with(b"[") && !url.starts_with(MARK.as_bytes())
}

/// Stopping at the next URL means that no byte is looked at twice.
fn without_next_url(text: &[u8]) -> &[u8] {
    let text = head(text, MAX_USERINFO);
    let end = text.windows(3).position(|bytes| bytes == b"://" || bytes[0] <= b' ');
    &text[..end.unwrap_or(text.len())]
}
