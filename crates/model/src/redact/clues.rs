//! The one pass over all text: a search for the literals that every known secret lies next to.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::tokens::{self, Shape};
use super::{Span, assignments, blocks, urls};

/// What a literal may be the sign of.
#[derive(Clone, Copy)]
enum Clue {
    Token(&'static str, Shape),
    Name,
    Url,
    PrivateKey,
    PrivateTag,
    /// A JSON escape that can hide any of the others.
    Escape,
}

/// Case is spelt out, and the list kept to 64, because the search is only vectorised that way.
static CLUES: LazyLock<(AhoCorasick, Vec<Clue>)> = LazyLock::new(|| {
    let others = [
        ("://", Clue::Url),
        ("BEGIN ", Clue::PrivateKey),
        ("<pri", Clue::PrivateTag),
        ("<Pri", Clue::PrivateTag),
        ("<PRI", Clue::PrivateTag),
        (r"\u00", Clue::Escape),
        (r":\/", Clue::Escape),
    ];
    let (literals, clues): (Vec<_>, _) = tokens::PREFIXES
        .iter()
        .map(|&(prefix, shape)| (rare_end(prefix), Clue::Token(prefix, shape)))
        .chain(assignments::STEMS.iter().map(|&stem| (stem, Clue::Name)))
        .chain(others)
        .unzip();
    let searcher = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::NoncontiguousNFA))
        .build(literals)
        .expect("a few short literals are within every limit");
    (searcher, clues)
});

/// The search stops wherever the first three bytes of a literal might be, and three small letters
/// might be anywhere. So it looks for `ub_pat_`, not `github_pat_`.
fn rare_end(prefix: &str) -> &str {
    let rare = prefix.find(|char: char| !char.is_ascii_lowercase()).unwrap_or(0);
    &prefix[rare.saturating_sub(2)..]
}

fn next(text: &str, from: usize) -> Option<(Clue, Span)> {
    let (searcher, clues) = &*CLUES;
    let found = searcher.find(aho_corasick::Input::new(text).range(from..))?;
    Some((clues[found.pattern()], found.range()))
}

/// The secrets of known shapes in plain text.
pub(super) fn secrets(text: &str) -> Vec<Span> {
    let bytes = text.as_bytes();
    let (mut spans, mut at, mut has_tags) = (Vec::new(), 0, false);
    while let Some((clue, literal)) = next(text, at) {
        at = literal.end;
        has_tags |= matches!(clue, Clue::PrivateTag);
        let secret = match clue {
            Clue::Token(prefix, shape) => tokens::secret(bytes, literal.end, prefix, shape),
            Clue::Name => assignments::secret(bytes, literal),
            Clue::Url => urls::password(bytes, literal.end),
            Clue::PrivateKey => blocks::private_key(bytes, literal.start),
            Clue::PrivateTag | Clue::Escape => None,
        };
        if let Some(secret) = secret {
            at = secret.end;
            spans.push(secret);
        }
    }
    if has_tags {
        let tagged = blocks::tagged(bytes);
        spans.extend(tagged.closed.into_iter().chain(tagged.unclosed));
    }
    spans
}

/// The next place in JSON source that is worth decoding.
///
/// It may be wrong in that direction only: whatever [`secrets`] finds in a decoded string must be
/// suspected here, escapes and all.
pub(super) fn suspect(source: &str, mut from: usize) -> Option<usize> {
    let bytes = source.as_bytes();
    loop {
        let (clue, literal) = next(source, from)?;
        from = literal.end;
        let suspected = match clue {
            Clue::Token(prefix, shape) => tokens::may_be_secret(bytes, from, prefix, shape),
            Clue::Name => assignments::may_be_secret(bytes, literal.clone()),
            Clue::Url => urls::may_have_password(bytes, literal.end),
            Clue::PrivateKey | Clue::PrivateTag => true,
            // `\u001b` colours most terminal output, and hides nothing.
            Clue::Escape => !(bytes[from - 1] == b'0' && bytes.get(from) == Some(&b'1')),
        };
        if suspected {
            return Some(literal.start);
        }
    }
}

#[cfg(test)]
#[test]
fn the_search_stays_vectorised() {
    assert!(CLUES.1.len() <= 64, "{} literals", CLUES.1.len());
}
