//! Every limit on the size of input, in one place.

/// The longest line of a transcript, or the largest file that must be read whole, in bytes.
pub const RECORD_BYTES: usize = 256_000_000;

/// The longest memory, in bytes.
pub const MEMORY_BYTES: usize = 16_000;

/// The largest revision of a record, with all its fields as JSON, in bytes.
pub const REVISION_BYTES: usize = 200_000;

/// The largest file that is compared with what a memory saw of it, in bytes.
pub const SKETCHED_FILE_BYTES: u64 = 2_000_000;

/// The longest key of a memory, or name of an entity, in bytes.
pub const KEY_BYTES: usize = 200;

/// The longest query, in bytes.
pub const QUERY_BYTES: usize = 4_000;

/// The longest SQL statement, in bytes.
pub const SQL_BYTES: usize = 100_000;

/// The most that a hook reads from its client, in bytes.
pub const HOOK_INPUT_BYTES: usize = 8_000_000;
