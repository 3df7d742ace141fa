//! The values in a row, and how the fields of a typed row become them.

use base64::prelude::{BASE64_STANDARD, Engine};
use keepwell_model::Time;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// What a column holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    /// [`Value::Bool`].
    Bool,
    /// [`Value::Int`].
    Int,
    /// [`Value::Real`].
    Real,
    /// [`Value::Int`], as milliseconds since 1970.
    Time,
    /// [`Value::Text`].
    Text,
    /// [`Value::Blob`].
    Blob,
    /// [`Value::Vector`]. A backend that cannot search by vector may drop it.
    Vector,
}

/// One value of a row. A backend gives [`Value::Null`] for anything that it cannot read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    /// Nothing.
    Null,
    /// Yes or no.
    Bool(bool),
    /// A whole number, or a time in milliseconds since 1970.
    Int(i64),
    /// Any number.
    Real(f64),
    /// Text, which never holds NUL.
    Text(String),
    /// An embedding.
    Vector(Vec<f32>),
    /// Bytes.
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    Blob(Vec<u8>),
}

#[derive(Serialize, Deserialize)]
struct Encoded {
    base64: String,
}

fn to_base64<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
    Encoded { base64: BASE64_STANDARD.encode(bytes) }.serialize(to)
}

fn from_base64<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(Encoded::deserialize(from)?.base64).map_err(de::Error::custom)
}

impl Value {
    /// The text as it is stored, if it is text.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The number, if it is a whole one.
    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    /// The number, whole or not.
    pub fn as_real(&self) -> Option<f64> {
        f64::from_value(self.clone())
    }

    /// About how many bytes it takes.
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len() + 8,
            Self::Blob(bytes) => bytes.len() + 8,
            Self::Vector(values) => values.len() * 8,
            _ => 8,
        }
    }
}

/// A type that a column can hold.
pub(crate) trait Field: Into<Value> {
    const TYPE: Type;
    const NULLABLE: bool = false;

    fn from_value(value: Value) -> Option<Self>;
}

macro_rules! field {
    ($type:ty, $kind:ident, $own:ident => $value:expr, $($pattern:pat => $read:expr),+) => {
        impl From<$type> for Value {
            fn from($own: $type) -> Self {
                $value
            }
        }

        impl Field for $type {
            const TYPE: Type = Type::$kind;

            fn from_value(value: Value) -> Option<Self> {
                match value {
                    $($pattern => $read,)+
                    _ => None,
                }
            }
        }
    };
}

field!(bool, Bool, it => Value::Bool(it), Value::Bool(it) => Some(it));
field!(i64, Int, it => Value::Int(it), Value::Int(it) => Some(it));
field!(u32, Int, it => Value::Int(it.into()), Value::Int(it) => it.try_into().ok());
field!(f64, Real, it => Value::Real(it), Value::Real(it) => Some(it), Value::Int(it) => Some(it as f64));
field!(Time, Time, it => Value::Int(it.millis()), Value::Int(it) => Time::from_millis(it));
field!(String, Text, it => Value::Text(escape(it)), Value::Text(it) => Some(unescape(it)));
field!(Vec<u8>, Blob, it => Value::Blob(it), Value::Blob(it) => Some(it));
field!(Vec<f32>, Vector, it => Value::Vector(it), Value::Vector(it) => Some(it));

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Field> Field for Option<T> {
    const TYPE: Type = T::TYPE;
    const NULLABLE: bool = true;

    fn from_value(value: Value) -> Option<Self> {
        if value == Value::Null { Some(None) } else { T::from_value(value).map(Some) }
    }
}

/// PostgreSQL cannot store NUL, so it is written as this and `0`. Unicode sets the character aside
/// for such uses; where it does occur, it is written as itself and `1`.
const ESCAPE: char = '\u{fdd0}';

fn escape(text: String) -> String {
    if text.contains('\0') || text.contains("\u{fdd0}") {
        text.replace(ESCAPE, "\u{fdd0}1").replace('\0', "\u{fdd0}0")
    } else {
        text
    }
}

fn unescape(text: String) -> String {
    if text.contains("\u{fdd0}") {
        text.replace("\u{fdd0}0", "\0").replace("\u{fdd0}1", "\u{fdd0}")
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_value_survives_json() {
        let values = [
            Value::Null,
            true.into(),
            i64::MIN.into(),
            2.0.into(),
            "a\0".into(),
            vec![0.5f32].into(),
            vec![0u8, 255].into(),
        ];
        let json = serde_json::to_string(&values).unwrap();
        assert_eq!(serde_json::from_str::<Vec<Value>>(&json).unwrap(), values);
    }
}
