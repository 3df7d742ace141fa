//! Choosing from a list on the terminal, with a preview beside it.

use std::io::{self, Write};

use anstream::AutoStream;
use anyhow::Result;
use nucleo_picker::error::PickError;
use nucleo_picker::preview::{PreviewBuffer, SyncPreviewer};
use nucleo_picker::{PickerOptions, Render};

use super::{Styled, width};

/// The columns of the preview's half of the screen that its frame takes.
const FRAME_COLUMNS: usize = 4;

/// Shows the line that a choice comes with.
struct Line;

impl<T> Render<(String, T)> for Line {
    type Str<'a>
        = &'a str
    where
        T: 'a;

    fn render<'a>(&self, (line, _): &'a (String, T)) -> &'a str {
        line
    }
}

/// Lists the choices in their order, and those that fit best once something is typed.
///
/// Nothing is chosen if the user leaves.
pub(crate) fn pick<T: Clone + Send + Sync + 'static>(
    choices: Vec<(String, T)>,
    preview: impl Fn(&T, &mut dyn Write) -> Result<()>,
) -> Result<Option<T>> {
    let previewer = SyncPreviewer(|(_, choice): &(String, T), buffer: &mut PreviewBuffer| {
        let mut text = AutoStream::new(Vec::new(), AutoStream::choice(&io::stderr()));
        match preview(choice, &mut text) {
            Ok(()) => {
                let half = usize::from(console::Term::stderr().size().1) / 2;
                let text = String::from_utf8_lossy(&text.into_inner()).into_owned();
                let text = wrap(&text, half.saturating_sub(FRAME_COLUMNS));
                // It writes to memory.
                let _ = buffer.ansi_writer().write_all(text.as_bytes());
            }
            Err(error) => buffer.push_text(&format!("{error:#}")),
        }
    });
    let options = PickerOptions::new().reversed(true).preview_size(0.5);
    let mut picker = options.picker(Line).with_preview(previewer);
    picker.push_batch(choices.into_iter().map(|(line, choice)| (line.safe().into_owned(), choice)));
    match picker.pick() {
        Ok(picked) => Ok(picked.map(|(_, choice)| choice.clone())),
        Err(PickError::UserInterrupted) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Breaks styled text into lines between its words, since the preview would cut them off.
fn wrap(text: &str, columns: usize) -> String {
    let (mut wrapped, mut used) = (String::new(), 0);
    for word in text.split_inclusive([' ', '\n']) {
        if used > 0 && used + width(word.trim_end()) > columns {
            wrapped.push('\n');
            used = 0;
        }
        wrapped += word;
        used = if word.ends_with('\n') { 0 } else { used + width(word) };
    }
    wrapped
}
