//! Why a memory may no longer be true.

use schemars::JsonSchema;
use serde::Serialize;

use crate::text::one_line;
use crate::{Memory, MemoryId, named_enum};

/// Enough of a memory to know it by.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Brief {
    /// Its id.
    pub id: MemoryId,
    /// What it says.
    pub text: String,
}

impl From<&Memory> for Brief {
    fn from(memory: &Memory) -> Self {
        Self { id: memory.id, text: memory.note.text.clone() }
    }
}

impl Brief {
    /// Its short id and the start of its text, on one line.
    pub fn line(&self) -> String {
        format!("{} \"{}\"", self.id.short(), one_line(&self.text, 120))
    }
}

/// Why a memory may no longer be true.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Cautions {
    /// Newer memories that seem to contradict it.
    pub contradicted_by: Vec<Brief>,
    /// Older memories that it seems to contradict.
    pub contradicts: Vec<Brief>,
    /// Its files that are no longer what it saw.
    pub stale: Vec<StaleFile>,
    /// Whether it was changed in two places at once.
    pub concurrent: bool,
    /// Whether it is replaced, forgotten or expired.
    pub history: bool,
}

impl Cautions {
    /// Whether there is no reason for doubt.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Each reason, in a few words. They hold stored text, and are no safer than it is.
    pub fn lines(&self) -> Vec<String> {
        let stale = |StaleFile { file, change }: &StaleFile| match change {
            FileChange::Deleted => format!("may be stale: {file} has been deleted"),
            FileChange::Changed => format!("may be stale: {file} has changed much"),
        };
        (self.history.then(|| "no longer current".to_owned()).into_iter())
            .chain(
                self.contradicted_by
                    .iter()
                    .map(|it| format!("may be outdated by {}", it.id.short())),
            )
            .chain(
                self.contradicts
                    .iter()
                    .map(|it| format!("conflicts with the older {}", it.id.short())),
            )
            .chain(self.stale.iter().map(stale))
            .chain(
                self.concurrent
                    .then(|| "was changed in two places at once, or by a teammate".to_owned()),
            )
            .collect()
    }
}

named_enum! {
    /// What has become of a file.
    pub enum FileChange as "change" {
        /// It is no longer there.
        Deleted = "deleted",
        /// Most of its lines have gone.
        Changed = "changed",
    }
}

/// A file that is no longer what a memory saw.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct StaleFile {
    /// The file, from the top of the project.
    pub file: String,
    /// What has become of it.
    pub change: FileChange,
}
