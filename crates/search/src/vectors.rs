//! The vectors of prompts, answers and memories: two files that only grow, read by mapping them.
//!
//! They have a position and a lock of their own, since a provider may be slow or away, and words
//! must not wait for it. A changed memory gets a new row, and its last row counts.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use foldhash::HashSet;
use keepwell_inference::{Embedder, Vector};
use keepwell_store::private::Lock;
use keepwell_store::{Access, MessageNum, SessionFilter, Store, private};
use memmap2::Mmap;
use serde::{Deserialize, Serialize};

use crate::entry::Entry;
use crate::index::{Index, remove_dir};
use crate::position::{Backlog, Position, until};
use crate::{Error, Result, entry};

/// How much of a text is embedded. A sum of many more words says less, not more.
const PASSAGE_BYTES: usize = 4_000;

/// How many turns go into one commit: with a table, and with a provider, whose work is dearer to lose.
const LOCAL_BATCH: usize = 8_192;
const REMOTE_BATCH: usize = 128;

const ENTRY_BYTES: usize = size_of::<[u32; 4]>();

/// What the files hold. Whatever lies past `count` was left by a kill.
#[derive(Serialize, Deserialize)]
struct Manifest {
    model: String,
    dimensions: usize,
    count: usize,
    position: Position,
}

impl Manifest {
    fn read(dir: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(dir.join("manifest.json")).ok()?).ok()
    }

    /// The manifest in `dir`, if its vectors are whole, of this store and in this embedder's space.
    fn usable(dir: &Path, store: &Store, embedder: &dyn Embedder) -> Result<Option<Self>> {
        let (manifest, now) = (Self::read(dir), Position::of(store)?);
        let whole =
            |(path, size): &(PathBuf, u64)| path.metadata().is_ok_and(|file| file.len() >= *size);
        Ok(manifest.filter(|it| {
            (it.model.as_str(), it.dimensions) == (embedder.name(), embedder.dimensions())
                && it.position.leads_to(&now)
                && it.files(dir).iter().all(whole)
        }))
    }

    /// The file of entries and the file of rows, with their sizes. They are named after the model,
    /// so that a search which runs into a change of model cannot mix two spaces.
    fn files(&self, dir: &Path) -> [(PathBuf, u64); 2] {
        [("entries", ENTRY_BYTES), ("rows", Vector::size(self.dimensions))].map(|(kind, size)| {
            let name = format!("{:08x}.{kind}", entry::tag(&self.model));
            (dir.join(name), self.count.saturating_mul(size) as u64)
        })
    }

    /// Adds vectors, and then says so.
    fn commit(&mut self, dir: &Path, batch: &Batch) -> Result<()> {
        for ((path, size), bytes) in self.files(dir).into_iter().zip([&batch.entries, &batch.rows])
        {
            // What a kill has left is written over. Windows lets no mapped file be cut short.
            let mut file = private::open_to_write(&path)?;
            let appended = file.seek(SeekFrom::Start(size)).and_then(|_| file.write_all(bytes));
            appended.and_then(|()| file.sync_data()).map_err(keepwell_store::Error::on(path))?;
        }
        self.count += batch.entries.len() / ENTRY_BYTES;
        let write = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(dir)?;
            file.write_all(&serde_json::to_vec(self)?)?;
            keepwell_workspace::put_in_place(file, &dir.join("manifest.json"))
        };
        Ok(write().map_err(keepwell_store::Error::on(dir))?)
    }
}

/// Entries and their vectors, laid out as in the files.
#[derive(Default)]
struct Batch {
    entries: Vec<u8>,
    rows: Vec<u8>,
}

impl Batch {
    fn embed(texts: &[(Entry, String)], embedder: &dyn Embedder) -> Result<Self> {
        let mut batch = Self::default();
        if texts.is_empty() {
            return Ok(batch);
        }
        let passages =
            texts.iter().map(|(_, text)| &text[..text.floor_char_boundary(PASSAGE_BYTES)]);
        let vectors = embedder.embed_passages(&passages.collect::<Vec<_>>())?;
        for ((entry, _), vector) in
            texts.iter().zip(vectors).filter(|(_, vector)| !vector.is_zero())
        {
            if vector.as_bytes().len() != Vector::size(embedder.dimensions()) {
                let problem = format!("{} gave a vector of the wrong size", embedder.name());
                return Err(keepwell_inference::Error::Provider(problem.into()).into());
            }
            batch.entries.extend(entry.columns().into_iter().flat_map(u32::to_le_bytes));
            batch.rows.extend(vector.as_bytes());
        }
        Ok(batch)
    }
}

