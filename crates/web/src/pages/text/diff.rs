//! What an edit changed.

use std::time::Duration;

use keepwell_core::printable;
use maud::{Markup, html};
use similar::{ChangeTag, TextDiff};

/// After this long a diff settles for being right but not the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_millis(5);

/// The lines of `old` and `new`, each marked as kept, removed or added.
pub(in crate::pages) fn changed_lines(old: &str, new: &str) -> Markup {
    let (old, new) = (printable(old), printable(new));
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new);
    let lines = diff.iter_all_changes().map(|line| format!("{}{}\n", line.tag(), line.value()));
    patch(&lines.collect::<String>())
}

/// A text with the words that left it struck out, and those that came marked.
pub(in crate::pages) fn changed_words(old: &str, new: &str) -> Markup {
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_words(old, new);
    html! {
        p.words {
            @for word in diff.iter_all_changes() {
                @match word.tag() {
                    ChangeTag::Equal => { (word.value()) }
                    ChangeTag::Delete => { del { (word.value()) } }
                    ChangeTag::Insert => { ins { (word.value()) } }
                }
            }
        }
    }
}

/// A patch as tools write them, coloured by the start of each line.
pub(in crate::pages) fn patch(text: &str) -> Markup {
    let is_header =
        |line: &str| ["@@", "*** ", "--- ", "+++ "].iter().any(|it| line.starts_with(it));
    html! {
        pre.diff { code {
            @for line in printable(text).lines() {
                @if is_header(line) { span.comment { (line) "\n" } }
                @else if line.starts_with('+') { ins { (line) "\n" } }
                @else if line.starts_with('-') { del { (line) "\n" } }
                @else { span { (line) "\n" } }
            }
        } }
    }
}
