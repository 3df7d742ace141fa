//! A one-way mirror of the memories, as a folder of notes for Obsidian.
//!
//! Only a folder that bears the marker is written in. Each note opens with a seal, which is a hash
//! of its path and its text, and only a file whose seal is whole is ever replaced or removed. So
//! the user's own notes are safe, as are those that the user has edited, copied or moved.

mod notes;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use keepwell_model::{ProjectId, RevisionId};
use keepwell_store::{Access, MemoryFilter};
use keepwell_workspace::{Asker, BUSY_TIMEOUT, CopyKind, Home, Projects, Workspace, write_whole};
use serde::Serialize;
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use self::notes::VaultContents;
use crate::{Error, Result, Transfer};

const MARKER: &str = ".keepwell-vault";

/// How a note begins. Its seal follows, as the first property of its front matter.
const SEAL: &str = "---\nkeepwell: ";

/// How often a watched store is looked at.
const POLL: Duration = Duration::from_secs(1);

/// The store's generation and last revision, how many memories hold, the projects' names, and what is hidden.
type Stamp = ((String, Option<(usize, RevisionId)>), usize, Vec<String>, Access);

/// What a vault is to hold, and where.
#[derive(Debug, Clone, Copy)]
pub struct VaultOptions<'a> {
    /// A folder that is new, empty or a vault already.
    pub folder: &'a Path,
    /// Only this project's memories, and the global ones.
    pub project: Option<&'a ProjectId>,
    /// Only say what would be done.
    pub preview: bool,
}

/// What writing a vault did, or would do.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Mirrored {
    /// The vault.
    pub folder: PathBuf,
    /// How many notes are new or have changed.
    pub written: usize,
    /// How many were up to date.
    pub unchanged: usize,
    /// How many were removed, because their memory is gone or has another title.
    pub removed: usize,
    /// The notes that were left alone: they were edited, or something else is in their place.
    pub left: Vec<PathBuf>,
}

impl Transfer<'_> {
    /// Brings a vault up to date with the memories, tasks and entities that hold now.
    pub fn write_vault(&self, options: VaultOptions<'_>) -> Result<Mirrored> {
        Projects::new(self.workspace).require_included(options.project)?;
        let folder = self.claim_vault(options)?;
        let notes = self.store.read(|| self.contents(options.project))?.notes();
        let mut done = Mirrored { folder: folder.clone(), ..Mirrored::default() };

        // Removals come first, for a title that changed only in case is the same file on some disks.
        let mut present = HashSet::new();
        for (name, path) in markdown_in(&folder) {
            let found = fs::read(&path).map_err(Error::on(&path))?;
            let found = String::from_utf8_lossy(&found).replace("\r\n", "\n");
            let Some((_, text)) = found.strip_prefix(SEAL).and_then(|it| it.split_once('\n'))
            else {
                continue;
            };
            match notes.get(&name) {
                _ if found != sealed(&name, text) => done.left.push(path),
                Some(wanted) if wanted == text => done.unchanged += 1,
                Some(wanted) => done.write(&path, &sealed(&name, wanted), options)?,
                None => done.remove(&path, options)?,
            }
            present.insert(name);
        }
        for (name, text) in notes.iter().filter(|(name, _)| !present.contains(*name)) {
            let path = folder.join(name);
            // A link would lead the note out of the vault.
            if path.symlink_metadata().is_ok() || path.parent().is_some_and(Path::is_symlink) {
                done.left.push(path);
            } else {
                done.write(&path, &sealed(name, text), options)?;
            }
        }
        Ok(done)
    }

    /// The vault's folder, which is marked and noted for purges to name.
    fn claim_vault(&self, options: VaultOptions<'_>) -> Result<PathBuf> {
        let folder = self.workspace.machine().expand(options.folder);
        let folder = std::path::absolute(&folder).map_err(Error::on(&folder))?;
        let marked = folder.join(MARKER).is_file();
        let is_shown = |entry: fs::DirEntry| !entry.file_name().to_string_lossy().starts_with('.');
        if !marked
            && folder.exists()
            && fs::read_dir(&folder).map_err(Error::on(&folder))?.flatten().any(is_shown)
        {
            return Err(Error::NotAVault {
                folder: folder.display().to_string(),
                marker: MARKER.to_string(),
                instead: folder.join("Keepwell").display().to_string(),
            });
        }
        if !options.preview {
            if !marked {
                write_whole(&folder.join(MARKER), b"`keepwell vault` writes notes here.\n")?;
            }
            CopyKind::Vaults.note(self.store, &folder)?;
        }
        Ok(folder)
    }

    fn contents(&self, project: Option<&ProjectId>) -> Result<VaultContents> {
        let (filter, graph) = (mirrored(project), self.store.graph(self.access));
        let (entities, relations) = (graph.entities(project)?, graph.relations(project, None)?);
        Ok(VaultContents {
            names: self
                .store
                .projects()
                .all(self.access)?
                .into_iter()
                .map(|it| (it.id, it.name))
                .collect(),
            memories: self.store.memories(self.access).list(&filter, 0, usize::MAX)?,
            entities: entities.into_iter().map(|it| it.body).collect(),
            relations: relations.into_iter().map(|it| it.body).collect(),
        })
    }

    /// Something that changes whenever a vault would, by a revision, an expiry or a project.
    fn vault_stamp(&self, project: Option<&ProjectId>) -> Result<Stamp> {
        let (store, filter) = (self.store, mirrored(project));
        let names: Vec<_> =
            store.projects().all(self.access)?.into_iter().map(|it| it.name).collect();
        let revisions = (store.generation()?, store.revisions(self.access).extent()?);
        Ok((revisions, store.memories(self.access).count(&filter)?, names, self.access.clone()))
    }
}

