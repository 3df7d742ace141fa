//! A plain Markdown list of notes: each item is a memory, or with a checkbox a task.
//!
//! It has no ids, times or projects, so a record is known by its words.

use std::ops::Range;

use keepwell_editors::{Machine, Result, file};
use keepwell_model::figures::count;
use keepwell_model::{Kind, Note, Task, TaskStatus};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{Input, Owner, Peer, PeerData};

pub(super) const PEER: Peer = Peer {
    id: "markdown",
    name: "a Markdown list",
    // Any text may have a list, so one is read only where the user points.
    places: |_| Vec::new(),
    recognises,
    read,
};

/// A longer file is nobody's notes.
const MAX_BYTES: u64 = 4_000_000;

fn recognises(input: &Input<'_>) -> bool {
    // The dashes of YAML or of a patch would pass for a list too.
    let extension = input.path.extension().unwrap_or_default().to_ascii_lowercase();
    ["", "md", "markdown", "mdc", "txt"].iter().any(|it| extension == *it)
        && input.database().is_none()
        && input.path.metadata().is_ok_and(|it| it.len() <= MAX_BYTES)
        && file::text(input.path)
            .is_ok_and(|text| !text.contains('\0') && !List::of(&text).notes.is_empty())
}

fn read(input: &Input<'_>, _: &Machine, data: &mut PeerData) -> Result<()> {
    let List { notes, left_out } = List::of(&file::faultless_text(input.path)?);
    for note in notes {
        data.note(&note.text.clone(), Owner::Unknown, note, None).by_content = true;
    }
    if left_out > 0 {
        let (name, passages) = (file::name(input.path), count(left_out, "passage"));
        data.remarks.push(format!("Left out of {name}: {passages} outside its lists."));
    }
    Ok(())
}

#[derive(Default)]
struct List {
    notes: Vec<Note>,
    /// How many paragraphs and other blocks are no part of a list.
    left_out: usize,
}

impl List {
    fn of(text: &str) -> Self {
        let text = with_dashes(text);
        let options = Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
        let (mut list, mut depth) = (Self::default(), 0);
        let (mut heading, mut in_heading) = (String::new(), false);
        for (event, range) in Parser::new_ext(&text, options).into_offset_iter() {
            match &event {
                Event::Start(Tag::Heading { .. }) if depth == 0 => {
                    (heading, in_heading) = (String::new(), true);
                }
                Event::End(TagEnd::Heading(_)) => in_heading = false,
                Event::Text(words) | Event::Code(words) if in_heading => heading.push_str(words),
                Event::Start(Tag::Item) if depth == 1 => {
                    list.notes.extend(note(&text, range, &heading))
                }
                Event::Start(Tag::List(_) | Tag::MetadataBlock(_)) => {}
                Event::Start(_) if depth == 0 => list.left_out += 1,
                _ => {}
            }
            match event {
                Event::Start(_) => depth += 1,
                Event::End(_) => depth -= 1,
                _ => {}
            }
        }
        list
    }
}

/// The text with plain line ends, and with dashes for the bullets that word processors make.
fn with_dashes(text: &str) -> String {
    let line = |line: &str| match line.trim_start().strip_prefix(['•', '◦', '–']) {
        Some(rest) if rest.starts_with(char::is_whitespace) => {
            format!("{}- {}\n", &line[..line.len() - line.trim_start().len()], rest.trim_start())
        }
        _ => format!("{line}\n"),
    };
    text.replace("\r\n", "\n").split(['\n', '\r']).map(line).collect()
}

/// The item at `range`, with whatever is nested in it. The heading above it becomes a tag.
fn note(text: &str, range: Range<usize>, heading: &str) -> Option<Note> {
    let (_marker, item) = text[range].trim().split_once(char::is_whitespace)?;
    let mut lines = item.trim().lines().map(str::trim_end);
    let first = lines.next()?;
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let shared = lines.clone().filter(|line| !line.is_empty()).map(indent).min().unwrap_or(0);
    let (status, first) = match first.split_at_checked("[ ]".len()) {
        Some((_, rest)) if rest.starts_with(|c: char| !c.is_whitespace()) => (None, first),
        Some(("[ ]", rest)) => (Some(TaskStatus::Pending), rest),
        Some(("[x]" | "[X]", rest)) => (Some(TaskStatus::Done), rest),
        _ => (None, first),
    };
    let lines = [first].into_iter().chain(lines.map(|line| line.get(shared..).unwrap_or_default()));
    let text = lines.collect::<Vec<_>>().join("\n").trim().to_owned();
    let heading = heading.trim();
    let is_reversed = status.is_none() && !text.is_empty() && rules_out(heading);
    let text =
        if is_reversed { format!("{}: {text}", heading.trim_end_matches(':')) } else { text };
    let mut note = Note { text, ..Note::default() };
    note.tags.extend(Some(heading.to_lowercase()).filter(|tag| !tag.is_empty()));
    if let Some(status) = status {
        (note.kind, note.task) = (Kind::Task, Some(Task { status, ..Task::default() }));
    }
    Some(note).filter(|note| !note.text.is_empty())
}

/// Whether the items under a heading, read without it, would say the opposite of what is meant.
fn rules_out(heading: &str) -> bool {
    #[rustfmt::skip]
    const WORDS: &[&str] = &[
        "never", "no", "not", "don't", "dont", "don'ts", "avoid", "anti", "bad", "banned", "forbidden",
        "prohibited", "deprecated", "rejected", "mistakes", "wrong", "nie", "niemals", "nicht",
        "jamais", "pas", "éviter", "nunca", "não", "evitar", "mai", "non", "не", "никогда",
    ];
    let heading = heading.to_lowercase().replace('’', "'");
    heading.split(|c: char| !c.is_alphabetic() && c != '\'').any(|word| WORDS.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_keeps_a_heading_that_rules_it_out() {
        let list = List::of("## Never do\n- force push\n## Notes\n- rebase\n## Don’t:\n- squash");
        let texts = Vec::from_iter(list.notes.iter().map(|it| &*it.text));
        assert_eq!(texts, ["Never do: force push", "rebase", "Don’t: squash"]);
    }

    #[test]
    fn each_outermost_item_is_a_note_whatever_its_marker() {
        let list = List::of(
            "---\ntags:\n- mine\n---\n# The `shop`\nMy notes.\n\n- Prices are\n  in cents\n  - always\n* [x](url) too\n-\n\n\
             ```\n- code\n```\n## To do\n1. [ ] Rotate the key\n2) [X] Ship\n•\tPasted",
        );
        let notes = list
            .notes
            .iter()
            .map(|it| (&*it.text, &*it.tags[0], it.task.as_ref().map(|it| it.status)));
        assert_eq!(
            Vec::from_iter(notes),
            [
                ("Prices are\nin cents\n- always", "the shop", None),
                ("[x](url) too", "the shop", None),
                ("Rotate the key", "to do", Some(TaskStatus::Pending)),
                ("Ship", "to do", Some(TaskStatus::Done)),
                ("Pasted", "to do", None),
            ]
        );
        assert_eq!(list.left_out, 2);
    }
}
