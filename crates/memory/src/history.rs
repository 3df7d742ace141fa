//! How a memory came to say what it says.

use keepwell_model::{Memory, Note, Origin, Revision, TaskStatus};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Memories, Phrase, Result};

/// One revision of a memory.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Step {
    /// Who wrote it, and when.
    pub revision: Revision,
    /// What it says.
    #[serde(flatten)]
    pub note: Note,
    /// How it differs from the revision that it followed; nothing for a first one.
    pub changes: Vec<FieldChange>,
    /// Who made it, such as `you` or `ann's agent`. An agent is known only by new words.
    pub who: String,
    /// What they did, in words.
    pub phrases: Vec<Phrase>,
}

/// A field that a revision changed.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct FieldChange {
    /// Its name in JSON, such as `text` or `task.status`.
    pub field: String,
    /// What it was.
    pub from: Value,
    /// What it became.
    pub to: Value,
}

impl Memories<'_> {
    /// Every revision of a memory, oldest first.
    pub fn history(&self, id: &str) -> Result<Vec<Step>> {
        let history = self.store.memories(self.access).history(self.find(id)?.id)?;
        let step = |(at, (revision, note)): (usize, &(Revision, Note))| {
            let before = history[..at].iter().rfind(|(it, _)| revision.parents.contains(&it.id));
            self.step(before.map(|(revision, note)| (revision, note)), revision, note)
        };
        history.iter().enumerate().map(step).collect()
    }

    /// The revision by which someone took on or finished a task, unless nobody has.
    pub fn worker_of(&self, task: &Memory) -> Result<Option<Revision>> {
        let status = task.note.task.as_ref().map(|it| it.status);
        if !matches!(status, Some(TaskStatus::Active | TaskStatus::Done)) {
            return Ok(None);
        }
        let history = self.store.memories(self.access).history(task.id)?.into_iter().rev();
        let since = history.take_while(|(_, note)| note.status() == task.note.status());
        Ok(since.last().map(|(revision, _)| revision))
    }

    /// The revisions that are concurrent with a memory's, each as a change to that one.
    pub fn rival_versions(&self, memory: &Memory) -> Result<Vec<Step>> {
        let (revisions, notes): (Vec<_>, Vec<_>) =
            self.store.memories(self.access).history(memory.id)?.into_iter().unzip();
        let (latest, current) = (Revision::latest(&revisions), (&memory.revision, &memory.note));
        let is_rival = |it: &Revision| it.id != memory.revision.id && latest.contains(&it);
        let rivals = revisions.iter().zip(&notes).filter(|(it, _)| is_rival(it));
        rivals.map(|(revision, note)| self.step(Some(current), revision, note)).collect()
    }

    fn step(
        &self,
        before: Option<(&Revision, &Note)>,
        revision: &Revision,
        note: &Note,
    ) -> Result<Step> {
        let mut changes = Vec::new();
        if let Some((_, before)) = before {
            compare("", &json!(before), &json!(note), &mut changes);
        }
        let is_new = before.is_none_or(|it| it.1.text != note.text);
        let (person, whose) = match revision.teammate {
            true => (revision.author.clone(), format!("{}'s", revision.author)),
            false => ("you".into(), "your".into()),
        };
        let who = match (note.origin, &note.agent) {
            (Origin::Agent, Some(agent)) if is_new => format!("{whose} agent {agent}"),
            (Origin::Agent, None) if is_new => format!("{whose} agent"),
            (Origin::Captured, _) if is_new => format!("{whose} capture"),
            _ => person,
        };
        let before = before.map(|(revision, note)| (note, revision.state));
        let phrases = self.describe(before, (note, revision.state))?;
        Ok(Step { revision: revision.clone(), note: note.clone(), changes, who, phrases })
    }
}

pub(crate) fn compare(field: &str, from: &Value, to: &Value, changes: &mut Vec<FieldChange>) {
    match (from, to) {
        _ if from == to || field == "sketches" => {}
        (Value::Object(old), Value::Object(new)) => {
            for name in new.keys().chain(old.keys().filter(|name| !new.contains_key(*name))) {
                compare(
                    format!("{field}.{name}").trim_start_matches('.'),
                    &from[name],
                    &to[name],
                    changes,
                );
            }
        }
        _ => changes.push(FieldChange {
            field: field.to_owned(),
            from: from.clone(),
            to: to.clone(),
        }),
    }
}
