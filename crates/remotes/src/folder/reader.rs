//! Reading keys and rows out of segments. Callers ask a page at a time, so what was decoded is kept.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::directory::Directory;
use super::pack::Stored;
use super::query::Query;
use super::segment::{Change, Encoded, Key, Lines, Segment, Stamp};
use crate::{Result, Row, Table};

/// About how much is kept of sessions. Records are few, and any page may want any of them.
const MAX_CACHED_BYTES: usize = 64 << 20;

/// About what a key takes in memory.
const KEY_BYTES: usize = 250;

/// Where a row is.
pub(super) struct Found {
    pub(super) table: Table,
    pub(super) stored: Stored,
    keys: Arc<[Key]>,
    at: usize,
}

impl Found {
    pub(super) fn key(&self) -> &Key {
        &self.keys[self.at]
    }

    /// How many rows of its table its segment has.
    pub(super) fn among(&self) -> usize {
        self.keys.len()
    }

    fn version(&self) -> Stamp {
        self.key().version.unwrap_or(self.stored.version)
    }
}

/// One table of one segment.
type PartId = ((Stamp, usize), Table);

#[derive(Default)]
struct Cache {
    keys: HashMap<PartId, Arc<[Key]>>,
    rows: HashMap<PartId, Lines>,
    bytes: usize,
}

pub(super) struct Reader {
    pub(super) directory: Directory,
    of_records: Cache,
    of_sessions: Cache,
}

impl Reader {
    pub(super) fn new(directory: Directory) -> Self {
        Self { directory, of_records: Cache::default(), of_sessions: Cache::default() }
    }

    /// Every version of the rows of a table whose ids are `wanted`, in order, removals included.
    pub(super) fn versions(
        &mut self,
        segments: &[Stored],
        table: Table,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for stored in segments.iter().filter(|stored| stored.has(table)) {
            let keys = self.keys(stored, table)?;
            let places = (0..keys.len()).filter(|at| wanted(&keys[*at].id));
            let place = |at| Found { table, stored: stored.clone(), keys: keys.clone(), at };
            found.extend(places.map(place));
        }
        Ok(found)
    }

    /// Only the latest version of each.
    pub(super) fn latest(
        &mut self,
        segments: &[Stored],
        table: Table,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Found>> {
        let mut found = self.versions(segments, table, wanted)?;
        let mut places = latest_places(&found).into_iter().enumerate();
        found.retain(|_| places.next().is_some_and(|(at, latest)| at == latest));
        Ok(found)
    }

    pub(super) fn passes(&mut self, found: &Found, query: &Query<'_>) -> Result<bool> {
        Ok(query.passes_key(found.key(), found.stored.session.as_deref())
            && (!query.needs_rows() || query.passes_row(&self.row(found)?)))
    }

    pub(super) fn row(&mut self, found: &Found) -> Result<Row> {
        let Found { table, stored, at, .. } = found;
        let (cache, directory) = self.cache(stored);
        let unreadable = |cause| directory.unreadable(&stored.pack, cause);
        let id = (stored.id(), *table);
        if !cache.rows.contains_key(&id) {
            let read = |range: Range<usize>| directory.read(stored, range);
            let lines = stored.decode_rows(*table, read).map_err(unreadable)?;
            cache.make_room(lines.bytes(), stored);
            cache.rows.insert(id, lines);
        }
        cache.rows[&id].row(*at, found.key()).map_err(unreadable)
    }

    /// A row or a removal, to be written again as of when it first was.
    pub(super) fn change(&mut self, found: &Found) -> Result<Change> {
        let version = found.stored.session.is_none().then(|| found.version());
        let row = found.key().hash.map(|_| self.row(found)).transpose()?;
        Ok(Change { table: found.table, key: Key { version, ..found.key().clone() }, row })
    }

    /// A segment as it is, to be written again.
    pub(super) fn copy(&self, stored: &Stored) -> Result<Encoded> {
        let data = self.directory.read(stored, 0..stored.data_len());
        Ok(Encoded {
            segment: Segment::clone(stored),
            keys: stored.keys().into(),
            data: data.map_err(|cause| self.directory.unreadable(&stored.pack, cause))?,
        })
    }

    fn keys(&mut self, stored: &Stored, table: Table) -> Result<Arc<[Key]>> {
        let (cache, directory) = self.cache(stored);
        if let Some(keys) = cache.keys.get(&(stored.id(), table)) {
            return Ok(keys.clone());
        }
        let unreadable = |cause: io::Error| directory.unreadable(&stored.pack, cause);
        let keys =
            Arc::<[Key]>::from(stored.decode_keys(table, stored.keys()).map_err(unreadable)?);
        cache.make_room(keys.len() * KEY_BYTES, stored);
        cache.keys.insert((stored.id(), table), keys.clone());
        Ok(keys)
    }

    fn cache(&mut self, stored: &Stored) -> (&mut Cache, &Directory) {
        let is_session = stored.session.is_some();
        (if is_session { &mut self.of_sessions } else { &mut self.of_records }, &self.directory)
    }
}

impl Cache {
    /// What is kept of `stored` itself stays, or a large one would be decoded for every page.
    fn make_room(&mut self, bytes: usize, stored: &Stored) {
        self.bytes += bytes;
        if stored.session.is_some() && self.bytes > MAX_CACHED_BYTES {
            self.keys.retain(|(id, _), _| *id == stored.id());
            self.rows.retain(|(id, _), _| *id == stored.id());
            self.bytes = 0;
        }
    }
}

/// For each version of a row, the place among `versions` of the latest.
pub(super) fn latest_places(versions: &[Found]) -> Vec<usize> {
    let mut latest = HashMap::with_capacity(versions.len());
    for (at, found) in versions.iter().enumerate() {
        let known: &mut (Stamp, usize) = latest.entry(&*found.key().id).or_default();
        *known = (found.version(), at).max(*known);
    }
    versions.iter().map(|found| latest[&*found.key().id].1).collect()
}
