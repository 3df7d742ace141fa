//! What an action did, told from what it wrote.

use keepwell_model::figures::count;
use keepwell_model::{Brief, Kind, Note, State, Time};
use keepwell_store::{Effect, EffectKind, Revised};
use keepwell_workspace::Projects;
use schemars::JsonSchema;
use serde::Serialize;

use crate::undo::said;
use crate::{ActionId, Memories, Operation, Phrase, Result};

/// How many of the memories that it changed a receipt names.
const MAX_NAMED: usize = 3;

/// What an action did.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Receipt {
    /// The action.
    pub id: ActionId,
    /// When.
    pub at: Time,
    /// What it did, in a sentence or two.
    pub summary: String,
    /// How many memories it changed.
    pub total: usize,
    /// The first few of those.
    pub changed: Vec<Changed>,
    /// Whether there is something to take back.
    pub can_undo: bool,
}

/// What an action did to one memory.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Changed {
    /// The memory, as the action left it.
    pub memory: Brief,
    /// What was done.
    pub phrases: Vec<Phrase>,
}

impl Memories<'_> {
    /// What an action did.
    pub fn receipt(&self, id: ActionId) -> Result<Receipt> {
        let ((operation, batch), batches) = (self.action(id)?, self.store.batches());
        let mut receipt = Receipt {
            id,
            at: batch.at,
            summary: "Undone.".into(),
            total: 0,
            changed: Vec::new(),
            can_undo: false,
        };
        if batch.is_undone {
            return Ok(receipt);
        }
        let (records, mut saved) = (batches.records(&batch, self.access, Some("memory"))?, None);
        let mut noun = "memory";
        for &record in records.iter().take(MAX_NAMED) {
            let Some(Revised { before, after }) = batches.revised(&batch, record, self.access)?
            else {
                continue;
            };
            let (before, Some(after)) = (before.as_ref().and_then(said), said(&after)) else {
                continue;
            };
            if records.len() == 1 && after.0.kind == Kind::Task {
                noun = "task";
            }
            saved = saved.or_else(|| before.map(|before| saved_over(before, after)));
            let memory = Brief { id: record, text: after.0.text.clone() };
            receipt.changed.push(Changed { memory, phrases: self.describe(before, after)? });
        }
        let (effects, memories) = (batches.effects(batch.num)?, count(records.len(), noun));
        let opening = match operation {
            _ if records.is_empty() && !effects.is_empty() => None,
            Operation::Save => saved.or(Some("Saved.".into())),
            Operation::Review => Some("Settled.".into()),
            Operation::Undo => Some("Undone.".into()),
            Operation::Edit => Some(format!("Changed {memories}.")),
            Operation::Reflect if records.is_empty() => Some("Flagged them for review.".into()),
            Operation::Reflect => Some(format!("Tidied {memories}.")),
            Operation::Forget | Operation::Prune | Operation::Feedback => {
                Some(format!("Forgot {memories}."))
            }
        };
        let (skipped, effects): (Vec<_>, Vec<_>) =
            effects.iter().partition(|it| it.kind == EffectKind::Skipped);
        let mut sentences = Vec::from_iter(opening);
        if let Some(effect) = effects.first().filter(|_| records.is_empty()) {
            sentences.extend(self.told_of(effect)?);
        }
        if !skipped.is_empty() {
            let left = count(skipped.len(), "memory");
            sentences.push(format!("Left {left} alone, which had changed in the meantime."));
        }
        let did_anything = skipped.is_empty() || !records.is_empty();
        receipt.can_undo = did_anything && operation != Operation::Undo;
        Ok(Receipt { summary: sentences.join(" "), total: records.len(), ..receipt })
    }

    fn told_of(&self, Effect { kind, project, .. }: &Effect) -> Result<Option<String>> {
        let name = project.as_ref().map(|id| Projects::new(self.workspace).name(id)).transpose()?;
        let name = name.unwrap_or_default();
        Ok(Some(match kind {
            EffectKind::Decided => "Dropped the proposed change.".into(),
            EffectKind::Answered => "Dismissed the suggested rule.".into(),
            EffectKind::Dismissed => "Dismissed the finding. No agent gets it again.".into(),
            EffectKind::Muted => format!("Agents in {name} are no longer told this unasked."),
            EffectKind::Unmuted => format!("Agents in {name} are told this again."),
            EffectKind::Skipped => return Ok(None),
        }))
    }
}

/// What a save came to that changed a memory which was there.
fn saved_over((old, was): (&Note, State), (new, state): (&Note, State)) -> String {
    match (was, state, &new.key) {
        (_, State::Replaced, _) => "Saved, in the place of an earlier one.".into(),
        (State::Forgotten, ..) => "Saved, which brought back the memory that had its key.".into(),
        (.., Some(key)) if new.repeats <= old.repeats => {
            format!("Saved over the memory that had the key “{key}”.")
        }
        _ => "This was known already, and now counts for more.".into(),
    }
}
