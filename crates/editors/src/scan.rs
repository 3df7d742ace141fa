//! Looking through an editor's folders for its sources.

use std::path::{Path, PathBuf};
use std::{fs, io};

use keepwell_model::{Skip, SkipKind};
use walkdir::{DirEntry, WalkDir};

use crate::support::file;
use crate::{Machine, Source};

/// What a look through an editor's folders has found.
pub struct Scan<'a> {
    /// The machine that is being looked through.
    pub machine: &'a Machine,
    /// The sources.
    pub sources: Vec<Source>,
    /// What is there but will not be read, and why.
    pub skipped: Vec<(PathBuf, Skip)>,
    /// The folders that were looked in, each with how many levels down, for a watcher to follow.
    /// A single file that was looked for has no levels.
    pub folders: Vec<(PathBuf, usize)>,
    /// The one transcript that is wanted, if not all are.
    pub(crate) focus: Option<PathBuf>,
}

impl<'a> Scan<'a> {
    /// A scan that has found nothing yet.
    pub fn new(machine: &'a Machine) -> Self {
        Self { machine, sources: Vec::new(), skipped: Vec::new(), folders: Vec::new(), focus: None }
    }

    /// A scan that enters only the folders that lead to `transcript`, and the one named after it.
    pub fn towards(transcript: &Path, machine: &'a Machine) -> Self {
        Self { focus: Some(transcript.to_owned()), ..Self::new(machine) }
    }

    pub(crate) fn add(&mut self, source: Source) {
        self.sources.push(source);
    }

    /// Notes something that is there but will not be read.
    pub(crate) fn skip(&mut self, path: &Path, kind: SkipKind, detail: impl Into<String>) {
        self.skipped.push((path.to_owned(), Skip { kind, detail: detail.into(), line: None }));
    }

    /// The files at most `depth` levels below `folder`, in order of their paths.
    pub(crate) fn files(&mut self, folder: &Path, depth: usize) -> Vec<PathBuf> {
        self.walk(folder, depth, |kind| kind.is_file())
    }

    /// The files at most `depth` levels below `folder` whose names are `wanted`.
    ///
    /// A folder that has other files but none of these is reported, since the editor has probably
    /// taken to storing its sessions in another way.
    pub(crate) fn expect(
        &mut self,
        folder: &Path,
        depth: usize,
        wanted: impl Fn(&str) -> bool,
    ) -> Vec<PathBuf> {
        let mut files = self.files(folder, depth);
        files.retain(|path| !file::name(path).starts_with('.'));
        let occupied = !files.is_empty();
        files.retain(|path| wanted(file::name(path)));
        if occupied && files.is_empty() {
            self.skip(folder, SkipKind::SchemaChanged, "no file here is named like a session");
        }
        files
    }

    /// The folders directly in `folder`, in order of their names.
    pub(crate) fn subfolders(&mut self, folder: &Path) -> Vec<PathBuf> {
        self.walk(folder, 1, |kind| kind.is_dir())
    }

    /// The file `name` in `folder`, if there is one.
    pub(crate) fn file(&mut self, folder: &Path, name: &str) -> Option<PathBuf> {
        self.folders.push((folder.join(name), 0));
        Some(folder.join(name)).filter(|path| path.is_file())
    }

    fn walk(
        &mut self,
        folder: &Path,
        depth: usize,
        wanted: fn(fs::FileType) -> bool,
    ) -> Vec<PathBuf> {
        self.folders.push((folder.to_owned(), depth));
        let mut found = Vec::new();
        let focus =
            self.focus.clone().map(|transcript| (transcript.with_extension(""), transcript));
        let is_on_the_way = |entry: &DirEntry| {
            focus.as_ref().filter(|_| entry.file_type().is_dir()).is_none_or(
                |(beside, transcript)| {
                    transcript.starts_with(entry.path()) || entry.path().starts_with(beside)
                },
            )
        };
        let entries = WalkDir::new(folder).min_depth(1).max_depth(depth).follow_links(true);
        for entry in entries.into_iter().filter_entry(is_on_the_way) {
            match entry {
                Ok(entry) if wanted(entry.file_type()) => found.push(entry.into_path()),
                Ok(_) => {}
                Err(error) => match error.io_error() {
                    Some(cause) if cause.kind() != io::ErrorKind::NotFound => {
                        self.skip(
                            error.path().unwrap_or(folder),
                            SkipKind::Unreadable,
                            cause.to_string(),
                        );
                    }
                    // A folder that the editor never made, a file it has just deleted, or a loop.
                    _ => {}
                },
            }
        }
        found.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        found
    }
}
