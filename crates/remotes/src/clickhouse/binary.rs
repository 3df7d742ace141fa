//! The `RowBinary` format, which carries any bytes and needs no escaping.

use crate::{Column, Row, Type, Value};

/// Selected ahead of each row. No text holds it, so a message that follows the rows is never one.
pub(super) const ROW_MARK: u8 = 0;

/// Appends a value that `column` holds.
pub(super) fn encode(column: &Column, value: &Value, out: &mut Vec<u8>) {
    if has_null_flag(column) {
        out.push(u8::from(*value == Value::Null));
    }
    match value {
        Value::Null if column.kind == Type::Vector => encode_length(0, out),
        Value::Null => {}
        Value::Bool(yes) => out.push(u8::from(*yes)),
        Value::Int(number) if column.kind == Type::Real => {
            out.extend((*number as f64).to_le_bytes());
        }
        Value::Int(number) => out.extend(number.to_le_bytes()),
        Value::Real(number) => out.extend(number.to_le_bytes()),
        Value::Text(text) => encode_bytes(text.as_bytes(), out),
        Value::Blob(bytes) => encode_bytes(bytes, out),
        Value::Vector(numbers) => {
            encode_length(numbers.len(), out);
            out.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
        }
    }
}

/// The rows of an answer, unless it holds anything else or ends within one.
pub(super) fn decode(columns: &[Column], answer: &[u8]) -> Option<Vec<Row>> {
    let (mut input, mut rows) = (Input(answer), Vec::new());
    while let Some([mark]) = input.array() {
        if mark != ROW_MARK {
            return None;
        }
        rows.push(Row(columns.iter().map(|column| input.value(column)).collect::<Option<_>>()?));
    }
    Some(rows)
}

/// An array cannot be null, so an empty one stands for that.
pub(super) fn has_null_flag(column: &Column) -> bool {
    column.nullable && column.kind != Type::Vector
}

fn encode_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    encode_length(bytes.len(), out);
    out.extend_from_slice(bytes);
}

fn encode_length(mut length: usize, out: &mut Vec<u8>) {
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn value(&mut self, column: &Column) -> Option<Value> {
        if has_null_flag(column) && self.array()? != [0] {
            return Some(Value::Null);
        }
        Some(match column.kind {
            Type::Bool => Value::Bool(self.array()? != [0]),
            Type::Int | Type::Time => Value::Int(i64::from_le_bytes(self.array()?)),
            Type::Real => Value::Real(f64::from_le_bytes(self.array()?)),
            Type::Text => String::from_utf8(self.items(1)?.into()).map_or(Value::Null, Value::Text),
            Type::Blob => Value::Blob(self.items(1)?.into()),
            Type::Vector => match self.items(4)?.as_chunks().0 {
                [] => Value::Null,
                numbers => Value::Vector(numbers.iter().copied().map(f32::from_le_bytes).collect()),
            },
        })
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    /// A count, and then that many items of `size` bytes.
    fn items(&mut self, size: usize) -> Option<&'a [u8]> {
        let mut count = 0;
        for shift in (0..usize::BITS).step_by(7) {
            let [byte] = self.array()?;
            count |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return self.0.split_off(..count.checked_mul(size)?);
            }
        }
        None
    }
}
