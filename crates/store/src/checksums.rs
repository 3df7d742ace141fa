//! The checksum that every row of every table has.
//!
//! It is a stored generated column, so no statement has to remember it and no row is written twice.
//! Other programs can read the tables, but cannot change them without the function behind it.
//!
//! It covers the table's name, so a row can be recognised wherever in a file it is found. Half of it
//! is a CRC, which tells where a single flipped bit is. The other half confirms that.

use std::cell::RefCell;

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;
use xxhash_rust::xxh3::xxh3_64;

use crate::Result;
use crate::schema::{Table, without_triggers};

/// The tables whose rows are served. Each has a view `checked_TABLE`, with a column `intact`.
pub(crate) const CHECKED: &[&str] = &[
    "sessions",
    "sources",
    "source_chunks",
    "messages",
    "tool_calls",
    "touches",
    "usage",
    "revisions",
    "memories",
    "findings",
];

/// The tables whose rows are changed in place. That would give a damaged row a good checksum.
const GUARDED: &[&str] = &["sessions", "sources", "messages", "memories"];

/// The most room that a thread keeps for encoding rows.
const MAX_BUFFER_BYTES: usize = 1 << 20;

/// Gives a connection the function that it needs to write or check a row.
pub fn register(connection: &Connection) -> Result<()> {
    thread_local! {
        static BUFFER: RefCell<Vec<u8>> = RefCell::default();
    }
    let flags = FunctionFlags::SQLITE_UTF8
        | FunctionFlags::SQLITE_DETERMINISTIC
        | FunctionFlags::SQLITE_INNOCUOUS;
    Ok(connection.create_scalar_function("keepwell_checksum", -1, flags, |call| {
        BUFFER.with_borrow_mut(|buffer| {
            encode((0..call.len()).map(|at| call.get_raw(at)), buffer);
            let sum = checksum(buffer);
            buffer.clear();
            buffer.shrink_to(MAX_BUFFER_BYTES);
            Ok(sum)
        })
    })?)
}

/// Gives every table its checksums. A later migration that adds a column must do so anew.
pub(crate) fn add(connection: &Connection) -> Result<()> {
    const PLAIN: &str = "checksum INTEGER";
    let tables = Table::all(connection)?;
    // SQLite adds no stored column to a table that has rows. On disk, a plain one is the same.
    without_triggers(connection, || {
        for table @ Table { name, .. } in &tables {
            let sum = expression(table, "");
            connection.execute_batch(&format!(
                "ALTER TABLE {name} ADD COLUMN {PLAIN}; UPDATE {name} SET checksum = {sum}"
            ))?;
        }
        Ok(())
    })?;
    connection.execute_batch("PRAGMA writable_schema = ON")?;
    for table in &tables {
        connection.execute(
            "UPDATE sqlite_schema SET sql = replace(sql, ?1, ?1 || ?2) WHERE name = ?3",
            (format!(", {PLAIN}"), format!(" AS ({}) STORED", expression(table, "")), &table.name),
        )?;
    }
    connection.execute_batch("PRAGMA writable_schema = RESET")?;
    for table @ Table { name, .. } in &tables {
        if CHECKED.contains(&&**name) {
            connection.execute_batch(&format!(
                "CREATE VIEW checked_{name} AS SELECT *, checksum IS {} AS intact FROM {name}",
                expression(table, "")
            ))?;
        }
        if GUARDED.contains(&&**name) {
            connection.execute_batch(&format!(
                "CREATE TRIGGER damaged_{name}_stay BEFORE UPDATE ON {name}
                 WHEN old.checksum IS NOT {} BEGIN SELECT raise(IGNORE); END",
                expression(table, "old.")
            ))?;
        }
    }
    Ok(())
}

/// The checksum of a row in SQL, with `prefix` before each column.
pub(crate) fn expression(table: &Table, prefix: &str) -> String {
    format!("keepwell_checksum('{}', {})", table.name, table.list(prefix))
}

/// The rows of `from` that pass their checksums, where that is one of the [`CHECKED`] tables as an
/// [`Access`](crate::Access) shows it.
pub(crate) fn intact(from: &str, table: &str) -> String {
    format!("(SELECT * FROM {} WHERE intact)", checked(from, table))
}

