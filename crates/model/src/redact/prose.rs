//! Secrets that a sentence gives away: "the staging password is …", "Passwort: …", "密码是…".
//!
//! Most sentences about a password do not hold one, so the value must look the part.

use super::bytes::{Span, contains, head, is_listed, run, shifted, starts_with};
use super::names::Sort;
use super::values::{
    is_password_like, is_path, is_phrase, is_placeholder, is_random, is_stand_in, names_one, quoted,
};

/// What a sentence calls its secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Label {
    Password,
    /// A user and a password together: `admin / …`.
    Login,
    Credential,
    Pin,
    /// The words that restore a wallet.
    Mnemonic,
}

/// The labels that are no names of variables, parted by `|`. Only ASCII is matched in any case.
pub(super) const LABELS: &[(&str, Label)] = &[
    (
        "contraseña|CONTRASEÑA|clave|mot de passe|palavra-passe|hasło|lösenord|şifre|Şifre",
        Label::Password,
    ),
    (
        "jelszó|mật khẩu|kata sandi|пароль|Пароль|ПАРОЛЬ|סיסמה|كلمة المرور|كلمة السر|पासवर्ड",
        Label::Password,
    ),
    ("密码|密碼|口令|パスワード|비밀번호|암호|รหัสผ่าน| pw|pw:", Label::Password),
    ("login|log in|sign in|zugangsdaten|identifiants", Label::Login),
    ("schlüssel|clé|chave|chiave|jeton|токен|Токен|ключ|Ключ", Label::Credential),
    ("密钥|秘钥|密鑰|令牌|トークン|キー|토큰", Label::Credential),
    ("PIN |PIN:|PIN=|passcode|暗証番号", Label::Pin),
    ("mnemonic|seed phrase|recovery phrase", Label::Mnemonic),
];

/// Words after which a value may follow.
#[rustfmt::skip]
const LINKS: &[&str] = &[
    "is", "it's", "was", "to", "be", "now", "still", "currently", "as", "use", "using", "ist", "lautet",
    "es", "est", "é", "è", "är", "er", "to:", "jest", "adalah", "là", "это", "-", "–", "—", "->",
    "=>", "→", "=", ":",
];

/// The same in scripts that leave no space before the value.
const JOINED_LINKS: &[&str] = &[":", "=", "：", "＝", "是", "为", "為", "は", "는", "은", "คือ"];

/// How far from its label a value may lie.
const MAX_BYTES: usize = 320;
const MAX_WORDS: usize = 10;

/// The secret in the rest of a sentence, whose label ends at `end`.
pub(super) fn secret(text: &[u8], end: usize, label: Label) -> Option<Span> {
    let rest = head(&text[end..], MAX_BYTES);
    if label == Label::Mnemonic {
        return mnemonic(rest).map(|words| shifted(words, end));
    }
    // A path in code, or the columns of a C header.
    if rest.starts_with(b"::") || rest.starts_with(b"  ") || rest.starts_with(b"\t") {
        return None;
    }
    // A label in bold, or in backticks.
    let mut at = run(head(rest, 2), |byte| byte == b'*' || byte == b'`');
    at += usize::from(rest.starts_with(b", it"));
    let is_contracted = rest.starts_with(b"'s ");
    at += if is_contracted { "'s".len() } else { 0 };
    if rest.get(at).is_none_or(|&next| next.is_ascii() && !b" \t:=".contains(&next))
        && text[end - 1].is_ascii_alphabetic()
    {
        return None;
    }
    let (mut words, mut linked, mut after_slash) =
        (usize::from(is_contracted), is_contracted || text[end - 1] == b':', false);
    while at < rest.len() && words <= MAX_WORDS {
        let here = &rest[at..];
        if let Some(link) = JOINED_LINKS.iter().find(|link| starts_with(here, link)) {
            at += link.len();
            at += run(head(&rest[at..], 2), |byte| byte == b'*');
            linked = true;
        } else if here[0] == b'\n' {
            // "Here is the password:" may have it alone on a later line.
            let start = at + run(here, |byte| byte.is_ascii_whitespace() || byte == b'`');
            let word = start..start + run(&rest[start..], |byte| byte > b' ' && byte != b'`');
            let alone = matches!(rest[word.end..], [] | [b'\r' | b'\n' | b'`', ..]);
            let introduced =
                rest[..at].trim_ascii_end().ends_with(b":") && !rest[word.clone()].contains(&b':');
            return (introduced && alone && fits(&rest[word.clone()], label, false))
                .then(|| shifted(word, end));
        } else if let Some(quote) = ["„", "“", "‘", "「"].iter().find(|it| starts_with(here, it))
        {
            at += quote.len();
        } else if here[0] <= b' ' {
            at += 1;
        } else {
            if label == Label::Password
                && linked
                && words > 0
                && let Some(phrase) = quoted_phrase(here)
            {
                return Some(shifted(phrase, end + at));
            }
            let word = &here[..word_length(here, linked)];
            let (inner, is_quoted) = unwrapped(word);
            let value = match label {
                Label::Login if after_slash => Some(inner),
                Label::Login => word[inner.clone()]
                    .iter()
                    .position(|byte| b":/".contains(byte))
                    .filter(|_| linked || words <= 1)
                    .map(|user| inner.start + user + 1..inner.end),
                // Russian, among others, has no "is".
                _ => (linked || words == 0 || (words <= 2 && !text[end - 1].is_ascii()))
                    .then_some(inner),
            };
            if let Some(value) =
                value.filter(|it| fits(&word[it.clone()], label, is_quoted && linked && words > 0))
            {
                let is_cut_off = at + word.len() == MAX_BYTES;
                let more = if is_cut_off {
                    run(&text[end + MAX_BYTES..], |byte| byte.is_ascii_graphic())
                } else {
                    0
                };
                return Some(end + at + value.start..end + at + value.end + more);
            }
            let ends_sentence = matches!(word, [.., b'.' | b';' | b'!' | b'{' | b'}' | b'(']);
            // After `name =` or `name:` comes code or a description, and no sentence.
            if ends_sentence
                || (words == 0 && linked && label != Label::Login)
                || word.iter().any(|byte| b"=[{<".contains(byte)) && !is_listed(word, LINKS)
            {
                return None;
            }
            (linked, after_slash) = (is_listed(word, LINKS), word == b"/");
            words += 1;
            at += word.len();
        }
    }
    None
}

