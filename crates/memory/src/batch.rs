//! What `reflect` and `prune` share: the memories that they work on, and batches that can be undone.

use keepwell_model::{Memory, ProjectId, Scope};
use keepwell_store::{MemoryFilter, Reverted};
use keepwell_workspace::Projects;

use crate::{Cleanup, Error, Memories, Result};

impl Cleanup<'_> {
    /// The current memories of a project without the global ones, or only those; newest first.
    pub(crate) fn own_memories(
        &self,
        project: Option<&ProjectId>,
        agent: Option<&str>,
    ) -> Result<Vec<Memory>> {
        Projects::new(self.workspace).require_included(project)?;
        let scope = project.is_none().then_some(Scope::Global);
        let mut memories = Memories::new(self.workspace).all_memories(&MemoryFilter {
            project: project.cloned(),
            agent: agent.map(Into::into),
            scope,
            overridden: true,
            ..MemoryFilter::default()
        })?;
        memories.retain(|memory| memory.note.project.as_ref() == project);
        Ok(memories)
    }

    /// Runs `work` as one batch, unless any memory that it was planned on has changed.
    pub(crate) fn in_batch(
        &self,
        name: &str,
        project: Option<&ProjectId>,
        seen: &[Memory],
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.workspace.author();
        self.store.batches().record(&batch_label(name, project), project, || {
            for memory in seen {
                if Memories::new(self.workspace)
                    .holding(memory.id)?
                    .is_none_or(|now| now.revision.id != memory.revision.id)
                {
                    return Err(Error::ChangedMeanwhile { id: memory.id.short().to_string() });
                }
            }
            work()
        })
    }

    pub(crate) fn undo_batch(&self, name: &str, project: Option<&ProjectId>) -> Result<Reverted> {
        self.workspace.write(|| {
            match self.store.batches().newest(&batch_label(name, project), project)? {
                Some(batch) => Ok(self.store.batches().revert(
                    &batch,
                    self.access,
                    self.workspace.admission(),
                    self.workspace.author(),
                )?),
                None => Err(Error::NothingToUndo { name: name.to_string() }),
            }
        })
    }
}

/// The store takes no project to mean any, so global batches go by a label of their own.
fn batch_label(name: &str, project: Option<&ProjectId>) -> String {
    if project.is_some() { name.to_owned() } else { format!("{name} global") }
}
