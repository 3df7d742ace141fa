//! The inbox of concerns, and settling them. Its cost follows the concerns, not the memories.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use keepwell_model::{DecisionStatus, Memory, MemoryId, ProjectId, Relation, Time, named_enum};
use keepwell_store::{Effect, EffectKind};
use keepwell_workspace::{Page, Paging, Place};

use crate::{
    ActionId, Caller, Choice, Concern, ConcernKind, Draft, Error, Memories, Operation, Result,
    Review, Rivals,
};

/// For how many memories review looks at the files itself: this many of the latest, and as many
/// of those that the worker has found stale.
const MAX_LOOKED_AT: usize = 100;

/// For how many the worker does in one round, and how long it then rests.
const MAX_SWEPT: usize = 500;
const SWEEP_PAUSE: Duration = Duration::from_secs(600);

/// The keys under which the store has when the worker last looked, and the change that it got to.
const SWEPT_AT: &str = "stale-swept-at";
const SWEPT_TO: &str = "stale-swept-to";

named_enum! {
    /// A part of the inbox, in the order they are listed.
    pub enum Tray as "part of review" {
        /// Changes that others propose.
        Proposals = "proposals",
        /// Memories that seem to contradict each other.
        Conflicts = "conflicts",
        /// Memories that seem to say the same.
        Duplicates = "duplicates",
        /// Single memories that may no longer be true.
        Doubts = "doubts",
        /// Suggested rules.
        Suggestions = "suggestions",
    }
}

/// What waits for a person.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Inbox {
    /// Some of the concerns.
    pub page: Page<Concern>,
    /// How many each tray has, if any.
    pub counts: BTreeMap<Tray, usize>,
}

/// A concern in the list. Pairs can be many, so their memories are read only when they are shown.
enum Entry {
    Pair { newer: MemoryId, older: MemoryId },
    Whole(Box<Concern>),
}

impl From<ConcernKind> for Entry {
    fn from(kind: ConcernKind) -> Self {
        Self::Whole(Box::new(kind.into()))
    }
}

