//! Secrets known by the name they are given: `DB_PASSWORD=…`, `"apiKey": "…"`, `--token …`.
//!
//! Most such names are in source code and are given an expression, which must survive. So a value
//! is taken only if it is quoted, or could not be code.

use super::tokens::reads_as_words;
use super::{MARK, Span, head, is_word, run, run_back, tail};

/// Every name that [`Sort::of`] knows holds one of these.
pub(super) const STEMS: &[&str] = &[
    "pass", "Pass", "PASS", "pwd", "Pwd", "PWD", "ecret", "ECRET", "oken", "OKEN", "key", "Key",
    "KEY", "uthoriz", "UTHORIZ",
];

/// How much of a name, or of a value, is looked at to judge it.
const JUDGED: usize = 96;

/// What a name says of its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    /// A person may have chosen it, so it can be any text.
    Password,
    /// A machine made it. Lexers have tokens and maps have keys, so it must also look the part.
    Credential,
    /// A credential after a scheme such as `Basic`.
    Authorization,
}

impl Sort {
    /// The sort of a name in any case and with any separators, if it is a secret's.
    pub(super) fn of(name: &[u8]) -> Option<Self> {
        const STAGES: &[&str] = &["prod", "production", "staging", "dev", "test", "live", "base"];
        const PASSES: &[&str] = &["db", "pg", "sql", "redis", "smtp", "mail", "admin", "user"];
        const CURSORS: &[&str] = &["page", "next", "continuation", "sync", "progress", "cancel"];
        const KEYS: &[&str] = &[
            "api",
            "access",
            "secret",
            "private",
            "auth",
            "account",
            "app",
            "client",
            "master",
            "signing",
            "encryption",
            "license",
            "service",
            "subscription",
        ];
        let name = tail(name, JUDGED);
        let letters = name.iter().filter(|byte| byte.is_ascii_alphabetic());
        let letters: String = letters.map(|byte| char::from(byte.to_ascii_lowercase())).collect();
        let letters =
            STAGES.iter().find_map(|stage| letters.strip_suffix(stage)).unwrap_or(&letters);
        let ends = |text: &str, words: &[&str]| words.iter().any(|word| text.ends_with(word));
        let is = |noun, kinds| letters.strip_suffix(noun).is_some_and(|rest| ends(rest, kinds));

        if ends(letters, &["password", "passwd", "passphrase", "pwd"])
            || is("pass", PASSES)
            || name.ends_with(b"_PASS")
        {
            Some(Self::Password)
        } else if letters.ends_with("secret")
            || (letters.ends_with("token") && !is("token", CURSORS))
            || is("key", KEYS)
            || (name.ends_with(b"_KEY") && !is("key", &["public", "cache", "storage", "primary"]))
        {
            Some(Self::Credential)
        } else {
            letters.ends_with("authorization").then_some(Self::Authorization)
        }
    }

    /// The secret part of a value that is known to be a literal.
    pub(super) fn secret_in(self, value: &[u8]) -> Option<Span> {
        let start = if self == Self::Authorization { scheme(value) } else { 0 };
        let judged = head(&value[start..], JUDGED);
        let secret = match self {
            _ if is_placeholder(judged) || is_path(judged) => false,
            // A sentence about a password is a label or an error message.
            Self::Password => judged.len() >= 3 && !(judged.contains(&b' ') && names_one(judged)),
            Self::Credential | Self::Authorization => {
                let coded = digits(judged) > 0 && judged.iter().any(u8::is_ascii_alphabetic);
                let starts_lower = |part: &[u8]| part.first().is_some_and(u8::is_ascii_lowercase);
                let is_setting = judged.contains(&b'.')
                    && digits(judged) <= 2
                    && judged.split(|&byte| byte == b'.').all(starts_lower);
                judged.len() >= 8
                    && !is_setting
                    && judged.iter().all(u8::is_ascii_graphic)
                    && (coded || start > 0 || !reads_as_words(judged))
            }
        };
        secret.then_some(start..value.len())
    }
}

/// The value given to the name that `stem` is part of, if both are a secret's.
pub(super) fn secret(text: &[u8], stem: Span) -> Option<Span> {
    let name = name_around(text, stem);
    let (sign, start) = sign(text, &name)?;
    let name = &text[name];
    let sort = Sort::of(name)?;
    let start = start + if sign == Sign::Colon { annotation(&text[start..]) } else { 0 };
    let rest = &text[start..];
    let value = match opening_quote(rest) {
        Some(quote) => {
            let value = quoted(rest, quote)?;
            let secret = sort.secret_in(&rest[value.clone()])?;
            value.start + secret.start..value.end
        }
        None => bare(rest, name, sort, sign)?,
    };
    Some(start + value.start..start + value.end)
}

