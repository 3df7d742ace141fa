//! The way in from other tools, and the way out: `import`, `export` and the vault.
//!
//! An import can be run any number of times. Records have ids that are made from their source's,
//! and a copy of a session is known by its hash, so only what is new or has changed is written. A
//! preview is the same run with its writes left out.

mod export;
mod format;
mod memhouse;
mod notes;
mod placing;
mod records;
mod restore;
mod sessions;
#[cfg(test)]
mod tests;
mod vault;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use keepwell_editors::peers::{self, Found, Owner, PEERS, Peer};
use keepwell_model::{ProjectId, SessionId, Skip, SkipKind, Version};
use keepwell_remotes::RemoteUrl;
pub use keepwell_store::Undone;
use keepwell_store::private::Lock;
use keepwell_store::{ImportNum, Snapshot};
use serde::Serialize;

pub use self::export::Exported;
use self::placing::Placed;
pub(crate) use self::restore::is_export;
pub use self::vault::{Mirrored, VaultOptions};
use crate::project::Exclusions;
use crate::{Error, Keepwell, Machine, Place, Problem, Progress, Result, ingest};

/// Files that can be imported, all of one tool.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Importable {
    /// What people call the tool.
    pub name: &'static str,
    /// Its files, or the address of its server.
    pub files: Vec<PathBuf>,
    #[serde(skip)]
    kind: Kind,
}

#[derive(Debug, Clone)]
enum Kind {
    /// Keepwell's own.
    Export,
    Peer(&'static Peer),
    MemhouseServer(RemoteUrl),
}

impl Importable {
    /// Whether it is Claude Code's own memory.
    pub fn is_claude_codes(&self) -> bool {
        matches!(self.kind, Kind::Peer(peer) if peer.id == "claude-code")
    }
}

impl From<Found> for Importable {
    fn from(Found { peer, files }: Found) -> Self {
        Self { name: peer.name, files, kind: Kind::Peer(peer) }
    }
}

/// How an import is to go.
#[derive(Debug, Clone, Copy)]
pub struct ImportOptions<'a> {
    /// Where it is run. Rows that name no project go to this one.
    pub here: &'a Place,
    /// The project for those rows instead.
    pub project: Option<&'a ProjectId>,
    /// Only say what would be done.
    pub preview: bool,
}

/// A count of each sort of thing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// Memories, decisions among them.
    pub memories: usize,
    /// Tasks.
    pub tasks: usize,
    /// Entities.
    pub entities: usize,
    /// Relations.
    pub relations: usize,
    /// Sessions.
    pub sessions: usize,
}

/// What an import did, or would do.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Imported {
    /// Whether nothing was written.
    pub preview: bool,
    /// What was read.
    pub sources: Vec<Importable>,
    /// What is new here.
    pub added: Tally,
    /// How many of the new records no longer hold, and are history.
    pub history: usize,
    /// How many records and sessions were here, and have changed at the source.
    pub updated: usize,
    /// How many were here as they are there.
    pub known: usize,
    /// How many have changed both there and here, and stay as they are here.
    pub changed_here: usize,
    /// How many were kept out because they were purged.
    pub purged: usize,
    /// How many were kept out because their project is excluded.
    pub excluded: usize,
    /// How many of the new ones go to each project, or to `global`.
    pub projects: BTreeMap<String, usize>,
    /// What the user should know.
    pub remarks: Vec<String>,
    /// What could not be read or stored.
    pub problems: Vec<Problem>,
}

impl Imported {
    /// Whether anything is new or updated.
    pub fn has_changes(&self) -> bool {
        self.added != Tally::default() || self.updated > 0
    }
}

impl Keepwell {
    /// The stores of other tools that are in their usual places on this machine.
    pub fn importable(&self) -> Result<Vec<Importable>> {
        Ok(peers::discover(&self.readers_machine()?).into_iter().map(Into::into).collect())
    }

    /// The stores that a file is or a folder holds, told by their content. Having none is an error.
    ///
    /// A memhouse server is named by its URL, or by memhouse's file of settings.
    pub fn importable_at(&self, path: &Path) -> Result<Vec<Importable>> {
        let path = self.machine().expand(path);
        if let Some(server) = memhouse::server_at(&path)? {
            return Ok(vec![server]);
        }
        let path = dunce::canonicalize(&path).map_err(Error::on(&path))?;
        let found = peers::recognise(&path).map_err(|error| unreadable(&path, &error))?;
        let mut found: Vec<Importable> = found.into_iter().map(Into::into).collect();
        let files = restore::exports_at(&path);
        if !files.is_empty() {
            found.push(Importable { name: "Keepwell", files, kind: Kind::Export });
        }
        if found.is_empty() && Snapshot::open(&path).is_ok() {
            let path = path.display();
            return Err(Error::Invalid(format!(
                "{path} is a backup; `keepwell restore` puts it back"
            )));
        }
        if found.is_empty() {
            let names: Vec<_> = PEERS.iter().map(|peer| peer.name).collect();
            return Err(Error::Invalid(format!(
                "{} holds nothing that can be imported; expected an export of Keepwell, or the \
                 database, export or files of {}",
                path.display(),
                names.join(", ")
            )));
        }
        Ok(found)
    }

