//! The index on disk, and how it follows the store.

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{fs, panic, thread};

use keepwell_store::private::Lock;
use keepwell_store::{Store, private};
use keepwell_workspace::Workspace;
use tantivy::directory::{DirectoryLock, META_LOCK, MmapDirectory};
use tantivy::{Directory, SegmentReader};

use crate::position::{Backlog, Position};
use crate::writing::{commit_each, delete_changed, draft_between, writer};
use crate::{Error, Result, entry};

/// The search index of one store.
#[derive(Debug, Clone)]
pub(crate) struct Index {
    pub(crate) dir: PathBuf,
}

/// The last commit, open for reading.
pub(crate) struct Commit {
    index: tantivy::Index,
    pub(crate) position: Position,
    pub(crate) segments: Vec<SegmentReader>,
}

impl Index {
    /// The index of a workspace.
    pub(crate) fn of(workspace: &Workspace) -> Self {
        Self::at(workspace.home().join("index"))
    }

    /// The index in the folder `dir`, which need not exist yet. Nothing is opened.
    pub(crate) fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// What is still to be indexed: everything, if the index is missing, outdated or damaged.
    pub(crate) fn backlog(&self, store: &Store) -> Result<Backlog> {
        let commit = self.last_commit(store).ok().flatten();
        let now = Position::of(store)?;
        Ok(commit.map_or_else(|| now.start(), |commit| commit.position).behind(&now))
    }

    /// Indexes what is new in the store, or all of it if the index is outdated or damaged.
    ///
    /// If another process is indexing, this waits for it or else returns `false` at once.
    /// `progress` is told how many turns are done, and of how many.
    pub(crate) fn update(
        &self,
        store: &Store,
        wait: bool,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<bool> {
        let Some(_lock) = self.lock(wait)? else { return Ok(false) };
        self.erase_vectors(store, false)?;
        match guarded(|| self.catch_up(store, self.last_commit(store)?, &mut progress)) {
            Err(Error::Damaged(_)) => self.catch_up(store, None, &mut progress)?,
            other => other?,
        }
        Ok(true)
    }

    /// Erases the index, vectors included, and indexes the words anew. Otherwise like [`Self::update`].
    pub(crate) fn rebuild(
        &self,
        store: &Store,
        wait: bool,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<bool> {
        let Some(_lock) = self.lock(wait)? else { return Ok(false) };
        self.erase_vectors(store, true)?;
        self.catch_up(store, None, &mut progress)?;
        Ok(true)
    }

    /// Reads every byte of the index, and fails with [`Error::Damaged`] if one is wrong.
    pub(crate) fn verify(&self, store: &Store) -> Result<()> {
        let Some(commit) = self.last_commit(store)? else { return Ok(()) };
        let _no_deletions = keep_files(&commit.index);
        match commit.index.validate_checksum().map_err(Error::damaged)?.iter().min() {
            Some(file) => Err(Error::damaged(format!("{} fails its checksum", file.display()))),
            None => Ok(()),
        }
    }

    /// The last commit, unless there is none that belongs to this store and release.
    pub(crate) fn last_commit(&self, store: &Store) -> Result<Option<Commit>> {
        if !self.words_dir().join("meta.json").exists() {
            return Ok(None);
        }
        let open = || -> tantivy::Result<_> {
            let index = tantivy::Index::open_in_dir(self.words_dir())?;
            let _no_deletions = keep_files(&index);
            let meta = index.load_metas()?;
            let segments =
                meta.segments.into_iter().map(|meta| SegmentReader::open(&index.segment(meta)));
            Ok((meta.payload, segments.collect::<tantivy::Result<_>>()?, index))
        };
        let (payload, segments, index) = guarded(|| open().map_err(Error::damaged))?;
        // Read after the commit, so that a commit made meanwhile does not seem to be from the future.
        let now = Position::of(store)?;
        let position = payload.and_then(|payload| serde_json::from_str::<Position>(&payload).ok());
        let position = position.filter(|it| it.leads_to(&now) && index.schema() == entry::schema());
        Ok(position.map(|position| Commit { index, position, segments }))
    }

    fn words_dir(&self) -> PathBuf {
        self.dir.join("words")
    }

    fn lock(&self, wait: bool) -> Result<Option<Lock>> {
        private::create_dir(&self.dir)?;
        let path = self.dir.join("lock");
        Ok(if wait { Some(Lock::wait(&path)?) } else { Lock::try_take(&path)? })
    }

    /// Indexes what came after a commit. Without one it starts afresh.
    fn catch_up(
        &self,
        store: &Store,
        commit: Option<Commit>,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<()> {
        let now = Position::of(store)?;
        let (index, position) = match commit {
            Some(commit) if commit.position == now => return Ok(()),
            Some(Commit { index, position, .. }) => {
                if position.change < now.change {
                    delete_changed(writer(&index, &self.words_dir())?, store, &position)?;
                }
                (index, position)
            }
            None => (self.create()?, now.start()),
        };
        let writer = writer(&index, &self.words_dir())?;
        // One draft is written while the next is filled.
        let (sender, drafts) = mpsc::sync_channel(0);
        thread::scope(|threads| {
            let committing = threads.spawn(|| commit_each(writer, drafts));
            let hand_over = move |draft, position: &Position| {
                sender.send((draft, position.clone())).map_err(Error::damaged)
            };
            let drafted = draft_between(store, position, &now, progress, hand_over);
            committing.join().unwrap_or_else(|panic| panic::resume_unwind(panic)).and(drafted)
        })?;
        self.restrict()
    }

    /// Makes an empty index in place of whatever is there.
    fn create(&self) -> Result<tantivy::Index> {
        let dir = self.words_dir();
        remove_dir(&dir)?;
        private::create_dir(&dir)?;
        private::open(&dir.join(&META_LOCK.filepath))?;
        let directory = MmapDirectory::open(&dir).map_err(tantivy::TantivyError::from)?;
        Ok(tantivy::Index::open_or_create(directory, entry::schema())?)
    }

    /// tantivy leaves the mode of its files to the umask. Until now, their folder has guarded them.
    fn restrict(&self) -> Result<()> {
        let dir = self.words_dir();
        let restrict = || fs::read_dir(&dir)?.try_for_each(|file| private::restrict(&file?.path()));
        Ok(restrict().map_err(keepwell_store::Error::on(&dir))?)
    }
}

/// Keeps a writer from deleting files. On a read-only disk there is no lock, and no writer either.
fn keep_files(index: &tantivy::Index) -> Option<DirectoryLock> {
    index.directory().acquire_lock(&META_LOCK).ok()
}

/// Removes a folder, if it is there. Whoever has its files mapped reads on, or is waited for.
pub(crate) fn remove_dir(dir: &Path) -> Result<()> {
    Ok(keepwell_system::remove(dir).map_err(keepwell_store::Error::on(dir))?)
}

/// Runs `work` on bytes that may be damaged: tantivy trusts its files, and panics if they lie.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::damaged("it cannot be decoded")))
}
