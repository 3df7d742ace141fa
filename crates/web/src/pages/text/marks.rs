//! Marking a search's words in text that has already been formatted.

use std::ops::Range;

use keepwell_core::Highlighter;
use maud::{Markup, PreEscaped, html};

/// All that templates and Markdown escape. The ampersand must be put back last.
const ESCAPES: [(&str, &str); 4] = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];

/// The elements that a word or a phrase may run through.
const INLINE: [&str; 5] = ["a", "code", "em", "span", "strong"];

/// The same markup with `mark` around each of the words, even where colours divide one.
///
/// Being ours, it has angle brackets only at the ends of its tags.
pub(in crate::pages) fn marked(markup: Markup, words: Option<&Highlighter>) -> Markup {
    let Some(words) = words else { return markup };
    let (mut text, mut pieces) = (String::new(), Vec::<(Range<usize>, &str)>::new());
    for piece in markup.0.split_inclusive('>') {
        let (escaped, tag) = piece.split_at(piece.find('<').unwrap_or(piece.len()));
        let start = text.len();
        text += &ESCAPES.iter().fold(escaped.to_owned(), |it, (from, to)| it.replace(from, to));
        pieces.push((start..text.len(), tag));
        let name = tag.trim_start_matches(['<', '/']).split([' ', '>']).next();
        if !name.is_some_and(|name| INLINE.contains(&name)) {
            text.push('\n');
        }
    }
    let found = words.ranges(&text);
    html! {
        @for (piece, tag) in pieces { (with_marks(&text, piece, &found)) (PreEscaped(tag)) }
    }
}

/// A `piece` of a text, with `mark` around what it has of some ranges that are in order and apart.
pub(in crate::pages) fn with_marks(
    text: &str,
    piece: Range<usize>,
    found: &[Range<usize>],
) -> Markup {
    let first = found.partition_point(|range| range.end <= piece.start);
    let within = found[first..].iter().take_while(|range| range.start < piece.end);
    let cut = within.map(|range| range.start.max(piece.start)..range.end.min(piece.end));
    let marks: Vec<_> = cut.filter(|range| !range.is_empty()).collect();
    let ends = std::iter::once(piece.start).chain(marks.iter().map(|range| range.end));
    html! {
        @for (from, range) in ends.zip(&marks) { (&text[from..range.start]) mark { (&text[range.clone()]) } }
        (&text[marks.last().map_or(piece.start, |range| range.end)..piece.end])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_is_marked() {
        let markup =
            html! { p title="amp" { "<amp> &lt; " span { "a" } "mp" } p { "a" } p { "mp" } };
        assert_eq!(
            marked(markup, Some(&Highlighter::new("amp"))).into_string(),
            "<p title=\"amp\">&lt;<mark>amp</mark>&gt; &amp;lt; <span><mark>a</mark></span><mark>mp</mark></p>\
             <p>a</p><p>mp</p>"
        );
    }
}
