//! What every backend agrees on.

/// The version of the tables that this release reads and writes.
pub const SCHEMA_VERSION: u32 = 1;

/// The database that is used where a URL names none.
pub const DEFAULT_DATABASE: &str = "keepwell";

/// The most text or data in one value, in bytes. What is longer is stored in parts.
pub const PART_BYTES: usize = 256 * 1024;

/// The size at which a batch of rows is sent, in bytes. Its last row may take it over.
pub const BATCH_BYTES: usize = 4 * 1024 * 1024;
