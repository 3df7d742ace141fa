//! Forgetting what is old, in one batch that can be undone.

use std::collections::HashMap;

use keepwell_model::{Kind, Memory, ProjectId, Time};
use keepwell_store::Reverted;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{ActionId, Caller, Cleanup, Error, Memories, Operation, Result, batch};

/// What pruning would forget.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Pruning {
    /// The project, unless they are the global memories.
    pub project: Option<ProjectId>,
    /// The memories, newest first.
    pub results: Vec<Memory>,
    /// How many are as old, but stay.
    pub spared: usize,
}

impl Pruning {
    /// What tells it from any plan that would do otherwise.
    pub fn fingerprint(&self) -> String {
        batch::fingerprint("", &self.results)
    }

    /// Fails unless it is the plan that was previewed.
    pub fn require(&self, fingerprint: &str) -> Result<&Self> {
        (self.fingerprint() == fingerprint).then_some(self).ok_or(Error::PlanChanged)
    }
}

impl Cleanup<'_> {
    /// Plans to forget those of a project's own memories, or of the global ones, that last changed `before` some time.
    ///
    /// Pinned ones, preferences and conventions stay, and the `keep` newest about each entity. Those
    /// about none count as one entity.
    pub fn plan_pruning(
        &self,
        project: Option<&ProjectId>,
        before: Time,
        keep: usize,
    ) -> Result<Pruning> {
        let mut plan = Pruning { project: project.cloned(), results: Vec::new(), spared: 0 };
        let mut seen: HashMap<_, usize> = HashMap::new();
        for (num, _) in self.own_memories(project, None)? {
            let Some(memory) = self.store.memories(self.access).numbered(num)? else { continue };
            let note = &memory.note;
            let place =
                seen.entry(note.entity.as_ref().map(|name| name.key().clone())).or_default();
            *place += 1;
            let stays = *place <= keep
                || note.pinned
                || matches!(note.kind, Kind::Preference | Kind::Convention);
            match (memory.revision.at < before, stays) {
                (false, _) => {}
                (true, true) => plan.spared += 1,
                (true, false) => plan.results.push(memory),
            }
        }
        Ok(plan)
    }

    /// Carries out a plan, whole or not at all. It fails if one of its memories has changed since.
    pub fn prune(&self, plan: &Pruning) -> Result<Option<ActionId>> {
        self.in_batch(Operation::Prune, plan.project.as_ref(), &plan.results, || {
            plan.results.iter().try_for_each(|memory| {
                Memories::new(self.workspace)
                    .forget(&Caller::upkeep(), &memory.id.to_string())
                    .map(drop)
            })
        })
    }

    /// Takes back the last pruning of a project, or of the global memories.
    pub fn undo_pruning(&self, project: Option<&ProjectId>) -> Result<Reverted> {
        self.undo_batch(Operation::Prune, project)
    }
}
