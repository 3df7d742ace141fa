//! What `reflect` and `prune` share: the memories that they work on, and batches that can be undone.

use keepwell_model::{Memory, ProjectId};
use keepwell_store::{MemoryFilter, MemoryNum, Reverted};
use keepwell_workspace::Projects;
use xxhash_rust::xxh3::xxh3_64;

use crate::{ActionId, Cleanup, Error, Memories, Operation, Result};

impl Cleanup<'_> {
    /// The current memories of a project without the global ones, or only those; newest first.
    ///
    /// Each comes as its number and that of its last change.
    pub(crate) fn own_memories(
        &self,
        project: Option<&ProjectId>,
        agent: Option<&str>,
    ) -> Result<Vec<(MemoryNum, u64)>> {
        Projects::new(self.workspace).require_included(project)?;
        let agent = agent.map(Into::into);
        let filter = MemoryFilter { agent, overridden: true, ..MemoryFilter::default() };
        Ok(self.store.memories(self.access).numbers_in(project, &filter)?)
    }

    /// Runs `work` as one batch, unless any memory that it was planned on has changed.
    pub(crate) fn in_batch(
        &self,
        operation: Operation,
        project: Option<&ProjectId>,
        seen: &[Memory],
        work: impl FnOnce() -> Result<()>,
    ) -> Result<Option<ActionId>> {
        self.workspace.author();
        let label = batch_label(operation, project);
        let ((), batch) = self.store.batches().record_numbered(&label, project, || {
            for memory in seen {
                if Memories::new(self.workspace)
                    .holding(memory.id)?
                    .is_none_or(|now| now.revision.id != memory.revision.id)
                {
                    return Err(Error::ChangedMeanwhile { id: memory.id.short().to_string() });
                }
            }
            work()
        })?;
        Ok(batch.map(ActionId::from))
    }

    pub(crate) fn undo_batch(
        &self,
        operation: Operation,
        project: Option<&ProjectId>,
    ) -> Result<Reverted> {
        self.workspace.write(|| {
            match self.store.batches().newest(&batch_label(operation, project), project)? {
                Some(batch) => Ok(self.store.batches().revert(
                    &batch,
                    self.access,
                    self.workspace.admission(),
                    self.workspace.author(),
                )?),
                None => Err(Error::NothingToUndo { name: operation.to_string() }),
            }
        })
    }
}

/// The store takes no project to mean any, so global batches go by a label of their own.
fn batch_label(operation: Operation, project: Option<&ProjectId>) -> String {
    if project.is_some() { operation.to_string() } else { format!("{operation} global") }
}

/// What two plans share only if they take the same `steps` with the same revisions.
pub(crate) fn fingerprint(steps: &str, memories: &[Memory]) -> String {
    let revisions: String = memories.iter().map(|it| it.revision.id.to_string()).collect();
    format!("{:016x}", xxh3_64((revisions + steps).as_bytes()))
}
