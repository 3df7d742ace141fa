//! Reading a JSON Lines file in stretches of whole lines, in bounded memory.

use std::io;
use std::io::{BufRead, Read};
use std::path::Path;

use keepwell_editors::open_log;
use keepwell_model::{Skip, SkipKind, limits};
use keepwell_store::Position;
use serde::de::IgnoredAny;
use xxhash_rust::xxh3::Xxh3;

/// About how much is stored in one transaction: enough to compress well, and little enough that
/// other writers hardly wait.
const STRETCH_BYTES: usize = 1 << 20;

/// A line that reaches this length is measured before any more of it is loaded.
const LONG_LINE: u64 = 4 << 20;

type Text = Box<dyn BufRead + Send>;

/// Some whole lines of a log.
#[derive(Default)]
pub(super) struct Stretch {
    /// The lines. One that is past the limit is left empty.
    pub(super) text: Vec<u8>,
    /// Those that were past the limit, numbered from the start of the stretch.
    pub(super) oversized: Vec<Skip>,
}

/// A log, at the end of a line.
pub(super) struct Log<'a> {
    path: &'a Path,
    text: Text,
    hash: Xxh3,
    bytes: u64,
    lines: u64,
    /// A second reader that runs ahead to measure long lines, and how far it has got.
    scout: Option<(Text, u64)>,
    ended: bool,
}

impl<'a> Log<'a> {
    pub(super) fn open(path: &'a Path) -> io::Result<Self> {
        Ok(Self {
            path,
            text: open_log(path)?,
            hash: Xxh3::new(),
            bytes: 0,
            lines: 0,
            scout: None,
            ended: false,
        })
    }

    /// The log at `position`, if it still begins with the very bytes that were read to get there.
    pub(super) fn resume(path: &'a Path, position: &Position) -> io::Result<Option<Self>> {
        let mut log = Self { lines: position.lines, ..Self::open(path)? };
        log.pass(position.bytes)?;
        Ok((log.bytes == position.bytes && log.hash.digest() == position.hash).then_some(log))
    }

    /// The start of the log, ending at `position`.
    pub(super) fn up_to(path: &'a Path, position: &Position) -> io::Result<Self> {
        let log = Self::open(path)?;
        Ok(Self { text: Box::new(log.text.take(position.bytes)), ..log })
    }

    /// How many line ends have been passed.
    pub(super) fn lines(&self) -> u64 {
        self.lines
    }

    /// Where the log stands, for a parser in this state.
    pub(super) fn position(&self, state: String) -> Position {
        Position { bytes: self.bytes, hash: self.hash.digest(), lines: self.lines, state }
    }

    /// The next lines. A last line that is cut off is left for another time.
    pub(super) fn next(&mut self) -> io::Result<Option<Stretch>> {
        let (mut stretch, first) = (Stretch::default(), self.lines);
        while !self.ended && stretch.text.len() < STRETCH_BYTES {
            let (text, start) = (&mut stretch.text, self.bytes);
            let from = text.len();
            let read = self.text.by_ref().take(LONG_LINE).read_until(b'\n', text)? as u64;
            if read == LONG_LINE && !text.ends_with(b"\n") {
                let length = self.measure(start)?;
                if length > limits::RECORD_BYTES as u64 {
                    self.accept(&text[from..]);
                    self.pass(length - read)?;
                    text.truncate(from);
                    text.push(b'\n');
                    self.lines += 1;
                    let detail =
                        format!("a line of {length} bytes; the limit is {}", limits::RECORD_BYTES);
                    stretch.oversized.push(Skip {
                        kind: SkipKind::Oversized,
                        detail,
                        line: Some(self.lines - first),
                    });
                    continue;
                }
                text.reserve_exact(length.saturating_sub(read) as usize);
                self.text.by_ref().take(length.saturating_sub(read)).read_until(b'\n', text)?;
            }
            let line = &text[from..];
            self.ended = !line.ends_with(b"\n");
            if self.ended && !is_whole(line) {
                text.truncate(from);
            } else {
                self.lines += u64::from(!self.ended);
                self.accept(line);
            }
        }
        Ok((!stretch.text.is_empty()).then_some(stretch))
    }

    fn accept(&mut self, bytes: &[u8]) {
        self.hash.update(bytes);
        self.bytes += bytes.len() as u64;
    }

    /// Moves on by `count` bytes, or to the end, keeping nothing but their hash.
    fn pass(&mut self, count: u64) -> io::Result<()> {
        let mut rest = self.text.by_ref().take(count);
        loop {
            let bytes = rest.fill_buf()?;
            let length = bytes.len();
            if length == 0 {
                return Ok(());
            }
            self.hash.update(bytes);
            self.bytes += length as u64;
            rest.consume(length);
        }
    }

    /// The length of the line that begins at `start`.
    fn measure(&mut self, start: u64) -> io::Result<u64> {
        let (scout, reached) = match &mut self.scout {
            Some(scout) => scout,
            none => none.insert((open_log(self.path)?, 0)),
        };
        io::copy(&mut scout.take(start.saturating_sub(*reached)), &mut io::sink())?;
        let length = scout.skip_until(b'\n')? as u64;
        *reached = start + length;
        Ok(length)
    }
}

/// Whether a last line lacks nothing but its line feed, as after an edit by hand.
fn is_whole(line: &[u8]) -> bool {
    line.ends_with(b"\r")
        || line.trim_ascii_end().ends_with(b"}")
            && serde_json::from_slice::<IgnoredAny>(line).is_ok()
}
