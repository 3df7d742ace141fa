//! The operations that the index and the findings have to follow.

use std::path::Path;

use keepwell_store::Access;

use crate::{
    ImportOptions, Importable, Imported, IngestOptions, Ingested, Keepwell, Layer, ModelStatus,
    Progress, Query, Result, SearchMeta, SearchResults, Undone, Unfinished,
};

impl Keepwell {
    /// Archives all that is new in every editor's files, and makes it searchable.
    pub fn ingest(
        &self,
        options: IngestOptions,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Ingested> {
        self.home().owner_only("archive its files")?;
        let alone = self.workspace.lock_ingest(progress)?;
        // A sweep needs room for a second store. Nothing must go unarchived for want of that.
        self.home().attempt("purge", self.purger().sweep(progress))?;
        let generation = self.workspace.store().generation()?;
        let archive = || self.editors().run(&alone, options, progress);
        let ingested = if options.full { archive() } else { self.following_meanwhile(archive) }?;
        if ingested.turns > 0 {
            self.home().note_progress(self.workspace.store())?;
        }
        // Changed rules of redaction have taken text out.
        if self.workspace.store().generation()? != generation {
            self.home().attempt("purge", self.purger().sweep(progress))?;
        }
        // The index would count the words of a session that was revised twice.
        if options.full || ingested.revised > 0 {
            self.index().rebuild(progress)?;
        }
        if options.full {
            self.findings().rebuild()?;
            self.workspace.store().clues().clear()?;
        }
        self.index_and_derive(ingested.turns, progress)?;
        self.archive().update_clues()?;
        Ok(ingested)
    }

    /// Searches, and if the index was damaged or far behind, brings it up to date and searches again.
    pub fn catch_up_and_search(
        &self,
        query: &Query,
        progress: &dyn Fn(Progress),
    ) -> Result<SearchResults> {
        let catch_up = |missed: &SearchMeta| match self.editors().unfinished() {
            // The ingest will index and embed the rest, and that is not waited for.
            Some(Unfinished::Running) if missed.unread > 0 => self.index().catch_up_unless_busy(),
            Some(Unfinished::Running) => Ok(false),
            _ => self.index().catch_up(missed, progress),
        };
        match self.memories().search(query) {
            Err(keepwell_memory::Error::Search(keepwell_search::Error::Damaged(_))) => {
                self.index().rebuild(progress)?
            }
            Ok(found) if catch_up(&found.meta)? => {}
            found => return self.completed(query, found?),
        }
        self.search(query)
    }

    /// The same for someone who can wait and watch: an empty archive is filled first.
    pub fn ingest_and_search(
        &self,
        query: &Query,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<SearchResults> {
        query.checked_text()?;
        if query.layer()? != Some(Layer::Memories)
            && self.workspace.store().messages(Access::ALL).last()?.0 == 0
        {
            self.ingest(IngestOptions::default(), progress)?;
        }
        self.catch_up_and_search(query, progress)
    }

    /// What was `found`, with the sessions behind a commit, and with what the archive lacks.
    pub(crate) fn completed(&self, query: &Query, found: SearchResults) -> Result<SearchResults> {
        let mut found = self.with_commit_first(query, found)?;
        if query.layer()? != Some(Layer::Memories) {
            found.meta.warnings.extend(self.editors().unfinished().map(|it| it.warning().into()));
        }
        Ok(found)
    }

    /// Brings in what is new or has changed in `sources`, and makes it searchable.
    pub fn import(
        &self,
        sources: &[Importable],
        options: ImportOptions<'_>,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Imported> {
        let before = self.cleanup().last_change()?;
        let imported = self.transfer().import(sources, options)?;
        if options.preview { Ok(imported) } else { self.follow_import(before, imported, progress) }
    }

    /// The same for the memory files that `import --follow` watches.
    pub fn import_followed(&self) -> Result<Imported> {
        let before = self.cleanup().last_change()?;
        self.follow_import(before, self.transfer().follow()?, &|_| {})
    }

    fn follow_import(
        &self,
        before: u64,
        imported: Imported,
        progress: &dyn Fn(Progress),
    ) -> Result<Imported> {
        if imported.has_changes() {
            self.flag_conflicts_since(before)?;
            self.index().update(progress)?;
            self.findings().update()?;
            self.archive().update_clues()?;
        }
        Ok(imported)
    }

    /// What has arrived is stored whatever becomes of this, so a failure is only recorded.
    pub(crate) fn flag_conflicts_since(&self, change: u64) -> Result<()> {
        self.home().attempt("conflicts", self.cleanup().flag_conflicts_since(change))?;
        Ok(())
    }

    /// Undoes the newest import that has not been undone. What has changed since then stays.
    pub fn undo_import(&self, progress: &(dyn Fn(Progress) + Sync)) -> Result<Undone> {
        let undone = self.transfer().undo_import()?;
        self.index().update(progress)?;
        Ok(undone)
    }

    /// Downloads the default models, or prepares the one in `folder`, and embeds what is stored.
    pub fn install_models(
        &self,
        folder: Option<&Path>,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<ModelStatus> {
        let status = match folder {
            Some(folder) => self.models().prepare(folder, progress)?,
            None => self.models().fetch(progress)?,
        };
        self.index().update(progress)?;
        self.findings().update()?;
        Ok(status)
    }
}

#[cfg(test)]
mod tests;
