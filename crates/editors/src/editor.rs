//! What Keepwell needs to know about an editor.

use std::path::{Path, PathBuf};
use std::time::Duration;

use keepwell_model::{Message, named_enum};

use crate::{Attachment, Format, IdScope, Machine, Restore, Scan};

/// A coding editor whose sessions can be archived.
pub trait Editor: Sync {
    /// The first half of its sessions' ids, such as `claude-code`.
    fn id(&self) -> &'static str;

    /// What people call it.
    fn name(&self) -> &'static str;

    /// What its reader was checked against.
    fn checked(&self) -> Checked;

    /// The environment variables with which the editor itself moves its files.
    fn moved_by(&self) -> &'static [&'static str] {
        &[]
    }

    /// The folders where it keeps its files on this machine, whether or not they exist.
    fn roots(&self, machine: &Machine) -> Vec<PathBuf>;

    /// Lists the sources under one root. This runs on every ingest, so it opens no file.
    fn scan(&self, root: &Path, scan: &mut Scan<'_>);

    /// The formats that its sources are kept in.
    fn formats(&self) -> Vec<Format>;

    /// How far an id is unique, of a session that is kept in this format.
    fn id_scope(&self, _native: &str, _format: &str) -> IdScope {
        IdScope::Everywhere
    }

    /// The files that a turn points to, given the path of its transcript. They need not exist.
    fn attachments(&self, _turn: &Message, _transcript: &Path) -> Vec<Attachment> {
        Vec::new()
    }

    /// How to reopen the session with this native id, whose main source has the given format.
    fn resume(&self, _native: &str, _format: &str) -> Resume {
        Resume::Impossible
    }

    /// The flag without which a reopened session returns to the folder that it began in.
    fn folder_flag(&self) -> Option<&'static str> {
        None
    }

    /// How long it keeps an idle session under a root, by the settings there, unless for ever.
    fn retention(&self, _root: &Path) -> Option<Duration> {
        None
    }

    /// How to put a deleted session back, if that can be done.
    fn restore(&self) -> Option<&dyn Restore> {
        None
    }
}

named_enum! {
    /// What a reader was checked against.
    pub enum Checked as "kind of check" {
        /// Files that the editor wrote.
        RealFiles = "real files",
        /// Files that others made up after the editor's format.
        MadeUpFiles = "made-up files",
        /// A description of the format, and test cases written from it.
        Description = "a description",
    }
}

/// The command that reopens a session, to be run in its working directory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Resume {
    /// The program and arguments, as the vendor documents them or as they were seen to work.
    Verified(Vec<String>),
    /// The program and arguments, known only at second hand.
    Unverified(Vec<String>),
    /// The editor may have such a command, but none is known.
    Unknown,
    /// The editor has no command that takes a session.
    Impossible,
}

impl Resume {
    pub(crate) fn verified(words: &[&str]) -> Self {
        Self::Verified(words.iter().map(|&word| word.into()).collect())
    }

    pub(crate) fn unverified(words: &[&str]) -> Self {
        Self::Unverified(words.iter().map(|&word| word.into()).collect())
    }
}
