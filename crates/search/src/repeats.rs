//! Keeping what tools printed in many sessions from filling the list.
//!
//! A file that every session reads, or a warning that every build prints, matches in each of them
//! alike, and the second copy tells nothing new.

use keepwell_model::Role;
use xxhash_rust::xxh3::xxh3_64;

use crate::entry::Source;
use crate::parse::ParsedQuery;
use crate::snippet::excerpt;

/// How much of the text around a match is compared.
const COMPARED_BYTES: usize = 200;

/// Whether a text is a program's, and so may come up again word for word.
pub(crate) fn may_repeat(source: Source) -> bool {
    matches!(source.role(), Some(Role::ToolResult | Role::Injected))
}

/// A number that two texts share if they have the same words around their match. Numbers are left
/// out, since times, counts and line numbers differ from run to run.
pub(crate) fn fingerprint(text: &str, query: &ParsedQuery) -> u64 {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    let is_asked = |word: &str| query.clauses.iter().any(|clause| clause.typed.contains(word));
    let kept = words.filter(|word| {
        !word.is_empty()
            && (!word.contains(|c: char| c.is_ascii_digit()) || word.len() > 2 && is_asked(word))
    });
    xxh3_64(excerpt(&kept.collect::<Vec<_>>().join(" "), query, COMPARED_BYTES).as_bytes())
}