/// Writes a vault now and after every change, until its marker or the store is deleted.
///
/// A failure of the first writing is returned; later ones go to `report` and are outlived. The
/// store is closed in between, so that a backup can be restored meanwhile.
pub fn watch_vault(
    home: &Home,
    options: VaultOptions<'_>,
    report: &mut dyn FnMut(Result<Mirrored>),
) -> Result<()> {
    let mut seen = None;
    let mut round = || {
        let workspace = Workspace::open(home.clone(), Asker::User, BUSY_TIMEOUT)?;
        let vault = Transfer::new(&workspace);
        let stamp = Some(vault.vault_stamp(options.project)?);
        let done = (stamp != seen).then(|| vault.write_vault(options)).transpose()?;
        seen = stamp;
        Ok::<_, Error>(done)
    };
    let Some(first) = round()? else { return Ok(()) };
    let marker = first.folder.join(MARKER);
    report(Ok(first));
    loop {
        thread::sleep(POLL);
        if !marker.exists() || !home.store().exists() {
            return Ok(());
        }
        if let Some(outcome) = round().transpose() {
            report(outcome);
        }
    }
}

impl Mirrored {
    fn write(&mut self, path: &Path, note: &str, options: VaultOptions<'_>) -> Result<()> {
        self.written += 1;
        if options.preview { Ok(()) } else { Ok(write_whole(path, note.as_bytes())?) }
    }

    fn remove(&mut self, path: &Path, options: VaultOptions<'_>) -> Result<()> {
        self.removed += 1;
        if !options.preview {
            fs::remove_file(path).map_err(Error::on(path))?;
            // A project's folder goes with its last note, and refuses to while anything is in it.
            let _ = path.parent().map(fs::remove_dir);
        }
        Ok(())
    }
}

/// The files that may be notes, each with its name in the vault. Links are not followed.
fn markdown_in(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = WalkDir::new(folder).min_depth(2).max_depth(2).sort_by_file_name();
    let files = entries.into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let named = files.filter_map(|file| {
        let project = file.path().parent()?.file_name()?.to_str()?;
        let name = format!("{project}/{}", file.file_name().to_str()?);
        (name.ends_with(".md") && !name.starts_with('.')).then(|| (name, file.into_path()))
    });
    named.collect()
}

fn sealed(name: &str, text: &str) -> String {
    format!("{SEAL}\"{:016x}\"\n{text}", xxh3_64(format!("{name}\n{text}").as_bytes()))
}

fn mirrored(project: Option<&ProjectId>) -> MemoryFilter {
    MemoryFilter { project: project.cloned(), tasks: true, ..MemoryFilter::default() }
}
