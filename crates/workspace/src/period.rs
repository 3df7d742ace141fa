//! Times as people type them: `2026-03-01`, `yesterday`, `2w`.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan, Unit};
use keepwell_model::{ParseError, Time};

use crate::Result;

const EXPECTED: &str =
    "a form like 2026-03-01, 2026-03, yesterday, monday, 36h, 2w or 3 months ago";

/// A stretch of time. `--since` takes its start and `--until` its end, so both include a day.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Period {
    /// Its first instant.
    pub start: Time,
    /// The first instant after it.
    pub end: Time,
}

impl Period {
    /// Reads a time to come: the end of a day, an instant, or a length of time from `now`.
    pub fn deadline(text: &str, zone: &TimeZone, now: Time) -> Result<Time, ParseError> {
        let end = Self::parse(text, zone, now)?.end;
        let later = |length| zone.to_timestamp(now.local(zone).checked_add(length).ok()?).ok();
        Ok(age(&text.trim().to_lowercase()).and_then(later).map_or(end, Time::from))
    }

    /// Reads a day, a month, an instant or an age, on the clocks of `zone`.
    pub fn parse(text: &str, zone: &TimeZone, now: Time) -> Result<Self, ParseError> {
        let words = text.trim().to_lowercase();
        if words.strip_suffix('m').is_some_and(|number| number.trim().parse::<u32>().is_ok()) {
            return Err(ParseError::new("time", text, "`min` for minutes or `mo` for months"));
        }
        let at = |time: DateTime| zone.to_timestamp(time).ok().map(Time::from);
        let instant = |time: Time| Self { start: time, end: time };
        let calendar = |(first, length): (Date, Span)| {
            let end = first.checked_add(length).ok()?;
            Some(Self { start: at(first.into())?, end: at(end.into())? })
        };
        let now = now.local(zone);
        days(&words, now.date())
            .and_then(calendar)
            .or_else(|| words.parse::<Timestamp>().ok().map(|time| instant(time.into())))
            .or_else(|| at(words.parse().ok()?).map(instant))
            .or_else(|| at(now.checked_sub(age(&words)?).ok()?).map(instant))
            .ok_or_else(|| ParseError::new("time", text, EXPECTED))
    }

    /// The period before this one, as far into it as `now` is into this one.
    ///
    /// Whole months go back by months, and what begins with a day by days.
    pub fn before(self, zone: &TimeZone, now: Time) -> Option<Self> {
        let (start, end) = (self.start.local(zone), self.end.local(zone));
        let opens_month = |time: DateTime| time == time.first_of_month().start_of_day();
        let length = if opens_month(start) && opens_month(end) {
            start.until((Unit::Month, end)).ok()?
        } else if start == start.start_of_day() {
            (start.date().until(end.date()).ok()?.get_days() + i32::from(end != end.start_of_day()))
                .days()
        } else {
            start.until(end).ok()?
        };
        let back = |time: DateTime| zone.to_timestamp(time.checked_sub(length).ok()?).ok();
        let end = if self.end <= now { end } else { now.local(zone) };
        let before = Self { start: back(start)?.into(), end: back(end)?.into() };
        Some(before).filter(|before| before.start < before.end)
    }
}

/// The first day and the length of a day, month or year that `words` name.
fn days(words: &str, today: Date) -> Option<(Date, Span)> {
    let numbers: Option<Vec<i16>> = words.split(['-', '/', '.']).map(|n| n.parse().ok()).collect();
    let date = |year, month: i16, day: i16| {
        Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
    };
    match (words, numbers.as_deref()) {
        ("today", _) => Some((today, 1.day())),
        ("yesterday", _) => Some((today.yesterday().ok()?, 1.day())),
        (_, Some(&[year @ 1970..=9999])) => Some((date(year, 1, 1)?, 1.year())),
        (_, Some(&[year @ 1970..=9999, month])) => Some((date(year, month, 1)?, 1.month())),
        (_, Some(&[year @ 1970..=9999, month, day])) => Some((date(year, month, day)?, 1.day())),
        _ => {
            let (name, skip) = words.strip_prefix("last ").map_or((words, 0), |name| (name, 1));
            let named = |day: &Date| {
                ["%A", "%a"]
                    .iter()
                    .any(|form| day.strftime(form).to_string().eq_ignore_ascii_case(name))
            };
            Some((today.series((-1).day()).skip(skip).take(7).find(named)?, 1.day()))
        }
    }
}

fn age(words: &str) -> Option<Span> {
    match words.strip_prefix("last ") {
        _ if words == "now" => Some(Span::new()),
        Some(rest) => rest.parse().or_else(|_| format!("1 {rest}").parse()).ok(),
        None => words.parse().ok().map(Span::abs),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        let zone = TimeZone::fixed(jiff::tz::offset(2));
        let period = Period::parse(text, &zone, "2026-03-18T10:00:00Z".parse().unwrap());
        let local = |time: Time| time.local(&zone).strftime("%F %R").to_string();
        period.map(|p| format!("{} to {}", local(p.start), local(p.end))).map_err(|e| e.to_string())
    }

    #[test]
    fn times_are_read_as_people_type_them() {
        for (text, expected) in [
            ("2026-03-01", "2026-03-01 00:00 to 2026-03-02 00:00"),
            (" 2026/3/1 ", "2026-03-01 00:00 to 2026-03-02 00:00"),
            ("2026-02", "2026-02-01 00:00 to 2026-03-01 00:00"),
            ("Yesterday", "2026-03-17 00:00 to 2026-03-18 00:00"),
            ("mon", "2026-03-16 00:00 to 2026-03-17 00:00"),
            ("last wednesday", "2026-03-11 00:00 to 2026-03-12 00:00"),
            ("2w", "2026-03-04 12:00 to 2026-03-04 12:00"),
            ("3 days ago", "2026-03-15 12:00 to 2026-03-15 12:00"),
            ("last month", "2026-02-18 12:00 to 2026-02-18 12:00"),
            ("2026-03-01 09:30", "2026-03-01 09:30 to 2026-03-01 09:30"),
            ("2026-03-01T09:30:00Z", "2026-03-01 11:30 to 2026-03-01 11:30"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn the_period_before_is_as_long_or_as_far_along() {
        let time = |text: &str| text.parse::<Time>().unwrap();
        for ([start, end], expected) in [
            (["2026-02-01", "2026-03-01"], Some(["2026-01-01", "2026-02-01"])),
            (["2026-03-01", "2026-04-01"], Some(["2026-02-01", "2026-02-18 10:00"])),
            (["2026-03-12", "2026-03-18 10:00"], Some(["2026-03-05", "2026-03-11 10:00"])),
            (
                ["2026-03-02 09:00", "2026-03-02 14:00"],
                Some(["2026-03-02 04:00", "2026-03-02 09:00"]),
            ),
            (["2026-03-05", "2026-03-02"], None),
            (["2026-05-01", "2026-06-01"], None),
        ] {
            let period = Period { start: time(start), end: time(end) };
            let before = period.before(&TimeZone::UTC, time("2026-03-18 10:00"));
            assert_eq!(
                before.map(|it| [it.start, it.end]),
                expected.map(|it| it.map(time)),
                "{start}"
            );
        }
    }

    #[test]
    fn an_ambiguous_time_is_refused() {
        assert!(read("3m").unwrap_err().contains("`mo` for months"));
        assert!(read("03/01/2026").unwrap_err().contains("2026-03-01"));
        assert!(read("2026-02-30").is_err());
    }
}
