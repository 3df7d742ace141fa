//! Flagging the conflicts of memories that came by an import or a sync, which no save here saw.

use std::collections::{BTreeSet, HashSet};

use keepwell_model::{Memory, MemoryId, Note, ProjectId, Relation, Scope, Time};
use keepwell_workspace::Projects;

use crate::compare::Likeness;
use crate::judge::Budget;
use crate::pairs::{Pair, Scan};
use crate::{Cleanup, Error, Memories, Result};

/// With how many of a project's latest other memories those that arrive are compared.
const MAX_COMPARED: usize = 5_000;

/// Few enough that no other writer waits long.
const FLAGS_PER_WRITE: usize = 100;

impl Cleanup<'_> {
    /// A number that grows with each change to a memory.
    pub fn last_change(&self) -> Result<u64> {
        Ok(self.store.memories(self.access).last_change()?)
    }

    /// Flags the conflicts within a project of each memory that has changed since `change`, and
    /// takes back the flags that those changes have ended.
    pub fn flag_conflicts_since(&self, change: u64) -> Result<()> {
        self.flag_conflicts(change, MAX_COMPARED)
    }

    pub(crate) fn flag_conflicts(&self, change: u64, max_compared: usize) -> Result<()> {
        let (mut projects, mut revised) = (BTreeSet::new(), Vec::new());
        self.store.memories(self.access).each_changed(change, |_, memory| {
            if memory.holds(Time::now()) {
                revised.extend((memory.revision.counter > 1).then_some(memory.id));
                projects.insert(memory.note.project);
            }
            Ok::<_, Error>(())
        })?;
        for ids in revised.chunks(FLAGS_PER_WRITE) {
            self.workspace.write(|| ids.iter().try_for_each(|&id| self.recheck_flags(id)))?;
        }
        for project in projects.iter().map(Option::as_ref) {
            if Projects::new(self.workspace).require_included(project).is_ok() {
                self.flag_conflicts_in(project, change, max_compared)?;
            }
        }
        Ok(())
    }

    fn flag_conflicts_in(
        &self,
        project: Option<&ProjectId>,
        change: u64,
        max_compared: usize,
    ) -> Result<()> {
        let (mut nums, mut arrived) = (Vec::new(), HashSet::new());
        for (num, changed) in self.own_memories(project, None)? {
            // An import keeps its dates, so what has arrived need not be among the latest.
            if changed > change {
                arrived.insert(num);
            } else if nums.len() - arrived.len() == max_compared {
                continue;
            }
            nums.push(num);
        }
        nums.reverse();
        let mut scan = Scan::new(self.workspace, nums);
        while let Some((_, pairs)) = scan.advance(|num| arrived.contains(&num))? {
            self.flag_all(&scan, pairs)?;
        }
        self.flag_all(&scan, scan.judge(Budget::ARRIVALS))
    }

    fn flag_all(&self, scan: &Scan<'_>, mut pairs: Vec<Pair>) -> Result<()> {
        pairs.retain(|pair| pair.likeness == Likeness::Conflict);
        let flag = |&pair: &Pair| match scan.both(pair)? {
            Some([older, newer]) => self.flag_if_new(&older, &newer),
            None => Ok(()),
        };
        let mut writes = pairs.chunks(FLAGS_PER_WRITE);
        writes.try_for_each(|pairs| self.workspace.write(|| pairs.iter().try_for_each(flag)))
    }

    fn recheck_flags(&self, id: MemoryId) -> Result<()> {
        let memories = Memories::new(self.workspace);
        let Some(memory) = memories.holding(id)? else { return Ok(()) };
        let history = self.store.memories(self.access).history(id)?;
        let was_reworded = history.iter().any(|(_, note)| note.text != memory.note.text);
        memories.drop_outdated_flags(&memory, was_reworded)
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
