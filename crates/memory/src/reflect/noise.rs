//! Telling the memories that say nothing of lasting use.

use std::time::Duration;

use keepwell_model::{Kind, Memory, Note, Time};

/// How long a handoff is of use.
const HANDOFF_LIFE: Duration = Duration::from_secs(30 * 86_400);

/// How an agent's remarks on its own progress begin.
const CHATTER: &[&str] = &[
    "let me ",
    "i'll now ",
    "i will now ",
    "now i'll ",
    "i'm going to ",
    "i am going to ",
    "currently working on ",
    "started working on ",
    "session started",
    "session ended",
    "the user asked me to ",
    "user asked to ",
];

/// Whole notes that say nothing.
const EMPTY: &[&str] = &[
    "ok",
    "okay",
    "done",
    "test",
    "todo",
    "wip",
    "n/a",
    "none",
    "thanks",
    "tests pass",
    "all tests pass",
    "no changes",
];

pub(super) fn is_noise(memory: &Memory) -> bool {
    let note = &memory.note;
    if note.kind == Kind::Handoff {
        return Time::now().since(memory.revision.at) > HANDOFF_LIFE;
    }
    let text = note.text.to_lowercase().replace('’', "'");
    let is_remark = CHATTER.iter().any(|opening| text.starts_with(opening))
        && !text.contains(". ")
        && !text.contains('\n');
    (is_remark && may_be_noise(note))
        || (note.key.is_none() && EMPTY.contains(&text.trim_end_matches(['.', '!'])))
}

/// A rule, a decision or a note with a key was meant to last, however it is worded.
pub(super) fn may_be_noise(note: &Note) -> bool {
    note.key.is_none() && !matches!(note.kind, Kind::Preference | Kind::Convention | Kind::Decision)
}
