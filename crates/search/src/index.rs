//! The index on disk, and how it follows the store.

use std::fs;
use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use keepwell_store::private::{self, Lock};
use keepwell_store::{MessageNum, Store};
use serde::{Deserialize, Serialize};
use tantivy::directory::{DirectoryLock, META_LOCK, MmapDirectory};
use tantivy::indexer::{IndexWriterOptions, LogMergePolicy};
use tantivy::{Directory, IndexBuilder, IndexSettings, IndexWriter, SegmentReader};

use crate::entry::{self, Entry};
use crate::terms::Analyzer;
use crate::{Error, Result};

/// Raised whenever the same store would be indexed differently.
const VERSION: u32 = 1;

/// How much text goes into one commit. It bounds both memory and the work that a kill undoes.
const BATCH_BYTES: usize = 64_000_000;

/// The memory in which a segment is built.
const SEGMENT_BYTES: usize = 80_000_000;

/// Segments with more turns are left as they are: a search hardly gains by merging them.
const LARGEST_MERGED: usize = 30_000;

/// The search index of one store.
#[derive(Debug, Clone)]
pub struct Index {
    pub(crate) dir: PathBuf,
}

/// What the store has that the index has not.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Backlog {
    /// Turns.
    pub turns: u64,
    /// Changes to memories.
    pub memories: u64,
}

impl Backlog {
    /// Both together.
    pub fn total(self) -> u64 {
        self.turns + self.memories
    }
}

/// A moment in the history of a store. Each commit holds the one that it has reached.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    version: u32,
    generation: String,
    pub(crate) message: u64,
    pub(crate) change: u64,
}

impl Position {
    /// Where the store is now.
    pub(crate) fn of(store: &Store) -> Result<Self> {
        Ok(Self {
            version: VERSION,
            generation: store.generation()?,
            message: store.messages().last()?.0,
            change: store.memories().last_change()?,
        })
    }

    /// Where the same store began.
    pub(crate) fn start(&self) -> Self {
        Self { message: 0, change: 0, ..self.clone() }
    }

    /// Whether the store got from here to `now` by growing alone.
    pub(crate) fn leads_to(&self, now: &Self) -> bool {
        self.start() == now.start() && self.message <= now.message && self.change <= now.change
    }

    /// This position, moved on until it is at most so many turns, and so many changes, before `now`.
    pub(crate) fn within(&self, distance: u64, now: &Self) -> Self {
        Self {
            message: self.message.max(now.message.saturating_sub(distance)),
            change: self.change.max(now.change.saturating_sub(distance)),
            ..self.clone()
        }
    }

    pub(crate) fn behind(&self, now: &Self) -> Backlog {
        Backlog {
            turns: now.message.saturating_sub(self.message),
            memories: now.change.saturating_sub(self.change),
        }
    }
}

/// The last commit, open for reading.
pub(crate) struct Commit {
    index: tantivy::Index,
    pub(crate) position: Position,
    pub(crate) segments: Vec<SegmentReader>,
}

impl Index {
    /// The index in the folder `dir`, which need not exist yet. Nothing is opened.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// What is still to be indexed: everything, if the index is missing, outdated or damaged.
    pub fn backlog(&self, store: &Store) -> Result<Backlog> {
        let commit = self.last_commit(store).ok().flatten();
        let now = Position::of(store)?;
        Ok(commit.map_or_else(|| now.start(), |commit| commit.position).behind(&now))
    }

    /// Indexes what is new in the store, or all of it if the index is outdated or damaged.
    ///
    /// If another process is indexing, this waits for it or else returns `false` at once.
    /// `progress` is told how many turns are done, and of how many.
    pub fn update(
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
    pub fn rebuild(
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
    pub fn verify(&self, store: &Store) -> Result<()> {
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
        let position = position.filter(|position| position.leads_to(&now));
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
        let (index, mut position) = match commit {
            Some(commit) if commit.position == now => return Ok(()),
            Some(commit) => (commit.index, commit.position),
            None => (self.create()?, now.start()),
        };
        let (first, total) = (position.message, position.behind(&now).turns);
        let mut writer = writer(&index)?;

        store.memories().each_changed(position.change, |num, memory| {
            if position.change > 0 {
                writer.delete_term(entry::memory_term(num));
            }
            if let Some(entry) = Entry::of_memory(num, &memory) {
                writer.add_document(entry.document(&entry::memory_text(&memory)))?;
            }
            Ok::<_, Error>(())
        })?;
        position.change = now.change;

        loop {
            let mut bytes = 0;
            store.messages().each_after(MessageNum(position.message), |found| {
                if let Some(entry) = Entry::of_turn(&found) {
                    writer.add_document(entry.document(&found.turn.message.readable()))?;
                }
                bytes += found.turn.message.text.len();
                position.message = found.num.0;
                progress((position.message - first).min(total), total);
                Ok::<_, Error>(until(bytes >= BATCH_BYTES))
            })?;
            if bytes < BATCH_BYTES {
                // The last turns may have been purged.
                position.message = position.message.max(now.message);
            }
            let mut commit = writer.prepare_commit()?;
            commit.set_payload(&serde_json::json!(position).to_string());
            commit.commit()?;
            if position.message >= now.message {
                break;
            }
        }
        writer.wait_merging_threads()?;
        self.restrict()
    }

    /// Makes an empty index in place of whatever is there.
    fn create(&self) -> Result<tantivy::Index> {
        let dir = self.words_dir();
        remove_dir(&dir)?;
        private::create_dir(&dir)?;
        private::open(&dir.join(&META_LOCK.filepath))?;
        let directory = MmapDirectory::open(&dir).map_err(tantivy::TantivyError::from)?;
        Ok(builder().open_or_create(directory)?)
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

/// Makes indexes of entries.
pub(crate) fn builder() -> IndexBuilder {
    let settings =
        IndexSettings { docstore_compress_dedicated_thread: false, ..Default::default() };
    tantivy::Index::builder().schema(entry::schema()).settings(settings)
}

fn writer(index: &tantivy::Index) -> Result<IndexWriter> {
    index.tokenizers().register(entry::ANALYZER, Analyzer::remembering(19));
    let options = IndexWriterOptions::builder()
        .num_worker_threads(1)
        .num_merge_threads(1)
        .memory_budget_per_thread(SEGMENT_BYTES);
    let writer = index.writer_with_options(options.build())?;
    let mut policy = LogMergePolicy::default();
    policy.set_min_layer_size(500);
    policy.set_max_docs_before_merge(LARGEST_MERGED);
    writer.set_merge_policy(Box::new(policy));
    Ok(writer)
}

/// Removes a folder, if it is there. Whoever has its files mapped can go on reading them.
pub(crate) fn remove_dir(dir: &Path) -> Result<()> {
    match fs::remove_dir_all(dir) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => {
            Err(keepwell_store::Error::on(dir)(cause).into())
        }
        _ => Ok(()),
    }
}

/// Stops a visit once `done`.
pub(crate) fn until(done: bool) -> ControlFlow<()> {
    if done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

/// Runs `work` on bytes that may be damaged: tantivy trusts its files, and panics if they lie.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::damaged("it cannot be decoded")))
}
