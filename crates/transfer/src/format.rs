//! The lines of an export. Each is an object with one field, which names what the line is.

use std::ops::ControlFlow;
use std::path::Path;

use keepwell_model::{Fidelity, ProjectId, SessionId, Time, Transcript, Version};
use serde::{Deserialize, Serialize};

use crate::peers::json_lines;

/// The format that this release writes, and the newest that it reads.
pub(crate) const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Line {
    /// The first line.
    Keepwell {
        format: u32,
        exported: Time,
    },
    /// A project. One that was merged comes after the one that it was merged into.
    Project {
        id: ProjectId,
        name: String,
        merged_into: Option<ProjectId>,
    },
    Agent {
        name: String,
        role: Option<String>,
    },
    /// The id of something that was purged.
    Tombstone(String),
    Revision(Box<Version>),
    /// A kept source. Its text follows.
    Source(Source),
    /// A stretch of the source above.
    Text(String),
    /// The last line, without which the file was cut short.
    End {},
}

/// One copy of one strand of a session. Turns and usage are not exported, but read again from this.
#[derive(Serialize, Deserialize)]
pub(crate) struct Source {
    pub(crate) session: SessionId,
    pub(crate) project: Option<ProjectId>,
    pub(crate) strand: String,
    pub(crate) fidelity: Fidelity,
    pub(crate) format: String,
    pub(crate) path: String,
    pub(crate) seed: String,
    pub(crate) bytes: u64,
    #[serde(with = "as_text")]
    pub(crate) hash: u64,
    pub(crate) lines: u64,
    pub(crate) aside: bool,
    /// How many lines of text follow.
    pub(crate) parts: usize,
}

impl Source {
    /// What it says, given its text, as far as this release can read it.
    pub(crate) fn read(&self, parts: &[String]) -> Transcript {
        let mut transcript = Transcript::default();
        if let Some(Ok(mut reader)) =
            keepwell_editors::format(&self.format).map(|it| it.reader(&self.seed))
        {
            parts.iter().for_each(|part| reader.parse(part, &mut transcript));
        }
        transcript
    }
}

/// A number too large for the JSON tools that an export may be filtered with.
mod as_text {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub(super) fn serialize<S: Serializer>(number: &u64, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(number)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
        String::deserialize(from)?.parse().map_err(de::Error::custom)
    }
}

/// Whether a file opens as an export does, or as one does that has lost its first line.
pub fn is_export(path: &Path) -> bool {
    let mut tries = 0..5;
    let verdict = json_lines(path, |line| match line {
        Ok(Line::Keepwell { .. } | Line::Revision(_) | Line::Project { .. }) => {
            ControlFlow::Break(true)
        }
        _ if tries.next().is_none() => ControlFlow::Break(false),
        _ => ControlFlow::Continue(()),
    });
    matches!(verdict, Ok(ControlFlow::Break(true)))
}
