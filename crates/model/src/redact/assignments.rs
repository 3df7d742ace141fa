//! Secrets that are assigned to a name: `DB_PASSWORD=…`, `"apiKey": "…"`, `--token …`.
//!
//! Most such names are in source code and are given an expression, which must survive. So a value
//! is taken only if it is quoted, or could not be code.

use super::bytes::{Span, head, is_listed, is_word, run, shifted, tail};
use super::names::{MAX_JUDGED, Sort, repeats_name, scheme};
use super::values::{
    digits, is_member, is_password_like, is_phrase, is_random, names_one, opening_quote, quoted,
};

/// The value that is assigned to `name`, if it is a secret.
pub(super) fn secret(text: &[u8], name: Span, sort: Sort) -> Option<Span> {
    let (sign, start) = sign(text, &name).filter(|_| !is_documented(text, &name))?;
    let annotation = if sign == Sign::Colon { annotation(&text[start..]) } else { 0 };
    let start = start + annotation;
    let start = start + string_prefix(&text[start..]);
    let rest = &text[start..];
    let is_variable =
        sign != Sign::Spaced && !tail(&text[name.clone()], 3).iter().any(u8::is_ascii_lowercase);
    // In `NAME=value` even a credential may read as words, if it is not as short as an option.
    let may_be_words = is_variable
        && sign == Sign::Tight
        && run(head(rest, 8), |byte| byte > b' ' && byte != b'`') == 8;
    let sort = if may_be_words && sort == Sort::Credential { Sort::Password } else { sort };
    // Code compares a setting such as `update_password` with plain words.
    let is_comparison = text[name.end..start].windows(2).any(|two| two == b"==");
    let sort = if is_comparison && sort == Sort::Password { Sort::MaybePassword } else { sort };
    let value = match opening_quote(rest) {
        // In Markdown, the quote after `` `token:` `` closes the name.
        Some(0)
            if rest[0] == b'`' && text[..name.start].ends_with(b"`") && text[name.end] != b'`' =>
        {
            return None;
        }
        Some(_) => {
            let value = quoted(rest)?;
            shifted(sort.secret_in(&rest[value.clone()])?, value.start)
        }
        None if annotation > 0 => return None,
        None if text[..name.start].ends_with(b"${") => {
            bare(&rest[..memchr::memchr(b'}', head(rest, MAX_JUDGED))?], sort, sign, is_variable)?
        }
        None => {
            let in_ini = sign == Sign::Spaced && in_ini_section(&text[..name.start]);
            bare(rest, sort, if in_ini { Sign::Colon } else { sign }, is_variable)?
        }
    };
    (!repeats_name(&rest[value.clone()], &text[name])).then(|| shifted(value, start))
}

/// Whether `name` is assigned something on its own line, or described as a parameter. Either way
/// no sentence follows.
pub(super) fn is_code(text: &[u8], name: &Span) -> bool {
    is_documented(text, name) || matches!(sign(text, name), Some((Sign::Spaced | Sign::Tight, _)))
}

fn is_documented(text: &[u8], name: &Span) -> bool {
    ["param ", "@ivar ", "@type "].iter().any(|tag| text[..name.start].ends_with(tag.as_bytes()))
}

/// What joins a name to its value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    /// `=` with no space: a shell, a query, a connection string or a keyword argument.
    Tight,
    /// ` = `, `:=`, `=>` or `==`: mostly code.
    Spaced,
    /// `:`, as in YAML, a header, an object or a type annotation.
    Colon,
    /// The space after `--flag`.
    Flag,
}

/// The sign after a name, and where the value starts.
fn sign(text: &[u8], name: &Span) -> Option<(Sign, usize)> {
    let after = head(&text[name.end..], MAX_JUDGED);
    let blanks = |at: usize| at + run(&after[at..], |byte| byte == b' ' || byte == b'\t');
    let mut closing = run(after, |byte| b"\\\"'".contains(&byte));
    closing += usize::from(closing > 0 && after.get(closing) == Some(&b']'));
    let at = blanks(closing);
    let (sign, length) = match after[at..] {
        [b':', b':', ..] => return None,
        // The default in `${PASSWORD:-…}`.
        [b':', b'-', ..] if text[..name.start].ends_with(b"${") => (Sign::Tight, 2),
        [b'=', b'=', b'=', ..] => (Sign::Spaced, 3),
        [b':' | b'=' | b'?', b'=', ..] | [b'=', b'>', ..] => (Sign::Spaced, 2),
        [b':', ..] => (Sign::Colon, 1),
        // In `PASSWORD= make`, the value is empty.
        [b'=', ..] if at == 0 => return Some((Sign::Tight, name.end + 1)),
        [b'=', ..] => (Sign::Spaced, 1),
        _ if closing == 0 && at == 1 && is_flag(text, name) => (Sign::Flag, 0),
        _ => return None,
    };
    Some((sign, name.end + blanks(at + length)))
}

/// The length of `&str = ` in `PASSWORD: &str = "…"`; zero if there is no such type.
fn annotation(text: &[u8]) -> usize {
    let kind = run(head(text, MAX_JUDGED), |byte| is_word(byte) || b"&[]<>".contains(&byte));
    if text[kind..].starts_with(b" = ") { kind + " = ".len() } else { 0 }
}

/// Whether a space alone gives a name its value: `--password`, `-storepass`, Docker's `ENV`.
fn is_flag(text: &[u8], name: &Span) -> bool {
    text[name.start] == b'-' || text[..name.start].ends_with(b"ENV ")
}

