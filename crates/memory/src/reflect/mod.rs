//! Tidying a project's memories: first a plan, which writes nothing, then one batch that can be undone.

mod arrivals;
mod noise;
mod plan;
mod survey;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use keepwell_model::{
    Body, Brief, Key, Kind, Memory, MemoryId, Node, Note, ProjectId, RecordId, Relation, Scope,
    State, named_enum,
};
use keepwell_store::Reverted;
use schemars::JsonSchema;
use serde::Serialize;

use self::plan::Plan;
use crate::action::Move;
use crate::pairs::Pair;
use crate::{
    Action, ActionId, Caller, Cleanup, Error, LanguageModel, Memories, Operation, Result, batch,
    links,
};

/// How many of the latest conflicts, and of the latest memories, the model is asked about.
const MAX_CONFLICTS: usize = 100;
const MAX_MEMORIES: usize = 600;

named_enum! {
    /// Who judges the memories.
    #[derive(Default)]
    pub enum Tier as "tier" {
        /// This machine alone, which merges only what has the same words and only flags a conflict.
        #[default]
        Offline = "offline",
        /// That and then the language model, to which memories are sent.
        Llm = "llm",
    }
}

/// One step of a reflection.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Proposal {
    /// What is done.
    pub action: Action,
    /// With which memory.
    pub memory: Brief,
    /// The memory that is the reason.
    pub other: Option<Brief>,
}

/// What tidying some memories would do.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Reflection {
    /// The project, unless they are the global memories.
    pub project: Option<ProjectId>,
    /// How many memories there are.
    pub before: usize,
    /// How many would be left.
    pub after: usize,
    /// The steps.
    pub changes: Vec<Proposal>,
    /// Memories that seem to apply everywhere. Promoting them is left to the user.
    pub promotions: Vec<Brief>,
    /// How many more do.
    pub more_promotions: usize,
    /// Whether there was so much to do that the newer memories are left to the next reflection.
    pub partial: bool,
    /// Why it may not be applied.
    pub refusal: Option<String>,
    /// Why it is the offline tier's, though the language model was asked for.
    pub fallback: Option<String>,
    #[serde(skip)]
    seen: Vec<Memory>,
}

impl Reflection {
    /// What tells it from any plan that would do otherwise.
    pub fn fingerprint(&self) -> String {
        batch::fingerprint(&serde_json::json!(self.changes).to_string(), &self.seen)
    }

    /// Fails unless it is the plan that was previewed.
    pub fn require(&self, fingerprint: &str) -> Result<&Self> {
        (self.fingerprint() == fingerprint).then_some(self).ok_or(Error::PlanChanged)
    }
}

/// The pairs that resemble each other and are not settled, by their positions, the lower first.
type Open = BTreeMap<(usize, usize), Pair>;

