//! The named agents that save memories.

use keepwell_model::{MemoryId, Time};
use schemars::JsonSchema;
use serde::Serialize;

use crate::macros::view;
use crate::{Access, Admitted, Result};

view! {
    /// The named agents.
    Agents, agents
}

/// An agent that was registered, or has saved a memory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Agent {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub role: Option<String>,
    /// How many of its memories are current.
    pub memories: usize,
    /// When one of them last changed.
    pub active: Option<Time>,
}

impl Agents<'_> {
    /// Every agent, by name.
    pub fn all(&self, access: &Access) -> Result<Vec<Agent>> {
        self.0.rows(
            &format!("SELECT name, max(role), sum(current), max(updated) FROM (
                 SELECT name, role, 0 AS current, NULL AS updated FROM agents
                 UNION ALL SELECT agent, NULL, state = 'current', updated FROM {} WHERE agent IS NOT NULL)
             GROUP BY name ORDER BY name", access.records("", "memories")),
            [],
            |row| {
                let (name, role, memories, active) = row.try_into()?;
                Ok(Agent { name, role, memories, active })
            },
        )
    }

    /// Makes an agent known, and sets its role if one is given.
    pub fn register(&self, name: &Admitted<String>, role: Option<&Admitted<String>>) -> Result<()> {
        let sql = "INSERT INTO agents VALUES (?1, ?2) ON CONFLICT DO UPDATE SET role = coalesce(?2, role)";
        self.0.execute(sql, (name.as_str(), role.map(|role| role.as_str()))).map(drop)
    }

    /// Takes back a registration.
    pub fn unregister(&self, name: &str) -> Result<()> {
        self.0.execute("DELETE FROM agents WHERE name = ?", [name]).map(drop)
    }

    /// The memories that bear an agent's name, in whatever state.
    pub fn memories(&self, name: &str, access: &Access) -> Result<Vec<MemoryId>> {
        let table = access.records("", "memories");
        self.0.column(&format!("SELECT id FROM {table} WHERE agent = ? ORDER BY num"), [name])
    }
}
