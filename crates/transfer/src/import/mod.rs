//! The way in from other tools, and from Keepwell's own export.
//!
//! An import can be run any number of times. Records have ids that are made from their source's,
//! and a copy of a session is known by its hash, so only what is new or has changed is written. A
//! preview is the same run with its writes left out.

mod following;
mod memhouse;
mod own_export;
mod placing;
mod records;
mod saves;
mod sessions;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use keepwell_archive::Ingest;
use keepwell_editors::Machine;
use keepwell_model::{ProjectId, SessionId, Skip, SkipKind, Version};
use keepwell_remotes::RemoteUrl;
use keepwell_store::{Admitted, ImportNum, Problem, Snapshot, Undone};
use keepwell_workspace::{Place, Projects, Workspace};
use serde::Serialize;

use self::placing::Placed;
use crate::peers::{Found, Owner, PEERS, Peer};
use crate::{Error, Result, Transfer, peers};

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

impl Transfer<'_> {
    /// The stores of other tools that are in their usual places on this machine.
    pub fn importable(&self) -> Result<Vec<Importable>> {
        Ok(peers::discover(&Ingest::new(self.workspace).readers_machine()?)
            .into_iter()
            .map(Into::into)
            .collect())
    }

    /// The stores that a file is or a folder holds, told by their content. Having none is an error.
    ///
    /// A memhouse server is named by its URL, or by memhouse's file of settings.
    pub fn importable_at(&self, path: &Path) -> Result<Vec<Importable>> {
        let path = self.workspace.machine().expand(path);
        if let Some(server) = memhouse::server_at(&path)? {
            return Ok(vec![server]);
        }
        let path = dunce::canonicalize(&path).map_err(Error::on(&path))?;
        let found = peers::recognise(&path).map_err(|error| unreadable(&path, &error))?;
        let mut found: Vec<Importable> = found.into_iter().map(Into::into).collect();
        let files = own_export::exports_at(&path);
        if !files.is_empty() {
            found.retain(|it| !matches!(it.kind, Kind::Peer(peer) if peer.id == "markdown"));
            found.push(Importable { name: "Keepwell", files, kind: Kind::Export });
        }
        if found.is_empty() && Snapshot::open(&path).is_ok() {
            let path = path.display();
            return Err(Error::IsABackup { path: path.to_string() });
        }
        if found.is_empty() {
            let names: Vec<_> = PEERS.iter().map(|peer| peer.name).collect();
            return Err(Error::NothingToImport {
                path: path.display().to_string(),
                tools: names.join(", ").to_string(),
            });
        }
        Ok(found)
    }

    /// Brings in what is new or has changed in `sources`, redacted.
    pub fn import(&self, sources: &[Importable], options: ImportOptions<'_>) -> Result<Imported> {
        Projects::new(self.workspace).require_included(options.project)?;
        // An ingest must not line a session up against turns that are being added to it.
        let alone = (!options.preview).then(|| self.workspace.lock_ingest(&|_| {}));
        let alone = alone.transpose()?;
        let mut import = Import::new(self.workspace, options)?;
        let only_one = matches!(sources, [only] if only.files.len() == 1);
        for source in sources {
            for file in &source.files {
                import.file = (source.name, file.clone());
                match &source.kind {
                    Kind::Export => import.own_export(file)?,
                    Kind::MemhouseServer(url) => import.memhouse(url)?,
                    Kind::Peer(peer) => match peer.read(file, &import.machine) {
                        Ok(data) => import.data(data)?,
                        Err(error) if only_one => return Err(unreadable(file, &error)),
                        Err(error) => import.skip(error.kind(), error.to_string()),
                    },
                }
            }
        }
        let imported = import.finish()?;
        drop(alone);
        tracing::info!(added = ?imported.added, preview = options.preview, "imported");
        Ok(Imported { preview: options.preview, sources: sources.to_vec(), ..imported })
    }

    /// Undoes the newest import that has not been undone. What has changed since then stays.
    pub fn undo_import(&self) -> Result<Undone> {
        let _alone = self.workspace.lock_ingest(&|_| {})?;
        let undone =
            self.store.imports().undo(self.workspace.admission(), self.workspace.author())?;
        undone.ok_or_else(|| Error::NoImport)
    }
}

fn unreadable(path: &Path, error: &keepwell_editors::Error) -> Error {
    Error::UnreadableSource { path: path.display().to_string(), error: error.to_string() }
}

/// One run of an import.
struct Import<'a> {
    workspace: &'a Workspace,
    options: ImportOptions<'a>,
    machine: Machine,
    /// The tombstones that this import brings, which a preview does not store.
    tombstones: HashSet<String>,
    /// The tool and the file that are being read.
    file: (&'static str, PathBuf),
    placed: HashMap<Owner, Placed>,
    /// The revisions to write, which go in at the end as one batch.
    versions: Vec<Admitted<Version>>,
    claims: records::Claims,
    sessions: HashMap<SessionId, sessions::Fate>,
    /// The ids that were given to sessions which came without the tag that they need.
    tagged: HashMap<SessionId, SessionId>,
    /// Its record in the store, which is opened by its first write.
    number: Option<ImportNum>,
    report: Imported,
}

impl<'a> Import<'a> {
    fn new(workspace: &'a Workspace, options: ImportOptions<'a>) -> Result<Self> {
        Ok(Self {
            workspace,
            options,
            machine: Ingest::new(workspace).readers_machine()?,
            tombstones: HashSet::new(),
            file: ("", PathBuf::new()),
            placed: HashMap::new(),
            versions: Vec::new(),
            claims: records::Claims::default(),
            sessions: HashMap::new(),
            tagged: HashMap::new(),
            number: None,
            report: Imported::default(),
        })
    }

    fn data(&mut self, data: peers::PeerData) -> Result<()> {
        data.skipped.iter().for_each(|skip| self.skipped(skip));
        self.report.remarks.extend(data.remarks);
        data.sessions
            .iter()
            .try_for_each(|imported_session| self.imported_session(imported_session))?;
        data.items.into_iter().try_for_each(|item| self.item(item))
    }

    fn finish(mut self) -> Result<Imported> {
        if !self.versions.is_empty() {
            let (number, versions) = (self.number()?, std::mem::take(&mut self.versions));
            for (_, why) in self.workspace.store().imports().absorb(number, versions)?.refused {
                self.skip(SkipKind::Malformed, why);
            }
        }
        self.count_sessions();
        Ok(Imported { problems: Problem::merged(self.report.problems), ..self.report })
    }

    fn is_purged(&self, id: &impl ToString) -> Result<bool> {
        let id = id.to_string();
        Ok(self.tombstones.contains(&id) || self.workspace.store().tombstones().has(&id)?)
    }

    fn number(&mut self) -> Result<ImportNum> {
        let number = self.number.map_or_else(|| self.workspace.store().imports().begin(), Ok)?;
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
        self.report.problems.push(Problem::of(self.file.0, &self.file.1, skip));
    }
}