impl Cleanup<'_> {
    /// Plans the tidying of a project's own memories, or of the global ones. None is changed.
    ///
    /// If an `agent` asks, other agents' own memories are left out, as by [`crate::MemoryFilter`].
    pub fn plan_reflection(
        &self,
        project: Option<&ProjectId>,
        agent: Option<&str>,
        tier: Tier,
    ) -> Result<Reflection> {
        let survey = self.survey(project, agent, (tier == Tier::Llm).then_some(MAX_MEMORIES))?;
        let memories = &survey.memories;
        let (mut plan, mut open) = (Plan::new(memories, survey.total), Open::new());
        for pair in survey.pairs {
            if !plan.merge(pair) {
                open.insert((pair.older, pair.newer), pair);
            }
        }
        let mut fallback = None;
        if tier == Tier::Llm {
            match self.consult(plan.clone(), open.clone()) {
                Ok(advised) => (plan, open) = advised,
                Err(error) => fallback = Some(error.to_string()),
            }
        }
        for pair in open.into_values() {
            if self.flag_between(&memories[pair.older], &memories[pair.newer])?.is_none() {
                plan.flag(pair);
            }
        }

        let goes = |it: &&Move| !matches!(it.action, Action::Conflict | Action::Duplicate);
        let gone: HashSet<_> =
            plan.moves.iter().filter(goes).map(|it| memories[it.at].id).collect();
        let mut promotions = survey.promotions;
        promotions.retain(|it| !gone.contains(&it.id));
        let proposal = |&Move { action, at, other }: &Move| Proposal {
            action,
            memory: Brief::from(&memories[at]),
            other: other.map(|other| Brief::from(&memories[other])),
        };
        let involved: BTreeSet<_> =
            plan.moves.iter().flat_map(|it| it.other.into_iter().chain([it.at])).collect();
        Ok(Reflection {
            project: project.cloned(),
            before: survey.total,
            after: plan.after(),
            changes: plan.moves.iter().map(proposal).collect(),
            promotions,
            more_promotions: survey.more_promotions,
            partial: survey.is_partial,
            refusal: plan.refusal(),
            fallback,
            seen: involved.into_iter().map(|at| memories[at].clone()).collect(),
        })
    }

    /// Carries out a plan, whole or not at all. It fails if one of its memories has changed since.
    pub fn apply_reflection(&self, plan: &Reflection) -> Result<Option<ActionId>> {
        if let Some(refusal) = &plan.refusal {
            return Err(Error::ReflectionRefused { refusal: refusal.to_string() });
        }
        self.in_batch(Operation::Reflect, plan.project.as_ref(), &plan.seen, || {
            for Proposal { action, memory, other } in &plan.changes {
                let (id, other) = (memory.id.to_string(), other.as_ref().map(|other| other.id));
                match (action, other) {
                    (Action::Retire, _) | (_, None) => {
                        drop(Memories::new(self.workspace).forget(&Caller::upkeep(), &id)?)
                    }
                    (Action::Merge, Some(kept)) => {
                        Memories::new(self.workspace).merge(&Caller::upkeep(), memory.id, kept)?
                    }
                    (Action::Replace, Some(newer)) => drop(Memories::new(self.workspace).replace(
                        &Caller::upkeep(),
                        &id,
                        &newer.to_string(),
                    )?),
                    (Action::Conflict, Some(newer)) => {
                        self.flag(newer, Relation::contradicts(), memory.id)?
                    }
                    (Action::Duplicate, Some(newer)) => {
                        self.flag(newer, Relation::duplicates(), memory.id)?
                    }
                }
            }
            Ok(())
        })
    }

    /// Takes back the last reflection on a project, or on the global memories.
    pub fn undo_reflection(&self, project: Option<&ProjectId>) -> Result<Reverted> {
        self.undo_batch(Operation::Reflect, project)
    }

    /// Has the model settle the conflicts that the rules found, then look for what they cannot see.
    fn consult<'a>(&self, mut plan: Plan<'a>, mut open: Open) -> Result<(Plan<'a>, Open)> {
        let memories = plan.memories;
        let mut conflicts = Vec::new();
        for &pair in open.values().rev() {
            conflicts
                .extend(Some(self.as_said(memories, pair)?).filter(|pair| plan.may_replace(*pair)));
        }
        conflicts.truncate(MAX_CONFLICTS);
        let text = |at: usize| memories[at].note.text.as_str();
        let texts: Vec<_> = conflicts.iter().map(|it| (text(it.older), text(it.newer))).collect();
        for (&pair, replaces) in
            conflicts.iter().zip(LanguageModel::new(self.workspace).confirm_replacements(&texts)?)
        {
            if replaces {
                plan.replace(pair);
            }
        }

        for advice in LanguageModel::new(self.workspace)
            .advise(memories, plan.left().rev().take(MAX_MEMORIES).collect())?
        {
            if let Some(other) = advice.other.map(|other| &memories[other]) {
                let memory = &memories[advice.at];
                let is_later = self
                    .flag_between(memory, other)?
                    .is_some_and(|flag| flag.from == Node::Memory(memory.id));
                if self.is_settled(memory, other)? || (advice.action == Action::Replace && is_later)
                {
                    continue;
                }
            }
            if let Some(pair) = plan.heed(advice) {
                open.entry((pair.older, pair.newer)).or_insert(pair);
            }
        }
        match plan.refusal() {
            Some(why) => Err(Error::AdviceRejected { why: why.to_string() }),
            None => Ok((plan, open)),
        }
    }

    /// A pair in the order of its words. A flag knows that order, which a change of tags upsets.
    fn as_said(&self, memories: &[Memory], pair: Pair) -> Result<Pair> {
        let older = &memories[pair.older];
        Ok(match self.flag_between(older, &memories[pair.newer])? {
            Some(flag) if flag.from == Node::Memory(older.id) => {
                Pair { older: pair.newer, newer: pair.older, ..pair }
            }
            _ => pair,
        })
    }

    /// Whether someone has stated how two memories are related.
    fn is_settled(&self, a: &Memory, b: &Memory) -> Result<bool> {
        Ok(self.links_between(a, b)?.iter().any(|link| !link.automatic))
    }

    fn flag_between(&self, a: &Memory, b: &Memory) -> Result<Option<Relation>> {
        Ok(self.links_between(a, b)?.into_iter().find(|link| link.label != Relation::related()))
    }

    fn links_between(&self, a: &Memory, b: &Memory) -> Result<Vec<Relation>> {
        let (links, b) = (
            self.store.graph(self.access).touching(&Node::Memory(a.id), None)?,
            Node::Memory(b.id),
        );
        Ok(links
            .into_iter()
            .map(|link| link.body)
            .filter(|link| link.from == b || link.to == b)
            .collect())
    }

    fn flag(&self, newer: MemoryId, label: Key, older: MemoryId) -> Result<()> {
        let (newer, older) = (
            Memories::new(self.workspace).find_current(&newer.to_string())?,
            Memories::new(self.workspace).find_current(&older.to_string())?,
        );
        Memories::new(self.workspace).put(
            RecordId::random(),
            Body::Relation(links::relation(&newer, label, &older, true)),
            State::Current,
        )
    }

    /// Whether a project's note is about the user, or has been saved in another project as well.
    fn applies_everywhere(&self, note: &Note) -> Result<bool> {
        if note.scope != Scope::Project || !note.files.is_empty() {
            return Ok(false);
        }
        let places = self.store.memories(self.access).projects_saying(&note.text)?;
        Ok(!places.contains(&None) && (note.kind == Kind::Preference || places.len() > 1))
    }
}
