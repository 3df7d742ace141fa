//! Keeping Claude Code's own memory files imported as they change.

use std::path::Path;

use keepwell_archive::Ingest;
use keepwell_workspace::Projects;
use xxhash_rust::xxh3::xxh3_64;

use super::{ImportOptions, Importable, Imported};
use crate::{Result, Transfer, peers};

/// Where the stamps of the files that have been read are kept.
const SEEN: &str = "followed files";

impl Transfer<'_> {
    /// Imports those of Claude Code's memory files that have changed since this was last done, if
    /// the settings say so. The others are left alone, so an undo holds until a file changes.
    pub fn follow(&self) -> Result<Imported> {
        if !self.workspace.config().import.follow {
            return Ok(Imported::default());
        }
        let machine = Ingest::new(self.workspace).readers_machine()?;
        let mut source = Importable::from(peers::claude_code_projects(&machine));
        let stamps: Vec<_> = source.files.iter().map(|file| stamp(file)).collect();
        let seen = self.store.meta::<String>(SEEN)?.unwrap_or_default();
        let mut is_new = stamps.iter().map(|stamp| !seen.contains(stamp));
        source.files.retain(|_| is_new.next() == Some(true));
        if source.files.is_empty() {
            return Ok(Imported::default());
        }
        // Each of these files names its project, so none goes to the place where this is run.
        let here = Projects::new(self.workspace).place(&machine.home)?;
        let options = ImportOptions { here: &here, project: None, preview: false };
        let imported = self.import(&[source], options)?;
        self.store.set_meta(SEEN, &stamps.join(" "))?;
        Ok(imported)
    }
}

/// A hash of a file's path, size and time.
fn stamp(file: &Path) -> String {
    let facts = file.metadata().ok().map(|facts| (facts.len(), facts.modified().ok()));
    format!("{:016x}", xxh3_64(format!("{file:?} {facts:?}").as_bytes()))
}
