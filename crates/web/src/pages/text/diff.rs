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
    html! {
        pre.diff { code { @for it in diff.iter_all_changes() { (line(&format!("{}{}", it.tag(), it.value()))) } } }
    }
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
    let text = printable(text);
    let lines: Vec<_> = text.lines().collect();
    // A line that began with two dashes and was removed looks like half of such a pair.
    let names_files = |at: usize| matches!(lines[at..], [old, new, ..] if old.starts_with("--- ") && new.starts_with("+++ "));
    html! {
        pre.diff { code {
            @for (at, text) in lines.iter().enumerate() {
                @if text.starts_with("*** ") || names_files(at) || names_files(at.saturating_sub(1)) {
                    span.file { (text.trim_start_matches("*** ")) "\n" }
                }
                @else if text.starts_with("@@") { span.comment { (text) "\n" } }
                @else { (line(text)) }
            }
        } }
    }
}

fn line(text: &str) -> Markup {
    html! {
        @if text.starts_with('+') { ins { (text) "\n" } }
        @else if text.starts_with('-') { del { (text) "\n" } }
        @else { span { (text) "\n" } }
    }
}
