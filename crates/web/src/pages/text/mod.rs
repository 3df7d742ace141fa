//! Showing what people, models and tools wrote, none of which is trusted.

mod code;
mod diff;
mod markdown;
mod marks;

pub(super) use self::code::highlighted;
pub(super) use self::diff::{changed_lines, changed_words, patch};
pub(super) use self::markdown::markdown;
pub(super) use self::marks::{marked, with_marks};
