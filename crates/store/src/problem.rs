//! What could not be read of an editor's or another tool's files.

use std::cmp::Reverse;
use std::path::Path;

use keepwell_model::{Skip, SkipKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something in an editor's files that was passed over, and how often.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// The editor.
    pub editor: String,
    /// The file or folder.
    pub path: String,
    /// What sort of problem it is.
    pub kind: SkipKind,
    /// The unknown type, or what was wrong.
    pub detail: String,
    /// How many records it concerns.
    pub count: u64,
    /// The line of the first.
    pub line: Option<u64>,
}

impl Problem {
    /// The problem of one skipped record.
    pub fn of(editor: &str, path: &Path, skip: &Skip) -> Self {
        Self {
            editor: editor.into(),
            path: path.to_string_lossy().into_owned(),
            kind: skip.kind,
            detail: skip.detail.clone(),
            count: 1,
            line: skip.line,
        }
    }

    /// Problems with equal ones counted together, those that concern whole files first.
    pub fn merged(mut problems: Vec<Self>) -> Vec<Self> {
        problems.sort_by_cached_key(|it| {
            (Reverse(it.kind), it.path.clone(), it.detail.clone(), it.line)
        });
        problems.dedup_by(|later, first| {
            let same = (&later.path, later.kind, &later.detail)
                == (&first.path, first.kind, &first.detail);
            first.count += if same { later.count } else { 0 };
            same
        });
        problems
    }
}