/// The same with every row, and a column `intact`.
pub(crate) fn checked(from: &str, table: &str) -> String {
    from.replacen(table, &format!("checked_{table}"), 1)
}

/// Spells values as the bytes that are summed. This is part of the format.
pub(crate) fn encode<'a>(values: impl Iterator<Item = ValueRef<'a>>, out: &mut Vec<u8>) {
    for value in values {
        let (tag, number, bytes): (u8, i64, &[u8]) = match value {
            ValueRef::Null => {
                out.push(0);
                continue;
            }
            ValueRef::Integer(number) => (1, number, &[]),
            // SQLite keeps a whole number as an integer, whatever its column's type.
            ValueRef::Real(real) if real as i64 as f64 == real => (1, real as i64, &[]),
            ValueRef::Real(real) => (2, real.to_bits().cast_signed(), &[]),
            ValueRef::Text(bytes) => (3, bytes.len() as i64, bytes),
            ValueRef::Blob(bytes) => (4, bytes.len() as i64, bytes),
        };
        out.push(tag);
        out.extend_from_slice(&number.to_le_bytes());
        out.extend_from_slice(bytes);
    }
}

/// The values that [`encode`] spelled.
pub(crate) fn decode(mut bytes: &[u8]) -> Option<Vec<ValueRef<'_>>> {
    let mut values = Vec::new();
    while let Some(&tag) = bytes.split_off_first() {
        if tag == 0 {
            values.push(ValueRef::Null);
            continue;
        }
        let number = i64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?);
        values.push(match tag {
            1 => ValueRef::Integer(number),
            2 => ValueRef::Real(f64::from_bits(number.cast_unsigned())),
            3 => ValueRef::Text(bytes.split_off(..number.try_into().ok()?)?),
            _ => ValueRef::Blob(bytes.split_off(..number.try_into().ok()?)?),
        });
    }
    Some(values)
}

/// The checksum of an encoded row.
pub(crate) fn checksum(bytes: &[u8]) -> i64 {
    (u64::from(crc32fast::hash(bytes)) << 32 | xxh3_64(bytes) & 0xffff_ffff).cast_signed()
}

/// Flips back the one bit in which an encoded row and its checksum disagree, if that is all.
pub(crate) fn correct(bytes: &mut [u8], stored: i64) -> bool {
    const POLYNOMIAL: u32 = 0xedb8_8320;
    let difference = (checksum(bytes) ^ stored).cast_unsigned();
    if difference.count_ones() <= 1 {
        return true;
    }
    // A CRC is linear: a flip changes it by an amount that depends only on how far from the end it is.
    let mut change = 1_u32;
    for back in 0..bytes.len() * 8 {
        change = change >> 1 ^ ((change & 1) * POLYNOMIAL);
        if u64::from(change) == difference >> 32 {
            bytes[bytes.len() - 1 - back / 8] ^= 0x80 >> (back % 8);
            return checksum(bytes) == stored;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_one_flipped_bit_is_put_right_and_two_are_not() {
        let values = [
            ValueRef::Text(b"messages"),
            ValueRef::Integer(-7),
            ValueRef::Null,
            ValueRef::Real(0.25),
            ValueRef::Blob(&[1, 2, 3]),
        ];
        let mut row = Vec::new();
        encode(values.into_iter(), &mut row);
        assert_eq!(decode(&row).unwrap(), values);
        let sum = checksum(&row);
        for bit in 0..row.len() * 8 {
            let mut damaged = row.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            let mut worse = damaged.clone();
            worse[(bit / 8 + 5) % row.len()] ^= 4;
            assert!(correct(&mut damaged, sum) && damaged == row);
            assert!(!correct(&mut worse, sum));
        }
    }

    #[test]
    fn the_checksum_of_a_row_never_changes() {
        let mut row = Vec::new();
        encode([ValueRef::Text(b"a"), ValueRef::Real(2.0), ValueRef::Null].into_iter(), &mut row);
        assert_eq!(row, b"\x03\x01\0\0\0\0\0\0\0a\x01\x02\0\0\0\0\0\0\0\0");
        assert_eq!(checksum(b""), 0x38d3_94c2);
    }
}
