//! Sources: the files of an editor, and the way their sessions are handed over.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use encoding_rs_io::DecodeReaderBytesBuilder;
use keepwell_model::{Fidelity, SkipKind};
use xxhash_rust::xxh3::Xxh3;

use crate::parser::Parser;
use crate::{Machine, Reader, Result};

/// A number that changes when the thing it stands for does.
pub type Stamp = u64;

/// One strand of a session, and the reader for its text.
///
/// Most sessions have one strand. Copies of a strand, such as a file that was moved or rewritten,
/// are lined up against each other, whereas the turns of different strands add up.
pub struct Part {
    /// The editor's own id of the session.
    pub native: String,
    /// The strand's name; empty for the main one.
    pub strand: String,
    /// The reader, before it has read anything.
    pub reader: Reader,
}

impl Part {
    /// The main strand of the session `native`.
    pub(crate) fn main(native: impl Into<String>, parser: impl Parser) -> Self {
        Self::strand(native, "", parser)
    }

    /// A further strand of the session `native`.
    pub(crate) fn strand(
        native: impl Into<String>,
        name: impl Into<String>,
        parser: impl Parser,
    ) -> Self {
        Self { native: native.into(), strand: name.into(), reader: Reader::new(parser) }
    }
}

/// Takes the sessions of a source.
///
/// A session that cannot be read is the sink's to count. Its methods fail only when the whole
/// source should stop.
pub trait Sink {
    /// Takes a JSON Lines file that grows at its end, and reads on from where it last stopped.
    fn log(&mut self, path: &Path, part: Part) -> Result<()>;

    /// Takes a session that is read whole whenever it changes.
    ///
    /// A source of many sessions gives each a `stamp`; `text` is not called while that stands still.
    fn snapshot(
        &mut self,
        part: Part,
        stamp: Option<Stamp>,
        text: &mut dyn FnMut() -> Result<String>,
    ) -> Result<()>;

    /// Counts something in the source that belongs to no session and could not be read.
    fn skip(&mut self, kind: SkipKind, detail: &str);
}

type Read = dyn Fn(&Path, &Machine, &mut dyn Sink) -> Result<()> + Send + Sync;

/// A file, or a few that belong together, holding any number of sessions.
pub struct Source {
    path: PathBuf,
    beside: Vec<PathBuf>,
    fidelity: Fidelity,
    read: Box<Read>,
}

impl Source {
    /// The file at `path`, which `read` is given whenever it has changed.
    pub(crate) fn new(
        path: PathBuf,
        read: impl Fn(&Path, &Machine, &mut dyn Sink) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { path, beside: Vec::new(), fidelity: Fidelity::Full, read: Box::new(read) }
    }

    /// This source, read again also when one of `paths` changes, appears or goes.
    pub(crate) fn watching(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        self.beside.extend(paths);
        self
    }

    /// This source, as one that gives way to fuller copies of its sessions.
    pub(crate) fn holding(self, fidelity: Fidelity) -> Self {
        Self { fidelity, ..self }
    }

    /// Its main file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// All its files.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        std::iter::once(&self.path).chain(&self.beside).map(PathBuf::as_path)
    }

    /// How much of its sessions it holds.
    pub fn fidelity(&self) -> Fidelity {
        self.fidelity
    }

    /// A stamp of its files' sizes and times, and their total size.
    pub fn measure(&self) -> (Stamp, u64) {
        let (mut stamp, mut bytes) = (Xxh3::new(), 0);
        for file in self.paths().filter_map(|path| fs::metadata(path).ok()) {
            let changed =
                file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            stamp.update(&changed.unwrap_or_default().as_nanos().to_le_bytes());
            stamp.update(&file.len().to_le_bytes());
            bytes += file.len();
        }
        (stamp.digest(), bytes)
    }

    /// Hands its sessions to `sink`.
    pub fn read(&self, machine: &Machine, sink: &mut dyn Sink) -> Result<()> {
        (self.read)(&self.path, machine, sink)
    }
}

/// Opens a log as UTF-8 without a byte-order mark, unpacking it if its name ends in `.zst`.
pub fn open_log(path: &Path) -> io::Result<Box<dyn BufRead + Send>> {
    const BUFFER: usize = 128 * 1024;
    let mut bytes: Box<dyn io::Read + Send> = Box::new(File::open(path)?);
    if path.extension().is_some_and(|extension| extension == "zst") {
        bytes = Box::new(zstd::Decoder::new(bytes)?);
    }
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(Box::new(BufReader::with_capacity(BUFFER, text)))
}
