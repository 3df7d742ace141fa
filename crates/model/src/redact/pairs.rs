//! Secrets that stand beside their name with no `=` between: XML, arguments, `name` and `value`.

use super::bytes::{
    Span, ends_with, head, is_word, run, run_back, shifted, skip_blanks, starts_with, tail,
};
use super::names::{Sort, repeats_name};
use super::values::{is_password_like, is_random, quoted};

/// The value that goes with `name`, if it is a secret.
pub(super) fn secret(text: &[u8], name: Span, sort: Sort) -> Option<Span> {
    let (before, after) = (&text[..name.start], &text[name.end..]);
    let value = element(before, after)
        .or_else(|| value_field(before, after))
        .or_else(|| argument(before, after, sort))?;
    let secret = shifted(sort.secret_in(&after[value.clone()])?, value.start);
    (!repeats_name(&after[secret.clone()], &text[name.clone()])).then(|| shifted(secret, name.end))
}

/// The password of `auth=("user", "…")`, `login("user", "…")` and the like, from the name's `end`.
pub(super) fn second_argument(text: &[u8], end: usize) -> Option<Span> {
    let open = end + run(head(&text[end..], 4), |byte| b" =".contains(&byte));
    text[open..].starts_with(b"(").then_some(())?;
    let user = shifted(quoted(head(&text[open + 1..], 96))?, open + 1);
    let password = next_string(text, user.end)?;
    is_password_like(&text[password.clone()]).then_some(password)
}

/// `<password>…</password>`, `<entry key="password">…</entry>` and a property list's pair.
fn element(before: &[u8], after: &[u8]) -> Option<Span> {
    let opening = tail(before, 16);
    let opens = opening.rsplit(|&byte| byte == b'<').next().is_some_and(|namespace| {
        namespace.len() < opening.len()
            && (namespace.is_empty() || namespace.ends_with(b":") && !namespace.starts_with(b"/"))
    });
    let start = match after {
        [b'>', ..] if opens => 1,
        [b' ', ..] if opens => memchr::memchr(b'>', head(after, 160))? + 1,
        [b'"', b'>', ..] if is_labelled(before) => 2,
        [b'<', b'/', ..] if is_labelled(before) => {
            let close = memchr::memchr(b'>', head(after, 8))? + 1;
            let next = close + run(head(&after[close..], 80), |byte| byte.is_ascii_whitespace());
            next + ["<string>", "<value>"]
                .iter()
                .find(|tag| starts_with(&after[next..], tag))?
                .len()
        }
        _ => return None,
    };
    let inside = head(&after[start..], 1024);
    if let Some(data) = inside.strip_prefix(b"<![CDATA[") {
        return Some(shifted(0..memchr::memmem::find(data, b"]]>")?, start + "<![CDATA[".len()));
    }
    let end = run(inside, |byte| byte != b'<' && byte != b'\n');
    inside[end..].starts_with(b"</").then_some(start..start + end)
}

/// `key="Password" value="…"`, and `name: PASSWORD` with `value: …` on the next line.
fn value_field(before: &[u8], after: &[u8]) -> Option<Span> {
    is_labelled(before).then_some(())?;
    // Between them may lie quotes, a comma, a line's number and its indentation.
    let field = run(head(after, 96), |byte| !byte.is_ascii_alphabetic());
    let field = field + if starts_with(&after[field..], "parameter") { 9 } else { 0 };
    starts_with(&after[field..], "value").then_some(())?;
    let sign = field + "value".len();
    let gap = head(&after[sign..], 8);
    let gap = &gap[..gap.iter().position(|byte| b":=".contains(byte))?];
    gap.iter().all(|byte| b" \"'\\".contains(byte)).then_some(())?;
    let start = skip_blanks(after, sign + gap.len() + 1);
    let rest = head(&after[start..], 1024);
    let bare = || {
        let length = run(rest, |byte| byte > b' ');
        let ends_line = matches!(rest[length..], [] | [b'\r' | b'\n', ..]);
        (ends_line && !rest[..length].iter().any(|byte| b"(,".contains(byte))).then_some(0..length)
    };
    Some(shifted(quoted(rest).or_else(bare)?, start))
}

/// Whether `before` ends in `name="`, `<key>` or the like, and perhaps the start of a dotted name.
fn is_labelled(before: &[u8]) -> bool {
    let before = tail(before, 96);
    let before = &before[..before.len() - run_back(before, |byte| is_word(byte) || byte == b'.')];
    let label = &before[..before.len() - run_back(before, |byte| b" :=>\"'\\".contains(&byte))];
    ends_with(label, "name") || ends_with(label, "key")
}

/// `setPassword("…")`, `define('DB_PASSWORD', '…')` and `env.PASSWORD || "…"`.
fn argument(before: &[u8], after: &[u8], sort: Sort) -> Option<Span> {
    // The `#` is that of a form field's selector.
    let value = match (before.strip_suffix(b"#").unwrap_or(before), after) {
        (_, [b'(', ..]) => shifted(quoted(&after[1..])?, 1),
        ([call @ .., b'"' | b'\''], _) if tail(call, 4).trim_ascii_end().ends_with(b"(") => {
            next_string(after, 0)?
        }
        (_, [b' ', b'|', b'|', b' ', ..] | [b' ', b'?', b'?', b' ', ..]) => {
            shifted(quoted(&after[4..])?, 4)
        }
        _ => return None,
    };
    let literal = &after[value.clone()];
    let is_secret = match sort {
        Sort::Password => {
            let is_constant = ends_with(tail(before, 10).trim_ascii(), "define('")
                || ends_with(before, "define( '");
            is_constant || is_password_like(literal)
        }
        _ => {
            literal.len() >= 16
                && is_random(literal)
                && literal.iter().all(|&byte| is_word(byte) || b"+/=.".contains(&byte))
        }
    };
    is_secret.then_some(value)
}

/// The string after the one that closes at `end`, if a comma stands between them.
fn next_string(text: &[u8], end: usize) -> Option<Span> {
    let comma = end + run(head(&text[end..], 8), |byte| b"\\\"'".contains(&byte));
    text[comma..].starts_with(b",").then_some(())?;
    let start = skip_blanks(text, comma + 1);
    Some(shifted(quoted(head(&text[start..], 1024))?, start))
}