/// The length of the `b` in `b"…"`, or of its like in Python, SQL and C#.
fn string_prefix(text: &[u8]) -> usize {
    usize::from(matches!(text, [b'b' | b'r' | b'u' | b'N' | b'@', b'"' | b'\'', ..]))
}

/// Whether `before` ends at the start of a line, a little below a `[section]`.
fn in_ini_section(before: &[u8]) -> bool {
    let is_header = |line: &[u8]| match line.trim_ascii_end() {
        [b'[', name @ .., b']'] => name.iter().all(|&byte| is_word(byte) || b" .:".contains(&byte)),
        _ => false,
    };
    before.ends_with(b"\n") && tail(before, 400).split(|&byte| byte == b'\n').any(is_header)
}

/// The unquoted value at the start of `text`, if it is a secret and not code.
fn bare(text: &[u8], sort: Sort, sign: Sign, is_variable: bool) -> Option<Span> {
    // An environment file lets a value hold what elsewhere would end it.
    let in_environment = is_variable && sign == Sign::Tight;
    let ends: &[u8] = match sign {
        _ if in_environment => b"\"'`\\",
        Sign::Tight => b"\"'`\\,;)}&",
        _ => b"\"'`\\,;)}",
    };
    let within = |byte: u8| byte > b' ' && !ends.contains(&byte);

    let start = if sort == Sort::Authorization { scheme(text) } else { 0 };
    let judged = head(&text[start..], MAX_JUDGED);
    let (value, after) = judged.split_at(run(judged, within));
    // The mark that ends a statement is no part of a placeholder.
    sort.secret_in(
        &text[..start + value.len() - usize::from(matches!(value, [_, .., b',' | b';' | b')']))],
    )?;

    let path = run(value, |byte| is_word(byte) || b".?!".contains(&byte));
    let has = |class: fn(&u8) -> bool| value.iter().any(class);
    let ends_line = matches!(after, [] | [b'\r' | b'\n', ..] | [b'\\', b'r' | b'n', ..])
        // A chain of calls goes on in the next line.
        && !after.trim_ascii_start().starts_with(b".");
    let is_code = match value[path..] {
        _ if is_keyword(value) => true,
        // A keyword argument in capitals is the one kind of code that looks like a variable.
        _ if in_environment => {
            let is_call = value[path..].starts_with(b"(") || value[path..].starts_with(b"[");
            let is_field = ["self.", "this.", "os.", "process.", "settings.", "config."]
                .iter()
                .any(|owner| value.starts_with(owner.as_bytes()));
            let is_hint = value[0] == b'<' && after.starts_with(b" ");
            is_field
                || is_hint
                || value.ends_with(b",")
                || (is_call && path > 0 && !has(u8::is_ascii_digit))
        }
        _ if is_member(value)
            && (sign == Sign::Spaced || value.contains(&b':') || after.starts_with(b",")) =>
        {
            true
        }
        [] if sign == Sign::Spaced && names_one(value) && digits(value) <= 1 => true,
        _ if !value[0].is_ascii() || b"$&*[{(<-|>!_#/=:%~^+?.@".contains(&value[0]) => {
            !(is_password_like(value) && is_random(value)
                || b"/+".contains(&value[0]) && is_random(value))
        }
        [b'(' | b'[' | b'<' | b'{', ..] | [b':', b':', ..] | [b'>', ..] => {
            !(is_variable && is_random(value) && !value.contains(&b':'))
        }
        // The prefix of a string, or a type.
        [] if path <= 2 => true,
        _ if sign == Sign::Spaced && value.len() < 6 && digits(value) == value.len() => true,
        _ if value[0].is_ascii_digit() => value.starts_with(b"0x") && value.len() <= 18,
        [] if is_reference(value) => !(sign == Sign::Colon && ends_line && is_phrase(value)),
        _ if has(u8::is_ascii_digit) || value.iter().any(|byte| b"@#%^+/=".contains(byte)) => false,
        // One plain word is a secret only where code would not stand.
        _ => {
            let is_setting = match sign {
                Sign::Tight => !matches!(after, [b',' | b')', ..]),
                Sign::Colon => {
                    start > 0 || (ends_line && (is_variable || !has(u8::is_ascii_uppercase)))
                }
                Sign::Flag => {
                    has(u8::is_ascii_lowercase)
                        && value.len() >= 6
                        && (ends_line || after.starts_with(b" -"))
                }
                Sign::Spaced => false,
            };
            !is_setting
        }
    };
    (!is_code).then(|| start..start + run(&text[start..], within))
}

fn is_keyword(value: &[u8]) -> bool {
    #[rustfmt::skip]
    const WORDS: &[&str] = &[
        "true", "false", "null", "none", "nil", "undefined", "str", "string", "bytes", "text",
        "any", "bool", "boolean", "int", "number", "required", "optional", "yes", "await", "new",
    ];
    is_listed(value, WORDS)
}

/// Whether an unquoted word is the name of a variable or a field: `new_password`, `env.DB_PASS`.
fn is_reference(value: &[u8]) -> bool {
    let dotted = value[..value.len() - 1].contains(&b'.');
    let constant = value.contains(&b'_') && !value.iter().any(u8::is_ascii_lowercase);
    match digits(value) {
        0 => dotted || constant || (names_one(value) && !value.contains(&b'-')),
        1 | 2 if (dotted || constant) && names_one(value) => true,
        // `x25519_private_key` and `s3.region`, but not `my_secret_pass9`.
        _ => {
            (dotted || (value.contains(&b'_') && names_one(value)))
                && value.last().is_some_and(u8::is_ascii_alphabetic)
                && !is_random(value)
        }
    }
}
