//! Reading the records of a SQLite file page by page, trusting neither its header nor its trees.
//!
//! The layout is that of <https://sqlite.org/fileformat2.html>.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use rusqlite::types::ValueRef;

/// The size of every store's pages.
const PAGE_BYTES: usize = 16_384;

const LOG_HEADER_BYTES: u64 = 32;
const FRAME_HEADER_BYTES: u64 = 24;

/// A database file, as its write-ahead log amends it.
pub(super) struct Pages {
    file: File,
    log: Option<File>,
    /// Where the log has the last committed version of a page.
    logged: HashMap<u32, u64>,
    count: u32,
}

/// One entry of a table or an index.
pub(super) struct Cell {
    /// Its row number, if its tree is kept by those.
    pub(super) rowid: Option<i64>,
    payload: Vec<u8>,
}

impl Pages {
    pub(super) fn open(path: &Path) -> std::io::Result<Self> {
        let file = File::open(path)?;
        let count = file.metadata()?.len().div_ceil(PAGE_BYTES as u64) as u32;
        let log = File::open(path.with_extension("db-wal")).ok();
        let logged = log.as_ref().and_then(committed_frames).unwrap_or_default();
        Ok(Self { count: logged.keys().copied().fold(count, u32::max), file, log, logged })
    }

    /// The pages that may hold rows. The first has only the schema, and a free one is out of date.
    pub(super) fn in_use(&self) -> impl Iterator<Item = u32> {
        let free = self.free().unwrap_or_default();
        (2..=self.count).filter(move |page| !free.contains(page))
    }

    /// Those cells of a page that can be read.
    pub(super) fn cells(&self, number: u32) -> Vec<Cell> {
        let Some(page) = self.page(number) else { return Vec::new() };
        let (header, child, has_rowid) = match page[0] {
            0x00 | 0x05 => return Vec::new(),
            0x02 => (12, 4, false),
            0x0a => (8, 0, false),
            _ => (8, 0, true),
        };
        let pointers = page[header..].chunks_exact(2).take(unsigned(&page[3..5]) as usize);
        let starts = pointers.map(|pointer| unsigned(pointer) as usize + child);
        starts.filter_map(|start| self.cell(page.get(start..)?, has_rowid)).collect()
    }

    fn cell(&self, mut bytes: &[u8], has_rowid: bool) -> Option<Cell> {
        let size = usize::try_from(varint(&mut bytes)?).ok()?;
        let rowid = if has_rowid { Some(varint(&mut bytes)?) } else { None };
        let share = |parts| (PAGE_BYTES - 12) * parts / 255 - 23;
        let (min_local, max_local) =
            (share(32), if has_rowid { PAGE_BYTES - 35 } else { share(64) });
        if size <= max_local {
            return Some(Cell { rowid, payload: bytes.get(..size)?.to_vec() });
        }
        let local = min_local + (size - min_local) % (PAGE_BYTES - 4);
        let local = if local <= max_local { local } else { min_local };
        let mut payload = bytes.split_off(..local)?.to_vec();
        let (mut next, mut seen) = (unsigned(bytes.get(..4)?) as u32, HashSet::new());
        while payload.len() < size {
            let page = seen.insert(next).then(|| self.page(next))??;
            payload.extend_from_slice(&page[4..][..(size - payload.len()).min(PAGE_BYTES - 4)]);
            next = unsigned(&page[..4]) as u32;
        }
        Some(Cell { rowid, payload })
    }

    /// A page, with zeros for what the file was cut short of.
    fn page(&self, number: u32) -> Option<Vec<u8>> {
        let mut page = match (self.logged.get(&number), &self.log) {
            (Some(&at), Some(log)) => read_at(log, at, PAGE_BYTES),
            _ => read_at(
                &self.file,
                u64::from(number.checked_sub(1)?) * PAGE_BYTES as u64,
                PAGE_BYTES,
            ),
        }?;
        page.resize(PAGE_BYTES, 0);
        Some(page)
    }

    /// The free pages, if their list adds up.
    fn free(&self) -> Option<HashSet<u32>> {
        let (header, mut free) = (self.page(1)?, HashSet::new());
        let mut trunk = unsigned(&header[32..36]) as u32;
        while trunk != 0 && free.insert(trunk) {
            let page = self.page(trunk)?;
            let leaves = page[8..].chunks_exact(4).take(unsigned(&page[4..8]) as usize);
            free.extend(leaves.map(|leaf| unsigned(leaf) as u32));
            trunk = unsigned(&page[..4]) as u32;
        }
        (free.len() as u64 == unsigned(&header[36..40])).then_some(free)
    }
}

impl Cell {
    /// Its values, if it is a record.
    pub(super) fn values(&self) -> Option<Vec<ValueRef<'_>>> {
        let length = usize::try_from(varint(&mut &self.payload[..])?).ok()?;
        let (mut types, mut body) = self.payload.split_at_checked(length)?;
        varint(&mut types)?;
        let mut values = Vec::new();
        while !types.is_empty() {
            values.push(match usize::try_from(varint(&mut types)?).ok()? {
                0 => ValueRef::Null,
                kind @ 1..=6 => {
                    let size = [1, 2, 3, 4, 6, 8][kind - 1];
                    let shift = 64 - 8 * size;
                    let raised = unsigned(body.split_off(..size)?) << shift;
                    ValueRef::Integer(raised.cast_signed() >> shift)
                }
                7 => ValueRef::Real(f64::from_bits(unsigned(body.split_off(..8)?))),
                8 => ValueRef::Integer(0),
                9 => ValueRef::Integer(1),
                10 | 11 => return None,
                kind if kind % 2 == 0 => ValueRef::Blob(body.split_off(..(kind - 12) / 2)?),
                kind => ValueRef::Text(body.split_off(..(kind - 13) / 2)?),
            });
        }
        Some(values)
    }
}

/// Where a log has each page, as of its last commit.
fn committed_frames(log: &File) -> Option<HashMap<u32, u64>> {
    let salt = read_at(log, 16, 8)?;
    let (mut committed, mut pending, mut at) = (HashMap::new(), Vec::new(), LOG_HEADER_BYTES);
    // Frames with another salt are left over from before the log was last emptied.
    while let Some(frame) = read_at(log, at, 16).filter(|it| it.get(8..) == Some(&salt[..])) {
        pending.push((unsigned(&frame[..4]) as u32, at + FRAME_HEADER_BYTES));
        if unsigned(&frame[4..8]) != 0 {
            committed.extend(pending.drain(..));
        }
        at += FRAME_HEADER_BYTES + PAGE_BYTES as u64;
    }
    // No file is this many pages longer than its log could have made it.
    committed.retain(|page, _| *page < 1 << 24);
    Some(committed)
}

/// Up to `length` bytes; nothing at the end of the file, or where the disk cannot give them.
fn read_at(mut file: &File, at: u64, length: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length);
    file.seek(SeekFrom::Start(at)).ok()?;
    file.take(length as u64).read_to_end(&mut bytes).ok()?;
    (!bytes.is_empty()).then_some(bytes)
}

fn unsigned(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

fn varint(bytes: &mut &[u8]) -> Option<i64> {
    let mut number = 0_u64;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        number = number << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(number.cast_signed());
        }
    }
    Some((number << 8 | u64::from(*bytes.split_off_first()?)).cast_signed())
}
