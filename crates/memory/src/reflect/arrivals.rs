//! Flagging the conflicts of memories that came by an import or a sync, which no save here saw.

use std::collections::{HashMap, HashSet};

use keepwell_model::{Memory, MemoryId, Note, ProjectId, Relation, Scope, Time};
use keepwell_workspace::Projects;

use crate::compare::Likeness;
use crate::judge::Budget;
use crate::{Cleanup, Error, Memories, Result, pairs};

/// How many of a project's latest memories are compared. Each takes about 20 KB meanwhile.
const MAX_COMPARED: usize = 5_000;

/// Few enough that no other writer waits long.
const FLAGS_PER_WRITE: usize = 100;

impl Cleanup<'_> {
    /// A number that grows with each change to a memory.
    pub fn last_change(&self) -> Result<u64> {
        Ok(self.store.memories(self.access).last_change()?)
    }

    /// Flags the conflicts within a project of each memory that has changed since `change`.
    pub fn flag_conflicts_since(&self, change: u64) -> Result<()> {
        let mut arrived: HashMap<Option<ProjectId>, HashSet<MemoryId>> = HashMap::new();
        self.store.memories(self.access).each_changed(change, |_, memory| {
            if memory.holds(Time::now()) {
                arrived.entry(memory.note.project).or_default().insert(memory.id);
            }
            Ok::<_, Error>(())
        })?;
        for (project, ids) in &arrived {
            if Projects::new(self.workspace).require_included(project.as_ref()).is_err() {
                continue;
            }
            let mut memories = self.own_memories(project.as_ref(), None)?;
            memories.truncate(MAX_COMPARED);
            memories.reverse();
            let has_arrived = |memory: &Memory| ids.contains(&memory.id);
            let mut pairs = pairs::among(self.workspace, &memories, has_arrived, Budget::ARRIVALS);
            pairs.retain(|pair| pair.likeness == Likeness::Conflict);
            for pairs in pairs.chunks(FLAGS_PER_WRITE) {
                self.workspace.write(|| {
                    pairs.iter().try_for_each(|it| {
                        self.flag_if_new(&memories[it.older], &memories[it.newer])
                    })
                })?;
            }
        }
        Ok(())
    }

    /// Flags a conflict, unless it is known or settled, or a memory has changed meanwhile.
    fn flag_if_new(&self, older: &Memory, newer: &Memory) -> Result<()> {
        for memory in [older, newer] {
            let now = Memories::new(self.workspace).holding(memory.id)?;
            if now.is_none_or(|now| now.note.text != memory.note.text) {
                return Ok(());
            }
        }
        if are_served_together(&older.note, &newer.note)
            && !self.is_settled(older, newer)?
            && self.flag_between(older, newer)?.is_none()
        {
            self.flag(newer.id, Relation::contradicts(), older.id)?;
        }
        Ok(())
    }
}

/// Two agents' own notes never meet, and of two notes under one key the narrower overrides.
fn are_served_together(a: &Note, b: &Note) -> bool {
    let are_two_agents = a.scope == Scope::Agent && b.scope == Scope::Agent && a.agent != b.agent;
    !are_two_agents && (a.key.is_none() || a.key != b.key)
}
