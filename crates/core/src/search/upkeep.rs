//! Keeping the index current, and checking it.

use keepwell_search::Index;

use crate::{Check, Error, Keepwell, Progress, Result, Stage};

/// What a failure to embed goes by.
const EMBEDDING: &str = "embedding";

impl Keepwell {
    pub(crate) fn index(&self) -> Index {
        Index::at(self.home.join("index"))
    }

    /// Indexes and embeds what is new in the store, after any other process that is doing so.
    ///
    /// A model that fails is recorded as a [`Failure`](crate::Failure): the words are still found.
    pub fn update_index(&self, progress: &dyn Fn(Progress)) -> Result<()> {
        self.index().update(&self.store, true, indexing(progress))?;
        self.embed_or_record(progress)
    }

    /// Erases the index, with every trace of what the store no longer has, and makes it anew.
    pub fn rebuild_index(&self, progress: &dyn Fn(Progress)) -> Result<()> {
        self.index().rebuild(&self.store, true, indexing(progress))?;
        self.embed_or_record(progress)
    }

    pub(super) fn embed(&self, progress: &dyn Fn(Progress)) -> Result<()> {
        let Some(embedder) = self.embedder(false)? else { return Ok(()) };
        let withheld = if self.embeds_remotely() { self.hidden_projects()? } else { Vec::new() };
        let progress = |done, total| progress(Progress { stage: Stage::Embedding, done, total });
        Ok(self.index().embed(&self.store, embedder.as_ref(), &withheld, progress)?)
    }

    fn embed_or_record(&self, progress: &dyn Fn(Progress)) -> Result<()> {
        match self.embed(progress) {
            Ok(()) => self.home.clear_failure(EMBEDDING),
            Err(error @ Error::Store(_)) => return Err(error),
            Err(error) => self.home.record_failure(EMBEDDING, &error)?,
        }
        Ok(())
    }
}

pub(super) fn indexing(progress: &dyn Fn(Progress)) -> impl FnMut(u64, u64) {
    move |done, total| progress(Progress { stage: Stage::Indexing, done, total })
}

/// Looks into the index for `doctor`.
pub(crate) fn examine(keepwell: &Keepwell) -> Result<Vec<Check>> {
    let index = keepwell.index();
    index.verify(&keepwell.store)?;
    let mut checks = vec![Check::pass(
        "index",
        match index.backlog(&keepwell.store)?.total() {
            0 => "sound and up to date".into(),
            behind => format!("sound; {behind} newer turns and memories are not yet in it"),
        },
    )];
    // What is wrong with the embedder itself is for its own check to say.
    if keepwell.embeds_remotely()
        && let Ok(Some(embedder)) = keepwell.embedder(false)
        && let behind @ 1.. = index.unembedded(&keepwell.store, embedder.as_ref())?.total()
    {
        let detail =
            format!("{behind} turns and memories have not been through {}", embedder.name());
        checks.push(Check::warn("vectors", detail, "`keepwell ingest` embeds them"));
    }
    Ok(checks)
}
