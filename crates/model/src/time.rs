//! Instants, to the millisecond: the finest unit that every backend stores unchanged.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ParseError;

/// An instant. It is RFC 3339 in JSON, and milliseconds since 1970 in SQL.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(from = "Timestamp")]
#[schemars(with = "String", inline, extend("format" = "date-time"))]
pub struct Time(Timestamp);

impl Time {
    /// The present.
    pub fn now() -> Self {
        Timestamp::now().into()
    }

    /// The instant so many milliseconds after 1970, if a calendar can show it.
    pub fn from_millis(millis: i64) -> Option<Self> {
        Timestamp::from_millisecond(millis).ok().map(Self)
    }

    /// The instant so many seconds after 1970, if a calendar can show it.
    pub fn from_seconds(seconds: i64) -> Option<Self> {
        Self::from_millis(seconds.checked_mul(1000)?)
    }

    /// A time from the file system, if a calendar can show it.
    pub fn from_system(time: SystemTime) -> Option<Self> {
        Timestamp::try_from(time).ok().map(Self::from)
    }

    /// Milliseconds since 1970.
    pub fn millis(self) -> i64 {
        self.0.as_millisecond()
    }

    /// This instant on the clocks of `zone`.
    pub fn local(self, zone: &TimeZone) -> civil::DateTime {
        zone.to_datetime(self.0)
    }

    /// The instant `duration` later, or the last there is.
    #[must_use]
    pub fn after(self, duration: Duration) -> Self {
        self.0.checked_add(duration).unwrap_or(Timestamp::MAX).into()
    }

    /// The instant `duration` earlier, or the first there is.
    #[must_use]
    pub fn before(self, duration: Duration) -> Self {
        self.0.checked_sub(duration).unwrap_or(Timestamp::MIN).into()
    }

    /// How long after `earlier` this is; zero if it is not after it.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.duration_since(earlier.0).try_into().unwrap_or_default()
    }
}

impl From<Timestamp> for Time {
    fn from(instant: Timestamp) -> Self {
        Self::from_millis(instant.as_millisecond()).unwrap_or(Self(instant))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Reads RFC 3339. A time with no offset, as SQLite writes them, is in UTC.
impl FromStr for Time {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        text.parse()
            .or_else(|_| TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>()?))
            .map(Self::from)
            .map_err(|_| ParseError::new("time", text, "a form like 2026-03-01T09:30:00Z"))
    }
}

impl ToSql for Time {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.millis().into_sql(slot)
    }
}

impl FromSql for Time {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let millis = value.as_i64()?;
        Self::from_millis(millis).ok_or(FromSqlError::OutOfRange(millis))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_cut_to_the_millisecond() {
        for text in ["2026-03-01T10:30:00.123456+01:00", "2026-03-01 09:30:00.123"] {
            assert_eq!(text.parse::<Time>().unwrap().to_string(), "2026-03-01T09:30:00.123Z");
        }
    }
}
