//! The sessions that their editors are about to delete.

use std::path::Path;
use std::time::Duration;

use keepwell_editors::EDITORS;
use keepwell_store::SessionFilter;

use crate::{Ingest, Result};

impl Ingest<'_> {
    /// For each editor that will delete some archived sessions `within` a time: its name, and how
    /// many, subagents aside.
    pub fn expiring(&self, within: Duration) -> Result<Vec<(&'static str, usize)>> {
        let mut expiring = Vec::new();
        for editor in EDITORS {
            let mut roots = self.roots(*editor, self.workspace.machine())?.into_iter();
            let Some(root) = roots.next() else { continue };
            let Some(kept_for) = editor.retention(&root) else { continue };
            let is_due = |file: &Path| {
                let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
                file.starts_with(&root) && age().is_some_and(|age| age + within >= kept_for)
            };
            let editors = vec![editor.id().into()];
            let filter = SessionFilter { editors, top_level: true, ..SessionFilter::default() };
            let mut count = 0;
            for session in self.store.sessions(self.access).list(&filter, 0, usize::MAX)? {
                let sources = self.store.sources(self.access).fullest(&session.id)?;
                let main = sources.first().filter(|_| !session.partial);
                count += usize::from(main.is_some_and(|it| is_due(it.provenance.path.as_ref())));
            }
            expiring.extend((count > 0).then(|| (editor.name(), count)));
        }
        Ok(expiring)
    }
}
