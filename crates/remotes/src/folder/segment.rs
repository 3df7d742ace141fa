//! A segment: rows that were written together, of one session or of none.
//!
//! Each table's rows are lines of JSON in one zstd frame, with their keys in another, so that
//! listing reads no row. A session's kept source comes compressed, and is stored as it is. Its turns
//! say again what that says, so they are compressed against it, and take almost no room.

use std::io::{self, Read};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use zstd::zstd_safe::{self, CParameter};

use crate::{Entry, Row, Table, Type, Value};

/// The author of every row.
pub(super) const OWNER: &str = "owner";

/// How many columns a row opens with that its key has too: `author` to `reader`.
const KEY_COLUMNS: usize = 6;

/// The most source that turns are compressed against. This is part of the format.
const MAX_PRIMER_BYTES: usize = 64 << 20;

/// When something was written: one more than the highest count that its writer had seen, then a
/// random number. No clock or machine takes part, so a copied home cannot repeat one.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub(super) struct Stamp(u64, u64);

impl Stamp {
    pub(super) fn next(self) -> Self {
        Self(self.0 + 1, uuid::Uuid::new_v4().as_u64_pair().1)
    }

    /// How many writes lie between an `earlier` stamp and this one.
    pub(super) fn writes_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// What is known of a row without reading it. It holds none of anyone's words.
#[derive(Debug, Clone, Default, Deserialize)]
pub(super) struct Key {
    pub(super) id: String,
    pub(super) bucket: i64,
    /// Nothing if the row was removed.
    pub(super) hash: Option<i64>,
    pub(super) person: String,
    pub(super) reader: String,
    pub(super) record: Option<String>,
    /// When the row was written, if that was before its segment.
    pub(super) version: Option<Stamp>,
}

impl Key {
    pub(super) fn entry(&self) -> Entry {
        let hash = self.hash.unwrap_or_default();
        Entry { author: OWNER.into(), id: self.id.clone(), bucket: self.bucket, hash }
    }
}

/// As a list, which is read in half the time of a map.
impl Serialize for Key {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self { id, bucket, hash, person, reader, record, version } = self;
        (id, bucket, hash, person, reader, record, version).serialize(to)
    }
}

/// A row to store, or the note that one is removed.
pub(super) struct Change {
    pub(super) table: Table,
    pub(super) key: Key,
    pub(super) row: Option<Row>,
}

impl Change {
    pub(super) fn put(table: Table, row: Row) -> Self {
        let text = |column| row.get(table, column).as_str().map(String::from);
        let Entry { id, bucket, hash, .. } = row.entry();
        let key = Key {
            id,
            bucket,
            hash: Some(hash),
            person: text("person").unwrap_or_default(),
            reader: text("reader").unwrap_or_default(),
            record: text("record"),
            version: None,
        };
        Self { table, key, row: Some(row) }
    }

    pub(super) fn removal(table: Table, id: String) -> Self {
        Self { table, key: Key { id, ..Key::default() }, row: None }
    }
}

/// What a pack's index says of a segment.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Segment {
    pub(super) session: Option<String>,
    pub(super) version: Stamp,
    /// The version of the session that it adds to. Without one, it is all of the session.
    pub(super) since: Option<Stamp>,
    /// The version that began this line of versions.
    pub(super) born: Stamp,
    /// How many bytes of blobs its data opens with.
    blobs: usize,
    parts: Vec<Part>,
}

/// Where one table's frames lie, in a segment's keys and in its data.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Part {
    table: Table,
    keys: Range<usize>,
    rows: Range<usize>,
}

/// A segment with its bytes, which can be copied from pack to pack as they are.
pub(super) struct Encoded {
    pub(super) segment: Segment,
    pub(super) keys: Vec<u8>,
    pub(super) data: Vec<u8>,
}

impl Segment {
    /// One that stands alone.
    pub(super) fn whole(session: Option<String>, version: Stamp) -> Self {
        Self { session, version, born: version, ..Self::default() }
    }

