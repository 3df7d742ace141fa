//! Keeping the index current, and checking it.

use keepwell_search::Index;

use crate::{Check, Keepwell, Progress, Result, Stage};

impl Keepwell {
    pub(crate) fn index(&self) -> Index {
        Index::at(self.home.join("index"))
    }

    /// Indexes what is new in the store, after any other process that is doing so.
    pub fn update_index(&self, progress: &dyn Fn(Progress)) -> Result<()> {
        self.index().update(&self.store, true, indexing(progress))?;
        Ok(())
    }

    /// Erases the index, with every trace of what the store no longer has, and makes it anew.
    pub fn rebuild_index(&self, progress: &dyn Fn(Progress)) -> Result<()> {
        self.index().rebuild(&self.store, true, indexing(progress))?;
        Ok(())
    }
}

fn indexing(progress: &dyn Fn(Progress)) -> impl FnMut(u64, u64) {
    move |done, total| progress(Progress { stage: Stage::Indexing, done, total })
}

/// Looks into the index for `doctor`.
pub(crate) fn examine(keepwell: &Keepwell) -> Result<Vec<Check>> {
    let index = keepwell.index();
    index.verify(&keepwell.store)?;
    Ok(vec![Check::pass(
        "index",
        match index.backlog(&keepwell.store)?.total() {
            0 => "sound and up to date".into(),
            behind => format!("sound; {behind} newer turns and memories are read from the store"),
        },
    )])
}
