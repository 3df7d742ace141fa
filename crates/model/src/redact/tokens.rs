//! Keys and tokens that announce themselves with a prefix.

use super::{Span, head, is_word, run, run_back, tail};

/// What must follow a prefix. Lengths are the least that is taken, and lie below the real ones.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// So many letters and digits in a row.
    Unbroken(usize),
    /// So many letters, digits, `-` and `_`, which do not read as words.
    Dashed(usize),
    /// Exactly so many capitals and digits.
    Capitals(usize),
    /// Parts joined by dots: at least so many parts, of so many bytes in all.
    Dotted(usize, usize),
    /// The rest of a URL whose last part is its password.
    Webhook,
    /// The credential of an HTTP `Bearer` scheme.
    Bearer,
}

use Shape::{Bearer, Capitals, Dashed, Dotted, Unbroken, Webhook};

pub(super) const PREFIXES: &[(&str, Shape)] = &[
    ("sk-", Dashed(20)), // Anthropic, OpenAI, OpenRouter, DeepSeek
    ("xai-", Unbroken(30)),
    ("gsk_", Unbroken(30)), // Groq
    ("pplx-", Unbroken(30)),
    ("hf_", Unbroken(30)),
    ("r8_", Unbroken(30)), // Replicate
    ("AIza", Dashed(30)),  // Google
    ("GOCSPX-", Dashed(20)),
    ("ya29.", Dotted(1, 30)),
    ("AKIA", Capitals(16)), // AWS
    ("ASIA", Capitals(16)),
    ("ghp_", Unbroken(20)),
    ("gho_", Unbroken(20)),
    ("ghu_", Unbroken(20)),
    ("ghs_", Unbroken(20)),
    ("ghr_", Unbroken(20)),
    ("github_pat_", Dashed(22)),
    ("glpat-", Dotted(1, 20)),
    ("npm_", Unbroken(30)),
    ("pypi-", Dashed(50)),
    ("dckr_pat_", Dashed(20)),
    ("xox", Dashed(20)), // Slack
    ("xapp-", Dashed(20)),
    ("hooks.slack.com/services/", Webhook),
    ("discord.com/api/webhooks/", Webhook),
    ("sk_live_", Unbroken(16)), // Stripe
    ("sk_test_", Unbroken(16)),
    ("rk_live_", Unbroken(16)),
    ("whsec_", Unbroken(20)),
    ("SG.", Dotted(2, 40)),    // SendGrid
    ("shpat_", Unbroken(30)),  // Shopify
    ("dop_v1_", Unbroken(40)), // DigitalOcean
    ("sbp_", Unbroken(30)),    // Supabase
    ("lin_api_", Unbroken(30)),
    ("ntn_", Unbroken(30)),  // Notion
    ("hvs.", Dotted(1, 24)), // Vault
    ("kwk_", Unbroken(40)),  // Keepwell
    ("AGE-SECRET-KEY-", Unbroken(40)),
    ("eyJ", Dotted(3, 30)), // JWT: `{"` in Base64
    ("Bearer ", Bearer),
];

/// A word this long before a prefix is an encoded blob that holds the prefix by chance.
const BLOB: usize = 48;

/// The token whose `prefix` ends at `end`, if there is one.
pub(super) fn secret(text: &[u8], end: usize, prefix: &str, shape: Shape) -> Option<Span> {
    let prefix = text[..end].strip_suffix(prefix.as_bytes())?.len()..end;
    let before = tail(&text[..prefix.start], BLOB);
    if !starts_a_word(before) || run_back(before, is_word) == BLOB {
        return None;
    }
    let rest = &text[prefix.end..];
    let word = &rest[..run(rest, is_word)];
    let length = match shape {
        Unbroken(least) => {
            (run(word, |byte| byte.is_ascii_alphanumeric()) >= least).then_some(word.len())
        }
        Dashed(least) => (word.len() >= least && !reads_as_words(word)).then_some(word.len()),
        Capitals(exact) => {
            let capitals = run(word, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
            (capitals == exact && !word.get(exact).is_some_and(u8::is_ascii_lowercase))
                .then_some(word.len())
        }
        Dotted(parts, least) => dotted(rest, parts)
            .filter(|&length| length >= least && !reads_as_words(&rest[..length])),
        Webhook => {
            let path = &rest[..run(rest, |byte| is_word(byte) || byte == b'/')];
            return (path.len() >= 30).then(|| prefix.end..prefix.end + path.len());
        }
        Bearer => {
            let token = &rest[..run(rest, |byte| is_word(byte) || b".~+/=|".contains(&byte))];
            let token = &token[..token.len() - run_back(token, |byte| byte == b'.')];
            return (token.len() >= 16 && !reads_as_words(token))
                .then(|| prefix.end..prefix.end + token.len());
        }
    };
    Some(prefix.start..prefix.end + length?)
}

/// Whether JSON source could hold a token here once it is decoded.
pub(super) fn may_be_secret(source: &[u8], end: usize, prefix: &str, shape: Shape) -> bool {
    // These two can hold a slash, which some writers escape.
    matches!(shape, Webhook | Bearer) || secret(source, end, prefix, shape).is_some()
}

/// The length of the dotted parts at the start of `text`, if there are `least` of them.
fn dotted(text: &[u8], least: usize) -> Option<usize> {
    // An encrypted JWT has the most.
    const MAX_CANDIDATES: usize = 5;
    let (mut parts, mut end) = (1, run(text, is_word));
    while parts < MAX_CANDIDATES && matches!(text[end..], [b'.', next, ..] if is_word(next)) {
        end += 1 + run(&text[end + 1..], is_word);
        parts += 1;
    }
    (parts >= least).then_some(end)
}

/// Whether a word can start after `before`. Escapes end in letters and digits, yet part words.
fn starts_a_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't' | b'b' | b'f'] => true,
        [.., b'\\', b'u', _, _, _, _] | [.., b'\\', b'x', _, _] => true,
        [.., b'%', high, low] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => true,
        [colour @ .., b'm' | b'K'] => {
            let parameters = run_back(colour, |byte| byte.is_ascii_digit() || byte == b';');
            colour[..colour.len() - parameters].ends_with(b"[")
        }
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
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