    /// One that adds to this one.
    pub(super) fn followed_by(&self, version: Stamp) -> Self {
        Self { version, since: Some(self.version), ..self.folded() }
    }

    /// One that stands for this one and all that it adds to.
    pub(super) fn folded(&self) -> Self {
        Self { born: self.born, ..Self::whole(self.session.clone(), self.version) }
    }

    pub(super) fn has(&self, table: Table) -> bool {
        self.part(table).is_some()
    }

    pub(super) fn keys_len(&self) -> usize {
        self.parts.last().map_or(0, |part| part.keys.end)
    }

    pub(super) fn data_len(&self) -> usize {
        self.parts.last().map_or(0, |part| part.rows.end)
    }

    pub(super) fn bytes(&self) -> usize {
        self.keys_len() + self.data_len()
    }

    pub(super) fn table_bytes(&self, table: Table) -> usize {
        self.part(table).map_or(0, |part| part.keys.len() + part.rows.len())
    }

    pub(super) fn encode(mut self, mut changes: Vec<Change>) -> io::Result<Encoded> {
        changes.sort_by_key(|change| change.table);
        let (mut keys, mut data, mut tables) = (Vec::new(), Vec::new(), Vec::new());
        for run in changes.chunk_by_mut(|a, b| a.table == b.table) {
            let mut lines = Vec::new();
            for change in run.iter_mut() {
                write_line(change.row.take(), &mut lines, &mut data)?;
            }
            let listed = serde_json::to_vec(&Vec::from_iter(run.iter().map(|it| &it.key)))?;
            tables.push((run[0].table, append(&mut keys, &compress(&listed, &[])?), lines));
        }
        self.blobs = data.len();
        for (table, keys, lines) in tables {
            let frame = compress(&lines, &primer(table, &data[..self.blobs]))?;
            self.parts.push(Part { table, keys, rows: append(&mut data, &frame) });
        }
        Ok(Encoded { segment: self, keys, data })
    }

    /// The keys of one table, out of all its `keys`.
    pub(super) fn decode_keys(&self, table: Table, keys: &[u8]) -> io::Result<Vec<Key>> {
        let Some(part) = self.part(table) else { return Ok(Vec::new()) };
        let frame = keys.get(part.keys.clone()).ok_or(io::ErrorKind::InvalidData)?;
        Ok(serde_json::from_slice(&decompress(frame, &[])?)?)
    }

    /// The rows of one table. `read` gives a stretch of its data.
    pub(super) fn decode_rows(
        &self,
        table: Table,
        read: impl Fn(Range<usize>) -> io::Result<Vec<u8>>,
    ) -> io::Result<Lines> {
        let part = self.part(table).ok_or(io::ErrorKind::InvalidData)?;
        let wants_blobs = self.blobs > 0 && (table == Table::Messages || has_blob(table));
        let blobs = if wants_blobs { read(0..self.blobs)? } else { Vec::new() };
        let text = decompress(&read(part.rows.clone())?, &primer(table, &blobs))?;
        let text = String::from_utf8(text).map_err(|_| io::ErrorKind::InvalidData)?;
        let lines = text.lines().map(Box::from).collect();
        Ok(Lines { table, lines, blobs: if has_blob(table) { blobs } else { Vec::new() } })
    }

    fn part(&self, table: Table) -> Option<&Part> {
        self.parts.iter().find(|part| part.table == table)
    }
}

/// One table's rows in a segment, each of which is parsed only when it is wanted.
pub(super) struct Lines {
    table: Table,
    lines: Vec<Box<str>>,
    blobs: Vec<u8>,
}

impl Lines {
    pub(super) fn bytes(&self) -> usize {
        self.blobs.len() + self.lines.iter().map(|line| line.len()).sum::<usize>()
    }

