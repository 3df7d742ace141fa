//! What `reflect` and `prune` share: the memories that they work on, and batches that can be undone.

use keepwell_model::{Memory, ProjectId, Scope};
use keepwell_store::Reverted;

use crate::{Error, Keepwell, MemoryFilter, Result};

impl Keepwell {
    /// The current memories of a project without the global ones, or only those; newest first.
    pub(super) fn own_memories(
        &self,
        project: Option<&ProjectId>,
        agent: Option<&str>,
    ) -> Result<Vec<Memory>> {
        self.refuse_excluded(project)?;
        let scope = project.is_none().then_some(Scope::Global);
        let mut memories = self.all_memories(&MemoryFilter {
            project: project.cloned(),
            agent: agent.map(Into::into),
            scope,
            ..MemoryFilter::default()
        })?;
        memories.retain(|memory| memory.note.project.as_ref() == project);
        Ok(memories)
    }

    /// Runs `work` as one batch, unless any memory that it was planned on has changed.
    pub(super) fn in_batch(
        &self,
        name: &str,
        project: Option<&ProjectId>,
        seen: &[Memory],
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.author();
        self.store.batches().record(&batch_label(name, project), project, || {
            for memory in seen {
                if self.holding(memory.id)?.is_none_or(|now| now.revision.id != memory.revision.id)
                {
                    return Err(Error::Invalid(format!(
                        "nothing was changed: {} has changed meanwhile",
                        memory.id.short()
                    )));
                }
            }
            work()
        })
    }

    pub(super) fn undo_batch(&self, name: &str, project: Option<&ProjectId>) -> Result<Reverted> {
        self.revising(|| {
            match self.store.batches().newest(&batch_label(name, project), project)? {
                Some(batch) => Ok(self.store.batches().revert(&batch, self.author())?),
                None => Err(Error::Invalid(format!("there is no `{name}` to undo here"))),
            }
        })
    }
}

/// The store takes no project to mean any, so global batches go by a label of their own.
fn batch_label(name: &str, project: Option<&ProjectId>) -> String {
    if project.is_some() { name.to_owned() } else { format!("{name} global") }
}
