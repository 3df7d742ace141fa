//! How a memory came to say what it says.

use keepwell_model::{Note, Revision};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Memories, Result};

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
            let mut changes = Vec::new();
            if let Some((_, before)) =
                history[..at].iter().rfind(|(it, _)| revision.parents.contains(&it.id))
            {
                compare("", &json!(before), &json!(note), &mut changes);
            }
            Step { revision: revision.clone(), note: note.clone(), changes }
        };
        Ok(history.iter().enumerate().map(step).collect())
    }
}

fn compare(field: &str, from: &Value, to: &Value, changes: &mut Vec<FieldChange>) {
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