impl Review<'_> {
    /// The concerns of a project and of the global memories, or of all projects; proposals first.
    ///
    /// Files are looked at in `place`, if it is given and of their project.
    pub fn concerns(
        &self,
        project: Option<&ProjectId>,
        place: Option<&Place>,
        paging: Paging,
    ) -> Result<Page<Concern>> {
        Ok(self.inbox(project, place, None, paging)?.page)
    }

    /// The same, perhaps of one tray only, with how many there are of each.
    pub fn inbox(
        &self,
        project: Option<&ProjectId>,
        place: Option<&Place>,
        only: Option<Tray>,
        paging: Paging,
    ) -> Result<Inbox> {
        let (mut entries, mut counts) = (self.entries(project, place)?, BTreeMap::new());
        entries.iter().for_each(|(tray, _)| *counts.entry(*tray).or_default() += 1);
        entries.retain(|(tray, _)| only.is_none_or(|only| only == *tray));
        let Page { results, meta, .. } = paging.of(entries);
        let concerns = results.into_iter().filter_map(|entry| self.read(entry).transpose());
        Ok(Inbox { page: paging.page(concerns.collect::<Result<_>>()?, meta.total), counts })
    }

    /// The concern with this id, among those that [`concerns`](Self::concerns) gives.
    pub fn find(
        &self,
        project: Option<&ProjectId>,
        place: Option<&Place>,
        id: &str,
    ) -> Result<Concern> {
        let found = self.entries(project, place)?.into_iter().find(|(_, entry)| match entry {
            Entry::Pair { newer, older } => Rivals::id(*newer, *older) == id.trim(),
            Entry::Whole(concern) => concern.id == id.trim(),
        });
        let concern = found.map(|entry| self.read(entry)).transpose()?.flatten();
        concern.ok_or_else(|| Error::not_found("concern", id, []))
    }

    /// Settles a concern, as an action that can be undone.
    pub fn resolve(
        &self,
        place: &Place,
        caller: &Caller,
        concern: &Concern,
        choice: Choice,
    ) -> Result<Option<ActionId>> {
        use ConcernKind::{Concurrent, Conflict, Duplicate, Proposal, Revisit, Stale, Suggestion};
        if !concern.choices.contains(&choice) {
            let choices: Vec<_> = concern.choices.iter().map(|it| it.as_str()).collect();
            return Err(Error::BadChoice { id: concern.id.clone(), choices: choices.join(", ") });
        }
        if let (Suggestion { suggestion }, Choice::Keep) = (&concern.kind, choice) {
            return Ok(self.accept_suggestion(place, caller, suggestion)?.action);
        }
        let (memories, id) = (Memories::new(self.workspace), |it: &Memory| it.id.to_string());
        let settle = |effects: &mut Vec<Effect>| match (&concern.kind, choice) {
            (Proposal(it), _) => {
                effects.push(Effect::new(EffectKind::Decided, it.num, None));
                memories.decide(caller, it, choice == Choice::Accept)
            }
            (ConcernKind::Team(it), _) => {
                self.answer(caller, it, choice == Choice::Accept, effects)
            }
            (Conflict(it) | Duplicate(it), Choice::Both) => {
                memories.keep_both(&id(&it.newer), &id(&it.older))
            }
            (Conflict(it), Choice::Newer) => {
                memories.replace(caller, &id(&it.older), &id(&it.newer)).map(drop)
            }
            (Conflict(it), _) => memories.replace(caller, &id(&it.newer), &id(&it.older)).map(drop),
            (Duplicate(it), Choice::Newer) => memories.merge(caller, it.older.id, it.newer.id),
            (Duplicate(it), _) => memories.merge(caller, it.newer.id, it.older.id),
            (Stale { memory, .. } | Concurrent { memory } | Revisit { memory }, Choice::Forget) => {
                memories.forget(caller, &id(memory)).map(drop)
            }
            (Stale { memory, .. } | Concurrent { memory }, _) => {
                memories.confirm(place, caller, &id(memory)).map(drop)
            }
            (Revisit { memory }, _) => {
                let status = Some(DecisionStatus::Active.to_string());
                let active = Draft { status, ..Draft::default() };
                memories.edit(place, caller, &id(memory), None, active).map(drop)
            }
            (Suggestion { suggestion }, _) => {
                effects.extend(self.dismiss_suggestion(suggestion)?);
                Ok(())
            }
        };
        Ok(memories.as_action(Operation::Review, settle)?.1)
    }

    /// Looks at the files of some of the memories that review does not reach by itself, and goes
    /// on from there the next time. It is the worker's job.
    pub fn sweep_for_stale(&self) -> Result<()> {
        let meta = |key| Ok::<_, Error>(self.store.meta::<String>(key)?.unwrap_or_default());
        let last = meta(SWEPT_AT)?.parse().ok().and_then(Time::from_millis);
        if last.is_some_and(|at| at <= Time::now() && Time::now().since(at) < SWEEP_PAUSE) {
            return Ok(());
        }
        let (doubts, from) = (self.store.doubts(self.access), meta(SWEPT_TO)?.parse().ok());
        let due = doubts.with_files(None, from, MAX_SWEPT)?;
        if from.is_none() && due.len() <= MAX_LOOKED_AT {
            return Ok(());
        }
        let memories = self.whole(due.iter().map(|(id, _)| *id))?;
        let listed = Vec::from_iter(&memories);
        let stale = Memories::new(self.workspace).stale_files(&listed, None, false)?;
        let next = due.get(MAX_SWEPT - 1).map(|(_, change)| change.to_string());
        Ok(self.store.write(|| {
            for (memory, files) in memories.iter().zip(stale) {
                doubts.note_stale(memory.id, !files.is_empty())?;
            }
            self.store.set_meta(SWEPT_TO, &next.unwrap_or_default())?;
            self.store.set_meta(SWEPT_AT, &Time::now().millis().to_string())
        })?)
    }

    fn entries(
        &self,
        project: Option<&ProjectId>,
        place: Option<&Place>,
    ) -> Result<Vec<(Tray, Entry)>> {
        let mut entries: Vec<(Tray, Entry)> = Vec::new();
        let mut asked = HashSet::new();
        for it in self.team_proposals(project)? {
            asked.insert(it.memory.id);
            entries.push((Tray::Proposals, ConcernKind::Team(it.into()).into()));
        }
        for it in self.store.proposals(self.access).waiting()? {
            if it.memory.note.project.as_ref().zip(project).is_none_or(|(a, b)| a == b) {
                entries.push((Tray::Proposals, ConcernKind::Proposal(it.into()).into()));
            }
        }
        let mut rivals = self.store.doubts(self.access).rivals(project)?;
        let (mut seen, conflict) = (HashSet::new(), Relation::contradicts());
        rivals.sort_by_key(|(label, ..)| *label != conflict);
        for (label, newer, older) in rivals {
            if seen.insert((newer.min(older), newer.max(older))) {
                let tray = if label == conflict { Tray::Conflicts } else { Tray::Duplicates };
                entries.push((tray, Entry::Pair { newer, older }));
            }
        }
        let mut doubts = self.doubts(project, place)?;
        doubts.retain(
            |it| !matches!(it, ConcernKind::Concurrent { memory } if asked.contains(&memory.id)),
        );
        entries.extend(doubts.into_iter().map(|it| (Tray::Doubts, it.into())));
        for suggestion in self.suggestions(project)? {
            entries.push((Tray::Suggestions, ConcernKind::Suggestion { suggestion }.into()));
        }
        Ok(entries)
    }

    /// The concerns about single memories, the latest first.
    fn doubts(
        &self,
        project: Option<&ProjectId>,
        place: Option<&Place>,
    ) -> Result<Vec<ConcernKind>> {
        let doubts = self.store.doubts(self.access);
        let mut ids = doubts.unsettled(project)?;
        ids.extend(doubts.with_files(project, None, MAX_LOOKED_AT)?.into_iter().map(|it| it.0));
        ids.extend(doubts.noted_stale(project, MAX_LOOKED_AT)?);
        ids.sort_unstable();
        ids.dedup();
        let mut memories = self.whole(ids)?;
        memories.sort_by_key(|memory| Reverse(memory.revision.at));
        let listed = Vec::from_iter(&memories);
        let stale = Memories::new(self.workspace).stale_files(&listed, place, false)?;
        let concern = |(memory, files): (Box<Memory>, Vec<_>)| {
            if memory.concurrent {
                Some(ConcernKind::Concurrent { memory })
            } else if !files.is_empty() {
                Some(ConcernKind::Stale { memory, files })
            } else {
                is_to_revisit(&memory).then_some(ConcernKind::Revisit { memory })
            }
        };
        Ok(memories.into_iter().map(Box::new).zip(stale).filter_map(concern).collect())
    }

    /// The concern of an entry, unless one of its memories is damaged.
    fn read(&self, (tray, entry): (Tray, Entry)) -> Result<Option<Concern>> {
        let pair = match entry {
            Entry::Whole(concern) => return Ok(Some(*concern)),
            Entry::Pair { newer, older } => self.whole([newer, older])?,
        };
        let Ok([newer, older]) = <[Memory; 2]>::try_from(pair) else { return Ok(None) };
        let rivals = Box::new(Rivals { newer, older });
        Ok(Some(match tray {
            Tray::Conflicts => ConcernKind::Conflict(rivals).into(),
            _ => ConcernKind::Duplicate(rivals).into(),
        }))
    }

    fn whole(&self, ids: impl IntoIterator<Item = MemoryId>) -> Result<Vec<Memory>> {
        let memories = self.store.memories(self.access);
        let found = ids.into_iter().filter_map(|id| memories.get(id).transpose());
        Ok(found.collect::<keepwell_store::Result<_>>()?)
    }
}

fn is_to_revisit(memory: &Memory) -> bool {
    memory.note.decision.as_ref().is_some_and(|it| it.status == DecisionStatus::Revisit)
}