/// Whether JSON source could hold a secret's name and a value here once it is decoded.
pub(super) fn may_be_secret(source: &[u8], stem: Span) -> bool {
    let name = name_around(source, stem);
    let after = head(&source[name.end..], JUDGED);
    // The `t` is that of an escaped tab.
    let skipped = run(after, |byte| byte.is_ascii_whitespace() || b"\\\"']t".contains(&byte));
    let flag =
        || after.starts_with(b" ") && source[name.clone()].windows(2).any(|two| two == b"--");
    (matches!(after.get(skipped), Some(b':' | b'=')) || flag()) && Sort::of(&source[name]).is_some()
}

/// Whether a value stands in for a secret: `${PASSWORD}`, `<password>`, `%s`, `****` or a mark.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let variable = |name: &[u8]| {
        name.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'_')
            || name.iter().all(|&byte| is_word(byte) && !byte.is_ascii_lowercase())
    };
    match value {
        [b'$' | b'#', b'{', ..] | [b'$' | b'%', b'(', ..] | [b'{', b'{', ..] => true,
        [b'{', .., b'}'] | [b'<', .., b'>'] | [b'%', .., b'%'] | [b'%', _] => true,
        [b'$', name @ ..] => variable(name),
        _ => value == MARK.as_bytes() || value.iter().all(|byte| b"*.".contains(byte)),
    }
}

fn name_around(text: &[u8], stem: Span) -> Span {
    const REACH: usize = 40;
    let before = run_back(tail(&text[..stem.start], REACH), is_word);
    stem.start - before..stem.end + run(head(&text[stem.end..], REACH), is_word)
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
    let after = head(&text[name.end..], JUDGED);
    let blanks = |at: usize| at + run(&after[at..], |byte| byte == b' ' || byte == b'\t');
    let mut closing = run(after, |byte| b"\\\"'".contains(&byte));
    closing += usize::from(closing > 0 && after.get(closing) == Some(&b']'));
    let at = blanks(closing);
    let (sign, length) = match after[at..] {
        [b':', b':', ..] => return None,
        [b'=', b'=', b'=', ..] => (Sign::Spaced, 3),
        [b':' | b'=', b'=', ..] | [b'=', b'>', ..] => (Sign::Spaced, 2),
        [b':', ..] => (Sign::Colon, 1),
        // In `PASSWORD= make`, the value is empty.
        [b'=', ..] if at == 0 => return Some((Sign::Tight, name.end + 1)),
        [b'=', ..] => (Sign::Spaced, 1),
        _ if closing == 0 && at == 1 && text[name.start..].starts_with(b"--") => (Sign::Flag, 0),
        _ => return None,
    };
    Some((sign, name.end + blanks(at + length)))
}

/// The length of `&str = ` in `PASSWORD: &str = "…"`; zero if there is no such type.
fn annotation(text: &[u8]) -> usize {
    let kind = run(head(text, JUDGED), |byte| is_word(byte) || b"&[]".contains(&byte));
    if text[kind..].starts_with(b" = ") { kind + " = ".len() } else { 0 }
}

/// Where the quote is that opens `text`, after any backslashes that escape it.
fn opening_quote(text: &[u8]) -> Option<usize> {
    // Enough for four levels of escaping.
    let escapes = run(head(text, 15), |byte| byte == b'\\');
    matches!(text.get(escapes), Some(b'"' | b'\'' | b'`')).then_some(escapes)
}

/// The inside of the string whose opening quote follows so many `escapes`.
fn quoted(text: &[u8], escapes: usize) -> Option<Span> {
    let start = escapes + 1;
    let inside = &text[start..];
    // The quote closed a string, as in `print("password: " + password)`.
    if inside.first().is_none_or(|first| b" ,;)]}+\r".contains(first)) {
        return None;
    }
    for at in memchr::memchr2_iter(text[escapes], b'\n', inside) {
        if inside[at] == b'\n' {
            break;
        }
        let own = run_back(&inside[..at], |byte| byte == b'\\');
        if own < escapes || own % (2 * escapes + 2) == escapes {
            return Some(start..start + at - own.min(escapes));
        }
    }
    Some(start..start + run(inside, |byte| byte > b' '))
}

