//! Passwords in the syntax of `.netrc`, `.pgpass`, SQL and servers' settings.

use super::bytes::{
    Span, ends_with, head, is_listed, is_word, run, run_back, shifted, skip_blanks, starts_with,
    tail,
};
use super::names::Sort;
use super::values::{is_password_like, quoted};

/// The ports that are looked for in `host:port:database:user:password`, and its wildcard.
pub(super) const PGPASS_SIGNS: &[&str] = &[":543", ":6432:", ":6543:", ":25060:", ":26257:", ":*:"];

/// How much is read to judge a password.
const MAX_BYTES: usize = 256;

/// The password that follows `name` after only a space, where a syntax says that it is one.
pub(super) fn after_keyword(text: &[u8], name: Span) -> Option<Span> {
    let start = skip_blanks(text, name.end);
    let (keyword, rest) = (&text[name.clone()], head(&text[start..], MAX_BYTES));
    let before = tail(&text[..name.start], 200);
    let earlier: Vec<_> =
        before.split(u8::is_ascii_whitespace).filter(|it| !it.is_empty()).rev().take(4).collect();
    let was = |back: usize, words| {
        earlier.get(back).is_some_and(|word| is_listed(tail(word, run_back(word, is_word)), words))
    };

    let in_netrc = keyword == b"password"
        && was(1, &["login"])
        && (was(3, &["machine"]) || was(2, &["default"]));
    let in_settings =
        is_listed(keyword, &["requirepass", "masterauth", "rootpw", "bindpw", "auth_pass"])
            && matches!(before, [] | [.., b'\n' | b' ' | b'\t']);
    let in_sql = is_listed(keyword, &["password"])
        && rest.starts_with(b"'")
        && (keyword == b"PASSWORD"
            || was(0, &["with", "encrypted", "login"])
            || was(1, &["user", "role"]));
    (start > name.end && (in_netrc || in_settings || in_sql)).then_some(())?;
    let word = || {
        let length = run(rest, |byte| byte.is_ascii_graphic() && !b"\"'`\\".contains(&byte));
        (in_netrc || rest.get(length) != Some(&b' ')).then_some(0..length)
    };
    let value = quoted(rest).or_else(word)?;
    Sort::Password.secret_in(&rest[value.clone()]).map(|_| whole(text, start, value))
}

/// The password of `IDENTIFIED [WITH plugin] BY …`, whose first word ends at `end`.
pub(super) fn identified_by(text: &[u8], end: usize) -> Option<Span> {
    let mut at = skip_blanks(text, end);
    if starts_with(&text[at..], "with ") {
        at += "with ".len();
        at = skip_blanks(text, at + run(head(&text[at..], 64), |byte| byte > b' '));
    }
    starts_with(&text[at..], "by ").then_some(())?;
    at = skip_blanks(text, at + "by".len());
    let rest = head(&text[at..], MAX_BYTES);
    // "Identified by" is English too.
    let in_capitals = text[..end].ends_with(b"IDENTIFIED ");
    let statement = tail(&text[..end], 160);
    let in_sql = in_capitals
        || statement.split(|&byte| byte == b' ').any(|word| {
            ends_with(word, "create") || ends_with(word, "alter") || ends_with(word, "grant")
        });
    let word = || {
        Some(0..run(rest, |byte| byte.is_ascii_graphic() && byte != b';'))
            .filter(|word| is_password_like(&rest[word.clone()]))
    };
    let value = quoted(rest).or_else(word).filter(|_| in_sql)?;
    Sort::Password.secret_in(&rest[value.clone()]).map(|_| whole(text, at, value))
}

/// The password of the `.pgpass` entry whose port follows the colon at `colon`.
pub(super) fn pgpass(text: &[u8], colon: usize) -> Option<Span> {
    let has_host = text[..colon].last().is_some_and(|&byte| is_word(byte) || byte == b'*');
    let rest = head(&text[colon + 1..], MAX_BYTES);
    let entry = &rest[..run(rest, |byte| byte.is_ascii_graphic() && !b"\"'`".contains(&byte))];
    let mut fields = entry.splitn(4, |&byte| byte == b':');
    let (port, database, user, password) =
        (fields.next()?, fields.next()?, fields.next()?, fields.next()?);
    let is_name = |field: &[u8]| {
        field == b"*"
            || (field.first().is_some_and(u8::is_ascii_alphabetic)
                && field.iter().all(|&byte| is_word(byte) || b".@".contains(&byte)))
    };
    // An ARN and a CPE name have wildcards too, and more fields.
    let host = tail(
        &text[..colon],
        run_back(tail(&text[..colon], 128), |byte| is_word(byte) || b".*".contains(&byte)),
    );
    let is_first = !text[..colon - host.len()].ends_with(b":");
    let is_entry = has_host
        && is_first
        && (port == b"*" || port.iter().all(u8::is_ascii_digit))
        && is_name(database)
        && is_name(user);
    let start = entry.len() - password.len();
    let password = &password[..memchr::memmem::find(password, b"\\n").unwrap_or(password.len())];
    (is_entry && Sort::Password.secret_in(password).is_some())
        .then(|| whole(text, colon + 1, start..start + password.len()))
}

/// A `value` that was found in the bytes from `start` on, with any part that lay beyond them.
fn whole(text: &[u8], start: usize, value: Span) -> Span {
    let within = |byte: u8| byte > b' ' && !b"\"'`".contains(&byte);
    let more = if value.end == MAX_BYTES { run(&text[start + MAX_BYTES..], within) } else { 0 };
    shifted(value.start..value.end + more, start)
}
