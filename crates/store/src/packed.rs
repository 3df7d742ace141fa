//! Compression, and the other work on a turn that can be done before the store is locked.
//!
//! Half of a source is the text of its turns, which the store has anyway. So a stretch of a source
//! is compressed as what follows a [`primer`] of those turns, and takes half the room.

use std::cell::RefCell;

use keepwell_model::{Message, Role, Touch};
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe;
use zstd::zstd_safe::{CCtx, CParameter, DCtx};

use crate::{Error, Result};

/// What stands in the place of a tool's input and output where they are of an excluded project.
pub const EXCLUDED: &str = "[excluded by keepwell]";

/// What stands in the place of a turn that is damaged, or was lost.
pub const DAMAGED: &str = "[damaged; run `keepwell doctor`]";

/// The digest of a turn that stands for a lost one.
pub(crate) const LOST: i64 = 0;

/// Below this many bytes, a frame of its own saves too little to hide text from `sqlite3` for.
const WORTH_PACKING: usize = 400;

/// Text as one zstd frame.
#[derive(Debug)]
pub(crate) struct Packed(pub(crate) Vec<u8>);

/// A stretch of a source, ready to be written.
#[derive(Debug)]
pub(crate) struct Chunk {
    pub(crate) frame: Vec<u8>,
    /// Whether it can be read only with the turns of its batch.
    pub(crate) primed: bool,
}

/// A turn that is ready to be written.
#[derive(Debug)]
pub(crate) struct Prepared {
    pub(crate) message: Message,
    pub(crate) digest: i64,
    pub(crate) packed: Option<Packed>,
    pub(crate) touches: Vec<Touch>,
}

/// Compresses text, reusing its buffers. Each thread that writes has its own.
#[derive(Default)]
pub struct Packer(Compressor<'static>);

impl Packer {
    /// Readies a stretch of a source that is to stand alone.
    pub(crate) fn chunk(&mut self, text: &str) -> Result<Chunk> {
        Ok(Chunk { frame: self.pack(text)?.0, primed: false })
    }

    /// Readies a stretch of a source that is to be appended in one batch with exactly these turns.
    pub(crate) fn chunk_beside(&mut self, text: &str, turns: &[Prepared]) -> Result<Chunk> {
        let primer = primer(turns.iter().map(|turn| &turn.message.text));
        let mut frame = Vec::with_capacity(zstd_safe::compress_bound(text.len()));
        let mut context = CCtx::create();
        // With it, a wrong primer is an error and never wrong text.
        context.set_parameter(CParameter::ChecksumFlag(true)).map_err(refused)?;
        context.ref_prefix(&primer).map_err(refused)?;
        context.compress2(&mut frame, text.as_bytes()).map_err(refused)?;
        Ok(Chunk { frame, primed: true })
    }

    fn pack(&mut self, text: &str) -> Result<Packed> {
        self.0.compress(text.as_bytes()).map(Packed).map_err(Error::damaged)
    }

    /// Readies a turn. What people and models wrote stays plain; the rest is packed if it is long.
    pub(crate) fn prepare(&mut self, message: Message) -> Result<Prepared> {
        let bulk = matches!(message.role, Role::ToolResult | Role::Injected);
        let packed =
            (bulk && message.text.len() >= WORTH_PACKING).then(|| self.pack(&message.text));
        Ok(Prepared {
            digest: message.digest(),
            packed: packed.transpose()?,
            touches: message.touches().into_iter().filter(|it| it.path != EXCLUDED).collect(),
            message,
        })
    }
}

/// Texts one after another, spelled much as a JSON source has them. This is part of the format.
pub(crate) fn primer(texts: impl Iterator<Item = impl AsRef<str>>) -> Vec<u8> {
    let mut primer = Vec::new();
    for text in texts {
        let (bytes, mut done) = (text.as_ref().as_bytes(), 0);
        for at in memchr::memchr3_iter(b'\n', b'"', b'\\', bytes) {
            primer.extend_from_slice(&bytes[done..at]);
            primer.extend_from_slice(&[b'\\', if bytes[at] == b'\n' { b'n' } else { bytes[at] }]);
            done = at + 1;
        }
        primer.extend_from_slice(&bytes[done..]);
    }
    primer
}

/// The text in a frame.
pub(crate) fn unpack(frame: &[u8]) -> Result<String> {
    thread_local! {
        // Making a context costs more than unpacking a typical turn.
        static CONTEXT: RefCell<Decompressor<'static>> = RefCell::default();
    }
    let size = size_of_text(frame)?;
    let bytes = CONTEXT.with_borrow_mut(|context| context.decompress(frame, size));
    String::from_utf8(bytes.map_err(Error::damaged)?).map_err(Error::damaged)
}

/// The text in a frame that follows `primer`.
pub(crate) fn unpack_after(primer: &[u8], frame: &[u8]) -> Result<String> {
    let (mut context, mut bytes) = (DCtx::create(), Vec::with_capacity(size_of_text(frame)?));
    context.ref_prefix(primer).map_err(refused)?;
    context.decompress(&mut bytes, frame).map_err(refused)?;
    String::from_utf8(bytes).map_err(Error::damaged)
}

fn size_of_text(frame: &[u8]) -> Result<usize> {
    let size = zstd_safe::get_frame_content_size(frame).ok().flatten();
    let size = size.and_then(|size| u32::try_from(size).ok());
    Ok(size.ok_or_else(|| Error::damaged("a frame has no size"))? as usize)
}

fn refused(code: zstd_safe::ErrorCode) -> Error {
    Error::damaged(zstd_safe::get_error_name(code))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_primed_chunk_is_smaller_and_needs_its_own_primer() {
        let said: String = (0..500u64)
            .map(|n| format!("\"{:x}\"\n", n.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
            .collect();
        let (source, mut packer) =
            (serde_json::json!({ "text": said }).to_string(), Packer::default());
        let turns = [packer.prepare(Message::new(Role::User, said.clone())).unwrap()];
        let primed = packer.chunk_beside(&source, &turns).unwrap().frame;
        assert!(primed.len() * 20 < packer.chunk(&source).unwrap().frame.len());
        assert_eq!(unpack_after(&primer([&said].iter()), &primed).unwrap(), source);
        assert!(unpack_after(&primer([said.replace('a', "b")].iter()), &primed).is_err());
    }
}