    /// Brings in what is new or has changed in `sources`, redacted, and makes it searchable.
    pub fn import(
        &self,
        sources: &[Importable],
        options: ImportOptions<'_>,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Imported> {
        self.refuse_excluded(options.project)?;
        // An ingest must not line a session up against turns that are being added to it.
        let alone = (!options.preview).then(|| Lock::wait(&self.home.join(ingest::LOCK)));
        let alone = alone.transpose()?;
        let mut import = Import::new(self, options)?;
        let only_one = matches!(sources, [only] if only.files.len() == 1);
        for source in sources {
            for file in &source.files {
                import.file = (source.name, file.clone());
                match &source.kind {
                    Kind::Export => import.restore(file)?,
                    Kind::MemhouseServer(url) => import.memhouse(url)?,
                    Kind::Peer(peer) => match peer.read(file, &import.machine) {
                        Ok(haul) => import.haul(haul)?,
                        Err(error) if only_one => return Err(unreadable(file, &error)),
                        Err(error) => import.skip(error.kind(), error.to_string()),
                    },
                }
            }
        }
        let imported = import.finish()?;
        drop(alone);
        if !options.preview && imported.has_changes() {
            self.update_index(progress)?;
        }
        Ok(Imported { preview: options.preview, sources: sources.to_vec(), ..imported })
    }

    /// Undoes the newest import that has not been undone. What has changed since then stays.
    pub fn undo_import(&self, progress: &(dyn Fn(Progress) + Sync)) -> Result<Undone> {
        let alone = Lock::wait(&self.home.join(ingest::LOCK))?;
        let undone = self.store.imports().undo(self.author())?;
        drop(alone);
        let undone = undone.ok_or_else(|| Error::Invalid("there is no import to undo".into()))?;
        self.update_index(progress)?;
        Ok(undone)
    }
}

fn unreadable(path: &Path, error: &keepwell_editors::Error) -> Error {
    Error::Invalid(format!("cannot read {}: {error}", path.display()))
}

/// One run of an import.
struct Import<'a> {
    keepwell: &'a Keepwell,
    options: ImportOptions<'a>,
    machine: Machine,
    tombstones: HashSet<String>,
    exclusions: Exclusions,
    /// The tool and the file that are being read.
    file: (&'static str, PathBuf),
    placed: HashMap<Owner, Placed>,
    /// The revisions to write, which go in at the end as one batch.
    versions: Vec<Version>,
    claims: records::Claims,
    sessions: HashMap<SessionId, sessions::Fate>,
    /// Its account in the store, which is opened by its first write.
    number: Option<ImportNum>,
    report: Imported,
}

impl<'a> Import<'a> {
    fn new(keepwell: &'a Keepwell, options: ImportOptions<'a>) -> Result<Self> {
        Ok(Self {
            keepwell,
            options,
            machine: keepwell.readers_machine()?,
            tombstones: keepwell.store.revisions().tombstones()?.into_iter().collect(),
            exclusions: Exclusions::of(&keepwell.locator())?,
            file: ("", PathBuf::new()),
            placed: HashMap::new(),
            versions: Vec::new(),
            claims: records::Claims::default(),
            sessions: HashMap::new(),
            number: None,
            report: Imported::default(),
        })
    }

    fn haul(&mut self, haul: peers::Haul) -> Result<()> {
        haul.skipped.iter().for_each(|skip| self.skipped(skip));
        self.report.remarks.extend(haul.remarks);
        haul.sessions.iter().try_for_each(|retelling| self.retelling(retelling))?;
        haul.items.into_iter().try_for_each(|item| self.item(item))
    }

    fn finish(mut self) -> Result<Imported> {
        if !self.versions.is_empty() {
            let (number, versions) = (self.number()?, std::mem::take(&mut self.versions));
            for (_, why) in self.keepwell.store.imports().absorb(number, versions)?.refused {
                self.skip(SkipKind::Malformed, why);
            }
        }
        self.count_sessions();
        Ok(Imported { problems: ingest::merged(self.report.problems), ..self.report })
    }

    fn number(&mut self) -> Result<ImportNum> {
        let number = self.number.map_or_else(|| self.keepwell.store.imports().begin(), Ok)?;
        Ok(*self.number.insert(number))
    }

    fn count_project(&mut self, project: Option<&ProjectId>) {
        let name = project.map_or("global", ProjectId::as_str);
        *self.report.projects.entry(name.to_owned()).or_default() += 1;
    }

    fn remark(&mut self, remark: String) {
        if !self.report.remarks.contains(&remark) {
            self.report.remarks.push(remark);
        }
    }

    fn skip(&mut self, kind: SkipKind, detail: String) {
        self.skipped(&Skip { kind, detail, line: None });
    }

    fn skipped(&mut self, skip: &Skip) {
        self.report.problems.push(ingest::problem(self.file.0, &self.file.1, skip));
    }
}
