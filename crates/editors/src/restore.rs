//! Putting a kept source back, so that its editor can resume the session.

use std::path::{Path, PathBuf};

use keepwell_model::Time;

use crate::attachment;

/// A kept source, as the archive describes it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Original<'a> {
    /// The name of its format.
    pub format: &'a str,
    /// The file that it was read from, perhaps on another machine and system.
    pub path: &'a str,
    /// Its session's working directory.
    pub cwd: Option<&'a str>,
    /// Its strand of the session.
    pub strand: &'a str,
    /// For a subagent, its type.
    pub agent: Option<&'a str>,
}

/// The way back into one editor's store. It writes nothing.
pub trait Restore {
    /// Where a source belongs, below one of the editor's roots; nowhere if resuming needs none of it.
    fn place(&self, original: &Original<'_>) -> Option<PathBuf>;

    /// For an editor that files sessions by working directory: the folder for `cwd`, two names
    /// below `root`. It stands for the first two of a [place](Self::place) that begins alike.
    fn folder_of(&self, _root: &Path, _cwd: &str) -> Option<PathBuf> {
        None
    }

    /// Whether the editor also resumes a session that is filed under another working directory.
    fn looks_everywhere(&self) -> bool {
        true
    }

    /// What to write there, given the kept text.
    fn rewrite(&self, original: &Original<'_>, text: &str, now: Time) -> Rewritten;

    /// Fits a text's reference to its [base](Rewritten::base) to the text that the base now has.
    fn rebase(&self, text: String, _base: &str) -> String {
        text
    }

    /// Fits a text that is to be written at `place` to the references that the editor's other files
    /// make to it, given their first lines. `marks` are what stands where text was taken out.
    fn fit(
        &self,
        text: String,
        _place: &Path,
        _first_lines: &mut dyn Iterator<Item = String>,
        _marks: &[&str],
    ) -> String {
        text
    }
}

/// A source, ready to be written.
#[derive(Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rewritten {
    /// Its text.
    pub text: String,
    /// How many signed blocks of reasoning were left out, since redaction had changed them.
    pub left_out: usize,
    /// Files that the editor needs in order to find it, by their paths below the root.
    pub beside: Vec<(PathBuf, String)>,
    /// If it refers to earlier history rather than holding a copy, how that file's name ends.
    pub base: Option<String>,
}

impl Original<'_> {
    /// The last `N` names of its path, provided that none could lead out of a folder.
    pub(crate) fn last_names<const N: usize>(&self) -> Option<[&str; N]> {
        attachment::last_names(self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_from_any_system_gives_plain_names_or_none() {
        let original = |path| Original { path, ..Original::default() };
        assert_eq!(original(r"C:\dev\shop\s.jsonl").last_names(), Some(["shop", "s.jsonl"]));
        for path in ["/dev/../s.jsonl", "/s.jsonl", "s.jsonl"] {
            assert_eq!(original(path).last_names::<2>(), None, "{path}");
        }
    }
}
