//! Values in PostgreSQL's binary form, and the words of a text as its index holds them.

use std::ops::RangeInclusive;

use bytes::BytesMut;
use foldhash::HashMap;
use frostem::{Algorithm, Stemmer};
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type as Sql, to_sql_checked};

use crate::{Type, Value};

type Converted<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// 2000-01-01, from which PostgreSQL counts microseconds, in milliseconds since 1970.
const EPOCH: i64 = 946_684_800_000;

/// The times that it holds and a calendar can show: 4713 BC to AD 9999.
const TIMES: RangeInclusive<i64> = -210_866_803_200_000..=253_402_300_799_999;

/// Longer runs of letters and digits are data, not words.
const WORD_BYTES: usize = 128;

/// The type of a column in a table.
pub(super) fn stored(kind: Type) -> &'static str {
    match kind {
        Type::Bool => "boolean",
        Type::Int => "bigint",
        Type::Real => "double precision",
        Type::Time => "timestamptz",
        Type::Text => "text",
        Type::Blob => "bytea",
        Type::Vector => "real[]",
    }
}

/// The type in which many values of a column are sent. Arrays cannot nest, so a vector is text.
pub(super) fn sent(kind: Type) -> Sql {
    match kind {
        Type::Bool => Sql::BOOL_ARRAY,
        Type::Int => Sql::INT8_ARRAY,
        Type::Real => Sql::FLOAT8_ARRAY,
        Type::Time => Sql::TIMESTAMPTZ_ARRAY,
        Type::Text | Type::Vector => Sql::TEXT_ARRAY,
        Type::Blob => Sql::BYTEA_ARRAY,
    }
}

impl ToSql for Value {
    fn to_sql(&self, kind: &Sql, out: &mut BytesMut) -> Converted<IsNull> {
        match (self, kind) {
            (Self::Int(millis), &Sql::TIMESTAMPTZ) => {
                let millis = millis.clamp(TIMES.start(), TIMES.end());
                ((millis - EPOCH) * 1000).to_sql(kind, out)
            }
            (Self::Int(number), &Sql::FLOAT8) => (*number as f64).to_sql(kind, out),
            (Self::Int(number), _) => number.to_sql_checked(kind, out),
            (Self::Bool(yes), _) => yes.to_sql_checked(kind, out),
            (Self::Real(number), _) => number.to_sql_checked(kind, out),
            (Self::Text(text), _) => text.to_sql_checked(kind, out),
            (Self::Blob(bytes), _) => bytes.to_sql_checked(kind, out),
            (Self::Vector(numbers), _) if is_direction(numbers) => {
                let list = format!("{numbers:?}");
                format!("{{{}}}", list.trim_matches(['[', ']'])).to_sql_checked(kind, out)
            }
            (Self::Null | Self::Vector(_), _) => Ok(IsNull::Yes),
        }
    }

    fn accepts(_: &Sql) -> bool {
        true
    }

    to_sql_checked!();
}

/// Whether there is an angle between this vector and others.
pub(super) fn is_direction(numbers: &[f32]) -> bool {
    numbers.iter().all(|it| it.is_finite()) && numbers.iter().any(|it| *it != 0.0)
}

impl FromSql<'_> for Value {
    fn from_sql(kind: &Sql, raw: &[u8]) -> Converted<Self> {
        let value = match *kind {
            Sql::BOOL => bool::from_sql(kind, raw).map(Self::Bool),
            Sql::INT8 => i64::from_sql(kind, raw).map(Self::Int),
            Sql::FLOAT8 => f64::from_sql(kind, raw).map(Self::Real),
            Sql::TIMESTAMPTZ => {
                i64::from_sql(kind, raw).map(|micros| Self::Int(micros.div_euclid(1000) + EPOCH))
            }
            Sql::TEXT => String::from_sql(kind, raw).map(Self::Text),
            Sql::BYTEA => Ok(Self::Blob(raw.into())),
            Sql::FLOAT4_ARRAY => Vec::from_sql(kind, raw).map(Self::Vector),
            _ => Ok(Self::Null),
        };
        Ok(value.unwrap_or(Self::Null))
    }

    fn from_sql_null(_: &Sql) -> Converted<Self> {
        Ok(Self::Null)
    }

    fn accepts(_: &Sql) -> bool {
        true
    }
}

/// For each text, the stems of its different words, with spaces between.
///
/// The client does this because `to_tsvector` takes a path or a URL for one word, folds case only
/// as far as the server's locale knows how, and would spend the time of a server that all share.
pub(super) fn stems<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<String> {
    let stemmer = Stemmer::new(Algorithm::English);
    // Each word's stem, and the last text that had it.
    let mut known = HashMap::<&str, (String, Option<usize>)>::default();
    let line = |(number, text): (usize, &'a str)| {
        let mut line = String::new();
        let words = text.split(|it: char| !it.is_alphanumeric());
        for word in words.filter(|word| (1..=WORD_BYTES).contains(&word.len())) {
            let new = || (stemmer.stem(&word.to_lowercase()).into_owned(), None);
            let (stem, last) = known.entry(word).or_insert_with(new);
            if last.replace(number) != Some(number) {
                line.extend([stem.as_str(), " "]);
            }
        }
        line.pop();
        line
    };
    texts.enumerate().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_split_and_words_folded_and_given_once() {
        let texts = ["src/Webhooks.rs: retrying, retrying", "", "ÉTÉ retrying"];
        assert_eq!(stems(texts.into_iter()), ["src webhook rs retri", "", "été retri"]);
    }
}
