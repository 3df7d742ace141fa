//! What an action changed besides records, so that undoing it reaches that too. It holds ids only.

use keepwell_model::{ProjectId, Time, named_enum};

use crate::batches::{BatchNum, Batches};
use crate::{Access, Result};

named_enum! {
    /// What was done with the subject of an [`Effect`].
    pub enum EffectKind as "effect" {
        /// A proposal was taken out of review.
        Decided = "decided",
        /// A suggestion was taken out of review.
        Answered = "answered",
        /// A finding was dismissed.
        Dismissed = "dismissed",
        /// A memory or a finding is no longer told unasked.
        Muted = "muted",
        /// It is told again.
        Unmuted = "unmuted",
        /// A memory that the action was meant for was left as it was.
        Skipped = "skipped",
    }
}

/// A change that is no revision.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Effect {
    /// What was done.
    pub kind: EffectKind,
    /// The id or number of what it was done with.
    pub subject: String,
    /// The project that it holds in, if it has one.
    pub project: Option<ProjectId>,
}

impl Effect {
    /// An effect on `subject`.
    pub fn new(kind: EffectKind, subject: impl ToString, project: Option<&ProjectId>) -> Self {
        Self { kind, subject: subject.to_string(), project: project.cloned() }
    }
}

impl Batches<'_> {
    /// Files effects under a batch or, if there is none, under a new one with this label.
    pub fn note_effects(
        &self,
        label: &str,
        mut batch: Option<BatchNum>,
        effects: &[Effect],
    ) -> Result<Option<BatchNum>> {
        if batch.is_none() && !effects.is_empty() {
            let sql =
                "INSERT INTO batches (label, at, first, last) VALUES (?, ?, 1, 0) RETURNING num";
            batch = self.0.value(sql, (label, Time::now()))?;
        }
        for Effect { kind, subject, project } in effects {
            let sql =
                "INSERT INTO batch_effects (batch, kind, subject, project) VALUES (?, ?, ?, ?)";
            self.0.execute(sql, (batch, kind, subject, project))?;
        }
        Ok(batch)
    }

    /// The effects of a batch.
    pub fn effects(&self, batch: BatchNum) -> Result<Vec<Effect>> {
        let sql = "SELECT kind, subject, project FROM batch_effects WHERE batch = ?";
        self.0.rows(sql, [batch], |row| {
            let (kind, subject, project) = row.try_into()?;
            Ok(Effect { kind, subject, project })
        })
    }

    /// Takes back the effects of a batch, and notes that it has been undone.
    pub fn revert_effects(&self, batch: BatchNum) -> Result<()> {
        for Effect { kind, subject, project } in self.effects(batch)? {
            match (kind, &project) {
                (EffectKind::Decided, _) => self.0.proposals(Access::ALL).reopen(&subject)?,
                (EffectKind::Answered, _) => {
                    self.0.execute("DELETE FROM answered_suggestions WHERE id = ?", [&subject])?;
                }
                (EffectKind::Dismissed, _) => {
                    let sql = "DELETE FROM dismissed_findings WHERE id = ? AND project IS ?";
                    self.0.execute(sql, (&subject, &project))?;
                }
                (EffectKind::Muted | EffectKind::Unmuted, Some(project)) => {
                    self.0.muted().set(&subject, project, kind == EffectKind::Unmuted)?;
                }
                (EffectKind::Muted | EffectKind::Unmuted | EffectKind::Skipped, _) => {}
            }
        }
        self.0.execute("UPDATE batches SET reverted = 1 WHERE num = ?", [batch]).map(drop)
    }
}
