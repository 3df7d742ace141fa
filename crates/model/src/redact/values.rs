//! What a value looks like: random, chosen by a person, or only standing in for a secret.

use super::bytes::{
    MARK, Span, contains, ends_with, head, is_listed, is_word, run, run_back, starts_with,
};

/// Whether a value is filled in elsewhere, or hidden: `${PASSWORD}`, `<password>`, `%s`, `****` or a mark.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let variable = |name: &[u8]| {
        name.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'_')
            || name.iter().all(|&byte| is_word(byte) && !byte.is_ascii_lowercase())
    };
    match value {
        [b'$' | b'#', b'{', ..] | [b'$' | b'%', b'(', ..] | [b'{', b'{', ..] => true,
        [b'{', .., b'}']
        | [b'(', .., b')']
        | [b'<', .., b'>']
        | [b'%', .., b'%']
        | [b'%', _]
        | [b'%', b's', b':', ..] => true,
        [b'$', name @ ..] => variable(name) || starts_with(name, "env:"),
        _ => {
            value.starts_with(MARK.as_bytes())
                && !value[MARK.len()..].iter().any(u8::is_ascii_alphanumeric)
                || value.iter().all(|byte| b"*.".contains(byte))
        }
    }
}

/// Whether a value is what documentation writes in place of a secret: `secret`, `your-api-key`.
pub(super) fn is_stand_in(value: &[u8]) -> bool {
    #[rustfmt::skip]
    const WORDS: &[&str] = &[
        "password", "passphrase", "passwd", "pass", "pwd", "pw", "secret", "token", "key", "apikey", "user",
        "username", "test", "foo", "bar", "baz", "foobar", "xxx", "yyy", "abc", "xyz", "value",
        "string", "empty", "none", "null", "undefined", "true", "false", "mypassword", "mypass",
        "mysecret", "hidden", "masked", "todo", "dummy", "required", "optional", "fake", "bad", "wrong", "invalid",
        "example",
    ];
    const FIXTURES: &[&str] = &[
        "test", "fake", "dummy", "required", "optional", "mock", "wrong", "invalid", "expired",
        "example", "sample", "bad", "some",
    ];
    let value = head(value, 96);
    let word = &value[run(value, |byte| b"[<_*".contains(&byte))..];
    let word = &word[..word.len() - run_back(word, |byte| b"]>_*:".contains(&byte))];
    let first = &word[..run(word, |byte| byte.is_ascii_alphabetic())];
    word.is_empty()
        || is_listed(word, WORDS)
        || is_sample(value)
        || value.ends_with(b"...")
        || value.ends_with("…".as_bytes())
        || (is_listed(first, FIXTURES) && digits(word) <= 1 && names_one(word))
        || (word.contains(&b'_')
            && !word.iter().any(u8::is_ascii_lowercase)
            && digits(word) <= 1
            && names_one(word))
        || (starts_with(word, "your") && names_one(&word[4..]))
        || (digits(word) == 0
            && ["-here", "_here", "-xxx", "_xxx"].iter().any(|end| ends_with(word, end)))
}

/// Whether a value says that it is no real one.
pub(super) fn is_sample(value: &[u8]) -> bool {
    ["xxxxx", "placeholder", "redacted", "****"].iter().any(|word| contains(value, word))
        && !contains(value, MARK)
}

