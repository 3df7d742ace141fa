//! The days that a query speaks of, as in "the bug we fixed last Tuesday".
//!
//! People misremember dates, so these are generous, and only favour sessions: they filter nothing.

use std::ops::Range;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use keepwell_model::Time;

const NUMBERS: [&str; 12] = [
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve",
];

/// What is said of a day is often said in the days after it.
const AFTERMATH: i32 = 7;

/// A stretch of time that a query speaks of.
pub(crate) struct Mention {
    pub(crate) days: Range<Time>,
    /// The words that count back from today, in lower case. They would mean other days in any text.
    pub(crate) words: Vec<String>,
}

/// The stretch of time that `text` mentions first, if it does.
pub(crate) fn mentioned(text: &str, now: Time, zone: impl FnOnce() -> TimeZone) -> Option<Mention> {
    let text = text.to_lowercase();
    let words: Vec<_> = text
        .split(|c: char| !c.is_alphanumeric() && c != '-')
        .filter(|word| !word.is_empty())
        .collect();
    let find = |zone: &TimeZone| {
        let today = now.local(zone).date();
        (0..words.len()).map(|at| &words[at..]).find_map(|rest| {
            relative(rest, today).or_else(|| Some((&rest[..0], absolute(rest, today)?)))
        })
    };
    // Few texts speak of a day, and looking the zone up reads a folder of hundreds.
    let zone = find(&TimeZone::UTC).map(|_| zone())?;
    let (words, (first, last)) = find(&zone)?;
    let midnight = |day: Date| Some(zone.to_timestamp(day.at(0, 0, 0, 0)).ok()?.into());
    Some(Mention {
        days: midnight(first)?..midnight(last.tomorrow().ok()?)?,
        words: words.iter().map(|&word| word.into()).collect(),
    })
}

/// Opening words such as `two weeks ago`, and the first and last day that they may mean.
fn relative<'a>(words: &'a [&'a str], today: Date) -> Option<(&'a [&'a str], (Date, Date))> {
    let (length, oldest, newest) = match *words {
        ["today", ..] => (1, 0, 0),
        ["yesterday", ..] => (1, 1, 1),
        [count, unit, "ago", ..] | [count, "of", unit, "ago", ..] => {
            let (unit, count) = (days_in(unit)?, number(count)?);
            let slack = (unit / 2).max(1);
            (if words[1] == "of" { 4 } else { 3 }, count * unit + slack, count * unit - slack)
        }
        ["last" | "past", count, unit, ..] if number(count).and(days_in(unit)).is_some() => {
            (3, number(count)? * days_in(unit)? + days_in(unit)? / 2, 0)
        }
        ["last" | "past", unit, ..] if days_in(unit).is_some() => (2, days_in(unit)? * 3 / 2, 0),
        ["last" | "past", name, ..] => {
            let name = if name == "weekend" { "saturday" } else { name };
            let named = |back: &i32| {
                today.checked_sub(back.days()).is_ok_and(|day| is_called(day, "%A", name))
            };
            let back = (1..=7).find(named)?;
            (2, back + 1, back - 1)
        }
        _ => return None,
    };
    let back = |days: i32| today.checked_sub(days.days()).ok();
    Some((&words[..length], (back(oldest)?, back(newest)?)))
}

/// The first and last day that words such as `in March` or `3 March 2026` may mean.
fn absolute(words: &[&str], today: Date) -> Option<(Date, Date)> {
    let around = |first: Date, last: Date| {
        Some((first.yesterday().ok()?, last.checked_add(AFTERMATH.days()).ok()?))
    };
    if let Some(Ok(day)) = words.first().filter(|word| word.len() == 10).map(|word| word.parse()) {
        return around(day, day);
    }
    let [before, name, after @ ..] = words else { return None };
    let month = (1..=12)
        .find(|&month| Date::new(2000, month, 1).is_ok_and(|day| is_called(day, "%B", name)))?;
    let ordinal = |word: &&str| word.trim_end_matches(char::is_alphabetic).parse::<i8>().ok();
    let day = ordinal(before).or_else(|| after.first().and_then(ordinal));
    let year =
        after.iter().take(2).find_map(|word| word.parse::<i16>().ok().filter(|year| *year >= 1970));
    // `May` and `march` are ordinary words too.
    if day.is_none() && year.is_none() && !matches!(*before, "in" | "of" | "during" | "last") {
        return None;
    }
    let first = Date::new(
        year.unwrap_or(today.year() - i16::from(month > today.month())),
        month,
        day.unwrap_or(1),
    )
    .ok()?;
    around(first, if day.is_some() { first } else { first.last_of_month() })
}

fn is_called(day: Date, form: &str, name: &str) -> bool {
    day.strftime(form).to_string().eq_ignore_ascii_case(name)
}

fn number(word: &str) -> Option<i32> {
    match word {
        "a" => Some(1),
        "couple" => Some(2),
        "few" => Some(3),
        _ => (1..)
            .zip(NUMBERS)
            .find_map(|(n, name)| (name == word).then_some(n))
            .or_else(|| word.parse::<u8>().ok().map(i32::from)),
    }
}

fn days_in(unit: &str) -> Option<i32> {
    match unit.trim_end_matches('s') {
        "day" => Some(1),
        "week" => Some(7),
        "month" => Some(30),
        "year" => Some(365),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_are_read_as_people_say_them() {
        let wednesday = "2026-03-18T15:00:00Z".parse().unwrap();
        for (text, expected) in [
            ("what broke yesterday?", "03-17 03-18"),
            ("the fix from two weeks ago", "03-01 03-08"),
            ("last Friday's deploy", "03-12 03-15"),
            ("in the past 3 days", "03-15 03-19"),
            ("what we did in February", "01-31 03-08"),
            ("on March 3rd, 2026", "03-02 03-11"),
            ("since 2026-03-03", "03-02 03-11"),
            ("it may fail on the last line", ""),
            ("on 31 February 9999, 99999 years ago", ""),
        ] {
            let day = |time: Time| time.to_string()[5..10].to_owned();
            let found = mentioned(text, wednesday, || TimeZone::UTC)
                .map(|Mention { days, .. }| format!("{} {}", day(days.start), day(days.end)));
            assert_eq!(found.unwrap_or_default(), expected, "{text}");
        }
        let found = mentioned("five bugs a couple of days ago", wednesday, || TimeZone::UTC);
        assert_eq!(found.unwrap().words, ["couple", "of", "days", "ago"]);
    }
}