/// The secret before a label that starts at `start`: "use … as the password".
pub(super) fn secret_before(text: &[u8], start: usize, label: Label) -> Option<Span> {
    let from = start.saturating_sub(MAX_BYTES);
    let mut end = start.checked_sub(1).filter(|&space| text[space] == b' ')?;
    let mut words = text[from..end].rsplit(|&byte| byte <= b' ').take(5);
    // "As", then perhaps an article and an adjective.
    let mut is_linked = false;
    let word = words.find(|word| {
        let was_linked = is_linked;
        is_linked = is_listed(word, &["as", "is"]);
        end = if was_linked { end } else { end.saturating_sub(word.len() + 1) };
        was_linked
    })?;
    let (inner, _) = unwrapped(word);
    fits(&word[inner.clone()], label, false).then(|| shifted(inner, end - word.len()))
}

/// The inside of a quotation of several words that could be a passphrase.
fn quoted_phrase(text: &[u8]) -> Option<Span> {
    let inside = quoted(text).filter(|_| text[0] != b'`')?;
    let phrase = &text[inside.clone()];
    let is_phrase = phrase.iter().filter(|&&byte| byte == b' ').count() >= 2
        && !phrase.iter().any(|byte| b"(<{:".contains(byte));
    (is_phrase && Sort::Password.secret_in(phrase).is_some()).then_some(inside)
}

/// The length of the word at the start of `text`. A character of Chinese or the like is a word.
fn word_length(text: &[u8], may_be_value: bool) -> usize {
    const WIDE: u8 = 0xe0;
    if text[0] >= WIDE {
        return 1 + run(head(&text[1..], 3), |byte| byte & 0xc0 == 0x80);
    }
    let length = run(text, |byte| byte > b' ' && byte < WIDE);
    // A colon after a word is a link of its own.
    length - usize::from(length > 1 && text[length - 1] == b':' && !may_be_value)
}

/// A word without the quotes and punctuation around it, and whether there were quotes.
fn unwrapped(word: &[u8]) -> (Span, bool) {
    let start = run(word, |byte| b"\"'`*(\\".contains(&byte));
    let closers = word[start..].iter().rev().take_while(|byte| b"\"'`*)\\.,;:?".contains(byte));
    let end = word.len() - closers.count();
    let is_quote = |byte: &u8| b"\"'".contains(byte);
    (start..end, word[..start].iter().any(is_quote) && word[end..].iter().any(is_quote))
}

fn fits(value: &[u8], label: Label, is_quoted: bool) -> bool {
    if is_placeholder(value) || is_stand_in(value) || is_path(value) {
        return false;
    }
    let is_number = value.iter().all(u8::is_ascii_digit);
    let is_generated = value.len() >= 16
        && is_random(value)
        && value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-.~:".contains(byte))
        && !contains(value, "::")
        && !(value.contains(&b'.') && names_one(value));
    match label {
        Label::Password => {
            let is_word =
                is_quoted && value.len() >= 6 && value.iter().all(u8::is_ascii_alphabetic);
            is_password_like(value)
                || is_generated
                || (is_number && value.len() >= 6)
                || is_phrase(value)
                || (is_word && !names_one(value))
        }
        Label::Login => is_password_like(value),
        Label::Credential => is_generated,
        Label::Pin => is_number && (4..=10).contains(&value.len()),
        Label::Mnemonic => false,
    }
}

/// Twelve or more short words after a colon, `=` or "is", "it's", with none that a sentence would need.
fn mnemonic(rest: &[u8]) -> Option<Span> {
    let sign = run(rest, |byte| b" :=\"'\n".contains(&byte));
    let start = if starts_with(&rest[sign..], "is") {
        sign + 2 + run(&rest[sign + 2..], |byte| b" :\"'\n".contains(&byte))
    } else {
        sign
    };
    let words = rest
        [start..start + run(&rest[start..], |byte| byte.is_ascii_lowercase() || byte == b' ')]
        .trim_ascii_end();
    let mut each = words.split(|&byte| byte == b' ');
    let is_list = each.clone().count() >= 12
        && each
            .all(|word| (3..=8).contains(&word.len()) && !is_listed(word, &["the", "and", "for"]));
    is_list.then_some(start..start + words.len())
}
