//! Moving a memory out of the store and into its repository, as a file to commit.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use keepwell_model::{Audience, Kind, Memory, MemoryId, Note, Scope, State};
use keepwell_workspace::{PUBLISHED_FOLDER, Place, Projects, markdown, published_id};
use serde::Serialize;

use crate::{Caller, Error, Memories, Result};

/// How much of a memory's text its file is named after.
const MAX_SLUG_BYTES: usize = 40;

/// A memory that has become a file.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Publication {
    /// The id that it has now.
    pub id: MemoryId,
    /// The one that it had in the store, where it is history.
    pub replaces: MemoryId,
    /// The file.
    pub path: PathBuf,
    /// All that the file says.
    pub content: String,
    /// Whether git ignores the file.
    pub ignored: bool,
}

impl Memories<'_> {
    /// Writes a memory as a file in its repository: the working tree at `place`, if that is one of its.
    ///
    /// The file takes its place, or else editing or deleting the file would change nothing for
    /// those who have the memory too. No file is overwritten.
    pub fn publish(&self, place: &Place, caller: &Caller, id: &str) -> Result<Publication> {
        self.home.owner_only("write to its repositories")?;
        let memory = self.find(id)?;
        let mut note = memory.note.clone();
        // A pattern may have been added since it was saved.
        note.redact(self.redactor)?;
        let file = format!("{PUBLISHED_FOLDER}/{}{}.md", slug(&note.text), memory.id.short());
        let published = published_id(&file);
        if memory.revision.state != State::Replaced || note.replaced_by != Some(published) {
            self.find_current(id)?;
        }
        self.refuse_rule(caller, memory.id)?;
        refuse_unfit(&memory)?;
        if let Some(why) = self.workspace.misreading(&note) {
            return Err(Error::Unpublishable(format!("as a file, {why}")));
        }

        let top = self.checkout(note.project.as_ref(), Some(place))?;
        let place = top.map(|top| Projects::new(self.workspace).place(&top)).transpose()?;
        let place =
            place.filter(|it| it.in_repository && Some(&it.project) == note.project.as_ref());
        let place = place.ok_or(Error::NoRepository)?;
        let (folder, path) = (self.workspace.published_folder(&place)?, place.top.join(&file));
        fs::create_dir_all(&folder).map_err(Error::on(&folder))?;
        let content = markdown(&note);
        let is_new = !path.exists();
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                if fs::read(&path).ok().as_deref() != Some(content.as_bytes()) {
                    return Err(Error::AlreadyPublished(path));
                }
            }
            created => created
                .and_then(|mut it| it.write_all(content.as_bytes()).and_then(|()| it.sync_all()))
                .map_err(Error::on(&path))?,
        }
        if self.workspace.published(&place).memories.iter().all(|it| it.id != published) {
            if is_new {
                fs::remove_file(&path).map_err(Error::on(&path))?;
            }
            let why =
                format!("{file} would not be read; {PUBLISHED_FOLDER} may have too many files");
            return Err(Error::Unpublishable(why));
        }
        self.workspace.write(|| self.retire(&memory, published))?;

        let repository = place.repository(self.workspace.machine());
        let ignored = repository.and_then(|it| it.ask(&["check-ignore", "--", &file])).is_some();
        Ok(Publication { id: published, replaces: memory.id, path, content, ignored })
    }
}

/// Fails unless a memory is meant for everyone in its project, and for good.
fn refuse_unfit(Memory { id, note, .. }: &Memory) -> Result<()> {
    let why = match *note {
        Note { kind: kind @ (Kind::Task | Kind::Handoff), .. } => {
            format!("a {kind} is work in hand")
        }
        Note { scope, .. } if scope != Scope::Project => {
            format!("its scope is {scope}, and a file's is its project")
        }
        Note { expires: Some(_), .. } => "it expires, and a file would not".into(),
        Note { audience: Audience::Team, .. } => return Ok(()),
        Note { audience, .. } => {
            format!(
                "it is {audience}; `keepwell memory audience {} team` makes it the team's",
                id.short()
            )
        }
    };
    Err(Error::Unpublishable(why))
}

/// The first words of a text, each with a dash after it, in letters that every file system keeps.
fn slug(text: &str) -> String {
    let mut slug = String::new();
    for word in
        text.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty() && it.is_ascii())
    {
        if slug.len() + word.len() > MAX_SLUG_BYTES {
            break;
        }
        slug.extend([&word.to_lowercase(), "-"]);
    }
    slug
}
