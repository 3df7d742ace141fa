//! Doing one thing to any number of memories, as one action.

use keepwell_model::{Memory, Note, ProjectId, Scope, State, TaskStatus, Time};
use keepwell_store::{Effect, EffectKind};
use keepwell_workspace::Projects;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::save::Change;
use crate::{ActionId, Caller, Draft, Error, Field, Memories, Operation, Result};

/// What is done to each of some memories.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Alteration {
    /// It is no longer served.
    Forget,
    /// It holds again, as it last read, though it was forgotten or replaced or has expired.
    BringBack,
    /// It is true as it stands.
    Confirm,
    /// It is a rule, which each member of the team is asked to take up.
    Propose,
    /// It is kept from fading.
    Pin,
    /// It fades again.
    Unpin,
    /// It gets these tags.
    Tag(Vec<String>),
    /// It loses these tags.
    Untag(Vec<String>),
    /// It applies to this project or, with none, to all.
    Move(Option<ProjectId>),
    /// The task gets this status.
    Progress(TaskStatus),
    /// It is as it was at the revision with this number or id.
    GoBack(String),
}

impl Memories<'_> {
    /// Alters all of some memories, or fails and alters none.
    ///
    /// One that is no longer current and so cannot be altered is passed over, and the
    /// [`receipt`](Self::receipt) says so.
    pub fn alter(
        &self,
        caller: &Caller,
        ids: &[impl AsRef<str>],
        alteration: &Alteration,
    ) -> Result<Option<ActionId>> {
        let forgets = *alteration == Alteration::Forget;
        let operation = if forgets { Operation::Forget } else { Operation::Edit };
        if let Alteration::Move(project) = alteration {
            Projects::new(self.workspace).require_included(project.as_ref())?;
        }
        let nowhere = Projects::new(self.workspace).place_of(None)?.project;
        let all = |effects: &mut Vec<Effect>| {
            for id in ids {
                let memory = self.find(id.as_ref())?;
                match self.alter_one(caller, &memory, alteration, &nowhere) {
                    Err(Error::NotCurrent { .. } | Error::Replaced { .. }) => {
                        effects.push(Effect::new(EffectKind::Skipped, memory.id, None));
                    }
                    // A proposal is kept though it is an error, and would keep the rest with it.
                    Err(Error::AwaitsReview { .. }) if ids.len() > 1 => {
                        return Err(Error::UserOnly);
                    }
                    done => done?,
                }
            }
            Ok(())
        };
        Ok(self.as_action(operation, all)?.1)
    }

    fn alter_one(
        &self,
        caller: &Caller,
        memory: &Memory,
        alteration: &Alteration,
        nowhere: &ProjectId,
    ) -> Result<()> {
        let (id, old, same) = (memory.id.to_string(), &memory.note, Draft::default());
        let draft = match alteration {
            Alteration::Forget => return self.forget(caller, &id).map(drop),
            Alteration::BringBack => return self.bring_back(caller, memory),
            Alteration::GoBack(revision) => {
                return self.undo(caller, &id, Some(revision)).map(drop);
            }
            Alteration::Propose => return self.propose_to_team(caller, &id).map(drop),
            Alteration::Confirm => {
                let place = Projects::new(self.workspace).place_of(old.project.as_ref())?;
                return self.confirm(&place, caller, &id).map(drop);
            }
            Alteration::Pin => Draft { pinned: Some(true), ..same },
            Alteration::Unpin => Draft { pinned: Some(false), ..same },
            Alteration::Tag(tags) => Draft { tags: tags.clone(), ..same },
            Alteration::Untag(gone) => {
                let stays =
                    |tag: &&String| gone.iter().all(|it| it.to_lowercase() != tag.to_lowercase());
                let tags = old.tags.iter().filter(stays).cloned().collect();
                Draft { tags, clear: vec![Field::Tags], ..same }
            }
            Alteration::Move(None) => Draft { scope: Some(Scope::Global), ..same },
            Alteration::Move(project) => {
                let scope = (old.scope == Scope::Global).then_some(Scope::Project);
                Draft { project: project.clone(), scope, ..same }
            }
            Alteration::Progress(status) => Draft { status: Some(status.to_string()), ..same },
        };
        self.find_current(&id)?;
        let note = self.changed(&Change::of_fields(&draft, caller, old, nowhere), old.clone())?;
        if note != *old {
            self.refuse_taken_key(memory.id, &note)?;
            self.write_or_propose(&id, || self.revise_as(caller, memory, &note, State::Current))?;
        }
        Ok(())
    }

    fn bring_back(&self, caller: &Caller, memory: &Memory) -> Result<()> {
        if memory.holds(Time::now()) {
            return Ok(());
        }
        let expires = memory.note.expires.filter(|end| *end > Time::now());
        // What was meant for an hour and is wanted after it, is wanted for good.
        let has_lapsed = memory.note.scope == Scope::Working && expires.is_none();
        let scope = if has_lapsed { Scope::Project } else { memory.note.scope };
        let note = Note { expires, scope, ..memory.note.clone() };
        let restore = || self.restore(caller, memory, note, State::Current);
        self.write_or_propose(&memory.id.short(), restore).map(drop)
    }
}
