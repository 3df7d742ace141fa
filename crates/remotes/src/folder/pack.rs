//! A pack: what one file holds. It is written once, and never changed.
//!
//! ```text
//! index: schema version, two lengths, the contents as compressed JSON, each segment's keys
//! then:  each segment's data
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::segment::{Encoded, Segment, Stamp, compress, decompress};
use crate::{Error, SCHEMA_VERSION};

/// What must not stay in the folder, whenever and wherever it turns up again.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Erased {
    /// For a session, every segment that was born before this.
    pub(super) sessions: BTreeMap<String, Stamp>,
    /// Packs, by name, so that a copy is known even if it is cut short.
    pub(super) packs: BTreeSet<String>,
}

impl Erased {
    /// Takes in `other`, and says whether any of that was new.
    pub(super) fn add(&mut self, other: &Self) -> bool {
        let mut is_new = !other.packs.is_subset(&self.packs);
        self.packs.extend(other.packs.iter().cloned());
        for (session, before) in &other.sessions {
            let known = self.sessions.entry(session.clone()).or_default();
            is_new |= *known < *before;
            *known = Stamp::max(*known, *before);
        }
        is_new
    }

    pub(super) fn covers(&self, segment: &Segment) -> bool {
        let before = segment.session.as_ref().and_then(|session| self.sessions.get(session));
        before.is_some_and(|before| segment.born < *before)
    }
}

/// All that is known of a pack without reading its rows.
pub(super) struct Index {
    pub(super) stamp: Stamp,
    pub(super) erased: Erased,
    /// Each with where its keys begin in `bytes`, and its data in the pack.
    segments: Vec<(Segment, usize, usize)>,
    /// The index as the pack opens with it.
    pub(super) bytes: Vec<u8>,
}

impl Index {
    pub(super) fn new(stamp: Stamp, erased: &Erased, segments: &[Encoded]) -> io::Result<Self> {
        let listed = Vec::from_iter(segments.iter().map(|it| &it.segment));
        let contents = compress(&serde_json::to_vec(&(stamp, erased, listed))?, &[])?;
        let keys = Vec::from_iter(segments.iter().map(|it| &*it.keys)).concat();
        let header = [SCHEMA_VERSION.into(), contents.len() as u64, keys.len() as u64];
        let bytes = [header.map(u64::to_le_bytes).concat(), contents, keys].concat();
        Self::read(&mut &*bytes)
    }

    /// Reads no further than the index. For a later release's, the error wraps [`Error::Newer`].
    pub(super) fn read(from: &mut impl Read) -> io::Result<Self> {
        let mut header = [[0; 8]; 3];
        from.read_exact(header.as_flattened_mut())?;
        let [version, contents, keys] = header.map(u64::from_le_bytes);
        let version = u32::try_from(version).map_err(|_| io::ErrorKind::InvalidData)?;
        if version > SCHEMA_VERSION {
            return Err(io::Error::other(Error::Newer(version)));
        }
        let mut bytes = header.as_flattened().to_vec();
        let start = bytes.len();
        append_exactly(from, contents, &mut bytes)?;
        let (stamp, erased, listed): (_, _, Vec<Segment>) =
            serde_json::from_slice(&decompress(&bytes[start..], &[])?)?;
        let mut keys_at = bytes.len();
        append_exactly(from, keys, &mut bytes)?;

        let (mut data_at, mut segments) = (bytes.len(), Vec::new());
        for segment in listed {
            let (keys_len, data_len) = (segment.keys_len(), segment.data_len());
            segments.push((segment, keys_at, data_at));
            (keys_at, data_at) = (keys_at + keys_len, data_at + data_len);
        }
        if keys_at != bytes.len() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(Self { stamp, erased, segments, bytes })
    }
}

fn append_exactly(from: &mut impl Read, length: u64, to: &mut Vec<u8>) -> io::Result<()> {
    match from.by_ref().take(length).read_to_end(to)? as u64 == length {
        true => Ok(()),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// A pack of the folder.
pub(super) struct Pack {
    pub(super) name: String,
    /// Nothing while the carrier has put a placeholder in its place, or only a part.
    pub(super) file: Option<PathBuf>,
    pub(super) index: Index,
}

/// A segment in its pack.
#[derive(Clone)]
pub(super) struct Stored {
    pub(super) pack: Arc<Pack>,
    at: usize,
}

impl Stored {
    pub(super) fn all_in(pack: &Arc<Pack>) -> impl Iterator<Item = Self> {
        (0..pack.index.segments.len()).map(|at| Self { pack: pack.clone(), at })
    }

    /// What tells it from any other.
    pub(super) fn id(&self) -> (Stamp, usize) {
        (self.pack.index.stamp, self.at)
    }

    pub(super) fn is_here(&self) -> bool {
        self.pack.file.is_some()
    }

    pub(super) fn keys(&self) -> &[u8] {
        let (segment, start, _) = &self.pack.index.segments[self.at];
        &self.pack.index.bytes[*start..][..segment.keys_len()]
    }

    /// Where in the pack its data begins.
    pub(super) fn data_at(&self) -> usize {
        self.pack.index.segments[self.at].2
    }
}

impl Deref for Stored {
    type Target = Segment;

    fn deref(&self) -> &Segment {
        &self.pack.index.segments[self.at].0
    }
}
