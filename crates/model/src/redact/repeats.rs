//! Knowing a secret again where it is repeated with nothing around it to give it away.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::bytes::{MARK, Span, contains, tail};
use super::tokens::starts_a_word;
use super::values::{is_password_like, is_phrase, is_random, names_one};

/// How many secrets one session remembers. Beyond that it forgets one for each.
const MAX_SECRETS: usize = 256;
const MIN_LENGTH: usize = 7;
const MAX_LENGTH: usize = 256;

/// From this length on, a secret is known even inside a longer word.
const MIN_UNMISTAKABLE: usize = 12;

const BUCKETS: usize = 1 << 12;

/// The secrets that one session has shown so far, as salted hashes.
///
/// Keep one for each log, and hand it to [`Redactor::json_in_session`] or
/// [`Redactor::text_in_session`] with each stretch. The hashes are fast ones, against which a weak
/// password can be guessed: keep the value on the machine, and out of exports.
///
/// [`Redactor::json_in_session`]: crate::Redactor::json_in_session
/// [`Redactor::text_in_session`]: crate::Redactor::text_in_session
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct SeenSecrets {
    secrets: Vec<Seen>,
    /// Which buckets have a secret.
    #[serde(skip)]
    filled: OnceLock<Box<[bool; BUCKETS]>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Seen {
    /// Twelve bits of a hash of its first four bytes, which say where to look for it.
    bucket: u16,
    length: u16,
    salt: u64,
    hash: u64,
}

impl Seen {
    fn is(&self, text: &[u8]) -> bool {
        xxh3_64_with_seed(text, self.salt) == self.hash
    }
}

impl PartialEq for SeenSecrets {
    fn eq(&self, other: &Self) -> bool {
        self.secrets == other.secrets
    }
}

/// All that several logs have shown, in an order that does not depend on theirs.
impl FromIterator<Self> for SeenSecrets {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        let secrets: BTreeSet<_> = all.into_iter().flat_map(|it| it.secrets).collect();
        Self { secrets: secrets.into_iter().take(MAX_SECRETS).collect(), filled: OnceLock::new() }
    }
}

impl SeenSecrets {
    /// Whether there is nothing to keep.
    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// Remembers a secret, unless it is a word that the session may use for something else.
    pub(super) fn add(&mut self, secret: &str) {
        let secret = secret.as_bytes();
        let Some(opening) = secret.first_chunk().filter(|_| is_distinctive(secret)) else { return };
        if !self.secrets.iter().any(|seen| seen.is(secret)) {
            let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
            let (salt, bucket, length) = (high ^ low, bucket(opening) as u16, secret.len() as u16);
            let seen = Seen { bucket, length, salt, hash: xxh3_64_with_seed(secret, salt) };
            self.secrets.drain(..self.secrets.len().saturating_sub(MAX_SECRETS - 1));
            self.secrets.push(seen);
            self.filled.take();
        }
    }

    /// Where plain text repeats a secret.
    pub(super) fn find(&self, text: &str) -> Vec<Span> {
        let bytes = text.as_bytes();
        let stands_alone = |span: &Span| {
            span.len() >= MIN_UNMISTAKABLE
                || (starts_a_word(tail(&bytes[..span.start], 16))
                    && !bytes.get(span.end).is_some_and(u8::is_ascii_alphanumeric))
        };
        let (mut found, mut at) = (Vec::new(), 0);
        while let Some(span) = self.next(text, at) {
            at = span.start + 1;
            found.extend(Some(span).filter(stands_alone));
        }
        found
    }

    /// The longest secret at the first place from `from` on that has one.
    pub(super) fn next(&self, text: &str, from: usize) -> Option<Span> {
        if self.is_empty() {
            return None;
        }
        let filled = self.filled.get_or_init(|| {
            let mut filled = Box::new([false; BUCKETS]);
            self.secrets.iter().for_each(|seen| filled[usize::from(seen.bucket) % BUCKETS] = true);
            filled
        });
        let openings = text.as_bytes().get(from..)?.array_windows().map(bucket).zip(from..);
        openings.filter(|&(bucket, _)| filled[bucket]).find_map(|(bucket, start)| {
            let candidates = self.secrets.iter().filter(|seen| usize::from(seen.bucket) == bucket);
            let ends = candidates.filter_map(|seen| {
                let end = start + usize::from(seen.length);
                seen.is(text.get(start..end)?.as_bytes()).then_some(end)
            });
            Some(start..ends.max()?)
        })
    }
}

/// Whether a secret could be nothing else. `postgres` and `test-token-1` are often other things.
fn is_distinctive(secret: &[u8]) -> bool {
    let parts = secret.split(|byte| b"-._".contains(byte)).count();
    let is_generated = secret.len() >= 12 && is_random(secret);
    let is_fixture = (parts > 1 && names_one(secret)) || contains(secret, "test");
    (MIN_LENGTH..=MAX_LENGTH).contains(&secret.len())
        && secret.iter().all(|byte| *byte > b' ' && !b"\"\\".contains(byte))
        && !contains(secret, MARK)
        && (is_generated || (!is_fixture && (is_phrase(secret) || is_password_like(secret))))
}

fn bucket(opening: &[u8; 4]) -> usize {
    (u32::from_le_bytes(*opening).wrapping_mul(0x9e37_79b9) >> (32 - BUCKETS.ilog2())) as usize
}
