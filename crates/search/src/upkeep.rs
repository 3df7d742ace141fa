//! Keeping the index current, and checking it.

use keepwell_store::Access;
use keepwell_workspace::{Check, Progress, Stage};

use crate::index::Index;
use crate::{Error, Models, Result, Search, SearchMeta};

/// What a failure to embed goes by.
const EMBEDDING: &str = "embedding";

impl Search<'_> {
    /// Indexes and embeds what is new in the store, after any other process that is doing so.
    ///
    /// A model that fails is recorded as a [`Failure`](keepwell_workspace::Failure): the words are still found.
    pub fn update(&self, progress: &dyn Fn(Progress)) -> Result<()> {
        Index::of(self.workspace).update(self.store, true, indexing(progress))?;
        self.embed_or_record(progress)
    }

    /// Brings the index up to what a search had to pass over, and says whether there was any.
    pub fn catch_up(&self, missed: &SearchMeta, progress: &dyn Fn(Progress)) -> Result<bool> {
        if missed.unread > 0 {
            Index::of(self.workspace).update(self.store, true, indexing(progress))?;
        }
        // The models may be new, or shared with a home that fetched them.
        let embeds =
            missed.unread + missed.unembedded > 0 && !Models::new(self.workspace).embeds_remotely();
        if embeds {
            self.embed_or_record(progress)?;
        }
        Ok(missed.unread > 0 || embeds)
    }

    /// Indexes the words of what is new and says so, unless another is at it.
    pub fn catch_up_unless_busy(&self) -> Result<bool> {
        Index::of(self.workspace).update(self.store, false, |_, _| {})
    }

    /// Indexes the words of what is new, if that is more than so many turns and memories.
    pub fn catch_up_words_beyond(&self, backlog: u64) -> Result<()> {
        let index = Index::of(self.workspace);
        if index.backlog(self.store)?.total() > backlog {
            index.update(self.store, true, |_, _| {})?;
        }
        Ok(())
    }

    /// Erases the index, with every trace of what the store no longer has, and makes it anew.
    pub fn rebuild(&self, progress: &dyn Fn(Progress)) -> Result<()> {
        Index::of(self.workspace).rebuild(self.store, true, indexing(progress))?;
        self.embed_or_record(progress)
    }

    fn embed(&self, progress: &dyn Fn(Progress)) -> Result<()> {
        Models::new(self.workspace).note_dimensions()?;
        let Some(embedder) = Models::new(self.workspace).embedder(false)? else { return Ok(()) };
        let users = self.workspace.users_access();
        let access =
            if Models::new(self.workspace).embeds_remotely() { &users } else { Access::ALL };
        let progress = |done, total| progress(Progress { stage: Stage::Embedding, done, total });
        Index::of(self.workspace).embed(self.store, embedder.as_ref(), access, progress)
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

impl Search<'_> {
    /// Looks into the index for `doctor`.
    pub fn examine(&self) -> Result<Vec<Check>> {
        let index = Index::of(self.workspace);
        index.verify(self.store)?;
        let mut checks = vec![Check::pass(
            "index",
            match index.backlog(self.store)?.total() {
                0 => "sound and up to date".into(),
                behind => format!("sound; {behind} newer turns and memories are not yet in it"),
            },
        )];
        // What is wrong with the embedder itself is for its own check to say.
        if Models::new(self.workspace).embeds_remotely()
            && Models::new(self.workspace).note_dimensions().is_ok()
            && let Ok(Some(embedder)) = Models::new(self.workspace).embedder(false)
            && let behind @ 1.. = index.unembedded(self.store, embedder.as_ref())?.total()
        {
            let detail =
                format!("{behind} turns and memories have not been through {}", embedder.name());
            checks.push(Check::warn("vectors", detail, "`keepwell ingest` embeds them"));
        }
        Ok(checks)
    }
}