/// Whether `text` is a name such as `learn-compatible-estimator`, and not something random.
pub(super) fn reads_as_words(text: &[u8]) -> bool {
    let text = head(text, 128);
    let count = |class: fn(&u8) -> bool| text.iter().filter(|byte| class(byte)).count();
    let (digits, upper, lower) =
        (count(u8::is_ascii_digit), count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
    let mixed = upper > 0 && lower > 0 && (digits > 0 || upper.min(lower) * 4 >= text.len());
    let mut words = text.split(|byte| !byte.is_ascii_alphanumeric());
    !mixed && digits < 6 && words.all(|word| word.len() < 16)
}

/// Whether a machine made `text`: it keeps changing between digits, capitals and small letters.
pub(super) fn is_random(text: &[u8]) -> bool {
    let text = head(text, 128);
    let changes = text.windows(2).filter(|two| {
        let both = two[0].is_ascii_alphanumeric() && two[1].is_ascii_alphanumeric();
        both && (two[0].is_ascii_digit() != two[1].is_ascii_digit()
            || (two[0].is_ascii_lowercase() && two[1].is_ascii_uppercase()))
    });
    let in_words = text.split(|byte| !byte.is_ascii_lowercase()).map(<[u8]>::len);
    let in_words: usize = in_words.filter(|&length| length >= 4).sum();
    let one_case = !text.iter().any(u8::is_ascii_uppercase);
    // Names in camel case change as often, but have far more small letters.
    let small = text.iter().filter(|byte| byte.is_ascii_lowercase()).count();
    let is_name = in_words * 2 >= text.len() || (digits(text) < 2 && small * 8 > text.len() * 5);
    changes.count() * 6 >= text.len().max(12) && (one_case || !is_name)
}

/// Whether a word is a password wherever it stands, as `Gl4cier!Lake9` is and `sha256` is not.
pub(super) fn is_password_like(word: &[u8]) -> bool {
    const TERMS: &[&str] = &[
        "sha", "md5", "utf", "base32", "base64", "argon2", "pbkdf", "pkcs", "aes", "rsa", "oauth",
        "x509", "x25519", "ed25519", "scram", "hmac", "ipv", "http", "tls", "ssl", "rfc", "iso",
        "int", "uint", "win32", "latin", "cp12", "chacha", "blake", "ntlm",
    ];
    let has = |wanted: &[u8]| word.iter().any(|byte| wanted.contains(byte));
    let letters = word.iter().filter(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii()).count();
    let inner = word.get(1..word.len().saturating_sub(1)).unwrap_or_default();
    let has_symbol = inner.iter().any(|byte| b"!#$%^&*".contains(byte))
        || (inner.contains(&b'@') && word.iter().any(u8::is_ascii_uppercase));
    // `new_password2`, `%NL80211_PASSWORD`
    let is_name = names_one(word)
        && !has_symbol
        && (has(b"_") || (digits(word) == 1 && !word.iter().any(u8::is_ascii_uppercase)));
    let is_code =
        has(b",()[]{}<>\\|=`\"/") || contains(word, "::") || (has(b".") && names_one(word));
    let is_file = word.rsplit(|&byte| byte == b'.').next().is_some_and(|last| {
        let last = &last[..run(last, |byte| byte != b':')];
        last.len() < word.len()
            && has(b".")
            && (1..=4).contains(&last.len())
            && last.iter().all(u8::is_ascii_lowercase)
    });
    // `8-character`, `32-byte`
    let is_measure = matches!(word[run(word, |byte| byte.is_ascii_digit())..], [b'-' | b'+', ..]);
    let is_term = TERMS.iter().any(|term| {
        starts_with(word, term) && run(&word[term.len()..], |byte| byte.is_ascii_lowercase()) < 3
    });
    (6..=128).contains(&word.len())
        && letters >= 3
        && (digits(word) > 0 || has_symbol)
        && !(is_code
            || is_name
            || is_file
            || is_measure
            || is_term
            || is_placeholder(word)
            || is_stand_in(word))
}

/// Whether `text` names a member in code: `_context6.sent`, `identity.v3:Token`.
pub(super) fn is_member(text: &[u8]) -> bool {
    let is_name = |part: &[u8]| {
        part.first().is_some_and(|&first| first.is_ascii_alphabetic() || first == b'_')
            && part.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && digits(part) <= 2
    };
    text.contains(&b'.') && text.split(|byte| b".:".contains(byte)).all(is_name)
}

/// Whether `text` is three or more plain words that are joined, as in `blue.horse.battery`.
pub(super) fn is_phrase(text: &[u8]) -> bool {
    const OWNERS: &[&str] = &[
        "self", "this", "var", "local", "data", "config", "settings", "process", "env", "args",
        "req", "ctx",
    ];
    let words = || text.split(|byte| b"-.".contains(byte));
    let is_plain = |word: &[u8]| {
        word.len() >= 3 && word.iter().all(u8::is_ascii_lowercase) && !is_listed(word, OWNERS)
    };
    text.len() >= 14 && words().count() >= 3 && words().all(is_plain) && !names_one(text)
}

/// The inside of the string at the start of `text`, whose quotes may be escaped.
pub(super) fn quoted(text: &[u8]) -> Option<Span> {
    let escapes = opening_quote(text)?;
    let start = escapes + 1;
    let inside = &text[start..];
    // The quote closed a string, as in `print("password: " + password)`.
    if inside.first().is_none_or(|first| b" ,;)]}+\r".contains(first)) {
        return None;
    }
    if inside.starts_with(b".format(") {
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

/// Where the quote is that opens `text`, after any backslashes that escape it.
pub(super) fn opening_quote(text: &[u8]) -> Option<usize> {
    // Enough for four levels of escaping.
    let escapes = run(head(text, 15), |byte| byte == b'\\');
    matches!(text.get(escapes), Some(b'"' | b'\'' | b'`')).then_some(escapes)
}

pub(super) fn digits(text: &[u8]) -> usize {
    text.iter().filter(|byte| byte.is_ascii_digit()).count()
}

/// Whether text holds a word such as `password` as a name would: not as `supersecret` does.
pub(super) fn names_one(text: &[u8]) -> bool {
    ["pass", "pwd", "secret", "token", "key"].iter().any(|word| {
        text.windows(word.len()).enumerate().any(|(at, found)| {
            let starts =
                at == 0 || found[0].is_ascii_uppercase() || !text[at - 1].is_ascii_alphabetic();
            let goes_on = matches!(text.get(at + word.len()), Some(b'a'..=b'r' | b't'..=b'z'));
            starts && !(goes_on && *word == "key") && found.eq_ignore_ascii_case(word.as_bytes())
        })
    })
}

/// Whether a value says where a secret is, as `PWD=/home/dev` and `token: ./token.txt` do.
pub(super) fn is_path(value: &[u8]) -> bool {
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
