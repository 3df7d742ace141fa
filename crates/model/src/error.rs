//! What every error of Keepwell tells a program: a stable code, a class, and what to try next.

/// The sort of a failure, by which a server chooses a status and a caller whether to retry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// What was asked cannot be done as asked.
    Invalid,
    /// Nothing has the name or id that was given.
    NotFound,
    /// The caller may not.
    Forbidden,
    /// It does not fit the present state or settings.
    Conflict,
    /// Another process is in the way, and will not be for long.
    Busy,
    /// A remote does not answer, as when the machine is offline.
    Unreachable,
    /// Something else that Keepwell depends on has failed.
    Failed,
}

/// An error that programs can tell from others without reading its message.
pub trait Coded: std::error::Error {
    /// Its name, such as `key_taken`, which no later release changes.
    fn code(&self) -> &'static str;

    /// Its sort.
    fn class(&self) -> Class;

    /// What to try next, where that is known.
    fn hint(&self) -> Option<&'static str> {
        None
    }
}

/// Declares a crate's `Error` and `Result`.
///
/// Each cause is `Variant = code, class, message` and perhaps a hint. The errors listed under
/// `from` pass through unchanged, codes included.
#[macro_export]
macro_rules! errors {
    (
        $(#[$meta:meta])*
        from { $($wrapper:ident($inner:ty),)* }
        $(
            $variant:ident $(($($tuple:ty),+))? $({ $($field:ident: $type:ty),+ })?
                = $code:literal, $class:ident, $message:literal $(, $hint:literal)?;
        )*
    ) => {
        /// The result of this crate's operations.
        pub type Result<T, E = Error> = ::std::result::Result<T, E>;

        $(#[$meta])*
        #[derive(Debug, ::thiserror::Error)]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "a variant is documented by its message")]
        pub enum Error {
            $(
                #[doc = concat!("`", $code, "`: ", $message)]
                #[error($message)]
                $variant $(($($tuple),+))? $({ $($field: $type),+ })?,
            )*
            $(
                #[error(transparent)]
                $wrapper(#[from] $inner),
            )*
        }

        impl $crate::Coded for Error {
            fn code(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $code,)*
                    $(Self::$wrapper(inner) => $crate::Coded::code(inner),)*
                }
            }

            fn class(&self) -> $crate::Class {
                match self {
                    $(Self::$variant { .. } => $crate::Class::$class,)*
                    $(Self::$wrapper(inner) => $crate::Coded::class(inner),)*
                }
            }

            fn hint(&self) -> Option<&'static str> {
                match self {
                    $(Self::$variant { .. } => None$(.or(Some($hint)))?,)*
                    $(Self::$wrapper(inner) => $crate::Coded::hint(inner),)*
                }
            }
        }

        impl Error {
            /// `error` with its code, if it is of this type or of one that this wraps.
            pub fn downcast<'e>(
                error: &'e (dyn ::std::error::Error + 'static),
            ) -> Option<&'e dyn $crate::Coded> {
                error.downcast_ref::<Self>().map(|it| it as &dyn $crate::Coded)
                    $(.or_else(|| error.downcast_ref::<$inner>().map(|it| it as _)))*
            }
        }
    };
}

/// Implements [`Coded`] for an error that has a single code.
macro_rules! coded {
    ($type:ty, $code:literal) => {
        impl Coded for $type {
            fn code(&self) -> &'static str {
                $code
            }

            fn class(&self) -> Class {
                Class::Invalid
            }
        }
    };
}

coded!(crate::ParseError, "unreadable_value");
coded!(crate::PatternError, "bad_pattern");
coded!(crate::Invalid, "bad_record");
