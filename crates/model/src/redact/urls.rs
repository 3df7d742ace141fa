//! Passwords in URLs: `scheme://user:password@host`.

use super::assignments::is_placeholder;
use super::{Span, head, run};

/// The longest `user:password` that is looked for. Cloud databases sign in with long tokens.
const LONGEST: usize = 2048;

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
    (!variable || password.starts_with(b"/")).then_some(start..start + password.len())
}

/// Whether JSON source could hold a URL with a password here once it is decoded.
pub(super) fn may_have_password(source: &[u8], start: usize) -> bool {
    let url = without_next_url(&source[start..]);
    url[..run(url, |byte| byte > b' ' && byte != b'"')].contains(&b'@')
}

fn is_ipv6(url: &[u8]) -> bool {
    url.starts_with(b"[") && !url.starts_with(super::MARK.as_bytes())
}

/// Stopping at the next URL means that no byte is looked at twice.
fn without_next_url(text: &[u8]) -> &[u8] {
    let text = head(text, LONGEST);
    let end = text.windows(3).position(|bytes| bytes == b"://" || bytes[0] <= b' ');
    &text[..end.unwrap_or(text.len())]
}