    /// The row whose `key` is at this place among the table's.
    pub(super) fn row(&self, at: usize, key: &Key) -> io::Result<Row> {
        let line = self.lines.get(at).ok_or(io::ErrorKind::InvalidData)?;
        let (rest, blob): (Vec<Value>, Option<Range<usize>>) = serde_json::from_str(line)?;
        let text = |text: &str| Value::Text(text.into());
        let head: [Value; KEY_COLUMNS] = [
            text(OWNER),
            text(&key.id),
            key.bucket.into(),
            key.hash.into(),
            text(&key.person),
            text(&key.reader),
        ];
        let mut values = Vec::from_iter(head.into_iter().chain(rest));
        let mut columns = values.iter_mut().zip(self.table.columns());
        if let Some((blob, (value, _))) = blob.zip(columns.find(|(_, it)| it.kind == Type::Blob)) {
            *value = Value::Blob(self.blobs.get(blob).ok_or(io::ErrorKind::InvalidData)?.into());
        }
        Ok(Row(values))
    }
}

fn has_blob(table: Table) -> bool {
    table.columns().iter().any(|column| column.kind == Type::Blob)
}

/// Writes what a row's key lacks. Its blob, of which no table has two, goes to `blobs`.
fn write_line(row: Option<Row>, lines: &mut Vec<u8>, blobs: &mut Vec<u8>) -> io::Result<()> {
    let (mut values, mut blob) = (row.map(|row| row.0).unwrap_or_default(), None);
    for value in &mut values {
        match value {
            Value::Blob(bytes) => blob = Some(append(blobs, bytes)),
            Value::Vector(_) => {}
            _ => continue,
        }
        *value = Value::Null;
    }
    serde_json::to_writer(&mut *lines, &(values.get(KEY_COLUMNS..).unwrap_or_default(), blob))?;
    lines.push(b'\n');
    Ok(())
}

fn append(to: &mut Vec<u8>, bytes: &[u8]) -> Range<usize> {
    to.extend_from_slice(bytes);
    to.len() - bytes.len()..to.len()
}

/// What a table's rows are compressed against: for turns, the text of the whole frames in `blobs`.
fn primer(table: Table, mut blobs: &[u8]) -> Vec<u8> {
    let (magic, mut primer) = (zstd_safe::MAGICNUMBER.to_le_bytes(), Vec::new());
    while table == Table::Messages
        && let Some(start) = blobs.windows(magic.len()).position(|bytes| bytes == magic)
    {
        let text = |rest: &[u8]| {
            let frame = rest.get(..zstd_safe::find_frame_compressed_size(rest).ok()?)?;
            let size = usize::try_from(zstd_safe::get_frame_content_size(frame).ok()??).ok()?;
            let fits = size <= MAX_PRIMER_BYTES - primer.len();
            let text = if fits { zstd::bulk::decompress(frame, size).ok()? } else { Vec::new() };
            Some((frame.len(), text))
        };
        let (taken, text) = text(&blobs[start..]).unwrap_or((magic.len(), Vec::new()));
        primer.extend(text);
        blobs = &blobs[start + taken..];
    }
    primer
}

pub(super) fn compress(bytes: &[u8], primer: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(if primer.is_empty() { 3 } else { 1 })?;
    compressor.set_parameter(CParameter::ChecksumFlag(true))?;
    if primer.is_empty() {
        return compressor.compress(bytes);
    }
    compressor.set_parameter(CParameter::EnableLongDistanceMatching(true))?;
    compressor.set_parameter(CParameter::WindowLog((2 * MAX_PRIMER_BYTES).ilog2()))?;
    compressor.compress_with_prefix(bytes, primer)
}

pub(super) fn decompress(frame: &[u8], primer: &[u8]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    zstd::Decoder::with_ref_prefix(frame, primer)?
        .read_to_end(&mut bytes)
        .map_err(|why| io::Error::new(io::ErrorKind::InvalidData, why))?;
    Ok(bytes)
}
