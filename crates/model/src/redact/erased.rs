//! Knowing a leaked value again from a salted hash of it.

use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256};

use super::bytes::Span;
use super::fingerprints::bucket;
use super::ordinary::ORDINARY;
use crate::ParseError;

/// Anything shorter turns up by chance in ids and numbers.
const MIN_BYTES: usize = 6;

/// Enough for a private key.
const MAX_BYTES: usize = 1 << 14;

/// Why a text cannot be erased as a leaked value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum UnfitValue {
    /// It is too short or too long.
    #[error("a value to erase must have {MIN_BYTES} to {MAX_BYTES} bytes")]
    Length,
    /// Without it, transcripts could not be read.
    #[error("that text is part of ordinary transcripts, and erasing it would ruin them")]
    Ordinary,
}

/// A value that is cut wherever it turns up. It is written as the id of its tombstone.
///
/// The hash has to be tried all along every text, so it is not a slow one: whoever has it can test
/// guesses at a weak password.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ErasedValue {
    /// Ten bits of a hash of its first four bytes, which say where to look for it.
    bucket: usize,
    length: usize,
    salt: u128,
    hash: u128,
}

impl ErasedValue {
    /// How its written form begins.
    pub const PREFIX: &str = "erased-value:";

    /// That of `value`, with a new salt.
    pub fn of(value: &str) -> Result<Self, UnfitValue> {
        let (bytes, length) = (value.as_bytes(), value.len());
        let opening =
            bytes.first_chunk::<4>().filter(|_| (MIN_BYTES..=MAX_BYTES).contains(&length));
        let bucket = bucket(opening.ok_or(UnfitValue::Length)?);
        if ORDINARY.contains(value) {
            return Err(UnfitValue::Ordinary);
        }
        let salt = uuid::Uuid::new_v4().as_u128();
        Ok(Self { bucket, length, salt, hash: hash(salt, value) })
    }

    /// Whether it stands for exactly this text.
    pub fn is(&self, text: &str) -> bool {
        text.len() == self.length && hash(self.salt, text) == self.hash
    }
}

/// Where `text` has any of `values`.
pub(super) fn find<'a>(
    values: &'a [ErasedValue],
    text: &'a str,
) -> impl Iterator<Item = Span> + 'a {
    values.iter().flat_map(move |value| {
        let openings = text.as_bytes().array_windows::<4>().enumerate();
        openings
            .filter(move |(_, opening)| bucket(opening) == value.bucket)
            .map(move |(start, _)| start..start + value.length)
            .filter(move |span| text.get(span.clone()).is_some_and(|found| value.is(found)))
    })
}

/// The first half of the SHA-256 of the salt and the value.
fn hash(salt: u128, value: &str) -> u128 {
    let digest = Sha256::new().chain_update(salt.to_be_bytes()).chain_update(value).finalize();
    digest.iter().take(16).fold(0, |half, byte| half << 8 | u128::from(*byte))
}

impl fmt::Display for ErasedValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { bucket, length, salt, hash } = self;
        write!(f, "{}{bucket:x}-{length:x}-{salt:032x}-{hash:032x}", Self::PREFIX)
    }
}

impl FromStr for ErasedValue {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parse = || {
            let parts = text.strip_prefix(Self::PREFIX)?.split('-');
            let parts: Option<Vec<_>> = parts.map(|it| u128::from_str_radix(it, 16).ok()).collect();
            let [bucket, length, salt, hash]: [u128; 4] = parts?.try_into().ok()?;
            let length =
                usize::try_from(length).ok().filter(|it| (MIN_BYTES..=MAX_BYTES).contains(it))?;
            Some(Self { bucket: bucket.try_into().ok()?, length, salt, hash })
        };
        parse().ok_or_else(|| ParseError::new("erased value", text, "a salted hash"))
    }
}
