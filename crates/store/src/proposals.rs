//! The changes to standing rules that agents have asked for. They stay on this machine.

use keepwell_model::{Memory, MemoryId, Note, State, Time};
use rusqlite::params;
use schemars::JsonSchema;
use serde::Serialize;

use crate::macros::read_view;
use crate::revisions::read_json;
use crate::{Admitted, NewRevision, Result};

read_view! {
    /// The changes that wait for the user.
    Proposals, proposals
}

/// A change that waits for the user.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Proposed {
    /// Its number in this store.
    #[serde(skip)]
    pub num: u64,
    /// The memory as it stands.
    pub memory: Memory,
    /// What the memory would say.
    pub note: Note,
    /// Whether it would be current, forgotten or replaced.
    pub state: State,
    /// Who asked, if the agent has a name.
    pub agent: Option<String>,
    /// When.
    pub at: Time,
}

impl Proposed {
    /// What would change, in words. It holds stored text, and is no safer than that is.
    pub fn summary(&self) -> String {
        match (self.state, self.note.replaced_by) {
            (State::Forgotten, _) => return "forget it".into(),
            (State::Replaced, Some(by)) => return format!("replace it by {}", by.short()),
            _ => {}
        }
        let [old, new] = [&self.memory.note, &self.note].map(|note| serde_json::json!(note));
        let fields =
            [&new, &old].into_iter().flat_map(|it| it.as_object()).flat_map(|it| it.keys());
        let mut changes = Vec::new();
        if self.memory.revision.state != self.state {
            changes.push(format!("make it {}", self.state));
        }
        for field in fields.filter(|field| !BOOKKEEPING.contains(&field.as_str())) {
            let change = format!("{field}: {}", new[field]);
            if old[field] != new[field] && !changes.contains(&change) {
                changes.push(change);
            }
        }
        changes.join(", ")
    }
}

/// The fields of a note that follow from a change, and that nobody asks for.
const BOOKKEEPING: &[&str] =
    &["origin", "agent", "session", "repeats", "sketches", "branch", "replaced_by"];

impl Proposals<'_> {
    /// Notes a revision that is not to be written yet. The same one is noted once.
    pub fn add(
        &self,
        revision: Admitted<NewRevision>,
        state: State,
        agent: Option<&Admitted<String>>,
    ) -> Result<()> {
        let NewRevision { record, body } = revision.into_inner();
        self.0.execute(
            "INSERT INTO proposals (revision, state, body, agent, at)
             SELECT revision, ?, ?, ?, ? FROM memories WHERE id = ?
             ON CONFLICT DO UPDATE SET decided = 0",
            params![state, body.checked_json()?, agent.map(|it| it.as_str()), Time::now(), record],
        )?;
        Ok(())
    }

    /// Those whose memories have not changed since, but for being repeated; oldest first.
    pub fn waiting(&self) -> Result<Vec<Proposed>> {
        let sql = "SELECT p.num, m.id, p.state, p.agent, p.at, p.body
                   FROM proposals p JOIN revisions was ON was.num = p.revision
                   JOIN memories m ON m.id = was.record JOIN revisions now ON now.num = m.revision
                   WHERE NOT p.decided AND was.state = now.state
                     AND json_remove(was.body, '$.repeats', '$.sketches')
                       = json_remove(now.body, '$.repeats', '$.sketches')
                   ORDER BY p.num";
        let found = self.0.rows(sql, [], |row| {
            let (num, id, state, agent, at): (_, MemoryId, _, _, _) = row.try_into()?;
            let (memory, note) = (self.0.memories(self.1).get(id)?, read_json(row, 5)?);
            Ok(memory.map(|memory| Proposed { num, memory, note, state, agent, at }))
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Takes one that has been decided out of review.
    pub fn remove(&self, num: u64) -> Result<()> {
        self.0.execute("UPDATE proposals SET decided = 1 WHERE num = ?", [num]).map(drop)
    }

    /// Puts it back.
    pub(crate) fn reopen(&self, num: &str) -> Result<()> {
        self.0.execute("UPDATE proposals SET decided = 0 WHERE num = ?", [num]).map(drop)
    }
}
