//! What a name says of its value: `DB_PASSWORD` much, `PARTITION_KEY` nothing.

use super::bytes::{Span, ends_with, head, is_listed, is_word, run, run_back, starts_with, tail};
use super::values::{
    digits, is_password_like, is_path, is_placeholder, is_random, is_stand_in, names_one,
    reads_as_words,
};

/// Every name that [`Sort::of`] knows holds one of these, or one of [`FOREIGN_PASSWORDS`].
pub(super) const STEMS: &[&str] = &[
    "pass", "pwd", "_pw", "rootpw", "bindpw", "psk", "secret", "token", "key", "auth", "creden",
    "creds", "_salt",
];

/// "Password" in other languages, as it is spelt in a name.
#[rustfmt::skip]
pub(super) const FOREIGN_PASSWORDS: &[&str] = &[
    "passwort", "kennwort", "contrasena", "senha", "motdepasse", "mdp", "wachtwoord", "haslo",
    "heslo", "losenord", "salasana", "adgangskode", "passord", "sifre", "parola", "jelszo",
];

/// How much of a name, or of a value, is looked at to judge it.
pub(super) const MAX_JUDGED: usize = 96;

/// What a name says of its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    /// A person may have chosen it, so it can be any text.
    Password,
    /// `pass` alone is also a test's result, so the value must look like a password.
    MaybePassword,
    /// A machine made it. Lexers have tokens and maps have keys, so it must also look the part.
    Credential,
    /// Most keys are no secret, so the value must be long and random.
    MaybeCredential,
    /// A credential after a scheme such as `Basic`.
    Authorization,
}

impl Sort {
    /// The sort of a name in any case and with any separators, if it is a secret's.
    pub(super) fn of(name: &[u8]) -> Option<Self> {
        #[rustfmt::skip]
        const SUFFIXES: &[&str] = &[
            "prod", "production", "staging", "stage", "dev", "test", "live", "local", "base",
            "data", "value", "old", "new", "b64", "hex", "plain",
        ];
        const PASSES: &[&str] = &[
            "db", "pg", "sql", "redis", "smtp", "mail", "admin", "user", "root", "ssh", "store",
            "key", "require", "ftp", "wifi", "auth", "proxy", "login", "bind",
        ];
        const CHOSEN_SECRETS: &[&str] =
            &["jwt", "session", "cookie", "client", "app", "webhook", "signing", "shared", "auth"];
        #[rustfmt::skip]
        const CURSORS: &[&str] = &[
            "page", "next", "continuation", "sync", "progress", "cancel", "cancellation", "resume",
            "idempotency", "eos", "bos", "pad", "unk", "mask", "sep", "cls",
        ];
        #[rustfmt::skip]
        const SECRET_KEYS: &[&str] = &[
            "api", "access", "secret", "private", "priv", "auth", "account", "app", "application",
            "client", "master", "signing", "encryption", "license", "licence", "service",
            "subscription", "admin", "write", "preshared", "shared", "consumer", "deploy",
        ];
        #[rustfmt::skip]
        const DATA_KEYS: &[&str] = &[
            "public", "pub", "publishable", "cache", "storage", "primary", "partition", "sort",
            "range", "hash", "foreign", "row", "object", "idempotency", "routing", "shard", "group",
            "index", "map", "lookup", "dedup", "unique", "query", "message", "host", "site",
            "issue", "project", "item", "session", "state", "entry", "node", "file", "socket", "websocket",
        ];

        let (mut rest, mut last) = split_last_word(tail(name, MAX_JUDGED));
        if !rest.is_empty() && (last.len() == 1 || is_listed(last, SUFFIXES)) {
            (rest, last) = split_last_word(rest);
        }
        // What stands before a noun, be the name `api_key` or `apikey`.
        let before = |noun: &str| {
            ends_with(last, noun).then(|| match &last[..last.len() - noun.len()] {
                [] => split_last_word(rest).1,
                joined => joined,
            })
        };
        let is_one_of =
            |word: &[u8], list: &[&str]| list.iter().any(|known| ends_with(word, known));
        let in_capitals = !last.iter().any(u8::is_ascii_lowercase);

        if let Some(kind) = before("key") {
            match kind {
                [] => None,
                _ if is_one_of(kind, SECRET_KEYS) => Some(Self::Credential),
                _ => (last.len() == 3 && !is_listed(kind, DATA_KEYS))
                    .then_some(Self::MaybeCredential),
            }
        } else if let Some(kind) = before("token") {
            (!is_listed(kind, CURSORS)).then_some(Self::Credential)
        } else if let Some(kind) = before("secret") {
            Some(if is_listed(kind, CHOSEN_SECRETS) { Self::Password } else { Self::Credential })
        } else if is_one_of(
            last,
            &["password", "passwd", "passphrase", "passcode", "pwd", "masterauth"],
        ) || is_listed(last, FOREIGN_PASSWORDS)
            || ends_with(name, "mot_de_passe")
        {
            Some(Self::Password)
        } else if let Some(kind) = before("pass").or_else(|| before("pw")) {
            let is_word = is_listed(last, &["pass", "pw"]);
            match is_one_of(kind, PASSES) || (is_word && in_capitals && !kind.is_empty()) {
                true => Some(Self::Password),
                false => (is_word && !in_capitals).then_some(Self::MaybePassword),
            }
        } else if ends_with(last, "authorization") {
            Some(Self::Authorization)
        } else if is_listed(last, &["psk"]) {
            Some(Self::MaybePassword)
        } else if is_one_of(last, &["auth", "credential", "credentials", "creds"])
            || is_listed(last, &["salt"])
        {
            Some(Self::MaybeCredential)
        } else {
            None
        }
    }

