//! Applies every rule to plain text.

use super::bytes::Span;
use super::custom::Custom;
use super::repeats::SeenSecrets;
use super::{clues, private_tags};

/// One round of searching.
pub(super) struct Round<'a> {
    pub(super) custom: &'a Custom,
    pub(super) seen: &'a SeenSecrets,
    /// The secrets that this round found by their context, for the next to know again.
    pub(super) learned: Vec<String>,
}

/// Which of the rules that depend on a text's origin apply to it.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    /// The user may have typed it, so `<private>` counts.
    pub(super) may_be_typed: bool,
    /// It is an id or the like of the transcript itself, which must stay even if a secret equals it.
    pub(super) is_structure: bool,
}

impl Origin {
    pub(super) const USER: Self = Self { may_be_typed: true, is_structure: false };
    pub(super) const TOOL: Self = Self { may_be_typed: false, is_structure: false };
}

impl Round<'_> {
    pub(super) fn secrets(&mut self, text: &str, origin: Origin) -> Vec<Span> {
        let found = clues::secrets(text);
        let mut spans = found.by_context;
        self.learn(text, &mut spans);
        spans.extend(found.by_shape);
        if found.has_private_tag && origin.may_be_typed {
            let tagged = private_tags::tagged(text.as_bytes());
            spans.extend(tagged.closed.into_iter().chain(tagged.unclosed));
        }
        if !origin.is_structure {
            spans.extend(self.seen.find(text));
        }
        spans.extend(self.custom.find(text));
        spans
    }

    /// Notes the secrets at `spans`, first widening any that a rule's limit ended within a character.
    pub(super) fn learn(&mut self, text: &str, spans: &mut [Span]) {
        for span in spans {
            *span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
            self.learned.push(text[span.clone()].to_owned());
        }
    }
}
