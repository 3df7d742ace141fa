//! The one pass over all text: a search for the literals that every known secret lies next to.

use std::sync::LazyLock;

use super::bytes::{Span, ends_with, head, is_listed, is_word, run, run_back, tail};
use super::commands::{self, Place};
use super::kubernetes::{self, Manifests};
use super::literals::Literals;
use super::names::{self, Sort};
use super::prefixes::{PREFIXES, Shape};
use super::prose::{self, Label};
use super::{assignments, cookies, logins, pairs, private_keys, tokens, urls};

/// What a literal may be the sign of.
#[derive(Clone, Copy)]
enum Clue {
    Token(&'static str, Shape),
    Name,
    Label(Label),
    Program(Place),
    Url,
    Dsn,
    Pgpass,
    IdentifiedBy,
    CookieHeader,
    Cookie,
    PrivateKey,
    PrivateTag,
    /// A JSON escape that can hide any of the others.
    Escape,
}

static CLUES: LazyLock<Literals<Clue>> = LazyLock::new(|| {
    let mut clues = Vec::new();
    let mut add = |literal: &str, clue| clues.push((literal.to_owned(), clue));
    for &(prefixes, shape) in PREFIXES {
        prefixes.split('|').for_each(|prefix| add(prefix, Clue::Token(prefix, shape)));
    }
    for &(programs, place) in commands::PROGRAMS {
        programs.split('|').for_each(|program| add(program, Clue::Program(place)));
    }
    for &(labels, label) in prose::LABELS {
        for word in labels.split('|') {
            add(word, Clue::Label(label));
            // Its second letter beyond ASCII if it has one, since the first may be in either case.
            let beyond = word.chars().filter(|letter| u32::from(*letter) > 0xff).take(2).last();
            beyond.inspect(|&letter| add(&format!("\\u{:04x}", u32::from(letter)), Clue::Escape));
        }
    }
    names::STEMS.iter().for_each(|stem| add(stem, Clue::Name));
    names::FOREIGN_PASSWORDS
        .iter()
        .filter(|word| !word.contains("pass"))
        .for_each(|word| add(word, Clue::Name));
    logins::PGPASS_SIGNS.iter().for_each(|sign| add(sign, Clue::Pgpass));
    cookies::NAMES.iter().for_each(|name| add(name, Clue::Cookie));
    add("://", Clue::Url);
    add("@tcp(", Clue::Dsn);
    add("identified ", Clue::IdentifiedBy);
    add("cookie", Clue::CookieHeader);
    add("-BEGIN ", Clue::PrivateKey);
    add("<private>", Clue::PrivateTag);
    add(r"\u00", Clue::Escape);
    add(r":\/", Clue::Escape);
    add(r"1\/\/0", Clue::Escape);
    Literals::new(clues.into_iter())
});

/// What the rules find in one text.
#[derive(Default)]
pub(super) struct Found {
    /// Secrets that their own shape gives away, wherever they stand.
    pub(super) by_shape: Vec<Span>,
    /// Secrets that only their surroundings give away.
    pub(super) by_context: Vec<Span>,
    pub(super) has_private_tag: bool,
}

/// The secrets in plain text.
pub(super) fn secrets(text: &str) -> Found {
    let (clues, text) = (&*CLUES, text.as_bytes());
    let (mut found, mut manifests, mut at) = (Found::default(), Manifests::default(), 0);
    // A rule reads without a limit only what it takes. No rule starts again inside what it took,
    // which keeps the whole linear.
    let mut cookies_end = 0;
    while let Some(anchor) = clues.candidate(text, at) {
        at = anchor + 1;
        for (clue, literal) in clues.at(text, anchor) {
            let (mut by_shape, mut by_context) = (None, None);
            match clue {
                Clue::Token(prefix, shape) if &text[literal.clone()] == prefix.as_bytes() => {
                    let token = tokens::secret(text, literal, shape);
                    *(if matches!(shape, Shape::Credential) {
                        &mut by_context
                    } else {
                        &mut by_shape
                    }) = token;
                }
                Clue::PrivateKey => by_shape = private_keys::secret(text, literal.start + 1),
                Clue::PrivateTag => found.has_private_tag = true,
                Clue::Token(..) | Clue::Escape => {}
                Clue::Name => {
                    let Some(name) = names::around(text, literal) else { continue };
                    if kubernetes::is_kind(text, &name) {
                        found.by_context.extend(manifests.secrets(text, name.start));
                    }
                    by_context = named(text, name);
                }
                Clue::Label(label) if is_whole_word(text, &literal) => {
                    by_context = labelled(text, literal.end, label);
                }
                Clue::Label(_) => {}
                Clue::Program(place) => {
                    commands::secrets(text, literal, place, &mut found.by_context)
                }
                Clue::Url => by_context = urls::password(text, literal.end),
                Clue::Dsn => by_context = urls::dsn_password(text, literal.start),
                Clue::Pgpass => by_context = logins::pgpass(text, literal.start),
                Clue::IdentifiedBy => by_context = logins::identified_by(text, literal.end),
                Clue::CookieHeader | Clue::Cookie if anchor >= cookies_end => {
                    let start = match clue {
                        Clue::Cookie => Some(literal.start),
                        _ => cookies::list_start(text, literal.end),
                    };
                    if let Some((values, end)) = start.map(|start| cookies::secrets(text, start)) {
                        cookies_end = end;
                        found.by_context.extend(values);
                    }
                }
                Clue::CookieHeader | Clue::Cookie => {}
            }
            if let Some(secret) = by_shape {
                at = at.max(secret.end);
                found.by_shape.push(secret);
            }
            if let Some(secret) = by_context {
                // A clue between a label and its value is looked at in the next round.
                at = at.max(secret.end);
                found.by_context.push(secret);
            }
        }
    }
    found
}

/// The secret that `name` gives away, in whichever syntax.
fn named(text: &[u8], name: Span) -> Option<Span> {
    let word = &text[name.clone()];
    let Some(sort) =
        Sort::of(word).filter(|&sort| sort != Sort::MaybePassword || !is_verb(text, &name))
    else {
        return is_lone_key(text, &name)
            .then(|| prose::secret(text, name.end, Label::Credential))?;
    };
    let label = match sort {
        Sort::Password => Some(Label::Password),
        Sort::MaybePassword => {
            let after = &text[name.end..];
            (after.starts_with(b":") || after.starts_with(b" is ")).then_some(Label::Password)
        }
        Sort::MaybeCredential if is_listed(word, &["credentials", "creds"]) => Some(Label::Login),
        Sort::Credential | Sort::MaybeCredential => Some(Label::Credential),
        Sort::Authorization => None,
    };
    let label = label.filter(|_| !assignments::is_code(text, &name));
    let is_noun = is_listed(word, &["password", "passphrase", "token", "secret"]);
    assignments::secret(text, name.clone(), sort)
        .or_else(|| pairs::secret(text, name.clone(), sort))
        .or_else(|| (sort == Sort::Password).then(|| logins::after_keyword(text, name.clone()))?)
        .or_else(|| {
            (sort == Sort::MaybeCredential).then(|| pairs::second_argument(text, name.end))?
        })
        .or_else(|| prose::secret(text, name.end, label?))
        .or_else(|| is_noun.then(|| prose::secret_before(text, name.start, label?))?)
}

/// Whether "pass" has a word after it, other than "is".
fn is_verb(text: &[u8], name: &Span) -> bool {
    let after = &text[name.end..];
    matches!(after, [b' ', next, ..] if next.is_ascii_alphabetic()) && !after.starts_with(b" is ")
}

fn labelled(text: &[u8], end: usize, label: Label) -> Option<Span> {
    let call = (label == Label::Login).then(|| pairs::second_argument(text, end)).flatten();
    call.or_else(|| prose::secret(text, end, label))
}

/// Whether `name` is the "key" of "the API key" or "my key is", or that of a URL's query.
fn is_lone_key(text: &[u8], name: &Span) -> bool {
    let (before, after) = (&text[..name.start], &text[name.end..]);
    text[name.clone()].eq_ignore_ascii_case(b"key")
        && match before {
            [.., b'?' | b'&'] => after.starts_with(b"="),
            [earlier @ .., b' '] => {
                let kind =
                    tail(earlier, run_back(tail(earlier, 16), |byte| byte.is_ascii_alphabetic()));
                !kind.is_empty()
                    && !is_listed(
                        kind,
                        &[
                            "public", "cache", "host", "primary", "let", "const", "var", "mut",
                            "gpg", "pgp",
                        ],
                    )
                    && (after.starts_with(b" is")
                        || after.starts_with(b" for")
                        || after.starts_with(b":")
                        || ends_with(kind, "api")
                        || is_listed(kind, &["access", "secret", "license", "this", "my"]))
            }
            _ => false,
        }
}

/// Whether a label is not the end of a longer word.
fn is_whole_word(text: &[u8], label: &Span) -> bool {
    !text[label.start].is_ascii_alphabetic()
        || tokens::starts_a_word(tail(&text[..label.start], 16))
}

/// The next place in JSON source that is worth decoding.
///
/// It may be wrong in that direction only: whatever [`secrets`] finds in a decoded string must be
/// suspected here, escapes and all.
pub(super) fn suspect(source: &str, mut from: usize) -> Option<usize> {
    let (clues, source) = (&*CLUES, source.as_bytes());
    loop {
        let anchor = clues.candidate(source, from)?;
        if clues.at(source, anchor).any(|(clue, literal)| is_suspect(source, clue, literal)) {
            return Some(anchor);
        }
        from = anchor + 1;
    }
}

fn is_suspect(source: &[u8], clue: Clue, literal: Span) -> bool {
    let after = &source[literal.end..];
    match clue {
        Clue::Token(prefix, shape) => {
            &source[literal.clone()] == prefix.as_bytes()
                && tokens::may_be_secret(source, literal, shape)
        }
        Clue::Name => {
            let Some(name) = names::around(source, literal) else { return false };
            let word = &source[name.clone()];
            match Sort::of(word) {
                Some(Sort::MaybePassword) => !is_verb(source, &name),
                Some(_) => true,
                None => is_lone_key(source, &name),
            }
        }
        Clue::Label(_) => is_whole_word(source, &literal),
        Clue::Program(Place::Piped) => true,
        Clue::Program(_) => {
            let name = run(head(&source[literal.start..], 64), is_word);
            commands::may_start(source, &literal) && source.get(literal.start + name) == Some(&b' ')
        }
        Clue::Url => urls::may_have_password(source, literal.end),
        Clue::CookieHeader => cookies::list_start(source, literal.end).is_some(),
        Clue::Pgpass
        | Clue::Dsn
        | Clue::IdentifiedBy
        | Clue::Cookie
        | Clue::PrivateKey
        | Clue::PrivateTag => true,
        // `\u001b` colours most terminal output, and hides nothing.
        Clue::Escape => !(source[literal].ends_with(b"u00") && after.starts_with(b"1")),
    }
}