    /// The secret part of a value that is known to be a literal.
    pub(super) fn secret_in(self, value: &[u8]) -> Option<Span> {
        let start = if self == Self::Authorization { scheme(value) } else { 0 };
        let judged = head(&value[start..], MAX_JUDGED);
        let is_one_word = || judged.iter().all(u8::is_ascii_graphic);
        let secret = match self {
            _ if is_placeholder(judged) || is_path(judged) || is_stand_in(judged) => false,
            Self::Password => judged.len() >= 3 && !is_decimal(judged) && !is_message(judged),
            Self::MaybePassword => !is_message(judged) && is_password_like(judged),
            Self::MaybeCredential => {
                let is_encoded =
                    judged.iter().all(|&byte| is_word(byte) || b"+/=.:~".contains(&byte));
                judged.len() >= 16 && is_encoded && is_random(judged)
            }
            Self::Credential | Self::Authorization => {
                let coded = digits(judged) > 0 && judged.iter().any(u8::is_ascii_alphabetic);
                let starts_lower = |part: &[u8]| part.first().is_some_and(u8::is_ascii_lowercase);
                let is_setting = judged.contains(&b'.')
                    && digits(judged) <= 2
                    && judged.split(|&byte| byte == b'.').all(starts_lower);
                judged.len() >= 8
                    && !is_setting
                    && is_one_word()
                    && (coded || start > 0 || !reads_as_words(judged))
            }
        };
        secret.then_some(start..value.len())
    }
}

/// The name that `stem` is part of, unless what follows shows that no value is given to it.
pub(super) fn around(text: &[u8], stem: Span) -> Option<Span> {
    const REACH: usize = 40;
    let end = stem.end + run(head(&text[stem.end..], REACH), is_word);
    let may_have_value = match text[end..] {
        // Every line of a transcript counts its tokens.
        _ if text[..end].ends_with(b"okens") => false,
        [b'(', next, ..] => b"\\\"'".contains(&next),
        // A sentence may go on, or have given the value already.
        [b',' | b'.', next, ..] => next <= b' ' || b"\\\"".contains(&next),
        [next, ..] => !b";)]}/[".contains(&next),
        [] => true,
    };
    may_have_value.then_some(())?;
    let start = stem.start - run_back(tail(&text[..stem.start], REACH), is_word);
    let is_escape =
        start < stem.start && text[..start].ends_with(b"\\") && b"nrt".contains(&text[start]);
    Some(start + usize::from(is_escape)..end)
}

/// Whether a value only spells its name, as a constant does: `DB_PASSWORD = "db-password"`.
pub(super) fn repeats_name(value: &[u8], name: &[u8]) -> bool {
    fn backwards(text: &[u8]) -> impl Iterator<Item = u8> {
        text.iter().rev().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase)
    }
    let mut name = backwards(name);
    value.iter().all(|&byte| is_word(byte) || byte == b'.')
        && backwards(value).all(|byte| name.next() == Some(byte))
}

/// The length of `Basic ` or the like at the start of a header's value.
pub(super) fn scheme(value: &[u8]) -> usize {
    let word = run(head(value, 16), is_word);
    let is_scheme = is_listed(
        &value[..word],
        &["basic", "bearer", "token", "apikey", "api-key", "key", "bot", "ssws", "splunk", "oauth"],
    );
    if is_scheme && starts_with(&value[word..], " ") { word + 1 } else { 0 }
}

fn is_decimal(value: &[u8]) -> bool {
    value.contains(&b'.') && digits(value) + 1 == value.len()
}

/// Whether a password's value is a label or an error message, in any language.
fn is_message(value: &[u8]) -> bool {
    let is_sentence = value.contains(&b' ')
        && (names_one(value)
            || (value[0].is_ascii_uppercase() && digits(value) == 0 && !value.contains(&b'!'))
            || value.ends_with(b" "));
    let is_translation =
        !value.is_ascii() && digits(value) == 0 && !value.iter().any(u8::is_ascii_punctuation);
    is_sentence || is_translation || is_listed(value, FOREIGN_PASSWORDS)
}

/// A name without its last word, and that word. Digits and separators at the end do not count.
fn split_last_word(name: &[u8]) -> (&[u8], &[u8]) {
    let name = &name[..name.len() - run_back(name, |byte| !byte.is_ascii_alphabetic())];
    let length = match run_back(name, |byte| byte.is_ascii_lowercase()) {
        0 => run_back(name, |byte| byte.is_ascii_uppercase()),
        small => {
            small + run_back(tail(&name[..name.len() - small], 1), |byte| byte.is_ascii_uppercase())
        }
    };
    name.split_at(name.len() - length)
}
