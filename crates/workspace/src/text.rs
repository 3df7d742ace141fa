//! Stored text on its way to a terminal or a file.

use std::borrow::Cow;

/// The text without escape sequences and control characters, on which a terminal would act.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    if !text.contains(acts) {
        return text.into();
    }
    // Line by line, so that a sequence which never ends hides no more than its line.
    let lines = text.split_inclusive('\n').flat_map(anstream::adapter::strip_str);
    lines.flat_map(str::chars).filter(|&c| !acts(c)).collect()
}
