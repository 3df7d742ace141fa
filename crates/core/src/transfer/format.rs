//! The lines of an export. Each is an object with one field, which names what the line is.

use keepwell_model::{Fidelity, ProjectId, SessionId, Time, Version};
use serde::{Deserialize, Serialize};

/// The format that this release writes, and the newest that it reads.
pub(super) const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Line {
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
pub(super) struct Source {
    pub(super) session: SessionId,
    pub(super) project: Option<ProjectId>,
    pub(super) strand: String,
    pub(super) fidelity: Fidelity,
    pub(super) format: String,
    pub(super) path: String,
    pub(super) seed: String,
    pub(super) bytes: u64,
    #[serde(with = "as_text")]
    pub(super) hash: u64,
    pub(super) lines: u64,
    pub(super) aside: bool,
    /// How many lines of text follow.
    pub(super) parts: usize,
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
