//! Protocol Buffers without their schema, read by field number.
//!
//! The wire format does not say whether bytes are text or a message, so the caller does. Damaged
//! bytes read as a message that ends where the damage begins.

use prost::encoding::{WireType, decode_key, decode_varint};

/// An encoded message, or the content of a length-delimited field.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Proto<'a>(pub(crate) &'a [u8]);

enum Field<'a> {
    Varint(u64),
    Delimited(&'a [u8]),
    Fixed,
}

impl<'a> Proto<'a> {
    /// Every message, string or run of bytes in the repeated field `number`, in order.
    pub(crate) fn repeated(self, number: u32) -> impl Iterator<Item = Self> + use<'a> {
        self.fields(number).filter_map(|field| match field {
            Field::Delimited(bytes) => Some(Self(bytes)),
            _ => None,
        })
    }

    /// The message or bytes at a path of field numbers. Where a field repeats, the last counts.
    pub(crate) fn at(self, path: &[u32]) -> Option<Self> {
        path.iter().try_fold(self, |message, &number| message.repeated(number).last())
    }

    /// The text at a path, if it is UTF-8.
    pub(crate) fn text(self, path: &[u32]) -> Option<&'a str> {
        str::from_utf8(self.at(path)?.0).ok()
    }

    /// The whole number at a path. Writers leave out a zero.
    pub(crate) fn varint(self, path: &[u32]) -> Option<u64> {
        let (&number, within) = path.split_last()?;
        match self.at(within)?.fields(number).last()? {
            Field::Varint(value) => Some(value),
            _ => None,
        }
    }

    fn fields(self, wanted: u32) -> impl Iterator<Item = Field<'a>> + use<'a> {
        let mut rest = self.0;
        std::iter::from_fn(move || next_field(&mut rest))
            .fuse()
            .filter_map(move |(number, field)| (number == wanted).then_some(field))
    }
}

fn next_field<'a>(rest: &mut &'a [u8]) -> Option<(u32, Field<'a>)> {
    let (number, kind) = decode_key(rest).ok()?;
    let field = match kind {
        WireType::Varint => Field::Varint(decode_varint(rest).ok()?),
        WireType::LengthDelimited => {
            let length = usize::try_from(decode_varint(rest).ok()?).ok()?;
            Field::Delimited(rest.split_off(..length)?)
        }
        WireType::ThirtyTwoBit => rest.split_off(..4).map(|_| Field::Fixed)?,
        WireType::SixtyFourBit => rest.split_off(..8).map(|_| Field::Fixed)?,
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    Some((number, field))
}

/// Writes fields for tests. A message is its fields, joined.
#[cfg(test)]
pub(crate) mod write {
    use prost::encoding::{bytes, uint64};

    pub(crate) fn varint(number: u32, value: u64) -> Vec<u8> {
        let mut field = Vec::new();
        uint64::encode(number, &value, &mut field);
        field
    }

    pub(crate) fn delimited(number: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
        let mut field = Vec::new();
        bytes::encode(number, &content.as_ref().to_vec(), &mut field);
        field
    }
}

#[cfg(test)]
mod tests {
    use super::write::{delimited, varint};
    use super::*;

    #[test]
    fn values_are_found_by_their_path_past_fields_of_fixed_width() {
        let inner = [delimited(2, "café"), varint(3, 300)].concat();
        let fixed = [&[0x0d][..], &[0xff; 4], &[0x09], &[0xff; 8]].concat();
        let bytes = [fixed, delimited(1, delimited(4, inner))].concat();
        let message = Proto(&bytes);
        assert_eq!(message.text(&[1, 4, 2]), Some("café"));
        assert_eq!(message.varint(&[1, 4, 3]), Some(300));
        assert_eq!(message.varint(&[1, 4, 2]), None);
        assert_eq!(message.text(&[1, 5]), None);
    }

    #[test]
    fn a_message_cut_anywhere_gives_the_fields_before_the_cut() {
        let bytes = [delimited(1, "ab"), delimited(1, "cd"), delimited(1, "ef")].concat();
        for length in 0..=bytes.len() {
            assert_eq!(Proto(&bytes[..length]).repeated(1).count(), length / 4);
        }
    }

    #[test]
    fn an_absurd_length_ends_the_message() {
        let bytes = [&[0x0a][..], &[0xff; 9], &[0x01]].concat();
        assert!(Proto(&bytes).at(&[1]).is_none());
    }
}
