//! The graph: the things that memories are about, and typed relations among things and memories.
//!
//! An entity is referred to by name, so two machines that each make one have made the same.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json::is_default;
use crate::{Audience, Key, MemoryId, Name, ProjectId};

/// A thing that memories are about, such as a service, a person or a library.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entity {
    /// What it is called.
    pub name: Name,
    /// What sort of thing it is, in any words.
    #[serde(default)]
    pub kind: Option<String>,
    /// What it is.
    #[serde(default)]
    pub description: Option<String>,
    /// Its project, unless it is global.
    #[serde(default)]
    pub project: Option<ProjectId>,
    /// Who gets it.
    #[serde(default)]
    pub audience: Audience,
}

/// One end of a relation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Node {
    /// A memory or a task.
    Memory(MemoryId),
    /// The entity of this name.
    Entity(Name),
}

impl Node {
    /// Text that is equal for equal nodes.
    pub fn address(&self) -> String {
        match self {
            Self::Memory(id) => id.to_string(),
            Self::Entity(name) => format!("entity:{}", name.key()),
        }
    }
}

/// An arrow, to be read as a sentence: `from` `label` `to`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Relation {
    /// Where it starts.
    pub from: Node,
    /// What it says, such as `depends-on`.
    pub label: Key,
    /// Where it ends.
    pub to: Node,
    /// Whether a rule proposed it, rather than someone stating it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub automatic: bool,
    /// Its project, unless it is global.
    #[serde(default)]
    pub project: Option<ProjectId>,
    /// Who gets it.
    #[serde(default)]
    pub audience: Audience,
}

/// The labels that Keepwell itself gives and acts on. Each runs from the newer memory to the older.
impl Relation {
    /// An unconfirmed conflict.
    pub fn contradicts() -> Key {
        Key::known("contradicts")
    }

    /// A memory that takes the place of a wider one, only where it applies itself.
    pub fn overrides() -> Key {
        Key::known("overrides")
    }

    /// Two memories that are likely to say the same.
    pub fn duplicates() -> Key {
        Key::known("duplicates")
    }

    /// Two memories on one subject.
    pub fn related() -> Key {
        Key::known("related")
    }

    /// From a memory to the entity that it names. This one is shown, but not stored.
    pub fn about() -> Key {
        Key::known("about")
    }
}