impl Index {
    /// Embeds what is new in the store, or all of it if the embedder is not the last one.
    ///
    /// Only what `access` shows reaches the embedder. `progress` is as for [`Self::update`].
    pub(crate) fn embed(
        &self,
        store: &Store,
        embedder: &dyn Embedder,
        access: &Access,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<()> {
        let (dir, _lock) = (self.vectors_dir(), self.lock_vectors()?);
        let now = Position::of(store)?;
        let mut manifest = match Manifest::usable(&dir, store, embedder)? {
            Some(manifest) if manifest.position == now => return Ok(()),
            Some(manifest) => manifest,
            None => {
                remove_dir(&dir)?;
                private::create_dir(&dir)?;
                let (model, dimensions) = (embedder.name().to_owned(), embedder.dimensions());
                Manifest { model, dimensions, count: 0, position: now.start() }
            }
        };
        let (first, total) = (manifest.position.message, manifest.position.behind(&now).turns);
        let size = if embedder.table().is_some() { LOCAL_BATCH } else { REMOTE_BATCH };

        let memories = memories_after(store, manifest.position.change, access)?;
        for memories in memories.chunks(size) {
            manifest.commit(&dir, &Batch::embed(memories, embedder)?)?;
        }
        manifest.position.change = now.change;

        // Teammates' words are not the user's to send to a provider.
        let filter = SessionFilter { shared: embedder.table().is_some(), ..Default::default() };
        let shown = store.sessions(access).outlines(&filter)?;
        let shown: HashSet<_> = shown.iter().map(|session| session.num.0).collect();
        loop {
            let (mut turns, reached) =
                turns_between(store, manifest.position.message, now.message, size)?;
            turns.retain(|(entry, _)| shown.contains(&entry.source.owner().num()));
            manifest.position.message = reached;
            manifest.commit(&dir, &Batch::embed(&turns, embedder)?)?;
            progress(reached - first, total);
            if reached == now.message {
                return Ok(());
            }
        }
    }

    /// What has no vector from this embedder yet.
    pub(crate) fn unembedded(&self, store: &Store, embedder: &dyn Embedder) -> Result<Backlog> {
        let manifest = Manifest::usable(&self.vectors_dir(), store, embedder)?;
        let now = Position::of(store)?;
        Ok(manifest.map_or_else(|| now.start(), |manifest| manifest.position).behind(&now))
    }

    /// Erases the vectors: all of them, or else only if they hold what the store may have lost.
    pub(crate) fn erase_vectors(&self, store: &Store, all: bool) -> Result<()> {
        let (dir, manifest) = (self.vectors_dir(), Manifest::read(&self.vectors_dir()));
        let now = Position::of(store)?;
        if all || manifest.is_some_and(|manifest| !manifest.position.leads_to(&now)) {
            let _lock = self.lock_vectors()?;
            remove_dir(&dir)?;
        }
        Ok(())
    }

    fn vectors_dir(&self) -> PathBuf {
        self.dir.join("vectors")
    }

    fn lock_vectors(&self) -> Result<Lock> {
        private::create_dir(&self.dir)?;
        Ok(Lock::wait(&self.dir.join("vectors.lock"))?)
    }
}

/// The vectors as one search sees them.
pub(crate) struct Vectors {
    /// The entries, the rows and their count.
    stored: Option<(Mmap, Mmap, usize)>,
    tail: Batch,
    row_bytes: usize,
    /// How many turns and changes to memories are in neither.
    pub(crate) missing: u64,
}

impl Vectors {
    /// The stored vectors. With a table, the newest `tail` turns and memories beyond them as well.
    pub(crate) fn open(
        index: &Index,
        store: &Store,
        embedder: &dyn Embedder,
        tail: u64,
    ) -> Result<Self> {
        let dir = index.vectors_dir();
        let stored = Manifest::usable(&dir, store, embedder)?.and_then(|manifest| {
            let [entries, rows] = manifest.files(&dir).map(|(path, size)| {
                let map = File::open(path).and_then(|file| keepwell_inference::map(&file));
                map.ok().filter(|map| map.len() as u64 >= size)
            });
            Some(((entries?, rows?, manifest.count), manifest.position))
        });
        let (stored, position) = stored.unzip();
        let now = Position::of(store)?;
        let position = position.unwrap_or_else(|| now.start());
        let from = position.within(if embedder.table().is_some() { tail } else { 0 }, &now);
        let mut texts = Vec::new();
        if from != now {
            texts = memories_after(store, from.change, Access::ALL)?;
            texts.extend(turns_between(store, from.message, now.message, usize::MAX)?.0);
        }
        Ok(Self {
            stored,
            tail: Batch::embed(&texts, embedder)?,
            row_bytes: Vector::size(embedder.dimensions()),
            missing: position.behind(&from).total(),
        })
    }

    /// Each entry with its row, newest first.
    pub(crate) fn newest_first(&self) -> impl Iterator<Item = (Entry, &[u8])> {
        let stored = self.stored.iter().map(|(entries, rows, count)| {
            (&entries[..count * ENTRY_BYTES], &rows[..count * self.row_bytes])
        });
        let parts = [(&self.tail.entries[..], &self.tail.rows[..])].into_iter().chain(stored);
        parts.flat_map(|(entries, rows)| {
            let entries = entries.as_chunks::<4>().0.as_chunks::<4>().0.iter();
            let entries =
                entries.map(|columns| Entry::from_columns(columns.map(u32::from_le_bytes)));
            entries.zip(rows.chunks_exact(self.row_bytes)).rev()
        })
    }
}

fn memories_after(store: &Store, change: u64, access: &Access) -> Result<Vec<(Entry, String)>> {
    let mut texts = Vec::new();
    store.memories(access).each_changed(change, |num, memory| {
        texts.extend(
            Entry::of_memory(num, &memory).map(|entry| (entry, entry::memory_text(&memory))),
        );
        Ok::<_, Error>(())
    })?;
    Ok(texts)
}

/// Up to `most` turns of prose after the number `after` and up to `last`, and the number reached.
fn turns_between(
    store: &Store,
    after: u64,
    last: u64,
    most: usize,
) -> Result<(Vec<(Entry, String)>, u64)> {
    let (mut texts, mut reached) = (Vec::new(), last);
    store.messages(Access::ALL).each_prose(MessageNum(after), MessageNum(last), |found| {
        let text = &found.turn.message.text;
        let text = text[..text.floor_char_boundary(PASSAGE_BYTES)].to_owned();
        texts.extend(Entry::of_turn(&found).map(|entry| (entry, text)));
        if texts.len() == most {
            reached = found.num.0;
        }
        Ok::<_, Error>(until(texts.len() == most))
    })?;
    Ok((texts, reached))
}
