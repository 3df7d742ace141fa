//! Types that are written as one word or string, the same on the command line, in JSON and in SQL.

/// Text that does not spell a value of the type asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{given:?} is not a valid {what}; expected {expected}")]
pub struct ParseError {
    what: &'static str,
    given: String,
    expected: String,
}

impl ParseError {
    /// Says that `given` is no `what`, and what would have been.
    pub fn new(what: &'static str, given: &str, expected: impl Into<String>) -> Self {
        let given = crate::text::clip(given, 80).into_owned();
        Self { what, given, expected: expected.into() }
    }
}

/// Stores and serialises a type through its `Display` and `FromStr`.
///
/// Its JSON schema is that of any string, unless one is given.
#[macro_export]
macro_rules! stored_as_text {
    ($type:ty) => {
        $crate::stored_as_text!($type, { "type": "string" });
    };
    ($type:ty, $schema:tt) => {
        const _: () = {
            use $crate::__macro::rusqlite::{Result as SqlResult, types as sql};
            use $crate::__macro::{schemars, serde};

            impl schemars::JsonSchema for $type {
                fn inline_schema() -> bool {
                    true
                }

                fn schema_name() -> ::std::borrow::Cow<'static, str> {
                    stringify!($type).into()
                }

                fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                    schemars::json_schema!($schema)
                }
            }

            impl serde::Serialize for $type {
                fn serialize<S: serde::Serializer>(
                    &self,
                    to: S,
                ) -> ::std::result::Result<S::Ok, S::Error> {
                    to.collect_str(self)
                }
            }

            impl<'de> serde::Deserialize<'de> for $type {
                fn deserialize<D: serde::Deserializer<'de>>(
                    from: D,
                ) -> ::std::result::Result<Self, D::Error> {
                    <String as serde::Deserialize>::deserialize(from)?
                        .parse()
                        .map_err(serde::de::Error::custom)
                }
            }

            impl sql::ToSql for $type {
                fn to_sql(&self, slot: sql::Assign) -> SqlResult<()> {
                    sql::ToSql::into_sql(self.to_string(), slot)
                }
            }

            impl sql::FromSql for $type {
                fn column_result(value: sql::ValueRef<'_>) -> sql::FromSqlResult<Self> {
                    value.as_str()?.parse().map_err(sql::FromSqlError::other)
                }
            }
        };
    };
}

/// Declares an enum whose variants have fixed names. A wrong name is an error that lists them.
#[macro_export]
macro_rules! named_enum {
    (
        $(#[$meta:meta])*
        $vis:vis enum $type:ident as $what:literal {
            $($(#[$variant_meta:meta])* $variant:ident = $name:literal,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        $vis enum $type {
            $($(#[$variant_meta])* $variant,)+
        }

        impl $type {
            /// Every variant, in the order declared.
            $vis const ALL: &'static [Self] = &[$(Self::$variant),+];

            /// The name that is typed, printed and stored.
            $vis const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }

        impl ::std::fmt::Display for $type {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl ::std::str::FromStr for $type {
            type Err = $crate::ParseError;

            fn from_str(text: &str) -> ::std::result::Result<Self, Self::Err> {
                let name = text.trim();
                let named = |variant: &Self| variant.as_str().eq_ignore_ascii_case(name);
                Self::ALL.iter().copied().find(named).ok_or_else(|| {
                    $crate::ParseError::new($what, text, format!("one of {}", [$($name),+].join(", ")))
                })
            }
        }

        $crate::stored_as_text!($type, { "type": "string", "enum": [$($name),+] });
    };
}

#[cfg(test)]
mod tests {
    use crate::Scope;

    #[test]
    fn a_name_is_read_in_any_case() {
        assert_eq!(" Global".parse(), Ok(Scope::Global));
    }

    #[test]
    fn a_wrong_name_lists_the_right_ones() {
        assert_eq!(
            "globl".parse::<Scope>().unwrap_err().to_string(),
            r#""globl" is not a valid scope; expected one of project, global, agent, working"#
        );
    }
}
