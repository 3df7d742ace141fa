//! Compression, and the other work on a turn that can be done before the store is locked.

use std::cell::RefCell;

use keepwell_model::{Message, Role, Touch};
use zstd::bulk::{Compressor, Decompressor};

use crate::{Error, Result};

/// Below this many bytes, a frame of its own saves too little to hide text from `sqlite3` for.
const WORTH_PACKING: usize = 400;

/// Text as one zstd frame.
#[derive(Debug)]
pub struct Packed(pub(crate) Vec<u8>);

/// A turn that is ready to be written.
#[derive(Debug)]
pub struct Prepared {
    pub(crate) message: Message,
    pub(crate) digest: i64,
    pub(crate) packed: Option<Packed>,
    pub(crate) touches: Vec<Touch>,
}

/// Compresses text, reusing its buffers. Each thread that writes has its own.
#[derive(Default)]
pub struct Packer(Compressor<'static>);

impl Packer {
    /// Compresses `text`.
    pub fn pack(&mut self, text: &str) -> Result<Packed> {
        self.0.compress(text.as_bytes()).map(Packed).map_err(Error::damaged)
    }

    /// Readies a turn. What people and models wrote stays plain; the rest is packed if it is long.
    pub fn prepare(&mut self, message: Message) -> Result<Prepared> {
        let bulk = matches!(message.role, Role::ToolResult | Role::Injected);
        let packed =
            (bulk && message.text.len() >= WORTH_PACKING).then(|| self.pack(&message.text));
        Ok(Prepared {
            digest: message.digest(),
            packed: packed.transpose()?,
            touches: message.touches(),
            message,
        })
    }
}

/// The text in a frame.
pub(crate) fn unpack(frame: &[u8]) -> Result<String> {
    thread_local! {
        // Making a context costs more than unpacking a typical turn.
        static CONTEXT: RefCell<Decompressor<'static>> = RefCell::default();
    }
    let size = zstd::zstd_safe::get_frame_content_size(frame).ok().flatten();
    let size = size
        .and_then(|size| u32::try_from(size).ok())
        .ok_or_else(|| Error::damaged("a frame has no size"))?;
    let bytes = CONTEXT.with_borrow_mut(|context| context.decompress(frame, size as usize));
    String::from_utf8(bytes.map_err(Error::damaged)?).map_err(Error::damaged)
}
