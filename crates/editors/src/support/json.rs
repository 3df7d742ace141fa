//! Reading JSON as editors really write it.

use std::borrow::Cow;

use keepwell_model::{SkipKind, Time, Transcript};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::error::Category;

/// Parses one JSON value.
///
/// JavaScript cuts strings between the halves of a surrogate pair and writes the half that is
/// left, which no Rust string can hold. It is read as U+FFFD.
pub fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text).or_else(|error| match fix_surrogates(text) {
        Cow::Owned(fixed) => serde_json::from_str(&fixed),
        Cow::Borrowed(_) => Err(error),
    })
}

/// Parses a whole document, or notes in `out` why not.
pub(crate) fn document<T: DeserializeOwned>(text: &str, out: &mut Transcript) -> Option<T> {
    parse(text).map_err(|error| out.skip(SkipKind::Malformed, describe(&error))).ok()
}

/// Calls `each` for every record of a run of JSON Lines.
///
/// A line that does not parse is counted and passed over. Whatever is skipped, here or by `each`,
/// is given its line's number within `text`.
pub(crate) fn lines<T: DeserializeOwned>(
    text: &str,
    out: &mut Transcript,
    mut each: impl FnMut(T, &mut Transcript),
) {
    for (number, line) in (1..).zip(text.lines()) {
        // A crash can leave a run of NULs where a write never reached the disk.
        let line =
            line.trim_matches(|c: char| c.is_ascii_whitespace() || matches!(c, '\0' | '\u{feff}'));
        let known = out.skipped.len();
        if !line.is_empty()
            && let Some(record) = document(line, out)
        {
            each(record, out);
        }
        for skip in &mut out.skipped[known..] {
            skip.line = Some(number);
        }
    }
}

/// A time written as RFC 3339, or as seconds or milliseconds since 1970.
pub fn time(value: &Value) -> Option<Time> {
    // As milliseconds this is in 1973 and as seconds in 5138, so no real time is on the wrong side.
    const SECONDS_BELOW: f64 = 1e11;
    let number = match value {
        Value::String(text) => match text.parse::<f64>() {
            Ok(number) => number,
            Err(_) => return text.parse().ok(),
        },
        _ => value.as_f64()?,
    };
    let millis = if number < SECONDS_BELOW { number * 1000.0 } else { number };
    Time::from_millis(millis as i64).filter(|time| time.millis() > 0)
}

/// A string; empty if the value is anything else.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The name of a speaker or of a kind of record in lower case, however it is spelled.
pub fn keyword(value: &Value) -> String {
    string(value).trim().to_ascii_lowercase()
}

/// A string that says something.
pub fn said(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// A string that says something, as a header or a parser keeps it.
pub fn filled(value: &Value) -> Option<String> {
    said(value).map(Into::into)
}

/// The items of an array; none if the value is anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The named fields of an object, so that the others are never archived.
pub(crate) fn pick(object: &Value, fields: &[&str]) -> Value {
    fields.iter().filter_map(|&field| Some((field, object.get(field)?.clone()))).collect()
}

/// A count written as a number or a string; zero if it is neither.
pub fn count(value: &Value) -> u64 {
    let rounded = || value.as_f64().map(|number| number as u64);
    value.as_u64().or_else(rounded).or_else(|| value.as_str()?.parse().ok()).unwrap_or(0)
}

/// A tool's input or output as text: a string as it is, anything else as compact JSON.
pub(crate) fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// What was wrong, without the position or the value, so that like faults are counted together.
pub fn describe(error: &serde_json::Error) -> &'static str {
    match error.classify() {
        Category::Eof => "JSON that is cut short",
        Category::Data => "JSON of an unexpected shape",
        Category::Syntax | Category::Io => "not JSON",
    }
}

fn fix_surrogates(text: &str) -> Cow<'_, str> {
    const ESCAPE: usize = r"\ud800".len();
    let unit =
        |at: usize| u16::from_str_radix(text.get(at..at + ESCAPE)?.strip_prefix(r"\u")?, 16).ok();
    let mut fixed = Cow::Borrowed(text);
    let mut next = 0;
    for at in memchr::memchr_iter(b'\\', text.as_bytes()) {
        if at < next {
            continue;
        }
        next = at + 2;
        match unit(at) {
            Some(0xD800..=0xDBFF) if matches!(unit(at + ESCAPE), Some(0xDC00..=0xDFFF)) => {
                next = at + 2 * ESCAPE;
            }
            Some(0xD800..=0xDFFF) => fixed.to_mut().replace_range(at..at + ESCAPE, r"\ufffd"),
            _ => {}
        }
    }
    fixed
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let text: String = parse(r#""\ud83d\ude00 \ud83d \\ud83d \ude00""#).unwrap();
        assert_eq!(text, "😀 \u{fffd} \\ud83d \u{fffd}");
    }

    #[test]
    fn a_bad_line_is_numbered_and_the_rest_are_read() {
        let (mut out, mut read) = (Transcript::default(), Vec::new());
        lines("\u{feff}1\r\n\n{oops\n\0\x002\n", &mut out, |number: u8, _| read.push(number));
        assert_eq!(read, [1, 2]);
        assert_eq!(out.skipped.iter().map(|skip| skip.line).collect::<Vec<_>>(), [Some(3)]);
    }

    #[test]
    fn times_are_read_in_any_unit() {
        let expected = Time::from_seconds(1_767_225_600);
        for value in
            [json!(1_767_225_600), json!(1_767_225_600_000_u64), json!("2026-01-01T00:00:00Z")]
        {
            assert_eq!(time(&value), expected, "{value}");
        }
        assert_eq!(time(&json!(0)), None);
    }
}
