//! The memories that a repository keeps as files, under `.keepwell/memory/`.
//!
//! They are read from the working tree each time and never stored, so they follow branches and
//! edits at once, and no sync carries one past its review. A file can make one memory of its own
//! project, and nothing else.

mod format;

use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use keepwell_model::text::one_line;
use keepwell_model::{Memory, MemoryId, Note, Origin, Revision, RevisionId, State, Time, limits};

use self::format::Broken;
pub use self::format::markdown;
use crate::{Error, Place, Result, Workspace, real};

/// Where they are, from the top of a repository.
pub const PUBLISHED_FOLDER: &str = ".keepwell/memory";

/// Hooks read every file, so there is an end to how many, and to how large one is in any encoding.
const MAX_ENTRIES: usize = 1_000;
const MAX_FILE_BYTES: u64 = 4 * limits::MEMORY_BYTES as u64;

/// What a working tree has published.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Published {
    /// The memories, by the names of their files.
    pub memories: Vec<Memory>,
    /// Each file that is none, and why.
    pub skipped: Vec<String>,
}

impl Workspace {
    /// The memories in the working tree at a place.
    pub fn published(&self, place: &Place) -> Published {
        let mut published = Published::default();
        let is_served = place.in_repository && !place.excluded && self.home().member().is_none();
        if !is_served || !place.top.join(PUBLISHED_FOLDER).is_dir() {
            return published;
        }
        let (mut folders, mut room) = (Vec::new(), MAX_ENTRIES);
        match self.published_folder(place) {
            Ok(_) => folders.push(PUBLISHED_FOLDER.to_owned()),
            Err(refusal) => published.skipped.push(refusal.to_string()),
        }
        while let Some(folder) = folders.pop() {
            let entries = entries(&place.top.join(&folder)).unwrap_or_else(|why| {
                published.skip(&folder, &why);
                Vec::new()
            });
            if entries.len() > room {
                published.skip(&folder, &Broken::TooMany(MAX_ENTRIES));
            }
            for entry in entries.iter().take(room) {
                let file = format!("{folder}/{}", entry.file_name().to_string_lossy());
                if entry.file_type().is_ok_and(|it| it.is_dir()) {
                    folders.push(file);
                    continue;
                }
                match self.read_published(place, &file, entry) {
                    Ok(memory) => published.memories.push(memory),
                    Err(why) => published.skip(&file, &self.redactor().text(&why.to_string())),
                }
            }
            room = room.saturating_sub(entries.len());
        }
        published.memories.sort_by(|a, b| a.note.source.cmp(&b.note.source));
        published
    }

    /// The folder of a repository's memories, which may not exist yet, unless it cannot be used.
    pub fn published_folder(&self, place: &Place) -> Result<PathBuf> {
        let folder = place.top.join(PUBLISHED_FOLDER);
        let own = folder.parent().unwrap_or(&folder);
        if real(own) == real(self.home().path()) {
            Err(Error::RepositoryIsHome(own.into()))
        } else if let Some(link) = [own, &folder].into_iter().find(|it| it.is_symlink()) {
            Err(Error::PublishedLink(link.into()))
        } else {
            Ok(folder)
        }
    }

    /// Why the file for a memory would not be read back as that memory, if it would not.
    pub fn misreading(&self, note: &Note) -> Option<String> {
        let file = markdown(note);
        let read = match file.len() as u64 > MAX_FILE_BYTES {
            true => Err(Broken::TooLarge),
            false => self.note_in(file.as_bytes()),
        };
        read.and_then(|read| format::compare(note, &file, &read)).err().map(|why| why.to_string())
    }

    fn note_in(&self, file: &[u8]) -> Result<Note, Broken> {
        let mut note = format::parse(file)?;
        note.redact(self.redactor())?;
        note.check()?;
        Ok(note)
    }

    fn read_published(
        &self,
        place: &Place,
        file: &str,
        entry: &DirEntry,
    ) -> Result<Memory, Broken> {
        // This does not follow a link. One within the repository could lead to `.env` or `.git`.
        let facts = entry.metadata()?;
        let extension = Path::new(file).extension().unwrap_or_default().to_ascii_lowercase();
        if !facts.is_file() {
            return Err(Broken::NoFile);
        } else if !["md", "markdown", "txt", ""].iter().any(|it| extension == *it) {
            return Err(Broken::Extension);
        } else if facts.len() > MAX_FILE_BYTES {
            return Err(Broken::TooLarge);
        }
        let note = self.note_in(&fs::read(entry.path())?)?;
        let at = facts.modified().ok().and_then(Time::from_system).unwrap_or_else(Time::now);
        let revision = Revision {
            id: RevisionId::derived(&note.text),
            counter: 1,
            parents: Vec::new(),
            state: State::Current,
            author: "the repository".into(),
            teammate: false,
            host: self.store().host(),
            at,
        };
        let (project, source) = (Some(place.project.clone()), Some(file.to_owned()));
        let note = Note { project, source, origin: Origin::Repository, ..note };
        let (id, author) = (published_id(file), revision.author.clone());
        Ok(Memory { id, note, author, teammate: false, created: at, revision, concurrent: false })
    }
}

impl Published {
    fn skip(&mut self, file: &str, why: &dyn std::fmt::Display) {
        self.skipped.push(one_line(&format!("{file} is skipped: {why}"), 400));
    }
}

/// The id of the memory in a file, named from the top. It is the same in every clone and fork.
pub fn published_id(file: &str) -> MemoryId {
    MemoryId::derived(file)
}

/// The plain files among the memories of the working tree at `top`, whether or not they are served.
pub fn published_files(top: &Path) -> Vec<PathBuf> {
    let (mut folders, mut files) = (vec![top.join(PUBLISHED_FOLDER)], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in entries(&folder).unwrap_or_default() {
            match entry.metadata() {
                Ok(it) if it.is_dir() => folders.push(entry.path()),
                Ok(it) if it.is_file() && it.len() <= MAX_FILE_BYTES => files.push(entry.path()),
                _ => {}
            }
        }
    }
    files
}

/// What a folder has, by name, less hidden files, editors' leftovers and its README.
fn entries(folder: &Path) -> Result<Vec<DirEntry>, Broken> {
    let mut entries = fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    entries.retain(|entry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        !name.starts_with(['.', '#', '~'])
            && !name.ends_with('~')
            && name.split('.').next() != Some("readme")
    });
    entries.sort_by_cached_key(DirEntry::file_name);
    Ok(entries)
}