/// The unquoted value at the start of `text`, if it is a secret and not code.
fn bare(text: &[u8], name: &[u8], sort: Sort, sign: Sign) -> Option<Span> {
    let variable = sign != Sign::Spaced && !tail(name, 3).iter().any(u8::is_ascii_lowercase);
    // An environment file lets a value hold what elsewhere would end it.
    let ends: &[u8] = if variable && sign == Sign::Tight { b"\"'`\\" } else { b"\"'`\\,;&)}" };
    let within = |byte: u8| byte > b' ' && !ends.contains(&byte);

    let start = if sort == Sort::Authorization { scheme(text) } else { 0 };
    let judged = head(&text[start..], JUDGED);
    let (value, after) = judged.split_at(run(judged, within));
    sort.secret_in(&text[..start + value.len()])?;

    let path = run(value, |byte| is_word(byte) || b".?!".contains(&byte));
    let has = |class: fn(&u8) -> bool| value.iter().any(class);
    let is_code = match value[path..] {
        _ if !value[0].is_ascii() || b"$&*[{(<-|>!_".contains(&value[0]) => {
            !(variable && sign == Sign::Tight)
        }
        [b'(' | b'[' | b'<' | b'{', ..] | [b':', b':', ..] | [b'>', ..] => {
            !(variable && has(u8::is_ascii_digit))
        }
        // The prefix of a string, or a type.
        [] if path <= 2 || is_keyword(value) => true,
        _ if value[0].is_ascii_digit() => value.starts_with(b"0x") && value.len() <= 18,
        [] if is_reference(value) => true,
        _ if has(u8::is_ascii_digit) || value.iter().any(|byte| b"@#%^+/=".contains(byte)) => false,
        // One plain word is a secret only where code would not stand.
        _ => {
            let ends_line = matches!(after, [] | [b'\r' | b'\n', ..] | [b'\\', b'r' | b'n', ..]);
            let is_setting = match sign {
                Sign::Tight => variable || !matches!(after, [b',' | b')', ..]),
                Sign::Colon => {
                    start > 0 || (ends_line && (variable || !has(u8::is_ascii_uppercase)))
                }
                Sign::Spaced | Sign::Flag => false,
            };
            !is_setting
        }
    };
    (!is_code).then(|| start..start + run(&text[start..], within))
}

/// The length of `Basic ` or the like at the start of a header's value.
fn scheme(value: &[u8]) -> usize {
    let starts = |scheme: &[u8]| head(value, scheme.len()).eq_ignore_ascii_case(scheme);
    let schemes: [&[u8]; 4] = [b"Basic ", b"Bearer ", b"Token ", b"ApiKey "];
    schemes.into_iter().find(|scheme| starts(scheme)).map_or(0, <[u8]>::len)
}

fn digits(text: &[u8]) -> usize {
    text.iter().filter(|byte| byte.is_ascii_digit()).count()
}

fn is_keyword(value: &[u8]) -> bool {
    const WORDS: &[&str] = &[
        "true",
        "false",
        "null",
        "none",
        "nil",
        "undefined",
        "str",
        "string",
        "bytes",
        "text",
        "any",
        "bool",
        "boolean",
        "int",
        "number",
        "required",
        "optional",
        "yes",
        "await",
        "new",
    ];
    WORDS.iter().any(|word| value.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether an unquoted word is the name of a variable or a field: `new_password`, `env.DB_PASS`.
fn is_reference(value: &[u8]) -> bool {
    let dotted = value[..value.len() - 1].contains(&b'.');
    let constant = value.contains(&b'_') && !value.iter().any(u8::is_ascii_lowercase);
    match digits(value) {
        0 => dotted || constant || (names_one(value) && !value.contains(&b'-')),
        1 | 2 => (dotted || constant) && names_one(value),
        _ => false,
    }
}

/// Whether text holds a word such as `password` as a name would: not as `supersecret` does.
fn names_one(text: &[u8]) -> bool {
    ["pass", "pwd", "secret", "token", "key"].iter().any(|word| {
        text.windows(word.len()).enumerate().any(|(at, found)| {
            let starts =
                at == 0 || found[0].is_ascii_uppercase() || !text[at - 1].is_ascii_alphabetic();
            starts && found.eq_ignore_ascii_case(word.as_bytes())
        })
    })
}

/// Whether a value says where a secret is, as `PWD=/home/dev` and `token: ./token.txt` do.
fn is_path(value: &[u8]) -> bool {
    match value {
        [b'.' | b'~', b'/', ..] | [b'.', b'.', b'/', ..] | [_, b':', b'\\' | b'/', ..] => true,
        // Base64 can start with a slash too, but its first stretch is seldom one lower-case word.
        [b'/', rest @ ..] => {
            let folder = rest.split(|&byte| byte == b'/').next().unwrap_or_default();
            folder == b"Users"
                || folder.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'_' | b'-'))
        }
        _ => value.starts_with(b"http://") || value.starts_with(b"https://"),
    }
}
